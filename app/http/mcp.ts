// Belay's MCP server over Streamable HTTP. It keeps nothing between requests, so any replica can answer any of them.
import { type Context, type ErrorHandler, type Handler, Hono, type MiddlewareHandler } from 'hono';
import { z } from 'zod';
import { withPermissions } from '../../policies/access.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { createClient } from '../../src/api/client.ts';
import { type Caller, nameSchema } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { HOUR_MS, parseDuration } from '../../src/time/duration.ts';
import { requireAgentsToken, withSdk } from '../mcp/access.ts';
import { type Hosting, ownOrigin, requireOwnHost } from './auth/same-origin.ts';
import type { Authenticated } from './endpoint.ts';
import { readBytes, readQuery } from './requests.ts';

const querySchema = z.strictObject({
  agent: nameSchema.optional(),
  wait: z
    .string()
    .transform(parseDuration)
    .pipe(z.number('It must be a duration, such as 4s').positive().max(HOUR_MS, 'It must be 1h at most'))
    .optional(),
});

/** The specification demands both checks, against a page that reaches a local server through its visitor's browser. */
export function refuseOtherSites(hosting: Hosting): MiddlewareHandler {
  return (c, next) => {
    requireOwnHost(hosting, c);
    const origin = c.req.header('origin');
    if (origin === undefined || origin === ownOrigin(hosting, c).origin) return next();
    const fix = 'Connect from a program, which sends no Origin.';
    throw new BelayError('forbidden', "Another site's page may not use this MCP server.", { fix });
  };
}

interface Surroundings {
  runtime: Runtime;
  hosting: Hosting;
  stopping: AbortSignal;
  answerError: ErrorHandler;
}

/** It is a client of `api` like any other, but calls it within this process, as the caller that has been authenticated. */
export function mcpEndpoint(api: Hono<Authenticated>, surroundings: Surroundings): Handler<Authenticated> {
  const { runtime, hosting, stopping, answerError } = surroundings;
  const within = new Hono<Authenticated & { Bindings: { caller: Caller } }>()
    .use((c, next) => {
      c.set('caller', c.env.caller);
      return next();
    })
    .route('/v1', api)
    .onError(answerError);

  return async (c: Context<Authenticated>) => {
    const { caller } = c.var;
    requireAgentsToken({ ...caller, permissions: withPermissions(runtime.policy, caller).can });
    // There is no stream to listen to, and no session to end.
    if (c.req.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } });
    const { agent, wait: waitMs } = await readQuery(c.req, querySchema);
    const body = await readBytes(c.req, limits.requestWithFilesBytes);
    const { answerOverHttp } = await withSdk(() => import('../mcp/http.ts'));
    const url = ownOrigin(hosting, c).origin;
    const client = createClient({
      url,
      token: 'none',
      fetch: async (to, init) => within.request(to, init, { caller }),
    });
    return answerOverHttp({ connect: async () => ({ client, url }), agent, waitMs, stopping }, c.req.raw, body);
  };
}
