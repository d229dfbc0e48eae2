// A run as it is stored.
import type { Trial } from '../api/drills.ts';
import type { RunStatus } from '../api/resources.ts';
import type { Actor } from '../define/context.ts';
import type { Failure } from '../errors/errors.ts';
import type { Json } from '../values/json.ts';

/** What is fixed when a run starts. */
export interface RunOrigin {
  id: string;
  flow: string;
  input: Json;
  requestHash: string;
  actor: Actor;
  tenant: string;
  subject: string | null;
  readOnly: boolean;
  startedBy: string;
}

export interface RunState {
  status: Exclude<RunStatus, 'waiting'>;
  cancel: { by: string; undo: boolean } | null;
  /** How many messages it has been sent. */
  messages: number;
  /** Postgres's clock when the row was read. */
  now: Date;
}

/** A workflow of the user's own, and the signal on which it waits for a run to close. */
export interface CallingWorkflow {
  workflowId: string;
  signal: string;
}

export interface RunRow extends RunOrigin, RunState {
  variant: string;
  /** Business keys, totals, memory and the cache are kept apart by it, so each run that is not live has one of its own. */
  mode: 'live' | `${'shadow' | 'drill'}:${string}`;
  /** The live run that a shadow run repeats. */
  shadowOf: string | null;
  /** The version and the share of the canary that was on when it started. */
  canary: string | null;
  canaryShare: number | null;
  drillId: string | null;
  trial: Trial | null;
  caller: CallingWorkflow | null;
  /** The run whose plan it commits. */
  proposedIn: string | null;
  /** Of an outside agent's call. Both are hashes: of the conversation that it names, and of who asks for what. */
  conversation: string | null;
  callHash: string | null;
  traceContext: TraceContext | null;
  /** Its subject has been erased, so it goes as soon as nothing needs it. */
  erasing: boolean;
  /** The record may have gone back in time: it has yet to be compared with Temporal, or a restore is open. */
  isInQuestion?: boolean;
  /** By strand or ledger row: how a callback has blocked or ended a worker, until a person is asked about it. */
  blames?: Record<string, string> | null;
  output: Json;
  error: Failure | null;
  createdAt: Date;
  closedAt: Date | null;
}

/** The two headers of W3C Trace Context. */
export interface TraceContext {
  traceparent: string;
  tracestate?: string;
}
