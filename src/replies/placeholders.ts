// Takes what differs from run to run out of a request and its reply, and puts another run's values back into the reply.
// An id is renamed and not dropped: two requests match only if the same ids recur in the same places. Whatever may carry
// meaning, such as an amount, a word or a fixed date, stays. A value too many would replay a wrong reply, and one too few
// only misses.
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';
import { REDACTED, redactText } from '../values/secrets.ts';

export interface Surroundings {
  /** By name: the run's own tokens, and what `setup` returned. */
  values: Record<string, string | number>;
  /** Names that hold an id, though they do not say so. */
  idFields?: readonly string[];
  startedAt: Date;
  now: Date;
}

const ID_NAME = /^(?:(.+)_)?(?:uu)?ids?$|^(.*[a-z\d])(?:Id|ID|Uuid)s?$|^ID$/;
/** A field with one value or a list of them, also in JSON that is quoted within JSON. */
const FIELD = /"(\w+)\\*": ?(\[[^[\]{}]*\]|\\*"[^"\\]*|\d+(?![\d.]))/g;
const ONE_WORD = /^\w[\w.@:/+=-]*$/;
const DIGITS = /^\d+$/;
const DAY = /^\d{4}-\d\d-\d\d/;
/** From this length on, a value is not met by chance inside a word. */
const UNMISTAKABLE_CHARS = 12;
/** From this many digits on, an id is known in a sentence with no word to announce it. */
const UNMISTAKABLE_DIGITS = 4;
const SHORTEST_SECRET = 4;
/** A regular expression cannot hold a word of twice this length. */
const LONGEST_VALUE = 16_000;

const START = String.raw`(?:(?<![A-Za-z\d])|(?<=\\[nrt]))`;
const FORMS = [
  String.raw`(?<uuid>[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12})`,
  String.raw`${START}(?<day>\d{4}-\d\d-\d\d)(?<time>[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?`,
  // As a memory's entry and the guard `fresh` give it, for what is as young as the run.
  String.raw`(?<age>(?<="age\\*":\\*"|" is )[\d.]+(?:ms|s|m)(?=\\*",\\*"writtenAt| old))`,
  String.raw`${START}(?<![$€£¥]|\d\.)(?<number>\d+)(?![\w%]|\.\d)`,
];

/** For `setup`, which comes before the run, and for clocks that disagree. */
const SLACK_MS = 2 * MINUTE_MS;
const QUARTER_HOUR_MS = 15 * MINUTE_MS;

export class Placeholders {
  /** The request's texts, with placeholders. */
  readonly texts: string[];
  readonly #surroundings: Surroundings;
  /** What to look for, and what kind of thing it is. A name of its own stands in the place of a kind. */
  readonly #sought = new Map<string, { name: string } | { kind: string }>([['{{', { name: 'braces' }]]);
  /** Words that announce a number as an id, such as "order" once there is an `orderId`. */
  readonly #cues = new Set(['number', 'no', 'reference']);
  readonly #days = new Set<string>();
  /** Numbers that are an id in one place of the request, and something else in another. */
  readonly #ambiguous = new Set<string>();
  readonly #names = new Map([['{{', 'braces']]);
  readonly #values = new Map([['braces', '{{']]);
  readonly #counts = new Map<string, number>();
  readonly #pattern: RegExp;

  constructor(texts: string[], surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.#days.add(surroundings.startedAt.toISOString().slice(0, 10));
    for (const [name, value] of Object.entries(surroundings.values)) this.#noteValue(name, String(value));
    for (const text of texts) {
      for (const secret of secretsIn(text)) this.#seek(secret, { kind: 'secret' });
      for (const [, name = '', held = ''] of text.matchAll(FIELD)) this.#noteField(name, held);
    }
    const words = [...this.#sought.keys()].filter((value) => !DIGITS.test(value));
    this.#pattern = new RegExp([`(?<word>${patternOf(words)})`, ...FORMS].join('|'), 'g');
    this.texts = texts.map((text) => this.#replace(text, { inRequest: true }));
  }

  /** Of a reply. Only what the request holds is taken out, since nothing else could be put back. */
  takeOut(text: string): string {
    return this.#replace(text, { inRequest: false });
  }

  putBack(text: string): string {
    return text.replace(/\{\{([^{}]+)\}\}/g, (whole, name: string) => this.#values.get(name) ?? whole);
  }

  #noteValue(name: string, value: string): void {
    const [day] = DAY.exec(value) ?? [];
    if (day) this.#days.add(day);
    else if (this.#holdsId(name, value) || (looksRandom(value) && /[a-z]/i.test(value))) this.#seek(value, { name });
  }

  #noteField(name: string, held: string): void {
    const values = held.startsWith('[') ? held.slice(1, -1).split(',') : [held];
    for (const value of values.map((item) => item.replace(/^[\s\\"]+|[\s\\"]+$/g, '')))
      if (this.#holdsId(name, value)) this.#seek(value, { kind: 'id' });
  }

  #holdsId(name: string, value: string): boolean {
    const isListed = this.#surroundings.idFields?.includes(name) === true;
    const [isNamedSo, snake, camel] = ID_NAME.exec(name) ?? [];
    // "premium" is the id of a plan, and also tells the model what kind of plan it is.
    if (isListed ? value === '' : !isNamedSo || !looksRandom(value)) return false;
    this.#cues.add((snake ?? camel ?? name).toLowerCase());
    return true;
  }

  #seek(value: string, what: { name: string } | { kind: string }): void {
    if (!this.#sought.has(value) && value.length <= LONGEST_VALUE) this.#sought.set(value, what);
  }

  #replace(text: string, { inRequest }: { inRequest: boolean }): string {
    let [result, from] = ['', 0];
    for (const { 0: found, index, groups = {} } of text.matchAll(this.#pattern)) {
      const before = text.slice(Math.max(0, index - 200), index);
      result +=
        text.slice(from, index) +
        (inRequest ? this.#inRequest(found, groups, before) : this.#inReply(found, groups, before));
      from = index + found.length;
    }
    return result + text.slice(from);
  }

  #inRequest(found: string, { word, uuid, day, time, age }: Groups, before: string): string {
    if (word ?? uuid) return this.#named(found);
    if (age) return `{{${this.#next('age', found)}}}`;
    if (day) return this.#moment(day, time);
    if (this.#isId(found, before)) return this.#named(found);
    this.#ambiguous.add(found);
    const sinceEpochMs = { 10: Number(found) * SECOND_MS, 13: Number(found) }[found.length];
    const isNow = sinceEpochMs !== undefined && this.#isDuringRun(sinceEpochMs);
    return isNow ? `{{${this.#next('time', found)}}}` : found;
  }

  #inReply(found: string, { day, time = '', number }: Groups, before: string): string {
    const isOtherNumber = number && this.#sought.has(found) && !this.#isId(found, before, this.#ambiguous.has(found));
    const name = isOtherNumber ? undefined : this.#names.get(found);
    if (name) return `{{${name}}}`;
    return day && this.#names.has(day) ? `{{${this.#names.get(day)}}}${time}` : found;
  }

  /** A counter passes through every small number, so an amount or a count will sooner or later equal an id. */
  #isId(number: string, before: string, needsCue = false): boolean {
    if (!this.#sought.has(number)) return false;
    const field = /"(\w+)\\*": ?(?:\[[^[\]{}]*|\\*")?$/.exec(before)?.[1];
    const cue = field ?? /(\w+)\W{1,3}$/.exec(before)?.[1] ?? '';
    if (ID_NAME.test(cue) || this.#cues.has(cue.toLowerCase()) || before.endsWith('#')) return true;
    return !field && !needsCue && number.length >= UNMISTAKABLE_DIGITS;
  }

  #named(value: string): string {
    const what = this.#sought.get(value) ?? { kind: 'id' };
    const name =
      this.#names.get(value) ?? ('name' in what ? this.#keep(what.name, value) : this.#next(what.kind, value));
    return `{{${name}}}`;
  }

  /** A moment that was read off the clock keeps its distance from the run: 10 days ago is not 40 days ago. */
  #moment(day: string, time = ''): string {
    const aheadMs = time ? this.#aheadOfClock(day + time) : undefined;
    if (aheadMs !== undefined) {
      // Each has a name of its own, since two of them are equal only by chance.
      const name = this.#next(`time${signed(aheadMs / MINUTE_MS, 'm')}`, day + time);
      this.#keep(`day of ${name}`, day);
      return `{{${name}}}`;
    }
    if (!this.#days.has(day)) return day + time;
    const days = Date.parse(day) / DAY_MS - Math.floor(this.#surroundings.startedAt.getTime() / DAY_MS);
    return `{{${this.#keep(`today${signed(days, 'd')}`, day)}}}${time}`;
  }

  /** What was added to the clock to make this moment, if that is nothing or a round span. */
  #aheadOfClock(moment: string): number | undefined {
    const ms = Date.parse(moment);
    if (this.#isDuringRun(ms)) return 0;
    // A fixed moment is most often on the minute.
    if (ms % MINUTE_MS === 0) return undefined;
    const offsetMs = ms - this.#surroundings.startedAt.getTime();
    const unitMs = Math.abs(offsetMs) < DAY_MS ? QUARTER_HOUR_MS : DAY_MS;
    const aheadMs = Math.floor((offsetMs + SLACK_MS) / unitMs) * unitMs;
    return this.#isDuringRun(ms - aheadMs) ? aheadMs : undefined;
  }

  #isDuringRun(ms: number): boolean {
    const { startedAt, now } = this.#surroundings;
    return ms >= startedAt.getTime() - SLACK_MS && ms <= now.getTime() + SLACK_MS;
  }

  #next(kind: string, value: string): string {
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    return this.#keep(`${kind} ${count}`, value);
  }

  #keep(name: string, value: string): string {
    this.#values.set(name, value);
    if (!this.#names.has(value)) this.#names.set(value, name);
    return name;
  }
}

type Groups = Partial<Record<'word' | 'uuid' | 'day' | 'time' | 'age' | 'number', string>>;

/** Not 0, which often means that there is none. */
function looksRandom(value: string): boolean {
  if (!ONE_WORD.test(value) || /^[\d.]+$/.test(value)) return DIGITS.test(value) && Number(value) > 0;
  return /\d/.test(value) || (value.length >= UNMISTAKABLE_CHARS && /[A-Z]{2}/.test(value) && /[a-z]/.test(value));
}

/** The short words share one look-behind. With one each, a list of a few thousand ids would block the worker for minutes. */
function patternOf(words: string[]): string {
  const escaped = (word: string): string =>
    word.replace(/\W/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const anyOf = (some: string[]): string => some.map(escaped).join('|') || '(?!)';
  const longestFirst = words.toSorted((a, b) => b.length - a.length);
  const isUnmistakable = (word: string): boolean => word === '{{' || word.length >= UNMISTAKABLE_CHARS;
  const short = longestFirst.filter((word) => !isUnmistakable(word));
  return String.raw`${anyOf(longestFirst.filter(isUnmistakable))}|${START}(?:${anyOf(short)})(?![A-Za-z\d])`;
}

function signed(amount: number, unit: string): string {
  return amount === 0 ? '' : `${amount > 0 ? '+' : ''}${amount}${unit}`;
}

/** What `redactText` would take out. As placeholders, they stay out of the recording, and a replay still shows a leak. */
function secretsIn(text: string): string[] {
  const [first = '', ...rest] = redactText(text).split(REDACTED);
  let from = first.length;
  return rest.flatMap((kept, index) => {
    const end = index === rest.length - 1 ? text.length - kept.length : text.indexOf(kept, from + 1);
    const secret = text.slice(from, Math.max(from, end));
    from = Math.max(from, end) + kept.length;
    return secret.length >= SHORTEST_SECRET && secret !== REDACTED ? [secret] : [];
  });
}
