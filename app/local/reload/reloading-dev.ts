// `belay dev` with reloads. This process keeps the servers and the ports, and the config runs in a child.
import { rm } from 'node:fs/promises';
import type { BelayError } from '../../../src/errors/errors.ts';
import type { MetricsAddress } from '../../telemetry/metrics-server.ts';
import { accessFile, type DevAccess } from '../dev-access.ts';
import { startLocalServers } from '../servers.ts';
import { openFront } from './front.ts';
import { Reloader } from './reloader.ts';
import { Version } from './version.ts';

interface Options {
  config: string;
  json?: boolean;
  dataDir: string;
  port?: number;
  metrics?: MetricsAddress;
  worker: boolean;
  allowChaos?: boolean;
  progress: (...lines: string[]) => void;
  signal: AbortSignal;
  /** Called once the config is known to load, before the data directory is claimed. */
  onLoaded: () => Promise<void>;
}

export interface ReloadingDev {
  access: DevAccess;
  signInUrl: string;
  metricsUrl?: string;
  watchNotice?: string;
  failed: Promise<BelayError>;
  stop(): Promise<void>;
}

export async function startReloadingDev(options: Options): Promise<ReloadingDev> {
  const { config, json, dataDir, worker, allowChaos, metrics, progress, signal } = options;
  const first = new Version(options);
  const stopLoading = (): void => void first.stop();
  signal.addEventListener('abort', stopLoading);
  const parts: (() => unknown)[] = [];
  async function stop(): Promise<void> {
    for (const part of parts.splice(0).toReversed()) await part();
  }

  try {
    const loaded = await first.loaded;
    signal.removeEventListener('abort', stopLoading);
    await options.onLoaded();
    const pglite = worker ? 'allowed' : { ruledOutBy: '--no-worker' };
    const local = await startLocalServers({ dataDir, pglite, progress, signal });
    const forget = (): Promise<void> => rm(accessFile(dataDir), { force: true });
    parts.push(
      () => local.stop(),
      forget,
      () => first.stop(),
    );
    const api = await openFront('--port', options.port);
    const gauges = metrics && (await openFront('--metrics-port', metrics.port, metrics.host));

    const { databaseUrl, temporalAddress, isPglite } = local;
    const servers = { databaseUrl, temporalAddress, isPglite, isOwnTemporal: Boolean(local.temporal) };
    const start = { servers, dataDir, worker, allowChaos, hasMetrics: Boolean(gauges), frontUrl: api.url };
    const reloader = new Reloader({ config, json, start, api, metrics: gauges, progress });
    const { access, signInUrl } = await reloader.begin(first);
    parts.push(() => reloader.stop(), forget);
    const failed = Promise.race([local.failed, reloader.failed]);
    return { access, signInUrl, metricsUrl: gauges?.url, watchNotice: loaded.watchNotice, failed, stop };
  } catch (error) {
    await first.stop();
    await stop();
    throw error;
  }
}
