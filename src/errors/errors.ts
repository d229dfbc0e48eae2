import { limits } from '../limits.ts';
import { redactText } from '../values/secrets.ts';
import { cleanText, clip } from '../values/text.ts';
import { type ErrorClass, type ErrorCode, errorCodes } from './codes.ts';

/** An error as it is stored, sent over HTTP and shown to people. */
export interface Failure {
  /** Stable across releases. Later releases may add codes. */
  code: ErrorCode;
  class: ErrorClass;
  message: string;
  /** How to mend it. */
  fix: string;
}

export function failure(code: ErrorCode, message: string, fix?: string): Failure {
  const [errorClass, usualFix] = errorCodes[code];
  return { code, class: errorClass, message, fix: fix ?? usualFix };
}

/** What Belay throws. Match on `code`: the message may be reworded. */
export class BelayError extends Error implements Failure {
  override readonly name = 'BelayError';
  readonly code: ErrorCode;
  readonly class: ErrorClass;
  readonly fix: string;

  constructor(code: ErrorCode, message: string, options: { fix?: string; cause?: unknown } = {}) {
    super(message, options);
    // A newer server may send a code that this client has never heard of.
    const [errorClass, usualFix] = errorCodes[code] ?? errorCodes.internal_error;
    this.code = code;
    this.class = errorClass;
    this.fix = options.fix ?? usualFix;
  }

  toJSON(): Failure {
    return { code: this.code, class: this.class, message: this.message, fix: this.fix };
  }
}

// A brand, not `instanceof`: a user's config may load its own copy of this package.
const REFUSED = Symbol.for('belay.refused');

/**
 * Throw it when the target said no and you know that nothing was written. Any other throw from an action leaves the
 * outcome unknown. From a read tool or a function step, it is a final answer that is not retried.
 */
export class Refused extends Error {
  override readonly name = 'Refused';

  constructor(reason: string, options?: { cause?: unknown }) {
    super(reason, options);
    Object.defineProperty(this, REFUSED, { value: true });
  }
}

export function isRefused(error: unknown): error is Refused {
  return typeof error === 'object' && error !== null && REFUSED in error;
}

/** The text of anything that can be thrown, with its causes, bounded, without secrets and safe to store. Never throws. */
export function describeError(error: unknown): string {
  const parts: string[] = [];
  try {
    for (let link = error; link != null && parts.length < 4; link = (link as Error).cause) {
      const { message, code } = link as { message?: unknown; code?: unknown };
      const text = [zodIssuesIn(link), message, code, link].find((part) => typeof part === 'string' && part !== '');
      parts.push((text as string | undefined) ?? (link instanceof Error ? link.name : JSON.stringify(link)));
    }
  } catch {
    // A getter threw, or the value is circular: what was read so far has to do.
  }
  const distinct = parts.filter((part, index) => !parts.slice(0, index).some((earlier) => earlier?.includes(part)));
  return clip(redactText(cleanText(distinct.join(': ') || 'an error with no message')), limits.errorChars);
}

/** A ZodError's own message is many lines of JSON. It is known by name, since the user's zod may be another copy. */
function zodIssuesIn(error: unknown): string | undefined {
  const { name, issues } = error as { name?: unknown; issues?: { path: PropertyKey[]; message: string }[] };
  if (typeof name !== 'string' || !name.endsWith('ZodError') || !Array.isArray(issues)) return undefined;
  const lines = issues.map(({ path, message }) =>
    path.length > 0 ? `${path.map(String).join('.')}: ${message}` : message,
  );
  return lines.join('; ');
}

/** Classifies what a user's tool, snapshot, step or action threw. */
export function failureOf(error: unknown): Failure {
  if (error instanceof BelayError) return error.toJSON();
  return failure(isRefused(error) ? 'refused' : 'call_failed', describeError(error));
}
