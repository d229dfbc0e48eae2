import type { DefinitionChecks } from '../../../define/checks.ts';
import { isRecord } from '../../../values/json.ts';

export interface OAuthOptions {
  /**
   * With `'client_credentials'`, Belay acts as itself. With `'authorization_code'`, which needs a `lockFile`, it acts
   * as whoever ran `belay mcp login`.
   */
  grant: 'client_credentials' | 'authorization_code';
  /**
   * The authorization server, and the only one that gets your client's credentials. Default at login: the one that the
   * MCP server names.
   */
  issuer?: string;
  /**
   * Your client's id, which needs `issuer`. Its redirect URI is `http://127.0.0.1:7421/callback`. Without one, the
   * login registers a client.
   */
  clientId?: string;
  /** Sent as `client_secret_post` or `client_secret_basic`, whichever the issuer takes. */
  clientSecret?: string;
  /** An RSA or P-256 key in PEM, for `private_key_jwt` instead of a secret. No `kid` is sent. */
  privateKey?: string;
  /**
   * Scopes, separated by spaces. A login adds `offline_access` if the issuer lists it. Default: what the server asks
   * for.
   */
  scope?: string;
}

/** A server whose requests carry an access token. */
export interface ProtectedServer {
  name: string;
  url: string | URL;
  oauth: OAuthOptions;
}

const TEXTS = ['issuer', 'clientId', 'clientSecret', 'privateKey', 'scope'] as const;

/** A missing id or secret is found when a token is needed, so that a config with a lock file loads without them. */
export function checkOAuth(checks: DefinitionChecks, server: ProtectedServer & { lockFile?: unknown }): void {
  const { oauth, url, lockFile } = server;
  if (!isRecord(oauth as unknown)) checks.fail('oauth must be an object.');
  checks.options(oauth, ['grant', ...TEXTS], 'oauth.');
  const grant = checks.oneOf('oauth.grant', oauth.grant, ['client_credentials', 'authorization_code']);
  const wrong = TEXTS.find((option) => !['string', 'undefined'].includes(typeof oauth[option]));
  if (wrong) checks.fail(`oauth.${wrong} must be text.`);
  if (!isSafe(url)) checks.fail('with oauth, url must be https, except on loopback.');
  if (oauth.issuer !== undefined && !isSafe(oauth.issuer))
    checks.fail('oauth.issuer must be an https URL, except on loopback.');
  if (oauth.clientSecret && oauth.privateKey) checks.fail('give it either oauth.clientSecret or oauth.privateKey.');
  const hasOwnClient = grant === 'client_credentials' || oauth.clientId || oauth.clientSecret || oauth.privateKey;
  if (hasOwnClient && !oauth.issuer)
    checks.fail(
      'set oauth.issuer to where the client is registered. Otherwise the server could choose who gets its secret.',
    );
  if (grant === 'authorization_code' && lockFile === undefined)
    checks.fail('this grant needs a lockFile, since a config loads before the database with the tokens is open.');
}

/**
 * Whether credentials may be sent there. Of an address that another has named, `namedBy` is that other's: a server
 * elsewhere must not point Belay at this machine.
 */
export function isSafe(address: string | URL, namedBy: string | URL = address): boolean {
  const url = URL.parse(String(address));
  if (!url) return false;
  return isLoopback(url) ? /^https?:$/.test(url.protocol) && isLoopback(new URL(namedBy)) : url.protocol === 'https:';
}

function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/.test(hostname);
}
