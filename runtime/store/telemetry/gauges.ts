// How much is open across the deployment. Every statement reads a table or an index of open rows only.

import type { ReviewKind } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import { only, type Queryable } from '../database/database.ts';
import { isSurveyed } from '../restores/incarnation.ts';
import { LOST_WRITES } from '../restores/losses.ts';

export interface Backlog {
  count: number;
  /** 0 if there is nothing. */
  oldestSeconds: number;
}

export interface Gauges {
  reviews: (Backlog & { kind: ReviewKind; role: string })[];
  unknownOutcomes: Backlog;
  outbox: Backlog;
  /** The writes that an open restore has lost. Empty if none is open. */
  restores: { count: number }[];
  /** No run moves until a worker has compared the record with Temporal. */
  isComparisonDue: boolean;
  readyRuns: number;
  deliveries: { webhook: string; status: 'pending' | 'failed'; count: number }[];
  breakers: { model: string }[];
  waiters: { throttle: string; count: number }[];
}

const BACKLOG = `count(*)::integer AS count,
  coalesce(greatest(extract(epoch FROM belay.now() - min(since)), 0), 0)::float8 AS oldest_seconds`;
// A subquery for each row, since for a join the planner may choose to read every run.
const IS_LIVE = "(SELECT mode FROM belay.runs WHERE id = run_id) = 'live'";

/** Each takes the oldest rows first, so that an age stays right when a count has reached its limit. */
export const GAUGE_QUERIES = {
  reviews: `SELECT kind, role, ${BACKLOG} FROM (
      SELECT kind, role, created_at AS since FROM belay.reviews WHERE status = 'open' AND live ORDER BY seq LIMIT $1
    ) open GROUP BY kind, role`,
  unknownOutcomes: `SELECT ${BACKLOG} FROM (
      SELECT first_attempt_at AS since FROM belay.actions WHERE status = 'unknown' AND ${IS_LIVE} ORDER BY seq LIMIT $1
    ) open`,
  outbox: `SELECT ${BACKLOG} FROM (SELECT created_at AS since FROM belay.outbox ORDER BY id LIMIT $1) open`,
  restores: LOST_WRITES,
  readyRuns: `SELECT count(*)::integer AS count FROM (
      SELECT FROM belay.strands WHERE name = 'main' AND sweep_at IS NOT NULL AND state = 'ready' AND ${IS_LIVE}
      UNION ALL SELECT FROM belay.strands WHERE state = 'ready' AND queued_at IS NOT NULL AND ${IS_LIVE} LIMIT $1
    ) open`,
  deliveries: `SELECT webhook, status, count(*)::integer AS count FROM (
      SELECT webhook, status FROM belay.deliveries WHERE error IS NOT NULL ORDER BY event_seq DESC LIMIT $1
    ) open GROUP BY webhook, status`,
  // Only a request closes a breaker, so that of a model which nobody asks any more would be reported for ever.
  breakers: "SELECT model FROM belay.breakers WHERE open_until > belay.now() - interval '15 minutes' LIMIT $1",
  waiters: `SELECT throttle, count(*)::integer AS count FROM (
      SELECT throttle FROM belay.slots WHERE state IN ('queued', 'due') LIMIT $1
    ) open GROUP BY throttle`,
};

export function readGauge<Row>(db: Queryable, name: keyof typeof GAUGE_QUERIES): Promise<Row[]> {
  return db.rows<Row>(GAUGE_QUERIES[name], [limits.gaugeRows]);
}

/** One statement after another, so that a scrape holds one connection at most. */
export async function readGauges(db: Queryable): Promise<Gauges> {
  const read = <Row>(name: keyof typeof GAUGE_QUERIES): Promise<Row[]> => readGauge(db, name);
  return {
    reviews: await read('reviews'),
    unknownOutcomes: only(await read<Backlog>('unknownOutcomes')),
    outbox: only(await read<Backlog>('outbox')),
    restores: await read('restores'),
    isComparisonDue: !(await isSurveyed(db)),
    readyRuns: only(await read<Backlog>('readyRuns')).count,
    deliveries: await read('deliveries'),
    breakers: await read('breakers'),
    waiters: await read('waiters'),
  };
}
