// Removes the record of runs. A table that holds a run's data either cascades from `belay.runs` or is named here.

import type { ErasureReport } from '../../../src/api/erasure.ts';
import { deleteEntry } from '../../../src/memory/statements.ts';
import type { Queryable, Tx } from '../database/database.ts';
import { eraseEventsOf } from '../runs/waits.ts';
import { keepRemains } from './remains.ts';

/** Does to each entry what its undo would, so its undo window has nothing left to keep. Returns how many there were. */
export async function deleteEntriesOf(tx: Tx, runIds: string[]): Promise<number> {
  if (runIds.length === 0) return 0;
  const sql = 'SELECT id FROM belay.memory_entries WHERE run_id = ANY($1) ORDER BY seq';
  const ids = (await tx.rows<{ id: string }>(sql, [runIds])).map(({ id }) => id);
  if (ids.length === 0) return 0;
  for (const id of ids) await deleteEntry(tx, id);
  await tx.rows(
    'UPDATE belay.actions SET undo_until = least(undo_until, belay.now()), version = version + 1 WHERE id = ANY($1)',
    [ids],
  );
  return ids.length;
}

/** The caller holds the runs' locks, and has found that nothing needs them. */
export async function removeRuns(tx: Tx, runIds: string[]): Promise<ErasureReport['kept']> {
  if (runIds.length === 0) return { runIds: 0, businessKeys: 0, shares: 0 };
  const kept = await keepRemains(tx, runIds);
  await eraseEventsOf(tx, runIds);
  await tx.rows(
    `WITH gone AS (
       SELECT id, mode, drill_id FROM belay.runs WHERE id = ANY($1) OR shadow_of = ANY($1)
     ), writes AS (
       SELECT a.id, a.attempts, a.updated_at, gone.mode FROM gone JOIN belay.actions a ON a.run_id = gone.id
     ), unshared AS (
       DELETE FROM belay.reservations WHERE action_id = ANY(ARRAY(SELECT id FROM writes WHERE mode <> 'live'))
     ), stale AS (
       -- Only the ledger's rows tell that a read from before them is out of date.
       DELETE FROM belay.cached_reads
       WHERE read_at < (SELECT max(updated_at) + interval '1 second' FROM writes WHERE attempts > 0)
     ), events AS (
       DELETE FROM belay.events WHERE run_id = ANY(ARRAY(SELECT id FROM gone))
     ), outbox AS (
       DELETE FROM belay.outbox WHERE run_id = ANY(ARRAY(SELECT id FROM gone))
     ), losses AS (
       DELETE FROM belay.losses WHERE run_id = ANY(ARRAY(SELECT id FROM gone))
     ), answers AS (
       DELETE FROM belay.requests WHERE run_ids && ARRAY(SELECT id FROM gone)
     ), answered_reports AS (
       DELETE FROM belay.requests WHERE EXISTS (SELECT FROM gone WHERE drill_id IS NOT NULL)
         AND answer ->> 'id' IN (SELECT drill_id::text FROM gone)
     )
     -- JSON's null, since SQL's would let a report that comes late take its place.
     UPDATE belay.drills SET report = 'null' WHERE id = ANY(ARRAY(SELECT drill_id FROM gone))`,
    [runIds],
  );
  await tx.rows('DELETE FROM belay.runs WHERE id = ANY($1)', [runIds]);
  return kept;
}

export async function dropOldShares(db: Queryable, olderThanMs: number, limit: number): Promise<void> {
  await db.rows(
    `DELETE FROM belay.reservations WHERE (action_id, slot) IN (
       SELECT action_id, slot FROM belay.reservations
       WHERE outlived AND amount <> 0 AND applied_at <= belay.now() - $1 * interval '1 millisecond'
       ORDER BY applied_at LIMIT $2 FOR UPDATE SKIP LOCKED)`,
    [olderThanMs, limit],
  );
}
