// What may be done about a write whose outcome is unknown. Pure, like the table.

import { BelayError, describeError, type Failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { after, backoffMs, SECOND_MS } from '../../src/time/duration.ts';
import { asUuid } from '../store/writes/keys.ts';
import type { Landed, Saved, Terms, WriteEvent } from './events.ts';

type Doubt = Pick<ActionRow, 'attempts' | 'keyChanges' | 'checks' | 'refusal' | 'firstAttemptAt' | 'attemptEndsAt'>;

/** How long after it is stored an attempt may still call the target. */
export const START_GRACE_MS = 2 * SECOND_MS;

export function attemptEnd({ timeoutMs }: Terms, now: Date): Date {
  return after(now, START_GRACE_MS + timeoutMs);
}

/** Whether a snapshot taken now can be trusted to show this write and no later one. */
export function isFresh({ attemptEndsAt }: Doubt, now: Date): boolean {
  return attemptEndsAt !== null && now < after(attemptEndsAt, limits.afterSnapshotMs);
}

export type Remedy = { do: 'retry' | 'look-up' } | { do: 'ask'; why: string };

/** What may be done, now, about a write whose outcome is unknown. */
export function remedyFor(row: Doubt, { recovery, attempts, timeoutMs }: Terms, now: Date): Remedy {
  if (recovery.by === 'asking') return ask('The action declares no safe way to find out.');
  if (recovery.by === 'looking-up') {
    return row.checks < attempts ? { do: 'look-up' } : ask(`The look-up failed ${row.checks} times.`);
  }
  // "Already refunded" and "no funds" look alike from here, and asking again would only get the same answer.
  if (row.refusal) return ask('The retry was refused, which does not show whether an earlier attempt landed.');
  const sent = row.attempts - attemptsBeforeKey(row);
  if (sent >= attempts) return ask(`It was sent ${sent} times with one key, and none gave a receipt.`);
  const keyExpiresAt = after(row.firstAttemptAt ?? now, recovery.keyLifetimeMs);
  if (after(now, timeoutMs) >= keyExpiresAt)
    return ask('The target may have forgotten the key by the time a retry lands.');
  return { do: 'retry' };
}

interface LookUp {
  /** With no value, the target has no such write. */
  found: { ok: true; value?: Landed } | { ok: false; error: Failure };
  /** When it began. */
  lookedAt: Date;
  now: Date;
}

/** From when a look-up that finds nothing rules the attempt out. Undefined if it never does. */
export function settlesAt(
  { attemptEndsAt }: Pick<Doubt, 'attemptEndsAt'>,
  { recovery }: Terms,
  now: Date,
): Date | undefined {
  if (recovery.by !== 'looking-up' || recovery.settlesWithinMs === undefined) return undefined;
  return after(attemptEndsAt ?? now, recovery.settlesWithinMs);
}

export function eventOfLookUp(row: Doubt, terms: Terms, { found, lookedAt, now }: LookUp): WriteEvent {
  if (!found.ok)
    return { is: 'look-again', error: found.error, checks: row.checks + 1, dueAt: retryAt(row.checks + 1, now) };
  if (found.value) return { is: 'found', ...found.value };
  const dueAt = settlesAt(row, terms, lookedAt);
  if (!dueAt) {
    return {
      is: 'cannot-tell',
      why: 'The look-up found nothing, but with no settlesWithin the write could still land.',
    };
  }
  if (lookedAt < dueAt) return { is: 'look-again', dueAt };
  if (row.attempts >= terms.attempts && !row.refusal)
    return { is: 'cannot-tell', why: `It was sent ${row.attempts} times, and none landed.` };
  return { is: 'ruled-out', dueAt: retryAt(row.attempts, now) };
}

/** The pause before the next attempt or look-up. */
export function retryAt(failures: number, now: Date): Date {
  return after(now, backoffMs(failures, 250));
}

function ask(why: string): { do: 'ask'; why: string } {
  return { do: 'ask', why };
}

// When a write changes its idempotency key. Stripe and its like save the first answer for a key, even a failure, so some
// keys can never succeed. But the old key is all that stops a request that arrives late, so it is given up reluctantly.

type Keyed = Pick<ActionRow, 'id' | 'keyChanges'>;

/** These, like everything above 500, are said before the key is looked up, or while its request may still be running. */
const NOT_AN_OUTCOME = [401, 403, 408, 409, 425, 429];
const NO_ANSWER =
  /time(?:d)?[ _-]?out|deadline|unavailable|abort|connect|socket|network|fetch failed|terminated|ECONN|EPIPE|ENOTFOUND|EAI_/i;

/** Every key that the row has been sent with, oldest first. */
export function keysOf(row: Keyed): string[] {
  return [row.id, ...row.keyChanges.map((attempts) => asUuid(`${row.id}/${attempts}`))];
}

export function currentKey(row: Keyed): string {
  return keysOf(row).at(-1) as string;
}

/** For the API, which leaves them out while the row's id is the only one. */
export function keysIfSeveral(row: Keyed): string[] | undefined {
  return row.keyChanges.length > 0 ? keysOf(row) : undefined;
}

function attemptsBeforeKey({ keyChanges }: Pick<ActionRow, 'keyChanges'>): number {
  return keyChanges.at(-1) ?? 0;
}

/** A failure that says little spends a key only if the key has been ruled out before, and has now failed again. */
export function spendsKey(row: Pick<ActionRow, 'ruledOut' | 'keyChanges'>, saved: Saved): boolean {
  return saved === 'likely' || (saved === 'perhaps' && row.ruledOut > attemptsBeforeKey(row));
}

/** Judges what `execute` threw. Never throws. */
export function isSaved(thrown: unknown): Saved {
  if (thrown instanceof BelayError && thrown.code === 'call_timeout') return 'no';
  const said = describeError(thrown);
  const status = statusOf(thrown);
  if (status === undefined) {
    // A number in the message may be no status, so it can keep a key but not spend one.
    const named = Array.from(said.matchAll(/\b[45]\d\d\b/g), Number);
    return NO_ANSWER.test(said) || named.some(isNoOutcome) ? 'no' : 'perhaps';
  }
  if (status === 500) return 'likely';
  return isNoOutcome(status) ? 'no' : 'perhaps';
}

function isNoOutcome(status: number): boolean {
  return status > 500 || NOT_AN_OUTCOME.includes(status);
}

interface HttpError {
  status?: unknown;
  statusCode?: unknown;
  $metadata?: { httpStatusCode?: unknown };
  response?: HttpError;
  cause?: HttpError;
}

/** Where the usual HTTP clients and SDKs put it. */
function statusOf(thrown: unknown): number | undefined {
  try {
    const error = thrown as HttpError | undefined;
    return [error, error?.response, error?.cause, error?.cause?.response]
      .flatMap((part) => [part?.statusCode, part?.status, part?.$metadata?.httpStatusCode])
      .find((status): status is number => typeof status === 'number' && status >= 400 && status < 600);
  } catch {
    return undefined;
  }
}
