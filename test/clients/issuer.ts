// A real OpenID provider on loopback, set up as MCP's authorization wants it. Only its login form is ours.
import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { onTestFinished, vi } from 'vitest';
import { FIRST_KEY } from '../app/http/auth/provider.ts';
import { send } from '../app/http/auth/support.ts';

export const SECRET = 'a secret: with+odd/characters';
const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
export const PRIVATE_KEY = privateKey.export({ type: 'pkcs8', format: 'pem' });

const ACCOUNTS = {
  clerk: { roles: ['operator', 'finance'], org: 'north' },
  intern: { roles: ['staff'], org: 'south' },
  guest: { roles: ['guest'], org: 'south' },
  worker: { roles: ['staff'], org: 'north' },
};

export async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** It rotates refresh tokens, and ends a login whose refresh token comes twice. */
export async function startIssuer() {
  // It warns that it keeps its data in memory.
  const warnings = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  /** `grants` has the type of each one that was given, and `tokens` all that they gave. */
  const state = { grants: [], tokens: [], requests: 0, isDown: false, beforeToken: async () => {} };
  const url = await listen(async (request, response) => {
    state.requests++;
    if (state.isDown) return response.writeHead(502).end('Bad gateway');
    if (request.url === '/token') await state.beforeToken();
    return request.url.startsWith('/interaction/') ? consent(provider, request, response) : handle(request, response);
  });
  const machine = { grant_types: ['client_credentials'], response_types: [] };
  const jwks = { keys: [createPublicKey(privateKey).export({ format: 'jwk' })] };
  const provider = new Provider(url, {
    jwks: { keys: [FIRST_KEY] },
    clients: [
      { ...machine, client_id: 'worker', client_secret: SECRET },
      { ...machine, client_id: 'signer', token_endpoint_auth_method: 'private_key_jwt', jwks },
    ],
    scopes: ['openid', 'offline_access', 'belay:tools', 'pay'],
    cookies: { keys: ['for tests'] },
    ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 6000, Interaction: 600, RefreshToken: 6000, Session: 600 },
    rotateRefreshToken: true,
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    extraTokenClaims: (_context, token) => ACCOUNTS[token.accountId ?? token.clientId],
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({
          scope: 'belay:tools pay',
          audience,
          accessTokenFormat: 'jwt',
        }),
      },
    },
  });
  provider.on('grant.success', ({ oidc, body }) => {
    state.grants.push(oidc.params.grant_type);
    state.tokens.push(...[body.access_token, body.refresh_token].filter(Boolean));
  });
  const handle = provider.callback();

  /** Does what a browser does, and returns the address that it is sent back to. */
  async function visit(address: string | URL, account: string) {
    let next = new URL(address);
    const jar = new Map();
    while (next.origin === url) {
      const form = next.pathname.startsWith('/interaction/') && { method: 'POST', body: `account=${account}` };
      const { headers, body } = await send(next.href, { ...form, cookie: [...jar.values()].join('; ') });
      if (!headers.location) throw new Error(body);
      for (const line of headers['set-cookie'] ?? []) jar.set(line.split('=')[0], line.split(';')[0]);
      next = new URL(headers.location, url);
    }
    return next;
  }
  return Object.assign(state, { url, visit });
}

async function consent(provider, request, response) {
  const accountId = new URLSearchParams(await text(request)).get('account');
  if (!ACCOUNTS[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}
