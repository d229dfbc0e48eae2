// How far a series has risen above its baseline.

/** Every number that the analysis can be tuned by. docs/benchmarks/alerts.md shows how much each one matters. */
export const CONSTANTS = {
  /** A rise of this many spreads is an anomaly. */
  threshold: 3,
  /** A spread is at least this part of the usual level, so that a flat series does not make every ripple an anomaly. */
  relativeSpread: 0.1,
  /** The same for shares of requests or instances, whose usual level is often 0. */
  shareSpread: 0.001,
  /** Dependencies that account for this part of a caller's damage take all its blame: two faults at once are rare. */
  enough: 0.5,
};

export type Constants = typeof CONSTANTS;

/** `latency` is the mean, in seconds. `errors` and `down` are shares from 0 to 1. `traffic` is requests a second. */
export const MEASURES = ['latency', 'errors', 'down', 'traffic'] as const;
export type Measure = (typeof MEASURES)[number];

export interface Series {
  service: string;
  /** Samples from before the alert. They give the usual level. */
  before: number[];
  /** Samples since the alert began. */
  since: number[];
  /** A longer stretch with no fault, if `before` is too short to show how much the series varies. */
  calm?: number[];
}

export interface Comparison {
  usual: number;
  now: number;
  /** The rise, in spreads. */
  score: number;
}

/** The 90th percentile of a normal distribution, in standard deviations. */
const P90_SIGMAS = 1.2816;

/** Undefined if there is nothing to compare, which is not the same as healthy. */
export function compare(measure: Measure, series: Series, constants: Constants): Comparison | undefined {
  const { since } = series;
  const before = Float64Array.from(series.before).sort();
  const calm = series.calm?.length ? Float64Array.from(series.calm).sort() : before;
  if (since.length === 0 || calm.length === 0) return undefined;
  const usual = quantile(before.length > 0 ? before : calm, 0.5);
  // The mean, since the time and the failures of a dependency add up in its callers.
  const now = since.reduce((sum, value) => sum + value, 0) / since.length;
  // From the upper half alone: latencies are skewed, and only a rise matters.
  const measured = (quantile(calm, 0.9) - quantile(calm, 0.5)) / P90_SIGMAS;
  const least = measure === 'errors' || measure === 'down' ? constants.shareSpread : 1e-6;
  return { usual, now, score: (now - usual) / Math.max(measured, usual * constants.relativeSpread, least) };
}

/** Rounds down to a sample, so that of two samples the one that a fault has not yet reached is the median. */
function quantile(sorted: Float64Array, part: number): number {
  return sorted[Math.floor(part * (sorted.length - 1))] ?? Number.NaN;
}
