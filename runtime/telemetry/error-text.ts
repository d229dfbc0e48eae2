// What may be said of an error outside Postgres. Its own words may quote an argument, a result or a prompt.

import { type ErrorCode, errorCodes } from '../../src/errors/codes.ts';
import { BelayError, describeError, isRefused } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { redactText } from '../../src/values/secrets.ts';
import { driver } from '../store/database/driver.ts';

/** SQLSTATE classes whose messages quote values: data exceptions, and what a function raises. */
const QUOTES_DATA = /^(22|P0)/;

/** Users' code can throw a `BelayError` with any code. */
export function knownCode(code: string): ErrorCode {
  return Object.hasOwn(errorCodes, code) ? (code as ErrorCode) : 'call_failed';
}

/** One of a bounded set: Belay's code, an HTTP status, or the name of a class. Never throws. */
export function errorType(error: unknown): string {
  try {
    if (isRefused(error)) return 'refused';
    if (error instanceof BelayError) return knownCode(error.code);
    const { statusCode } = (error ?? {}) as { statusCode?: unknown };
    if (typeof statusCode === 'number' && /^[1-5]\d\d$/.test(`${statusCode}`)) return `${statusCode}`;
    return (error instanceof Error && error.constructor.name) || '_OTHER';
  } catch {
    return '_OTHER';
  }
}

export function logsErrorText(): boolean {
  return process.env.BELAY_LOG_ERROR_TEXT === '1';
}

/** Fields for a log line. The text is given only if its source is known to hold no user's data. */
export function errorFields(error: unknown): { error: string; stack?: string[] } {
  const isOutage = error instanceof BelayError && error.code === 'unavailable';
  const label = error instanceof driver().DatabaseError ? `SQLSTATE ${error.code}` : errorType(error);
  const text = logsErrorText() || isOutage || quotesNothing(error) ? describeError(error) : label;
  return { error: text, stack: isOutage ? undefined : framesOf(error) };
}

/** For work that calls no user's code, where only Postgres could quote data. */
export function serverErrorText(error: unknown): string {
  return error instanceof driver().DatabaseError ? errorFields(error).error : describeError(error);
}

function quotesNothing(error: unknown): boolean {
  if (error instanceof BelayError) return error.code === 'internal_error' && error.cause === undefined;
  return error instanceof driver().DatabaseError && !QUOTES_DATA.test(error.code ?? '');
}

/** A stack begins with the message, whose lines may look like frames. If the two do not match, none is trusted. */
export function framesOf(error: unknown): string[] | undefined {
  if (!(error instanceof Error) || typeof error.stack !== 'string') return undefined;
  const start = error.stack.indexOf(`${error.message}\n    at `);
  if (start < 0) return undefined;
  const frames = error.stack.slice(start + error.message.length).match(/(?<=^ {4}at ).+/gm) ?? [];
  return frames.slice(0, limits.loggedFrames).map(redactText);
}
