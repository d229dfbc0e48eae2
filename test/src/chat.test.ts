// The AI SDK's own Chat and transport, against the handler. The browser's fetch is a call of the handler.
import { randomUUID } from 'node:crypto';
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from 'ai';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { createClient } from '../../src/api/client.ts';
import { chatHandler } from '../../src/chat/index.ts';
import { followChat } from '../../src/chat/page.ts';
import { agent, flow } from '../../src/index.ts';
import { TestChat } from '../support/chat.ts';
import { amounts, desk, getOrder, refund, world } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { filePart, filesSent, png } from '../support/files.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const token = newToken();
beforeAll(() => saveToken(stage.db, token, { name: 'shop', roles: [], can: ['start', 'impersonate'] }));

const until = (holds, what = String(holds)) => eventually(async () => (holds() ? true : undefined), what);

/** A site with the handler. `network.cut()` breaks the open responses, and `network.isDown` fails new requests. */
function site({ url = stage.api.url, ...options } = {}) {
  const handler = chatHandler({
    client: createClient({ url, token }),
    flow: 'desk',
    user: ({ headers }) => (headers.has('cookie') ? { id: headers.get('cookie'), roles: [] } : undefined),
    ...options,
  });
  const network = { isDown: false, losesAnswers: false, cut() {} };
  const fetchAs =
    (user) =>
    async (path, init = {}) => {
      if (network.isDown) throw new TypeError('Failed to fetch');
      const response = await handler(
        new Request(`http://shop.test${path}`, {
          ...init,
          headers: { ...init.headers, ...(user && { cookie: user }) },
        }),
      );
      if (!response.headers.has('x-vercel-ai-ui-message-stream')) return response;
      const wire = new TransformStream({
        start: (ends) => void (network.cut = () => ends.error(new TypeError('network error'))),
      });
      const body = response.body.pipeThrough(wire);
      if (network.losesAnswers) network.cut();
      return new Response(body, response);
    };
  const [chatId, customer] = [randomUUID(), randomUUID()];
  function open({ user = customer, follows = true } = {}) {
    const fetch = fetchAs(user);
    const chat = new TestChat({
      id: chatId,
      transport: new DefaultChatTransport({ fetch }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
    if (follows) onTestFinished(followChat(chat, { fetch, everyMs: 100 }));
    return chat;
  }
  return { open, network, fetchAs, chatId, customer };
}

/** A stand-in that streams what the test writes. Each request is one of `replies`. */
function writingModel() {
  const replies = [];
  async function doStream({ abortSignal }) {
    const stream = new ReadableStream({
      start(parts) {
        abortSignal.addEventListener('abort', () => parts.error(abortSignal.reason));
        const write = (delta) => parts.enqueue({ type: 'text-delta', id: '1', delta });
        function end(call?) {
          if (call) parts.enqueue({ type: 'tool-call', toolCallId: randomUUID(), ...call });
          parts.enqueue({ type: 'finish', finishReason: call ? 'tool-calls' : 'stop', usage: {} });
          parts.close();
        }
        replies.push({ write, end });
      },
    });
    return { stream };
  }
  const next = () => eventually(async () => replies.shift(), 'a request to the model');
  return { model: { ...scriptedModel([]), doStream }, next };
}

test('a reply streams, a draft that is taken back leaves nothing, and a reload or a cut repeats nothing', async () => {
  const { model, next } = writingModel();
  await stage.deploy(desk({ model, tools: [getOrder(world())], conversational: true, stream: true }).config);
  const { open, network } = site();
  const chat = open();
  void chat.sendMessage({ text: 'Where is it?' });
  const drafts = (page, text) => until(() => page.metadata?.draft.trim() === text, `the draft is "${text}"`);

  const withdrawn = await next();
  withdrawn.write('It is on its way. ');
  await drafts(chat, 'It is on its way.');
  withdrawn.end({ toolName: 'getOrder', input: '{"orderId":"A1"}' });
  await drafts(chat, '');
  const reply = await next();
  reply.write('It has ');
  await drafts(chat, 'It has');

  network.cut();
  const reloaded = open();
  reply.write('not left ');
  for (const page of [chat, reloaded]) await drafts(page, 'It has not left');
  reply.write('yet.');
  reply.end();
  for (const page of [chat, reloaded]) {
    await until(() => page.status === 'ready' && page.metadata.waitingFor === 'message');
    expect([page.lines, page.metadata.draft]).toEqual([['user: Where is it?', 'assistant: It has not left yet.'], '']);
    const texts = page.renders
      .flat()
      .flatMap(({ role, parts }) => (role === 'assistant' ? parts.map(({ text }) => text) : []));
    expect(new Set(texts)).toEqual(new Set(['', 'It has not left yet.']));
  }
});

test('one stream outlasts a restart of the worker and of the API', async () => {
  await stage.deploy(desk({ script: ['Hello.', 'Still here.'], conversational: true }).config);
  const api = await stage.startApi();
  const chat = site({ url: api.url }).open({ follows: false });
  await chat.sendMessage({ text: 'Hi' });
  await stage.stopWorker();
  const sending = chat.sendMessage({ text: 'Are you there?' });
  await until(() => chat.metadata?.status === 'running');
  await api.stop();
  await stage.startWorker();
  const again = await stage.startApi({}, Number(new URL(api.url).port));
  onTestFinished(() => again.stop());
  await sending;
  expect([chat.status, ...chat.lines]).toEqual([
    'ready',
    'user: Hi',
    'assistant: Hello.',
    'user: Are you there?',
    'assistant: Still here.',
  ]);
});

test('a message whose answer was lost is not sent twice, and one that never left stays until it is sent again', async () => {
  await stage.deploy(desk({ script: ['One.', 'Two.', 'Three.'], conversational: true }).config);
  const { open, network, fetchAs, customer } = site();
  const chat = open({ follows: false });
  for (const text of ['yes', 'yes']) {
    network.losesAnswers = true;
    await chat.sendMessage({ text });
    expect(chat.status).toBe('error');
    network.losesAnswers = false;
    await chat.regenerate();
  }
  network.isDown = true;
  await chat.sendMessage({ text: 'Bye' });
  network.isDown = false;
  onTestFinished(followChat(chat, { fetch: fetchAs(customer), everyMs: 100 }));
  await until(() => chat.messages[0].id === 'first');
  expect([chat.status, chat.lines.at(-1)]).toEqual(['error', 'user: Bye']);
  await chat.regenerate();
  expect(chat.lines).toEqual([
    'user: yes',
    'assistant: One.',
    'user: yes',
    'assistant: Two.',
    'user: Bye',
    'assistant: Three.',
  ]);

  await chat.sendMessage({ text: 'no', messageId: chat.messages[2].id });
  expect(chat.error.message).toBe('A message that has been sent cannot be changed.');
});

const answerTo = (chat, approved) =>
  chat.addToolApprovalResponse({ id: chat.lastMessage.parts.at(-1).approval.id, approved });

test('a write waits for its user, and for a reviewer after that, and the page hears of the end by itself', async () => {
  const shop = world();
  const pay = (amount) => ({ call: 'refund', input: { orderId: shop.orderId, amount } });
  const { config } = desk({
    script: [pay(10), 'Then I will not.', pay(20), pay(30), 'It is paid.'],
    tools: [refund(shop, { confirm: true, title: ({ amount }) => `Refund ${amount}` })],
    policy: { rules: [{ id: 'all', on: 'refund', review: { by: 'finance' } }] },
    conversational: true,
  });
  await stage.deploy(config);
  const { open } = site();
  const first = open({ follows: false });
  await first.sendMessage({ text: 'Refund me' });
  await answerTo(first, false);
  await until(() => first.status === 'ready' && first.metadata.waitingFor === 'message');
  expect(first.lines).toEqual([
    'user: Refund me',
    'assistant: Refund 10 (output-denied)',
    'assistant: Then I will not.',
  ]);
  await first.sendMessage({ text: 'Make it 20' });
  await first.sendMessage({ text: 'No, 30' });

  await stage.stopWorker();
  const chat = open();
  await until(() => chat.metadata?.waitingFor === 'confirmation');
  await answerTo(chat, true);
  await stage.startWorker();
  await until(() => chat.status === 'ready' && chat.metadata.waitingFor === 'review');
  expect(amounts(shop)).toEqual([]);
  await stage.decide(chat.metadata.runId, 'approve');
  await until(() => chat.status === 'ready' && chat.metadata.waitingFor === 'message');
  expect(amounts(shop)).toEqual([30]);
  expect(chat.lines.slice(3)).toEqual([
    ...['user: Make it 20', 'assistant: Refund 20 (output-denied)'],
    ...['user: No, 30', 'assistant: Refund 30 (output-available)', 'assistant: It is paid.'],
  ]);
  await validateUIMessages({ messages: chat.messages });
});

test("a user reaches neither another's messages, files nor confirmations", async () => {
  const shop = world();
  const [photo, internal] = [png(), png()];
  const { config, model } = desk({
    script: [
      { call: 'getOrder', input: { orderId: 'A1' } },
      { call: 'refund', input: { orderId: shop.orderId, amount: 5 } },
    ],
    tools: [getOrder(shop, { execute: () => filePart(internal) }), refund(shop, { confirm: true })],
    conversational: true,
  });
  await stage.deploy(config);
  const { open, fetchAs, chatId, customer } = site();
  const chat = open();
  const attach = (bytes, mediaType) => [
    { type: 'file', mediaType, filename: 'dent.png', url: `data:${mediaType};base64,${bytes.toString('base64')}` },
  ];
  await chat.sendMessage({ files: attach(photo, 'image/png') });
  expect(filesSent(model.requests[0])).toEqual([photo]);
  await until(() => chat.messages[0].parts[0].url.startsWith('/api/chat/'));
  const { url } = chat.messages[0].parts[0];
  expect(Buffer.from(await (await fetchAs(customer)(url)).arrayBuffer())).toEqual(photo);
  const [read] = await stage.trace(chat.metadata.runId, 'call-result');
  expect((await fetchAs(customer)(url.slice(0, -32) + read.data.output.data.slice(-32))).status).toBe(404);

  const other = fetchAs('someone-else');
  expect(await (await other(`/api/chat/${chatId}/messages`)).json()).toEqual([]);
  const statuses = [
    other(url),
    other(`/api/chat/${chatId}/stream`),
    other(`/api/chat/${chat.metadata.runId}/stream`),
    fetchAs()(url),
  ];
  expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([404, 204, 204, 401]);
  const intruder = open({ user: 'someone-else', follows: false });
  await intruder.sendMessage({ files: attach(Buffer.from('<svg/>'), 'image/svg+xml') });
  expect(intruder.error.message).toContain('"image/svg+xml" are not supported');
  await intruder.sendMessage({ text: 'Mine' });
  intruder.messages = chat.messages;
  await answerTo(intruder, true);
  await until(() => intruder.status === 'ready' && intruder.lastMessage.parts.length === 2);

  const [part] = chat.lastMessage.parts;
  const parts = [{ ...part, state: 'approval-responded', approval: { ...part.approval, approved: true } }];
  const body = JSON.stringify({ id: chatId, messages: [{ ...chat.lastMessage, parts }] });
  expect((await fetchAs(customer)('/api/chat', { method: 'POST', body })).status).toBe(422);
  expect((await stage.client.runs.get(chat.metadata.runId)).confirmations).toHaveLength(1);
  expect(amounts(shop)).toEqual([]);
});

test("a conversation passes between agents, a called agent's write is confirmed, and the run's end is told", async () => {
  const shop = world();
  const talking = (name, script, more) => agent({ name, model: scriptedModel(script), instructions: 'Help.', ...more });
  const finish = { call: 'finish', input: { output: { note: 'Over to you' }, confidence: 1 } };
  const handsOff = { conversational: true, outputSchema: z.object({ note: z.string() }) };
  const payer = talking('payer', [{ call: 'refund', input: { orderId: shop.orderId, amount: 5 } }, 'Paid.'], {
    description: 'Pays',
    tools: [refund(shop, { confirm: true, title: () => 'Refund 5' })],
  });
  const steps = {
    front: talking('front', ['What is wrong?', finish], handsOff),
    billing: talking(
      'billing',
      (request) =>
        JSON.stringify(request.prompt).includes('Paid.')
          ? JSON.stringify(request.prompt).includes('Thanks')
            ? finish
            : 'Refunded.'
          : { call: 'payer', input: { request: 'Pay' } },
      { ...handsOff, tools: [payer] },
    ),
    close: (repair) => `The repair cost ${repair.cost}.`,
  };
  const event = `repaired:${shop.orderId}`;
  const routes = {
    front: ({ output, to }) => to.billing(output.note),
    billing: ({ to }) => to.wait({ event, timeout: '14d', then: 'close' }),
  };
  const policy = { agents: { billing: { allow: ['payer'] }, payer: { allow: ['refund'] } } };
  await stage.deploy({ flows: [flow({ name: 'desk', steps, start: 'front', routes })], policy });
  const { open, fetchAs, customer } = site();
  const chat = open({ follows: false });
  await chat.sendMessage({ text: 'Hi' });
  await chat.sendMessage({ text: 'My bill' });
  await answerTo(chat, true);
  await until(() => chat.status === 'ready' && chat.metadata.waitingFor !== 'confirmation');
  expect(chat.lastMessage.parts.at(-1)).toMatchObject({
    text: 'Refunded.',
    providerMetadata: { belay: { step: 'billing' } },
  });
  await chat.sendMessage({ text: 'Thanks' });
  expect([chat.status, chat.metadata.waitingFor]).toEqual(['ready', 'event']);

  onTestFinished(followChat(chat, { fetch: fetchAs(customer), everyMs: 100 }));
  await stage.client.events.send({ name: event, payload: { cost: 900 } });
  await until(() => chat.status === 'ready' && chat.metadata.status === 'completed');
  expect(chat.lines).toEqual([
    ...['user: Hi', 'assistant: What is wrong?', 'user: My bill', 'assistant: Refund 5 (output-available)'],
    ...['assistant: Refunded.', 'user: Thanks', 'assistant: The repair cost 900.'],
  ]);
  await chat.sendMessage({ text: 'One more thing' });
  expect(chat.error.message).toBe('This conversation has ended.');
});

test('a message that a wait or a sleep leaves unread is acknowledged at once, and answered afterwards', async () => {
  const event = randomUUID();
  const closer = agent({ name: 'closer', model: scriptedModel(['It is repaired.']), instructions: '' });
  const open = ({ to }) => to.sleep('1h', to.wait({ event, timeout: '14d', then: 'closer' }));
  await stage.deploy({
    flows: [flow({ name: 'desk', steps: { open: () => null, closer }, start: 'open', routes: { open } })],
  });
  const chat = site({ waiting: 'We will read this later.' }).open();
  const said = () => chat.messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
  await chat.sendMessage({ text: 'Hi' });
  await chat.sendMessage({ text: 'Hello?' });
  await stage.passTime('1h');
  await until(() => chat.metadata?.waitingFor === 'event');
  await chat.sendMessage({ text: 'Any news?' });
  const sofar = ['Hi', 'Hello?', 'We will read this later.', 'Any news?', 'We will read this later.'];
  expect(said()).toEqual(sofar);
  await stage.client.events.send({ name: event });
  await until(() => chat.metadata?.status === 'completed');
  expect(said()).toEqual([...sofar, 'It is repaired.']);
});

test('a run that fails is an error on the page, also after a reload, and its cause is not told', async () => {
  const crash = () => Promise.reject(new Error('The table customers_v2 is locked'));
  await stage.deploy({ flows: [flow({ name: 'desk', steps: { crash }, start: 'crash' })] });
  const { open } = site();
  const chat = open({ follows: false });
  await chat.sendMessage({ text: 'Hi' });
  const reloaded = open();
  await until(() => reloaded.status === 'error');
  for (const page of [chat, reloaded]) {
    expect([page.error.message, page.metadata.status]).toEqual(['The assistant could not go on.', 'failed']);
    expect(JSON.stringify(page.renders)).not.toContain('customers_v2');
  }
});
