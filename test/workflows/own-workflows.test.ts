import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { loadDeployment } from '../../app/process/load-config.ts';
import { scriptedModel } from '../../app/testing/index.ts';
import { belayPlugin } from '../../app/worker/index.ts';
import { loadTicket } from '../../examples/own-worker/activities.ts';
import exampleConfig from '../../examples/own-worker/belay.config.ts';
import { orderTotals, tickets } from '../../examples/own-worker/shop.ts';
import { packageFile } from '../../src/files/package.ts';
import { saveFiles } from '../../src/files/statements.ts';
import { agent, defineConfig, flow } from '../../src/index.ts';
import { amounts, changeAddress, getOrder, refund, world } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { filePart, png } from '../support/files.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const taskQueue = `own-${randomUUID()}`;
const dir = mkdtempSync(join(tmpdir(), 'belay-own-'));
process.env.SHOP_FILE = join(dir, 'shop.txt');
let workflowBundle;
let connection;
let stopWorker = async () => {};

const createWorker = (config, { env = stage.env, ...options } = {}) =>
  Worker.create({
    ...{ connection, taskQueue, workflowBundle, activities: { loadTicket }, ...options },
    stickyQueueScheduleToStartTimeout: '1s',
    plugins: [belayPlugin({ config, env })],
  });

async function startWorker(config) {
  await stage.deploy(config);
  const worker = await createWorker(config);
  const running = worker.run();
  stopWorker = async () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    await running;
  };
}

beforeAll(async () => {
  // Whatever moves a run from here on has been started by the plugin.
  await stage.stopWorker();
  connection = await NativeConnection.connect({ address: stage.env.TEMPORAL_ADDRESS });
  const workflowsPath = packageFile('test/workflows/workflows.ts');
  workflowBundle = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
});
afterAll(async () => {
  await stopWorker();
  await connection.close();
  rmSync(dir, { recursive: true });
});

const start = (type, ...args) =>
  stage.temporal.client.workflow.start(type, { taskQueue, workflowId: randomUUID(), args });
const execute = async (type, ...args) => (await start(type, ...args)).result();
const openReviews = async () => (await stage.client.reviews.list({ status: 'open' })).items;
const nextReview = () => eventually(async () => (await openReviews())[0]);

async function resetToStart({ workflowId, firstExecutionRunId: runId }) {
  const { client } = stage.temporal;
  const reset = await client.workflowService.resetWorkflowExecution({
    ...{ namespace: 'default', workflowExecution: { workflowId, runId }, requestId: randomUUID() },
    workflowTaskFinishEventId: 4,
  });
  return client.workflow.getHandle(workflowId, reset.runId);
}

test('the entry brings only its own code into a workflow bundle', () => {
  const modules = [...workflowBundle.code.matchAll(/^\/\*\*\*\/ "(.*)"/gm)].map(([, path]) => path);
  expect(modules.filter((path) => path.includes('/dist/') && !path.includes('node_modules'))).toEqual([
    './dist/src/files/parts.js',
    './dist/src/protocol/calls.js',
    './dist/workflows/call.js',
    './dist/workflows/own.js',
  ]);
  expect(modules.filter((path) => path.includes('zod'))).toEqual([]);
});

describe('the example', () => {
  const config = { ...exampleConfig, policy: packageFile('examples/own-worker/policy.yaml') };
  const book = () =>
    existsSync(process.env.SHOP_FILE) ? readFileSync(process.env.SHOP_FILE, 'utf8').match(/^[^\t\n]+/gm) : [];
  beforeAll(() => startWorker(config));
  afterAll(() => stopWorker());

  test('refunds once after a review, though its worker was down and its Belay workflow was lost', async () => {
    const ticket = await start('handleTicket', 'T2');
    const review = await nextReview();
    expect(review).toMatchObject({ kind: 'approval', by: 'finance', title: 'Refund 48000 on A2' });
    const { context } = await stage.client.reviews.get(review.id);
    expect(context).toMatchObject({
      actor: { id: 'customer-2' },
      statements: [{ agent: 'resolver', confidence: 0.9 }],
    });
    await stage.rested(review.runId);
    await stopWorker();
    await stage.workflow(review.runId).terminate();
    await stage.client.reviews.decide(review.id, { decision: 'approve' });
    expect(book()).toEqual([]);

    await startWorker(config);
    expect(await ticket.result()).toBe('We have refunded your order.');
    expect(book()).toEqual(['refund 48000 on A2', 'email customer-2: We have refunded your order.']);
    expect((await stage.client.runs.list({ subject: 'T2' })).items.map((run) => run.flow)).toEqual([
      'workflow:commit',
      'agent:resolver',
      'agent:resolver',
    ]);

    // No polling: each call is started, and read once when it has closed.
    const history = await ticket.fetchHistory();
    const scheduled = history.events.flatMap(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [],
    );
    expect(scheduled).toEqual(['loadTicket', ...Array(3).fill(['belayStartCall', 'belayReadCall']).flat()]);
    await Worker.runReplayHistory({ workflowBundle }, history, ticket.workflowId);
  });

  test('tells the customer of a rejection, and passes on what a person answers', async () => {
    rmSync(process.env.SHOP_FILE, { force: true });
    tickets.T4 = { ...tickets.T2, orderId: 'A4' };
    orderTotals.A4 = 9000;
    const rejected = await start('handleTicket', 'T4');
    await stage.client.reviews.decide((await nextReview()).id, { decision: 'reject' });
    await rejected.result();
    const asked = await start('handleTicket', 'T3');
    await stage.client.reviews.decide((await nextReview()).id, { decision: 'answer', reason: 'Yes, we do.' });
    await asked.result();
    expect(book()).toEqual(['email customer-2: We cannot refund this order.', 'email customer-3: Yes, we do.']);
  });

  test('refunds a ticket once, though it is handled twice', async () => {
    await execute('handleTicket', 'T1');
    await execute('handleTicket', 'T1');
    expect(book().filter((line) => line.startsWith('refund'))).toEqual(['refund 1200 on A1']);
  });
});

describe('calls', () => {
  const shop = world();
  const step = (amount) => ({ action: 'refund', input: { orderId: shop.orderId, amount } });
  const move = (address) => ({ action: 'changeAddress', input: { address } });
  const model = scriptedModel(({ prompt }, turn) => JSON.parse(prompt[1].content[0].text)[turn] ?? 'Done.');
  const tools = [getOrder(shop, { execute: () => ({ total: 1, card: 'card-4111-1111' }) })];
  const clerk = agent({ name: 'clerk', model, instructions: '', tools, proposes: [refund(shop), changeAddress(shop)] });
  const config = defineConfig({
    flows: [],
    agents: [clerk],
    policy: {
      agents: { clerk: { allow: ['getOrder', 'refund', 'changeAddress'] }, workflow: { allow: ['changeAddress'] } },
      rules: [
        { id: 'unsure', on: 'refund', when: 'confidence < 0.7', review: { by: 'finance' } },
        { id: 'held', on: 'changeAddress', when: 'input.address == "held"', review: { by: 'finance' } },
      ],
      data: { getOrder: { fields: { public: ['total'], billing: '*' } } },
    },
  });
  const propose = (amount, confidence, more = {}) => {
    const input = [{ call: 'refund', input: { ...step(amount).input, confidence } }];
    return ['runAgent', { key: 'propose', agent: 'clerk', input, ...more }];
  };
  const commit = (key, plan, more = {}) => ['commit', { key, plan, ...more }];
  beforeAll(() => startWorker(config));
  afterAll(() => stopWorker());

  test("only the agent's own step, unchanged, has the agent's rights", async () => {
    const [proposal, ...commits] = await execute('calls', [
      propose(10, 0.9),
      commit('changed', [step(11)], { proposedIn: true }),
      commit('unsourced', [step(10)]),
      commit('claimed', [{ ...step(10), agent: 'clerk', confidence: 1 }]),
      commit('other actor', [step(10)], { proposedIn: true, actor: { id: 'boss', roles: ['*'] } }),
      commit('own', [step(10)], { proposedIn: true }),
    ]);
    expect(proposal).toMatchObject({ output: 'Done.', plan: [step(10)] });
    const forbidden = { type: 'not_allowed', status: 'rejected', message: expect.stringContaining('"workflow"') };
    expect(commits).toMatchObject([
      forbidden,
      forbidden,
      { type: 'invalid_request', message: expect.stringContaining('"agent", "confidence"') },
      { type: 'invalid_request', message: expect.stringContaining('actor') },
      { receipts: [{ action: 'refund', status: 'applied', result: { refundId: 'rf-1' } }] },
    ]);
    expect(amounts(shop)).toEqual([10]);
    expect([proposal, commits[0], commits[4]].map(({ writes }) => writes)).toMatchObject([
      { made: [], notMade: [{ action: 'refund', error: { code: 'not_run' } }] },
      { made: [], notMade: [{ status: 'denied', error: { code: 'not_allowed' } }] },
      { made: [{ action: 'refund' }], notMade: [] },
    ]);
  });

  test('a step keeps the confidence that the journal gives it', async () => {
    const handle = await start('calls', [propose(20, 0.2), commit('pay', [step(20)], { proposedIn: true })]);
    const review = await nextReview();
    expect(review.reasons).toMatchObject([{ code: 'unsure' }]);
    await stage.client.reviews.decide(review.id, { decision: 'send_back', reason: 'Too much.' });
    expect((await handle.result())[1]).toMatchObject({
      status: 'rejected',
      message: expect.stringContaining('Too much.'),
    });
    expect(amounts(shop)).not.toContain(20);
  });

  test('what the agent read is hidden from a reader of the run that commits', async () => {
    const input = [{ call: 'getOrder', input: { orderId: 'A1' } }];
    const plan = [move('card-4111-1111')];
    const [, { runId }] = await execute('calls', [
      ['runAgent', { key: 'read', agent: 'clerk', input, actor: { id: 'accountant', roles: ['billing'] } }],
      commit('move', plan, { proposedIn: true }),
    ]);
    const seenBy = async (...roles) =>
      (await (await stage.clientFor(randomUUID(), ...roles)).runs.get(runId)).actions[0].input;
    expect(await seenBy('operator', 'billing')).toEqual(plan[0].input);
    expect(await seenBy('operator')).toEqual({ address: '[hidden]' });
  });

  test('a key is one write across continue-as-new and a reset, and a new workflow writes again', async () => {
    shop.log.length = 0;
    const first = commit('first', [move('a')]);
    const handle = await start('calls', [first], [first, commit('second', [move('b')])]);
    const result = await handle.result();
    expect(shop.log).toEqual(['address a', 'address b']);

    expect(await (await resetToStart(handle)).result()).toEqual(result);
    expect(shop.log).toEqual(['address a', 'address b']);

    const { workflowId } = handle;
    const changed = await stage.temporal.client.workflow.execute('calls', {
      taskQueue,
      workflowId,
      args: [[first], [commit('first', [move('c')])]],
    });
    expect(changed).toMatchObject([{ type: 'id_conflict' }]);
    expect(shop.log).toEqual(['address a', 'address b', 'address a']);
  });

  test('a proposal is kept while its commit is, and a key whose run was erased does not run again', async () => {
    const subject = randomUUID();
    const plan = [move('held')];
    const proposing = propose(30, 1, { subject });
    const handle = await start('calls', [proposing, commit('held', plan, { proposedIn: true })], [proposing]);
    const review = await nextReview();
    const erase = async () => (await stage.http('POST', `/v1/subjects/${subject}/erase`, {})).body;
    expect((await erase()).pending.reasons[0]).toMatchObject({ reason: 'committed_plan' });
    await stage.client.reviews.decide(review.id, { decision: 'reject' });
    await handle.result();
    await eventually(async () => (await erase()).pending.runs === 0);

    const asked = model.requests.length;
    expect(await (await resetToStart(handle)).result()).toMatchObject([{ type: 'not_found' }]);
    expect(model.requests).toHaveLength(asked);
  });

  test("a file's bytes never become an activity's argument, and its reference opens only in its own workflow", async () => {
    const ask = (input) => ['runAgent', { key: 'ask', agent: 'clerk', input }];
    const handle = await start('calls', [ask({ photo: filePart(png()) })]);
    expect(await handle.result()).toMatchObject([
      { type: 'invalid_request', message: expect.stringMatching(/^input.photo: /) },
    ]);
    expect((await handle.fetchHistory()).events.filter((event) => event.activityTaskScheduledEventAttributes)).toEqual(
      [],
    );

    const [{ runId }] = await execute('calls', [ask([])]);
    const [id, bytes] = ['a'.repeat(32), png()];
    await saveFiles(stage.db, runId, [{ id, mediaType: 'image/png', bytes }]);
    const photo = { type: 'image', image: `belay/files/${id}` };
    expect(await execute('calls', [ask([photo])])).toMatchObject([{ type: 'invalid_input' }]);
    const workflowId = (await stage.client.runs.get(runId)).startedBy.replace('workflow:', '');
    const question = ['askHuman', { key: 'look', question: 'Is it hail?', input: photo }];
    const again = await stage.temporal.client.workflow.start('calls', { taskQueue, workflowId, args: [[question]] });
    const review = await nextReview();
    expect((await stage.client.runs.file(review.runId, photo)).bytes).toEqual(bytes);
    await stage.client.reviews.decide(review.id, { decision: 'answer', reason: 'Yes.' });
    await again.result();
  });

  test('calls wait side by side', async () => {
    const questions = ['one', 'two'];
    const handle = await start(
      'together',
      questions.map((key) => ['askHuman', { key, question: key }]),
    );
    await eventually(async () => (await openReviews()).length === 2);
    for (const { id, title } of await openReviews())
      await stage.client.reviews.decide(id, { decision: 'resolve', output: [title] });
    expect(await handle.result()).toMatchObject([{ answer: ['one'] }, { answer: ['two'] }]);
  });

  test('cancelling the workflow cancels the run, and starts no further one', async () => {
    shop.log.length = 0;
    const handle = await start('calls', [commit('held', [move('held')]), commit('next', [move('next')])]);
    const { runId } = await nextReview();
    await handle.cancel();
    expect(await handle.result()).toEqual(['cancelled', 'cancelled']);
    expect(await stage.client.runs.get(runId)).toMatchObject({
      status: 'cancelled',
      actions: [{ status: 'cancelled' }],
    });
    expect(shop.log).toEqual([]);
  });

  test('a scope that is cancelled during the start leaves no run open', async () => {
    expect(await execute('impatient', { key: 'ask', question: 'Well?', subject: 'impatient' })).toBe('cancelled');
    expect((await stage.client.runs.list({ subject: 'impatient' })).items).toMatchObject([{ status: 'cancelled' }]);
    expect(await openReviews()).toEqual([]);
  });

  test('undoIfCancelled takes back what the run had written', async () => {
    shop.address = 'home';
    const input = [
      { call: 'changeAddress', input: { address: 'away' } },
      { call: 'escalate', input: { reason: 'And now?' } },
    ];
    const mover = agent({ name: 'mover', model, instructions: '', tools: [changeAddress(shop)] });
    await stopWorker();
    await startWorker({ flows: [], agents: [mover], policy: { agents: { mover: { allow: ['changeAddress'] } } } });
    const handle = await start('calls', [['runAgent', { key: 'move', agent: 'mover', input, undoIfCancelled: true }]]);
    await nextReview();
    expect(shop.address).toBe('away');
    await handle.cancel();
    expect(await handle.result()).toEqual(['cancelled']);
    expect(shop.address).toBe('home');
  });

  test('a wrong call fails with its cause', async () => {
    const run = (key, options) => ['runAgent', { key, agent: 'mover', input: [], ...options }];
    const outcomes = await execute('calls', [
      run('a', { agent: 'movr' }),
      run('b', { readonly: true }),
      run('c', { input: ' ' }),
      run('c'),
      run(undefined),
      run('d', { padding: 2 ** 20 }),
      commit('e', [], { proposedIn: 'nothing' }),
    ]);
    expect(outcomes.map(({ type, message }) => `${type}: ${message}`)).toEqual([
      'invalid_request: agent: the config lists no agent "movr". Did you mean "mover"?',
      'invalid_request: Unrecognized key: "readonly"',
      'invalid_input: input: It is missing or empty.',
      'id_conflict: This workflow has used the key "c" already.',
      'invalid_request: runAgent needs a key of 1 to 200 ASCII characters.',
      expect.stringMatching(/^too_large: .* over the limit of 1048576/),
      'not_found: There is no run "nothing".',
    ]);
    const { body } = await stage.http('POST', '/v1/runs', { flow: 'agent:mover', input: [] });
    expect(body.code).toBe('unknown_flow');
  });
});

describe('setting up', () => {
  const config = { flows: [], agents: [] };

  test("a worker on Belay's queue, or in another namespace, is refused", async () => {
    await expect(createWorker(config, { taskQueue: stage.env.BELAY_TASK_QUEUE })).rejects.toThrow("is Belay's");
    await expect(createWorker(config, { namespace: 'other' })).rejects.toThrow('Set TEMPORAL_NAMESPACE to other');
  });

  test('the worker stops with the cause if Belay cannot start', async () => {
    const worker = await createWorker(config, { env: { ...stage.env, DATABASE_URL: '' }, workflowBundle: undefined });
    await expect(worker.run()).rejects.toThrow('DATABASE_URL');
    expect(worker.getState()).toBe('STOPPED');
  });

  test('no step may share the allow-list of workflows', async () => {
    const flows = [flow({ name: 'f', steps: { workflow() {} }, start: 'workflow' })];
    await expect(loadDeployment({ flows, agents: [] })).rejects.toThrow('would share its allow-list');
  });
});

test("a workflow's plan made from an output is converted once, and NaN does not pass for no amount", async () => {
  const shop = world();
  const amount = z.number().transform((dollars) => dollars * 100);
  const model = scriptedModel([{ call: 'finish', input: { output: { amount: 12.5 } } }]);
  await stopWorker();
  await startWorker({
    flows: [],
    agents: [agent({ name: 'pricer', model, instructions: '', outputSchema: z.object({ amount }) })],
    actions: [refund(shop, { inputSchema: z.object({ orderId: z.string(), amount: amount.optional() }) })],
    policy: { agents: { workflow: { allow: ['refund'] } } },
  });
  expect(await execute('priceAndPay')).toMatchObject({ type: 'invalid_input' });
  expect(amounts(shop)).toEqual([1250]);
});
