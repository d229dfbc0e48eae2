import { limits } from '../limits.ts';

/** As far as it was stated. */
export interface Moment {
  year: number;
  month: number;
  day: number;
  minuteOfDay?: number;
  offsetMinutes?: number;
}

const ISO = /(?<!\d)(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::[\d.]+)?(Z|[+-]\d\d:?\d\d)?)?/g;
// The parser takes the 4 in "4 to 9 June" and in "from 4 June" for an hour. It reads "4-9 June" and "4 June" as days.
const DAY_AND_MONTH = String.raw`\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`;
const DAY_RANGE = new RegExp(String.raw`\b(\d\d?) (?:to|until|till|and) (${DAY_AND_MONTH})`, 'gi');
const FROM_DAY = new RegExp(String.raw`\bfrom (?=(?:\d\d?-)?${DAY_AND_MONTH})`, 'gi');
/** Zones that the parser passes over, and those whose letters stand for several. */
const UNCLEAR_ZONE =
  /\b(?:IST|BST|CST|AST)\b|\b(?:[Pp]acific|[Ee]astern|[Cc]entral|[Mm]ountain)\b|\b(?![AP]M\b)[A-Z]\w+ time\b|\b[A-Z]\w+\/[A-Z]\w+/;
const ALL_DIGITS = /\b(\d\d?)[/.-](\d\d?)\b/;

export function isoMomentsIn(text: string): Moment[] {
  return [...text.matchAll(ISO)].map(([, year, month, day, hour, minute, zone]) => ({
    year: Number(year),
    month: Number(month),
    day: Number(day),
    minuteOfDay: hour === undefined ? undefined : Number(hour) * 60 + Number(minute),
    offsetMinutes: zone === undefined ? undefined : offsetOf(zone),
  }));
}

function offsetOf(zone: string): number {
  if (zone === 'Z') return 0;
  return (zone.startsWith('-') ? -1 : 1) * (Number(zone.slice(1, 3)) * 60 + Number(zone.slice(-2)));
}

/** English words, counted from when they were said. "04/06" is read only if `dayFirst` says how. */
export async function spokenMomentsIn(text: string, saidAt: Date, dayFirst: boolean | undefined): Promise<Moment[]> {
  const { casual, GB } = await import('chrono-node/en');
  const prose = text.slice(0, limits.proseChars).replace(ISO, ' ').replace(DAY_RANGE, '$1-$2').replace(FROM_DAY, '');
  const results = (dayFirst ? GB : casual).parse(prose, { instant: saidAt, timezone: 0 }, { forwardDate: true });
  return results.flatMap(({ text: words, index, start, end }) => {
    const isZoneClear = !UNCLEAR_ZONE.test(prose.slice(index, index + words.length + 20));
    const [, first, second] = ALL_DIGITS.exec(words)?.map(Number) ?? [];
    const isAmbiguous = first && second && first !== second && first <= 12 && second <= 12 && !/[a-z]{3}/i.test(words);
    if (isAmbiguous && dayFirst === undefined) return [];
    return (end ? [start, end] : [start])
      .filter((part) => part.isCertain('day') || part.isCertain('weekday'))
      .flatMap((part) => {
        const year = Number(part.get('year'));
        const hasTime = part.isCertain('hour') && isZoneClear;
        const moment = {
          month: Number(part.get('month')),
          day: Number(part.get('day')),
          minuteOfDay: hasTime ? Number(part.get('hour')) * 60 + Number(part.get('minute')) : undefined,
          offsetMinutes: hasTime && part.isCertain('timezoneOffset') ? Number(part.get('timezoneOffset')) : undefined,
        };
        // "4 June" may be the last one or the next.
        const years = part.isCertain('year') || !part.isCertain('day') ? [year] : [year - 1, year];
        return years.map((candidate) => ({ ...moment, year: candidate }));
      });
  });
}

/** A time of day has to have been stated too. One with a zone supports only the same instant, and one without, the same clock. */
export function supports(stated: Moment, used: Moment): boolean {
  if (stated.offsetMinutes !== undefined && used.minuteOfDay !== undefined) {
    return used.offsetMinutes !== undefined && instant(stated) === instant(used);
  }
  const isSameDay = stated.year === used.year && stated.month === used.month && stated.day === used.day;
  return isSameDay && (used.minuteOfDay === undefined || used.minuteOfDay === stated.minuteOfDay);
}

function instant({ year, month, day, minuteOfDay = 0, offsetMinutes = 0 }: Moment): number {
  return Date.UTC(year, month - 1, day, 0, minuteOfDay - offsetMinutes);
}
