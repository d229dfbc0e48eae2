import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Refused, tool } from '../../../src/index.ts';
import { amounts, desk, getOrder, largeRefund, lastResult, refund, resultsIn, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const as = (...roles: string[]) => ({ actor: { id: 'customer-1', roles } });
const reading = { call: 'getOrder', input: { orderId: 'A1' } };

describe('least privilege', () => {
  const roles = {
    public: { allow: ['getOrder'] },
    clerk: { classes: ['write'] },
    admin: { classes: ['write', 'execute'] },
  };

  test.each([
    ['an unknown role', as('intern'), ['getOrder']],
    ['a role with a class', as('clerk'), ['getOrder', 'refund']],
    ['a role with every class', as('admin'), ['getOrder', 'refund', 'shell']],
    ['a read-only run', { ...as('admin'), readOnly: true }, ['getOrder']],
  ])('%s is shown, and can call, only what it may use', async (_, request, usable) => {
    const shop = world();
    const ran: string[] = [];
    const shell = tool({
      name: 'shell',
      description: '',
      class: 'execute',
      inputSchema: z.object({}),
      execute: () => ran.push('shell'),
    });
    const read = getOrder(shop, { execute: () => ran.push('getOrder') });
    const script = [
      { calls: [reading, { call: 'refund', input: { orderId: 'A1', amount: 5 } }, { call: 'shell' }] },
      'Done.',
    ];
    const { config, model } = desk({ script, tools: [read, refund(shop), shell], policy: { roles } });
    await stage.deploy(config);
    await stage.run(undefined, request);
    expect(model.requests[0].tools.map(({ name }) => name)).toEqual([...usable, 'escalate']);
    expect([...ran, ...amounts(shop).map(() => 'refund')].sort()).toEqual(usable);
  });
});

describe('rows and fields', () => {
  const mine = {
    id: 'A1',
    customer: 'customer-1',
    lines: [{ item: 'rope', cost: 71 }],
    iban: 'DE02120300000000202051',
  };
  const theirs = { ...mine, id: 'B7', customer: 'customer-2' };
  const fields = { public: ['id'], customer: ['id', 'lines.item'], finance: '*' };
  const rows = { customer: 'row.customer == actor.id', finance: true, public: 'row.id == "B7"' };

  async function shownTo(roles: string[], result: unknown, view: object) {
    const { config, model } = desk({
      script: [reading, 'Done.'],
      tools: [getOrder(world(), { execute: () => (result instanceof Error ? Promise.reject(result) : result) })],
      policy: { data: { getOrder: view } },
    });
    await stage.deploy(config);
    await stage.run(undefined, as(...roles));
    return lastResult(model).value;
  }

  test('each role sees its own, and an unknown role sees what is public', async () => {
    const lines = [{ item: 'rope' }];
    expect(await shownTo(['customer'], [mine, theirs], { fields, rows })).toEqual([
      { id: 'A1', lines },
      { id: 'B7', lines },
    ]);
    expect(await shownTo(['finance'], [mine, theirs], { fields, rows })).toEqual([mine, theirs]);
    expect(await shownTo(['intern'], [mine, theirs], { fields, rows })).toEqual([{ id: 'B7' }]);
  });

  test('a hidden row, a row that a test cannot read, and rows in another place are all withheld', async () => {
    const view = { rows: { customer: rows.customer } };
    expect(await shownTo(['customer'], theirs, view)).toContain('(hidden)');
    expect(await shownTo(['customer'], [{ id: 'C3' }], view)).toEqual([]);
    expect(await shownTo(['customer'], { orders: [mine, theirs], next: 2 }, { ...view, rowsAt: 'orders' })).toEqual({
      orders: [mine],
      next: 2,
    });
    expect(await shownTo(['customer'], { items: [theirs] }, { ...view, rowsAt: 'orders' })).toContain('(hidden)');
  });

  test('counts and sums beside the rows go with a hidden row, and stay if none is hidden', async () => {
    const view = { rows: { customer: rows.customer }, rowsAt: 'orders' };
    const page = (...orders: object[]) => ({ orders, totalCount: orders.length, meta: { sum_cents: 90, next: 'p2' } });
    expect(await shownTo(['customer'], page(mine, theirs), view)).toEqual({ orders: [mine], meta: { next: 'p2' } });
    expect(await shownTo(['customer'], page(mine), view)).toEqual(page(mine));
  });

  test("the text of a filtered tool's error reaches only an actor who may see everything", async () => {
    const broken = new Error(`Cannot parse ${JSON.stringify(theirs)}`);
    const view = { rows: { customer: rows.customer, finance: true } };
    expect(await shownTo(['customer'], broken, view)).toMatch(/^The call failed \(call_failed\)[^{]*$/);
    expect(await shownTo(['finance'], broken, view)).toContain(theirs.iban);
    expect(await shownTo(['customer'], new Refused('No such order'), view)).toContain('No such order');
  });

  test('a reader with less than the actor sees the hidden values nowhere, not even where a model copied them', async () => {
    const shop = world();
    const pay = refund(shop, {
      inputSchema: z.object({ orderId: z.string(), amount: z.number(), to: z.string() }),
      snapshot: () => ({ left: 9000, pin: 731 }),
      execute: () => ({ refundId: 'rf-1', cvv: 977 }),
    });
    const basis = [{ source: 'getOrder', quote: mine.iban.slice(0, 12) }];
    const script = [
      reading,
      { call: 'refund', input: { orderId: 'A1', amount: 6000, to: mine.iban } },
      { call: 'finish', input: { output: `Paid to ${mine.iban}.`, confidence: 1, basis } },
    ];
    const data = {
      getOrder: { fields: { public: ['id'], treasury: '*' } },
      refund: { fields: { public: ['refundId'], treasury: '*' }, snapshotFields: { public: ['left'], treasury: '*' } },
    };
    const tools = [getOrder(shop, { execute: () => mine }), pay];
    await stage.deploy(
      desk({ script, tools, proposes: [], outputSchema: z.string(), policy: { data, rules: [largeRefund] } }).config,
    );
    const { id } = await stage.run(undefined, as('treasury'));

    const reviewer = await stage.clientFor('reviewer-1', 'finance');
    const [review] = (await reviewer.reviews.list({ run: id })).items;
    expect(review).toMatchObject({ input: { amount: 6000, to: '[hidden]' }, before: { left: 9000 } });
    const edit = reviewer.reviews.decide(review.id, {
      decision: 'edit',
      input: { ...(review.input as object), amount: 10 },
    });
    await expect(edit).rejects.toThrow('It holds "[hidden]"');
    const decided = await reviewer.reviews.decide(review.id, { decision: 'approve' });
    await stage.closed(id);

    const everything = async (client) =>
      JSON.stringify(
        await Promise.all([
          client.runs.get(id),
          client.runs.trace(id),
          client.actions.list({ run: id }),
          client.reviews.get(review.id),
        ]),
      );
    const secrets = [mine.iban.slice(0, 12), '"pin"', '"cvv"', '"cost"'];
    const seenBy = (text: string) => secrets.filter((secret) => text.includes(secret));
    expect(seenBy((await everything(reviewer)) + JSON.stringify(decided))).toEqual([]);
    expect(seenBy(await everything(await stage.clientFor('reviewer-2', 'finance', 'treasury')))).toEqual(secrets);
  });

  test("a model hears neither a receipt's hidden fields nor a snapshot's through a guard", async () => {
    const guards = { small: ({ input, before }) => input.amount < 10 || `Risk score ${before.risk} is too high.` };
    const pay = refund(world(), {
      snapshot: () => ({ risk: 0.9317 }),
      guards,
      execute: () => ({ refundId: 'rf-1', cvv: 977 }),
    });
    const calls = [5, 50].map((amount) => ({ call: 'refund', input: { orderId: 'A1', amount } }));
    const data = { refund: { fields: { public: ['refundId'] }, snapshotFields: { finance: '*' } } };
    const { config, model } = desk({ script: [{ calls }, 'Done.'], tools: [pay], policy: { data } });
    await stage.deploy(config);
    await stage.run(undefined, as());
    expect(resultsIn(model.requests[1]).map(({ output }) => output.value)).toEqual([
      { status: 'applied', result: { refundId: 'rf-1' } },
      expect.stringContaining('Risk score [hidden] is'),
    ]);
  });

  test("a reader who may see less than the actor learns no snapshot from a guard's denial", async () => {
    const guards = { safe: ({ before }) => `Risk score ${before.risk} is too high.` };
    const pay = refund(world(), { snapshot: () => ({ risk: 0.8642 }), guards });
    const policy = { data: { refund: { snapshotFields: { finance: '*' } } }, access: { auditor: ['read'] } };
    const script = [{ call: 'refund', input: { orderId: 'A1', amount: 5 } }, 'Done.'];
    await stage.deploy(desk({ script, tools: [pay], policy }).config);
    const { id, actions } = await stage.run('Refund 5.', as('finance'));
    expect(actions[0].error.message).toContain('0.8642');
    const auditor = await stage.clientFor('auditor', 'auditor');
    const seen = JSON.stringify([await auditor.runs.get(id), await auditor.runs.trace(id)]);
    expect(seen).toContain('Risk score [hidden] is');
    expect(seen).not.toContain('0.8642');
  });
});

describe('secrets', () => {
  const key = ['sk', 'live', '4eC39HqLyjWDarjtT1zdp7dc'].join('_');

  async function leaks(execute: () => unknown, data?: object) {
    const { config, model } = desk({
      script: [reading, 'Done.'],
      tools: [getOrder(world(), { execute })],
      policy: { data },
    });
    await stage.deploy(config);
    const { id } = await stage.run();
    const journal = await stage.db.rows('SELECT data FROM belay.journal WHERE run_id = $1', [id]);
    return [model.requests, journal].map((place) => JSON.stringify(place).includes(key));
  }

  test('a key in a debug line or in an error reaches no prompt and no journal', async () => {
    expect(await leaks(() => ({ total: 5, debug: `GET /orders?key=${key}` }))).toEqual([false, false]);
    expect(await leaks(() => Promise.reject(new Refused(`Bad key ${key}`)))).toEqual([false, false]);
  });

  test('a tool whose job is to return one can keep it', async () => {
    expect(await leaks(() => ({ key }), { getOrder: { keepSecrets: true } })).toEqual([true, true]);
  });

  test("the text of a crash stays out of Temporal's history", async () => {
    await stage.deploy(desk({ script: ['Done.'] }).config);
    let crashes = 0;
    stage.atPoint = (point) => {
      if (point === 'reply-journalled' && crashes++ === 0) throw new Error('The row of customer-1 is broken');
    };
    const { id } = await stage.run();
    await stage.workflow(id).result();
    const history = JSON.stringify(await stage.workflow(id).fetchHistory());
    expect(history).toContain("The worker's log has the cause.");
    expect(history).not.toContain('is broken');
  });
});
