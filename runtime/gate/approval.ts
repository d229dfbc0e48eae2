// How anything gets a person's approval: a write, a read, or an agent's message. A write keeps its approvals in its
// ledger row, and the other two find theirs in the journal.
import { createHash } from 'node:crypto';
import { audienceOf, reservationOf } from '../../policies/audience.ts';
import type { ConfidenceGate, Policy } from '../../policies/policy.ts';
import type { Concern, ReviewTerms } from '../../policies/verdict.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { type EntryData, type Place, placeKey } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Json } from '../../src/values/json.ts';
import { addObservation, linkAudit, rateIfPassed } from '../store/reviews/observations.ts';
import { openReview, type ReviewDraft, type ReviewRow } from '../store/reviews/reviews.ts';
import { getRun, type RunTx } from '../store/runs/runs.ts';
import type { WriteEvent } from '../writes/events.ts';

/** Who asks for what, and how sure they are. */
export interface Stated extends Place {
  /** Of the tool, action or agent. */
  name: string;
  agent: string;
  confidence: number;
}

/** What the reviewer is shown. */
type Shown = Pick<ReviewDraft, 'topic' | 'title' | 'input' | 'details'>;

type Gate = { tx: RunTx; policy: Policy };

interface Question {
  stated: Stated;
  concerns: readonly Concern[];
  /** Of the review to open. Left out if no concern is still open. */
  terms?: ReviewTerms;
  /** Only the first time that it is judged. */
  gate?: ConfidenceGate;
  shown: () => Shown;
}

/** Opens the review if one is needed. `isObserved`: a confidence gate has just noted it, for `belay calibrate`. */
export async function askApproval(
  { tx, policy }: Gate,
  { stated, concerns, terms, gate, shown }: Question,
): Promise<{ review?: ReviewRow; isObserved: boolean }> {
  const review = terms && (await openApproval({ tx, policy }, stated, terms, shown()));
  // What another rule holds would go to a person at any threshold, so it says nothing about the gate.
  if (!gate || concerns.some(({ reason }) => reason.code !== gate.ruleId)) return { review, isObserved: false };
  const { name, agent, confidence } = stated;
  const seen = { name, agent, confidence, held: concerns.length > 0, auditRate: gate.auditRate, reviewId: review?.id };
  return { review, isObserved: await addObservation(tx, tx.runId, stated, seen) };
}

async function openApproval({ tx, policy }: Gate, place: Place, terms: ReviewTerms, shown: Shown): Promise<ReviewRow> {
  const audience = audienceOf(policy, await getRun(tx, tx.runId), terms);
  // An earlier write with the same business key may be another user's.
  const details = audience.reservedFor ? { ...shown.details, related: undefined } : shown.details;
  return openReview(tx, place, { ...terms, ...shown, ...audience, details, kind: 'approval', policy: policy.version });
}

type Closed = Pick<EntryData['review-closed'], 'status' | 'decision' | 'by'>;

/** What the end of an approval means. `cleared`: the approvals that stood before it. */
export function eventOfApproval(
  cleared: string[],
  { clears, approvals = 1 }: { clears: string[]; approvals?: number },
  closed: Closed,
): WriteEvent<'approved' | 'edited' | 'rejected' | 'expired'> {
  const { decision, input } = closed.decision ?? {};
  if (decision === 'approve') return { is: 'approved', cleared: [...cleared, ...clears] };
  // Earlier approvals were for another input. An edit is one person's word, so where two must agree both are asked afresh.
  if (decision === 'edit') return { is: 'edited', input: input as Json, cleared: approvals > 1 ? [] : clears };
  return { is: closed.status === 'expired' ? 'expired' : 'rejected', error: rejection(closed) };
}

export function rejection({ status, by = 'A reviewer', decision }: Closed): Failure {
  if (status === 'expired') return failure('expired', 'Its review was not decided in time.');
  const verb = decision?.decision === 'send_back' ? 'sent it back' : 'rejected it';
  return failure('rejected', `${by} ${verb}${decision?.reason ? `: ${decision.reason}` : '.'}`);
}

/** An undo's approval to go ahead over this changed state. */
export function stateClearance(stateHash: string): string {
  return `state:${stateHash}`;
}

export function gateOn(
  policy: Policy,
  { mode }: Pick<RunRow, 'mode'>,
  { name, agent }: Stated,
): ConfidenceGate | undefined {
  const gates = mode === 'live' ? policy.confidence.filter(({ on }) => on === name) : [];
  return gates.find((gate) => gate.agent === agent) ?? gates.find((gate) => gate.agent === undefined);
}

/** A sample of what a confidence gate passed is checked afterwards. The draw is a hash of the place, so a retry draws the same. */
export async function auditIfDrawn(
  { tx, policy }: Gate,
  gate: ConfidenceGate,
  stated: Stated,
  shown: Shown,
): Promise<void> {
  const hash = createHash('sha256').update(`${tx.runId}/${placeKey(stated)}`);
  if (hash.digest().readUInt32BE() / 2 ** 32 >= ((await rateIfPassed(tx, tx.runId, stated)) ?? 0)) return;
  const message = 'It went through with no review, and was drawn for an audit. Was it right?';
  const { id } = await openReview(tx, stated, {
    ...shown,
    kind: 'audit',
    role: gate.by,
    reservedFor: reservationOf(policy, await getRun(tx, tx.runId), { role: gate.by }),
    reasons: [{ code: 'audit_sample', message }],
    allowed: ['correct', 'incorrect'],
  });
  await linkAudit(tx, tx.runId, stated, id);
}
