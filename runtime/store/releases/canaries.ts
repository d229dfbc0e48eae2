import type { CanaryFigure } from '../../../src/api/releases.ts';
import { json, only, type Queryable } from '../database/database.ts';

export interface CanaryKey {
  flow: string;
  version: string;
}

export interface CanaryRow {
  figures: CanaryFigure[];
  rolledBackAt: Date | null;
  reason: string | null;
}

export async function findCanary(db: Queryable, { flow, version }: CanaryKey): Promise<CanaryRow | undefined> {
  return (
    await db.rows<CanaryRow>('SELECT * FROM belay.canaries WHERE flow = $1 AND version = $2', [flow, version])
  )[0];
}

/** True for one of the workers that ask in each period, until the canary is rolled back. */
export async function claimCheck(db: Queryable, { flow, version }: CanaryKey, everyMs: number): Promise<boolean> {
  const claimed = await db.rows(
    `INSERT INTO belay.canaries AS c (flow, version, checked_at) VALUES ($1, $2, belay.now())
     ON CONFLICT (flow, version) DO UPDATE SET checked_at = belay.now()
     WHERE c.rolled_back_at IS NULL AND c.checked_at <= belay.now() - $3 * interval '1 millisecond' RETURNING 1`,
    [flow, version, everyMs],
  );
  return claimed.length > 0;
}

export async function saveFigures(db: Queryable, { flow, version }: CanaryKey, figures: CanaryFigure[]): Promise<void> {
  await db.rows('UPDATE belay.canaries SET figures = $3 WHERE flow = $1 AND version = $2', [
    flow,
    version,
    json(figures),
  ]);
}

/** False if it has been rolled back already. */
export async function markRolledBack(db: Queryable, { flow, version }: CanaryKey, reason: string): Promise<boolean> {
  const marked = await db.rows(
    `INSERT INTO belay.canaries AS c (flow, version, rolled_back_at, reason) VALUES ($1, $2, belay.now(), $3)
     ON CONFLICT (flow, version) DO UPDATE SET rolled_back_at = belay.now(), reason = $3
     WHERE c.rolled_back_at IS NULL RETURNING 1`,
    [flow, version, reason],
  );
  return marked.length > 0;
}

/** The live runs that are open on the candidate. */
export async function countOpenRuns(db: Queryable, { flow, version }: CanaryKey): Promise<number> {
  const sql = `SELECT count(*)::integer AS runs FROM belay.runs
     WHERE flow = $1 AND canary = $2 AND variant = $2 AND status IN ('running', 'waiting')`;
  return only(await db.rows<{ runs: number }>(sql, [flow, version])).runs;
}

export interface Cohort {
  share: number;
  isCandidate: boolean;
  counts: Record<CanaryFigure['metric'] | 'all' | 'finished' | 'runs', number>;
}

/** Over the latest runs. Those on one subject are drawn together, so they count as one. */
export function cohortsOf(db: Queryable, { flow, version }: CanaryKey, latest: number): Promise<Cohort[]> {
  return db.rows(
    `WITH latest AS (
       SELECT id, tenant, subject, status, error, closed_at, variant, canary_share FROM belay.runs
       WHERE flow = $1 AND canary = $2 ORDER BY seq DESC LIMIT $3
     ), units AS (
       SELECT variant = $2 AS is_candidate, max(canary_share) AS share,
         count(*) AS runs, bool_and(closed_at IS NOT NULL) AS finished,
         -- A retry does not make up for the failure before it.
         bool_or(status = 'failed' OR EXISTS (
           SELECT FROM belay.journal WHERE run_id = r.id AND id = 'main/0/0/0/retry/1')) AS failures,
         bool_or(error ->> 'code' = 'rule_denied' OR EXISTS (
           SELECT FROM belay.actions WHERE run_id = r.id AND status = 'denied')) AS denials,
         bool_or(EXISTS (
           SELECT FROM belay.reviews v JOIN belay.decisions ON review_id = v.id
           WHERE run_id = r.id AND body ->> 'decision' IN ('reject', 'edit', 'send_back', 'incorrect'))) AS rejections,
         bool_or(EXISTS (SELECT FROM belay.reviews WHERE run_id = r.id AND kind = 'escalation')) AS escalations,
         bool_or(EXISTS (SELECT FROM belay.monitor_hits WHERE run_id = r.id)) AS monitor_hits
       FROM latest r GROUP BY variant, tenant, coalesce(subject, id)
     )
     SELECT is_candidate, share, json_build_object(
       'all', count(*), 'finished', count(*) FILTER (WHERE finished), 'runs', sum(runs),
       'failures', count(*) FILTER (WHERE failures), 'denials', count(*) FILTER (WHERE denials),
       'rejections', count(*) FILTER (WHERE rejections), 'escalations', count(*) FILTER (WHERE escalations),
       'monitor_hits', count(*) FILTER (WHERE monitor_hits)) AS counts
     FROM units GROUP BY is_candidate, share`,
    [flow, version, latest],
  );
}
