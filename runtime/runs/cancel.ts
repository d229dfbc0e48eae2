import { requireControl, requirePermission } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { RunStatus } from '../../src/api/resources.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type ActionRow, isUnsent, stands } from '../../src/record/action-row.ts';
import { entry, type Place } from '../../src/record/entries.ts';
import type { Runtime } from '../runtime.ts';
import { closeReview, openReviewsOf, type ReviewRow } from '../store/reviews/reviews.ts';
import { RUN_PLACE } from '../store/runs/inbox.ts';
import { append } from '../store/runs/journal.ts';
import { wakeStrand } from '../store/runs/outbox.ts';
import { flagCancel, getRun, withRun } from '../store/runs/runs.ts';
import { actionsOfRun, actionsWithin } from '../store/writes/ledger.ts';
import { apply, type Ledger } from '../writes/engine.ts';
import { undoWrites } from '../writes/undo.ts';

/** Once this returns, no write of the run is begun. One in flight is settled, and then the run closes. */
export async function cancelRun(
  runtime: Runtime,
  caller: Caller,
  id: string,
  { undo = false }: { undo?: boolean },
): Promise<{ id: string; status: RunStatus }> {
  const { db } = runtime;
  requireControl(caller, await getRun(db, id), 'cancel a run');
  if (undo) requirePermission(caller, 'undo', 'undo a write');
  return withRun(db, id, async (tx) => {
    await requestCancel({ ...runtime, tx }, { by: caller.name, undo });
    return { id, status: tx.status };
  });
}

export async function requestCancel(ledger: Ledger, cancel: { by: string; undo: boolean }): Promise<void> {
  const { tx } = ledger;
  const { by, undo } = cancel;
  const isNews = !tx.cancel || (undo && !tx.cancel.undo);
  if (!isNews || !(undo || tx.status === 'running')) return;
  await flagCancel(tx, cancel);
  await append(tx, tx.runId, entry(RUN_PLACE, 'cancel-requested', cancel, undo ? 'undo' : undefined));
  await withdraw(ledger, () => true, failure('cancelled', `${by} cancelled the run.`));
  // The caller may have lost a race with the end of the run. What they asked to have undone still is.
  if (tx.status !== 'running') await undoWrites(ledger, tx, standingWrites(await actionsOfRun(tx, tx.runId)), by);
  await wakeStrand(tx, tx.runId, MAIN_STRAND);
}

/** Cancels the writes at these places that have not been sent, and closes the reviews that held them or the run up. */
export async function withdraw(
  ledger: Ledger,
  covers: (place: Place) => boolean,
  error: Failure,
  within = MAIN_STRAND,
): Promise<void> {
  const { tx } = ledger;
  for (const review of await openReviewsOf(tx, tx.runId, within)) {
    if (holdsRunUp(review) && covers(review)) await closeReview(tx, review, { status: 'cancelled' });
  }
  for (const row of await actionsWithin(tx, tx.runId, within)) {
    if (row.kind === 'write' && isUnsent(row) && covers(row)) await apply(ledger, row, { is: 'cancelled', error });
  }
}

/** The other kinds outlive their run. */
export function holdsRunUp({ kind }: ReviewRow): boolean {
  return kind === 'approval' || kind === 'escalation';
}

export function standingWrites(rows: ActionRow[]): ActionRow[] {
  return rows.filter((row) => row.kind === 'write' && stands(row));
}
