// MCP's authorization: /mcp is an OAuth resource of its own, whose tokens come from the issuer of single sign-on.
import { type Context, Hono } from 'hono';
import { holdsRole } from '../../../../policies/permissions.ts';
import type { Policy } from '../../../../policies/policy.ts';
import type { Caller } from '../../../../src/api/identity.ts';
import { BelayError } from '../../../../src/errors/errors.ts';
import { suggest } from '../../../../src/values/text.ts';
import { type Claims, callerOf } from './claims.ts';
import type { Issuer } from './issuer.ts';
import { MCP_PATH, type McpSettings } from './settings.ts';

const SCOPE = 'belay:tools';
const METADATA_PATH = `/.well-known/oauth-protected-resource${MCP_PATH}`;

class InsufficientScope extends BelayError {}

/** Publishes where tokens come from (RFC 9728), and points refusals there. It is mounted before `authenticate`. */
export function mcpResourceRoutes(issuer: Issuer | undefined, { allowed }: Policy): Hono {
  const app = new Hono();
  const settings = issuer?.settings.mcp;
  const unknown = settings?.agents.find(({ agent }) => !allowed.has(agent))?.agent;
  if (unknown !== undefined) {
    const problem = `BELAY_OIDC_MCP_AGENTS names "${unknown}", which is no allow-list of the policy.`;
    throw new BelayError('invalid_usage', problem, { fix: suggest(unknown, [...allowed.keys()]) });
  }
  if (issuer && settings) {
    app.get(METADATA_PATH, async (c) =>
      c.json({
        resource: settings.resource,
        resource_name: 'Belay',
        authorization_servers: [(await issuer.client()).serverMetadata().issuer],
        scopes_supported: [SCOPE],
        bearer_methods_supported: ['header'],
      }),
    );
    app.use(MCP_PATH, async (c, next) => {
      await next();
      if (c.res.status === 401 || c.error instanceof InsufficientScope)
        c.res.headers.set('www-authenticate', challenge(c, settings));
    });
  }
  // A client that looks for metadata would otherwise be led to the sign-in page, and try to parse that.
  return app.get('/.well-known/*', ({ req }) => {
    const fix = 'Send a token from "belay token create --agent". For OAuth, set BELAY_OIDC_MCP_AGENTS on the server.';
    throw new BelayError('not_found', `There is no route GET ${req.path}.`, settings ? {} : { fix });
  });
}

function challenge({ req, res }: Context, { resource }: McpSettings): string {
  const error = res.status === 401 ? 'invalid_token' : 'insufficient_scope';
  const where = `resource_metadata="${new URL(METADATA_PATH, resource).href}", scope="${SCOPE}"`;
  // A request with no credentials gets no error code (RFC 6750).
  return req.header('authorization') ? `Bearer error="${error}", ${where}` : `Bearer ${where}`;
}

/** The token's person, under the allow-list of their role. Nothing that the client sends or asks for chooses it. */
export async function mcpCaller(issuer: Issuer, jwt: string): Promise<Caller> {
  const { mcp } = issuer.settings;
  if (!mcp) {
    const fix = 'Set BELAY_OIDC_MCP_AGENTS on the server, or use a token from "belay token create --agent".';
    throw new BelayError('unauthenticated', 'This MCP server takes no JWTs.', { fix });
  }
  const fix = `Get a new token from BELAY_OIDC_ISSUER, for the resource ${mcp.resource} and the scope "${SCOPE}".`;
  const claims = await issuer.verify(jwt, mcp.resource).catch((error: unknown) => {
    const isBad = error instanceof BelayError && error.code === 'unauthenticated';
    throw isBad ? new BelayError(error.code, error.message, { fix }) : error;
  });
  if (!hasScope(claims)) throw new InsufficientScope('forbidden', `The token lacks the scope "${SCOPE}".`, { fix });
  const person = callerOf(claims, issuer.settings);
  const agent = mcp.agents.find(({ role }) => holdsRole(person, role))?.agent;
  if (agent !== undefined) return { ...person, agent, can: ['propose'] };
  throw new BelayError('forbidden', `No role of "${person.name}" has an allow-list for MCP.`, {
    fix: 'Name one of their roles in BELAY_OIDC_MCP_AGENTS.',
  });
}

/**
 * A model may be able to read its client's token, and must not decide reviews with it. The audience does not keep it
 * out of the API, since some issuers put every audience of a person into each token.
 */
export function refuseMcpToken({ settings: { mcp } }: Issuer, claims: Claims): void {
  if (!hasScope(claims) && !(mcp && [claims.aud].flat().includes(mcp.resource))) return;
  throw new BelayError('unauthenticated', `This token is an MCP client's, and is good at ${MCP_PATH} alone.`, {
    fix: `Get one for the audience in BELAY_OIDC_AUDIENCE alone, without the scope "${SCOPE}".`,
  });
}

/** `scope` is the standard's claim. Okta and Entra write `scp`, as a list and as text. */
function hasScope({ scope, scp }: Claims): boolean {
  return [scope, scp].flat().some((text) => typeof text === 'string' && text.split(' ').includes(SCOPE));
}
