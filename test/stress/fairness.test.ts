import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { Supervisor } from '../../app/local/supervisor.ts';
import { prepareTemporal } from '../../app/local/temporal.ts';
import { scriptedModel } from '../../app/testing/index.ts';
import { WINDOW } from '../../policies/fairness.ts';
import { runOfWorkflow } from '../../runtime/background/relay.ts';
import { takeSlot } from '../../runtime/store/throttles/slots.ts';
import { agent, each, flow } from '../../src/index.ts';
import { eventually, freshEnvironment, latch } from '../support/environment.ts';
import { Stage, useStage } from '../support/stage.ts';

/** One party may hold 8 of these. */
const PLACES = '9';

/** The stand-in model holds each call whose input says "slow", until the test lets go. */
async function deployCrowd(stage: Stage) {
  const held = latch();
  onTestFinished(held.open);
  const asked: string[] = [];
  const model = scriptedModel(async ({ prompt }) => {
    const { text } = prompt.findLast(({ role }) => role === 'user').content[0];
    asked.push(text);
    if (text.includes('slow')) await held.opened;
    return 'Done.';
  });
  const clerk = (name, options = {}) => agent({ name, model, instructions: 'Answer.', ...options });
  const only = (name, step) => flow({ name, steps: { step }, start: 'step' });
  await stage.deploy({
    flows: [
      only('desk', clerk('desk')),
      only('other', clerk('other')),
      only('chat', clerk('chat', { conversational: true })),
      only('list', each(clerk('item'), { max: 30 })),
    ],
  });
  const start = (tenant, input, name = 'desk') => stage.start(input, { flow: name, actor: { id: 'someone', tenant } });
  const startMany = (count, ...what) => Promise.all(Array.from({ length: count }, () => start(...what)));
  const allClosed = (ids) => Promise.all(ids.map(async (id) => (await stage.closed(id)).status));
  return { held, asked, start, startMany, allClosed };
}

const queueOf = (stage: Stage) =>
  stage.db.rows('SELECT run_id, xmin::text FROM belay.strands WHERE queued_at IS NOT NULL ORDER BY queued_at');

/** Temporal's development server, as it is or with neither priority nor fairness. */
async function startTemporal(isPlain: boolean) {
  const dataDir = await mkdtemp(join(tmpdir(), 'belay-plain-'));
  const { signal } = new AbortController();
  const spec = await prepareTemporal(dataDir, { env: process.env, progress() {}, signal });
  function prepare(port) {
    const command = spec.prepare(port);
    const plain = command.args.map((arg) => arg.replace('enableFairness=true', 'useNewMatcher=false'));
    expect(plain).not.toEqual(command.args);
    // Each partition of a queue keeps an order of its own, and tasks and polls are dealt to them by lot.
    const undivided = ['Read', 'Write'].map((use) => `--dynamic-config-value=matching.numTaskqueue${use}Partitions=1`);
    return { ...command, args: [...(isPlain ? plain : command.args), ...undivided] };
  }
  const server = new Supervisor({ ...spec, prepare }, dataDir);
  const stop = () => server.close().then(() => rm(dataDir, { recursive: true, force: true }));
  return { temporalAddress: await server.open(signal), stop };
}

describe.each(['with', 'without'])("%s the server's fairness", (kind) => {
  const stage = new Stage();
  let server;
  beforeAll(async () => {
    server = await startTemporal(kind === 'without');
    await stage.open({ ...(await freshEnvironment({ ...inject('servers'), ...server })), BELAY_CONCURRENCY: PLACES });
  });
  afterAll(() => stage.close().finally(() => server.stop()));

  test('a backlog that fills the worker holds up nobody else, costs nothing while it waits, and loses nothing', async () => {
    const { held, asked, start, startMany, allClosed } = await deployCrowd(stage);
    const backlog = await startMany(50, 'busy', 'slow');
    await eventually(() => asked.length === 8);

    expect(await allClosed([await start('quiet', 'quick')])).toEqual(['completed']);
    expect(await allClosed([await start('busy', 'quick', 'other')])).toEqual(['completed']);
    const chat = await start('busy', 'Hello', 'chat');
    expect((await stage.rested(chat)).waitingFor).toBe('message');

    const queue = await queueOf(stage);
    expect(queue.length).toBeGreaterThan(10);
    await stage.passTime('25s');
    expect(await queueOf(stage)).toEqual(queue);
    await expect(stage.workflow(queue[0].runId).describe()).rejects.toThrow(/not found/i);

    // The first is still in Postgres, and the second waits on the worker.
    const [waiter] = await stage.db.rows('SELECT run_id FROM belay.strands WHERE admitted_at IS NOT NULL');
    const cancelled = [queue.at(-1).runId, waiter.runId];
    for (const id of cancelled) await stage.client.runs.cancel(id);
    expect(await allClosed(cancelled)).toEqual(['cancelled', 'cancelled']);
    expect(asked.filter((text) => text === 'slow')).toHaveLength(8);

    held.open();
    const rest = backlog.filter((id) => !cancelled.includes(id));
    expect(await allClosed(rest)).toEqual(rest.map(() => 'completed'));
    expect(asked.filter((text) => text === 'slow')).toHaveLength(48);
  });

  test("one run's branches leave room on the worker too", async () => {
    const { held, asked, start, allClosed } = await deployCrowd(stage);
    const list = await start('busy', Array(20).fill('slow'), 'list');
    await eventually(() => asked.length === 8);
    expect(await allClosed([await start('quiet', 'quick')])).toEqual(['completed']);
    expect(asked).toHaveLength(9);
    held.open();
    expect(await allClosed([list])).toEqual(['completed']);
  });

  test(`a latecomer's task comes ${kind === 'with' ? 'early' : 'last'} out of Temporal's own queue`, async () => {
    const { start, startMany } = await deployCrowd(stage);
    await stage.stopWorker();
    // A queue that no worker has polled, so that the test is the only taker.
    const name = `${stage.env.BELAY_TASK_QUEUE}-unpolled`;
    await stage.api.stop();
    const api = await stage.startApi({ BELAY_TASK_QUEUE: name }, Number(new URL(stage.api.url).port));
    stage.api = api;
    const { workflowService } = stage.temporal.client;
    const queue = { namespace: 'default', taskQueue: { name } };
    await startMany(10, 'busy', 'quick');
    await eventually(
      async () =>
        (
          await stage.db.rows(
            'SELECT FROM belay.strands WHERE queued_at IS NOT NULL UNION ALL SELECT FROM belay.outbox',
          )
        ).length === 0,
    );
    const late = await start('quiet', 'quick');
    await eventually(async () => {
      const { stats } = await workflowService.describeTaskQueue({ ...queue, taskQueueType: 1, reportStats: true });
      return Number(stats.approximateBacklogCount) === 11;
    });
    const poll = () =>
      stage.temporal.client.withDeadline(Date.now() + 60_000, () => workflowService.pollWorkflowTaskQueue(queue));
    const order = [];
    while (order.length < 11) order.push((await poll()).workflowExecution.workflowId);
    const position = order.findIndex((id) => runOfWorkflow(id).runId === late);
    expect(position < 5, `It came at ${position}.`).toBe(kind === 'with');
  });
});

describe('with default settings', () => {
  const stage = useStage();

  test('a worker has 250 model calls in flight at once', async () => {
    const { held, asked, start, allClosed } = await deployCrowd(stage);
    const items = (list) => Array.from({ length: 25 }, (_, item) => `slow ${list}.${item}`);
    const lists = await Promise.all(Array.from({ length: 10 }, (_, list) => start('busy', items(list), 'list')));
    await eventually(() => new Set(asked).size === 250);
    held.open();
    expect(await allClosed(lists)).toEqual(lists.map(() => 'completed'));
  });

  test('with no worker only a few runs leave the queue, and all complete though their workflows and the relay are lost', async () => {
    const { startMany, allClosed } = await deployCrowd(stage);
    await stage.stopWorker();
    const ids = await startMany(30, 'busy', 'quick');
    const admitted = await eventually(async () => {
      const rows = await stage.db.rows(`SELECT run_id FROM belay.strands
        WHERE admitted_at IS NOT NULL AND NOT EXISTS (SELECT FROM belay.outbox)`);
      return rows.length >= WINDOW.least && rows;
    });
    expect(admitted.length).toBeLessThan(2 * WINDOW.least);
    for (const { runId } of admitted) await stage.workflow(runId).terminate();
    await stage.api.stop();
    stage.api = await stage.startApi({}, Number(new URL(stage.api.url).port));
    await stage.startWorker();
    await stage.passTime('11s');
    expect(await allClosed(ids)).toEqual(ids.map(() => 'completed'));
  });

  test("tenants take turns in a throttle's line, and a conversation goes first", async () => {
    const { start } = await deployCrowd(stage);
    const runs = {
      busy: await start('busy', 'a'),
      quiet: await start('quiet', 'a'),
      chat: await start('busy', 'a', 'chat'),
    };
    const spec = { rate: 1, perMs: 3_600_000, maxWaitMs: 100 * 3_600_000 };
    const ask = async (who, place) => {
      const waiter = {
        throttle: 'hourly',
        runId: runs[who],
        strand: 'main',
        place: String(place),
      };
      const { backAt, now } = await takeSlot(stage.db, waiter, spec, false);
      return Math.round((backAt - now) / spec.perMs);
    };
    // A closed run's waiters would be tidied away.
    for (const id of Object.values(runs)) await stage.rested(id);
    await stage.stopWorker();
    onTestFinished(() => stage.startWorker());
    const hours = [];
    for (let place = 0; place < 7; place++) hours.push(await ask('busy', place));
    expect([hours, await ask('quiet', 0), await ask('chat', 0)]).toEqual([[0, 1, 2, 3, 4, 5, 6], 3, 2]);
  });

  test("Temporal's API tells a run's flow, what it waits for and how it ended, and nothing of its tenant or input", async () => {
    const { start } = await deployCrowd(stage);
    const id = await start('initech', 'My secret', 'chat');
    await stage.rested(id);
    const workflow = stage.workflow(id);
    await eventually(
      async () => (await workflow.query('__temporal_workflow_metadata')).currentDetails === 'Waiting for: message',
    );
    const described = await workflow.describe();
    expect([await described.staticSummary(), described.memo]).toEqual(['chat', { flow: 'chat' }]);
    expect(described.priority).toMatchObject({ priorityKey: 2, fairnessWeight: 4 });
    await stage.client.runs.cancel(id);
    expect(await workflow.result()).toBe('cancelled');

    const { events } = await workflow.fetchHistory();
    const summaries = events.flatMap(({ userMetadata }) => userMetadata?.summary?.data ?? []);
    expect([...new Set(summaries.map((data) => JSON.parse(Buffer.from(data))))]).toEqual([
      'chat',
      'main',
      'Waiting for: message',
    ]);
    const stored = Buffer.concat(events.map((event) => event.constructor.encode(event).finish())).toString();
    expect(stored).toContain('Waiting for: message');
    expect(stored).not.toMatch(/initech|secret/);
  });
});
