// Belay's MCP server as an OAuth resource, with a real issuer and the official client.
import { randomUUID } from 'node:crypto';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { action, tool } from 'belay-agents';
import { mcpServer } from 'belay-agents/mcp';
import { SignJWT } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { choosePort } from '../../app/local/ports.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { AUDIENCE, FIRST_KEY, newKey } from '../app/http/auth/provider.ts';
import { anotherApi, bearer, send } from '../app/http/auth/support.ts';
import { bank } from '../src/adapters/mcp-servers.ts';
import { useStage } from '../support/stage.ts';
import { SECRET, startIssuer } from './issuer.ts';

const stage = useStage();

/** Belay, in front of a stand-in bank that takes a key of Belay's own. */
async function world(settings = {}) {
  const [issuer, upstream, port] = await Promise.all([startIssuer(), bank(), choosePort()]);
  upstream.token = "Bearer Belay's own key";
  const remote = await mcpServer({ name: 'bank', url: upstream.url, headers: { authorization: upstream.token } });
  onTestFinished(() => remote.close());
  const inputSchema = z.object({});
  await stage.deploy({
    tools: [tool({ name: 'whoAmI', description: '', inputSchema, execute: (_input, { actor }) => actor })],
    actions: [
      remote.action('pay', { undo: 'never' }),
      action({ name: 'closeBooks', description: '', inputSchema, execute: () => ({}), undo: 'never' }),
    ],
    policy: {
      agents: { payments: { allow: ['whoAmI', 'pay', 'closeBooks'] }, support: { allow: ['whoAmI'] } },
      roles: { finance: { allow: ['whoAmI', 'pay'] }, staff: { allow: ['whoAmI', 'pay'] } },
      rules: [
        {
          id: 'large',
          on: 'pay',
          when: 'input.amount > 100',
          review: { by: 'finance', within: '1h', otherwise: 'reject' },
        },
      ],
    },
  });
  const env = {
    BELAY_PUBLIC_URL: `http://127.0.0.1:${port}`,
    BELAY_OIDC_ISSUER: issuer.url,
    BELAY_OIDC_AUDIENCE: AUDIENCE,
    BELAY_OIDC_TENANT_CLAIM: 'org',
    BELAY_OIDC_MCP_AGENTS: 'finance=payments, staff=support',
  };
  const url = await anotherApi(stage, { ...env, ...settings }, port);
  const resource = `${url}/mcp`;
  function signed(claims = {}, key = FIRST_KEY) {
    const good = {
      iss: issuer.url,
      aud: resource,
      sub: 'clerk',
      scope: 'belay:tools',
      roles: ['finance'],
      org: 'north',
    };
    return new SignJWT({ ...good, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: 'RS256', kid: FIRST_KEY.kid })
      .sign(key);
  }
  return { issuer, upstream, url, resource, signed };
}

/** The official client, which is told only the address: it discovers the issuer, registers, and has a person consent. */
async function connectAs(account: string, issuer, address: string) {
  const kept = {};
  const redirectUrl = 'http://127.0.0.1:7421/callback';
  const authProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: async (to) => void (kept.callback = await issuer.visit(to, account)),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });
  const client = new Client({ name: 'test', version: '1' });
  onTestFinished(() => client.close());
  const first = transport();
  await expect(client.connect(first)).rejects.toThrow(UnauthorizedError);
  await first.finishAuth(kept.callback.searchParams.get('code'));
  await client.connect(transport());
  return { client, token: kept.tokens.access_token };
}

const namesOf = async (client) => (await client.listTools()).tools.map(({ name }) => name);

function ping(resource: string, token?: string) {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  return send(resource, { method: 'POST', body, ...headers, ...(token && bearer(token)) });
}

test('a person consents, and their client acts as them but cannot decide its own review', async () => {
  const { issuer, upstream, url, resource } = await world();
  const { client, token } = await connectAs('clerk', issuer, resource);
  expect(await namesOf(client)).toEqual(['whoAmI', 'pay']);
  const { content } = await client.callTool({ name: 'whoAmI' });
  expect(JSON.parse(content[0].text)).toEqual({ id: 'sso:clerk', roles: ['operator', 'finance'], tenant: 'north' });

  // The bank refuses any token but Belay's own.
  await client.callTool({ name: 'pay', arguments: { amount: 5 } });
  await client.callTool({ name: 'pay', arguments: { amount: 500 } });
  const [review] = (await stage.client.reviews.list({ status: 'open' })).items;
  const decision = { method: 'POST', body: '{"decision":"approve"}', ...bearer(token) };
  expect((await send(`${url}/v1/reviews/${review.id}/decision`, decision)).status).toBe(401);
  expect((await send(`${url}/v1/runs`, bearer(token))).status).toBe(401);
  expect(upstream.calls.map((call) => call.arguments.amount)).toEqual([5]);

  await stage.decide(review.runId, 'approve');
  expect(upstream.calls.map((call) => call.arguments.amount)).toEqual([5, 500]);
});

test('the role chooses the allow-list, whatever the client asks for', async () => {
  const { issuer, upstream, resource, signed } = await world();
  const { client } = await connectAs('intern', issuer, resource);
  expect(await namesOf(client)).toEqual(['whoAmI']);
  expect(await client.callTool({ name: 'pay', arguments: { amount: 5 } })).toMatchObject({ isError: true });
  const asking = await connectAs('intern', issuer, `${resource}?agent=payments`);
  await expect(asking.client.listTools()).rejects.toThrow('bound to the agent "support"');
  expect(upstream.calls).toEqual([]);

  const guest = await ping(resource, await signed({ roles: ['guest'] }));
  expect(guest).toMatchObject({ status: 403, body: expect.stringContaining('has an allow-list for MCP') });
  // Another consent would not help.
  expect(guest.headers['www-authenticate']).toBeUndefined();
});

test('each bad token is refused with the challenge that leads to a good one', async () => {
  const { url, resource, signed } = await world();
  const where = `resource_metadata="${url}/.well-known/oauth-protected-resource/mcp", scope="belay:tools"`;
  const refusalOf = async (token?: string) => {
    const { status, headers, body } = await ping(resource, token);
    return [status, headers['www-authenticate'], JSON.parse(body).detail];
  };
  expect(await refusalOf()).toEqual([401, `Bearer ${where}`, 'There is no bearer token.']);
  for (const [token, reason] of [
    [await signed({ exp: 1 }), '"exp"'],
    [await signed({ aud: 'https://other.example.com/mcp' }), '"aud"'],
    [await signed({ aud: AUDIENCE }), '"aud"'],
    [await signed({ iss: 'https://other.example.com' }), '"iss"'],
    [await signed({}, newKey()), 'signature'],
    [randomUUID(), 'not known'],
  ]) {
    expect(await refusalOf(token)).toEqual([
      401,
      `Bearer error="invalid_token", ${where}`,
      expect.stringContaining(reason),
    ]);
  }
  expect(await refusalOf(await signed({ scope: 'belay:tools-not pay' }))).toEqual([
    403,
    `Bearer error="insufficient_scope", ${where}`,
    'The token lacks the scope "belay:tools".',
  ]);
  expect((await ping(resource, await signed({ scope: undefined, scp: ['belay:tools'] }))).status).toBe(200);
});

test("a client's token is refused by the API even if the issuer has put the API's audience in it", async () => {
  const { url, resource, signed } = await world();
  const statusOf = async (claims) => (await send(`${url}/v1/me`, bearer(await signed(claims)))).status;
  expect(await statusOf({ aud: AUDIENCE, scope: '' })).toBe(200);
  expect(await statusOf({ aud: [AUDIENCE, resource], scope: '' })).toBe(401);
  expect(await statusOf({ aud: AUDIENCE })).toBe(401);
});

test("Belay's own client connects to it with client credentials", async () => {
  const { issuer, resource } = await world();
  const oauth = { grant: 'client_credentials', issuer: issuer.url, clientId: 'worker', clientSecret: SECRET };
  const belay = await mcpServer({ name: 'belay', url: resource, oauth });
  onTestFinished(() => belay.close());
  expect(JSON.stringify(await belay.read('whoAmI', {}, { signal: new AbortController().signal }))).toContain(
    'sso:worker',
  );
});

test("Belay's own tokens work while the issuer is down, and with no OAuth, where JWTs do not", async () => {
  const token = newToken();
  await saveToken(stage.db, token, { name: 'own', roles: [], can: ['propose'], agent: 'support' });
  const { issuer, resource, signed } = await world();
  issuer.isDown = true;
  expect((await ping(resource, token)).status).toBe(200);
  expect((await ping(resource, await signed())).status).toBe(503);

  const plain = await world({ BELAY_OIDC_MCP_AGENTS: '' });
  expect((await ping(plain.resource, token)).status).toBe(200);
  expect((await ping(plain.resource, await plain.signed({ aud: AUDIENCE }))).body).toContain('takes no JWTs');
  expect((await send(`${plain.url}/.well-known/oauth-protected-resource/mcp`)).status).toBe(404);
});

test.each([
  [{ BELAY_OIDC_MCP_AGENTS: 'suport' }, '"suport", which is no allow-list'],
  [{ BELAY_OIDC_MCP_AGENTS: '=support' }, 'has the entry "=support"'],
  [{ BELAY_PUBLIC_URL: '' }, 'needs an https BELAY_PUBLIC_URL'],
  [{ BELAY_PUBLIC_URL: AUDIENCE, BELAY_OIDC_AUDIENCE: `${AUDIENCE}/mcp` }, 'is the address of the MCP server'],
])('the API does not start with %o', async (settings, problem) => {
  await expect(world(settings)).rejects.toThrow(problem);
});
