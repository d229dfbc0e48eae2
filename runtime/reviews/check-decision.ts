import { factsOf, judge } from '../../policies/verdict.ts';
import { HIDDEN } from '../../policies/visibility/mask.ts';
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Decision } from '../../src/api/resources.ts';
import { isEach } from '../../src/define/flow.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { ReviewTopic } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS } from '../../src/record/message.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { asText, type Json, toJson } from '../../src/values/json.ts';
import { type Checked, check } from '../../src/values/schema.ts';
import { REDACTED } from '../../src/values/secrets.ts';
import { inspect } from '../gate/inspect.ts';
import { weigh } from '../gate/verdict.ts';
import { checkStepInput } from '../runs/start.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { getAction } from '../store/writes/ledger.ts';
import { suppliedSchema } from './form.ts';
import { refuseIfDenied } from './guard-output.ts';

interface Case {
  runtime: Runtime;
  run: RunRow;
  review: ReviewRow;
  caller: Caller;
}

/** The decision as it will be stored. Throws `invalid_decision`, which leaves the review open. */
export async function checkDecision(asked: Case, given: Decision): Promise<Decision> {
  const { decision, reason } = given;
  const { allowed, topic } = asked.review;
  if (!allowed.includes(decision)) refuse(`decision: This review takes ${allowed.join(', ')}.`);
  const value = given.input === undefined ? given.output : given.input;

  switch (decision) {
    case 'edit':
      if (value === undefined) refuse('input: An edit needs the whole new input.');
      return { decision, reason, input: await checkEdit(asked, value as Json) };
    case 'answer':
    case 'send_back': {
      const text = typeof value === 'string' ? value : reason;
      if (!text?.trim()) refuse(`reason: "${decision}" needs the text that the agent is to read.`);
      if (topic.on === 'step' && topic.next) await checkOutput(asked, topic, text);
      return { decision, reason: text };
    }
    case 'resolve': {
      const output = topic.on === 'step' ? await checkOutput(asked, topic, value) : undefined;
      if (output !== undefined) await refuseIfDenied(asked, output);
      return { decision, reason, output };
    }
    case 'applied':
      return { decision, reason, output: value };
    default:
      // Approving while sending a changed input would pay the old amount in the belief that it was the new one.
      if (value != null) refuse(`input: "${decision}" takes no input. To change it, decide "edit".`);
      return { decision, reason };
  }
}

async function checkEdit({ runtime, run, review, caller }: Case, edited: Json): Promise<Json> {
  const { topic } = review;
  const { catalog, policy, db } = runtime;
  const marker = [HIDDEN, REDACTED].find(
    (text) => asText(edited).includes(text) && !asText(review.input).includes(text),
  );
  if (marker)
    refuse(`input: It holds "${marker}" in place of a value that you may not see. Replace that, or send it back.`);
  if (topic.on === 'action') {
    const row = { ...(await getAction(db, topic.actionId)), input: edited };
    // On the state that the reviewer saw: this process may have no way to the target. A worker reads it afresh.
    const inspection = await inspect({ runtime, run }, row, { before: { value: row.before }, edit: true });
    const { denial = null } = await weigh(db, runtime, run, inspection);
    const { error } = visibleOutcome(
      policy,
      { ...viewerOf(run), actor: { id: caller.name, roles: caller.roles } },
      { ...row, error: denial },
    );
    return unlessDenied({ denial: error ?? undefined }, inspection.input);
  }
  if (topic.on === 'step' || topic.on === 'run') return refuse('This review cannot be edited.');
  const { agent, confidence } = topic;
  const schema = suppliedSchema(catalog, run, review);
  if (topic.on === 'call') {
    const input = passed(await check(schema, edited, 'input'));
    return unlessDenied(judge(policy, topic.name, factsOf(run, { input, agent, confidence })), edited);
  }
  const output = passed(await check(schema, edited, 'input'));
  await refuseIfDenied({ runtime, run, review, caller }, output);
  return output;
}

/** What a person supplies is held to the schema that a model's output would have met. */
async function checkOutput(
  { runtime: { catalog }, run, review }: Case,
  { step, next }: Extract<ReviewTopic, { on: 'step' }>,
  output: unknown,
): Promise<Json | undefined> {
  const schema = suppliedSchema(catalog, run, review);
  if (next) {
    passed(await checkStepInput(catalog.step(run, next), output));
    return output as Json;
  }
  if (step === BUILT_IN_STEPS.done || step === BUILT_IN_STEPS.human) {
    const keepsOutput = output === undefined && review.reasons.some(({ code }) => code === 'message_unread');
    if (keepsOutput) return review.input;
    passed(await check(schema, output, 'output'));
    return (output ?? null) as Json;
  }
  if (output === undefined) refuse(`output: "resolve" needs the output of the step "${step}".`);
  const definition = catalog.step(run, step);
  const isWholeList = isEach(definition) && review.strand === MAIN_STRAND;
  if (isWholeList && !Array.isArray(output)) refuse('output: Expected a list of { ok, output } or { ok, error }.');
  return passed(await check(schema, output, 'output'));
}

function passed(checked: Checked<unknown>): Json {
  return checked.ok ? toJson(checked.value, 'The value') : refuse(checked.problem);
}

function unlessDenied({ denial }: { denial?: Failure }, value: Json): Json {
  return denial ? refuse(denial.message) : value;
}

function refuse(problem: string): never {
  throw new BelayError('invalid_decision', problem);
}
