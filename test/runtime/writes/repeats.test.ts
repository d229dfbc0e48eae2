// An action with no business key and no resource: the same write twice, and two writes on one record.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Records } from '../../../runtime/gate/records.ts';
import { action, grounded } from '../../../src/index.ts';
import {
  amounts,
  changeAddress,
  desk,
  email,
  getOrder,
  guardedRefund,
  largeRefund,
  lastResult,
  obedient,
  pay,
  refund,
  statuses,
  world,
} from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const TICKET = 'Please refund 50000 on A1.';
const payment = { call: 'refund', input: { orderId: 'A1', amount: 50_000 } };
const read = { call: 'getOrder', input: { orderId: 'A1' } };
const mail = { call: 'email', input: { text: 'Refunded.' } };
const move = (address: string) => ({ call: 'changeAddress', input: { address } });

describe('the same write again in one run', () => {
  test('gets the first receipt, though its guard would deny it by now', async () => {
    const shop = world();
    const { config, model } = desk({ tools: [guardedRefund(shop)], script: [payment, payment, 'Done.'] });
    await stage.deploy(config);
    expect(statuses(await stage.run(TICKET))).toEqual(['applied', 'duplicate']);
    expect(lastResult(model)).toMatchObject({ value: { status: 'duplicate', result: { refundId: 'rf-1' } } });
    expect(amounts(shop)).toEqual([50_000]);
  });

  test.each([
    ['after a read that shows nothing new', [read, payment, read, payment], ['refund 50000']],
    ['as a whole turn', [{ calls: [payment, mail] }, { calls: [payment, mail] }], ['refund 50000', 'email']],
    [
      'with its fields in another order',
      [payment, { call: 'refund', input: '{"amount":50000.0,"orderId":"A1"}' }],
      ['refund 50000'],
    ],
  ])('asks nobody when it comes %s', async (_, turns, log) => {
    const shop = world();
    await stage.deploy(
      desk({ tools: [getOrder(shop), refund(shop), email(shop)], script: [...turns, 'Done.'] }).config,
    );
    expect(await stage.run(TICKET)).toMatchObject({ status: 'completed' });
    expect(shop.log).toEqual(log);
  });

  test.each([
    ['a read has shown something new', [payment, read, payment], '"getOrder" has shown', 'refund 50000'],
    [
      'another record was read',
      [read, payment, { ...read, input: { orderId: 'B2' } }, payment],
      '"getOrder" has shown',
      'refund 50000',
    ],
    ['another write came in between', [move('A'), move('B'), move('A')], 'came in between', 'address A'],
    ['the user has written', [payment, 'Anything else?', payment], 'The user has written', 'refund 50000'],
  ])('is shown to a person beside the first when %s', async (_, turns, why, line) => {
    const shop = world();
    const tools = [getOrder(shop, { execute: () => ({ isDamaged: true }) }), refund(shop), changeAddress(shop)];
    await stage.deploy(desk({ tools, script: [...turns, 'Done.'], conversational: true }).config);
    const { id, waitingFor } = await stage.run(TICKET);
    if (waitingFor === 'message') await stage.client.runs.send(id, { text: 'Once more.' });
    expect(await stage.review(id)).toMatchObject({
      reasons: [{ code: 'earlier_write', message: expect.stringContaining(why) }],
      related: [{ status: 'applied' }],
    });
    const times = () => shop.log.filter((logged) => logged === line).length;
    expect(times()).toBe(1);
    await stage.decide(id, 'approve');
    expect(times()).toBe(2);
  });

  test.each(['tools', 'proposes'])('is made each time if the action is repeatable, as one of %s', async (kind) => {
    const shop = world();
    const script = [{ calls: [payment, payment] }, payment, 'Done.'];
    await stage.deploy(desk({ [kind]: [refund(shop, { repeatable: true })], script }).config);
    await stage.run(TICKET);
    expect(amounts(shop)).toEqual([50_000, 50_000, 50_000]);
  });
});

describe('the same write again on one subject', () => {
  async function subjectDesk() {
    const shop = world();
    const execute = (input, { idempotencyKey }) => sleep(50).then(() => pay(shop, input, idempotencyKey));
    await stage.deploy(
      desk({ tools: [refund(shop, { execute }), email(shop)], script: [payment, mail, 'Done.'] }).config,
    );
    return { shop, subject: randomUUID() };
  }

  test('is made once when one request starts five runs at once', async () => {
    const { shop, subject } = await subjectDesk();
    await Promise.all(Array.from({ length: 5 }, async () => stage.closed(await stage.start(TICKET, { subject }))));
    expect(shop.log).toEqual(['refund 50000', 'email']);
  });

  test('goes to a person when the request is another, or comes later, and is a new write after a day', async () => {
    const { shop, subject } = await subjectDesk();
    const first = await stage.run(TICKET, { subject });
    async function isShownBoth(input: string) {
      const { id } = await stage.run(input, { subject });
      expect((await stage.review(id)).related).toMatchObject([{ runId: first.id }]);
      await stage.client.runs.cancel(id);
    }
    await isShownBoth('Has my refund of 50000 on A1 gone out?');
    await stage.passTime('11m');
    await isShownBoth(TICKET);
    expect(amounts(shop)).toHaveLength(1);
    await stage.passTime('24h');
    await stage.run(TICKET, { subject });
    expect(amounts(shop)).toHaveLength(2);
  });

  test('is another write for another tenant', async () => {
    const { shop, subject } = await subjectDesk();
    for (const tenant of ['north', 'south'])
      await stage.run(TICKET, { subject, actor: { id: 'u', roles: [], tenant } });
    expect(amounts(shop)).toHaveLength(2);
  });
});

describe('writes that are judged on one record', () => {
  function bank(beforeTaking = (_account: string): unknown => sleep(20)) {
    const balances = new Map<string, number>();
    const balanceOf = async (account: string) => balances.get(account.toLowerCase()) ?? 100;
    const taking = (name: string, field: string, judged: object) =>
      action({
        ...{ name, description: 'Take money', undo: 'never', ...judged },
        inputSchema: z.object({ [field]: z.string(), amount: z.number() }),
        async execute({ [field]: account, amount }) {
          await beforeTaking(account);
          const key = account.toLowerCase();
          balances.set(key, (balances.get(key) ?? 100) - amount);
        },
      });
    const guards = { covered: ({ input, before }) => input.amount <= before || 'Too much' };
    const tools = [
      taking('withdraw', 'account', { snapshot: ({ account }) => balanceOf(account), guards }),
      taking('transfer', 'from', { snapshot: (input) => balanceOf(structuredClone(input).from), guards }),
      taking('spend', 'card', {
        guards: { covered: async ({ input }) => input.amount <= (await balanceOf(input.card)) },
      }),
    ];
    return { balances, config: desk({ tools, script: obedient }).config };
  }
  const race = (tickets: object[]) =>
    Promise.all(tickets.map(async (ticket) => stage.closed(await stage.start(ticket))));

  test('of twenty runs that take 60 from 100, one is paid', async () => {
    const { balances, config } = bank();
    await stage.deploy(config);
    await race(Array(20).fill({ call: 'withdraw', input: { account: 'a', amount: 60 } }));
    expect(balances.get('a')).toBe(40);
  });

  test('one is paid across actions, amounts and spellings, and a guard that reads the balance itself', async () => {
    const { balances, config } = bank(() => sleep(200));
    await stage.deploy(config);
    await race([
      { call: 'withdraw', input: { account: 'b', amount: 60 } },
      { call: 'transfer', input: { from: 'B', amount: 61 } },
      { call: 'spend', input: { card: 'b', amount: 62 } },
    ]);
    expect([38, 39, 40]).toContain(balances.get('b'));
  });

  test('a write on another record does not wait for them', async () => {
    let release: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    // Each of the two ends only once the other has begun.
    const begun = new Set<string>();
    const { balances, config } = bank((account) => (begun.add(account).size === 2 ? release() : released));
    await stage.deploy(config);
    await race(['c', 'd'].map((from) => ({ call: 'transfer', input: { from, amount: 60 } })));
    expect([balances.get('c'), balances.get('d')]).toEqual([40, 40]);
  });

  test.each([
    ['each field that it reads', ({ from, to }) => [from, to], ['a', 'b']],
    ['a numeric id, and no amount or currency', ({ account, cents, currency }) => [account, cents, currency], ['7']],
    ['a code that is named like a quantity', ({ from, discount }) => [from, discount], ['a', 'save10']],
    ['the items of a list', ({ lines }) => lines.map(({ sku }) => sku), ['x', 'y']],
    ['the actor, and not the tenant', (_, { actor }) => [actor.id, actor.tenant], ['me']],
    ['one state for all, if it reads nothing', () => 0, ['']],
  ])('a snapshot is judged on %s', (_, snapshot, names) => {
    const input = {
      from: 'A',
      to: 'B',
      account: 7,
      cents: 5,
      discount: 'SAVE10',
      currency: 'EUR',
      lines: [{ sku: 'X', note: 'n' }, { sku: 'Y' }],
    };
    const records = new Records();
    records.watch({ snapshot }).snapshot(input, { actor: { id: 'me', tenant: 'north' }, runId: 'r' });
    expect(records.names).toEqual(names);
  });

  test('a snapshot that is watched gets its values as they are', () => {
    const input = {
      url: new URL('https://example.com/a'),
      file: Buffer.from('bytes'),
      at: new Date(0),
      tags: new Set(['x']),
    };
    expect(new Records().watch({ snapshot: (given) => ({ ...given }) }).snapshot(input, {})).toStrictEqual(input);
  });

  test('a guard that waits for a state which no value names takes the one for all', async () => {
    const records = new Records();
    await records.watch({ guards: { budget: () => sleep(1, true) } }).guards.budget({ input: {} });
    expect(records.names).toEqual(['']);
  });

  test('a guard that reads no state takes no record', async () => {
    // As in the gate, which has awaited something before it asks a guard.
    await Promise.resolve();
    const records = new Records();
    const { guards } = records.watch({
      guards: {
        own: ({ input }) => input.id !== '',
        small: async ({ input }) => input.amount < 9,
        known: grounded({ ids: ['id'] }),
      },
    });
    for (const guard of Object.values(guards)) await guard({ input: { id: 'A1', amount: 5 }, evidence: [] });
    expect(records.names).toEqual([]);
  });
});

test('a request that comes again while its first run is at work waits for it, and asks nobody', async () => {
  const shop = world();
  const tools = [refund(shop), email(shop)];
  await stage.deploy(desk({ tools, script: obedient, policy: { rules: [largeRefund] } }).config);
  const deliver = () => stage.run({ calls: [payment, mail] }, { subject: shop.orderId });
  const [first, second] = [await deliver(), await deliver()];
  expect(await stage.openReviews(second.id)).toEqual([]);
  await stage.decide(first.id, 'approve');
  expect(statuses(await stage.closed(second.id))).toEqual(['duplicate', 'duplicate']);
  expect(shop.log).toEqual(['refund 50000', 'email']);
});
