// Serves metrics and health checks. They need no token, so they have a port of their own.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { Hono } from 'hono';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { Metrics, Runtime } from '../../runtime/runtime.ts';
import { readGauges } from '../../runtime/store/telemetry/gauges.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { packageInfo } from '../../src/files/package.ts';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { healthRoutes, type Readiness, sharedAttempt } from '../process/health.ts';
import { countFact, createInstruments } from './counters.ts';
import { gaugesOf } from './gauges.ts';
import { startAtZero } from './zeros.ts';

export interface MetricsAddress {
  /** Default 127.0.0.1. */
  host?: string;
  /** 0 picks a free one. */
  port: number;
}

/** Node's own metrics watch the whole process and cannot be stopped, so all its servers share one set. */
let nodeMetrics: Registry | undefined;

/** Also sets `runtime.metrics`. Until then the process counts nothing. */
export async function serveMetrics(
  runtime: Runtime,
  { host = '127.0.0.1', port }: MetricsAddress,
  readiness: Readiness,
): Promise<{ url: string; stop(): Promise<void> }> {
  if (!nodeMetrics) collectDefaultMetrics({ register: (nodeMetrics = new Registry()) });
  const registry = Registry.merge([nodeMetrics]);
  const gauges = sharedAttempt(limits.gaugesMs, () => readGauges(runtime.db));

  const app = new Hono().route('/', healthRoutes(readiness)).get('/metrics', async (c) => {
    const all = Registry.merge([registry, gaugesOf(await gauges())]);
    return c.body(await all.metrics(), 200, { 'content-type': all.contentType });
  });
  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const fix = 'Pass another --metrics-port. Each process on a machine needs its own.';
    throw new BelayError('invalid_usage', `The metrics cannot be served: ${describeError(cause)}`, { fix });
  });
  runtime.metrics = createMetrics(runtime, registry);

  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

function createMetrics(runtime: Runtime, registry: Registry): Metrics {
  const meters = createInstruments(registry);
  startAtZero(meters, runtime);
  const registers = [registry];
  const help = 'The versions of Belay and of the policy that this process runs.';
  const labels = { version: packageInfo().version, policy: runtime.policy.version };
  new Gauge({ name: 'belay_info', help, labelNames: Object.keys(labels), registers }).set(labels, 1);
  const waiting: Gauge = new Gauge({
    name: 'belay_postgres_waiting_queries',
    help: "Queries that wait for a connection of this process's pool.",
    registers,
    collect: () => waiting.set(runtime.db.turns.waiting),
  });
  return {
    count: (fact) => countFact(meters, runtime.catalog, fact),
    deadlockMet: () => meters.deadlocks.inc(),
    activityEnded: (activity, ms) => meters.activitySeconds.observe(activity, ms / SECOND_MS),
    requestAnswered({ method, route, status }, ms) {
      meters.requests.inc({ method, route, status });
      meters.requestSeconds.observe({ method, route }, ms / SECOND_MS);
    },
  };
}
