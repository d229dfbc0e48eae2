// Decides what one tool call is, without running anything.

import { z } from 'zod';
import { forbidsUse } from '../../policies/permissions.ts';
import { needsConfidence } from '../../policies/verdict.ts';
import { parseInput } from '../../runtime/gate/values.ts';
import { isUnavailable } from '../../runtime/store/database/database.ts';
import type { Action } from '../../src/define/action.ts';
import type { CallableAgent } from '../../src/define/agent.ts';
import type { Tool } from '../../src/define/tool.ts';
import { BelayError, type Failure, failure } from '../../src/errors/errors.ts';
import { asOutput, type CallResult, type ProposedWrite, type ToolCall } from '../../src/record/entries.ts';
import { carryParsed } from '../../src/values/carried.ts';
import { checkArguments } from '../../src/values/conform.ts';
import type { Json } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { cannotSendBack } from '../flow/verification.ts';
import { askForCorrection, checkFinish, checkProposed, resolveBasis } from './finish.ts';
import {
  basisSchema,
  confidenceSchema,
  escalateSchema,
  finishOutputSchema,
  schemasOf,
  shortShapeOf,
  shownTools,
  usableBy,
} from './toolbox.ts';
import type { Turn } from './transcript.ts';
import { parseArguments } from './usable-reply.ts';

export type Intent =
  /** `fired`: the guards that have sent a `finish` back. */
  | { is: 'answered'; result: CallResult; fired?: string[] }
  | { is: 'read'; tool: Tool; input: Json; confidence: number }
  | { is: 'write'; write: ProposedWrite }
  | { is: 'agent'; agent: CallableAgent; input: Json };

export function answered(name: string, input: Json, output: Json, extra: Partial<CallResult> = {}): Intent {
  return { is: 'answered', result: { ...extra, name, input, durationMs: 0, ok: true, output } };
}

export function declined(
  name: string,
  input: Json,
  error: Failure,
  extra: Partial<CallResult> = {},
): Extract<Intent, { is: 'answered' }> {
  return { is: 'answered', result: { ...extra, name, input, durationMs: 0, ok: false, error } };
}

function malformed(name: string, input: Json, problem: string): Intent {
  return declined(name, input, failure('model_output_invalid', `${problem} Nothing was run.`));
}

/** Told only what was wrong, a small model sends the same again. */
function misshapen({ strand, agent }: Turn, name: string, input: Json, problem: string): Intent {
  const shape = shortShapeOf(schemasOf(strand, agent).get(name) ?? {});
  return declined(
    name,
    input,
    failure(
      'model_output_invalid',
      `${problem} Nothing was run. Correct the call and make it again. The shape is: ${shape}`,
    ),
  );
}

export async function readCall(turn: Turn, call: ToolCall, { isAlone }: { isAlone: boolean }): Promise<Intent> {
  const { strand, agent } = turn;
  const { name } = call;
  const definition = usableBy(agent).find((listed) => listed.name === name);
  const raw = clip(call.arguments, 2000);
  if (!schemasOf(strand, agent).has(name)) {
    const offered = shownTools(strand, agent).map((shown) => shown.name);
    return malformed(name, raw, `There is no tool "${clip(name, 64)}". ${suggest(name, offered)}`);
  }

  const parsed = parseArguments(call.arguments);
  if (!parsed.ok) return misshapen(turn, name, raw, parsed.problem);
  const input = parsed.value;
  try {
    if (definition?.kind === 'agent') return await readAgentCall(turn, definition, input);
    if (definition) return await readUse(turn, definition, input);
    if (name === 'finish')
      return isAlone
        ? await readFinish(turn, input)
        : malformed(name, input, 'Call "finish" alone, once you have seen the results of your other calls.');
    if (name === 'discardPlan') return answered(name, input, 'The plan is empty again.');
    const escalation = await check(escalateSchema, input);
    if (!escalation.ok) return misshapen(turn, name, input, `Wrong arguments: ${escalation.problem}.`);
    return answered(name, input, 'A person has been asked.', {
      doubt: failure('escalated', clip(escalation.value.reason, 2000)),
    });
  } catch (error) {
    // What a schema made of the arguments is too large to store, or is no JSON.
    if (!(error instanceof BelayError) || isUnavailable(error)) throw error;
    return malformed(name, raw, error.message);
  }
}

async function readUse(turn: Turn, definition: Tool | Action, given: Record<string, Json>): Promise<Intent> {
  const { strand, agent } = turn;
  const { policy } = strand.runtime;
  const { name } = definition;
  const { confidence: stated, ...rest } = given;
  const isAsked = needsConfidence(policy, name);
  // A model that is asked for its confidence in one tool tends to state it in all.
  const { properties = {}, additionalProperties } = definition.spec.shownSchema;
  const raw = isAsked || !('confidence' in properties || additionalProperties) ? rest : given;
  const confidence = await check(confidenceSchema, isAsked ? (stated ?? 0) : 0, 'confidence');
  if (!confidence.ok) return malformed(name, given, `Wrong arguments: ${confidence.problem}.`);

  const isProposal = agent.spec.proposes.some((proposed) => proposed === definition);
  // A forbidden write goes on to the gate, so that the attempt is in the ledger.
  const forbidden =
    definition.kind === 'tool' || isProposal ? forbidsUse(policy, strand.run, agent.name, definition) : undefined;
  if (forbidden) return declined(name, raw, forbidden);
  if (definition.kind === 'tool') {
    const valid = await checkArguments(definition.spec.inputSchema, raw);
    if (!valid.ok) return misshapen(turn, name, raw, `Wrong arguments: ${valid.problem}.`);
    return { is: 'read', tool: definition, input: valid.value.written, confidence: confidence.value };
  }

  const read = await parseInput(definition.spec, { input: raw });
  if (!read.ok && read.error.code !== 'invalid_input') return declined(name, raw, read.error);
  if (!read.ok) return misshapen(turn, name, raw, `Wrong arguments: ${read.error.message}.`);
  const { input } = read.value;
  const write = { action: name, input, agent: agent.name, confidence: confidence.value };
  if (!isProposal) return { is: 'write', write };
  const madeUp = await checkProposed(turn, definition, { given: raw, ...read.value });
  if (madeUp) return declined(name, input, madeUp);
  return answered(
    name,
    input,
    { status: 'proposed', note: 'It is in your plan, and has not been done.' },
    { proposed: write },
  );
}

async function readAgentCall(turn: Turn, called: CallableAgent, given: Record<string, Json>): Promise<Intent> {
  const { strand, agent } = turn;
  const forbidden = forbidsUse(strand.runtime.policy, strand.run, agent.name, called);
  if (forbidden) return declined(called.name, given, forbidden);
  const valid = await checkArguments(called.spec.asTool.inputSchema, given);
  if (!valid.ok) return misshapen(turn, called.name, given, `Wrong arguments: ${valid.problem}.`);
  return { is: 'agent', agent: called, input: valid.value.written };
}

/** `doubt` comes with an answer that was asked for as JSON, and has been read by now. */
const finishArguments = z.object({
  output: z.unknown().optional(),
  confidence: z.unknown().optional(),
  basis: z.unknown().optional(),
  doubt: z.unknown().optional(),
});
const finishClaims = z.object({ confidence: confidenceSchema.nullish(), basis: basisSchema.nullish() });

async function readFinish(turn: Turn, input: Record<string, Json>): Promise<Intent> {
  const schema = finishOutputSchema(turn.agent) ?? z.never();
  const [fields, output, valid] = await Promise.all([
    checkArguments(finishArguments, input),
    checkArguments(schema, input.output as Json, 'output'),
    check(finishClaims, input),
  ]);
  if (!fields.ok || !output.ok || !valid.ok) {
    const problems = [output, valid, fields].flatMap((checked) => (checked.ok ? [] : [checked.problem]));
    return misshapen(turn, 'finish', input, `Wrong arguments: ${problems.join('; ')}.`);
  }
  const basis = resolveBasis(turn, valid.value.basis ?? []);
  if (!basis.ok) {
    const error = failure('model_output_invalid', `Wrong arguments: ${basis.problem} Nothing was run.`);
    return declined('finish', input, error, { misquoted: true });
  }
  const finished = {
    ...asOutput(carryParsed(schema, output.value, 'The output')),
    confidence: valid.value.confidence ?? 0,
    basis: basis.value,
  };
  const { objection, concerns = [], fired } = await checkFinish(turn, finished);
  if (objection) return { ...declined('finish', input, objection), fired };
  const correction = await askForCorrection(turn, finished.output, concerns);
  if (correction) return { ...declined('finish', input, correction.error, { doubted: correction.work }), fired };
  const doubt = cannotSendBack(turn.strand, turn.agent, finished.output);
  if (doubt) return answered('finish', input, 'It cannot be sent back, so a person has been asked.', { doubt });
  const held = concerns.map(({ by, reason }) => ({ by, ...reason }));
  return answered('finish', input, 'Received.', { finished: held.length > 0 ? { ...finished, held } : finished });
}
