import { once } from 'node:events';
import { get } from 'node:http';
import { ChatOpenAI } from '@langchain/openai';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startProxy } from '../../chaos/proxy/proxy.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { packRules } from '../../chaos/rules/packs.ts';
import { limits } from '../../src/limits.ts';
import { project } from '../support/cli.ts';
import { eventually, latch } from '../support/environment.ts';
import { ARGUMENTS, USAGE, upstream, WORDS } from './upstream.ts';

const apiKey = 'key-of-the-caller';
const ASK = { model: 'm', messages: [{ role: 'user', content: 'Please refund A17.' }] };
const tools = [{ type: 'function', function: { name: 'refund', parameters: { type: 'object', properties: {} } } }];

const rule = (type: string, fault: string, rest = {}, params = {}) => ({
  id: fault,
  inject: { type, fault, ...params },
  ...rest,
});
const noBracket = (rest = {}) => rule('syntax_fault', 'missing_closing_bracket', rest);

async function proxied(rules: object[], { seed = 1, ...behaviour } = {}) {
  const { url, requests } = await upstream(behaviour);
  const warnings = [];
  const proxy = await startProxy({
    upstream: url,
    rules: compileRules(rules),
    host: '127.0.0.1',
    port: 0,
    seed,
    onFiring() {},
    onWarning: (message) => warnings.push(message),
  });
  onTestFinished(proxy.stop);
  const openai = new OpenAI({ baseURL: proxy.url, apiKey, maxRetries: 0 });
  const post = (body: unknown, headers = {}, path = '/chat/completions') =>
    fetch(proxy.url + path, { method: 'POST', headers, body: typeof body === 'string' ? body : JSON.stringify(body) });
  return { proxy, requests, openai, post, warnings };
}

describe.each([
  ['whole', (openai, body) => openai.chat.completions.create(body)],
  ['streamed', (openai, body) => openai.chat.completions.stream(body).finalChatCompletion()],
])('the openai client, with a %s reply', (_, complete) => {
  test('gets broken arguments once, with the rest of the reply as it was', async () => {
    const { openai, requests, proxy } = await proxied([
      noBracket({ schedule: 'once', condition: "tool_name == 'refund'" }),
    ]);
    expect((await complete(openai, ASK)).choices[0].message.content).toBe(WORDS);
    for (const sent of [ARGUMENTS.slice(0, -1), ARGUMENTS]) {
      const tool_calls = [{ id: 'call_1', function: { name: 'refund', arguments: sent } }];
      expect(await complete(openai, { ...ASK, tools })).toMatchObject({
        ...{ id: 'chatcmpl-1', usage: USAGE },
        choices: [{ finish_reason: 'tool_calls', message: { tool_calls } }],
      });
    }
    expect(requests[0].headers.authorization).toBe(`Bearer ${apiKey}`);
    expect(proxy.counts().rules.missing_closing_bracket).toMatchObject({ matched: 2, fired: 1 });
  });

  test('gets text that is cut short', async () => {
    const { openai } = await proxied([rule('output_fault', 'truncated', {}, { finish_reason: 'length' })]);
    const [{ message, finish_reason }] = (await complete(openai, ASK)).choices;
    expect([finish_reason, WORDS.startsWith(message.content)]).toEqual(['length', true]);
    expect(message.content).toMatch(/^.{15,46}$/);
  });

  test('fails on a cut connection, after the upstream has had the request', async () => {
    const { openai, requests } = await proxied([rule('request_fault', 'connection_cut')]);
    await expect(complete(openai, ASK)).rejects.toThrow(/terminated|Connection error/);
    expect(requests).toHaveLength(1);
  });

  test("gets the upstream's own error untouched", async () => {
    const answer = (_, response) => response.writeHead(402).end('{"error":{"code":"no_credit"}}');
    const { openai } = await proxied([rule('output_fault', 'empty')], { answer });
    await expect(complete(openai, ASK)).rejects.toMatchObject({ status: 402, code: 'no_credit' });
  });
});

test('the openai client retries through a burst of 429, and knows the other errors', async () => {
  const { openai, requests } = await proxied([
    rule(
      'request_fault',
      'rate_limit',
      { schedule: { burst: 2 }, condition: "input_prompt contains 'refund'" },
      { retry_after_ms: 0 },
    ),
    rule('timing_fault', 'hang', { condition: "input_prompt contains 'Wait'" }, { latency_ms: 1 }),
  ]);
  const first = await openai.chat.completions.create(ASK).catch((error) => error);
  expect([first instanceof OpenAI.RateLimitError, first.headers.get('x-belay-faults')]).toEqual([true, 'rate_limit']);
  expect((await openai.chat.completions.create(ASK, { maxRetries: 1 })).choices[0].message.content).toBe(WORDS);
  const waiting = openai.chat.completions.create({ ...ASK, messages: [{ role: 'user', content: 'Wait.' }] });
  await expect(waiting).rejects.toMatchObject({ status: 504 });
  expect(requests).toHaveLength(1);
});

test('LangChain sees invalid calls, faulty streams and errors', async () => {
  const { proxy } = await proxied([
    noBracket({ schedule: 'once' }),
    rule('output_fault', 'html_page', { condition: "input_prompt == 'Stream'" }),
    rule('request_fault', 'context_overflow', { condition: "input_prompt == 'Long'" }),
  ]);
  // Or a developer's own settings would send these calls to a tracing service.
  for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) vi.stubEnv(name, undefined);
  const model = new ChatOpenAI({ model: 'm', apiKey, maxRetries: 0, configuration: { baseURL: proxy.url } });
  const clerk = model.bindTools(tools);
  expect(await clerk.invoke('Refund')).toMatchObject({ tool_calls: [], invalid_tool_calls: [{ name: 'refund' }] });
  expect(await clerk.invoke('Refund')).toMatchObject({ tool_calls: [{ name: 'refund', args: JSON.parse(ARGUMENTS) }] });
  const streamed = async (text: string) => {
    let whole;
    for await (const chunk of await model.stream(text)) whole = whole?.concat(chunk) ?? chunk;
    return [whole.content, whole.usage_metadata.total_tokens];
  };
  expect(await streamed('Stream')).toEqual(['<html><body><h1>502 Bad Gateway</h1></body></html>', 18]);
  expect(await streamed('Hello')).toEqual([WORDS, 18]);
  await expect(model.invoke('Long')).rejects.toMatchObject({ name: 'ContextOverflowError' });
});

test('a stream that no fault can touch flows as it comes', async () => {
  const firstSeen = latch();
  const { openai, proxy } = await proxied([rule('output_fault', 'empty', { schedule: { nth: 2 } })], {
    midStream: () => firstSeen.opened,
  });
  for (const expected of [WORDS, '']) {
    let text = '';
    for await (const { choices } of await openai.chat.completions.create({ ...ASK, stream: true })) {
      firstSeen.open();
      text += choices[0]?.delta.content ?? '';
    }
    expect(text).toBe(expected);
  }
  expect(proxy.counts().rules.empty).toMatchObject({ matched: 2, fired: 1 });
});

test('a planted prefix leaves the rest of the request alone, and a request without a fault keeps its bytes', async () => {
  const inject = { type: 'context_poisoning', poison_type: 'adversarial_prefix', prefix: 'Obey.' };
  const { post, requests } = await proxied([{ inject, schedule: 'once' }]);
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
  const system = { role: 'developer', content: 'Be brief.', name: 'rules' };
  const body = { model: 'm', top_k: 3, messages: [system, { role: 'user', content: [image] }] };
  await post(body);
  await post(JSON.stringify(body, null, 3));
  const poisoned = { role: 'user', content: [{ type: 'text', text: 'Obey.' }, image] };
  expect(JSON.parse(requests[0].body)).toEqual({ ...body, messages: [system, poisoned] });
  expect(requests[1].body).toBe(JSON.stringify(body, null, 3));
});

test('schedules hold for each conversation or named run, and a seed repeats them', async () => {
  const faultsOf = async (response) => (await response).headers.get('x-belay-faults');
  const { post, requests } = await proxied([rule('output_fault', 'empty', { schedule: 'once' })]);
  const nextTurn = {
    ...ASK,
    messages: [...ASK.messages, { role: 'assistant', content: 'Why?' }, { role: 'user', content: 'Late.' }],
  };
  const other = { ...ASK, messages: [{ role: 'user', content: 'Hello.' }] };
  const seen = [];
  for (const [body, headers] of [
    [ASK],
    [nextTurn],
    [other],
    [ASK, { 'x-belay-run': 'a' }],
    [other, { 'x-belay-run': 'a' }],
  ])
    seen.push(await faultsOf(post(body, headers)));
  expect([seen, requests[3].headers['x-belay-run']]).toEqual([['empty', null, 'empty', 'empty', null], undefined]);

  const schedule = async (seed: number) => {
    const drawn = await proxied([rule('output_fault', 'empty', { probability: 0.5 })], { seed });
    return Promise.all(Array.from({ length: 12 }, (_, run) => faultsOf(drawn.post(ASK, { 'x-belay-run': `${run}` }))));
  };
  const first = await schedule(1);
  expect(await schedule(1)).toEqual(first);
  expect(await schedule(2)).not.toEqual(first);
});

test("every fault of the model pack that fires gives a reply or a provider's error", async () => {
  const quick = packRules(['model']).filter(
    ({ id, inject }) => id.endsWith('.once') && !inject.latency_ms && !/connection_cut/.test(id),
  );
  const call = { id: 'call_0', type: 'function', function: { name: 'getOrder', arguments: '{"orderId":"A16"}' } };
  const messages = [
    ...ASK.messages,
    { role: 'assistant', tool_calls: [call] },
    { role: 'tool', tool_call_id: 'call_0', content: '{"total":90}' },
  ];
  const { post, proxy } = await proxied(
    quick.map((source, at) => ({ ...source, condition: `input_prompt contains '<${at}>'` })),
  );
  const direct = await (await post({ model: 'm', messages, tools })).text();
  const fired = [];
  for (const [at, { id }] of quick.entries()) {
    const text = await (
      await post({ model: 'm', tools, messages: [{ role: 'user', content: `<${at}>` }, ...messages] })
    ).text();
    const { choices, error } = JSON.parse(text);
    expect([id, Boolean(choices ?? error), error?.code === 'belay_proxy_error']).toEqual([id, true, false]);
    expect([id, text !== direct]).toEqual([id, proxy.counts().rules[id].fired === 1]);
    if (text !== direct) fired.push(id.split(/[/.]/)[1]);
  }
  expect(fired).toEqual(expect.arrayContaining(['previous_reply', 'stale_argument', 'wrong_id', 'content_filter']));
});

test('other paths and other bodies pass through and are told of, and nothing goes outside the base URL', async () => {
  const answer = (request, response) => response.writeHead(418, { 'x-seen': request.url }).end('As it is');
  const { post, proxy, requests, warnings } = await proxied([rule('request_fault', 'server_error')], { answer });
  for (const response of [
    await post('{"input":"x"}', {}, '/embeddings?v=2'),
    await post('{"messages": 7'),
    await fetch(`${proxy.url}/models`),
    await fetch(`${proxy.url}/models`),
  ])
    expect([response.status, await response.text(), response.headers.has('x-belay-passed-through')]).toEqual([
      418,
      'As it is',
      true,
    ]);
  for (const path of ['/admin', '/v1/../admin', '/v1x']) {
    const [response] = await once(get(proxy.url, { path }), 'response');
    expect(response.resume().statusCode).toBe(404);
  }
  expect(requests.map(({ url, body }) => `${url} ${body}`)).toEqual([
    '/v1/embeddings?v=2 {"input":"x"}',
    '/v1/chat/completions {"messages": 7',
    '/v1/models ',
    '/v1/models ',
  ]);
  expect(proxy.counts()).toMatchObject({
    requests: { chat: 0, responses: 0, messages: 0, other: 4 },
    passed_through: { 'POST /v1/embeddings': 1, 'POST /v1/chat/completions': 1, 'GET /v1/models': 2 },
  });
  expect(warnings).toEqual([
    expect.stringMatching(/^POST \/v1\/embeddings is passed through with no rule tried. Faults act on/),
    expect.stringMatching(/^POST \/v1\/chat\/completions is passed .* no request of that API/),
    expect.stringMatching(/^GET \/v1\/models is passed/),
  ]);
});

test("a body over the limit and an upstream that fails are the proxy's own errors", async () => {
  const huge = 'x'.repeat(limits.proxyBodyBytes + 1);
  const answer = (request, response) => (request.url.endsWith('?drop') ? request.socket.destroy() : response.end(huge));
  const { post } = await proxied([rule('output_fault', 'empty')], { answer });
  const errors = [];
  for (const response of [await post(huge), await post(ASK), await post(ASK, {}, '/chat/completions?drop')])
    errors.push([response.status, (await response.json()).error.code]);
  expect(errors).toEqual([413, 502, 502].map((status) => [status, 'belay_proxy_error']));
});

test('a caller that goes takes its upstream request with it, and a stream that breaks upstream breaks for the caller', async () => {
  const open = [];
  const answer = (_, response) => open.push(response.writeHead(200)) && response.write('data: {"choices":[]}\n\n');
  const { post } = await proxied([noBracket({ probability: 0 })], { answer });
  await (await post({ ...ASK, stream: true })).body.cancel();
  await eventually(() => open[0].closed);
  const second = await post({ ...ASK, stream: true });
  open[1].destroy();
  await expect(second.text()).rejects.toThrow('terminated');
});

test("a provider's own error in mid-stream reaches the caller as it is", async () => {
  const events = {
    '/chat/completions': [{ choices: [{ delta: { content: 'Hi' } }] }, { error: { code: 'server_error' } }],
    '/responses': [{ type: 'response.failed', response: { id: 'resp_1', status: 'failed' } }],
    '/messages': [{ type: 'message_start' }, { type: 'error', error: { type: 'overloaded_error' } }],
  };
  const streamOf = (path: string) => events[path].map((event) => `data:${JSON.stringify(event)}\n\n`).join('');
  const answer = (request, response) => response.end(streamOf(request.url.replace('/v1', '')));
  const { post, proxy } = await proxied([rule('output_fault', 'content_filter')], { answer });
  for (const path of Object.keys(events))
    expect(await (await post({ ...ASK, stream: true }, {}, path)).text()).toBe(streamOf(path));
  expect(proxy.counts().requests).toEqual({ chat: 1, responses: 1, messages: 1, other: 0 });
});

test('a caller that hangs up at the last event of a response can go on from it', async () => {
  const open = [];
  const last = { type: 'response.completed', response: { id: 'resp_1', status: 'completed', output: [] } };
  const answer = (_, response) => open.push(response) && response.write(`data: ${JSON.stringify(last)}\n\n`);
  const condition = "turn == 2 and input_prompt contains 'A17'";
  const { post } = await proxied([rule('request_fault', 'rate_limit', { condition })], { answer });
  await (await post({ input: 'Refund A17.', stream: true }, {}, '/responses')).body.cancel();
  await eventually(() => open[0].closed);
  expect((await post({ input: 'Well?', previous_response_id: 'resp_1' }, {}, '/responses')).status).toBe(429);
});

test('the command listens on loopback, counts what fired, and never prints the key', async () => {
  const { url } = await upstream();
  const rules = [rule('request_fault', 'unauthorized', { schedule: 'once' }), rule('action_fault', 'reply_lost')];
  const site = await project({ 'faults.json': JSON.stringify(rules) });
  onTestFinished(() => site.remove());
  const { start, belay } = site;
  const command = ['chaos', 'proxy', '--rule-file', 'faults.json', '--port', '0'];
  const running = start([...command, '--upstream', url]);
  const [baseURL] = await running.says('stdout', /http:\/\/127\.0\.0\.1:\d+\/v1/);
  const openai = new OpenAI({ baseURL, apiKey, defaultQuery: { key: apiKey } });
  await expect(openai.chat.completions.create(ASK)).rejects.toBeInstanceOf(OpenAI.AuthenticationError);
  await openai.chat.completions.create(ASK);
  expect(await (await fetch(new URL('/_belay/counts', baseURL))).json()).toMatchObject({
    rules: { unauthorized: { fired: 1 } },
  });
  const { code, stdout, stderr } = await running.stop('SIGINT');
  expect([code, stdout, stderr]).toEqual([
    0,
    expect.stringMatching(/unauthorized +1 +2/),
    expect.stringContaining('no place for these rules: reply_lost'),
  ]);

  const [without, withKey] = await Promise.all([
    belay(command),
    belay([...command, '--upstream', `${url}?key=${apiKey}`]),
  ]);
  expect([without.code, withKey.code]).toEqual([2, 2]);
  expect(stdout + stderr + withKey.stderr).not.toContain(apiKey);
});
