// Which statements share a trip.
import { setImmediate as endOfTurn } from 'node:timers/promises';
import { isScript, type Rows, type Statement } from './trip.ts';

type Send = (statements: Statement[]) => Promise<Rows[]>;

/** Statements that go together once `ready` has resolved, and fail together. */
class Batch {
  readonly statements: Statement[] = [];
  readonly answers: Promise<Rows[]>;

  constructor(ready: Promise<unknown>, send: Send) {
    this.answers = ready.then(() => send(this.statements));
  }

  add(statement: Statement): Promise<Rows> {
    const index = this.statements.push(statement) - 1;
    return this.answers.then((answers) => answers[index] as Rows);
  }
}

/** A trip's first statement may take a lock, and Postgres does not time a stall after it. So what follows it is short. */
const MOST_FOLLOWING_BYTES = 8192;

function bytesOf({ sql, values }: Statement): number {
  return values.reduce((sum, value) => sum + (value?.length ?? 0), typeof sql === 'string' ? sql.length : 0);
}

function tripsOf(statements: Statement[]): Statement[][] {
  const trips: Statement[][] = [];
  let room = 0;
  for (const one of statements) {
    const last = trips.at(-1);
    room -= bytesOf(one);
    if (last && room >= 0 && ![...last, one].some(isScript)) last.push(one);
    else {
      trips.push([one]);
      room = MOST_FOLLOWING_BYTES;
    }
  }
  return trips;
}

const OVER = 'The transaction is over.';

/** The statements of one transaction, in order. Those that are asked for side by side share a trip. */
export class Sequence {
  readonly #send: Send;
  readonly #held: Statement[] = [];
  #next: Batch | undefined;
  /** Once a trip has failed, so does every later one. It may have been the one with the BEGIN. */
  #last: Promise<unknown> = Promise.resolve();
  #state: 'open' | 'finishing' | 'abandoned' = 'open';

  constructor(send: Send) {
    this.#send = send;
  }

  /** It goes with the next statement whose rows are needed, which also gets its error. */
  hold(statement: Statement): void {
    if (this.#state !== 'open') throw new Error(OVER);
    this.#held.push(statement);
  }

  rows(statement: Statement): Promise<Rows> {
    if (this.#state !== 'open') throw new Error(OVER);
    this.#next ??= new Batch(this.#last, (statements) => this.#leave(statements));
    this.#last = this.#next.answers;
    this.#next.statements.push(...this.#held.splice(0));
    return this.#next.add(statement);
  }

  /** Whatever followed the `commit` would run outside the transaction, so it is refused. */
  async finish(commit: Statement): Promise<void> {
    const committed = this.rows(commit);
    this.#state = 'finishing';
    await committed;
  }

  /** What has yet to leave is not sent, since the connection may soon be in another transaction. */
  abandon(): void {
    this.#state = 'abandoned';
  }

  async #leave(statements: Statement[]): Promise<Rows[]> {
    this.#next = undefined;
    const answers: Rows[] = [];
    for (const trip of tripsOf(statements)) {
      if (this.#state === 'abandoned') throw new Error(OVER);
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
      batch = new Batch(endOfTurn(), (statements) => {
        this.#open.delete(party);
        return send(statements);
      });
      this.#open.set(party, batch);
    }
    return batch.add(statement);
  }
}
