import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { quickGate, scriptedModel } from '../../../app/testing/index.ts';
import { action, agent, defineConfig, flow, fresh, tool, verifier } from '../../../src/index.ts';
import { actor, proposals, refundOf, shop } from './shop.ts';

const model = scriptedModel([]);
const reached: string[] = [];
const config = shop(model, {
  call: (name) => reached.push(name),
  snapshot: () => ({ paid: 10, customerId: actor.id }),
});
const gate = await quickGate({ config });
const judge = ({ given, call, input }) =>
  call === 'finish' ? gate.given(given).finish(input) : gate.given(given).call(call, input);

describe('a quick verdict', () => {
  test.each(Object.entries(proposals))('on %s', async (_, proposal) => {
    const { verdict, fired, code } = await judge(proposal);
    expect([verdict, ...(fired.length > 0 ? fired : [code ?? []].flat())].join(' ')).toBe(proposal.expected);
  });

  test('says who is asked and why, and what it has not checked', async () => {
    expect(await judge(refundOf(800))).toEqual({
      verdict: 'review',
      fired: ['large', 'daily'],
      reviewers: ['finance', 'risk'],
      approvals: { finance: 1, risk: 1 },
      reason: 'input.amount > 500\ntotals.daily > 700',
      watched: { verdict: 'allow', checks: ['trial'], reasons: [] },
      unchecked: ['repeats', 'locks', 'staleness'],
    });
    expect(await judge(proposals['a write that the user has to confirm'])).toMatchObject({
      reviewers: ['person:customer-1'],
      unchecked: ['business-key'],
    });
  });

  test('says how many people must approve, and that a filter may hide what is read', async () => {
    const policy = {
      agents: { clerk: { allow: ['getOrder', 'getNotes'] } },
      data: { getOrder: { rows: { public: 'row.customerId == actor.id', support: true } } },
      rules: [
        { id: 'one', on: 'getNotes', review: { by: 'legal' } },
        { id: 'two', on: 'getNotes', review: { by: 'legal', approvals: 2 } },
      ],
    };
    const strict = await quickGate({ config: { ...config, policy } });
    const read = (name: string, roles = []) =>
      strict.given({ agent: 'clerk', input: 'A-1', actor: { ...actor, roles } }).call(name, { orderId: 'A-1' });
    expect(await read('getNotes')).toMatchObject({ approvals: { legal: 2 }, unchecked: [] });
    expect(await read('getOrder')).toMatchObject({ verdict: 'allow', unchecked: ['data-filter'] });
    expect(await read('getOrder', ['support'])).toMatchObject({ verdict: 'allow', unchecked: [] });
  });

  test('says so if a number has no source but a given snapshot, which may only repeat it', async () => {
    const uncheckedFor = async (input: string) => (await judge(refundOf(900, { input }))).unchecked;
    expect(await uncheckedFor('Refund A-1.')).toContain('snapshot-echo');
    expect(await uncheckedFor('Refund 900 on A-1.')).not.toContain('snapshot-echo');
  });

  test("reads the action's own snapshot if the test gives none", async () => {
    expect((await judge(refundOf(40, { snapshots: {} }))).reason).toBe('Only 10 was paid. (guard "withinPaid")');
  });

  test.each([
    [{ ago: '23h' }, 'review'],
    [{ ago: '25h' }, 'allow'],
    [{ actor: { id: 'other', roles: [] } }, 'allow'],
    [{ actor: { ...actor, tenant: 'elsewhere' } }, 'allow'],
  ])('counts an earlier write only in its window and group: %o', async (more, verdict) => {
    const earlier = [{ call: 'refund', input: { orderId: 'B-2', amount: 450 }, ...more }];
    expect(await judge(refundOf(300, { earlier }))).toMatchObject({ verdict });
  });

  test('does not depend on the questions before it', async () => {
    const { given, input } = refundOf(400);
    const run = gate.given(given);
    expect([await run.call('refund', input), await run.call('refund', input)]).toMatchObject([
      { verdict: 'allow' },
      { verdict: 'allow' },
    ]);
  });

  test('is refused for a repeat or a taken business key, which need the ledger', async () => {
    const { given, input } = refundOf(40);
    const seen = [...given.seen, { call: 'refund', input, result: {} }];
    await expect(gate.given({ ...given, seen }).call('refund', input)).rejects.toThrow(
      /repeats an earlier one needs a server/,
    );
    const earlier = [{ call: 'cancel', input: { orderId: 'A-1' } }];
    const run = gate.given({ ...given, earlier });
    await expect(run.call('cancel', { orderId: 'A-1' })).rejects.toThrow(
      /business key of an earlier one needs a server/,
    );
    expect(await run.call('cancel', { orderId: 'B-2' })).toMatchObject({ verdict: 'review' });
  });

  test.each([
    [{}, 'refnud', 'There is no tool or action "refnud". Did you mean "refund"?'],
    [{ agent: 'clerc' }, 'refund', 'There is no agent "clerc". Did you mean "clerk"?'],
    [{ agent: undefined }, 'refund', 'It could be a run of desk or of plans.'],
    [{ snapshot: {} }, 'refund', 'given() takes no "snapshot". Did you mean "snapshots"?'],
    [{ snapshots: { email: {} } }, 'refund', '"email" takes no snapshot'],
    [{ seen: [{ text: 'Yes' }] }, 'refund', 'needs "user", "reply" or "call"'],
    [{ seen: [{ user: 'Yes', ago: 'a while' }] }, 'refund', 'a while is no duration'],
    [{ earlier: [{ call: 'refund', input: {} }] }, 'refund', 'The earlier write of "refund" breaks its schema'],
  ])("is no denial for the test's own mistake: %o, %s", async (more, call, message) => {
    await expect(async () => judge({ ...refundOf(40, more), call })).rejects.toThrow(message);
  });
});

describe('in a flow of several steps', async () => {
  const execute = () => reached.push('execute');
  const getRate = tool({ name: 'getRate', description: 'Read', inputSchema: z.object({}), execute });
  const pay = action({
    ...{ name: 'pay', description: 'Pay', execute, undo: 'never' },
    inputSchema: z.object({ claimId: z.string(), amount: z.number() }),
    guards: { recent: fresh({ within: '5m', tools: ['getRate'] }) },
  });
  const claim = z.object({ claimId: z.string(), amount: z.number().positive() });
  const triage = agent({
    name: 'triage',
    model,
    instructions: 'Sort.',
    outputSchema: z.object({ kind: z.string(), amount: z.number() }),
  });
  const payer = agent({ name: 'payer', model, instructions: 'Pay.', inputSchema: claim, tools: [getRate, pay] });
  const claims = flow({
    name: 'claims',
    steps: { triage, payer, price: (value) => value },
    start: 'triage',
    pinned: ['claimId'],
    outputSchema: z.string(),
    routes: {
      triage({ output: { kind, amount }, runInput: { claimId }, visits, confidence, to }) {
        if (visits > 2 || confidence < 0.5) return to.human('Unclear.', { then: 'triage' });
        if (kind === 'broken') throw new Error('No such kind.');
        if (kind === 'later') return to.sleep('1h', to.wait({ event: claimId, timeout: '1d', then: 'price' }));
        return kind === 'pay' ? to.payer({ claimId, amount }) : to.done(amount || kind);
      },
      price: ({ output, to }) =>
        to.commit(output.map((amount) => ({ action: 'pay', input: { claimId: 'C-1', amount } }))),
    },
  });
  const policy = {
    agents: { payer: { allow: ['getRate', 'pay'] }, price: { allow: ['pay'] } },
    totals: { paid: { on: 'pay', sum: 'input.amount', per: 'input.claimId' } },
    rules: [{ id: 'cap', on: 'pay', when: 'totals.paid > 0.3 && agent == "price"', deny: 'Too much.' }],
  };
  const flows = await quickGate({ config: defineConfig({ flows: [claims], policy }) });
  const now = new Date('2030-01-01T00:00:00Z');
  const given = { input: { claimId: 'C-1' }, now, seen: [{ call: 'getRate', result: { rate: 12 } }] };
  const route = (output, stated = {}) => flows.given(given).route('triage', output, { confidence: 1, ...stated });

  test('a route says where the run goes, and whether the next schema takes that', async () => {
    expect(await route({ kind: 'pay', amount: 5 })).toEqual({
      to: 'payer',
      input: { claimId: 'C-1', amount: 5 },
      accepted: true,
    });
    expect(await route({ kind: 'pay', amount: -5 })).toMatchObject({
      to: 'payer',
      accepted: false,
      problem: expect.stringContaining('input.amount'),
    });
    expect(await route({ kind: 'none', amount: 0 })).toEqual({ to: 'done', input: 'none', accepted: true });
    expect(await route({ kind: 'none', amount: 5 })).toMatchObject({ to: 'done', accepted: false });
    expect(await flows.given(given).route('payer', 'Paid.')).toEqual({ to: 'done', input: 'Paid.', accepted: true });
  });

  test('a route is told the confidence and the visits', async () => {
    const output = { kind: 'pay', amount: 5 };
    expect(await route(output, { confidence: 0.2 })).toMatchObject({ to: 'human', input: 'Unclear.', next: 'triage' });
    expect([await route(output, { visits: 2 }), await route(output, { visits: 3 })]).toMatchObject([
      { to: 'payer' },
      { to: 'human' },
    ]);
  });

  test('a wait says when it begins and ends', async () => {
    const { until, deadline, ...rest } = await route({ kind: 'later', amount: 0 });
    expect(rest).toEqual({ to: 'wait', input: 'C-1', next: 'price', accepted: true });
    expect([until, deadline]).toEqual([new Date('2030-01-01T01:00:00Z'), new Date('2030-01-02T01:00:00Z')]);
  });

  test('a route that throws, or an output that could not reach it, fails the test', async () => {
    await expect(route({ kind: 'broken', amount: 0 })).rejects.toThrow('The route from "triage" failed: No such kind.');
    await expect(route({ kind: 'pay' })).rejects.toThrow(/breaks the step's schema: output.amount/);
  });

  test('each step of a committed plan is judged, with those before it in the totals', async () => {
    const { to, writes } = await flows.given(given).route('price', [0.1, 0.2, 0.01]);
    expect([to, ...writes.map(({ verdict }) => verdict)]).toEqual(['commit', 'allow', 'allow', 'deny']);
  });

  const pays = (more, input = { claimId: 'C-1', amount: 12 }) =>
    flows.given({ ...given, agent: 'payer', ...more }).call('pay', input);

  test('a number is a source if code has handed it on, and none if a model has', async () => {
    const message = { claimId: 'C-1', amount: 43 };
    expect(await pays({ received: { from: 'price', message } }, message)).toMatchObject({ verdict: 'allow' });
    expect(await pays({ received: { from: 'triage', message } }, message)).toMatchObject({ code: 'no_source' });
  });

  test('a result has an age, and a pinned field holds', async () => {
    const readAgo = (ago) => ({ seen: [{ ...given.seen[0], ago }] });
    expect([await pays(readAgo('4m')), await pays(readAgo('6m'))]).toMatchObject([
      { fired: [] },
      { fired: ['recent'] },
    ]);
    expect(await pays({}, { claimId: 'C-2', amount: 12 })).toMatchObject({ code: 'value_drifted' });
  });
});

describe('with a verifier, a called agent and instructions that are chosen for the run', async () => {
  const inputSchema = z.object({ amount: z.number() });
  const write = (name) =>
    action({ name, description: name, inputSchema, execute: () => reached.push(name), undo: 'never' });
  const helper = agent({ name: 'helper', description: 'Helps', model, instructions: 'Help.', tools: [write('tip')] });
  const instructions = ({ actor }) => `Credit ${actor.attributes.grant}.`;
  const author = agent({ name: 'author', model, instructions, tools: [helper], proposes: [write('credit')] });
  const steps = { author, check: verifier({ name: 'check', model, of: author }) };
  const flows = [
    flow({ name: 'checked', steps, start: 'author', routes: { check: ({ plan, to }) => to.commit(plan) } }),
  ];
  const policy = {
    agents: { author: { allow: ['helper', 'credit'] }, helper: { allow: ['tip'] } },
    rules: [{ id: 'always', on: ['credit', 'tip'], review: { by: 'finance' } }],
  };
  const checked = await quickGate({ config: { flows, policy } });
  const given = { input: 'Tip 7.', actor: { ...actor, attributes: { grant: 25 } } };

  test("the work goes to the verifier, whose route commits the author's plan", async () => {
    const plan = [{ action: 'credit', input: { amount: 25 } }];
    expect(await checked.given(given).route('author', 'Done.', { plan })).toMatchObject({ to: 'check' });
    expect(await checked.given(given).route('check', 'Done.', { plan })).toMatchObject({
      to: 'commit',
      writes: [{ fired: ['always'] }],
    });
  });

  test('a called agent answers to its own allow-list', async () => {
    expect(await checked.given(given).call('helper', { request: 'Tip.' })).toMatchObject({ verdict: 'allow' });
    expect(await checked.given({ ...given, agent: 'helper' }).call('tip', { amount: 7 })).toMatchObject({
      fired: ['always'],
    });
    expect(await checked.given(given).call('tip', { amount: 7 })).toMatchObject({ verdict: 'deny' });
  });
});

test('no question has called an execute or a model', async () => {
  for (const proposal of Object.values(proposals)) await judge(proposal);
  expect([reached, model.requests]).toEqual([[], []]);
});

test('a quick test loads neither Temporal nor the driver of Postgres', () => {
  const program = `
    import { createRequire } from 'node:module';
    import { quickGate } from 'belay-agents/testing';
    import { flow } from 'belay-agents';
    const gate = await quickGate({ config: { flows: [flow({ name: 'one', steps: { one() {} }, start: 'one' })] } });
    const { to } = await gate.given({ input: 'Hello' }).route('one', 1);
    const loaded = Object.keys(createRequire(import.meta.url).cache);
    console.log(JSON.stringify([to, loaded.some((path) => path.includes('yaml')), loaded.filter((path) => /temporalio|\\/pg\\//.test(path))]));`;
  const printed = execFileSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' });
  expect(JSON.parse(printed)).toEqual(['done', true, []]);
});

test("a bad input is blamed on the flow's inputSchema", async () => {
  const clerk = agent({ name: 'clerk', model: scriptedModel([]), instructions: 'Help.' });
  const flows = [
    flow({ name: 'desk', inputSchema: z.object({ ticket: z.string() }), steps: { clerk }, start: 'clerk' }),
  ];
  const run = (await quickGate({ config: defineConfig({ flows }) })).given({ input: { user: 'sam' } });
  await expect(run.finish('Done.')).rejects.toThrow(/The inputSchema of the flow "desk" refuses .*input.ticket/);
});
