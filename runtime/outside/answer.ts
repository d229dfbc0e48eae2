// What an outside agent is told of its write, and what Belay remembers of having told it.
import { hasEnded } from '../../src/api/outside.ts';
import type { ActionRecord } from '../../src/api/writes.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import { isOutside, type StoredCall } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { fingerprint } from '../../src/values/json.ts';
import { actionView } from '../runs/views.ts';
import type { Runtime } from '../runtime.ts';
import { isMadeBefore, noteLeftWaiting, noteTold } from '../store/runs/calls.ts';
import { isMeantAgain } from './asked-before.ts';

type CallRun = Pick<RunRow, 'id' | 'flow' | 'input'>;

/** One write by itself, for a reader who may be the outside agent that asked for it. */
export async function askedView({ db, catalog }: Runtime, run: CallRun, row: ActionRow): Promise<ActionRecord> {
  if (!isOutside(run) || row.kind !== 'write') return actionView(row);
  const isEdited = fingerprint((run.input as StoredCall).input) !== fingerprint(row.input);
  const wouldRepeat = isOpen(row) && isMeantAgain(catalog, run, { wasReviewed: row.reviewId !== null });
  const isUnmade = ['in_review', 'denied', 'rejected', 'expired', 'cancelled'].includes(row.status);
  return {
    ...actionView(row),
    edited: isEdited || undefined,
    repeatable: wouldRepeat || undefined,
    madeBefore: (isUnmade && (await isMadeBefore(db, run.id))) || undefined,
  };
}

interface Request {
  conversation?: string;
  /** It has made the call, and not found it. */
  created: boolean;
  waitMs: number;
}

/** What asking again means depends on what a conversation has heard. A caller that does not wait at all is no model. */
export async function noteAnswer({ db }: Runtime, run: CallRun, record: ActionRecord, request: Request): Promise<void> {
  if (hasEnded(record)) {
    if (!request.created && request.conversation === (run.input as StoredCall).conversation) await noteTold(db, run.id);
  } else if (request.waitMs > 0 && !record.reviewId) await noteLeftWaiting(db, run.id);
}
