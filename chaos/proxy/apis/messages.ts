// Anthropic's Messages API: its requests and its errors.
import { z } from 'zod';
import type { AssistantPart, PromptMessage } from '../../../src/models/model.ts';
import { asText } from '../../../src/values/json.ts';
import type { Api, Failure, ModelCall } from '../api.ts';
import { newId } from '../blocks.ts';
import { OVERFLOW, PROXY_ERROR } from '../errors.ts';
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
import { type ContentBlock, contentBlock, emptyReply, readReply } from './messages-reply.ts';

const contentSchema = z.union([z.string(), z.array(contentBlock)]);
const messageSchema = z.looseObject({ role: z.string(), content: contentSchema });
const offered = z.looseObject({
  name: z.string().nullish(),
  description: z.string().nullish(),
  input_schema: z.looseObject({}).nullish(),
});
const bodySchema = z.looseObject({
  model: z.string().nullish(),
  stream: z.boolean().nullish(),
  system: contentSchema.nullish(),
  messages: z.array(messageSchema),
  tools: z.array(offered).nullish(),
});
type Message = z.output<typeof messageSchema>;

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};
/** This API has no code for an overflow, so clients know it by these words. */
const TOO_LONG = 'prompt is too long: 200001 tokens > 200000 maximum';

export const messagesApi: Api = {
  ...{ name: 'messages', path: /\/messages\/?$/, readRequest, readReply, emptyReply },
  error(failure) {
    const id = newId('req_');
    return { body: { ...errorOf(failure), request_id: id }, headers: { 'request-id': id } };
  },
  errorEvents: (failure) => [errorOf(failure)],
};

function errorOf({ status, message, code }: Failure): object {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error');
  const error = { type, message: code === OVERFLOW ? TOO_LONG : message, ...(code === PROXY_ERROR && { code }) };
  return { type: 'error', error };
}

function readRequest(json: unknown): ModelCall | undefined {
  const { data: body } = bodySchema.safeParse(json);
  if (!body) return undefined;
  const { system } = body;
  const prompt = [...(system ? [{ role: 'system', content: system }] : []), ...body.messages].flatMap(toPrompt);
  const request = { prompt, tools: offeredTools(body.tools?.map((tool) => ({ ...tool, schema: tool.input_schema }))) };
  return {
    ...{ model: body.model ?? '', isStream: body.stream === true, request, ...placeOf(prompt) },
    bodyFor(sent) {
      if (sent === request) return undefined;
      const messages = asSent(sent.prompt, toMessages) as Message[];
      const first = messages[0]?.role === 'system' ? messages.shift() : undefined;
      return { ...body, system: first?.content, messages };
    },
  };
}

function toPrompt(message: Message): PromptMessage[] {
  const { role, content } = message;
  const blocks: ContentBlock[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  if (role === 'assistant')
    return [madeFrom([message], { role, content: blocks.map((block) => madeFrom([block], toPart(block))) })];
  if (role !== 'user') return [madeFrom([message], { role: 'system', content: textOf(content) })];

  // Tools' results come in the user's message, and are not the user's words. The provider joins the two again.
  const results = blocks.filter(({ type }) => type === 'tool_result');
  if (results.length === 0) return [madeFrom([message], { role, content: userParts(content) })];
  const rest = blocks.filter((block) => !results.includes(block));
  const parts = results.map((block) => madeFrom([block], toolResult(block.tool_use_id ?? '', block.content)));
  return [
    madeFrom([{ ...message, content: results }], { role: 'tool', content: parts }),
    ...(rest.length > 0 ? [madeFrom([{ ...message, content: rest }], { role, content: userParts(rest) })] : []),
  ];
}

function toPart({ type, text = '', id = '', name = '', input }: ContentBlock): AssistantPart {
  if (type === 'text') return { type, text };
  return type === 'tool_use' ? toolCall(id, name, input) : otherPart();
}

function toMessages({ role, content }: PromptMessage): object[] {
  switch (role) {
    case 'system':
      return [{ role, content }];
    case 'user':
      return [{ role, content: asSent(content, (part) => [part]) }];
    case 'assistant':
      return [{ role, content: asSent(content, toBlocks) }];
    case 'tool': {
      const results = asSent(content, ({ toolCallId, output }) => [
        { type: 'tool_result', tool_use_id: toolCallId, content: asText(output.value) },
      ]);
      return [{ role: 'user', content: results }];
    }
  }
}

function toBlocks(part: AssistantPart): object[] {
  if (part.type !== 'tool-call') return part.type === 'text' ? [{ type: 'text', text: part.text }] : [];
  return [{ type: 'tool_use', id: part.toolCallId, name: part.toolName, input: part.input }];
}
