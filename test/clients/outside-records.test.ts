// Calls of an outside agent where they meet two approvals, business keys, retention and erasure.
import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { removeDueRuns } from '../../runtime/background/retention.ts';
import { toldOf } from '../../src/api/client.ts';
import { amounts, desk, obedient, refund, world } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { openShop, user } from '../support/outside.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const open = (options = {}) => openShop(stage, options);
const KEYED = { key: ({ orderId }) => orderId };
const isStored = async ({ runId }) => (await stage.http('GET', `/v1/runs/${runId}`)).status === 200;

async function ended(call: Promise<{ runId: string }>) {
  await stage.closed((await call).runId);
  return call;
}

describe('with two approvals', () => {
  const review = { by: 'finance', within: '4h', approvals: 2, notStarter: true };
  const policy = { rules: [{ id: 'four-eyes', on: 'refund', when: 'input.amount > 5000', review }] };
  const decideAs = async (name: string, { reviewId }, decision = 'approve') =>
    (await stage.clientFor(name, 'finance')).reviews.decide(reviewId, { decision });

  test('asking again keeps the first approval, and only the second pays', async () => {
    const { shop, pay } = await open({ policy });
    const write = await pay(6000);
    await decideAs('clerk', write);
    await expect(decideAs('clerk', write)).rejects.toMatchObject({ code: 'already_decided' });
    expect(await pay(6000)).toMatchObject({ id: write.id, status: 'in_review', reviewId: write.reviewId });
    expect(amounts(shop)).toEqual([]);
    await decideAs('manager', write);
    await stage.closed(write.runId);
    expect([(await pay(6000)).status, amounts(shop)]).toEqual(['duplicate', [6000]]);
  });

  test('neither the caller nor its actor gives one', async () => {
    const { pay } = await open({ policy });
    const write = await pay(6000, { actor: { id: 'clerk' } });
    for (const name of ['tester', 'clerk'])
      await expect(decideAs(name, write)).rejects.toMatchObject({ code: 'forbidden' });
  });

  test('a repeat takes both again', async () => {
    const { shop, pay } = await open({ policy });
    const write = await pay(6000, { messages: [user('Refund 6000')] });
    for (const name of ['clerk', 'manager']) await decideAs(name, write);
    await stage.closed(write.runId);
    await pay(6000, { messages: [user('Refund 6000')] });
    const repeat = await pay(6000, { messages: [user('Refund 6000'), user('And 6000 once more')] });
    // Whoever takes escalations says that it is meant, which is none of the rule's approvals.
    await stage.client.reviews.decide(repeat.reviewId, { decision: 'approve' });
    const { id: reviewId } = await stage.review(repeat.runId);
    expect(await decideAs('clerk', { reviewId })).toMatchObject({ status: 'open', approvals: 2 });
    expect(amounts(shop)).toEqual([6000]);
  });

  test('a rejection after one approval is told, and half the amount takes both', async () => {
    const { shop, pay } = await open({ policy });
    const write = await pay(6000);
    await decideAs('clerk', write);
    await decideAs('manager', write, 'reject');
    await stage.closed(write.runId);
    expect(toldOf(await pay(6000)).isError).toBe(true);
    const half = await pay(3000);
    await expect(decideAs('tester', half)).rejects.toMatchObject({ code: 'forbidden' });
    expect(await decideAs('clerk', half)).toMatchObject({ status: 'open', approvals: 2 });
    expect(amounts(shop)).toEqual([]);
  });
});

describe('with a business key', () => {
  test('calls at once, for other actors, and days later make one write, and another amount goes to a person', async () => {
    const { shop, pay } = await open({ refunds: KEYED });
    const writes = await Promise.all([1, 2, 3].map((id) => ended(pay(1200, { actor: { id: `user-${id}` } }))));
    const statuses = await Promise.all(writes.map(async ({ id }) => (await stage.client.actions.get(id)).status));
    expect(statuses.toSorted()).toEqual(['applied', 'duplicate', 'duplicate']);
    await stage.passTime('3d');
    expect([(await pay(1200)).status, (await pay(1300)).status]).toEqual(['duplicate', 'in_review']);
    expect(amounts(shop)).toEqual([1200]);
  });

  test("asking again after a reviewer's edit gets the edited write", async () => {
    const { shop, pay, decide } = await open({ refunds: KEYED });
    await decide(await pay(6000), { decision: 'edit', input: { orderId: shop.orderId, amount: 4000 } });
    expect([(await pay(6000)).status, amounts(shop)]).toEqual(['duplicate', [4000]]);
  });
});

describe('under the shortest retention', () => {
  const retention = { runs: '1h' };
  async function pass(duration: string) {
    await stage.passTime(duration);
    await removeDueRuns(stage.api.runtime);
  }

  test('a call is still known for a day, and goes after it', async () => {
    const { shop, pay, read } = await open({ retention });
    const [write, looked] = [await ended(pay(1200)), await ended(read())];
    await pass('2h');
    await eventually(async () => !(await isStored(looked)));
    expect([(await pay(1200)).status, amounts(shop)]).toEqual(['in_review', [1200]]);
    await pass('23h');
    await eventually(async () => !(await isStored(write)));
  });

  test("so is a flow's write on one subject", async () => {
    const shop = world();
    await stage.deploy({ ...desk({ script: obedient, tools: [refund(shop)] }).config, retention });
    const call = { call: 'refund', input: { orderId: shop.orderId, amount: 1200 } };
    await stage.run(call, { subject: shop.orderId });
    await pass('2h');
    await stage.run(call, { subject: shop.orderId });
    expect(amounts(shop)).toEqual([1200]);
  });

  test('a model that asks hours after the approval gets the receipt, and no second review', async () => {
    const { shop, pay, decide } = await open({ retention });
    await decide(await pay(6000), { decision: 'approve' });
    await pass('5h');
    expect([(await pay(6000)).status, amounts(shop)]).toEqual(['duplicate', [6000]]);
  });
});

describe('after an erasure', () => {
  test("no table holds what the subject's calls said, and their keys still stop a second write", async () => {
    const { shop, pay, read } = await open({ refunds: KEYED });
    const [subject, said] = [`person${randomUUID().slice(0, 8)}`, `secret${randomUUID().slice(0, 8)}`];
    const call = { subject, actor: { id: subject }, conversation: said, messages: [user(`Refund 1200. ${said}`)] };
    await ended(read(call));
    await ended(pay(1200, call, { idempotencyKey: 'first' }));
    const other = await ended(read({ subject: 'someone else' }));
    expect(await stage.client.subjects.erase(subject)).toMatchObject({ erased: { runs: 2 }, pending: { runs: 0 } });

    const tables = await stage.db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'belay'");
    for (const { tablename } of tables) {
      const found = await stage.db.rows(`SELECT FROM belay.${tablename} t WHERE t::text ~* $1`, [`${subject}|${said}`]);
      expect([tablename, found.length]).toEqual([tablename, 0]);
    }
    expect(await isStored(other)).toBe(true);
    await expect(pay(1200, call, { idempotencyKey: 'first' })).rejects.toThrow('has been removed');
    const again = await pay(1200, call);
    expect([again.status, toldOf(again).isError, amounts(shop)]).toEqual(['duplicate', false, [1200]]);
    expect(toldOf(again).text).not.toContain('undefined');
  });

  test('a call that was in review is decided first, and then goes', async () => {
    const { shop, pay } = await open();
    const subject = randomUUID();
    const write = await pay(6000, { subject });
    const { pending } = await stage.client.subjects.erase(subject);
    expect(pending.reasons.map(({ reason }) => reason)).toContain('open_review');
    await stage.client.reviews.decide(write.reviewId, { decision: 'approve' });
    await stage.closed(write.runId);
    await stage.passTime('2m');
    await eventually(async () => !(await isStored(write)));
    expect(amounts(shop)).toEqual([6000]);
  });
});
