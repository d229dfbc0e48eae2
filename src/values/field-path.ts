// Fields are named by dotted paths, such as "flights.date". A list on the way stands for each of its items.
import { isRecord, type Json } from './json.ts';
import type { JsonSchema } from './schema.ts';
import { suggest } from './text.ts';

/** Every value at the path, leaving out nulls. */
export function valuesAt(value: unknown, path: string): Json[] {
  const items = (item: unknown): unknown[] => (Array.isArray(item) ? item.flatMap(items) : [item]);
  let found = items(value);
  for (const key of path.split('.')) {
    found = found.flatMap((item) => (isRecord(item) && Object.hasOwn(item, key) ? items(item[key]) : []));
  }
  return found.filter((item) => item != null) as Json[];
}

/** Every string, number and boolean, at any depth, with the key that it stands under. */
export function* leavesOf(value: unknown, key = ''): Generator<[leaf: string | number | boolean, key: string]> {
  if (Array.isArray(value)) for (const item of value) yield* leavesOf(item, key);
  else if (isRecord(value)) for (const [name, item] of Object.entries(value)) yield* leavesOf(item, name);
  else if (['string', 'number', 'boolean'].includes(typeof value)) yield [value as string, key];
}

/** Why no value of this schema has the path. Undefined if one can, or if the schema does not say. */
export function whyNoField(schema: JsonSchema, path: string): string | undefined {
  let shapes = objectShapes(schema);
  for (const key of path.split('.')) {
    if (shapes.some(isOpenEnded)) return undefined;
    const fields = shapes.flatMap(({ properties = {} }) => Object.entries(properties));
    const matching = fields.filter(([name]) => name === key);
    if (matching.length === 0) {
      return `There is no field "${key}". ${suggest(key, [...new Set(fields.map(([name]) => name))])}`;
    }
    shapes = matching.flatMap(([, field]) => objectShapes(field as JsonSchema));
  }
  return undefined;
}

/** The schemas that a value at these keys may have, with those of the unions and lists that hold them. */
export function fieldsAt(schema: JsonSchema, keys: readonly string[]): JsonSchema[] {
  let fields = [schema];
  for (const key of keys) {
    const shapes = fields.flatMap(objectShapes);
    fields = shapes
      .map(({ properties, additionalProperties }) => properties?.[key] ?? additionalProperties)
      .filter(isRecord);
  }
  return [...new Set([...fields, ...fields.flatMap(objectShapes)])];
}

/** At any depth. */
export function fieldNamesIn(schema: JsonSchema): string[] {
  const fields = objectShapes(schema).flatMap(({ properties = {} }) => Object.entries(properties));
  return fields.flatMap(([name, field]) => [name, ...fieldNamesIn(field as JsonSchema)]);
}

function objectShapes(schema: JsonSchema): JsonSchema[] {
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, schema.items].flat().filter(isRecord);
  return inner.length > 0 ? inner.flatMap(objectShapes) : [schema];
}

function isOpenEnded({ type, additionalProperties }: JsonSchema): boolean {
  return type === undefined || isRecord(additionalProperties);
}
