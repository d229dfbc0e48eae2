// Many clients return a failure instead of throwing it. Where no schema says what success looks like, this keeps
// the usual forms of a failure from passing for a receipt, or for an empty result.
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { BelayError } from '../../src/errors/errors.ts';
import { fieldCalled } from '../../src/guards/field-names.ts';
import { checkValue } from '../../src/values/conform.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { isPlainRecord, isRecord, parseJson } from '../../src/values/json.ts';

const ERROR_TEXT = /^\s*(?:error\s*:|<!doctype html|<html)/i;

/** Each state that tells of a failure, with the stem by which a write may ask for it. */
const FAILED_STATES = new Map([
  ['failed', /fail/i],
  ['failure', /fail/i],
  ['declined', /declin/i],
  ['denied', /deny|denied|denial/i],
  ['rejected', /reject/i],
  ['refused', /refus/i],
  ['unsuccessful', /unsuccessful/i],
]);

/** The action's name, and the first argument of its `execute`. */
export interface Asked {
  name: string;
  input: unknown;
}

/**
 * What says that the call failed, to follow "The receipt". Only the top level counts: records hold errors as data.
 * A read gives no `asked`, since a state such as "declined" then tells of the record and not of the call.
 */
export function signOfFailure(returned: unknown, asked?: Asked): string | undefined {
  if (returned instanceof Error) return 'is an Error';
  if (typeof returned === 'string') {
    if (ERROR_TEXT.test(returned)) return 'reads as an error';
    return returned.trimStart().startsWith('{') ? signOfFailure(parseJson(returned), asked) : undefined;
  }
  if (!isRecord(returned)) return undefined;
  const status = ['status', 'statusCode'].find((key) => isErrorStatus(returned[key]));
  if (status) return `has the ${status} ${String(returned[status])}`;
  const state = ['status', 'state', 'result', 'outcome'].find((key) => asked && isFailedState(returned[key], asked));
  if (state) return `has the ${state} ${String(returned[state])}`;
  const flag = ['ok', 'success'].find((key) => returned[key] === false);
  if (flag) return `has "${flag}": false`;
  const field = ['error', 'errors', 'isError'].find((key) => isFilled(returned[key]));
  return field && `has "${field}"`;
}

/** A schema whose fields are all optional takes `{ error }` for an empty result, and drops the one field that tells. */
export async function signMissedBy(schema: z.ZodType, returned: unknown, asked?: Asked): Promise<string | undefined> {
  const sign = isRecord(returned) && signOfFailure(returned, asked);
  if (!sign) return undefined;
  const [given, empty] = [await checkValue(schema, returned), await checkValue(schema, {})];
  if (!given.ok || !empty.ok || !isDeepStrictEqual(given.value, empty.value)) return undefined;
  const isKept = Object.keys(returned).some((key) => Object.hasOwn(Object(given.value), key));
  return isKept ? undefined : `${sign} and no field of its schema`;
}

/** What its schema makes of a read's result or a snapshot. Throws `result_invalid` if that is not what was asked for. */
export async function checkRead(schema: z.ZodType | undefined, returned: unknown, label: string): Promise<unknown> {
  const checked = await checkValue(schema, returned);
  if (!checked.ok) throw new BelayError('result_invalid', `${label} breaks its schema: ${checked.problem}.`);
  const sign = schema && (await signMissedBy(schema, returned));
  if (sign) throw new BelayError('result_invalid', `${label} ${sign}.`);
  return checked.value;
}

/** The fields in which APIs and database drivers return what a search has found. */
const MATCHES = ['data', 'items', 'results', 'records', 'rows'];

/** A look-up that hands on the whole answer of a search, or an empty body, has not found the write by that. */
export function showsNothing(returned: unknown): boolean {
  const parsed = typeof returned === 'string' ? parseJson(returned.trim() || '""') : undefined;
  const answer = parsed === undefined ? returned : parsed;
  const isEmpty = (value: unknown): boolean => !value || [[], {}].some((none) => isDeepStrictEqual(value, none));
  if (isRecord(answer) && !answer.id && MATCHES.some((key) => isDeepStrictEqual(answer[key], []))) return true;
  return isPlainRecord(answer) ? Object.values(answer).every(isEmpty) : isEmpty(answer);
}

/** "No such refund" and "Refund found" look alike to code. Only an id or JSON is a receipt that comes as text. */
export function isMessage(returned: unknown): boolean {
  if (typeof returned !== 'string' || parseJson(returned) !== undefined) return false;
  return /\s|^(?:no|none|not.?found|missing|unknown|undefined|error|timeout)\W*$/i.test(returned.trim());
}

function isErrorStatus(status: unknown): boolean {
  if (typeof status === 'string') return status.toLowerCase() === 'error';
  return typeof status === 'number' && status >= 400 && status < 600;
}

/** Unless it is the very state that the write was to set. A note that tells of a declined card asks for no state. */
function isFailedState(state: unknown, { name, input }: Asked): boolean {
  const stem = typeof state === 'string' && FAILED_STATES.get(state.toLowerCase());
  if (!stem) return false;
  const chosen = [...leavesOf(input)].flatMap(([leaf, field]) => {
    if (leaf === true) return field;
    return typeof leaf === 'string' && !/\s/.test(leaf) && !fieldCalled(field).isFreeText ? leaf : [];
  });
  // "rejectClaim" asks for it, and "retryFailedPayment" does not.
  const words = name.split(/[_-]|(?=[A-Z])/);
  return ![words[0], words.at(-1), ...chosen].some((word = '') => stem.test(word));
}

/** Beside a success, APIs put `error: null`, `errors: []` or `error: {}`. */
function isFilled(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || value instanceof Error) return Boolean(value);
  return Object.keys(value).length > 0;
}
