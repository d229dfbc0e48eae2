import type { Context, MiddlewareHandler } from 'hono';
import { sessionCaller } from '../../../runtime/store/access/sessions.ts';
import { holderOf, type StoredToken, useToken } from '../../../runtime/store/access/tokens.ts';
import type { Caller } from '../../../src/api/identity.ts';
import { SHOWN_TO_HEADER, shownTo } from '../../../src/api/shown-to.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import type { Access } from './access.ts';
import { cookie } from './cookies.ts';
import { callerOf } from './oidc/claims.ts';
import type { Issuer } from './oidc/issuer.ts';
import { mcpCaller, refuseMcpToken } from './oidc/mcp-resource.ts';
import { MCP_PATH } from './oidc/settings.ts';
import { returnPath, withReturnPath } from './return-path.ts';
import { isApi, isRead, requireOwnHost, requireOwnPage } from './same-origin.ts';

const JWT = /^[\w-]+\.[\w-]+\.[\w-]*$/;

/** Sets `caller`. Routes that are mounted after it need a token or a session. */
export function authenticate(access: Access): MiddlewareHandler<{ Variables: { caller: Caller } }> {
  return async (c, next) => {
    const caller = await identify(access, c);
    if (!caller) return refuseAnonymous(access, c);
    if ((c.req.header(SHOWN_TO_HEADER) ?? shownTo(caller)) !== shownTo(caller))
      throw new BelayError('unauthenticated', 'Somebody else has signed in since.', { fix: 'Load the page again.' });
    c.set('caller', caller);
    await next();
    if (c.res.body && c.res.headers.get('content-type')?.startsWith('text/event-stream')) {
      c.res = new Response(c.res.body.pipeThrough(whileAuthenticated(access, c)), c.res);
    }
    return undefined;
  };
}

/** A bearer token that fails is an error even beside a good cookie: the caller meant to act as its holder. */
async function identify(access: Access, c: Context): Promise<Caller | undefined> {
  const { db, hosting, issuer } = access;
  const token = /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
  if (token && issuer && JWT.test(token)) return (c.req.path === MCP_PATH ? mcpCaller : jwtCaller)(issuer, token);
  if (token) return holderOf(requireActive(await useToken(db, { token })));

  const secret = cookie(hosting, c, 'session').value;
  if (!secret) return undefined;
  requireOwnHost(hosting, c);
  const caller = await sessionCaller(db, secret, issuer?.settings.tenantClaim !== undefined);
  if (caller) requireOwnPage(hosting, c);
  return caller;
}

export function requireActive(token: StoredToken | undefined): StoredToken {
  if (token?.status === 'active') return token;
  const problem = { unknown: 'is not known', expired: 'has expired', revoked: 'has been revoked' };
  throw new BelayError('unauthenticated', `The token ${problem[token?.status ?? 'unknown']}.`);
}

function refuseAnonymous({ hosting }: Access, c: Context): Response {
  if (isRead(c) && !isApi(c)) {
    const { pathname, search } = new URL(c.req.url);
    return c.redirect(withReturnPath('/sign-in', returnPath(pathname + search)), 303);
  }
  if (!cookie(hosting, c, 'session').value) throw new BelayError('unauthenticated', 'There is no bearer token.');
  throw new BelayError('unauthenticated', 'The session has ended.', { fix: 'Sign in again.' });
}

/** A stream outlives the check that opened it, so each event is checked again. A client that reconnects learns why. */
function whileAuthenticated(access: Access, c: Context): TransformStream<Uint8Array, Uint8Array> {
  return new TransformStream({
    async transform(chunk, stream) {
      if (await identify(access, c).catch(() => undefined)) stream.enqueue(chunk);
      else stream.terminate();
    },
  });
}

async function jwtCaller(issuer: Issuer, jwt: string): Promise<Caller> {
  const { audience } = issuer.settings;
  // Without an audience, a token that the issuer made for any other service would do.
  if (!audience) {
    throw new BelayError('unauthenticated', 'This server takes no JWTs.', {
      fix: 'Set BELAY_OIDC_AUDIENCE on the server, or use a token from "belay token create".',
    });
  }
  const claims = await issuer.verify(jwt, audience);
  refuseMcpToken(issuer, claims);
  return callerOf(claims, issuer.settings);
}
