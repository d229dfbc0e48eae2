// A run's tokens and cost are summed from its journal when they are read, so they are stored once.

import type { RunCost, RunUsage } from '../../../src/api/cost.ts';
import type { RunSummary } from '../../../src/api/resources.ts';
import type { Queryable } from '../database/database.ts';
import { shared } from '../database/prepared.ts';

export type Spending = Pick<RunSummary, 'usage' | 'cost'>;

type Sums = Omit<RunUsage, 'estimated'> &
  Omit<RunCost, 'usd' | 'exact'> & { runId: string; usd: number | null; hasEstimatedTokens: boolean };

// Old entries hold whatever number the provider sent.
const total = (name: string): string => `round(sum(greatest((e.tokens ->> '${name}')::numeric, 0)))::float8`;
const HAS_TOKENS = "(e.tokens ->> 'input')::numeric + (e.tokens ->> 'output')::numeric > 0";

/** A cancel leaves no entry for the request that it breaks off. Only the strand's mark of its last request shows it. */
const abandoned = (runs: string): string => `
  SELECT s.run_id, '{"usageUnknown":true}'::json FROM belay.strands s
  WHERE s.run_id = ${runs} AND s.state = 'ended' AND s.requesting IS NOT NULL AND NOT EXISTS (
    SELECT FROM belay.journal WHERE run_id = s.run_id AND id = ANY(ARRAY[
      concat_ws('/', s.name, s.requesting, 'model-failure'),
      concat_ws('/', s.name, regexp_replace(s.requesting, '[0-9]+$', '0'), 'model-reply')
    ]))`;

// Costs are added as `numeric`, which is decimal, so a sum of any length is exact.
const sums = (runs: string): string => `
  SELECT run_id, ${total('input')} AS input_tokens, ${total('output')} AS output_tokens,
    ${total('cacheRead')} AS cache_read_tokens, ${total('cacheWrite')} AS cache_write_tokens,
    ${total('reasoning')} AS reasoning_tokens, count(e."tokensEstimated") > 0 AS has_estimated_tokens,
    sum(e.cost)::float8 AS usd,
    count(*) FILTER (WHERE e.cost IS NULL AND ${HAS_TOKENS})::integer AS unpriced,
    count(e."usageUnknown")::integer AS unreported,
    count(*) FILTER (WHERE e.cost > 0 AND (e."tokensEstimated" OR e."costEstimated"))::integer AS estimated
  FROM (
    SELECT run_id, data FROM belay.journal WHERE run_id = ${runs} AND kind IN ('model-reply', 'model-failure')
    UNION ALL ${abandoned(runs)}
  ) requests, json_to_record(data)
    AS e (tokens json, cost numeric, "tokensEstimated" boolean, "costEstimated" boolean, "usageUnknown" boolean)
  GROUP BY run_id`;

const [OF_MANY, OF_ONE] = [sums('ANY($1)'), shared(sums('$1'))];

/** By run. One that has asked no model is left out. */
export async function spendingOfRuns(db: Queryable, ids: string[]): Promise<Map<string, Spending>> {
  const rows = await (ids.length === 1 ? db.rows<Sums>(OF_ONE, ids) : db.rows<Sums>(OF_MANY, [ids]));
  return new Map(
    rows.map(({ runId, usd, unpriced, unreported, estimated, hasEstimatedTokens, ...tokens }) => {
      const exact = unpriced + unreported + estimated === 0;
      const cost = usd === null ? undefined : { usd, exact, unpriced, unreported, estimated };
      return [runId, { usage: { ...tokens, estimated: hasEstimatedTokens }, cost }];
    }),
  );
}

export async function spendingOfRun(db: Queryable, id: string): Promise<Spending | undefined> {
  return (await spendingOfRuns(db, [id])).get(id);
}
