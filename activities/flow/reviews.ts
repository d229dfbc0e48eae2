// The reviews of a strand that have no ledger row: escalations, and approvals of reads and messages.

import { nextReview, roleClearance, type Verdict } from '../../policies/verdict.ts';
import { enforcedIn, Watch, withoutValues } from '../../policies/watching.ts';
import { askApproval, auditIfDrawn, eventOfApproval, gateOn, rejection } from '../../runtime/gate/approval.ts';
import { Conflict } from '../../runtime/store/database/database.ts';
import { openReview } from '../../runtime/store/reviews/reviews.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { earliest, type Pause } from '../../src/protocol/pause.ts';
import {
  asOutput,
  type Entry,
  type EntryData,
  entry,
  ofKind,
  type Place,
  placeKey,
  type ReviewTopic,
  suppliedIn,
} from '../../src/record/entries.ts';
import { BUILT_IN_STEPS, WAIT_STEP } from '../../src/record/message.ts';
import type { Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { noteRetry, retryTerms, retryWhenDue } from './outages.ts';
import { end, type Move, outputOf, type Strand } from './strand.ts';
import { inCurrentVisit, unwind } from './writes.ts';

/** A review as the journal tells of it. */
export interface ReviewState
  extends Place,
    Pick<EntryData['review-opened'], 'id' | 'kind' | 'on' | 'by' | 'approvals' | 'clears' | 'reasons'> {
  deadline?: Date;
  retryAt?: Date;
  closed?: EntryData['review-closed'];
}

export function reviewsIn(entries: readonly Entry[]): ReviewState[] {
  const closings = new Map(ofKind(entries, 'review-closed').map(({ data }) => [data.id, data]));
  return ofKind(entries, 'review-opened').map(({ strand, visit, turn, call, data }) => ({
    ...{ strand, visit, turn, call, id: data.id, kind: data.kind, on: data.on, by: data.by },
    ...{ approvals: data.approvals, clears: data.clears, reasons: data.reasons },
    deadline: data.deadline === undefined ? undefined : new Date(data.deadline),
    retryAt: data.retryAt === undefined ? undefined : new Date(data.retryAt),
    closed: closings.get(data.id),
  }));
}

function reviewsAt(entries: readonly Entry[], place: Place, on: ReviewState['on']): ReviewState[] {
  return reviewsIn(entries).filter(
    (review) =>
      review.on === on && review.visit === place.visit && review.turn === place.turn && review.call === place.call,
  );
}

function awaitReview({ deadline }: { deadline?: Date | null }, retryAt?: Date): Pause {
  const pause: Pause = { do: 'pause', waitingFor: 'review', until: deadline ?? undefined };
  return retryAt ? earliest([pause, { ...pause, until: retryAt }]) : pause;
}

// A visit can be interrupted for a person at any point. "answer" and "retry" let it go on, and "resolve" stands in for
// its output.

export async function escalate(strand: Strand, { code, message, fix }: Failure): Promise<Pause> {
  const { message: received, next } = strand.opening.data;
  const { escalations, version } = strand.runtime.policy;
  const isHuman = received.to === BUILT_IN_STEPS.human;
  const retry = retryTerms(strand, code);
  const review = await strand.transaction((tx) => {
    if (tx.cancel) throw new Conflict();
    return openReview(tx, strand.place(), {
      ...escalations,
      policy: version,
      kind: 'escalation',
      topic: { on: 'step', step: received.to, next: isHuman || received.to === WAIT_STEP ? next : undefined },
      role: escalations.by,
      title: clip(message, 300),
      input: isHuman ? strand.run.input : (strand.here('event')[0]?.data ?? received).payload,
      reasons: [{ code, message, fix }],
      details: retry ?? {},
      allowed: [...(retry ? (['retry'] as const) : []), 'answer', 'resolve', 'reject'],
    });
  });
  return awaitReview(review, retry?.retryAt ? new Date(retry.retryAt) : undefined);
}

function latestEscalation(strand: Strand): ReviewState | undefined {
  return reviewsAt(strand.entries, strand.place(), 'step').at(-1);
}

export function hasOpenEscalation(strand: Strand): boolean {
  const review = latestEscalation(strand);
  return review !== undefined && !review.closed;
}

/** What the visit's latest escalation leads to. Undefined if there is none, or it was answered or retried and the step goes on. */
export async function followEscalation(strand: Strand): Promise<Move | undefined> {
  const review = latestEscalation(strand);
  if (!review) return undefined;
  if (!review.closed)
    return awaitReview(review, review.retryAt && (await retryWhenDue(strand, review.id, review.retryAt)));
  const { by = '', decision: { decision, reason = '' } = {} } = review.closed;

  if (decision === 'retry') {
    noteRetry(strand, { reviewId: review.id, by, code: review.reasons[0]?.code ?? '' });
    return undefined;
  }
  if (decision === 'answer') {
    if (strand.opening.data.message.to === BUILT_IN_STEPS.human)
      return outputOf(reason, { confidence: 1, resolvedBy: by });
    if (!strand.here('reviewer-note').some(({ data }) => data.reviewId === review.id)) {
      const renewsBudget = review.reasons.some(({ code }) => code === 'budget_spent') || undefined;
      strand.record(
        strand.place(),
        'reviewer-note',
        { reviewId: review.id, by, text: reason, renewsBudget },
        review.id,
      );
    }
    return undefined;
  }

  const error = failure('not_run', 'A person took the step over.');
  const unwound = await unwind(strand, { covers: inCurrentVisit(strand), error });
  if ('do' in unwound) return unwound;
  const supplied = asOutput(suppliedIn(review.closed.decision ?? {}));
  if (decision === 'resolve') return outputOf(supplied.output, { ...supplied, confidence: 1, resolvedBy: by });
  return end('rejected', rejection(review.closed));
}

interface Question {
  place: Place;
  topic: Extract<ReviewTopic, { on: 'call' | 'message' }>;
  title: () => string;
  value: Json;
  /** A person has supplied it, which counts as an approval by the role that was asked. */
  isResolved?: boolean;
  judge: (value: Json, watch: Watch) => Verdict | Promise<Verdict>;
}

type Ruling = { ok: true; value: Json } | { ok: false; error: Failure; sentBack?: string } | Pause;

/** The gate for what has no ledger row: a read, or an agent's message. The value that passes may have been edited. */
export async function passRules(
  strand: Strand,
  { place, topic, title, judge, ...question }: Question,
): Promise<Ruling> {
  let { value } = question;
  const escalation = question.isResolved ? latestEscalation(strand) : undefined;
  let cleared = escalation ? [roleClearance(escalation.by)] : [];
  const reviews = reviewsAt(strand.entries, place, topic.on).filter(({ kind }) => kind !== 'audit');
  for (const review of reviews) {
    if (!review.closed) return awaitReview(review);
    const asked = { clears: review.clears ?? [roleClearance(review.by)], approvals: review.approvals };
    const event = eventOfApproval(cleared, asked, review.closed);
    if ('error' in event) {
      const { decision, reason } = review.closed.decision ?? {};
      return { ok: false, error: event.error, sentBack: decision === 'send_back' ? reason : undefined };
    }
    cleared = event.cleared;
    if (event.is === 'edited') value = event.input;
  }

  const { policy } = strand.runtime;
  const name = topic.on === 'call' ? topic.name : topic.agent;
  const earlier = ofKind(strand.entries, 'verdict').flatMap((given) =>
    placeKey(given) === placeKey(place) && given.data.verdict === 'review' ? [given.data] : [],
  );
  const watch = new Watch(policy, strand.run, topic.agent, enforcedIn(earlier));
  const { denial, concerns, fired, ...ruled } = await judge(value, watch);
  const terms = nextReview(concerns, cleared);
  if (fired.length > 0 || policy.rules.some(({ on }) => on.includes(name))) {
    const verdict = denial ? 'deny' : terms ? 'review' : 'allow';
    const tag = `${policy.version}/${reviews.length}`;
    const watched = denial ? undefined : withoutValues(ruled.watched);
    const judged = { name, verdict, policy: policy.version, fired, watched } as const;
    // The journal would drop a repeat, but it would be counted.
    const { id } = entry(place, 'verdict', judged, tag);
    if (!strand.entries.some((known) => known.id === id)) strand.record(place, 'verdict', judged, tag);
  }
  if (denial) return { ok: false, error: denial };
  const stated = { ...place, ...topic, name };
  const gate = reviews.length === 0 && !escalation ? gateOn(policy, strand.run, stated) : undefined;
  if ((!terms && !gate) || strand.run.shadowOf) return { ok: true, value };

  const shown = { topic, title: title(), input: value, details: {} };
  const review = await strand.transaction(async (tx) => {
    if (tx.cancel) throw new Conflict();
    const asked = await askApproval({ tx, policy }, { stated, concerns, terms, gate, shown: () => shown });
    if (gate && asked.isObserved && !asked.review) await auditIfDrawn({ tx, policy }, gate, stated, shown);
    return asked.review;
  });
  return review ? awaitReview(review) : { ok: true, value };
}
