// The calls of a user's own workflows. Each is one run, and all of this is safe to repeat.

import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { agentFlowName, WORKFLOW_AUTHOR } from '../../src/define/workflow-flows.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import {
  CALL_BYTES,
  type CallName,
  type CallRef,
  type CallState,
  type Completed,
  closedSignal,
} from '../../src/protocol/calls.ts';
import { ofKind, type StepOutput } from '../../src/record/entries.ts';
import type { CallingWorkflow, RunRow } from '../../src/record/run-row.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';
import { fingerprint, toJson } from '../../src/values/json.ts';
import { cleanText, clip } from '../../src/values/text.ts';
import type { Runtime } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { readKinds } from '../store/runs/journal.ts';
import { findStart } from '../store/runs/listings.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { startingRun } from '../telemetry/run-spans.ts';
import { writesOfRun } from './asked-writes.ts';
import { requestCancel } from './cancel.ts';
import { filesOfWorkflow, insertRunWithFiles } from './files.ts';
import { openCall } from './workflow-requests.ts';

export function runIdOfCall({ workflowId, firstExecutionRunId, key }: CallRef): string {
  return `wf-${fingerprint([workflowId, firstExecutionRunId, key]).replace(/[-_]/g, '').slice(0, 24)}`;
}

export async function startCall(runtime: Runtime, ref: CallRef, name: CallName, given: object): Promise<CallState> {
  const { db } = runtime;
  const { workflowId, key } = ref;
  const id = runIdOfCall(ref);
  const options = toJson(given, `The argument of ${name}`);
  const requestHash = fingerprint([name, options]);

  // Before validation: a repeat must get its answer even if the config has changed since.
  const earlier = await findStart(db, id);
  if (earlier?.isRemoved) {
    throw new BelayError('not_found', `The key "${key}" has started run ${id}, whose record has been removed.`, {
      fix: 'It is not run again. Keep runs for longer than the workflows that call them.',
    });
  }
  if (!earlier) {
    const rounding = roundingIn(JSON.stringify(options));
    if (rounding) throw new BelayError('invalid_request', `${rounding}.`);
    const startedBy = clip(cleanText(`${WORKFLOW_AUTHOR}:${workflowId}`), limits.idChars - 1);
    const caller = { workflowId, signal: closedSignal(key) };
    const opened = await openCall(runtime, { id, requestHash, startedBy, caller }, name, options);
    const files = opened.proposedIn ? [] : await filesOfWorkflow(db, startedBy, options);
    const created = await startingRun({ runId: id, flow: opened.flow, mode: 'live' }, (traceContext) =>
      insertRunWithFiles(db, { ...opened, traceContext }, files),
    );
    if (created) return { runId: id, status: 'running' };
  }
  const run = await getRun(db, id);
  if (run.requestHash === requestHash) return stateOf(runtime, run);
  throw new BelayError('id_conflict', `The key "${key}" has started run ${id}, with other arguments.`, {
    fix: 'Give each call a key of its own, and after a reset pass the same arguments again.',
  });
}

export async function readCall(runtime: Runtime, runId: string): Promise<CallState> {
  return stateOf(runtime, await getRun(runtime.db, runId));
}

export async function cancelCall(runtime: Runtime, runId: string, { undo }: { undo: boolean }): Promise<CallState> {
  const { startedBy } = await getRun(runtime.db, runId);
  await withRun(runtime.db, runId, (tx) => requestCancel({ ...runtime, tx }, { by: startedBy, undo }));
  return readCall(runtime, runId);
}

async function stateOf(runtime: Runtime, run: RunRow): Promise<CallState> {
  const { id: runId, status, output } = run;
  if (status === 'running') return { runId, status };
  const writes = await writesOfRun(runtime, run);
  if (status !== 'completed') return { runId, status, error: run.error as Failure, writes };

  const completed: Completed = { runId, status, output, writes };
  const proposal = run.flow.startsWith(agentFlowName('')) && !run.proposedIn && (await proposalIn(runtime.db, runId));
  if (proposal) {
    const { confidence, basis, plan } = proposal;
    completed.stated = { confidence, basis, plan: plan.map(({ action, input }) => ({ action, input })) };
  }
  const bytes = Buffer.byteLength(JSON.stringify(completed));
  if (bytes <= CALL_BYTES) return completed;
  const problem = `Run ${runId} has completed, but its result is ${bytes} bytes, over the limit of ${CALL_BYTES}.`;
  throw new BelayError('too_large', problem, { fix: 'Its writes stand. Read its output through the API.' });
}

/** What the agent of a `runAgent` call ended with. The journal says so, and not the workflow that was handed a copy. */
export async function proposalIn(db: Queryable, runId: string): Promise<StepOutput | undefined> {
  const outputs = ofKind(await readKinds(db, runId, ['output']), 'output');
  return outputs.findLast(({ strand }) => strand === MAIN_STRAND)?.data;
}

/** By its id alone, so that it reaches a workflow that has continued as new or been reset. */
export async function signalCaller(client: Client, { workflowId, signal }: CallingWorkflow): Promise<void> {
  try {
    await client.withDeadline(Date.now() + 5 * SECOND_MS, () => client.workflow.getHandle(workflowId).signal(signal));
  } catch (error) {
    // It has ended without waiting.
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}
