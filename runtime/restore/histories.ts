// Reads back from Temporal what activities have told it. A workflow that Temporal no longer has tells nothing.
import { isGrpcServiceError, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { RUN_WORKFLOW, UNDO_WORKFLOW } from '../../src/protocol/activities.ts';
import type { Testimony } from '../../src/protocol/testimony.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { runOfWorkflow, type Temporal } from '../background/relay.ts';

/** Without `executionId`, the latest one. */
export interface Execution {
  workflowId: string;
  executionId?: string;
}

export interface Heard {
  executionId: string;
  testimonies: Testimony[];
  isOpen: boolean;
  /** One of its activities is with a worker, which may have more to tell. */
  isAtWork: boolean;
  startedAt: Date;
  /** The execution that continued as this one. */
  follows?: string;
}

const PAGE = 200;
const NOT_FOUND = 5;
const STARTED = 2;

/** With how long one call may take, and what ends it sooner. */
export type Timed = Temporal & { callMs?: number; signal?: AbortSignal };

function inTime<T>({ client, callMs = 10 * SECOND_MS, signal }: Timed, call: () => Promise<T>): Promise<T> {
  // The SDK never takes its listener off a signal, so each call gets one of its own.
  return withTimeLimit({ label: 'Temporal', ms: callMs, signal }, (own) => client.withAbortSignal(own, call));
}

/** Pages of the executions that have started or closed since then, and with `andOpen` of all that are open too. */
export async function* executionsSince(
  temporal: Timed,
  since: Date,
  { andOpen }: { andOpen: boolean },
): AsyncGenerator<Execution[]> {
  const { client, taskQueue } = temporal;
  const time = `"${since.toISOString()}"`;
  const query = `TaskQueue = ${JSON.stringify(taskQueue)} AND WorkflowType IN ("${RUN_WORKFLOW}", "${UNDO_WORKFLOW}")
    AND (StartTime > ${time} OR CloseTime > ${time}${andOpen ? ' OR ExecutionStatus = "Running"' : ''})`;
  const request = { namespace: client.options.namespace, query, pageSize: PAGE };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await inTime(temporal, () =>
      client.workflowService.listWorkflowExecutions({ ...request, nextPageToken }),
    );
    yield page.executions.map(({ execution }) => ({
      workflowId: execution?.workflowId as string,
      executionId: execution?.runId as string,
    }));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

export async function hear(temporal: Timed, execution: Execution): Promise<Heard | undefined> {
  try {
    return await inTime(temporal, () => read(temporal, execution));
  } catch (error) {
    const isGone = [error, (error as Error).cause].some((e) => isGrpcServiceError(e) && Number(e.code) === NOT_FOUND);
    if (isGone || error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

async function read({ client }: Temporal, { workflowId, executionId }: Execution): Promise<Heard> {
  // In this order, an activity that ends in between is in both, and not in neither.
  const { raw, runId, startTime, closeTime } = await client.workflow.getHandle(workflowId, executionId).describe();
  const events = (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  const pending = raw.pendingActivities ?? [];
  const reported = events.flatMap(
    ({ activityTaskCompletedEventAttributes: completed }) =>
      decode<{ testimony?: Testimony }>(completed?.result?.payloads?.[0])?.testimony ?? [],
  );
  const unfinished = pending.map(({ heartbeatDetails, attempt }): Testimony => {
    const told = { ...runOfWorkflow(workflowId), ...decode<Testimony>(heartbeatDetails?.payloads?.[0]) };
    const isCutOff = closeTime !== undefined || (told.through ?? 0) < (attempt ?? 1) - 1;
    return isCutOff ? { ...told, gap: { fromMs: Number(startTime), toMs: Number(closeTime ?? Date.now()) } } : told;
  });
  return {
    executionId: runId,
    testimonies: [...reported, ...unfinished],
    isOpen: closeTime === undefined,
    isAtWork: pending.some(({ state }) => Number(state) === STARTED),
    startedAt: startTime,
    follows: events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined,
  };
}

function decode<T>(payload: Payload | undefined): T | undefined {
  return payload && (defaultPayloadConverter.fromPayload<T | null>(payload) ?? undefined);
}
