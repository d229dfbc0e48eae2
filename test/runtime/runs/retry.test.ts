// Models are scripted. Temporal and Postgres are real.
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { obstacleInRecord, obstacleInRun } from '../../../runtime/runs/retry-obstacles.ts';
import { cohortsOf } from '../../../runtime/store/releases/canaries.ts';
import { agent, each, flow, Refused } from '../../../src/index.ts';
import {
  amounts,
  changeAddress,
  desk,
  email,
  largeRefund,
  obedient,
  pay,
  refund,
  statuses,
  world,
} from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { printedBy } from '../releases/command.ts';
import { receiver } from '../webhooks/receiver.ts';

const stage = useStage();
const moveTo = (address: string) => ({ call: 'changeAddress', input: { address } });
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const notify = { call: 'email', input: { text: 'It is on its way.' } };
const refusal = (message: string) => ({ code: 'not_retryable', message: expect.stringContaining(message) });

async function retried(id: string) {
  await stage.client.runs.retry(id);
  return stage.rested(id);
}

/** An agent that writes, a route, and a function step. Each of the two has a bug until `bugs` says otherwise. */
async function deployBuggy(bugs: { route?: boolean; step?: boolean }, { name = 'billing', ...config } = {}) {
  const shop = world();
  const model = scriptedModel(obedient);
  const tools = [refund(shop), changeAddress(shop)];
  function fileTicket() {
    if (bugs.step) throw new Refused('The tracker is closed');
    shop.log.push('filed');
    return 'Filed.';
  }
  function chooseNext({ to }) {
    return bugs.route ? [undefined].map((ticket) => ticket.id) : to.fileTicket('Done');
  }
  const steps = { clerk: agent({ name: 'clerk', model, instructions: 'Help.', tools }), fileTicket };
  const billing = flow({ name, steps, start: 'clerk', routes: { clerk: chooseNext } });
  const policy = { agents: { clerk: { allow: tools.map((tool) => tool.name) } }, ...config.policy };
  const candidates = config.candidate && [{ flow: billing, ...config.candidate }];
  await stage.deploy({ flows: [billing], policy, candidates, webhooks: config.webhooks, monitors: config.monitors });
  return { shop, model };
}

/** The bank refuses until `bank.isDown` is cleared. */
async function deployPlanner({ undo = {}, refund: overrides = {} } = {}) {
  const [shop, bank] = [world(), { isDown: true }];
  const execute = (input, { idempotencyKey }) => {
    if (bank.isDown) throw new Refused('The bank is closed');
    return pay(shop, input, idempotencyKey);
  };
  const proposes = [changeAddress(shop, {}, undo), email(shop), refund(shop, { execute, ...overrides })];
  const { config, model } = desk({ proposes, script: obedient, policy: { rules: [largeRefund] } });
  await stage.deploy(config);
  return { shop, bank, model };
}

test('a run that fails after a credit goes on under new code and a new worker, and credits once', async () => {
  const bugs = { route: true, step: true };
  const { shop, model } = await deployBuggy(bugs);
  const { id, status, error } = await stage.run(refundOf(40));
  expect([status, error.code, amounts(shop)]).toEqual(['failed', 'step_failed', [40]]);
  expect(error.fix).toContain('retry the run');
  const paidTurns = model.requests.length;

  // Nothing has been mended, so it ends at the same place a second time.
  expect((await retried(id)).error.message).toContain('The route from "clerk" failed');
  bugs.route = false;
  expect((await retried(id)).error.message).toContain('The tracker is closed');

  bugs.step = false;
  await stage.stopWorker();
  const answers = await Promise.all([1, 2, 3].map(() => stage.http('POST', `/v1/runs/${id}/retry`)));
  expect(answers.map((answer) => [answer.status, answer.body.status])).toEqual(Array(3).fill([202, 'running']));
  expect(await stage.client.runs.get(id)).not.toHaveProperty('error');
  await stage.startWorker();

  const heard = [];
  for await (const event of stage.client.runs.watch(id)) heard.push(event);
  expect(heard.at(-1).run).toMatchObject({ status: 'completed', output: 'Filed.' });
  expect(heard.at(-1).run).not.toHaveProperty('stack');
  const turns = heard.flatMap(({ entry }) =>
    ['end', 'retry'].includes(entry?.kind) ? (entry.data.status ?? entry.data.number) : [],
  );
  expect(turns).toEqual(['failed', 1, 'failed', 2, 'failed', 3, 'completed']);
  expect([shop.log, model.requests.length]).toEqual([['refund 40', 'filed'], paidTurns]);
  const late = await stage.http('POST', `/v1/runs/${id}/retry`);
  expect([late.status, late.body.detail]).toEqual([409, expect.stringContaining('it is completed')]);
});

test("a bug shows the user's own frames to those who read the run, and not to webhooks or Temporal", async () => {
  const hook = await receiver({ events: ['run.failed', 'run.retried', 'run.completed'] });
  const bugs = { route: true };
  await deployBuggy(bugs, { webhooks: [hook.webhook] });
  const { id, stack } = await stage.run(refundOf(5));
  expect(stack).toEqual([
    expect.stringMatching(/^test\/runtime\/runs\/retry\.test\.ts:\d+:\d+$/),
    expect.stringMatching(/^chooseNext \(test\/runtime\/runs\/retry\.test\.ts:\d+:\d+\)$/),
  ]);
  expect(await printedBy(stage, `runs show ${id}`)).toContain(`at ${stack[1]}\nFix `);
  await hook.payloads(1);
  const history = await stage.workflow(id).fetchHistory();
  const payloads = JSON.stringify(history, (_, value) =>
    value?.data ? Buffer.from(value.data, 'base64').toString() : value,
  );
  expect([payloads.includes(id), payloads.includes('chooseNext')]).toEqual([true, false]);

  bugs.route = false;
  await retried(id);
  const sent = await hook.payloads(3);
  expect(new Set(sent.map(({ type }) => type))).toEqual(new Set(hook.webhook.events));
  expect(JSON.stringify(sent)).not.toContain('chooseNext');
});

test('a stopped plan makes again what it undid, keeps what stands, and asks for approval anew', async () => {
  const { shop, bank, model } = await deployPlanner();
  const { id } = await stage.run({ calls: [moveTo('B'), notify, refundOf(6000)] });
  await stage.decide(id, 'approve');
  expect((await stage.closed(id)).error.code).toBe('plan_failed');
  const paidTurns = model.requests.length;
  const open = async () => (await stage.openReviews(id)).map(({ kind, action }) => `${kind} of ${action}`);
  expect(await open()).toEqual(['undo_failed of email']);

  expect((await retried(id)).waitingFor).toBe('review');
  expect(await open()).toEqual(['approval of refund']);
  await stage.decide(id, 'approve');
  expect((await stage.closed(id)).error.code).toBe('plan_failed');
  expect(await open()).toEqual(['undo_failed of email']);

  bank.isDown = false;
  await retried(id);
  const { status, output, writes } = await stage.decide(id, 'approve');
  expect([writes.made.length, writes.undone, writes.notMade]).toEqual([3, [], []]);
  expect([status, output.map(({ action }) => action)]).toEqual(['completed', ['changeAddress', 'email', 'refund']]);
  const [there, back] = ['address B', 'address 1 Old Street'];
  expect(shop.log).toEqual([there, 'email', back, there, back, there, 'refund 6000']);
  expect([await open(), model.requests.length]).toEqual([[], paidTurns]);
});

test('a step that a reviewer rejects on a retry stays rejected, and what stands goes to a person again', async () => {
  const { shop } = await deployPlanner();
  const { id } = await stage.run({ calls: [notify, refundOf(6000)] });
  await stage.decide(id, 'approve');
  await stage.closed(id);
  await retried(id);
  await stage.decide(id, 'reject');
  expect([(await stage.review(id)).kind, shop.log]).toEqual(['undo_failed', ['email']]);
  await expect(stage.client.runs.retry(id)).rejects.toMatchObject(refusal('was not approved'));
});

test('a plan waits for an undo in doubt, and does not go on over a step that was dealt with by hand', async () => {
  const undo = { execute: () => Promise.reject(new Error('No answer')) };
  const { shop, bank } = await deployPlanner({ undo });
  const [doubted, byHand] = [
    await stage.start({ calls: [moveTo('B'), refundOf(5)] }),
    await stage.start({ calls: [notify, refundOf(6)] }),
  ];
  await Promise.all([stage.closed(doubted), stage.closed(byHand)]);
  bank.isDown = false;
  await stage.decide(byHand, 'resolve');
  await expect(stage.client.runs.retry(byHand)).rejects.toMatchObject(refusal('dealt with by hand'));
  await expect(stage.client.runs.retry(doubted)).rejects.toMatchObject(refusal('is not settled'));

  shop.address = '1 Old Street';
  await stage.decide(doubted, 'applied');
  expect(statuses(await retried(doubted))).toEqual(['undone', 'refused', 'applied', 'applied']);
  expect([shop.address, amounts(shop)]).toEqual(['B', [5]]);
});

test('a step that a retry has kept cannot be taken back under the plan that counts on it', async () => {
  let isLocked = true;
  const undo = { execute: () => (isLocked ? Promise.reject(new Refused('Locked')) : shop.log.push('undone')) };
  const { shop, bank } = await deployPlanner({ undo });
  const id = await stage.start({ calls: [moveTo('B'), notify, refundOf(6000)] });
  await stage.decide(id, 'approve');
  const [moved, sent] = (await stage.closed(id)).actions;
  const failedUndo = (await stage.openReviews(id)).find(({ actionId }) => actionId === moved.id);
  [isLocked, bank.isDown] = [false, false];
  await retried(id);

  await expect(stage.client.reviews.decide(failedUndo.id, { decision: 'retry' })).rejects.toThrow('is closed');
  await expect(stage.client.actions.undo(sent.id)).rejects.toMatchObject({ code: 'not_undoable' });
  expect((await stage.client.actions.undo(moved.id)).status).toBe('undo_failed');
  expect((await stage.decide(id, 'approve')).status).toBe('completed');
  expect(shop.log).toEqual(['address B', 'email', 'refund 6000']);
});

test('an amount in a stopped plan is converted once', async () => {
  const inputSchema = z.object({ orderId: z.string(), amount: z.number().transform((dollars) => dollars * 100) });
  const { shop, bank } = await deployPlanner({ refund: { inputSchema } });
  const { id } = await stage.run(refundOf(5));
  bank.isDown = false;
  await retried(id);
  expect(amounts(shop)).toEqual([500]);
});

test('a run whose write a person has taken back, or whose subject is being erased, does not go on', async () => {
  const bugs = { step: true };
  const { shop } = await deployBuggy(bugs);
  const undone = await stage.run(moveTo('B'));
  await stage.client.runs.undo(undone.id);
  await stage.actionBecomes(undone.actions[0].id, 'undone');
  const [cancelled, erased] = [await stage.run(refundOf(5)), await stage.run(moveTo('C'), { subject: 'gone' })];
  await stage.client.runs.cancel(cancelled.id, { undo: true });
  await stage.client.subjects.erase('gone');
  bugs.step = false;
  await expect(stage.client.runs.retry(undone.id)).rejects.toMatchObject(refusal('asked to undo'));
  await expect(stage.client.runs.retry(cancelled.id)).rejects.toMatchObject(refusal('cancelled with undo'));
  await expect(stage.client.runs.retry(erased.id)).rejects.toMatchObject(refusal('being erased'));
  expect(shop.log).not.toContain('filed');
});

test('a list whose results are too large to gather is refused, and a route after a list runs no item again', async () => {
  const [calls, bugs] = [[], { route: true }];
  const all = each((size: number) => (calls.push(size), 'x'.repeat(size)));
  const routes = { all: ({ output, to }) => to.done(bugs.route ? output.missing.length : output.length) };
  await stage.deploy({ flows: [flow({ name: 'list', steps: { all }, start: 'all', routes })] });
  const [large, small] = [await stage.run([4.5e6, 4.5e6]), await stage.run([1, 2])];
  bugs.route = false;
  await expect(stage.client.runs.retry(large.id)).rejects.toMatchObject(refusal('gathered'));
  expect([(await retried(small.id)).output, calls.length]).toEqual([2, 4]);
});

test('monitors check each ending, a canary keeps its failure, and a candidate that was rolled back is not run', async () => {
  const checked: string[] = [];
  const monitors = [{ name: 'wary', check: ({ status }) => (checked.push(status), 'Have a look.') }];
  const bugs = { step: true };
  await deployBuggy(bugs, { name: 'tried', monitors, candidate: { version: 'v2', canary: 0.9 } });
  const start = (id: string) => stage.run(refundOf(5), { id });
  const { id, variant } = await start('canary-1');
  await stage.review(id);
  bugs.step = false;
  await retried(id);
  await eventually(async () => (await stage.openReviews(id)).length === 2, 'a second audit');
  const [cohort] = await cohortsOf(stage.db, { flow: 'tried', version: 'v2' }, 10);
  expect([variant, checked, cohort.counts.failures]).toEqual(['v2', ['failed', 'completed'], 1]);

  bugs.step = true;
  await start('canary-2');
  await stage.client.candidates.rollBack('tried');
  await expect(stage.client.runs.retry('canary-2')).rejects.toMatchObject(refusal('rolled back'));
});

test('a filter retries the runs that match, says why it skips one, and changes nothing in a dry run', async () => {
  const bugs = { step: true };
  const { shop } = await deployBuggy(bugs, { name: 'morning' });
  const first = await stage.run(refundOf(1), { subject: 'case-1' });
  const [givenUp, again] = [await stage.run(refundOf(2)), await stage.run(refundOf(2))];
  bugs.route = true;
  const other = await stage.run(refundOf(3), { subject: 'case-1', actor: { id: 'u', roles: [], tenant: 'other' } });
  Object.assign(bugs, { step: false, route: false });
  const wouldRetry = async (query) => {
    const { retried: runs } = await stage.client.runs.retryAll({ flow: 'morning', dryRun: true, ...query });
    return runs.map(({ runId }) => runId);
  };
  expect(await wouldRetry({ subject: 'case-1' })).toEqual([first.id]);
  expect(await wouldRetry({ code: 'step_failed' })).toEqual([other.id]);
  expect(await wouldRetry({ since: again.createdAt, until: other.createdAt })).toEqual([again.id]);
  const { next } = await stage.client.runs.retryAll({ flow: 'morning', dryRun: true, limit: 2 });
  expect(await wouldRetry({ after: next })).toEqual([again.id, other.id]);
  expect((await stage.client.runs.list({ flow: 'morning', status: 'failed' })).items).toHaveLength(4);
  for (const query of [{}, { dryRun: true }, { code: 'step_faild' }, { since: 'yesterday' }, { flow: 'a', limit: 201 }])
    await expect(stage.client.runs.retryAll(query)).rejects.toMatchObject({ code: 'invalid_request' });

  await expect(printedBy(stage, 'runs retry --flow morning')).rejects.toThrow('pass --yes');
  const printed = await printedBy(stage, 'runs retry --flow morning --since 1h --yes');
  expect(printed).toMatch(new RegExp(`${givenUp.id} .* skipped\\. .* made again, as run ${again.id}`));
  expect(printed).toContain('3 retried, 1 skipped.');
  for (const { id } of [first, again, other]) expect((await stage.closed(id)).status).toBe('completed');
  expect(shop.log.slice(4)).toEqual(['filed', 'filed', 'filed']);
});

test("a starter may retry its own run, and it takes control for another's or for a filter", async () => {
  await deployBuggy({ step: true }, { policy: { access: { app: ['start'], viewer: ['read'] } } });
  const [app, viewer] = [await stage.clientFor('app', 'app'), await stage.clientFor('viewer', 'viewer')];
  const { id } = await app.runs.wait((await app.runs.start({ flow: 'billing', input: refundOf(5) })).id);
  await expect(viewer.runs.retry(id)).rejects.toMatchObject({ code: 'forbidden' });
  await expect(app.runs.retryAll({ flow: 'billing' })).rejects.toMatchObject({ code: 'forbidden' });
  await app.runs.retry(id);
  await stage.closed(id);
  expect((await stage.trace(id, 'retry')).map(({ data }) => data.by)).toEqual(['app']);
});

const failed = { id: 'r', flow: 'desk', status: 'failed', mode: 'live' };

test.each([
  [{ status: 'running' }, 'has not ended'],
  [{ status: 'rejected' }, 'it is rejected'],
  [{ status: 'cancelled' }, 'it is cancelled'],
  [{ mode: 'drill:1' }, 'drill'],
  [{ mode: 'shadow:1' }, 'shadow'],
  [{ caller: { workflowId: 'own' } }, 'has been told'],
  [{ flow: 'outside:support' }, 'its caller has been told'],
])('a run with %j is refused', (fields, reason) => {
  expect(obstacleInRun({ ...failed, ...fields })).toMatchObject(refusal(reason));
});

test.each([
  ['withdrawn', { status: 'cancelled', error: { code: 'cancelled' } }, []],
  ['a receipt after', { status: 'refused' }, [{ kind: 'late-outcome', data: { id: 'w', result: {} } }]],
  ['asked to undo', { status: 'duplicate', duplicateOf: 'original' }, []],
  ['limit of 100', { status: 'refused' }, Array(100).fill({ kind: 'retry' })],
])('a plan is refused with the words "%s"', (reason, fields, entries) => {
  const plan = [{ id: 'w', kind: 'write', name: 'refund', ...fields }];
  expect(obstacleInRecord(failed, { rows: plan, plan, entries, undone: ['original'] })).toMatchObject(refusal(reason));
});
