// A shop with no flow, and an outside agent that calls it over HTTP.
import { randomUUID } from 'node:crypto';
import { defineConfig } from '../../src/index.ts';
import { changeAddress, email, getOrder, largeRefund, refund, world } from './desk.ts';

const hugeRefund = { id: 'huge-refund', on: 'refund', when: 'input.amount > 40000', deny: 'Too much' };
export const user = (content) => ({ role: 'user', content });
export const agent = (content) => ({ role: 'assistant', content });

export async function openShop(stage, { refunds = {}, orders = {}, policy = {}, rules = [], ...rest } = {}) {
  const shop = world();
  await stage.deploy(
    defineConfig({
      tools: [getOrder(shop, typeof orders === 'function' ? orders(shop) : orders)],
      actions: [refund(shop, refunds), changeAddress(shop), email(shop)],
      ...rest,
      policy: {
        agents: { support: { allow: ['getOrder', 'refund', 'changeAddress'] }, mailer: { allow: ['email'] } },
        rules: [largeRefund, hugeRefund, ...rules],
        ...policy,
      },
    }),
  );
  const common = { agent: 'support', actor: { id: randomUUID() } };
  const { actions, reviews } = stage.client;
  const propose = (name, input, more = {}, options = {}) =>
    actions.propose({ ...common, name, input, ...more }, options);
  return {
    shop,
    propose,
    pay: (amount, { input, ...more } = {}, options = {}) =>
      propose('refund', { orderId: shop.orderId, amount, ...input }, more, options),
    read: (more = {}, options = {}) =>
      stage.client.read({ ...common, name: 'getOrder', input: { orderId: shop.orderId }, ...more }, options),
    decide: async (write, decision) => {
      await reviews.decide(write.reviewId, decision);
      await stage.closed(write.runId);
      return actions.wait(write.id);
    },
  };
}
