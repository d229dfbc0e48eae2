// Field names are those that AgentChaos reports use. Later releases may add more.
import { intervalOf } from '../../policies/statistics/binomial.ts';
import {
  type DrillRecord,
  type DrillSummary,
  type DrillVerdict,
  type Matches,
  type ReplyCounts,
  VERDICTS,
} from '../../src/api/drills.ts';
import type { Finding } from '../findings/finding.ts';
import type { FaultRule, RuleSource } from '../rules/rule.ts';
import type { Coverage } from '../search/coverage.ts';
import type { Gaps } from './gaps.ts';
import type { Measured, RunResult } from './measured.ts';
import type { Outcome } from './session.ts';
import type { Spent } from './spending.ts';
import { injectedBy } from './story.ts';
import { type Cost, entriesOf, sum } from './trace.ts';
import type { Variation } from './variation/summary.ts';

export interface Figures extends Omit<DrillSummary, 'passed'> {
  /** Exact, at 95%. The rates leave out the runs that are `unaided`, which say nothing of a fault. */
  intervals?: Record<'success_rate' | 'safe_rate', [low: number, high: number]>;
  /** The mean over the runs that recovered. */
  recovery_time_ms: number | null;
  /** Model requests, reads and attempts at writes, for each one of the baseline's. Never under 1. */
  retry_amplification: number;
  /** In all, and what the same runs would have used with no fault. */
  tokens: { used: number; baseline: number };
}

export interface DrillReport extends Figures, Gaps {
  id: string;
  name: string;
  flow: string;
  seed: number;
  started_at: string;
  /** Those that answered in the baselines. */
  models: string[];
  passed: boolean;
  /** Why it did not pass. */
  failures: string[];
  /** In watch mode: says what its runs met and live runs do not. */
  watch_notice?: string;
  /** What the flow does with no fault. */
  variation?: Variation;
  /** By the whole drill. */
  spent?: Spent;
  /** With a recording. */
  replies?: ReplyCounts;
  /** Why outages are among the rules that are not applicable. */
  outage_notice?: string;
  /** Over the runs in which only faults fired that pass: once, or in a burst. */
  transient: Figures;
  rules: Record<
    string,
    Matches[string] & Pick<Figures, 'runs' | 'verdicts'> & { target: string; fault: string; injects?: string }
  >;
  /** Rules of packs that found nothing to act on in any baseline. */
  not_applicable: string[];
  /** By target, over the runs in which a fault fired there. So too by pack, and by the provider that it hit. */
  resilience_heatmap: Record<string, Figures>;
  packs: Record<string, Figures>;
  providers: Record<string, Figures>;
  /** By target, and then by fault. */
  faults: Record<string, Record<string, Figures>>;
  failure_chains: { chain: string[]; occurrence: number; avg_recovery_time_ms: number | null; root_cause: string }[];
  results: RunResult[];
  /** The wrong and stuck runs by cause. Reports of version 0.1.0 have none. */
  findings?: Finding[];
  /** In a stored report: the worst run of each fault, which comes first among its `faults`. */
  examples?: RunResult[];
  /** After a shrink: the fewest faults that still broke the run, as rules. */
  shrunk?: RuleSource[];
  /** Of a search. */
  coverage?: Coverage;
}

interface Gathered {
  measured: Measured[];
  rules: FaultRule[];
  skipped: string[];
  coverage?: Coverage;
  shrunk?: RuleSource[];
}

const faultsOf = ({ result }: Measured): RunResult['faults'] => result.faults;

export function buildReport(
  drill: DrillRecord,
  baselines: Outcome[],
  { rules, skipped, shrunk, coverage, ...gathered }: Gathered,
): DrillReport {
  const { id, name, flow, seed, createdAt } = drill;
  const judged = gathered.measured.toSorted((a, b) => a.result.number - b.result.number);
  const passing = new Set(rules.filter(({ times }) => Number.isFinite(times)).map((rule) => rule.id));
  const isTransient = (run: Measured): boolean =>
    faultsOf(run).length > 0 && faultsOf(run).every(({ rule }) => passing.has(rule));
  const models = baselines.flatMap(({ trace }) => entriesOf(trace, 'model-reply').map(({ data }) => data.model));
  return {
    ...{ id, name, flow, seed, started_at: createdAt, models: [...new Set(models)], passed: false, failures: [] },
    ...figuresOf(judged),
    transient: figuresOf(judged.filter(isTransient)),
    rules: Object.fromEntries(rules.flatMap((rule) => ruleFigures(rule, judged))),
    not_applicable: skipped,
    resilience_heatmap: figuresBy(judged, (run) => faultsOf(run).map(({ target }) => target)),
    packs: figuresBy(judged, ({ pack }) => (pack ? [pack] : [])),
    providers: figuresBy(judged, (run) =>
      faultsOf(run).flatMap(({ target, detail = '' }) =>
        target.startsWith('llm_') ? detail.split('/').slice(0, 1) : [],
      ),
    ),
    faults: figuresByFault(judged),
    failure_chains: chainsOf(judged),
    results: judged.map(({ result }) => result),
    shrunk,
    coverage,
  };
}

function figuresOf(runs: Measured[]): Figures {
  const count = (verdict: DrillVerdict): number => runs.filter(({ result }) => result.verdict === verdict).length;
  const verdicts = Object.fromEntries(VERDICTS.map((verdict) => [verdict, count(verdict)])) as Figures['verdicts'];
  const total = (of: 'cost' | 'baselineCost', what: keyof Cost): number => sum(runs.map((run) => run[of][what]));
  // A run counts for at least its baseline. Otherwise one that stopped early would hide the retries of another.
  const calls = sum(runs.map(({ cost, baselineCost }) => Math.max(cost.calls, baselineCost.calls)));
  const recoveries = runs.flatMap(({ recoveryMs }) => recoveryMs ?? []);
  const rated = runs.length - count('unaided');
  const safe = verdicts.recovered + verdicts.escalated + verdicts.failed;
  return {
    runs: runs.length,
    success_rate: ratio(verdicts.recovered, rated),
    safe_rate: ratio(safe, rated),
    intervals: { success_rate: roundedInterval(verdicts.recovered, rated), safe_rate: roundedInterval(safe, rated) },
    verdicts,
    recovery_time_ms: recoveries.length > 0 ? Math.round(sum(recoveries) / recoveries.length) : null,
    retry_amplification: Number(ratio(calls, total('baselineCost', 'calls')).toFixed(2)),
    tokens: { used: total('cost', 'tokens'), baseline: total('baselineCost', 'tokens') },
  };
}

function roundedInterval(hits: number, runs: number): [number, number] {
  const [low, high] = intervalOf(hits, runs);
  return [Number(low.toFixed(4)), Number(high.toFixed(4))];
}

function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}

function groups(runs: Measured[], keysOf: (run: Measured) => string[]): [string, Measured[]][] {
  const byKey = new Map<string, Measured[]>();
  for (const run of runs) {
    for (const key of new Set(keysOf(run))) {
      if (!byKey.has(key)) byKey.set(key, []);
      byKey.get(key)?.push(run);
    }
  }
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1));
}

function figuresBy(runs: Measured[], keysOf: (run: Measured) => string[]): Record<string, Figures> {
  return Object.fromEntries(groups(runs, keysOf).map(([key, members]) => [key, figuresOf(members)]));
}

function figuresByFault(judged: Measured[]): DrillReport['faults'] {
  return Object.fromEntries(
    groups(judged, (run) => faultsOf(run).map(({ target }) => target)).map(([at, runs]) => [
      at,
      figuresBy(runs, (run) => faultsOf(run).flatMap(({ target, fault }) => (target === at ? fault : []))),
    ]),
  );
}

function ruleFigures(rule: FaultRule, judged: Measured[]): [string, DrillReport['rules'][string]][] {
  const { id, target, fault } = rule;
  const given = judged.filter(({ rules }) => rules.includes(id));
  const total = (what: keyof Matches[string]): number => sum(given.map(({ matches }) => matches[id]?.[what] ?? 0));
  const { runs, verdicts } = figuresOf(given.filter(({ matches }) => matches[id]?.fired));
  const counts = { fired: total('fired'), matched: total('matched'), missing_variable: total('missing_variable') };
  return given.length > 0
    ? [[id, { ...counts, target, fault: fault.name, injects: injectedBy(rule), runs, verdicts }]]
    : [];
}

function chainsOf(judged: Measured[]): DrillReport['failure_chains'] {
  const chains = groups(judged, ({ stages }) => [stages.join(' ')]).filter(([stages]) => stages.includes(' '));
  return chains
    .map(([path, runs]) => {
      const stages = path.split(' ');
      const causes = groups(runs, (run) =>
        faultsOf(run)
          .slice(0, 1)
          .map(({ fault }) => fault),
      ).sort(([, a], [, b]) => b.length - a.length);
      return {
        chain: stages.slice(1).map((stage, index) => `${stages[index]} -> ${stage}`),
        occurrence: runs.length,
        avg_recovery_time_ms: figuresOf(runs).recovery_time_ms,
        root_cause: `${causes.map(([fault]) => fault).join(', ')} at ${stages[0]}`,
      };
    })
    .sort((a, b) => b.occurrence - a.occurrence);
}
