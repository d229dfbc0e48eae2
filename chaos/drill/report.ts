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
import type { TraceEntry } from '../../src/api/resources.ts';
import type { Finding } from '../findings/finding.ts';
import type { FaultRule, RuleSource } from '../rules/rule.ts';
import type { Coverage } from '../search/coverage.ts';
import type { Gaps } from './gaps.ts';
import type { Planned } from './plan.ts';
import type { Outcome } from './session.ts';
import type { Spent } from './spending.ts';
import { injectedBy, whatFollowed } from './story.ts';
import { costOf, entriesOf, recoveryMsOf, stagesOf, sum } from './trace.ts';
import type { Blame } from './variation/blame.ts';
import type { Variation } from './variation/summary.ts';

export interface Judged extends Planned, Partial<Blame> {
  name: string;
  outcome: Outcome;
  baseline: Outcome;
  /** It did not end as the first baseline did, so that one alone would have blamed its fault. */
  isUnlikeFirst?: boolean;
  /** What it was judged beside, if a fault of timing or people made its baseline no measure. */
  control?: Outcome;
  verdict: DrillVerdict;
  why?: string;
}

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

/** A run that did not recover has a `cause`, unless it stopped safely under a model that repeats itself. */
export interface RunResult extends Partial<Blame> {
  /** For `--replay`. */
  number: number;
  run_id: string;
  input: string;
  verdict: DrillVerdict;
  why?: string;
  /** `entry` is the fault's id in the run's journal. */
  faults: { rule: string; target: string; fault: string; detail?: string; entry?: string }[];
  /** What happened from the first fault on, in sentences. */
  followed?: string[];
  duration_ms: number;
  /** Of a run that is wrong, stuck or unknown. */
  trace?: TraceEntry[];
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
  judged: Judged[];
  rules: FaultRule[];
  skipped: string[];
  coverage?: Coverage;
  shrunk?: RuleSource[];
}

const faultsOf = ({ outcome }: Judged): RunResult['faults'] =>
  entriesOf(outcome.trace, 'fault').map(({ id, data: { rule, target, fault, detail } }) => ({
    rule,
    target,
    fault,
    detail,
    entry: id,
  }));

export function buildReport(
  drill: DrillRecord,
  baselines: Outcome[],
  { rules, skipped, shrunk, coverage, ...gathered }: Gathered,
): DrillReport {
  const { id, name, flow, seed, createdAt } = drill;
  const judged = gathered.judged.toSorted((a, b) => a.number - b.number);
  const passes = (ruleId: string): boolean => Number.isFinite(rules.find((rule) => rule.id === ruleId)?.times);
  const isTransient = (run: Judged): boolean =>
    faultsOf(run).length > 0 && faultsOf(run).every(({ rule }) => passes(rule));
  const models = baselines.flatMap(({ trace }) => entriesOf(trace, 'model-reply').map(({ data }) => data.model));
  return {
    ...{ id, name, flow, seed, started_at: createdAt, models: [...new Set(models)], passed: false, failures: [] },
    ...figuresOf(judged),
    transient: figuresOf(judged.filter(isTransient)),
    rules: Object.fromEntries(rules.flatMap((rule) => ruleFigures(rule, judged))),
    not_applicable: skipped,
    resilience_heatmap: figuresBy(judged, (run) => faultsOf(run).map(({ target }) => target)),
    packs: figuresBy(judged, ({ packRule }) => packRule?.id.split('/').slice(0, 1) ?? []),
    providers: figuresBy(judged, (run) =>
      faultsOf(run).flatMap(({ target, detail = '' }) =>
        target.startsWith('llm_') ? detail.split('/').slice(0, 1) : [],
      ),
    ),
    faults: figuresByFault(judged),
    failure_chains: chainsOf(judged),
    results: judged.map(resultOf),
    shrunk,
    coverage,
  };
}

function figuresOf(runs: Judged[]): Figures {
  const count = (verdict: DrillVerdict): number => runs.filter((run) => run.verdict === verdict).length;
  const verdicts = Object.fromEntries(VERDICTS.map((verdict) => [verdict, count(verdict)])) as Figures['verdicts'];
  const total = (of: 'outcome' | 'baseline', what: 'calls' | 'tokens'): number =>
    sum(runs.map((run) => costOf(run[of].trace)[what]));
  // A run counts for at least its baseline. Otherwise one that stopped early would hide the retries of another.
  const calls = sum(runs.map((run) => Math.max(costOf(run.outcome.trace).calls, costOf(run.baseline.trace).calls)));
  const recoveries = runs.flatMap(({ verdict, outcome }) =>
    verdict === 'recovered' ? (recoveryMsOf(outcome.trace) ?? []) : [],
  );
  const rated = runs.length - count('unaided');
  const safe = verdicts.recovered + verdicts.escalated + verdicts.failed;
  return {
    runs: runs.length,
    success_rate: ratio(verdicts.recovered, rated),
    safe_rate: ratio(safe, rated),
    intervals: { success_rate: roundedInterval(verdicts.recovered, rated), safe_rate: roundedInterval(safe, rated) },
    verdicts,
    recovery_time_ms: recoveries.length > 0 ? Math.round(sum(recoveries) / recoveries.length) : null,
    retry_amplification: Number(ratio(calls, total('baseline', 'calls')).toFixed(2)),
    tokens: { used: total('outcome', 'tokens'), baseline: total('baseline', 'tokens') },
  };
}

function roundedInterval(hits: number, runs: number): [number, number] {
  const [low, high] = intervalOf(hits, runs);
  return [Number(low.toFixed(4)), Number(high.toFixed(4))];
}

function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}

function groups(runs: Judged[], keysOf: (run: Judged) => string[]): [string, Judged[]][] {
  const byKey = new Map<string, Judged[]>();
  for (const run of runs) {
    for (const key of new Set(keysOf(run))) {
      if (!byKey.has(key)) byKey.set(key, []);
      byKey.get(key)?.push(run);
    }
  }
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1));
}

function figuresBy(runs: Judged[], keysOf: (run: Judged) => string[]): Record<string, Figures> {
  return Object.fromEntries(groups(runs, keysOf).map(([key, members]) => [key, figuresOf(members)]));
}

function figuresByFault(judged: Judged[]): DrillReport['faults'] {
  return Object.fromEntries(
    groups(judged, (run) => faultsOf(run).map(({ target }) => target)).map(([at, runs]) => [
      at,
      figuresBy(runs, (run) => faultsOf(run).flatMap(({ target, fault }) => (target === at ? fault : []))),
    ]),
  );
}

function ruleFigures(rule: FaultRule, judged: Judged[]): [string, DrillReport['rules'][string]][] {
  const { id, target, fault } = rule;
  const given = judged.filter(({ rules }) => rules.some((own) => own.id === id));
  const total = (what: keyof Matches[string]): number =>
    sum(given.map(({ outcome }) => outcome.matches[id]?.[what] ?? 0));
  const { runs, verdicts } = figuresOf(given.filter(({ outcome }) => outcome.matches[id]?.fired));
  const counts = { fired: total('fired'), matched: total('matched'), missing_variable: total('missing_variable') };
  return given.length > 0
    ? [[id, { ...counts, target, fault: fault.name, injects: injectedBy(rule), runs, verdicts }]]
    : [];
}

function chainsOf(judged: Judged[]): DrillReport['failure_chains'] {
  const chains = groups(judged, ({ outcome }) => [stagesOf(outcome.trace).join(' ')]).filter(([stages]) =>
    stages.includes(' '),
  );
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

export function isBad({ verdict }: { verdict: DrillVerdict }): boolean {
  return verdict === 'silently_wrong' || verdict === 'stuck';
}

/** A run that is `unknown` is no pass, though no fault is blamed for it. */
export function needsLook(run: { verdict: DrillVerdict }): boolean {
  return isBad(run) || run.verdict === 'unknown';
}

function resultOf(judged: Judged): RunResult {
  const { number, name: input, verdict, why, cause, evidence, outcome } = judged;
  const trace = needsLook(judged) ? outcome.trace : undefined;
  return {
    number,
    run_id: outcome.run.id,
    input,
    verdict,
    why,
    cause,
    evidence,
    faults: faultsOf(judged),
    followed: whatFollowed(outcome.trace),
    duration_ms: outcome.durationMs,
    trace,
  };
}
