// What a workflow may ask for. Objects are strict, since a misspelt "readOnly" must not start a run that writes.

import { z } from 'zod';
import { actorSchema, idSchema } from '../../src/api/identity.ts';
import type { Actor } from '../../src/define/context.ts';
import { agentFlowName, COMMIT_FLOW, QUESTION_FLOW, WORKFLOW_AUTHOR } from '../../src/define/workflow-flows.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { CallName } from '../../src/protocol/calls.ts';
import { type Entry, entry } from '../../src/record/entries.ts';
import { asPayload, BUILT_IN_STEPS, message, payloadOf } from '../../src/record/message.ts';
import type { RunOrigin } from '../../src/record/run-row.ts';
import { type Carried, carryFromCode, holds } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { suggest } from '../../src/values/text.ts';
import type { Runtime } from '../runtime.ts';
import { convertedOutputs } from '../store/runs/journal.ts';
import { getRun, type Placement } from '../store/runs/runs.ts';
import { type Opened, openingOf } from './start.ts';

const onWhoseBehalf = { actor: actorSchema.optional(), subject: idSchema.optional() };
const plan = z.array(z.strictObject({ action: z.string().max(64), input: z.json() })).max(limits.planSteps);

const callRequests = {
  runAgent: z.strictObject({
    agent: z.string(),
    input: z.json().optional(),
    ...onWhoseBehalf,
    readOnly: z.boolean().optional(),
  }),
  commit: z.strictObject({ plan, proposedIn: idSchema.optional(), input: z.json().optional(), ...onWhoseBehalf }),
  askHuman: z.strictObject({
    question: z.string().regex(/\S/, 'It is empty').max(limits.errorChars),
    input: z.json().optional(),
    ...onWhoseBehalf,
  }),
};

export type CallRequest<Name extends keyof typeof callRequests> = z.output<(typeof callRequests)[Name]>;

// Turns each kind of call into the run that carries it out.

type Known = Pick<RunOrigin, 'id' | 'requestHash' | 'startedBy'> & Pick<Placement, 'caller'>;

export async function openCall(runtime: Runtime, known: Known, name: CallName, options: Json): Promise<Opened> {
  if (!runtime.catalog.allFlows.has(COMMIT_FLOW)) {
    const fix = 'List the agents that workflows may run under "agents" in the config. The list may be empty.';
    throw new BelayError('invalid_config', `The config has no "agents", so workflows cannot call ${name}.`, { fix });
  }
  switch (name) {
    case 'runAgent':
      return openAgent(runtime, known, await valid(callRequests.runAgent, options));
    case 'commit':
      return openCommit(runtime, known, await valid(callRequests.commit, options));
    case 'askHuman': {
      const { question, input = question, ...request } = await valid(callRequests.askHuman, options);
      const opening = openingAt(BUILT_IN_STEPS.human, { json: question });
      return { ...known, ...behalfOf(request), flow: QUESTION_FLOW, input, opening };
    }
  }
}

async function openAgent({ catalog, db }: Runtime, known: Known, request: CallRequest<'runAgent'>): Promise<Opened> {
  const { agent, input = null } = request;
  const flow = agentFlowName(agent);
  if (catalog.allFlows.has(flow)) {
    const { trail } = await fromWorkflow(db, known, input);
    return openingOf(catalog, { ...known, ...behalfOf(request), flow, input }, trail);
  }
  const listed = [...catalog.allFlows.values()].flatMap(({ name, spec: { start } }) =>
    name === agentFlowName(start) ? [start] : [],
  );
  throw new BelayError('invalid_request', `agent: the config lists no agent "${agent}". ${suggest(agent, listed)}`, {
    fix: 'List it under "agents" in the config.',
  });
}

async function openCommit({ db }: Runtime, known: Known, request: CallRequest<'commit'>): Promise<Opened> {
  const { plan, proposedIn, ...own } = request;
  const opening = openingAt(BUILT_IN_STEPS.commit, await fromWorkflow(db, known, plan, proposedIn));
  if (proposedIn === undefined) {
    return { ...known, ...behalfOf(own), flow: COMMIT_FLOW, input: own.input ?? {}, opening };
  }
  const [restated] = Object.keys(own);
  if (restated) {
    throw new BelayError('invalid_request', `${restated}: With proposedIn, it is that of the run that proposed.`);
  }
  // The plan is judged as it would have been in that run: for the same actor, on the same input, under the same flow.
  const { flow, input, actor, tenant, subject, readOnly, status, ...proposer } = await getRun(db, proposedIn);
  if (!flow.startsWith(agentFlowName('')) || proposer.proposedIn || status !== 'completed') {
    throw new BelayError('invalid_request', `proposedIn: ${proposedIn} is not the run of a completed runAgent.`);
  }
  return { ...known, flow, input, actor, tenant, subject, readOnly, proposedIn, opening };
}

function behalfOf({
  actor = { id: WORKFLOW_AUTHOR, roles: [] },
  subject,
  readOnly = false,
}: {
  actor?: Actor;
  subject?: string;
  readOnly?: boolean;
}): Pick<RunOrigin, 'actor' | 'tenant' | 'subject' | 'readOnly'> {
  return { actor, tenant: actor.tenant ?? '', subject: subject ?? null, readOnly };
}

/**
 * Like a route, a workflow may hand on what a schema has converted. Over many calls, equal amounts come by chance, so an
 * output counts only if it is the last one, that of `proposedIn`, or is handed on whole.
 */
async function fromWorkflow(
  db: Runtime['db'],
  { startedBy }: Known,
  value: Json,
  proposedIn?: string,
): Promise<Carried> {
  const outputs = await convertedOutputs(db, startedBy, limits.callsRecalled);
  const given = outputs.flatMap(({ runId, message: output }, age) => {
    const isWhole = output && typeof output.payload === 'object' && holds(value, output.payload);
    return output && (age === 0 || runId === proposedIn || isWhole) ? [payloadOf(output)] : [];
  });
  return carryFromCode(value, 'The argument', given);
}

/** A workflow's word has no confidence. */
function openingAt(to: string, payload: Carried): Entry<'message'> {
  return entry({ strand: MAIN_STRAND, visit: 1, turn: 0, call: 0 }, 'message', {
    message: message({ from: WORKFLOW_AUTHOR, to, kind: 'request', ...asPayload(payload) }),
  });
}

async function valid<Request>(schema: z.ZodType<Request>, options: Json): Promise<Request> {
  const request = await check(schema, options);
  if (request.ok) return request.value;
  throw new BelayError('invalid_request', request.problem);
}
