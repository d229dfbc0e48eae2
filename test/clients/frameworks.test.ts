// Real agent frameworks in front of the gate, with scripted models. What counts is the bank's record, and what the model is told.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { interrupt, MemorySaver, MessagesAnnotation, StateGraph } from '@langchain/langgraph';
import { generateText, stepCountIs, streamText } from 'ai';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { type Client, createClient } from '../../src/api/client.ts';
import { packageFile } from '../../src/files/package.ts';
import * as forAiSdk from '../../src/frameworks/ai-sdk.ts';
import * as forLangGraph from '../../src/frameworks/langgraph.ts';
import { defineConfig, grounded } from '../../src/index.ts';
import { amounts, getOrder, largeRefund, pay, refund, world } from '../support/desk.ts';
import { eventually, latch } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';
import { aiSdkModel, answering, FRAMEWORKS, graphOf, type Job, ScriptedChat } from './frameworks.ts';

const stage = useStage();
const fetching = vi.spyOn(globalThis, 'fetch');
let token: string;
/** It may do no more than an application needs to. */
let client: Client;

beforeAll(async () => {
  token = newToken();
  await saveToken(stage.db, token, { name: 'app', roles: [], can: ['propose', 'impersonate'] });
  client = createClient({ url: stage.api.url, token });
});

const tooLarge = { id: 'too-large', on: 'refund', when: 'input.amount > 20000', deny: 'That is over the limit.' };
const isGrounded = { guards: { said: grounded({ amounts: ['amount'], scale: 1 }) } };

async function open({ action = () => ({}), tool = {}, rules = [] } = {}) {
  const shop = world();
  const { orderId } = shop;
  const policy = { agents: { support: { allow: ['getOrder', 'refund'] } }, rules: [largeRefund, tooLarge, ...rules] };
  await stage.deploy(defineConfig({ tools: [getOrder(shop, tool)], actions: [refund(shop, action(shop))], policy }));
  const refundOf = (amount: number, id?: string) => ({ name: 'refund', input: { orderId, amount }, ...(id && { id }) });
  const job = (calls: Job['calls'], text = `Please refund order ${orderId}.`, context = {}): Job => ({
    ...{ client, calls, text, told: [] },
    context: { conversation: randomUUID(), actor: { id: orderId }, subject: orderId, ...context },
  });
  const reviews = async () => {
    const runs = (await stage.client.runs.list({ subject: orderId })).items;
    return (await Promise.all(runs.map(({ id }) => stage.openReviews(id)))).flat();
  };
  const decide = async (decision: string, rest = {}) =>
    stage.client.reviews.decide((await reviews())[0].id, { decision, ...rest });
  return { shop, job, refundOf, lookUp: { name: 'getOrder', input: { orderId } }, reviews, decide };
}

const told = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

describe.each(Object.entries(FRAMEWORKS))('%s', (name, step) => {
  async function interrupted(options?) {
    const desk = await open(options);
    const job = desk.job([desk.refundOf(8000)]);
    const { saved, isInterrupted } = await step(job);
    expect({ isInterrupted, paid: amounts(desk.shop) }).toEqual({ isInterrupted: true, paid: [] });
    return { ...desk, job, saved };
  }

  test('a small refund is paid, one over the limit is denied, and bad arguments are handed back', async () => {
    let reads = 0;
    const { shop, job, refundOf, lookUp } = await open({ tool: { execute: () => ({ reads: ++reads }) } });
    const asked = job([lookUp, refundOf(40), refundOf(30_000), refundOf(-1), lookUp]);
    expect(await step(asked)).toMatchObject({ isInterrupted: false });
    expect(amounts(shop)).toEqual([40]);
    expect(asked.told).toEqual(told(/"reads":1/, /It is done.*rf-1/, /denied.*over the limit/, /amount/, /"reads":2/));
  });

  test('a large refund interrupts, and is paid once when a reviewer approves, however often the state is resumed', async () => {
    const { shop, job, saved, decide } = await interrupted();
    const [resumed] = await Promise.all([step(job, saved, 'resume'), decide('approve')]);
    expect({ ...resumed, told: job.told }).toMatchObject({
      isInterrupted: false,
      told: told(/^It is done\. Its result.*rf-1/),
    });
    await stage.passTime('3d');
    await step(job, saved, 'approve');
    expect(job.told).toEqual(told(/^It is done\. Its result.*rf-1/));
    expect(amounts(shop)).toEqual([8000]);
  });

  test("the framework's own approval pays nothing, and opens no second review", async () => {
    const { shop, job, saved, reviews } = await interrupted();
    const { isInterrupted } = await step(job, saved, 'approve');
    expect([isInterrupted, job.told]).toEqual(/Lang/.test(name) ? [true, []] : [false, told(/NOT been done/)]);
    expect({ paid: amounts(shop), reviews: (await reviews()).length }).toEqual({ paid: [], reviews: 1 });
  });

  test.each(['reject', 'withdraw'])('to %s in the application closes the review', async (how) => {
    const { shop, job, saved, reviews } = await interrupted();
    const [review] = await reviews();
    expect(await step(job, saved, how)).toMatchObject({ isInterrupted: false });
    expect(job.told).toEqual(told(/nothing was written|not approved/));
    await expect(stage.client.reviews.decide(review.id, { decision: 'approve' })).rejects.toMatchObject({
      code: 'superseded',
    });
    expect(amounts(shop)).toEqual([]);
    const { actor, input } = await stage.client.runs.get(review.runId);
    const again = await stage.client.actions.propose({ name: input.name, input: input.input, actor });
    expect(again.status).toBe('in_review');
  });

  test('a rejection that comes after the payment is not passed on to the model', async () => {
    const { shop, job, saved, decide } = await interrupted();
    await stage.closed((await decide('approve')).runId);
    await step(job, saved, 'reject');
    expect({ paid: amounts(shop), told: job.told }).toEqual({ paid: [8000], told: told(/It is done/) });
  });

  test.each([
    [
      'an edit',
      ({ shop, decide }) => decide('edit', { input: { orderId: shop.orderId, amount: 600 } }),
      [600],
      /done.*changed.*600/,
    ],
    ['a rejection', ({ decide }) => decide('reject', { reason: 'Worn for a year.' }), [], /rejected.*Worn for a year/],
    ['an expiry', () => stage.passTime('5h'), [], /expired, and nothing was written/],
  ])('the model is told of %s', async (_, end, paid, words) => {
    const desk = await interrupted();
    await end(desk);
    expect(await step(desk.job, desk.saved, 'resume')).toMatchObject({ isInterrupted: false });
    expect({ paid: amounts(desk.shop), told: desk.job.told }).toEqual({ paid, told: told(words) });
  });

  test('the model is told of an outcome that nobody knows', async () => {
    const losesItsReply = (shop) => ({
      execute(input) {
        pay(shop, input, '');
        throw new Error('The line went dead.');
      },
    });
    const { shop, job, saved, decide } = await interrupted({ action: losesItsReply });
    await decide('approve');
    expect(await step(job, saved, 'resume')).toMatchObject({ isInterrupted: false });
    expect({ paid: amounts(shop), told: job.told }).toEqual({ paid: [8000], told: told(/not known yet/) });
  });

  test('a small refund beside a large one is paid once, although the step is interrupted', async () => {
    const { shop, job, refundOf, decide } = await open();
    const both = job([[refundOf(40), refundOf(8000)]]);
    const { saved } = await step(both);
    await eventually(() => shop.refunds.length > 0);
    await decide('approve');
    expect(await step(both, saved, 'resume')).toMatchObject({ isInterrupted: false });
    expect(amounts(shop)).toEqual([40, 8000]);
    expect(both.told).toEqual(told(/^It is done\. Its/, /^It is done\. Its/));
  });

  test('a read that needs a review interrupts too', async () => {
    const { job, lookUp, decide } = await open({
      rules: [{ id: 'private', on: 'getOrder', review: { by: 'finance' } }],
    });
    const asked = job([lookUp]);
    const { saved, isInterrupted } = await step(asked);
    await decide('approve');
    expect([isInterrupted, (await step(asked, saved, 'resume')).isInterrupted]).toEqual([true, false]);
    expect(asked.told).toEqual(told(/"total":50000/));
  });

  test('a grounded guard passes on what the user said, and denies without it', async () => {
    const { shop, job, refundOf } = await open({ action: () => isGrounded });
    const unasked = job([refundOf(45)]);
    await step(unasked);
    expect({ paid: amounts(shop), told: unasked.told }).toEqual({ paid: [], told: told(/denied.*amount is 45/) });
    await step(job([refundOf(45)], `Please refund 45 on order ${shop.orderId}.`));
    expect(amounts(shop)).toEqual([45]);
  });

  test("a read is evidence in its own conversation, and not in another user's of the same name", async () => {
    const { shop, job, refundOf, lookUp } = await open({ action: () => isGrounded });
    shop.paid = 45;
    const conversation = randomUUID();
    await step(job([lookUp], undefined, { conversation }));
    await step(job([refundOf(45)], undefined, { conversation, actor: { id: randomUUID() } }));
    expect(amounts(shop)).toEqual([]);
    await step(job([refundOf(45)], undefined, { conversation }));
    expect(amounts(shop)).toEqual([45]);
  });
});

describe('the AI SDK', () => {
  const toolsOf = () => forAiSdk.belayTools({ client, agent: 'support', identify: (context) => context });
  const settings = (job: Job, tools) => ({
    model: aiSdkModel(job),
    tools,
    stopWhen: stepCountIs(9),
    experimental_context: job.context,
  });

  test('requests that share one set of tools, and their call ids, each have their own actor and evidence', async () => {
    const actors: string[] = [];
    const noting = (shop) => ({
      ...isGrounded,
      execute: (input, { actor }) => (actors.push(actor.id), pay(shop, input, '')),
    });
    const { shop, job, refundOf } = await open({ action: noting });
    const { tools } = await toolsOf();
    const jobs = [45, 46].map((amount) =>
      job([refundOf(45)], `Refund ${amount} on ${shop.orderId}.`, { actor: { id: `said-${amount}` } }),
    );
    await Promise.all(jobs.map((one) => generateText({ ...settings(one, tools), prompt: one.text })));
    expect(actors).toEqual(['said-45']);
    expect(jobs.flatMap((one) => one.told)).toEqual(told(/It is done/, /denied/));
  });

  test('a call that was denied passes after a read, although the model calls all three call_0', async () => {
    const { shop, job, refundOf, lookUp } = await open({ action: () => isGrounded });
    shop.paid = 45;
    await FRAMEWORKS['the AI SDK'](job([refundOf(45, 'call_0'), { ...lookUp, id: 'call_0' }, refundOf(45, 'call_0')]));
    expect(amounts(shop)).toEqual([45]);
  });

  test('streamText is interrupted and resumed', async () => {
    const { shop, job, refundOf, decide } = await open();
    const [asked, belay] = [job([refundOf(8000)]), await toolsOf()];
    const messages = [{ role: 'user', content: asked.text }];
    messages.push(...(await streamText({ ...settings(asked, belay.tools), messages }).response).messages);
    await expect(belay.resume(messages, { context: asked.context, signal: AbortSignal.abort() })).rejects.toThrow(
      /abort/,
    );
    await decide('approve');
    const resumed = await belay.resume(messages, { context: asked.context });
    await streamText({ ...settings(asked, belay.tools), messages: resumed }).consumeStream();
    expect({ paid: amounts(shop), told: asked.told }).toEqual({ paid: [8000], told: told(/It is done/) });
  });

  test("a call that the application's own approval has denied is never proposed", async () => {
    const { shop, job, refundOf } = await open();
    const [asked, belay] = [job([refundOf(40)]), await toolsOf()];
    const tools = { refund: { ...belay.tools.refund, needsApproval: true } };
    const messages = [{ role: 'user', content: asked.text }];
    messages.push(...(await generateText({ ...settings(asked, tools), messages })).response.messages);
    const denied = answering(messages, false);
    expect(await belay.resume(denied, { context: asked.context })).toEqual(denied);
    expect((await stage.client.runs.list({ subject: shop.orderId })).items).toEqual([]);
  });

  test('a call with no conversation is an error that names the option', async () => {
    const { job, refundOf } = await open();
    const asked = { ...job([refundOf(40)]), context: undefined };
    await expect(generateText({ ...settings(asked, (await toolsOf()).tools), prompt: 'Hello' })).rejects.toThrow(
      /"identify" gave no conversation/,
    );
  });

  test('an answer that is lost is asked for again, and the refund is paid once', async () => {
    const { shop, job, refundOf } = await open({ action: () => ({ repeatable: true }) });
    let isLost = false;
    // A stand-in for a network that drops the first answer.
    async function propose(...given) {
      const record = await client.actions.propose(...given);
      if (isLost) return record;
      isLost = true;
      throw Object.assign(new Error('No answer.'), { code: 'unavailable' });
    }
    const asked = { ...job([refundOf(40)]), client: { ...client, actions: { ...client.actions, propose } } };
    await FRAMEWORKS['the AI SDK'](asked);
    expect({ paid: amounts(shop), told: asked.told }).toEqual({ paid: [40], told: told(/^It is done\. Its/) });
  });

  test('an application that is killed after it proposes, and starts over with new ids, causes one write', async () => {
    const [reached, bank] = [latch(), latch()];
    const slow = (shop) => ({ execute: (input) => (reached.open(), bank.opened.then(() => pay(shop, input, ''))) });
    const { shop } = await open({ action: slow });
    const given = {
      url: stage.api.url,
      token,
      text: `Refund order ${shop.orderId}.`,
      input: { orderId: shop.orderId, amount: 40 },
    };
    const start = () =>
      promisify(execFile)(process.execPath, [packageFile('test/clients/killed-agent.mjs'), JSON.stringify(given)]);

    const first = start();
    onTestFinished(() => void first.child.kill('SIGKILL'));
    await Promise.race([reached.opened, first]);
    first.child.kill('SIGKILL');
    await expect(first).rejects.toMatchObject({ signal: 'SIGKILL', stdout: '' });
    bank.open();
    expect((await start()).stdout).toMatch(/It is done.*rf-1/);
    expect(amounts(shop)).toEqual([40]);
  });
});

describe('LangGraph', () => {
  const toolsOf = (subject: string) =>
    forLangGraph.belayTools({ client, agent: 'support', identify: () => ({ subject }) });

  test('a graph with no checkpointer tells its model that the refund waits', async () => {
    const { shop, job, refundOf } = await open();
    const asked = job([refundOf(8000)]);
    await graphOf({ model: new ScriptedChat(asked), ...(await toolsOf(shop.orderId)) }).invoke({
      messages: asked.text,
    });
    expect({ paid: amounts(shop), told: asked.told }).toEqual({ paid: [], told: told(/NOT been done/) });
  });

  test('two reads in one step are reviewed once each, although the step is replayed', async () => {
    const { job, lookUp, reviews, decide } = await open({
      rules: [{ id: 'private', on: 'getOrder', review: { by: 'finance' } }],
    });
    const asked = job([[lookUp, { ...lookUp, input: { orderId: 'another' } }]]);
    const { saved } = await FRAMEWORKS.LangGraph(asked);
    await eventually(async () => (await reviews()).length === 2);
    for (const _ of [1, 2]) await decide('approve');
    for (const _ of [1, 2]) await FRAMEWORKS.LangGraph(asked, saved, 'resume');
    expect({ told: asked.told, reviews: await reviews() }).toEqual({ told: told(/order-/, /another/), reviews: [] });
  });

  test("a node that calls the tool itself is replayed, and the node's own interrupt gets no answer from that", async () => {
    const { shop, refundOf, decide } = await open({ action: () => isGrounded });
    const belay = await toolsOf(shop.orderId);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('pay', async () => ({
        messages: interrupt(await belay.tools.find(({ name }) => name === 'refund').invoke(refundOf(8000).input)),
      }))
      .addEdge('__start__', 'pay')
      .compile({ checkpointer: new MemorySaver() });
    const config = { configurable: { thread_id: randomUUID() } };
    const first = await graph.invoke({ messages: `Refund 8000 on ${shop.orderId}.` }, config);
    const { id: reviewId } = await decide('approve');
    expect(first.__interrupt__).toMatchObject([{ value: { type: 'belay-review', reviewId, ...refundOf(8000) } }]);
    const second = await graph.invoke(await belay.resume(first), config);
    expect(second.__interrupt__.map(({ value }) => value)).toEqual(told(/^It is done\. Its/));
    expect(amounts(shop)).toEqual([8000]);
  });
});

test('the Agents SDK, which interrupts for arguments that are not JSON, tells its model so on resuming', async () => {
  const [asked, step] = [(await open()).job([{ name: 'refund', input: '{oops' }]), FRAMEWORKS['the OpenAI Agents SDK']];
  expect(await step(asked, (await step(asked)).saved, 'resume')).toMatchObject({ isInterrupted: false });
  expect(asked.told).toEqual(told(/JSON/));
});

test('no framework has sent anything off this machine', () => {
  const hosts = fetching.mock.calls.map(([to]) => new URL(to.url ?? to).hostname);
  expect(hosts.filter((host) => host !== '127.0.0.1')).toEqual([]);
});
