// Business keys, totals, resources and approvals, when the world or other runs move in between.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Refused } from '../../../src/index.ts';
import {
  amounts,
  desk,
  guardedRefund,
  largeRefund,
  lastResult,
  obedient,
  pay,
  refundable,
  statuses,
  type World,
  world,
} from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const byOrder = ({ orderId }) => orderId;
const reversible = (shop: World) => ({ within: '1h', execute: () => shop.refunds.pop() });

async function refundDesk(options: (shop: World) => object, policy = {}) {
  const shop = world();
  const { config, model } = desk({ tools: [guardedRefund(shop, options(shop))], script: obedient, policy });
  await stage.deploy(config);
  const ticket = (amount: number) => ({ call: 'refund', input: { orderId: shop.orderId, amount } });
  return { shop, model, ticket };
}

test('two runs refund one order, the second is rolled back, and the one refund stands', async () => {
  const { shop, model, ticket } = await refundDesk((bank) => ({ key: byOrder, undo: reversible(bank) }));
  const first = await stage.run(ticket(50_000));
  const second = await stage.run(ticket(50_000));
  expect(second.actions).toMatchObject([{ status: 'duplicate', duplicateOf: first.actions[0].id }]);
  expect(lastResult(model)).toMatchObject({ value: { status: 'duplicate', result: { refundId: 'rf-1' } } });

  await stage.client.runs.cancel(second.id, { undo: true });
  await expect(stage.client.runs.undo(second.id)).rejects.toMatchObject({ code: 'not_undoable' });
  await expect(stage.client.actions.undo(second.actions[0].id)).rejects.toMatchObject({ code: 'not_undoable' });
  expect((await stage.client.actions.get(first.actions[0].id)).undoId).toBeUndefined();
  expect(amounts(shop)).toEqual([50_000]);
});

test('of twelve racing runs with one key, one writes and the rest get its receipt', async () => {
  const slowly =
    (bank: World) =>
    (input, { idempotencyKey }) =>
      sleep(100).then(() => pay(bank, input, idempotencyKey));
  const { shop, ticket } = await refundDesk((bank) => ({ key: byOrder, execute: slowly(bank) }));
  const runs = await Promise.all(
    Array.from({ length: 12 }, async () => stage.closed(await stage.start(ticket(50_000)))),
  );
  expect(amounts(shop)).toEqual([50_000]);
  expect(runs.map(({ actions }) => actions[0].result)).toEqual(Array(12).fill({ refundId: 'rf-1' }));
});

test('the same key with another input opens a review that shows the earlier write', async () => {
  const { shop, ticket } = await refundDesk(() => ({ key: byOrder }));
  const first = await stage.run(ticket(100));
  const { id } = await stage.run(ticket(120));
  expect((await stage.review(id)).related).toMatchObject([
    { runId: first.id, input: { amount: 100 }, result: { refundId: 'rf-1' } },
  ]);
  expect(amounts(shop)).toEqual([100]);
  await stage.decide(id, 'approve');
  expect(amounts(shop)).toEqual([100, 120]);
});

test.each([
  ['approve', 'duplicate'],
  ['reject', 'applied'],
] as const)('a repeat waits for the holder of its key: after "%s" it is %s', async (decision, status) => {
  const rules = [{ ...largeRefund, when: 'subject == "first"' }];
  const { shop, ticket } = await refundDesk(() => ({ key: byOrder }), { rules });
  const first = await stage.run(ticket(6000), { subject: 'first' });
  const second = await stage.run(ticket(6000));
  expect([second.waitingFor, await stage.openReviews(second.id)]).toEqual(['action', []]);
  await stage.decide(first.id, decision);
  expect(statuses(await stage.closed(second.id))).toEqual([status]);
  expect(amounts(shop)).toEqual([6000]);
});

test('a used key with other input says that approving writes again, and an undo says to cancel', async () => {
  const { shop, ticket } = await refundDesk(() => ({ key: byOrder }));
  await stage.run(ticket(5));
  const { id } = await stage.run(ticket(6));
  expect(await stage.review(id)).toMatchObject({
    by: 'reviewer',
    reasons: [{ message: expect.stringContaining('key is used already. Approving makes a second write') }],
  });
  await expect(stage.client.runs.undo(id)).rejects.toMatchObject({ fix: expect.stringContaining('Cancel its run') });
  await stage.decide(id, 'approve');
  expect(amounts(shop)).toEqual([5, 6]);
});

test('a wait for the holder ends', async () => {
  const { shop, ticket } = await refundDesk(() => ({
    key: byOrder,
    resource: byOrder,
    execute: () => Promise.reject(new Error('lost')),
  }));
  await stage.run(ticket(5));
  const { id } = await stage.run(ticket(5));
  await stage.passTime('8d');
  expect((await stage.closed(id)).actions).toMatchObject([{ status: 'denied', error: { code: 'write_blocked' } }]);
  expect(shop.refunds).toEqual([]);
});

test('an undo frees the key, and tenants never share one', async () => {
  const { shop, ticket } = await refundDesk((bank) => ({ key: byOrder, undo: reversible(bank) }));
  const [{ id }] = (await stage.run(ticket(5))).actions;
  await stage.client.actions.undo(id);
  await stage.actionBecomes(id, 'undone');
  await stage.run(ticket(5));
  await stage.run(ticket(5), { actor: { id: 'x', roles: [], tenant: 'other' } });
  expect(amounts(shop)).toEqual([5, 5]);
});

test('a repeat that the caller could not have made gets no receipt', async () => {
  const rules = [{ id: 'own', on: 'refund', when: 'actor.id == "mallory"', deny: 'Not your order.' }];
  const { ticket } = await refundDesk(() => ({ key: byOrder }), { rules });
  await stage.run(ticket(5));
  const [action] = (await stage.run(ticket(5), { actor: { id: 'mallory', roles: [] } })).actions;
  expect([action.status, action.result]).toEqual(['denied', undefined]);
});

test('the balance changes while the review is open, so the approval does not carry', async () => {
  const { shop, ticket } = await refundDesk(() => ({}), { rules: [largeRefund] });
  const { id } = await stage.run(ticket(6000));
  shop.paid = 10_000;
  await stage.decide(id, 'approve');
  const again = await stage.review(id);
  expect(again).toMatchObject({ by: 'finance', before: { refundable: 10_000 }, expected: { refundable: 50_000 } });
  expect(again.reasons.map(({ code }) => code)).toContain('state_changed');
  expect(shop.refunds).toEqual([]);
  await stage.decide(id, 'approve');
  expect(amounts(shop)).toEqual([6000]);
});

test('a guard that no longer holds denies an approved write', async () => {
  const { shop, ticket } = await refundDesk(() => ({}), { rules: [largeRefund] });
  const { id } = await stage.run(ticket(6000));
  shop.paid = 1000;
  expect((await stage.decide(id, 'approve')).actions).toMatchObject([
    { status: 'denied', error: { code: 'guard_failed' } },
  ]);
  expect(shop.refunds).toEqual([]);
});

test('an approval outlasts a short outage of the system that holds the state', async () => {
  let failures = 0;
  const snapshot = (bank: World) => () =>
    failures-- > 0 ? Promise.reject(new Error('503')) : { refundable: refundable(bank) };
  const { shop, ticket } = await refundDesk((bank) => ({ snapshot: snapshot(bank) }), { rules: [largeRefund] });
  const { id } = await stage.run(ticket(6000));
  failures = 4;
  await stage.decide(id, 'approve');
  expect([amounts(shop), failures < 0]).toEqual([[6000], true]);
});

test.each([
  [new Error('503'), 'call_failed'],
  [new Refused('No such order'), 'refused'],
])('a write whose state cannot be read is denied (%s)', async (error, code) => {
  const { shop, ticket } = await refundDesk(() => ({ snapshot: () => Promise.reject(error) }));
  expect((await stage.run(ticket(5))).actions).toMatchObject([{ status: 'denied', error: { code } }]);
  expect(shop.refunds).toEqual([]);
});

test('a guard holds when ten runs race for one resource', async () => {
  const slowly =
    (bank: World) =>
    (input, { idempotencyKey }) =>
      sleep(50).then(() => pay(bank, input, idempotencyKey));
  const { shop, ticket } = await refundDesk((bank) => ({ resource: byOrder, execute: slowly(bank) }));
  await Promise.all(Array.from({ length: 10 }, async () => stage.closed(await stage.start(ticket(15_000)))));
  expect(amounts(shop)).toEqual([15_000, 15_000, 15_000]);
});

test('a write in doubt keeps its resource until a person has settled it', async () => {
  const execute =
    (bank: World) =>
    (input, { idempotencyKey }) =>
      input.amount === 1 ? Promise.reject(new Error('lost')) : pay(bank, input, idempotencyKey);
  const { shop, ticket } = await refundDesk((bank) => ({ resource: byOrder, execute: execute(bank) }));
  const first = await stage.run(ticket(1));
  const second = await stage.run(ticket(2));
  expect([second.waitingFor, shop.refunds]).toEqual(['action', []]);
  await stage.decide(first.id, 'applied');
  await stage.closed(second.id);
  expect(amounts(shop)).toEqual([2]);
});

const splitRefunds = {
  totals: { onOrder: { on: 'refund', sum: 'input.amount', per: 'input.orderId', within: '24h' } },
  rules: [{ id: 'split', on: 'refund', when: 'totals.onOrder > 5000', review: { by: 'finance' } }],
};

test('a total holds when ten runs race', async () => {
  const { shop, ticket } = await refundDesk(() => ({}), splitRefunds);
  const runs = await Promise.all(Array.from({ length: 10 }, () => stage.run(ticket(2000))));
  expect(amounts(shop)).toEqual([2000, 2000]);
  expect(runs.filter(({ waitingFor }) => waitingFor === 'review')).toHaveLength(8);
});

test('a total counts what is in review, forgets what was rejected, and moves with its window', async () => {
  const { shop, ticket } = await refundDesk(() => ({}), splitRefunds);
  await stage.run(ticket(3000));
  const [large, small] = [await stage.run(ticket(3000)), await stage.run(ticket(1000))];
  expect(statuses(small)).toEqual(['in_review']);
  for (const { id } of [large, small]) await stage.decide(id, 'reject');
  await stage.run(ticket(2000));
  await stage.passTime('25h');
  await stage.run(ticket(5000));
  expect(amounts(shop)).toEqual([3000, 2000, 5000]);
});
