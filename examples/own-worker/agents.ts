import { action, agent, functionModel, Refused, readFirst, tool } from 'belay-agents';
import { z } from 'zod';
import { orderTotals, record } from './shop.ts';

const Complaint = z.object({ orderId: z.string(), text: z.string() });

const getOrder = tool({
  name: 'getOrder',
  description: 'Look up an order',
  inputSchema: z.object({ orderId: z.string() }),
  execute({ orderId }) {
    if (!Object.hasOwn(orderTotals, orderId)) throw new Refused('There is no such order.');
    return { orderId, total: orderTotals[orderId] };
  },
});

const refund = action({
  name: 'refund',
  description: 'Refund an order',
  inputSchema: z.object({ orderId: z.string(), amount: z.int().positive() }),
  title: ({ orderId, amount }) => `Refund ${amount} on ${orderId}`,
  // A ticket that is handled again is a new workflow, and must not be refunded again.
  key: ({ orderId }) => orderId,
  snapshot: ({ orderId }) => ({ total: orderTotals[orderId] ?? 0 }),
  guards: {
    orderWasRead: readFirst({ tool: 'getOrder', same: ['orderId'] }),
    withinTotal: ({ input, before }) => input.amount <= before.total || 'That is more than the order cost.',
  },
  execute: ({ orderId, amount }, { idempotencyKey }) => record(idempotencyKey, `refund ${amount} on ${orderId}`),
  ifUnknown: 'retry',
  undo: 'never',
});

export const email = action({
  name: 'email',
  description: 'Email the customer',
  inputSchema: z.object({ text: z.string().min(1) }),
  execute: ({ text }, { actor, idempotencyKey }) => record(idempotencyKey, `email ${actor.id}: ${text}`),
  ifUnknown: 'retry',
  undo: 'never',
});

/** Rules, and no language model: what arrived broken is refunded in full. */
const standIn = functionModel({
  name: 'stand-in',
  reply({ input, results: [order, proposal] }) {
    const { orderId, text } = Complaint.parse(input);
    const finish = (reply: string | null) => ({ call: 'finish', input: { output: { reply }, confidence: 0.9 } });
    if (!text.includes('broken')) return finish(null);
    if (!order) return { call: 'getOrder', input: { orderId } };
    if (!order.ok) return { call: 'escalate', input: { reason: order.error.message } };
    const { total } = order.output as { total: number };
    return proposal ? finish('We have refunded your order.') : { call: 'refund', input: { orderId, amount: total } };
  },
});

export const resolver = agent({
  name: 'resolver',
  model: standIn,
  instructions: 'Refund what arrived broken. If you cannot help, reply with null.',
  inputSchema: Complaint,
  outputSchema: z.object({ reply: z.string().nullable() }),
  tools: [getOrder],
  proposes: [refund],
});
