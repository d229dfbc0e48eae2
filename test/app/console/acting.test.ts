// Cancel, undo and retry from a run's page, and the day after an outage or a deploy. The models are scripted stand-ins.
import { expect, test } from 'vitest';
import { z } from 'zod';
import { flow, Refused } from '../../../src/index.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { project } from '../../support/cli.ts';
import {
  amounts,
  changeAddress,
  desk,
  email,
  getOrder,
  largeRefund,
  obedient,
  refund,
  resultsIn,
  statuses,
  world,
} from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { button, cardOf, isRefused, sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole();

const move = (address: string) => ({ call: 'changeAddress', input: { address } });
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const notify = { call: 'email', input: { text: 'It is done.' } };
const titled = { title: ({ address }) => `Move to ${address}` };
const LOOK_UP = { call: 'getOrder', input: { orderId: 'A1' } };

/** The rows of what will follow, each as its title and its fate. */
async function foretold(page, last: string) {
  const rows = page.getByRole('region', { name: 'What will follow' }).getByRole('listitem');
  await rows.getByText(last).first().waitFor();
  return (await rows.allInnerTexts()).map((text) => text.replace(/\s+/g, ' '));
}

/** A desk whose model is down until `provider.isUp`. */
async function outage(script) {
  await openOffice();
  const [shop, provider] = [world(), { isUp: false }];
  const { config, model } = desk({
    script(request, turn) {
      if (!provider.isUp && turn > 0) throw Object.assign(new Error('Overloaded'), { statusCode: 503 });
      return script[turn];
    },
    ...{
      tools: [refund(shop), email(shop)],
      limits: { attempts: 1 },
      policy: { escalations: { retryAfter: ['1h', '2h'] } },
    },
  });
  await stage.deploy(config);
  return { shop, provider, model };
}

test('undoing a step of an open plan warns first that the run fails, and then does as it said', async () => {
  const shop = world();
  const proposes = [
    refund(shop),
    changeAddress(shop, titled),
    email(shop, { holdFor: '1h', title: () => 'Tell them' }),
  ];
  await stage.deploy(desk({ proposes, script: obedient }).config);
  const run = await stage.run({ calls: [refundOf(20), move('2 New Road'), notify] }, { subject: 'case-plan' });
  const page = await visit(`/runs/${run.id}`);

  await button(page, 'Undo Move to 2 New Road').click();
  await sees(page, 'Undoing it stops the plan, and the run fails and cannot be retried.');
  expect(await foretold(page, 'Will not be sent')).toEqual([
    'Refund 20 on A1 It cannot be undone. Stays in effect',
    'Move to 2 New Road Will be undone',
    'Tell them Will not be sent',
  ]);
  expect(await accessibilityFaults(page)).toEqual([]);
  expect(shop.address).toBe('2 New Road');
  await button(page, 'Undo it').click();

  const ended = await stage.closed(run.id);
  expect([ended.status, ...statuses(ended)]).toEqual(['failed', 'applied', 'undone', 'cancelled']);
  expect(shop.log).toEqual(['refund 20', 'address 2 New Road', 'address 1 Old Street']);
  await button(page, 'Retry').click();
  await sees(page, 'someone has asked to undo');
  expect(await isRefused(page, 'Retry the run')).toBe(true);

  const done = await stage.run({ calls: [move('3 Far Road'), refundOf(30)] });
  await page.goto(`${stage.api.url}/runs/${done.id}`);
  await button(page, 'Undo all').click();
  expect(await foretold(page, 'Will be undone')).toEqual([
    'Move to 3 Far Road Will be undone',
    'Refund 30 on A1 It cannot be undone. Stays in effect',
  ]);
  await button(page, 'Undo all of it').click();
  await stage.actionBecomes(done.actions[0].id, 'undone');
  expect(shop.address).toBe('1 Old Street');
});

test('the forecast is true of a held step that is withdrawn, and of a write in doubt when its run is cancelled', async () => {
  const shop = world();
  const lost = changeAddress(shop, { execute: () => Promise.reject(new Error('socket hang up')) });
  await stage.deploy(desk({ proposes: [refund(shop, { holdFor: '1h' }), email(shop), lost], script: obedient }).config);
  async function fatesOf({ id }, query) {
    const { prospect, writes } = await stage.client.runs.forecast(id, query);
    return [prospect, ...writes.map(({ fate }) => fate)];
  }

  const held = await stage.run({ calls: [refundOf(20), notify] });
  const action = held.actions[0].id;
  expect(await fatesOf(held, { of: 'undo', action })).toEqual(['goes_on', 'withdrawn', 'reviewed_again']);
  await stage.client.actions.undo(action);
  expect(await stage.review(held.id)).toMatchObject({ action: 'email' });

  const doubted = await stage.run(move('2 New Road'));
  expect(await fatesOf(doubted, { of: 'cancel' })).toEqual(['is_cancelled', 'stands_if_landed']);
  expect(await fatesOf(doubted, { of: 'cancel_with_undo' })).toEqual(['is_cancelled', 'undone_if_landed']);
  await expect(fatesOf(doubted, { of: 'undo', action })).rejects.toMatchObject({ code: 'not_found' });
  await stage.client.runs.cancel(doubted.id, { undo: true });
  await stage.closed(doubted.id);
  await stage.decide(doubted.id, 'applied');
  expect(await stage.review(doubted.id)).toMatchObject({ kind: 'undo_failed' });
  await stage.decide(doubted.id, 'retry');
  await stage.actionBecomes(doubted.actions[0].id, 'undone');
  expect(shop.log).toEqual(['address 1 Old Street']);

  const vouchedFor = await stage.decide(await stage.start(move('3 Far Road')), 'applied');
  expect(await fatesOf(await stage.closed(vouchedFor.id), { of: 'undo' })).toEqual([
    'stays_closed',
    'undone_if_confirmed',
  ]);
  await stage.client.runs.undo(vouchedFor.id);
  const { id } = await stage.review(vouchedFor.id);
  const { skipped } = await stage.client.reviews.decideAll({ ids: [id], decision: 'retry' });
  expect(skipped).toMatchObject([{ error: { message: 'Trying again may overwrite a later change.' } }]);
});

test('a stuck run is cancelled as foretold, only by one who may, and not if it has moved on meanwhile', async () => {
  const shop = world();
  const tools = [refund(shop), changeAddress(shop, titled)];
  const script = [move('2 New Road'), refundOf(6000), refundOf(7000), 'Done.'];
  const rules = [largeRefund];
  await stage.deploy(desk({ tools, script, policy: { rules, access: { finance: ['read'] } } }).config);
  const { id } = await stage.run('Help.', { subject: 'case-stuck' });

  const reader = await visit(`/runs/${id}`, { name: 'clerk', roles: ['finance'] });
  await sees(reader, 'Waiting for a review');
  expect(await reader.getByRole('button', { name: /Cancel|Undo|Retry/ }).count()).toBe(0);
  const clerk = await stage.clientFor('clerk', 'finance');
  await expect(clerk.runs.forecast(id)).rejects.toMatchObject({ code: 'forbidden' });

  const page = await visit(`/runs/${id}`);
  await button(page, 'Cancel run').click();
  expect(await foretold(page, 'Stays in effect')).toEqual([
    'Move to 2 New Road Stays in effect',
    'Refund 6000 on A1 Will not be sent',
  ]);
  await page.getByLabel('Also undo what it has done').check();
  await foretold(page, 'Will be undone');
  await stage.decide(id, 'approve');
  await button(page, 'Cancel and undo').click();
  await sees(page, 'The run has moved on, so nothing was done.');
  expect(await foretold(page, 'It cannot be undone')).toEqual([
    'Move to 2 New Road Will be undone',
    'Refund 6000 on A1 It cannot be undone. Stays in effect',
    'Refund 7000 on A1 Will not be sent',
  ]);
  expect(await stage.openReviews(id)).toHaveLength(1);

  await button(page, 'Cancel and undo').click();
  expect((await stage.closed(id)).status).toBe('cancelled');
  expect(shop.log).toEqual(['address 2 New Road', 'refund 6000', 'address 1 Old Street']);
});

test('failed runs are retried from their page, and by cause, where only those that were ticked go on', async () => {
  const [shop, mail] = [world(), { isUp: false }];
  const sends = email(shop, {
    title: () => 'Tell them',
    execute({ text }) {
      if (!mail.isUp) throw new Refused('The mail server is down');
      shop.emails.push(text);
    },
  });
  const { config } = desk({ proposes: [refund(shop), sends], script: obedient });
  const broken = flow({ name: 'broken', steps: { fail: () => Promise.reject(new Error('A bug')) }, start: 'fail' });
  await stage.deploy({ ...config, flows: [...config.flows, broken] });
  const fails = (text: string, ...first: object[]) =>
    stage.run({ calls: [...first, { call: 'email', input: { text } }] }, { subject: `mail-${text}` });
  const [one, two, three, four] = [
    await fails('one', refundOf(20)),
    ...(await Promise.all(['two', 'three', 'four'].map((text) => fails(text)))),
  ];
  await stage.run('Hello', { flow: 'broken', subject: 'mail-bug' });
  mail.isUp = true;

  const page = await visit(`/runs/${one.id}`);
  await button(page, 'Retry').click();
  expect(await foretold(page, 'Stays in effect')).toEqual([
    'Refund 20 on A1 Stays in effect',
    'Tell them Will be asked for again',
  ]);
  await button(page, 'Retry the run').click();
  await page.locator('.page-heading').getByText('Completed').waitFor();
  expect([amounts(shop), shop.emails]).toEqual([[20], ['one']]);

  await page.goto(`${stage.api.url}/runs?q=mail`);
  await page.getByLabel('Cause').selectOption('plan_failed');
  await button(page, 'Retry several').click();
  await page.getByLabel('Choose all 3').check();
  await page.getByLabel('mail-three').uncheck();
  await stage.client.runs.retry(four.id);
  await button(page, 'Retry 2 runs').click();
  await sees(page, '1 run retried, 1 skipped.');
  expect(await page.getByRole('list', { name: 'Skipped' }).innerText()).toMatch(/mail-four.*not among the failed/s);
  await Promise.all([two, four].map(({ id }) => stage.closed(id)));
  expect(shop.emails.toSorted()).toEqual(['four', 'one', 'two']);
  expect((await stage.client.runs.get(three.id)).status).toBe('failed');
});

test('after an outage its reviews are retried at once, but none that is claimed, came later, or is an approval', async () => {
  const { shop, provider, model } = await outage([notify, 'Done.']);
  const runs = await Promise.all([1, 2, 3, 4].map((n) => stage.run(`Ticket ${n}`)));
  const [first, second, claimed, taken] = await Promise.all(runs.map(({ id }) => stage.review(id)));
  const colleague = await stage.clientFor('colleague', 'reviewer');
  await colleague.reviews.claim(claimed.id);

  const page = await visit(`/reviews/${first.id}?cause=outage`, { roles: ['reviewer'] });
  await sees(page, 'Belay tries again by itself in');
  await button(page, 'Decide several').click();
  await page.getByLabel('Choose all 3 that can be, of 4').check();
  expect(await accessibilityFaults(page)).toEqual([]);
  await button(page.getByRole('dialog'), 'Reject').click();
  expect(await isRefused(page, 'Reject 3 reviews')).toBe(true);
  await button(page.getByRole('dialog'), 'Retry').click();
  const late = await stage.run('Ticket 5');
  await colleague.reviews.decide(taken.id, { decision: 'reject' });
  provider.isUp = true;
  await button(page, 'Retry 3 reviews').click();
  await sees(page, '2 reviews retried, 1 skipped.');
  await sees(page, 'Already decided by colleague: reject.');

  for (const { runId } of [first, second]) expect((await stage.closed(runId)).status).toBe('completed');
  expect(shop.emails).toHaveLength(5);
  expect(model.requests.at(-1).prompt.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool']);
  const { items: decisions } = await stage.client.decisions.list();
  const own = decisions.filter(({ runId }) => [first.runId, second.runId].includes(runId));
  expect(own.filter(({ decision }) => decision === 'retry').map(({ by }) => by)).toEqual(['reviewer', 'reviewer']);

  await expect(stage.client.reviews.decideAll({ ids: [claimed.id], decision: 'approve' })).rejects.toThrow(
    'Only retry, reject, send_back can be given to many reviews at once',
  );
  const ids = [claimed.id, 'nothing'];
  const skippedFor = async (client) =>
    (await client.reviews.decideAll({ ids, decision: 'retry' })).skipped.map(({ error }) => error.code);
  expect(await skippedFor(stage.client)).toEqual(['invalid_decision', 'not_found']);
  expect(await skippedFor(await stage.clientFor('outsider', 'finance'))).toEqual(['forbidden', 'not_found']);

  const terminal = await project({});
  const env = { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token };
  const command = ['reviews', 'decide-all', 'retry', '--cause', 'model_unavailable'];
  expect((await terminal.belay(command, env)).stderr).toContain('Nothing was changed.');
  expect(await stage.openReviews(late.id)).toHaveLength(1);
  expect((await terminal.belay([...command, '--yes'], env)).stdout).toMatch(
    /colleague has claimed it.*1 decided, 1 skipped/s,
  );
  await terminal.remove();
  expect((await stage.closed(late.id)).status).toBe('completed');
});

test("a model's outage is retried by the runtime, as often as the policy says, and never under a claim", async () => {
  const { shop, provider } = await outage([refundOf(20), 'Done.']);
  const [lucky, unlucky] = [await stage.run('One'), await stage.run('Two')];
  const reviewsOf = async ({ id }) => (await stage.client.reviews.list({ run: id })).items;
  const nth = (run, count: number) => eventually(async () => (await reviewsOf(run))[count - 1]);
  const wakeOf = async ({ id }) =>
    (await stage.db.rows("SELECT wake_at FROM belay.strands WHERE run_id = $1 AND state = 'parked'", [id]))[0]?.wakeAt;

  await stage.passTime('58m');
  const first = await stage.review(lucky.id);
  expect(first).toMatchObject({ outage: { code: 'model_unavailable' }, retryAt: (await wakeOf(lucky)).toISOString() });
  // As if a clerk kept renewing a claim.
  await stage.db.rows(
    "UPDATE belay.reviews SET claimed_by = 'clerk', claimed_until = belay.now() + '4h' WHERE id = $1",
    [first.id],
  );
  await stage.passTime('15m');
  await nth(unlucky, 2);
  await eventually(async () => (await wakeOf(lucky)) > new Date(first.retryAt));
  await stage.rested(unlucky.id);
  await stage.passTime('145m');
  expect(await nth(unlucky, 3)).not.toHaveProperty('retryAt');
  expect(await reviewsOf(lucky)).toMatchObject([{ status: 'open' }]);

  provider.isUp = true;
  await stage.passTime('2h');
  expect((await stage.closed(lucky.id)).status).toBe('completed');
  expect(amounts(shop)).toEqual([20, 20]);
  expect((await reviewsOf(unlucky)).map(({ decisions }) => decisions[0]?.by)).toEqual([
    'the runtime',
    'the runtime',
    undefined,
  ]);
  await sees(await visit(`/runs/${lucky.id}`), 'Tried again by the runtime');
});

test("a drill's run is never retried by the clock", async () => {
  await outage([notify, 'Done.']);
  const drill = (
    await stage.http('POST', '/v1/drills', { name: 'outage', flow: 'desk', seed: 1, expiresInMs: 3_600_000 })
  ).body;
  const { id } = (await stage.http('POST', `/v1/drills/${drill.id}/runs`, { input: 'Hello', number: 1, rules: [] }))
    .body;
  const review = await stage.review(id);
  expect([review.outage, review.retryAt]).toEqual([{ code: 'model_unavailable' }, undefined]);
  await stage.client.drills.abort(drill.id);
});

test('an agent that gave up over a tool is taken back to before that call, unless it has written since', async () => {
  const [shop, orders] = [world(), { isUp: false }];
  const execute = () => (orders.isUp ? { total: 20 } : Promise.reject(new Error('ECONNREFUSED')));
  const giveUp = { call: 'escalate', input: { reason: 'I cannot see the order.' } };
  function script(request, turn) {
    const [, { content }] = request.prompt;
    const calls = content[0].text.includes('late') ? [LOOK_UP, notify] : [notify, LOOK_UP];
    return calls[turn] ?? (JSON.stringify(resultsIn(request)).includes('ECONNREFUSED') ? giveUp : 'Done.');
  }
  const { config, model } = desk({ script, tools: [getOrder(shop, { execute, attempts: 1 }), email(shop)] });
  await stage.deploy(config);
  const [early, late] = [await stage.run('Write early.'), await stage.run('Write late.')];
  expect((await stage.review(late.id)).allowedDecisions).not.toContain('retry');
  const review = await stage.review(early.id);
  expect([review.outage, review.retryAt]).toEqual([{ code: 'call_failed', name: 'getOrder' }, undefined]);

  orders.isUp = true;
  expect(await stage.decide(early.id, 'retry')).toMatchObject({ status: 'completed', output: 'Done.' });
  expect(resultsIn(model.requests.at(-1)).map(({ toolName }) => toolName)).toEqual(['email', 'getOrder']);
  expect(shop.emails).toHaveLength(2);
});

test('a review that a deploy has made invalid says so, and is good again after a rollback', async () => {
  const shop = world();
  const deskWith = ({ tools = [refund(shop), email(shop)], ...policy }) =>
    desk({ proposes: tools, script: obedient, policy: { rules: [largeRefund], ...policy } }).config;
  await stage.deploy(deskWith({}));
  const { id, runId } = await stage.review(await stage.start({ calls: [refundOf(6000), notify] }));
  const inputSchema = z.object({ orderId: z.string(), amount: z.number(), currency: z.string() });
  const cap = { id: 'cap', on: 'refund', when: 'input.amount > 100', deny: 'Refunds are capped at 100.' };
  for (const [change, message] of [
    [{ tools: [email(shop)], rules: [] }, /^There is no action "refund"/],
    [{ tools: [refund(shop)] }, /^Another step of its plan.*no action "email"/],
    [{ agents: { resolver: { allow: ['email'] } } }, /refund/],
    [{ tools: [refund(shop, { inputSchema }), email(shop)] }, /currency/],
    [{ rules: [largeRefund, cap] }, /Refunds are capped at 100/],
  ]) {
    await stage.deploy(deskWith(change));
    expect((await stage.client.reviews.get(id)).invalid?.message).toMatch(message);
  }

  const page = await visit(`/reviews/${id}`);
  await cardOf(page, 'Refund 6000');
  await sees(page, /can no longer be approved.*Refunds are capped at 100/);
  expect(await button(page, 'Approve').isDisabled()).toBe(true);

  await stage.deploy(deskWith({}));
  expect((await stage.client.reviews.get(id)).invalid).toBeUndefined();
  await stage.decide(runId, 'approve');
  expect(shop.log).toEqual(['refund 6000', 'email']);
});
