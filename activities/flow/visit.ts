// Works on the step that a strand is at: an agent, a function, a fan-out, a plan, a wait or the end.

import { invoke, siteAt } from '../../runtime/invoke/invoke.ts';
import { storeFor } from '../../runtime/releases/shadow.ts';
import { keepFiles } from '../../runtime/runs/files.ts';
import { checkStepInput } from '../../runtime/runs/start.ts';
import { contextOf } from '../../runtime/store/runs/runs.ts';
import { knownCode } from '../../runtime/telemetry/error-text.ts';
import { inSpan, markFailed, type SpanSpec } from '../../runtime/telemetry/spans.ts';
import { type Agent, schemasWrittenBy } from '../../src/define/agent.ts';
import type { CallContext } from '../../src/define/context.ts';
import type { Flow } from '../../src/define/flow.ts';
import { type FunctionStep, isAgent, isEach, isParallel } from '../../src/define/steps.ts';
import { failure } from '../../src/errors/errors.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { limits } from '../../src/limits.ts';
import { withInternals } from '../../src/memory/internals.ts';
import { FOR_LANE } from '../../src/protocol/pause.ts';
import { asOutput, ofKind } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS, payloadOf, WAIT_STEP } from '../../src/record/message.ts';
import { outsideAgentOf } from '../../src/record/outside.ts';
import { asShownFor, type Carried, carryFromCode, receive, valueOf } from '../../src/values/carried.ts';
import { asText } from '../../src/values/json.ts';
import { runAgent } from '../agent/run-agent.ts';
import { commitPlan } from './commit.ts';
import { fail } from './failing.ts';
import { runEach, runParallel } from './fan-out.ts';
import { answerOutsideCall } from './outside-call.ts';
import {
  ask,
  askToRead,
  currentStep,
  end,
  type Move,
  messagesReadIn,
  outputOf,
  resume,
  runInputOf,
  type Strand,
  unreadMessages,
} from './strand.ts';
import { isReplyCheck, verifierInput } from './verification.ts';
import { sleepFirst, waitForEvent } from './wait.ts';

export async function workOnVisit(strand: Strand): Promise<Move> {
  const asleep = sleepFirst(strand);
  if (asleep) return asleep;
  const { run, runtime } = strand;
  const { to, from, payload } = strand.opening.data.message;
  const flow = runtime.catalog.flow(run);
  const step = currentStep(strand);
  if (!flow || !(step || to.startsWith('$'))) {
    const missing = flow ? `Flow "${run.flow}" has no step "${to}"` : `There is no flow "${run.flow}"`;
    return ask(failure('definition_gone', `${missing} in the code that is deployed.`));
  }
  const [recorded] = strand.here('output');
  if (recorded) return { do: 'output', output: recorded.data };

  if (to === BUILT_IN_STEPS.done) return concludeRun(strand, flow);
  if (to === BUILT_IN_STEPS.human) {
    const fix = 'Give the run text with "answer" or a value with "resolve", or end it with "reject".';
    return ask(failure('escalated', asText(payload), fix));
  }
  if (visitsSinceAPerson(strand) > flow.spec.maxVisits) {
    return ask(failure('limit_reached', `The run has taken its limit of ${flow.spec.maxVisits} steps.`));
  }
  const outside = outsideAgentOf(run);
  if (outside !== undefined) return answerOutsideCall(strand, outside);
  if (to === WAIT_STEP) return waitForEvent(strand);
  if (!step) return commitPlan(strand);

  const input = await checkStepInput(step, payloadOf(strand.opening.data.message));
  if (!input.ok) {
    const error = failure('message_invalid', `"${to}" cannot take the message from "${from}". ${input.problem}`);
    // An item's failure is a result that its route can handle.
    return strand.isMain ? ask(error) : end('failed', error);
  }
  if (isAgent(step)) {
    const message = await asShownFor(schemasWrittenBy(step), input.value);
    const given = step.spec.verifies ? await verifierInput(strand, step, message) : message;
    return inStepSpan(strand, step, () => runAgent(strand, step, given));
  }
  if (isEach(step)) return runEach(strand, step);
  if (isParallel(step)) return runParallel(strand, step);
  if (!strand.hasLane) return FOR_LANE;
  return inStepSpan(strand, undefined, () => callFunction(strand, step, input.value));
}

function visitsSinceAPerson({ entries }: Strand): number {
  // Each agent reads the same messages anew, which must not start the count again.
  const through = messagesReadIn(entries);
  const firstRead = entries.findIndex((entry) => entry.kind === 'messages-read' && entry.data.through === through);
  const since = Math.max(
    firstRead,
    entries.findLastIndex(({ kind }) => kind === 'reviewer-note'),
  );
  return ofKind(entries.slice(since + 1), 'message').filter((one) => !isReplyCheck(one) && !one.data.retries).length;
}

async function callFunction(strand: Strand, step: FunctionStep, input: Carried): Promise<Move> {
  const { to, confidence, basis } = strand.opening.data.message;
  const label = `Step "${to}"`;
  if (strand.hasUnsaved) await strand.save();
  const { run, runtime } = strand;
  const contextWith = (signal: AbortSignal): CallContext =>
    withInternals(contextOf(run, { signal }), storeFor(runtime.db, run), run);
  const startedAt = performance.now();
  const uploads = new Uploads();
  const result = await invoke(strand, {
    kind: 'step',
    label,
    timeoutMs: limits.stepTimeoutMs,
    site: (attempt) => ({ ...siteAt({ ...strand.place(), agent: to }, attempt), kind: 'step', name: to }),
    code: (signal) => step(valueOf(input) as never, contextWith(signal)),
    read: (output) =>
      asOutput(carryFromCode(uploads.take(output, 'result', 'output'), 'Its output', [input, runInputOf(strand)])),
  });
  const noRoom = result.ok && (await keepFiles(runtime.db, run.id, uploads.in(result.value.output)));
  if (noRoom) return end('failed', noRoom);
  if (result.ok)
    return {
      ...outputOf(result.value.output, { ...result.value, confidence, basis }),
      durationMs: Math.round(performance.now() - startedAt),
    };
  const { code, message } = result.error;
  // The usual advice for a refusal says that nothing was written, which an earlier step may have.
  const fix = code === 'refused' ? 'Deal with the reason that the step gives.' : undefined;
  const error = failure(code === 'call_failed' ? 'step_failed' : code, `${label} failed: ${message}`, fix);
  return fail(strand, error, result.thrown);
}

/** Covers one stretch of work on a step. A step that waits has another span when it goes on. */
function inStepSpan(strand: Strand, agent: Agent | undefined, work: () => Promise<Move>): Promise<Move> {
  return inSpan(
    () => specOf(strand, agent),
    async (span) => {
      const move = await work();
      if (span && move.do === 'end' && move.ending.status === 'failed')
        markFailed(span, knownCode(move.ending.error.code));
      if (move.do === 'ask') span?.setAttribute('belay.escalation', knownCode(move.doubt.code));
      return move;
    },
  );
}

function specOf({ opening, run }: Strand, agent: Agent | undefined): SpanSpec {
  const step = opening.data.message.to;
  const attributes = { 'belay.step': step, 'belay.visit': opening.visit };
  if (!agent) return { name: `step ${step}`, attributes };
  return {
    name: `invoke_agent ${agent.name}`,
    attributes: {
      ...attributes,
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agent.name,
      'gen_ai.conversation.id': run.id,
    },
  };
}

/** The last visit of a run that completes. */
export async function concludeRun(strand: Strand, flow: Flow): Promise<Move> {
  const { visit, data } = strand.opening;
  const { kind, from } = data.message;
  // Receipts and a person's answer end the run as they are.
  const output = await receive(
    kind === 'proposal' ? flow.spec.outputSchema : undefined,
    payloadOf(data.message),
    'output',
  );
  if (!output.ok) {
    return ask(failure('message_invalid', `The output of "${from}" breaks the flow's outputSchema. ${output.problem}`));
  }

  const unread = unreadMessages(strand, strand.entries);
  if (unread.length === 0) return { do: 'end', ending: { status: 'completed', output: output.value.json } };
  const again = kind === 'proposal' ? resume(strand, visit - 1) : undefined;
  return again ?? askToRead(strand, 'The run is done');
}
