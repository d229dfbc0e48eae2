// Reviews, their decisions and their queue, as the HTTP API has them.

import type { Actor } from '../define/context.ts';
import type { Failure } from '../errors/errors.ts';
import type { Citation } from '../record/message.ts';
import type { Json } from '../values/json.ts';
import type { CallEvidence } from './calls.ts';
import type { PlanStepState, ReviewerNote } from './deciding.ts';
import type { ReviewReason } from './reason.ts';
import type { ActionRecord } from './writes.ts';

export const REVIEW_KINDS = ['approval', 'escalation', 'unknown_outcome', 'undo_failed', 'audit'] as const;
export type ReviewKind = (typeof REVIEW_KINDS)[number];

export const REVIEW_STATUSES = ['open', 'decided', 'expired', 'superseded', 'cancelled'] as const;
export type ReviewStatus = (typeof REVIEW_STATUSES)[number];

export const APPROVAL_DECISIONS = ['approve', 'edit', 'reject', 'send_back'] as const;
export const DECISIONS = [
  ...(['approve', 'edit', 'reject', 'send_back', 'answer', 'resolve'] as const),
  ...(['applied', 'not_applied', 'retry', 'correct', 'incorrect'] as const),
];
export type DecisionName = (typeof DECISIONS)[number];

/** In whose name Belay decides `retry` after an outage. */
export const THE_RUNTIME = 'the runtime';

export interface Decision {
  decision: DecisionName;
  /** For `edit`: the whole new input. */
  input?: unknown;
  /** For `resolve`: the step's output. For `applied`: the receipt, if you have it. */
  output?: unknown;
  /** For `answer` and `send_back`, this is what the agent is told. */
  reason?: string;
  /** The review's `context.messages`, as it was shown. If the user has written since, an approval or an edit is refused. */
  messagesSeen?: number;
  /** For a confirmation: the id of the user whose answer this is. Only the caller that started the run may give it. */
  onBehalfOf?: string;
  /** On your own run of a drill: which of several reviewers you play, from 1. Each counts as another person. */
  standIn?: number;
}

export type { ReviewReason };

export interface ReviewDetails {
  /** The snapshot to which an approval is bound, or the state that an undo found. */
  before?: Json;
  /** The state that the action's `preview` says the write will leave. */
  after?: Json;
  /** How long the write can be undone for, and how long it is held first. Without either, it cannot be taken back. */
  undoWithinMs?: number;
  holdMs?: number;
  /** The state that had been approved, or that the write had left, if it differs. */
  expected?: Json;
  /** The plan that it is part of. */
  plan?: { action: string; title: string; input: Json }[];
  /** Earlier writes with the same business key, or the steps of a plan that stopped. */
  related?: Pick<ActionRecord, 'id' | 'runId' | 'name' | 'title' | 'input' | 'status' | 'result' | 'undoUntil'>[];
  /** A receipt that came after its attempt had been given up. */
  lateResult?: Json;
  /** Every key that the write was sent with, if `actionId` was not the only one. */
  idempotencyKeys?: string[];
  /** The failure that caused an escalation, if that was an outage. `name` is the tool's, and a model has none. */
  outage?: { code: string; name?: string };
  /** When Belay decides `retry` by itself, unless somebody has claimed the review. */
  retryAt?: string;
}

export interface ReviewContext {
  flow: string;
  variant: string;
  actor: Actor;
  subject?: string;
  runInput: Json;
  /** Set if the run is one call of an outside agent. `conversation` below is then what its caller has sent. */
  outside?: CallEvidence;
  /** Its last 20 lines, and all that are `unread`: the user wrote them after the agent had asked. */
  conversation: { from: 'user' | 'agent'; text: string; files?: Json[]; at: string; unread?: true }[];
  /** The files that the run was sent, and that its tools have returned. */
  files?: Json[];
  /** How many messages the user has sent. */
  messages: number;
  /** The last six outputs of agents. All of it is written by models, but for the quotes, which have been checked. */
  statements: {
    agent: string;
    /** For a verifier, whose output is its verdict: the agent that it checked. */
    verifies?: string;
    output: Json;
    confidence: number;
    basis: Citation[];
    plan: { action: string; title: string; input: Json }[];
  }[];
  /** The last five, oldest first. */
  notes?: ReviewerNote[];
  /** For the approval of a step: its whole plan, and whether `send_back` would reach an agent or only stop the plan. */
  plan?: PlanStepState[];
  returnsToAgent?: boolean;
  /** Belay has made another write on the same resource or record since `before` was read. */
  overtaken?: boolean;
}

export interface Review extends ReviewDetails {
  id: string;
  runId: string;
  kind: ReviewKind;
  status: ReviewStatus;
  /** The role that may decide it, or `person:` and the id of the user who is to confirm. */
  by: string;
  title: string;
  reasons: ReviewReason[];
  deadline?: string;
  /** What the deadline decides. */
  otherwise?: 'approve' | 'reject';
  /** From `at` on, that role may decide it too. */
  escalation?: { to: string; at: string; done: boolean };
  /** How many people have to approve. */
  approvals: number;
  /** Those who may not approve or edit it, since they started the run or it is for them. */
  excluded: string[];
  /** Tells others that someone is on it. It keeps nobody from deciding. */
  claim?: { by: string; until: string };
  /** The name of the action or tool. */
  action?: string;
  actionId?: string;
  step?: string;
  input?: Json;
  /** What led up to it. Lists leave it out. */
  context?: ReviewContext;
  /** The JSON Schema of an `edit`'s input or a `resolve`'s output, if there is one. Lists leave it out. */
  schema?: Record<string, unknown>;
  /** Why the code or the policy that is deployed would deny it, even if it were approved. Lists leave it out. */
  invalid?: Failure;
  allowedDecisions: DecisionName[];
  /** An edit of a write has the `title` that its input makes. */
  decisions: (Decision & { by: string; at: string; title?: string })[];
  createdAt: string;
  closedAt?: string;
}

/** The open reviews that the caller can read. */
export interface QueueSummary {
  open: number;
  groups: { kind: ReviewKind; by: string; open: number }[];
}

export const EVENT_TYPES = [
  ...(['review.opened', 'review.claimed', 'review.released', 'review.approved'] as const),
  ...(['review.reminder', 'review.escalated', 'review.updated', 'review.closed'] as const),
];
/** `review.approved`: one of several approvals, with the review still open. `review.updated`: the user has written. */
export type EventType = (typeof EVENT_TYPES)[number];

export interface QueueEvent {
  type: EventType;
  reviewId: string;
  runId: string;
  at: string;
}

/** One decision, with what it was made on. */
export interface AuditRecord {
  at: string;
  /** Absent if the deadline decided. */
  by?: string;
  decision: DecisionName;
  reason?: string;
  reviewId: string;
  runId: string;
  kind: ReviewKind;
  role: string;
  action?: string;
  title: string;
  /** The rules, guards or errors that opened the review, and the version of the policy. */
  causes: string[];
  policy?: string;
  /** What the reviewer was shown. */
  input?: Json;
  before?: Json;
  /** An edit's input, or the output that the reviewer supplied. */
  output?: Json;
}
