import { unescape } from 'node:querystring';
import { z } from 'zod';
import { callSchema, throwIfUnwanted } from '../callbacks/callback.ts';
import { describeError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { isRecord } from './json.ts';
import { cleanText, clip } from './text.ts';

export type Checked<T> = { ok: true; value: T } | { ok: false; problem: string };

const ISSUES_SHOWN = 8;

/** Validates, and names each wrong field by its path under `root`. Without a schema, everything passes. */
export async function check<T = unknown>(
  schema: z.ZodType<T> | undefined,
  value: unknown,
  root = '',
  /** The user's own, if `schema` was derived from it. */
  declared?: z.ZodType,
): Promise<Checked<T>> {
  if (!schema) return { ok: true, value: value as T };
  let lines: string[];
  try {
    const result = await callSchema(declared ?? schema, () => schema.safeParseAsync(value));
    if (result.success) return { ok: true, value: result.data };
    lines = result.error.issues.map(({ path, message }) => {
      const field = z.core.toDotPath(root ? [root, ...path] : path);
      return field ? `${field}: ${message}` : message;
    });
  } catch (error) {
    throwIfUnwanted();
    lines = [`the schema threw: ${describeError(error)}`];
  }
  return { ok: false, problem: problemOf(lines) };
}

export function problemOf(lines: string[]): string {
  const more = lines.length > ISSUES_SHOWN ? ` (and ${lines.length - ISSUES_SHOWN} more)` : '';
  return clip(cleanText(lines.slice(0, ISSUES_SHOWN).join('; ')), limits.errorChars) + more;
}

export type JsonSchema = { type?: unknown; properties?: Record<string, unknown>; [keyword: string]: unknown };

/** Given an `id`, zod leaves a reference in the schema's place, which would hide its fields from whoever reads them. */
class MetadataWithoutIds extends z.core.$ZodRegistry<Record<string, unknown>> {
  override get(schema: z.core.$ZodType): Record<string, unknown> {
    const { id: _id, ...metadata } = z.globalRegistry.get(schema) ?? {};
    return metadata;
  }
}

/** JSON has no form for these, and a schema that said nothing would invite any value. */
const AS_TEXT: Record<string, JsonSchema> = {
  date: { type: 'string', description: 'An ISO 8601 date, with or without a time.' },
  bigint: { type: 'string', description: 'A whole number, as digits in quotes.' },
};

/** What a schema takes, which is what a model is shown, or what it gives. It has references only where it recurses. */
export function jsonSchemaOf(schema: z.ZodType, io: 'input' | 'output' = 'input'): JsonSchema {
  const { $schema: _dialect, ...shown } = z.toJSONSchema(schema, {
    io,
    target: 'draft-7',
    unrepresentable: 'any',
    metadata: new MetadataWithoutIds(),
    override({ zodSchema, jsonSchema }) {
      if (io === 'input') Object.assign(jsonSchema, { ...AS_TEXT[zodSchema._zod.def.type], ...jsonSchema });
    },
  });
  return withRootInPlace(shown);
}

/** What a `$ref` such as "#/definitions/Order" points to. */
export function referredTo(root: JsonSchema, ref: unknown): JsonSchema | undefined {
  if (typeof ref !== 'string' || !/^#(\/|$)/.test(ref)) return undefined;
  let found: unknown = root;
  for (const step of unescape(ref).split('/').slice(1)) {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    found = typeof found === 'object' && found !== null ? Reflect.get(found, key) : undefined;
  }
  return isRecord(found) ? found : undefined;
}

/** A recursive schema that has been described or refined comes out as a bare reference to its own definition. */
function withRootInPlace(root: JsonSchema): JsonSchema {
  const { $ref, allOf, ...beside } = root;
  const [only, ...others] = Array.isArray(allOf) ? (allOf as JsonSchema[]) : [{ $ref }];
  const target = root.type === undefined && others.length === 0 && referredTo(root, only?.$ref);
  return target ? { ...target, ...beside } : root;
}
