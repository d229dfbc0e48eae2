import { expect, test } from 'vitest';
import { z } from 'zod';
import { type Script, scriptedModel } from '../../../app/testing/index.ts';
import { agent, each, flow, Refused } from '../../../src/index.ts';
import { amounts, getOrder, largeRefund, refund, world } from '../../support/desk.ts';
import { latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const intent = z.object({ intent: z.enum(['refund', 'other']) });
const says = (output: object, confidence?: number) => ({ call: 'finish', input: { output, confidence } });

function member(name: string, script: Script, options = {}) {
  const model = scriptedModel(script);
  return { model, step: agent({ name, model, instructions: `You are ${name}.`, ...options }) };
}

function deploy(options: object, policy = {}) {
  return stage.deploy({ flows: [flow({ name: 'team', ...options })], policy });
}

async function triageDesk(script: Script, policy = {}) {
  const triage = member('triage', script, {
    outputSchema: intent,
    tools: [getOrder(world(), { execute: () => 'private note' })],
  });
  const resolver = member('resolver', ['Resolved.'], { inputSchema: intent });
  const routes = {
    triage: ({ output, to }) => (output.intent === 'other' ? to.human('Out of scope') : to.resolver(output)),
  };
  await deploy(
    { steps: { triage: triage.step, resolver: resolver.step }, start: 'triage', routes },
    { agents: { triage: { allow: ['getOrder'] } }, ...policy },
  );
  return { triage, resolver, run: await stage.run('My kettle broke') };
}

test("the next agent sees its message and the run's input, and none of the first one's turns", async () => {
  const { resolver, run } = await triageDesk([
    { call: 'getOrder', input: { orderId: 'A1' } },
    says({ intent: 'refund' }, 0.8),
  ]);
  const seen = JSON.stringify(resolver.model.requests[0].prompt);
  expect(run.output).toBe('Resolved.');
  expect(seen).toMatch(/My kettle broke.*triage.*refund/);
  expect(seen).not.toContain('private note');
  expect((await stage.trace(run.id, 'message'))[1].data.message).toEqual({
    version: 1,
    from: 'triage',
    to: 'resolver',
    kind: 'proposal',
    payload: { intent: 'refund' },
    confidence: 0.8,
    basis: [],
  });
});

test.each([
  ['answer', { reason: 'Call them' }, { status: 'completed', output: 'Call them' }],
  ['resolve', { output: { done: true } }, { status: 'completed', output: { done: true } }],
  ['reject', { reason: 'Spam' }, { status: 'rejected', error: { message: expect.stringContaining('Spam') } }],
] as const)('to.human ends the run with what "%s" gives', async (decision, rest, ending) => {
  const { run } = await triageDesk([says({ intent: 'other' })]);
  expect(await stage.review(run.id)).toMatchObject({
    kind: 'escalation',
    title: 'Out of scope',
    input: 'My kettle broke',
  });
  expect(await stage.decide(run.id, decision, rest)).toMatchObject(ending);
});

test('to.human hands the answer to "then", and holds it to that step\'s schema', async () => {
  const resolver = member('resolver', ['Resolved.'], { inputSchema: intent });
  await deploy({
    steps: { first() {}, resolver: resolver.step },
    start: 'first',
    routes: { first: ({ to }) => to.human('Which?', { then: 'resolver' }) },
  });
  const { id } = await stage.run();
  expect((await stage.review(id)).reasons[0].fix).not.toContain('agent');
  await expect(stage.decide(id, 'answer', { reason: 'A refund' })).rejects.toMatchObject({ code: 'invalid_decision' });
  expect((await stage.decide(id, 'resolve', { output: { intent: 'refund' } })).output).toBe('Resolved.');
});

const unsure = { rules: [{ id: 'unsure', on: 'triage', when: 'confidence < 0.7', review: { by: 'support' } }] };

test('a message with no stated confidence is held, and an edit of it is what the route sees', async () => {
  const { resolver, run } = await triageDesk([says({ intent: 'other' })], unsure);
  expect(await stage.review(run.id)).toMatchObject({ kind: 'approval', by: 'support', input: { intent: 'other' } });
  expect(resolver.model.requests).toEqual([]);
  await expect(stage.decide(run.id, 'edit', { input: { intent: 'pizza' } })).rejects.toMatchObject({
    code: 'invalid_decision',
  });
  expect((await stage.decide(run.id, 'edit', { input: { intent: 'refund' } })).output).toBe('Resolved.');
});

test('a message that is sent back returns to its agent, with its turns and the reason', async () => {
  const { triage, run } = await triageDesk([says({ intent: 'other' }, 0.1), says({ intent: 'refund' }, 0.9)], unsure);
  expect((await stage.decide(run.id, 'send_back', { reason: 'It is a refund' })).output).toBe('Resolved.');
  expect(JSON.stringify(triage.model.requests[1].prompt.at(-1))).toContain('It is a refund');
});

test('a rejected or denied message ends the run', async () => {
  const held = await triageDesk([says({ intent: 'refund' }, 0.1)], unsure);
  expect((await stage.decide(held.run.id, 'reject')).status).toBe('rejected');
  const denied = await triageDesk([says({ intent: 'refund' })], {
    rules: [{ id: 'no', on: 'triage', when: 'output.intent == "refund"', deny: 'Not today.' }],
  });
  expect(denied.run).toMatchObject({ status: 'rejected', error: { code: 'rule_denied' } });
  expect([held.resolver.model.requests, denied.resolver.model.requests]).toEqual([[], []]);
});

test('a cycle runs until its route leaves it, and one that never does goes to a person', async () => {
  const routes = {
    add: ({ output, runInput, visits, to }) => (visits === runInput.stopAt ? to.done(output) : to.add(output)),
  };
  await deploy({ steps: { add: ({ sum }) => ({ sum: sum + 1 }) }, start: 'add', routes, limits: { visits: 5 } });
  expect((await stage.run({ sum: 0, stopAt: 5 })).output).toEqual({ sum: 5 });
  const endless = await stage.run({ sum: 0, stopAt: 8 });
  expect(await stage.review(endless.id)).toMatchObject({ reasons: [{ code: 'limit_reached' }], input: { sum: 5 } });
  expect((await stage.decide(endless.id, 'answer', { reason: 'Go on' })).output).toEqual({ sum: 8 });
});

test.each([
  ['a step that keeps throwing', { steps: { only: () => Promise.reject(new Error('boom')) } }, 'step_failed', 'boom'],
  ['a step that refuses', { steps: { only: () => Promise.reject(new Refused('no stock')) } }, 'refused', 'no stock'],
  ['a route that throws', { routes: { only: ({ to }) => to.nowhere() } }, 'step_failed', 'nowhere'],
  ['a route that returns nothing', { routes: { only() {} } }, 'step_failed', 'to.done()'],
  [
    'a route with a misspelt "then"',
    { routes: { only: ({ to }) => to.commit([], { then: 'onyl' }) } },
    'step_failed',
    'Did you mean "only"',
  ],
])('%s fails the run with its cause', async (_, options, code, cause) => {
  await deploy({ steps: { only: () => 1 }, start: 'only', ...options });
  expect(await stage.run()).toMatchObject({
    status: 'failed',
    error: { code, message: expect.stringContaining(cause) },
  });
});

test("an output that breaks the flow's schema goes to a person", async () => {
  await deploy({ steps: { only: () => ({ intent: 'pizza' }) }, start: 'only', outputSchema: intent });
  const { id } = await stage.run();
  expect((await stage.review(id)).reasons).toMatchObject([
    { code: 'message_invalid', message: expect.stringContaining('output.intent') },
  ]);
  await expect(stage.decide(id, 'resolve')).rejects.toMatchObject({ code: 'invalid_decision' });
  expect((await stage.decide(id, 'resolve', { output: { intent: 'other' } })).output).toEqual({ intent: 'other' });
});

test('each runs at most `max` items at a time, and yields every result in order', async () => {
  const overlap = latch();
  let [running, most] = [0, 0];
  async function double(number: number) {
    most = Math.max(most, ++running);
    if (running === 3) overlap.open();
    await overlap.opened;
    running--;
    if (number === 4) throw new Refused('Not four');
    return number * 2;
  }
  await deploy({ steps: { all: each(double, { max: 3 }) }, start: 'all' });
  const numbers = Array.from({ length: 12 }, (_, index) => index);
  expect((await stage.run(numbers)).output).toMatchObject(
    numbers.map((n) => (n === 4 ? { ok: false, error: { code: 'refused' } } : { ok: true, output: n * 2 })),
  );
  expect(most).toBe(3);
  expect((await stage.run([])).output).toEqual([]);
});

test('branches wait for their own reviews, and hold no other branch up', async () => {
  const shop = world();
  const script: Script = ({ prompt }, turn) =>
    turn > 0 ? 'Done.' : { call: 'refund', input: { orderId: 'A1', amount: Number(prompt[1].content[0].text) } };
  const worker = member('worker', script, { tools: [refund(shop)], inputSchema: z.number() });
  await deploy(
    { steps: { all: each(worker.step, { max: 1 }) }, start: 'all' },
    { agents: { worker: { allow: ['refund'] } }, rules: [largeRefund] },
  );
  const run = await stage.run([6000, 7000, 'ten', 10]);
  expect([run.waitingFor, amounts(shop)]).toEqual(['review', [10]]);

  expect((await stage.decide(run.id, 'approve')).status).toBe('waiting');
  expect((await stage.decide(run.id, 'reject')).output).toMatchObject([
    { ok: true },
    { ok: true },
    { ok: false, error: { code: 'message_invalid' } },
    { ok: true },
  ]);
  expect(amounts(shop)).toEqual([10, 6000]);
  expect(worker.model.requests).toHaveLength(6);
});
