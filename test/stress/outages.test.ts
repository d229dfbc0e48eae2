// Postgres restarts, or one connection to it hangs, while every worker is well and nothing is lost.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { type LocalServers, startLocalServers } from '../../app/local/servers.ts';
import { takeOver } from '../../runtime/background/takeover.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { renewLease, takeLostWorkers } from '../../runtime/store/workers/leases.ts';
import { START_GRACE_MS } from '../../runtime/writes/recovery.ts';
import { desk, obedient, refund, world } from '../support/desk.ts';
import { eventually, freshEnvironment, latch } from '../support/environment.ts';
import { Stage, useStage } from '../support/stage.ts';
import { paidOn, surveyed } from './backups.ts';

const pay = (orderId: string) => ({ call: 'refund', input: { orderId, amount: 20 } });

describe('Postgres restarts under a worker that stays up', () => {
  const stage = Object.assign(new Stage(), { metrics: { port: 0 } });
  const shop = world();
  let servers: LocalServers;
  let dataDir: string;
  beforeAll(async () => {
    dataDir = await mkdtemp(join(tmpdir(), 'belay-restarts-'));
    const env = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: inject('servers').temporalAddress };
    servers = await startLocalServers({ dataDir, env });
    await stage.open(await freshEnvironment(servers), desk({ tools: [refund(shop)], script: obedient }).config);
  });
  afterAll(async () => {
    await stage.close().finally(() => servers.stop());
    await rm(dataDir, { recursive: true });
  });

  async function restart(how: 'stop' | 'kill') {
    await servers.postgres[how]();
    await servers.postgres.start();
    await eventually(() => stage.db.rows('SELECT').catch(() => false));
  }

  test('a worker that has stalled before it sends a write sits the outage out, and asks nobody', async () => {
    const crashed = latch();
    stage.atPoint = async (point) => {
      if (point !== 'attempt-stored') return;
      stage.atPoint = undefined;
      // After this long, the attempt has to be renewed in Postgres before it may be sent.
      await Promise.all([sleep(START_GRACE_MS + 100), servers.postgres.kill()]);
      crashed.open();
    };
    const id = await stage.start(pay('stalled'));
    await crashed.opened;
    await servers.postgres.start();
    expect([(await stage.rested(id)).status, paidOn(shop, 'stalled')]).toEqual(['completed', [20]]);
    await surveyed(stage);
  });

  /** Stands in for an outage of Temporal's visibility store. */
  function failListings() {
    const { workflowService } = stage.worker.runtime.temporal.client;
    const listing = vi.spyOn(workflowService, 'listWorkflowExecutions').mockRejectedValue(new Error('It is down'));
    onTestFinished(() => listing.mockRestore());
    return listing;
  }

  test('after a crash, which may be a restore, runs wait in Postgres until Temporal can list, and a gauge says so', async () => {
    const listing = failListings();
    await restart('kill');
    const ids = await Promise.all(['A', 'B', 'C'].map((order) => stage.start(pay(order))));
    const tries = listing.mock.calls.length;
    await eventually(() => listing.mock.calls.length >= tries + 2);
    // Runs that asked Temporal for a timer every second would slow the comparison that they wait for.
    expect(await stage.db.rows('SELECT FROM belay.strands WHERE queued_at IS NOT NULL')).toHaveLength(3);
    expect(await (await fetch(`${stage.worker.metricsUrl}/metrics`)).text()).toMatch(/^belay_comparison_due 1$/m);

    listing.mockRestore();
    for (const id of ids) expect((await stage.closed(id)).status).toBe('completed');
    expect(['A', 'B', 'C'].map((order) => paidOn(shop, order))).toEqual([[20], [20], [20]]);
  });

  test('after a clean restart, runs go on though Temporal cannot list', async () => {
    const listing = failListings();
    await restart('stop');
    await surveyed(stage);
    expect(listing).toHaveBeenCalled();
    expect([(await stage.run(pay('D'))).status, paidOn(shop, 'D')]).toEqual(['completed', [20]]);
  });

  test('runs go on in a database that publishes all its tables, as for change data capture', async () => {
    await stage.db.rows('CREATE PUBLICATION everything FOR ALL TABLES');
    // Postgres refuses to update a published table whose rows it cannot name.
    const unnamed = await stage.db.rows(`SELECT relname FROM pg_class c
      WHERE relnamespace = 'belay'::regnamespace AND relkind = 'r' AND relpersistence = 'p' AND relreplident = 'd'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`);
    expect(unnamed).toEqual([]);
    await restart('stop');
    expect([(await stage.run(pay('E'))).status, paidOn(shop, 'E')]).toEqual(['completed', [20]]);
  });
});

describe('no false takeover', () => {
  const stage = useStage();
  const lease = (identity: string, taskQueue: string) => ({ identity, taskQueue, ms: 3000 });

  /** Its write goes to a person if its worker is lost. */
  async function deploySlowBank() {
    const [sent, answer] = [latch(), latch()];
    onTestFinished(answer.open);
    const execute = () => (sent.open(), answer.opened.then(() => 'paid'));
    await stage.deploy(desk({ tools: [refund(world(), { execute, timeout: '2m' })], script: obedient }).config);
    return { sent: sent.opened, answer: answer.open };
  }

  const UNHARMED = { moves: ['approved', 'executing', 'applied'], reviews: [] };
  async function storyOf(id: string) {
    await stage.closed(id);
    const moves = (await stage.trace(id, 'action')).map(({ data }) => data.status);
    return { moves, reviews: (await stage.client.reviews.list({ run: id })).items };
  }

  /** In front of Postgres. `dropLease` swallows the next renewal's connection, as a firewall does, until its client gives up. */
  async function startFirewall() {
    const url = new URL(stage.env.DATABASE_URL);
    const postgres = { host: url.hostname, port: Number(url.port) };
    let swallow: ((client: Socket) => void) | undefined;
    const server = createServer((client) => {
      const upstream = connect(postgres);
      for (const socket of [client, upstream])
        socket.on('error', () => {}).on('close', () => (client.destroy(), upstream.destroy()));
      upstream.pipe(client);
      client.on('data', (data) => {
        if (!swallow || !data.includes('INSERT INTO belay.workers')) return void upstream.write(data);
        swallow(client.removeAllListeners('data'));
        swallow = undefined;
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    url.port = String(server.address().port);
    return { url: url.href, dropLease: () => new Promise((resolve) => (swallow = (it) => it.on('close', resolve))) };
  }

  test("the connection of a worker's lease hangs for longer than the lease, and its others work", async () => {
    const bank = await deploySlowBank();
    const firewall = await startFirewall();
    await stage.stopWorker();
    const worker = await stage.anotherWorker({ env: { DATABASE_URL: firewall.url } });
    onTestFinished(() => (bank.answer(), worker.stop()));
    const id = await stage.start(pay('A'));
    await bank.sent;
    await stage.startWorker();

    await firewall.dropLease();
    bank.answer();
    expect(await storyOf(id)).toEqual(UNHARMED);
  });

  test('a worker that comes back while its work is being looked for keeps it', async () => {
    const bank = await deploySlowBank();
    const id = await stage.start(pay('B'));
    await bank.sent;
    const { runtime } = stage.worker;
    const [{ lastWorkerIdentity: identity }] = (await stage.workflow(id).describe()).raw.pendingActivities;
    // The first answer is as it was a moment ago, when the worker was silent.
    const rows = vi.fn<Queryable['rows']>((sql, values) => runtime.db.rows(sql, values));
    rows.mockResolvedValueOnce([{ identity, silentMs: 4000, looks: 1 }]);
    const own = lease('other', stage.temporal.taskQueue);
    await takeOver({ ...runtime, db: { rows } }, stage.temporal, own, new AbortController().signal);

    expect((await stage.workflow(id).describe()).raw.pendingActivities).toMatchObject([{ attempt: 1 }]);
    bank.answer();
    expect(await storyOf(id)).toEqual(UNHARMED);
  });

  test('after an outage, the first worker to be back gives the others the time that a connection can hang', async () => {
    const [first, second] = [lease('first', 'outage'), lease('second', 'outage')];
    // In one transaction the clock stands still.
    const found = await stage.db.transaction(async (tx) => {
      const pass = (seconds: number) =>
        tx.rows(
          `UPDATE belay.workers SET since = since - $1::interval, seen_at = seen_at - $1::interval,
             look_at = look_at - $1::interval WHERE task_queue = 'outage'`,
          [`${seconds} seconds`],
        );
      for (const worker of [first, second]) await renewLease(tx, worker);
      await pass(30);
      const lost = [(await takeLostWorkers(tx, first)).length > 0];
      for (let seconds = 0; seconds <= 7; seconds++) lost.push(await renewLease(tx, first).finally(() => pass(1)));
      return lost;
    });
    expect(found).toEqual([...Array(8).fill(false), true]);
  });
});
