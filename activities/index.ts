// The activities that a worker registers with Temporal.
import { SpanKind } from '@opentelemetry/api';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { runOfWorkflow } from '../runtime/background/relay.ts';
import { armed } from '../runtime/invoke/invoke.ts';
import { Witness } from '../runtime/restore/testimony.ts';
import { startScheduledRun } from '../runtime/runs/scheduled.ts';
import { cancelCall, readCall, runIdOfCall, startCall } from '../runtime/runs/workflow-calls.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { isUnavailable } from '../runtime/store/database/database.ts';
import { readNews } from '../runtime/store/runs/strands.ts';
import { errorFields } from '../runtime/telemetry/error-text.ts';
import { runBehind, runFields } from '../runtime/telemetry/logs.ts';
import { inRunSpan } from '../runtime/telemetry/run-spans.ts';
import { act } from '../runtime/writes/act.ts';
import { loop } from '../src/callbacks/callback.ts';
import { BelayError } from '../src/errors/errors.ts';
import { limits } from '../src/limits.ts';
import {
  type ActionRef,
  type Activities,
  type Firing,
  MAIN_STRAND,
  type StrandRef,
  USUAL_PACE,
} from '../src/protocol/activities.ts';
import type { CallActivities, CallState } from '../src/protocol/calls.ts';
import { thinkInTurn } from './flow/in-turn.ts';
import type { Attempt, Duty } from './flow/strand.ts';

export function createActivities(runtime: Runtime, duty: Duty = {}): Activities {
  return {
    belayThink: (strand) =>
      supervise(runtime, strand, (attempt) => thinkInTurn(runtime, strand, { ...attempt, ...duty })),
    belayLook: (look) =>
      supervise(runtime, { runId: look.runId, strand: MAIN_STRAND }, () => readNews(runtime.db, look)),
    belayAct: ({ actionId }) =>
      duty.writeQueue
        ? Promise.resolve({ do: 'act', actionId, queue: duty.writeQueue })
        : supervise(runtime, { actionId }, (attempt) => act(runtime, actionId, attempt)),
    belayFire: (firing) => fire(runtime, firing),
  };
}

async function fire(runtime: Runtime, firing: Firing): Promise<void> {
  try {
    await startScheduledRun(runtime, firing);
  } catch (error) {
    const code = error instanceof BelayError ? error.code : 'internal_error';
    // A firing that is tried for ever would hold up all later ones.
    const nonRetryable = code === 'invalid_definition';
    const outcome = nonRetryable
      ? 'A firing has no valid input, and starts no run'
      : 'A firing failed, and is tried again';
    runtime.log[nonRetryable ? 'error' : 'warn']({ schedule: firing.schedule, ...errorFields(error) }, outcome);
    throw ApplicationFailure.create({ message: "The worker's log has the cause.", type: code, nonRetryable });
  }
}

const NEWS_MS = 1000;

/** A dead worker is found by its lease. Heartbeats are for what that misses, so they are rare, and most activities send none. */
async function supervise<T extends object>(
  runtime: Runtime,
  about: StrandRef | ActionRef,
  work: (attempt: Attempt) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const timeoutMs = context.info.heartbeatTimeoutMs || USUAL_PACE.heartbeatTimeoutMs;
  const { runId } = 'runId' in about ? about : runOfWorkflow(context.info.workflowExecution?.workflowId);
  // Temporal keeps only the last heartbeat's details, so every heartbeat has to carry them.
  const witness = new Witness(runId, context.info);
  let last = { at: performance.now(), sent: witness.testimony.sent };
  const timer = setInterval(() => {
    // News of a write does not wait, since a restore may depend on it.
    const isDue = performance.now() - last.at > timeoutMs / 4 - NEWS_MS / 2;
    if (!isDue && witness.testimony.sent === last.sent) return;
    last = { at: performance.now(), sent: witness.testimony.sent };
    context.heartbeat(witness.details());
  }, NEWS_MS);
  try {
    const attempt = { isRetry: context.info.attempt > 1, signal: context.cancellationSignal };
    const next = await witness.watch(() => observeActivity(runtime, about, () => outlastingBlocks(work, attempt)));
    return { ...next, testimony: witness.testimony };
  } catch (error) {
    context.heartbeat(witness.details({ isLast: true }));
    if (error instanceof CancelledFailure) throw error;
    // Temporal keeps a failure's text, and may be run by others. An error's own words could quote a user's data.
    const code = error instanceof BelayError ? error.code : 'internal_error';
    throw ApplicationFailure.retryable("The worker's log has the cause.", code);
  } finally {
    clearInterval(timer);
  }
}

/** While the event loop is blocked, transactions and waits for a connection run out of time. That is no crash of this run's. */
async function outlastingBlocks<T>(work: (attempt: Attempt) => Promise<T>, attempt: Attempt): Promise<T> {
  const blockedAtStart = loop.blockedMs;
  try {
    return await work(attempt);
  } catch (error) {
    if (!isUnavailable(error) || loop.blockedSince(blockedAtStart) <= limits.harmlessBlockMs) throw error;
    return outlastingBlocks(work, { ...attempt, isRetry: false });
  }
}

/** Gives one attempt at an activity its span, its count, and a line in the log if it fails. */
async function observeActivity<T>(runtime: Runtime, ref: StrandRef | ActionRef, work: () => Promise<T>): Promise<T> {
  const { db, log, metrics } = runtime;
  const { activityType, attempt, workflowExecution } = Context.current().info;
  const attributes = {
    'belay.attempt': attempt,
    'belay.strand': 'strand' in ref ? ref.strand : undefined,
    'belay.action.id': 'actionId' in ref ? ref.actionId : undefined,
    'temporal.workflow.id': workflowExecution?.workflowId,
  };
  const startedAt = performance.now();
  let outcome: 'ok' | 'failed' | 'interrupted' = 'ok';
  try {
    return await inRunSpan(db, ref, { name: activityType, kind: SpanKind.CONSUMER, attributes }, work);
  } catch (error) {
    outcome = 'interrupted';
    if (error instanceof CancelledFailure) throw error;
    const run = await runBehind(db, ref, error);
    const about = run ? runFields(run) : runOfWorkflow(workflowExecution?.workflowId);
    log.warn({ ...about, ...ref, attempt, ...errorFields(error) }, 'An activity failed, and is tried again');
    // A drill fails on purpose, and that must page nobody.
    if (!armed.getStore() && (run?.mode ?? 'live') === 'live') outcome = 'failed';
    throw error;
  } finally {
    metrics?.activityEnded({ activity: activityType, outcome }, performance.now() - startedAt);
  }
}

/** These run on the user's own worker, which may take a task before Belay has started beside it. */
export function createCallActivities(started: () => Promise<Runtime>): CallActivities {
  async function attempt(runId: string, work: (runtime: Runtime) => Promise<CallState>): Promise<CallState> {
    const runtime = await started();
    try {
      return await work(runtime);
    } catch (error) {
      if (error instanceof BelayError && error.class !== 'environment') {
        throw ApplicationFailure.nonRetryable(error.message, error.code, { fix: error.fix });
      }
      runtime.log.warn({ runId, ...errorFields(error) }, "A workflow's call failed, and is tried again");
      const code = error instanceof BelayError ? error.code : 'internal_error';
      throw ApplicationFailure.retryable("The worker's log has the cause.", code);
    }
  }
  return {
    belayStartCall: (ref, name, options) =>
      attempt(runIdOfCall(ref), (runtime) => startCall(runtime, ref, name, options)),
    belayReadCall: (runId) => attempt(runId, (runtime) => readCall(runtime, runId)),
    belayCancelCall: (runId, options) => attempt(runId, (runtime) => cancelCall(runtime, runId, options)),
  };
}
