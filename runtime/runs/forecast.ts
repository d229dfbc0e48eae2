// Says what a cancel, an undo or a retry would do, with the same rules by which each is then done. It changes nothing.

import { readerOf, requireControl, requirePermission } from '../../policies/access.ts';
import type { Deed, Fate, Forecast, ForecastQuery } from '../../src/api/forecast.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { BelayError, type Failure, failure } from '../../src/errors/errors.ts';
import { type ActionRow, isInDoubt, isUnsent, stands } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Runtime } from '../runtime.ts';
import { openReviewsOf, type ReviewRow } from '../store/reviews/reviews.ts';
import { readableRun } from '../store/runs/listings.ts';
import { getRun } from '../store/runs/runs.ts';
import { actionsOfRun } from '../store/writes/ledger.ts';
import { obstacleToUndo } from '../writes/engine.ts';
import { brokenStep } from '../writes/next.ts';
import { holdsRunUp } from './cancel.ts';
import { foreseeRetry } from './retry.ts';
import { actionView } from './views.ts';

interface Standing {
  run: RunRow;
  writes: ActionRow[];
  /** Those that a cancel closes. */
  reviews: ReviewRow[];
  specOf: (write: ActionRow) => ActionSpec | undefined;
}

type Line = Forecast['writes'][number];

/** It takes the same permissions as the deed. */
export async function forecast(runtime: Runtime, caller: Caller, id: string, query: ForecastQuery): Promise<Forecast> {
  const { db, catalog } = runtime;
  const { of: deed = 'cancel', action } = query;
  await readableRun(db, readerOf(caller), id);
  const [run, rows, reviews] = await Promise.all([getRun(db, id), actionsOfRun(db, id), openReviewsOf(db, id)]);
  requireRight(caller, run, deed);
  const standing: Standing = {
    run,
    writes: rows.filter(({ kind }) => kind === 'write'),
    reviews: reviews.filter(holdsRunUp),
    specOf: ({ name }) => catalog.find(run, 'action', name)?.spec,
  };
  if (deed === 'retry') return ofRetry(standing, await foreseeRetry(runtime, id));
  if (deed !== 'undo') return ofCancel(standing, deed === 'cancel_with_undo');
  const asked = standing.writes.filter((write) => (action === undefined ? isLive(write) : write.id === action));
  if (action !== undefined && asked.length === 0)
    throw new BelayError('not_found', `Run ${id} has no write ${JSON.stringify(action)}.`);
  return ofUndo(standing, asked);
}

function requireRight(caller: Caller, run: RunRow, deed: Deed): void {
  if (deed !== 'undo') requireControl(caller, run, `${deed === 'retry' ? 'retry' : 'cancel'} a run`);
  if (deed === 'undo' || deed === 'cancel_with_undo') requirePermission(caller, 'undo', 'undo a write');
}

function isLive(write: ActionRow): boolean {
  return stands(write) || isInDoubt(write) || write.status === 'held';
}

function line(write: ActionRow, fate: Fate, error?: Failure): Line {
  return { action: actionView(write), fate, error };
}

function ofCancel(standing: Standing, undo: boolean): Forecast {
  const { run, writes, reviews } = standing;
  const lines = writes.flatMap((write) => whenStopped(standing, write, undo || run.cancel?.undo === true));
  if (run.status === 'running') return { prospect: 'is_cancelled', writes: lines, closesReviews: reviews.length };
  if (undo)
    return { prospect: run.status === 'failed' ? 'ends_retries' : 'stays_closed', writes: lines, closesReviews: 0 };
  const error = failure('run_closed', 'The run has ended already.');
  return { prospect: 'stays_closed', writes: [], closesReviews: 0, error };
}

/** What becomes of a write when its run or its plan stops. */
function whenStopped(standing: Standing, write: ActionRow, undo: boolean): Line[] {
  if (isUnsent(write)) return [line(write, 'withdrawn')];
  const hasUndo = standing.specOf(write)?.undoWindowMs !== undefined;
  if (isInDoubt(write)) return [line(write, undo && hasUndo ? 'undone_if_landed' : 'stands_if_landed')];
  if (!stands(write)) return [];
  return [undo || write.undoId ? whenUndone(standing, write) : line(write, 'stands')];
}

function whenUndone({ run, specOf }: Standing, write: ActionRow): Line {
  if (write.status === 'held') return line(write, 'withdrawn');
  if (write.status === 'undo_failed') return line(write, 'stands', write.error ?? undefined);
  const error = write.undoId ? undefined : obstacleToUndo(write, run.now);
  if (error) return line(write, isInDoubt(write) ? 'stands_if_landed' : 'stands', error);
  // The state that it left is not on record, so no later change can be ruled out.
  const needsPerson = specOf(write)?.snapshot && !write.afterHash && !write.afterDue;
  return line(write, needsPerson ? 'undone_if_confirmed' : 'undone');
}

function ofUndo(standing: Standing, asked: ActionRow[]): Forecast {
  const { run, writes, reviews } = standing;
  const own = new Map(asked.map((write) => [write, whenUndone(standing, write)]));
  const having = (fate: Fate): ActionRow[] => asked.filter((write) => own.get(write)?.fate === fate);
  const [undone, withdrawn] = [[...having('undone'), ...having('undone_if_confirmed')], having('withdrawn')];
  const isOpen = run.status === 'running';
  if (undone.length + withdrawn.length === 0) {
    const error = [...own.values()][0]?.error ?? failure('not_undoable', 'There is no write to undo.');
    return { prospect: isOpen ? 'goes_on' : 'stays_closed', writes: [], closesReviews: 0, error };
  }
  if (!isOpen) {
    const prospect = run.status === 'failed' ? 'ends_retries' : 'stays_closed';
    return { prospect, writes: [...own.values()], closesReviews: 0 };
  }

  const planOf = (step: ActionRow): ActionRow[] =>
    writes.filter(
      ({ inPlan, strand, visit }) => step.inPlan && inPlan && strand === step.strand && visit === step.visit,
    );
  const afterwards = (step: ActionRow): ActionRow => {
    if (withdrawn.includes(step)) return { ...step, status: 'cancelled', error: failure('cancelled', '') };
    return undone.includes(step) ? { ...step, undoId: step.id } : step;
  };
  // A plan with nothing left to send has been carried out, or has stopped already.
  const stopped = undone.map(planOf).find((plan) => plan.some(isUnsent) && brokenStep(plan.map(afterwards))) ?? [];
  const voided = withdrawn.flatMap((step) => planOf(step).filter((later) => later.call > step.call && isUnsent(later)));
  const lines = writes.flatMap((write) => {
    if (stopped.includes(write)) return whenStopped(standing, write, true);
    return own.get(write) ?? (voided.includes(write) ? line(write, 'reviewed_again') : []);
  });
  const closesReviews = reviews.filter(({ id }) => stopped.some(({ reviewId }) => reviewId === id)).length;
  return { prospect: stopped.length > 0 ? 'fails' : 'goes_on', writes: lines, closesReviews };
}

function ofRetry({ writes }: Standing, redoes: Failure | string[]): Forecast {
  if (!Array.isArray(redoes)) return { prospect: 'stays_closed', writes: [], closesReviews: 0, error: redoes };
  const lines = writes.flatMap((write) => {
    if (redoes.includes(write.id)) return line(write, 'asked_again');
    return stands(write) ? line(write, 'stands') : [];
  });
  return { prospect: 'goes_on', writes: lines, closesReviews: 0 };
}
