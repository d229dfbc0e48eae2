import type { Expression } from '../../policies/language/expression.ts';
import type { ReplyCounts } from '../../src/api/drills.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import { missedThresholds } from '../drill/thresholds.ts';
import { STALE } from '../recording/recording.ts';
import { type CaseClass, LAYERS, type Layer } from './case.ts';
import { CLASSES } from './classes.ts';
import type { Mismatch } from './facts.ts';
import type { LeakCheck } from './leaks.ts';

export interface CaseResult {
  name: string;
  file: string;
  flow: string;
  class: CaseClass;
  generated: boolean;
  /** The API would not start a run on its input. */
  refused: boolean;
  /** Those in which it expects something. */
  layers: Layer[];
  passed: boolean;
  /** Rounds in which all k repeats passed and agreed. */
  rounds_passed: number;
  runs_passed: number;
  durations_ms: number[];
  failed_layers: Layer[];
  /** The first few, and the first in each layer. */
  failures: { round: number; repeat: number; run?: string; misses: Mismatch[]; trace: TraceEntry[] }[];
}

interface Figures {
  cases: number;
  failed: number;
  /** The share of single runs that passed. Null without a case. */
  pass_rate: number | null;
  /** The share of cases, over all rounds, whose k repeats all passed and agreed. */
  pass_k: number | null;
}

export interface SuiteReport extends Figures {
  passed: boolean;
  /** Why it did not pass. */
  failures: string[];
  /** In watch mode: says what its runs met and live runs do not. */
  watch_notice?: string;
  /** With a recording. */
  replies?: ReplyCounts;
  k: number;
  rounds: number;
  generated: number;
  refused: number;
  p95_ms: number | null;
  classes: Record<CaseClass, Figures>;
  layers: Record<Layer, Pick<Figures, 'cases' | 'failed'>>;
  /** Empty on a deployment, whose processes cannot be seen from here. */
  growth: LeakCheck[];
  growing: number;
  results: CaseResult[];
}

/** A threshold on one of these says how many failed cases will do. */
const ON_FAILURES = ['failed', 'pass_rate', 'pass_k', 'classes', 'layers'];
export const THRESHOLD_FIELDS = [...ON_FAILURES, 'cases', 'p95_ms', 'growing'];

interface Criteria {
  k: number;
  rounds: number;
  growth: LeakCheck[];
  thresholds: Expression[];
  replies?: ReplyCounts;
}

export function buildReport(results: CaseResult[], { k, rounds, growth, thresholds, replies }: Criteria): SuiteReport {
  const countOf = (test: (result: CaseResult) => boolean): number => results.filter(test).length;
  function figuresOf(some: CaseResult[]): Figures {
    const share = (key: 'runs_passed' | 'rounds_passed', each: number): number | null =>
      some.length === 0 ? null : some.reduce((sum, result) => sum + result[key], 0) / (some.length * each);
    const failed = some.filter(({ passed }) => !passed).length;
    return {
      cases: some.length,
      failed,
      pass_rate: share('runs_passed', k * rounds),
      pass_k: share('rounds_passed', rounds),
    };
  }
  const inLayer = (layer: Layer): SuiteReport['layers'][Layer] => ({
    cases: countOf(({ layers, failed_layers: failed, refused }) =>
      layer === 'time' ? !refused : [...layers, ...failed].includes(layer),
    ),
    failed: countOf(({ failed_layers: failed }) => failed.includes(layer)),
  });
  const durations = results.flatMap((result) => result.durations_ms).sort((a, b) => a - b);
  const growing = growth.filter(({ grows }) => grows);
  const measured = {
    ...{ k, rounds, ...figuresOf(results) },
    generated: countOf(({ generated }) => generated),
    refused: countOf(({ refused }) => refused),
    p95_ms: durations[Math.ceil(durations.length * 0.95) - 1] ?? null,
    classes: keyed(CLASSES, (name) => figuresOf(results.filter((result) => result.class === name))),
    layers: keyed([...LAYERS, 'time'], inLayer),
    ...{ growth, growing: growing.length },
  };

  const reads = (fields: string[]): boolean =>
    thresholds.some(({ variables }) => fields.some((field) => variables.has(field)));
  const failures = [
    ...(measured.failed > 0 && !reads(ON_FAILURES) ? [`${measured.failed} of ${measured.cases} cases failed.`] : []),
    ...(reads(['growing'])
      ? []
      : growing.map(({ what, samples }) => `${what} grows from round to round: ${samples.join(', ')}.`)),
    // No threshold excuses it: those cases were not tested at all.
    ...(replies?.missing ? [STALE] : []),
    ...missedThresholds(thresholds, measured),
  ];
  return { passed: failures.length === 0, failures, ...measured, replies, results };
}

function keyed<Key extends string, Value>(keys: readonly Key[], valueOf: (key: Key) => Value): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<Key, Value>;
}
