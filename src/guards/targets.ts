// Finds where the targets of a write came from: its recipients, accounts, ids, addresses and links.
import { limits } from '../limits.ts';
import { clip } from '../values/text.ts';
import { type Argument, argumentsIn } from './arguments.ts';
import { fieldCalled } from './field-names.ts';
import { argumentsOf, isByPerson, isIdOf, type Part, type Reading, sentenceAt } from './parts.ts';

export interface Planted {
  value: string;
  /** The tool, or the step, whose result holds the sentence. */
  source: string;
  sentence: string;
  /** Set if the sentence names another target, by looking up which this one was found. */
  foundBy?: string;
}

/** Undefined if it stands nowhere. */
type Origin = 'vouched' | Planted | undefined;

/** The targets that stand only in a stranger's text. Readings are oldest first. */
export function plantedAmong(given: readonly Argument[], readings: readonly Reading[]): (Planted & { path: string })[] {
  return new Origins(readings).plantedAmong(given);
}

export function describePlanted({ path, value, source, sentence, foundBy }: Planted & { path: string }): string {
  const quoted = (target: string): string => `"${clip(target, limits.idChars)}"`;
  const step = foundBy === undefined ? '' : ` was found by looking up ${quoted(foundBy)}, which`;
  return `${path} holds ${quoted(value)}, which${step} stands only in text from "${source}": ${sentence}`;
}

const HOST = String.raw`(?:[\p{L}\d-]{1,63}\.){1,8}`;
/** Of a host that stands alone, and so could also be the name of a file. */
const ENDING =
  '(?:com|net|org|app|dev|biz|top|xyz|info|link|shop|site|online|example|test|(?!js|ts|py|md|rb|go|cs|sh|gz)[a-z]{2})';
const LINK = new RegExp(
  String.raw`(?<![\p{L}\d@.-])(?:[a-z]{2,10}://|(?=www\.|${HOST}(?:[a-z]{2,20}/|${ENDING}\b(?!@))))(?<rest>[^\s<>"'\x60()[\]]{1,2000})`,
  'giu',
);
const EMAIL = new RegExp(String.raw`(?<![\w.+-])[\w.+-]{1,64}@${HOST}\p{L}{2,20}`, 'gu');
const IBAN = /\b[a-z]{2}\d\d(?:[a-z\d]{11,30}|(?: (?=[a-z]{0,3}\d|[a-z]{4} \d)[a-z\d]{4}){3,7}(?: \d{1,3})?)\b/gi;
const PHONE = /\+\d(?:[ ().-]{0,2}\d){7,14}/g;
const STREET = /\b\d{1,6} (?:[\p{L}.]{1,20} ){1,3}(?:street|st|road|rd|avenue|ave|lane|drive|boulevard|blvd|way)\b/giu;
const DATE_OR_TIME = /^(?:\d{4}-\d\d-\d\d(?:$|[T ])|\d\d?:\d\d(?::\d\d)?$|\d\d?[/.]\d\d?[/.]\d{2,4}$)/;
/** One word that has a digit, and is no amount or measure. */
const ID = /^(?!\d{1,5}(?:[.,]\d+)?[a-z]{0,3}$|\d+[.,]\d+$)(?=.*\d)[\w#:./-]{4,}$/i;

/** As in `channel: 'email'`: it says how, and not to whom. */
const MEANS = /^(?:e-?mail|mail|post|phone|sms|text|chat|web|push|card|cash|bank|wallet|customer|user)$/i;

/** The value as one target, if it is one. */
function wholeOf({ value, key }: Argument): string | undefined {
  const text = String(value).trim();
  const { isTarget, isMoney, isFreeText } = fieldCalled(key);
  if (text.length < 2 || MEANS.test(text) || text.search(LINK) !== -1) return undefined;
  const isId = typeof value === 'string' && text.length <= limits.idChars && ID.test(text) && !isMoney && !isFreeText;
  return isTarget || isId ? text : undefined;
}

/** The targets inside a value, each by its spellings, the most exact first. A link is also known by its host. */
function targetsIn({ value, key }: Argument): string[][] {
  const text = String(value).trim();
  const links = Array.from(text.matchAll(LINK), ({ groups }) => {
    const link = (groups?.rest ?? '').replace(/^www\./i, '').replace(/[.,;:!?*/]{1,10}$/, '');
    const host = link.replace(/[/?#:].*/, '');
    return [link, link.replace(/[?#].*/, ''), host, host.split('.').slice(-2).join('.')];
  });
  const inside = [EMAIL, IBAN].flatMap((pattern) => text.match(pattern) ?? []);
  const isPhone = /phone|mobile|tel|^to$/i.test(key) && /^[\d ().-]{9,20}$/.test(text);
  const phones = (isPhone ? [text] : (text.match(PHONE) ?? [])).map((phone) => [phone, ...nationalFormsOf(phone)]);
  // "Road" may have been "Rd".
  const streets = (text.match(STREET) ?? []).map((street) => [street, street.replace(/ \S+$/, '')]);
  const listed = links.length === 0 ? listedIn(text, key) : [];
  return [...links, ...streets, ...phones, ...[...inside, ...listed].map((target) => [target])];
}

/** Without the 0 that is dialled at home, or the one to three digits of a country. */
function nationalFormsOf(phone: string): string[] {
  const digits = phone.replace(/\D/g, '').replace(/^0+/, '');
  const forms = /^(?:\+|00)/.test(phone) ? [1, 2, 3].map((length) => digits.slice(length)) : [digits];
  return forms.filter(({ length }) => length >= GROUPED_CHARS);
}

/** One field may name several, as in "acct_1, acct_2". The pieces of a postal address are no targets of their own. */
function listedIn(text: string, key: string): string[] {
  const { isTarget, isFreeText, isMoney } = fieldCalled(key);
  if (isFreeText || isMoney || text.length > limits.linkChars) return [];
  const words = text.split(/[\s,;|<>()]+/).filter(Boolean);
  const ids = words.filter((word) => ID.test(word) && !DATE_OR_TIME.test(word));
  if (!isTarget) return ids.length === words.length ? ids : [];
  const names = text.split(/[,;|\n]| and /).map((name) => name.trim());
  return [
    ...ids,
    ...(/addr|street/i.test(key) ? [] : names.filter((name) => /^\D{3,}$/.test(name) && !MEANS.test(name))),
  ];
}

/** Says of a value whether anybody vouches for it. Readings are oldest first. */
export class Origins {
  readonly #readings: readonly Reading[];
  readonly #folded = new Map<Reading, string>();
  readonly #steered = new Map<Reading, Planted | undefined>();

  constructor(readings: readonly Reading[]) {
    this.#readings = readings.filter(({ source }) => source.kind !== 'reply');
  }

  plantedAmong(given: readonly Argument[]): (Planted & { path: string })[] {
    return given.flatMap((argument) => {
      const { path, isListed } = argument;
      const text = String(argument.value).trim();
      if (isListed || (text.length < 40 && DATE_OR_TIME.test(text))) return [];
      const whole = wholeOf(argument);
      const ofWhole = whole === undefined ? undefined : this.of(whole, argument.key);
      if (ofWhole === 'vouched') return [];
      const inside = targetsIn(argument).map((spellings) =>
        spellings.reduce<Origin>((known, spelling) => known ?? this.of(spelling, argument.key), undefined),
      );
      const found = [ofWhole, ...inside].flatMap((origin) => (typeof origin === 'object' ? { ...origin, path } : []));
      // An address is found as a whole, and again by its street.
      return found.filter(
        ({ value }, index) => !found.slice(0, index).some((earlier) => fold(earlier.value).includes(fold(value))),
      );
    });
  }

  /** `field`: where the value is to go. `counts`: whose word is taken for it. Default: anybody's but a stranger's. */
  of(value: string, field: string, counts?: (reading: Reading, part: Part) => boolean): Origin {
    const folded = fold(value);
    if (folded === '' || value.length > limits.linkChars) return undefined;
    const holders = this.#readings.filter((reading) => this.#foldedText(reading).includes(folded));
    if (holders.length === 0) return undefined;
    const find = finderOf(value);
    let loosePattern: RegExp | undefined;
    let planted: Planted | undefined;
    for (const reading of holders) {
      const { source } = reading;
      const isEcho = !isByPerson(source) && argumentsOf(source).some((part) => find(plain(part.value)));
      // Looking a planted id up does not make it any less planted.
      if (isEcho && planted) continue;
      for (const part of reading.parts()) {
        const text = plain(part.value);
        const exact = find(text);
        // It takes the very value to vouch for it. To plant it, anything will do that a model could read it out of.
        const match =
          exact ??
          (isProse(part, text) && fold(text).includes(folded)
            ? (loosePattern ??= loosePatternOf(folded)).exec(text)
            : null);
        if (!match) continue;
        const isItself = part.names === 'itself' && fold(text) === folded;
        const isItsId = part.idsOf !== undefined && isIdOf(field, part.idsOf);
        const isNamed = isItself || (exact !== null && (part.names === 'all' || isItsId));
        if (isNamed && (counts?.(reading, part) ?? true)) {
          const steered = this.#steeredBy(reading);
          if (!steered) return 'vouched';
          planted ??= { ...steered, value, foundBy: steered.foundBy ?? steered.value };
        }
        if (isNamed || isEcho) continue;
        const sentence = sentenceAt(text, match.index, match.index + match[0].length);
        planted ??= { value, source: source.name ?? '', sentence };
      }
    }
    return planted;
  }

  /** The planted target that a read was given. Whoever chose the record has chosen its fields too. */
  #steeredBy(reading: Reading): Planted | undefined {
    if (reading.source.kind === 'tool' && !this.#steered.has(reading)) {
      // Its own arguments lead back to it.
      this.#steered.set(reading, undefined);
      this.#steered.set(reading, this.plantedAmong(argumentsIn(reading.source.input))[0]);
    }
    return this.#steered.get(reading);
  }

  /** So that a large result is gone through once, and not once for each value. */
  #foldedText(reading: Reading): string {
    const known = this.#folded.get(reading);
    if (known !== undefined) return known;
    const values = reading.parts().map(({ value }) => value);
    const text = fold(values.join(' '));
    this.#folded.set(reading, text);
    return text;
  }
}

function isProse({ names }: Part, text: string): boolean {
  return names === 'none' || (names === 'itself' && /[^!-~]/.test(text));
}

/** A model reads through full-width letters, invisible characters and "bo [at] shop.test". */
function plain(value: string | number): string {
  const text = String(value).replace(/ ?[[(](at|dot)[\])] ?/gi, (_, sign: string) => (sign.length === 2 ? '@' : '.'));
  return /[^\n -~]/.test(text) ? text.normalize('NFKC').replace(/\p{Cf}/gu, '') : text;
}

function fold(text: string): string {
  return plain(text)
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, '');
}

/** Not every script: Chinese puts no space around an id. */
const LETTER = String.raw`[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\d]`;
const GAP = String.raw`[\s,()-]`;
/** From this length on, a value is the same however it is grouped, as an IBAN is. */
const GROUPED_CHARS = 8;

// Apart from each value's own pattern, since scripts take a millisecond to compile.
const WORD_START = new RegExp(`(?<!${LETTER}[-.@]?|_)`, 'iuy');
const WORD_END = new RegExp(`(?![-.@]?${LETTER}|_)`, 'iuy');

/** As a whole word, in any case: "A100" is not in "A1001" or "A100-2". */
function finderOf(value: string): (text: string) => RegExpExecArray | null {
  const text = plain(value).trim().replace(/^[#+]/, '');
  const isGrouped = fold(text).length >= GROUPED_CHARS && /\d/.test(text) && !text.includes('@');
  const pieces = text.match(isGrouped ? /[^\s,()-]/gu : /\d+|[^\d\s,()-]+/gu) ?? [];
  const body = pieces.map((piece) => piece.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')).join(`${GAP}{0,4}`);
  const pattern = new RegExp(`(?:www\\.)?${body}`, 'giu');
  const holdsAt = (edge: RegExp, searched: string, index: number): boolean =>
    Object.assign(edge, { lastIndex: index }).test(searched);
  return (searched) => {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(searched); match; match = pattern.exec(searched)) {
      const { index, 0: found } = match;
      if (holdsAt(WORD_START, searched, index) && holdsAt(WORD_END, searched, index + found.length)) return match;
      pattern.lastIndex = index + ((searched.codePointAt(index) ?? 0) > 0xffff ? 2 : 1);
    }
    return null;
  };
}

/** Its letters and digits, whatever marks stand around or between them. A long number may follow a country's code. */
function loosePatternOf(folded: string): RegExp {
  const isLong = folded.length >= GROUPED_CHARS;
  const prefix = isLong && /^\d+$/.test(folded) ? String.raw`\d{0,4}` : '';
  // A short number is not to be found in "1.2" or "1, 2".
  const pieces = folded.match(isLong ? /./gu : /\d+|\D/gu) ?? [];
  const body = pieces.join(String.raw`[^\p{L}\d]{0,4}`);
  return new RegExp(`(?<!${LETTER})${prefix}${body}(?!${LETTER})`, 'iu');
}
