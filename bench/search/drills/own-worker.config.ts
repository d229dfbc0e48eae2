// A drill plays flows, and this example has a Temporal workflow of its own. This flow makes the same calls in its order.
import { defineConfig, flow } from 'belay-agents';
import { email, resolver } from '../../../examples/own-worker/agents.ts';

const ticket = flow({
  name: 'ticket',
  steps: { resolver, answer: () => 'We have refunded your order.' },
  start: 'resolver',
  routes: {
    resolver: ({ plan, to }) =>
      plan.length > 0 ? to.commit(plan, { then: 'answer' }) : to.human('What do we answer?'),
    answer: ({ output: text, to }) => to.commit([{ action: 'email', input: { text } }]),
  },
});

export default defineConfig({
  flows: [ticket],
  actions: [email],
  policy: {
    agents: { resolver: { allow: ['getOrder', 'refund'] }, answer: { allow: ['email'] } },
    rules: [{ id: 'large-refund', on: 'refund', when: 'input.amount > 5000', review: { by: 'finance' } }],
  },
});
