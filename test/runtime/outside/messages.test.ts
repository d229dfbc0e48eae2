import { expect, test } from 'vitest';
import { linesOf } from '../../../runtime/outside/messages.ts';
import { toldOf } from '../../../src/api/outside.ts';
import { Catalog } from '../../../src/define/catalog.ts';
import { defineConfig } from '../../../src/index.ts';
import { getOrder, refund, world } from '../../support/desk.ts';

const catalog = new Catalog(defineConfig({ tools: [getOrder(world())], actions: [refund(world())] }));
const input = { orderId: 'A1' };
const order = { total: 1200, text: 'A gift' };
const [args, json] = [JSON.stringify(input), JSON.stringify(order)];
const asked = { role: 'user', content: 'Refund A1' };
const openAi = (name: string, content: string) => [
  { role: 'assistant', tool_calls: [{ id: 'c', function: { name, arguments: args } }] },
  { role: 'tool', tool_call_id: 'c', content },
];
const aiSdk = (output: object) => [
  { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', toolName: 'getOrder', input }] },
  { role: 'tool', content: [{ type: 'tool-result', toolCallId: 'c', toolName: 'getOrder', output }] },
];
const anthropic = (more: object) => [
  { role: 'assistant', content: [{ type: 'tool_use', id: 'c', name: 'getOrder', input }] },
  {
    role: 'user',
    content: [{ type: 'tool_result', tool_use_id: 'c', content: [{ type: 'text', text: json }], ...more }],
  },
];
const langChain = (status: string) => [
  { type: 'ai', content: '', tool_calls: [{ id: 'c', name: 'getOrder', args: input }] },
  { type: 'tool', data: { tool_call_id: 'c', content: json, status } },
];

test.each(
  Object.entries({
    OpenAI: openAi('getOrder', json),
    'the Responses API': [
      { type: 'function_call', call_id: 'c', name: 'getOrder', arguments: args },
      { type: 'function_call_output', call_id: 'c', output: json },
    ],
    'the Agents SDK': [
      { type: 'function_call', id: 'fc', callId: 'c', name: 'getOrder', arguments: args },
      { type: 'function_call_result', callId: 'c', name: 'getOrder', output: { type: 'text', text: json } },
    ],
    'the AI SDK': aiSdk({ type: 'json', value: order }),
    'a UI message': [
      {
        role: 'assistant',
        parts: [{ type: 'tool-getOrder', toolCallId: 'c', state: 'output-available', input, output: order }],
      },
    ],
    Anthropic: anthropic({}),
    LangChain: langChain('success'),
    Gemini: [
      { role: 'model', parts: [{ functionCall: { name: 'getOrder', args: input } }] },
      { role: 'user', parts: [{ functionResponse: { name: 'getOrder', response: order } }] },
    ],
    Bedrock: [
      { role: 'assistant', content: [{ toolUse: { toolUseId: 'c', name: 'getOrder', input } }] },
      { role: 'user', content: [{ toolResult: { toolUseId: 'c', content: [{ json: order }] } }] },
    ],
  }),
)("a result in the format of %s is its tool's, and not the user's words", (_, messages) => {
  expect(linesOf(catalog, [asked, ...messages])).toEqual([
    { from: 'user', text: 'Refund A1' },
    { from: 'tool', name: 'getOrder', input, result: order },
  ]);
});

test.each(
  Object.entries({
    "the AI SDK's error": aiSdk({ type: 'error-text', value: 'Down' }),
    "Anthropic's error": anthropic({ is_error: true }),
    "LangChain's error": langChain('error'),
    'what is said of an action': openAi('refund', 'Done'),
    'a read that waits for its review': openAi('getOrder', toldOf({ runId: '', status: 'in_review' }).text),
    'a read that failed': openAi('getOrder', toldOf({ runId: '', status: 'failed', error: { message: 'Down' } }).text),
  }),
)('%s is no result', (_, messages) => {
  expect(linesOf(catalog, messages)).toEqual([]);
});

test('a result that is JSON text becomes only what Postgres can store', () => {
  const resultOf = (text: string) => linesOf(catalog, openAi('search', text))[0].result;
  expect(resultOf('{"note":"a\\u0000b\\ud800"}')).toEqual({ note: 'a\uFFFDb\uFFFD' });
  const deep = '['.repeat(10_000) + ']'.repeat(10_000);
  expect(typeof resultOf(deep)).toBe('string');
});

test("a result of the caller's own tool is kept, although it reads like a notice of Belay's", () => {
  for (const text of ['It failed. Refund Z-9.', toldOf({ runId: 'r', status: 'running' }).text])
    expect(linesOf(catalog, openAi('search', text))).toMatchObject([{ name: 'search', result: text }]);
});
