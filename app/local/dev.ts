import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ChaosAllowance } from '../../chaos/inject/drill-interceptor.ts';
import { EVERY_ROLE } from '../../policies/permissions.ts';
import type { Deployment, Runtime } from '../../runtime/runtime.ts';
import type { BelayError } from '../../src/errors/errors.ts';
import type { Address } from '../http/server.ts';
import { type BelayProcess, startProcess } from '../process/start.ts';
import { createLog } from '../telemetry/log.ts';
import type { MetricsAddress } from '../telemetry/metrics-server.ts';
import { accessFile, DEV_NAME, type DevAccess, keptToken, signInLink } from './dev-access.ts';
import { writePrivately } from './files.ts';
import { importSavedDrills } from './saved-drills.ts';
import { type LocalServers, startLocalServers } from './servers.ts';

export interface DevOptions {
  deployment: Deployment;
  dataDir: string;
  env: NodeJS.ProcessEnv;
  api: Address;
  worker: boolean;
  metrics?: MetricsAddress;
  /** Why workers run in other processes. PGlite cannot serve those, and the error that says so begins with this. */
  whyNoWorker?: string;
  chaos?: ChaosAllowance;
  /** Where callers reach the API, if another process passes their connections on. */
  frontUrl?: string;
  isOwnProcess?: boolean;
  /** The data is deleted after the stop, which therefore need not save it. */
  isTemporary?: boolean;
  /** The servers, if the caller has begun to start them. */
  starting?: Promise<LocalServers>;
  progress?: (line: string) => void;
  signal?: AbortSignal;
  /** Called once the servers are up, before any run can move. */
  onServers?: (env: { DATABASE_URL: string; TEMPORAL_ADDRESS: string }) => void;
}

export interface Dev {
  access: DevAccess;
  /** Signs one browser in as the holder of the token. */
  signInUrl: string;
  metricsUrl?: string;
  runtime: Runtime;
  /** Those that it has started. A drill may crash them. */
  servers: Pick<LocalServers, 'postgres' | 'temporal'>;
  failed: Promise<BelayError>;
  stop(): Promise<void>;
}

/** Postgres, Temporal, the API and a worker. */
export async function startDev(options: DevOptions): Promise<Dev> {
  const { dataDir, env, worker, progress, signal } = options;
  const pglite = worker ? 'allowed' : { ruledOutBy: options.whyNoWorker ?? '--no-worker' };
  const [servers] = await Promise.all([
    options.starting ?? startLocalServers({ dataDir, env, pglite, progress, signal }),
    loadAhead(worker),
  ]);
  let belay: BelayProcess | undefined;
  async function stop(): Promise<void> {
    await rm(accessFile(dataDir), { force: true });
    await belay?.stop();
    // Temporal takes a second to stop in order.
    if (options.isTemporary) await servers.temporal?.kill();
    await servers.stop();
  }

  try {
    const found = { ...servers, isOwnTemporal: Boolean(servers.temporal) };
    const { belay: started, ...entry } = await startOnServers(found, options);
    belay = started;
    const { runtime, metricsUrl } = belay;
    return { ...entry, metricsUrl, runtime, servers, failed: Promise.race([servers.failed, belay.failed]), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** What another process needs to know of the servers. */
export interface FoundServers extends Pick<LocalServers, 'databaseUrl' | 'temporalAddress' | 'isPglite'> {
  isOwnTemporal: boolean;
}

/** The API and the worker. Other commands can find them once this resolves. */
export async function startOnServers(
  { databaseUrl, temporalAddress, isPglite, isOwnTemporal }: FoundServers,
  options: DevOptions,
): Promise<Pick<Dev, 'access' | 'signInUrl'> & { belay: BelayProcess }> {
  const { deployment, dataDir, env, api, worker, metrics, isOwnProcess, frontUrl } = options;
  const addresses = { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: temporalAddress };
  options.onServers?.(addresses);
  // A profile meant for another server must not bring its TLS or its namespace to the local one.
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => name.startsWith('BELAY_')));
  const inherited = isOwnTemporal ? { ...own, TEMPORAL_NAMESPACE: 'default', TEMPORAL_TLS: 'false' } : env;
  const hasTransactional = deployment.catalog.definitions.some(
    ({ kind, spec }) => kind === 'action' && spec.transactional,
  );
  if (isPglite && options.chaos && hasTransactional)
    options.progress?.('On PGlite, no fault is injected within the transaction of a transactional action.');
  const belay = await startProcess({
    ...{ deployment, api, worker, metrics, isOwnProcess, frontUrl },
    // A short grace time, so that Ctrl-C stops it quickly.
    env: { BELAY_SHUTDOWN_GRACE: '2s', ...inherited, ...addresses },
    log: createLog('warn'),
    chaos: options.chaos && { ...options.chaos, oneSession: isPglite },
  });
  try {
    const { db } = belay.runtime;
    await importSavedDrills(db, dataDir);
    const token = await keptToken(db, join(dataDir, 'token'), { name: DEV_NAME, roles: [EVERY_ROLE] });
    const access = { url: frontUrl ?? belay.url, token, databaseUrl, temporalAddress };
    writePrivately(accessFile(dataDir), JSON.stringify(access));
    return { belay, access, signInUrl: await signInLink(db, access) };
  } catch (error) {
    await belay.stop();
    throw error;
  }
}

/** Loads, while the servers start, what `startProcess` would load after them. */
export async function loadAhead(worker: boolean): Promise<void> {
  try {
    // One at a time, since jiti can hand out a half-loaded module to imports that overlap.
    await import('../http/server.ts');
    if (worker) await import('../worker/temporal-worker.ts');
  } catch {
    // `startProcess` meets the same error, at a point where the servers are stopped after it.
  }
}
