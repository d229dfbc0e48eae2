// Servers with fresh data for one drill, suite or test. DATABASE_URL and TEMPORAL_ADDRESS are ignored, so none reaches a deployment.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment } from '../../runtime/runtime.ts';
import type { DrillSetting } from '../../src/api/drill-workers.ts';
import { Transport } from '../../src/api/transport.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { packageFile } from '../../src/files/package.ts';
import type { Dev, DevOptions } from './dev.ts';
import { type LocalServersOptions, startLocalServers } from './servers.ts';

interface TemporaryServersOptions {
  deployment: Deployment;
  /** Run the workers as child processes that load this config file, so that a fault can kill them. */
  workerConfig?: string;
  progress: (line: string) => void;
  signal: AbortSignal;
}

const WORKERS = 2;
/** A firing would start a live run in the middle of a test or a drill. */
const NO_SCHEDULES = { BELAY_SCHEDULES: 'off' };

/** Until `stop`, which also deletes the data, DATABASE_URL and TEMPORAL_ADDRESS in `process.env` name these servers. */
export async function startTemporaryDev(
  options: Pick<DevOptions, 'deployment' | 'worker' | 'whyNoWorker' | 'progress' | 'signal'> &
    Pick<LocalServersOptions, 'isThrowaway'>,
): Promise<Dev> {
  const dataDir = await mkdtemp(join(tmpdir(), 'belay-'));
  let restoreVariables: (() => void) | undefined;
  async function cleanUp(): Promise<void> {
    restoreVariables?.();
    await rm(dataDir, { recursive: true, force: true });
  }
  const env = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined, ...NO_SCHEDULES };
  // Loading the API and the worker takes longer than the servers do, so those get a head start.
  const starting = options.worker ? startLocalServers({ ...options, dataDir, env, pglite: 'allowed' }) : undefined;
  const started = starting?.catch(() => undefined);
  try {
    const { startDev } = await import('./dev.ts');
    const dev = await startDev({
      ...options,
      ...{ dataDir, env, starting },
      api: { host: '127.0.0.1', port: 0 },
      chaos: { kill: false },
      isTemporary: true,
      onServers(addresses) {
        restoreVariables = setVariables(addresses);
      },
    });
    return { ...dev, stop: () => dev.stop().finally(cleanUp) };
  } catch (error) {
    await (await started)?.stop();
    await cleanUp();
    throw error;
  }
}

/** Returns a function that restores the earlier values, except those that something else has changed since. */
function setVariables(variables: Record<string, string>): () => void {
  const earlier = { ...process.env };
  Object.assign(process.env, variables);
  return () => {
    for (const [name, value] of Object.entries(variables)) {
      if (process.env[name] !== value) continue;
      if (earlier[name] === undefined) delete process.env[name];
      else process.env[name] = earlier[name];
    }
  };
}

export async function withTemporaryServers<T>(
  { workerConfig, ...options }: TemporaryServersOptions,
  work: (dev: Dev) => Promise<T>,
): Promise<T> {
  // Injected faults would fill the terminal with warnings.
  process.env.BELAY_LOG_LEVEL ||= 'error';
  const whyNoWorker = 'A fault that kills workers, as those of the pack "crashes" do,';
  const dev = await startTemporaryDev({ ...options, worker: !workerConfig, whyNoWorker });
  const workers = workerConfig ? Array.from({ length: WORKERS }, () => keepWorker(workerConfig)) : [];
  const failed = Promise.race([dev.failed, ...workers.map((worker) => worker.failed)]);
  const unlessFailed = <V>(step: Promise<V>): Promise<V> =>
    Promise.race([step, failed.then((error) => Promise.reject(error))]);
  try {
    // The API takes a recording's replies only once a worker allows drills.
    while (workerConfig && !options.signal.aborted && !(await hasWorker(dev))) await unlessFailed(sleep(100));
    return await unlessFailed(work(dev));
  } finally {
    await Promise.all(workers.map(({ stop }) => stop()));
    await dev.stop();
  }
}

async function hasWorker({ access }: Dev): Promise<boolean> {
  return (await new Transport(access).get<DrillSetting>('drills/setting')).workers.length > 0;
}

/** Starts another whenever one is killed. Each ends by itself if this process does. */
function keepWorker(config: string): { failed: Promise<BelayError>; stop: () => Promise<unknown> } {
  const { TEMPORAL_API_KEY: _key, ...inherited } = process.env;
  // They inherit what this process took from `.env`. A worker that read the file would also take a deployment's settings.
  const env = {
    ...inherited,
    TEMPORAL_NAMESPACE: 'default',
    TEMPORAL_TLS: 'false',
    BELAY_DOTENV: 'off',
    ...NO_SCHEDULES,
  };
  let child: ChildProcess;
  let isStopping = false;
  const failed = new Promise<BelayError>((resolve) => {
    function start(): void {
      // Detached, so that a Ctrl-C reaches the drill first, which then stops in order.
      child = fork(packageFile('dist/app/cli/main.js'), ['worker', '--config', config, '--allow-kill'], {
        ...{ env, detached: true, execArgv: [] },
        stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      });
      child.on('exit', (code, signal) => {
        if (isStopping) return;
        if (signal === 'SIGKILL') start();
        else
          resolve(
            new BelayError('server_failed', `A worker ended with ${signal ?? `code ${code}`}.`, {
              fix: 'Read its output above.',
            }),
          );
      });
    }
    start();
  });
  return {
    failed,
    async stop() {
      isStopping = true;
      // Its data is about to be deleted, so there is nothing to finish.
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },
  };
}
