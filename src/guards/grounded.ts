import type { Evidence } from '../define/context.ts';
import { limits } from '../limits.ts';
import { valuesAt } from '../values/field-path.ts';
import { asText, type Json } from '../values/json.ts';
import { clip } from '../values/text.ts';
import { isSameAmount } from './amounts.ts';
import { type Argument, argumentsIn, isAmong } from './arguments.ts';
import { currencyCalled, mayBeSameCurrency } from './currencies.ts';
import { isoMomentsIn, type Moment, spokenMomentsIn, supports } from './dates.ts';
import { fieldCalled, holdsMoney } from './field-names.ts';
import { type Figure, figuresIn, numberOf } from './figures.ts';
import { naming } from './names.ts';
import { type Part, type Reading, readingOf } from './parts.ts';
import { type Consequence, checksOf, judged, type ReadyMadeGuard, resultOf, schemaOf } from './ready-made.ts';
import { describePlanted, Origins } from './targets.ts';

export interface GroundedOptions extends Consequence {
  /**
   * Fields, as dotted paths, that hold ids. An id must appear as a whole word, in any letter case, so `A100` is not
   * found in `A1001` or `A100-2`.
   */
  ids?: readonly string[];
  /** Fields that hold amounts. Forms such as `$1,200`, `1.200 €`, `5k` and `twenty dollars` are understood. */
  amounts?: readonly string[];
  /**
   * Fields that hold an ISO date, with or without a time. The source may be ISO or English, such as `4 June` or
   * `tomorrow`.
   */
  dates?: readonly string[];
  /**
   * The allowed sources: `'user'`, a tool, or a field such as `'getOrder.total'`. Free text in a result counts only if
   * you name its field or the tool is `trusted`. A reviewer always counts. Default: all.
   */
  from?: readonly string[];
  /**
   * What an amount in text is multiplied by to match the field. Default: 100 if the field's name or description says
   * cents, or else 1.
   */
  scale?: number;
  /**
   * The currency of the amounts. With `'EUR'`, `$50` is no source. Default: what the field's name or description says,
   * or a `currency` field beside it.
   */
  currency?: string;
  /** Whether `04/06` is 4 June. If you leave it out, such a date is no source. */
  dayFirst?: boolean;
}

const OPTIONS = ['ids', 'amounts', 'dates', 'from', 'scale', 'currency', 'dayFirst'];

/**
 * A guard that requires values to appear in what a person wrote or a tool returned. An agent's own words do not count.
 * By default it denies.
 */
export function grounded(options: GroundedOptions): ReadyMadeGuard {
  const checks = checksOf('grounded', options, OPTIONS);
  const { ids = [], amounts = [], dates = [], from, scale, dayFirst, otherwise = 'deny' } = options;
  checks.lists({ ids, amounts, dates, from });
  const fields = [...ids, ...amounts, ...dates];
  if (fields.length === 0) checks.fail('it needs a field in ids, amounts or dates.');
  if (!((scale ?? 1) > 0)) checks.fail('scale must be a number above 0.');
  if (options.currency !== undefined && !/^[A-Z]{3}$/.test(options.currency))
    checks.fail("currency must be a code such as 'EUR'.");
  const currency = options.currency && (currencyCalled(options.currency) ?? [options.currency]);

  const sources = from?.map((source) => ({ name: source.replace(/\..*/, ''), path: source.replace(/^[^.]*\.?/, '') }));
  const pathsIn = ({ name = 'user' }: Reading['source']): string[] =>
    sources?.filter((source) => source.name === name).map(({ path }) => path) ?? [''];
  const counts = ({ source }: Reading, part: Part): boolean =>
    source.kind === 'reviewer' || pathsIn(source).some((path) => path === '' || isAmong(part.path, [path]));
  /** Whoever names a field in `from` takes its word, even if it is free text. */
  function read(item: Evidence): Reading {
    const named = pathsIn(item).filter((path) => path !== '');
    const trust = (part: Part): Part =>
      part.key && named.includes(part.path) ? { ...part, names: 'all', hasFigures: true } : part;
    return readingOf(item, (parts) => parts.map(trust));
  }
  const where = from?.map((name) => (name === 'user' ? 'what the user wrote' : `a result of "${name}"`)).join(' or ');
  const missing = (field: string, value: Json): string =>
    `${field} is ${clip(JSON.stringify(value), 100)}, which is not in ${where ?? 'the input or in any result'}.`;

  async function problemWith(input: unknown, given: Argument[], evidence: Evidence[]): Promise<string | undefined> {
    const readings = evidence.map(read);
    const origins = new Origins(readings);
    for (const [field, value] of valuesIn(input, ids)) {
      const id = asText(value).trim();
      const origin = id.length > limits.idChars ? undefined : origins.of(id, keyOf(field), counts);
      if (origin !== 'vouched') return origin ? describePlanted({ ...origin, path: field }) : missing(field, value);
    }
    for (const [field, value] of valuesIn(input, amounts)) {
      const argument = given.find((candidate) => candidate.path === field && candidate.value === value);
      const unit = { ...argument?.unit, currency: currency || argument?.unit.currency };
      const number = argument ? numberOf(argument) : Number(value);
      if (number === undefined || !holdsAmount(figuresIn(readings, counts), { field, number, unit, scale }))
        return missing(field, value);
    }
    for (const [field, value] of valuesIn(input, dates)) {
      const texts = readings.map((reading) =>
        reading.parts().filter((part) => part.hasFigures && counts(reading, part)),
      );
      const said = evidence.map(({ at }, index) => ({
        at,
        text: texts[index]?.map((part) => part.value).join(' | ') ?? '',
      }));
      if (!(await holdsDate(said, value, dayFirst))) return missing(field, value);
    }
    return undefined;
  }

  const tools = sources?.map(({ name }) => name).filter((name) => name !== 'user');
  return naming<ReadyMadeGuard>({ fields, tools }, async (call) => {
    const input = judged(call, { scale });
    const given = amounts.length > 0 ? argumentsIn(input, schemaOf(call)) : [];
    const evidence = call.evidence.filter(({ kind }) => kind !== 'reply');
    return resultOf(await problemWith(input, given, evidence), otherwise);
  });
}

function keyOf(field: string): string {
  return field.replace(/.*\./, '');
}

function valuesIn(input: unknown, fields: readonly string[]): [field: string, value: Json][] {
  return fields.flatMap((field) => valuesAt(input, field).map((value): [string, Json] => [field, value]));
}

interface Amount {
  field: string;
  number: number;
  unit: Argument['unit'];
  scale?: number;
}

/** Stricter than the check that every action has: a figure has one reading, and its sign counts. */
function holdsAmount(
  figures: Iterable<Figure>,
  { field, number, unit, scale = unit.size === 'cents' ? 100 : 1 }: Amount,
): boolean {
  const takesCounts = !unit.size && fieldCalled(keyOf(field)).isCount;
  const isMoney = unit.size !== undefined || holdsMoney(field);
  for (const { value, size, currency, isWritten, isNegative = false, isUnsure, isNot } of figures) {
    const isOfItsKind = !isNot || (isNot === 'count' && (takesCounts || (!isWritten && !isMoney)));
    if (isUnsure || !isOfItsKind || isNegative !== number < 0 || !mayBeSameCurrency(currency, unit.currency)) continue;
    // A record's number is taken to be in the unit of the field, unless its name says otherwise.
    const factor = isWritten || size === 'whole' ? scale : size === 'cents' && unit.size === 'whole' ? 0.01 : 1;
    if (isSameAmount(value * factor, number)) return true;
  }
  return false;
}

async function holdsDate(said: { text: string; at: Date }[], value: Json, dayFirst?: boolean): Promise<boolean> {
  const [used] = isoMomentsIn(value instanceof Date ? value.toISOString() : asText(value));
  if (!used) return false;
  const isStated = (moments: Moment[]): boolean => moments.some((moment) => supports(moment, used));
  for (const { text, at } of said.toReversed()) {
    if (isStated(isoMomentsIn(text)) || isStated(await spokenMomentsIn(text, at, dayFirst))) return true;
  }
  return false;
}
