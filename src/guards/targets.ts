// Finds where the targets of a write came from: its recipients, accounts, ids, addresses and links.
import { limits } from '../limits.ts';
import { clip } from '../values/text.ts';
import { type Argument, argumentsIn } from './arguments.ts';
import { fieldCalled } from './field-names.ts';
import { argumentsOf, isByPerson, type Part, type Reading, sentenceAt } from './parts.ts';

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

/** Each target by its spellings, the most exact first. A link is also known by its host, whatever is put after that. */
function targetsIn({ value, key, isListed }: Argument): string[][] {
  const text = String(value).trim();
  if (isListed || (text.length < 40 && DATE_OR_TIME.test(text))) return [];
  if (typeof value === 'number') return fieldCalled(key).isTarget && text.length > 1 ? [[text]] : [];
  const links = Array.from(text.matchAll(LINK), ({ groups }) => {
    const link = (groups?.rest ?? '').replace(/^www\./i, '').replace(/[.,;:!?*/]{1,10}$/, '');
    const host = link.replace(/[/?#:].*/, '');
    return [link, link.replace(/[?#].*/, ''), host, host.split('.').slice(-2).join('.')];
  });
  const inside = [EMAIL, IBAN, PHONE].flatMap((pattern) => text.match(pattern) ?? []);
  // "Road" may have been "Rd".
  const streets = (text.match(STREET) ?? []).map((street) => [street, street.replace(/ \S+$/, '')]);
  const isId = text.length <= limits.idChars && ID.test(text) && !fieldCalled(key).isMoney;
  const isWhole = links.length === 0 && text.length > 1 && (fieldCalled(key).isTarget || isId);
  return [...(isWhole ? [[text]] : []), ...links, ...streets, ...inside.map((target) => [target])];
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
      const found = targetsIn(argument).flatMap((spellings) => {
        const origin = spellings.reduce<Origin>((known, spelling) => known ?? this.of(spelling), undefined);
        return typeof origin === 'object' ? [{ ...origin, path: argument.path }] : [];
      });
      // An address is found as a whole, and again by its street.
      return found.filter(
        ({ value }, index) => !found.slice(0, index).some((earlier) => earlier.value.includes(value)),
      );
    });
  }

  /** `counts`: whose word is taken for it. Default: anybody's but a stranger's. */
  of(value: string, counts?: (reading: Reading, part: Part) => boolean): Origin {
    const folded = fold(value);
    if (folded === '' || value.length > limits.linkChars) return undefined;
    const holders = this.#readings.filter((reading) => this.#foldedText(reading).includes(folded));
    if (holders.length === 0) return undefined;
    const pattern = patternOf(value);
    let planted: Planted | undefined;
    for (const reading of holders) {
      const { source } = reading;
      const isEcho = !isByPerson(source) && argumentsOf(source).some((part) => pattern.test(plain(part.value)));
      // Looking a planted id up does not make it any less planted.
      if (isEcho && planted) continue;
      for (const part of reading.parts()) {
        const text = plain(part.value);
        const match = pattern.exec(text);
        if (!match) continue;
        const isNamed = part.names === 'all' || (part.names === 'itself' && fold(text) === folded);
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

/** A model reads through full-width letters and invisible characters. */
function plain(value: string | number): string {
  const text = String(value);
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

/** As a whole word, in any case: "A100" is not in "A1001" or "A100-2". */
function patternOf(value: string): RegExp {
  const text = plain(value).trim().replace(/^[#+]/, '');
  const isGrouped = fold(text).length >= GROUPED_CHARS && /\d/.test(text) && !text.includes('@');
  const pieces = text.match(isGrouped ? /[^\s,()-]/gu : /\d+|[^\d\s,()-]+/gu) ?? [];
  const body = pieces.map((piece) => piece.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')).join(`${GAP}{0,4}`);
  return new RegExp(`(?<!${LETTER}[-.@]?|_)(?:www\\.)?${body}(?![-.@]?${LETTER}|_)`, 'iu');
}
