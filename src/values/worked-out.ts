// Code that is given 1250 cents and hands on 1050 probably means cents, yet a schema that takes dollars would make
// 105,000 of it. Nothing tells which is meant, so such a number is refused where it would be converted.
import { z } from 'zod';
import { type Conversion, entriesOf, idOf, madeOf, partsOf, rebuilt } from './conversions.ts';
import { leavesOf } from './field-path.ts';
import type { Json } from './json.ts';
import { fieldsCalled, type Schema, traitsOf } from './zod-parts.ts';

export interface WorkedOut {
  /** Code made these, and was not given them. */
  numbers: number[];
  /** The converted numbers that it was given, one of each field. */
  beside: ConvertedNumber[];
}

interface ConvertedNumber {
  field: string;
  /** Left out for a default. */
  from?: Json;
  to: number;
  /** What tells it from others: its field, and that of `from` if the transform has renamed it. */
  key: string;
}

class Written {
  readonly #value: number;

  constructor(value: number) {
    this.#value = value;
  }

  toJSON(): number {
    return this.#value;
  }

  valueOf(): number {
    return this.#value;
  }
}

/**
 * Says that a number is in the unit that the next schema takes, so that the schema's transform is to run on it. A route
 * or a step needs it only if it was given a number that the same transform had converted. Put the result straight into
 * the message: it becomes a plain number there.
 */
export function asWritten(value: number): number {
  return Number.isFinite(value) ? (new Written(value) as unknown as number) : value;
}

interface Given {
  json: Json;
  conversions?: Conversion[];
  workedOut?: WorkedOut;
}

/** Undefined if the code was given no converted number, or has made none of its own. */
export function workedOutIn(value: unknown, given: Given[]): WorkedOut | undefined {
  const converted = given.flatMap(({ json, conversions = [] }) => convertedNumbersIn(json, conversions));
  const beside = [...converted, ...given.flatMap(({ workedOut }) => workedOut?.beside ?? [])];
  if (beside.length === 0) return undefined;
  const originals = given.flatMap(({ conversions = [] }) => conversions.map(({ from }) => from?.json));
  // Nothing is nothing in any unit.
  const known = new Set(numbersIn([0, given.map(({ json }) => json), originals]));
  // A number from an object that was converted as a whole cannot be taken back by itself.
  for (const { field, key, to } of converted) if (key !== field) known.delete(to);
  return stillIn(value, [{ numbers: numbersIn(value).filter((number) => !known.has(number)), beside }]);
}

function convertedNumbersIn(json: Json, conversions: Conversion[]): ConvertedNumber[] {
  const byValue = new Map(conversions.map((one) => [one.to, one]));
  return (byValue.size > 0 ? [...partsOf(json)] : []).flatMap((part): ConvertedNumber[] => {
    const { field, from } = byValue.get(idOf(part)) ?? {};
    if (field === undefined) return [];
    if (typeof part === 'number') return [{ field, from: from?.json, to: part, key: field }];
    // Any number that has gone may be the one that a new number was made from.
    const gone = numbersOnlyIn(from?.json, part);
    return numbersOnlyIn(part, from?.json)
      .filter(([, to]) => !byValue.get(idOf(to))?.from)
      .flatMap(([name, to]) => gone.map(([old, number]) => ({ field: name, from: number, to, key: `${name}/${old}` })));
  });
}

/** One of each field. */
function numbersOnlyIn(value: unknown, other: unknown): [field: string, number: number][] {
  const others = new Set(numbersIn(other));
  const own = [...leavesOf(value)].flatMap(([leaf, key]): [string, number][] =>
    typeof leaf === 'number' && !others.has(leaf) ? [[key, leaf]] : [],
  );
  return [...new Map(own)];
}

/** Of what was worked out earlier, that which `value` holds. */
export function stillIn(value: unknown, earlier: WorkedOut[]): WorkedOut | undefined {
  const held = new Set(earlier.length > 0 ? numbersIn(value) : []);
  const numbers = [...new Set(earlier.flatMap((one) => one.numbers))].filter((number) => held.has(number));
  const byField = new Map(earlier.flatMap(({ beside }) => beside).map((one) => [one.key, one]));
  return numbers.length > 0 ? { numbers, beside: [...byField.values()] } : undefined;
}

type Path = (string | number)[];

/** Names a worked-out number that stands where the schema would repeat a conversion. `value`: as the schema takes it. */
export async function doubtAboutUnit(
  schema: Schema | undefined,
  value: unknown,
  workedOut: WorkedOut | undefined,
  root: string,
): Promise<string | undefined> {
  if (!schema || !workedOut || !traitsOf(schema).converts) return undefined;
  const asItIs = await madeOf(schema, value);
  for (const { path, number } of placesOf(value, new Set(workedOut.numbers))) {
    for (const { from, to, field } of workedOut.beside) {
      const countIn = (made?: { data: unknown }): number => numbersIn(made?.data).filter((one) => one === to).length;
      // A transform may rename or move a field, so it is asked by trial what it makes of this place.
      const converts = async (tried: unknown): Promise<boolean> =>
        countIn(await madeOf(schema, withPart(value, path, tried))) > countIn(asItIs);
      // One that leaves its own result alone, as rounding does, may run twice.
      if (!(await converts(from)) || (await converts(to))) continue;
      return (
        `${root}${z.core.toDotPath(['_', ...path]).slice(1)}: Code made ${number} while it held ${field || 'a value'} as ${to}, ` +
        'which a transform had converted, and the same transform would run again here. In a route or a step, hand on ' +
        'asWritten(number), in the unit that this schema takes. Or keep the transform in only one of the two schemas.'
      );
    }
  }
  return undefined;
}

/** Whether a model that copied the message into the schema's fields would have a worked-out number converted. */
export async function doubtAboutCopy(
  schemas: Schema[],
  message: unknown,
  workedOut: WorkedOut | undefined,
): Promise<string | undefined> {
  if (!workedOut) return undefined;
  for (const { path, number } of placesOf(message, new Set(workedOut.numbers))) {
    const name = path.findLast((key) => typeof key === 'string') ?? '';
    for (const field of schemas.flatMap((schema) => fieldsCalled(schema, name))) {
      const doubt = await doubtAboutUnit(field, number, workedOut, name);
      if (doubt) return doubt;
    }
  }
  return undefined;
}

/** Where the numbers stand. The items of a list that have the same fields share a schema, so one stands for all. */
function placesOf(value: unknown, numbers: Set<number>): { path: Path; number: number }[] {
  const places = new Map<string, { path: Path; number: number }>();
  function visit(item: unknown, path: Path, kind: string): void {
    if (typeof item === 'number' && numbers.has(item) && !places.has(kind)) places.set(kind, { path, number: item });
    const parts = entriesOf(item, '');
    const fields = Array.isArray(item) ? undefined : idOf(parts.map(([key]) => key));
    for (const [key, inner] of parts) {
      // A short list may be a tuple.
      const isAlike = Array.isArray(item) && item.length > LONGEST_TUPLE;
      visit(inner, [...path, key], `${kind}/${fields}/${isAlike ? '' : key}`);
    }
  }
  visit(value, [], '');
  return [...places.values()];
}

const LONGEST_TUPLE = 10;

function withPart(value: unknown, [key, ...rest]: Path, part: unknown): unknown {
  if (key === undefined) return part;
  return rebuilt(
    value,
    entriesOf(value, '').map(([at, item, field]) => [at, at === key ? withPart(item, rest, part) : item, field]),
  );
}

function numbersIn(value: unknown): number[] {
  return [...partsOf(value)].filter((part): part is number => Number.isFinite(part));
}
