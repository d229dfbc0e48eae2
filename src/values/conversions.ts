// What a schema has converted, and the means to find it again among the parts of a value.
import { z } from 'zod';
import { callSchema, throwIfUnwanted } from '../callbacks/callback.ts';
import { fingerprint, isPlainRecord, toJson } from './json.ts';
import { type Kept, keepLoosely, restore } from './kept.ts';
import { type Schema, unrounding } from './zod-parts.ts';

export interface Conversion {
  /** The fingerprint of what a schema made. */
  to: string;
  /** What it was given. Left out if it filled in a default. */
  from?: Kept;
  /** The field that held it. */
  field: string;
  /** It counts under that name alone, since an equal value that was not converted stood beside it. */
  onlyThere?: true;
}

/** If it breaks a limit, that is for the real parse to say. The converted value might pass, and be converted again. */
export async function madeOf(schema: Schema, original: unknown): Promise<{ data: unknown } | undefined> {
  for (const skipChecks of [false, true]) {
    const context: z.core.ParseContextInternal<z.core.$ZodIssue> = { skipChecks };
    const parse = () => z.safeParseAsync(unrounding(schema), restore(keepLoosely(original, 'The value')), context);
    const result = await callSchema(schema, parse).catch(throwIfUnwanted);
    if (result?.success) return result;
  }
  return undefined;
}

/** The items of a list go by the name of its field. */
export type Part = [key: string | number, value: unknown, field: string];

export function entriesOf(value: unknown, field: string): Part[] {
  if (Array.isArray(value)) return value.map((item, index) => [index, item, field]);
  return isPlainRecord(value) ? Object.entries(value).map(([key, item]) => [key, item, key]) : [];
}

export function rebuilt(value: unknown, parts: Part[]): unknown {
  if (parts.every(([key, item]) => Object.is(item, Reflect.get(value as object, key)))) return value;
  if (Array.isArray(value)) return parts.map(([, item]) => item);
  return Object.fromEntries(parts.filter(([, item]) => item !== undefined));
}

export function* partsOf(value: unknown): Generator {
  yield value;
  for (const [, item] of entriesOf(value, '')) yield* partsOf(item);
}

export function idOf(value: unknown): string {
  return fingerprint(toJson(value, 'The value'));
}
