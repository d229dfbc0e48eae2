import { expect, onTestFinished, test } from 'vitest';
import { think } from '../../../activities/flow/think.ts';
import { Database } from '../../../runtime/store/database/database.ts';
import { lockNames } from '../../../runtime/store/database/locks.ts';
import { lockRun } from '../../../runtime/store/runs/runs.ts';
import { amounts, desk, getOrder, refund, world } from '../../support/desk.ts';
import { latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();

test('a transaction that locks out of order is refused, whether or not another is in its way', async () => {
  await stage.deploy(desk({ script: ['Done.'] }).config);
  for (const id of ['a', 'b']) await stage.run('Hello', { id });
  const lock = (...names: string[]) =>
    stage.db.transaction(async (tx) => {
      for (const name of names) await (name.startsWith('key') ? lockNames(tx, [name]) : lockRun(tx, name));
    });
  await lock('a', 'b', 'key', 'a');
  await expect(lock('b', 'a')).rejects.toThrow('out of order');
  await expect(lock('key', 'a')).rejects.toThrow('out of order');
  await expect(lock('a', 'key 1', 'key 2')).rejects.toThrow('at once');
});

test('a run of a read and a write takes a worker 29 trips to Postgres, locks and all', async () => {
  const shop = world();
  const { orderId } = shop;
  const script = [
    { call: 'getOrder', input: { orderId } },
    { call: 'refund', input: { orderId, amount: 40 } },
    'Done.',
  ];
  await stage.deploy(desk({ script, tools: [getOrder(shop), refund(shop)] }).config);
  await stage.stopWorker();
  const runId = await stage.start(`Refund ${orderId}.`);
  // A pool of its own, which no background job uses.
  const db = new Database(stage.env.DATABASE_URL);
  onTestFinished(() => db.close());
  let trips = 0;
  db.pool.on('connect', ({ connection }) => connection.on('readyForQuery', () => trips++));
  await db.seal();
  trips = 0;
  const attempt = { isRetry: false, signal: new AbortController().signal };
  const next = await think({ ...stage.api.runtime, db }, { runId, strand: 'main' }, attempt);
  expect([next, amounts(shop), trips]).toEqual([{ do: 'stop', status: 'completed' }, [40], 29]);
});

test('a deadlock is counted and logged, and both transactions go through', async () => {
  const told: string[] = [];
  const { runtime } = stage.api;
  runtime.metrics = { count() {}, deadlockMet: () => told.push('counted') };
  runtime.log = { ...runtime.log, warn: (_, message) => told.push(message) };
  const held = [latch(), latch()];
  const cross = (own: number) =>
    stage.db.transaction(async (tx) => {
      await tx.rows('SELECT pg_advisory_xact_lock($1)', [own]);
      held[own].open();
      await held[1 - own].opened;
      await tx.rows('SELECT pg_advisory_xact_lock($1)', [1 - own]);
      return own;
    });
  expect(await Promise.all([cross(0), cross(1)])).toEqual([0, 1]);
  expect(told.slice(0, 2)).toEqual(['counted', expect.stringContaining('deadlock')]);
});
