// The requests to an issuer. The SDK's `auth()` is not used: it forgets a refresh token after a passing error, and then
// asks for a browser, which a worker does not have.
import { createPrivateKey, type KeyObject, randomUUID } from 'node:crypto';
import {
  type AddClientAuthentication,
  exchangeAuthorization,
  fetchToken,
  refreshAuthorization,
  registerClient,
  startAuthorization,
} from '@modelcontextprotocol/sdk/client/auth.js';
import {
  ClientCredentialsProvider,
  createPrivateKeyJwtAuth,
} from '@modelcontextprotocol/sdk/client/auth-extensions.js';
import { InvalidClientError, OAuthError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import type { OAuthClientInformationMixed, OAuthTokens } from '@modelcontextprotocol/sdk/shared/auth.js';
import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
import { BelayError, describeError } from '../../../errors/errors.ts';
import { limits } from '../../../limits.ts';
import { SECOND_MS } from '../../../time/duration.ts';
import { fingerprint } from '../../../values/json.ts';
import { withoutSecrets } from '../secrets.ts';
import { type Authority, discover, isSame, limitedFetch, unusable } from './discovery.ts';
import { needsLogin } from './logins.ts';
import type { OAuthOptions, ProtectedServer } from './options.ts';

export interface Token {
  value: string;
  /** In milliseconds since 1970. With neither, it is kept until the server refuses it. */
  renewAt?: number;
  expiresAt?: number;
}

/** A person's consent. It is renewed where it was given, so the MCP server has no say in where the refresh token goes. */
export interface Login {
  madeFor: string;
  authority: Authority;
  /** The client that was registered for it, if the config has none. */
  registered?: OAuthClientInformationMixed;
  token: Token;
  refreshToken?: string;
}

/** A login is of no use once one of these has changed, and its token must not go to another url. */
export function purposeOf({ url, oauth }: ProtectedServer): string {
  const { origin, pathname } = new URL(url);
  return fingerprint([origin, pathname, oauth.issuer ?? null, oauth.clientId || null]);
}

export function clientCredentials(server: ProtectedServer): Promise<Token> {
  return explained(server, [], async () => {
    const { clientId, clientSecret, privateKey } = server.oauth;
    if (!clientId || !(clientSecret || privateKey))
      throw unusable(
        'The client has no credentials.',
        'Set oauth.clientId, and oauth.clientSecret or oauth.privateKey.',
      );
    const authority = await discover(server);
    const { issuer: expectedIssuer } = authority.issuer;
    const { token } = await request(server.oauth, { authority }, ({ clientInformation, ...terms }) => {
      const provider = new ClientCredentialsProvider({
        clientId,
        clientSecret: '',
        scope: authority.scope,
        expectedIssuer,
      });
      provider.saveClientInformation(clientInformation);
      const { addClientAuthentication } = terms;
      return fetchToken(Object.assign(provider, { addClientAuthentication }), expectedIssuer, terms);
    });
    return token;
  });
}

export function refresh(server: ProtectedServer, login: Login, refreshToken: string): Promise<Login> {
  return explained(server, [refreshToken, login.registered?.client_secret], async () => {
    const renewed = await request(server.oauth, login, (terms) =>
      refreshAuthorization(terms.metadata.issuer, { ...terms, refreshToken }),
    );
    return { ...login, ...renewed };
  });
}

/** Shows a person the address, and returns the query that their browser comes back with, which must carry `state`. */
export type AskConsent = (address: URL, state: string) => Promise<URLSearchParams>;

export function logIn(server: ProtectedServer, redirectUri: string, ask: AskConsent): Promise<Login> {
  return explained(server, [], async () => {
    const { oauth } = server;
    const authority = await discover(server);
    const { issuer: metadata, resource } = authority;
    // The specification demands this check, which the SDK makes only if the list is there.
    if (!metadata.code_challenge_methods_supported?.includes('S256'))
      throw unusable('The issuer does not say that it supports PKCE with S256.', 'Turn that on at the issuer.');
    // Many issuers give a refresh token only if they are asked.
    const offline = metadata.scopes_supported?.includes('offline_access') ? ['offline_access'] : [];
    const scope = [...new Set([...(authority.scope?.split(' ') ?? []), ...offline])].join(' ').trim() || undefined;
    const registered = oauth.clientId ? undefined : await register(authority, redirectUri);
    const state = randomUUID();
    const { authorizationUrl, codeVerifier } = await startAuthorization(metadata.issuer, {
      ...{ metadata, resource, scope, state, redirectUrl: redirectUri },
      clientInformation: clientOf(oauth, registered),
    });
    const authorizationCode = codeIn(await ask(authorizationUrl, state), metadata.issuer);
    const given = await request(oauth, { authority, registered }, (terms) =>
      exchangeAuthorization(metadata.issuer, { ...terms, authorizationCode, codeVerifier, redirectUri }),
    );
    return { madeFor: purposeOf(server), authority, registered, ...given };
  });
}

function register({ issuer: metadata }: Authority, redirectUri: string): Promise<OAuthClientInformationMixed> {
  if (!metadata.registration_endpoint) {
    const fix = `Register one with the redirect URI ${redirectUri}, and set oauth.clientId and oauth.issuer.`;
    throw unusable(`The issuer ${metadata.issuer} lets no client register itself.`, fix);
  }
  const clientMetadata = {
    ...{ client_name: 'Belay', redirect_uris: [redirectUri], token_endpoint_auth_method: 'none' },
    ...{ grant_types: ['authorization_code', 'refresh_token'], response_types: ['code'] },
  };
  return registerClient(metadata.issuer, { metadata, clientMetadata, fetchFn: limitedFetch() });
}

function codeIn(answer: URLSearchParams, issuer: string): string {
  // One issuer must not be sent another's code (RFC 9207).
  if (!isSame(answer.get('iss') ?? issuer, issuer))
    throw unusable(`The answer came from another issuer than ${issuer}.`, 'Check its url and oauth.issuer.');
  const code = answer.get('code');
  if (code) return code;
  const reason = [answer.get('error') ?? 'no code', answer.get('error_description')].filter(Boolean).join(': ');
  throw unusable(`The issuer answered with ${reason}.`, 'Try again, with an account that may use the server.');
}

interface Terms {
  metadata: Authority['issuer'];
  resource: string;
  clientInformation: OAuthClientInformationMixed;
  addClientAuthentication?: AddClientAuthentication;
  fetchFn: FetchLike;
}

/**
 * An issuer lists the ways in which it takes secrets, but not the one that it has registered for this client. The body
 * is tried first, since issuers disagree on how the header is encoded. A client is refused before its grant is spent.
 */
async function request(
  oauth: OAuthOptions,
  { authority: { issuer: metadata, resource }, registered }: Pick<Login, 'authority' | 'registered'>,
  send: (terms: Terms) => Promise<OAuthTokens>,
): Promise<Pick<Login, 'token' | 'refreshToken'>> {
  const client = clientOf(oauth, registered);
  const addClientAuthentication = oauth.privateKey ? signingWith(oauth.privateKey, client.client_id) : undefined;
  const terms = { metadata, resource, addClientAuthentication, fetchFn: limitedFetch() };
  const inHeader = (): Promise<OAuthTokens> => send({ ...terms, clientInformation: client });
  const inBody = { ...client, token_endpoint_auth_method: 'client_secret_post' };
  const askedAt = Date.now();
  const given = await (oauth.clientSecret &&
  metadata.token_endpoint_auth_methods_supported?.includes('client_secret_post')
    ? send({ ...terms, clientInformation: inBody }).catch((error: unknown) =>
        error instanceof InvalidClientError ? inHeader() : Promise.reject(error),
      )
    : inHeader());
  // The error of a header that cannot be set would quote it.
  if (!/^[!-~]+$/.test(given.access_token)) throw new SyntaxError();
  const lifeMs = (given.expires_in ?? 0) * SECOND_MS;
  const times = {
    expiresAt: askedAt + lifeMs,
    renewAt: askedAt + Math.max(lifeMs / 2, lifeMs - limits.mcpRenewEarlyMs),
  };
  return { token: { value: given.access_token, ...(lifeMs > 0 && times) }, refreshToken: given.refresh_token };
}

function clientOf(oauth: OAuthOptions, registered: Login['registered']): OAuthClientInformationMixed {
  return registered ?? { client_id: oauth.clientId as string, client_secret: oauth.clientSecret || undefined };
}

function signingWith(pem: string, clientId: string): AddClientAuthentication {
  let key: KeyObject | undefined;
  try {
    key = createPrivateKey(pem);
  } catch {
    // It is reported below.
  }
  const isP256 = key?.asymmetricKeyDetails?.namedCurve === 'prime256v1';
  if (!key || !(isP256 || key.asymmetricKeyType === 'rsa'))
    throw unusable('oauth.privateKey is no RSA or P-256 key.', 'Give it the text of a PEM file with no passphrase.');
  const privateKey = { ...key.export({ format: 'jwk' }) };
  return createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg: isP256 ? 'ES256' : 'RS256' });
}

const PASSING = ['server_error', 'temporarily_unavailable', 'too_many_requests'];

/** Throws `call_failed` for what may pass, and else `no_access_token`. Neither has a cause, which could hold a secret. */
async function explained<T>(
  server: ProtectedServer,
  secrets: (string | undefined)[],
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { name, oauth } = server;
    const lead = `No token can be had for the MCP server "${name}".`;
    if (error instanceof BelayError) throw new BelayError(error.code, `${lead} ${error.message}`, { fix: error.fix });
    const hidden = [...secrets, oauth.clientSecret].flatMap((one) => (one ? [one, encodeURIComponent(one)] : []));
    const reason = describeError(withoutSecrets(hidden, reasonOf(error))).replace(/\.$/, '');
    if (!(error instanceof OAuthError) || PASSING.includes(error.errorCode))
      throw new BelayError('call_failed', `${lead} ${reason}.`, { fix: 'Check that it and its issuer are up.' });
    const isLoginsOwn = error.errorCode === 'invalid_grant' || (error instanceof InvalidClientError && !oauth.clientId);
    if (oauth.grant === 'authorization_code' && isLoginsOwn) throw needsLogin(name, `needs a new login. ${reason}`);
    throw unusable(`${lead} ${reason}.`, 'Compare its oauth options with the client at the issuer.');
  }
}

function reasonOf(error: unknown): string {
  // The SDK and the parsers quote a reply that they cannot read, which may hold a token.
  if (error instanceof SyntaxError || (error as Error).name?.endsWith('ZodError'))
    return 'A reply does not follow the protocol';
  if (!(error instanceof OAuthError)) return describeError(error);
  const [status] = /^HTTP \d+(?=: )/.exec(error.message) ?? [];
  return `The issuer answered with ${status ?? [error.errorCode, error.message].filter(Boolean).join(': ')}`;
}
