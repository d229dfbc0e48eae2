import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import type { Runtime } from '../../runtime/runtime.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { DEFAULT_PORT } from '../local/dev-access.ts';
import { healthRoutes, type Readiness } from '../process/health.ts';
import type { Access, AccessSettings } from './auth/access.ts';
import { authenticate } from './auth/authenticate.ts';
import { securityHeaders } from './auth/headers.ts';
import { Issuer } from './auth/oidc/issuer.ts';
import { mcpResourceRoutes } from './auth/oidc/mcp-resource.ts';
import { isLoopback } from './auth/same-origin.ts';
import { signInRoutes } from './auth/sign-in.ts';
import { consoleRoutes } from './console.ts';
import type { Authenticated } from './endpoint.ts';
import { mcpEndpoint, refuseOtherSites } from './mcp.ts';
import { logFailure, observeRequests } from './observe.ts';
import { problem } from './problems.ts';
import { routes } from './routes.ts';

export interface Address {
  host: string;
  /** Without one: the usual port if it is free, and otherwise any. */
  port?: number;
}

function createApp(runtime: Runtime, access: Access, stopping: AbortSignal, readiness: Readiness): Hono<Authenticated> {
  async function answerError(error: Error, c: Context): Promise<Response> {
    const known = error instanceof BelayError ? problem(error) : undefined;
    // An outage is logged once by the relay, and not for every request.
    if (known && known.status !== 500) return known;
    await logFailure(runtime, c, error, 'A request failed');
    return known ?? problem(new BelayError('internal_error', 'The request failed inside Belay.'));
  }

  const app = new Hono<Authenticated>();
  app.use(securityHeaders(access.hosting));
  app.route('/', healthRoutes(readiness));
  app.use('/v1/*', observeRequests(runtime));
  app.route('/', signInRoutes(access));
  app.use('/mcp', refuseOtherSites(access.hosting));
  app.route('/', mcpResourceRoutes(access.issuer, runtime.policy));
  // Everything below needs a caller.
  app.use(authenticate(access));
  const api = routes(runtime, stopping);
  app.route('/v1', api);
  app.all('/mcp', mcpEndpoint(api, { runtime, hosting: access.hosting, stopping, answerError }));
  app.route('/', consoleRoutes());
  app.notFound(({ req }) => problem(new BelayError('not_found', `There is no route ${req.method} ${req.path}.`)));
  app.onError(answerError);
  return app;
}

export async function listen(
  runtime: Runtime,
  { host, port }: Address,
  { publicUrl, oidc }: AccessSettings,
  readiness: Readiness,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { db, log } = runtime;
  const hosting = { publicUrl, onLoopback: true };
  const stopping = new AbortController();
  const app = createApp(
    runtime,
    { db, log, hosting, issuer: oidc && new Issuer(oidc, log) },
    stopping.signal,
    readiness,
  );
  // The adaptor would otherwise replace the global Request and Response, which users' tools share with it.
  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  const bind = (wanted: number): Promise<unknown> => once(server.listen(wanted, host), 'listening');
  await (port === undefined ? bind(DEFAULT_PORT).catch(() => bind(0)) : bind(port)).catch((cause: unknown) => {
    throw new BelayError('invalid_usage', `The API cannot listen: ${describeError(cause)}`, {
      fix: 'Pass another --port.',
    });
  });
  const bound = server.address() as AddressInfo;
  hosting.onLoopback = isLoopback(bound.address);
  if (!hosting.onLoopback && !publicUrl?.startsWith('https:')) {
    log.warn(
      { host },
      'Tokens and cookies may cross the network as plain text. Put a TLS proxy in front, and set BELAY_PUBLIC_URL',
    );
  }
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async stop() {
      const closed = once(server.close(), 'close');
      stopping.abort();
      const idle = setInterval(() => server.closeIdleConnections(), 50);
      const impatient = setTimeout(() => server.closeAllConnections(), 5 * SECOND_MS);
      await closed;
      clearInterval(idle);
      clearTimeout(impatient);
    },
  };
}
