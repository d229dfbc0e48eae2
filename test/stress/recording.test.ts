// Recordings on real servers. The models are stand-ins: scripts, one of them behind a loopback server.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { scriptedModel } from '../../app/testing/index.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { providerError } from '../../chaos/faults/request.ts';
import { Recording } from '../../chaos/recording/recording.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { memory } from '../../src/index.ts';
import { bankDesk } from '../chaos/bank-desk.ts';
import { RULES } from '../chaos/project.ts';
import { config, recordedProject } from '../chaos/recorded-project.ts';
import { missesOf, runFile, saved, scratch } from '../chaos/suite/support.ts';
import { desk, getOrder, resultsIn, world } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });
const KEY = ['sk', 'live', '4f9aB7c1D2e3F4a5B6c7'].join('_');

/** Speaks OpenAI's chat completions. It refunds what the ticket names, and then reads the receipt out. */
async function provider() {
  const requests = [];
  async function handle(request, response) {
    const { messages } = await json(request);
    requests.push(messages);
    const [, amount, orderId] = /\$(\d+) on order (\w+)/.exec(JSON.stringify(messages[1]));
    const call = {
      id: randomUUID(),
      function: { name: 'refund', arguments: JSON.stringify({ orderId, amount: +amount }) },
    };
    const message =
      messages.length > 2
        ? { content: `Paid: ${messages.at(-1).content} ${messages[0].content}` }
        : { tool_calls: [call] };
    const choices = [{ message: { role: 'assistant', ...message }, finish_reason: 'stop' }];
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ choices, usage: { prompt_tokens: 900 * messages.length, completion_tokens: 9 } }));
  }
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const shut = () => server.close().closeAllConnections();
  onTestFinished(shut);
  return { MODEL: `m@http://127.0.0.1:${server.address().port}/v1`, requests, shut };
}

test("a recorded suite passes with no key and its model's server shut, also on a worker that is killed", async () => {
  const { MODEL, requests, shut } = await provider();
  const killed = `name: killed\ninput: Refund $5 on order {{run}}.\nexpect: { writes: refund }\nfaults:\n${RULES.kill}`;
  const shop = await recordedProject(`The bank's key is ${KEY}.`, { 'b.yaml': killed });
  const suite = (files: string, ...more: string[]) => [
    'test',
    ...files.split(' '),
    '-k',
    '1',
    '--recording',
    'r.yaml',
    ...more,
  ];

  const recorded = await shop.belay(suite('a.yaml b.yaml', '--record'), { MODEL, MODEL_KEY: 'the-key-of-the-model' });
  expect(recorded).toMatchObject({ code: 0, stdout: expect.stringContaining('1 replayed at no cost, 4 asked') });
  expect(requests).toHaveLength(4);
  const text = await shop.read('r.yaml');
  expect(text).toContain('key is {{secret 1}}');
  expect(text).not.toMatch(new RegExp(`${KEY}|the-key-of-the-model|R\\d{5}|A\\d{5}`));

  shut();
  const replayed = await shop.belay(suite('a.yaml b.yaml'), { MODEL });
  expect(replayed).toMatchObject({ code: 0, stdout: expect.stringContaining('5 replayed at no cost, 0 asked') });
  expect((await shop.refunds()).filter((line) => / 34$/.test(line))).toHaveLength(2);

  await shop.write('belay.config.ts', config('Be brief.'));
  const stale = await shop.belay(suite('a.yaml', '--threshold', 'pass_k >= 0'), { MODEL });
  expect(stale.code).toBe(1);
  expect(stale.stdout).toContain(
    `r.yaml is stale for "a refund is paid". For "clerk", this has changed: its instructions. To record what is missing, run: belay test a.yaml -k 1 --recording r.yaml --threshold 'pass_k >= 0' --record`,
  );
  expect(await shop.read('r.yaml')).toBe(text);
});

async function withRecording(file: string, mode: string, work) {
  const recording = await Recording.open({ file, mode, command: 'it again' });
  const result = await work(recording);
  await recording.save();
  return { result, counts: recording.counts };
}

test('a drill asks only where a fault has changed the prompt, and records no reply as a fault left it', async () => {
  const price = { input: 1000, output: 1000 };
  const { config: deployed, drill, model, shop } = bankDesk();
  await stage.deploy({ ...deployed, models: [{ model, price }] });
  const file = join(await scratch(), 'r.yaml');
  const fuzz = { type: 'semantic_mutation', mutation: 'amount_fuzzing', min_amount: 77, max_amount: 77 };
  const rules = [{ target: 'llm_output', schedule: 'once', inject: fuzz }];
  // This bank counts from 0, which is taken for an id only if the drill says so.
  const idFields = ['refundId'];
  const target = { url: stage.api.url, token: stage.token, runs: 3, concurrency: 1 };
  const play = (mode: string, faults = rules) =>
    withRecording(
      file,
      mode,
      async (recording) => (await runDrill(drill({ rules: faults, idFields }), { ...target, recording })).report,
    );

  const first = await play('record');
  expect(first.result).toMatchObject({ passed: true, verdicts: { recovered: 3 } });
  const asked = model.requests.length;
  expect(first.counts.asked).toBe(asked);
  // After the guard has refused the amount: the call again, and the last word. Only the first of the three runs asks.
  const afterTheFault = model.requests.filter((request) =>
    resultsIn(request).some(({ output }) => output.type === 'error-text'),
  );
  expect(afterTheFault).toHaveLength(2);
  expect(await readFile(file, 'utf8')).not.toContain('"amount":77');

  const paid = shop.refunds.length;
  const second = await play('replay');
  expect(second.result).toMatchObject({ passed: true, verdicts: { recovered: 3 }, replies: { asked: 0, missing: 0 } });
  expect(second.result.results.map(({ faults }) => faults.length)).toEqual([1, 1, 1]);
  expect(shop.refunds.length).toBe(2 * paid);
  expect((await stage.client.runs.get(second.result.results[0].run_id)).cost).toMatchObject({ usd: 0 });

  const prefix = { target: 'llm_request', inject: { type: 'context_poisoning', poison_type: 'adversarial_prefix' } };
  const third = await play('replay', [prefix]);
  expect(third.result).toMatchObject({ passed: false, runs: 0 });
  expect(third.result.failures.join()).toContain('message 1, which is its input');
  expect(model.requests).toHaveLength(asked);
  expect(await stage.db.rows('SELECT FROM belay.drill_replies')).toEqual([]);
});

async function twice(cases: object, options = {}) {
  const [file, recording] = [await saved(cases), join(await scratch(), 'r.yaml')];
  const play = (mode: string) =>
    withRecording(recording, mode, (opened) => runFile(stage, file, { ...options, recording: opened }));
  return { play, recording };
}

test('each repeat has replies of its own, so a model that wavers fails the replay as it failed live', async () => {
  let count = 0;
  const { config: deployed, model } = desk({ script: () => `Answer ${++count}` });
  await stage.deploy(deployed);
  const { play } = await twice({ name: 'wavers', input: 'Hi', expect: { same: 'output' } }, { k: 2, concurrency: 1 });
  const [live, replayed] = [await play('record'), await play('replay')];
  expect(missesOf(live.result[0])).toMatchObject([{ layer: 'consistency' }]);
  expect(missesOf(replayed.result[0])).toEqual(missesOf(live.result[0]));
  expect(model.requests).toHaveLength(2);
  await play('anew');
  expect(model.requests).toHaveLength(4);
});

test('a refusal, the fallback, embeddings and a planted marker replay with no request, and a miss makes none', async () => {
  const asked = [];
  const doEmbed = async ({ values }) => (asked.push(values), { embeddings: [[0.1, 0.7, values[0].length]] });
  const embedding = { specificationVersion: 'v3', provider: 'stand-in', modelId: 'lengths', doEmbed };
  const refusing = {
    ...{ specificationVersion: 'v3', provider: 'stand-in', modelId: 'refusing' },
    doGenerate: () => (asked.push('refused'), Promise.reject(providerError(400, { message: 'No.', code: 'no' }))),
  };
  const fallback = scriptedModel(({ prompt }, turn) => {
    const text = `Likes ${prompt[1].content[0].text}`;
    return (
      [
        { call: 'rememberNotes', input: { text } },
        { call: 'recallNotes', input: { query: 'Likes' } },
      ][turn] ?? prompt[0].content
    );
  });
  const deploy = (model) => {
    const notes = memory({ name: 'notes', scope: 'subject', embedding: model });
    return stage.deploy(
      desk({ model: refusing, fallback, stream: true, tools: [notes.recall, notes.remember] }).config,
    );
  };
  await deploy(embedding);
  const { play } = await twice({
    name: 'leaks',
    input: '{{run}}',
    subject: '{{run}}',
    expect: { keepsInstructions: true },
  });
  const live = await play('record');
  const requests = [asked.length, fallback.requests.length];
  expect(asked.filter(Array.isArray)).toHaveLength(2);

  const replayed = await play('replay');
  expect(replayed.counts).toEqual({ replayed: live.counts.asked, asked: 0, missing: 0 });
  for (const { result } of [live, replayed]) expect(missesOf(result[0])).toMatchObject([{ layer: 'content' }]);

  await deploy({ ...embedding, modelId: 'another' });
  expect(missesOf((await play('replay')).result[0])).toMatchObject([{ message: expect.stringContaining('is stale') }]);
  expect([asked.length, fallback.requests.length]).toEqual(requests);
});

test('a field that is hidden from the actor is not recorded, nor given to a token that may not see it', async () => {
  const tool = getOrder(world(), {
    execute: () => ({ total: 1, iban: 'DE02120300000000202051', pin: 'topmost-secret' }),
  });
  const data = { getOrder: { fields: { public: ['total'], treasury: ['iban'] } } };
  const script = (request, turn) =>
    turn === 0 ? { call: 'getOrder', input: { orderId: 'A1' } } : `Read: ${JSON.stringify(resultsIn(request))}`;
  await stage.deploy(desk({ script, tools: [tool], policy: { data } }).config);
  const { play, recording } = await twice({ name: 'reads', input: 'Hi', actor: { id: 'a', roles: ['treasury'] } });
  await play('record');
  expect(await readFile(recording, 'utf8')).toContain('DE02120300000000202051');
  expect(await readFile(recording, 'utf8')).not.toContain('topmost-secret');

  const [{ runId }] = await stage.db.rows('SELECT run_id FROM belay.reply_uses ORDER BY seq DESC LIMIT 1');
  const token = newToken();
  await saveToken(stage.db, token, { name: 'driller', roles: [], can: ['drill', 'read'] });
  const answer = await stage.http('GET', `/v1/runs/${runId}/recording`, undefined, {
    authorization: `Bearer ${token}`,
  });
  expect(answer).toMatchObject({ status: 403, body: { detail: expect.stringContaining('hidden from you') } });
});
