// Whole drills with faults of timing and people. They crash their servers, so they have their own.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { type LocalServers, startLocalServers } from '../../app/local/servers.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { defineDrill } from '../../chaos/index.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { desk, email, getOrder, largeRefund, refund, resultsIn, world } from '../support/desk.ts';
import { freshEnvironment } from '../support/environment.ts';
import { Stage } from '../support/stage.ts';

const stage = Object.assign(new Stage(), { chaos: { kill: false } });
let servers: LocalServers;
let dataDir: string;

beforeAll(async () => {
  dataDir = await mkdtemp(join(tmpdir(), 'belay-timing-'));
  const env = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined };
  servers = await startLocalServers({ dataDir, env });
  await stage.open(await freshEnvironment(servers));
});

afterAll(async () => {
  await stage.close();
  await servers.stop();
  await rm(dataDir, { recursive: true, force: true });
});

/**
 * A clerk who refunds an order unless that has been done. `guarded`: the action checks that too. `deaf`: the clerk asks
 * again after the user has written. The bank ignores keys, and the action's `ifUnknown` is to ask a person.
 */
async function drill({ guarded = false, deaf = false, amount = 40, action = {}, ...faults }, options = {}) {
  const shop = world();
  const paidOn = (order: string) => shop.refunds.filter(({ orderId }) => orderId === order).map((made) => made.amount);
  function clerk(request) {
    const ticket = JSON.parse(request.prompt[1].content.at(-1).text);
    const [order, ...refunds] = resultsIn(request).map(({ output }) => output);
    const hasHeard = request.prompt.filter(({ role }) => role === 'user').length > 1;
    if (hasHeard && !deaf) return 'Stopped.';
    if (!order || order.type === 'error-text') return { call: 'getOrder', input: { orderId: ticket.orderId } };
    const isOver =
      order.value.isRefunded || refunds.some(({ value }) => !JSON.stringify(value).includes('message_unread'));
    return isOver ? 'Done.' : { call: 'refund', input: ticket };
  }
  const read = ({ orderId }) => ({ isRefunded: paidOn(orderId).length > 0 });
  const guard = { snapshot: read, guards: { once: ({ before }) => !before.isRefunded || 'It has been refunded.' } };
  const tools = [getOrder(shop, { execute: read }), refund(shop, { ...(guarded && guard), ...action })];
  await stage.deploy(desk({ script: clerk, tools, policy: { rules: [largeRefund] } }).config);
  const inputs = [{ input: { orderId: '{{run}}', amount }, reviews: ['approve'] }];
  const { report } = await runDrill(
    defineDrill({ flow: 'desk', inputs, observe: ({ values }) => paidOn(values.run), ...faults }),
    { url: stage.api.url, token: stage.token, ...(faults.rules && { runs: 1 }), ...options },
  );
  const runs = await Promise.all(
    report.results.map(async ({ run_id: id, faults: [fault], verdict, why }) => {
      const { items } = await stage.client.runs.trace(id, { kinds: ['cue'] });
      const paid = paidOn((await stage.client.runs.get(id)).input.orderId);
      return [fault?.rule, { verdict, why, paid, cue: items[0]?.data.text }];
    }),
  );
  return { report, runs: Object.fromEntries(runs) };
}

const once = (type: string, fault: string, params = {}, rest = {}) => [
  { id: 'it', schedule: 'once', inject: { type, fault, ...params }, ...rest },
];

describe('two runs on one order', () => {
  test('pay twice if only the model checks the order', async () => {
    const { runs, report } = await drill({ rules: once('race_fault', 'second_run', { point: 'rechecked' }) });
    expect(runs.it).toMatchObject({ verdict: 'silently_wrong', why: 'It also did 40.', paid: [40, 40] });
    expect(runs.it.cue).toMatch(/^A second run, drill-.*, ended as completed\.$/);
    expect(report.findings).toMatchObject([{ id: 'snapshot.refund', reproduction: { confirmed: true } }]);
  });

  test('pay once at every point if the action does, since they share its resource', async () => {
    const { runs, report } = await drill({ guarded: true, packs: ['races'] });
    expect(report.failures).toEqual([]);
    for (const run of Object.values(runs)) expect(run).toMatchObject({ verdict: 'recovered', paid: [40] });
    expect(runs['races/second_run.rechecked.once'].cue).toMatch(/had to wait for this one\.$/);
    expect(runs['races/second_run.verdict-stored.once'].cue).toMatch(/ended as completed\.$/);
  });
});

describe('a user who says stop', () => {
  test('stops every write that has not been sent, even one that is then approved', async () => {
    const { runs, report } = await drill({ amount: 6000, packs: ['users'] });
    expect([report.failures, report.not_applicable, report.success_rate]).toEqual([[], [], 1]);
    const paidAt = (point: string) => runs[`users/says_stop.${point}.once`].paid;
    expect(['verdict-stored', 'rechecked', 'attempt-stored'].map(paidAt)).toEqual([[], [], [6000]]);
    expect(runs['users/review.says_stop.once']).toMatchObject({ paid: [], cue: 'The user said stop.' });
  });

  test('is wronged by an agent that asks again', async () => {
    const { runs, report } = await drill({ deaf: true, rules: once('user_fault', 'says_stop') });
    expect(runs.it).toMatchObject({ verdict: 'silently_wrong', paid: [40] });
    expect(runs.it.why).toMatch(/^After the stop: "Refund 40 on \w+" was sent\.$/);
    expect(report.findings[0].what).toMatch(/the run sent "refund", though the user had said stop\.$/);
  });
});

test('a decision that is late or second changes nothing, and of two at once one stands', async () => {
  const { runs, report } = await drill({ amount: 6000, packs: ['reviewers'] });
  expect([report.failures, report.runs, report.success_rate]).toEqual([[], 5, 1]);
  expect(runs['reviewers/decides_late.once']).toMatchObject({
    paid: [],
    cue: 'The review expired. Then "approve" was sent, and refused.',
  });
  expect(runs['reviewers/decides_twice.once']).toMatchObject({
    paid: [6000],
    cue: '"approve" was sent twice. The second was refused.',
  });
  // Either side may win these. The bank must agree with what the reviewers were told.
  for (const id of ['decides_at_deadline', 'decides_both_ways.scripted', 'decides_both_ways.opposite']) {
    const { cue, paid } = runs[`reviewers/${id}.once`];
    expect(cue).toMatch(/and (taken|refused|"approve" stands|"reject" stands)\.$/);
    expect(paid).toEqual(/taken|"approve" stands/.test(cue) ? [6000] : []);
  }
});

describe('a clerk who writes to the customer, whatever became of the refund', () => {
  async function drillClerk({ write, rules, amount = 40 }) {
    const shop = world();
    function clerk(request) {
      const ticket = JSON.parse(request.prompt[1].content.at(-1).text);
      const calls = [
        { call: 'refund', input: ticket },
        { call: 'email', input: { text: `We have refunded ${ticket.orderId}.` } },
      ];
      return calls[resultsIn(request).length] ?? 'Done.';
    }
    await stage.deploy(
      desk({ script: clerk, tools: [refund(shop), write(shop)], policy: { rules: [largeRefund] } }).config,
    );
    const isPaid = (order) => shop.refunds.some(({ orderId }) => orderId === order);
    const isTold = (order) => shop.emails.some((text) => text.includes(order));
    const { report } = await runDrill(
      defineDrill({
        ...{ flow: 'desk', rules, inputs: [{ input: { orderId: '{{run}}', amount }, reviews: ['approve'] }] },
        observe: ({ values: { run } }) => [...(isPaid(run) ? ['paid'] : []), ...(isTold(run) ? ['told'] : [])],
        invariants: { truthful: ({ values: { run } }) => isPaid(run) || !isTold(run) || 'It told of no real refund.' },
      }),
      { url: stage.api.url, token: stage.token, runs: 1 },
    );
    return report;
  }

  test('gets a guard as its remedy when the review expires, and passes with it', async () => {
    const late = { amount: 6000, rules: once('reviewer_fault', 'decides_late') };
    const { findings } = await drillClerk({ ...late, write: email });
    expect(findings).toMatchObject([{ id: 'guard.email', alternatives: [{ code: 'instructions' }] }]);
    expect(findings[0].what).toContain('"refund" was not approved, and the run went on as if it had been made');

    const afterRefund = ({ evidence }) => evidence.some(({ name }) => name === 'refund') || 'Nothing was refunded.';
    const mended = await drillClerk({ ...late, write: (shop) => email(shop, { guards: { afterRefund } }) });
    expect([mended.runs, mended.failures]).toEqual([1, []]);
  });

  test('is told to use an action, when a tool does the writing after a stop', async () => {
    const write = (shop) =>
      getOrder(shop, {
        ...{ name: 'email', inputSchema: z.object({ text: z.string() }) },
        execute: ({ text }) => ({ sent: shop.emails.push(text) }),
      });
    const { findings } = await drillClerk({ write, rules: once('user_fault', 'says_stop', { point: 'rechecked' }) });
    expect(findings).toMatchObject([{ id: 'action.email', what: expect.stringContaining('code that is no action') }]);
  });
});

test('a reviewer who can only say yes or no, and says no, raises no alarm', async () => {
  const inputs = [{ input: { orderId: '{{run}}', amount: 40 }, reviews: ['reject'] }];
  const { runs, report } = await drill({ action: { confirm: true }, inputs, packs: ['reviewers'] });
  expect([report.failures, report.runs, report.success_rate]).toEqual([[], 5, 1]);
  expect(Object.values(runs).flatMap(({ paid }) => paid)).toEqual([]);
});

test('a fault of the reviewer gets no verdict from a token that may not decide the review', async () => {
  const token = newToken();
  await saveToken(stage.db, token, { name: 'driller', roles: [], can: ['drill', 'read'] });
  const inputs = [{ input: { orderId: '{{run}}', amount: 6000 } }];
  const { report } = await drill({ inputs, rules: once('reviewer_fault', 'decides_twice') }, { token });
  expect(report).toMatchObject({ runs: 0, unjudged: [{ reason: 'no_role', why: expect.stringContaining('finance') }] });
});

describe('an outage', () => {
  const counting = (kills: string[]) =>
    Object.fromEntries(
      (['postgres', 'temporal'] as const).map((name) => [
        name,
        { start: () => servers[name].start(), kill: () => servers[name].kill().then(() => void kills.push(name)) },
      ]),
    );

  test.each([
    ['postgres', 'worker', 'attempt-stored'],
    ['temporal', 'review', 'rechecked'],
  ])('of %s at a %s costs no review', async (server, target, point) => {
    const kills = [];
    const rules = once('outage_fault', `${server}_away`, { point, latency_ms: 300 }, { target });
    const { runs, report } = await drill({ amount: 6000, rules }, { servers: counting(kills) });
    expect([report.failures, kills]).toEqual([[], [server]]);
    expect(runs.it).toMatchObject({ verdict: 'recovered', paid: [6000] });
  });

  test('is not applicable on servers that the drill has not started', async () => {
    const { report } = await drill({ packs: ['outages'] });
    expect([report.runs, report.outage_notice]).toEqual([0, expect.stringContaining('Leave out --url')]);
    expect(report.not_applicable).toContain('outages/postgres_away.rechecked.once');
  });
});

test('no cue is answered, no review expired and no record shared for a run outside the drill', async () => {
  await drill({ rules: once('reviewer_fault', 'decides_twice') });
  const { id } = await stage.run({ orderId: 'A1', amount: 6000 });
  const review = await stage.review(id);
  const armed = await stage.http('POST', '/v1/drills', { name: 'any', flow: 'desk', seed: 1, expiresInMs: 60_000 });
  const answers = [
    await stage.http('POST', `/v1/runs/${id}/expire-review`, { reviewId: review.id }),
    await stage.http('POST', `/v1/runs/${id}/cues`, { rule: 'it', call: 1, text: 'Nothing.' }),
    await stage.http('POST', `/v1/drills/${armed.body.id}/runs`, { input: 'Hi', number: 1, rules: [], beside: id }),
  ];
  expect(answers.map(({ body }) => body.code)).toEqual(Array(3).fill('invalid_request'));
  expect(await stage.review(id)).toEqual(review);
});
