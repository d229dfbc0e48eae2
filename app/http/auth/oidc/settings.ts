import { PUBLIC } from '../../../../policies/permissions.ts';
import { BelayError } from '../../../../src/errors/errors.ts';
import { suggest } from '../../../../src/values/text.ts';
import { readPublicUrl } from '../../../process/settings.ts';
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
  /** With it, the MCP server takes the issuer's access tokens. */
  mcp?: McpSettings;
}

export interface McpSettings {
  /** The audience of those tokens. It never comes from a request, whose Host anyone can choose. */
  resource: string;
  /** A person gets the allow-list of the first entry whose role they hold. */
  agents: { role: string; agent: string }[];
}

export const MCP_PATH = '/mcp';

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
  'MCP_AGENTS',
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
  const mcp = readMcp(read('MCP_AGENTS'), env);
  if (mcp && mcp.resource === audience)
    refuse('BELAY_OIDC_AUDIENCE is the address of the MCP server.', 'Give the API an audience of its own.');
  if (!audience && !clientId && !mcp) {
    refuse(
      'BELAY_OIDC_ISSUER is set, but nothing uses it.',
      'Set BELAY_OIDC_CLIENT_ID for browser sign-in, BELAY_OIDC_AUDIENCE for bearer JWTs, or BELAY_OIDC_MCP_AGENTS for MCP clients.',
    );
  }
  const clientSecret = read('CLIENT_SECRET');
  if (clientSecret && !clientId)
    refuse('BELAY_OIDC_CLIENT_SECRET is set without a client.', 'Set BELAY_OIDC_CLIENT_ID.');
  const scopes = [...new Set(['openid', ...(read('SCOPES') ?? 'profile email').split(/[\s,]+/)])].join(' ');
  const claims = { nameClaim: read('NAME_CLAIM') ?? 'sub', rolesClaim: read('ROLES_CLAIM') ?? 'roles' };
  return { issuer, audience, clientId, clientSecret, scopes, ...claims, tenantClaim: read('TENANT_CLAIM'), mcp };
}

function readMcp(list: string | undefined, env: NodeJS.ProcessEnv): McpSettings | undefined {
  if (!list) return undefined;
  const publicUrl = readPublicUrl(env);
  if (!publicUrl || !isTrustworthy(publicUrl)) {
    const fix = 'Set it to the origin that MCP clients use. Plain http is allowed on loopback only.';
    refuse('BELAY_OIDC_MCP_AGENTS needs an https BELAY_PUBLIC_URL.', fix);
  }
  const agents = list.split(',').map((entry) => {
    const [, role = PUBLIC, agent] = /^(?:(.+?) *= *)?([\w-]+)$/.exec(entry.trim()) ?? [];
    const fix = 'Write it as "finance=payments,support": a role and its allow-list, or an allow-list for everyone.';
    return agent ? { role, agent } : refuse(`BELAY_OIDC_MCP_AGENTS has the entry ${JSON.stringify(entry)}.`, fix);
  });
  return { resource: new URL(MCP_PATH, publicUrl).href, agents };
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
