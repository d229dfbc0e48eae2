// The BELAY_* variables that tune a process. A bad value stops it from starting.

import { getHeapStatistics } from 'node:v8';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { DURATION_HINT, formatDuration, HOUR_MS, parseDuration, SECOND_MS } from '../../src/time/duration.ts';

export interface Timings {
  /** How long a worker that is told to stop waits for model calls and reads in flight. */
  graceMs: number;
  /** How long this worker is taken to be alive after it was last heard from. */
  leaseMs: number;
  /** How long its event loop may be blocked before the process is given up. */
  blockLimitMs: number;
  /** For the activities of the workflows that this process starts. */
  heartbeatTimeoutMs: number;
}

export function readTimings(env: NodeJS.ProcessEnv): Timings {
  const leaseMs = read(env, 'BELAY_HEARTBEAT_TIMEOUT', 2 * SECOND_MS) ?? 3 * SECOND_MS;
  const blockLimitMs = read(env, 'BELAY_BLOCK_LIMIT', 2 * SECOND_MS) ?? 25 * SECOND_MS;
  return {
    leaseMs,
    blockLimitMs,
    // Under the 30 seconds that Kubernetes usually allows.
    graceMs: read(env, 'BELAY_SHUTDOWN_GRACE', 0) ?? 20 * SECOND_MS,
    // An activity sends a heartbeat every quarter of it, and the rest has to outlast a block, with time to spare.
    heartbeatTimeoutMs: Math.max(leaseMs, Math.ceil(((blockLimitMs + 5 * SECOND_MS) * 4) / 3)),
  };
}

function read(env: NodeJS.ProcessEnv, name: string, leastMs: number): number | undefined {
  const given = env[name];
  if (!given) return undefined;
  const ms = parseDuration(given);
  if (ms !== undefined && ms >= leastMs && ms <= HOUR_MS) return ms;
  const range = leastMs ? `from ${formatDuration(leastMs)} to 1h` : 'of at most 1h';
  const fix = ms === undefined ? DURATION_HINT : `Give a duration ${range}.`;
  throw new BelayError('invalid_usage', `${name} is ${JSON.stringify(given)}.`, { fix });
}

const MB = 2 ** 20;

/** Enough for one flow to have over 1,000 model calls in flight, unless the process has too little memory for that. */
export function usualConcurrency(memoryBytes: number): number {
  const [idleMb, eachMb] = [400, 0.5];
  return Math.min(1200, Math.max(50, Math.floor((memoryBytes / MB - idleMb) / eachMb)));
}

/** How many strands a worker works on at once: what an option has `asked` for, or else BELAY_CONCURRENCY. */
export function readConcurrency({ BELAY_CONCURRENCY: text }: NodeJS.ProcessEnv, asked?: number): number {
  if (asked === undefined && !text) {
    // Outside a container, the first is 0, undefined or absurdly large.
    return usualConcurrency(Math.min(process.constrainedMemory() || Infinity, 2 * getHeapStatistics().heap_size_limit));
  }
  const value = asked ?? Number(text);
  if (Number.isInteger(value) && value >= 1 && value <= limits.concurrency) return value;
  const given = asked === undefined ? `BELAY_CONCURRENCY is ${JSON.stringify(text)}` : `concurrency is ${asked}`;
  throw new BelayError('invalid_usage', `${given}.`, { fix: `Give a whole number from 1 to ${limits.concurrency}.` });
}

/** The origin at which people reach Belay, such as `https://belay.example.com`, if BELAY_PUBLIC_URL gives one. */
export function readPublicUrl({ BELAY_PUBLIC_URL: text }: NodeJS.ProcessEnv): string | undefined {
  if (!text) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new BelayError('invalid_usage', 'BELAY_PUBLIC_URL is not an http or https origin.', {
    fix: 'Give a scheme and a host with no path, such as https://belay.example.com.',
  });
}

/** False if BELAY_SCHEDULES has switched the config's schedules off. */
export function readSchedulesOn({ BELAY_SCHEDULES: given }: NodeJS.ProcessEnv): boolean {
  if (!given || given === 'on' || given === 'off') return given !== 'off';
  throw new BelayError('invalid_usage', `BELAY_SCHEDULES is ${JSON.stringify(given)}.`, { fix: 'Give on or off.' });
}
