import { deleteExpiredEntries } from '../../src/memory/statements.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { tracedTotals } from '../gate/totals.ts';
import { moveLines } from '../invoke/throttle.ts';
import { clearDrills } from '../runs/drills.ts';
import type { Runtime } from '../runtime.ts';
import { isUnavailable } from '../store/database/database.ts';
import { strengthenSeals } from '../store/retention/remains.ts';
import { chaseReviews, runsWithOverdueReviews } from '../store/reviews/reviews.ts';
import { dropExpiredReads } from '../store/runs/cache.ts';
import { dropDeadDrafts } from '../store/runs/drafts.ts';
import { enqueueOverdue } from '../store/runs/outbox.ts';
import { dropExpiredRequests } from '../store/runs/requests.ts';
import { withRun } from '../store/runs/runs.ts';
import { dropOldSentEvents } from '../store/runs/waits.ts';
import { indexOldRuns } from '../store/search/texts.ts';
import { dropOldEvents } from '../store/webhooks/events.ts';
import { dueForFinalizing, getAction } from '../store/writes/ledger.ts';
import { expireOverdue } from '../writes/decide.ts';
import { addUndo } from '../writes/engine.ts';
import { failureLog, type Repeating, repeat } from './repeat.ts';
import { removeDueRuns } from './retention.ts';

const BATCH = 200;

/** What falls due with no workflow to notice. */
const JOBS: Record<string, (runtime: Runtime) => Promise<unknown>> = {
  'waking of overdue runs': ({ db }) => enqueueOverdue(db, BATCH),
  'expiry of memories': ({ db }) => deleteExpiredEntries(db, BATCH),
  'expiry of cached reads': ({ db }) => dropExpiredReads(db, 10 * BATCH),
  'expiry of idempotency keys': ({ db }) => dropExpiredRequests(db, 10 * BATCH),
  'removal of drafts': ({ db }) => dropDeadDrafts(db),
  'removal of old events': ({ db }) => dropOldEvents(db, 10 * BATCH),
  'removal of events that were sent': ({ db }) => dropOldSentEvents(db, 10 * BATCH),
  'reminding of reviewers': ({ db }) => chaseReviews(db, BATCH),
  'tidying of throttles': moveLines,
  'clearing of drills': clearDrills,
  'expiry of reviews': expireReviews,
  'closing of undo windows': closeUndoWindows,
  // Without a write, a policy's totals would go unnoted, and the next policy could not trace its own to them.
  'noting of totals': tracedTotals,
  'sealing of what was removed': ({ db }) => strengthenSeals(db, 10 * BATCH),
  'indexing of old runs': ({ db }) => indexOldRuns(db, BATCH),
  'removal of old runs': removeDueRuns,
};

/** Every worker runs one, and they may overlap. */
export function startSweeper(runtime: Runtime): Pick<Repeating, 'stop'> {
  const { log } = runtime;
  const jobs = Object.entries(JOBS).map(([name, job]) => ({ job, logged: failureLog(name, log) }));
  return repeat({ name: 'sweeper', everyMs: SECOND_MS, log }, async () => {
    for (const { job, logged } of jobs) {
      // A job fails alone. An outage is every job's, and is logged once.
      await job(runtime).then(logged.worked, (error: unknown) =>
        isUnavailable(error) ? Promise.reject(error) : logged.failed(error),
      );
    }
  });
}

/** One pass, for a test that has moved the clock. It throws the first failure once every job has had its turn. */
export function sweep(runtime: Runtime): Promise<void> {
  return eachAlone(Object.values(JOBS), (job) => job(runtime));
}

async function expireReviews(runtime: Runtime): Promise<void> {
  const { db } = runtime;
  await eachAlone(await runsWithOverdueReviews(db, BATCH), (runId) =>
    withRun(db, runId, (tx) => expireOverdue({ ...runtime, tx })),
  );
}

async function closeUndoWindows(runtime: Runtime): Promise<void> {
  const { db } = runtime;
  await eachAlone(await dueForFinalizing(db, BATCH), ({ id, runId }) =>
    withRun(db, runId, async (tx) => {
      const write = await getAction(tx, id);
      if (write.onExpire === 'due') await addUndo({ ...runtime, tx }, write, 'finalize', {});
    }),
  );
}

/** One that always fails must not keep those behind it waiting for ever. */
async function eachAlone<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  for (const item of items) {
    await work(item).catch((error: unknown) => (isUnavailable(error) ? Promise.reject(error) : failures.push(error)));
  }
  if (failures.length > 0) throw failures[0];
}
