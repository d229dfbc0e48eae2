// Puts a call, an output or a route to the functions that judge it in a real run, and reports what they say.
import { judgeRead } from '../../../activities/agent/reads.ts';
import { planOf } from '../../../activities/agent/transcript.ts';
import { inputOfStep, judgeMessage, passOn } from '../../../activities/flow/hand-over.ts';
import { attribute, readPlan } from '../../../activities/flow/read-plan.ts';
import { currentStep } from '../../../activities/flow/strand.ts';
import { distinctWrites, draftOf } from '../../../activities/flow/writes.ts';
import { concern, nextReview, type Verdict } from '../../../policies/verdict.ts';
import { seesAll, viewerOf, visibleOutcome } from '../../../policies/visibility/views.ts';
import { Watch } from '../../../policies/watching.ts';
import { journalOf, traceTurn } from '../../../runtime/gate/choices.ts';
import { type Inspection, inspect } from '../../../runtime/gate/inspect.ts';
import { SOURCE_CHECKS } from '../../../runtime/gate/sources.ts';
import { weigh, withConfirmation } from '../../../runtime/gate/verdict.ts';
import { checkStepInput } from '../../../runtime/runs/start.ts';
import type { ActionSpec } from '../../../src/define/action.ts';
import { isAgent } from '../../../src/define/steps.ts';
import { BelayError, type Failure } from '../../../src/errors/errors.ts';
import { madeUpAmong } from '../../../src/guards/numbers.ts';
import { readingOf } from '../../../src/guards/parts.ts';
import { asOutput, type Place, type ProposedWrite, type StepOutput } from '../../../src/record/entries.ts';
import { BUILT_IN_STEPS, payloadOf } from '../../../src/record/message.ts';
import { carryFromCode, carryParsed, receive, valueOf } from '../../../src/values/carried.ts';
import { checkArguments } from '../../../src/values/conform.ts';
import { toJson } from '../../../src/values/json.ts';
import { findUse, misuse } from './find.ts';
import type { Scene } from './scene.ts';
import type { QuickRoute, QuickRun, QuickVerdict, StatedOutput, Unchecked } from './types.ts';

export async function askCall(scene: Scene, name: string, input: unknown): Promise<QuickVerdict> {
  const { strand, agent } = scene;
  const { catalog, policy } = strand.runtime;
  if (!catalog.find(strand.run, 'agent', name)) findUse(catalog, strand.run.flow, name);
  const { place, intent } = await scene.modelCalls(name, input);
  switch (intent.is) {
    case 'write':
      return judgeWrite(scene, place, intent.write);
    case 'read':
      return report(
        await judgeRead(strand, new Watch(policy, strand.run, agent.name), { ...intent, agent: agent.name }),
        seesAll(policy, viewerOf(strand.run), name) ? [] : ['data-filter'],
      );
    case 'agent':
      return report({ concerns: [], fired: [] });
    default:
      return intent.result.ok
        ? judgeWrite(scene, strand.place(), intent.result.proposed as ProposedWrite)
        : sentBack(intent.result.error);
  }
}

export async function askFinish(
  scene: Scene,
  ...[output, stated = {}]: Parameters<QuickRun['finish']>
): Promise<QuickVerdict> {
  const { strand, agent } = scene;
  const { policy } = strand.runtime;
  await propose(scene, stated.plan);
  let finished: Omit<StepOutput, 'plan'>;
  if (agent.spec.outputSchema) {
    const { intent } = await scene.modelCalls('finish', { output, confidence: stated.confidence, basis: stated.basis });
    const { result, fired } = intent as Extract<typeof intent, { is: 'answered' }>;
    if (!result.ok) return sentBack(result.error, fired);
    if (result.doubt) return report({ concerns: [concern(policy, result.doubt)], fired: [] });
    finished = result.finished as typeof finished;
  } else if (typeof output === 'string') finished = { output, confidence: 0, basis: [] };
  else throw misuse(`"${agent.name}" has no outputSchema, so it ends with text.`);
  const said = { agent, input: await inputOfStep(strand), stated: { ...finished, plan: planOf(strand) } };
  return report(await judgeMessage(strand, new Watch(policy, strand.run, agent.name), said));
}

export async function askRoute(scene: Scene, output: unknown, stated: StatedOutput): Promise<QuickRoute> {
  await propose(scene, stated.plan);
  const passed = {
    ...(await outputOfStep(scene, output)),
    confidence: stated.confidence ?? 0,
    basis: [],
    plan: planOf(scene.strand),
  };
  scene.record(scene.strand.place(), 'output', passed);
  const move = await passOn(scene.strand, await inputOfStep(scene.strand), passed);
  if (move.do !== 'go') {
    const { code, message } = (move as { ending: { error: Failure } }).ending.error;
    throw new BelayError(code, message, { fix: 'Mend the route.' });
  }
  const { message, next, until, deadline } = move.opening;
  const left = scene.strand.place();
  scene.record({ ...left, visit: left.visit + 1 }, 'message', move.opening);
  const { problem, writes } = await arrive(scene);
  return {
    ...{ to: message.to.replace(/^\$/, ''), input: valueOf(payloadOf(message)), accepted: problem === undefined },
    ...(problem !== undefined && { problem }),
    ...(next && { next }),
    ...(until && { until: new Date(until) }),
    ...(deadline && { deadline: new Date(deadline) }),
    ...(writes && { writes }),
  };
}

/** What the next visit makes of its message. */
async function arrive(scene: Scene): Promise<Pick<QuickRoute, 'problem' | 'writes'>> {
  const { strand } = scene;
  const { message } = strand.opening.data;
  if (message.to !== BUILT_IN_STEPS.commit) {
    const checked = await (message.to === BUILT_IN_STEPS.done
      ? receive(strand.runtime.catalog.flow(strand.run)?.spec.outputSchema, payloadOf(message), 'output')
      : checkStepInput(currentStep(strand), payloadOf(message)));
    return checked.ok ? {} : { problem: checked.problem };
  }
  const plan = await readPlan(strand, []);
  if (!plan.ok) return { problem: plan.problem };
  const writes: QuickVerdict[] = [];
  for (const [index, step] of distinctWrites(strand, plan.value).entries())
    writes.push(await judgeWrite(scene, strand.place(0, index), attribute(strand, step)));
  return { writes };
}

async function outputOfStep({ strand }: Scene, output: unknown): Promise<Pick<StepOutput, 'output' | '~trail'>> {
  const step = currentStep(strand);
  // The route of a verifier gets the work that it has passed, and not its verdict.
  const schema = isAgent(step) && !step.spec.verifies ? step.spec.outputSchema : undefined;
  if (!schema) return asOutput(carryFromCode(output, 'The output', [await inputOfStep(strand)]));
  const valid = await checkArguments(schema, toJson(output, 'The output'), 'output');
  if (!valid.ok) throw misuse(`No such output reaches the route, since it breaks the step's schema: ${valid.problem}.`);
  return asOutput(carryParsed(schema, valid.value, 'The output'));
}

async function propose(scene: Scene, plan: StatedOutput['plan'] = []): Promise<void> {
  for (const { action, input } of plan) {
    const { intent } = await scene.modelCalls(action, input);
    const result = intent.is === 'answered' ? intent.result : undefined;
    if (result?.proposed) continue;
    const why = result?.ok === false ? result.error.message : 'It is not among what the agent proposes.';
    throw misuse(`"${action}" would not get into the plan. ${why}`);
  }
}

async function judgeWrite(scene: Scene, place: Place, write: ProposedWrite): Promise<QuickVerdict> {
  const { strand, writes } = scene;
  const { runtime, run } = strand;
  const name = write.action;
  const action = runtime.catalog.find(run, 'action', name);
  const inspection = await inspect(strand, draftOf(strand, place, write), { now: run.now });
  const { input, key, shares, before, records, resource } = inspection;
  if (action && !inspection.denial && !key) writes.refuseRepeat(run, action, input);
  const { denial, concerns, doubts, ...ruled } = await weigh(runtime.db, runtime, run, inspection);
  const unchecked = action ? uncheckedOf(action.spec, { isLocked: Boolean(resource) || records.length > 0 }) : [];
  if (denial) {
    const { error } = visibleOutcome(runtime.policy, viewerOf(run), { name, result: null, before, error: denial });
    return report({ ...ruled, denial: error ?? denial, concerns: [] }, unchecked);
  }
  if (action && scene.isSnapshotGiven(name) && (await leansOnSnapshot(scene, action.spec, inspection)))
    unchecked.push('snapshot-echo');
  // The later steps of its plan count it.
  writes.add({ name, input, key, shares, run, agoMs: 0 });
  return report({ ...ruled, concerns: withConfirmation(run, action?.spec, [...concerns, ...doubts]) }, unchecked);
}

/**
 * Whether a number has no source but the snapshot. That is none if the real snapshot has read the number from the input,
 * which only calling it can tell.
 */
async function leansOnSnapshot({ strand }: Scene, spec: ActionSpec, { write, before }: Inspection): Promise<boolean> {
  if (spec.operations.undo) return false;
  const { chosen, isModelsCall, readings } = await traceTurn(strand, await journalOf(strand, write), write, spec);
  const withSnapshot = [...readings, readingOf({ kind: 'tool', value: before })];
  return isModelsCall && madeUpAmong(chosen, withSnapshot).length < madeUpAmong(chosen, readings).length;
}

function uncheckedOf({ key, snapshot, guards }: ActionSpec, { isLocked }: { isLocked: boolean }): Unchecked[] {
  const unchecked: Unchecked[] = [key ? 'business-key' : 'repeats'];
  if (isLocked || snapshot) unchecked.push('locks');
  if (snapshot || guards) unchecked.push('staleness');
  return unchecked;
}

/** The model is told so at once, and nothing reaches the ledger. */
function sentBack(denial: Failure, fired: string[] = []): QuickVerdict {
  return report({ denial, concerns: [], fired: denial.code === SOURCE_CHECKS.number ? [denial.code] : fired });
}

function report({ denial, concerns, fired, watched }: Verdict, unchecked: Unchecked[] = []): QuickVerdict {
  if (denial) return { verdict: 'deny', fired, reason: denial.message, code: denial.code, reviewers: [], unchecked };
  const reviewers = [...new Set(concerns.map(({ by }) => by))];
  function approvalsBy(role: string): [string, number] {
    const asked = concerns.filter(({ by }) => by === role);
    return [role, nextReview(asked, [])?.approvals ?? 1];
  }
  return {
    verdict: concerns.length > 0 ? 'review' : 'allow',
    fired,
    reason: concerns.map(({ reason }) => reason.message).join('\n'),
    reviewers,
    ...(concerns.length > 0 && { approvals: Object.fromEntries(reviewers.map(approvalsBy)) }),
    ...(watched && { watched }),
    unchecked,
  };
}
