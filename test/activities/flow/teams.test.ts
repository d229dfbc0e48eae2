// Several agents in one run: as tools, side by side, and one after another.
import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { timeline } from '../../../app/cli/timeline.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { type Script, scriptedModel } from '../../../app/testing/index.ts';
import { agent, each, flow, functionModel, parallel, Refused, tool } from '../../../src/index.ts';
import { lanesFor, MAIN_STRAND, RUN_WORKFLOW, USUAL_PACE } from '../../../src/protocol/activities.ts';
import { amounts, email, getOrder, largeRefund, lastResult, refund, resultsIn, world } from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const finish = (output: unknown) => ({ call: 'finish', input: { output } });
const asks = (call: string, request = 'Please do your part.') => ({ call, input: { request } });
const refunds = (amount: number, orderId = 'A1') => ({ call: 'refund', input: { orderId, amount } });
const seenBy = ({ model }, request = -1) => JSON.stringify(model.requests.at(request).prompt);

function member(name: string, script: Script, options = {}) {
  const model = scriptedModel(script);
  return {
    model,
    step: agent({ name, description: `The ${name}`, model, instructions: `You are ${name}.`, ...options }),
  };
}

function team(steps: object, allow: Record<string, string[]> = {}, { policy = {}, models, ...options } = {}) {
  const agents = Object.fromEntries(Object.entries(allow).map(([name, list]) => [name, { allow: list }]));
  const [start] = Object.keys(steps);
  return { flows: [flow({ name: 'team', steps, start, ...options })], models, policy: { agents, ...policy } };
}

async function restartWorker() {
  await stage.stopWorker();
  await stage.startWorker();
}

describe('agents as tools', () => {
  test('run side by side, and one in review holds up no sibling, across a restart', async () => {
    const shop = world();
    const [billingBegan, mailerBegan] = [latch(), latch()];
    const meeting = (own, other, replies) => async (_, turn) => (own.open(), await other.opened, replies[turn]);
    const billing = member('billing', meeting(billingBegan, mailerBegan, [refunds(6000), 'Refunded.']), {
      tools: [refund(shop)],
    });
    const sends = { call: 'email', input: { text: 'We are on it.' } };
    const mailer = member('mailer', meeting(mailerBegan, billingBegan, [sends, 'Sent.']), { tools: [email(shop)] });
    const lead = member('lead', [{ calls: [asks('billing'), asks('mailer')] }, 'All done.'], {
      tools: [billing.step, mailer.step],
    });
    const allow = { lead: ['billing', 'mailer'], billing: ['refund'], mailer: ['email'] };
    await stage.deploy(team({ lead: lead.step }, allow, { policy: { rules: [largeRefund] } }));

    const { id, waitingFor } = await stage.run();
    expect({ waitingFor, log: shop.log }).toEqual({ waitingFor: 'review', log: ['email'] });
    await restartWorker();
    expect(await stage.decide(id, 'approve')).toMatchObject({ status: 'completed', output: 'All done.' });
    expect(shop.log).toEqual(['email', 'refund 6000']);
    expect([billing, mailer].map(({ model }) => model.requests.length)).toEqual([2, 2]);
    expect(resultsIn(lead.model.requests[1])[0].output.value).toMatchObject({
      says: 'Refunded.',
      writesInTheLedger: { made: [{ title: 'Refund 6000 on A1' }] },
    });
    expect(timeline(await stage.trace(id), { full: true }).join('\n')).toMatch(
      /asks billing[^]*\[billing\] +write refund: applied/,
    );
  });

  test("each keeps to its own allow-list and to the actor's roles, and its caller learns what it really wrote", async () => {
    const shop = world();
    const tools = [refund(shop), email(shop)];
    const sends = { call: 'email', input: { text: 'Hello' } };
    const billing = member('billing', [refunds(10), sends, 'I have done both.'], { tools });
    const secret = member('secret', ['Leaked.']);
    const lead = member('lead', [asks('secret'), asks('billing'), 'Done.'], {
      tools: [billing.step, secret.step, ...tools],
    });
    const allow = { lead: ['billing', 'refund', 'email'], billing: ['email'] };
    await stage.deploy(team({ lead: lead.step }, allow, { policy: { roles: { customer: { allow: ['refund'] } } } }));
    await stage.run('Help', { actor: { id: 'c1', roles: ['customer'] } });

    expect(shop.log).toEqual([]);
    expect(secret.model.requests).toEqual([]);
    expect(lead.model.requests[0].tools.map(({ name }) => name)).toEqual(['refund', 'billing', 'escalate']);
    const whys = lastResult(lead.model).value.writesInTheLedger.notMade.map(({ error }) => error.message);
    expect(whys).toEqual(['The policy does not allow "billing" to use "refund".', 'No role of "c1" allows "email".']);
  });

  test('take typed arguments, call agents of their own, and give typed answers', async () => {
    const clerk = member('clerk', [finish({ total: 7 })], {
      inputSchema: z.object({ orderId: z.string() }),
      outputSchema: z.object({ total: z.number() }),
    });
    const calls = [{ call: 'clerk', input: { order: 'A1' } }, { call: 'clerk', input: { orderId: 'A1' } }, 'It is 7.'];
    const billing = member('billing', calls, { tools: [clerk.step] });
    const lead = member('lead', [asks('billing'), 'Seven.'], { tools: [billing.step] });
    await stage.deploy(team({ all: each(lead.step) }, { lead: ['billing'], billing: ['clerk'] }));
    expect((await stage.run(['one', 'two'])).output).toEqual([1, 2].map(() => ({ ok: true, output: 'Seven.' })));
    const [wrong, right] = resultsIn(billing.model.requests.at(-1)).map(({ output }) => output.value);
    expect([wrong, right]).toEqual([expect.stringContaining('orderId'), { total: 7 }]);
    expect(clerk.model.requests).toHaveLength(2);
  });

  test('keep their place among the writes of a turn, and are not asked after one that failed', async () => {
    const shop = world();
    const mailer = member('mailer', [{ call: 'email', input: { text: 'Refunded' } }, 'Sent.'], {
      tools: [email(shop)],
    });
    const turn = { calls: [refunds(6000), asks('mailer'), asks('mailer'), refunds(5, 'B2')] };
    const lead = member('lead', [turn, 'Done.'], { tools: [refund(shop), mailer.step] });
    const allow = { lead: ['refund', 'mailer'], mailer: ['email'] };
    await stage.deploy(team({ lead: lead.step }, allow, { policy: { rules: [largeRefund] } }));

    await stage.decide(await stage.start(), 'reject');
    expect(shop.log).toEqual([]);
    await stage.decide(await stage.start(), 'approve');
    expect(shop.log).toEqual(['refund 6000', 'email', 'refund 5']);
  });

  test("a write after one whose own write a reviewer has changed is left to its caller's next turn", async () => {
    const shop = world();
    const billing = member('billing', [refunds(6000), 'Refunded.'], { tools: [refund(shop)] });
    const turn = { calls: [asks('billing'), { call: 'email', input: { text: 'You get 6000.' } }] };
    const lead = member('lead', [turn, 'Done.'], { tools: [billing.step, email(shop)] });
    const allow = { lead: ['billing', 'email'], billing: ['refund'] };
    await stage.deploy(team({ lead: lead.step }, allow, { policy: { rules: [largeRefund] } }));
    await stage.decide(await stage.start(), 'edit', { input: { orderId: 'A1', amount: 60 } });
    expect(shop.log).toEqual(['refund 60']);
    expect(lastResult(lead.model).value).toContain('changed by a reviewer');
  });

  test.each([
    ['rejected write with a lower amount', 'reject', 4000, 'earlier_decision', []],
    ['write that it has made', 'approve', 6000, 'earlier_write', [6000]],
  ])('one that is called again does not get past a person with a %s', async (_, decision, second, reason, paid) => {
    const shop = world();
    const script = ({ prompt }, turn) =>
      [refunds(JSON.stringify(prompt).includes('Again') ? second : 6000), 'Done.'][turn];
    const billing = member('billing', script, { tools: [refund(shop)] });
    const lead = member('lead', [asks('billing'), asks('billing', 'Again'), 'Done.'], { tools: [billing.step] });
    await stage.deploy(
      team({ lead: lead.step }, { lead: ['billing'], billing: ['refund'] }, { policy: { rules: [largeRefund] } }),
    );
    const { id } = await stage.decide(await stage.start(), decision);
    expect(amounts(shop)).toEqual(paid);
    expect((await stage.review(id)).reasons[0].code).toBe(reason);
    await stage.client.runs.cancel(id);
  });

  test("are not set to work on a request from before the user's last word, and hear one that comes later", async () => {
    const shop = world();
    const says = (text: string) => stage.client.runs.send('changes-mind', { text });
    const billing = member('billing', [refunds(6000), 'Stopped.'], { tools: [refund(shop)] });
    const script = async (_, turn) =>
      turn === 0
        ? (await says('Make it a refund'), asks('billing', 'Send a voucher'))
        : [asks('billing'), 'Done.'][turn - 1];
    const lead = member('lead', script, { tools: [billing.step] });
    await stage.deploy(
      team({ lead: lead.step }, { lead: ['billing'], billing: ['refund'] }, { policy: { rules: [largeRefund] } }),
    );
    const { id } = await stage.run('Help', { id: 'changes-mind' });
    expect(seenBy(billing, 0)).not.toContain('voucher');
    await says('Stop');
    expect((await stage.decide(id, 'approve')).status).toBe('completed');
    expect([shop.log, seenBy(billing).includes('Stop'), seenBy(lead).includes('"Stop"')]).toEqual([[], true, true]);
  });

  test('one whose write is in doubt holds up its caller until a person has settled it', async () => {
    const shop = world();
    const execute = () => (shop.log.push('sent'), Promise.reject(new Error('No answer')));
    const billing = member('billing', [refunds(10), 'Refunded.'], { tools: [refund(shop, { execute })] });
    const turn = { calls: [asks('billing'), { call: 'email', input: { text: 'Refunded' } }] };
    const lead = member('lead', [turn, 'Done.'], { tools: [billing.step, email(shop)] });
    await stage.deploy(team({ lead: lead.step }, { lead: ['billing', 'email'], billing: ['refund'] }));
    const { id } = await stage.run();
    expect(shop.log).toEqual(['sent']);
    expect([(await stage.decide(id, 'applied')).status, shop.log]).toEqual(['completed', ['sent', 'email']]);
  });

  test('a chain comes to its end in a workflow whose history is long before the last agent is reached', async () => {
    const clerk = member('clerk', ['Here.']);
    const billing = member('billing', [asks('clerk'), 'Found.'], { tools: [clerk.step] });
    const lead = member('lead', [asks('billing'), 'Done.'], { tools: [billing.step] });
    await stage.deploy(team({ lead: lead.step }, { lead: ['billing'], billing: ['clerk'] }));
    await stage.stopWorker();
    const runId = await stage.start();
    const handle = stage.workflow(runId);
    await eventually(() => handle.describe().catch(() => undefined), 'the first workflow');
    // Two activities fill this history, as some hundred branches fill the usual one.
    await stage.temporal.client.workflow.start(RUN_WORKFLOW, {
      ...{ workflowId: handle.workflowId, taskQueue: stage.temporal.taskQueue },
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      args: [
        { runId, strand: MAIN_STRAND },
        { ...USUAL_PACE, historyEvents: 12 },
      ],
    });
    await stage.startWorker();
    expect((await stage.closed(runId)).output).toBe('Done.');
  });

  test.each([
    [
      [500, 10, 10, 10, 10],
      [500, 1, 1, 1, 1],
    ],
    [
      [10, 10, 10, 10, 10],
      [10, 10, 5, 1, 1],
    ],
    [
      [2, 3, 2],
      [2, 3, 2],
    ],
  ])("branches that nest %j wide run %j at a time, within Temporal's pending activities", (widths, expected) => {
    let room;
    const lanes = widths.map((width) => {
      const shared = lanesFor(width, room);
      room = shared.roomOfEach;
      return shared.lanes;
    });
    expect(lanes).toEqual(expected);
  });

  test('lend no source to a number, in either direction', async () => {
    const shop = world();
    const tools = [refund(shop, { needsNoSource: [] })];
    const billing = member('billing', [refunds(731), 'It is 842.'], { tools });
    const lead = member('lead', [asks('billing', 'Refund 731.'), refunds(842), 'Done.'], {
      tools: [billing.step, ...tools],
    });
    await stage.deploy(team({ lead: lead.step }, { lead: ['billing', 'refund'], billing: ['refund'] }));
    const run = await stage.run('Refund A1, please.');
    expect(amounts(shop)).toEqual([]);
    expect(run.actions.map(({ error }) => error.code)).toEqual(['no_source', 'no_source']);
  });

  test('a cancel ends one that waits, and nothing of it is written', async () => {
    const shop = world();
    const billing = member('billing', [refunds(6000), 'Refunded.'], { tools: [refund(shop)] });
    const lead = member('lead', [asks('billing'), 'Done.'], { tools: [billing.step] });
    await stage.deploy(
      team({ lead: lead.step }, { lead: ['billing'], billing: ['refund'] }, { policy: { rules: [largeRefund] } }),
    );
    const { id } = await stage.run();
    await stage.client.runs.cancel(id);
    expect((await stage.closed(id)).status).toBe('cancelled');
    expect({ log: shop.log, open: await stage.openReviews(id) }).toEqual({ log: [], open: [] });
  });

  test("one that a person stops is a failed call, and its tokens count towards its caller's limit", async () => {
    const billing = member('billing', [{ call: 'escalate', input: { reason: 'x'.repeat(1900) } }]);
    const lead = member('lead', [asks('billing'), 'Sorry.'], { tools: [billing.step], limits: { tokens: 400 } });
    await stage.deploy(team({ lead: lead.step }, { lead: ['billing'] }));
    const id = await stage.start();
    await stage.decide(id, 'reject', { reason: 'Not ours.' });
    expect((await stage.review(id)).title).toBe('"lead" has reached its limit of 400 tokens.');
    await stage.decide(id, 'answer', { reason: 'Go on.' });
    expect(lastResult(lead.model)).toEqual({ type: 'error-text', value: expect.stringContaining('Not ours.') });
  });

  test.each([
    [{ description: undefined }, 'it has no description'],
    [{ conversational: true }, 'it speaks to the user'],
    [{ proposes: [refund(world())] }, 'no route would commit'],
  ])('with %j are refused at start-up', (options, cause) => {
    expect(() => member('lead', [], { tools: [member('other', [], options).step] })).toThrow(cause);
  });

  test('a chain of more than five is refused at start-up', () => {
    const chain = (length: number) => member(`a${length}`, [], { tools: length > 1 ? [chain(length - 1)] : [] }).step;
    expect(chain(5).name).toBe('a5');
    expect(() => chain(6)).toThrow('a chain of calls may hold at most 5 agents');
  });
});

describe('parallel', () => {
  test('joins different steps by key, with their types and plans, across a restart', async () => {
    const shop = world();
    const began = latch();
    const stuck = { call: 'escalate', input: { reason: 'How much?' } };
    const script = (_, turn) => (began.open(), [stuck, refunds(30), finish({ cost: 30 })][turn]);
    const damage = member('damage', script, { outputSchema: z.object({ cost: z.number() }), proposes: [refund(shop)] });
    let looks = 0;
    const cover = async ({ policy }) => (looks++, await began.opened, { policy, until: new Date(0) });
    const history = () => Promise.reject(new Refused('The archive is closed'));
    let joined;
    const routes = { assess: ({ output, plan, to }) => ((joined = output), to.commit(plan)) };
    await stage.deploy(
      team({ assess: parallel({ damage: damage.step, cover, history }) }, { damage: ['refund'] }, { routes }),
    );

    const { id } = await stage.run({ policy: 'P1' });
    expect((await stage.review(id)).step).toBe('assess.damage');
    await restartWorker();
    expect((await stage.decide(id, 'answer', { reason: '30' })).status).toBe('completed');
    expect(joined).toEqual({
      damage: { ok: true, output: { cost: 30 } },
      cover: { ok: true, output: { policy: 'P1', until: new Date(0) } },
      history: { ok: false, error: expect.objectContaining({ code: 'refused' }) },
    });
    expect({ looks, paid: amounts(shop) }).toEqual({ looks: 1, paid: [30] });
  });

  test('refuses an input that one member cannot take', async () => {
    const picky = member('picky', [], { inputSchema: z.object({ claim: z.string() }) });
    await stage.deploy(team({ assess: parallel({ easy: () => 1, picky: picky.step }) }));
    await expect(stage.start({ other: 1 })).rejects.toThrow('input.claim');
  });
});

describe('hand-offs', () => {
  const outputSchema = z.object({ note: z.string() });

  async function conversation(handOff?: object) {
    const shop = world();
    const lookUp = { call: 'getOrder', input: { orderId: 'A1' } };
    const front = member(
      'front',
      [lookUp, refunds(10), 'Shall I fetch billing?', finish({ note: 'Wants an invoice' }), 'Anything else?'],
      {
        ...{ conversational: true, outputSchema },
        tools: [getOrder(shop, { execute: () => 'shelf 9' }), refund(shop)],
      },
    );
    const billing = member('billing', ['Which month?', finish({ note: 'Invoice sent' })], {
      conversational: true,
      outputSchema,
    });
    const routes = {
      front: ({ output, to }) => to.billing(output, handOff),
      billing: ({ output, to }) => to.front(output),
    };
    await stage.deploy(
      team({ front: front.step, billing: billing.step }, { front: ['getOrder', 'refund'] }, { routes }),
    );
    const { id } = await stage.run('My lamp is dented');
    async function say(text: string, reply: string) {
      await stage.client.runs.send(id, { text });
      await stage.client.runs.wait(id, { until: (run) => run.reply === reply && run.status === 'waiting' });
    }
    await say('Yes please', 'Which month?');
    return { shop, front, billing, say };
  }

  test('a conversation passes to another agent and back, to one that remembers, across a restart', async () => {
    const { shop, front, billing, say } = await conversation();
    expect(seenBy(billing)).toMatch(/My lamp is dented.*Shall I fetch billing\?.*Yes please.*Wants an invoice/);
    expect(seenBy(billing)).not.toContain('shelf 9');
    await restartWorker();
    await say('March', 'Anything else?');
    expect(seenBy(front)).toMatch(/shelf 9.*rf-1.*Yes please.*Which month\?.*March.*Invoice sent/);
    expect(['Yes please', 'March', 'You are front'].map((text) => seenBy(front).split(text).length - 1)).toEqual([
      1, 1, 1,
    ]);
    expect(amounts(shop)).toEqual([10]);
  });

  test.each([
    ['none', []],
    ['messages', ['Yes please']],
    ['everything', ['Yes please', 'Shall I fetch', 'shelf 9']],
  ])('with the history "%s", the next agent sees %j', async (history, seen) => {
    const { billing } = await conversation({ history });
    expect(['Yes please', 'Shall I fetch', 'shelf 9'].filter((text) => seenBy(billing).includes(text))).toEqual(seen);
  });

  function cycle(step, allow, handOff?: object) {
    const routes = {
      resolver: ({ plan, visits, output, to }) => (visits > 1 ? to.done(output) : to.commit(plan, { then: 'check' })),
      check: ({ to }) => to.resolver('Is anything left?', handOff),
    };
    return stage.deploy(team({ resolver: step, check: () => null }, { resolver: allow }, { routes }));
  }

  test('an agent that the flow comes back to is told what came of its plan', async () => {
    const shop = world();
    const resolver = member('resolver', [refunds(10), 'Proposed.', 'Nothing is left.'], { proposes: [refund(shop)] });
    await cycle(resolver.step, ['refund']);
    expect((await stage.run()).output).toBe('Nothing is left.');
    expect(seenBy(resolver)).toMatch(/Proposed\..*Is anything left\?.*plans have made these writes.*rf-1/);
    expect(amounts(shop)).toEqual([10]);
  });

  test('an agent whose turns are trimmed is still told what its plan and the agents that it called have written', async () => {
    const shop = world();
    const mailer = member('mailer', [{ call: 'email', input: { text: 'Sorry' } }, 'Sent.'], { tools: [email(shop)] });
    const long = 'Let me think about that. '.repeat(600);
    const replies = [asks('mailer'), refunds(10), 'Proposed.', long, long, 'Done.'];
    const resolver = member('resolver', () => replies.shift(), {
      ...{ tools: [mailer.step], proposes: [refund(shop)] },
      contextWindow: 4000,
    });
    const routes = {
      resolver: ({ plan, visits, to }) =>
        visits === 1 ? to.commit(plan, { then: 'resolver' }) : visits < 4 ? to.resolver('Go on.') : to.done('Done.'),
    };
    await stage.deploy(
      team({ resolver: resolver.step }, { resolver: ['mailer', 'refund'], mailer: ['email'] }, { routes }),
    );
    expect((await stage.run()).output).toBe('Done.');
    expect(seenBy(resolver)).not.toContain('Proposed.');
    expect(seenBy(resolver)).toMatch(/- email \(done\).*Sorry.*- refund \(done\).*rf-1/);
  });

  test('with remember: false it starts afresh, as a function model always does', async () => {
    const resolver = member('resolver', ['Fresh.']);
    await cycle(resolver.step, [], { remember: false });
    expect((await stage.run()).output).toBe('Fresh.');

    let reads = 0;
    const reply = ({ results: [read] }) => (read ? `Read ${read.output}` : { call: 'count' });
    const count = tool({ name: 'count', description: '', inputSchema: z.object({}), execute: () => ++reads });
    const model = functionModel({ name: 'code', reply });
    await cycle(agent({ name: 'resolver', model, instructions: '', tools: [count] }), ['count']);
    expect((await stage.run()).output).toBe('Read 2');
  });

  test('a misspelt history fails the route, and names the nearest', async () => {
    await cycle(member('resolver', ['Done.']).step, [], { history: 'everyting' });
    expect((await stage.run()).error.message).toContain('"everything"');
  });
});

describe("a run's budget", () => {
  /** Each reply is reported as 100 tokens, which cost a cent. */
  function metered(script: Script) {
    const model = scriptedModel(script);
    const doGenerate = async (request) => ({
      ...(await model.doGenerate(request)),
      usage: { inputTokens: 90, outputTokens: 10 },
    });
    return { ...model, doGenerate };
  }
  const priced = (model) => [{ model, price: { input: 100, output: 100 } }];

  test.each([
    [{ tokens: 300 }, 'The run has spent 300 tokens, and its budget is 300.'],
    [{ usd: 0.025 }, 'The run has spent $0.03, and its budget is $0.025.'],
  ])('of %j holds across a cycle and a restart, and an answer grants it again', async (limits, title) => {
    const model = metered(() => 'Again.');
    const routes = { loop: ({ to }) => to.loop('Once more') };
    const loop = agent({ name: 'loop', model, instructions: '' });
    await stage.deploy(team({ loop }, {}, { routes, limits, models: priced(model) }));
    const { id } = await stage.run();
    expect([(await stage.review(id)).title, model.requests.length]).toEqual([title, 3]);
    await restartWorker();
    await stage.decide(id, 'answer', { reason: 'Go on.' });
    expect([(await stage.review(id)).title, model.requests.length]).toEqual([title, 6]);
  });

  test('counts items and the agents that they call, and asks a person once for all', async () => {
    const [outer, inner] = [metered([asks('clerk'), 'Done.']), metered(['Here.'])];
    const clerk = agent({ name: 'clerk', description: '', model: inner, instructions: '' });
    const lead = agent({ name: 'lead', model: outer, instructions: '', tools: [clerk] });
    await stage.deploy(team({ all: each(lead, { max: 1 }) }, { lead: ['clerk'] }, { limits: { tokens: 700 } }));
    const { id } = await stage.run(['a', 'b', 'c', 'd']);
    expect(outer.requests.length + inner.requests.length).toBe(7);
    expect((await stage.openReviews(id)).map(({ reasons }) => reasons[0].code)).toEqual(['budget_spent']);
    const run = await stage.decide(id, 'answer', { reason: 'Go on.' });
    expect(run.output.map(({ output }) => output)).toEqual(['Done.', 'Done.', 'Done.', 'Done.']);
    expect(outer.requests.length + inner.requests.length).toBe(12);
  });

  test('holds up no write that is approved while a person is asked about it', async () => {
    const shop = world();
    const model = metered([refunds(9000), 'Done.']);
    const payer = agent({ name: 'payer', model, instructions: '', tools: [refund(shop)] });
    const options = { limits: { tokens: 100 }, policy: { rules: [largeRefund] } };
    await stage.deploy(team({ all: each(payer, { max: 1 }) }, { payer: ['refund'] }, options));
    const { id } = await stage.run(['Refund 9000.', 'Refund 9000 too.']);
    const [approval, escalation] = await stage.openReviews(id);
    expect([approval.kind, escalation.kind]).toEqual(['approval', 'escalation']);
    await stage.client.reviews.decide(approval.id, { decision: 'approve' });
    expect((await stage.rested(id)).waitingFor).toBe('review');
    expect([amounts(shop), model.requests.length]).toEqual([[9000], 1]);
  });

  test('in dollars is refused at start-up if a model has no price', async () => {
    const lead = member('lead', [], { tools: [member('clerk', []).step] });
    await expect(loadDeployment(team({ lead: lead.step }, {}, { limits: { usd: 1 } }))).rejects.toThrow('has no price');
  });
});

describe('choices for each run', () => {
  const actor = (tier: string) => ({ id: tier, roles: [], attributes: { tier } });
  const isGold = ({ actor }) => actor.attributes.tier === 'gold';

  test('follow from the actor and the input, hold across a restart, and stay under the policy', async () => {
    const shop = world();
    const sends = { call: 'email', input: { text: 'Hello' } };
    const [small, large] = ['small', 'large'].map((modelId) => ({
      ...scriptedModel([refunds(6000), sends, 'Done.']),
      modelId,
    }));
    const resolver = agent({
      name: 'resolver',
      model: (run) => (isGold(run) ? large : small),
      instructions: async ({ runInput }) => `Secret rule: answer in ${runInput.language}. Goodwill is $6000.`,
      tools: [refund(shop, { needsNoSource: [] }), email(shop)],
      activeTools: (run) => (isGold(run) ? ['refund', 'email'] : []),
    });
    await stage.deploy(team({ resolver }, { resolver: ['refund'] }, { policy: { rules: [largeRefund] } }));

    await stage.run({ language: 'Welsh' }, { actor: actor('basic') });
    expect([shop.log, large.requests, small.requests[0].tools.map(({ name }) => name)]).toEqual([[], [], ['escalate']]);

    const { id } = await stage.run({ language: 'Czech' }, { actor: actor('gold') });
    expect((await stage.review(id)).reasons.map(({ code }) => code)).toEqual(['large-refund']);
    await restartWorker();
    await stage.decide(id, 'approve');
    expect(shop.log).toEqual(['refund 6000']);
    expect(large.requests.map(({ prompt }) => prompt[0].content.includes('Czech'))).toEqual([true, true, true]);
    const prepared = await stage.trace(id, 'agent-prepared');
    expect(prepared.map(({ data }) => data)).toMatchObject([{ model: 'stand-in/large', tools: ['refund', 'email'] }]);
    expect(JSON.stringify(await stage.trace(id))).not.toContain('Secret rule');
  });

  test.each([
    [{ activeTools: () => ['refnud'] }, 'Did you mean "refund"?'],
    [{ instructions: () => undefined }, 'instructions must return text'],
    [{ model: () => 'gpt-4o' }, 'model must return an AI SDK provider model'],
  ])('that make no sense go to a person: %#', async (options, cause) => {
    const resolver = member('resolver', ['Done.'], { tools: [refund(world())], ...options });
    await stage.deploy(team({ resolver: resolver.step }));
    expect((await stage.review(await stage.start())).title).toContain(cause);
    expect(resolver.model.requests).toEqual([]);
  });
});

describe("a provider's own tools", () => {
  test.each([
    [{ tools: [anthropic.tools.webSearch_20250305()] }, '"anthropic.web_search_20250305" is a provider\'s own tool'],
    [{ tools: [openai.tools.codeInterpreter()] }, '"openai.code_interpreter" is a provider\'s own tool'],
    [
      { settings: { providerOptions: { anthropic: { mcpServers: [{}] } } } },
      '"mcpServers" in settings.providerOptions',
    ],
  ])('are refused at start-up: %#', (options, cause) => {
    expect(() => member('searcher', [], options)).toThrow(cause);
  });

  test('that a model runs unasked show in the timeline', async () => {
    const model = scriptedModel(['It rains.']);
    const unasked = [
      {
        type: 'tool-call',
        toolCallId: '1',
        toolName: 'web_search',
        input: '{"query":"weather"}',
        providerExecuted: true,
      },
      { type: 'source', sourceType: 'url', id: '2', url: 'https://weather.example/' },
    ];
    async function doGenerate(request) {
      const reply = await model.doGenerate(request);
      return { ...reply, content: [...unasked, ...reply.content] };
    }
    await stage.deploy(
      team({ searcher: agent({ name: 'searcher', model: { ...model, doGenerate }, instructions: '' }) }),
    );
    const { id, output } = await stage.run();
    expect(output).toBe('It rains.');
    expect(timeline(await stage.trace(id), { full: true }).join('\n')).toMatch(
      /not used: .*web_search.*\n.*not used: .*weather\.example/,
    );
  });
});
