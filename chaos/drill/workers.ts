// On a deployment, any worker may take any step of a run, and not every worker may take every fault.
import type { DrillWorker, Served } from '../../src/api/drill-workers.ts';
import type { Trial } from '../../src/api/drills.ts';
import type { FaultRule, RuleSource } from '../rules/rule.ts';
import type { LeftOut, WorkerShare } from './gaps.ts';
import type { Judged } from './measured.ts';
import type { Outcome } from './session.ts';
import { sum } from './trace.ts';

/** Packs that nobody asked for by name must not make a drill inconclusive. */
export function fitPacks(packed: FaultRule[], workers: DrillWorker[]): { packed: FaultRule[]; leftOut?: LeftOut } {
  const unwilling = workers.filter(({ allows }) => allows !== 'kills');
  const rules = packed.filter(({ fault }) => fault.kills).map(({ id }) => id);
  if (unwilling.length === 0 || rules.length === 0) return { packed };
  const why = `They kill a worker, and ${unwilling.length} of ${workers.length} workers run without --allow-kill.`;
  return { packed: packed.filter(({ id }) => !rules.includes(id)), leftOut: { rules, why } };
}

/** Why this worker did not take all of these rules, if it did not. */
function whyNotTaken({ allows, problem }: Served, rules: readonly FaultRule[]): string | undefined {
  if (allows === 'nothing') return 'It runs without --allow-chaos.';
  if (allows === 'unknown') return 'It runs an older release, which does not say whether it takes faults.';
  if (problem) return `It cannot use the rules, as with an older release or a config that lacks a fault: ${problem}`;
  return allows === 'faults' && rules.some(({ fault }) => fault.kills) ? 'It runs without --allow-kill.' : undefined;
}

/** Counts the steps that each worker has served, and those that it left faults out of. */
export class Workers {
  /** A worker left rules out of a baseline, so the plan that is drawn from it may lack some. */
  isSurveyPartial = false;
  readonly #shares = new Map<string, WorkerShare>();
  readonly #rules: readonly FaultRule[];

  /** With all of the drill's rules. */
  constructor(rules: readonly FaultRule[]) {
    this.#rules = rules;
  }

  get shares(): WorkerShare[] {
    return [...this.#shares.values()].sort((a, b) => b.steps_without_faults - a.steps_without_faults);
  }

  /** If not, to try a run again would only repeat its writes. */
  get anyTakesAll(): boolean {
    return this.shares.some(({ why }) => why === undefined);
  }

  count(served: Served[], trial: Trial): void {
    const fitting = trial.points?.fitting ?? [];
    const isSurvey = trial.survey === true || fitting.length > 0;
    const own = rulesAmong(this.#rules, [...trial.rules, ...fitting] as unknown as RuleSource[]);
    this.isSurveyPartial ||= isSurvey && own.length > 0 && stepsWithoutFaults({ served }, own) > 0;
    // A baseline shows who would refuse the kills that are to come.
    const rules = isSurvey ? this.#rules : own;
    for (const worker of served) {
      const { name, allows, steps } = worker;
      const share = this.#shares.get(name) ?? { name, allows, steps: 0, steps_without_faults: 0 };
      const why = whyNotTaken(worker, rules);
      share.steps += steps;
      if (why) Object.assign(share, { why, steps_without_faults: share.steps_without_faults + steps });
      this.#shares.set(name, share);
    }
  }
}

function rulesAmong(rules: readonly FaultRule[], sources: readonly RuleSource[]): FaultRule[] {
  const ids = new Set(sources.map(({ id }) => id));
  return rules.filter(({ id }) => ids.has(id));
}

function stepsWithoutFaults({ served = [] }: Pick<Outcome, 'served'>, rules: readonly FaultRule[]): number {
  return sum(served.filter((worker) => whyNotTaken(worker, rules)).map(({ steps }) => steps));
}

/**
 * Why a run's verdict shows nothing, if so: a worker may have spared it a fault. A rule that has fired as often as it may
 * has nothing left to be spared. A run that looks wrong does so whatever it was spared.
 */
export function whySpared({ verdict, outcome, rules }: Judged, compiled: readonly FaultRule[]): string | undefined {
  const firedOf = ({ id }: FaultRule): number => outcome.matches[id]?.fired ?? 0;
  const unspent = rulesAmong(compiled, rules).filter((rule) => firedOf(rule) < rule.times);
  const spared = unspent.length > 0 ? stepsWithoutFaults(outcome, unspent) : 0;
  if (spared === 0 || ['silently_wrong', 'stuck', 'unknown'].includes(verdict)) return undefined;
  const steps = sum((outcome.served ?? []).map((worker) => worker.steps));
  return `Workers that did not take its faults served ${spared} of its ${steps} steps.`;
}
