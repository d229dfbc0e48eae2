// Temporal finds a dead worker by the heartbeats of each activity, which is either slow or costly. So a worker has one
// lease in Postgres, and when that runs out, another tells Temporal that the worker's activities have failed.
import { ActivityNotFoundError, WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import type { Runtime } from '../runtime.ts';
import { isBack, type Lease, type LostWorker, takeLostWorkers, workflowsAtWork } from '../store/workers/leases.ts';
import { type Temporal, workflowId } from './relay.ts';

/** Of Temporal's `PendingActivityState`. */
const STARTED: number = 2;
const AT_ONCE = 10;
const CALL_MS = 5 * SECOND_MS;

/** Whatever this misses is left to the next look, and in the end to the activity's own heartbeat time-out. */
export async function takeOver(runtime: Runtime, temporal: Temporal, own: Lease, stopping: AbortSignal): Promise<void> {
  const lost = await takeLostWorkers(runtime.db, own);
  if (lost.length === 0) return;
  const silentMs = Math.max(...lost.map((worker) => worker.silentMs));
  const queue = (await workflowsAtWork(runtime.db, { silentMs, limit: limits.takeoverWorkflows })).values();
  let activities = 0;
  async function lane(): Promise<void> {
    for (const ref of queue) {
      if (stopping.aborted) return;
      const failing = () => failActivities(runtime, temporal, workflowId(temporal.taskQueue, ref), lost);
      const failed = await temporal.client.withDeadline(Date.now() + CALL_MS, failing).catch(unlessGone);
      activities += failed;
    }
  }
  const lanes = await Promise.allSettled(Array.from({ length: AT_ONCE }, lane));
  if (activities > 0) {
    runtime.log.warn(
      { workers: lost.map(({ identity }) => identity), activities },
      'A worker was lost, and its work goes on',
    );
  }
  for (const ended of lanes) if (ended.status === 'rejected') throw ended.reason;
}

async function failActivities({ db }: Runtime, { client }: Temporal, id: string, lost: LostWorker[]): Promise<number> {
  const { runId, raw } = await client.workflow.getHandle(id).describe();
  // One that waits for its retry still bears the name of its last worker.
  const left = (raw.pendingActivities ?? []).filter(
    ({ state, lastWorkerIdentity }) =>
      state === STARTED && lost.some(({ identity }) => identity === lastWorkerIdentity),
  );
  const failure = ApplicationFailure.create({
    message: 'Its worker was lost.',
    type: 'worker_lost',
    nextRetryDelay: 1,
  });
  const failed = await Promise.all(
    left.map(async ({ activityId, lastWorkerIdentity }) => {
      // A look can take long. A worker that has come back meanwhile is at work on this, and may have begun it since.
      if (await isBack(db, lastWorkerIdentity ?? '')) return false;
      await client.activity.fail({ workflowId: id, runId, activityId: activityId ?? '' }, failure).catch(unlessGone);
      return true;
    }),
  );
  return failed.filter(Boolean).length;
}

function unlessGone(error: unknown): 0 {
  if (error instanceof WorkflowNotFoundError || error instanceof ActivityNotFoundError) return 0;
  throw error;
}
