import { action, agent, defineConfig, flow, tool } from 'belay-agents';
import { z } from 'zod';
import * as shop from './refund.ts';
import { doGenerate } from './sdk-model.ts';

const getOrder = tool({
  name: 'getOrder',
  description: 'Look up an order',
  inputSchema: z.object({ orderId: z.string(), page: z.number().optional() }),
  execute: shop.getOrder,
});

const refund = action({
  name: 'refund',
  description: 'Refund an order',
  inputSchema: z.object({ orderId: z.string(), amount: z.number().positive(), part: z.number() }),
  // The model numbers its refunds itself.
  needsNoSource: ['part'],
  execute: shop.refund,
  undo: 'never',
});

const resolver = agent({
  name: 'resolver',
  model: { specificationVersion: 'v3', provider: 'stand-in', modelId: 'instant', doGenerate },
  instructions: shop.INSTRUCTIONS,
  tools: [getOrder, refund],
  limits: { turns: 1000, tokens: 10_000_000 },
});

export default defineConfig({
  flows: [flow({ name: 'support', steps: { resolver }, start: 'resolver' })],
  policy: {
    agents: { resolver: { allow: ['getOrder', 'refund'] } },
    rules: [
      { id: 'large-refund', on: 'refund', when: 'input.amount > 5000', review: { by: 'finance', within: '4h' } },
      { id: 'refund-cap', on: 'refund', when: 'input.amount > 20000', deny: 'That goes through accounts.' },
    ],
  },
});
