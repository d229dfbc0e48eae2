// Finds the numbers in a call that the model has made up.
import { isSameAmount } from './amounts.ts';
import type { Argument } from './arguments.ts';
import { fieldCalled, holdsMoney } from './field-names.ts';
import { type Figure, figuresIn, numberOf, supportsNumber, valuesFor } from './figures.ts';
import type { Reading } from './parts.ts';

export interface MadeUp {
  path: string;
  value: number;
  /** Set if it looks like a right number in the wrong unit. */
  hint?: string;
}

/** The arguments that need a source. Signs are not compared, since one system's refund is another's negative payment. */
export function numbersAmong(given: readonly Argument[]): (Argument & { number: number })[] {
  return given.flatMap((argument) => {
    const number = numberOf(argument) ?? 0;
    const isId = typeof argument.value === 'string' && fieldCalled(argument.key).isLabel && !holdsMoney(argument.path);
    const isExempt = argument.isListed || isId || isPieceOfDate(argument, number);
    return isExempt || [0, 1].includes(Math.abs(number)) ? [] : [{ ...argument, number }];
  });
}

/** A date is not judged as one string, so nor are its pieces: "tomorrow at 3pm" spells out none of them. */
function isPieceOfDate({ key, path }: Argument, number: number): boolean {
  const [least, most] = /year$/i.test(key) ? [1900, 2200] : [0, 59];
  return (
    fieldCalled(key).isCalendar && !holdsMoney(path) && Number.isInteger(number) && number >= least && number <= most
  );
}

/** Readings are oldest first. What an agent said counts once the user has answered it. */
export function madeUpAmong(given: readonly Argument[], readings: readonly Reading[]): MadeUp[] {
  const answered = readings.findLastIndex(({ source }) => source.kind === 'user');
  const heard = readings.filter(({ source }, index) => source.kind !== 'reply' || index < answered);
  let open = numbersAmong(given).filter((argument) => !(mayBeLabel(argument) && standsIn(heard, argument.number)));
  const hints = new Map<Argument, string>();
  for (const figure of open.length > 0 ? figuresIn(heard) : []) {
    open = open.filter((argument) => !supportsNumber(argument, argument.number, figure));
    if (open.length === 0) break;
    for (const argument of open) {
      const hint = isSameAmount(figure.value, argument.number) ? hintAt(argument, figure) : undefined;
      if (hint) hints.set(argument, hint);
    }
  }
  return open.map((argument) => ({ path: argument.path, value: argument.number, hint: hints.get(argument) }));
}

export function describeMadeUp({ path, value, hint }: MadeUp): string {
  return `${path} is ${value}, which nobody has named and no result holds.${hint ? ` ${hint}` : ''}`;
}

/** An id, a year or a code, for which its digits are enough. */
function mayBeLabel({ key, path, value, unit }: Argument): boolean {
  if (holdsMoney(path)) return false;
  if (fieldCalled(key).isLabel) return true;
  return typeof value === 'string' && /^\d+$/.test(value) && !unit.size && !fieldCalled(key).isCount;
}

function standsIn(readings: readonly Reading[], number: number): boolean {
  const digits = new RegExp(String.raw`(?<!\d)0*${String(Math.abs(number)).replace(/[.+]/g, '\\$&')}(?!\d)`);
  return readings.some(({ parts }) => parts().some(({ value }) => digits.test(String(value))));
}

/** In words that a very small model can act on. */
function hintAt(argument: Argument, figure: Figure): string | undefined {
  const { key, unit } = argument;
  const [right] = valuesFor(argument, figure).map((value) => Number(value.toPrecision(15)));
  if (right === undefined) {
    return figure.size && unit.currency
      ? `${key} is in ${unit.currency[0]}, and that amount is in another currency.`
      : undefined;
  }
  if (unit.size !== 'cents') return `${key} is not in cents, so ${figure.value} cents is ${right}.`;
  const code = figure.currency?.[0] ?? 'USD';
  return `${key} is in cents, so ${code === 'USD' ? `$${figure.value}` : `${figure.value} ${code}`} is ${right}.`;
}
