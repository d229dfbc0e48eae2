// A real OpenID provider on loopback. Only its login form is ours: the library's own loads a font from the web.
import { createPublicKey, generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { onTestFinished, vi } from 'vitest';
import type { Stage } from '../../../support/stage.ts';
import { anotherApi, send } from './support.ts';

export const AUDIENCE = 'https://belay.example.com';
const SECRET = 'a secret: with+odd/characters';
const LOGIN_FORM = '<form method="post"><label>Account <input name="account"></label><button>Log in</button></form>';

const ACCOUNTS = {
  clerk: { email: 'clerk@example.com', email_verified: true, realm_access: { roles: ['operator', 'finance', '*'] } },
  north: { realm_access: { roles: ['operator', 'finance'] }, org: { id: 'north' } },
  south: { realm_access: { roles: ['operator', 'finance'] }, org: { id: 'south' } },
  visitor: { email: 'visitor@example.com', email_verified: true },
};

export function newKey() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  return { ...privateKey.export({ format: 'jwk' }), kid: randomUUID() };
}
export const FIRST_KEY = newKey();

function createProvider(issuer: string, redirectUri: string, keys: object[], clientAuth: string) {
  const secret = clientAuth === 'none' ? {} : { client_secret: SECRET };
  return new Provider(issuer, {
    jwks: { keys },
    clientAuthMethods: [...new Set([clientAuth, 'client_secret_basic'])],
    clients: [
      { client_id: 'console', ...secret, token_endpoint_auth_method: clientAuth, redirect_uris: [redirectUri] },
      { client_id: 'billing', client_secret: 'billing', grant_types: ['client_credentials'], response_types: [] },
    ],
    pkce: { required: () => true },
    cookies: { keys: ['for tests'] },
    ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    claims: { email: ['email', 'email_verified'], profile: ['realm_access', 'org'] },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...ACCOUNTS[sub] }) }),
    extraTokenClaims: () => ({ realm_access: { roles: ['operator'] } }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({ scope: '', audience, accessTokenFormat: 'jwt' }),
      },
    },
  });
}

async function logIn(provider, request, response) {
  if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(LOGIN_FORM);
  const accountId = new URLSearchParams(await text(request)).get('account');
  if (!ACCOUNTS[accountId]) {
    const refusal = { error: 'access_denied', error_description: `No account ${accountId}` };
    return provider.interactionFinished(request, response, refusal);
  }
  const grant = new provider.Grant({ accountId, clientId: 'console' });
  grant.addOIDCScope('openid email profile');
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

/** A provider, and an API process that trusts it. */
export async function withProvider(stage: Stage, settings = {}, clientAuth = 'client_secret_post') {
  let provider;
  // Each one warns that it keeps its data in memory.
  const warnings = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const state = { outage: undefined as undefined | 'reset' | 'error', requests: 0 };
  const server = createServer((request, response) => {
    state.requests++;
    if (state.outage === 'reset') request.socket.destroy();
    else if (state.outage) response.writeHead(502).end('Bad gateway');
    else if (request.url.startsWith('/interaction/')) void logIn(provider, request, response);
    else void provider.callback()(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  const issuer = `http://127.0.0.1:${server.address().port}`;
  const url = await anotherApi(stage, {
    BELAY_OIDC_ISSUER: issuer,
    BELAY_OIDC_AUDIENCE: AUDIENCE,
    BELAY_OIDC_CLIENT_ID: 'console',
    BELAY_OIDC_CLIENT_SECRET: clientAuth === 'none' ? '' : SECRET,
    BELAY_OIDC_ROLES_CLAIM: 'realm_access.roles',
    ...settings,
  });
  // Under another name, Belay and the provider are two sites to a browser, as they would be in use.
  const site = url.replace('127.0.0.1', 'localhost');
  const useKeys = (...keys) => (provider = createProvider(issuer, `${site}/sign-in/callback`, keys, clientAuth));
  useKeys(FIRST_KEY);

  async function serviceToken(resource = AUDIENCE) {
    const response = await fetch(`${issuer}/token`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa('billing:billing')}` },
      body: new URLSearchParams({ grant_type: 'client_credentials', resource }),
    });
    return (await response.json()).access_token;
  }

  /** Does what a browser does, and stops short of the callback. `alter` may change the request to the provider. */
  async function visit(account: string, alter = (_query: URLSearchParams) => {}) {
    const begun = await send(`${site}/sign-in/sso?next=/reviews/7`);
    let next = new URL(begun.headers.location);
    alter(next.searchParams);
    const jar = new Map();
    while (next.origin === issuer) {
      const form = next.pathname.startsWith('/interaction/') && { method: 'POST', body: `account=${account}` };
      const { headers } = await send(next.href, { ...form, cookie: [...jar.values()].join('; ') });
      for (const line of headers['set-cookie'] ?? []) jar.set(line.split('=')[0], line.split(';')[0]);
      next = new URL(headers.location, issuer);
    }
    return { callback: next.href, cookie: begun.cookie };
  }

  return { issuer, url: site, state, useKeys, serviceToken, visit };
}

export function sign(claims: object, key = FIRST_KEY) {
  return new SignJWT(claims)
    .setProtectedHeader({ alg: 'RS256', kid: FIRST_KEY.kid })
    .setExpirationTime('10m')
    .sign(key);
}

/**
 * A stand-in for issuers that differ from oidc-provider, and an API process that trusts it. Like Authelia, it lists both
 * ways to send a secret and takes only the registered one. It may call itself by another's name, and is asked on loopback.
 */
export async function withStandIn(stage: Stage, settings: object, name?: string) {
  const state = { nonce: '', accessToken: '', ways: [] as string[] };
  async function answer({ url, headers }) {
    if (url === '/keys') {
      const key = createPublicKey({ key: FIRST_KEY, format: 'jwk' }).export({ format: 'jwk' });
      return { keys: [{ ...key, kid: FIRST_KEY.kid }] };
    }
    if (url === '/userinfo') return { sub: 'clerk' };
    if (url === '/token') {
      state.ways.push(headers.authorization ? 'basic' : 'post');
      if (headers.authorization !== `Basic ${btoa('console:right')}`) return { error: 'invalid_client' };
      const idToken = await sign({ iss: issuer, aud: 'console', sub: 'clerk', iat: 1, nonce: state.nonce });
      return { token_type: 'Bearer', id_token: idToken, access_token: state.accessToken };
    }
    return {
      ...{ issuer, jwks_uri: `${origin}/keys`, authorization_endpoint: `${origin}/authorize` },
      ...{ token_endpoint: `${origin}/token`, userinfo_endpoint: `${origin}/userinfo` },
      token_endpoint_auth_methods_supported: ['client_secret_basic', 'client_secret_post'],
    };
  }
  const server = createServer((request, response) => {
    void answer(request).then((body) =>
      response.writeHead(body.error ? 401 : 200, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const issuer = name ?? origin;
  const url = await anotherApi(stage, { BELAY_OIDC_ISSUER: `${origin}/.well-known/openid-configuration`, ...settings });

  async function signOn(accessToken: string) {
    const { headers, cookie } = await send(`${url}/sign-in/sso`);
    const asked = new URL(headers.location).searchParams;
    Object.assign(state, { nonce: asked.get('nonce'), accessToken });
    return send(`${url}/sign-in/callback?code=any&state=${asked.get('state')}`, { cookie });
  }
  return { issuer, url, signOn, ways: state.ways };
}
