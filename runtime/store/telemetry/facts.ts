// What this process has changed in the record, for its metrics, spans and logs. Each is told once, after its commit.
import type { ReviewKind, ReviewStatus } from '../../../src/api/resources.ts';
import type { Ending, Entry, EntryData } from '../../../src/record/entries.ts';
import type { RunRow } from '../../../src/record/run-row.ts';

export type ObservedRun = Pick<RunRow, 'flow' | 'mode' | 'traceContext'> & { runId: string };

export type Fact = { run: ObservedRun } & (
  | { is: 'run-started' }
  | { is: 'run-closed'; ending: Ending; durationMs: number }
  | { is: 'requested'; what: 'message' | 'cancel' | 'retry' }
  /** `journal`: all of the strand's entries, these among them. */
  | { is: 'journalled'; entries: readonly Entry[]; journal: readonly Entry[] }
  | { is: 'action-moved'; move: EntryData['action'] }
  | { is: 'review-opened'; id: string; kind: ReviewKind }
  /** `outcome`: a person's decision, or else why it closed without one. */
  | { is: 'review-closed'; id: string; kind: ReviewKind; status: ReviewStatus; outcome: string; durationMs: number }
);

export function observed({ id, flow, mode, traceContext }: RunRow): ObservedRun {
  return { runId: id, flow, mode, traceContext };
}

type GateVerdict = Pick<EntryData['verdict'], 'name' | 'fired' | 'watched'> & {
  verdict: 'allow' | 'review' | 'deny' | 'duplicate';
  policy?: string;
};

const VERDICTS: Partial<Record<EntryData['action']['status'], GateVerdict['verdict']>> = {
  approved: 'allow',
  in_review: 'review',
  denied: 'deny',
  duplicate: 'duplicate',
};

/** On writes, reads and messages alike. */
export function verdictsIn(fact: Fact): GateVerdict[] {
  if (fact.is === 'journalled') return fact.entries.flatMap(({ kind, data }) => (kind === 'verdict' ? [data] : []));
  if (fact.is !== 'action-moved') return [];
  const { name, status, fired, policy, watched } = fact.move;
  const verdict = VERDICTS[status];
  // Only the gate notes what has fired. A reviewer's approval leads to the same status.
  return fired && verdict ? [{ name, verdict, fired, policy, watched }] : [];
}
