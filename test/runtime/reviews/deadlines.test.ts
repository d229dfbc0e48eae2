import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { isVariation } from '../../../runtime/gate/variation.ts';
import { openSession } from '../../../runtime/store/access/sessions.ts';
import { assignTokens, newToken, saveToken } from '../../../runtime/store/access/tokens.ts';
import { createClient } from '../../../src/api/client.ts';
import { amounts, desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const call = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const ruleWith = (review: object, rest = {}) => ({
  ...largeRefund,
  review: { ...largeRefund.review, ...review },
  ...rest,
});
const eventsOf = async (id: string) =>
  (await stage.db.rows('SELECT type FROM belay.events WHERE review_id = $1 ORDER BY seq', [id])).map(
    ({ type }) => type,
  );

async function deployed(...rules: object[]) {
  const shop = world();
  await stage.deploy(
    desk({ script: obedient, tools: [refund(shop)], policy: { rules, access: { finance: ['start'] } } }).config,
  );
  return shop;
}

describe('a review that nobody takes', () => {
  const chased = ruleWith({ remindAfter: ['1h', '3h'], escalate: { to: 'manager', after: '2h' } });

  test('is reminded of, escalated, and then decided by its deadline', async () => {
    const shop = await deployed(chased);
    const { id } = await stage.run(call(6000));
    const review = await stage.review(id);
    for (let hour = 0; hour < 4; hour++) await stage.passTime('61m');
    await stage.closed(id);
    const steps = ['opened', 'reminder', 'escalated', 'reminder', 'closed'];
    expect(await eventsOf(review.id)).toEqual(steps.map((step) => `review.${step}`));
    expect(shop.refunds).toEqual([]);
  });

  test('can be decided by the other role once it has been escalated, and not before', async () => {
    const shop = await deployed(chased);
    const { id } = await stage.run(call(6000));
    const review = await stage.review(id);
    const manager = await stage.clientFor('manager-1', 'manager');
    await expect(manager.reviews.decide(review.id, { decision: 'approve' })).rejects.toMatchObject({
      code: 'forbidden',
    });
    await expect(manager.runs.get(id)).rejects.toMatchObject({ code: 'not_found' });
    await stage.passTime('121m');
    expect((await manager.reviews.list({ run: id })).items).toMatchObject([
      { escalation: { to: 'manager', done: true } },
    ]);
    expect((await manager.runs.list({ q: id })).items).toMatchObject([{ id }]);
    await manager.reviews.decide(review.id, { decision: 'approve' });
    await stage.closed(id);
    expect(amounts(shop)).toEqual([6000]);
  });

  test('a reminder after the deadline is refused in the policy', async () => {
    await expect(deployed(ruleWith({ remindAfter: '5h' }))).rejects.toThrow('5h is too late: the deadline is at 4h');
  });
});

describe('two-person approval', () => {
  const reviewers = () => Promise.all(['first', 'second'].map((name) => stage.clientFor(name, 'finance')));

  test('needs two different people', async () => {
    const shop = await deployed(ruleWith({ approvals: 2 }));
    const { id } = await stage.run(call(6000));
    const review = await stage.review(id);
    const [first, second] = await reviewers();
    expect(await first.reviews.decide(review.id, { decision: 'approve' })).toMatchObject({
      status: 'open',
      approvals: 2,
    });
    await expect(first.reviews.decide(review.id, { decision: 'approve' })).rejects.toThrow(
      'You have approved it already',
    );
    expect([(await stage.rested(id)).waitingFor, shop.refunds]).toEqual(['review', []]);
    await second.reviews.decide(review.id, { decision: 'approve' });
    await stage.closed(id);
    expect(amounts(shop)).toEqual([6000]);
  });

  /** Approves with a new token, or with a session such as single sign-on opens. */
  async function approveAs(reviewId: string, credential) {
    const { name, holder } = typeof credential === 'string' ? { name: credential } : credential;
    const path = `/v1/reviews/${reviewId}/decision`;
    const [token, roles] = [newToken(), ['finance']];
    if (!name.startsWith('sso:')) await saveToken(stage.db, token, { name, holder, roles });
    const headers = name.startsWith('sso:')
      ? { cookie: `${sessionCookie()}=${await openSession(stage.db, { name, roles })}`, origin: stage.api.url }
      : { authorization: `Bearer ${token}` };
    const body = JSON.stringify({ decision: 'approve' });
    return (await fetch(stage.api.url + path, { method: 'POST', headers, body })).json();
  }
  const sessionCookie = () => `belay_session_${new URL(stage.api.url).port}`;

  test('one person with a token and an account is one approver, and a doubt counts as one too', async () => {
    const shop = await deployed(ruleWith({ approvals: 2 }));
    const { id, runId } = await stage.review((await stage.run(call(6000))).id);
    await approveAs(id, 'payables');
    for (const again of ['sso:payables', 'sso:Payables@example.com', 'PAYABLES', { name: 'cli', holder: 'payables' }])
      expect(await approveAs(id, again)).toMatchObject({ code: 'already_decided' });
    expect(await approveAs(id, 'sso:00u1')).toMatchObject({
      code: 'forbidden',
      fix: expect.stringContaining('assign'),
    });
    await assignTokens(stage.db, 'payables', 'sso:00u1');
    expect(await approveAs(id, 'sso:00u1')).toMatchObject({ code: 'already_decided' });
    expect([(await stage.review(runId)).decisions.length, shop.refunds]).toEqual([1, []]);
    await approveAs(id, 'sso:00u2');
    await stage.closed(runId);
    expect(amounts(shop)).toEqual([6000]);
  });

  test("a run's starter and its actor cannot approve it under another name", async () => {
    const shop = await deployed(ruleWith({ notStarter: true }));
    const teller = await stage.clientFor('teller', 'operator');
    const own = await stage.review((await teller.runs.start({ flow: 'desk', input: call(6000) })).id);
    for (const name of ['sso:teller@example.com', 'Teller', 'sso:00u3'])
      expect(await approveAs(own.id, name)).toMatchObject({ code: 'forbidden' });

    const token = newToken();
    await saveToken(stage.db, token, { name: 'storefront', roles: [], can: ['start', 'impersonate'] });
    const start = { flow: 'desk', input: call(7000), actor: { id: 'Buyer@example.com', roles: [] } };
    const forThem = await stage.review((await createClient({ url: stage.api.url, token }).runs.start(start)).id);
    expect(await approveAs(forThem.id, 'sso:buyer@example.com')).toMatchObject({ code: 'forbidden' });
    await approveAs(forThem.id, 'sso:00u3');
    await stage.closed(forThem.runId);
    expect(amounts(shop)).toEqual([7000]);
  });

  test.each([0, 1])('one refusal ends it, also by reviewer %i', async (refuser) => {
    const shop = await deployed(ruleWith({ approvals: 2 }));
    const { id } = await stage.run(call(6000));
    const review = await stage.review(id);
    const clients = await reviewers();
    await clients[0].reviews.decide(review.id, { decision: 'approve' });
    await clients[refuser].reviews.decide(review.id, { decision: 'reject' });
    expect([(await stage.closed(id)).actions[0].status, shop.refunds]).toEqual(['rejected', []]);
    const exported = (await stage.client.decisions.list()).items.filter(({ runId }) => runId === id);
    expect(exported).toMatchObject([
      { by: 'first', decision: 'approve' },
      { by: ['first', 'second'][refuser], decision: 'reject' },
    ]);
  });

  test.each([
    ['under its own rule', 12_000],
    ['under a one-person rule of the same role', 6000],
  ])('is not got round by an edit %s', async (_, proposed) => {
    const shop = await deployed(largeRefund, ruleWith({ approvals: 2 }, { id: 'huge', when: 'input.amount > 10000' }));
    const { id } = await stage.run(call(proposed));
    await stage.decide(id, 'edit', { input: call(15_000).input });
    expect([await stage.review(id), shop.refunds]).toMatchObject([{ approvals: 2, input: { amount: 15_000 } }, []]);
  });

  test("holds for an agent's message too", async () => {
    const script = [{ call: 'finish', input: { output: 'Draft.' } }];
    const rules = [{ id: 'letter', on: 'resolver', review: { by: 'finance', approvals: 2 } }];
    await stage.deploy(desk({ script, outputSchema: z.string(), policy: { rules } }).config);
    const { id } = await stage.run();
    await stage.decide(id, 'edit', { input: 'Final.' });
    const review = await stage.review(id);
    for (const client of await reviewers()) await client.reviews.decide(review.id, { decision: 'approve' });
    expect((await stage.closed(id)).output).toBe('Final.');
  });
});

test('where the rule says so, nobody approves or edits a run that they started or that is for them', async () => {
  const shop = await deployed(ruleWith({ notStarter: true }));
  const clerk = await stage.clientFor('clerk', 'finance');
  const own = await stage.review((await clerk.runs.start({ flow: 'desk', input: call(6000) })).id);
  const forThem = await stage.review(await stage.start(call(7000), { actor: { id: 'clerk', roles: [] } }));
  for (const { id } of [own, forThem]) {
    await expect(clerk.reviews.decide(id, { decision: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
    await expect(clerk.reviews.decide(id, { decision: 'edit', input: call(1).input })).rejects.toMatchObject({
      code: 'forbidden',
    });
  }
  await clerk.reviews.decide(forThem.id, { decision: 'reject' });
  await stage.decide(own.runId, 'approve');
  expect(amounts(shop)).toEqual([6000]);
});

/** The model asks for 100, a reviewer makes it 60, and the model asks again. */
async function askAfterEdit(shop, again: number) {
  const own = (amount: number) => ({ call: 'refund', input: { orderId: shop.orderId, amount } });
  const totals = { count: { on: 'refund', per: 'input.orderId' } };
  // The rule asks about the first refund only, so it is not what stops the second.
  const rules = [ruleWith({}, { when: 'totals.count == 1' })];
  await stage.deploy(
    desk({ script: [own(100), own(again), 'Done.'], tools: [refund(shop)], policy: { totals, rules } }).config,
  );
  return stage.decide(await stage.start(), 'edit', { input: own(60).input, reason: 'Shipping is not refunded.' });
}

test('after an edit of 100 to 60, the model proposes 100 again: 60 is paid, and the repeat is held', async () => {
  const shop = world();
  const { orderId } = shop;
  const { id } = await askAfterEdit(shop, 100);
  const message = `tester has already changed "Refund 100 on ${orderId}" to {"orderId":"${orderId}","amount":60}: Shipping is not refunded.`;
  expect(await stage.review(id)).toMatchObject({
    by: 'finance',
    reasons: [{ code: 'earlier_decision', message }],
    related: [{ title: `Refund 60 on ${orderId}`, status: 'applied' }],
  });
  expect(amounts(shop)).toEqual([60]);
});

test('after an edit of 100 to 60, the model proposes 60: it gets the first receipt, and nobody is asked', async () => {
  const shop = world();
  const run = await askAfterEdit(shop, 60);
  expect([run.status, ...run.actions.map(({ status }) => status)]).toEqual(['completed', 'applied', 'duplicate']);
  expect(amounts(shop)).toEqual([60]);
});

test('a rejected refund does not get under the limit in parts, and a refund on another order is not held', async () => {
  const shop = world();
  const other = { call: 'refund', input: { orderId: 'B2', amount: 20 } };
  const script = [call(6000), other, call(3000), 'Done.'];
  await stage.deploy(desk({ script, tools: [refund(shop)], policy: { rules: [ruleWith({})] } }).config);
  const id = await stage.start('Refund 6000 on A1, or 3000 twice, and 20 on B2.');
  await stage.decide(id, 'reject');
  expect(await stage.review(id)).toMatchObject({ by: 'finance', reasons: [{ code: 'earlier_decision' }] });
  expect(amounts(shop)).toEqual([20]);
});

test.each([
  [{ to: 'a@b.test', text: 'You get it all.' }, { to: 'a@b.test', text: 'All of it is yours.' }, true],
  [{ to: 'a@b.test', text: 'You get it all.' }, { to: 'c@d.test', text: 'You get it all.' }, false],
  [{ order_id: 7, cents: 600 }, { order_id: 7, cents: 300, note: 'The first half' }, true],
  [{ order_id: 7, cents: 600 }, { order_id: 8, cents: 600 }, false],
])('%j and %j are one write, varied: %s', (one, other, expected) => expect(isVariation(one, other)).toBe(expected));
