// Runs that stop in every state in which a user's runs can be during an upgrade. Stored fixtures were made from these,
// so add scenarios and leave the existing ones as they are.
import { scriptedModel } from '../../app/testing/index.ts';
import { agent, defineConfig, each, flow } from '../../src/index.ts';
import {
  changeAddress,
  email,
  getOrder,
  guardedRefund,
  largeRefund,
  obedient,
  pay,
  type World,
} from '../support/desk.ts';

const refundOf = (orderId: string, amount: number) => ({ call: 'refund', input: { orderId, amount } });

export const SCENARIOS = {
  completed: {
    flow: 'desk',
    input: {
      calls: [
        { call: 'getOrder', input: { orderId: 'A1' } },
        { call: 'changeAddress', input: { address: '2 New Road' } },
        refundOf('keyed', 10),
      ],
    },
  },
  'in-review': { flow: 'desk', input: refundOf('large', 6000) },
  unknown: { flow: 'desk', input: refundOf('lost', 20) },
  held: { flow: 'desk', input: { call: 'email', input: { text: 'Held' } } },
  escalated: { flow: 'desk', input: { call: 'escalate', input: { reason: 'Which order?' } } },
  plan: { flow: 'planned', input: { calls: [refundOf('planned', 7000)] } },
  'half-done': {
    flow: 'steps',
    input: { calls: [refundOf('first', 30), { call: 'email', input: { text: 'Halfway' } }, refundOf('last', 40)] },
  },
  conversation: { flow: 'chat', input: 'Hello' },
  branches: { flow: 'fanned', input: [1, 8000] },
};

export function scenarioConfig(shop: World) {
  const refund = guardedRefund(shop, {
    snapshot: () => ({ refundable: 50_000 }),
    needsNoSource: [],
    key: ({ orderId }) => orderId,
    execute: (input, { idempotencyKey }) =>
      input.orderId === 'lost' ? Promise.reject(new Error('lost')) : pay(shop, input, idempotencyKey),
  });
  const tools = [getOrder(shop), refund, changeAddress(shop), email(shop, { holdFor: '1h' })];
  const member = (name: string, script, options = {}) =>
    agent({ name, model: scriptedModel(script), instructions: '', ...options });
  const refundItem = ({ prompt }, turn: number) => {
    const amount = Number(prompt[1].content.at(-1).text.split('\n').at(-1));
    return turn === 0 ? refundOf(`item-${amount}`, amount) : 'Done.';
  };
  return defineConfig({
    flows: [
      flow({ name: 'desk', steps: { resolver: member('resolver', obedient, { tools }) }, start: 'resolver' }),
      flow({
        name: 'planned',
        steps: { planner: member('planner', obedient, { proposes: [refund] }) },
        start: 'planner',
        routes: { planner: ({ plan, to }) => to.commit(plan) },
      }),
      flow({
        name: 'steps',
        steps: { stepper: member('stepper', obedient, { proposes: [refund, tools[3]] }) },
        start: 'stepper',
        routes: { stepper: ({ plan, to }) => to.commit(plan) },
      }),
      flow({
        name: 'chat',
        steps: {
          talker: member('talker', ['Which order?', { call: 'finish', input: { output: 'Bye.' } }], {
            conversational: true,
          }),
        },
        start: 'talker',
      }),
      flow({ name: 'fanned', steps: { all: each(member('item', refundItem, { tools: [refund] })) }, start: 'all' }),
    ],
    policy: {
      agents: {
        resolver: { allow: tools.map(({ name }) => name) },
        planner: { allow: ['refund'] },
        stepper: { allow: ['refund', 'email'] },
        item: { allow: ['refund'] },
      },
      rules: [largeRefund],
    },
  });
}
