import { expect, test } from 'vitest';
import { createClient } from '../../../src/api/client.ts';
import { WAKE_SIGNAL } from '../../../src/protocol/activities.ts';
import {
  amounts,
  desk,
  email,
  getOrder,
  guardedRefund,
  largeRefund,
  lastResult,
  obedient,
  refund,
  resultsIn,
  statuses,
  world,
} from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const refundCall = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const emailCall = { call: 'email', input: { text: 'We are on it.' } };
const cap = {
  id: 'refund-cap',
  on: 'refund',
  when: 'input.amount > 20000',
  deny: 'Refunds over 20000 go through accounts.',
};

async function refundDesk(amount: number, rules: object[] = [largeRefund, cap]) {
  const shop = world();
  const { config, model } = desk({
    tools: [guardedRefund(shop)],
    script: [refundCall(amount), 'Done.'],
    policy: { rules },
  });
  await stage.deploy(config);
  return { shop, model, run: await stage.run() };
}

test('a small refund is paid once, under the key of its ledger row', async () => {
  const shop = world();
  const script = [{ call: 'getOrder', input: { orderId: 'A1' } }, refundCall(100), 'Refunded.'];
  const { config, model } = desk({ tools: [getOrder(shop), refund(shop)], script, policy: { rules: [largeRefund] } });
  await stage.deploy(config);
  const run = await stage.run();

  expect(run).toMatchObject({ status: 'completed', output: 'Refunded.' });
  expect(shop.refunds).toEqual([{ orderId: 'A1', amount: 100, key: run.actions[0].id }]);
  expect(lastResult(model)).toEqual({ type: 'json', value: { status: 'applied', result: { refundId: 'rf-1' } } });
  await stage.workflow(run.id).result();
  const { events } = await stage.workflow(run.id).fetchHistory();
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(activities).toEqual(['belayThink']);
});

test('a large refund waits for the role that the rule names', async () => {
  const { shop, run } = await refundDesk(6000);
  const review = await stage.review(run.id);
  expect(run).toMatchObject({ status: 'waiting', waitingFor: 'review' });
  expect(review).toMatchObject({
    kind: 'approval',
    action: 'refund',
    input: { amount: 6000 },
    title: 'Refund 6000 on A1',
    before: { refundable: 50_000 },
    reasons: [{ code: 'large-refund' }],
    allowedDecisions: ['approve', 'edit', 'reject', 'send_back'],
  });

  const support = await stage.clientFor('sam', 'support');
  await expect(support.reviews.decide(review.id, { decision: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await support.reviews.list({ run: run.id })).items).toEqual([]);
  expect(shop.refunds).toEqual([]);

  const finance = await stage.clientFor('fin', 'finance');
  const decided = await finance.reviews.decide(review.id, { decision: 'approve' });
  expect(decided.decisions).toMatchObject([{ decision: 'approve', by: 'fin' }]);
  expect((await stage.rested(run.id)).status).toBe('completed');
  expect(amounts(shop)).toEqual([6000]);
});

test('deny beats review, and the agent carries on with the verdict', async () => {
  const { shop, model, run } = await refundDesk(30_000);
  expect(run).toMatchObject({ status: 'completed', actions: [{ status: 'denied', error: { code: 'rule_denied' } }] });
  expect(lastResult(model)).toEqual({ type: 'error-text', value: expect.stringContaining('go through accounts') });
  expect(shop.refunds).toEqual([]);
});

test.each([
  ['deny', { deny: 'No.' }, 'denied'],
  ['review', { review: { by: 'finance', otherwise: 'approve' } }, 'in_review'],
])('a %s rule whose expression fails never allows', async (_, effect, status) => {
  const { shop, run } = await refundDesk(100, [
    { id: 'broken', on: 'refund', when: 'runInput.tier == "gold"', ...effect },
  ]);
  expect(statuses(run)).toEqual([status]);
  await stage.passTime('8d');
  await stage.closed(run.id);
  expect(shop.refunds).toEqual([]);
});

test.each([
  ['is not on the allow-list', { agents: {} }, {}, 'not_allowed'],
  ['is in a read-only run', {}, { readOnly: true }, 'read_only'],
])('an action that %s is neither shown nor run', async (_, policy, request, code) => {
  const shop = world();
  const { config, model } = desk({ tools: [refund(shop)], script: [refundCall(100), 'Sorry.'], policy });
  await stage.deploy(config);
  const run = await stage.run(undefined, request);
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(['escalate']);
  expect(run.actions).toMatchObject([{ status: 'denied', error: { code } }]);
  expect(shop.refunds).toEqual([]);
});

test('an email and a refund in review survive a restart of the worker', async () => {
  const shop = world();
  const script = [{ calls: [emailCall, refundCall(6000)] }, 'Done.'];
  const { config, model } = desk({ tools: [email(shop), refund(shop)], script, policy: { rules: [largeRefund] } });
  await stage.deploy(config);
  const { id } = await stage.run();
  await stage.stopWorker();
  await stage.startWorker();

  expect((await stage.decide(id, 'approve')).status).toBe('completed');
  expect(shop.log).toEqual(['email', 'refund 6000']);
  expect(model.requests).toHaveLength(2);
});

test.each([
  ['denied', refundCall(30_000), undefined, []],
  ['malformed', refundCall(-1), undefined, []],
  ['rejected', refundCall(6000), { decision: 'reject' }, []],
  ['edited', refundCall(6000), { decision: 'edit', input: refundCall(60).input }, ['refund 60']],
])(
  'an email that follows the %s refund of its turn is not sent until the model asks again',
  async (_, call, says, paid) => {
    const shop = world();
    const emailOf = (text: string) => ({ call: 'email', input: { text } });
    const script = [{ calls: [call, emailOf('You have it all back.')] }, emailOf('Sorry.'), 'Done.'];
    const policy = { rules: [largeRefund, cap] };
    const { config, model } = desk({ tools: [email(shop), refund(shop)], script, policy });
    await stage.deploy(config);
    const id = await stage.start('Refund 6000, or else 30000, on A1.');
    if (says) await stage.client.reviews.decide((await stage.review(id)).id, says);
    await stage.closed(id);

    expect([shop.log, shop.emails]).toEqual([[...paid, 'email'], ['Sorry.']]);
    expect(resultsIn(model.requests[1])[1].output.value).toContain('The call of "refund" before it');
  },
);

test('of two calls in one turn, the approved one runs and the model hears of both', async () => {
  const shop = world();
  const script = [{ calls: [refundCall(6000), refundCall(7000)] }, 'Done.'];
  const { config, model } = desk({ tools: [refund(shop)], script, policy: { rules: [largeRefund] } });
  await stage.deploy(config);
  const { id } = await stage.run();
  const [first, second] = await stage.openReviews(id);
  await stage.client.reviews.decide(second.id, { decision: 'reject', reason: 'One is enough' });
  await stage.client.reviews.decide(first.id, { decision: 'approve' });

  expect(statuses(await stage.closed(id))).toEqual(['applied', 'rejected']);
  expect(amounts(shop)).toEqual([6000]);
  expect(resultsIn(model.requests[1]).map(({ output }) => output)).toMatchObject([
    { value: { status: 'applied' } },
    { type: 'error-text', value: expect.stringContaining('One is enough') },
  ]);
});

test('an edit is paid as edited, and the model is told', async () => {
  const { shop, model, run } = await refundDesk(6000);
  await stage.decide(run.id, 'edit', { input: { orderId: 'A1', amount: 5500 } });
  expect(amounts(shop)).toEqual([5500]);
  expect(lastResult(model)).toMatchObject({ value: { status: 'applied', input: { amount: 5500 } } });
});

test.each([
  ['the schema', { decision: 'edit', input: { orderId: 'A1', amount: -1 } }, 'amount'],
  ['a deny rule', { decision: 'edit', input: { orderId: 'A1', amount: 25_000 } }, 'through accounts'],
  ['a guard', { decision: 'edit', input: { orderId: 'A1', amount: 60_000 } }, 'More than is left'],
  ['the review, for another action', { decision: 'edit', action: 'email', input: { text: 'Hi' } }, 'action'],
  ['the review, as an approval with an input', { decision: 'approve', input: { orderId: 'A1', amount: 1 } }, 'edit'],
  ["the review's kind", { decision: 'applied' }, 'approve, edit'],
])('a decision that %s refuses leaves the review open', async (refuser, decision, cause) => {
  // The cap is lower than the balance, and a rule's reason would come first.
  const { shop, run } = await refundDesk(6000, refuser === 'a guard' ? [largeRefund] : [largeRefund, cap]);
  const review = await stage.review(run.id);
  const answer = await stage.http('POST', `/v1/reviews/${review.id}/decision`, decision);
  expect(answer).toMatchObject({ status: 422, body: { detail: expect.stringContaining(cause) } });
  expect((await stage.http('POST', `/v1/reviews/${review.id}/preview`, decision)).body).toEqual(answer.body);
  expect(await stage.openReviews(run.id)).toMatchObject([{ id: review.id }]);
  expect(shop.refunds).toEqual([]);
});

test('an edit that only a worker can refuse opens the review again, for a role that may try edits and no other', async () => {
  const shop = world();
  const snapshot = ({ orderId }) => ({ refundable: { A1: 9000, B2: 0 }[orderId] ?? orderId.is.unknown });
  const tools = [guardedRefund(shop, { snapshot })];
  await stage.deploy(desk({ script: [refundCall(6000), 'Done.'], tools, policy: { rules: [largeRefund] } }).config);
  const id = await stage.start();
  for (const [orderId, cause] of [
    ['B2', 'More than is left'],
    ['typo', 'unknown'],
  ]) {
    const edit = { decision: 'edit', input: { orderId, amount: 60 } } as const;
    const review = await stage.review(id);
    expect(await stage.client.reviews.preview(review.id, edit)).toEqual({ title: `Refund 60 on ${orderId}` });
    const stranger = await stage.clientFor(`not-finance-${orderId}`, 'support');
    await expect(stranger.reviews.preview(review.id, edit)).rejects.toMatchObject({ code: 'forbidden' });
    await stage.client.reviews.decide(review.id, edit);
    expect(await stage.review(id)).toMatchObject({
      ...{ by: 'finance', input: { orderId: 'A1', amount: 6000 } },
      reasons: [{ code: 'large-refund' }, { code: 'edit_refused', message: expect.stringContaining(cause) }],
    });
  }
  await stage.decide(id, 'edit', { input: { orderId: 'A1', amount: 60 } });
  expect(shop.refunds).toMatchObject([{ orderId: 'A1', amount: 60 }]);
});

const colleague = { actor: { id: 'clerk', roles: ['finance'] } };

test("the step after an edit goes to the colleagues who edited, and not to the run's own actor", async () => {
  const shop = world();
  const rules = [{ ...largeRefund, review: { by: 'finance', notStarter: true } }];
  const script = [{ calls: [refundCall(6000), emailCall] }, 'Done.'];
  await stage.deploy(desk({ proposes: [refund(shop), email(shop)], script, policy: { rules } }).config);
  const id = await stage.start('Please help.', colleague);
  const [clerk, editor] = [await stage.clientFor('clerk', 'finance'), await stage.clientFor('editor', 'finance')];
  await editor.reviews.decide((await stage.review(id)).id, { decision: 'edit', input: refundCall(60).input });
  const next = await stage.review(id);
  await expect(clerk.reviews.decide(next.id, { decision: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
  await editor.reviews.decide(next.id, { decision: 'approve' });
  await stage.closed(id);
  expect(shop.log).toEqual(['refund 60', 'email']);
});

test('an approval that a changed state has voided is asked for on the same terms, though its rule fires no more', async () => {
  const shop = world();
  const review = { by: 'finance', notStarter: true, approvals: 2, decisions: ['approve', 'reject'] };
  const rules = [{ id: 'rich', on: 'refund', when: 'before.refundable > 40000', review }];
  await stage.deploy(
    desk({ tools: [guardedRefund(shop)], script: [refundCall(60), 'Done.'], policy: { rules } }).config,
  );
  const first = await stage.review(await stage.start('Please help.', colleague));
  shop.paid = 30_000;
  for (const name of ['first', 'second'])
    await (await stage.clientFor(name, 'finance')).reviews.decide(first.id, { decision: 'approve' });
  expect(await stage.review(first.runId)).toMatchObject({
    reasons: [{ code: 'state_changed' }],
    ...{ approvals: 2, excluded: ['clerk', 'tester'], allowedDecisions: ['approve', 'reject'] },
  });
});

test("a repeat of what was sent back in a review that was not reserved gives the run's actor no edit", async () => {
  const script = [refundCall(6000), refundCall(6000), 'Done.'];
  await stage.deploy(desk({ tools: [refund(world())], script, policy: { rules: [largeRefund] } }).config);
  const { id, runId } = await stage.review(await stage.start('Please help.', colleague));
  // As an earlier release stored it.
  const allowed = ['approve', 'edit', 'reject', 'send_back'];
  await stage.db.rows('UPDATE belay.reviews SET reserved_for = NULL, allowed = $2 WHERE id = $1', [id, allowed]);
  await stage.decide(runId, 'send_back', { reason: 'Look again.' });
  expect((await stage.review(runId)).allowedDecisions).toEqual(['approve', 'reject', 'send_back']);
});

test("an edit that trips another role's rule opens that review", async () => {
  const huge = { id: 'huge', on: 'refund', when: 'input.amount > 10000', review: { by: 'director' } };
  const { shop, run } = await refundDesk(6000, [largeRefund, huge]);
  await stage.decide(run.id, 'edit', { input: { orderId: 'A1', amount: 12_000 } });
  expect(await stage.openReviews(run.id)).toMatchObject([{ by: 'director', input: { amount: 12_000 } }]);
  expect(shop.refunds).toEqual([]);
  await stage.decide(run.id, 'approve');
  expect(amounts(shop)).toEqual([12_000]);
});

test('of two decisions through two API processes, one stands and the other is told whose', async () => {
  const { shop, run } = await refundDesk(6000);
  const { id } = await stage.review(run.id);
  const other = await stage.startApi();
  const clients = [
    await stage.clientFor('ana', 'finance'),
    createClient({ url: other.url, token: await stage.tokenFor('ben', 'finance') }),
  ];
  const answers = await Promise.allSettled(clients.map((client) => client.reviews.decide(id, { decision: 'approve' })));
  await other.stop();

  const winner = answers.find((answer) => answer.status === 'fulfilled').value.decisions[0].by;
  expect(answers.filter((answer) => answer.status === 'rejected')).toMatchObject([
    { reason: { code: 'already_decided', message: expect.stringContaining(winner) } },
  ]);
  await stage.closed(run.id);
  expect(amounts(shop)).toEqual([6000]);
});

test('a reviewer on a stale page, through another API process, is told whose decision stands', async () => {
  const { shop, run } = await refundDesk(6000);
  const other = await stage.startApi();
  const stale = createClient({ url: other.url, token: await stage.tokenFor('late', 'finance') });
  const [{ id }] = (await stale.reviews.list({ run: run.id })).items;
  await stage.decide(run.id, 'approve');
  const refusal = await stale.reviews.decide(id, { decision: 'approve' }).catch((error) => error);
  await other.stop();
  expect(refusal).toMatchObject({ code: 'already_decided', message: 'Already decided by tester: approve.' });
  expect(amounts(shop)).toEqual([6000]);
});

test('a repeat with the same Idempotency-Key gets its first answer', async () => {
  const { run } = await refundDesk(6000);
  const path = `/v1/reviews/${(await stage.review(run.id)).id}/decision`;
  const send = (key?: string) =>
    stage.http('POST', path, { decision: 'approve' }, key ? { 'idempotency-key': key } : {});
  const first = await send('k1');
  expect(await send('"k1"')).toMatchObject({ status: 200, body: first.body });
  expect([(await send('k2')).status, (await send()).status]).toEqual([409, 409]);
  await stage.closed(run.id);
});

test('a signal sent straight to Temporal approves nothing', async () => {
  const { shop, run } = await refundDesk(6000);
  const completions = async () =>
    (await stage.workflow(run.id).fetchHistory()).events.filter((event) => event.activityTaskCompletedEventAttributes)
      .length;
  await stage.workflow(run.id).signal(WAKE_SIGNAL, { decision: 'approve' });
  await eventually(async () => (await completions()) >= 2);
  expect(statuses(await stage.rested(run.id))).toEqual(['in_review']);
  expect(shop.refunds).toEqual([]);
});

test('a decision made with no worker running takes effect when one starts', async () => {
  const { shop, run } = await refundDesk(6000);
  await stage.stopWorker();
  await stage.client.reviews.decide((await stage.review(run.id)).id, { decision: 'approve' });
  expect(shop.refunds).toEqual([]);
  await stage.startWorker();
  await stage.closed(run.id);
  expect(amounts(shop)).toEqual([6000]);
});

test('an approval after the deadline is refused, even before any worker has noticed', async () => {
  const { shop, run } = await refundDesk(6000);
  const { id } = await stage.review(run.id);
  await stage.stopWorker();
  await stage.db.rows('UPDATE belay.reviews SET deadline = belay.now() WHERE id = $1', [id]);
  await expect(stage.client.reviews.decide(id, { decision: 'approve' })).rejects.toMatchObject({ code: 'expired' });
  await stage.startWorker();
  expect(statuses(await stage.closed(run.id))).toEqual(['expired']);
  expect(shop.refunds).toEqual([]);
});

test.each([
  ['reject', []],
  ['approve', [6000]],
])('at the deadline, "otherwise: %s" decides', async (otherwise, paid) => {
  const { shop, run } = await refundDesk(6000, [
    { ...largeRefund, review: { by: 'finance', within: '500ms', otherwise } },
  ]);
  await stage.closed(run.id);
  expect(amounts(shop)).toEqual(paid);
});

test('a rule on confidence adds the argument for the model, and strips it before the write', async () => {
  const shop = world();
  const calls = [{ confidence: 0.9, amount: 1 }, { confidence: 0.2, amount: 2 }, { amount: 3 }];
  const script = [{ calls: calls.map((input) => ({ call: 'refund', input: { orderId: 'A1', ...input } })) }];
  const rules = [{ id: 'unsure', on: 'refund', when: 'confidence < 0.7', review: { by: 'support' } }];
  const { config, model } = desk({ tools: [refund(shop)], script, policy: { rules } });
  await stage.deploy(config);
  const run = await stage.run();
  expect(model.requests[0].tools[0].inputSchema.required).toContain('confidence');
  expect(statuses(run)).toEqual(['applied', 'in_review', 'in_review']);
  expect(run.actions[0].input).toEqual({ orderId: 'A1', amount: 1 });
});

test('rules hold for reads too', async () => {
  const read: string[] = [];
  const tools = [getOrder(world(), { execute: ({ orderId }) => read.push(orderId) })];
  const script = [
    { calls: ['staff', 'vip', 'A1'].map((orderId) => ({ call: 'getOrder', input: { orderId } })) },
    'Done.',
  ];
  const rules = [
    { id: 'staff', on: 'getOrder', when: 'input.orderId == "staff"', deny: 'Not yours.' },
    { id: 'vip', on: 'getOrder', when: 'input.orderId == "vip"', review: { by: 'support' } },
  ];
  await stage.deploy(desk({ tools, script, policy: { rules } }).config);
  const { id } = await stage.run();
  expect(read).toEqual(['A1']);
  await expect(stage.decide(id, 'edit', { input: { orderId: 'staff' } })).rejects.toMatchObject({
    code: 'invalid_decision',
  });
  expect((await stage.decide(id, 'edit', { input: { orderId: 'B2' } })).status).toBe('completed');
  expect(read).toEqual(['A1', 'B2']);
});

test.each([
  ['returns false', () => false, 'denied'],
  ['returns nothing', () => undefined, 'denied'],
  ['throws', () => Promise.reject(new Error('boom')), 'denied'],
  ['asks for a person', () => ({ review: 'Looks odd', by: 'fraud' }), 'in_review'],
])('a guard that %s lets nothing through', async (_, guard, status) => {
  const shop = world();
  await stage.deploy(desk({ tools: [refund(shop, { guards: { guard } })], script: [refundCall(1), 'Done.'] }).config);
  expect(statuses(await stage.run())).toEqual([status]);
  expect(shop.refunds).toEqual([]);
});

test('watching lets no write out of its review, and one that is unsent when it ends meets the real gate', async () => {
  const shop = world();
  const legal = { ...largeRefund, id: 'legal', review: { by: 'legal' } };
  const deploy = (watch: boolean, options = {}) => {
    const policy = { agents: { resolver: { allow: ['refund'], watch } }, rules: [largeRefund, legal, cap] };
    return stage.deploy(desk({ script: obedient, tools: [guardedRefund(shop, options)], policy }).config);
  };
  await deploy(false);
  const early = await stage.run(refundCall(6000));
  await deploy(true);
  await stage.decide(early.id, 'approve');
  expect((await stage.review(early.id)).by).toBe('legal');

  await deploy(true, { holdFor: '1m' });
  const held = [await stage.run(refundCall(7000)), await stage.run(refundCall(60_000))];
  const options = { holdFor: '1m', needsNoSource: [] };
  const policy = (watch: boolean) => ({ agents: { resolver: { allow: ['refund'], watch } } });
  await stage.deploy(desk({ script: [refundCall(4321)], tools: [refund(shop, options)], policy: policy(true) }).config);
  held.push(await stage.run());
  expect(
    held.map(({ actions: [{ status, watched }] }) => [status, ...watched.reasons.map(({ code }) => code)]),
  ).toEqual([
    ['held', 'large-refund', 'legal'],
    ['held', 'large-refund', 'legal', cap.id, 'withinBalance'],
    ['held', 'no_source'],
  ]);

  await deploy(false, options);
  await stage.passTime('2m');
  await stage.actionBecomes(held[1].actions[0].id, 'denied');
  expect((await stage.review(held[0].id)).by).toBe('finance');
  expect((await stage.review(held[2].id)).reasons[0].code).toBe('no_source');
  expect(shop.refunds).toEqual([]);
});
