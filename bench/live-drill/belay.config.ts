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
    clerk({ output, to }) {
      const answer = /^\W*(yes|no)\b/i.exec(output)?.[1]?.toLowerCase();
      if (answer === 'yes') return to.commit([{ action: 'refund', input: { item: 'mug' } }]);
      return answer ? to.done('No refund.') : to.human('It said neither yes nor no.');
    },
  },
});

export default defineConfig({ flows: [desk], actions: [refund], policy: { agents: { clerk: { allow: ['refund'] } } } });
