// Stores a value so that users' code gets back what it gave: a Date as a Date, and a Set as a Set.
import { isDeepStrictEqual } from 'node:util';
import { DevalueError, parse, stringify } from 'devalue';
import { BelayError } from '../errors/errors.ts';
import { isPlainRecord, type Json, toJson } from './json.ts';
import { cleanText } from './text.ts';

export interface Kept {
  /** What models, rules, reviewers and the API see. */
  json: Json;
  /** The whole value in the format of `devalue`, if JSON cannot hold it. Only `restore` reads it. */
  exact?: string | null;
}

/** Throws `result_invalid` for what cannot be restored, such as a function or an instance of a class. */
export function keep(value: unknown, label: string): Kept {
  try {
    return keptWith(REDUCERS, value, label);
  } catch (error) {
    if (!(error instanceof DevalueError)) throw error;
    const where = error.path ? ` at ${error.path.replace(/^\./, '')}` : '';
    throw new BelayError('result_invalid', `${label} holds ${kindOf(error.value)}${where}, which cannot be stored.`, {
      fix: 'Return plain objects and lists. They may hold dates, sets, maps, bigints and bytes.',
    });
  }
}

/** For a value that it is too late to refuse, such as a receipt. What cannot be restored comes back as its JSON. */
export function keepLoosely(value: unknown, label: string): Kept {
  const asJson = (item: unknown): unknown => isForeign(item) && [toJson(item, label)];
  try {
    return keptWith({ ...REDUCERS, asJson }, value, label);
  } catch (error) {
    if (error instanceof DevalueError) return { json: toJson(value, label) };
    throw error;
  }
}

/** A copy of its own each time. */
export function restore({ json, exact }: Kept): unknown {
  return exact ? parse(exact, REVIVERS) : structuredClone(json);
}

type Reducers = Record<string, (value: unknown) => unknown>;

/** Left to `devalue`, a Buffer would come back as a bare Uint8Array. */
const REDUCERS: Reducers = { Buffer: (value) => Buffer.isBuffer(value) && [value.toString('base64')] };
const REVIVERS = {
  Buffer: ([base64]: [string]): Buffer => Buffer.from(base64, 'base64'),
  asJson: ([json]: [Json]): Json => json,
};

function keptWith(reducers: Reducers, value: unknown, label: string): Kept {
  const json = toJson(value, label);
  return isDeepStrictEqual(json, value) ? { json } : { json, exact: cleanText(stringify(value, reducers)) };
}

const RESTORABLE = [Array, Date, Set, Map, RegExp, URL, Uint8Array];

function isForeign(value: unknown): boolean {
  if (typeof value === 'function' || typeof value === 'symbol') return true;
  if (typeof value !== 'object' || value === null) return false;
  return !isPlainRecord(value) && !RESTORABLE.some((type) => value instanceof type);
}

function kindOf(value: unknown): string {
  if (typeof value !== 'object') return `a ${typeof value}`;
  return isPlainRecord(value) ? 'a symbol or "__proto__" as a key' : `an instance of ${value?.constructor?.name}`;
}
