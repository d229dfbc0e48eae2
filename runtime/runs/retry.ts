// Lets a failed run go on. All of its state is in the journal and the ledger, so it is enough to open its strand again:
// `think` finds every result and receipt, and does only what has none. A stopped plan alone needs a visit of its own.
import { readerOf, requireControl, requirePermission } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { RunStatus } from '../../src/api/resources.ts';
import type { RetryReport } from '../../src/api/retries.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type Entry, type EntryKind, entry, ofKind } from '../../src/record/entries.ts';
import { isMade, stepsOfPlan } from '../../src/record/plans.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { keyOf } from '../releases/canary.ts';
import type { Runtime } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { findCanary } from '../store/releases/canaries.ts';
import { takeFollowUp } from '../store/releases/follow-ups.ts';
import { closeReview, openReviewsOf } from '../store/reviews/reviews.ts';
import { type FailedRun, type FailureFilter, listFailedRuns, reopenRun } from '../store/runs/failed-runs.ts';
import { RUN_PLACE } from '../store/runs/inbox.ts';
import { append, readKinds } from '../store/runs/journal.ts';
import type { PageRequest } from '../store/runs/listings.ts';
import { wakeStrand } from '../store/runs/outbox.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { listBranches } from '../store/runs/strands.ts';
import { publish } from '../store/webhooks/events.ts';
import { actionsOfRun } from '../store/writes/ledger.ts';
import { undoneAmong } from '../store/writes/off-ledger.ts';
import type { Ledger } from '../writes/engine.ts';
import { type Aftermath, cannotRetry, obstacleInRecord, obstacleInRun } from './retry-obstacles.ts';
import { pageOf } from './views.ts';

/** Throws `not_retryable` where going on would not be safe. While a retry is under way, another changes nothing. */
export async function retryRun(
  runtime: Runtime,
  caller: Caller,
  id: string,
): Promise<{ id: string; status: RunStatus }> {
  requireControl(caller, await getRun(runtime.db, id), 'retry a run');
  const obstacle = await retry(runtime, id, { by: caller.name });
  if (obstacle) throw new BelayError(obstacle.code, obstacle.message, obstacle);
  return { id, status: 'running' };
}

/** One page of the failed runs that match. Each is retried in a transaction of its own. */
export async function retryRuns(
  runtime: Runtime,
  caller: Caller,
  { dryRun = false, ...query }: FailureFilter & PageRequest & { dryRun?: boolean },
): Promise<RetryReport> {
  requirePermission(caller, 'control', 'retry runs by a filter');
  const { subject, tenant = subject && '', limit } = query;
  const found = await listFailedRuns(runtime.db, readerOf(caller), { ...query, tenant, limit: limit + 1 });
  const { items, next } = pageOf(found, limit, (run) => run);
  const report: RetryReport = { dryRun, retried: [], skipped: [], next };
  for (const run of items) {
    const error = startedAnew(run) ?? (await retry(runtime, run.id, { by: caller.name, dryRun }).catch(ifRemoved));
    const item = { runId: run.id, flow: run.flow, code: run.code };
    if (error) report.skipped.push({ ...item, error });
    else report.retried.push(item);
  }
  const isWhole = query.after === undefined && next === undefined;
  for (const runId of new Set(isWhole ? query.ids : [])) {
    if (items.some(({ id }) => id === runId)) continue;
    const fix = 'Look at the run. Somebody else may have retried it.';
    report.skipped.push({ runId, error: cannotRetry({ id: runId }, 'it is not among the failed runs', fix) });
  }
  return report;
}

/** Why a retry would be refused, or else the ids of the writes that it would ask for again. */
export function foreseeRetry(runtime: Runtime, id: string): Promise<Failure | string[]> {
  return withRun(runtime.db, id, async (tx) => {
    const found = await examine({ ...runtime, tx }, await getRun(tx, id));
    return 'code' in found ? found : redoneOf(found);
  });
}

/** During an outage people try again. Both runs going on would do the work twice, so that takes a look by a person. */
function startedAnew(run: FailedRun): Failure | undefined {
  if (run.repeatedBy === null) return undefined;
  const fix = 'Retry it by its id, if both are wanted.';
  return cannotRetry(run, `the same request has been made again, as run ${run.repeatedBy}`, fix);
}

function ifRemoved(error: unknown): Failure {
  if (error instanceof BelayError && error.code === 'not_found') return error.toJSON();
  throw error;
}

/** Returns why not. */
function retry(
  runtime: Runtime,
  id: string,
  { by, dryRun }: { by: string; dryRun?: boolean },
): Promise<Failure | undefined> {
  return withRun(runtime.db, id, async (tx) => {
    const run = await getRun(tx, id);
    if (run.status === 'running' && !run.cancel && (await readKinds(tx, id, ['retry'])).length > 0) return undefined;
    const ledger = { ...runtime, tx };
    const found = await examine(ledger, run);
    if ('code' in found) return found;
    if (!dryRun) await goOn(ledger, found, by);
    return undefined;
  });
}

/** What the run goes on from, or why it must not. */
async function examine(ledger: Ledger, run: RunRow): Promise<Aftermath | Failure> {
  const early = obstacleInRun(run) ?? (await obstacleInCode(ledger, run));
  if (early) return early;
  const left = await aftermathOf(ledger.tx, run.id);
  return obstacleInRecord(run, left) ?? left;
}

function redoneOf({ plan }: Aftermath): string[] {
  return plan.filter((step) => !isMade(step)).map(({ id }) => id);
}

const TELLING: EntryKind[] = ['message', 'output', 'action', 'late-outcome', 'review-opened', 'review-closed', 'retry'];

async function aftermathOf(db: Queryable, runId: string): Promise<Aftermath> {
  const [rows, entries] = [await actionsOfRun(db, runId), await readKinds(db, runId, TELLING)];
  const originals = rows.flatMap(({ duplicateOf }) => duplicateOf ?? []);
  const opening = unfinishedVisit(entries);
  const branches = opening ? await listBranches(db, { runId, strand: MAIN_STRAND }, opening.visit) : [];
  const plan = opening ? stepsOfPlan(rows, opening) : [];
  return { rows, entries, plan, undone: await undoneAmong(db, originals), wasGathering: branches.length > 0 };
}

/** The opening of the run's last visit. Undefined if its step has an output, so that it was the route that failed. */
function unfinishedVisit(entries: Entry[]): Entry<'message'> | undefined {
  const own = entries.filter(({ strand }) => strand === MAIN_STRAND);
  const opening = ofKind(own, 'message').at(-1);
  return ofKind(own, 'output').some(({ visit }) => visit === opening?.visit) ? undefined : opening;
}

async function obstacleInCode({ tx, catalog }: Ledger, run: RunRow): Promise<Failure | undefined> {
  if (!catalog.flow(run)) return cannotRetry(run, `there is no flow "${run.flow}"`, 'Deploy the flow, then retry.');
  const candidate = catalog.candidates.get(run.flow);
  if (candidate?.version !== run.variant || !(await findCanary(tx, keyOf(candidate)))?.rolledBackAt) return undefined;
  const fix = 'Take that candidate out of the config, then retry. The run goes on in the stable flow.';
  return cannotRetry(run, `it is on the candidate "${run.variant}", which has been rolled back`, fix);
}

async function goOn({ tx, webhooks }: Ledger, left: Aftermath, by: string): Promise<void> {
  const { entries, plan } = left;
  const { runId } = tx;
  const number = ofKind(entries, 'retry').length + 1;
  await append(tx, runId, entry(RUN_PLACE, 'retry', { number, by, redoes: redoneOf(left) }, number));
  const stopped = plan.length > 0 ? unfinishedVisit(entries) : undefined;
  if (stopped) {
    const { message, next, retries = stopped.visit } = stopped.data;
    await append(tx, runId, entry({ ...stopped, visit: stopped.visit + 1 }, 'message', { message, next, retries }));
    // Nobody should take back by hand what the plan counts on again. If it stops once more, they are asked anew.
    for (const review of await openReviewsOf(tx, runId)) {
      const isOfPlan = plan.some(({ visit, call }) => visit === review.visit && call === review.call);
      if (review.kind === 'undo_failed' && isOfPlan) await closeReview(tx, review, { status: 'superseded' });
    }
  }
  await reopenRun(tx);
  // Monitors judge a run that has closed. Its next ending queues it again.
  await takeFollowUp(tx, runId);
  if (webhooks.some(({ events }) => events.includes('run.retried'))) await publish(tx, 'run.retried', { runId });
  await wakeStrand(tx, runId, MAIN_STRAND);
}
