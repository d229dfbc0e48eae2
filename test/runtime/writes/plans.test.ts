import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { agent, flow, planOf, Refused } from '../../../src/index.ts';
import {
  changeAddress,
  desk,
  email,
  guardedRefund,
  largeRefund,
  obedient,
  pay,
  refund,
  statuses,
  type World,
  world,
} from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const moveTo = (address: string) => ({ call: 'changeAddress', input: { address } });
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const notify = { call: 'email', input: { text: 'You have been refunded.' } };

async function commit(
  calls: object[],
  options: { refund?: (shop: World) => object; email?: object; undo?: object; script? } = {},
) {
  const shop = world();
  const proposes = [
    changeAddress(shop, {}, options.undo),
    guardedRefund(shop, options.refund?.(shop)),
    email(shop, options.email),
  ];
  const { config, model } = desk({ proposes, script: options.script ?? obedient, policy: { rules: [largeRefund] } });
  await stage.deploy(config);
  return { shop, model, run: await stage.run({ calls }) };
}

test('nothing is written until every step is approved, and the receipts end the run', async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(6000), refundOf(7000), notify, notify]);
  const reviews = await stage.openReviews(run.id);
  expect(reviews.map(({ plan }) => plan.length)).toEqual([4, 4]);
  await stage.decide(run.id, 'approve');
  expect(shop.log).toEqual([]);

  // The first refund changes the second one's snapshot. That is the plan's own doing, and asks nobody again.
  const done = await stage.decide(run.id, 'approve');
  expect(shop.log).toEqual(['address B', 'refund 6000', 'refund 7000', 'email']);
  expect(done.output[1]).toEqual({
    id: done.actions[1].id,
    action: 'refund',
    input: { orderId: 'A1', amount: 6000 },
    status: 'applied',
    result: { refundId: 'rf-1' },
  });
});

test('a rejected step rejects the plan, and closes its other reviews', async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(6000), refundOf(7000)]);
  const ended = await stage.decide(run.id, 'reject');
  expect([ended.status, statuses(ended)]).toEqual(['rejected', ['cancelled', 'rejected', 'cancelled']]);
  expect([shop.log, await stage.openReviews(run.id)]).toEqual([[], []]);
});

test('a denied step rejects the plan', async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(90_000)]);
  expect([run.status, run.error.code, shop.log]).toEqual(['rejected', 'guard_failed', []]);
});

test('a plan is checked as a whole before its first write', async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(6000)]);
  shop.paid = 10_000;
  await stage.decide(run.id, 'approve');
  expect([shop.log, (await stage.review(run.id)).before]).toEqual([[], { refundable: 10_000 }]);
  await stage.decide(run.id, 'approve');
  expect(shop.log).toEqual(['address B', 'refund 6000']);
});

test('an edit voids the approvals of the steps after it, and of none before it', async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(6000), notify]);
  await stage.decide(run.id, 'edit', { input: { orderId: 'A1', amount: 5500 } });
  expect(await stage.openReviews(run.id)).toMatchObject([
    { action: 'email', by: 'finance', reasons: [{ code: 'plan_edited' }] },
  ]);
  expect(shop.log).toEqual([]);
  await stage.decide(run.id, 'approve');
  expect(shop.log).toEqual(['address B', 'refund 5500', 'email']);
});

test('a plan that is sent back is made anew', async () => {
  const script = [
    refundOf(6000),
    'Proposed.',
    refundOf(7),
    { call: 'discardPlan', input: '' },
    refundOf(60),
    'Proposed again.',
  ];
  const { shop, model, run } = await commit([], { script });
  expect((await stage.decide(run.id, 'send_back', { reason: 'Only the postage' })).status).toBe('completed');
  expect(JSON.stringify(model.requests[2].prompt.at(-1))).toContain('Only the postage');
  expect(shop.log).toEqual(['refund 60']);
});

test('a failure stops the plan and undoes what was applied, in reverse order', async () => {
  const { shop, run } = await commit([moveTo('B'), moveTo('C'), moveTo('nowhere'), notify]);
  expect(run).toMatchObject({
    status: 'failed',
    error: { code: 'plan_failed', message: expect.stringContaining('No such address') },
  });
  expect(shop.log).toEqual(['address B', 'address C', 'address B', 'address 1 Old Street']);
  expect(statuses(run)).toEqual(['undone', 'undone', 'refused', 'cancelled']);
});

test("a later step's guard sees the plan's own writes, and what cannot be undone goes to a person", async () => {
  const { shop, run } = await commit([moveTo('B'), refundOf(5000), refundOf(4000)], {
    refund: (bank) => ((bank.paid = 6000), {}),
  });
  expect([run.status, shop.log]).toEqual(['failed', ['address B', 'refund 5000', 'address 1 Old Street']]);
  expect(await stage.openReviews(run.id)).toMatchObject([
    {
      kind: 'undo_failed',
      action: 'refund',
      allowedDecisions: ['resolve'],
      related: [{ status: 'undone' }, { status: 'applied', result: { refundId: 'rf-1' } }, { status: 'denied' }],
    },
  ]);
});

test('a roll-back that fails goes to a person', async () => {
  const { run } = await commit([moveTo('B'), moveTo('nowhere')], {
    undo: { execute: () => Promise.reject(new Refused('Locked')) },
  });
  expect([run.status, statuses(run)]).toEqual(['failed', ['undo_failed', 'refused']]);
  expect(await stage.openReviews(run.id)).toMatchObject([
    { kind: 'undo_failed', allowedDecisions: ['retry', 'resolve'] },
  ]);
});

test('no "refunded" email goes out while the refund is in doubt', async () => {
  const execute =
    (bank: World) =>
    (input, { idempotencyKey }) =>
      pay(bank, input, idempotencyKey) && Promise.reject(new Error('lost'));
  const { shop, run } = await commit([refundOf(5), notify], { refund: (bank) => ({ execute: execute(bank) }) });
  expect([run.waitingFor, shop.log]).toEqual(['review', ['refund 5']]);
  await stage.decide(run.id, 'applied');
  expect(shop.log).toEqual(['refund 5', 'email']);
});

test('a held step that is withdrawn is skipped, and a person decides on the steps that counted on it', async () => {
  const { shop, run } = await commit([notify, moveTo('B')], { email: { holdFor: '1h' } });
  await stage.client.actions.undo(run.actions[0].id);
  expect((await stage.review(run.id)).reasons[0].message).toMatch(/^An earlier step was withdrawn/);
  expect(shop.log).toEqual([]);
  await stage.decide(run.id, 'approve');
  expect((await stage.closed(run.id)).output).toMatchObject([{ status: 'cancelled' }, { status: 'applied' }]);
  expect(shop.log).toEqual(['address B']);
});

test('taking back an earlier step stops those that have yet to run', async () => {
  const { shop, run } = await commit([moveTo('B'), notify], { email: { holdFor: '1h' } });
  await stage.client.actions.undo(run.actions[0].id);
  await stage.passTime('2h');
  expect((await stage.closed(run.id)).status).toBe('failed');
  expect(shop.log).toEqual(['address B', 'address 1 Old Street']);
});

test("a verifier sees the plan, and a step that its route adds answers to the verifier's allow-list", async () => {
  const shop = world();
  const [payOut, tell] = [refund(shop), email(shop)];
  const resolver = agent({
    name: 'resolver',
    model: scriptedModel([refundOf(5), 'Proposed.']),
    instructions: '',
    proposes: [payOut],
  });
  const model = scriptedModel(['Fine.']);
  const verifier = agent({
    name: 'verifier',
    model,
    instructions: '',
    inputSchema: z.object({ plan: planOf([payOut]) }),
  });
  const routes = {
    resolver: ({ plan, to }) => to.verifier({ plan }),
    verifier: ({ input, runInput, to }) => to.commit([...input.plan, ...runInput.extra], { then: 'count' }),
  };
  const steps = { resolver, verifier, count: (receipts) => receipts.length };
  await stage.deploy({
    flows: [flow({ name: 'checked', steps, start: 'resolver', routes })],
    actions: [tell],
    policy: { agents: { resolver: { allow: ['refund', 'email'] } } },
  });

  expect(await stage.run({ extra: [{ action: 'email', input: { text: 'Hi' } }] })).toMatchObject({
    status: 'rejected',
    error: { code: 'not_allowed' },
  });
  expect(JSON.stringify(model.requests[0].prompt)).toContain('refund');
  const run = await stage.run({ extra: [] });
  expect([run.output, shop.log]).toEqual([1, ['refund 5']]);
  expect((await stage.trace(run.id, 'message')).map(({ data }) => data.message.kind)).toEqual([
    'request',
    'proposal',
    'proposal',
    'done',
    'proposal',
  ]);
});
