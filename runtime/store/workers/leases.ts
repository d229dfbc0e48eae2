// Which workers are alive. The watchdog's thread imports this file, so it loads nothing else.
// Leases go by the real clock, and not by `belay.now()`, which tests move.

interface Sql {
  rows<Row>(sql: string, values?: unknown[]): Promise<Row[]>;
}

export interface Lease {
  identity: string;
  taskQueue: string;
  ms: number;
}

/** A task can still be handed to a poll of a machine that has vanished, so one look would not do. */
const LOOKS = 3;
const BETWEEN_LOOKS = "interval '8 seconds'";

/** How long a renewal can hang, on a connection that an outage has left dead. */
export const RENEWAL_LIMIT_MS = 5000;

const LEASE = "($3 * interval '1 millisecond')";
/** After an outage of Postgres every lease has run out. So a worker judges others only while its own renewals work. */
const MAY_JUDGE = `now() - own.seen_at <= ${LEASE} / 2 AND now() - own.since >= ${LEASE} / 2`;

/** Returns whether another worker's lease has run out. */
export async function renewLease(db: Sql, { identity, taskQueue, ms }: Lease): Promise<boolean> {
  const found = await db.rows(
    `WITH own AS (
       INSERT INTO belay.workers AS w (identity, task_queue, since, seen_at, look_at)
       VALUES ($1, $2, now(), now(), now() + ${LEASE})
       ON CONFLICT (identity) DO UPDATE SET seen_at = now(), look_at = excluded.look_at, looks = 0,
         since = CASE
           WHEN now() - w.seen_at > ${LEASE} THEN now() + interval '${RENEWAL_LIMIT_MS} milliseconds'
           WHEN now() - w.seen_at > ${LEASE} / 2 THEN greatest(w.since, now()) ELSE w.since END
       RETURNING since, seen_at
     )
     SELECT FROM belay.workers, own WHERE task_queue = $2 AND identity <> $1 AND look_at <= now() AND ${MAY_JUDGE} LIMIT 1`,
    [identity, taskQueue, ms],
  );
  return found.length > 0;
}

/** One look is left, for a task that was on its way to the worker as it stopped polling. */
export async function endLease(db: Sql, { identity }: Lease): Promise<void> {
  await db.rows(`UPDATE belay.workers SET looks = ${LOOKS - 1} WHERE identity = $1`, [identity]);
}

export interface LostWorker {
  identity: string;
  silentMs: number;
  looks: number;
}

/** Each is given to one caller for each look. */
export async function takeLostWorkers(db: Sql, { identity, taskQueue, ms }: Lease): Promise<LostWorker[]> {
  const lost = await db.rows<LostWorker>(
    `UPDATE belay.workers SET looks = looks + 1, look_at = now() + ${BETWEEN_LOOKS}
     WHERE task_queue = $2 AND identity <> $1 AND look_at <= now()
       AND EXISTS (SELECT FROM belay.workers own WHERE own.identity = $1 AND ${MAY_JUDGE})
     RETURNING identity, looks, (extract(epoch FROM now() - seen_at) * 1000)::float8 AS silent_ms`,
    [identity, taskQueue, ms],
  );
  await db.rows(`DELETE FROM belay.workers WHERE looks >= ${LOOKS} OR look_at < now() - interval '1 day'`);
  return lost;
}

/** Whether a worker that was taken for lost has renewed its lease since. */
export async function isBack(db: Sql, identity: string): Promise<boolean> {
  return (await db.rows('SELECT FROM belay.workers WHERE identity = $1 AND looks = 0', [identity])).length > 0;
}

/**
 * The workflows in which a worker that has been silent for so long may have left an activity, with writes in flight
 * first. That includes work which it had stored as done, and had not reported yet.
 */
export function workflowsAtWork(
  db: Sql,
  { silentMs, limit }: { silentMs: number; limit: number },
): Promise<{ runId: string; actionId: string | null }[]> {
  const lately = "belay.now() - ($1::float8 + 10000) * interval '1 millisecond'";
  return db.rows(
    `SELECT run_id, action_id FROM (
       SELECT run_id, CASE WHEN kind <> 'write' THEN id END AS action_id, 0 AS rank
       FROM belay.actions WHERE status = 'executing'
       UNION ALL SELECT run_id, id, 1 FROM belay.actions
       WHERE kind <> 'write' AND (sweep_at IS NOT NULL OR (attempts > 0 AND updated_at > ${lately}))
       UNION ALL SELECT run_id, NULL, CASE state WHEN 'active' THEN 2 WHEN 'parked' THEN 3 ELSE 4 END
       FROM belay.runs r JOIN belay.strands s ON run_id = r.id
       WHERE r.status = 'running' AND state <> 'ended' AND (epoch > 0 OR queued_at IS NULL)
         AND (state <> 'parked' OR s.updated_at > ${lately} OR wake_at <= belay.now())
     ) found GROUP BY run_id, action_id ORDER BY min(rank) LIMIT $2`,
    [silentMs, limit],
  );
}

/** Notes that a callback has blocked or ended its worker, so that the next worker asks a person and does not call it. */
export async function saveBlame(db: Sql, runId: string, place: string, problem: string): Promise<void> {
  await db.rows(
    `UPDATE belay.runs SET blames = coalesce(blames, '{}') || jsonb_build_object($2::text, $3::text) WHERE id = $1`,
    [runId, place, problem],
  );
}

export async function dropBlame(db: Sql, runId: string, place: string): Promise<void> {
  await db.rows(`UPDATE belay.runs SET blames = nullif(blames - $2::text, '{}') WHERE id = $1`, [runId, place]);
}

/** The identities of the workers that have not stopped, and that nobody has taken for lost. */
export async function workersAtWork(db: Sql): Promise<string[]> {
  const rows = await db.rows<{ identity: string }>(
    "SELECT identity FROM belay.workers WHERE looks = 0 AND seen_at > now() - interval '1 minute' ORDER BY identity",
  );
  return rows.map(({ identity }) => identity);
}
