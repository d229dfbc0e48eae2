// Which statements share a trip.
import { setImmediate as endOfTurn } from 'node:timers/promises';
import { isScript, type Rows, type Statement } from './trip.ts';

type Send = (statements: Statement[]) => Promise<Rows[]>;

/** Statements that go together, and fail together. `send` gets the list while it is empty, and must not read it at once. */
class Batch {
  readonly statements: Statement[] = [];
  readonly #answers: Promise<Rows[]>;

  constructor(send: Send) {
    this.#answers = send(this.statements);
  }

  add(statement: Statement): Promise<Rows> {
    const index = this.statements.push(statement) - 1;
    return this.#answers.then((answers) => answers[index] as Rows);
  }
}

/** Postgres does not time a stall within a trip, so a statement that may be slow to arrive follows no lock in one. */
const BULKY_BYTES = 8192;

function isBulky({ values }: Statement): boolean {
  return values.reduce((sum, value) => sum + (value?.length ?? 0), 0) > BULKY_BYTES;
}

function tripsOf(statements: Statement[]): Statement[][] {
  const trips: Statement[][] = [];
  for (const one of statements) {
    const last = trips.at(-1);
    if (last && !isBulky(one) && ![...last, one].some(isScript)) last.push(one);
    else trips.push([one]);
  }
  return trips;
}

/** The statements of one transaction, in order. Those that are asked for side by side share a trip. */
export class Sequence {
  readonly #send: Send;
  readonly #held: Statement[] = [];
  #next: Batch | undefined;
  /** Once a trip has failed, so does every later one. It may have been the one with the BEGIN. */
  #last: Promise<Rows[]> = Promise.resolve([]);
  #isOver = false;

  constructor(send: Send) {
    this.#send = send;
  }

  /** It goes with the next statement whose rows are needed, which also gets its error. */
  hold(statement: Statement): void {
    this.#held.push(statement);
  }

  rows(statement: Statement): Promise<Rows> {
    this.#next ??= new Batch((statements) => (this.#last = this.#last.then(() => this.#leave(statements))));
    this.#next.statements.push(...this.#held.splice(0));
    return this.#next.add(statement);
  }

  /** Nothing more is sent, since the connection may soon be in another transaction. */
  end(): void {
    this.#isOver = true;
  }

  async #leave(statements: Statement[]): Promise<Rows[]> {
    this.#next = undefined;
    const answers: Rows[] = [];
    for (const trip of tripsOf(statements)) {
      if (this.#isOver) throw new Error('The transaction is over.');
      answers.push(...(await this.#send(trip)));
    }
    return answers;
  }
}

const MOST_SHARED = 50;

/** The shared statements that one party's runs ask for in one turn of the event loop. The busier a process, the more. */
export class SharedTrips {
  readonly #open = new Map<string, Batch>();

  /** A party's `send` is its own, so that its statements wait for no other party's turn. */
  rows(party: string, statement: Statement, send: Send): Promise<Rows> {
    let batch = this.#open.get(party);
    if (!batch || batch.statements.length === MOST_SHARED) {
      batch = new Batch(async (statements) => {
        await endOfTurn();
        this.#open.delete(party);
        return send(statements);
      });
      this.#open.set(party, batch);
    }
    return batch.add(statement);
  }
}
