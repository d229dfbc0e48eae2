// What 0.1.0 kept of a removed run is sealed by the upgrade, and goes on holding.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../runtime/store/database/database.ts';
import { strengthenSeals } from '../../runtime/store/retention/remains.ts';
import { packageFile } from '../../src/files/package.ts';
import { fingerprint } from '../../src/values/json.ts';
import { amounts, desk, obedient, refund, statuses, world } from '../support/desk.ts';
import { freshEnvironment } from '../support/environment.ts';
import { Stage } from '../support/stage.ts';

test('an id, a key and a share of 0.1.0 hold under the salt, under a secret and after a rename', async () => {
  const [shop, address, id] = [world(), 'erased@example.com', 'ticket-erased@example.com'];
  // The rows as that version's removal wrote them.
  const [key, share] = [
    ['key', 'refund'],
    ['total', 'paid'],
  ].map((name) => fingerprint(['', 'live', ...name, address]));
  const input = fingerprint([key, { orderId: address, amount: 60 }]);
  const request = fingerprint(['tester', 'desk', 'Hello', undefined, address, false]);
  const idHash = createHash('sha256').update(id).digest('hex').slice(0, 32);
  const env = await freshEnvironment();
  const db = new Database(env.DATABASE_URL);
  onTestFinished(() => db.close());
  await db.rows(readFileSync(packageFile('test/fixtures/recorded/0.1.0/database.sql'), 'utf8'));
  await db.rows(`TRUNCATE belay.runs, belay.outbox CASCADE;
    INSERT INTO belay.removed_runs VALUES ('\\x${idHash}', '${request}', 'completed');
    INSERT INTO belay.reservations (action_id, slot, amount, applied_at, outlived, input_hash)
    SELECT id, slot, amount, now(), true, input FROM gen_random_uuid() AS id,
      (VALUES ('${key}', 0, '${input}'), ('${share}', 60, NULL)) AS kept (slot, amount, input)`);

  function configWith(name: string) {
    const totals = { [name]: { on: 'refund', sum: 'input.amount', per: 'input.orderId' } };
    const rules = [{ id: 'cap', on: 'refund', when: `totals.${name} > 100`, deny: 'Too much.' }];
    const tools = [refund(shop, { key: ({ orderId }) => orderId })];
    return desk({ script: obedient, tools, policy: { totals, rules } }).config;
  }
  async function expectAllToHold(stage: Stage) {
    const refundOf = (amount: number) => stage.run({ call: 'refund', input: { orderId: address, amount } });
    expect(statuses(await refundOf(41))).toEqual(['denied']);
    const repeat = await refundOf(40);
    expect((await stage.review(repeat.id)).reasons).toMatchObject([{ code: 'earlier_write' }]);
    await stage.decide(repeat.id, 'reject');
    expect((await stage.http('POST', '/v1/runs', { id, flow: 'desk', input: 'Hello' })).status).toBe(200);
    expect(amounts(shop)).toEqual([]);
  }
  const remains = async () =>
    JSON.stringify([
      await db.rows('TABLE belay.removed_runs'),
      await db.rows('SELECT * FROM belay.reservations WHERE outlived'),
    ]);

  const plain = new Stage();
  await plain.open(env, configWith('paid'));
  onTestFinished(() => plain.close());
  await expectAllToHold(plain);
  const salted = await remains();
  expect([key, share, input, request, idHash].filter((hash) => salted.includes(hash))).toEqual([]);
  await plain.stopWorker();

  const sealed = new Stage();
  await sealed.open({ ...env, BELAY_SECRET: 'a secret of at least 32 characters' }, configWith('renamed'));
  onTestFinished(() => sealed.close());
  await strengthenSeals(sealed.db, 100);
  expect([salted, await remains()].map((text) => text.match(/"s:/g)?.length)).toEqual([3, undefined]);
  await expectAllToHold(sealed);

  // A process without the secret would find none of it.
  expect((await plain.http('POST', '/v1/runs', { id, flow: 'desk', input: 'Hello' })).status).toBe(503);
  await expect(plain.startApi()).rejects.toThrow('BELAY_SECRET is not set');
  await expect(plain.startApi({ BELAY_SECRET: 'x'.repeat(32) })).rejects.toThrow('is not the one');
});
