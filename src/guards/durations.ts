const DAY = 86_400;
/** Months and years are not among them, since they have no one length. */
const SECONDS = new Map(
  Object.entries({
    ...{ ms: 0.001, millisecond: 0.001, sec: 1, second: 1, min: 60, minute: 60, hr: 3600, hour: 3600 },
    ...{ day: DAY, night: DAY, week: 7 * DAY, fortnight: 14 * DAY },
  }),
);

/** The source of a pattern for one unit of time. */
export const TIME_UNIT = `(?:${[...SECONDS.keys(), 'month', 'year'].join('|')})`;

/** The length of a unit such as "minutes". Undefined for any other word. */
export function secondsIn(unit: string): number | undefined {
  return SECONDS.get(unit.toLowerCase()) ?? SECONDS.get(unit.toLowerCase().replace(/s$/, ''));
}
