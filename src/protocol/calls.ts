// What passes between a user's own workflow and the plugin's activities. Their bundle holds it, so it imports only types.
import type { RunWrites } from '../api/writes.ts';
import type { Actor } from '../define/context.ts';
import type { Plan } from '../define/plan.ts';
import type { Failure } from '../errors/errors.ts';
import type { Citation } from '../record/message.ts';

export type { Action } from '../define/action.ts';
export type { Agent } from '../define/agent.ts';
export type { Receipt } from '../define/plan.ts';
export type { Actor, Citation, Plan, RunWrites };

/** Of a call, and of its result. Temporal takes 2 MiB, and a workflow that sends more is stuck. */
export const CALL_BYTES = 1024 * 1024;

/** Names one call. No part of it changes with a retry, a replay, continue-as-new or a reset. */
export interface CallRef {
  workflowId: string;
  firstExecutionRunId: string;
  key: string;
}

export type CallName = 'runAgent' | 'commit' | 'askHuman';

export interface Completed {
  runId: string;
  status: 'completed';
  output: unknown;
  writes: RunWrites;
  /** What the agent stated. Only `runAgent` has them. */
  stated?: { confidence: number; basis: Citation[]; plan: Plan };
}

export type CallState =
  | { runId: string; status: 'running' }
  | { runId: string; status: 'rejected' | 'failed' | 'cancelled'; error: Failure; writes: RunWrites }
  | Completed;

export interface CallActivities {
  /** Starts the run unless it exists. */
  belayStartCall(ref: CallRef, name: CallName, options: object): Promise<CallState>;
  belayReadCall(runId: string): Promise<CallState>;
  belayCancelCall(runId: string, options: { undo: boolean }): Promise<CallState>;
}

/** Like Belay's other signal, it carries nothing: the workflow reads the outcome from Postgres. */
export function closedSignal(key: string): string {
  return `belayClosed/${key}`;
}
