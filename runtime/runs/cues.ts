// What a drill may do to its own runs, in order to force the order of events.
import { requireOwnDrill, requirePermission, requireReviewer } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { type EntryData, entry } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Runtime } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { openReviewsOf } from '../store/reviews/reviews.ts';
import { moveDeadlineToNow } from '../store/runs/cues.ts';
import { RUN_PLACE } from '../store/runs/inbox.ts';
import { append } from '../store/runs/journal.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { requireDrillsAllowed } from './drill-workers.ts';

/** Notes what the drill did on a fault's cue. If the fault holds the run, that goes on. */
export async function answerCue({ db }: Runtime, caller: Caller, runId: string, cue: EntryData['cue']): Promise<void> {
  await ownDrillRun(db, caller, runId, "answer a run's cue");
  await append(db, runId, entry(RUN_PLACE, 'cue', cue, `${cue.rule}/${cue.call}`));
}

/** The review then expires as any other does. False if it has closed, or has no deadline. */
export async function expireReview({ db }: Runtime, caller: Caller, runId: string, reviewId: string): Promise<boolean> {
  const run = await ownDrillRun(db, caller, runId, "let a run's review expire");
  const review = (await openReviewsOf(db, runId)).find(({ id }) => id === reviewId);
  if (!review) return false;
  if (review.otherwise === 'approve') {
    const what = 'move a deadline that approves';
    requireReviewer(caller, review, what);
    await requireDrillsAllowed(db, what, run);
  }
  return withRun(db, runId, (tx) => moveDeadlineToNow(tx, reviewId));
}

async function ownDrillRun(db: Queryable, caller: Caller, runId: string, what: string): Promise<RunRow> {
  requirePermission(caller, 'drill', what);
  const run = await getRun(db, runId);
  if (!run.drillId) throw new BelayError('invalid_request', `Run ${runId} belongs to no drill.`);
  requireOwnDrill(caller, run, what);
  return run;
}
