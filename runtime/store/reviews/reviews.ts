import { randomUUID } from 'node:crypto';
import type { ReviewHandling } from '../../../policies/policy.ts';
import { personIn } from '../../../src/api/person.ts';
import type {
  Decision,
  DecisionName,
  ReviewDetails,
  ReviewKind,
  ReviewReason,
  ReviewStatus,
} from '../../../src/api/resources.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import { itemOf } from '../../../src/record/branches.ts';
import { entry, type Place, type ReviewTopic } from '../../../src/record/entries.ts';
import { after } from '../../../src/time/duration.ts';
import type { Json } from '../../../src/values/json.ts';
import { redactText } from '../../../src/values/secrets.ts';
import { isUuid, json, only, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import { insertEntries, isWithinSql } from '../runs/journal.ts';
import { modeOf, type RunTx } from '../runs/runs.ts';
import { asTsvector, wordsOfTitled } from '../search/words.ts';
import { publish } from '../webhooks/events.ts';

/** What the reviewer is shown. It never changes: a change supersedes the review with another. */
interface ReviewContent {
  kind: ReviewKind;
  topic: ReviewTopic;
  role: string;
  title: string;
  input: Json;
  reasons: ReviewReason[];
  details: ReviewDetails;
  allowed: DecisionName[];
}

export interface ReviewDraft extends ReviewContent, ReviewHandling {
  /** The version of the policy that asked for it. */
  policy?: string;
  /** What an approval clears. */
  clears?: string[];
  /** Of its role's holders, it is for these alone. */
  reservedFor?: string[];
  /** Without it, the review never expires. */
  withinMs?: number;
  otherwise?: 'approve' | 'reject';
}

export interface ReviewRow extends ReviewContent, Place {
  id: string;
  seq: string;
  runId: string;
  tenant: string;
  status: ReviewStatus;
  deadline: Date | null;
  otherwise: 'approve' | 'reject' | null;
  approvals: number;
  excluded: string[];
  reservedFor: string[] | null;
  remindAt: Date[];
  escalateAt: Date | null;
  escalateTo: string | null;
  escalatedTo: string | null;
  claimedBy: string | null;
  claimedUntil: Date | null;
  policy: string | null;
  /** Postgres's clock when the row was read. */
  now: Date;
  createdAt: Date;
  closedAt: Date | null;
  decisions: { by: string; body: Decision; idempotencyKey: string | null; at: string }[];
}

const NEXT_CHASE = 'least(remind_at[1], CASE WHEN escalated_to IS NULL THEN escalate_at END)';

export const SELECT_REVIEWS = `
  SELECT v.*, belay.now(), (
    SELECT coalesce(json_agg(json_build_object(
      'by', decided_by, 'body', body, 'idempotencyKey', idempotency_key, 'at', at) ORDER BY at), '[]')
    FROM belay.decisions WHERE review_id = v.id
  ) AS decisions FROM belay.reviews v`;

export async function openReview(tx: RunTx, place: Place, draft: ReviewDraft): Promise<ReviewRow> {
  const { kind, topic, role, title, input, reasons, details, allowed, withinMs, policy, clears } = draft;
  const { remindMs = [], approvals = 1, notStarter = false, reservedFor } = draft;
  if (modeOf(tx) === 'shadow') throw new BelayError('internal_error', 'A shadow run opens no review.');
  const id = randomUUID();
  const deadline = withinMs === undefined ? undefined : after(tx.now, withinMs);
  const isInTime = (ms: number): boolean => ms < (withinMs ?? Infinity);
  const remindAt = remindMs
    .filter(isInTime)
    .sort((a, b) => a - b)
    .map((ms) => after(tx.now, ms));
  const escalate = draft.escalate && isInTime(draft.escalate.afterMs) ? draft.escalate : undefined;
  const logged = {
    ...{ id, kind, on: topic.on, by: role, title, deadline: deadline?.toISOString(), clears },
    reasons: reasons.map(({ code, message, fix }) => ({ code, message, fix })),
    approvals: approvals > 1 ? approvals : undefined,
    retryAt: details.retryAt,
  };
  const rows = await tx.rows<ReviewRow>(
    `WITH logged AS (${insertEntries('$1', '$2')}),
       told AS (INSERT INTO belay.events (type, run_id, review_id) VALUES ('review.opened', $1, $3)),
       shared AS (UPDATE belay.runs SET reviewers = reviewers || $10::text WHERE id = $1 AND $25 AND $10 = ANY(reviewers) IS NOT TRUE)
     INSERT INTO belay.reviews (
       run_id, id, strand, visit, turn, call, kind, topic, role, title, input, reasons, details, allowed, deadline,
       otherwise, approvals, remind_at, escalate_at, escalate_to, policy, plain_title, flow, tenant, words, live, excluded,
       reserved_for
     ) SELECT
       $1, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $24,
       flow, tenant, ${personIn(role) ? '' : 'coalesce(request_words, words) ||'} $26::tsvector,
       mode = 'live', ARRAY(SELECT DISTINCT unnest(ARRAY[started_by, actor ->> 'id']) WHERE $23), $27
     FROM belay.runs WHERE id = $1 RETURNING *, belay.now(), '[]'::json AS decisions`,
    [
      ...[tx.runId, json([entry(place, 'review-opened', logged, id)]), id],
      ...[place.strand, place.visit, place.turn, place.call, kind, json(topic), role, title, json(input)],
      ...[json(reasons), json(details), allowed, deadline, deadline && (draft.otherwise ?? 'reject')],
      ...[approvals, remindAt, escalate && after(tx.now, escalate.afterMs), escalate?.to, policy, notStarter],
      redactText(title).toLowerCase(),
      // Reviewers may read the run. A user who is asked gets to read no more than before, nor to search it.
      !personIn(role) && !reservedFor,
      asTsvector(wordsOfTitled(draft)),
      reservedFor,
    ],
  );
  tx.report({ is: 'review-opened', run: tx, id, kind });
  return only(rows);
}

export interface Closing {
  status: Exclude<ReviewStatus, 'open'>;
  /** What it now counts as: a person's decision, or the deadline's. */
  decision?: Decision;
  by?: string;
  idempotencyKey?: string;
}

export async function closeReview(tx: RunTx, review: ReviewRow, closing: Closing): Promise<void> {
  const { status, decision, by, idempotencyKey } = closing;
  const logged = entry(review, 'review-closed', { id: review.id, status, decision, by }, review.id);
  await tx.rows(
    `WITH logged AS (${insertEntries('$1', '$2')}), decided AS (
       INSERT INTO belay.decisions (review_id, decided_by, body, idempotency_key)
       SELECT $3, $5, $6, $7 WHERE $4 = 'decided'
     ), told AS (INSERT INTO belay.events (type, run_id, review_id) VALUES ('review.closed', $1, $3))
     UPDATE belay.reviews SET status = $4, closed_at = belay.now() WHERE id = $3`,
    [tx.runId, json([logged]), review.id, status, by, json(decision), idempotencyKey],
  );
  const outcome = status === 'decided' && decision ? decision.decision : status;
  const durationMs = tx.now.getTime() - review.createdAt.getTime();
  tx.report({ is: 'review-closed', run: tx, id: review.id, kind: review.kind, status, outcome, durationMs });
}

/** One of the approvals that a review needs, short of the last. */
export async function addApproval(tx: RunTx, review: ReviewRow, approval: Omit<Closing, 'status'>): Promise<void> {
  const { decision, by = '', idempotencyKey } = approval;
  const logged = entry(
    review,
    'review-approved',
    { id: review.id, by, reason: decision?.reason },
    `${review.id}/${by}`,
  );
  await tx.rows(
    `WITH logged AS (${insertEntries('$1', '$2')})
     INSERT INTO belay.decisions (review_id, decided_by, body, idempotency_key) VALUES ($3, $4, $5, $6)`,
    [tx.runId, json([logged]), review.id, by, json(decision), idempotencyKey],
  );
  await setClaim(tx, review, null);
  await publish(tx, 'review.approved', { runId: tx.runId, reviewId: review.id });
}

export async function setClaim(tx: RunTx, { id }: ReviewRow, by: string | null): Promise<void> {
  const until = by === null ? null : after(tx.now, limits.claimMs);
  await tx.rows('UPDATE belay.reviews SET claimed_by = $2, claimed_until = $3 WHERE id = $1', [id, by, until]);
}

/** Sends the reminders and makes the escalations that have come due. Reminders that were missed go out as one. */
export async function chaseReviews(db: Queryable, limit: number): Promise<void> {
  await db.rows(
    prepared(`WITH due AS (
       SELECT v.id, run_id, escalate_to, coalesce(escalate_at <= belay.now() AND escalated_to IS NULL, false) AS escalates
       FROM belay.reviews v JOIN belay.runs r ON r.id = v.run_id
       WHERE v.status = 'open' AND ${NEXT_CHASE} <= belay.now() AND coalesce(deadline > belay.now(), true)
       LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
     ), shared AS (
       UPDATE belay.runs r SET reviewers = reviewers || added.roles
       FROM (SELECT run_id, array_agg(escalate_to) AS roles FROM due WHERE escalates GROUP BY 1) added WHERE r.id = added.run_id
     ), chased AS (
       UPDATE belay.reviews v
       SET remind_at = ARRAY(SELECT at FROM unnest(remind_at) AS at WHERE at > belay.now() ORDER BY at),
           escalated_to = CASE WHEN escalates THEN v.escalate_to ELSE escalated_to END
       FROM due WHERE v.id = due.id
     ) INSERT INTO belay.events (type, run_id, review_id)
     SELECT CASE WHEN escalates THEN 'review.escalated' ELSE 'review.reminder' END, run_id, id FROM due`),
    [limit],
  );
}

/** The reviews in which a person did not let a write of these runs through as it was proposed. */
export function overrulings(db: Queryable, runIds: string[], { strand, name, input }: ActionRow): Promise<ReviewRow[]> {
  const item = itemOf(strand);
  // An item knows nothing of what was decided for the others, so theirs count only for the very same input.
  return db.rows(
    `${SELECT_REVIEWS} WHERE run_id = ANY($1) AND kind = 'approval' AND topic ->> 'on' = 'action' AND topic ->> 'name' = $2
       AND EXISTS (
         SELECT FROM belay.decisions WHERE review_id = v.id AND body ->> 'decision' <> 'approve' AND (
           $3::text IS NULL OR NOT starts_with(v.strand, $3) OR starts_with(v.strand || '.', $4 || '.')
           OR $5::jsonb IN (v.input::jsonb, (body -> 'input')::jsonb)
         )
       )`,
    [runIds, name, item?.prefix, item?.name, JSON.stringify(input)],
  );
}

/** The approvals that have been asked for in one turn or plan, oldest first. */
export function approvalsAt(db: Queryable, runId: string, { strand, visit, turn }: Place): Promise<ReviewRow[]> {
  return db.rows(
    `${SELECT_REVIEWS} WHERE run_id = $1 AND strand = $2 AND visit = $3 AND turn = $4 AND kind = 'approval' ORDER BY seq`,
    [runId, strand, visit, turn],
  );
}

export async function getReview(db: Queryable, id: string): Promise<ReviewRow> {
  const [review] = isUuid(id) ? await db.rows<ReviewRow>(`${SELECT_REVIEWS} WHERE id = $1`, [id]) : [];
  return review ?? noSuchReview(id);
}

export function noSuchReview(id: string): never {
  throw new BelayError('not_found', `There is no review ${JSON.stringify(id)}.`);
}

export function openReviewsOf(db: Queryable, runId: string, within = MAIN_STRAND): Promise<ReviewRow[]> {
  return db.rows(`${SELECT_REVIEWS} WHERE run_id = $1 AND status = 'open' AND ${isWithinSql('$2')} ORDER BY seq`, [
    runId,
    within,
  ]);
}

export async function runsWithOverdueReviews(db: Queryable, limit: number): Promise<string[]> {
  const rows = await db.rows<{ runId: string }>(
    // After a restore, one that looks overdue may have been decided in time.
    prepared(`SELECT run_id FROM belay.reviews
     WHERE status = 'open' AND deadline <= belay.now() AND EXISTS (TABLE belay.surveyed) ORDER BY deadline LIMIT $1`),
    [limit],
  );
  return [...new Set(rows.map(({ runId }) => runId))];
}
