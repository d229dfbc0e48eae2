// What came of the writes that a run asked for. Code makes it from the ledger and the journal, and no model has a say.

import type { Failure } from '../errors/errors.ts';
import type { Json } from '../values/json.ts';
import type { Watched } from './watching.ts';

export const ACTION_STATUSES = [
  ...(['proposed', 'in_review', 'approved', 'held', 'executing', 'unknown'] as const),
  ...(['denied', 'duplicate', 'rejected', 'expired', 'cancelled', 'refused'] as const),
  ...(['applied', 'undone', 'undo_failed'] as const),
];
export type ActionStatus = (typeof ACTION_STATUSES)[number];

/** One row of the ledger. Its id is the idempotency key that the target was first given. */
export interface ActionRecord {
  id: string;
  runId: string;
  name: string;
  /** The agent or step under whose allow-list it was asked for. */
  agent: string;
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
  /** In watch mode: what the rules and guards that were not enforced would have done to it. */
  watched?: Watched;
  /** Every key that it was sent with, oldest first, if there was more than one. */
  idempotencyKeys?: string[];
  /** The open review that it waits for. */
  reviewId?: string;
  /** `input` is not what an outside agent asked for, since a reviewer has changed it. Lists leave this out. */
  edited?: true;
  /** It is open, and the same call of an outside agent under a new key would be a second write. Lists leave this out. */
  repeatable?: true;
  /** It has not been made, but the same call of an outside agent has been within a day, and stands. Lists leave this out. */
  madeBefore?: true;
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

/** A write that was not made, and was then asked for again, is listed once, by what came of it last. */
export interface RunWrites {
  /** They stand, unless this is a shadow run, which writes nothing. A `duplicate` among them was made by an earlier run. */
  made: WriteSummary[];
  /** Nothing was written, and `error` says why. */
  notMade: WriteSummary[];
  /** Not sent so far: proposed, in review or held. */
  pending: WriteSummary[];
  /** Sent, and nobody knows yet whether it landed. */
  inDoubt: WriteSummary[];
  undone: WriteSummary[];
}

export type WriteOutcome = keyof RunWrites;

export interface WriteSummary {
  action: string;
  title: string;
  /** Of its row in the ledger. A call that could not be read has none, nor has a proposal that was not committed. */
  id?: string;
  status?: ActionStatus;
  error?: Failure;
}

const WORDS: Record<WriteOutcome, string> = {
  made: 'Made',
  notMade: 'Not made',
  pending: 'Pending',
  inDoubt: 'In doubt',
  undone: 'Undone',
};

/** Builds a value for each outcome. */
export function byOutcome<T>(valueOf: (outcome: WriteOutcome) => T): Record<WriteOutcome, T> {
  const outcomes = Object.keys(WORDS) as WriteOutcome[];
  return Object.fromEntries(outcomes.map((outcome) => [outcome, valueOf(outcome)])) as Record<WriteOutcome, T>;
}

/** Each outcome's value under the words that people are shown for it. `mode` is the run's. */
export function inWords<T>(values: Record<WriteOutcome, T>, mode = 'live'): [words: string, value: T][] {
  const words = mode === 'shadow' ? { ...WORDS, made: 'Would have been made' } : WORDS;
  return Object.values(byOutcome<[string, T]>((outcome) => [words[outcome], values[outcome]]));
}
