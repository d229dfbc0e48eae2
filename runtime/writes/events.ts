// What can happen to a write, and what the engine can be told to do about it. `table.ts` joins the two.

import type { ReviewDetails } from '../../src/api/resources.ts';
import type { Recovery } from '../../src/define/action.ts';
import type { Failure } from '../../src/errors/errors.ts';
import type { ActionState, Demand } from '../../src/record/action-row.ts';
import type { EntryData } from '../../src/record/entries.ts';
import type { Json } from '../../src/values/json.ts';

/** A write has three outcomes. `saved`: whether the target would give the same failure again for this key. */
export type Outcome = ({ status: 'applied' } & Landed) | Failed;
export type Landed = { result: Json; exactResult?: string | null };
export type Failed = { status: 'refused' | 'unknown'; error: Failure; saved?: Saved };

/** The write as the gate has read it. */
type Read = Pick<ActionState, 'input' | 'title'>;
/** With all that the gate has judged it on. */
export type Judged = Read &
  Pick<ActionState, 'parsed' | 'before' | 'exactBefore' | 'resource' | 'records' | 'reserves' | 'cleared' | 'demands'> &
  Partial<Pick<ActionState, 'watched' | 'deniedOn'>>;

type LostAttempt = Pick<
  ActionState,
  'attempts' | 'keyChanges' | 'firstAttemptAt' | 'attemptEndsAt' | 'error' | 'beforeIsLost'
> & { keyIsSpent?: boolean };

export interface Events {
  // From the gate
  passed: { judged: Judged };
  'needs-review': { judged: Judged; reviewId: string; deadline: Date | null };
  denied: Read & { error: Failure | null; deniedOn?: Json; watched?: null };
  /** It would be denied for what a reviewer has made of it. `Read` is what it was before. */
  'edit-refused': Read & { demand: Demand; deniedOn?: Json };
  /** An earlier write that is the same as this one stands. */
  repeats: Read & { duplicateOf: string; result?: Json };
  /** Such a write is still open, or is being undone. */
  'key-taken': Read & { holderId: string };
  'resource-taken': { holderId: string };
  /** It is a shadow run's. */
  simulated: { result: Json };

  // From people, or from a review's deadline. `cleared`: the approvals that stand after it.
  approved: { cleared: string[] };
  edited: { input: Json; cleared: string[] };
  'earlier-step-edited': { demand: Demand };
  rejected: { error: Failure };
  expired: { error: Failure };
  cancelled: { error: Failure };
  /** The user has written, and whoever asked for the write has not read it. */
  interrupted: Partial<Read & Pick<ActionState, 'parsed'>>;
  /** To the new row of an undo, or of a finalisation. */
  'undo-requested': Pick<ActionState, 'before' | 'resource' | 'records'> &
    Partial<Pick<ActionState, 'waitsFor' | 'cleared'>>;

  // From workers
  'hold-begins': { ms: number };
  send: object;
  answered: { attempt: number; outcome: Outcome };
  /** A transactional write has failed, so it is known not to have landed. */
  'rolled-back': { outcome: Failed };
  'worker-lost': object;
  /** It cannot be sent, for a reason that says nothing against the write. `role`: who takes escalations. */
  stuck: { error: Failure; role: string; details?: ReviewDetails };

  /** A restore has lost an attempt, or may have. `ask`: why only a person can settle it. */
  'attempt-lost': { attempt: LostAttempt; ask?: string; judged?: Judged };

  // About a write in doubt, from a look-up or a person
  found: Landed;
  'ruled-out': { dueAt?: Date };
  'look-again': Pick<ActionState, 'dueAt'> & Partial<Pick<ActionState, 'error' | 'checks'>>;
  'cannot-tell': { why: string };

  // To a write, from the row of its undo
  undone: object;
  'undo-refused': { error: Failure };
}

export type EventName = keyof Events;

/** `note` goes into the journal with the move. */
export type WriteEvent<Name extends EventName = EventName> = {
  [N in Name]: Events[N] & {
    is: N;
    note?: Pick<EntryData['action'], 'policy' | 'fired' | 'watched' | 'heldFor' | 'by' | 'durationMs'>;
  };
}[Name];

/** All that the table knows besides the row and the event. */
export interface Situation {
  now: Date;
  run: { isCancelled: boolean; isClosed: boolean; wantsUndo: boolean; messages: number };
  terms: Terms;
}

/** What the action declares, as it is deployed now. */
export interface Terms {
  recovery: Recovery;
  attempts: number;
  timeoutMs: number;
  undoWindowMs?: number;
  hasSnapshot: boolean;
  hasFinalize: boolean;
}

/** Each is carried out in the transaction that stores the move. */
export type Effect =
  | { do: 'confirm-reservations' | 'free-reservations' | 'release-waiters' | 'supersede-review' }
  | { do: 'wake' | 'undo' | 'finish-undo' | 'audit-keys' | 'audit-sample' }
  | { do: 'ask-outcome'; why: string }
  | { do: 'fail-undo'; error: Failure; details?: ReviewDetails }
  | { do: 'audit-late-receipt'; attempt: number; result: Json };

/** Whether a failure is one that the target would give again for the same key. */
export type Saved = 'likely' | 'perhaps' | 'no';
