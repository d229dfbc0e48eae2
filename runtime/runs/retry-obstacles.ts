// Why a run must not go on. Callers who may not read a run get these texts, so they hold names and ids, and no user's data.
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { isOutside } from '../../src/record/outside.ts';
import { isMade, THE_PLAN } from '../../src/record/plans.ts';
import type { RunRow } from '../../src/record/run-row.ts';

/** What a failed run has left behind. */
export interface Aftermath {
  /** Its whole ledger. */
  rows: ActionRow[];
  entries: Entry[];
  /** The steps of the plan that it failed in, if it did. */
  plan: ActionRow[];
  /** The ids of the writes that a `duplicate` repeats, and that have been undone since. */
  undone: string[];
  /** It failed as it put the results of its branches together. */
  wasGathering: boolean;
}

const BY_HAND = 'Finish the work by hand. A new run would not know what this one has written.';

export function cannotRetry({ id }: Pick<RunRow, 'id'>, reason: string, fix = BY_HAND): Failure {
  return failure('not_retryable', `Run ${id} cannot be retried: ${reason}.`, fix);
}

export function obstacleInRun(run: RunRow): Failure | undefined {
  const { status, mode, caller, cancel, erasing } = run;
  if (status === 'running') return cannotRetry(run, 'it has not ended', 'Wait for it, or see what it is waiting for.');
  if (status !== 'failed') return cannotRetry(run, `it is ${status}, not failed`, 'Only a failed run goes on.');
  if (mode !== 'live') return cannotRetry(run, 'it is part of a drill, or a shadow run', 'Only a live run goes on.');
  if (erasing) return cannotRetry(run, 'its subject is being erased', 'Nothing more may be done in its name.');
  if (cancel)
    return cannotRetry(run, 'it has been cancelled with undo', 'Start a new run if the work is still wanted.');
  if (isOutside(run)) return cannotRetry(run, 'its caller has been told of the failure', 'Let the caller ask again.');
  if (!caller) return undefined;
  const fix = 'Handle the failure in that workflow, whose error lists the writes that stand.';
  return cannotRetry(run, 'the workflow that started it has been told of the failure', fix);
}

export function obstacleInRecord(run: RunRow, left: Aftermath): Failure | undefined {
  const { rows, entries, plan, undone } = left;
  const named = ({ id, writeId, name }: ActionRow): string => `the write ${writeId ?? id} ("${name}")`;
  if (ofKind(entries, 'retry').length >= limits.retriesPerRun)
    return cannotRetry(run, `it has had its limit of ${limits.retriesPerRun} retries`);
  if (left.wasGathering) return cannotRetry(run, 'the same results of its branches would fail to be gathered again');

  // The steps that follow would count on it, and might tell the customer that it was made.
  const takenBack = rows.find((row) => isUndoneByAPerson(row, rows, entries) || undone.includes(row.duplicateOf ?? ''));
  if (takenBack) return cannotRetry(run, `someone has asked to undo ${named(takenBack)}`);

  const open = rows.find((row) => row.kind !== 'finalize' && isOpen(row));
  if (open) {
    const what = open.kind === 'undo' ? `the undo of ${named(open)}` : named(open);
    return cannotRetry(run, `${what} is not settled`, 'Wait for it, or decide its review. Then retry.');
  }

  for (const step of plan) {
    const doubt = isMade(step) ? doubtAboutMade(step, entries) : reasonNotToMake(step, entries);
    if (doubt) return cannotRetry(run, `${named(step)} ${doubt}`);
  }
  return undefined;
}

/** The first request counts: whoever tries a plan's failed undo again only finishes what the plan began. */
function isUndoneByAPerson(write: ActionRow, rows: ActionRow[], entries: Entry[]): boolean {
  const undo = rows.find(({ kind, writeId }) => kind === 'undo' && writeId === write.id);
  return undo !== undefined && ofKind(entries, 'action').find(({ data }) => data.id === undo.id)?.data.by !== THE_PLAN;
}

/** Its review has asked a person to take it back by hand. The ledger does not know whether they did. */
function doubtAboutMade({ visit, call }: ActionRow, entries: Entry[]): string | undefined {
  const asked = ofKind(entries, 'review-opened').filter(
    (opened) => opened.data.kind === 'undo_failed' && opened.visit === visit && opened.call === call,
  );
  const isResolved = ofKind(entries, 'review-closed').some(
    ({ data }) => data.decision?.decision === 'resolve' && asked.some((opened) => opened.data.id === data.id),
  );
  return isResolved ? 'has been dealt with by hand, so it may or may not stand' : undefined;
}

function reasonNotToMake({ id, status, error }: ActionRow, entries: Entry[]): string | undefined {
  if (status === 'rejected' || status === 'expired') return 'was not approved, and that decision stands';
  if (status === 'cancelled' && error?.code === 'cancelled') return 'was withdrawn during its hold';
  const hasLateReceipt = ofKind(entries, 'late-outcome').some(({ data }) => data.id === id && !data.error);
  return hasLateReceipt ? 'returned a receipt after it had been given up, so it may stand' : undefined;
}
