// A drill that leaves nothing to a draw. It tries every fault at every point of the baselines, then at the points that
// only recovery reaches, and then in pairs. docs/concepts/drills.md says what it prunes, and why.

import { limits } from '../../src/limits.ts';
import { inLanes } from '../drill/in-lanes.ts';
import type { DrillOptions, SearchOptions } from '../drill/options.ts';
import { KILL_LANES } from '../drill/runner.ts';
import { sum } from '../drill/trace.ts';
import type { Trials } from '../drill/trials.ts';
import type { Compiled, FaultRule } from '../rules/rule.ts';
import { type Coverage, STAGES, type Stage } from './coverage.ts';
import { faultsToTry, isOtherDraw, pinFrom } from './faults.ts';
import type { Made } from './made.ts';
import { callsBeyond, type Detour, detourOf, pathOf, type Visit } from './path.ts';
import { bringsData, mayHaveSeen } from './pruning.ts';
import { SearchRuns } from './runs.ts';
import { Tally } from './tally.ts';
import { inOrder, shuffled, type Try, takingTurns, triesAt, type Wave } from './tries.ts';

/** A run with one fault that was neither wrong nor stuck. */
interface Survived extends Try, Pick<Made, 'number' | 'wasTurnedAway'>, NonNullable<Made['survived']> {}

/** From this many runs on, a search that has no checkpoint says that it could. */
const LONG = 1000;

export class Search {
  readonly runs: SearchRuns;
  readonly #trials: Trials;
  readonly #options: DrillOptions & SearchOptions & { seed: number };
  readonly #faults: FaultRule[];
  readonly #tally = new Tally();
  /** The likenesses that need no more tries. */
  readonly #answered = new Set<string>();
  readonly #survived: Survived[] = [];
  readonly #surveys = new Map<Survived, Visit[]>();

  constructor(trials: Trials, compiled: Compiled, options: DrillOptions & { seed: number }) {
    this.#trials = trials;
    this.#options = { ...options, ...options.search };
    this.#faults = faultsToTry(compiled, options.faults);
    this.runs = new SearchRuns(trials, this.#faults, this.#options);
  }

  /** `skipped`: the faults that found nothing to act on. */
  get summary(): { skipped: string[]; coverage: Coverage } {
    const unfit = this.#faults.filter((fault) => !isOtherDraw(fault) && !this.#tally.hasFitted(fault.id));
    const coverage = { ...this.#tally.coverage(this.#options.defined), resumed: this.runs.resumed };
    return { skipped: unfit.map(({ id }) => id), coverage };
  }

  async run(): Promise<void> {
    await this.runs.takeBaselines();
    for (const [input, path] of this.runs.paths.entries()) {
      this.#tally.passed(path);
      const others = this.#trials.baselinesOf(input).flatMap(pathOf);
      this.#tally.passedByChance(callsBeyond(path, others));
    }

    const listed: Record<Stage, () => Try[] | Promise<Try[]>> = {
      singles: () => this.runs.paths.flatMap((path, input) => triesAt(path, { input, path, faults: this.#faults })),
      recovery: async () => [
        ...this.#lasting(),
        ...(await this.#seconds('recovery', (one, { added }) => this.#unmet(one, added))),
      ],
      pairs: () =>
        this.#seconds('pairs', ({ pin }, { checks }) =>
          checks.filter((check) => !this.#prunes || mayHaveSeen(pin.visit, check)),
        ),
    };
    const repeats: Wave[] = [];
    for (const stage of STAGES.slice(0, STAGES.indexOf(this.#options.depth ?? 'pairs') + 1)) {
      if (this.#isOver) return;
      const [leading, rest] = this.#wavesOf(stage, await listed[stage]());
      // The later stages start from all the singles. Their own repeats wait, or one stage could use up every run.
      await this.#runWaves(stage === 'singles' ? [leading, rest] : [leading]);
      if (stage !== 'singles') repeats.push(rest);
    }
    await this.#runWaves(takingTurns(repeats));
  }

  get #isOver(): boolean {
    const { runs = limits.drillRuns, first } = this.#options;
    return this.runs.started >= runs || (first === true && this.runs.foundBad > 0);
  }

  get #prunes(): boolean {
    return this.#options.prune !== false && !this.#options.random;
  }

  /** A fault that made the run repeat its call is tried again as one that never passes. */
  #lasting(): Try[] {
    // A worker that fails at one point for good never gets past it, in any flow.
    const repeated = this.#survived.filter(
      ({ pin: { visit, fault }, detour }) =>
        visit.kind !== 'worker' && !isOtherDraw(fault) && detour.added.some(({ call }) => call === visit.call),
    );
    const groups = this.#groups(repeated, ({ input, pin: { visit, fault } }) => [
      ...[input, visit.call],
      visit.isOfWrite ? fault.id : fault.fault.type,
    ]);
    this.#tally.pruned('recovery', repeated.length - groups.length);
    return groups.map(([{ input, pin }]) => {
      const lasting = pinFrom(this.runs.paths[input] as Visit[], pin.visit, pin.fault);
      return { input, pin: lasting, likeness: JSON.stringify([input, lasting.rule]) };
    });
  }

  /** A call that is only made again, after a fault that was turned away, has met every fault where it was first made. */
  #unmet({ input, wasTurnedAway }: Survived, added: Visit[]): Visit[] {
    const usual = this.runs.paths[input] as Visit[];
    return added.filter(({ sort }) => !(wasTurnedAway && usual.some((visit) => visit.sort === sort)));
  }

  /** Second faults, at the visits that `visitsOf` picks from the detour of a first. */
  async #seconds(stage: Stage, visitsOf: (one: Survived, detour: Detour) => Visit[]): Promise<Try[]> {
    const firsts = this.#survived.filter(
      (one) => visitsOf(one, one.detour).length > 0 && (stage === 'recovery' || bringsData(one.pin.fault)),
    );
    // Faults that send a run the same way have one recovery. But a check sees each one's value.
    const groups = this.#groups(firsts, (one) => [
      ...[one.pin.visit.sort, visitsOf(one, one.detour).map(({ sort }) => sort)],
      stage === 'pairs' ? one.pin.fault.id : one.sent,
    ]);
    await this.#survey(groups.map(([one]) => one).filter((one) => !this.#surveys.has(one)));
    return groups.flatMap(([one, ...others]) => {
      const { input, pin: first } = one;
      const path = this.#surveys.get(one) ?? [];
      const visits = visitsOf(one, detourOf(this.runs.paths[input] as Visit[], path, first.visit));
      const tries = triesAt(visits, { input, path, faults: this.#faults, first });
      // The survey took another path. How many tries that hides is not known, so each first fault counts as one.
      if (visits.length === 0) this.#tally.missed(stage, 1 + others.length);
      this.#tally.pruned(stage, tries.length * others.length);
      return tries;
    });
  }

  #groups(members: Survived[], keyOf: (one: Survived) => unknown): [Survived, ...Survived[]][] {
    const groups = new Map<unknown, [Survived, ...Survived[]]>();
    for (const one of members.toSorted((a, b) => a.number - b.number)) {
      const key = this.#prunes ? JSON.stringify(keyOf(one)) : one;
      groups.set(key, [...(groups.get(key) ?? []), one] as [Survived, ...Survived[]]);
    }
    return [...groups.values()];
  }

  async #survey(firsts: Survived[]): Promise<void> {
    const takeIn = (one: Survived, path: Visit[]): void => {
      this.#surveys.set(one, path);
      this.#tally.surveyed(path);
    };
    const open = withoutKnown(firsts, (one) => this.runs.earlierSurvey(one), takeIn);
    let done = 0;
    await this.#inTurn(open, async (one) => {
      takeIn(one, await this.runs.survey(one, one.number));
      this.#options.onProgress?.({ phase: 'surveys', done: ++done, total: open.length, bad: this.runs.foundBad });
    });
  }

  #wavesOf(stage: Stage, tries: Try[]): [leading: Wave, rest: Wave] {
    const { seed, random } = this.#options;
    const { leading, rest } = random ? { leading: shuffled(tries, seed), rest: [] } : inOrder(tries, seed);
    this.#tally.listed(stage, tries);
    // At once, so that progress and a stopped search do not count as left what an earlier stage has pruned.
    const wave = (some: Try[]): Wave => ({ stage, tries: this.#unanswered(stage, some) });
    return [wave(leading), wave(rest)];
  }

  async #runWaves(waves: Wave[]): Promise<void> {
    let isAnnounced = false;
    for (const [at, { stage, tries }] of waves.entries()) {
      const takeIn = (one: Try, made: Made): void => this.#takeIn(stage, one, made);
      const open = withoutKnown(this.#unanswered(stage, tries), (one) => this.runs.earlier(stage, one), takeIn);
      if (open.length > 0 && !isAnnounced) this.#announce(waves.slice(at));
      isAnnounced ||= open.length > 0;
      await this.#inTurn(open, async (one) => {
        takeIn(one, await this.runs.make(stage, one));
        this.#options.onProgress?.({ phase: stage, ...this.#tally.progress(stage), bad: this.runs.foundBad });
      });
    }
  }

  #announce(waves: Wave[]): void {
    const { runs = limits.drillRuns, checkpoint, onNotice } = this.#options;
    const isOpen = (stage: Stage, one: Try): boolean =>
      !this.#answered.has(one.likeness) && !this.runs.earlier(stage, one);
    const open = sum(waves.map(({ stage, tries }) => tries.filter((one) => isOpen(stage, one)).length));
    if (this.#isOver) return;
    this.#trials.expect(Math.min(open, runs - this.runs.started), { atMost: this.#prunes });
    if (!checkpoint && this.runs.started === 0 && open >= LONG)
      onNotice?.('With --checkpoint <file>, a search that is stopped can go on later.');
  }

  /** Counts the others as pruned. */
  #unanswered(stage: Stage, tries: Try[]): Try[] {
    const isAnswered = ({ likeness }: Try): boolean => this.#answered.has(likeness);
    this.#tally.answeredFor(stage, tries.filter(isAnswered));
    return tries.filter((one) => !isAnswered(one));
  }

  /** Faults that hit the runs beside them come last, with few runs beside them or none. */
  async #inTurn<One extends Try>(tries: One[], work: (one: One) => Promise<void>): Promise<void> {
    const { concurrency = 5 } = this.#options;
    const lanesOf = ({ first, pin }: Try): number => {
      const faults = [pin, first].map((given) => given?.fault.fault);
      if (faults.some((fault) => fault?.hitsAll)) return 1;
      return faults.some((fault) => fault?.kills) ? Math.min(concurrency, KILL_LANES) : concurrency;
    };
    for (const lanes of [...new Set(tries.map(lanesOf))].sort((a, b) => b - a)) {
      const these = tries.filter((one) => lanesOf(one) === lanes);
      await inLanes(these, lanes, async (one) => (this.#isOver ? undefined : work(one)));
    }
  }

  #takeIn(stage: Stage, one: Try, { number, beyond, isReached, survived, ...made }: Made): void {
    const wasTurnedAway = this.#prunes && made.wasTurnedAway;
    this.#tally.made(stage, one, { path: beyond, isReached });
    if (wasTurnedAway) this.#answered.add(one.likeness);
    if (survived) this.#survived.push({ ...one, ...survived, number, wasTurnedAway });
  }
}

/** Takes in those whose result the checkpoint knows, and returns the others. */
function withoutKnown<One, Result>(
  all: One[],
  resultOf: (one: One) => Result | undefined,
  takeIn: (one: One, result: Result) => void,
): One[] {
  return all.filter((one) => {
    const result = resultOf(one);
    if (result !== undefined) takeIn(one, result);
    return result === undefined;
  });
}
