// Long lists, and branches whose siblings are slow. Models are scripted stand-ins.
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { action, agent, each, flow, functionModel, parallel, tool } from '../../src/index.ts';
import { MAIN_STRAND, RUN_WORKFLOW, USUAL_PACE } from '../../src/protocol/activities.ts';
import { eventually, latch } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const LARGE = 9000;
const rules = [{ id: 'large', on: 'pay', when: 'input.amount > 5000', review: { by: 'finance' } }];
const order = z.object({ id: z.string(), amount: z.number() });

function payment(paid: string[], options = {}) {
  const execute = ({ id }) => ({ number: paid.push(id) });
  return action({ name: 'pay', description: 'Pay an order', inputSchema: order, execute, undo: 'never', ...options });
}

function deploy(steps: object, allow: Record<string, string[]>, options = {}) {
  const agents = Object.fromEntries(Object.entries(allow).map(([name, list]) => [name, { allow: list }]));
  const [start] = Object.keys(steps);
  return stage.deploy({ flows: [flow({ name: 'list', steps, start, ...options })], policy: { agents, rules } });
}

function caller(name: string, called) {
  const model = functionModel({
    name,
    reply: ({ input, results }) => (results.length > 0 ? 'Done.' : { call: called.name, input }),
  });
  return agent({ name, description: name, model, instructions: '', inputSchema: order, tools: [called] });
}

describe('a branch beside a sibling in a long model call', () => {
  /** The call for the order "slow" lasts until it is let go. */
  function desk(options = {}) {
    const [paid, slow] = [[] as string[], latch()];
    const calls = { now: 0, most: 0, isSlowBegun: false };
    const model = functionModel({
      name: 'payer',
      async reply({ input, results }) {
        calls.most = Math.max(calls.most, ++calls.now);
        calls.isSlowBegun ||= input.id === 'slow';
        if (input.id === 'slow') await slow.opened;
        calls.now--;
        return results.length > 0 || input.id === 'slow' ? 'Done.' : { call: 'pay', input };
      },
    });
    const tools = [payment(paid, options)];
    const payer = agent({ name: 'payer', description: 'Pays', model, instructions: '', inputSchema: order, tools });
    return { paid, slow, calls, payer };
  }
  const allow = { payer: ['pay'], middle: ['payer'], top: ['middle'] };
  const items = (amount: number, ...ids: string[]) => ids.map((id) => ({ id, amount }));

  async function approveAll(id: string, count: number) {
    await eventually(async () => (await stage.openReviews(id)).length === count);
    for (const review of await stage.openReviews(id))
      await stage.client.reviews.decide(review.id, { decision: 'approve' });
  }

  test.each([
    ['an item', (payer) => payer],
    ['an agent two calls below an item', (payer) => caller('top', caller('middle', payer))],
  ])('%s writes once it is approved, and its next model call waits for a lane', async (_, stepOf) => {
    const { paid, slow, calls, payer } = desk();
    const step = stepOf(payer);
    await deploy({ all: each(step, { max: 1 }) }, step === payer ? { payer: ['pay'] } : allow);
    const id = await stage.start(items(LARGE, 'a', 'b', 'slow'));
    await eventually(() => calls.isSlowBegun);
    await approveAll(id, 2);
    await eventually(() => paid.length === 2);
    slow.open();
    const { output } = await stage.closed(id);
    expect([output.map(({ ok }) => ok), paid.sort(), calls.most]).toEqual([[true, true, true], ['a', 'b'], 1]);
  });

  test('an item writes when its hold ends', async () => {
    const { paid, slow, payer } = desk({ holdFor: '1s' });
    await deploy({ all: each(payer, { max: 1 }) }, { payer: ['pay'] });
    const id = await stage.start(items(40, 'a', 'slow'));
    await eventually(() => paid.length === 1);
    slow.open();
    expect([(await stage.closed(id)).status, paid]).toEqual(['completed', ['a']]);
  });

  test('a member of a parallel goes on to its end', async () => {
    const { paid, slow, payer } = desk();
    await deploy({ both: parallel({ payer, waiter: () => slow.opened.then(() => 'Done.') }) }, { payer: ['pay'] });
    const id = await stage.start({ id: 'a', amount: LARGE });
    await approveAll(id, 1);
    await eventually(async () => (await stage.trace(id, 'end')).length === 1);
    expect(paid).toEqual(['a']);
    slow.open();
    expect((await stage.closed(id)).status).toBe('completed');
  });

  test("another run's signal leaves no mark in its history, which could then not be replayed", async () => {
    const { slow, calls, payer } = desk();
    await deploy({ all: each(payer, { max: 1 }) }, { payer: ['pay'] });
    const id = await stage.start(items(40, 'slow', 'a'));
    await eventually(() => calls.isSlowBegun);
    await stage.decide((await stage.run(items(LARGE, 'b'))).id, 'approve');
    slow.open();
    await stage.closed(id);
    const { events } = await stage.workflow(id).fetchHistory();
    const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
    expect(new Set(activities)).toEqual(new Set(['belayThink']));
  });

  test('an item writes while its workflow waits to begin a new history', async () => {
    const { paid, slow, calls, payer } = desk();
    await deploy({ all: each(payer, { max: 2 }) }, { payer: ['pay'] });
    await stage.stopWorker();
    const runId = await stage.start(items(LARGE, 'a', 'slow', 'b', 'c', 'd', 'e', 'f', 'g'));
    const { workflowId } = await eventually(() =>
      stage
        .workflow(runId)
        .describe()
        .catch(() => undefined),
    );
    await stage.temporal.client.workflow.start(RUN_WORKFLOW, {
      ...{ workflowId, taskQueue: stage.temporal.taskQueue, workflowIdConflictPolicy: 'TERMINATE_EXISTING' },
      args: [
        { runId, strand: MAIN_STRAND },
        { ...USUAL_PACE, historyEvents: 4 },
      ],
    });
    await stage.startWorker();
    await eventually(() => calls.isSlowBegun);
    await stage.client.reviews.decide((await stage.review(runId)).id, { decision: 'approve' });
    await eventually(() => paid.length === 1);
    // Some items have been left for the next history.
    expect((await stage.openReviews(runId)).length).toBeLessThan(6);
    slow.open();
    await approveAll(runId, 6);
    expect([(await stage.closed(runId)).status, paid.sort().join('')]).toEqual(['completed', 'abcdefg']);
  });
});

test("an item's evidence is what led up to the list and what it has read itself", async () => {
  const seen: Record<string, unknown[]> = {};
  const read = tool({
    name: 'read',
    description: 'Read',
    inputSchema: order.pick({ id: true }),
    execute: ({ id }) => `Read ${id}`,
  });
  const reader = (name: string, then) =>
    functionModel({
      name,
      reply: ({ input, results }) =>
        results.length === 0 ? { call: 'read', input: { id: input.id ?? 'batch' } } : then(input, results),
    });
  function note({ input, evidence }) {
    seen[input.id] = evidence.map(({ value }) => value);
    return true;
  }
  const planner = agent({ name: 'planner', model: reader('planner', () => 'Go.'), instructions: '', tools: [read] });
  const model = reader('payer', (input, results) => (results.length === 1 ? { call: 'pay', input } : 'Done.'));
  const payer = agent({ name: 'payer', model, instructions: '', tools: [read, payment([], { guards: { note } })] });
  const routes = { planner: ({ to, runInput }) => to.all(runInput.orders) };
  await deploy({ planner, all: each(payer, { max: 1 }) }, { planner: ['read'], payer: ['read', 'pay'] }, { routes });
  const orders = [
    { id: 'a', amount: 40 },
    { id: 'b', amount: 50 },
  ];
  await stage.run({ note: 'Be kind.', orders });
  expect(seen.b).toEqual([{ note: 'Be kind.', orders: [orders[1]] }, 'Read batch', 'Read b']);
});

test('an item of a list of 160 costs what one of a list of 40 does', async () => {
  const spent = { statements: 0, databaseBytes: 0, promptBytes: 0, copiedBytes: 0 };
  const sockets = new Set();
  for (const { runtime } of [stage.worker, stage.api]) {
    runtime.db.pool.on('acquire', ({ connection }) => {
      if (sockets.has(connection.stream)) return;
      sockets.add(connection.stream);
      connection.on('readyForQuery', () => spent.statements++);
      connection.stream.on('data', ({ length }) => (spent.databaseBytes += length));
    });
  }
  const copy = structuredClone;
  vi.stubGlobal('structuredClone', (value) => {
    spent.copiedBytes += JSON.stringify(value)?.length ?? 0;
    return copy(value);
  });
  const paid: string[] = [];
  const model = scriptedModel(({ prompt }, turn) => {
    spent.promptBytes += JSON.stringify(prompt).length;
    const { id, amount } = JSON.parse(prompt[1].content[0].text);
    return turn === 0 ? { call: 'pay', input: { id, amount } } : 'Done.';
  });
  const tools = [
    payment(paid, { snapshot: ({ id }) => ({ id }), guards: { known: ({ evidence }) => evidence.length > 0 } }),
  ];
  await deploy({ all: each(agent({ name: 'payer', model, instructions: '', tools })) }, { payer: ['pay'] });

  async function costOfAnItem(length: number) {
    const before = { ...spent };
    const orders = Array.from({ length }, (_, index) => ({
      ...{ id: `order-${length}-${1000 + index}`, amount: index % 20 === 0 ? LARGE : 40 },
      note: 'The parcel came late. '.repeat(8),
    }));
    const id = await stage.start(orders);
    const countOpen = 'SELECT FROM belay.reviews WHERE run_id = $1';
    await vi.waitUntil(async () => (await stage.db.rows(countOpen, [id])).length === length / 20, {
      timeout: 200_000,
      interval: 500,
    });
    // One at a time, so that each wakes the run by itself.
    for (const review of await stage.openReviews(id)) {
      await stage.client.reviews.get(review.id);
      await stage.client.reviews.decide(review.id, { decision: 'approve' });
      await eventually(() => paid.includes(review.input.id));
    }
    const isClosed = 'SELECT FROM belay.runs WHERE id = $1 AND closed_at IS NOT NULL';
    await eventually(async () => (await stage.db.rows(isClosed, [id])).length > 0);
    expect(paid.splice(0).sort()).toEqual(orders.map((one) => one.id));
    return Object.fromEntries(Object.keys(spent).map((key) => [key, Math.round((spent[key] - before[key]) / length)]));
  }
  const [short, long] = [await costOfAnItem(40), await costOfAnItem(160)];
  vi.unstubAllGlobals();
  console.log('The cost of an item, of 40 and of 160:', short, long);
  // Background jobs add statements with time, and not with the list.
  expect(Object.entries(long).filter(([key, cost]) => !(cost < 1.25 * short[key]))).toEqual([]);
}, 300_000);
