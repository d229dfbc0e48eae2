// What the HTTP API takes and returns. Later releases may add fields and enum values.

import type { Actor } from '../define/context.ts';
import type { Failure } from '../errors/errors.ts';
import type { FilePart } from '../files/parts.ts';
import type { Json } from '../values/json.ts';
import type { CallSummary } from './calls.ts';
import type { Cause } from './causes.ts';
import type { RunCost, RunUsage } from './cost.ts';
import type { WatchedVerdict, Watching } from './watching.ts';
import type { ActionRecord, RunWrites } from './writes.ts';

export * from './reviews.ts';
export { ACTION_STATUSES, type ActionRecord, type ActionStatus } from './writes.ts';

export interface Page<Item> {
  items: Item[];
  /** Pass it as `after` to get the next page. */
  next?: string;
}

/**
 * `start`: start runs, and read, message, cancel and retry one's own. `impersonate`: name a run's actor. `read`: read every
 * run, action and review. `control`: message, cancel and retry every run. `undo`: undo what one can read. `drill`: run drills.
 * `erase`: erase any subject. `notify`: send events. `propose`: call tools and actions as an outside agent.
 * Deciding a review takes the role that the review names.
 */
export const PERMISSIONS = [
  'start',
  'impersonate',
  'read',
  'control',
  'undo',
  'drill',
  'erase',
  'notify',
  'propose',
] as const;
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
  /** Set if the run is one call of an outside agent. */
  outside?: CallSummary;
  /** The title of the last write that it asked for, whatever came of that. */
  latestWrite?: string;
  /** In watch mode: the strictest verdict that any of its calls would have had from what was not enforced. */
  watched?: WatchedVerdict;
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
  /** By `kind`: see `docs/reference/journal.md`. */
  data: Record<string, unknown>;
}

/** The answer to an undo of a run or a subject. */
export interface UndoReport {
  /** Being undone, or undone already, newest first. */
  actions: ActionRecord[];
  /** Writes that stand, or that may yet be made. */
  skipped: { action: ActionRecord; error: Failure }[];
}

/** The caller, and what there is to filter by. */
export interface Identity {
  name: string;
  /** The one tenant that the caller is bound to. */
  tenant?: string;
  /** The one allow-list that the caller is bound to. */
  agent?: string;
  roles: string[];
  permissions: Permission[];
  flows: string[];
  actions: string[];
  /** What the workers do not enforce. Left out unless watch mode is on. */
  watching?: Watching;
  /** The clock that deadlines run on. */
  now: string;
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
