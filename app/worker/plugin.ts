import type { Worker, WorkerOptions, WorkerPlugin } from '@temporalio/worker';
import { createCallActivities } from '../../activities/index.ts';
import type { Deployment } from '../../runtime/runtime.ts';
import type { Config } from '../../src/define/config.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { loadDeployment } from '../process/load-config.ts';
import { type BelayProcess, startProcess } from '../process/start.ts';
import { createLog } from '../telemetry/log.ts';
import { temporalSettings } from '../temporal/client.ts';

export interface PluginOptions {
  /** A config, or the path of its file. */
  config: Config | string;
  /** Where `DATABASE_URL` and Belay's other variables are read from. Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** Leaves writes to `belay worker --only writes`, so that this process needs no credentials for them. */
  only?: 'agents';
  /**
   * How many runs and branches it works on at once. Default: `BELAY_CONCURRENCY`, or else 1,200 if there is enough
   * memory.
   */
  concurrency?: number;
  /** Where to serve `/metrics`, `/healthz` and `/readyz`. The default host is 127.0.0.1. */
  metrics?: { host?: string; port: number };
}

/**
 * Lets the workflows of your own Temporal worker call `belay-agents/workflow`. While that worker runs, all that
 * `belay worker` does runs beside it, on Belay's task queue. Each worker needs a plugin of its own.
 * @experimental
 */
export function belayPlugin({ config, env = process.env, only, concurrency, metrics }: PluginOptions): WorkerPlugin {
  let deployment: Deployment | undefined;
  let starting: Promise<BelayProcess>;
  return {
    name: 'belay',

    async configureWorker(options) {
      if (deployment) misused('This belayPlugin() belongs to another worker.', 'Call belayPlugin() for each worker.');
      checkNamespaceAndQueue(options, env);
      deployment = await loadDeployment(config);
      const activities = createCallActivities(async () => (await starting).runtime);
      return { ...options, activities: { ...options.activities, ...activities } };
    },

    async runWorker(worker, next) {
      // Belay's workflows get a worker of their own, so that the user's bundle, codec and interceptors play no part.
      starting = startProcess({
        deployment: deployment as Deployment,
        env,
        log: createLog('info'),
        worker: true,
        only,
        concurrency,
        metrics,
      });
      // Start the user's worker before Belay is up: a shutdown may come at once, and only a running worker accepts one.
      const running = next(worker);
      try {
        const failure = await Promise.race([running, starting.then(({ failed }) => failed)]);
        if (failure) throw failure;
      } finally {
        await stop(worker, running);
        await (await starting).stop();
      }
    },
  };
}

async function stop(worker: Worker, running: Promise<void>): Promise<void> {
  if (worker.getState() === 'RUNNING') worker.shutdown();
  await running.catch(() => {});
}

function checkNamespaceAndQueue({ namespace = 'default', taskQueue }: WorkerOptions, env: NodeJS.ProcessEnv): void {
  const own = temporalSettings(env);
  if (namespace !== own.namespace) {
    const problem = `The worker is in the namespace "${namespace}" and Belay in "${own.namespace}"`;
    misused(`${problem}, so its workflows would never hear of their runs.`, `Set TEMPORAL_NAMESPACE to ${namespace}.`);
  }
  if (taskQueue === own.taskQueue) {
    misused(`The task queue "${taskQueue}" is Belay's.`, 'Give your worker another, or set BELAY_TASK_QUEUE.');
  }
}

function misused(problem: string, fix: string): never {
  throw new BelayError('invalid_usage', `${problem} ${fix}`, { fix });
}
