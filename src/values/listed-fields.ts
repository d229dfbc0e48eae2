// Reads a value beside the JSON Schema that its sender was shown. So this works alike for zod, MCP and the AI SDK.
import { z } from 'zod';
import { limits } from '../limits.ts';
import { isPlainRecord, isRecord, type Json } from './json.ts';
import { type JsonSchema, referredTo } from './schema.ts';
import { clip, suggest } from './text.ts';

/** Models write null for a field that they mean to leave out. It stays where the schema takes null. */
export function withoutIdleNulls<Value>(value: Value, root: JsonSchema): Value {
  return mapObjects(value, root, (object, shapes) => {
    const isIdle = (key: string): boolean =>
      shapes.some((shape) => lists(shape, key) && ![shape.required].flat().includes(key)) &&
      !shapesOf(fieldSchemas(shapes, key), root).some(takesNull);
    return Object.fromEntries(Object.entries(object).filter(([key, item]) => item !== null || !isIdle(key)));
  }) as Value;
}

/** Fills in the defaults that the schema shows. */
export function withDefaults(value: Json, root: JsonSchema): Json {
  return mapObjects(value, root, (object, shapes) => {
    const fitting = shapes.filter((shape) => shape.properties && Object.keys(object).every((key) => fits(shape, key)));
    const missing = Object.entries(fitting[0]?.properties ?? {}).flatMap(([key, field]) =>
      isRecord(field) && 'default' in field && !Object.hasOwn(object, key) ? [[key, field.default]] : [],
    );
    return { ...object, ...Object.fromEntries(missing) };

    function fits(shape: JsonSchema, key: string): boolean {
      const field = shape.properties?.[key];
      return isRecord(field) ? !('const' in field) || field.const === object[key] : isOpen(shape, true);
    }
  }) as Json;
}

/**
 * A line for each field, at any depth, that no alternative of the schema has a place for, and the value without those.
 * `among`: the only names that get a line.
 */
export function unlistedFields(
  value: unknown,
  root: JsonSchema,
  prefix: string[],
  among?: Set<string>,
): { lines: string[]; rest: unknown } {
  const lines: string[] = [];
  const rest = mapObjects(value, root, (object, shapes, path) => {
    if (shapes.some((shape) => isOpen(shape, path.length === 0))) return object;
    const names = [...new Set(shapes.flatMap(({ properties = {} }) => Object.keys(properties)))];
    for (const key of Object.keys(object).filter((name) => !names.includes(name) && (among?.has(name) ?? true))) {
      lines.push(`${z.core.toDotPath([...prefix, ...path, clip(key, 64)])}: ${noSuchField(key, names)}`);
    }
    return Object.fromEntries(Object.entries(object).filter(([key]) => names.includes(key)));
  });
  return { lines, rest };
}

export function noSuchField(key: string, names: string[]): string {
  const bare = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');
  // "refund_amount" is far from "amount" by edit distance, yet it is how models misname a field.
  const [akin] = names
    .filter((name) => bare(key).includes(bare(name)) || bare(name).includes(bare(key)))
    .filter((name) => Math.min(name.length, key.length) > 1)
    .sort((a, b) => Math.abs(a.length - key.length) - Math.abs(b.length - key.length));
  const hint = akin ? `Did you mean "${akin}"?` : suggest(key, names);
  return `there is no such field (${hint.replace(/^./, (first) => first.toLowerCase()).replace(/\.$/, '')})`;
}

type Fields = Record<string, unknown>;
type Visit = (object: Fields, shapes: JsonSchema[], path: PropertyKey[]) => Fields;

/** Passes each object that the schema describes through `visit`, outermost first. */
function mapObjects(value: unknown, root: JsonSchema, visit: Visit): unknown {
  function walk(item: unknown, schemas: unknown[], path: PropertyKey[]): unknown {
    const isList = Array.isArray(item);
    if (!(isList || isPlainRecord(item)) || path.length > limits.jsonDepth) return item;
    const shapes = shapesOf(schemas, root).filter((shape) => allows(shape, isList ? 'array' : 'object'));
    if (shapes.length === 0) return item;
    if (isList) return item.map((inner, at) => walk(inner, itemSchemas(shapes, at), [...path, at]));
    const fields = Object.entries(visit(item, shapes, path));
    return Object.fromEntries(
      fields.map(([key, inner]) => [key, walk(inner, fieldSchemas(shapes, key), [...path, key])]),
    );
  }
  return walk(value, [root], []);
}

/** Every schema that may have a say about one value, through references and combinations. */
function shapesOf(schemas: unknown[], root: JsonSchema): JsonSchema[] {
  const reached = new Set(schemas);
  const shapes: JsonSchema[] = [];
  for (const schema of reached) {
    if (schema === true) shapes.push({});
    if (!isRecord(schema)) continue;
    const { $ref, anyOf, oneOf, allOf, then, else: otherwise, dependentSchemas, dependencies } = schema;
    const dependent = [dependentSchemas, dependencies].filter(isRecord).flatMap(Object.values).filter(isRecord);
    const referred = $ref === undefined ? undefined : (referredTo(root, $ref) ?? true);
    const inner = [referred, anyOf, oneOf, allOf, then, otherwise, dependent]
      .flat()
      .filter((part) => part !== undefined);
    for (const part of inner) reached.add(part);
    if (inner.length === 0 || OWN_SAY.some((keyword) => keyword in schema)) shapes.push(schema);
  }
  return shapes;
}

const OPENERS = ['additionalProperties', 'unevaluatedProperties', 'patternProperties'];
const OWN_SAY = ['properties', 'items', 'nullable', ...OPENERS];

function allows({ type, enum: choices, const: only }: JsonSchema, wanted: 'array' | 'object'): boolean {
  return type === undefined ? choices === undefined && only === undefined : [type].flat().includes(wanted);
}

function takesNull(shape: JsonSchema): boolean {
  if (shape.nullable === true) return true;
  if ('const' in shape) return shape.const === null;
  if (Array.isArray(shape.enum)) return shape.enum.includes(null);
  return shape.type === undefined || [shape.type].flat().includes('null');
}

function lists({ properties = {} }: JsonSchema, key: string): boolean {
  return Object.hasOwn(properties, key);
}

/** It says so, or lists no fields. At the root, an empty list is a tool that takes nothing. */
function isOpen(shape: JsonSchema, isRoot: boolean): boolean {
  if (OPENERS.some((keyword) => shape[keyword])) return true;
  if (shape.additionalProperties === false) return false;
  // An alternative that only says which fields are required adds none.
  if (!shape.properties) return shape.type !== undefined || !shape.required;
  return !isRoot && Object.keys(shape.properties).length === 0;
}

function fieldSchemas(shapes: JsonSchema[], key: string): unknown[] {
  return shapes.flatMap((shape) => {
    if (lists(shape, key)) return [shape.properties?.[key]];
    if (!isOpen(shape, false)) return [];
    return [(!shape.patternProperties && shape.additionalProperties) || true];
  });
}

function itemSchemas(shapes: JsonSchema[], index: number): unknown[] {
  return shapes.map(({ prefixItems, items, additionalItems }): unknown => {
    if (Array.isArray(prefixItems)) return prefixItems[index] ?? items ?? true;
    return (Array.isArray(items) ? (items[index] ?? additionalItems) : items) ?? true;
  });
}
