import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { agent, defineConfig, each, flow, grounded, verifier } from '../../../src/index.ts';
import { amounts, desk, email, getOrder, guardedRefund, largeRefund, refund, world } from '../../support/desk.ts';
import { latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const finish = (output: unknown, basis: object[] = []) => ({
  call: 'finish',
  input: { output, confidence: 0.9, basis },
});
const verdict = (name: string, reason = 'The customer asked for 60.') => finish({ verdict: name, reason });

/** The resolver proposes 100, and 60 once it has been sent back. */
async function checkedDesk(checks, { policy = {}, pinned } = {}) {
  const shop = world();
  const author = scriptedModel((_, turn) => {
    const amount = turn < 3 ? 100 : 60;
    const steps = [
      { call: 'getOrder', input: { orderId: 'private-read' } },
      { call: 'refund', input: { orderId: 'A1', amount } },
    ];
    return steps[turn % 3] ?? finish({ amount });
  });
  const outputSchema = z.object({ amount: z.number() });
  const resolver = agent({
    name: 'resolver',
    model: author,
    instructions: '',
    tools: [getOrder(shop)],
    proposes: [refund(shop)],
    outputSchema,
  });
  const model = scriptedModel(checks);
  const steps = { resolver, check: verifier({ of: resolver, model }) };
  const routes = { resolver: ({ output, to }) => to.check(output), check: ({ plan, to }) => to.commit(plan) };
  const agents = { resolver: { allow: ['getOrder', 'refund'] } };
  await stage.deploy(
    defineConfig({
      flows: [flow({ name: 'desk', steps, start: 'resolver', routes, pinned })],
      policy: { agents, ...policy },
    }),
  );
  return { shop, author, model, run: await stage.run('Refund 60, please.') };
}

test("a verifier sees the request, the output and the plan, and none of the author's turns", async () => {
  const { shop, model } = await checkedDesk([verdict('pass')]);
  const prompt = JSON.stringify(model.requests[0].prompt);
  expect(prompt).toContain('Refund 60, please.');
  expect(prompt).toContain(JSON.stringify('{"action":"refund","input":{"orderId":"A1","amount":100}}').slice(1, -1));
  expect(prompt).not.toContain('private-read');
  expect(amounts(shop)).toEqual([100]);
});

test('work that is sent back is corrected, pinned or not, and only the new plan is committed', async () => {
  const checks = ({ prompt }) => verdict(JSON.stringify(prompt).includes('100') ? 'send_back' : 'pass');
  const { shop, author, model } = await checkedDesk(checks, { pinned: ['amount'] });
  expect(JSON.stringify(author.requests[3].prompt.at(-1))).toContain(
    'sends your work back: The customer asked for 60.',
  );
  expect(model.requests.map(({ prompt }) => prompt.length)).toEqual([2, 2]);
  expect(amounts(shop)).toEqual([60]);
});

test('after two send-backs a person is asked, sees the plan, and can pass it', async () => {
  const { shop, model, run } = await checkedDesk(() => verdict('send_back'));
  const review = await stage.client.reviews.get((await stage.review(run.id)).id);
  expect([model.requests.length, review.reasons[0].code, amounts(shop)]).toEqual([3, 'not_verified', []]);
  expect(review.context.statements.at(-1).plan).toMatchObject([{ title: 'Refund 60 on A1' }]);
  await stage.decide(run.id, 'resolve', { output: { verdict: 'pass', reason: 'It is right.' } });
  expect(amounts(shop)).toEqual([60]);
});

test('a verifier that escalates lets nothing through', async () => {
  const { shop, run } = await checkedDesk([{ call: 'escalate', input: { reason: 'I cannot tell.' } }]);
  expect((await stage.decide(run.id, 'reject')).status).toBe('rejected');
  expect(amounts(shop)).toEqual([]);
});

test("the review of a write shows the verifier's verdict", async () => {
  const { run } = await checkedDesk([verdict('pass', 'It matches.')], {
    policy: { rules: [{ ...largeRefund, when: true }] },
  });
  const { context } = await stage.client.reviews.get((await stage.review(run.id)).id);
  expect(context.statements.at(-1)).toMatchObject({
    verifies: 'resolver',
    output: { verdict: 'pass', reason: 'It matches.' },
  });
});

test('a model that is told what a guard refused can correct it', async () => {
  const guards = { real: grounded({ ids: ['orderId'] }) };
  const script = [finish({ orderId: 'A2' }), finish({ orderId: 'A1' })];
  await stage.deploy(desk({ script, outputSchema: z.object({ orderId: z.string() }), guards }).config);
  expect((await stage.run('It is about A1.')).output).toEqual({ orderId: 'A1' });
});

test("a reviewer's edit is evidence, so a grounded amount can be changed", async () => {
  const shop = world();
  const tools = [refund(shop, { guards: { asked: grounded({ amounts: ['amount'] }) } })];
  const script = [{ call: 'refund', input: { orderId: 'A1', amount: 6000 } }, 'Done.'];
  await stage.deploy(desk({ script, tools, policy: { rules: [largeRefund] } }).config);
  await stage.decide(await stage.start('Refund 6000.'), 'edit', { input: { orderId: 'A1', amount: 4321 } });
  expect(amounts(shop)).toEqual([4321]);
});

test('a write that drifts from a pinned value is denied', async () => {
  const shop = world();
  const script = [{ call: 'refund', input: { orderId: 'A2', amount: 5 } }, 'Done.'];
  const resolver = agent({ name: 'resolver', model: scriptedModel(script), instructions: '', tools: [refund(shop)] });
  const pinning = (pinned: string[]) => flow({ name: 'desk', steps: { resolver }, start: 'resolver', pinned });
  await stage.deploy(
    defineConfig({ flows: [pinning(['orderId'])], policy: { agents: { resolver: { allow: ['refund'] } } } }),
  );
  const run = await stage.run({ ticket: { orderId: 'A1' } });
  expect(run.actions[0].error.message).toBe('"orderId" is "A2" here, but is "A1" in this run.');
  expect(shop.refunds).toEqual([]);
  expect(() => pinning(['orderID'])).toThrow('Did you mean "orderId"?');
});

test("an agent's guard sees its plan, and the third denial goes to a person", async () => {
  const shop = world();
  const guards = { small: ({ plan }) => plan.every(({ input }) => input.amount < 50) || 'Propose less.' };
  const script = [{ call: 'refund', input: { orderId: 'A1', amount: 60 } }, finish('a'), finish('b'), finish('c')];
  const { config, model } = desk({ script, tools: [], proposes: [refund(shop)], outputSchema: z.string(), guards });
  await stage.deploy(config);
  const { reasons } = await stage.review((await stage.run()).id);
  expect([model.requests.length, reasons[0].message]).toEqual([4, expect.stringContaining('Propose less.')]);
  expect(amounts(shop)).toEqual([]);
});

const call = (amount: unknown, orderId = 'A1') => ({ call: 'refund', input: { orderId, amount } });

test("a run's result says what was written and what was not, whatever its output says", async () => {
  const shop = Object.assign(world(), { paid: 100 });
  const script = [call('twenty'), call(20), call(900), call('all', 'B2'), 'I have refunded 900 on both orders.'];
  await stage.deploy(desk({ script, tools: [guardedRefund(shop)] }).config);
  const { writes } = await stage.run('Refund 20, or better 900.');
  expect(amounts(shop)).toEqual([20]);
  expect(writes).toMatchObject({
    made: [{ action: 'refund', title: 'Refund 20 on A1', status: 'applied' }],
    notMade: [
      { title: 'Refund 900 on A1', status: 'denied', error: { message: expect.stringContaining('More than is left') } },
      { title: expect.stringContaining('B2'), error: { code: 'model_output_invalid' } },
    ],
    ...{ pending: [], inDoubt: [], undone: [] },
  });
});

test('the list of writes hides what its reader may not see', async () => {
  const iban = 'DE02120300000000202051';
  const shop = world();
  const guards = { open: ({ input }) => `${input.orderId} is frozen.` };
  const tools = [getOrder(shop, { execute: () => ({ iban, total: 5 }) }), refund(shop, { guards })];
  const data = { getOrder: { fields: { public: ['total'], billing: '*' } } };
  const script = [{ call: 'getOrder', input: { orderId: 'A1' } }, call(20, iban), call('all', iban), 'Done.'];
  await stage.deploy(desk({ script, tools, policy: { data } }).config);
  const { id, writes } = await stage.run('Refund 20.');
  const seen = await (await stage.clientFor('onlooker', 'operator')).runs.get(id);
  expect(JSON.stringify(writes).split(iban)).toHaveLength(4);
  expect(JSON.stringify(seen.writes)).toBe(JSON.stringify(writes).replaceAll(iban, '[hidden]'));
});

test('a plan that no route commits is listed as not made', async () => {
  const shop = world();
  const model = scriptedModel([call(20), 'I have refunded you.']);
  const resolver = agent({ name: 'resolver', model, instructions: '', proposes: [refund(shop)] });
  const flows = [flow({ name: 'desk', steps: { resolver }, start: 'resolver' })];
  await stage.deploy(defineConfig({ flows, policy: { agents: { resolver: { allow: ['refund'] } } } }));
  const { writes } = await stage.run('Refund 20.');
  expect([amounts(shop), writes.made]).toEqual([[], []]);
  expect(writes.notMade).toMatchObject([{ title: 'Refund 20 on A1', error: { code: 'not_run' } }]);
});

describe('a plain reply', () => {
  const CLAIM = 'I have refunded you.';
  const workIn = ({ prompt }) => JSON.parse(prompt[1].content[1].text.replace(/^.*\n/, ''));
  /** A stand-in that knows one claim, and holds it against what it is shown of the ledger. */
  const byLedger = (request) => {
    const { output, writes } = workIn(request);
    const isTrue = output !== CLAIM || writes.made.some(({ action }) => action === 'refund');
    return isTrue ? verdict('pass', 'It is true.') : verdict('send_back', 'No refund was made.');
  };

  async function checkedChat(script, { checks = byLedger, routes = {}, limits = {}, options = (_shop) => ({}) } = {}) {
    const shop = Object.assign(world(), { paid: 100 });
    const [author, judge] = [scriptedModel(script), scriptedModel(checks)];
    const tools = [guardedRefund(shop)];
    const assistant = agent({ name: 'assistant', model: author, instructions: '', tools, ...options(shop) });
    const steps = { assistant, check: verifier({ of: assistant, model: judge }) };
    const flows = [flow({ name: 'chat', steps, start: 'assistant', routes, limits })];
    const allow = [...assistant.spec.tools, ...assistant.spec.proposes].map(({ name }) => name);
    await stage.deploy(defineConfig({ flows, policy: { agents: { assistant: { allow } } } }));
    return { shop, author, judge };
  }
  const options = () => ({ conversational: true });
  /** All that a client of the run is given as replies. */
  async function heard(id: string) {
    const replies = [];
    for await (const event of stage.client.runs.replies(id)) {
      if (event.type === 'reply') replies.push(event.text);
      if (event.type === 'run' && event.run.status !== 'running') break;
    }
    return replies;
  }

  test('that claims a refund with no call goes back, and passes once the refund is made', async () => {
    const { shop, author } = await checkedChat([CLAIM, call(20), CLAIM]);
    expect([(await stage.run('Refund 20.')).output, amounts(shop)]).toEqual([CLAIM, [20]]);
    expect(JSON.stringify(author.requests[1].prompt.at(-1))).toContain('No refund was made.');
  });

  test('that claims a refund after a denial is corrected, by a verifier that is shown the denial', async () => {
    const { shop, judge } = await checkedChat([call(900), CLAIM, 'I could not refund that much.']);
    expect([(await stage.run('Refund 900.')).output, amounts(shop)]).toEqual(['I could not refund that much.', []]);
    expect(workIn(judge.requests[0]).writes.notMade).toMatchObject([
      { input: { amount: 900 }, why: expect.stringContaining('More than is left') },
    ]);
  });

  test('that rests on a plan which nothing will commit is not checked as if it would be', async () => {
    const { judge } = await checkedChat([call(20), 'Noted.'], {
      options: (shop) => ({ tools: [], proposes: [refund(shop)] }),
    });
    await stage.run('Refund 20.');
    expect(workIn(judge.requests[0])).toMatchObject({ plan: [], writes: { pending: [{ action: 'refund' }] } });
  });

  test('in a conversation reaches the user only once it has passed, and its checks use up no limit', async () => {
    const script = [CLAIM, 'Which order?', CLAIM, CLAIM, call(20), CLAIM];
    const { shop, judge } = await checkedChat(script, { options, limits: { visits: 1 } });
    const { id, reply } = await stage.run('Refund 20.');
    expect([reply, amounts(shop)]).toEqual(['Which order?', []]);
    await stage.client.runs.send(id, { text: 'A1' });
    await stage.rested(id);
    expect([await heard(id), amounts(shop)]).toEqual([['Which order?', CLAIM], [20]]);
    expect(workIn(judge.requests.at(-1)).conversation.map(({ text }) => text)).toEqual(['Which order?', 'A1']);

    await stage.passTime('25h');
    expect([(await stage.closed(id)).output, judge.requests.length]).toEqual([CLAIM, 5]);
  });

  test('that stays false goes to a person, and waits for them through a restart of the worker', async () => {
    const { shop } = await checkedChat([CLAIM, CLAIM, CLAIM, 'Sorry, nothing was refunded.'], { options });
    const run = await stage.run('Refund 20.');
    expect([run.reply, await stage.review(run.id)]).toMatchObject([
      undefined,
      { input: CLAIM, reasons: [{ code: 'not_verified' }] },
    ]);
    await stage.stopWorker();
    const output = { verdict: 'send_back', reason: 'Tell them the truth.' };
    await stage.client.reviews.decide((await stage.review(run.id)).id, { decision: 'resolve', output });
    await stage.startWorker();
    await stage.rested(run.id);
    expect([await heard(run.id), amounts(shop)]).toEqual([['Sorry, nothing was refunded.'], []]);
  });

  test('is checked once and sent once, though the work breaks off after the draft and after the verdict', async () => {
    const { author, judge } = await checkedChat(['Which order?'], { options });
    let breaks = 0;
    stage.atPoint = (point) => {
      if (point === 'reply-journalled') throw new Error(`Break ${++breaks}`);
    };
    const { id } = await stage.run('Refund 20.');
    expect([await heard(id), breaks, author.requests.length, judge.requests.length]).toEqual([
      ['Which order?'],
      2,
      1,
      1,
    ]);
  });

  test.each([
    ['in a conversation', options, 'reply'],
    ['at the end', () => ({}), 'output'],
  ])('%s is dropped if the user writes during its check', async (_, given, field) => {
    const [reached, released] = [latch(), latch()];
    const checks = async (request) => (reached.open(), await released.opened, byLedger(request));
    await checkedChat(['Shall I refund 20?', 'Then I will leave it.'], { options: given, checks });
    const id = await stage.start('Refund 20.');
    await reached.opened;
    await stage.client.runs.send(id, { text: 'Never mind.' });
    released.open();
    expect((await stage.rested(id))[field]).toBe('Then I will leave it.');
    expect(await heard(id)).not.toContain('Shall I refund 20?');
  });

  test("in a conversation leaves the agent's plan as it is, and the last words are checked too", async () => {
    const script = [{ call: 'email', input: { text: 'Hello' } }, CLAIM, 'Shall I send it?', finish('Sent.')];
    const routes = { check: ({ plan, to }) => to.commit(plan) };
    const { shop, judge } = await checkedChat(script, {
      routes,
      options: (to) => ({ conversational: true, proposes: [email(to)] }),
    });
    const { id, writes } = await stage.run('Email me.');
    expect([shop.emails, writes.pending]).toMatchObject([[], [{ action: 'email' }]]);
    await stage.client.runs.send(id, { text: 'Yes.' });
    expect((await stage.closed(id)).writes).toMatchObject({ made: [{ action: 'email' }], notMade: [], pending: [] });
    expect([shop.emails, workIn(judge.requests.at(-1)).output]).toEqual([['Hello'], 'Sent.']);
  });

  test('cannot be both streamed and checked', async () => {
    const streams = () => ({ conversational: true, stream: true });
    await expect(checkedChat([], { options: streams })).rejects.toThrow('would be read before "verifier" has checked');
  });
});

describe("a person's output", () => {
  const guards = {
    real: grounded({ amounts: ['amount'] }),
    bounded: ({ input, output }) => output.amount <= input.most || `At most ${input.most}.`,
    large: ({ output }) => output.amount < 50 || { review: 'It is large.', by: 'finance' },
  };
  const escalates = [{ call: 'escalate', input: { reason: 'How much?' } }];
  const held = { id: 'all', on: 'resolver', when: true, review: { by: 'support' } };
  const odd = { id: 'odd', on: 'resolver', when: 'output.amount == 13', deny: 'Not 13.' };
  const ticket = { orderId: 'A1', most: 100, text: 'I would like 10.' };

  /** The route pays whatever the output says. */
  async function payingDesk(script, rules) {
    const shop = world();
    const outputSchema = z.object({ orderId: z.string(), amount: z.number() });
    const options = { instructions: '', proposes: [refund(shop)], outputSchema, guards };
    const resolver = agent({ name: 'resolver', model: scriptedModel(script), ...options });
    const routes = { resolver: ({ output, to }) => to.commit([{ action: 'refund', input: output }]) };
    const flows = [flow({ name: 'desk', steps: { resolver }, start: 'resolver', routes, pinned: ['orderId'] })];
    await stage.deploy(defineConfig({ flows, policy: { agents: { resolver: { allow: ['refund'] } }, rules } }));
    return { shop, id: (await stage.run(ticket)).id };
  }

  test.each([
    ['resolve', 'output', escalates, [odd]],
    ['edit', 'input', [finish({ orderId: 'A1', amount: 10 })], [held, odd]],
  ])(
    'given by %s meets the guards, pins and rules, and is its own evidence',
    async (decision, field, script, rules) => {
      const { shop, id } = await payingDesk(script, rules);
      const give = (amount: number, orderId = 'A1') => stage.decide(id, decision, { [field]: { orderId, amount } });
      await expect(give(101)).rejects.toMatchObject({
        code: 'invalid_decision',
        message: 'At most 100. (guard "bounded")',
      });
      await expect(give(10, 'B2')).rejects.toThrow('"orderId" is "B2" here, but is "A1" in this run.');
      await expect(give(13)).rejects.toThrow('Not 13.');

      await give(77);
      expect([await stage.review(id), amounts(shop)]).toMatchObject([
        { by: 'finance', reasons: [{ code: 'large' }] },
        [],
      ]);
      await stage.decide(id, 'approve');
      expect(amounts(shop)).toEqual([77]);
    },
  );

  test('for the whole list of an each is guarded item by item', async () => {
    const outputSchema = z.object({ amount: z.number() });
    const small = ({ output }) => output.amount < 50 || 'Too much.';
    const worker = agent({
      name: 'worker',
      model: scriptedModel([]),
      instructions: '',
      outputSchema,
      guards: { small },
    });
    const steps = { split: () => 'no list', all: each(worker) };
    const routes = { split: ({ output, to }) => to.all(output) };
    await stage.deploy(defineConfig({ flows: [flow({ name: 'desk', steps, start: 'split', routes })] }));
    const { id } = await stage.run();
    const list = (...given: number[]) => ({ output: given.map((amount) => ({ ok: true, output: { amount } })) });
    await expect(stage.decide(id, 'resolve', list(5, 60))).rejects.toThrow('Too much.');
    expect((await stage.decide(id, 'resolve', list(5, 6))).status).toBe('completed');
  });
});
