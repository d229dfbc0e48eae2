import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { action, agent, asWritten, each, flow, grounded, planOf } from '../../../src/index.ts';
import { amounts, desk, getOrder, lastResult, pay, refund, resultsIn, statuses, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { dollars, examples, SEED, states, withStray } from '../../support/generated-values.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const reviewOf = (on, when = 'true') => ({ id: `review-${on}`, on, when, review: { by: 'finance' } });
const finishing = (name, output, options) =>
  agent({ name, instructions: '', model: scriptedModel([{ call: 'finish', input: { output } }]), ...options });

const ROUTES = ['call', 'proposal', 'output'];
const DECISIONS = ['approve', 'edit nothing', 'edit'];

test(`generated values reach the target whole, through the gate, a review, a plan, a restart and an undo (seed ${SEED})`, async () => {
  const drawn = fc.sample(fc.tuple(examples, states, states), { seed: SEED, numRuns: 9 });
  const cases = drawn.map(([{ schema, first, second, text }, state, receipt], index) => {
    const [name, via, decision] = [`write${index}`, ROUTES[index % 3], DECISIONS[Math.floor(index / 3) % 3]];
    const got = { guard: [], execute: [], undo: [] };
    /** Every callback wrecks what it was given, which no other may notice. */
    const take = (...given) => {
      const copy = structuredClone(given);
      for (const one of given) for (const key of Object.keys(one)) delete one[key];
      return copy;
    };
    const write = action({
      ...{ name, description: '', inputSchema: schema },
      title: (input) => `${take(input).length} write`,
      snapshot: (input) => take(input) && structuredClone(state),
      preview: ({ input, before }) => take(input, before).length,
      guards: {
        first: ({ input, before }) => take(input, before).length > 0,
        second: ({ input, before }) => got.guard.push(take(input, before)) > 0,
      },
      execute: (input, { before }) => got.execute.push(take(input, before)) && receipt,
      undo: { within: '1h', execute: ({ input, before, result }) => void got.undo.push(take(input, before, result)) },
    });
    const said = (value) =>
      via === 'output' ? { call: 'finish', input: { output: value } } : { call: name, input: value };
    const model = scriptedModel([said(withStray(first.written, index)), said(first.written), 'Done.']);
    const has = { call: { tools: [write] }, proposal: { proposes: [write] }, output: { outputSchema: schema } }[via];
    const routes = {
      call: {},
      proposal: { author: ({ plan, to }) => to.commit(plan) },
      output: {
        author: ({ output, to }) => to.relay(output),
        relay: ({ output, to }) => to.commit([{ action: name, input: output }]),
      },
    }[via];
    const steps = {
      author: agent({ name: `author${index}`, instructions: '', model, ...has }),
      relay: (value) => value,
    };
    const { meant } = decision === 'edit' ? second : first;
    const expected = { execute: [[meant, state]], undo: [[meant, state, receipt]], guard: [meant, state] };
    const about = `${via}, ${decision}: ${text}`;
    return {
      name,
      via,
      decision,
      second,
      write,
      got,
      expected,
      about,
      flow: flow({ name, steps, start: 'author', routes }),
    };
  });
  const names = cases.map(({ name }) => name);
  const allowed = cases.map(({ name, via }, index) => [`author${index}`, { allow: via === 'output' ? [] : [name] }]);
  await stage.deploy({
    flows: cases.map((one) => one.flow),
    actions: cases.map(({ write }) => write),
    policy: {
      agents: { ...Object.fromEntries(allowed), relay: { allow: names } },
      rules: names.map((name) => reviewOf(name)),
    },
  });

  const runs = await Promise.all(cases.map(({ name }) => stage.run('Go ahead.', { flow: name })));
  await stage.stopWorker();
  for (const [index, { decision, second, about }] of cases.entries()) {
    const [card] = await stage.openReviews(runs[index].id);
    expect(card?.kind, `${about} ${JSON.stringify(runs[index].error ?? card?.reasons)}`).toBe('approval');
    const input = { approve: undefined, 'edit nothing': card.input, edit: second.written }[decision];
    await stage.client.reviews.decide(card.id, { decision: input ? 'edit' : 'approve', input });
  }
  await stage.startWorker();

  await Promise.all(
    cases.map(async ({ got, expected, about }, index) => {
      const { actions } = await stage.closed(runs[index].id);
      await stage.client.actions.undo(actions[0].id);
      await stage.actionBecomes(actions[0].id, 'undone');
      expect({ about, ...got, guard: got.guard.at(-1) }).toEqual({ about, ...expected });
    }),
  );
});

const partOrAll = (shop, overrides = {}) =>
  refund(shop, {
    inputSchema: z.object({ orderId: z.string(), amount: z.number().optional() }),
    execute: ({ orderId, amount = 900 }, { idempotencyKey }) => pay(shop, { orderId, amount }, idempotencyKey),
    ...overrides,
  });
const inDollars = (shop, amount = dollars(), overrides = {}) =>
  refund(shop, { inputSchema: z.object({ orderId: z.string(), amount }), ...overrides });
const refunding = (shop, amount) => ({ call: 'refund', input: { orderId: shop.orderId, amount } });

test('a misnamed or too long argument goes back to the model, and only its correction is paid', async () => {
  const shop = world();
  const { orderId } = shop;
  const calls = [
    { call: 'refund', input: { orderId, refund_amount: 20 } },
    { call: 'getOrder', input: { orderId, fields: ['total'] } },
    { call: 'refund', input: `{"orderId": 1234567890123456789, "amount": "20"}` },
  ];
  const { config, model } = desk({
    script: [{ calls }, refunding(shop, 20), 'Done.'],
    tools: [partOrAll(shop), getOrder(shop)],
  });
  await stage.deploy(config);
  await stage.run('Refund 20.');
  expect(amounts(shop)).toEqual([20]);
  expect(resultsIn(model.requests[1]).map(({ output }) => output.value)).toEqual([
    expect.stringContaining('refund_amount: there is no such field (did you mean "amount"?)'),
    expect.stringContaining('fields: there is no such field'),
    expect.stringContaining('The number 1234567890123456789 has too many digits'),
  ]);
});

test('the card and an edit are in the unit that the schema takes, and rules in the one that is paid', async () => {
  const shop = world();
  const policy = {
    rules: [
      reviewOf('refund', 'input.amount > 1000'),
      { id: 'most', on: 'refund', when: 'input.amount > 5000', deny: 'Too much' },
    ],
  };
  await stage.deploy(desk({ script: [refunding(shop, 12.5), 'Done.'], tools: [inDollars(shop)], policy }).config);
  const { id } = await stage.run('Refund 12.50.');
  const card = await stage.review(id);
  expect(card).toMatchObject({ input: { amount: 12.5 }, title: `Refund 1250 on ${shop.orderId}` });

  const edit = (fields) =>
    stage.client.reviews.decide(card.id, { decision: 'edit', input: { ...Object(card.input), ...fields } });
  await expect(edit({ amount: 60 })).rejects.toThrow('Too much');
  await expect(edit({ amonut: 5 })).rejects.toThrow('did you mean "amount"?');
  await expect(edit({ amount: Number.NaN })).rejects.toThrow('expected number');
  const long = await stage.http(
    'POST',
    `/v1/reviews/${card.id}/decision`,
    '{"decision": "edit", "input": {"amount": 1234567890123456789}}',
  );
  expect([long.status, JSON.stringify(long.body)]).toEqual([422, expect.stringContaining('too many digits')]);
  await edit({ amount: 11 });
  await stage.closed(id);
  expect(amounts(shop)).toEqual([1100]);
});

test('a deploy that tightens the schema stops an unsent write, and one that changes its unit asks again', async () => {
  const shop = world();
  const deploy = (amount) =>
    stage.deploy(
      desk({
        script: [refunding(shop, 12.5), 'Done.'],
        tools: [inDollars(shop, amount)],
        policy: { rules: [reviewOf('refund')] },
      }).config,
    );
  await deploy(z.number());
  const [first, second] = await Promise.all([stage.run('Refund 12.50.'), stage.run('Refund 12.50.')]);

  await deploy(z.number().max(10));
  expect(statuses(await stage.decide(first.id, 'approve'))).toEqual(['denied']);
  await deploy(dollars());
  await stage.decide(second.id, 'approve');
  expect([(await stage.review(second.id)).title, amounts(shop)]).toEqual([`Refund 1250 on ${shop.orderId}`, []]);
  await stage.decide(second.id, 'approve');
  expect(amounts(shop)).toEqual([1250]);
});

test('a default that is new each time is drawn once, for the guard, the attempt, the look-up and the expiry', async () => {
  const shop = world();
  const seen = [];
  const at = new Date(5);
  const inputSchema = z.object({ orderId: z.string(), amount: z.number(), reference: z.string().default(randomUUID) });
  const write = refund(shop, {
    inputSchema,
    guards: { noting: ({ input }) => seen.push(input.reference) > 0 },
    execute: ({ reference }) => Promise.reject(new Error(`Lost ${seen.push(reference)}`)),
    ifUnknown: { lookUp: ({ reference }) => seen.push(reference) && { at } },
    undo: {
      within: '1h',
      execute() {},
      onExpire: ({ input, result }) => void shop.log.push([input.reference, result]),
    },
  });
  await stage.deploy(desk({ script: [refunding(shop, 5), 'Done.'], tools: [write] }).config);
  await stage.run('Refund 5.');
  await stage.passTime('2h');
  expect(await eventually(() => shop.log[0])).toEqual([seen[0], { at }]);
  expect(seen).toEqual([seen[0], seen[0], seen[0], seen[0]]);
});

test('a guard compares a date with now, the API shows plain JSON, and what cannot be kept stops the write', async () => {
  const shop = world();
  const states = [
    { until: new Date(5), tags: new Set(['vip']) },
    { until: new Date(4e12), tags: new Set(['vip']) },
    { order: new (class Order {})() },
  ];
  const write = refund(shop, {
    snapshot: ({ amount }) => states[amount - 1],
    guards: { inTime: ({ before, now }) => !(before.until < now) || 'Too late' },
  });
  const { config, model } = desk({
    script: [refunding(shop, 1), refunding(shop, 2), refunding(shop, 3), 'Done.'],
    tools: [write],
  });
  await stage.deploy(config);
  const run = await stage.run('Refund 1, 2 and 3.');
  expect([amounts(shop), statuses(run)]).toEqual([[2], ['denied', 'applied', 'denied']]);
  expect(run.actions[1].before).toEqual({ until: new Date(4e12).toISOString(), tags: ['vip'] });
  expect(lastResult(model).value).toContain('an instance of Order at order');
});

test('grounded judges an amount as it was written, and a new total counts it as it was paid', async () => {
  const shop = world();
  const tools = [inDollars(shop, dollars(), { guards: { said: grounded({ amounts: ['amount'] }) } })];
  await stage.deploy(desk({ script: [refunding(shop, 12.5), 'Done.'], tools }).config);
  await stage.run('Refund $12.50.');
  expect(statuses(await stage.run('Refund $1250.'))).toEqual(['denied']);

  const totals = { paid: { on: 'refund', sum: 'input.amount', per: 'input.orderId' } };
  const policy = { totals, rules: [{ id: 'most', on: 'refund', when: 'totals.paid > 2000', deny: 'Too much' }] };
  await stage.deploy(desk({ script: [refunding(shop, 10), 'Done.'], tools, policy }).config);
  expect((await stage.run('Refund $10.')).actions[0].error?.code).toBe('rule_denied');
  expect(amounts(shop)).toEqual([1250]);
});

test('a receipt that a person gives reaches the undo as outputSchema gives it', async () => {
  const shop = world();
  const write = refund(shop, {
    execute: () => Promise.reject(new Error('Lost')),
    outputSchema: z.object({ id: z.coerce.bigint() }),
    undo: { within: '1h', execute: ({ result }) => void shop.log.push(result) },
  });
  await stage.deploy(desk({ script: [refunding(shop, 5), 'Done.'], tools: [write] }).config);
  const { id, actions } = await stage.run('Refund 5.');
  await expect(stage.decide(id, 'applied', { output: { id: 'none' } })).rejects.toThrow('output.id');
  await stage.decide(id, 'applied', { output: { id: '1234567890123456789' } });
  await stage.client.actions.undo(actions[0].id);
  expect(await eventually(() => shop.log[0])).toEqual({ id: 1234567890123456789n });
});

test('a receipt that cannot be kept leaves the write applied', async () => {
  const shop = world();
  const circular = {};
  circular.self = circular;
  const receipts = [circular, { id: '1234567890123456789' }];
  const write = refund(shop, {
    outputSchema: z.looseObject({ id: z.coerce.number().optional() }),
    execute: ({ amount }) => receipts[amount - 1],
  });
  await stage.deploy(desk({ script: [refunding(shop, 1), refunding(shop, 2), 'Done.'], tools: [write] }).config);
  const { actions } = await stage.run('Refund 1 and 2.');
  const notStored = { status: 'applied', result: { receiptNotStored: expect.any(String) } };
  expect(actions).toMatchObject([notStored, notStored]);
});

test('12.50 is 1,250 in every step, route, branch and guard, and at the end of the run', async () => {
  const Price = z.object({ amount: dollars(), due: z.coerce.date() });
  const written = { amount: 12.5, due: '2026-03-01' };
  const meant = { amount: 1250, due: new Date(written.due) };
  const seen = [];
  const guards = { noting: ({ input, output }) => seen.push(input, output) > 0 };
  const steps = {
    first: finishing('first', written, { inputSchema: Price, outputSchema: Price, guards }),
    items: each(finishing('item', written, { inputSchema: Price, outputSchema: Price, guards })),
  };
  const routes = {
    first: ({ input, output, runInput, to }) => seen.push(input, output, runInput) && to.items([output]),
    items: ({ output: [{ output }], to }) => seen.push(output) && to.done(output),
  };
  await stage.deploy({
    flows: [flow({ name: 'prices', steps, start: 'first', routes, inputSchema: Price, outputSchema: Price })],
  });
  const run = await stage.run(written);
  expect(seen).toEqual(Array(8).fill(meant));
  expect([run.input, run.output]).toEqual(Array(2).fill({ amount: 1250, due: meant.due.toISOString() }));
  expect(JSON.stringify(await stage.trace(run.id))).not.toContain('"~');

  const long = await stage.http('POST', '/v1/runs', '{"flow": "prices", "input": {"amount": 1234567890123456789}}');
  expect([long.status, JSON.stringify(long.body)]).toEqual([422, expect.stringContaining('too many digits')]);
});

test("an output that a person edits or supplies is in the schema's unit, and is converted once", async () => {
  const Price = z.object({ amount: dollars(), note: z.string().optional() });
  const model = scriptedModel(({ prompt }) =>
    JSON.stringify(prompt[1]).includes('unsure')
      ? { call: 'escalate', input: { reason: 'Unsure' } }
      : { call: 'finish', input: { output: { amount: 12.5 } } },
  );
  const steps = { pricer: agent({ name: 'pricer', instructions: '', model, outputSchema: Price }) };
  await stage.deploy({
    flows: [flow({ name: 'prices', steps, start: 'pricer', outputSchema: Price })],
    policy: { rules: [reviewOf('pricer', 'output.amount > 1000')] },
  });
  const [edited, supplied] = await Promise.all([stage.run('Price it.'), stage.run('I am unsure.')]);
  const { input } = await stage.review(edited.id);
  expect((await stage.decide(edited.id, 'edit', { input: { ...Object(input), note: 'ok' } })).output).toEqual({
    amount: 1250,
    note: 'ok',
  });
  await expect(stage.decide(supplied.id, 'resolve', { output: { amount: 3, notes: '' } })).rejects.toThrow(
    'did you mean "note"?',
  );
  expect((await stage.decide(supplied.id, 'resolve', { output: { amount: 3, note: null } })).output).toEqual({
    amount: 300,
  });
});

test("a list that a person supplies for an each meets its agent's schema, and is converted once", async () => {
  const Price = z.object({ amount: dollars() });
  const steps = { items: each(finishing('item', { amount: 1 }, { outputSchema: Price })), pass: (value) => value };
  const routes = { pass: ({ to }) => to.items('no list'), items: ({ output: [{ output }], to }) => to.done(output) };
  await stage.deploy({ flows: [flow({ name: 'prices', steps, start: 'pass', routes, outputSchema: Price })] });
  const { id } = await stage.run('Price them.');
  const resolve = (output) => stage.decide(id, 'resolve', { output: [{ ok: true, output }] });
  await expect(resolve({ amount: 3, cents: 50 })).rejects.toThrow('output[0].output: "cents": there is no such field');
  expect((await resolve({ amount: 3.5 })).output).toEqual({ amount: 350 });
});

test("a route's plan is in the unit that the schema takes, also after a step has inspected it", async () => {
  const shop = world();
  const payOut = partOrAll(shop, { inputSchema: z.object({ orderId: z.string(), amount: dollars().optional() }) });
  const steps = {
    resolver: agent({
      name: 'resolver',
      instructions: '',
      model: scriptedModel([refunding(shop, 12.5), 'Done.']),
      proposes: [payOut],
    }),
    checker: finishing('checker', true, {
      inputSchema: z.object({ plan: planOf([payOut]) }),
      outputSchema: z.boolean(),
    }),
  };
  const routes = {
    resolver: ({ plan, to }) => to.checker({ plan }),
    checker: ({ input: { plan }, runInput, to }) =>
      to.commit(
        plan.map(({ action, input }) => ({ action, input: { ...input, amount: input.amount - runInput.fee } })),
      ),
  };
  await stage.deploy({
    flows: [flow({ name: 'fees', steps, start: 'resolver', routes })],
    policy: { agents: { resolver: { allow: ['refund'] } } },
  });
  await stage.run({ fee: 2 });
  // With no fee the amount is NaN, which must not pass for "no amount".
  expect((await stage.run({})).error.code).toBe('invalid_input');
  expect(amounts(shop)).toEqual([1050]);
});

describe('a converted amount on its way to an action with the same schema', () => {
  const Refund = z.object({ orderId: z.string(), amount: dollars() });
  const payOut = (shop, guards) => refund(shop, { inputSchema: Refund, needsNoSource: [], guards });
  const first = (shop) => finishing('first', { orderId: shop.orderId, amount: 12.5 }, { outputSchema: Refund });
  /** Copies one paragraph of what it is told into the call. */
  function copier(shop, paragraph, guards = {}) {
    const model = scriptedModel(({ prompt }, turn) =>
      turn > 0 ? 'Done.' : { call: 'refund', input: JSON.parse(prompt[1].content[paragraph].text.split('\n')[1]) },
    );
    return agent({ name: 'second', instructions: '', model, tools: [payOut(shop, guards)] });
  }
  const policy = { agents: { second: { allow: ['refund'] } } };

  test.each([
    ["the run's input", 0],
    ['its message', 1],
  ])('is paid as 1,250 when an agent copies it from %s', async (_, paragraph) => {
    const shop = world();
    const steps = {
      first: first(shop),
      second: copier(shop, paragraph, { amount: grounded({ amounts: ['amount'] }) }),
    };
    const routes = { first: ({ output, to }) => to.second(output) };
    await stage.deploy({ flows: [flow({ name: 'two', steps, start: 'first', routes, inputSchema: Refund })], policy });
    await stage.run({ orderId: shop.orderId, amount: 12.5 });
    expect(amounts(shop)).toEqual([1250]);
  });

  test('is not paid once a route has taken 200 off, unless the route says which unit it means', async () => {
    const shop = world();
    const routes = {
      first({ output, runInput: { via }, to }) {
        const input = { ...output, amount: via === 'dollars' ? asWritten(10.5) : output.amount - 200 };
        return via === 'agent' ? to.second(input) : to.commit([{ action: 'refund', input }]);
      },
    };
    const steps = { first: first(shop), second: copier(shop, 1) };
    await stage.deploy({
      flows: [flow({ name: 'two', steps, start: 'first', routes })],
      policy: { agents: { ...policy.agents, first: { allow: ['refund'] } } },
    });
    const run = (via) => stage.run({ via, text: `Refund $12.50 on ${shop.orderId}` });
    for (const via of ['plan', 'agent']) {
      const { reasons } = await stage.review((await run(via)).id);
      expect(reasons[0].message).toContain('amount: Code made 1050 while it held amount as 1250');
    }
    await run('dollars');
    expect(amounts(shop)).toEqual([1050]);
  });
});
