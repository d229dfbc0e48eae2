// Plays each input with no fault as its baseline, and judges a run with faults beside it.
import type { Trial } from '../../src/api/drills.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { Json } from '../../src/values/json.ts';
import type { Drill } from './definition.ts';
import { inLanes } from './in-lanes.ts';
import { judge } from './judge.ts';
import type { DrillOptions } from './options.ts';
import type { Planned } from './plan.ts';
import type { Judged } from './report.ts';
import type { Scenario } from './scenario.ts';
import type { Outcome, Session } from './session.ts';
import { entriesOf } from './trace.ts';

export class Trials {
  /** By input. */
  baselines: Outcome[] = [];
  readonly #drill: Drill;
  readonly #session: Session;
  readonly #options: DrillOptions;

  constructor(drill: Drill, session: Session, options: DrillOptions) {
    this.#drill = drill;
    this.#session = session;
    this.#options = options;
  }

  /** `trial` says what the baselines count, and must inject nothing. */
  async takeBaselines(trial: Trial): Promise<void> {
    const { inputs } = this.#drill;
    const { signal, concurrency = 5 } = this.#options;
    let done = 0;
    this.baselines = await inLanes([...inputs.entries()], concurrency, async ([index, scenario]) => {
      const outcome = await this.#session.playScenario(this.#drill, scenario, { trial, signal });
      const problem = outcome.timedOut
        ? 'It was still moving at the deadline. Is a worker running?'
        : outcome.observed.broken[0];
      if (problem)
        throw new BelayError('drill_ended', `"${nameOf(scenario, index)}" goes wrong with no fault at all. ${problem}`);
      this.#options.onProgress?.({ phase: 'baseline', done: ++done, total: inputs.length, bad: 0 });
      return outcome;
    });
  }

  async try(planned: Planned): Promise<Judged> {
    const scenario = this.#drill.inputs[planned.input] as Scenario;
    const baseline = this.baselines[planned.input] as Outcome;
    const { signal } = this.#options;
    const outcome = await this.#session.playScenario(this.#drill, scenario, {
      trial: trialOf(planned),
      baseline,
      signal,
    });
    // The end of a drill cancels its runs, which says nothing about them.
    if (entriesOf(outcome.trace, 'cancel-requested').length > 0) {
      throw new BelayError('drill_ended', 'Its runs were cancelled from elsewhere.');
    }
    return {
      ...planned,
      name: nameOf(scenario, planned.input),
      outcome,
      baseline,
      ...judge(outcome.observed, baseline.observed),
    };
  }
}

export function trialOf({ number, rules, points }: Pick<Planned, 'number' | 'rules' | 'points'>): Trial {
  return { number, rules: rules as unknown as Json[], points };
}

export function nameOf(scenario: Scenario, index: number): string {
  return scenario.name ?? `input ${index + 1}`;
}
