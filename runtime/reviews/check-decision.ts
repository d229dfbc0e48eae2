import { z } from 'zod';
import { actorOf } from '../../policies/access.ts';
import { factsOf } from '../../policies/verdict.ts';
import { HIDDEN } from '../../policies/visibility/mask.ts';
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { Watch } from '../../policies/watching.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Decision } from '../../src/api/resources.ts';
import { isEach } from '../../src/define/steps.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type ReviewTopic, type StoredDecision, suppliedIn } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS } from '../../src/record/message.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { type Carried, carry, carryParsed, originalOf } from '../../src/values/carried.ts';
import { checkArguments, checkValue } from '../../src/values/conform.ts';
import { asText, fingerprint, type Json, toJson } from '../../src/values/json.ts';
import type { Checked } from '../../src/values/schema.ts';
import { REDACTED } from '../../src/values/secrets.ts';
import { inspect } from '../gate/inspect.ts';
import { weigh } from '../gate/verdict.ts';
import { checkStepInput } from '../runs/start.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { getAction } from '../store/writes/ledger.ts';
import { resultOf, suppliedSchema } from './form.ts';
import { refuseIfDenied } from './guard-output.ts';

export interface Case {
  runtime: Runtime;
  run: RunRow;
  review: ReviewRow;
  caller: Caller;
}

/** The decision as it will be stored. Throws `invalid_decision`, which leaves the review open. */
export async function checkDecision(asked: Case, given: Decision): Promise<StoredDecision> {
  const { decision, reason } = given;
  const { allowed, topic } = asked.review;
  if (!allowed.includes(decision)) refuse(`decision: This review takes ${allowed.join(', ')}.`);
  const value = given.input === undefined ? given.output : given.input;

  switch (decision) {
    case 'edit':
      if (value === undefined) refuse('input: An edit needs the whole new input.');
      return { decision, reason, ...(await checkEdit(asked, value as Json)) };
    case 'answer':
    case 'send_back': {
      const text = typeof value === 'string' ? value : reason;
      if (!text?.trim()) refuse(`reason: "${decision}" needs your text.`);
      if (topic.on === 'step' && topic.next && topic.step === BUILT_IN_STEPS.human)
        await checkOutput(asked, topic, text);
      return { decision, reason: text };
    }
    case 'resolve': {
      const resolved = topic.on === 'step' ? await checkOutput(asked, topic, value) : {};
      if (resolved.output !== undefined) await refuseIfDenied(asked, suppliedIn(resolved));
      return { decision, reason, ...resolved };
    }
    case 'applied':
      return { decision, reason, output: value, '~parsed': await checkReceipt(asked, value) };
    default:
      // Approving while sending a changed input would pay the old amount in the belief that it was the new one.
      if (value != null) refuse(`input: "${decision}" takes no input. To change it, decide "edit".`);
      return { decision, reason };
  }
}

async function checkEdit(
  { runtime, run, review, caller }: Case,
  edited: Json,
): Promise<Pick<StoredDecision, 'input' | 'title' | '~parsed'>> {
  const { topic } = review;
  const { catalog, policy, db } = runtime;
  const marker = [HIDDEN, REDACTED].find(
    (text) => asText(edited).includes(text) && !asText(review.input).includes(text),
  );
  if (marker)
    refuse(`input: It holds "${marker}" in place of a value that you may not see. Replace that, or send it back.`);
  if (topic.on === 'action') {
    const row = { ...(await getAction(db, topic.actionId)), input: edited };
    // On the state that the reviewer saw: this process may have no way to the target. A worker reads it afresh, and
    // opens the review again if it has to refuse the edit.
    const inspection = await inspect({ runtime, run }, row, { before: row, edit: true });
    const { denial = null } = await weigh(db, runtime, run, inspection);
    const { error } = visibleOutcome(policy, { ...viewerOf(run), actor: actorOf(caller) }, { ...row, error: denial });
    return { input: unlessDenied({ denial: error ?? undefined }, inspection.input), title: inspection.title };
  }
  if (topic.on === 'step' || topic.on === 'run') return refuse('This review cannot be edited.');
  const { agent, confidence } = topic;
  const schema = suppliedSchema(catalog, run, review);
  if (topic.on === 'call') {
    const { written, value } = passed(await checkArguments(schema, edited, 'input'));
    const facts = factsOf(run, { input: toJson(value, 'The input'), agent, confidence });
    return { input: unlessDenied(new Watch(policy, run, agent).judge(topic.name, facts), written) };
  }
  const { written, parsed } = await supplied(schema, edited, 'input');
  await refuseIfDenied({ runtime, run, review, caller }, parsed);
  return { input: written, '~parsed': parsed };
}

/** What a person supplies is held to the schema that a model's output would have met. */
async function checkOutput(
  { runtime: { catalog }, run, review }: Case,
  { step, next }: Extract<ReviewTopic, { on: 'step' }>,
  output: unknown,
): Promise<Pick<StoredDecision, 'output' | '~parsed'>> {
  const schema = suppliedSchema(catalog, run, review);
  if (next) {
    // That step parses it for itself.
    const { written } = passed(await checkArguments(schema, output as Json, 'input'));
    passed(await checkStepInput(catalog.step(run, next), { json: written }));
    return { output: written };
  }
  if (step === BUILT_IN_STEPS.done || step === BUILT_IN_STEPS.human) {
    // The card shows the output as the last step left it, which may be converted already.
    const isUnchanged = output === undefined || fingerprint(output) === fingerprint(review.input);
    if (isUnchanged && review.reasons.some(({ code }) => code === 'message_unread')) return { output: review.input };
  } else if (output === undefined) refuse(`output: "resolve" needs the output of the step "${step}".`);
  const definition = catalog.step(run, step);
  const isWholeList = isEach(definition) && review.strand === MAIN_STRAND;
  if (isWholeList && !Array.isArray(output)) refuse('output: Expected a list of { ok, output } or { ok, error }.');
  const { written, parsed } = await supplied(
    isWholeList ? z.array(resultOf(definition)) : schema,
    output as Json,
    'output',
  );
  return { output: written, '~parsed': parsed };
}

/** An undo is written for the receipts that `outputSchema` gives. */
async function checkReceipt(
  { runtime: { catalog, db }, run, review: { topic } }: Case,
  given: unknown,
): Promise<Carried | undefined> {
  if (given == null || topic.on !== 'action') return undefined;
  const { write, undo } = catalog.find(run, 'action', topic.name)?.spec.operations ?? {};
  if (!undo || !write?.outputSchema || (await getAction(db, topic.actionId)).kind !== 'write') return undefined;
  return carry(passed(await checkValue(write.outputSchema, given, 'output')), 'The receipt');
}

/** It is parsed here, once. `written` is what is shown of it, in the form that the schema takes. */
async function supplied(
  schema: z.ZodType | undefined,
  given: Json,
  root: string,
): Promise<{ written: Json; parsed: Carried }> {
  const parsed = carryParsed(schema, passed(await checkArguments(schema, given, root)), 'The value');
  return { written: originalOf(parsed), parsed };
}

function passed<Value>(checked: Checked<Value>): Value {
  return checked.ok ? checked.value : refuse(checked.problem);
}

function unlessDenied({ denial }: { denial?: Failure }, value: Json): Json {
  return denial ? refuse(denial.message) : value;
}

function refuse(problem: string): never {
  throw new BelayError('invalid_decision', problem);
}
