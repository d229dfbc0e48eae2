import type { Difference, MonitorCount } from '../../../src/api/releases.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { json, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { CanaryKey } from './canaries.ts';

export async function queueFollowUp(db: Queryable, runId: string): Promise<void> {
  await db.rows('INSERT INTO belay.follow_ups (run_id) VALUES ($1) ON CONFLICT DO NOTHING', [runId]);
}

/** One that is not taken off in time is handed out again. */
export function leaseFollowUps(
  db: Queryable,
  limit: number,
  leaseMs: number,
): Promise<{ runId: string; attempts: number }[]> {
  return db.rows(
    prepared(`UPDATE belay.follow_ups SET attempts = attempts + 1, due_at = belay.now() + $2 * interval '1 millisecond'
     WHERE run_id IN (
       SELECT run_id FROM belay.follow_ups WHERE due_at <= belay.now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
     ) RETURNING run_id, attempts`),
    [limit, leaseMs],
  );
}

/** False if another worker has finished it. */
export async function takeFollowUp(db: Queryable, runId: string): Promise<boolean> {
  return (await db.rows('DELETE FROM belay.follow_ups WHERE run_id = $1 RETURNING 1', [runId])).length > 0;
}

export async function countCheck(
  db: Queryable,
  run: RunRow,
  monitor: string,
  outcome: 'pass' | 'hit' | 'error',
): Promise<void> {
  await db.rows(
    `WITH hit AS (INSERT INTO belay.monitor_hits SELECT $4, $1 WHERE $5::integer = 1 ON CONFLICT DO NOTHING)
     INSERT INTO belay.monitor_counts AS c VALUES ($1, $2, $3, 1, $5, $6) ON CONFLICT (monitor, flow, variant)
     DO UPDATE SET checked = c.checked + 1, hits = c.hits + excluded.hits, errors = c.errors + excluded.errors`,
    [monitor, run.flow, run.variant, run.id, Number(outcome === 'hit'), Number(outcome === 'error')],
  );
}

export function monitorCounts(db: Queryable): Promise<MonitorCount[]> {
  return db.rows(
    'SELECT monitor, flow, variant, checked::float8, hits::float8, errors::float8 FROM belay.monitor_counts ORDER BY 1, 2, 3',
  );
}

export async function monitorsHit(db: Queryable, runId: string): Promise<string[]> {
  const rows = await db.rows<{ monitor: string }>('SELECT monitor FROM belay.monitor_hits WHERE run_id = $1', [runId]);
  return rows.map(({ monitor }) => monitor);
}

export async function saveShadowResult(
  db: Queryable,
  shadow: RunRow,
  weight: number,
  differences: Difference[],
): Promise<void> {
  const kinds = [...new Set(differences.map(({ kind }) => kind))];
  await db.rows('INSERT INTO belay.shadow_results VALUES ($1, $2, $3, $4, $5, $6, $7)', [
    ...[shadow.id, shadow.shadowOf, shadow.flow, shadow.variant],
    ...[weight, kinds, json(differences)],
  ]);
}

export function worstShadowResults(
  db: Queryable,
  { flow, version }: CanaryKey,
  limit: number,
): Promise<{ runId: string; liveRunId: string; at: Date; differences: Difference[] }[]> {
  return db.rows(
    `SELECT run_id, live_run_id, at, differences FROM belay.shadow_results
     WHERE flow = $1 AND version = $2 AND weight > 0 ORDER BY weight DESC, at DESC LIMIT $3`,
    [flow, version, limit],
  );
}

export function countShadowResults(
  db: Queryable,
  { flow, version }: CanaryKey,
): Promise<{ kinds: Difference['kind'][]; runs: number }[]> {
  const sql =
    'SELECT kinds, count(*)::integer AS runs FROM belay.shadow_results WHERE flow = $1 AND version = $2 GROUP BY kinds';
  return db.rows(sql, [flow, version]);
}
