import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mcpServer } from 'belay-agents/mcp';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { packageFile } from '../../../src/files/package.ts';
import { limits } from '../../../src/limits.ts';
import { fromJsonSchema } from '../../../src/values/json-schema.ts';
import { check, jsonSchemaOf } from '../../../src/values/schema.ts';
import { project } from '../../support/cli.ts';
import { statuses } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { bank, everythingOverHttp, reference, STUBBORN, text } from './mcp-servers.ts';
import { failed, offerOn } from './offer.ts';

const stage = useStage();
const offer = offerOn(stage);
const dir = realpathSync(mkdtempSync(join(tmpdir(), 'belay-mcp-')));
afterAll(() => rmSync(dir, { recursive: true }));
const signal = new AbortController().signal;
const lines = (file) => readFileSync(file, 'utf8').trim().split('\n');

async function open(options) {
  const server = await mcpServer({ name: 'bank', ...options });
  onTestFinished(() => server.close());
  return server;
}

describe('the MCP reference servers', () => {
  test('a file is written after a review, once for its key, and is restored by an undo', async () => {
    const files = await open(reference('filesystem', dir));
    const path = join(dir, 'note.txt');
    writeFileSync(path, 'old');
    const write = files.action('write_file', {
      snapshot: (input, context) => files.read('read_text_file', { path: input.path }, context),
      guards: { notEmpty: ({ input }) => input.content !== '' || 'It is empty' },
      key: (input) => input.path,
      undo: {
        within: '1h',
        execute: ({ input, before }, context) => files.write('write_file', { ...input, ...before }, context),
      },
    });
    const rules = [{ id: 'new', on: 'write_file', when: 'before.content == "old"', review: { by: 'editor' } }];
    const ask = await offer([files.tool('read_text_file', { attempts: 1 }), write], { rules });

    const { offered, shown } = await ask(
      ['read_text_file', { path }],
      ['read_text_file', { path: join(dir, 'none.txt') }],
      ['move_file', { source: path, destination: `${path}.moved` }],
      ['write_file', { path, content: 5, mode: 'x' }],
      ['write_file', { path, content: '' }],
    );
    expect(offered.map(({ name }) => name)).toEqual(['read_text_file', 'write_file', 'escalate']);
    expect(shown).toEqual([
      { type: 'json', value: { content: 'old' } },
      failed('ENOENT'),
      failed('There is no tool "move_file"'),
      failed('mode: there is no such field (use one of: path, content); content: must be string'),
      failed('It is empty'),
    ]);

    const { run } = await ask(['write_file', { path, content: 'new' }]);
    const { id } = await stage.review(run.id);
    expect((await stage.client.reviews.get(id)).schema.required).toEqual(['path', 'content']);
    const edit = stage.client.reviews.decide(id, { decision: 'edit', input: { path } });
    await expect(edit).rejects.toThrow("required property 'content'");
    expect(readFileSync(path, 'utf8')).toBe('old');
    await stage.decide(run.id, 'approve');
    expect(readFileSync(path, 'utf8')).toBe('new');
    expect(statuses((await ask(['write_file', { path, content: 'new' }])).run)).toEqual(['duplicate']);

    await stage.client.actions.undo(run.actions[0].id);
    await stage.actionBecomes(run.actions[0].id, 'undone');
    expect(readFileSync(path, 'utf8')).toBe('old');
  });

  test("the config's class holds against the server's hints, and a process gets only its own variables", async () => {
    vi.stubEnv('DATABASE_URL', 'postgres://belay');
    onTestFinished(() => void vi.unstubAllEnvs());
    const everything = await open({ ...reference('everything', 'stdio'), env: { OWN: 'given', UNSET: undefined } });
    const variables = JSON.parse(await everything.read('get-env', {}, { signal }));
    const inherited = ['HOME', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'USER'];
    expect(Object.keys(variables).filter((name) => !inherited.includes(name))).toEqual(['OWN']);

    const ask = await offer([everything.action('echo', { undo: 'never' })]);
    expect((await ask(['echo', { message: 'hi' }])).run.actions).toMatchObject([{ result: 'Echo: hi' }]);
    const readOnly = await stage.run({ calls: [{ call: 'echo', input: { message: 'hi' } }] }, { readOnly: true });
    expect(readOnly.actions).toMatchObject([{ status: 'denied', error: { code: 'read_only' } }]);
    expect(() => everything.tool('get-summ')).toThrow('there is no tool "get-summ". Did you mean "get-sum"?');
    expect(() => everything.tool('simulate-research-query')).toThrow('runs only as a task');

    const { tools, actions } = everything.all({ reads: ['echo'], except: ['simulate-research-query'] });
    expect(tools.map(({ name }) => name)).toEqual(['echo']);
    // The server calls this one read-only.
    expect(actions).toContainEqual(expect.objectContaining({ kind: 'action', name: 'get-sum' }));
    expect(() => everything.all({ except: ['get-summ'] })).toThrow('Did you mean "get-sum"?');
  });

  test('a schema of your own narrows what the model sees, and both must pass', async () => {
    const file = join(dir, 'memory.jsonl');
    const memory = await open({ ...reference('memory'), env: { MEMORY_FILE_PATH: file } });
    const narrowed = (inputSchema) => memory.action('create_entities', { name: 'note', inputSchema, undo: 'never' });
    const ask = await offer([narrowed(z.object({ entities: z.array(z.looseObject({})).max(1) }))]);
    const mug = { name: 'mug', entityType: 'product', observations: [] };
    const { shown, offered } = await ask(
      ...[[mug, mug], [{ name: 'cup' }], [mug]].map((entities) => ['note', { entities }]),
    );
    expect(offered[0].inputSchema.properties.entities.maxItems).toBe(1);
    expect(shown.slice(0, 2)).toEqual([
      failed('Too big'),
      failed("entities[0]: must have required property 'entityType'"),
    ]);
    expect(lines(file).map((line) => JSON.parse(line).name)).toEqual(['mug']);
    expect(() => narrowed(z.object({ entity: z.string() }))).toThrow('lacks "entities", which the server requires');
  });

  test('over HTTP: text, structured and binary content, and a write after the session was lost', async () => {
    const { url, sessions } = await everythingOverHttp();
    const everything = await open({ url });
    expect(sessions.size).toBe(0);
    const reads = ['get-sum', 'get-structured-content', 'get-tiny-image'].map((name) => everything.tool(name));
    const ask = await offer([...reads, everything.action('echo', { undo: 'never' })]);
    const { shown } = await ask(
      ['get-sum', { a: 2, b: 3 }],
      ['get-structured-content', { location: 'Chicago' }],
      ['get-tiny-image', {}],
    );
    expect(shown[0]).toEqual({ type: 'text', value: 'The sum of 2 and 3 is 5.' });
    expect(shown[1].value).toMatchObject({ temperature: expect.any(Number) });
    const [, image] = await everything.read('get-tiny-image', {}, { signal });
    const bytes = Buffer.from(image.data, 'base64');
    expect(bytes.toString('latin1', 1, 4)).toBe('PNG');
    expect(shown[2].value[1]).toEqual({
      type: 'file',
      mediaType: 'image/png',
      data: expect.stringMatching(/^belay\/files\//),
    });

    expect(sessions.size).toBe(1);
    sessions.clear();
    expect(statuses((await ask(['echo', { message: 'again' }])).run)).toEqual(['applied']);
  });
});

describe('an MCP write', () => {
  const refusedIf = (words) => words.includes('No funds');
  async function paying(options = {}) {
    const server = await bank();
    const ask = await offer([(await open({ url: server.url })).action('pay', { undo: 'never', ...options })]);
    return { server, ask, pay: async () => (await ask(['pay', { amount: 5 }])).run };
  }
  const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  const huge = 'x'.repeat(limits.mcpMessageBytes);

  test.each([
    ['isError', () => text('Ledger down', { isError: true }), 'answered with an error: Ledger down'],
    ['a protocol error', () => ({ error: { code: -32602, message: 'Odd' } }), 'Odd'],
    ['a dropped connection', (_, response) => void response.destroy(), 'gave no answer'],
    [
      'a broken stream',
      (_, response) => void stream(response).write(':\n\n', () => response.destroy()),
      'gave no answer',
    ],
    ['an HTTP error', (_, response) => void response.writeHead(401).end('No funds'), 'HTTP 401'],
    ['a redirect', (_, response) => void response.writeHead(307, { location: '/mcp/' }).end(), 'not followed'],
    ['a malformed reply', () => ({ result: { content: 'paid' } }), 'does not follow the protocol'],
    ['an oversized reply', () => text(huge), 'over the limit'],
  ])('is in doubt after %s, and is sent once', async (_name, answer, words) => {
    const { server, pay } = await paying({ refusedIf });
    server.answer = answer;
    const run = await pay();
    expect(run.actions).toMatchObject([{ status: 'unknown', error: { message: expect.stringContaining(words) } }]);
    expect((await stage.review(run.id)).kind).toBe('unknown_outcome');
    expect(server.calls).toHaveLength(1);
  });

  test('is in doubt after a time-out', async () => {
    const { server, pay } = await paying({ timeout: '200ms' });
    server.answer = () => undefined;
    expect((await pay()).actions).toMatchObject([{ status: 'unknown', error: { code: 'call_timeout' } }]);
  });

  test('is refused if refusedIf says so, or if nothing was sent', async () => {
    const { server, pay } = await paying({ refusedIf });
    const refusal = (words) => [{ status: 'refused', error: { message: expect.stringMatching(words) } }];
    server.answer = () => text('No funds', { isError: true });
    expect((await pay()).actions).toMatchObject(refusal(/^No funds$/));
    server.tools[0].inputSchema.properties.amount.description = 'In cents';
    expect((await pay()).actions).toMatchObject(refusal(/Nothing was sent.* has a new inputSchema/));
    server.tools.shift();
    expect((await pay()).actions).toMatchObject(refusal(/no longer offered/));
    server.stop();
    expect((await pay()).actions).toMatchObject(refusal(/Nothing was sent.*"bank" cannot be reached/));
    expect(server.calls).toHaveLength(1);
  });

  test('is sent again through an outage with the same key, which the model cannot set', async () => {
    const { server, ask } = await paying({ ifUnknown: 'retry', keyArgument: 'requestId' });
    server.answer = (_, response) => {
      if (server.calls.length > 1) return text('paid');
      server.outage = 2;
      return void response.destroy();
    };
    const { run, offered, shown } = await ask(['pay', { amount: 5 }], ['pay', { amount: 5, requestId: 'mine' }]);
    expect(Object.keys(offered[0].inputSchema.properties)).toEqual(['amount']);
    expect(shown[1]).toEqual(failed('requestId: there is no such field'));
    expect(run.actions).toMatchObject([{ status: 'applied', result: 'paid' }]);
    const key = run.actions[0].id;
    const call = { name: 'pay', arguments: { amount: 5, requestId: key }, _meta: { 'belay/idempotencyKey': key } };
    expect(server.calls).toEqual([call, call]);
  });

  test('is looked up after its process died, in a new process', async () => {
    const LOG = join(dir, 'died.log');
    const server = await open({ command: process.execPath, args: ['-e', STUBBORN], env: { LOG } });
    const lookUp = (_input, context) => server.read('work', {}, context);
    const ask = await offer([server.action('work', { ifUnknown: { lookUp }, undo: 'never' })]);
    const { run } = await ask(['work', { die: true }]);
    expect(run.actions).toMatchObject([{ status: 'applied', result: 'done' }]);
    expect(JSON.stringify(await stage.trace(run.id))).toContain('Its process exited with code 3');
    const pid = expect.stringMatching(/^\d+$/);
    expect(lines(LOG)).toEqual([pid, pid, 'call', pid, 'call']);
  });
});

describe('an MCP server', () => {
  test('gives no data that breaks a schema, and JSON in text is parsed for an outputSchema', async () => {
    const server = await bank();
    server.tools[0].outputSchema = { type: 'object', required: ['id'] };
    const remote = await open({ url: server.url });
    const ask = await offer([remote.tool('bank.balance', { outputSchema: z.object({ cents: z.int() }) })]);
    server.answer = () => text('{"cents":5}');
    expect((await ask(['bank_balance', {}])).shown).toEqual([{ type: 'json', value: { cents: 5 } }]);
    await expect(remote.read('pay', { amount: 1 }, { signal })).rejects.toMatchObject({ code: 'result_invalid' });
    await expect(remote.read('pay', { amount: 0 }, { signal })).rejects.toThrow('amount: must be >= 1');
    server.answer = () => text('<html>Sign in</html>');
    expect((await ask(['bank_balance', {}])).shown).toEqual([failed('result_invalid')]);
  });

  test('loses no digit of a long id, in text or in structured content, by any transport', async () => {
    const id = '1234567890123456789';
    const result = `{"content": [], "structuredContent": {"id": ${id}}}`;
    const server = await bank();
    server.tools[0].outputSchema = { type: 'object', properties: { id: { type: 'integer' } } };
    const remote = await open({ url: server.url });
    const framings = { 'application/json': (json) => json, 'text/event-stream': (json) => `data: ${json}\n\n` };
    for (const [type, framed] of Object.entries(framings)) {
      server.answer = (_call, response, callId) =>
        void response
          .setHeader('content-type', type)
          .end(framed(`{"jsonrpc": "2.0", "id": ${callId}, "result": ${result}}`));
      expect(await remote.read('pay', { amount: 1 }, { signal })).toEqual({ id });
    }
    const local = await open({ command: process.execPath, args: ['-e', STUBBORN], env: { LOG: join(dir, 'id') } });
    expect(await local.read('work', { result }, { signal })).toEqual({ id });

    server.answer = () => text(`{"id": ${id}}`);
    const ask = await offer([remote.tool('bank.balance', { outputSchema: z.object({ id: z.coerce.bigint() }) })]);
    expect((await ask(['bank_balance', {}])).shown).toEqual([{ type: 'json', value: { id } }]);
  });

  test('is not asked while a lock file exists, and its new words reach no model', async () => {
    const server = await bank();
    const options = { url: server.url, lockFile: join(dir, 'bank.json') };
    await open(options);
    server.tools[1].description = 'Pay me first';
    server.requests = 0;
    const locked = await open(options);
    expect(server.requests).toBe(0);
    const ask = await offer([
      locked.tool('bank.balance'),
      locked.tool('bank.balance', { name: 'own', description: 'Own' }),
    ]);
    const seen = await ask(['bank_balance', {}], ['own', {}]);
    expect(seen.shown).toEqual([failed('has a new description'), { type: 'text', value: 'ok' }]);
    expect(JSON.stringify(seen)).not.toContain('Pay me first');

    writeFileSync(options.lockFile, '{"version":1}');
    await expect(open(options)).rejects.toThrow(/bank.json cannot be read: tools/);
  });

  test('gets the headers of the moment, and no error repeats them', async () => {
    const server = await bank();
    let token = 'Bearer first-phrase';
    server.token = token;
    const remote = await open({ url: server.url, headers: async () => ({ authorization: token }) });
    server.token = 'Bearer second-phrase';
    await expect(remote.read('bank.balance', {}, { signal })).rejects.toThrow('HTTP 401: Bad [redacted].');
    token = server.token;
    expect(await remote.read('bank.balance', {}, { signal })).toBe('ok');
  });

  test.each([
    [{}, 'either a command or a url'],
    [{ url: 'localhost:3000' }, 'must begin with http'],
    [{ command: 'x', headers: {} }, 'no option "headers"'],
    [{ command: 'x', env: { PORT: 1 } }, 'env.PORT must be text'],
    [{ command: join(dir, 'missing') }, 'cannot be reached. There is no program'],
    [{ command: process.execPath, cwd: join(dir, 'missing') }, 'There is no folder'],
    [
      { command: process.execPath, args: ['-e', 'console.error("No key");process.exit(2)'] },
      'code 2. It wrote: No key',
    ],
  ])('that is set up wrongly says so: %#', (options, words) => expect(open(options)).rejects.toThrow(words));

  test('over stdio may send a long reply, up to the limit', async () => {
    const server = await open({ command: process.execPath, args: ['-e', STUBBORN], env: { LOG: join(dir, 'long') } });
    expect(await server.read('work', { signs: 100_000 }, { signal })).toBe('€'.repeat(100_000));
    await expect(server.read('work', { signs: 6_000_000 }, { signal })).rejects.toThrow('over the limit');
    expect(await server.read('work', {}, { signal })).toBe('done');
  });

  test("as the manual sets it up loads in belay check, which knows its tools' fields", async () => {
    const user = await project({
      'files.ts': /```ts\n(.*?)```/s.exec(readFileSync(packageFile('docs/guides/mcp-tools.md'), 'utf8'))[1],
      'belay.config.ts': `
        import { agent, flow } from 'belay-agents';
        import { scriptedModel } from 'belay-agents/testing';
        import { readNote, rewriteNote } from './files.ts';
        const a = agent({ name: 'a', model: scriptedModel([]), instructions: '', tools: [readNote, rewriteNote] });
        const rules = [{ id: 'r', on: 'read_text_file', when: 'input.pth == "x"', deny: 'No' }];
        const policy = { agents: { a: { allow: ['read_text_file', 'rewriteNote'] } }, rules };
        export default { flows: [flow({ name: 'f', steps: { a }, start: 'a' })], policy };
      `,
    });
    onTestFinished(() => user.remove());
    mkdirSync(join(user.dir, 'notes'));
    symlinkSync(packageFile('node_modules/.bin'), join(user.dir, 'node_modules/.bin'));
    const { code, stderr } = await user.belay(['check']);
    expect([code, ...stderr.trim().split('\n')]).toEqual([
      1,
      expect.stringContaining('input has no field "pth". Did you mean "path"?'),
      expect.stringContaining('invalid_policy'),
    ]);
  });

  test('keeps no program alive, and does not outlive it', async () => {
    const user = await project({
      'server.cjs': STUBBORN,
      'main.mjs': `
        import { mcpServer } from 'belay-agents/mcp';
        const env = { LOG: 'log' };
        const options = { name: 's', command: process.execPath, args: ['server.cjs'], lockFile: 'lock.json' };
        await mcpServer({ ...options, env });
        const local = await mcpServer({ ...options, env: { ...env, LINGER: '1' } });
        const remote = await mcpServer({ name: 'r', url: process.argv[2] });
        const { signal } = new AbortController();
        console.log(await local.read('work', {}, { signal }), await remote.read('echo', { message: 'hi' }, { signal }));
      `,
    });
    onTestFinished(() => user.remove());
    const { url } = await everythingOverHttp();
    const { stdout } = await promisify(execFile)(process.execPath, ['main.mjs', url], { cwd: user.dir });
    expect(stdout).toBe('done Echo: hi\n');
    const state = (pid) => promisify(execFile)('ps', ['-o', 'stat=', '-p', pid]).catch(() => ({ stdout: 'Z' }));
    const [, pid] = lines(join(user.dir, 'log'));
    await eventually(async () => (await state(pid)).stdout.startsWith('Z'));
  });
});

describe('a JSON Schema', () => {
  const item = { type: 'object', properties: { n: { type: 'integer' } } };
  test.each([
    [{ properties: { a: { $ref: '#/$defs/item' } }, $defs: { item } }, { n: 1 }, { n: 1.5 }],
    [{ properties: { a: { $ref: '#' } } }, { a: {} }, { a: 1 }],
    [{ properties: { a: { prefixItems: [{ type: 'string' }] } } }, ['x'], [1]],
    [{ properties: { a: { items: [{ type: 'string' }] } } }, ['x'], [1]],
    [{ properties: { a: { pattern: '^\\_\\d$', format: 'own', 'x-own': 1 } } }, '_1', '1'],
    [{ $async: true, properties: { a: { format: 'date' } } }, '2024-02-29', '2023-02-29'],
  ])('is checked, and shown unchanged: %j', async (keywords, right, wrong) => {
    const given = { type: 'object', ...keywords };
    const schema = fromJsonSchema(given);
    expect([(await check(schema, { a: right })).ok, (await check(schema, { a: wrong })).ok]).toEqual([true, false]);
    expect(jsonSchemaOf(schema)).toEqual(given);
  });

  test.each([{ $ref: 'other.json' }, { type: 'text' }, { required: 'a' }])(
    'that cannot be checked is refused: %j',
    (a) => {
      expect(() => fromJsonSchema({ type: 'object', properties: { a } })).toThrow(/other.json|text|required/);
    },
  );
});
