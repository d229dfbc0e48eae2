// A value on its way from step to step. Routes and steps are plain code that may move its parts anywhere, so what a
// schema has converted is known by value: if 1250 was made from 12.5, a schema that would make the same is given 12.5.
import type { z } from 'zod';
import { describeError } from '../errors/errors.ts';
import { checkValue } from './conform.ts';
import { type Conversion, entriesOf, idOf, madeOf, type Part, partsOf, rebuilt } from './conversions.ts';
import { fingerprint, isPlainRecord, type Json, toJson } from './json.ts';
import { type Kept, keepLoosely, restore } from './kept.ts';
import type { Checked } from './schema.ts';
import { doubtAboutUnit, stillIn, type WorkedOut, workedOutIn } from './worked-out.ts';
import { convertersIn, type Schema, schemasAt, traitsOf } from './zod-parts.ts';

/** What a value's JSON does not tell. It is stored beside it, and never shown. */
export interface Trail extends Pick<Kept, 'exact'> {
  conversions?: Conversion[];
  workedOut?: WorkedOut;
}

export interface Carried {
  json: Json;
  trail?: Trail;
}

/** A copy of its own each time. */
export function valueOf({ json, trail }: Carried): unknown {
  return restore({ json, exact: trail?.exact });
}

/** `sources`: the values from which this one was taken or put together. */
export function carry(value: unknown, label: string, sources: (Trail | undefined)[] = []): Carried {
  const { json, exact } = keepLoosely(value, label);
  const known = sources.flatMap((trail) => trail?.conversions ?? []);
  const held = new Set(known.length > 0 ? [...partsOf(json)].map(idOf) : []);
  const distinct = new Map(known.filter(({ to }) => held.has(to)).map((one) => [fingerprint(one), one]));
  const conversions = distinct.size > 0 ? [...distinct.values()] : undefined;
  const workedOut = stillIn(
    json,
    sources.flatMap((trail) => trail?.workedOut ?? []),
  );
  return exact || conversions || workedOut ? { json, trail: { exact, conversions, workedOut } } : { json };
}

/** What a route, a step or a workflow has made of the values that it was given. */
export function carryFromCode(value: unknown, label: string, given: Carried[]): Carried {
  const workedOut = workedOutIn(
    value,
    given.map(({ json, trail }) => ({ json, ...trail })),
  );
  return carry(value, label, [...given.map(({ trail }) => trail), { workedOut }]);
}

/** What a schema has made of `written`, with a note of each part that it changed. */
export function carryParsed(
  schema: Schema | undefined,
  { written, value }: { written: unknown; value: unknown },
  label: string,
  earlier?: Trail,
): Carried {
  return carry(value, label, [schema && { conversions: conversionsBetween(schema, written, value) }, earlier]);
}

/** Parses a value that may have been parsed before, by the same schema or by one that converts alike. */
export async function receive(
  schema: z.ZodType | undefined,
  carried: Carried,
  root: string,
): Promise<Checked<Carried>> {
  if (!schema) return { ok: true, value: carried };
  async function parse(value: unknown): Promise<Checked<Carried>> {
    const taken = await asTakenBy(schema, value, carried.trail);
    const doubt = await doubtAboutUnit(schema, taken, carried.trail?.workedOut, root);
    if (doubt) return { ok: false, problem: doubt };
    // A transform may change what it is given.
    const written = restore(keepLoosely(taken, root));
    const checked = await checkValue(schema, taken, root);
    if (!checked.ok) return checked;
    return { ok: true, value: carryParsed(schema, { written, value: checked.value }, root, carried.trail) };
  }
  try {
    const whole = await parse(valueOf(carried));
    if (whole.ok || !carried.trail?.exact) return whole;
    // A schema that is written for JSON takes a date as text.
    const plain = await parse(toJson(valueOf(carried), root, { spellsOutNaN: true }));
    return plain.ok ? plain : whole;
  } catch (error) {
    return { ok: false, problem: describeError(error) };
  }
}

export function holds(value: Json, part: Json): boolean {
  return [...partsOf(value)].map(idOf).includes(idOf(part));
}

/** The value as it was before any of its conversions. */
export function originalOf(carried: Carried): Json {
  return toJson(reverted(carried.json, '', lookUpIn(carried.trail)), 'The value');
}

/**
 * The value for a model that writes to these schemas. It may copy any part into any field, so each conversion is taken
 * back that some part of them would make again.
 */
export async function asShownFor(schemas: Schema[], { json, trail }: Carried): Promise<Json> {
  const converters = trail?.conversions ? schemas.flatMap(convertersIn) : [];
  if (converters.length === 0) return json;
  const conversions: Conversion[] = [];
  for (const one of trail?.conversions ?? []) {
    const made = await Promise.all(converters.map((schema) => madeOf(schema, one.from && restore(one.from))));
    if (made.some((result) => result && idOf(result.data) === one.to)) conversions.push(one);
  }
  return originalOf({ json, trail: { conversions } });
}

/** The value with those conversions taken back that the schema would make again. */
export async function asTakenBy(schema: Schema | undefined, value: unknown, trail?: Trail): Promise<unknown> {
  const find = lookUpIn(trail);
  async function take(schemas: Schema[], item: unknown, field: string): Promise<unknown> {
    const original = schemas.length > 0 ? reverted(item, field, find) : item;
    if (original === item) return item;
    for (const candidate of schemas) {
      const made = await madeOf(candidate, original);
      if (made && givesBack(made.data, item, field, find)) return original;
    }
    const parts: Part[] = [];
    for (const [key, inner, name] of entriesOf(item, field))
      parts.push([
        key,
        await take(
          schemas.flatMap((outer) => schemasAt(outer, key)),
          inner,
          name,
        ),
        name,
      ]);
    return rebuilt(item, parts);
  }
  return schema && trail?.conversions ? take([schema], value, '') : value;
}

type Find = (value: unknown, field: string) => Conversion | undefined;

function lookUpIn({ conversions = [] }: Trail = {}): Find {
  const byValue = new Map<string, Conversion[]>();
  for (const one of conversions) byValue.set(one.to, [...(byValue.get(one.to) ?? []), one]);
  return (value, field) => {
    const found = byValue.size > 0 && value !== undefined ? (byValue.get(idOf(value)) ?? []) : [];
    return found.find((one) => one.field === field) ?? found.find(({ onlyThere }) => !onlyThere);
  };
}

/** The very same value if no part of it is known. */
function reverted(value: unknown, field: string, find: Find): unknown {
  const known = find(value, field);
  if (known) return known.from && restore(known.from);
  const parts = entriesOf(value, field).map(([key, inner, name]): Part => [key, reverted(inner, name, find), name]);
  return rebuilt(value, parts);
}

/** Whether `made` has each known part of `value` in its place. */
function givesBack(made: unknown, value: unknown, field: string, find: Find): boolean {
  if (find(value, field)) return idOf(made) === idOf(value);
  return entriesOf(value, field).every(([key, inner, name]) =>
    givesBack(Reflect.get(Object(made), key), inner, name, find),
  );
}

function conversionsBetween(schema: Schema, given: unknown, parsed: unknown): Conversion[] {
  const { converts } = traitsOf(schema);
  const conversions: Conversion[] = [];
  const unchanged = new Set<unknown>();
  function note(from: unknown, to: unknown, field: string): void {
    const source = from === undefined ? { onlyThere: true as const } : { from: keepLoosely(from, 'The value') };
    conversions.push({ to: idOf(to), field, ...source });
  }
  function compare(from: unknown, to: unknown, field: string): void {
    // A default is in the form that its schema gives, so a transform would convert it like any other value.
    if (to === undefined || (from == null && !converts)) return;
    const areLists = Array.isArray(from) && Array.isArray(to) && from.length === to.length;
    const areObjects = isPlainRecord(from) && isPlainRecord(to);
    const hasOwnKey = (one: object, other: object): boolean => Object.keys(one).some((key) => !(key in other));
    if (areObjects && converts && hasOwnKey(from, to) && hasOwnKey(to, from)) note(from, to, field);
    if (areLists || areObjects) {
      for (const [key, inner, name] of entriesOf(to, field)) compare(Reflect.get(from as object, key), inner, name);
    } else if (Object.is(from, to) || (typeof from === 'string' && from.trim() === to)) unchanged.add(to);
    else note(from, to, field);
  }
  compare(given, parsed, '');
  const doubtful = new Set(conversions.length > 0 ? [...unchanged].map(idOf) : []);
  return conversions.map((one) => (doubtful.has(one.to) ? { ...one, onlyThere: true } : one));
}

const UNSHOWN = ['~trail', '~inputTrail', '~parsed', '~instructions'];

/** A stored record as the API shows it. */
export function withoutTrails<Stored>(record: Stored): Stored {
  return JSON.parse(JSON.stringify(record, (key, value: unknown) => (UNSHOWN.includes(key) ? undefined : value)));
}
