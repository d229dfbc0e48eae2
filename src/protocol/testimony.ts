// What an activity tells Temporal of what it has stored, in its result and its heartbeats. After a restore of Postgres this
// is the only evidence of what the record has lost. Like all that passes through Temporal, it holds no user's data.

/** An attempt at a write or an undo that was about to reach its target. */
export interface SentAttempt {
  /** Of the ledger row, and so its first idempotency key. */
  id: string;
  name: string;
  kind: 'write' | 'undo' | 'finalize';
  writeId?: string;
  attempts: number;
  keyChanges?: number[];
  firstAttemptAtMs: number;
  endsAtMs: number;
  /** A sealed hash of the input, which a reviewer may have edited. */
  input: string;
  /** A sealed hash of what would make another run's write a repeat of it. */
  alike?: string;
}

/** Where a journal entry stands, and its kind. */
export type Mark = [strand: string, visit: number, turn: number, kind: string];

export interface Testimony {
  runId?: string;
  /** The last entry that it added to the journal. */
  reached?: Mark;
  /** It closed the run. */
  ended?: true;
  sent?: SentAttempt[];
  /** Between these times a worker was lost, and may have sent more than it told. */
  gap?: { fromMs: number; toMs: number };
  /** How many of the activity's attempts it speaks for. Only heartbeats have it. */
  through?: number;
}
