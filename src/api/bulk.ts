// One decision for many reviews. The console and the command line read this too, so that they offer only what will be taken.
import type { Failure } from '../errors/errors.ts';
import type { Review } from './resources.ts';

/**
 * None of these lets a write through. Belay cannot tell which writes move money, and an answer or a supplied result can
 * steer one as well as an approval can, so those are given to one review at a time, by someone who has its card open.
 */
export const BULK_DECISIONS = ['retry', 'reject', 'send_back'] as const;
export type BulkDecisionName = (typeof BULK_DECISIONS)[number];

export interface BulkDecision {
  /** Up to 200. There is no filter here, so nothing is decided that its caller has not seen. */
  ids: string[];
  decision: BulkDecisionName;
  /** Required, but for `retry`. */
  reason?: string;
}

/** In the order of the ids. */
export interface BulkReport {
  decided: { reviewId: string; runId: string }[];
  /** Left as they are. `error` says why. */
  skipped: { reviewId: string; error: Failure }[];
}

export const DECIDE_ALONE = 'Open it, and decide it by itself.';

/** Why an open review is left out of a decision for many. `by` is who decides. */
export function whyNotInBulk(review: Review, decision: BulkDecisionName, by: string): string | undefined {
  if (!review.allowedDecisions.includes(decision)) return 'It does not take this decision.';
  if (review.claim && review.claim.by !== by) return `${review.claim.by} has claimed it.`;
  // A state of null is a change too: the record may have been deleted.
  const overwrites = review.kind === 'undo_failed' && (review.before !== undefined || review.expected !== undefined);
  return overwrites ? 'Trying again may overwrite a later change.' : undefined;
}
