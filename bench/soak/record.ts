// What a soak intends and what it observes. This is all that the workload and the judge share.
import type { BankForm, Entry } from '../crash/record.ts';

/** A payment above this needs an approval. */
export const REVIEWED_ABOVE = 5000;

/** As an agent is asked for it. No two have the same account. */
export interface Payment {
  action: string;
  account: string;
  amount: number;
}

export interface Intent extends Payment {
  job: string;
  /** What the reviewer says, each time that they are asked. */
  answer: 'approve' | 'edit' | 'reject';
  /** After an edit, if there is one. */
  finalAmount: number;
  /** `maybe`: its run is cancelled at some moment. */
  wanted: 'yes' | 'no' | 'maybe';
  isUndone: boolean;
  /** Set just before the reviewer sends an approval or an edit. */
  isApproved?: boolean;
}

export function actionOf(form: BankForm, isHeld: boolean): string {
  return isHeld ? `${form}-held` : form;
}

export interface MemorySample {
  atMs: number;
  /** Of the main thread, after a full collection. */
  heapMb: number;
  residentMb: number;
}

export interface SoakRecord {
  seed: number;
  /** Of the load, without the drain. */
  elapsedMs: number;
  faultsWanted: number;
  /** By kind, and only those that hit. */
  faults: Record<string, number>;
  jobs: Record<string, number>;
  reviews: Record<string, number>;
  intents: Intent[];
  books: Entry[];
  /** What had not come to rest when the drain ended. */
  stuck: string[];
  /** What no fault explains, such as a process that ended by itself, or a request that was refused. */
  surprises: string[];
  memory: Record<string, MemorySample[]>;
}

export function count(counts: Record<string, number>, name: string): void {
  counts[name] = (counts[name] ?? 0) + 1;
}
