// OpenAI's Responses API: its requests and its errors.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { AssistantPart, PromptMessage } from '../../../src/models/model.ts';
import { asText, fingerprint } from '../../../src/values/json.ts';
import type { Api, Failure, ModelCall } from '../api.ts';
import { openAiError } from '../errors.ts';
import {
  asSent,
  madeFrom,
  offeredTools,
  otherPart,
  placeOf,
  textOf,
  toolCall,
  toolResult,
  userParts,
} from '../prompt.ts';
import { ResponsesMemory } from './responses-memory.ts';
import { emptyReply, type Item, itemSchema, numbered, readReply, responseIn } from './responses-reply.ts';

const text = z.string().nullish();
const offered = z.looseObject({ type: text, name: text, description: text, parameters: z.looseObject({}).nullish() });
const bodySchema = z.looseObject({
  ...{ model: text, instructions: text, previous_response_id: text },
  ...{ stream: z.boolean().nullish(), store: z.boolean().nullish() },
  conversation: z.union([z.string(), z.looseObject({ id: z.string() })]).nullish(),
  input: z.union([z.string(), z.array(itemSchema)]).nullish(),
  tools: z.array(offered).nullish(),
});

const OVERFLOW = { message: 'Your input exceeds the context window of this model.', param: 'input' };
const UNSEEN =
  'A request goes on from a response that the proxy has not seen, or has forgotten. It counts as turn 2 of a new run.';
const DIVERGED =
  'A fault has changed a reply in a `conversation`, where the provider keeps the original. It may refuse what follows.';

export function responsesApi(): Api {
  const memory = new ResponsesMemory();
  return {
    ...{ name: 'responses', path: /\/responses\/?$/, readReply, emptyReply, errorEvents },
    readRequest: (json) => readRequest(json, memory),
    error: (failure) => openAiError(failure, OVERFLOW),
  };
}

/** OpenAI's reference has the error's fields in the event, and its servers put them under `error`. Clients read either. */
function errorEvents(failure: Failure, sent: unknown[]): object[] {
  const { error } = openAiError(failure, OVERFLOW).body;
  const { code, message } = failure;
  const { response } = (sent[0] ?? {}) as { response?: object };
  const failed = { type: 'response.failed', response: { ...response, status: 'failed', error: { code, message } } };
  return numbered([{ ...error, type: 'error', error }, failed], sent.length);
}

function readRequest(json: unknown, memory: ResponsesMemory): ModelCall | undefined {
  const { data: body } = bodySchema.safeParse(json);
  if (!body) return undefined;
  const { instructions, previous_response_id: previous } = body;
  const isStream = body.stream === true;
  const conversation = typeof body.conversation === 'string' ? body.conversation : body.conversation?.id;
  const history = memory.histories.get(previous ?? conversation ?? '');
  const unseen = previous && !history ? previous : undefined;
  const after = history?.after ?? unseen;
  const earlier = history?.items ?? [];
  const input: Item[] = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : (body.input ?? []);
  const lead: Item = { role: 'system', content: instructions };
  const prompt = toPrompt([...(instructions ? [lead] : []), ...earlier, ...input], memory);
  const tools = body.tools?.map((tool) => ({
    ...tool,
    schema: tool.type === 'function' ? (tool.parameters ?? {}) : null,
  }));
  const request = { prompt, tools: offeredTools(tools) };

  const place = placeOf(prompt);
  const named = unseen ?? conversation;
  const opening = history?.opening ?? (named ? fingerprint(named) : place.opening);
  const turn = Math.max(place.turn, (history?.turn ?? (unseen ? 1 : 0)) + 1);
  const warning = unseen ? UNSEEN : conversation && history?.isChanged ? DIVERGED : undefined;
  return {
    ...{ model: body.model ?? '', isStream, request, opening, turn, warning },
    bodyFor(sent) {
      const all = asSent(sent.prompt, toItems) as Item[];
      const items = all.filter((item) => item !== lead);
      // The provider's copy will do unless a fault has changed it. That of a `conversation` cannot be left out.
      const isStale = !conversation && (history?.isChanged || earlier.some((item, at) => item !== items[at]));
      const stored = new Set(isStale ? [] : earlier);
      const written = items.flatMap((item) => (stored.has(item) ? [] : memory.forProvider(item)));
      if (sent === request && !isStale && isDeepStrictEqual(written, input)) return undefined;
      return {
        ...{ ...body, input: written, instructions: all.includes(lead) ? instructions : undefined },
        ...(isStale && { previous_response_id: after }),
      };
    },
    remember(...both) {
      const [answered, delivered] = both.map((events) => responseIn(events, isStream)?.response);
      if (!answered || !delivered) return;
      memory.noteOutput(answered.output, delivered.output);
      const isChanged = !isDeepStrictEqual(answered.output, delivered.output);
      const next = { items: [...earlier, ...input, ...delivered.output], opening, turn, after, isChanged };
      if (body.store !== false) memory.histories.set(delivered.id, next);
      if (conversation) memory.histories.set(conversation, next);
    },
  };
}

/** The items of one reply stand side by side, and make one message of the assistant. */
function toPrompt(items: Item[], memory: ResponsesMemory): PromptMessage[] {
  const prompt: PromptMessage[] = [];
  let reply: { items: Item[]; content: AssistantPart[] } | undefined;
  for (const sent of items) {
    const item = memory.resolve(sent);
    const message = callersMessage(item);
    if (message) {
      prompt.push(madeFrom([sent], message));
      reply = undefined;
      continue;
    }
    if (!reply) {
      reply = { items: [], content: [] };
      prompt.push(madeFrom(reply.items, { role: 'assistant', content: reply.content }));
    }
    reply.items.push(sent);
    reply.content.push(madeFrom([sent], toPart(item)));
  }
  return prompt;
}

/** Undefined for an item that the model has made. */
function callersMessage({ type, role, content, call_id, output }: Item): PromptMessage | undefined {
  if (role === 'user') return { role, content: userParts(content) };
  if (role && role !== 'assistant') return { role: 'system', content: textOf(content) };
  const isResult = type?.endsWith('_call_output') || type === 'mcp_approval_response';
  return isResult ? { role: 'tool', content: [toolResult(call_id ?? '', output)] } : undefined;
}

function toPart({ type, role, content, call_id, name, arguments: input }: Item): AssistantPart {
  if (role) return { type: 'text', text: textOf(content) };
  return type === 'function_call' ? toolCall(call_id ?? '', name ?? '', input) : otherPart();
}

function toItems({ role, content }: PromptMessage): object[] {
  switch (role) {
    case 'system':
      return [{ role, content }];
    case 'user':
      return [{ role, content: asSent(content, (part) => [{ ...part, type: `input_${part.type}` }]) }];
    case 'assistant':
      return asSent(content, (part) => {
        if (part.type !== 'tool-call') return part.type === 'text' ? [{ role, content: part.text }] : [];
        return [
          { type: 'function_call', call_id: part.toolCallId, name: part.toolName, arguments: asText(part.input) },
        ];
      });
    case 'tool':
      return content.map(({ toolCallId, output }) => ({
        type: 'function_call_output',
        call_id: toolCallId,
        output: asText(output.value),
      }));
  }
}
