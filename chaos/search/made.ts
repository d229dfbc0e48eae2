// What a search learns from one run. It is plain JSON, so that a checkpoint can keep it.
import { redact } from '../../src/values/secrets.ts';
import type { UnjudgedRun } from '../drill/gaps.ts';
import { isBad, type Judged, type Measured, measure, needsLook } from '../drill/measured.ts';
import type { Outcome } from '../drill/session.ts';
import { whySpared } from '../drill/workers.ts';
import type { FaultRule } from '../rules/rule.ts';
import type { Pin } from './faults.ts';
import { callsBeyond, type Detour, detourOf, pathOf, type Visit } from './path.ts';
import { answersForItsSort, canBeFirst, sentBy } from './pruning.ts';
import type { Try } from './tries.ts';

/** It has either `measured` or `unjudged`. */
export interface Made {
  number: number;
  /** Each of its faults fired. */
  isReached: boolean;
  /** A visit for each call that the baseline does not make. */
  beyond: Visit[];
  measured?: Measured;
  unjudged?: UnjudgedRun;
  /** The whole of a run that is wrong or stuck, for its finding. */
  bad?: Omit<Judged, 'packRule'> & { packRule?: string };
  /** Nothing of its fault got past Belay's own checks. */
  wasTurnedAway?: boolean;
  /** Of a safe run with one fault that a second may follow. `sent`: what has reached the target of a write. */
  survived?: { detour: Detour; sent: string };
}

interface Setting {
  /** The path of its baseline. */
  usual: readonly Visit[];
  rules: readonly FaultRule[];
  isSingle: boolean;
}

export function madeFrom({ pin }: Try, judged: Judged, { usual, rules, isSingle }: Setting): Made {
  const { number, outcome, packRule } = judged;
  const path = pathOf(outcome);
  const missed = whyMissed(judged, pin, rules);
  const made = { number, isReached: !missed, beyond: callsBeyond(usual, path) };
  if (needsLook(judged))
    return { ...made, measured: measure(judged), ...(isBad(judged) && { bad: { ...judged, packRule: packRule?.id } }) };
  if (missed) return { ...made, unjudged: { number, run_id: outcome.run.id, ...missed, rules: idsOf(judged) } };
  const isFirst = isSingle && canBeFirst(pin.fault);
  return {
    ...made,
    measured: measure(judged),
    wasTurnedAway: answersForItsSort(pin, judged),
    survived: isFirst ? { detour: detourOf(usual, path, pin.visit), sent: sentBy(pin, judged) } : undefined,
  };
}

/** For a file, since a drill's `setup` may return a password. */
export function withoutSecrets({ bad, ...made }: Made): Made {
  if (!bad) return made;
  const { outcome, baseline, control } = bad;
  return {
    ...made,
    bad: { ...bad, outcome: clean(outcome), baseline: clean(baseline), control: control && clean(control) },
  };
}

/** A value that the trace holds anyway stays, or a finding would take it for a difference from the baseline. */
function clean({ values, ...played }: Outcome): Outcome {
  const text = JSON.stringify(played);
  const used = Object.entries(values).filter(([, value]) => text.includes(JSON.stringify(`${value}`).slice(1, -1)));
  return { ...played, values: { ...redact(values), ...Object.fromEntries(used) } };
}

export function idsOf({ rules }: Pick<Judged, 'rules'>): string[] {
  return rules.map(({ id }) => String(id));
}

function whyMissed(
  judged: Judged,
  { rule, visit }: Pin,
  rules: readonly FaultRule[],
): Pick<UnjudgedRun, 'reason' | 'why'> | undefined {
  const spared = whySpared(judged, rules);
  if (spared) return { reason: 'no_fault_taken', why: spared };
  if (judged.outcome.acted?.barred) return { reason: 'no_role', why: judged.outcome.acted.barred };
  if (judged.rules.every(({ id = '' }) => judged.outcome.matches[id]?.fired)) return undefined;
  return {
    reason: 'not_reached',
    why: `It took another path, and gave ${rule.id} nothing to act on at "${visit.point}".`,
  };
}
