import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { ChaosAllowance } from '../../chaos/inject/drill-interceptor.ts';
import { watchingOf } from '../../policies/watching.ts';
import { startRelay, type Temporal } from '../../runtime/background/relay.ts';
import { startSchedules } from '../../runtime/background/schedules.ts';
import { startSweeper } from '../../runtime/background/sweeper.ts';
import { declareWatching, watchingNow } from '../../runtime/background/watching.ts';
import { startFollowUps } from '../../runtime/releases/follow-ups.ts';
import { startSurveys } from '../../runtime/restore/survey.ts';
import { witnessFact } from '../../runtime/restore/testimony.ts';
import { markOf } from '../../runtime/runs/drill-workers.ts';
import type { AtPoint, Deployment, Logger, Runtime } from '../../runtime/runtime.ts';
import { lendLogins } from '../../runtime/store/access/mcp-logins.ts';
import { openDatabase } from '../../runtime/store/database/schema.ts';
import { readSecret, requireSecret } from '../../runtime/store/database/seals.ts';
import { observeFacts } from '../../runtime/telemetry/facts.ts';
import { startWebhooks } from '../../runtime/webhooks/deliver.ts';
import { watchNotice } from '../../src/api/watching.ts';
import type { BelayError } from '../../src/errors/errors.ts';
import { readAccessSettings } from '../http/auth/access.ts';
import type { Address } from '../http/server.ts';
import type { MetricsAddress } from '../telemetry/metrics-server.ts';
import { AGENTS_ONLY, temporalClient, temporalSettings, warnIfUnreachable } from '../temporal/client.ts';
import type { TemporalWorkerOptions } from '../worker/temporal-worker.ts';
import { type Phase, readinessOf } from './health.ts';
import { readConcurrency, readPublicUrl, readSchedulesOn, readTimings } from './settings.ts';
import { catchStrayErrors, startWatchdog } from './watchdog.ts';

export interface ProcessOptions {
  deployment: Deployment;
  /** Holds DATABASE_URL and the TEMPORAL_* and BELAY_* variables. */
  env: NodeJS.ProcessEnv;
  log: Logger;
  /** Serve the API here. */
  api?: Address;
  /** Where callers reach the API, if another process passes their connections on. */
  frontUrl?: string;
  worker: boolean;
  only?: TemporalWorkerOptions['only'];
  /** Of the worker. It overrides BELAY_CONCURRENCY. */
  concurrency?: number;
  /** Serve /metrics, /healthz and /readyz here. */
  metrics?: MetricsAddress;
  /** On a stop, go on working for this long with /readyz false, so that a load balancer stops sending requests first. */
  drainMs?: number;
  atPoint?: AtPoint;
  /** Lets the worker inject the faults of drills. */
  chaos?: ChaosAllowance;
  /** Belay's command has started the process, and so may end it if its event loop is stuck. */
  isOwnProcess?: boolean;
}

export interface BelayProcess {
  runtime: Runtime;
  /** Of the API, or empty without one. */
  url: string;
  metricsUrl?: string;
  failed: Promise<BelayError>;
  /** Safe to repeat. */
  stop(): Promise<void>;
}

/** Starts the API, a worker or both, on servers that are running. Every such process also relays the outbox. */
export async function startProcess({
  deployment,
  env,
  log,
  api,
  frontUrl,
  worker,
  only,
  concurrency: asked,
  metrics,
  drainMs,
  atPoint,
  chaos,
  isOwnProcess = false,
}: ProcessOptions): Promise<BelayProcess> {
  const settings = temporalSettings(env);
  const access = api ? readAccessSettings(env) : {};
  const publicUrl = readPublicUrl(env);
  const { graceMs, leaseMs, blockLimitMs, heartbeatTimeoutMs } = readTimings(env);
  const concurrency = readConcurrency(env, asked);
  const schedules = readSchedulesOn(env) ? [...deployment.catalog.schedules.values()] : [];
  const db = await openDatabase(env.DATABASE_URL, readSecret(env), `${settings.namespace}/${settings.taskQueue}`);
  const runtime: Runtime = { ...deployment, db, log, atPoint };
  observeFacts(runtime);
  const temporal = temporalClient(settings);
  const parts: { stop(): Promise<void> }[] = [{ stop: () => db.close() }, { stop: () => temporal.close() }];
  parts.push(lendLogins(db), catchStrayErrors(log));
  let stopping: Promise<void> | undefined;
  let phase: Phase = 'starting';
  let isPolling = (): boolean => true;
  const currentPhase = (): Phase => (phase === 'running' && !isPolling() ? 'not_polling' : phase);
  async function stopParts(): Promise<void> {
    const wasRunning = phase === 'running';
    phase = 'stopping';
    if (wasRunning && drainMs) await sleep(drainMs);
    for (const part of parts.toReversed()) await part.stop();
  }

  const started: BelayProcess = {
    runtime,
    url: '',
    failed: new Promise(() => {}),
    stop: () => (stopping ??= stopParts()),
  };
  try {
    await requireSecret(db, await db.seal());
    if (metrics) {
      const { serveMetrics } = await import('../telemetry/metrics-server.ts');
      const readiness = readinessOf(currentPhase, db, worker && !api ? temporal : undefined);
      const server = await serveMetrics(runtime, metrics, readiness);
      started.metricsUrl = server.url;
      parts.push(server);
    }
    for (const tool of deployment.catalog.definitions) if (tool.kind === 'tool') await tool.spec.checkStore?.(db);
    // A container keeps its name and its process id through a restart.
    const identity = `${process.pid}@${hostname()}#${randomUUID().slice(0, 8)}${markOf(chaos)}${only === 'agents' ? AGENTS_ONLY : ''}`;
    if (worker || isOwnProcess) {
      const lease = worker ? { identity, taskQueue: settings.taskQueue, ms: leaseMs } : undefined;
      const databaseUrl = env.DATABASE_URL as string;
      parts.push(await startWatchdog(runtime, temporal, { databaseUrl, lease, blockLimitMs, mayKill: isOwnProcess }));
    }
    let relayTo: Temporal = temporal;
    if (worker) {
      parts.push(await declareWatching(runtime));
      runtime.temporal = temporal;
      db.factListeners.add(witnessFact);
      parts.push(startSurveys(runtime, temporal));
      // Loaded late: the API has no use for the SDK's native core.
      const { startTemporalWorker } = await import('../worker/temporal-worker.ts');
      const interceptors = chaos ? [await enableDrills(runtime, chaos, identity)] : [];
      const running = await startTemporalWorker(runtime, settings, {
        identity,
        only,
        interceptors,
        graceMs,
        concurrency,
      });
      started.failed = running.failed;
      isPolling = running.isPolling;
      parts.push(running);
      if (api && running.eager) relayTo = running.eager;
    }
    if (!worker) parts.push(warnIfUnreachable(temporal, settings, log));
    parts.push(startRelay(runtime, relayTo, { heartbeatTimeoutMs }));
    const runsBackgroundJobs = worker && only !== 'writes';
    if (runsBackgroundJobs) parts.push(startSweeper(runtime), startFollowUps(runtime));
    if (runsBackgroundJobs)
      parts.push(await startSchedules(runtime, temporal, { schedules, pace: { heartbeatTimeoutMs } }));
    if (api) {
      const { listen } = await import('../http/server.ts');
      runtime.histories = temporal;
      const readiness = readinessOf(currentPhase, db);
      const server = await listen(runtime, api, access, readiness);
      started.url = server.url;
      parts.push(server);
    }
    if (runsBackgroundJobs) parts.push(startWebhooks(runtime, publicUrl ?? frontUrl ?? started.url));
    const watching = watchingOf(runtime.policy) ?? (await watchingNow(db));
    if (watching) log.warn({ policy: runtime.policy.version }, watchNotice(watching));
    phase = 'running';
    return started;
  } catch (error) {
    await started.stop();
    throw error;
  }
}

async function enableDrills(
  runtime: Runtime,
  allowance: ChaosAllowance,
  worker: string,
): Promise<ActivityInterceptorsFactory> {
  const { drillInterceptor, drillAtPoint } = await import('../../chaos/inject/drill-interceptor.ts');
  runtime.atPoint ??= drillAtPoint;
  runtime.log.info(allowance, 'This worker injects the faults of drills');
  return drillInterceptor(runtime, allowance, worker);
}
