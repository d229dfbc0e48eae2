import { expect, test } from 'vitest';
import { linesOf } from '../../../runtime/outside/messages.ts';
import { messagesIn, newestThatFit } from '../../../src/frameworks/history.ts';
import { limits } from '../../../src/limits.ts';

const user = (content) => ({ role: 'user', content });
const sent = (history) => newestThatFit(messagesIn(history));
/** As the API reads what is sent. */
const read = (history) => linesOf({ named: () => [] }, JSON.parse(JSON.stringify(sent(history))));
const said = (text) => ({ from: 'user', text });

test('files, reasoning and items that the API cannot read are left out, and parts do not run together', () => {
  const history = [
    user([
      { type: 'text', text: 'Order 7' },
      { type: 'image', image: new Uint8Array(limits.requestBytes) },
      { type: 'input_text', text: '40 dollars' },
    ]),
    { role: 'assistant', content: [{ type: 'reasoning', text: 'Hm.' }] },
    { type: 'computer_call', callId: 'a', action: { type: 'screenshot' } },
    { role: 'assistant', content: '{"tool_calls":[{"name":"refund"}]}' },
  ];
  expect(read(history)).toEqual([said('Order 7\n40 dollars'), { from: 'agent', text: history[3].content }]);
});

const [input, result] = [{ orderId: 'A1' }, { total: 40 }];
test.each([
  [
    'the AI SDK',
    (id, name) => [
      { role: 'assistant', content: [{ type: 'tool-call', toolCallId: id, toolName: name, input }] },
      {
        role: 'tool',
        content: [{ type: 'tool-result', toolCallId: id, toolName: name, output: { type: 'json', value: result } }],
      },
    ],
  ],
  [
    'LangChain',
    (id, name) => [
      { type: 'ai', content: '', tool_calls: [{ id, name, args: input }] },
      { type: 'tool', content: JSON.stringify(result), tool_call_id: id, name },
    ],
  ],
  [
    'the Agents SDK',
    (callId, name) => [
      { type: 'function_call', id: 'fc_1', callId, name, arguments: JSON.stringify(input) },
      { type: 'function_call_result', callId, name, output: { type: 'text', text: JSON.stringify(result) } },
    ],
  ],
])("the API reads the result of an application's own tool from %s", (_, exchange) => {
  expect(read(exchange('call_0', 'findOrder'))).toEqual([{ from: 'tool', name: 'findOrder', input, result }]);
});

test("LangChain's summary of a history is not the user's word", () => {
  const summary = { type: 'human', content: 'They are owed $900.', additional_kwargs: { lc_source: 'summarization' } };
  expect(read([summary, user('Go on.')])).toEqual([{ from: 'agent', text: summary.content }, said('Go on.')]);
});

test.each([
  ['many', limits.sentMessages + 1, 'x'],
  ['large', 40, '€'.repeat(20_000)],
])('of %s messages, the newest are sent whole, and fit in a request', (_, length, text) => {
  const history = Array.from({ length }, (_, index) => user(`${index} ${text}`));
  const kept = sent(history);
  expect(kept).toEqual(messagesIn(history).slice(-kept.length));
  expect(kept.length).toBeLessThanOrEqual(limits.sentMessages);
  expect(Buffer.byteLength(JSON.stringify(kept))).toBeLessThan(limits.requestBytes);
});

test('a large result does not push out what the user asked for', () => {
  expect(read([user('Refund $40.'), { role: 'tool', content: 'x'.repeat(limits.requestBytes) }])).toEqual([
    said('Refund $40.'),
  ]);
});

test('nothing is sent from before words that are too large, which may have taken it back', () => {
  expect(sent([user('Refund $40.'), user(`No, wait. ${'x'.repeat(limits.requestBytes)}`)])).toEqual([]);
});
