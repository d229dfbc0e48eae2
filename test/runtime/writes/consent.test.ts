// The user's word on a write: a message that comes before it is sent, and a confirmation.
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { agent, defineConfig, each, flow } from '../../../src/index.ts';
import { amounts, desk, email, guardedRefund, largeRefund, pay, refund, statuses, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const TICKET = 'Please refund 6000, or at least 20.';
const call = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const lastWords = ({ prompt }) => prompt.findLast(({ role }) => role === 'user').content.at(-1).text;
const send = (id: string, text: string) => stage.client.runs.send(id, { text });

/** Asks for the refund whenever the user has just spoken, unless they have said "Stop". */
const heedful = (amount: number) => (request) =>
  request.prompt.at(-1).role === 'user' && lastWords(request) !== 'Stop' ? call(amount) : 'Done.';

async function refundDesk(amount: number, options = {}, rules = [largeRefund]) {
  const shop = world();
  const { config, model } = desk({ tools: [guardedRefund(shop, options)], script: heedful(amount), policy: { rules } });
  await stage.deploy(config);
  return { shop, model };
}

describe('a write waits until the agent has read what the user wrote', () => {
  test.each([
    ['Stop', []],
    ['Thank you', [20]],
  ])('"%s" while the model is deciding pays %j', async (text, paid) => {
    const shop = world();
    const started = Promise.resolve().then(() => stage.deploy(config).then(() => stage.start(TICKET)));
    const { config } = desk({
      tools: [refund(shop)],
      async script(request, turn) {
        if (turn === 0) await send(await started, text);
        return heedful(20)(request);
      },
    });
    const run = await stage.closed(await started);
    expect(amounts(shop)).toEqual(paid);
    expect(run.actions[0]).toMatchObject({ status: 'cancelled', error: { code: 'message_unread' } });
  });

  test('"Stop" at the last moment, after the recheck, pays nothing', async () => {
    const { shop } = await refundDesk(20);
    stage.atPoint = async (point, { runId }) => {
      if (point === 'rechecked') await send(runId, 'Stop');
    };
    expect(await stage.run(TICKET)).toMatchObject({ status: 'completed' });
    expect(amounts(shop)).toEqual([]);
  });

  test('"Stop" during a hold is read at once, also by a new worker', async () => {
    const { shop } = await refundDesk(20, { holdFor: '1h' });
    const { id } = await stage.run(TICKET);
    await stage.stopWorker();
    await send(id, 'Stop');
    await stage.startWorker();
    expect(statuses(await stage.closed(id))).toEqual(['cancelled']);
    expect(amounts(shop)).toEqual([]);
  });

  test.each([
    ['Stop', []],
    ['Any news?', [6000]],
  ])('the reviewer sees "%s", and their one approval pays %j', async (text, paid) => {
    const { shop } = await refundDesk(6000);
    const { id } = await stage.run(TICKET);
    await send(id, text);
    const review = await stage.client.reviews.get((await stage.review(id)).id);
    expect(review.context).toMatchObject({ messages: 1, conversation: [{ text, unread: true }] });
    const approve = (messagesSeen) => stage.client.reviews.decide(review.id, { decision: 'approve', messagesSeen });
    await expect(approve(0)).rejects.toMatchObject({ code: 'message_unread' });
    await approve(1);
    expect(await stage.rested(id)).toMatchObject({ status: 'completed' });
    expect(amounts(shop)).toEqual(paid);
  });

  test('an approval that was given before the message is asked for again', async () => {
    const { shop } = await refundDesk(6000, { holdFor: '1h' });
    const { id } = await stage.run(TICKET);
    await stage.decide(id, 'approve');
    await send(id, 'Any news?');
    await stage.review(id);
    expect(amounts(shop)).toEqual([]);
  });

  test('so is one of two approvals that was given before it', async () => {
    const { shop } = await refundDesk(6000, {}, [{ ...largeRefund, review: { by: 'finance', approvals: 2 } }]);
    const { id } = await stage.run(TICKET);
    const first = await stage.review(id);
    await (await stage.clientFor('early', 'finance')).reviews.decide(first.id, { decision: 'approve' });
    await send(id, 'Any news?');
    await (await stage.clientFor('late', 'finance')).reviews.decide(first.id, { decision: 'approve' });
    expect((await stage.review(id)).id).not.toBe(first.id);
    expect(amounts(shop)).toEqual([]);
  });

  test('an approval of a number that has no source stands too', async () => {
    const shop = world();
    await stage.deploy(
      desk({ tools: [refund(shop, { needsNoSource: [] })], script: [call(77), call(77), call(77), 'Done.'] }).config,
    );
    const { id } = await stage.run(TICKET);
    await send(id, 'Any news?');
    expect(await stage.decide(id, 'approve')).toMatchObject({ status: 'completed' });
    expect(amounts(shop)).toEqual([77]);
  });

  test('an approval does not pass to another amount', async () => {
    const shop = world();
    const script = [call(6000), call(7000), 'Done.'];
    await stage.deploy(desk({ tools: [refund(shop)], script, policy: { rules: [largeRefund] } }).config);
    const { id } = await stage.run(TICKET);
    await send(id, 'Make it 7000.');
    await stage.decide(id, 'approve');
    expect(await stage.review(id)).toMatchObject({ input: { amount: 7000 } });
    expect(amounts(shop)).toEqual([]);
  });

  test('an agent in a branch reads it too', async () => {
    const shop = world();
    const tools = [refund(shop, { holdFor: '1h' })];
    const resolver = agent({ name: 'resolver', model: scriptedModel(heedful(20)), instructions: 'Refund.', tools });
    const flows = [flow({ name: 'all', steps: { all: each(resolver) }, start: 'all' })];
    await stage.deploy(defineConfig({ flows, policy: { agents: { resolver: { allow: ['refund'] } } } }));
    const { id } = await stage.run([TICKET]);
    await send(id, 'Stop');
    await stage.review(id);
    expect(statuses(await stage.client.runs.get(id))).toEqual(['cancelled']);
    expect(amounts(shop)).toEqual([]);
  });
});

describe('a plan that the user interrupts', () => {
  const mail = { call: 'email', input: { text: 'Refunded.' } };
  const interrupting = (shop) =>
    refund(shop, {
      async execute(input, { runId, idempotencyKey }) {
        await send(runId, 'No email, please.');
        return pay(shop, input, idempotencyKey);
      },
      undo: { within: '1h', execute: () => shop.refunds.pop() },
    });

  test('keeps what was made, and goes back to its author with the rest unsent', async () => {
    const shop = world();
    const script = [{ calls: [call(20), mail] }, 'Proposed.', 'No email then.'];
    const { config, model } = desk({ proposes: [interrupting(shop), email(shop)], script });
    await stage.deploy(config);
    const run = await stage.closed(await stage.start(TICKET));
    expect(shop).toMatchObject({ refunds: [{ amount: 20 }], emails: [] });
    expect(run).toMatchObject({ status: 'completed', output: [{ action: 'refund', status: 'applied' }] });
    expect(JSON.stringify(model.requests.at(-1).prompt.slice(-2))).toMatch(/were made.*rf-1.*No email, please/);
  });

  test('goes back to the first of two authors, though the second has read the message', async () => {
    const shop = world();
    const author = (name: string, proposed, script) =>
      agent({ name, model: scriptedModel(script), instructions: 'Propose.', proposes: [proposed] });
    const steps = {
      payer: author('payer', refund(shop), [call(20), 'Proposed.', 'No refund then.']),
      writer: author('writer', email(shop), () => 'Nothing to add.'),
    };
    let paid = [];
    const routes = {
      async payer({ plan, visits, to }) {
        if (visits === 1) await send(await started, 'Stop');
        paid = plan;
        return to.writer('Go on.');
      },
      writer: ({ plan, to }) => to.commit([...paid, ...plan]),
    };
    const policy = { agents: { payer: { allow: ['refund'] }, writer: { allow: ['email'] } } };
    await stage.deploy(defineConfig({ flows: [flow({ name: 'two', steps, start: 'payer', routes })], policy }));
    const started = stage.start(TICKET);
    expect(await stage.closed(await started)).toMatchObject({
      status: 'completed',
      actions: [{ status: 'cancelled' }],
    });
    expect(amounts(shop)).toEqual([]);
  });

  test.each([
    ['answer', ['refund 20', 'email', 'after']],
    ['reject', ['refund 20']],
  ] as const)('goes to a person if code made it, and "%s" leads to %j', async (decision, log) => {
    const shop = world();
    const plan = [call(20), mail].map(({ call: action, input }) => ({ action, input }));
    // The date makes it a plan that JSON cannot hold.
    plan[1].input = { ...plan[1].input, at: new Date(0) };
    const dated = email(shop, { inputSchema: z.object({ text: z.string(), at: z.coerce.date() }) });
    const routes = { prepare: ({ to }) => to.commit(plan, { then: 'after' }) };
    const after = () => shop.log.push('after');
    await stage.deploy(
      defineConfig({
        flows: [flow({ name: 'code', steps: { prepare: () => null, after }, start: 'prepare', routes })],
        actions: [interrupting(shop), dated],
        policy: { agents: { prepare: { allow: ['refund', 'email'] } } },
      }),
    );
    const id = await stage.start(TICKET);
    expect((await stage.review(id)).title).toContain('No email, please.');
    expect(shop.log).toEqual(['refund 20']);
    expect((await stage.decide(id, decision, { reason: 'It is required.' })).closedAt).toBeDefined();
    expect(shop.log).toEqual(log);
  });
});

describe('an action that asks its user to confirm', () => {
  const actor = { id: 'customer', roles: [] };

  test('shows them the title, and takes a yes or no from them alone', async () => {
    const { shop } = await refundDesk(20, { confirm: true });
    const { id, confirmations } = await stage.run(TICKET, { actor });
    expect(confirmations).toEqual([{ reviewId: expect.any(String), title: 'Refund 20 on A1' }]);
    const { reviewId } = confirmations[0];
    const [customer, impostor] = [
      await stage.clientFor('customer'),
      await stage.clientFor('other', 'person:customer', '*'),
    ];
    for (const [client, onBehalfOf] of [[stage.client], [impostor], [impostor, 'customer'], [stage.client, 'other']]) {
      const decided = client.reviews.decide(reviewId, { decision: 'approve', onBehalfOf });
      await expect(decided).rejects.toMatchObject({ code: 'forbidden' });
    }
    const edit = { decision: 'edit', input: call(4000).input } as const;
    await expect(customer.reviews.decide(reviewId, edit)).rejects.toMatchObject({ code: 'invalid_decision' });

    const shown = await customer.reviews.get(reviewId);
    expect([shown.before, shown.context]).toEqual([undefined, undefined]);
    expect((await customer.reviews.list()).items.map((review) => review.id)).toEqual([reviewId]);
    await expect(customer.runs.get(id)).rejects.toMatchObject({ code: 'not_found' });
    expect(amounts(shop)).toEqual([]);
    await customer.reviews.decide(reviewId, { decision: 'approve' });
    expect((await stage.closed(id)).confirmations).toBeUndefined();
    expect(amounts(shop)).toEqual([20]);
  });

  test.each([
    ['approve', [20]],
    ['reject', []],
  ] as const)('takes "%s" through the application that started the run', async (decision, paid) => {
    const { shop } = await refundDesk(20, { confirm: true });
    const { id } = await stage.run(TICKET, { actor });
    // The user was shown no state, so a change of it does not ask them again.
    shop.paid += 1;
    expect(await stage.decide(id, decision, { onBehalfOf: 'customer' })).toMatchObject({ status: 'completed' });
    expect(amounts(shop)).toEqual(paid);
  });

  test('takes no prose for a yes, and no silence', async () => {
    const { shop } = await refundDesk(20, { confirm: { within: '5m' } });
    const { id } = await stage.run(TICKET, { actor });
    await send(id, 'Yes, go ahead');
    expect(statuses(await stage.rested(id))).toEqual(['cancelled', 'in_review']);
    await stage.passTime('6m');
    expect(statuses(await stage.closed(id))).toEqual(['cancelled', 'expired']);
    expect(amounts(shop)).toEqual([]);
  });

  test('asks again when a reviewer has changed the amount', async () => {
    const { shop } = await refundDesk(6000, { confirm: true });
    const { id } = await stage.run(TICKET, { actor });
    await stage.decide(id, 'approve', { onBehalfOf: 'customer' });
    const run = await stage.decide(id, 'edit', { input: call(5500).input });
    expect(run.confirmations).toMatchObject([{ title: 'Refund 5500 on A1' }]);
    expect(amounts(shop)).toEqual([]);
    await stage.decide(id, 'approve', { onBehalfOf: 'customer' });
    expect(amounts(shop)).toEqual([5500]);
  });
});
