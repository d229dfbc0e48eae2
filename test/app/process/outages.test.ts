// These tests crash their servers, so they have their own.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type LocalServers, startLocalServers } from '../../../app/local/servers.ts';
import { amounts, desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually, freshEnvironment, latch } from '../../support/environment.ts';
import { Stage } from '../../support/stage.ts';
import { scrape } from '../telemetry/support.ts';

const stage = Object.assign(new Stage(), { metrics: { port: 0 } });
let servers: LocalServers;
let dataDir: string;

beforeAll(async () => {
  dataDir = await mkdtemp(join(tmpdir(), 'belay-outage-'));
  servers = await startLocalServers({
    dataDir,
    env: { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined },
  });
  await stage.open(await freshEnvironment(servers));
});

afterAll(async () => {
  await stage.close();
  await servers.stop();
  await rm(dataDir, { recursive: true, force: true });
});

const ticket = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });

async function readiness() {
  const answers = await Promise.all([stage.api.url, stage.worker.metricsUrl].map((url) => fetch(`${url}/readyz`)));
  return Promise.all(answers.map(async (answer) => `${answer.status} ${(await answer.json()).status}`));
}

/** One run in review, and one whose refund has reached the bank just as the server dies. */
async function crashAfterTheWrite(server: 'postgres' | 'temporal') {
  const shop = world();
  await stage.deploy(desk({ tools: [refund(shop)], script: obedient, policy: { rules: [largeRefund] } }).config);
  const waiting = (await stage.run(ticket(6000))).id;
  const crashed = latch();
  stage.atPoint = async (point) => {
    if (point !== 'target-answered') return;
    stage.atPoint = undefined;
    await servers[server].kill();
    crashed.open();
  };
  const writing = await stage.start(ticket(1));
  await crashed.opened;
  return { shop, waiting, writing };
}

test('Postgres crashes between a write and its record, and the receipt is kept', async () => {
  const { shop, waiting, writing } = await crashAfterTheWrite('postgres');
  expect(await stage.http('POST', '/v1/runs', { flow: 'desk', input: ticket(2) })).toMatchObject({
    status: 503,
    body: { code: 'unavailable' },
  });
  expect(await readiness()).toEqual(['503 no_postgres', '503 no_postgres']);
  expect((await fetch(`${stage.api.url}/healthz`)).status).toBe(200);
  const blind = await scrape(stage.api.metricsUrl);
  expect([blind.values('belay_postgres_up'), blind.values('belay_failed_undos')]).toEqual([[0], []]);
  await servers.postgres.start();

  expect((await stage.closed(writing)).actions).toMatchObject([{ status: 'applied', result: { refundId: 'rf-1' } }]);
  expect((await stage.decide(waiting, 'approve')).status).toBe('completed');
  expect(amounts(shop)).toEqual([1, 6000]);
});

test('Temporal crashes, and what was acknowledged meanwhile happens when it is back', async () => {
  const { shop, waiting, writing } = await crashAfterTheWrite('temporal');
  const started = await stage.start(ticket(2));
  await stage.client.reviews.decide((await stage.review(waiting)).id, { decision: 'approve' });
  expect(await readiness()).toEqual(['200 ready', '503 no_temporal']);
  // A run stays in the queue until the relay takes it up, and the relay may still be trying the one before.
  const lagging = await eventually(async () => {
    const scraped = await scrape(stage.api.metricsUrl);
    return scraped.sum('belay_outbox_rows') >= 2 && scraped;
  });
  expect(lagging.sum('belay_outbox_lag_seconds')).toBeGreaterThan(0);
  await servers.temporal.start();

  for (const id of [writing, waiting, started]) expect((await stage.closed(id)).status).toBe('completed');
  expect(amounts(shop).sort((a, b) => a - b)).toEqual([1, 2, 6000]);
});
