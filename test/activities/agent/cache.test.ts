import { expect, test } from 'vitest';
import { z } from 'zod';
import { changeAddress, desk, getOrder, lastResult, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();

async function cachedDesk(cache: object, execute?: (input: unknown, context: never) => unknown) {
  const shop = world();
  let reads = 0;
  const read = getOrder(shop, { cache, execute: execute ?? (() => ({ address: shop.address, read: ++reads })) });
  const writes = [changeAddress(shop, { resource: () => shop.orderId }), refund(shop, { resource: () => 'the bank' })];
  const { config, model } = desk({ script: obedient, tools: [read, ...writes] });
  await stage.deploy(config);
  const actor = (id: string) => ({ actor: { id, roles: [], tenant: shop.orderId } });
  const call = (name: string, input: object, id = 'customer-1') => stage.run({ call: name, input }, actor(id));
  async function look(id?: string, orderId = shop.orderId) {
    await call('getOrder', { orderId }, id);
    return lastResult(model).value;
  }
  return { shop, call, look };
}

test('a result is shared between the runs of one actor, for its lifetime', async () => {
  const { look } = await cachedDesk({ ttl: '10m' });
  const reads = [await look(), await look(), await look('customer-2'), await look(undefined, 'other')];
  await stage.passTime('11m');
  expect([...reads, await look()].map(({ read }) => read)).toEqual([1, 1, 2, 3, 4]);
});

test('a write and its undo each drop what they make stale, and leave the rest', async () => {
  const { shop, call, look } = await cachedDesk({ ttl: '1h', resource: ({ orderId }) => orderId });
  await look();
  await call('refund', { orderId: 'B2', amount: 5 });
  expect(await look()).toMatchObject({ read: 1 });

  const { actions } = await call('changeAddress', { address: '2 New Road' }, 'customer-2');
  await stage.passTime('5s');
  expect([await look(), await look()]).toEqual([1, 2].map(() => ({ address: '2 New Road', read: 2 })));

  await stage.client.actions.undo(actions[0].id);
  await stage.actionBecomes(actions[0].id, 'undone');
  expect(await look()).toEqual({ address: shop.address, read: 3 });
});

test('with no resource, any write of the tenant drops it', async () => {
  const { call, look } = await cachedDesk({ ttl: '1h' });
  await look();
  await call('refund', { orderId: 'B2', amount: 5 });
  expect(await look()).toMatchObject({ read: 2 });
});

test("a cached tool cannot read its run, which the actor's other runs would then see", async () => {
  const { look } = await cachedDesk({ ttl: '1h' }, (_, { runInput }) => runInput);
  expect(await look()).toContain('cannot read runInput');
});

test("a schema that stops answering is ended by the tool's time-out", async () => {
  let parses = 0;
  // The first parses belong to the call and to the rules.
  const inputSchema = z.object({}).refine(() => (++parses <= 2 ? true : new Promise(() => {})));
  const tools = [getOrder(world(), { inputSchema, cache: { ttl: '1h' }, timeout: '50ms' })];
  const { config, model } = desk({ script: obedient, tools });
  await stage.deploy(config);
  await stage.run({ call: 'getOrder', input: {} });
  expect(lastResult(model).value).toContain('call_timeout');
});
