// Counts what a search tries and prunes, as it goes.
import { type Coverage, STAGES, type Stage, type StageCoverage } from './coverage.ts';
import type { Visit } from './path.ts';
import type { Try } from './tries.ts';

export class Tally {
  readonly #stages: Partial<Record<Stage, Omit<StageCoverage, 'left'>>> = {};
  /** By visit of a baseline, how many of its tries are still open. */
  readonly #open = new Map<Visit, number>();
  readonly #usual = new Set<string>();
  readonly #called = new Set<string>();
  readonly #fitted = new Set<string>();
  #surveys = 0;

  /** The path of a baseline. */
  passed(path: readonly Visit[]): void {
    for (const visit of path) {
      this.#open.set(visit, visit.fits.length);
      this.#usual.add(visit.call);
    }
    this.#note(path);
  }

  /** The calls that another baseline of an input makes, and its usual one does not. No rule can count on reaching them. */
  passedByChance(visits: readonly Visit[]): void {
    this.passed(visits);
    for (const { fits } of visits) this.missed('singles', fits.length);
  }

  /** Tries for which no run was made, since none would reach their point. */
  missed(stage: Stage, count: number): void {
    this.#of(stage).possible += count;
    this.#of(stage).not_reached += count;
  }

  surveyed(path: readonly Visit[]): void {
    this.#surveys++;
    this.#note(path);
  }

  listed(stage: Stage, tries: readonly Try[]): void {
    this.#of(stage).possible += tries.length;
  }

  /** Tries that were pruned before they were listed. */
  pruned(stage: Stage, count: number): void {
    this.#of(stage).possible += count;
    this.#of(stage).pruned += count;
  }

  /** Listed tries that another's result has pruned. */
  answeredFor(stage: Stage, tries: readonly Try[]): void {
    this.#of(stage).pruned += tries.length;
    for (const one of tries) this.#close(stage, one);
  }

  made(stage: Stage, one: Try, { path, isReached }: { path: Visit[]; isReached: boolean }): void {
    this.#note(path);
    this.#of(stage)[isReached ? 'tried' : 'not_reached']++;
    if (isReached) this.#close(stage, one);
  }

  hasFitted(fault: string): boolean {
    return this.#fitted.has(fault);
  }

  progress(stage: Stage): { done: number; total: number } {
    const { possible, tried, pruned, not_reached: missed } = this.#of(stage);
    return { done: tried + missed, total: possible - pruned };
  }

  coverage(defined?: readonly string[]): Coverage {
    const stages = Object.entries(this.#stages).map(([stage, counts]): [string, StageCoverage] => [
      stage,
      { ...counts, left: counts.possible - counts.tried - counts.pruned - counts.not_reached },
    ]);
    const points: Coverage['points'] = {};
    for (const [{ kind, fits }, open] of this.#open) {
      const counts = (points[kind] ??= { passed: 0, covered: 0 });
      counts.passed++;
      if (open === 0 && fits.length > 0) counts.covered++;
    }
    return {
      complete: stages.length === STAGES.length && stages.every(([, counts]) => counts.left + counts.not_reached === 0),
      stages: Object.fromEntries(stages),
      points,
      recovery_only: [...this.#called].filter((call) => !this.#usual.has(call)).sort(),
      never_called: defined && this.#neverCalled(defined),
      surveys: this.#surveys,
    };
  }

  /** An action that was never written stands for its snapshot, guards, look-up and undo. */
  #neverCalled(defined: readonly string[]): string[] {
    const unused = defined.filter((call) => !this.#called.has(call));
    const writeOf = (call: string): string => call.replace(/^\S+ ([^.]+).*/, 'write $1');
    return unused.filter((call) => call === writeOf(call) || !unused.includes(writeOf(call)));
  }

  #of(stage: Stage): Omit<StageCoverage, 'left'> {
    return (this.#stages[stage] ??= { possible: 0, tried: 0, pruned: 0, not_reached: 0 });
  }

  #close(stage: Stage, { pin: { visit } }: Try): void {
    if (stage === 'singles') this.#open.set(visit, (this.#open.get(visit) ?? 0) - 1);
  }

  #note(path: readonly Visit[]): void {
    for (const { call, fits } of path) {
      this.#called.add(call);
      for (const id of fits) this.#fitted.add(id);
    }
  }
}
