import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import {
  type ActivityInterceptorsFactory,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime as TemporalRuntime,
  Worker,
} from '@temporalio/worker';
import { createActivities } from '../../activities/index.ts';
import { Places, WAITING_ROOM } from '../../activities/places.ts';
import { runOfWorkflow, type Temporal } from '../../runtime/background/relay.ts';
import type { Logger, Runtime } from '../../runtime/runtime.ts';
import { partiesOf } from '../../runtime/store/runs/queue.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { packageFile } from '../../src/files/package.ts';
import { limits } from '../../src/limits.ts';
import { writeQueueOf } from '../../src/protocol/activities.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { redactText } from '../../src/values/secrets.ts';
import { reachNamespace, type TemporalSettings, temporalClient } from '../temporal/client.ts';
import { explainTemporalError } from '../temporal/errors.ts';

export interface TemporalWorker {
  /** Resolves if the worker ends unasked. */
  failed: Promise<BelayError>;
  /** A client on the worker's own connection, through which a new workflow comes straight to this worker. */
  eager?: Temporal;
  isPolling(this: void): boolean;
  /** Waits for writes in flight. Other calls get the grace time, and every run then moves to another worker. */
  stop(): Promise<void>;
}

export interface TemporalWorkerOptions {
  /** Of its lease, by which other workers find its activities if it dies. */
  identity: string;
  /** Without it, a worker does both. */
  only?: 'agents' | 'writes';
  interceptors: ActivityInterceptorsFactory[];
  /** How long model calls and reads in flight may go on after the worker is told to stop. */
  graceMs: number;
  /** How many strands it works on at once. */
  concurrency: number;
}

export const WORKFLOW_BUNDLE = 'dist/workflow-bundle.js';
/** Temporal's slots for what needs no place: undos, writes that are handed over, firings and cancelled runs. */
const SPARE_SLOTS = 200;

export async function startTemporalWorker(
  runtime: Runtime,
  settings: TemporalSettings,
  { identity, only, interceptors, graceMs, concurrency }: TemporalWorkerOptions,
): Promise<TemporalWorker> {
  routeSdkLogs(runtime.log);
  const { namespace, taskQueue } = settings;
  const unreachable = (error: unknown): Promise<never> => Promise.reject(explainTemporalError(error, settings));
  // Histories hold only references, so compressing them would cost both sides time and save next to nothing.
  const connection = await NativeConnection.connect({
    ...settings.connection,
    grpcCompression: { codec: 'none' },
  }).catch(unreachable);
  const draining = new AbortController();
  const writeQueue = writeQueueOf(taskQueue);
  // Each strand that waits for a place listens.
  setMaxListeners(0, draining.signal);
  const places = new Places(concurrency, (runIds) => partiesOf(runtime.db, runIds));
  const duty = { draining: draining.signal, places, writeQueue: only === 'agents' ? writeQueue : undefined };
  const { belayThink, belayLook, belayAct, belayFire } = createActivities(runtime, duty);
  const worker = await Worker.create({
    connection,
    namespace,
    identity,
    ...(only === 'writes'
      ? { taskQueue: writeQueue, activities: { belayAct } }
      : {
          taskQueue,
          activities: { belayThink, belayLook, belayAct, belayFire },
          workflowBundle: { codePath: packageFile(WORKFLOW_BUNDLE) },
        }),
    interceptors: { activity: interceptors },
    maxConcurrentActivityTaskExecutions: only === 'writes' ? concurrency : concurrency + WAITING_ROOM + SPARE_SLOTS,
    // Runs that wait for a person fill any cache, so its size trades their memory against replays under load.
    maxCachedWorkflows: 150,
    // The SDK would send a heartbeat only at 80% of the time-out, which a busy worker then misses. Activities set the rate.
    maxHeartbeatThrottleInterval: '1s',
    stickyQueueScheduleToStartTimeout: '2s',
    shutdownGraceTime: graceMs,
  }).catch((error: unknown) => connection.close().then(() => unreachable(error)));

  // A worker that has failed may still hold the connection.
  const running = runToEnd(worker).finally(() => connection.close().catch(() => {}));
  return {
    failed: new Promise((resolve) => {
      running.catch((cause: unknown) => resolve(whyItFailed(cause, settings)));
    }),
    eager: only === 'writes' ? undefined : { client: new Client({ connection, namespace }), taskQueue, isEager: true },
    isPolling: () => worker.getState() === 'RUNNING',
    async stop() {
      draining.abort();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(() => {});
    },
  };
}

function routeSdkLogs(log: Logger): void {
  const write =
    (level: keyof Logger) =>
    (message: string, meta: Record<string, unknown> = {}) => {
      // A worker with `--only writes` has no workflows on purpose.
      if (message.startsWith('No workflows registered')) return;
      const { workflowId, activityType, attempt, error } = meta;
      log[level](
        {
          ...runOfWorkflow(workflowId),
          workflowId,
          activityType,
          attempt,
          error: error === undefined ? undefined : describeError(error),
        },
        // The native core puts a server's answer in its message.
        redactText(message),
      );
    };
  const logger = { trace() {}, debug() {}, info: write('debug'), warn: write('warn'), error: write('error') };
  try {
    TemporalRuntime.install({
      logger: {
        ...logger,
        log: (level, message, meta) => logger[level.toLowerCase() as keyof typeof logger](message, meta),
      },
      // The SDK's handlers would stop the worker behind the back of whatever else has to stop in order.
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      },
    });
  } catch {
    // Temporal allows one Runtime for each process. If one is installed already, it stays.
  }
}

/**
 * Runs a worker until it is shut down, or until it has failed and its activities have ended. When Temporal refuses its
 * polls, as after a key is revoked, the SDK marks the worker as failed, but its `run` may never settle, or
 * settle with a write still in flight.
 */
async function runToEnd(worker: Worker): Promise<void> {
  let watch: NodeJS.Timeout | undefined;
  const failed = new Promise<never>((_, reject) => {
    watch = setInterval(() => {
      if (worker.getStatus().runState === 'FAILED') reject(new Error('It has stopped polling Temporal.'));
    }, SECOND_MS);
  });
  try {
    await Promise.race([worker.run(), failed]);
  } finally {
    clearInterval(watch);
    while (worker.getStatus().numInFlightActivities > 0) await sleep(100);
  }
}

/** The worker's own error may be lost, so this asks Temporal what is wrong. */
async function whyItFailed(cause: unknown, settings: TemporalSettings): Promise<BelayError> {
  const temporal = temporalClient(settings);
  const refusal = await reachNamespace(temporal, settings, limits.temporalCheckMs).catch((error: BelayError) => error);
  await temporal.close();
  return refusal?.class === 'configuration'
    ? new BelayError(refusal.code, `The worker failed: ${refusal.message}`, { fix: refusal.fix })
    : new BelayError('internal_error', `The worker failed: ${describeError(cause)}`, { cause });
}
