import { limits } from '../limits.ts';
import { type Duration, formatDuration } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import type { DefinitionChecks } from './checks.ts';

/**
 * Limits the calls of a tool, an action or a model across all workers. Calls wait in order, and the wait counts towards
 * no time-out or budget.
 */
export interface Throttle {
  /** The most calls in flight at once. */
  concurrency?: number;
  /** The most calls in any period of length `per`. */
  rate?: number;
  /** The period for `rate`, such as `'1m'`. */
  per?: Duration;
  /**
   * How long a call may wait, or `0` for not at all. After that a model's fallback takes over, a read fails, and a
   * write goes to a person. Default: 10 min.
   */
  maxWait?: Duration;
}

export interface ThrottleSpec {
  concurrency?: number;
  rate?: number;
  /** 0 without a rate. */
  perMs: number;
  maxWaitMs: number;
}

/** @internal Tools and actions share their names. */
export function throttleKey(kind: 'model' | 'tool', name: string): string {
  return `${kind}:${name}`;
}

/** @internal */
export function throttleSpec(checks: DefinitionChecks, throttle: Throttle | undefined): ThrottleSpec | undefined {
  if (throttle === undefined) return undefined;
  if (!isRecord(throttle as unknown)) checks.fail("throttle must be such as { concurrency: 4, rate: 60, per: '1m' }.");
  checks.options(throttle, ['concurrency', 'rate', 'per', 'maxWait'], 'throttle.');
  const { concurrency, rate, per, maxWait = '10m' } = throttle;
  if ((rate === undefined) !== (per === undefined))
    checks.fail("throttle.rate and throttle.per go together, such as { rate: 60, per: '1m' }.");
  if (concurrency === undefined && rate === undefined) checks.fail('throttle needs a concurrency, a rate, or both.');

  function calls(option: string, value: number | undefined): number | undefined {
    if (value === undefined || checks.count(option, value) <= limits.throttleCalls) return value;
    return checks.fail(`${option} may be at most ${limits.throttleCalls}.`);
  }
  function span(option: string, value: Duration, leastMs: number): number {
    const ms = checks.duration(option, value);
    if (ms >= leastMs && ms <= limits.throttleMs) return ms;
    return checks.fail(
      `${option} must be between ${formatDuration(leastMs)} and ${formatDuration(limits.throttleMs)}.`,
    );
  }
  return {
    concurrency: calls('throttle.concurrency', concurrency),
    rate: calls('throttle.rate', rate),
    perMs: per === undefined ? 0 : span('throttle.per', per, 1),
    maxWaitMs: span('throttle.maxWait', maxWait, 0),
  };
}
