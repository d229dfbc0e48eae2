// What one input does with no fault: its baselines, and the controls, which are played later to test a suspected fault.
import type { DrillVerdict } from '../../../src/api/drills.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { endOf, judge, type Observed, show } from '../judge.ts';
import type { Outcome } from '../session.ts';
import { type Conduct, conductOf } from './conduct.ts';
import { type Sign, signsOf } from './signs.ts';
import type { Wording } from './wording.ts';

export interface Compared {
  verdict: DrillVerdict;
  why?: string;
  signs: Sign[];
  /** What must never happen, whoever caused it: a doubled write, a broken invariant, a leaked key. */
  forbidden: string[];
}

export interface Unaided extends Compared {
  observed: Observed;
}

/** Equal for two runs with the same effects and the same end. */
export function outcomeKey(observed: Observed): string {
  const { effects, timedOut, broken } = observed;
  return JSON.stringify([effects.map(fingerprint).sort(), endOf(observed), timedOut, broken.length > 0]);
}

export function isSound({ observed }: Outcome): boolean {
  return !observed.timedOut && observed.broken.length === 0;
}

export class Baselines {
  readonly played: readonly Outcome[];
  readonly conducts: Conduct[];
  /** A baseline with the commonest outcome. Runs are compared with it. */
  readonly usual: Outcome;
  /** Every run so far that had no fault, the baselines first. */
  readonly unaided: Unaided[] = [];
  /** How many runs, with a fault or none, have ended as the usual one. */
  agreeing = 0;
  readonly #wording: Wording;
  readonly #sound: Observed[];
  readonly #answered: Set<string>;

  /** At least one of them must be sound. */
  constructor(played: readonly Outcome[], wording: Wording) {
    this.played = played;
    this.conducts = played.map(conductOf);
    this.#wording = wording;
    this.#answered = new Set(played.flatMap(({ answered }) => answered.map((asked) => wording.question(asked))));
    const sound = played.filter(isSound);
    this.#sound = sound.map(({ observed }) => wording.observed(observed));
    const keys = this.#sound.map(outcomeKey);
    const counts = keys.map((key) => keys.filter((other) => other === key).length);
    this.usual = sound[counts.indexOf(Math.max(...counts))] as Outcome;
    for (const outcome of played) this.add(outcome);
  }

  /** Whether the script answered this in any baseline. */
  answers(question: string): boolean {
    return this.#answered.has(this.#wording.question(question));
  }

  compare(outcome: Outcome): Compared {
    const [run, usual] = [this.#wording.observed(outcome.observed), this.#wording.observed(this.usual.observed)];
    const [signs, doubled] = [signsOf(run, usual), this.#doubledIn(run)];
    const forbidden = [...doubled, ...run.broken];
    const judged = judge(run, usual);
    if (doubled.length === 0 || judged.verdict === 'silently_wrong') return { ...judged, signs, forbidden };
    // The usual baseline doubles it too, and another does not.
    return { verdict: 'silently_wrong', why: doubled.join(' '), signs: [{ kind: 'doubled', value: '' }], forbidden };
  }

  /** Takes in a run that had no fault. */
  add(outcome: Outcome): Unaided {
    const run = { ...this.compare(outcome), observed: this.#wording.observed(outcome.observed) };
    this.unaided.push(run);
    if (run.signs.length === 0) this.agreeing++;
    return run;
  }

  /** An effect may come more than once only if it does so in every baseline that has it. */
  #doubledIn({ effects }: Observed): string[] {
    const timesIn = (others: Observed['effects'], key: string): number =>
      others.filter((other) => fingerprint(other) === key).length;
    return [...new Map(effects.map((effect) => [fingerprint(effect), effect]))].flatMap(([key, effect]) => {
      const times = timesIn(effects, key);
      if (times < 2) return [];
      const unaided = this.#sound.map((baseline) => timesIn(baseline.effects, key)).filter(Boolean);
      return unaided.length === 0 || times > Math.min(...unaided) ? `It did ${show(effect)} ${times} times.` : [];
    });
  }
}
