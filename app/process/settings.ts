// The BELAY_* variables that tune a process. A bad value stops it from starting.

import { BelayError } from '../../src/errors/errors.ts';
import { USUAL_PACE } from '../../src/protocol/activities.ts';
import { DURATION_HINT, formatDuration, HOUR_MS, parseDuration, SECOND_MS } from '../../src/time/duration.ts';

export interface Timings {
  /** How long a worker that is told to stop waits for model calls and reads in flight. */
  graceMs: number;
  /** How long a silent worker is taken to be alive, in the workflows that this process starts. */
  heartbeatTimeoutMs: number;
}

export function readTimings(env: NodeJS.ProcessEnv): Timings {
  return {
    // Under the 30 seconds that Kubernetes usually allows.
    graceMs: read(env, 'BELAY_SHUTDOWN_GRACE', 0) ?? 20 * SECOND_MS,
    heartbeatTimeoutMs: read(env, 'BELAY_HEARTBEAT_TIMEOUT', 4 * SECOND_MS) ?? USUAL_PACE.heartbeatTimeoutMs,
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
