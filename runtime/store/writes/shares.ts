// Totals as they are stored: what each has been called and has counted, and the shares of writes in them.
import type { Measure } from '../../../policies/totals.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { only, type Queryable, type Tx } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import { RESERVED_EARLIER, type Reservation } from './ledger.ts';

/** What a write adds to one total. */
export interface WriteShare extends Reservation {
  total: string;
  measure: string;
  windowMs?: number;
  /** Where the total's earlier forms kept the shares of this group. */
  formerSlots: string[];
  /** Actions that the config still has, and that the total does not count. */
  otherActions: string[];
}

/** Adds these to the totals that the database has known, and returns all of those. */
export async function noteMeasures(db: Queryable, measures: Measure[]): Promise<Measure[]> {
  await db.rows(
    'INSERT INTO belay.totals SELECT * FROM json_populate_recordset(NULL::belay.totals, $1) ON CONFLICT DO NOTHING',
    [JSON.stringify(measures)],
  );
  return db.rows('SELECT * FROM belay.totals');
}

const IN_WINDOW =
  "(r.applied_at IS NULL OR r.applied_at > coalesce(belay.now() - $4 * interval '1 millisecond', '-infinity'))";

/**
 * The total with this share in it. Open writes always count, and applied ones for as long as the window lasts. A write
 * that could not be measured anew, as when its run is gone or its action renamed, counts with the share that it had.
 */
export async function totalWith(db: Queryable, share: WriteShare, actionId: string): Promise<number> {
  const { name, amount, windowMs, measure, formerSlots, otherActions } = share;
  const seal = await db.seal();
  const former = [...seal.formsOf(name), ...formerSlots.flatMap((slot) => [slot, ...seal.formsOf(slot)])];
  const { total } = only(
    await db.rows<{ total: string }>(
      `SELECT coalesce(sum(amount), 0) + $3 AS total FROM (
         SELECT r.amount FROM belay.reservations r WHERE r.slot = $1 AND ${RESERVED_EARLIER} AND ${IN_WINDOW}
         UNION ALL
         SELECT coalesce(max(r.amount) FILTER (WHERE r.measure = $5), max(r.amount)) FROM belay.reservations r
         WHERE r.slot = ANY(belay.sealed($6, $7)) AND r.action_id <> $2 AND ${IN_WINDOW} AND (r.action = ANY($8)) IS NOT TRUE
           AND (r.measure = $5 OR NOT EXISTS (SELECT FROM belay.reservations WHERE action_id = r.action_id AND measure = $5))
         GROUP BY r.action_id
       ) AS shares`,
      [name, actionId, amount, windowMs, measure, former, seal.check, otherActions],
    ),
  );
  return Number(total);
}

/**
 * Writes that belong in a total and have not been counted in it, in the order in which they answer for each other.
 * `counted_in` has few values, so this hops from one to the next in the index, and reads no write that has been counted.
 */
export function uncountedWrites(
  db: Queryable,
  { measure, actions }: Measure,
  { windowMs, limit }: { windowMs?: number; limit: number },
): Promise<Pick<ActionRow, 'id' | 'runId'>[]> {
  return db.rows(
    prepared(`WITH RECURSIVE sets (name, counted_in) AS (
       SELECT name, (SELECT counted_in FROM belay.actions a WHERE ${COUNTS} AND a.name = given.name ORDER BY 1 LIMIT 1)
       FROM unnest($2::text[]) AS given (name)
       UNION ALL
       SELECT name, (
         SELECT counted_in FROM belay.actions a
         WHERE ${COUNTS} AND a.name = sets.name AND a.counted_in > sets.counted_in ORDER BY 1 LIMIT 1
       ) FROM sets WHERE counted_in IS NOT NULL
     ) SELECT id, run_id FROM sets, LATERAL (
       SELECT id, run_id, coalesce(applied_at, 'infinity') AS at, seq FROM belay.actions a
       WHERE ${COUNTS} AND a.name = sets.name AND a.counted_in = sets.counted_in
         AND coalesce(applied_at, 'infinity') > coalesce(belay.now() - $3 * interval '1 millisecond', '-infinity')
       ORDER BY at, seq LIMIT $4
     ) AS writes WHERE $1 <> ALL(sets.counted_in) ORDER BY at, seq LIMIT $4`),
    [measure, actions, windowMs, limit],
  );
}

/** As in the index `actions_to_count`. */
const COUNTS =
  "kind = 'write' AND status IN ('in_review', 'approved', 'held', 'executing', 'unknown', 'applied', 'undo_failed')";

type Listed = Pick<ActionRow, 'id' | 'runId'>;

/** Takes their runs' locks, and returns the writes that are still to be counted. */
export async function lockUncounted(
  tx: Tx,
  measure: string,
  writes: Listed[],
): Promise<{ write: ActionRow; run: RunRow }[]> {
  const runs = await tx.rows<RunRow>('SELECT * FROM belay.runs WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE', [
    writes.map(({ runId }) => runId),
  ]);
  const rows = await tx.rows<ActionRow>(
    `SELECT * FROM belay.actions WHERE id = ANY($1) AND ${COUNTS} AND $2 <> ALL(counted_in)
     ORDER BY coalesce(applied_at, 'infinity'), seq`,
    [writes.map(({ id }) => id), measure],
  );
  return rows.map((write) => ({ write, run: runs.find(({ id }) => id === write.runId) as RunRow }));
}

/** Marks the writes as counted. One that could not be measured has no share. */
export async function addPastShares(
  tx: Tx,
  measure: string,
  counted: { id: string; slot?: string; amount?: number }[],
): Promise<void> {
  await tx.rows(
    `WITH counted AS (
       SELECT * FROM ROWS FROM (json_to_recordset($2) AS (id uuid, slot text, amount numeric))
         WITH ORDINALITY AS given (id, slot, amount, place)
     ), marked AS (
       -- Whoever has read the row as having no reservations must read it again.
       UPDATE belay.actions SET counted_in = counted_in || $1::text, reserves = true, version = version + (NOT reserves)::integer
       WHERE id IN (SELECT id FROM counted) RETURNING id, name, applied_at
     ) INSERT INTO belay.reservations (action_id, slot, amount, applied_at, measure, action)
     SELECT id, slot, amount, applied_at, $1, name FROM counted JOIN marked USING (id) WHERE slot IS NOT NULL ORDER BY place
     ON CONFLICT DO NOTHING`,
    [measure, JSON.stringify(counted)],
  );
}
