import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { Refused } from '../../../src/index.ts';
import { amounts, desk, getOrder, lastResult, refund, resultsIn, world } from '../../support/desk.ts';
import { latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const lookUp = (orderId: string, id?: string) => ({ call: 'getOrder', input: { orderId }, id });
const order = z.object({ orderId: z.string(), total: z.number() });

async function runDesk(options: Parameters<typeof desk>[0], input?: unknown) {
  const { config, model } = desk(options);
  await stage.deploy(config);
  return { model, run: await stage.run(input) };
}

async function escalation(run: { id: string }) {
  const review = await stage.review(run.id);
  expect(review.kind).toBe('escalation');
  return review.reasons[0];
}

test('an error body with status 200 is a failed call, and the model never sees the body', async () => {
  const tools = [getOrder(world(), { outputSchema: order, execute: () => ({ error: 'token_expired_9f3' }) })];
  const { model } = await runDesk({ tools, script: [lookUp('A1'), 'I could not look it up.'] });
  expect(lastResult(model)).toEqual({ type: 'error-text', value: expect.stringContaining('The call failed') });
  expect(JSON.stringify(model.requests)).not.toContain('token_expired_9f3');
});

test('a schema with no required field does not turn an error into an empty result', async () => {
  const outputSchema = z.object({ orders: z.array(order).default([]) });
  const tools = [getOrder(world(), { outputSchema, execute: () => ({ error: 'invalid_token' }) })];
  const { model } = await runDesk({ tools, script: [lookUp('A1'), 'I could not look it up.'] });
  expect(lastResult(model)).toEqual({ type: 'error-text', value: expect.stringContaining('has "error"') });
});

test('a renamed field gives a classified error that names it, and no second call', async () => {
  const calls: unknown[] = [];
  const execute = (input: unknown) => calls.push(input) && { orderId: 'A1', grandTotal: 5 };
  const { run } = await runDesk({
    tools: [getOrder(world(), { outputSchema: order, execute })],
    script: [lookUp('A1'), 'Sorry.'],
  });
  expect(calls).toEqual([{ orderId: 'A1' }]);
  expect((await stage.trace(run.id, 'call-result'))[0].data.error).toEqual({
    code: 'result_invalid',
    class: 'environment',
    message: expect.stringContaining('total: Invalid input'),
    fix: expect.stringContaining('outputSchema'),
  });
});

test.each([
  [
    'cut off at the token limit',
    { calls: [{ call: 'refund', input: '{"orderId":"A1","amount":12' }], finishReason: 'length' },
    'cut off',
  ],
  [
    'whole, in a reply that was cut off',
    { calls: [{ call: 'refund', input: { orderId: 'A1', amount: 12 } }], finishReason: 'length' },
    'cut off',
  ],
  ['cut off with no sign of it', { call: 'refund', input: '{"orderId":"A1","amount":12' }, 'not a JSON object'],
  ['empty', { call: 'refund', input: '' }, 'not a JSON object'],
  ['of the wrong type', { call: 'refund', input: { orderId: 'A1', amount: '12 or so' } }, 'amount'],
  ['nested too deep', { call: 'refund', input: `{"orderId":${'['.repeat(5000)}${']'.repeat(5000)}}` }, 'nested'],
  ['for a tool that is not there', { call: 'refnud', input: { orderId: 'A1', amount: 12 } }, 'Did you mean "refund"'],
])('arguments that are %s run nothing, and the model is asked again', async (_, bad, told) => {
  const shop = world();
  const { model, run } = await runDesk({
    tools: [refund(shop)],
    script: [bad, { call: 'refund', input: { orderId: 'A1', amount: 1200 } }, 'Done.'],
  });
  expect(resultsIn(model.requests[1])).toMatchObject([
    { output: { type: 'error-text', value: expect.stringContaining(told) } },
  ]);
  expect(run.status).toBe('completed');
  expect(amounts(shop)).toEqual([1200]);
});

test('bad output goes back three times, then to the fallback, then to a person', async () => {
  const fallback = scriptedModel(() => '');
  const { model, run } = await runDesk({ script: () => ({ call: 'nothing' }), fallback });
  expect([model.requests.length, fallback.requests.length]).toEqual([3, 3]);
  expect(await escalation(run)).toMatchObject({
    code: 'model_output_invalid',
    message: expect.stringContaining('empty'),
  });
});

test('a good reply forgives the bad ones before it', async () => {
  const script = (_: unknown, turn: number) =>
    turn === 9 ? 'Done.' : turn % 3 === 2 ? lookUp(`A${turn}`) : { call: 'nothing' };
  expect((await runDesk({ tools: [getOrder(world())], script })).run.status).toBe('completed');
});

test('every call gets exactly one result, also when ids are empty or repeat', async () => {
  const script = [{ calls: [lookUp('A', ''), lookUp('B', 'x'), lookUp('C', 'x')] }, lookUp('D', 'x'), 'Done.'];
  const { model } = await runDesk({ tools: [getOrder(world())], script });
  const calls = model.requests[2].prompt.flatMap(({ role, content }) => (role === 'assistant' ? content : []));
  const results = resultsIn(model.requests[2]);
  expect(new Set(calls.map(({ toolCallId }) => toolCallId).filter(Boolean)).size).toBe(4);
  expect(results.map(({ toolCallId, output }) => [toolCallId, output.value.orderId])).toEqual(
    calls.map(({ toolCallId, input }) => [toolCallId, input.orderId]),
  );
});

test('identical calls in one turn are one write', async () => {
  const shop = world();
  const calls = ['{"orderId":"A1","amount":5}', '{"amount":5,"orderId":"A1"}'].map((input) => ({
    call: 'refund',
    input,
  }));
  const { model } = await runDesk({ tools: [refund(shop)], script: [{ calls }, 'Done.'] });
  expect(amounts(shop)).toEqual([5]);
  expect(resultsIn(model.requests[1])).toHaveLength(2);
});

test('the reads of one turn run side by side', async () => {
  const second = latch();
  const execute = ({ orderId }) => (orderId === 'first' ? second.opened : second.open());
  const script = [{ calls: [lookUp('first'), lookUp('second')] }, 'Done.'];
  const { model } = await runDesk({ tools: [getOrder(world(), { execute })], script });
  expect(resultsIn(model.requests[1]).map(({ output }) => output.type)).toEqual(['json', 'json']);
});

test.each([
  ['hangs', () => new Promise(() => {}), 'call_timeout', 1],
  ['refuses', () => Promise.reject(new Refused('No such order')), 'refused', 1],
  ['keeps throwing', () => Promise.reject(new Error('ECONNRESET')), 'call_failed', 3],
  ['throws nothing at all', () => Promise.reject(undefined), 'call_failed', 3],
  ['returns too much', () => 'x'.repeat(9_000_000), 'too_large', 1],
  ['returns a cycle', () => ((value) => Object.assign(value, { value }))({}), 'result_invalid', 1],
])('a tool that %s is a failed call', async (_, behave, code, attempts) => {
  let calls = 0;
  const tools = [
    getOrder(world(), { timeout: code === 'call_timeout' ? '50ms' : '30s', execute: () => ++calls && behave() }),
  ];
  const { model } = await runDesk({ tools, script: [lookUp('A1'), 'Sorry.'] });
  expect(lastResult(model)).toEqual({ type: 'error-text', value: expect.stringContaining(code) });
  expect(calls).toBe(attempts);
});

describe('loops', () => {
  const counting = (execute) => {
    const calls: unknown[] = [];
    return { calls, tool: getOrder(world(), { execute: (input) => execute(calls.push(input)) }) };
  };

  test('a poll whose result changes is no loop', async () => {
    const { calls, tool } = counting((times) => ({ percent: times * 10 }));
    const { run } = await runDesk({ tools: [tool], script: (_, turn) => (turn < 8 ? lookUp('A1') : 'It is ready.') });
    expect([run.output, calls.length]).toEqual(['It is ready.', 8]);
  });

  test('a read that follows a write is no loop, though its result is the same', async () => {
    const shop = world();
    const pays = [1, 2, 3, 4].flatMap((amount) => [{ call: 'refund', input: { orderId: 'A1', amount } }, lookUp('A1')]);
    const { run, model } = await runDesk({ tools: [getOrder(shop), refund(shop)], script: [...pays, 'Done.'] });
    expect(run.output).toBe('Done.');
    expect(lastResult(model).type).toBe('json');
  });

  test('an agent that repeats a read is told so, and answers in a turn without tools', async () => {
    const { calls, tool } = counting(() => ({ status: 'late' }));
    const { run, model } = await runDesk({
      tools: [tool],
      script: ({ tools }) => (tools ? lookUp('A1') : 'It is late.'),
    });
    expect([run.output, calls.length]).toEqual(['It is late.', 3]);
    const { prompt } = model.requests.at(-1);
    expect(prompt.map(({ role }) => role)).toEqual(['system', 'user']);
    const told = prompt[1].content.map(({ text }) => text).join('');
    expect(told).toContain('getOrder({"orderId":"A1"}) returned {"status":"late"}');
    expect(told).toContain('3 times with the same result');
  });

  test('a write that is called in that turn is not made', async () => {
    const shop = world();
    const script = [
      ...Array(4).fill(lookUp('A1')),
      { call: 'refund', input: { orderId: 'A1', amount: 5 } },
      'It is late.',
    ];
    const { run } = await runDesk({ tools: [counting(() => 'late').tool, refund(shop)], script });
    expect([run.output, shop.refunds]).toEqual(['It is late.', []]);
  });

  test('a list of scripted replies keeps its place in that turn', async () => {
    const script = [...Array(4).fill(lookUp('A1')), 'It is late.'];
    expect((await runDesk({ tools: [counting(() => 'late').tool], script })).run.output).toBe('It is late.');
  });

  test('an agent with a typed answer gives it in that turn', async () => {
    const answer = JSON.stringify({
      output: { orderId: 'A1', total: 5 },
      confidence: 1,
      basis: [{ source: 'getOrder', quote: 'late' }],
    });
    const script = ({ responseFormat }) => (responseFormat ? answer : lookUp('A1'));
    const { run } = await runDesk({ tools: [counting(() => 'late').tool], outputSchema: order, script });
    expect(run.output).toEqual({ orderId: 'A1', total: 5 });
  });

  test('one that is stuck again goes to a person, who can set it on another course', async () => {
    const { calls, tool } = counting(() => 'late');
    const script = ({ prompt }) =>
      JSON.stringify(prompt.at(-1)).includes('Tell them it is late') ? 'It is late.' : lookUp('A1');
    const { run, model } = await runDesk({ tools: [tool], script });
    expect(await escalation(run)).toMatchObject({ code: 'loop_detected' });
    expect([calls.length, model.requests.length]).toEqual([3, 5]);
    expect((await stage.decide(run.id, 'answer', { reason: 'Tell them it is late' })).output).toBe('It is late.');
  });

  test.each([
    [false, [5]],
    [true, [5, 5, 5]],
  ])('a write that keeps coming goes to a person (repeatable: %s)', async (repeatable, paid) => {
    const shop = world();
    const script = () => ({ call: 'refund', input: { orderId: 'A1', amount: 5 } });
    const { run } = await runDesk({ tools: [refund(shop, { repeatable })], script });
    expect(await escalation(run)).toMatchObject({ code: 'loop_detected' });
    expect(amounts(shop)).toEqual(paid);
  });
});

test.each([
  [{ turns: 2 }, '2 turns', 2],
  [{ tokens: 5 }, '5 tokens', 1],
  [{ time: '20ms' }, '20ms of working time', 1],
])('the limit %o opens a review, and an answer grants the budget again', async (limits, named, requests) => {
  const script = (_: unknown, turn: number) => sleep(30, lookUp(`A${turn}`));
  const { model, run } = await runDesk({ tools: [getOrder(world())], script, limits });
  expect(await escalation(run)).toMatchObject({ code: 'limit_reached', message: expect.stringContaining(named) });
  expect(model.requests).toHaveLength(requests);
  await stage.decide(run.id, 'answer', { reason: 'Go on' });
  expect(model.requests).toHaveLength(2 * requests);
  expect(await stage.decide(run.id, 'reject')).toMatchObject({ status: 'rejected', error: { code: 'rejected' } });
});

test('an agent that escalates runs none of its other calls', async () => {
  const shop = world();
  const calls = [
    { call: 'refund', input: { orderId: 'A1', amount: 5 } },
    { call: 'escalate', input: { reason: 'Which order?' } },
  ];
  const { run } = await runDesk({ tools: [refund(shop)], script: [{ calls }] });
  expect(await escalation(run)).toMatchObject({ code: 'escalated', message: 'Which order?' });
  expect(shop.refunds).toEqual([]);
});

test("what a person resolves with is held to the agent's schema", async () => {
  const { run } = await runDesk({ outputSchema: order, script: [{ call: 'escalate', input: { reason: 'No idea' } }] });
  await expect(stage.decide(run.id, 'resolve', { output: { orderId: 'A1' } })).rejects.toThrow('output.total');
  expect((await stage.decide(run.id, 'resolve', { output: { orderId: 'A1', total: 5 } })).output).toEqual({
    orderId: 'A1',
    total: 5,
  });
});

test('an escalation that nobody answers ends the run', async () => {
  const { run } = await runDesk({
    script: [{ call: 'escalate', input: { reason: 'No idea' } }],
    policy: { escalations: { by: 'support', within: '2h' } },
  });
  expect((await stage.review(run.id)).by).toBe('support');
  await stage.passTime('3h');
  expect(await stage.closed(run.id)).toMatchObject({ status: 'rejected', error: { code: 'expired' } });
});

const finish = (input: object) => ({
  call: 'finish',
  input: { output: { orderId: 'A1', total: 5 }, confidence: 0.9, ...input },
});

test.each([
  ['plain text', 'The total is 5.', 'Call the tool'],
  ['an output of another shape', finish({ output: { orderId: 'A1' } }), 'output.total'],
  ['a confidence of 90', finish({ confidence: 90 }), 'confidence'],
  ['a quote that nobody said', finish({ basis: [{ source: 'input', quote: 'Cancel it all' }] }), 'is not in'],
  ['a tool that was never called', finish({ basis: [{ source: 'getOrder', quote: 'help' }] }), 'basis[0].source'],
  ['a call beside it', { calls: [finish({}), { call: 'nothing' }] }, 'alone'],
])('an agent with an output schema cannot end on %s', async (_, bad, told) => {
  const script = [bad, finish({ basis: [{ source: 'input', quote: 'Please  help' }] })];
  const { model, run } = await runDesk({ outputSchema: order, script });
  expect(JSON.stringify(model.requests[1].prompt.at(-1))).toContain(told);
  expect(run.output).toEqual({ orderId: 'A1', total: 5 });
  const [{ data }] = await stage.trace(run.id, 'output');
  expect(data).toMatchObject({ confidence: 0.9, basis: [{ entry: (await stage.trace(run.id))[0].id }] });
});

test('a 3 MB result is stored whole, shown in part, and kept out of Temporal', async () => {
  const rows = Array.from({ length: 3000 }, (_, index) => ({ index, text: 'x'.repeat(1000) }));
  const { model, run } = await runDesk({
    tools: [getOrder(world(), { execute: () => rows })],
    script: [lookUp('A1'), 'Done.'],
  });
  expect(run.status).toBe('completed');
  expect((await stage.trace(run.id, 'call-result'))[0].data.output).toEqual(rows);
  expect(JSON.stringify(lastResult(model).value).length).toBeLessThan(65_000);
  expect(lastResult(model).value.notice).toContain('Do not guess');
  expect(JSON.stringify(await stage.workflow(run.id).fetchHistory()).length).toBeLessThan(20_000);
});

test('a 200-turn run that writes on every turn finishes, with each write made once and a short history', async () => {
  const shop = world();
  const script = (_: unknown, turn: number) =>
    turn < 200 ? { call: 'refund', input: { orderId: 'A1', amount: turn + 1 } } : 'Done.';
  const { model, run } = await runDesk({ tools: [refund(shop)], script, limits: { turns: 201, tokens: 10_000_000 } });
  expect(run.status).toBe('completed');
  expect(amounts(shop)).toEqual(Array.from({ length: 200 }, (_, index) => index + 1));
  expect(model.requests).toHaveLength(201);
  const { events } = await stage.workflow(run.id).fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeFalsy();
  expect(events.length).toBeLessThan(50);
});

test('NUL, lone surrogates and Chinese text wedge nothing, wherever they come from', async () => {
  const [odd, cleaned] = ['退款\0\ud800😀', '退款\uFFFD\uFFFD😀'];
  const shop = world();
  const tools = [
    getOrder(shop, {
      execute: ({ orderId }) => (orderId === 'throw' ? Promise.reject(new Refused(odd)) : { [odd]: odd }),
    }),
    refund(shop, {
      snapshot: () => odd,
      key: () => odd,
      title: () => odd,
      execute: (input) => shop.log.push(input.orderId) && odd,
    }),
  ];
  const script = [
    { text: odd, calls: [lookUp(odd, odd), lookUp('throw'), { call: odd, input: odd }] },
    { call: 'refund', input: { orderId: odd, amount: 1 } },
    { call: 'escalate', input: { reason: odd } },
    odd,
  ];
  await stage.deploy(desk({ tools, script }).config);
  const { id } = await stage.run(
    { [odd]: odd },
    { id: `id ${odd}/?#`, subject: odd, actor: { id: odd, roles: [odd], tenant: odd } },
  );
  await stage.client.runs.send(id, { text: odd, id: odd });
  const run = await stage.decide(id, 'answer', { reason: odd });
  expect(run).toMatchObject({
    status: 'completed',
    output: cleaned,
    input: { [cleaned]: cleaned },
    actions: [{ result: cleaned }],
  });
  expect(shop.log).toEqual([cleaned]);
});
