import { beforeAll, expect, test } from 'vitest';
import { asTsquery, asTsvector, holdsAll, termsOf, wordsOf } from '../../../runtime/store/search/words.ts';
import { changeAddress, desk, getOrder, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
let runId = '';

beforeAll(async () => {
  const tools = [changeAddress(world(), { title: ({ address }) => `Déménager: ${address}` })];
  const rules = [{ id: 'move', on: 'changeAddress', review: { by: 'support' } }];
  await stage.deploy(desk({ script: obedient, tools, policy: { rules } }).config);
  const input = { call: 'changeAddress', input: { address: 'ÉCLUSE sk-live-0123456789abcdef' }, password: 'swordfish' };
  runId = (await stage.run(input, { actor: { id: 'customer', roles: [], attributes: { apiKey: 'marlin' } } })).id;
});

test.each([
  ['ménager: écl', 1],
  ['sk-live-0', 0],
  ['sword', 0],
])('a search for "%s" finds %i: case does not matter, and no secret can be spelt out', async (q, count) => {
  const support = await stage.clientFor('support-1', 'support');
  expect((await support.reviews.list({ q })).items).toHaveLength(count);
  expect((await support.runs.list({ q })).items).toEqual([]);
});

test("a reviewer is not shown a secret among the actor's attributes", async () => {
  const support = await stage.clientFor('support-1', 'support');
  const { context } = await support.reviews.get((await stage.review(runId)).id);
  const { actor } = await support.runs.get(runId);
  expect([context.actor.attributes, actor.attributes]).toEqual(Array(2).fill({ apiKey: '[redacted]' }));
});

test.each([
  ['ada@shop.example', 'Write to <Ada@Shop.example>.', true],
  ['ada@shop.example', 'Ada is at bo@shop.example', false],
  ['ada@shop.example', 'b.ada@shop.example, ada@shop.example.org', false],
  ['ada@sh', 'ada@shop.example', true],
  ['@shop.example', 'ada@shop.example', true],
  ["o'neil@shop.example", "'o'neil@shop.example'", true],
  ['A-1001', 'case-A-1001', true],
  ['#1001', 'order A-1001', true],
  ['A-1001', 'A-10012', false],
  ['A-1001', 'a refund of 1001 on B-1001', false],
  ['café-7 dela', 'CAFE-7 is delayed', true],
  ["\\':*", 'anything', false],
])('Postgres and the second look agree that "%s" is in "%s": %s', async (q, text, isIn) => {
  const words = wordsOf(text);
  const [row] = await stage.db.rows('SELECT $1::tsvector @@ $2::tsquery AS is_in', [asTsvector(words), asTsquery(q)]);
  expect([row.isIn, holdsAll(words, termsOf(q))]).toEqual([isIn, isIn]);
});

test('runs that wait are listed apart from those at work', async () => {
  await stage.stopWorker();
  const queued = await stage.start({ text: 'Not begun' });
  const idsOf = async (status: string) => (await stage.client.runs.list({ status })).items.map(({ id }) => id);
  expect([await idsOf('running'), await idsOf('waiting')]).toEqual([[queued], [runId]]);
});

test('a search of runs goes on past the nearest ones, page after page', async () => {
  const ids: string[] = [];
  for (const gap of [0, 5000, 0, 0, 5000]) {
    await stage.db.rows("SELECT setval('belay.runs_seq_seq', nextval('belay.runs_seq_seq') + $1)", [gap]);
    ids.unshift(await stage.start({ text: 'A piton' }));
  }
  const found: string[] = [];
  for (let after: string | undefined, page = 0; page === 0 || after; page++) {
    const { items, next } = await stage.client.runs.list({ q: 'piton', limit: 1, after });
    found.push(...items.map(({ id }) => id));
    after = next;
  }
  expect(found).toEqual(ids);
});

test('what is hidden from a reader finds nothing for them, and leaves no cursor that tells of it', async () => {
  const shop = world();
  const tools = [
    getOrder(shop, { execute: ({ orderId }) => ({ orderId, bank: orderId === 'B-1' ? 'Other' : 'Zermatt Savings' }) }),
    refund(shop, {
      title: ({ orderId }) => `Wire ${orderId} to Zermatt Savings`,
      needsNoSource: ['amount', 'orderId'],
    }),
  ];
  const policy = {
    data: { getOrder: { fields: { public: ['orderId'], treasury: '*' } } },
    rules: [{ id: 'wire', on: 'refund', review: { by: 'clerk' } }],
  };
  const script = ({ prompt }, turn) => {
    const orderId = `B-${prompt[1].content[0].text.length}`;
    return [
      { call: 'getOrder', input: { orderId } },
      { call: 'refund', input: { orderId, amount: 5 } },
    ][turn];
  };
  await stage.db.rows("DELETE FROM belay.runs WHERE status = 'running' AND id <> $1", [runId]);
  await stage.deploy(desk({ script, tools, policy }).config);
  if (!stage.worker) await stage.startWorker();
  for (const input of ['x', 'xx', 'xxx', 'xxxx']) await stage.run(input);

  const finds = async (client, q: string, limit = 1) => {
    const pages = await Promise.all([client.runs, client.actions, client.reviews].map((of) => of.list({ q, limit })));
    return pages.map(({ items, next }) => [items.map((item) => item.latestWrite ?? item.title), next !== undefined]);
  };
  const [clerk, treasurer] = [await stage.clientFor('c', 'clerk'), await stage.clientFor('t', 'clerk', 'treasury')];
  expect(await finds(clerk, 'zerm')).toEqual(Array(3).fill([['Wire B-1 to Zermatt Savings'], false]));
  expect(await finds(clerk, 'b-3 wire')).toEqual(Array(3).fill([['Wire B-3 to [hidden]'], false]));
  expect(await finds(clerk, 'b-3 z')).toEqual(Array(3).fill([[], false]));
  expect(await finds(treasurer, 'b-3 z')).toEqual(Array(3).fill([['Wire B-3 to Zermatt Savings'], false]));
});

test('a user who is asked to confirm can search the question, and not the run', async () => {
  await stage.deploy(desk({ script: obedient, tools: [refund(world(), { confirm: true })] }).config);
  const input = { call: 'refund', input: { orderId: 'D-1', amount: 5 }, note: 'Suspected of fraud' };
  await stage.run(input, { actor: { id: 'user-1', roles: [] } });
  const { reviews } = await stage.clientFor('user-1');
  const found = await Promise.all(['D-1', 'suspect'].map((q) => reviews.list({ q })));
  expect(found.map(({ items }) => items.length)).toEqual([1, 0]);
});

test('an edit and a later message are searched too', async () => {
  const rules = [{ id: 'all', on: 'refund', review: { by: 'clerk' } }];
  await stage.deploy(desk({ script: obedient, tools: [refund(world())], policy: { rules } }).config);
  const { id } = await stage.run({ call: 'refund', input: { orderId: 'C-1', amount: 5 } });
  await stage.client.runs.send(id, { text: 'I am kim@shop.example' });
  expect((await stage.client.runs.list({ q: 'kim@shop.example' })).items).toMatchObject([{ id }]);
  expect((await stage.client.actions.list({ q: 'kim@shop.example' })).items).toEqual([]);

  const edited = await stage.run({ call: 'refund', input: { orderId: 'C-2', amount: 5 } });
  await stage.decide(edited.id, 'edit', { input: { orderId: 'C-3', amount: 5 } });
  expect((await stage.client.actions.list({ q: 'C-3' })).items).toMatchObject([{ title: 'Refund 5 on C-3' }]);
});
