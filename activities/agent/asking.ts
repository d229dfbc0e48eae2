// How the model is asked for its next reply. It follows from the transcript, so asking again differs from asking first.
import { z } from 'zod';
import type { Agent } from '../../src/define/agent.ts';
import type { Failure } from '../../src/errors/errors.ts';
import { isFunctionModel } from '../../src/models/function-model.ts';
import { type LanguageModel, type ModelRequest, modelName } from '../../src/models/model.ts';
import { type Entry, type ModelReply, ofKind, type RequestOption } from '../../src/record/entries.ts';
import { jsonSchemaOf } from '../../src/values/schema.ts';
import { textOf, writtenOut } from '../model/read-reply.ts';
import type { WithoutTools } from '../model/without-tools.ts';
import {
  basisFrom,
  confidenceSchema,
  finishOutputSchema,
  mustFinish,
  shapeOf,
  toolNames,
  usableBy,
} from './toolbox.ts';
import { callsOf, isStuck, replyTokens, type Transcript, type Turn } from './transcript.ts';

export interface Asking extends Pick<ModelRequest, 'toolChoice' | 'maxOutputTokens'> {
  /** Left out if the model may reply as it likes. */
  askedFor?: ModelReply['askedFor'];
  withoutTools?: WithoutTools;
}

export function askingFor(turn: Turn, model: LanguageModel): Asking {
  if (isFunctionModel(model)) return {};
  const { agent, transcript } = turn;
  const own = <Kind extends 'model-failure' | 'model-reply'>(kind: Kind): Entry<Kind>[] =>
    ofKind(transcript.entries, kind).filter(({ data }) => data.model === modelName(model));
  const refused = own('model-failure').flatMap(({ data }) => data.without ?? []);
  // The cap is there to stop a model that runs on. One that needs more, such as for its reasoning, then gets it.
  const needsMore = own('model-reply').some(({ data }) => data.finishReason === 'length');
  const isCapped =
    agent.spec.settings.maxOutputTokens === undefined && !needsMore && !refused.includes('maxOutputTokens');
  const cap = isCapped ? { maxOutputTokens: replyTokens(agent.spec) } : {};

  const canFormat = !refused.includes('responseFormat');
  const askedFor = wantedOf(turn, canFormat);
  if (askedFor === 'words') return { ...cap, askedFor, withoutTools: IN_WORDS };
  // A model that has only ever written JSON is shown that, and Bedrock takes no calls in a request with no tools.
  const callsAsText =
    !hasCalled(ofKind(transcript.entries, 'model-reply')) || modelName(model).startsWith('amazon-bedrock');
  if (askedFor === 'json') return { ...cap, askedFor, withoutTools: { ...answerFormat(turn, canFormat), callsAsText } };
  if (askedFor === 'call' && !refused.includes('toolChoice'))
    return { ...cap, askedFor, toolChoice: { type: 'required' } };
  return cap;
}

/** With its calls in view as calls, a model makes the next one. */
const IN_WORDS = {
  callsAsText: true,
  // Told that it has no tools, a small model explains at length why it cannot help.
  note: 'Answer from the results that you are shown, in a few sentences.',
  closing: 'Write your reply, saying what was done.',
};

function wantedOf({ agent, transcript }: Turn, canFormat: boolean): Asking['askedFor'] {
  const replies = ofKind(transcript.stretch, 'model-reply');
  const [last, before] = [replies.at(-1), replies.at(-2)];
  if (last && isStuck(transcript, last)) return mustFinish(agent) ? 'json' : 'words';
  if (last && canFormat && botchedFinish(transcript, last)) return 'json';
  // It copies the form of its results, and would do so again. After a failure, its words may be as made up as that.
  if (!mustFinish(agent) && last && echoesResult(agent, last) && lastCallsWorked(transcript)) return 'words';
  // Not even after a call written as text. The model may only have quoted one, and a forced call could be a write.
  if (!mustFinish(agent)) return undefined;

  // A server may ignore the format, or the tool choice, so a plain reply to the one is followed by the other.
  if (!canFormat || (isPlain(last) && last?.data.askedFor === 'json')) return 'call';
  const usesTools = usableBy(agent).length > 0 || hasCalled(replies);
  // Not after one plain reply, which may have said that there is still work to do.
  return !usesTools || (isPlain(last) && isPlain(before)) ? 'json' : 'call';
}

function echoesResult(agent: Agent, reply: Entry<'model-reply'>): boolean {
  return isPlain(reply) && writtenOut(textOf(reply.data.parts), toolNames(agent)) === 'result';
}

function lastCallsWorked({ stretch }: Transcript): boolean {
  const results = ofKind(stretch, 'call-result');
  const latest = results.filter(({ turn }) => turn === results.at(-1)?.turn);
  return latest.length > 0 && latest.every(({ data }) => data.ok);
}

function hasCalled(replies: Entry<'model-reply'>[]): boolean {
  return replies.some((reply) => callsOf(reply).some(({ fromText }) => !fromText));
}

function isPlain(reply: Entry<'model-reply'> | undefined): boolean {
  return reply?.data.problem?.code === 'model_output_invalid' && callsOf(reply).length === 0;
}

/** It meant to finish, and got the form wrong. What a guard refuses may take tools to mend. */
function botchedFinish(transcript: Transcript, reply: Entry<'model-reply'>): boolean {
  const result = callsOf(reply).length === 1 ? transcript.resultOf(reply, 0)?.data : undefined;
  return result?.name === 'finish' && !result.ok && result.error.code === 'model_output_invalid';
}

const doubtSchema = z
  .string()
  .nullable()
  .describe('null, unless you cannot tell what is right and a person must decide. Then say why.');

function answerFormat({ agent, transcript }: Turn, canFormat: boolean): Omit<WithoutTools, 'callsAsText'> {
  const results = ofKind(transcript.entries, 'call-result').map(({ data }) => data);
  const called = results.flatMap(({ name, ok, proposed, finished }) => (ok && !proposed && !finished ? [name] : []));
  // A basis is optional, so a model that cannot copy a quote is not left to spend its last attempt on one.
  const misquotes = ofKind(transcript.stretch, 'call-result').filter(({ data }) => data.misquoted).length;
  const sources =
    misquotes < Math.min(2, Math.max(1, agent.spec.limits.attempts - 1)) ? ['input', ...new Set(called)] : [];
  const schema = jsonSchemaOf(answerSchema(agent, sources));
  return {
    note: `Reply with nothing but one JSON object of this shape:\n${shapeOf(schema)}`,
    responseFormat: canFormat ? { type: 'json', name: 'answer', schema } : undefined,
  };
}

/** The arguments of `finish`, and then the doubt. Offered `escalate` beside `finish`, a small model takes it every time. */
function answerSchema(agent: Agent, sources: string[]): z.ZodType {
  return z.object({
    output: finishOutputSchema(agent) ?? z.string(),
    confidence: confidenceSchema,
    ...(sources.length > 0 && { basis: basisFrom(z.enum(sources)) }),
    doubt: doubtSchema,
  });
}

const NAMED: Record<RequestOption, RegExp> = {
  responseFormat:
    /response_?(?:format|schema|mime)|json[_ ](?:schema|mode|object)|structured output|output_(?:format|config)|text\.format|grammar/i,
  toolChoice: /tool[_ -]?choice|function[_ ]?calling[_ ]?(?:config|mode)/i,
  maxOutputTokens:
    /max(?:imum)?[_ ]?(?:new|output|completion)?[_ ]?tokens|in the (?:completion|output)|output tokens|tokens per minute/i,
};

/** Which of Belay's own options a failed request should go again without. */
export function refusedOptions(asking: Asking, { code, message }: Failure): RequestOption[] {
  const given = { ...asking, responseFormat: asking.withoutTools?.responseFormat };
  const sent = (Object.keys(NAMED) as RequestOption[]).filter((option) => given[option] !== undefined);
  const named = sent.filter((option) => NAMED[option].test(message));
  // Some providers count the cap towards the size of the request.
  if (code === 'context_overflow') return named.filter((option) => option === 'maxOutputTokens');
  if (code !== 'model_bad_request') return [];
  // One that minds the cap says so. The other two are also refused with no reason given.
  const isConstrained = sent.some((option) => option !== 'maxOutputTokens');
  return named.length === 0 && isConstrained ? ['responseFormat', 'toolChoice'] : named;
}
