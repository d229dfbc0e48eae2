// Finds where a server's tokens come from. The SDK fetches the documents, and believes whatever they say.
import {
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from '@modelcontextprotocol/sdk/client/auth.js';
import type {
  AuthorizationServerMetadata,
  OAuthProtectedResourceMetadata,
} from '@modelcontextprotocol/sdk/shared/auth.js';
import { checkResourceAllowed } from '@modelcontextprotocol/sdk/shared/auth-utils.js';
import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
import { BelayError } from '../../../errors/errors.ts';
import { limits } from '../../../limits.ts';
import { clip } from '../../../values/text.ts';
import { isSafe, type ProtectedServer } from './options.ts';

export interface Authority {
  issuer: AuthorizationServerMetadata;
  /** The MCP server's name at the issuer, to which its tokens are bound (RFC 8707). */
  resource: string;
  scope?: string;
}

/** All its requests share one time limit. */
export function limitedFetch(): FetchLike {
  const signal = AbortSignal.timeout(limits.mcpIssuerMs);
  return (url, init) => fetch(url, { ...init, signal });
}

export async function discover(server: ProtectedServer): Promise<Authority> {
  const { oauth } = server;
  const fetchFn = limitedFetch();
  const url = new URL(server.url);
  const { described, scope } = await describe(url, fetchFn);
  // The query may hold a key.
  const resource = described?.resource ?? url.origin + url.pathname.replace(/^\/$/, '');
  // It would otherwise be sent a token that is good at another server.
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw unusable(`It calls itself ${quoted(resource)}, which its url is no part of.`, 'Check its url.');

  const named = described?.authorization_servers ?? [];
  const wanted = oauth.issuer ?? named[0];
  if (!wanted) throw unusable('It names no authorization server.', 'Set oauth.issuer.');
  if (named.length > 0 && !named.some((one) => isSame(one, wanted))) {
    const fix = 'Correct oauth.issuer, if the client is registered there.';
    throw unusable(`It takes the tokens of ${quoted(named.join(', '))}, and not of ${wanted}.`, fix);
  }
  if (!oauth.issuer && !isSafe(wanted, url))
    throw unusable(`Its issuer ${quoted(wanted)} is not https, or is on this machine.`, 'Set oauth.issuer.');
  const issuer = await issuerAt(wanted, fetchFn);
  return { issuer, resource, scope: oauth.scope ?? scope ?? described?.scopes_supported?.join(' ') };
}

/** What the server says of itself (RFC 9728). Its answer to a request with no token tells where, and which scope it wants. */
async function describe(
  url: URL,
  fetchFn: FetchLike,
): Promise<{ described?: OAuthProtectedResourceMetadata; scope?: string }> {
  const answer = await fetchFn(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }),
    redirect: 'manual',
  });
  await answer.body?.cancel();
  if (answer.status >= 500) throw new Error(`It answered HTTP ${answer.status}`);
  const { resourceMetadataUrl: named, scope } = extractWWWAuthenticateParams(answer);
  // A server must not have Belay fetch from other hosts of its network.
  const resourceMetadataUrl = named?.origin === url.origin ? named : undefined;
  const described = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchFn).catch(
    (error: unknown) => {
      if (resourceMetadataUrl) throw error;
    },
  );
  return { described: described ?? undefined, scope };
}

async function issuerAt(address: string, fetchFn: FetchLike): Promise<AuthorizationServerMetadata> {
  const found = await discoverAuthorizationServerMetadata(address, { fetchFn });
  if (!found) throw new Error(`The issuer ${quoted(address)} cannot be reached, or publishes no metadata`);
  // Also the audience of a signed assertion, which must be good at no other issuer.
  if (!isSame(found.issuer, address))
    throw unusable(`The issuer ${quoted(address)} calls itself ${quoted(found.issuer)}.`, 'Check oauth.issuer.');
  const { token_endpoint, authorization_endpoint, registration_endpoint = token_endpoint } = found;
  const unsafe = [token_endpoint, authorization_endpoint, registration_endpoint].find((one) => !isSafe(one, address));
  if (!unsafe) return found;
  throw unusable(`The issuer's endpoint ${quoted(unsafe)} is not https, or is on this machine.`, 'Mend the issuer.');
}

export function isSame(one: string, other: string): boolean {
  const plain = (address: string): string => (URL.parse(address)?.href ?? address).replace(/\/$/, '');
  return plain(one) === plain(other);
}

/** For what trying again will not mend. The message holds the next step too, since a refused write keeps no more. */
export function unusable(problem: string, fix: string): BelayError {
  return new BelayError('no_access_token', `${problem} ${fix}`, { fix });
}

function quoted(text: string): string {
  return JSON.stringify(clip(text, 200));
}
