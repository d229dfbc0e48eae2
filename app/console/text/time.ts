import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../src/time/duration.ts';

/** "3h 58m". Rounded down, so that a countdown never promises time that is not there. */
export function countdown(ms: number): string {
  const left = Math.max(0, ms);
  const whole = (unitMs: number, withinMs = Infinity): number => Math.floor((left % withinMs) / unitMs);
  if (left >= 2 * DAY_MS) return `${whole(DAY_MS)}d ${whole(HOUR_MS, DAY_MS)}h`;
  if (left >= HOUR_MS) return `${whole(HOUR_MS)}h ${whole(MINUTE_MS, HOUR_MS)}m`;
  if (left >= 10 * MINUTE_MS) return `${whole(MINUTE_MS)}m`;
  return left >= MINUTE_MS ? `${whole(MINUTE_MS)}m ${whole(SECOND_MS, MINUTE_MS)}s` : `${whole(SECOND_MS)}s`;
}

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;
}

/** "48 hours", rounded down. */
export function period(ms: number): string {
  if (ms > 3 * DAY_MS) return count(Math.floor(ms / DAY_MS), 'day');
  if (ms >= 2 * HOUR_MS || ms === HOUR_MS) return count(Math.floor(ms / HOUR_MS), 'hour');
  return ms >= MINUTE_MS ? count(Math.floor(ms / MINUTE_MS), 'minute') : count(Math.floor(ms / SECOND_MS), 'second');
}

export function elapsed(ms: number): string {
  if (ms < SECOND_MS) return `${Math.max(0, Math.round(ms))} ms`;
  return ms < MINUTE_MS ? `${(ms / SECOND_MS).toFixed(1)} s` : countdown(ms);
}

export function dateAndTime(iso: string): string {
  return new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

/** The time of day, with the date unless that is today's. */
export function moment(atMs: number, nowMs: number): string {
  const at = new Date(atMs);
  const isToday = at.toDateString() === new Date(nowMs).toDateString();
  return isToday ? at.toLocaleTimeString() : dateAndTime(at.toISOString());
}
