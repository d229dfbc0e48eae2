// Many clients return a failure instead of throwing it. Where no `outputSchema` says what success looks like, this
// keeps the usual forms of a failure from passing for a receipt.
import { isRecord } from '../../src/values/json.ts';

const ERROR_TEXT = /^\s*(?:error\s*:|<!doctype html|<html)/i;

/** What says that the write failed, to follow "The receipt". Only the top level counts: records hold errors as data. */
export function signOfFailure(returned: unknown): string | undefined {
  if (returned instanceof Error) return 'is an Error';
  if (typeof returned === 'string') return ERROR_TEXT.test(returned) ? 'reads as an error' : signInJson(returned);
  if (!isRecord(returned)) return undefined;
  const status = ['status', 'statusCode'].find((key) => isErrorStatus(returned[key]));
  if (status) return `has the ${status} ${String(returned[status])}`;
  const flag = ['ok', 'success'].find((key) => returned[key] === false);
  if (flag) return `has "${flag}": false`;
  const field = ['error', 'errors', 'isError'].find((key) => isFilled(returned[key]));
  return field && `has "${field}"`;
}

function signInJson(text: string): string | undefined {
  try {
    return text.trimStart().startsWith('{') ? signOfFailure(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

/** Not "failed" or "declined", which may be the very state that the write was to set. */
function isErrorStatus(status: unknown): boolean {
  return status === 'error' || (typeof status === 'number' && status >= 400 && status < 600);
}

/** Beside a success, APIs put `error: null`, `errors: []` or `error: {}`. */
function isFilled(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || value instanceof Error) return Boolean(value);
  return Object.keys(value).length > 0;
}
