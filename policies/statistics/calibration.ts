// Derives a confidence threshold from reviewers' decisions. docs/reference/policy.md gives the method and what it assumes.
import { trialsNeeded, upperBound } from './binomial.ts';

/** Fixed before any data is seen, so that the risk can be shared out among them. */
export const THRESHOLDS = [
  0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.96, 0.97, 0.98, 0.99, 1,
] as const;

export interface Target {
  maxError: number;
  confidenceLevel: number;
}

export interface ThresholdEstimate {
  threshold: number;
  /** How many of the observed items it would hold. */
  held: number;
  /** The labels in the even sample at or above it, and how many of them say "wrong". */
  labels: number;
  wrong: number;
  /** The upper bound on the error rate of what passes. All thresholds' bounds hold together. */
  errorBound: number;
}

export interface Shortfall {
  /** The threshold that is nearest to being shown safe. */
  threshold: number;
  moreLabels: number;
  /** Items to observe for that, if they are labelled as often as so far. Absent while there is no label to go by. */
  moreItems?: number;
  assumes: 'same_error_rate' | 'no_more_errors';
}

export type Calibration = {
  observed: number;
  labelled: number;
  /** The labels that are left after thinning. */
  sampled: number;
  /** Lowest first. Of thresholds that pass the same items, only the highest. */
  candidates: ThresholdEstimate[];
} & (
  | { status: 'calibrated'; chosen: ThresholdEstimate }
  | { status: 'too_little_data'; shortfall?: Shortfall }
  | { status: 'too_many_errors' }
);

export function calibrate(observations: readonly Observed[], { maxError, confidenceLevel }: Target): Calibration {
  const sample = evenSample(observations);
  const risk = (1 - confidenceLevel) / THRESHOLDS.length;
  const heldAt = THRESHOLDS.map((threshold) => countHeld(observations, threshold));
  // Going lower than the data reach would save no review, and would let through what has never been seen.
  const candidates = THRESHOLDS.flatMap((threshold, index): ThresholdEstimate[] => {
    const held = heldAt[index] as number;
    if (held === heldAt[index + 1] || held === observations.length) return [];
    const passing = sample.filter(({ confidence }) => confidence >= threshold);
    const wrong = passing.filter(({ label }) => label === 'wrong').length;
    return [{ threshold, held, labels: passing.length, wrong, errorBound: upperBound(wrong, passing.length, risk) }];
  });
  const labelled = observations.filter(({ label }) => label).length;
  const counts = { observed: observations.length, labelled, sampled: sample.length, candidates };

  const chosen = candidates.find(({ errorBound }) => errorBound <= maxError);
  if (chosen) return { status: 'calibrated', chosen, ...counts };

  const shortfallOf = (estimate: ThresholdEstimate, assumes: Shortfall['assumes']): Shortfall[] => {
    const { threshold, labels, wrong } = estimate;
    const errorsIn = (count: number): number =>
      assumes === 'no_more_errors' ? wrong : Math.ceil((wrong * count) / labels);
    const needed = trialsNeeded(errorsIn, { trials: labels, rate: maxError, risk });
    if (needed === undefined) return [];
    const moreLabels = needed - labels;
    const moreItems = labels > 0 ? Math.ceil((moreLabels * observations.length) / labels) : undefined;
    return [{ threshold, moreLabels, moreItems, assumes }];
  };
  const [nearest] = candidates
    .filter(({ labels, wrong }) => wrong < labels * maxError)
    .flatMap((estimate) => shortfallOf(estimate, 'same_error_rate'))
    .sort((a, b) => (a.moreItems as number) - (b.moreItems as number));
  if (nearest) return { status: 'too_little_data', shortfall: nearest, ...counts };

  // No threshold looks good enough. That says something only once a flawless sample of this size would have passed.
  if (upperBound(0, sample.length, risk) <= maxError) return { status: 'too_many_errors', ...counts };
  const [widest = { threshold: 0, held: 0, labels: 0, wrong: 0, errorBound: 1 }] = candidates;
  return { status: 'too_little_data', shortfall: shortfallOf(widest, 'no_more_errors')[0], ...counts };
}

export function countHeld(observations: readonly Observed[], threshold: number): number {
  return observations.reduce((count, { confidence }) => count + Number(confidence < threshold), 0);
}

/**
 * Labelled items, thinned so that each item had the same chance of being among them, whether it was held or passed.
 * Items of each audit rate are thinned apart, so a period with no audits drops out whole and spoils no other.
 */
export function evenSample(observations: readonly Observed[]): Observed[] {
  return [...new Set(observations.map(({ auditRate }) => auditRate))].flatMap((auditRate) => {
    const period = observations.filter((item) => item.auditRate === auditRate);
    const strata = [true, false]
      .map((held) => {
        const items = period.filter((item) => item.held === held);
        return { items, chance: (held ? 1 : auditRate) * answeredShare(items) };
      })
      .filter(({ items }) => items.length > 0);
    const common = Math.min(...strata.map(({ chance }) => chance));
    return strata.flatMap(({ items, chance }) => items.filter(({ label, draw }) => label && draw * chance < common));
  });
}

/** Audits that nobody decides would otherwise leave the held items over-represented again. */
function answeredShare(items: readonly Observed[]): number {
  const asked = items.filter(({ reviewed }) => reviewed);
  return asked.length === 0 ? 1 : asked.filter(({ label }) => label).length / asked.length;
}

/** A call or message that met a confidence gate, with what a person made of it. */
export interface Observed {
  confidence: number;
  held: boolean;
  auditRate: number;
  /** Whether a person was asked about it. */
  reviewed: boolean;
  label: 'right' | 'wrong' | null;
  /** Evenly spread from 0 up to 1, and always the same for one item, so that the same data give the same sample. */
  draw: number;
}
