// What watch mode has recorded, and which workers have it on.
import type { Reader } from '../../../src/api/identity.ts';
import type { WatchedFilter, Watching, WatchReport } from '../../../src/api/watching.ts';
import { limits } from '../../../src/limits.ts';
import { json, only, type Queryable } from '../database/database.ts';

const IS_ALIVE = `seen_at > belay.now() - ${limits.workerLeaseMs} * interval '1 millisecond'`;

export async function declareWorker(db: Queryable, worker: string, watching: Watching | undefined): Promise<void> {
  await db.rows(
    `WITH lapsed AS (
       DELETE FROM belay.worker_policies WHERE worker IN (
         SELECT worker FROM belay.worker_policies WHERE worker <> $1 AND NOT ${IS_ALIVE} FOR UPDATE SKIP LOCKED)
     ) INSERT INTO belay.worker_policies VALUES ($1, $2)
     ON CONFLICT (worker) DO UPDATE SET watching = $2, seen_at = belay.now()`,
    [worker, json(watching)],
  );
}

export async function forgetWorker(db: Queryable, worker: string): Promise<void> {
  await db.rows('DELETE FROM belay.worker_policies WHERE worker = $1', [worker]);
}

/** One for each live worker. */
export function declaredByWorkers(db: Queryable): Promise<{ watching: Watching | null }[]> {
  return db.rows(`SELECT watching FROM belay.worker_policies WHERE ${IS_ALIVE}`);
}

const OFF_LEDGER = "kind = 'verdict' AND data -> 'watched' IS NOT NULL";

/** The strictest verdict that any call of the run `r` would have had. Null if none was watched. */
export const WATCHED_IN_RUN = `(
  SELECT verdict FROM (
    SELECT watched ->> 'verdict' AS verdict FROM belay.actions WHERE run_id = r.id AND watched IS NOT NULL
    UNION ALL SELECT data -> 'watched' ->> 'verdict' FROM belay.journal WHERE run_id = r.id AND ${OFF_LEDGER}
  ) calls ORDER BY array_position('{deny,review,allow}', verdict) LIMIT 1)`;

const VERDICTS: Record<WatchedFilter, string> = {
  any: "'allow', 'review', 'deny'",
  stopped: "'review', 'deny'",
  review: "'review'",
  deny: "'deny'",
};

/** A condition on the run `r`. */
export function runWasWatched(filter: WatchedFilter | undefined): string {
  return filter ? `${WATCHED_IN_RUN} IN (${VERDICTS[filter]})` : 'true';
}

/** A condition on the write `a`. If the parameter `check` is not null, the filter is on what that one would have done. */
export function writeWasWatched(filter: WatchedFilter | undefined, check: string): string {
  const verdicts = VERDICTS[filter ?? 'stopped'];
  const ofCheck =
    filter === 'any'
      ? `(a.watched -> 'checks')::jsonb ? ${check}`
      : `EXISTS (SELECT FROM json_to_recordset(a.watched -> 'reasons') AS reason (code text, verdict text)
           WHERE code = ${check} AND verdict IN (${verdicts}))`;
  const ofAll = filter ? `a.watched IS NOT NULL AND a.watched ->> 'verdict' IN (${verdicts})` : 'true';
  return `((${check}::text IS NULL AND ${ofAll}) OR (${check} IS NOT NULL AND a.watched IS NOT NULL AND ${ofCheck}))`;
}

/** Over the live runs for which `isVisible` holds, as `runIsVisible` makes it for this reader. */
export async function countWatched(
  db: Queryable,
  { reader, isVisible, since }: { reader: Reader; isVisible: string; since?: Date },
): Promise<Pick<WatchReport, 'writes' | 'items'>> {
  const counts = `count(*) AS calls, count(*) FILTER (WHERE verdict = 'review') AS review,
    count(*) FILTER (WHERE verdict = 'deny') AS deny`;
  const rows = await db.rows<Pick<WatchReport, 'writes' | 'items'>>(
    `WITH calls AS (
       SELECT call.* FROM (
         SELECT run_id, name, true AS is_write, created_at AS at, watched FROM belay.actions WHERE watched IS NOT NULL
         UNION ALL (
           SELECT DISTINCT ON (run_id, strand, visit, turn, call) run_id, data ->> 'name', false, at, data -> 'watched'
           FROM belay.journal WHERE ${OFF_LEDGER} ORDER BY run_id, strand, visit, turn, call, seq DESC
         )
       ) call JOIN belay.runs r ON r.id = call.run_id
       WHERE r.mode = 'live' AND ${isVisible} AND ($3::timestamptz IS NULL OR call.at >= $3)
     ), checked AS (
       SELECT calls.*, "check", (
         SELECT verdict FROM json_to_recordset(watched -> 'reasons') AS reason (code text, verdict text)
         WHERE code = "check" ORDER BY verdict LIMIT 1
       ) AS verdict FROM calls, json_array_elements_text(watched -> 'checks') AS "check"
     ) SELECT (
       SELECT to_json(writes) FROM (
         SELECT ${counts} FROM (SELECT watched ->> 'verdict' AS verdict FROM calls WHERE is_write) verdicts
       ) writes
     ) AS writes, (
       SELECT coalesce(json_agg(item ORDER BY review + deny DESC, name, "check"), '[]') FROM (
         SELECT "check", name, is_write AS "isWrite", ${counts},
           coalesce((array_agg(run_id ORDER BY at DESC) FILTER (WHERE verdict IS NOT NULL))[1:3], '{}') AS "runIds"
         FROM checked GROUP BY "check", name, is_write
       ) item
     ) AS items`,
    [reader.name, reader.roles, since],
  );
  return only(rows);
}
