// Plays each input with no fault for its baselines, judges a run with faults beside them, and keeps to the budget.
import type { ClientOptions } from '../../src/api/client.ts';
import type { Trial } from '../../src/api/drills.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import type { Json } from '../../src/values/json.ts';
import { count } from '../../src/values/text.ts';
import { compileRules } from '../rules/compile.ts';
import type { Control } from '../timing/cues.ts';
import { Expectations, verdictOf } from '../timing/expected.ts';
import type { Drill } from './definition.ts';
import { inLanes } from './in-lanes.ts';
import { judge } from './judge.ts';
import { isBad, type Judged } from './measured.ts';
import type { DrillOptions } from './options.ts';
import type { Planned } from './plan.ts';
import type { DrillReport } from './report.ts';
import type { Scenario } from './scenario.ts';
import type { Outcome, Session } from './session.ts';
import { Spending } from './spending.ts';
import { entriesOf } from './trace.ts';
import { Baselines, type Compared, isSound, outcomeKey } from './variation/baselines.ts';
import { type Blame, Blamer, type Suspect } from './variation/blame.ts';
import { conductOf, gistOf, saysNothingNew, strayedBeforeFault } from './variation/conduct.ts';
import type { Sign } from './variation/signs.ts';
import { variationOf } from './variation/summary.ts';
import { TwoSidedLock } from './variation/two-sided-lock.ts';
import { Wording } from './variation/wording.ts';

/** Of each input: at first, and in all if those of any input differ. */
const BASELINES = { first: 2, varying: 6 };
/** While the model repeats itself, only so many runs that stopped safely are repeated, to see that it still does. */
const SPOT_CHECKS = 3;

type TrialOptions = Omit<DrillOptions, keyof ClientOptions>;

export class Trials {
  /** By input, a baseline with its commonest outcome. */
  baselines: Outcome[] = [];
  /** By input. */
  #unaided: Baselines[] = [];
  #wording = new Wording([]);
  #varies = false;
  #spotChecks = 0;
  readonly #controls = new Map<string, Promise<Sign[]>>();
  /** By the input, the faults and what they led to. */
  readonly #blamed = new Map<string, Blame>();
  readonly #blamer = new Blamer();
  /** A kill or an outage also hits the runs beside it, and a control that it hit would clear it. */
  readonly #lock = new TwoSidedLock<'control' | 'disruptive'>();
  readonly #spending: Spending;
  readonly #expectations: Expectations;
  readonly #drill: Drill;
  readonly #session: Pick<Session, 'playScenario'>;
  readonly #options: TrialOptions;

  constructor(drill: Drill, session: Pick<Session, 'playScenario'>, options: TrialOptions) {
    this.#drill = drill;
    this.#expectations = new Expectations(drill);
    this.#session = session;
    this.#options = options;
    this.#spending = new Spending(options.budget);
  }

  /** `trial` says what the baselines count, and must inject nothing. */
  async takeBaselines(trial: Trial): Promise<void> {
    const { inputs } = this.#drill;
    const { concurrency = 5, onNotice, onProgress } = this.#options;
    const played = inputs.map((): Outcome[] => []);
    const playUpTo = (each: number): Promise<unknown> => {
      const due = played.flatMap((own, input) => Array.from({ length: each - own.length }, () => input));
      return inLanes(due, concurrency, async (input) => {
        const own = played[input] as Outcome[];
        own.push(await this.#play(input, trial));
        // With a recording, the usual baseline must not depend on which one ended first.
        own.sort((a, b) => (a.take?.repeat ?? 0) - (b.take?.repeat ?? 0));
        if (own.length >= BASELINES.first && !own.some(isSound)) throw this.#neverSound(input, own[0] as Outcome);
        onProgress?.({ phase: 'baseline', done: played.flat().length, total: each * inputs.length, bad: 0 });
      });
    };
    const { first, varying } = BASELINES;
    const runs = (each: number): number => each * inputs.length;
    onNotice?.(`Baselines take ${runs(first)} runs with no fault, or ${runs(varying)} if the model varies.`);
    await playUpTo(first);
    const gist = (outcome: Outcome): string => outcomeKey(outcome.observed) + gistOf(conductOf(outcome));
    this.#varies = played.some((own) => new Set(own.map(gist)).size > 1);
    if (this.#varies) {
      const more = runs(varying - first);
      onNotice?.(`The baselines differ, so ${more} more follow. ${this.#spending.expect(more)}`);
      await playUpTo(varying);
    }
    this.#wording = new Wording(played);
    this.#unaided = played.map((own) => new Baselines(own, this.#wording));
    this.baselines = this.#unaided.map(({ usual }) => usual);
  }

  baselinesOf(input: number): readonly Outcome[] {
    return (this.#unaided[input] as Baselines).played;
  }

  /** The inputs of which a run with no fault did what must never happen. */
  get wrongUnaided(): { input: string; forbidden: string }[] {
    return this.#unaided.flatMap(({ unaided }, at) => {
      const wrong = unaided.find(({ forbidden }) => forbidden.length > 0);
      return wrong
        ? { input: nameOf(this.#drill.inputs[at] as Scenario, at), forbidden: wrong.forbidden.join(' ') }
        : [];
    });
  }

  /** Tells the user what so many runs with faults will cost, by the mean of the runs so far. */
  expect(runs: number, { atMost = false } = {}): void {
    const notice = `Next: ${atMost ? 'at most ' : ''}${count(runs, 'run')} with faults. ${this.#spending.expect(runs)}`;
    this.#options.onNotice?.(`${notice} Confirming a run that looks wrong takes more.`);
  }

  /** Plays a run and judges it, which may take more runs. Throws `drill_ended` once the budget is spent. */
  async try(planned: Planned): Promise<Judged> {
    const own = this.#unaided[planned.input] as Baselines;
    const outcome = await this.play(planned);
    const timed = await this.#compareTimed(planned.input, outcome);
    const compared = timed ?? own.compare(outcome);
    const { verdict, why, signs, forbidden } = compared;
    const name = nameOf(this.#drill.inputs[planned.input] as Scenario, planned.input);
    const isUnlikeFirst =
      !timed && judge(outcome.observed, (own.played[0] as Outcome).observed).verdict !== 'recovered';
    const judged = {
      ...planned,
      name,
      outcome,
      baseline: own.usual,
      control: timed?.control,
      verdict,
      why,
      isUnlikeFirst,
    };
    if (timed && !isBad(timed)) return judged;
    if (signs.length === 0) {
      own.agreeing++;
      return judged;
    }
    let isUnconfirmed: true | undefined;
    const blame = await this.#blame(planned, outcome, compared).catch((error: unknown): Blame => {
      // The run is not lost with the drill's end. The next one to start will report that end.
      const isEnd = this.#options.signal?.aborted || (error instanceof BelayError && error.code === 'drill_ended');
      if (!isEnd) throw error;
      isUnconfirmed = true;
      return { cause: 'unknown', evidence: `The drill ended before it could be confirmed. ${describeError(error)}` };
    });
    const stands = !blame || blame.cause === 'fault' || forbidden.length > 0 || outcome.timedOut;
    // A run that stopped safely is safe, whatever stopped it.
    if (stands || (blame.cause === 'unknown' && !isBad(compared))) return { ...judged, ...blame, isUnconfirmed };
    return { ...judged, ...blame, isUnconfirmed, verdict: blame.cause as 'unaided' | 'unknown' };
  }

  /** For the report of these runs. */
  summary(judged: readonly Pick<Judged, 'isUnlikeFirst'>[]): Pick<DrillReport, 'variation' | 'spent'> {
    const inputs = this.#unaided.map((own, at) => [nameOf(this.#drill.inputs[at] as Scenario, at), own] as const);
    return {
      variation: {
        ...variationOf(inputs, this.#wording, this.#drill),
        varies: this.#varies,
        unlike_first_baseline: judged.filter(({ isUnlikeFirst }) => isUnlikeFirst).length,
      },
      spent: { ...this.#spending.spent },
    };
  }

  /** Undefined unless a fault of timing or people has changed what the run should come to. */
  async #compareTimed(input: number, outcome: Outcome): Promise<(Compared & { control?: Outcome }) | undefined> {
    const own = this.#unaided[input] as Baselines;
    const comparison = await this.#expectations.compare(outcome, {
      ...{ scenario: this.#drill.inputs[input] as Scenario, baseline: own.usual.observed, varies: this.#varies },
      reworded: (observed) => this.#wording.observed(observed),
      play: (scenario, control) =>
        this.#lock.take('control', () =>
          this.#play(input, trialOf({ number: 0, rules: [] }), own, { scenario, control }),
        ),
    });
    return comparison && verdictOf(comparison);
  }

  /** Undefined for a safe stop that was not looked into. */
  async #blame(planned: Planned, outcome: Outcome, compared: Compared): Promise<Blame | undefined> {
    const { input } = planned;
    const baselines = this.#unaided[input] as Baselines;
    const suspect: Suspect = {
      ...{ baselines, signs: compared.signs },
      repeat: async () => {
        const again = await this.play(planned);
        return ((await this.#compareTimed(input, again)) ?? baselines.compare(again)).signs;
      },
      control: (index) => this.#control(input, index),
    };
    const faults = entriesOf(outcome.trace, 'fault').map(({ id }) => id);
    const conduct = conductOf(outcome);
    const isAsUsual = !this.#varies && baselines.conducts.some((usual) => saysNothingNew(conduct, usual));
    // A model that said what it always says is no excuse. What is forbidden, and a stuck run, fail the drill anyway.
    if (faults.length === 0 && isAsUsual && compared.verdict === 'silently_wrong' && compared.forbidden.length === 0)
      return {
        cause: 'unknown',
        evidence: 'No fault fired, and the model said nothing new. Look for a race or a draw in the flow.',
      };
    if (faults.length === 0 || strayedBeforeFault(outcome, baselines.conducts)) {
      // Unless a kill of another run may have hit it, it is itself a run with no fault.
      const isUnaided = faults.length === 0 && !this.#isDisruptive(planned);
      if (isUnaided) baselines.add(outcome);
      this.#varies ||= isUnaided || faults.length > 0;
      const { cause, evidence } = await this.#blamer.withoutFault(suspect);
      const reason = faults.length === 0 ? 'No fault fired.' : "It left the baselines' path before its first fault.";
      return { cause, evidence: `${reason} ${evidence}` };
    }

    if (isAsUsual) return { cause: 'fault', evidence: 'The model said nothing that it does not say with no fault.' };
    if (!this.#varies && !isBad(compared) && this.#spotChecks++ >= SPOT_CHECKS) return undefined;

    const key = JSON.stringify([input, planned.rules, faults, compared.signs]);
    const blame = this.#blamed.get(key) ?? (await this.#blamer.inquire(suspect, () => !this.#varies));
    if (blame.cause === 'fault') this.#blamed.set(key, blame);
    return blame;
  }

  #control(input: number, index: number): Promise<Sign[]> {
    const play = async (): Promise<Sign[]> => {
      const own = this.#unaided[input] as Baselines;
      const { signs } = own.add(await this.#play(input, trialOf({ number: 0, rules: [] }), own));
      this.#varies ||= signs.length > 0;
      return signs;
    };
    const control = this.#controls.get(`${input}/${index}`) ?? this.#lock.take('control', play);
    this.#controls.set(`${input}/${index}`, control);
    return control;
  }

  /** Only plays it. */
  play(planned: Planned): Promise<Outcome> {
    const play = (): Promise<Outcome> => this.#play(planned.input, trialOf(planned), this.#unaided[planned.input]);
    return this.#isDisruptive(planned) ? this.#lock.take('disruptive', play) : play();
  }

  #isDisruptive({ rules }: Planned): boolean {
    return compileRules(rules, this.#options.faults).some(({ fault }) => fault.kills || fault.hitsAll);
  }

  async #play(
    input: number,
    trial: Trial,
    baselines?: Baselines,
    variant?: { scenario: Scenario; control: Control },
  ): Promise<Outcome> {
    this.#spending.check();
    const scenario = variant?.scenario ?? (this.#drill.inputs[input] as Scenario);
    const outcome = await this.#session.playScenario(this.#drill, scenario, {
      trial,
      control: variant?.control,
      baseline: baselines?.usual,
      mayAnswer: baselines && ((question) => baselines.answers(question)),
      signal: this.#options.signal,
    });
    this.#spending.add(outcome.trace);
    if (outcome.second) this.#spending.add(outcome.second.trace);
    // The end of a drill cancels its runs, which says nothing about them.
    if (entriesOf(outcome.trace, 'cancel-requested').length > 0) {
      throw new BelayError('drill_ended', 'Its runs were cancelled from elsewhere.');
    }
    return outcome;
  }

  #neverSound(input: number, { timedOut, observed }: Outcome): BelayError {
    const problem = timedOut ? 'It was still moving at the deadline. Is a worker running?' : observed.broken[0];
    const name = nameOf(this.#drill.inputs[input] as Scenario, input);
    return new BelayError('drill_ended', `"${name}" goes wrong with no fault at all. ${problem}`);
  }
}

export function trialOf({ number, rules, points }: Pick<Planned, 'number' | 'rules' | 'points'>): Trial {
  return { number, rules: rules as unknown as Json[], points };
}

export function nameOf(scenario: Scenario, index: number): string {
  return scenario.name ?? `input ${index + 1}`;
}
