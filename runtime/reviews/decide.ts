import { requireProxy, requireReviewer } from '../../policies/access.ts';
import type { DecisionPreview } from '../../src/api/deciding.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Decision, Review } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { StoredDecision } from '../../src/record/entries.ts';
import { reviewView } from '../runs/views.ts';
import type { Runtime } from '../runtime.ts';
import { addApproval, getReview, type ReviewRow, setClaim } from '../store/reviews/reviews.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { publish } from '../store/webhooks/events.ts';
import { conclude, expireOverdue } from '../writes/decide.ts';
import { type Case, checkDecision } from './check-decision.ts';
import { requireNewApprover, requireOtherEditor, requireOutsider } from './other-people.ts';
import { nameOfStandIn } from './stand-in.ts';

interface DecisionRequest {
  reviewId: string;
  decision: Decision;
  idempotencyKey?: string;
}

/** The first decision to be stored stands. It needs no worker, and takes effect when there is one. */
export async function decide(runtime: Runtime, caller: Caller, request: DecisionRequest): Promise<Review> {
  const { db } = runtime;
  const { reviewId, idempotencyKey } = request;
  const seen = await getReview(db, reviewId);
  const run = await getRun(db, seen.runId);
  const { onBehalfOf, messagesSeen, standIn } = request.decision;
  const by = standIn === undefined ? caller.name : await nameOfStandIn(db, caller, run, standIn);
  const decision = await checked({ runtime, run, review: seen, caller }, request.decision);

  const { review, won } = await withRun(db, run.id, async (tx) => {
    await expireOverdue({ ...runtime, tx });
    const current = await getReview(tx, reviewId);
    const approves = decision?.decision === 'approve';
    const isRepeat = approves && current.decisions.some((made) => made.by === by);
    if (!decision || current.status !== 'open' || isRepeat) return { review: current, won: false };
    if (messagesSeen !== undefined && messagesSeen < tx.messages && ['approve', 'edit'].includes(decision.decision)) {
      throw new BelayError('message_unread', 'The user has written since you read this review.', {
        fix: 'Read their message, and decide again.',
      });
    }
    if (approves && standIn === undefined) await requireNewApprover(tx, caller, current);
    const made = { decision: { ...decision, onBehalfOf }, by, idempotencyKey };
    if (approves && current.decisions.length + 1 < current.approvals) await addApproval(tx, current, made);
    else await conclude({ ...runtime, tx }, current, { ...made, status: 'decided' });
    return { review: await getReview(tx, reviewId), won: true };
  });
  if (won) return reviewView(review);

  const own = review.decisions.find((made) => made.by === by && made.idempotencyKey === idempotencyKey);
  if (!own) throw whyTooLate(review);
  if (own.body.decision === request.decision.decision) return reviewView(review);
  throw new BelayError('id_conflict', `That Idempotency-Key was used to decide "${own.body.decision}".`);
}

/** Throws what `decide` would throw for a decision that is not allowed or not valid, and stores nothing. */
export async function previewDecision(
  runtime: Runtime,
  caller: Caller,
  reviewId: string,
  given: Decision,
): Promise<DecisionPreview & { runId: string }> {
  const review = await getReview(runtime.db, reviewId);
  const run = await getRun(runtime.db, review.runId);
  if (given.standIn !== undefined) await nameOfStandIn(runtime.db, caller, run, given.standIn);
  const decision = await checked({ runtime, run, review, caller }, given);
  if (!decision) throw whyTooLate(review);
  return { runId: run.id, title: decision.title };
}

/** Undefined if the caller may give it, but the review has closed. A `standIn` must have passed `nameOfStandIn`. */
async function checked(asked: Case, given: Decision): Promise<StoredDecision | undefined> {
  const { runtime, run, review, caller } = asked;
  if (given.onBehalfOf === undefined) requireReviewer(caller, review, 'decide this review');
  else requireProxy(caller, run, review, given.onBehalfOf);
  const isOwn = given.standIn === undefined;
  if (isOwn && !['reject', 'send_back'].includes(given.decision))
    await requireOutsider(runtime.db, caller, review, run);
  if (isOwn && given.decision === 'edit') await requireOtherEditor(runtime.db, caller, review, run);
  return isOpen(review) ? checkDecision(asked, given) : undefined;
}

/** A claim tells colleagues to take another review. It lapses, and claiming again renews it. */
export async function claimReview(
  { db }: Runtime,
  caller: Caller,
  reviewId: string,
  intent: 'claim' | 'take-over' | 'release',
): Promise<Review> {
  const seen = await getReview(db, reviewId);
  requireReviewer(caller, seen, 'claim this review');
  return withRun(db, seen.runId, async (tx) => {
    const review = await getReview(tx, reviewId);
    const holder = reviewView(review).claim?.by;
    if (intent === 'release' && holder !== caller.name) return reviewView(review);
    if (!isOpen(review)) throw whyTooLate(review);
    if (intent === 'claim' && holder && holder !== caller.name)
      throw new BelayError('claimed', `${holder} has claimed it.`);
    await setClaim(tx, review, intent === 'release' ? null : caller.name);
    await publish(tx, intent === 'release' ? 'review.released' : 'review.claimed', { runId: tx.runId, reviewId });
    return reviewView(await getReview(tx, reviewId));
  });
}

function isOpen({ status, deadline, now }: ReviewRow): boolean {
  return status === 'open' && !(deadline && deadline <= now);
}

function whyTooLate(review: ReviewRow): BelayError {
  const { status, decisions, deadline } = review;
  const last = decisions.at(-1);
  if (isOpen(review)) {
    return new BelayError('already_decided', 'You have approved it already.', {
      fix: 'Somebody else has to approve it too.',
    });
  }
  if (status === 'decided')
    return new BelayError('already_decided', `Already decided by ${last?.by}: ${last?.body.decision}.`);
  if (status === 'expired' || status === 'open')
    return new BelayError('expired', `Its deadline passed at ${deadline?.toISOString()}.`);
  const cause = status === 'cancelled' ? 'Its run or plan has stopped.' : 'What it showed is no longer so.';
  return new BelayError('superseded', `The review is closed. ${cause}`);
}
