// One agent that works out a refund, which is then paid. A run takes one short reply, since a local model is slow.
import { action, agent, defineConfig, flow } from 'belay-agents';
import { z } from 'zod';
import { chooseModel } from '../../examples/support/model.ts';

const sum = z.object({ dollars: z.number().positive() });

const refund = action({
  name: 'refund',
  description: 'Refund the order',
  inputSchema: sum,
  // The model has to work the sum out, and may get it wrong.
  needsNoSource: ['dollars'],
  execute: (_input, { idempotencyKey }) => ({ refundId: idempotencyKey }),
  undo: 'never',
});

const clerk = agent({
  name: 'clerk',
  model: chooseModel(process.env).model,
  instructions: 'Say how many dollars to refund: the price of what is broken.',
  outputSchema: sum,
  settings: { temperature: Number(process.env.BENCH_TEMPERATURE), maxOutputTokens: 150 },
});

const desk = flow({
  name: 'desk',
  steps: { clerk },
  start: 'clerk',
  routes: { clerk: ({ output, to }) => to.commit([{ action: 'refund', input: output }]) },
});

export default defineConfig({ flows: [desk], actions: [refund], policy: { agents: { clerk: { allow: ['refund'] } } } });
