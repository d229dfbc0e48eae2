// What a report needs of a judged run. It is small and plain JSON, since a search keeps thousands and may save them.
import type { DrillVerdict, Matches } from '../../src/api/drills.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import type { Planned } from './plan.ts';
import type { Outcome } from './session.ts';
import { whatFollowed } from './story.ts';
import { type Cost, costOf, entriesOf, recoveryMsOf, stagesOf } from './trace.ts';
import type { Blame } from './variation/blame.ts';

export interface Judged extends Planned, Partial<Blame> {
  name: string;
  outcome: Outcome;
  baseline: Outcome;
  /** It did not end as the first baseline did, so that one alone would have blamed its fault. */
  isUnlikeFirst?: boolean;
  /** The drill ended before it had made the runs that would show the cause. */
  isUnconfirmed?: boolean;
  /** What it was judged beside, if a fault of timing or people made its baseline no measure. */
  control?: Outcome;
  verdict: DrillVerdict;
  why?: string;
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

export interface Measured extends Pick<Judged, 'isUnlikeFirst'> {
  result: RunResult;
  /** The ids of the rules that it was given. */
  rules: string[];
  pack?: string;
  matches: Matches;
  cost: Cost;
  baselineCost: Cost;
  /** Only if it recovered. */
  recoveryMs?: number;
  /** Those that a fault, or trouble after one, reached. */
  stages: string[];
}

export function isBad({ verdict }: { verdict: DrillVerdict }): boolean {
  return verdict === 'silently_wrong' || verdict === 'stuck';
}

/** A run that is `unknown` is no pass, though no fault is blamed for it. */
export function needsLook(run: { verdict: DrillVerdict }): boolean {
  return isBad(run) || run.verdict === 'unknown';
}

export function measure(judged: Judged): Measured {
  const { verdict, rules, packRule, baseline, isUnlikeFirst, outcome } = judged;
  return {
    result: resultOf(judged),
    rules: rules.flatMap(({ id }) => id ?? []),
    pack: packRule?.id.split('/')[0],
    matches: outcome.matches,
    cost: costOf(outcome.trace),
    baselineCost: costOf(baseline.trace),
    recoveryMs: verdict === 'recovered' ? recoveryMsOf(outcome.trace) : undefined,
    stages: stagesOf(outcome.trace),
    isUnlikeFirst,
  };
}

function resultOf(judged: Judged): RunResult {
  const { number, name: input, verdict, why, cause, evidence, outcome } = judged;
  const faults = entriesOf(outcome.trace, 'fault').map(({ id, data: { rule, target, fault, detail } }) => ({
    ...{ rule, target, fault, detail },
    entry: id,
  }));
  return {
    ...{ number, run_id: outcome.run.id, input, verdict, why, cause, evidence, faults },
    followed: whatFollowed(outcome.trace),
    duration_ms: outcome.durationMs,
    trace: needsLook(judged) ? outcome.trace : undefined,
  };
}
