import { type Client, isGrpcServiceError, WorkflowNotFoundError } from '@temporalio/client';
import type { Priority } from '@temporalio/common';
import { keyOf, nextWindow, type Party, URGENCY, WINDOW, weightOf } from '../../policies/fairness.ts';
import { MAIN_STRAND, type Pace, RUN_WORKFLOW, UNDO_WORKFLOW, WAKE_SIGNAL } from '../../src/protocol/activities.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { fingerprint } from '../../src/values/json.ts';
import { firstChars } from '../../src/values/text.ts';
import { signalCaller } from '../runs/workflow-calls.ts';
import type { Runtime } from '../runtime.ts';
import type { Seal } from '../store/database/seals.ts';
import { removeFromOutbox } from '../store/runs/outbox.ts';
import { type Delivery, leaseDeliveries } from '../store/runs/queue.ts';
import { type Repeating, repeat } from './repeat.ts';

export interface Temporal {
  client: Client;
  taskQueue: string;
  /** The client shares a worker's connection. */
  isEager?: boolean;
}

interface WorkflowRef {
  runId: string;
  actionId?: string | null;
}

const BATCH = 50;
const SHORTEST_PAUSE_MS = 20;
/** A Temporal server on Postgres or MySQL stores no longer id. Its own check of the length counts bytes. */
const WORKFLOW_ID_BYTES = 255;
const INVALID_ARGUMENT = 3;

/** Names the run in full where that fits, and else by a hash. */
export function workflowId(taskQueue: string, ref: WorkflowRef): string {
  const full = fullId(taskQueue, ref);
  if (Buffer.byteLength(full) <= WORKFLOW_ID_BYTES) return full;
  return `${firstChars(taskQueue, 60)}/${ref.actionId ? 'undo' : 'run'}~${fingerprint(full)}`;
}

function fullId(taskQueue: string, { runId, actionId }: WorkflowRef): string {
  return actionId ? `${taskQueue}/undo/${actionId}/${runId}` : `${taskQueue}/run/${runId}`;
}

/** The reverse, for log lines that know only the workflow. A hash gives nothing. */
export function runOfWorkflow(id: unknown): { runId?: string; actionId?: string } {
  const [, actionId, runId] = (typeof id === 'string' && /\/(?:run|undo\/([\da-f-]{36}))\/(.+)$/s.exec(id)) || [];
  return { runId, actionId };
}

/**
 * Admits queued runs as workers take them, and carries the outbox to Temporal, at least once. Order does not matter there
 * and a repeat does no harm: every row means "make sure that a workflow is there, and have it read Postgres".
 */
export function startRelay({ db, log }: Runtime, temporal: Temporal, pace: Pace): Pick<Repeating, 'stop'> {
  let window = WINDOW.least;
  let pauseMs = SECOND_MS;
  let timer: NodeJS.Timeout | undefined;
  // This process's own rows are announced. Polling finds those of a process that died.
  const relay: Repeating = repeat({ name: 'relay to Temporal', everyMs: SECOND_MS, log }, async () => {
    clearTimeout(timer);
    const seal = await db.seal();
    const lease = await leaseDeliveries(db, BATCH, window);
    window = nextWindow(window, lease);
    const rows = lease.deliveries;
    const results = await Promise.allSettled(rows.map((row) => deliver(temporal, row, pace, seal)));
    const delivered = rows.filter((_, index) => results[index]?.status === 'fulfilled');
    if (delivered.length > 0)
      await removeFromOutbox(
        db,
        delivered.map(({ id }) => id),
      );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    // No worker says that it has taken a run. So a backlog is looked at often while it moves, and seldom while it stands.
    pauseMs = lease.hasBacklog && lease.admitted === 0 ? Math.min(pauseMs * 1.5, SECOND_MS) : SHORTEST_PAUSE_MS;
    if (rows.length >= BATCH) relay.nudge();
    else if (lease.hasBacklog) timer = setTimeout(relay.nudge, pauseMs).unref();
  });
  db.outboxListeners.add(relay.nudge);
  return {
    stop() {
      db.outboxListeners.delete(relay.nudge);
      return relay.stop();
    },
  };
}

/** Version 0.1.0 used the full id at any length, and some servers took it. Such a workflow is used for as long as it runs. */
async function idInUse({ client, taskQueue }: Temporal, ref: WorkflowRef): Promise<string> {
  const [id, full] = [workflowId(taskQueue, ref), fullId(taskQueue, ref)];
  if (id === full) return id;
  try {
    const { status } = await client.withDeadline(Date.now() + 5 * SECOND_MS, () =>
      client.workflow.getHandle(full).describe(),
    );
    return status.name === 'RUNNING' ? full : id;
  } catch (error) {
    const { cause } = error as Error;
    const isTooLong = isGrpcServiceError(cause) && Number(cause.code) === INVALID_ARGUMENT;
    if (error instanceof WorkflowNotFoundError || isTooLong) return id;
    throw error;
  }
}

/**
 * For a server that has priority and fairness. The key is sealed, so that Temporal can neither read a tenant's name nor
 * confirm a guess. A higher priority always goes first there, so a party with a crowd gets only its weight.
 */
export function priorityOf(row: Pick<Delivery, keyof Party | 'isCrowded'>, seal: Seal): Priority {
  return {
    priorityKey: row.urgency === URGENCY.batch || row.isCrowded ? 3 : 2,
    fairnessKey: seal.over(keyOf(row)).slice(2, 18),
    fairnessWeight: weightOf(row),
  };
}

async function deliver(temporal: Temporal, row: Delivery, pace: Pace, seal: Seal): Promise<void> {
  const { client, taskQueue, isEager } = temporal;
  if (row.caller) return signalCaller(client, row.caller);
  const { runId, actionId } = row;
  const type = actionId ? UNDO_WORKFLOW : RUN_WORKFLOW;
  const options = {
    taskQueue,
    workflowId: await idInUse(temporal, row),
    args: [actionId ? { actionId } : { runId, strand: MAIN_STRAND }, pace],
    priority: priorityOf(row, seal),
    staticSummary: row.flow || undefined,
    memo: { flow: row.flow },
    // Postgres says whether a run is over. A second workflow for a closed run reads that and ends.
    workflowIdReusePolicy: 'ALLOW_DUPLICATE' as const,
    workflowIdConflictPolicy: 'USE_EXISTING' as const,
    // Workflow code only dispatches, so a task that takes this long is on a dead worker.
    workflowTaskTimeout: 5 * SECOND_MS,
  };
  await client.withDeadline<unknown>(Date.now() + 5 * SECOND_MS, () =>
    row.signal
      ? client.workflow.signalWithStart(type, { ...options, signal: WAKE_SIGNAL, signalArgs: [] })
      : client.workflow.start(type, { ...options, requestEagerStart: isEager }),
  );
}
