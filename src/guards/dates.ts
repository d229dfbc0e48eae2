import { limits } from '../limits.ts';

/** As far as it was stated. */
export interface Moment {
  year: number;
  month: number;
  day: number;
  minuteOfDay?: number;
  offsetMinutes?: number;
  /** It is the time in some place, as in "3pm in Tokyo", whose offset is not known. */
  isLocal?: boolean;
}

const ISO =
  /(?<!\d)(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::\d\d(?:\.\d+)?)?(?: ?([AaPp])\.?[Mm]\b\.?)?(Z| ?(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?\b| (?:UTC|GMT)\b(?![+-]))?)?/g;
// The parser takes the 4 in "4 to 9 June" and in "from 4 June" for an hour. It reads "4-9 June" and "4 June" as days.
const DAY_AND_MONTH = String.raw`\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`;
const DAY_RANGE = new RegExp(String.raw`\b(\d\d?) (?:to|until|till|and) (${DAY_AND_MONTH})`, 'gi');
const FROM_DAY = new RegExp(String.raw`\bfrom (?=(?:\d\d?-)?${DAY_AND_MONTH})`, 'gi');
/** Zones that the parser passes over, and those whose letters stand for several. */
const UNCLEAR_ZONE = new RegExp(
  String.raw`\b(?:IST|BST|CST|AST)\b|\b(?:[Pp]acific|[Ee]astern|[Cc]entral|[Mm]ountain)\b|\b(?![AP]M\b)[A-Z]\w+ [Tt]ime\b|\b[A-Z]\w+/[A-Z]\w+`,
);
/** Right after a time, a zone that was not read with it. */
const ZONE_AFTER = /^[ ,(]{1,3}(?:[A-Z]{1,4}T\b|UTC|MSK|[ecmp][sd]t\b|ces?t\b|(?:[a-z]+ ){1,2}time\b)/;
const PLACE = /\b[Ii]n (?!Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\p{Lu}|\(\p{Lu}\p{Ll}/u;
const ALL_DIGITS = /\b(\d\d?)[/.-](\d\d?)\b/;

export function isoMomentsIn(text: string): Moment[] {
  return [...text.matchAll(ISO)].map(
    ({ 0: match, index, 1: year, 2: month, 3: day, 4: hour, 5: minute, 6: half, 7: zone }) => {
      const date = { year: Number(year), month: Number(month), day: Number(day) };
      const after = text.slice(index + match.length, index + match.length + 30).replace(/[|\n].*/s, '');
      if (hour === undefined || (!zone && (ZONE_AFTER.test(after) || UNCLEAR_ZONE.test(after)))) return date;
      const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour);
      const minuteOfDay = hours * 60 + Number(minute);
      return zone
        ? { ...date, minuteOfDay, offsetMinutes: offsetOf(zone) }
        : { ...date, minuteOfDay, isLocal: namesPlace(text, index, match) };
    },
  );
}

function offsetOf(zone: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(zone) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** Near these words, and in their sentence. */
function namesPlace(text: string, index: number, words: string): boolean {
  const before = text.slice(Math.max(0, index - 30), index).replace(/.*[.!?|\n]/s, '');
  const after = text.slice(index + words.length, index + words.length + 30).replace(/[.!?|\n].*/s, '');
  return PLACE.test(before + words + after) || UNCLEAR_ZONE.test(before);
}

/** English words, counted from when they were said. "04/06" is read only if `dayFirst` says how. */
export async function spokenMomentsIn(text: string, saidAt: Date, dayFirst: boolean | undefined): Promise<Moment[]> {
  const { casual, GB } = await import('chrono-node/en');
  const prose = text.slice(0, limits.proseChars).replace(ISO, ' ').replace(DAY_RANGE, '$1-$2').replace(FROM_DAY, '');
  const results = (dayFirst ? GB : casual).parse(prose, { instant: saidAt, timezone: 0 }, { forwardDate: true });
  return results.flatMap(({ text: words, index, start, end }) => {
    const after = prose.slice(index + words.length, index + words.length + 20);
    const isZoneClear = !UNCLEAR_ZONE.test(words + after) && !ZONE_AFTER.test(after);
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
          isLocal: namesPlace(prose, index, words),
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
  if (stated.isLocal && used.offsetMinutes !== undefined) return false;
  const isSameDay = stated.year === used.year && stated.month === used.month && stated.day === used.day;
  return isSameDay && (used.minuteOfDay === undefined || used.minuteOfDay === stated.minuteOfDay);
}

function instant({ year, month, day, minuteOfDay = 0, offsetMinutes = 0 }: Moment): number {
  return Date.UTC(year, month - 1, day, 0, minuteOfDay - offsetMinutes);
}
