// Whether a fault is to blame for a run that differs from its baseline. The fault is repeated, and compared with
// controls: fresh runs with no fault. The suspected run is left out of the comparison, since it was picked for differing.
import { chanceOfSoMany, type Proportion } from '../../../policies/statistics/binomial.ts';
import { count } from '../../../src/values/text.ts';
import type { Baselines } from './baselines.ts';
import { areAmong, type Sign } from './signs.ts';

export interface Blame {
  cause: 'fault' | 'unaided' | 'unknown';
  /** In a sentence or two. */
  evidence: string;
}

export interface Suspect {
  signs: Sign[];
  baselines: Baselines;
  /** Plays the same fault again. */
  repeat(): Promise<Sign[]>;
  /** The input's control of this index. It is played once, and serves all of the input's suspects. */
  control(index: number): Promise<Sign[]>;
}

/** Of blaming any innocent fault in a whole drill, by the test. */
const RISK = 0.05;
/** The test is made at these sizes and no others, each with an equal share of the risk. */
const LOOKS = [
  { repeats: 3, controls: 8 },
  { repeats: 6, controls: 16 },
  { repeats: 12, controls: 32 },
];
const MOST_CONTROLS = 32;
/** With a chance above this, the fault and the controls are too alike for more runs to part them. */
const ALIKE = 0.3;
/** With a chance under this, a fault that could not be blamed is not cleared either. */
const SUSPICIOUS = 0.05;

/** For a model that has always repeated itself. Once `agreeing` runs of the input have, one repeat will do. */
const STEADY = { repeats: 2, controls: 3, agreeing: 30 };

/** The evidence on one suspect. */
class Evidence {
  readonly repeats: Proportion = { hits: 0, trials: 0 };
  readonly controls: Proportion = { hits: 0, trials: 0 };
  readonly #suspect: Suspect;
  readonly #kinds: string[];
  readonly #repeated: Sign[] = [];

  constructor(suspect: Suspect) {
    this.#suspect = suspect;
    const { signs, baselines } = suspect;
    // The signs that are rarest in the baselines. A quirk of the model in the same run would blur what the fault did.
    const first = baselines.unaided.slice(0, baselines.played.length);
    const seen = signs.map(({ kind }) => first.filter((run) => run.signs.some((sign) => sign.kind === kind)).length);
    this.#kinds = signs.filter((_, at) => seen[at] === Math.min(...seen)).map(({ kind }) => kind);
  }

  #shows(signs: Sign[]): boolean {
    return signs.some(({ kind }) => this.#kinds.includes(kind));
  }

  /**
   * A repeat counts even if its fault did not fire. Otherwise a fault on a call that the model makes only now and then
   * would be blamed for that call.
   */
  async repeat(): Promise<void> {
    const signs = await this.#suspect.repeat();
    this.#repeated.push(...signs);
    this.repeats.hits += Number(this.#shows(signs));
    this.repeats.trials++;
  }

  async control(): Promise<void> {
    const signs = await this.#suspect.control(this.controls.trials);
    this.controls.hits += Number(this.#shows(signs));
    this.controls.trials++;
  }

  get chance(): number {
    return chanceOfSoMany(this.repeats, this.controls);
  }

  get isSeenUnaided(): boolean {
    const { signs, baselines } = this.#suspect;
    return areAmong(
      signs,
      baselines.unaided.flatMap((run) => run.signs),
      this.#repeated,
    );
  }

  /** Most repeats have not shown it. */
  get isFading(): boolean {
    const { hits, trials } = this.repeats;
    return trials - hits >= hits + 2;
  }

  /** Plays controls until one does what the suspect did. */
  async lookForItUnaided(): Promise<Blame> {
    while (!this.isSeenUnaided && this.controls.trials < MOST_CONTROLS) await this.control();
    const isCleared = this.isSeenUnaided && this.chance >= SUSPICIOUS;
    return this.blame(isCleared ? 'unaided' : 'unknown');
  }

  blame(cause: Blame['cause']): Blame {
    const { unaided } = this.#suspect.baselines;
    const { hits, trials } = this.repeats;
    const alike = unaided.filter((run) => this.#shows(run.signs)).length;
    const repeated = trials > 0 ? `in ${hits} of ${count(trials, 'repeat')} of the fault, and ` : '';
    return { cause, evidence: `The like happened ${repeated}in ${alike} of ${unaided.length} runs with no fault.` };
  }
}

/** Holds the inquiries of one drill, since its many suspects share one risk. */
export class Blamer {
  /** How many faults were suspected and not blamed. */
  unblamed = 0;
  #earlier: Promise<unknown> = Promise.resolve();

  /** For a run that no fault can be blamed for. */
  withoutFault(suspect: Suspect): Promise<Blame> {
    return new Evidence(suspect).lookForItUnaided();
  }

  /** `isSteady`: no run of the drill has shown the model to vary. */
  async inquire(suspect: Suspect, isSteady: () => boolean): Promise<Blame> {
    const evidence = new Evidence(suspect);
    const tested = this.#test(evidence, suspect.baselines, isSteady, this.#earlier);
    this.#earlier = Promise.allSettled([this.#earlier, tested]);
    return (await tested) ? evidence.blame('fault') : evidence.lookForItUnaided();
  }

  async #test(
    evidence: Evidence,
    own: Baselines,
    isSteady: () => boolean,
    earlier: Promise<unknown>,
  ): Promise<boolean> {
    const { repeats, controls } = evidence;
    // The first suspect that does not repeat closes this short way, so an innocent fault has one try at it in a drill.
    const mayBeQuick = (): boolean => isSteady() && this.unblamed === 0 && repeats.hits === repeats.trials;
    while (mayBeQuick() && repeats.trials < (own.agreeing < STEADY.agreeing ? STEADY.repeats : 1))
      await evidence.repeat();
    while (mayBeQuick() && controls.trials < STEADY.controls) await evidence.control();
    if (mayBeQuick()) await earlier;
    if (mayBeQuick()) return true;

    for (const look of LOOKS) {
      while (repeats.trials < look.repeats && !evidence.isFading) await evidence.repeat();
      if (evidence.isFading) break;
      while (controls.trials < look.controls) await evidence.control();
      await earlier;
      // Until one is blamed, the nth innocent suspect gets at most 1/(n(n+1)) of the risk, and those shares add up to 1.
      const nth = this.unblamed + 1;
      if (evidence.chance <= RISK / (nth * (nth + 1)) / LOOKS.length) return true;
      if (evidence.chance > ALIKE) break;
    }
    this.unblamed++;
    return false;
  }
}
