// Temporal reads the cron text. This check needs no server, and also refuses what Temporal would take in another sense.

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const DAYS = 'sun mon tue wed thu fri sat'.split(' ');
const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

interface Field {
  name: string;
  least: number;
  most: number;
  words?: string[];
}

const FIELDS: Field[] = [
  { name: 'minute', least: 0, most: 59 },
  { name: 'hour', least: 0, most: 23 },
  { name: 'day of the month', least: 1, most: 31 },
  { name: 'month', least: 1, most: 12, words: MONTHS },
  { name: 'day of the week', least: 0, most: 7, words: DAYS },
];

/** Undefined if it is good. */
export function whyNoCron(text: string): string | undefined {
  if (/^@(hourly|daily|weekly|monthly|yearly)$/.test(text)) return undefined;
  const given = text.trim().split(/\s+/);
  // Temporal takes a sixth field for the year, where others take the first for the second.
  if (given.length !== FIELDS.length) return `It needs five fields: ${FIELDS.map(({ name }) => name).join(', ')}.`;
  const values = FIELDS.map((field, index) => valuesOf(given[index] as string, field));
  const bad = values.findIndex((all) => all.length === 0);
  const field = FIELDS[bad];
  if (field) return `"${given[bad]}" is no ${field.name}, which runs from ${field.least} to ${field.most}.`;
  if (given[2] !== '*' && given[4] !== '*') {
    return 'It limits both the day of the month and of the week. Cron would fire on either, and Temporal only on both.';
  }
  const [, , days = [], months = []] = values;
  const exists = months.some((month) => Math.min(...days) <= (LONGEST_MONTHS[month - 1] as number));
  return exists ? undefined : 'That day never comes.';
}

/** None if any part of it is wrong. */
function valuesOf(text: string, { least, most, words = [] }: Field): number[] {
  const numberOf = (word: string): number => (/^\d+$/.test(word) ? Number(word) : least + words.indexOf(word));
  const values: number[] = [];
  for (const part of text.toLowerCase().split(',')) {
    const [whole, from, to, step] = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/([1-9]\d?))?$/.exec(part) ?? [];
    const first = from ? numberOf(from) : least;
    const last = to ? numberOf(to) : from && !step ? first : most;
    if (!whole || first < least || last < first || last > most) return [];
    for (let value = first; value <= last; value += Number(step ?? 1)) values.push(value);
  }
  return values;
}
