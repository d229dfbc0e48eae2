import { expect, test, vi } from 'vitest';
import { badShop, named } from '../support/bad-shop.ts';
import { eventually } from '../support/environment.ts';

// These start a dozen workers between them, which takes long on a busy machine.
vi.setConfig({ testTimeout: 300_000 });

test.concurrent('a guard that blocks the event loop goes to a person, and calls in flight beside it lose nothing', async (context) => {
  const shop = await badShop(context);
  const blocked = await shop.process('worker', '--metrics-port', '0');
  const healthy = [...named('writing', 5), ...named('thinking', 5)];
  const [bad, ...ids] = await shop.start(['guard:blocks', ...healthy]);
  // It would take over, if the first worker passed for dead.
  await shop.process('worker');
  await shop.go();
  await eventually(() => shop.lines('faults.txt').length > 0);
  const readiness = (signal?: AbortSignal) => fetch(`${blocked.metricsUrl}/readyz`, { signal });
  await eventually(() => readiness(AbortSignal.timeout(1000)).then(() => false, Boolean), 'it is not ready');

  // The block is longer than their writes' time limit, and than the lease.
  await shop.expectUnharmed(healthy, ids);
  expect((await shop.stage.review(bad)).reasons).toMatchObject([
    { code: 'step_crashed', message: expect.stringContaining('Guard "careful" blocked the event loop') },
  ]);
  expect(shop.lines('asked.txt')).toEqual(['guard:blocks', ...healthy].sort());
  expect(shop.lines('faults.txt')).toEqual(['guard:blocks']);
  expect(await shop.stage.db.rows('SELECT FROM belay.actions WHERE attempts > 1')).toEqual([]);
  expect((await readiness()).status).toBe(200);
});

test.concurrent.for([
  ['guard:spins', 'escalation', 'Guard "careful" blocked the event loop for 4s'],
  ['execute:exits', 'unknown_outcome', '"pay" ended the process'],
])('%s costs one worker, and then goes to a person, with its name', async ([account, kind, message], context) => {
  const shop = await badShop(context, { BELAY_BLOCK_LIMIT: '4s' });
  shop.supervise();
  const healthy = named('slow', 5);
  const [bad, ...ids] = await shop.start([account, ...healthy]);
  await shop.go(account);
  await eventually(() => shop.deaths.length > 0);
  await shop.go();

  await shop.expectUnharmed(healthy, ids);
  const review = await shop.stage.review(bad);
  expect(review.kind).toBe(kind);
  expect(review.reasons.map((reason) => reason.message).join(' ')).toContain(message);
  expect([shop.deaths.length, shop.lines('faults.txt')]).toEqual([1, [account]]);
});

test.concurrent('a run that keeps killing its worker without a trace goes to a person alone', async (context) => {
  const shop = await badShop(context);
  shop.supervise();
  const healthy = named('slow', 4);
  const [bad, ...ids] = await shop.start(['guard:vanishes', ...healthy]);
  // The others lose more requests than their models have attempts.
  await shop.go('guard:vanishes');
  await eventually(() => shop.deaths.length >= 3);
  await shop.go();

  await shop.expectUnharmed(healthy, ids);
  expect((await shop.stage.review(bad)).reasons).toMatchObject([{ code: 'step_crashed' }]);
  expect(shop.deaths).toHaveLength(5);
});
