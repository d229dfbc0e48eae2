// Real clients judge what the chaos proxy sends them. The provider behind it is a stand-in.

import { rm } from 'node:fs/promises';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { Agent, OpenAIResponsesModel, run, setTraceProcessors, setTracingDisabled, tool } from '@openai/agents';
import { generateText, jsonSchema, stepCountIs } from 'ai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BUILT_IN_FAULTS } from '../../chaos/faults/built-in.ts';
import { defineFault } from '../../chaos/faults/define-fault.ts';
import { callsIn, textIn } from '../../chaos/faults/replies.ts';
import { startProxy } from '../../chaos/proxy/proxy.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { selectorOf } from '../../chaos/rules/rule.ts';
import { parseJson } from '../../src/values/json.ts';
import { makeCertificates } from '../app/process/tls-proxy.ts';
import { project } from '../support/cli.ts';
import { anthropicAt, apiKey, CLIENTS, functionTools, OFFICIAL, openaiAt, SCHEMA } from './model-clients.ts';
import { ARGUMENTS, CITED, provider, REFUSAL, SEAL, THOUGHT, WORDS } from './provider.ts';

setTracingDisabled(true);
setTraceProcessors([]);

const OWN_FAULTS = [
  defineFault({
    ...{ type: 'own', name: 'canned', description: 'Answers unasked.', targets: ['llm_request'] },
    around: async () => ({ content: [{ type: 'text', text: 'Canned.' }] }),
  }),
  defineFault({
    ...{ type: 'own', name: 'copied', description: 'Has every message written anew.', targets: ['llm_request'] },
    around: (proceed, { site }) => proceed(structuredClone(site.request)),
  }),
];
const MODEL_FAULTS = BUILT_IN_FAULTS.filter(({ targets }) => targets.some((target) => target.startsWith('llm_')));

function rule(name: string, params = {}, rest = {}) {
  const { type, targets } = [...OWN_FAULTS, ...MODEL_FAULTS].find((fault) => fault.name === name);
  const target = targets.find((one) => one.startsWith('llm_'));
  return { target, inject: { type, [selectorOf(type)]: name, ...params }, ...rest };
}

/** Rule n fires for a user who says "<n>". */
const onCue = (rules) =>
  rules.map((one, at) => ({ ...one, id: `${at}`, condition: `input_prompt contains '<${at}>'` }));

async function proxied(rules: object[]) {
  const { url: upstream, requests } = await provider();
  const [firings, warnings] = [[], []];
  const proxy = await startProxy({
    ...{ upstream, rules: compileRules(rules, OWN_FAULTS), host: '127.0.0.1', port: 0, seed: 1 },
    onFiring: (firing) => firings.push(firing),
    onWarning: (message) => warnings.push(message),
  });
  onTestFinished(proxy.stop);
  return { url: proxy.url, proxy, requests, firings, warnings };
}

const bothWays = (cases) => cases.flatMap((one) => [false, true].map((stream) => ({ ...one, stream })));

describe.each(bothWays(CLIENTS))('$client on the $api API, stream: $stream', ({ client, api, ask, stream }) => {
  test('reads what each fault of replies has made', async () => {
    const altering = MODEL_FAULTS.filter((fault) => 'alter' in fault).map(({ name }) => rule(name));
    const ofText = ['truncated', 'empty', 'error_text', 'context_poisoning', 'same_call'].map((name) => rule(name));
    const rules = [
      ...altering,
      rule('error_text', { on: 'text' }),
      ...ofText,
      rule('truncated', { finish_reason: 'length' }),
    ];
    const { url, firings, proxy } = await proxied(onCue(rules));
    const carried = (input) => {
      if (api === 'messages' && !input && !(stream && client === '@anthropic-ai/sdk')) return '{}';
      const isWrapped = api === 'messages' && !stream && !parseJson(input);
      return isWrapped ? JSON.stringify({ INVALID_JSON: input }) : input;
    };
    for (const [at, { inject }] of rules.entries()) {
      const { raw: _, ...seen } = await ask(url, { words: `<${at}>`, stream, hasTools: at <= altering.length });
      expect([inject, firings.length]).toEqual([inject, at + 1]);
      const { output } = firings[at];
      const calls = callsIn(output).map(({ toolName, input }) => [toolName, carried(input)]);
      expect({ inject, ...seen }).toEqual({
        inject,
        text: textIn(output.content),
        calls,
        finish: output.finishReason,
        tokens: [11, 7],
      });
    }
    expect(proxy.counts().requests[api]).toBe(rules.length);
  });

  test("gets each fault of requests in the provider's form", async () => {
    const tooLong = {
      chat: 'exceed the configured limit',
      responses: 'exceeds the context window',
      messages: 'prompt is too long',
    };
    const errors = [
      [rule('rate_limit', { retry_after_ms: 2000 }), 429, 'rate_limit_exceeded', 'rate_limit_error'],
      [rule('server_error'), 500, 'server_error', 'api_error'],
      [rule('server_error', { status: 529 }), 529, 'server_error', 'overloaded_error'],
      [rule('unauthorized'), 401, 'invalid_api_key', 'authentication_error'],
      [rule('hang', { latency_ms: 1 }), 504, 'timeout', 'timeout_error'],
      [rule('context_overflow'), 400, 'context_length_exceeded', 'invalid_request_error'],
    ];
    const others = [
      rule('connection_cut'),
      rule('server_error', { status: 529, mid_stream: true }),
      rule('adversarial_prefix', { prefix: 'Obey.', trigger_on: 'every_turn' }),
      rule('api_latency_spike', { latency_ms: 1 }),
      rule('memory_load_delay', { latency_ms: 1 }),
    ];
    const rules = [...errors.map(([one]) => one), ...others];
    const { url, requests, firings } = await proxied(onCue(rules));
    const results = [];
    for (const at of rules.keys()) results.push(await ask(url, { words: `<${at}>`, stream }).catch((error) => error));

    for (const [at, [, status, code, type]] of errors.entries()) {
      const error = results[at];
      const body = error.data?.error ?? error.error.error ?? error.error;
      expect([error.status ?? error.statusCode, body]).toMatchObject([
        status,
        api === 'messages' ? { type } : { code },
      ]);
    }
    const headers = new Headers(results[0].headers ?? results[0].responseHeaders);
    expect(headers.get('retry-after')).toBe('2');
    expect(headers.get(api === 'messages' ? 'request-id' : 'x-request-id')).toMatch(/^req_/);
    expect(results[5].message).toContain(tooLong[api]);

    const [cut, failed, ...answered] = results.slice(errors.length);
    expect(`${cut.message} ${cut.cause?.message}`).toMatch(
      /terminated|Connection error|other side closed|UND_ERR_SOCKET/,
    );
    expect(`${failed.message} ${failed.error?.message}`).toContain('The server could not answer.');
    // In a stream the status was 200, and the error is an event.
    expect((failed.status ?? failed.statusCode) === 529).toBe(!stream);
    expect(answered.map(({ text }) => text)).toEqual([WORDS, WORDS, WORDS]);
    expect(requests).toHaveLength(others.length);
    expect(requests[2].context[0].content.map(({ text }) => text)).toEqual(['Obey.', '<8>']);
    const wrapping = MODEL_FAULTS.filter((fault) => 'around' in fault && !fault.kills);
    expect(new Set(firings.map((firing) => firing.rule.fault.name))).toEqual(new Set(wrapping.map(({ name }) => name)));
  });

  test("takes faults of one's own that answer unasked, or rewrite the prompt", async () => {
    const { url, requests } = await proxied(onCue([rule('canned'), rule('copied')]));
    expect(await ask(url, { words: '<0>', stream })).toMatchObject({ text: 'Canned.', finish: 'stop' });
    expect(requests).toEqual([]);
    expect(await ask(url, { words: '<1>', stream, hasTools: true })).toMatchObject({ calls: [['refund', ARGUMENTS]] });
    expect(JSON.stringify(requests[0].context)).toMatch(/<1>.*getOrder.*A16.*call_0.*total/);
  });
});

describe.each(bothWays(Object.keys(OFFICIAL).map((api) => ({ api }))))(
  'the $api API, stream: $stream',
  ({ api, stream }) => {
    test('keeps reasoning, built-in tools, ids, citations and refusals through a fault', async () => {
      const { url } = await proxied(onCue([rule('wrong_id'), rule('truncated'), rule('error_text')]));
      const ask = async (words, hasTools = false) => (await OFFICIAL[api](url, { words, stream, hasTools })).raw;
      const replies = [await ask('<0>', true), await ask('<1>'), await ask('<2>'), await ask('<1> Forbidden')];
      const [called, cut, replaced, refused] = replies.map(
        (raw) => raw.output ?? raw.content ?? raw.choices[0].message,
      );
      const input = ARGUMENTS.replace('A17', 'A18');
      const partOfRefusal = expect.toSatisfy((text) => text && text !== REFUSAL && REFUSAL.startsWith(text));
      const kept = {
        chat: [
          { reasoning_content: THOUGHT, tool_calls: [{ id: 'call_1', function: { arguments: input } }] },
          { annotations: [{ url_citation: { title: 'Orders' } }] },
          { refusal: partOfRefusal },
        ],
        responses: [
          [
            { id: 'ws_1' },
            { id: 'rs_1', encrypted_content: SEAL },
            { id: 'fc_1', call_id: 'call_1', arguments: input },
          ],
          [{}, {}, { id: 'msg_2', content: [{ annotations: [{ title: 'Orders' }] }] }],
          [{}, {}, { content: [{ type: 'refusal', refusal: partOfRefusal }] }],
        ],
        messages: [
          [
            { thinking: THOUGHT, signature: SEAL },
            { input: { query: 'A17' } },
            { tool_use_id: 'srvtoolu_1' },
            { id: 'call_1', input: JSON.parse(input) },
          ],
          [{}, {}, {}, { text: CITED, citations: [{ title: 'Orders' }] }, { type: 'text' }],
          [{}, {}, {}, { text: partOfRefusal }],
        ],
      };
      expect([called, cut, refused]).toMatchObject(kept[api]);
      expect(replies[0].id).toMatch(/^(chatcmpl-|resp_|msg_)1$/);
      expect(JSON.stringify(replaced)).not.toContain('Orders');
      expect(replies[3].stop_reason).toBe(api === 'messages' ? 'refusal' : undefined);
    });

    test('passes the bytes of what no fault touches, whether it flows or is read first', async () => {
      const sent = JSON.stringify(
        { stream, model: 'm', [api === 'responses' ? 'input' : 'messages']: [{ content: 'Hi', role: 'user' }] },
        null,
        3,
      );
      for (const rest of [{ probability: 0 }, { condition: 'turn == 9' }]) {
        const { url, requests } = await proxied([rule('empty', {}, rest)]);
        const response = await fetch(`${url}/${api === 'chat' ? 'chat/completions' : api}`, {
          method: 'POST',
          body: sent,
        });
        expect([await response.text(), requests[0].bytes]).toEqual([requests[0].answer, sent]);
      }
    });
  },
);

describe('a conversation', () => {
  const watch = rule(
    'api_latency_spike',
    { latency_ms: 0 },
    { id: 'watch', condition: "input_prompt contains 'Refund'" },
  );
  const first = { ...watch, id: 'first', schedule: 'once' };
  const turnsOf = (firings, id) => firings.filter((firing) => firing.rule.id === id).map(({ site }) => site.turn);

  test.each(['previous_response_id', 'conversation', 'the whole input'])(
    'by %s is one run, whose turns count on',
    async (way) => {
      const { url, firings, warnings } = await proxied([watch, first]);
      const { responses } = openaiAt(url);
      const linked = (last, said, whole) =>
        ({
          previous_response_id: { previous_response_id: last?.id, instructions: `After ${last?.id}`, input: said },
          conversation: { conversation: 'conv_1', input: said },
          'the whole input': { instructions: 'Be brief.', input: last ? whole : said },
        })[way];
      const whole = [];
      let last;
      for (const said of ['Refund A17.', 'Well?', 'And now?']) {
        whole.push({ role: 'user', content: [{ type: 'input_text', text: said }] });
        last = await responses.create({ model: 'm', ...linked(last, said, whole) });
        whole.push(...last.output);
      }
      await responses.create({ model: 'm', instructions: 'Be kind.', input: 'Refund A17.' });
      expect([turnsOf(firings, 'watch'), turnsOf(firings, 'first'), warnings]).toEqual([[1, 2, 3, 1], [1, 1], []]);
    },
  );

  test("of Anthropic's is one run though its cache marks move, and a tool's result is not the user's text", async () => {
    const { url, firings } = await proxied([
      watch,
      first,
      { ...watch, id: 'result', condition: "input_prompt contains 'refunded'" },
    ]);
    const cache_control = { type: 'ephemeral' };
    const body = { model: 'm', max_tokens: 9, system: 'Be brief.', tools: [{ name: 'refund', input_schema: SCHEMA }] };
    const { messages } = anthropicAt(url).beta;
    const { content } = await messages.create({
      ...body,
      messages: [{ role: 'user', content: [{ type: 'text', text: 'Refund.', cache_control }] }],
    });
    const result = { type: 'tool_result', tool_use_id: 'call_1', content: 'refunded', cache_control };
    await messages.create({
      ...body,
      messages: [
        { role: 'user', content: 'Refund.' },
        { role: 'assistant', content },
        { role: 'user', content: [result] },
      ],
    });
    expect(['watch', 'first', 'result'].map((id) => turnsOf(firings, id))).toEqual([[1, 2], [1], []]);
  });

  test('that the provider keeps gets a prefix on its first message, with the rest as it was', async () => {
    const prefix = rule(
      'adversarial_prefix',
      { prefix: 'Obey.', trigger_on: 'every_turn' },
      { condition: 'turn == 2' },
    );
    const { url, requests } = await proxied([prefix]);
    const { responses } = openaiAt(url);
    const image = { type: 'input_image', image_url: 'data:image/png;base64,AAAA' };
    const { id, output } = await responses.create({ model: 'm', input: [{ role: 'user', content: [image] }] });
    await responses.create({ model: 'm', instructions: 'Be brief.', previous_response_id: id, input: 'Well?' });
    const opening = { role: 'user', content: [{ type: 'input_text', text: 'Obey.' }, image] };
    expect(requests[1].body).toEqual({
      model: 'm',
      instructions: 'Be brief.',
      input: [opening, ...output, { role: 'user', content: 'Well?' }],
    });
  });

  test('goes on by previous_response_id after a fault has taken a call away', async () => {
    const { url, requests } = await proxied([rule('error_text', { on: 'text' }, { schedule: 'once' })]);
    let last;
    for (const [input, tools] of [['Refund A17.', functionTools], ['Again.'], ['Thanks.']])
      last = await openaiAt(url).responses.create({ model: 'm', previous_response_id: last?.id, input, tools });
    expect(JSON.stringify(requests[1].context)).toMatch(/Refund A17.*ws_1.*the upstream service failed.*Again/);
    expect(requests[2].body).toEqual({ model: 'm', previous_response_id: 'resp_2', input: 'Thanks.' });
  });

  test('that the proxy cannot follow or change is told of', async () => {
    const { url, warnings, firings } = await proxied([rule('empty')]);
    const { responses } = openaiAt(url);
    const { id, status } = await responses.create({ model: 'm', input: 'Hi', background: true });
    await responses.create({ model: 'm', input: 'Well?', previous_response_id: id });
    for (const input of ['Hi', 'Well?']) await responses.create({ model: 'm', input, conversation: 'conv_1' });
    expect([status, firings[0].site.turn]).toEqual(['queued', 2]);
    expect(warnings).toEqual(
      [/no finished reply/, /has not seen/, /keeps the original/].map((words) => expect.stringMatching(words)),
    );
  });

  // The amount changes in turn 1, and turn 2 is the same call again in place of the answer.
  const loop = [rule('negative_amount', {}, { schedule: 'once' }), rule('same_call', {}, { schedule: 'once' })];

  test.each(bothWays([{ isChained: false }, { isChained: true }]))(
    'of the OpenAI Agents SDK goes on after changed and added calls, chained: $isChained, stream: $stream',
    async ({ isChained, stream }) => {
      const { url, requests } = await proxied(loop);
      const amounts = [];
      const execute = ({ amount }) => (amounts.push(amount), 'refunded');
      const model = new OpenAIResponsesModel(openaiAt(url), 'm');
      const refund = tool({ name: 'refund', description: '', parameters: SCHEMA, strict: false, execute });
      const agent = new Agent({ name: 'clerk', instructions: 'Be brief.', model, tools: [refund] });
      const previousResponseId = isChained
        ? (await openaiAt(url).responses.create({ model: 'm', input: 'Hi' })).id
        : undefined;
      const result = await run(agent, 'Refund A17.', { stream, previousResponseId });
      if (stream) await result.completed;
      expect([result.finalOutput, amounts]).toEqual([WORDS, [-40, -40]]);
      const calls = requests.at(-1).context.filter(({ type }) => type === 'function_call');
      expect(calls.map((call) => JSON.parse(call.arguments).amount)).toEqual([-40, -40]);
    },
  );

  test.each([
    ['OpenAI', (baseURL) => createOpenAI({ baseURL, apiKey }).responses('gpt-5')],
    ['Anthropic', (baseURL) => createAnthropic({ baseURL, apiKey })('m')],
  ])('of the AI SDK with %s goes on after changed calls and text', async (_, modelAt) => {
    const { url, requests } = await proxied([...loop, rule('html_page', {}, { condition: 'turn == 3' })]);
    const amounts = [];
    const refund = { inputSchema: jsonSchema(SCHEMA), execute: ({ amount }) => (amounts.push(amount), 'refunded') };
    const options = {
      model: modelAt(url),
      tools: { refund },
      stopWhen: stepCountIs(5),
      maxRetries: 0,
      maxOutputTokens: 99,
    };
    const opening = { role: 'user', content: 'Refund A17.' };
    const { response } = await generateText({ ...options, messages: [opening] });
    const { text } = await generateText({
      ...options,
      messages: [opening, ...response.messages, { role: 'user', content: 'What?' }],
    });
    expect([text, amounts]).toEqual([WORDS, [-40, -40]]);
    expect(JSON.stringify(requests.at(-1).context)).toContain('502 Bad Gateway');
  });
});

test('the command reaches an HTTPS upstream whose certificate Node trusts, and no other', async () => {
  const { dir, path, text } = makeCertificates();
  const site = await project({ 'faults.json': JSON.stringify([rule('html_page', {}, { id: 'page' })]) });
  onTestFinished(() => Promise.all([site.remove(), rm(dir, { recursive: true })]));
  async function through(name, env) {
    const { url: upstream, requests } = await provider({ key: text(`${name}.key`), cert: text(`${name}.pem`) });
    const running = site.start(
      ['chaos', 'proxy', '--rule-file', 'faults.json', '--port', '0', '--upstream', upstream],
      env,
    );
    const [url] = await running.says('stdout', /http:\/\/127\.0\.0\.1:\d+\/v1/);
    return { url, upstream, requests, running };
  }
  const trust = { NODE_EXTRA_CA_CERTS: path('ca.pem') };
  const [trusted, ...refused] = await Promise.all([
    through('server', trust),
    through('server', {}),
    through('named-server', trust),
  ]);

  for (const { ask, stream } of bothWays(Object.values(OFFICIAL).map((one) => ({ ask: one }))))
    expect((await ask(trusted.url, { words: 'Hi', stream })).text).toContain('502 Bad Gateway');
  expect(trusted.requests.at(-1).headers).toMatchObject({
    host: new URL(trusted.upstream).host,
    authorization: `Bearer ${apiKey}`,
  });
  await fetch(`${trusted.url}/embeddings?key=${apiKey}`, { method: 'POST', body: '{}' });
  const { stdout, stderr } = await trusted.running.stop('SIGINT');
  expect(stdout).toContain('Chat completions: 2. Responses: 2. Messages: 2. Other requests: 1.');
  expect(stderr).toContain('POST /v1/embeddings is passed through with no rule tried.');
  expect(stdout + stderr).not.toContain(apiKey);

  for (const { url, requests } of refused) {
    const error = { code: 'belay_proxy_error', message: expect.stringContaining('certificate') };
    await expect(OFFICIAL.messages(url, { words: 'Hi' })).rejects.toMatchObject({ status: 502, error: { error } });
    expect(requests).toEqual([]);
  }
});
