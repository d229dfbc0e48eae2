import { createHash } from 'node:crypto';
import { stringify as canonical } from 'safe-stable-stringify';
import { BelayError, describeError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { spellingOutNaN } from './exact-numbers.ts';
import { cleanText } from './text.ts';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * The form in which a value is stored and handed on, so that a first attempt and a retry see the same thing.
 * A set becomes a list, and a map an object, or a list of pairs unless its keys are text.
 * Throws `too_large` past the size or depth limit, and `result_invalid` for what JSON cannot hold.
 */
export function toJson(
  value: unknown,
  label: string,
  { spellsOutNaN = false, maxBytes = limits.valueBytes as number } = {},
): Json {
  const depths = new Map<unknown, number>();
  function replace(this: unknown, key: string, given: unknown): unknown {
    const item = spellsOutNaN ? spellingOutNaN.call(this, key, given) : given;
    if (typeof item === 'bigint') return item.toString();
    if (typeof item === 'string') return cleanText(item);
    if (typeof item !== 'object' || item === null) return item;
    const depth = (depths.get(this) ?? 0) + 1;
    if (depth > limits.jsonDepth) {
      throw new BelayError('too_large', `${label} is nested deeper than the limit of ${limits.jsonDepth} levels.`);
    }
    const cleaned = Array.isArray(item) ? item : asListOrObject(item);
    depths.set(cleaned, depth);
    return cleaned;
  }

  let text: string;
  try {
    text = JSON.stringify(value, replace) ?? 'null';
  } catch (error) {
    if (error instanceof BelayError) throw error;
    throw new BelayError('result_invalid', `${label} is not JSON: ${describeError(error)}`, {
      fix: 'Return plain data.',
    });
  }
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBytes) {
    throw new BelayError('too_large', `${label} is ${bytes} bytes, over the limit of ${maxBytes}.`);
  }
  return JSON.parse(text) as Json;
}

function asListOrObject(object: object): object {
  if (object instanceof Set) return [...object];
  if (!(object instanceof Map)) return withCleanKeys(object);
  const isNamed = [...object.keys()].every((key) => typeof key === 'string');
  return isNamed ? withCleanKeys(Object.fromEntries(object)) : [...object];
}

function withCleanKeys(object: object): object {
  if (Object.keys(object).every((key) => cleanText(key) === key)) return object;
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [cleanText(key), item]));
}

/** Equal for equal JSON, whatever the order of keys. */
export function fingerprint(value: unknown): string {
  return createHash('sha256')
    .update(canonical(value) ?? 'null')
    .digest('base64url');
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Of no class, so that its fields are all there is to it. */
export function isPlainRecord(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** Text as it is, and anything else as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}
