import { type DrillRecord, VARYING_VERDICTS, verdictsToShow } from '../../src/api/drills.ts';
import { csvLine } from '../../src/values/csv.ts';
import type { DrillReport } from '../drill/report.ts';
import { rulesThatFired } from './terminal.ts';

/** One line a run. One that has no verdict comes last, and its `why` starts with the reason. */
export function resultsCsv({ results, unjudged = [] }: DrillReport): string {
  const lines = results.map((result) => {
    const { number, input, verdict, duration_ms, why, run_id } = result;
    return [number, input, verdict, rulesThatFired(result), duration_ms, why, run_id];
  });
  const rest = unjudged.map(({ number, reason, rules = [], why, run_id }) => {
    return [number, undefined, undefined, rules.join(', '), undefined, `${reason}: ${why}`, run_id];
  });
  return [['number', 'input', 'verdict', 'rules', 'duration_ms', 'why', 'run_id'], ...lines, ...rest]
    .map(csvLine)
    .join('');
}

/** One line a drill. */
export function trendCsv(drills: readonly DrillRecord[]): string {
  const header = [
    'started_at',
    'name',
    'flow',
    'seed',
    'status',
    'passed',
    'runs',
    'success_rate',
    'safe_rate',
    ...verdictsToShow(),
    'id',
    ...VARYING_VERDICTS,
  ];
  const lines = drills.map(({ createdAt, name, flow, seed, status, summary, id }) => [
    ...[createdAt, name, flow, seed, status, summary?.passed, summary?.runs, summary?.success_rate, summary?.safe_rate],
    ...verdictsToShow().map((verdict) => summary?.verdicts[verdict]),
    id,
    ...VARYING_VERDICTS.map((verdict) => summary && (summary.verdicts[verdict] ?? 0)),
  ]);
  return [header, ...lines].map(csvLine).join('');
}
