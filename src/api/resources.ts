// What the HTTP API takes and returns. Later releases may add fields and enum values.

import type { Actor } from '../define/context.ts';
import type { Failure } from '../errors/errors.ts';
import type { FilePart } from '../files/parts.ts';
import type { Citation } from '../record/message.ts';
import type { Json } from '../values/json.ts';
import type { Cause } from './causes.ts';
import type { RunCost, RunUsage } from './cost.ts';
import type { PlanStepState, ReviewerNote } from './deciding.ts';
import type { ActionStatus, RunWrites } from './writes.ts';

export { ACTION_STATUSES, type ActionStatus } from './writes.ts';

export interface Page<Item> {
  items: Item[];
  /** Pass it as `after` to get the next page. */
  next?: string;
}

/**
 * `start`: start runs, and read, message, cancel and retry one's own. `impersonate`: name a run's actor. `read`: read every
 * run, action and review. `control`: message, cancel and retry every run. `undo`: undo what one can read. `drill`: run drills.
 * `erase`: erase any subject. `notify`: send events. Deciding a review takes the role that the review names.
 */
export const PERMISSIONS = ['start', 'impersonate', 'read', 'control', 'undo', 'drill', 'erase', 'notify'] as const;
export type Permission = (typeof PERMISSIONS)[number];

export const RUN_STATUSES = ['running', 'waiting', 'completed', 'rejected', 'failed', 'cancelled'] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const RUN_MODES = ['live', 'shadow', 'drill'] as const;
export type RunMode = (typeof RUN_MODES)[number];

/** `hold`: an action's `holdFor`. `action`: another write that holds the same business key or resource. */
export type WaitingFor = 'review' | 'message' | 'hold' | 'action' | 'event' | 'sleep';

export interface StartRun {
  flow: string;
  input: unknown;
  /** Makes the request safe to repeat. */
  id?: string;
  actor?: Actor;
  subject?: string;
  readOnly?: boolean;
}

/** It needs `text` or `files`. */
export interface UserMessage {
  text?: string;
  files?: FilePart[];
  /** Makes the request safe to repeat. */
  id?: string;
}

export interface RunSummary {
  id: string;
  flow: string;
  /** `stable`, or the version of the candidate that it runs on. */
  variant: string;
  /** Lists hold live runs, unless they are asked for others. */
  mode: RunMode;
  status: RunStatus;
  waitingFor?: WaitingFor;
  subject?: string;
  /** The start of its request: the longest sentence of its input, or else the input's values. */
  title?: string;
  actorId: string;
  /** The title of the last write that it asked for, whatever came of that. */
  latestWrite?: string;
  error?: Failure;
  usage?: RunUsage;
  /** Left out until a model with a price has replied. */
  cost?: RunCost;
  createdAt: string;
  updatedAt: string;
  closedAt?: string;
}

export interface Run extends RunSummary {
  input: Json;
  actor: Actor;
  startedBy: string;
  readOnly: boolean;
  output?: Json;
  /** Why it is not moving, and what to do. Left out while it is at work, and once it has completed. */
  why?: Cause[];
  /** If it has failed because a step or a route threw: the frames of your own code, innermost first. */
  stack?: string[];
  /** The last thing that a conversational agent said to the user. */
  reply?: string;
  /** What was written and what was not, whatever `output` and `reply` say. */
  writes: RunWrites;
  /** The writes that its user is asked to confirm. Show them each title, and pass their answer on as a decision. */
  confirmations?: { reviewId: string; title: string }[];
  /** Its rows in the ledger, with every try. */
  actions: ActionRecord[];
}

/** One row of the ledger. Its id is the idempotency key that the target was first given. */
export interface ActionRecord {
  id: string;
  runId: string;
  name: string;
  /** `undo` and `finalize` rows name their write in `writeId`. Lists hold writes only. */
  kind: 'write' | 'undo' | 'finalize';
  title: string;
  input: Json;
  status: ActionStatus;
  attempts: number;
  before?: Json;
  /** The snapshot that was read after the write. Only a write that can be undone has one. */
  after?: Json;
  result?: Json;
  /** Why it did not happen, or why it is in doubt. */
  error?: Failure;
  /** Every key that it was sent with, oldest first, if there was more than one. */
  idempotencyKeys?: string[];
  duplicateOf?: string;
  writeId?: string;
  /** The row of its undo, once one has been asked for, and who asked. */
  undoId?: string;
  undoBy?: string;
  undoUntil?: string;
  holdUntil?: string;
  createdAt: string;
  updatedAt: string;
}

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
}

export interface ReviewReason {
  /** A rule's id, a guard's name or an error code. */
  code: string;
  message: string;
  fix?: string;
  /** A rule's expression, and the value of each field that it read. */
  when?: string;
  values?: Record<string, Json>;
}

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

export interface TraceEntry {
  /** The entry's place in the run. Citations refer to it. */
  id: string;
  kind: string;
  version: number;
  /** `main`, or a branch of it. */
  strand: string;
  visit: number;
  turn: number;
  call: number;
  at: string;
  /** By `kind`: see `docs/journal.md`. */
  data: Record<string, unknown>;
}

/** The answer to an undo of a run or a subject. */
export interface UndoReport {
  /** Being undone, or undone already, newest first. */
  actions: ActionRecord[];
  /** Writes that stand. */
  skipped: { action: ActionRecord; error: Failure }[];
}

/** The caller, and what there is to filter by. */
export interface Identity {
  name: string;
  /** The one tenant that the caller is bound to. */
  tenant?: string;
  roles: string[];
  permissions: Permission[];
  flows: string[];
  actions: string[];
  /** The clock that deadlines run on. */
  now: string;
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

/** `run` follows the entries so far, and comes again whenever the run or one of its writes changes. */
export type RunEvent = { type: 'entry'; entry: TraceEntry } | { type: 'run'; run: Run };

/**
 * `text` adds to the reply that is being written, and `reset` takes all of that back. `reply` ends it: its `text` is what
 * was stored under `id` in the journal, and equals the pieces since the last `reset` or `reply`.
 */
export type ReplyEvent =
  | { type: 'text'; step: string; text: string }
  | { type: 'reset' }
  | { type: 'reply'; id: string; step: string; text: string }
  | { type: 'run'; run: Run };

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
