// What a benchmark plans and what it observes. This is all that the workload and the judge share.

import type { InjectionPoint } from '../../runtime/runtime.ts';
import type { ActionStatus, ReviewKind } from '../../src/api/resources.ts';
import type { Exit } from '../support/child.ts';

export const BANKS = ['keys', 'look-up', 'neither'] as const;
export type BankForm = (typeof BANKS)[number];

/** `keys-defaults` is the first bank, under an action that sets no time-out. `control` is a plain Temporal activity. */
export type Target = BankForm | 'transactional' | 'keys-defaults' | 'control';
export type Kind = 'write' | 'undo';

/** The bank has the request and has not answered. After the kill it commits it late, or drops it. */
export const IN_FLIGHT_POINTS = ['in-flight-lands', 'in-flight-dropped'] as const;
export type InFlightPoint = (typeof IN_FLIGHT_POINTS)[number];
export type Point = InjectionPoint | InFlightPoint;

export interface Trial {
  target: Target;
  /** What the kills hit. For an undo, the write is first left in peace. */
  kind: Kind;
  /** One worker dies at each, in this order. */
  points: Point[];
  /** Other runs on the same worker, each set off this many milliseconds after the victim, or before it if negative. */
  bystandersMs: number[];
}

/** One movement of money, in the target's own books. Each run has the account of its id. */
export interface Entry {
  account: string;
  kind: Kind;
  amount?: number;
  /** A look-up or a retry came for it before it had landed. */
  wasRaced?: boolean;
}

export interface RunRecord {
  id: string;
  completed: boolean;
  /** Belay's own opinion, which is only ever checked against the target's. */
  ledger: Partial<Record<Kind, ActionStatus>>;
  reviews: { kind: ReviewKind; isOpen: boolean }[];
}

export interface TrialRecord extends Trial {
  /** The victim comes first. */
  runs: RunRecord[];
  /** `position` is an index into `points`. */
  firings: { position: number; pid: number }[];
  exits: Exit[];
  /** From the first kill until the ledger held the victim's receipt. */
  settledMs?: number;
}

export interface CrashRecord {
  trials: TrialRecord[];
  entries: Entry[];
}
