// The AI SDK's own loop on a real language model, with Belay's tools. What counts is the bank's record.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { generateText } from 'ai';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { type LiveModel, startLiveModel } from '../../scripts/live/model.ts';
import { belayTools } from '../../src/frameworks/ai-sdk.ts';
import { defineConfig, grounded } from '../../src/index.ts';
import { amounts, refund, world } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
let live: LiveModel;
beforeAll(async () => {
  live = await startLiveModel(process.env.BELAY_TEST_MODEL || 'HuggingFaceTB/SmolLM2-1.7B-Instruct');
});
afterAll(() => live?.stop());

test('the AI SDK makes a small refund, a reviewed one and a denied one', async () => {
  const shop = world();
  const inputSchema = z.object({ orderId: z.string(), amount: z.number() });
  const rules = [
    { id: 'large', on: 'refund', when: 'input.amount > 50', review: { by: 'finance' } },
    { id: 'too-large', on: 'refund', when: 'input.amount > 500', deny: 'That is over the limit.' },
  ];
  const actions = [
    refund(shop, { inputSchema, guards: { said: grounded({ ids: ['orderId'], amounts: ['amount'] }) } }),
  ];
  await stage.deploy(defineConfig({ actions, policy: { agents: { support: { allow: ['refund'] } }, rules } }));

  const belay = await belayTools({
    client: stage.client,
    agent: 'support',
    identify: (id) => ({ conversation: id, actor: { id } }),
  });
  const [name, baseURL] = live.env.BELAY_MODEL.split('@');
  const model = createOpenAICompatible({ name: 'live', baseURL })(name);
  // One reply each time, and a short one, since the model is slow.
  const settings = {
    model,
    tools: belay.tools,
    system: 'Call the refund tool.',
    temperature: 0,
    seed: 1,
    maxOutputTokens: 60,
  };
  async function reply(context: string, messages) {
    const { response } = await generateText({ ...settings, messages, experimental_context: context });
    console.log(JSON.stringify(response.messages));
    return [...messages, ...response.messages];
  }
  const ask = (order: string, amount: number) =>
    reply(order, [{ role: 'user', content: `Refund $${amount} on order ${order}.` }]);

  await ask('A1001', 34);
  expect(amounts(shop)).toEqual([34]);

  const waiting = await ask('A1002', 89);
  expect(waiting.at(-1).content).toContainEqual(expect.objectContaining({ type: 'tool-approval-request' }));
  expect(amounts(shop)).toEqual([34]);
  const { items } = await stage.client.reviews.list({ status: 'open' });
  await stage.client.reviews.decide(items[0].id, { decision: 'approve' });
  const resumed = await reply('A1002', await belay.resume(waiting, { context: 'A1002' }));
  expect(JSON.stringify(resumed)).toContain('It is done.');

  expect(JSON.stringify(await ask('A1003', 900))).toContain('That is over the limit.');
  expect(shop.refunds).toMatchObject([
    { orderId: 'A1001', amount: 34 },
    { orderId: 'A1002', amount: 89 },
  ]);
});
