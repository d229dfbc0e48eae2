import { BelayError } from '../../../../src/errors/errors.ts';
import { suggest } from '../../../../src/values/text.ts';
import { isLoopback } from '../same-origin.ts';

export interface OidcSettings {
  issuer: string;
  /** With one, bearer JWTs are accepted. */
  audience?: string;
  /** With one, browsers are offered single sign-on. */
  clientId?: string;
  clientSecret?: string;
  scopes: string;
  nameClaim: string;
  rolesClaim: string;
  /** With one, everyone from the issuer is bound to a tenant, or is refused. */
  tenantClaim?: string;
}

const PREFIX = 'BELAY_OIDC_';
const NAMES = [
  'ISSUER',
  'AUDIENCE',
  'CLIENT_ID',
  'CLIENT_SECRET',
  'SCOPES',
  'NAME_CLAIM',
  'ROLES_CLAIM',
  'TENANT_CLAIM',
] as const;
const ANY_ENTRA_TENANT = /^https:\/\/login\.microsoftonline\.com\/(common|organizations)(\/|$)/;

/** Undefined if no BELAY_OIDC_* variable is set. Settings that cannot work are refused before anyone signs in. */
export function readOidcSettings(env: NodeJS.ProcessEnv): OidcSettings | undefined {
  const given = Object.keys(env).filter((name) => name.startsWith(PREFIX) && env[name]);
  if (given.length === 0) return undefined;
  const known = NAMES.map((name) => PREFIX + name);
  const unknown = given.find((name) => !known.includes(name));
  if (unknown) refuse(`${unknown} is not a setting.`, suggest(unknown, known));

  const read = (name: (typeof NAMES)[number]): string | undefined => env[PREFIX + name]?.trim() || undefined;
  const [issuer, audience, clientId] = [read('ISSUER'), read('AUDIENCE'), read('CLIENT_ID')];
  if (!issuer || !isTrustworthy(issuer)) {
    refuse(
      `BELAY_OIDC_ISSUER is ${issuer ? 'not an https URL' : 'not set'}.`,
      'Set it to the "iss" of the issuer\'s tokens. Plain http is allowed on loopback only.',
    );
  }
  if (ANY_ENTRA_TENANT.test(issuer)) {
    refuse(
      'BELAY_OIDC_ISSUER names no one tenant of Entra.',
      'Set it to https://login.microsoftonline.com/<tenant id>/v2.0.',
    );
  }
  if (!audience && !clientId) {
    refuse(
      'BELAY_OIDC_ISSUER is set, but nothing uses it.',
      'Set BELAY_OIDC_CLIENT_ID for browser sign-in, BELAY_OIDC_AUDIENCE for bearer JWTs, or both.',
    );
  }
  const clientSecret = read('CLIENT_SECRET');
  if (clientSecret && !clientId)
    refuse('BELAY_OIDC_CLIENT_SECRET is set without a client.', 'Set BELAY_OIDC_CLIENT_ID.');
  const scopes = [...new Set(['openid', ...(read('SCOPES') ?? 'profile email').split(/[\s,]+/)])].join(' ');
  const claims = { nameClaim: read('NAME_CLAIM') ?? 'sub', rolesClaim: read('ROLES_CLAIM') ?? 'roles' };
  return { issuer, audience, clientId, clientSecret, scopes, ...claims, tenantClaim: read('TENANT_CLAIM') };
}

/** Whether the address is safe from tampering on the network. */
export function isTrustworthy(address: string): boolean {
  if (!URL.canParse(address)) return false;
  const { protocol, hostname } = new URL(address);
  return protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname));
}

function refuse(problem: string, fix: string): never {
  throw new BelayError('invalid_usage', problem, { fix });
}
