import type { Config } from '../../src/define/config.ts';
import type { BelayError } from '../../src/errors/errors.ts';
import { loadDeployment } from '../process/load-config.ts';
import { startProcess } from '../process/start.ts';
import { createLog } from '../telemetry/log.ts';

export { belayPlugin, type PluginOptions } from './plugin.ts';

export interface WorkerOptions {
  /** A config, or the path of its file. */
  config: Config | string;
  /** Where `DATABASE_URL` and Belay's other variables are read from. Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** Does only this kind of work, so that the workers that talk to models need no credentials for writes. */
  only?: 'agents' | 'writes';
  /**
   * How many runs and branches it works on at once. Default: `BELAY_CONCURRENCY`, or else 1,200 if there is enough
   * memory.
   */
  concurrency?: number;
  /** Lets drills inject faults into their runs. With `'kill'`, they may also end the process. */
  allowChaos?: boolean | 'kill';
  /** Where to serve `/metrics`, `/healthz` and `/readyz`. The default host is 127.0.0.1. */
  metrics?: { host?: string; port: number };
}

export interface Worker {
  /** Resolves if the worker ends unasked. */
  failed: Promise<BelayError>;
  /** Waits for writes in flight. Safe to repeat. */
  stop(): Promise<void>;
}

/** Does the work of `belay worker` inside your own process. It sets no signal handlers. */
export async function startWorker({
  config,
  env = process.env,
  only,
  concurrency,
  allowChaos,
  metrics,
}: WorkerOptions): Promise<Worker> {
  const started = await startProcess({
    deployment: await loadDeployment(config),
    env,
    log: createLog('info'),
    worker: true,
    only,
    concurrency,
    metrics,
    chaos: allowChaos ? { kill: allowChaos === 'kill' } : undefined,
  });
  return { failed: started.failed, stop: () => started.stop() };
}
