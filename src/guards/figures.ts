// Finds out whether a number has a source, and in which unit.
import { limits } from '../limits.ts';
import { isSameAmount, type Mention, mentionsIn, numbersIn } from './amounts.ts';
import type { Argument } from './arguments.ts';
import { mayBeSameCurrency } from './currencies.ts';
import { fieldCalled, holdsMoney, type Unit } from './field-names.ts';
import { inDigits } from './number-words.ts';
import { argumentsOf, isByPerson, type Part, type Reading, type Source } from './parts.ts';

/** A number as a source states it. */
export interface Figure extends Unit {
  value: number;
  isNegative?: boolean;
  /** It can be read in two ways, and this is one. */
  isUnsure?: boolean;
  /** What shows that it is no money: it counts or names something, has another unit, or stands beside marked money. */
  isNot?: 'count' | 'label' | 'measure' | 'marked';
  /** It stands in a field whose name does not say what it holds, so it is not converted. */
  isUnnamed?: boolean;
  /** What one of it is, if it is a length of time. */
  seconds?: number;
  /** It stands in a text, and not in a field. */
  isWritten?: boolean;
}

/** Names and addresses have few words in lower case. */
const SENTENCE = / \p{Ll}{1,30} \p{Ll}{1,30} \p{Ll}/u;

function figuresOf({ value, key, path, hasFigures, currency }: Part): Figure[] {
  if (!hasFigures) return [];
  const alone = typeof value === 'number' ? value : path || key ? plainNumber(value) : undefined;
  // The name of a tool, such as `getBalanceForAccount`, does not make its result a label.
  const isLabelled = path !== '' && fieldCalled(key).isLabel && !holdsMoney(path);
  if (alone !== undefined) {
    if (isLabelled) return [];
    const { unit, isCount, isHolder, seconds } = fieldCalled(key);
    const figure = { ...unit, value: Math.abs(alone), isNegative: alone < 0 };
    if (path === '') return [figure];
    if (isCount && !unit.size) return [{ ...figure, isNot: 'count', seconds }];
    const isUnnamed = !holdsMoney(path) && !isHolder && !currency && Number.isInteger(alone);
    return [{ ...figure, currency: unit.currency ?? currency, isUnnamed }];
  }
  const text = inDigits(String(value));
  const mentions = /\p{Nd}/u.test(text) ? mentionsIn(text) : [];
  const marksMoney = mentions.some((mention) => mention.isMoney);
  // The number in an address is no figure. One in a whole letter, under a name such as `email`, may be.
  const isName = isLabelled && !SENTENCE.test(String(value));
  return mentions.flatMap((mention) => (isName && !mention.isMoney ? [] : writtenFigures(mention, marksMoney)));
}

function writtenFigures(mention: Mention, marksMoney: boolean): Figure[] {
  const { value, orValue, isNegative, currency, unit, seconds } = mention;
  const isNot = whyNoMoney(mention, marksMoney);
  const size = mention.isMoney ? 'whole' : undefined;
  const values = orValue === undefined ? [value] : [value, orValue];
  // 20% may be asked for as 0.2.
  if (unit && /^%|^per/i.test(unit)) values.push(value / 100);
  return values.map((reading) => ({
    value: reading,
    isNegative,
    currency,
    size,
    isNot,
    seconds,
    isUnsure: orValue !== undefined,
    isWritten: true,
  }));
}

function whyNoMoney({ unit, isMoney, isLabel, counted }: Mention, marksMoney: boolean): Figure['isNot'] {
  if (unit) return 'measure';
  if (isMoney) return undefined;
  if (counted) return 'count';
  if (isLabel) return 'label';
  return marksMoney ? 'marked' : undefined;
}

/** A leading zero makes digits a code. */
function plainNumber(text: string): number | undefined {
  return /^-?(?:0|[1-9]\d{0,17})(?:\.\d{1,18})?$/.test(text.trim()) ? Number(text) : undefined;
}

/** An argument's number, also if it is given as text, such as "12.50" or "$12.50". */
export function numberOf({ value }: Pick<Argument, 'value'>): number | undefined {
  if (typeof value === 'number') return value;
  const isAmount = /^\D{0,5}\d[\d.,' ]{0,24}\D{0,8}$/.test(value);
  const [only] = isAmount ? numbersIn(value) : [];
  const written =
    only && (only.isMoney || /^-?[1-9][\d.,]*$/.test(value)) ? only.value * (only.isNegative ? -1 : 1) : undefined;
  return plainNumber(value) ?? written;
}

type Field = Pick<Argument, 'key' | 'path' | 'unit'>;

/** What a field may hold, on the word of this figure. */
export function valuesFor({ key, path, unit }: Field, figure: Figure): number[] {
  const { value, size, isNot, seconds } = figure;
  const field = fieldCalled(key);
  if (isNot) {
    if (unit.size || (holdsMoney(path) && isNot !== 'marked')) return [];
    // A `duration` with no unit is most often in minutes or seconds.
    const units = field.seconds ? [field.seconds] : /duration$/i.test(key) ? [60, 1] : [];
    return [value, ...(seconds ? units.map((each) => (value * seconds) / each) : [])];
  }
  if (!field.isCount && !mayBeSameCurrency(unit.currency, figure.currency)) return [];
  if (figure.isUnnamed && !size) return [value];
  const [inCents, inWhole] = [value * 100, value / 100];
  if (size === 'cents') return unit.size === 'cents' ? [value] : unit.size ? [inWhole] : [value, inWhole];
  if (unit.size === 'whole') return size || figure.isWritten ? [value] : [value, inWhole];
  if (size && unit.size) return [inCents];
  // "One of them" is no reason to pay 100.
  return (field.isCount && !unit.size) || (!size && value === 1) ? [value] : [value, inCents];
}

const CALCULATION = /calc|math|arithmetic|expr|formula/i;

/** All that the readings state, oldest first, less what they merely repeat of a model's own arguments. */
export function* figuresIn(
  readings: readonly Reading[],
  counts?: (reading: Reading, part: Part) => boolean,
): Generator<Figure> {
  const known = new Set<number>();
  const remember = (value: number): number => Math.round(value * 1e4);
  for (const reading of readings) {
    const { source, parts } = reading;
    const given = isByPerson(source) ? [] : numbersGivenTo(source);
    const isKnown = (value: number): boolean =>
      [value, value * 100, value / 100].some((same) => known.has(remember(same)));
    // A sum is as good as what went into it. One known term is enough, since "64 / 2" is how a half is worked out.
    if (isCalculation(source) && given.length > 0 && !given.some((value) => value > 1 && isKnown(value))) continue;
    const echoes = new Set(given.flatMap((value) => [value, value * 100, value / 100].map(remember)));
    for (const part of isByPerson(source) ? parts() : shownOf(parts())) {
      for (const figure of figuresOf(part)) {
        if (echoes.has(remember(figure.value)) && !isKnown(figure.value)) continue;
        known.add(remember(figure.value));
        if (counts?.(reading, part) ?? true) yield figure;
      }
    }
  }
}

/** No model is shown more of one field, or of one field in all the rows of a list. This bounds the work. */
function shownOf(parts: Part[]): Part[] {
  const spent = new Map<string, number>();
  return parts.flatMap((part) => {
    const { value, path } = part;
    const used = spent.get(path) ?? 0;
    const room = limits.shownResultChars[0] - used;
    if (!part.hasFigures || room <= 0) return [];
    const { length } = String(value);
    spent.set(path, used + length + 1);
    // Cut at a space, since half a number is another number.
    return length <= room
      ? part
      : { ...part, value: String(value).slice(0, Math.max(0, String(value).lastIndexOf(' ', room))) };
  });
}

function isCalculation(source: Source): boolean {
  return argumentsOf(source).some(
    ({ key, value }) =>
      typeof value === 'string' && CALCULATION.test(`${source.name} ${key}`) && /^[\d\s.,+*/()^%-]+$/.test(value),
  );
}

function numbersGivenTo(source: Source): number[] {
  return argumentsOf(source).flatMap(({ value, key, hasFigures }) => {
    if (!hasFigures || fieldCalled(key).isLabel) return [];
    if (typeof value === 'number') return [Math.abs(value)];
    // Spaced out, so that "120-56" is not taken for an id.
    return mentionsIn(inDigits(value).replace(/(?<=\d)[-/](?=\d)/g, ' ; ')).map((mention) => mention.value);
  });
}

export function supportsNumber(argument: Field, number: number, figure: Figure): boolean {
  return valuesFor(argument, figure).some((value) => isSameAmount(value, number));
}
