// A small support desk, and the world that it writes to. Tests assert on the world.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { type Script, scriptedModel } from '../../app/testing/index.ts';
import { action, agent, defineConfig, flow, type ModelRequest, Refused, tool } from '../../src/index.ts';

export function world() {
  return {
    /** Unique, so that tests which share a database share no business key or total. */
    orderId: `order-${randomUUID().slice(0, 8)}`,
    refunds: [] as { orderId: string; amount: number; key: string }[],
    emails: [] as string[],
    address: '1 Old Street',
    paid: 50_000,
    /** Every write and undo, in order. */
    log: [] as string[],
  };
}
export type World = ReturnType<typeof world>;

export const refundInput = z.object({ orderId: z.string(), amount: z.number().positive() });

export function pay(shop: World, { orderId, amount }, key: string) {
  shop.refunds.push({ orderId, amount, key });
  shop.log.push(`refund ${amount}`);
  return { refundId: `rf-${shop.refunds.length}` };
}

export function amounts(shop: World) {
  return shop.refunds.map(({ amount }) => amount);
}

export function refundable(shop: World) {
  return shop.paid - amounts(shop).reduce((sum, amount) => sum + amount, 0);
}

export function getOrder(shop: World, overrides = {}) {
  return tool({
    name: 'getOrder',
    description: 'Look up an order',
    inputSchema: z.object({ orderId: z.string() }),
    execute: ({ orderId }) => ({ orderId, total: shop.paid }),
    ...overrides,
  });
}

/** Scripts pay what amounts they like, so the amount is the model's own choice unless `needsNoSource` is overridden. */
export function refund(shop: World, overrides = {}) {
  return action({
    needsNoSource: (overrides.inputSchema ?? refundInput).shape?.amount ? ['amount'] : [],
    name: 'refund',
    description: 'Refund an order',
    inputSchema: refundInput,
    title: ({ orderId, amount }) => `Refund ${amount} on ${orderId}`,
    execute: (input, { idempotencyKey }) => pay(shop, input, idempotencyKey),
    undo: 'never',
    ...overrides,
  });
}

/** A refund that reads the balance first, and may not exceed it. */
export function guardedRefund(shop: World, overrides = {}) {
  return refund(shop, {
    snapshot: () => ({ refundable: refundable(shop) }),
    guards: { withinBalance: ({ input, before }) => input.amount <= before.refundable || 'More than is left' },
    ...overrides,
  });
}

export function email(shop: World, overrides = {}) {
  return action({
    name: 'email',
    description: 'Email the customer',
    inputSchema: z.object({ text: z.string() }),
    execute: ({ text }) => {
      shop.emails.push(text);
      shop.log.push('email');
    },
    undo: 'never',
    ...overrides,
  });
}

export function changeAddress(shop: World, overrides = {}, undoOverrides = {}) {
  const move = (address: string) => {
    if (address === 'nowhere') throw new Refused('No such address');
    shop.address = address;
    shop.log.push(`address ${address}`);
    return { address };
  };
  return action({
    name: 'changeAddress',
    description: 'Change the address',
    inputSchema: z.object({ address: z.string() }),
    snapshot: () => ({ address: shop.address }),
    execute: ({ address }) => move(address),
    undo: { within: '48h', execute: ({ before }) => move(before.address), ...undoOverrides },
    ...overrides,
  });
}

export const largeRefund = {
  id: 'large-refund',
  on: 'refund',
  when: 'input.amount > 5000',
  review: { by: 'finance', within: '4h' },
};

/** One agent that may use all of its tools. With `proposes`, its plan is committed. */
export function desk({ script = [] as Script, tools = [], proposes = [], policy = {}, models = [], ...options }) {
  const model = scriptedModel(script);
  const resolver = agent({ name: 'resolver', model, instructions: 'Resolve the ticket.', tools, proposes, ...options });
  const routes = proposes.length > 0 ? { resolver: ({ plan, to }) => to.commit(plan) } : {};
  const allow = [...tools, ...proposes].map(({ name }) => name);
  const config = defineConfig({
    flows: [flow({ name: 'desk', steps: { resolver }, start: 'resolver', routes })],
    models,
    policy: { agents: { resolver: { allow } }, ...policy },
  });
  return { config, model };
}

/** The results that the model has been shown, oldest first. */
export function resultsIn(request: ModelRequest | undefined) {
  return (request?.prompt ?? []).flatMap((message) => (message.role === 'tool' ? message.content : []));
}

export function lastResult(model: { requests: ModelRequest[] }) {
  return resultsIn(model.requests.at(-1)).at(-1)?.output;
}

/** Takes its calls from the run's input, which is `{ calls }`, and then ends. */
export const obedient: Script = ({ prompt }, turn) => (turn === 0 ? JSON.parse(prompt[1].content[0].text) : 'Done.');

export function statuses(run: { actions: { status: string }[] }) {
  return run.actions.map(({ status }) => status);
}
