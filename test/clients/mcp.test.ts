import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { callTool } from '../../app/mcp/calls.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { createClient } from '../../src/api/client.ts';
import { limits } from '../../src/limits.ts';
import { eventually, latch } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';
import { command, lacksPython, NO_PYTHON, python, statusOf, textOf, typescript } from './mcp/clients.ts';
import { bank, config, PNG } from './mcp/shop.ts';

const stage = useStage();
let token: string;
let orders = 0;
let orderId: string;
let paid: number[];

async function agentsToken(name: string, roles: string[] = [], can = []) {
  const made = newToken();
  await saveToken(stage.db, made, { name, roles, can: ['propose', ...can], agent: 'support' });
  return made;
}

beforeEach(async () => {
  paid = bank.paid = [];
  bank.beforePaying = () => {};
  orderId = `A${++orders}`;
  await stage.deploy(config);
  token = await agentsToken(`assistant-${orders}`);
});

const overStdio = (...args: string[]) => command(args, { BELAY_URL: stage.api.url, BELAY_TOKEN: token });
const overHttp = (query = '') => ({
  url: `${stage.api.url}/mcp${query}`,
  headers: { authorization: `Bearer ${token}` },
});
const reviews = async () => (await stage.client.reviews.list({ q: orderId })).items;
const decide = async (decision) =>
  stage.client.reviews.decide((await eventually(async () => (await reviews())[0])).id, decision);

function post(body: unknown, headers = {}) {
  const usual = {
    ...overHttp().headers,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return fetch(overHttp().url, { method: 'POST', headers: { ...usual, ...headers }, body: text });
}
const refundMessage = (amount: number) => ({
  ...{ jsonrpc: '2.0', id: 1, method: 'tools/call' },
  params: { name: 'refund', arguments: { orderId, amount } },
});

test.for([
  ['TypeScript', 'stdio'],
  ['TypeScript', 'HTTP'],
  ['Python', 'stdio'],
  ['Python', 'HTTP'],
])(
  'the official client in %s makes a small refund, a reviewed one and a denied one over %s',
  // The first may install the client.
  { timeout: 600_000 },
  async ([language, way], { skip }) => {
    skip(language === 'Python' && lacksPython, NO_PYTHON);
    const { call } = await (language === 'Python' ? python : typescript)(way === 'HTTP' ? overHttp() : overStdio());

    expect((await call('refund', { orderId, amount: 1200 })).structuredContent).toEqual({ refundId: 'R1' });
    expect(paid).toEqual([1200]);

    const held = await call('refund', { orderId, amount: 8000 });
    const [review] = await reviews();
    expect(textOf(held)).toContain("waits for a person's approval");
    expect(textOf(held)).toContain(`${stage.api.url}/reviews/${review?.id}`);
    expect([held.isError, held.structuredContent, paid]).toEqual([false, undefined, [1200]]);
    await decide({ decision: 'approve' });
    expect(textOf(await call('refund', { orderId, amount: 8000 }))).toMatch(/^It is done.*R2/);

    const denied = await call('refund', { orderId, amount: 50_000 });
    expect([denied.isError, textOf(denied)]).toEqual([true, expect.stringContaining('That goes through accounts.')]);
    expect(paid).toEqual([1200, 8000]);
    expect(await reviews()).toHaveLength(1);
  },
);

describe('a write', () => {
  test('is made once for a client that is killed after it proposes, and starts over', async () => {
    const [reached, finish] = [latch(), latch()];
    bank.beforePaying = () => (reached.open(), finish.opened);
    const settings = overStdio();
    const script = `
      import { Client } from '@modelcontextprotocol/sdk/client/index.js';
      import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
      const client = new Client({ name: 'doomed', version: '1' });
      await client.connect(new StdioClientTransport(${JSON.stringify(settings)}));
      await client.callTool(${JSON.stringify(refundMessage(1200).params)});`;
    // In a group of its own, so that its `belay mcp` dies with it.
    const doomed = spawn(process.execPath, ['--input-type=module', '-e', script], { detached: true, stdio: 'ignore' });
    await reached.opened;
    process.kill(-(doomed.pid as number), 'SIGKILL');
    await once(doomed, 'exit');
    finish.open();

    const { call } = await typescript(settings);
    expect(textOf(await call('refund', { orderId, amount: 1200 }))).toMatch(/^It is done.*R1/);
    expect(paid).toEqual([1200]);
  });

  test('in review outlasts a wait and a cancelled request, and the next call gets the decision, with progress', async () => {
    const impatient = await typescript(overHttp('?wait=1s'));
    const input = { orderId, amount: 8000 };
    await eventually(async () => statusOf(await impatient.call('refund', input)) === 'in_review');
    expect(statusOf(await impatient.call('refund', input))).toBe('in_review');

    const { call } = await typescript(overStdio('--wait', '1m'));
    const cancel = new AbortController();
    await expect(
      call('refund', input, { signal: cancel.signal, onprogress: () => cancel.abort('Stop') }),
    ).rejects.toThrow('Stop');

    const waiting = latch();
    const answer = call('refund', input, {
      onprogress: ({ message }) => message.includes('approval') && waiting.open(),
    });
    await waiting.opened;
    await decide({ decision: 'edit', input: { orderId, amount: 4000 } });
    const edited = await answer;
    expect([textOf(edited), edited.structuredContent]).toEqual([
      expect.stringMatching(/reviewer changed.*4000/),
      undefined,
    ]);
    expect([paid, (await reviews()).length]).toEqual([[4000], 1]);
  });

  test('goes on after its connection has dropped', async () => {
    const [reached, finish] = [latch(), latch()];
    bank.beforePaying = () => (reached.open(), finish.opened);
    const response = await post(refundMessage(1200));
    await reached.opened;
    await response.body?.cancel();
    finish.open();
    expect(await eventually(() => paid[0])).toBe(1200);
  });

  test('is made once if every answer of Belay is lost, and the model is not told that it failed', async () => {
    const keys: string[] = [];
    const secondLoss = new AbortController();
    // A stand-in for a network that delivers each proposal, and drops its answer.
    async function lossy(url, init) {
      const response = await fetch(url, init);
      if (init.method !== 'POST') return response;
      if (keys.push(init.headers['idempotency-key']) === 2) secondLoss.abort();
      throw new Error('Connection reset');
    }
    const { url } = stage.api;
    const gate = { connect: async () => ({ url, client: createClient({ url, token, fetch: lossy }) }), waitMs: 90_000 };
    const call = { name: 'refund', input: { orderId, amount: 1200 } };
    const result = await callTool(gate, call, { signal: secondLoss.signal, report() {} });
    expect([result.isError, textOf(result)]).toEqual([undefined, expect.stringContaining('not known')]);
    await eventually(() => paid.length > 0);
    expect([paid, keys]).toEqual([[1200], [keys[0], keys[0]]]);
  });

  test('whose outcome is unknown is no error, and is not sent again', async () => {
    bank.beforePaying = () => Promise.reject(new Error(`The line went dead after payment ${paid.push(1200)}`));
    const { call } = await typescript(overHttp('?wait=1s'));
    const doubt = await eventually(async () => {
      const result = await call('refund', { orderId, amount: 1200 });
      return statusOf(result) === 'unknown' && result;
    });
    expect([doubt.isError, textOf(doubt)]).toEqual([false, expect.stringContaining('not known')]);
    expect(statusOf(await call('refund', { orderId, amount: 1200 }))).toBe('unknown');
    expect(paid).toEqual([1200]);
  });
});

test('the allow-list is offered with true hints, results keep their form, and a bad call says how to mend it', async () => {
  const { client, call } = await typescript(overHttp());
  const { tools } = await client.listTools();
  expect(Object.fromEntries(tools.map(({ name, annotations }) => [name, annotations?.readOnlyHint]))).toEqual({
    ...{ getOrder: true, getNote: true, getPhoto: true },
    ...{ runQuery: false, refund: false, cancel: false, reorder: false },
  });
  expect(tools[0]).toMatchObject({ description: 'Reads an order.', inputSchema: { required: ['orderId'] } });

  const read = await call('getOrder', { orderId });
  expect([read.structuredContent, JSON.parse(textOf(read))]).toEqual(Array(2).fill({ orderId, total: 9000 }));
  expect((await call('getNote', { orderId })).content).toEqual([{ type: 'text', text: 'Left at the door.' }]);
  expect((await call('getPhoto', { orderId })).content).toEqual([
    { type: 'image', mimeType: 'image/png', data: PNG },
    { type: 'text', text: 'The parcel.' },
  ]);

  for (const [name, input, words] of [
    ['refund', { orderId, amount: 'all' }, 'amount'],
    ['refunds', {}, 'Did you mean "refund"?'],
    ['getCard', { orderId }, 'There is no tool "getCard"'],
  ] as const) {
    const result = await call(name, input);
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining(words)]);
  }
  const long = await post(JSON.stringify(refundMessage(7)).replace(':7}', ':1200.00000000000000001}'));
  expect(textOf((await long.json()).result)).toContain('too many digits');
  expect(paid).toEqual([]);
});

describe('over HTTP', () => {
  test('a read is evidence in its own session, on any replica, and for no other caller', async () => {
    const replica = await stage.startApi();
    onTestFinished(() => replica.stop());
    let origin = stage.api.url;
    const reader = await typescript({ ...overHttp(), fetch: (_url, init) => fetch(`${origin}/mcp`, init) });
    await reader.call('getOrder', { orderId });

    const otherSession = await typescript(overHttp());
    expect(statusOf(await otherSession.call('cancel', { orderId }))).toBe('denied');
    const borrowed = {
      authorization: `Bearer ${await agentsToken('other')}`,
      'mcp-session-id': reader.client.transport?.sessionId,
    };
    const answer = await post({ ...refundMessage(0), params: { name: 'cancel', arguments: { orderId } } }, borrowed);
    expect(await answer.text()).toContain('"belay/status":"denied"');

    origin = replica.url;
    expect(statusOf(await reader.call('cancel', { orderId }))).toBe('applied');
  });

  test("only an agent's token is let in, and it decides no review, whatever its roles", async () => {
    const statusWith = async (headers) => (await post(refundMessage(1200), headers)).status;
    expect(await statusWith({ authorization: '' })).toBe(401);
    expect((await fetch(overHttp().url, { redirect: 'manual' })).status).toBe(401);
    expect(await statusWith({ authorization: `Bearer ${stage.token}` })).toBe(403);
    expect(await statusWith({ authorization: `Bearer ${await agentsToken('proxy', [], ['impersonate'])}` })).toBe(403);

    token = await agentsToken('clerk', ['finance']);
    const held = await (await typescript(overHttp())).call('refund', { orderId, amount: 8000 });
    const path = `/v1/reviews/${String(held._meta['belay/review'])}/decision`;
    expect((await stage.http('POST', path, { decision: 'approve' }, overHttp().headers)).status).toBe(403);
    expect([paid, (await reviews())[0]?.status]).toEqual([[], 'open']);

    const asked = await (await typescript(overHttp())).call('reorder', { orderId });
    const confirm = `/v1/reviews/${String(asked._meta['belay/review'])}/decision`;
    for (const onBehalfOf of [undefined, 'clerk'])
      expect((await stage.http('POST', confirm, { decision: 'approve', onBehalfOf }, overHttp().headers)).status).toBe(
        403,
      );
    await (await stage.clientFor('clerk')).reviews.decide(asked._meta['belay/review'], { decision: 'approve' });
    await eventually(() => paid.length > 0);
  });

  test('another origin, another host name and a malformed request are refused', async () => {
    const message = refundMessage(1200);
    expect((await post(message, { origin: 'https://elsewhere.example' })).status).toBe(403);
    const headers = { ...overHttp().headers, host: 'elsewhere.example' };
    const [rebound] = await once(request(overHttp().url, { method: 'POST', headers }).end(), 'response');
    expect(rebound.resume().statusCode).toBe(403);
    expect((await post(message, { 'mcp-session-id': 'mine' })).status).toBe(404);
    expect((await post('{')).status).toBe(400);
    expect((await post([message])).status).toBe(400);
    expect((await post(' '.repeat(limits.requestWithFilesBytes + 1))).status).toBe(413);
    expect((await fetch(overHttp().url, overHttp())).status).toBe(405);
    expect(paid).toEqual([]);
  });
});
