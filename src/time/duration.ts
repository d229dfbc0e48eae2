export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** Text with a unit, such as `'500ms'`, `'4 hours'` or `'1h30m'`, or a number of milliseconds. */
export type Duration = string | number;

const UNITS: [RegExp, number][] = [
  [/^(ms|msecs?|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, SECOND_MS],
  // A capital M alone could mean months.
  [/^(m|[Mm]ins?|[Mm]inutes?)$/, MINUTE_MS],
  [/^(h|hrs?|hours?)$/i, HOUR_MS],
  [/^(d|days?)$/i, DAY_MS],
  [/^(w|weeks?)$/i, 7 * DAY_MS],
];
export const LONGEST_MS = 3650 * DAY_MS;

export const DURATION_HINT =
  'Write a number and a unit (ms, s, m, h, d or w), such as 30s or 4 hours, up to ten years.';

/** Milliseconds, or undefined unless the whole text is a duration: a lenient parser would read "4 huors" as 4 ms. */
export function parseDuration(duration: Duration): number | undefined {
  let totalMs = duration;
  if (typeof totalMs === 'string') {
    const text = totalMs.trim();
    const terms = [...text.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy)];
    if (terms.length === 0 || terms.map(([term]) => term).join('') !== text) return undefined;
    totalMs = 0;
    for (const [, count, unit = ''] of terms) {
      totalMs += Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
    }
  }
  return typeof totalMs === 'number' && totalMs >= 0 && totalMs <= LONGEST_MS ? Math.round(totalMs) : undefined;
}

export function formatDuration(ms: number): string {
  const units = [
    ['d', DAY_MS],
    ['h', HOUR_MS],
    ['m', MINUTE_MS],
    ['s', SECOND_MS],
  ] as const;
  const [name, size] = units.find(([, unitMs]) => ms >= unitMs) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(1))}${name}`;
}

/** The wait after the given number of failures: doubling from `firstMs`, up to a minute. */
export function backoffMs(failures: number, firstMs: number): number {
  return Math.min(firstMs * 2 ** Math.max(0, failures - 1), MINUTE_MS);
}

export function after(start: Date, ms: number): Date {
  return new Date(start.getTime() + ms);
}
