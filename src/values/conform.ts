// Holds a value to one of the users' schemas, so that nothing in it is dropped, made up or rounded.
import type { z } from 'zod';
import { roundingIn } from './exact-numbers.ts';
import { isRecord, type Json } from './json.ts';
import { unlistedFields, withoutIdleNulls } from './listed-fields.ts';
import { type Checked, check, problemOf } from './schema.ts';
import { shownSchemaOf, strict, traitsOf, unrounding } from './zod-parts.ts';

export interface Arguments {
  /** As they were written, without the nulls that stand for a field left out. */
  written: Json;
  /** What the schema made of them. */
  value: unknown;
}

/** For what a model or a person writes, and for a write's input whoever made it. A field with no place is refused. */
export async function checkArguments(
  schema: z.ZodType | undefined,
  given: Json,
  root = '',
): Promise<Checked<Arguments>> {
  const rounding = roundingIn(JSON.stringify([given]));
  if (rounding) return { ok: false, problem: rounding };
  if (!schema) return { ok: true, value: { written: given, value: given } };
  const shown = shownSchemaOf(schema);
  const written = withoutIdleNulls(given, shown);
  const { lines, rest } = unlistedFields(written, traitsOf(schema).preprocesses ? {} : shown, root ? [root] : []);
  // A copy, since a transform may change what it is given.
  const checked = await check(strict(schema) as z.ZodType, structuredClone(rest), root, schema);
  if (checked.ok && lines.length === 0) return { ok: true, value: { written, value: checked.value } };
  return { ok: false, problem: problemOf(checked.ok ? lines : [...lines, checked.problem]) };
}

/** For what code gives: a result, a snapshot, a run's input or a message. Its schema picks the fields that it wants. */
export function checkValue(schema: z.ZodType | undefined, given: unknown, root = ''): Promise<Checked<unknown>> {
  if (!schema) return check(schema, given);
  const value = holdsNull(given) ? withoutIdleNulls(given, shownSchemaOf(schema)) : given;
  return check(unrounding(schema) as z.ZodType, value, root, schema);
}

function holdsNull(value: unknown): boolean {
  const reached = new Set([value]);
  for (const item of reached) {
    if (item === null) return true;
    if (Array.isArray(item) || (isRecord(item) && !ArrayBuffer.isView(item)))
      for (const inner of Object.values(item)) reached.add(inner);
  }
  return false;
}
