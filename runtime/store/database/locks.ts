// The lock order. A transaction takes, and `Locks` throws if it does otherwise:
//
//   1. runs, by id;
//   2. the names of business keys, totals, resources and events, all at once and sorted;
//   3. whatever rows it reads FOR SHARE or changes.
//
// A drill's lock comes before all of these, and a memory's name after them. Background jobs skip rows that are locked.
// Under 3, a write that waits for another run's write and that write's own end can still meet each other's rows. Postgres
// then stops one of the two, and `Database` counts it, logs it and runs it again.

import { type Prepared, prepared } from './prepared.ts';

/** What one transaction has locked so far. */
export class Locks {
  readonly #runs: string[] = [];
  #hasNames = false;

  takeRun(id: string): void {
    if (this.#runs.includes(id)) return;
    const last = this.#runs.at(-1);
    if (this.#hasNames || (last !== undefined && id < last)) throw new Error(`Run ${id} is locked out of order.`);
    this.#runs.push(id);
  }

  takeNames(): void {
    if (this.#hasNames) throw new Error('A transaction locks all of its names at once.');
    this.#hasNames = true;
  }
}

const LOCK_NAMES = prepared('SELECT pg_advisory_xact_lock(hashtextextended(name, 0)) FROM unnest($1::text[]) AS name');

/** They are held from the transaction's next statement until it ends. */
export async function lockNames(
  tx: { locks: Locks; change(sql: Prepared, values: unknown[]): Promise<void> },
  names: string[],
): Promise<void> {
  if (names.length === 0) return;
  tx.locks.takeNames();
  await tx.change(LOCK_NAMES, [[...new Set(names)].sort()]);
}
