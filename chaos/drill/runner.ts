import { BelayError } from '../../src/errors/errors.ts';
import { prerequisiteOf } from '../rules/packs.ts';
import type { Compiled, FaultRule, RuleSource } from '../rules/rule.ts';
import type { UnjudgedRun } from './gaps.ts';
import { inLanes } from './in-lanes.ts';
import { isBad, type Judged, type Measured, measure } from './measured.ts';
import type { DrillOptions } from './options.ts';
import { type Planned, planRuns } from './plan.ts';
import { RefusedInput } from './session.ts';
import { shrink } from './shrink.ts';
import { type Trials, trialOf } from './trials.ts';
import { numberOfTry, plannedNumberOf, unjudgedOf } from './unjudged.ts';
import { Workers, whySpared } from './workers.ts';

/** A run may land on a worker that injects nothing. */
const CHANCES_TO_MATCH = 5;
/** A rule at 30% that matches one call of a run misses all of these once in 44,000 drills. */
const CHANCES_TO_FIRE = 30;
/** A kill also hits the runs beside it. */
export const KILL_LANES = 2;

/** What a drill has come to so far. It can be read at any time, so that an aborted drill can still report it. */
export interface Results {
  readonly rules: FaultRule[];
  readonly workers: Workers;
  readonly measured: Measured[];
  /** The runs that are wrong or stuck. */
  readonly bad: Judged[];
  /** What fails the drill, and is not in any run of this command. */
  readonly earlierFailures?: string[];
  unjudged(aborted?: string): UnjudgedRun[];
}

export class Runner implements Results {
  readonly judged: Judged[] = [];
  /** Runs that have ended without a verdict. */
  readonly dropped: UnjudgedRun[] = [];
  readonly workers: Workers;
  planned?: Planned[];
  readonly rules: FaultRule[];
  readonly #trials: Trials;
  readonly #compiled: Compiled;
  readonly #options: DrillOptions & { seed: number };
  #skipped: string[] = [];
  #shrunk?: RuleSource[];

  constructor(trials: Trials, compiled: Compiled, options: DrillOptions & { seed: number }) {
    this.#trials = trials;
    this.#compiled = compiled;
    this.#options = options;
    this.rules = [...compiled.own, ...compiled.packed];
    this.workers = new Workers(this.rules);
  }

  get measured(): Measured[] {
    return this.judged.map(measure);
  }

  get bad(): Judged[] {
    return this.judged.filter(isBad);
  }

  get summary(): { skipped: string[]; shrunk?: RuleSource[] } {
    return { skipped: this.#skipped, shrunk: this.#shrunk };
  }

  unjudged(aborted?: string): UnjudgedRun[] {
    return unjudgedOf(this, { ...this.#options, aborted });
  }

  async run(): Promise<void> {
    const { seed, runs, replay, concurrency = 5 } = this.#options;
    const packed = this.#compiled.packed.map(({ source }) => source);
    await this.#trials.takeBaselines({ ...trialOf({ number: 0, rules: packed }), survey: true });
    const { planned, skipped } = planRuns({
      seed,
      runs,
      ...this.#compiled,
      surveys: this.#trials.baselines.map(({ matches }) => matches),
    });
    this.#skipped = skipped;
    this.planned = planned;
    if (replay !== undefined) return this.#replay(planned, replay);
    this.#trials.expect(planned.length);

    const kills = ({ packRule }: Planned): boolean => packRule?.fault.kills === true;
    const hitsAll = ({ packRule }: Planned): boolean =>
      (packRule ? [packRule] : this.#compiled.own).some(({ fault }) => fault.hitsAll);
    let done = 0;
    const work = async (next: Planned): Promise<void> => {
      try {
        this.#keep(next.number, await this.#untilFired(next));
      } catch (error) {
        // The baseline's input was taken, so it is what `setup` made for this run that does not fit.
        if (!(error instanceof RefusedInput)) throw error;
        this.dropped.push({ number: next.number, reason: 'refused_input', why: error.message });
      }
      this.#options.onProgress?.({ phase: 'faults', done: ++done, total: planned.length, bad: this.bad.length });
    };
    await inLanes(
      planned.filter((next) => !kills(next) && !hitsAll(next)),
      concurrency,
      work,
    );
    await inLanes(planned.filter(kills), Math.min(concurrency, KILL_LANES), work);
    await inLanes(planned.filter(hitsAll), 1, work);
  }

  #keep(number: number, judged: Judged): void {
    const drop = (reason: UnjudgedRun['reason'], why: string): void =>
      void this.dropped.push({ number, reason, why, run_id: judged.outcome.run.id });
    const spared = whySpared(judged, this.rules);
    if (spared) return drop('no_fault_taken', spared);
    const barred = judged.outcome.acted?.barred;
    if (barred && !isBad(judged)) return drop('no_role', barred);
    const idle = this.#options.replay === undefined ? unreached(judged) : undefined;
    if (idle && !this.#skipped.includes(idle)) this.#skipped.push(idle);
    // A run whose rule was never reached is dropped, unless the prerequisite's fault broke it.
    if (idle && !isBad(judged))
      return drop(
        'not_reached',
        'The fault acts on the recovery from a lost reply, such as a look-up. This flow has no such step.',
      );
    this.judged.push({ ...judged, rules: judged.rules.filter(({ id }) => id !== idle) });
  }

  async #untilFired(planned: Planned): Promise<Judged> {
    for (let chance = 0; ; chance++) {
      const judged = await this.#trials.try({ ...planned, number: numberOfTry(planned.number, chance) });
      if (whySpared(judged, this.rules)) {
        if (this.workers.anyTakesAll && chance + 1 < CHANCES_TO_MATCH) continue;
        return judged;
      }
      const matches = Object.values(judged.outcome.matches);
      const wasUnlucky = (planned.packRule?.probability ?? 1) < 1 && matches.some(({ matched }) => matched > 0);
      const isLast = chance + 1 >= (wasUnlucky ? CHANCES_TO_FIRE : CHANCES_TO_MATCH);
      const isNotable = judged.verdict !== 'recovered' && judged.verdict !== 'unaided';
      if (matches.some(({ fired }) => fired > 0) || !planned.packRule || isNotable || isLast) return judged;
    }
  }

  async #replay(plan: Planned[], number: number): Promise<void> {
    const planned = plan[plannedNumberOf(number) - 1];
    if (!planned) {
      const fix = 'Give the --seed, --runs, inputs and rules of the drill that the run was in.';
      throw new BelayError('invalid_usage', `There is no run ${number}: this drill has ${plan.length}.`, { fix });
    }
    const judged = await this.#trials.try({ ...planned, number });
    this.#keep(number, judged);
    if (!this.#options.shrink || judged.verdict === 'recovered') return;
    let done = 0;
    this.#shrunk = await shrink(judged, async (rules) => {
      const { verdict } = await this.#trials.try({ ...planned, number, rules });
      this.#options.onProgress?.({ phase: 'shrink', done: ++done, total: done, bad: 0 });
      return verdict === judged.verdict;
    });
  }
}

/** The id of a rule whose point the run did not reach even after its prerequisite. No baseline shows that. */
function unreached({ packRule, outcome: { matches } }: Judged): string | undefined {
  const prerequisite = packRule && prerequisiteOf(packRule.id);
  return prerequisite && matches[prerequisite]?.fired && !matches[packRule.id]?.matched ? packRule.id : undefined;
}
