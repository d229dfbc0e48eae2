import type { ActionStatus, ReviewReason } from '../api/resources.ts';
import type { Watched } from '../api/watching.ts';
import type { Failure } from '../errors/errors.ts';
import type { Json } from '../values/json.ts';
import type { Kept } from '../values/kept.ts';
import type { Place } from './entries.ts';

/** A review that a row owes whatever the rules say. */
export interface Demand extends ReviewReason {
  by: string;
}

/** The codes of two demands: the row's own edit was refused, or a step before it in its plan has changed. */
export const EDIT_REFUSED = 'edit_refused';
export const PLAN_EDITED = 'plan_edited';

/** What is fixed when a write is proposed. An undo sits at the place of its write. */
export interface ActionOrigin extends Place {
  /** Also the first idempotency key. The ledger gives it when the row is stored, and a draft's only stands in. */
  id: string;
  runId: string;
  kind: 'write' | 'undo' | 'finalize';
  writeId: string | null;
  name: string;
  /** Whose allow-list applies. */
  agent: string;
  inPlan: boolean;
  confidence: number;
  /** How many of the user's messages had been read by whoever asked for it. */
  messagesRead: number;
}

/** What an action's schema made of a write's input. Rules judge its `json`, and users' code gets it restored. */
export interface ParsedInput extends Kept {
  /** The fingerprint of the `input` that it was made from. An edit leaves it behind. */
  of: string;
  /** Of the schema that made it. */
  version: string;
}

export interface ActionState {
  status: ActionStatus;
  title: string;
  /**
   * In the form that the schema takes, which is what a reviewer sees and edits. It has no default that is new each
   * time, so it is equal for equal calls. The model's reply in the journal has the arguments as they were written.
   */
  input: Json;
  /** Null until the gate has passed it, and in rows of version 0.1.0. */
  parsed: ParsedInput | null;
  before: Json;
  result: Json;
  /** The `exact` forms of those two. */
  exactBefore: string | null;
  exactResult: string | null;
  /** A restore has lost the snapshot that it was sent on. `before` may show the write itself, so no undo can use it. */
  beforeIsLost: boolean;
  error: Failure | null;
  /** The snapshot that a guard denied it on, or would have. It is never shown, and only tells what to mask in the guard's reason. */
  deniedOn: Json;
  /** What watched rules and guards would have done to it. Null if none was watched. */
  watched: Watched | null;

  /** What reviewers have approved for exactly this input and snapshot: roles, earlier writes, a changed state. */
  cleared: string[];
  demands: Demand[];
  /** The open review that the row waits for. */
  reviewId: string | null;
  /** The row that must end first: the holder of its key or resource, or the undo ahead of it. */
  waitsFor: string | null;
  blockedUntil: Date | null;
  duplicateOf: string | null;
  /** When its hold, back-off or review ends. */
  dueAt: Date | null;
  holdUntil: Date | null;
  /** Whether it has reservations. */
  reserves: boolean;
  /** The lock name of its declared resource. Without one, `records` has those of the records that it is judged on. */
  resource: string | null;
  records: string[];
  /** Of either kind. */
  holdsResource: boolean;

  /** Also the fencing number: only the latest attempt may record an outcome. */
  attempts: number;
  /** Attempts up to this one are known not to have landed. */
  ruledOut: number;
  /** The last attempt's failure looks saved for its key. If that attempt is ruled out, the next takes a new key. */
  keyIsSpent: boolean;
  /** The number of attempts that had been made at each change of key. */
  keyChanges: number[];
  /** Failed snapshots or look-ups, and lost workers, since the last attempt. */
  checks: number;
  /** The last attempt's refusal, which settled nothing because an earlier attempt had been in doubt. */
  refusal: Failure | null;
  /** Of the present key. */
  firstAttemptAt: Date | null;
  /** The latest that the last attempt can have been talking to the target. */
  attemptEndsAt: Date | null;
  appliedAt: Date | null;

  /** The snapshot after the write has yet to be taken. */
  afterDue: boolean;
  after: Json;
  /** Null if none was taken. */
  afterHash: string | null;
  undoUntil: Date | null;
  undoId: string | null;
  /** Who asked for that undo. */
  undoBy: string | null;
  onExpire: 'due' | 'started' | null;
}

export interface ActionRow extends ActionOrigin, ActionState {
  seq: string;
  /** Rises with every change, so that a change made on an old reading fails. */
  version: number;
  createdAt: Date;
  updatedAt: Date;
}

/** Nothing can have landed, so the row can still be cancelled. */
export function isUnsent({ status }: Pick<ActionState, 'status'>): boolean {
  return status === 'proposed' || status === 'in_review' || status === 'approved' || status === 'held';
}

export function isInDoubt({ status }: Pick<ActionState, 'status'>): boolean {
  return status === 'executing' || status === 'unknown';
}

export function isOpen(row: Pick<ActionState, 'status'>): boolean {
  return isUnsent(row) || isInDoubt(row);
}

export function isBeingUndone({ status, undoId }: Pick<ActionState, 'status'> & { undoId?: string | null }): boolean {
  return status === 'applied' && Boolean(undoId);
}

/** The write has landed and has not been taken back. */
export function stands({ status }: Pick<ActionState, 'status'>): boolean {
  return status === 'applied' || status === 'undo_failed';
}

/** It was not sent, because the user wrote first. */
export function wasInterrupted({ status, error }: Pick<ActionState, 'status' | 'error'>): boolean {
  return status === 'cancelled' && error?.code === 'message_unread';
}
