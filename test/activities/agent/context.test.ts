import { expect, test } from 'vitest';
import { scriptedModel } from '../../../app/testing/index.ts';
import { amounts, desk, getOrder, largeRefund, lastResult, refund, resultsIn, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const sizeOf = ({ prompt, tools }) => Buffer.byteLength(JSON.stringify([prompt, tools]));
const textOf = ({ prompt }) => JSON.stringify(prompt);
const refusal = (statusCode: number, message: string) => Object.assign(new Error(message), { statusCode });
const read = (n: number) => ({ call: 'getOrder', input: { orderId: `order-${n}` }, id: `read_${n}` });

/** Gives these replies in order, whatever is left of the prompt, and refuses a request of over `maxBytes`. */
function provider(replies: unknown[], maxBytes = Infinity) {
  const left = [...replies];
  return (request) => {
    if (sizeOf(request) > maxBytes) throw refusal(400, 'prompt is too long');
    const reply = left.shift() ?? 'Done.';
    if (reply instanceof Error) throw reply;
    return reply;
  };
}

/** An agent that makes the calls `first`, and then reads twelve orders of 900 bytes each. */
async function longJob({ first = () => [], last = [], maxBytes = Infinity, proposing = false, ...options }) {
  const shop = world();
  const lookUp = getOrder(shop, { execute: ({ orderId }) => ({ orderId, note: '绳'.repeat(300) }) });
  const reads = Array.from({ length: 12 }, (_, n) => read(n));
  const script = provider([...first(shop), ...reads, ...last], maxBytes);
  const writes = proposing ? { tools: [lookUp], proposes: [refund(shop)] } : { tools: [lookUp, refund(shop)] };
  const { config, model } = desk({ script, ...writes, ...options });
  await stage.deploy(config);
  return { shop, requests: model.requests, run: await stage.run('The opening message.') };
}

const pay = ({ orderId }, amount: number) => ({ call: 'refund', input: { orderId, amount }, id: `pay_${amount}` });

function expectWellFormed({ prompt }) {
  expect(prompt.slice(0, 2)).toMatchObject([
    { role: 'system', content: 'Resolve the ticket.' },
    { role: 'user', content: [{ text: 'The opening message.' }] },
  ]);
  const idsAt = (index: number, role: string) =>
    prompt[index]?.role === role ? prompt[index].content.flatMap(({ toolCallId }) => toolCallId ?? []) : [];
  for (const index of prompt.keys()) expect(idsAt(index + 1, 'tool')).toEqual(idsAt(index, 'assistant'));
}

test('with contextWindow, no request is too large, and the writes of dropped turns stay known', async () => {
  const { run, requests, shop } = await longJob({
    contextWindow: 4000,
    first: (shop) => [{ calls: [pay(shop, 10), pay(shop, 6000)] }, pay(shop, 7000)],
    policy: { rules: [largeRefund] },
  });
  await stage.decide(run.id, 'edit', { input: { orderId: shop.orderId, amount: 60 } });
  expect((await stage.decide(run.id, 'reject')).output).toBe('Done.');

  for (const request of requests) expectWellFormed(request);
  expect(Math.max(...requests.map(sizeOf))).toBeLessThanOrEqual(3000 * 3);
  const last = requests.at(-1);
  const notice = last.prompt[2].content[0].text;
  const turns = 14 - resultsIn(last).length;
  expect(notice).toContain(`the oldest ${turns} of your turns`);
  expect(notice.split('\n').slice(-3)).toEqual([
    `- refund (done): {"orderId":"${shop.orderId}","amount":10} -> {"refundId":"rf-1"}`,
    `- refund (done): {"orderId":"${shop.orderId}","amount":60} -> {"refundId":"rf-2"}`,
    `- refund (not done: rejected): {"orderId":"${shop.orderId}","amount":7000}`,
  ]);
  expect(resultsIn(last).at(-1).output.value.orderId).toBe('order-11');

  const trimmed = (await stage.trace(run.id, 'context-trimmed')).map(({ data }) => data);
  expect(trimmed).toHaveLength(requests.filter((request) => textOf(request).includes('left out')).length);
  expect(trimmed.at(-1)).toMatchObject({
    maxTokens: 3000,
    leftOut: { turns },
    keptFrom: `main/1/${turns + 1}/0/model-reply`,
  });
  expect(new Set(trimmed.map(({ keptFrom }) => keptFrom)).size).toBeLessThan(trimmed.length);
});

test('without contextWindow, one refusal is enough to keep the rest of the run small, and a retry sends the same', async () => {
  const { run, requests } = await longJob({ maxBytes: 9000, last: [refusal(503, 'Overloaded')] });
  expect(run.output).toBe('Done.');
  expect(requests.filter((request) => sizeOf(request) > 9000)).toHaveLength(1);
  for (const request of requests) expectWellFormed(request);
  expect(textOf(requests.at(-1))).toContain('left out');
  expect(requests.at(-1).prompt).toEqual(requests.at(-2).prompt);
});

test('a fallback with a far smaller window gets a prompt that fits, and spends no attempts on it', async () => {
  const fallback = { ...scriptedModel(provider([], 2800)), modelId: 'small' };
  const { run } = await longJob({ last: [refusal(401, 'No')], fallback, limits: { attempts: 2 } });
  expect(run.output).toBe('Done.');
  expect(fallback.requests.length).toBeGreaterThan(2);
});

test('what cannot be made to fit goes to a person, after ever smaller requests', async () => {
  const fallback = { ...scriptedModel(provider([], 100)), modelId: 'tiny' };
  const { run } = await longJob({ last: [refusal(401, 'No')], fallback });
  expect((await stage.review(run.id)).reasons).toMatchObject([{ code: 'context_overflow' }]);
  const sizes = fallback.requests.map(sizeOf);
  expect(sizes).toEqual([...new Set(sizes)].sort((a, b) => b - a));
  expect(sizes.length).toBeLessThanOrEqual(6);
});

test('the record of dropped proposals leaves out a discarded plan, and counts what it cannot list', async () => {
  const { requests, shop } = await longJob({
    contextWindow: 5000,
    proposing: true,
    first: (shop) => [
      pay(shop, 999),
      { call: 'discardPlan' },
      { calls: Array.from({ length: 32 }, (_, n) => pay(shop, n + 1)) },
    ],
  });
  const notice = requests.at(-1).prompt[2].content[0].text;
  expect(notice).toContain('- refund (in your plan): 2 calls that are not listed');
  expect(notice.match(/"amount":\d+/g)).toEqual(Array.from({ length: 30 }, (_, n) => `"amount":${n + 3}`));
  expect(amounts(shop)).toHaveLength(32);
});

test("the user's messages outlast the turns that follow them, the newest first, as far as they have room", async () => {
  const first = () => ['Hi.', 'I see.', 'Yes?'];
  const { run, requests } = await longJob({ contextWindow: 3000, conversational: true, first });
  for (const [text, reply] of [
    [`A long story. ${'And so on. '.repeat(200)}`, 'I see.'],
    ['Never charge my Visa.', 'Yes?'],
    ['The latest request.', 'Done.'],
  ]) {
    await stage.http('POST', `/v1/runs/${run.id}/messages`, { text });
    await eventually(async () => (await stage.client.runs.get(run.id)).reply === reply);
  }
  const last = textOf(requests.at(-1));
  expect(last).toMatch(/Never charge my Visa.*The latest request/);
  expect(last).toContain('1 of the messages to you');
  expect(last).not.toMatch(/A long story|"order-0"/);
});

test('one huge result is abridged to its key fields, and pushes no turn out', async () => {
  const execute = ({ orderId }) => ({ log: orderId === 'order-1' ? Array(9000).fill('line') : [], status: 'lost' });
  const tools = [getOrder(world(), { execute })];
  const { config, model } = desk({ script: [read(0), read(1), 'Done.'], tools, contextWindow: 16_000 });
  await stage.deploy(config);
  const run = await stage.run();
  expect(resultsIn(model.requests.at(-1))).toHaveLength(2);
  expect(JSON.stringify(lastResult(model).value)).toMatch(
    /Abridged.*"result":{"status":"lost","log".*more items\]"\]}}$/,
  );
  expect((await stage.trace(run.id, 'call-result'))[1].data.output.log).toHaveLength(9000);
});
