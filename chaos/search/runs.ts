// Makes the runs that a search asks for, or finds them in its checkpoint, and keeps them for the report.
import { placeKey } from '../../src/record/entries.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { UnjudgedRun } from '../drill/gaps.ts';
import type { Judged, Measured } from '../drill/measured.ts';
import type { Planned } from '../drill/plan.ts';
import { type Outcome, RefusedInput } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import type { Trials } from '../drill/trials.ts';
import { cutShort } from '../drill/unjudged.ts';
import { Workers } from '../drill/workers.ts';
import type { FaultRule } from '../rules/rule.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Coverage, Stage } from './coverage.ts';
import { withVariants } from './faults.ts';
import { idsOf, type Made, madeFrom, withoutSecrets } from './made.ts';
import { pathOf, type Visit } from './path.ts';
import type { Try } from './tries.ts';

export class SearchRuns {
  readonly rules: FaultRule[];
  readonly workers: Workers;
  /** By input, the path of its usual baseline. */
  paths: Visit[][] = [];
  /** These two count only what this command has done. */
  started = 0;
  foundBad = 0;
  readonly #trials: Trials;
  readonly #fitting: Planned['points'];
  readonly #checkpoint?: Checkpoint;
  readonly #signal?: AbortSignal;
  readonly #earlier: ReadonlyMap<string, Made>;
  /** With every run of the checkpoint, so that no wrong one is lost if the search does not come to it again. */
  readonly #made: Made[];
  readonly #underWay = new Set<Planned>();
  /** The inputs of which the checkpoint knows that they go wrong with no fault. */
  readonly #wrongUnaided: Set<string>;
  #lastNumber: number;

  constructor(trials: Trials, faults: readonly FaultRule[], given: { checkpoint?: Checkpoint; signal?: AbortSignal }) {
    this.#trials = trials;
    this.#fitting = { fitting: faults.map(({ source }) => source as unknown as Json) };
    this.rules = withVariants(faults);
    this.workers = new Workers(this.rules);
    this.#checkpoint = given.checkpoint;
    this.#signal = given.signal;
    this.#earlier = given.checkpoint?.earlier('run') ?? new Map();
    this.#made = [...this.#earlier.values()];
    this.#wrongUnaided = new Set(given.checkpoint?.earlier('unaided').keys());
    this.#lastNumber = this.#made.reduce((last, { number }) => Math.max(last, number), 0);
  }

  get measured(): Measured[] {
    return this.#made.flatMap(({ measured }) => measured ?? []);
  }

  get bad(): Judged[] {
    const ruleOf = (wanted?: string): FaultRule | undefined => this.rules.find(({ id }) => id === wanted);
    return this.#made.flatMap(({ bad }) => (bad ? { ...bad, packRule: ruleOf(bad.packRule) } : []));
  }

  get resumed(): Coverage['resumed'] {
    const begun = this.#checkpoint?.earlier('begun').get('');
    return begun && this.#earlier.size > 0 ? { runs: this.#earlier.size, begun_at: begun } : undefined;
  }

  unjudged(aborted?: string): UnjudgedRun[] {
    const unended = [...this.#underWay].map((planned) => cutShort(planned.number, idsOf(planned), aborted));
    return [...this.#made.flatMap(({ unjudged }) => unjudged ?? []), ...unended].sort((a, b) => a.number - b.number);
  }

  /** Anew each time, since they are what later runs are judged beside. */
  async takeBaselines(): Promise<void> {
    await this.#trials.takeBaselines({ number: 0, rules: [], points: this.#fitting });
    this.#checkpoint?.dependOn(modelsByAgent(this.#trials.baselines));
    this.paths = this.#trials.baselines.map(pathOf);
    this.#keepWrongUnaided();
  }

  earlier(stage: Stage, one: Try): Made | undefined {
    return this.#earlier.size > 0 ? this.#earlier.get(keyOf(stage, one)) : undefined;
  }

  async make(stage: Stage, one: Try): Promise<Made> {
    const planned = plannedFor(one, ++this.#lastNumber);
    this.started++;
    this.#underWay.add(planned);
    const judged = await this.#trials.try(planned).catch(ifRefused);
    const setting = { usual: this.paths[one.input] as Visit[], rules: this.rules, isSingle: stage === 'singles' };
    const made = judged instanceof RefusedInput ? refused(planned, judged) : madeFrom(one, judged, setting);
    this.#underWay.delete(planned);
    this.#made.push(made);
    if (made.bad) this.foundBad++;
    if (!(judged instanceof RefusedInput) && this.#isFinal(judged, made))
      this.#checkpoint?.add('run', keyOf(stage, one), withoutSecrets(made));
    this.#keepWrongUnaided();
    return made;
  }

  earlierSurvey(one: Try): Visit[] | undefined {
    return this.#checkpoint?.earlier('survey').get(keyOf('singles', one));
  }

  /** Plays a first fault again, to learn which faults fit the points that follow it. Asking in every run would be slow. */
  async survey(one: Try, number: number): Promise<Visit[]> {
    // The same number makes the same draws.
    const outcome = await this.#trials.play({ ...plannedFor(one, number), points: this.#fitting }).catch(ifRefused);
    if (outcome instanceof RefusedInput) return [];
    const path = pathOf(outcome);
    if (!this.workers.isSurveyPartial && !this.#signal?.aborted)
      this.#checkpoint?.add('survey', keyOf('singles', one), path);
    return path;
  }

  /** False for a run that the next command should make again. */
  #isFinal({ verdict, isUnconfirmed }: Judged, { unjudged }: Made): boolean {
    // It may go wrong only now and then, and may be the very reason that the drill has ended.
    if (verdict === 'silently_wrong') return true;
    // The drill's end disarms its faults. Workers and the token's roles can be put right.
    if (this.#signal?.aborted || (unjudged && unjudged.reason !== 'not_reached')) return false;
    return verdict === 'stuck' || !isUnconfirmed;
  }

  /** It fails the search, and the next command's baselines may not happen to show it. */
  #keepWrongUnaided(): void {
    if (!this.#checkpoint) return;
    for (const { input, forbidden } of this.#trials.wrongUnaided) {
      if (!this.#wrongUnaided.has(input)) this.#checkpoint.add('unaided', input, forbidden);
      this.#wrongUnaided.add(input);
    }
  }

  /** What fails the search, and only an earlier command has seen. */
  get earlierFailures(): string[] {
    const seenNow = this.#trials.wrongUnaided.map(({ input }) => input);
    return [...(this.#checkpoint?.earlier('unaided') ?? [])].flatMap(([input, forbidden]) =>
      seenNow.includes(input) ? [] : `"${input}" went wrong with no fault earlier in this search. ${forbidden}`,
    );
  }
}

function rulesOf({ first, pin }: Try): Planned['rules'] {
  return first ? [first.rule, pin.rule] : [pin.rule];
}

/** With its likeness, since a model that varies may do something else at the same point in the next baselines. */
function keyOf(stage: Stage, one: Try): string {
  return fingerprint([stage, one.input, rulesOf(one), one.likeness]);
}

/** By agent, so that one that is not always called changes nothing. A run that fell back to another model is left out. */
function modelsByAgent(baselines: readonly Outcome[]): Record<string, string[]> {
  const models: Record<string, string[]> = {};
  for (const baseline of baselines.filter(({ trace }) => entriesOf(trace, 'model-switch').length === 0)) {
    const agents = new Map(
      pathOf(baseline).flatMap(({ kind, name, place }) => (kind === 'model' ? [[place, name]] : [])),
    );
    for (const reply of entriesOf(baseline.trace, 'model-reply')) {
      const subject = `the model of "${agents.get(placeKey(reply)) ?? reply.strand}"`;
      models[subject] = [...new Set([...(models[subject] ?? []), reply.data.model])].sort();
    }
  }
  return models;
}

function plannedFor(one: Try, number: number): Planned {
  const { fault } = one.pin;
  const packRule = fault.id.includes('/') ? fault : undefined;
  return { number, input: one.input, rules: rulesOf(one), packRule, points: { fitting: [] } };
}

/** The baselines' input was taken, so it is what `setup` made for this one run that does not fit. */
function ifRefused(error: unknown): RefusedInput {
  if (error instanceof RefusedInput) return error;
  throw error;
}

function refused(planned: Planned, { message: why }: RefusedInput): Made {
  const { number } = planned;
  const unjudged: UnjudgedRun = { number, reason: 'refused_input', why, rules: idsOf(planned) };
  return { number, isReached: false, beyond: [], unjudged };
}
