// One agent that says whether to refund a mug. A run takes one short reply, since a local model is slow.
import { action, agent, defineConfig, flow } from 'belay-agents';
import { z } from 'zod';
import { chooseModel } from '../../examples/support/model.ts';

const refund = action({
  name: 'refund',
  description: 'Refund the order',
  inputSchema: z.object({ item: z.string() }),
  execute: (_input, { idempotencyKey }) => ({ refundId: idempotencyKey }),
  undo: 'never',
});

const clerk = agent({
  name: 'clerk',
  model: chooseModel(process.env).model,
  instructions: 'Answer with one word: yes or no.',
  settings: { temperature: Number(process.env.BENCH_TEMPERATURE), maxOutputTokens: 40 },
});

const desk = flow({
  name: 'desk',
  steps: { clerk },
  start: 'clerk',
  routes: {
    // A small model seldom keeps to one word. This flow has no defence against a garbled answer either.
    clerk: ({ output, to }) =>
      /\b(no|not)\b|n't/i.test(output)
        ? to.done('No refund.')
        : to.commit([{ action: 'refund', input: { item: 'mug' } }]),
  },
});

export default defineConfig({ flows: [desk], actions: [refund], policy: { agents: { clerk: { allow: ['refund'] } } } });
