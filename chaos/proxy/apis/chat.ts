// OpenAI's Chat Completions API, which many other servers speak too: its requests and its errors.
import { z } from 'zod';
import type { PromptMessage } from '../../../src/models/model.ts';
import { asText } from '../../../src/values/json.ts';
import { textIn } from '../../faults/replies.ts';
import type { Api, ModelCall } from '../api.ts';
import { openAiError } from '../errors.ts';
import { DONE } from '../events.ts';
import { asSent, madeFrom, offeredTools, placeOf, textOf, toolCall, toolResult, userParts } from '../prompt.ts';
import { emptyReply, functionCall, readReply } from './chat-reply.ts';

const call = z.looseObject({
  id: z.string().optional(),
  function: z.looseObject({ name: z.string(), arguments: z.string() }).optional(),
});
const messageSchema = z.looseObject({
  role: z.string(),
  content: z.union([z.string(), z.array(z.looseObject({}))]).nullish(),
  tool_calls: z.array(call).nullish(),
  tool_call_id: z.string().nullish(),
});
const offered = z.looseObject({
  name: z.string(),
  description: z.string().nullish(),
  parameters: z.looseObject({}).nullish(),
});
const bodySchema = z.looseObject({
  model: z.string().nullish(),
  stream: z.boolean().nullish(),
  messages: z.array(messageSchema),
  tools: z.array(z.looseObject({ function: offered.optional() })).nullish(),
});

const OVERFLOW = {
  message: 'Input tokens exceed the configured limit of 128000 tokens. Your messages resulted in 128001 tokens.',
  param: 'messages',
};

export const chatApi: Api = {
  ...{ name: 'chat', path: /\/chat\/completions\/?$/, streamEnd: DONE, readRequest, readReply, emptyReply },
  error: (failure) => openAiError(failure, OVERFLOW),
  errorEvents: (failure) => [openAiError(failure, OVERFLOW).body],
};

function readRequest(json: unknown): ModelCall | undefined {
  const { data: body } = bodySchema.safeParse(json);
  if (!body) return undefined;
  const prompt = body.messages.map((message) => madeFrom([message], toPrompt(message)));
  const tools = body.tools?.map(({ function: tool }) => ({ ...tool, schema: tool?.parameters ?? {} }));
  const request = { prompt, tools: offeredTools(tools) };
  return {
    ...{ model: body.model ?? '', isStream: body.stream === true, request, ...placeOf(prompt) },
    bodyFor: (sent) => (sent === request ? undefined : { ...body, messages: asSent(sent.prompt, toMessages) }),
  };
}

function toPrompt({ role, content, tool_calls, tool_call_id }: z.output<typeof messageSchema>): PromptMessage {
  if (role === 'user') return { role, content: userParts(content) };
  if (role === 'tool') return { role, content: [toolResult(tool_call_id ?? '', content)] };
  const text = textOf(content);
  if (role !== 'assistant') return { role: 'system', content: text };
  const calls = (tool_calls ?? []).flatMap(({ id = '', function: called }) =>
    called ? [toolCall(id, called.name, called.arguments)] : [],
  );
  return { role, content: [...(text ? [{ type: 'text' as const, text }] : []), ...calls] };
}

function toMessages({ role, content }: PromptMessage): object[] {
  switch (role) {
    case 'system':
      return [{ role, content }];
    case 'user':
      return [{ role, content: asSent(content, (part) => [part]) }];
    case 'assistant': {
      const calls = content.flatMap((part) =>
        part.type === 'tool-call' ? [functionCall(part.toolCallId, part.toolName, asText(part.input))] : [],
      );
      return [{ role, content: textIn(content), ...(calls.length > 0 && { tool_calls: calls }) }];
    }
    case 'tool':
      return content.map(({ toolCallId, output }) => ({
        role,
        tool_call_id: toolCallId,
        content: asText(output.value),
      }));
  }
}
