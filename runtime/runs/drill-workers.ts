// Which workers take a drill's faults, and which served a run. Temporal knows who ran each activity, and a worker's name
// says what it allows. So a worker that takes no part in drills has nothing to look up or to store.
import { WorkflowNotFoundError } from '@temporalio/client';
import { EVERY_ROLE } from '../../policies/permissions.ts';
import type { Allowance, DrillSetting, DrillWorker, PossibleReview, Served } from '../../src/api/drill-workers.ts';
import { REVIEW_KINDS } from '../../src/api/resources.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { type Temporal, workflowId } from '../background/relay.ts';
import type { Deployment, Runtime } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { problemsWithRules, undosOf } from '../store/runs/drills.ts';
import { getRun } from '../store/runs/runs.ts';
import { workersAtWork } from '../store/workers/leases.ts';

const TEMPORAL_MS = 10 * SECOND_MS;
/** Of Temporal's `PendingActivityState`. */
const STARTED: number = 2;

/** For a worker's name, after its random part. */
export function markOf(allowance: { kill: boolean } | undefined): string {
  return allowance ? (allowance.kill ? '+kills' : '+faults') : '';
}

export function workerNamed(name: string): DrillWorker {
  const marked = /#[\da-f]{8}(?:\+(faults|kills))?(?:\/\w+)?$/.exec(name);
  return { name, allows: marked ? ((marked[1] ?? 'nothing') as Allowance) : 'unknown' };
}

/**
 * Unless they are recorded, a drill's writes are real. So whoever may drill may stand in for a reviewer, a deadline or a
 * model only where the workers have opted in to drills.
 */
export async function requireDrillsAllowed(db: Queryable, what: string, run?: RunRow): Promise<void> {
  const workers = (await workersAtWork(db)).map(workerNamed);
  if (run?.trial?.recorded || workers.some(({ allows }) => allows === 'faults' || allows === 'kills')) return;
  throw new BelayError('forbidden', `A drill or a suite may ${what} only on a deployment that allows drills.`, {
    fix: 'Start its workers with --allow-chaos.',
  });
}

export async function drillSetting(runtime: Runtime): Promise<DrillSetting> {
  return { workers: (await workersAtWork(runtime.db)).map(workerNamed), reviews: possibleReviews(runtime) };
}

/** A guard may name a role of its own, which only running it would show. */
function possibleReviews({ policy, catalog }: Deployment): PossibleReview[] {
  const byRules = policy.rules.flatMap(({ id, on, review }) =>
    review ? [{ rule: id, names: ['approval', ...on], by: review.person ? EVERY_ROLE : review.by }] : [],
  );
  const confirmations = catalog.definitions.flatMap(({ kind, name, spec }) =>
    kind === 'action' && spec.confirmWithinMs !== undefined ? [{ names: ['approval', name] }] : [],
  );
  const callables = catalog.definitions.map(({ name }) => name);
  const others = { names: [...new Set([...REVIEW_KINDS, ...callables])], by: policy.escalations.by };
  return [...byRules, ...confirmations, others];
}

/** The workers of a drill's run and of its undos. */
export async function whoServed({ db, histories }: Runtime, runId: string): Promise<Served[]> {
  const run = await getRun(db, runId);
  if (!run.drillId) throw new BelayError('not_found', `No drill has a run ${JSON.stringify(runId)}.`);
  const temporal = histories as Temporal;
  const refs = [{ runId }, ...(await undosOf(db, runId)).map((actionId) => ({ runId, actionId }))];
  const read = (): Promise<string[][]> =>
    Promise.all(refs.map((ref) => workersOfSteps(temporal, workflowId(temporal.taskQueue, ref))));
  const steps = await temporal.client.withDeadline(Date.now() + TEMPORAL_MS, read).catch((cause: unknown) => {
    throw new BelayError('unavailable', `Temporal did not say who served the run: ${describeError(cause)}`, { cause });
  });
  const problems = await problemsWithRules(db, runId);
  const names = steps.flat();
  return [...new Set([...names, ...problems.keys()])].map((name) => ({
    ...workerNamed(name),
    // A history keeps only the last attempt at a step, and a worker that left a problem has made one.
    steps: Math.max(1, names.filter((other) => other === name).length),
    problem: problems.get(name),
  }));
}

/** One name for each step, back through the executions that continued as new. */
async function workersOfSteps({ client }: Temporal, id: string): Promise<string[]> {
  const described = await client.workflow
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)));
  // A run's end is stored before its last activity has ended, and the history names a worker only then.
  const steps = new Map<string, string>();
  for (const { activityId, state, lastWorkerIdentity } of described?.raw.pendingActivities ?? [])
    if (state === STARTED) steps.set(`${described?.runId}/${activityId}`, lastWorkerIdentity ?? '');

  for (let execution = described?.runId; execution; ) {
    const events = (await client.workflow.getHandle(id, execution).fetchHistory()).events ?? [];
    for (const { activityTaskStartedEventAttributes: started } of events) {
      if (!started) continue;
      const scheduled = events[Number(started.scheduledEventId) - 1]?.activityTaskScheduledEventAttributes;
      steps.set(`${execution}/${scheduled?.activityId}`, started.identity ?? '');
    }
    execution = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? undefined;
  }
  return [...steps.values()];
}
