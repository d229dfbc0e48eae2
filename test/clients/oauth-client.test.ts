// Belay's MCP client, against a real issuer and a stand-in bank that takes its tokens.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { mcpServer } from 'belay-agents/mcp';
import { createRemoteJWKSet, decodeJwt, jwtVerify } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { lendLogins, saveLogin } from '../../runtime/store/access/mcp-logins.ts';
import { openDatabase } from '../../runtime/store/database/schema.ts';
import { logIn } from '../../src/adapters/mcp/oauth/grants.ts';
import { isSafe } from '../../src/adapters/mcp/oauth/options.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { desk, obedient } from '../support/desk.ts';
import { freshEnvironment } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';
import { listen, PRIVATE_KEY, SECRET, startIssuer } from './issuer.ts';

const stage = useStage();
const context = { signal: new AbortController().signal, idempotencyKey: 'key' };
const TOOLS = ['pay', 'balance'].map((name) => ({ name, inputSchema: { type: 'object' } }));

/** `calls` has each call that arrived with a good token, and `onCall` may answer it. It quotes a token that it refuses. */
async function bankOf(issuer) {
  const keys = createRemoteJWKSet(new URL(`${issuer.url}/jwks`));
  const state = { calls: [], revoked: [], described: {}, onCall: undefined, token: '' };
  const origin = await listen(async (request, response) => {
    const answer = (body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    if (request.url === '/about')
      return answer({ resource: url, authorization_servers: [issuer.url], ...state.described });
    const token = request.headers.authorization?.slice('Bearer '.length) ?? '';
    const verified = await jwtVerify(token, keys, { issuer: issuer.url, audience: url }).catch(() => {});
    const challenge = { 'www-authenticate': `Bearer resource_metadata="${origin}/about", scope="pay"` };
    if (!verified || state.revoked.includes(token)) return response.writeHead(401, challenge).end(`Bad ${token}`);
    state.token = token;
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/call') state.calls.push(`${verified.payload.sub} ${params.name}`);
    if (method === 'tools/call' && state.onCall) return state.onCall(response);
    const result = {
      initialize: { ...params, serverInfo: { name: 'stand-in', version: '1' } },
      'tools/list': { tools: TOOLS },
      'tools/call': { content: [{ type: 'text', text: 'ok' }] },
    }[method];
    return answer({ jsonrpc: '2.0', id, result });
  });
  const url = `${origin}/mcp`;
  return Object.assign(state, { url });
}

async function world() {
  const issuer = await startIssuer();
  const bank = await bankOf(issuer);
  const home = await project({ 'bank.json': JSON.stringify({ version: 1, tools: TOOLS }) });
  onTestFinished(() => home.remove());
  const own = { grant: 'client_credentials', issuer: issuer.url, clientId: 'worker', clientSecret: SECRET };
  const options = (oauth) => ({ name: 'bank', url: bank.url, lockFile: join(home.dir, 'bank.json'), oauth });
  async function open(oauth = own, more = {}) {
    const server = await mcpServer({ ...options(oauth), ...more });
    onTestFinished(() => server.close());
    return server;
  }
  async function consent(db = stage.db) {
    const ask = async (address) => (await issuer.visit(address, 'clerk')).searchParams;
    await saveLogin(db, 'bank', await logIn(options(PERSON), 'http://127.0.0.1:7421/callback', ask));
  }
  return { issuer, bank, home, own, open, consent };
}
const PERSON = { grant: 'authorization_code' };

/** Only the clock moves. The issuer and the bank are in this process, and see the same time. */
function passSeconds(seconds: number) {
  const now = Date.now();
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now });
  vi.setSystemTime(now + seconds * 1000);
  onTestFinished(() => vi.useRealTimers());
}

async function paid(server) {
  await stage.deploy(desk({ script: obedient, tools: [server.action('pay', { undo: 'never' })] }).config);
  const run = await stage.run({ calls: [{ call: 'pay', input: {} }] });
  const [write] = (await stage.client.actions.list({ run: run.id })).items;
  return { write, record: JSON.stringify([write, await stage.trace(run.id), await stage.openReviews(run.id)]) };
}

describe('client credentials', () => {
  test('get one token for this server and the scope that it asks for, and another shortly before it ends', async () => {
    const { issuer, bank, open } = await world();
    const server = await open();
    await Promise.all([1, 2, 3].map(() => server.write('pay', {}, context)));
    expect(issuer.grants).toEqual(['client_credentials']);
    expect(decodeJwt(bank.token)).toMatchObject({ aud: bank.url, scope: 'pay' });

    passSeconds(545);
    issuer.isDown = true;
    await server.write('pay', {}, context);
    issuer.isDown = false;
    await server.write('pay', {}, context);
    expect(issuer.grants).toHaveLength(2);
    expect(bank.calls).toEqual(Array(5).fill('worker pay'));
  });

  test('may be a private key', async () => {
    const { bank, own, open } = await world();
    const signer = { ...own, clientId: 'signer', clientSecret: undefined };
    await (await open({ ...signer, privateKey: PRIVATE_KEY })).read('balance', {}, context);
    expect(bank.calls).toEqual(['signer balance']);
    const wrong = await open({ ...signer, privateKey: 'key.pem' });
    await expect(wrong.read('balance', {}, context)).rejects.toThrow('oauth.privateKey is no RSA or P-256 key');
  });

  test('a token that has been revoked is replaced before the write is sent', async () => {
    const { bank, open } = await world();
    const server = await open();
    await server.read('balance', {}, context);
    bank.revoked.push(bank.token);
    expect((await paid(server)).write.status).toBe('applied');
    expect(bank.calls).toEqual(['worker balance', 'worker pay']);
  });

  test('a write that is answered with 401 is not sent again, and its token is not recorded', async () => {
    const { bank, open } = await world();
    bank.onCall = (response) =>
      response.writeHead(401, { 'www-authenticate': 'Bearer error="invalid_token"' }).end(`Bad ${bank.token}`);
    const { write, record } = await paid(await open());
    expect(write.status).toBe('unknown');
    expect(bank.calls).toEqual(['worker pay']);
    expect(record).toContain('HTTP 401: Bad [redacted]');
    expect(record).not.toContain(bank.token.slice(0, 40));
  });

  test('a write that lacks a scope is refused, and names the scope', async () => {
    const { bank, open } = await world();
    bank.onCall = (response) =>
      response.writeHead(403, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="pay large"' }).end();
    const { write } = await paid(await open());
    expect(write.status).toBe('refused');
    expect(write.error.message).toContain('The token lacks the scope "pay large". Add it to oauth.scope.');
    expect(bank.calls).toHaveLength(1);
  });

  test.each([
    ['a wrong secret', ({ own }) => (own.clientSecret = 'mistyped'), /invalid_client.*Compare its oauth options/],
    ['no secret', ({ own }) => (own.clientSecret = undefined), /Set oauth.clientId, and oauth.clientSecret/],
    ['an issuer that is down', ({ issuer }) => (issuer.isDown = true), /HTTP 502/],
    [
      "another server's name",
      ({ bank }) => (bank.described.resource = `${bank.url}-other`),
      /calls itself.*Check its url/,
    ],
  ])('with %s, the write is refused unsent', async (_title, spoil, reason) => {
    const here = await world();
    spoil(here);
    const { write } = await paid(await here.open());
    expect(write).toMatchObject({ status: 'refused', error: { message: expect.stringMatching(reason) } });
    expect([here.bank.calls, here.issuer.grants]).toEqual([[], []]);
  });

  test('go to no issuer but the one in the config', async () => {
    const { bank, open } = await world();
    const other = await startIssuer();
    bank.described.authorization_servers = [other.url];
    const refusal = { code: 'no_access_token', message: expect.stringContaining(`takes the tokens of "${other.url}"`) };
    await expect((await open()).read('balance', {}, context)).rejects.toMatchObject(refusal);
    expect(other.requests).toBe(0);
  });

  test('options that could not be safe are refused, and a server without them says what it takes', async () => {
    const { own, open } = await world();
    await expect(open({ ...own, issuer: undefined })).rejects.toThrow('set oauth.issuer');
    await expect(open({ ...own, issuer: 'http://id.example.com' })).rejects.toThrow('must be an https URL');
    await expect(open(own, { url: 'http://bank.example.com' })).rejects.toThrow('url must be https');
    await expect(open({ ...own, scopes: 'pay' })).rejects.toThrow('no option "oauth.scopes"');
    await expect(open(PERSON, { lockFile: undefined })).rejects.toThrow('needs a lockFile');
    await expect(open(own, { oauth: undefined, lockFile: undefined })).rejects.toThrow('HTTP 401, and takes OAuth');
    expect(isSafe('https://localhost', 'https://bank.example.com')).toBe(false);
    expect(isSafe('https://id.example.com', 'https://bank.example.com')).toBe(true);
  });
});

describe("a person's login", () => {
  test('is made by one command, which writes the lock file and leaves no token in the clear', async () => {
    const { issuer, bank, home, open } = await world();
    symlinkSync(
      packageFile('node_modules/@modelcontextprotocol'),
      join(home.dir, 'node_modules/@modelcontextprotocol'),
    );
    writeFileSync(
      join(home.dir, 'belay.config.ts'),
      `import { mcpServer } from 'belay-agents/mcp';
      const bank = await mcpServer({ name: 'bank', url: '${bank.url}', lockFile: 'new.json', oauth: { grant: 'authorization_code' } });
      export default { flows: [], tools: [bank.tool('balance')] };`,
    );
    const { DATABASE_URL } = await freshEnvironment();
    const env = { DATABASE_URL, BELAY_SECRET: 's'.repeat(32) };
    const command = ['mcp', 'login', 'bank', '--callback-port', '0'];
    expect((await home.belay(command, { DATABASE_URL })).stderr).toContain('BELAY_SECRET is not set');

    const login = home.start(command, env);
    const [address] = await login.says('stdout', /^http\S+(?=\n)/m);
    const callback = await issuer.visit(address, 'clerk');
    expect((await fetch(`${callback.origin}/callback?code=other&state=other`)).status).toBe(400);
    await fetch(callback);
    const ended = await login.ended;
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining('Logged in to bank') });
    const lock = readFileSync(join(home.dir, 'new.json'), 'utf8');
    expect(JSON.parse(lock).tools).toHaveLength(2);

    const server = await open(PERSON);
    async function readWith(secret) {
      const db = await openDatabase(DATABASE_URL, secret);
      const lent = lendLogins(db);
      onTestFinished(() => lent.stop().then(() => db.close()));
      await server.read('balance', {}, context);
      return JSON.stringify(await db.rows('TABLE belay.mcp_logins'));
    }
    await expect(readWith(undefined)).rejects.toThrow('stored under another BELAY_SECRET');
    const kept = (await readWith(env.BELAY_SECRET)) + lock + JSON.stringify(ended);
    expect(issuer.tokens.map((token) => kept.includes(token))).toEqual([false, false]);

    expect((await home.belay(['mcp', 'logout', 'bank'], env)).code).toBe(0);
    await expect(server.write('pay', {}, context)).rejects.toThrow('has no login. Run "belay mcp login bank".');
    expect(bank.calls).toEqual(['clerk balance']);
  });

  test('is shared by workers, of which one alone spends each refresh token', async () => {
    const { issuer, bank, open, consent } = await world();
    await consent();
    // Each has a token and a connection of its own, as a process would.
    const workers = await Promise.all([1, 2, 3, 4, 5, 6].map(() => open(PERSON)));
    for (const seconds of [0, 700, 700]) {
      passSeconds(seconds);
      await Promise.all(workers.map((worker) => worker.write('pay', {}, context)));
    }
    expect(issuer.grants).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
    expect(bank.calls).toEqual(Array(18).fill('clerk pay'));
  });

  test('outlives an outage of the issuer, one of Postgres amid a renewal, and the stop of the worker', async () => {
    const { issuer, bank, open, consent } = await world();
    await consent();
    const server = await open(PERSON);
    passSeconds(700);
    issuer.isDown = true;
    await expect(server.write('pay', {}, context)).rejects.toThrow(/Nothing was sent.*HTTP 502/);
    issuer.isDown = false;

    // A stand-in for the outage: so many statements fail.
    let failures = 0;
    const rows = (...args) =>
      failures-- > 0 ? Promise.reject(new BelayError('unavailable', 'Down')) : stage.db.rows(...args);
    const lent = lendLogins({ rows, seal: () => stage.db.seal() });
    const stopped = new Promise((resolve) => {
      issuer.beforeToken = async () => {
        failures = 2;
        resolve(lent.stop());
      };
    });
    const first = server.write('pay', {}, context);
    await stopped;
    expect(await stage.db.rows('SELECT renewing_until FROM belay.mcp_logins')).toEqual([{ renewingUntil: null }]);
    await first;
    passSeconds(700);
    await server.write('pay', {}, context);
    expect(bank.calls).toEqual(['clerk pay', 'clerk pay']);
  });

  test('is renewed by another worker once the turn of one that died is over', async () => {
    const { issuer, open, consent } = await world();
    await consent();
    await stage.db.rows("UPDATE belay.mcp_logins SET renewing_until = belay.now() + interval '300 ms'");
    passSeconds(700);
    await (await open(PERSON)).write('pay', {}, context);
    expect(issuer.grants).toEqual(['authorization_code', 'refresh_token']);
  });

  test('goes to no other url, and says what to do when it has ended', async () => {
    const { bank, open, consent } = await world();
    await consent();
    const moved = await open(PERSON, { url: `${bank.url}/other` });
    await expect(moved.read('balance', {}, context)).rejects.toThrow('has a login for another url or client');
    passSeconds(7000);
    await expect((await open(PERSON)).write('pay', {}, context)).rejects.toThrow(
      /Nothing was sent.*invalid_grant.*Run "belay mcp login bank"/,
    );
    expect(bank.calls).toEqual([]);
  });
});
