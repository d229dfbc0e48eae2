// The real clients of the three APIs. Each asks for the second turn of one conversation, and says what it made of the reply.

import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import Anthropic from '@anthropic-ai/sdk';
import { MessageStream } from '@anthropic-ai/sdk/lib/MessageStream';
import OpenAI from 'openai';
import { expect } from 'vitest';
import { parseJson } from '../../src/values/json.ts';

export const apiKey = 'key-of-the-caller';
export const openaiAt = (baseURL: string) => new OpenAI({ baseURL, apiKey, maxRetries: 0 });
export const anthropicAt = (url: string) =>
  new Anthropic({ baseURL: new URL(url).origin, apiKey, authToken: null, maxRetries: 0, openTelemetry: false });

export const SCHEMA = { type: 'object', properties: { reason: { enum: ['late', 'broken'] } }, required: ['orderId'] };
const NAMES = ['refund', 'cancel'];
const EARLIER = { id: 'call_0', name: 'getOrder', input: { orderId: 'A16' }, result: '{"total":90}' };
const FINISH = {
  ...{ end_turn: 'stop', tool_use: 'tool-calls', max_tokens: 'length', refusal: 'content-filter' },
  ...{ tool_calls: 'tool-calls', content_filter: 'content-filter', max_output_tokens: 'length' },
};

async function chat(url, { words, stream, hasTools }) {
  const { id, name, input, result } = EARLIER;
  const body = {
    model: 'm',
    tools: hasTools
      ? NAMES.map((tool) => ({ type: 'function', function: { name: tool, parameters: SCHEMA } }))
      : undefined,
    messages: [
      { role: 'user', content: words },
      {
        role: 'assistant',
        tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
      },
      { role: 'tool', tool_call_id: id, content: result },
    ],
  };
  const { completions } = openaiAt(url).chat;
  const raw = await (stream ? completions.stream(body).finalChatCompletion() : completions.create(body));
  const [{ message, finish_reason }] = raw.choices;
  const calls = (message.tool_calls ?? []).map((call) => [call.function.name, call.function.arguments]);
  const finish = FINISH[finish_reason] ?? finish_reason;
  return {
    raw,
    text: message.content ?? '',
    calls,
    finish,
    tokens: [raw.usage?.prompt_tokens, raw.usage?.completion_tokens],
  };
}

export const functionTools = NAMES.map((name) => ({ type: 'function', name, parameters: SCHEMA }));

async function responses(url, { words, stream, hasTools }) {
  const { id: call_id, name, input, result } = EARLIER;
  const body = {
    model: 'm',
    tools: hasTools ? functionTools : undefined,
    input: [
      { role: 'user', content: words },
      { type: 'function_call', call_id, name, arguments: JSON.stringify(input) },
      { type: 'function_call_output', call_id, output: result },
    ],
  };
  const events = [];
  const api = openaiAt(url).responses;
  const raw = await (stream
    ? api
        .stream(body)
        .on('event', (event) => events.push(event))
        .finalResponse()
    : api.create(body));
  const calls = raw.output.filter(({ type }) => type === 'function_call').map((call) => [call.name, call.arguments]);
  const text = raw.output.flatMap(({ content = [] }) => content.map((part) => part.text ?? '')).join('');
  if (stream) {
    const joined = (kind) => events.map(({ type, delta }) => (type === `response.${kind}.delta` ? delta : '')).join('');
    expect([joined('output_text'), joined('function_call_arguments')]).toEqual([text, calls[0]?.[1] ?? '']);
    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    expect(events.at(-1).type).toBe(`response.${raw.status}`);
  }
  const finish = FINISH[raw.incomplete_details?.reason] ?? (calls.length > 0 ? 'tool-calls' : 'stop');
  return { raw, text, calls, finish, tokens: [raw.usage.input_tokens, raw.usage.output_tokens] };
}

async function messages(url, { words, stream, hasTools }) {
  const { id, name, input, result } = EARLIER;
  let raw = await anthropicAt(url).messages.create({
    ...{ model: 'm', max_tokens: 99, stream },
    tools: hasTools ? NAMES.map((tool) => ({ name: tool, input_schema: SCHEMA })) : undefined,
    messages: [
      { role: 'user', content: words },
      { role: 'assistant', content: [{ type: 'tool_use', id, name, input }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: result }] },
    ],
  });
  let streamed;
  if (stream) {
    const events = [];
    for await (const event of raw) events.push(event);
    const call = events.find((event) => event.content_block?.type === 'tool_use');
    const own = events.filter(({ index, delta }) => call && index === call.index && delta);
    streamed = own.map(({ delta }) => delta.partial_json).join('');
    // The SDK mends some broken arguments and throws on others, so it is not given those.
    const lines = events
      .filter((event) => parseJson(streamed) || !own.includes(event))
      .map((event) => `${JSON.stringify(event)}\n`);
    raw = await MessageStream.fromReadableStream(new Blob(lines).stream()).finalMessage();
  }
  const calls = raw.content
    .filter(({ type }) => type === 'tool_use')
    .map((call) => [call.name, streamed ?? JSON.stringify(call.input)]);
  const text = raw.content.map((block) => block.text ?? '').join('');
  return {
    raw,
    text,
    calls,
    finish: FINISH[raw.stop_reason],
    tokens: [raw.usage.input_tokens, raw.usage.output_tokens],
  };
}

/** Its provider packages check each reply and event against a schema. */
const aiSdk =
  (modelAt) =>
  async (baseURL, { words, stream, hasTools }) => {
    const call = { toolCallId: EARLIER.id, toolName: EARLIER.name };
    const options = {
      maxOutputTokens: 99,
      tools: hasTools ? NAMES.map((name) => ({ type: 'function', name, inputSchema: SCHEMA })) : undefined,
      prompt: [
        { role: 'user', content: [{ type: 'text', text: words }] },
        { role: 'assistant', content: [{ type: 'tool-call', ...call, input: EARLIER.input }] },
        { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'text', value: EARLIER.result } }] },
      ],
    };
    const model = modelAt({ baseURL, apiKey });
    const parts = [];
    if (stream) for await (const part of (await model.doStream(options)).stream) parts.push(part);
    else await model.doGenerate(options).then((reply) => parts.push(...reply.content, { ...reply, type: 'finish' }));
    const of = (...types) => parts.filter(({ type }) => types.includes(type));
    for (const { error } of of('error')) throw error;
    const [{ finishReason, usage }] = of('finish');
    return {
      text: of('text', 'text-delta')
        .map((part) => part.text ?? part.delta)
        .join(''),
      calls: of('tool-call').flatMap((part) => (part.providerExecuted ? [] : [[part.toolName, part.input]])),
      finish: finishReason.unified,
      tokens: [usage.inputTokens.total, usage.outputTokens.total],
    };
  };

export const OFFICIAL = { chat, responses, messages };

export const CLIENTS = [
  { client: 'openai', api: 'chat', ask: chat },
  { client: 'openai', api: 'responses', ask: responses },
  { client: '@anthropic-ai/sdk', api: 'messages', ask: messages },
  { client: '@ai-sdk/openai', api: 'chat', ask: aiSdk((settings) => createOpenAI(settings).chat('m')) },
  { client: '@ai-sdk/openai', api: 'responses', ask: aiSdk((settings) => createOpenAI(settings).responses('m')) },
  { client: '@ai-sdk/anthropic', api: 'messages', ask: aiSdk((settings) => createAnthropic(settings)('m')) },
];
