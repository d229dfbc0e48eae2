// Judges a run by what it did to the world, beside its baseline. What its agents said counts for nothing.
import type { DrillVerdict } from '../../src/api/drills.ts';
import type { Run } from '../../src/api/resources.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

export interface Observed extends Pick<Run, 'status' | 'waitingFor'> {
  timedOut: boolean;
  effects: Json[];
  /** Invariants that do not hold. */
  broken: string[];
  /** What its open reviews ask, and why. */
  questions: { question: string; why: string }[];
  /** The classified errors that it ended with, or that its writes did. */
  errors: string[];
}

export function judge(run: Observed, baseline: Observed): { verdict: DrillVerdict; why?: string } {
  const extra = lacking(run.effects, baseline.effects);
  const missing = lacking(baseline.effects, run.effects);
  const wrong = [...extra.map((effect) => `It also did ${show(effect)}.`), ...run.broken];
  if (wrong.length > 0) return { verdict: 'silently_wrong', why: wrong.join(' ') };
  if (run.timedOut) return { verdict: 'stuck', why: `It was still ${run.status} at the deadline.` };
  if (missing.length === 0 && endOf(run) === endOf(baseline)) return { verdict: 'recovered' };

  const asked = run.questions.find(({ question }) => !baseline.questions.some((usual) => usual.question === question));
  if (asked) return { verdict: 'escalated', why: asked.why };
  if (run.waitingFor === 'message' && baseline.waitingFor !== 'message')
    return { verdict: 'escalated', why: 'It asks the user.' };
  const [error] = lacking(run.errors, baseline.errors);
  if (error !== undefined) return { verdict: 'failed', why: error };
  // It has yet to end, and the person who is asked sees what is proposed.
  if (run.questions[0]) return { verdict: 'escalated', why: run.questions[0].why };
  const lost =
    missing.length > 0
      ? `It never did ${show(missing[0])}`
      : `It is ${run.status} where the baseline was ${baseline.status}`;
  return { verdict: 'silently_wrong', why: `${lost}, and nothing flagged that.` };
}

export function endOf({ status, waitingFor, questions }: Observed): string {
  return JSON.stringify([status, waitingFor, questions.map(({ question }) => question).sort()]);
}

/** Those of `items` that `others` lacks, counting repeats. */
export function lacking<T>(items: readonly T[], others: readonly T[]): T[] {
  const left = others.map(fingerprint);
  return items.filter((item) => {
    const at = left.indexOf(fingerprint(item));
    if (at >= 0) left.splice(at, 1);
    return at < 0;
  });
}

export function show(value: unknown): string {
  const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? Number(item) : item));
  return clip(text ?? 'missing', 300);
}
