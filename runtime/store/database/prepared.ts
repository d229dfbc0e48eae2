import { createHash } from 'node:crypto';
import { driver } from './driver.ts';

/** A statement that each connection parses and plans once. */
export interface Prepared {
  readonly text: string;
  readonly hash: string;
  readonly isShared?: true;
}

const known = new Map<string, Prepared>();

/**
 * For what every run executes, by primary key or the like, or a background job every second. A list's best plan depends on
 * its filters, so it stays out.
 */
export function prepared(text: string): Prepared {
  let statement = known.get(text);
  if (!statement) {
    statement = { text, hash: createHash('sha256').update(text).digest('hex').slice(0, 24) };
    known.set(text, statement);
  }
  return statement;
}

/** The same, for one that is quick, locks no row and is safe to repeat. Outside a transaction, it shares a trip with others. */
export function shared(text: string): Prepared {
  return { ...prepared(text), isShared: true };
}

/** A migration has added a column under a prepared `SELECT *`. */
const RESULT_CHANGED = '0A000';
/** A pooler has handed over a server connection that lacks the statement, or has it already. */
const POOLED = ['26000', '42P05'];

/** The names under which one pool prepares its statements. */
export class StatementNames {
  #generation = 0;
  #canPrepare = true;
  readonly #outgrown = new WeakSet<Error>();

  nameOf({ hash }: Prepared): string | undefined {
    return this.#canPrepare ? `belay_${this.#generation}_${hash}` : undefined;
  }

  /** Takes note of a prepared statement's failure, so that its next try can succeed. */
  learn(error: unknown): void {
    if (!(error instanceof driver().DatabaseError)) return;
    if (error.code === RESULT_CHANGED) this.#generation++;
    else if (POOLED.includes(error.code ?? '')) this.#canPrepare = false;
    else return;
    this.#outgrown.add(error);
  }

  isWorthRepeating(error: unknown): boolean {
    return this.#outgrown.has(error as Error);
  }
}
