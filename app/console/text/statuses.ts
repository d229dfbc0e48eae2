import type { ActionStatus, DecisionName, Review, ReviewKind, RunSummary } from '../../../src/api/resources.ts';
import { label } from './values.ts';

export type Tone = 'plain' | 'accent' | 'help' | 'good' | 'warn' | 'bad';
export type Status = readonly [words: string, tone: Tone];

/** The API may gain values, which then show under their own names. */
export function statusFrom(table: Record<string, Status>, value: string): Status {
  return Object.hasOwn(table, value) ? (table[value] as Status) : [label(value), 'plain'];
}

const KINDS: Record<ReviewKind, Status> = {
  approval: ['Approval', 'accent'],
  escalation: ['Needs help', 'help'],
  unknown_outcome: ['Outcome unknown', 'warn'],
  undo_failed: ['Undo failed', 'bad'],
  audit: ['Spot check', 'plain'],
};

const DECISIONS: Record<DecisionName, Status> = {
  approve: ['Approved', 'good'],
  edit: ['Approved with changes', 'good'],
  reject: ['Rejected', 'bad'],
  send_back: ['Sent back', 'warn'],
  answer: ['Answered', 'good'],
  resolve: ['Resolved', 'good'],
  applied: ['Marked as done', 'good'],
  not_applied: ['Marked as not done', 'warn'],
  retry: ['Tried again', 'good'],
  correct: ['Marked as right', 'good'],
  incorrect: ['Marked as wrong', 'bad'],
};

const ACTIONS: Record<ActionStatus, Status> = {
  proposed: ['Being checked', 'plain'],
  in_review: ['In review', 'accent'],
  approved: ['Cleared to go', 'plain'],
  held: ['On hold', 'accent'],
  executing: ['Being sent', 'plain'],
  unknown: ['Outcome unknown', 'warn'],
  denied: ['Not allowed', 'bad'],
  duplicate: ['Done before', 'plain'],
  rejected: ['Rejected', 'bad'],
  expired: ['Ran out of time', 'warn'],
  cancelled: ['Cancelled', 'plain'],
  refused: ['Refused', 'bad'],
  applied: ['Done', 'good'],
  undone: ['Undone', 'plain'],
  undo_failed: ['Undo failed', 'bad'],
};

const RUNS: Record<string, Status> = {
  running: ['Running', 'plain'],
  waiting: ['Waiting', 'accent'],
  review: ['Waiting for a review', 'accent'],
  message: ['Waiting for the user', 'accent'],
  hold: ['On hold', 'accent'],
  action: ['Waiting for another action', 'accent'],
  event: ['Waiting for an event', 'accent'],
  sleep: ['Sleeping', 'accent'],
  completed: ['Completed', 'good'],
  rejected: ['Rejected', 'warn'],
  failed: ['Failed', 'bad'],
};

const REVIEWS: Record<string, Status> = {
  expired: ['Ran out of time', 'warn'],
  superseded: ['Replaced', 'plain'],
  cancelled: ['No longer needed', 'plain'],
};

const VERDICTS: Record<string, Status> = { pass: ['Passed', 'good'], send_back: ['Did not pass', 'bad'] };

export const verdictStatus = (verdict: string): Status => statusFrom(VERDICTS, verdict);
export const kindStatus = (kind: string): Status => statusFrom(KINDS, kind);
export const decisionStatus = (decision: string): Status => statusFrom(DECISIONS, decision);
export const actionStatus = (status: string): Status => statusFrom(ACTIONS, status);
export const closingStatus = (status: string): Status => statusFrom(REVIEWS, status);

export function runStatus({ status, waitingFor }: Pick<RunSummary, 'status' | 'waitingFor'>): Status {
  return statusFrom(RUNS, waitingFor ?? status);
}

/** Of a review that is no longer open. */
export function endingOf({ status, decisions }: Review): Status {
  const last = decisions.at(-1);
  if (status === 'superseded' && last?.decision === 'edit') return ['Edit refused', 'bad'];
  return status === 'decided' && last ? decisionStatus(last.decision) : closingStatus(status);
}
