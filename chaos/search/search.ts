// A drill that leaves nothing to a draw. It tries every fault at every point of the baselines, then at the points that
// only recovery reaches, and then in pairs. docs/concepts/drills.md says what it prunes, and why.

import { limits } from '../../src/limits.ts';
import type { Json } from '../../src/values/json.ts';
import type { UnjudgedRun } from '../drill/gaps.ts';
import { inLanes } from '../drill/in-lanes.ts';
import type { DrillOptions, SearchOptions } from '../drill/options.ts';
import type { Planned } from '../drill/plan.ts';
import { isBad, type Judged, needsLook } from '../drill/report.ts';
import { type Compiled, KILL_LANES } from '../drill/runner.ts';
import { RefusedInput } from '../drill/session.ts';
import { sum } from '../drill/trace.ts';
import type { Trials } from '../drill/trials.ts';
import { Workers, whySpared } from '../drill/workers.ts';
import type { FaultRule } from '../rules/rule.ts';
import { type Coverage, STAGES, type Stage } from './coverage.ts';
import { faultsToTry, isOtherDraw, type Pin, pinFrom, withVariants } from './faults.ts';
import { callsBeyond, type Detour, detourOf, pathOf, type Visit } from './path.ts';
import { answersForItsSort, bringsData, canBeFirst, mayHaveSeen, sentBy } from './pruning.ts';
import { slim } from './slim.ts';
import { Tally } from './tally.ts';
import { inOrder, shuffled, type Try, takingTurns, triesAt, type Wave } from './tries.ts';

/** A run with one fault that was neither wrong nor stuck. */
interface Survived extends Try {
  planned: Planned;
  detour: Detour;
  /** Nothing of it got past Belay's own checks. */
  wasTurnedAway: boolean;
  /** Of a fault at a write: what has reached the target. */
  sent: string;
}

/** Keeps its results in fields, so that an aborted search can still report them. */
export class Search {
  readonly judged: Judged[] = [];
  readonly planned: Planned[] = [];
  /** Runs that have ended without a verdict. */
  readonly dropped: UnjudgedRun[] = [];
  readonly rules: FaultRule[];
  readonly workers: Workers;
  readonly #trials: Trials;
  readonly #options: DrillOptions & SearchOptions & { seed: number };
  readonly #faults: FaultRule[];
  readonly #tally = new Tally();
  /** The likenesses that need no more tries. */
  readonly #answered = new Set<string>();
  readonly #survived: Survived[] = [];
  readonly #surveys = new Map<Survived, Visit[]>();
  /** By input. */
  #paths: Visit[][] = [];
  #bad = 0;

  constructor(trials: Trials, compiled: Compiled, options: DrillOptions & { seed: number }) {
    this.#trials = trials;
    this.#options = { ...options, ...options.search };
    this.#faults = faultsToTry(compiled, options.faults);
    this.rules = withVariants(this.#faults);
    this.workers = new Workers(this.rules);
  }

  /** The faults that found nothing to act on. */
  get skipped(): string[] {
    return this.#faults.filter((fault) => !isOtherDraw(fault) && !this.#tally.hasFitted(fault.id)).map(({ id }) => id);
  }

  get coverage(): Coverage {
    return this.#tally.coverage(this.#options.defined);
  }

  async run(): Promise<void> {
    await this.#trials.takeBaselines({ number: 0, rules: [], points: this.#fitting });
    this.#paths = this.#trials.baselines.map(pathOf);
    for (const [input, path] of this.#paths.entries()) {
      this.#tally.passed(path);
      const others = this.#trials.baselinesOf(input).flatMap(pathOf);
      this.#tally.passedByChance(callsBeyond(path, others));
    }

    const listed: Record<Stage, () => Try[] | Promise<Try[]>> = {
      singles: () => this.#paths.flatMap((path, input) => triesAt(path, { input, path, faults: this.#faults })),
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

  get #fitting(): Planned['points'] {
    return { fitting: this.#faults.map(({ source }) => source as unknown as Json) };
  }

  get #isOver(): boolean {
    const { runs = limits.drillRuns, first } = this.#options;
    return this.planned.length >= runs || (first === true && this.#bad > 0);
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
      const lasting = pinFrom(this.#paths[input] as Visit[], pin.visit, pin.fault);
      return { input, pin: lasting, likeness: JSON.stringify([input, lasting.rule]) };
    });
  }

  /** A call that is only made again, after a fault that was turned away, has met every fault where it was first made. */
  #unmet({ input, wasTurnedAway }: Survived, added: Visit[]): Visit[] {
    const usual = this.#paths[input] as Visit[];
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
    const unsurveyed = groups.map(([one]) => one).filter((one) => !this.#surveys.has(one));
    let done = 0;
    await this.#inTurn(unsurveyed, async (one) => {
      await this.#survey(one);
      this.#options.onProgress?.({ phase: 'surveys', done: ++done, total: unsurveyed.length, bad: this.#bad });
    });
    return groups.flatMap(([one, ...others]) => {
      const { input, pin: first } = one;
      const path = this.#surveys.get(one) ?? [];
      const visits = visitsOf(one, detourOf(this.#paths[input] as Visit[], path, first.visit));
      const tries = triesAt(visits, { input, path, faults: this.#faults, first });
      // The survey took another path. How many tries that hides is not known, so each first fault counts as one.
      if (visits.length === 0) this.#tally.missed(stage, 1 + others.length);
      this.#tally.pruned(stage, tries.length * others.length);
      return tries;
    });
  }

  #groups(members: Survived[], keyOf: (one: Survived) => unknown): [Survived, ...Survived[]][] {
    const groups = new Map<unknown, [Survived, ...Survived[]]>();
    for (const one of members.toSorted((a, b) => a.planned.number - b.planned.number)) {
      const key = this.#prunes ? JSON.stringify(keyOf(one)) : one;
      groups.set(key, [...(groups.get(key) ?? []), one] as [Survived, ...Survived[]]);
    }
    return [...groups.values()];
  }

  /** Plays a first fault again, to learn which faults fit the points that follow it. Asking in every run would be slow. */
  async #survey(one: Survived): Promise<void> {
    const outcome = await this.#trials.play({ ...one.planned, points: this.#fitting }).catch(ifRefused);
    const path = outcome instanceof RefusedInput ? [] : pathOf(outcome);
    this.#surveys.set(one, path);
    this.#tally.surveyed(path);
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
    const { runs = limits.drillRuns } = this.#options;
    const open = Math.min(sum(waves.map(({ tries }) => tries.length)), runs - this.planned.length);
    if (open > 0 && !this.#isOver) this.#trials.expect(open, { atMost: this.#prunes });
    for (const { stage, tries } of waves) {
      await this.#inTurn(this.#unanswered(stage, tries), async (one) => {
        await this.#make(stage, one);
        this.#options.onProgress?.({ phase: stage, ...this.#tally.progress(stage), bad: this.#bad });
      });
    }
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

  async #make(stage: Stage, one: Try): Promise<void> {
    const { input, first, pin } = one;
    const rules = first ? [first.rule, pin.rule] : [pin.rule];
    const packRule = pin.fault.id.includes('/') ? pin.fault : undefined;
    const planned: Planned = { number: this.planned.length + 1, input, rules, packRule, points: { fitting: [] } };
    this.planned.push(planned);
    const judged = await this.#trials.try(planned).catch(ifRefused);
    if (judged instanceof RefusedInput) {
      this.dropped.push({ number: planned.number, reason: 'refused_input', why: judged.message });
      return this.#tally.made(stage, one, { path: [], isReached: false });
    }
    const path = pathOf(judged.outcome);
    const missed = this.#whyMissed(judged, pin);
    this.#tally.made(stage, one, { path, isReached: !missed });
    if (needsLook(judged)) {
      if (isBad(judged)) this.#bad++;
      this.judged.push(judged);
    } else if (missed) this.dropped.push({ number: planned.number, run_id: judged.outcome.run.id, ...missed });
    else {
      const wasTurnedAway = this.#prunes && answersForItsSort(pin, judged);
      if (wasTurnedAway) this.#answered.add(one.likeness);
      if (stage === 'singles' && canBeFirst(pin.fault)) {
        const detour = detourOf(this.#paths[input] as Visit[], path, pin.visit);
        this.#survived.push({ ...one, planned, detour, wasTurnedAway, sent: sentBy(pin, judged) });
      }
      this.judged.push(slim(judged));
    }
  }

  #whyMissed(judged: Judged, { rule, visit }: Pin): Pick<UnjudgedRun, 'reason' | 'why'> | undefined {
    const spared = whySpared(judged, this.rules);
    if (spared) return { reason: 'no_fault_taken', why: spared };
    if (judged.outcome.acted?.barred) return { reason: 'no_role', why: judged.outcome.acted.barred };
    if (judged.rules.every(({ id = '' }) => judged.outcome.matches[id]?.fired)) return undefined;
    return {
      reason: 'not_reached',
      why: `It took another path, and gave ${rule.id} nothing to act on at "${visit.point}".`,
    };
  }
}

/** The baselines' input was taken, so it is what `setup` made for this one run that does not fit. */
function ifRefused(error: unknown): RefusedInput {
  if (error instanceof RefusedInput) return error;
  throw error;
}
