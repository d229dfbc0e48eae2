// Which runs are to be removed, and what still needs them. A shadow run goes with its live run.
import type { KeepReason } from '../../../src/api/erasure.ts';
import { limits } from '../../../src/limits.ts';
import { only, type Queryable, type Tx } from '../database/database.ts';
import { IS_ARMED } from '../runs/drills.ts';

export interface Removable {
  id: string;
  erasing: boolean;
  closedAt: Date | null;
  now: Date;
}

export interface Need {
  runId: string;
  reason: KeepReason;
  /** If it ends at a known time. */
  until: Date | null;
}

export interface Subject {
  subject: string;
  tenant: string;
}

const OF_SUBJECT = 'subject = $1 AND tenant = $2 AND shadow_of IS NULL';
const RECENT = `interval '${limits.recentWriteMs} milliseconds'`;
const COLUMNS = 'id, erasing, closed_at, belay.now()';

/** Two looks into indexes that hold nothing else that is due, however many runs are stored or still needed. */
export async function runsDueForRemoval(db: Queryable, keepMs: number | undefined, limit: number): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(
    `(SELECT id FROM belay.runs WHERE look_at <= belay.now() ORDER BY look_at LIMIT $2)
     UNION ALL
     (SELECT id FROM belay.runs
      WHERE closed_at <= belay.now() - $1 * interval '1 millisecond' AND look_at IS NULL AND shadow_of IS NULL
      ORDER BY closed_at LIMIT $2)`,
    [keepMs, limit],
  );
  return rows.map(({ id }) => id);
}

/** Marks the subject's runs, and returns the oldest. The sweeper leaves them to the caller for `graceMs`. */
export async function markForErasure(
  tx: Tx,
  { subject, tenant }: Subject,
  { graceMs, limit }: { graceMs: number; limit: number },
): Promise<string[]> {
  const rows = await tx.rows<{ id: string }>(
    `WITH marked AS (
       UPDATE belay.runs SET erasing = true, look_at = belay.now() + $3 * interval '1 millisecond'
       WHERE ${OF_SUBJECT} RETURNING id, seq
     ) SELECT id FROM marked ORDER BY seq LIMIT $4`,
    [subject, tenant, graceMs, limit],
  );
  return rows.map(({ id }) => id);
}

export async function countErasing(db: Queryable, { subject, tenant }: Subject): Promise<number> {
  const sql = `SELECT count(*)::integer FROM belay.runs WHERE ${OF_SUBJECT} AND erasing`;
  return only(await db.rows<{ count: number }>(sql, [subject, tenant])).count;
}

/** Takes each run's lock, under which alone a review, an undo or a shadow run can be added to it. */
export function lockForRemoval(tx: Tx, ids: string[], ifLocked: 'wait' | 'skip'): Promise<Removable[]> {
  const skip = ifLocked === 'skip' ? 'SKIP LOCKED' : '';
  return tx.rows(`SELECT ${COLUMNS} FROM belay.runs WHERE id = ANY($1) ORDER BY id FOR UPDATE ${skip}`, [ids]);
}

export function needsOf(tx: Tx, ids: string[]): Promise<Need[]> {
  return tx.rows(
    `SELECT r.id AS run_id, reason, max(until) AS until FROM belay.runs r, LATERAL (
       SELECT 'open_run', NULL::timestamptz WHERE r.status = 'running'
       UNION ALL SELECT 'open_review', NULL FROM belay.reviews WHERE run_id = r.id AND status = 'open'
         -- A spot check never expires, and holds no doubt about the run.
         AND NOT (r.erasing AND kind = 'audit' AND reasons -> 0 ->> 'code' = 'audit_sample')
       UNION ALL SELECT CASE
           WHEN status = 'unknown' THEN 'unknown_outcome'
           WHEN status IN ('proposed', 'in_review', 'approved', 'held', 'executing') OR holds_resource THEN 'open_write'
           WHEN status = 'applied' AND undo_id IS NULL AND undo_until > belay.now() THEN 'undo_window'
           WHEN on_expire = 'due' THEN 'on_expire'
         END, CASE WHEN status = 'applied' AND undo_id IS NULL AND undo_until > belay.now() THEN undo_until END
         FROM belay.actions WHERE run_id = r.id
       UNION ALL SELECT 'follow_up', NULL FROM belay.follow_ups WHERE run_id = r.id
       UNION ALL SELECT 'follow_up', NULL FROM belay.runs s
         WHERE shadow_of = r.id AND (status = 'running' OR EXISTS (SELECT FROM belay.follow_ups WHERE run_id = s.id))
       UNION ALL SELECT 'committed_plan', NULL FROM belay.runs WHERE proposed_in = r.id
       UNION ALL SELECT 'drill', NULL FROM belay.drills d WHERE d.id = r.drill_id AND ${IS_ARMED}
       -- A repeat of a write with no business key is known only by the first one's record.
       UNION ALL SELECT 'recent_write', r.closed_at + ${RECENT} FROM belay.actions a
         WHERE a.run_id = r.id AND NOT r.erasing AND r.closed_at > belay.now() - ${RECENT}
           AND (r.call_hash IS NOT NULL OR (r.subject IS NOT NULL AND a.applied_at IS NOT NULL))
       UNION ALL SELECT 'webhook', NULL FROM belay.events e JOIN belay.deliveries ON event_seq = e.seq
         WHERE e.run_id = r.id AND status = 'pending' AND NOT r.erasing
     ) AS need (reason, until)
     WHERE r.id = ANY($1) AND reason IS NOT NULL GROUP BY r.id, reason ORDER BY min(r.seq), reason`,
    [ids],
  );
}

/** With no time, a run is left until retention finds it anew. */
export async function lookAgain(tx: Tx, looks: { id: string; at: Date | null }[]): Promise<void> {
  if (looks.length === 0) return;
  await tx.rows(
    `UPDATE belay.runs r SET look_at = next.at
     FROM unnest($1::text[], $2::timestamptz[]) AS next (id, at) WHERE r.id = next.id`,
    [looks.map(({ id }) => id), looks.map(({ at }) => at)],
  );
}
