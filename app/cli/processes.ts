// The commands that start a process. Each imports what it needs when it runs, so that the others start fast.

import { type Command, Option } from 'commander';
import type { Deployment, Logger } from '../../runtime/runtime.ts';
import { watchNotice } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import type { Address } from '../http/server.ts';
import { DEFAULT_PORT } from '../local/dev-access.ts';
import type { ProcessOptions } from '../process/start.ts';
import { configOption, dataDirOption, durationArgument, wholeNumber } from './options.ts';
import { type Running, runUntilStopped } from './signals.ts';
import { print, printError } from './terminal.ts';

const port = wholeNumber(0, 65_535);

const ALLOW_CHAOS = 'inject faults into the runs of drills';

interface SharedOptions {
  config: string;
  metricsPort?: number;
  metricsHost?: string;
}

interface DevOptions extends SharedOptions {
  dataDir: string;
  port?: number;
  worker: boolean;
  json?: boolean;
  background?: boolean;
  allowChaos?: boolean;
}

interface ServeOptions extends SharedOptions, Address, Pick<ProcessOptions, 'concurrency'> {
  worker?: boolean;
  drain?: number;
}

interface WorkerOptions extends SharedOptions, Pick<ProcessOptions, 'only' | 'concurrency'> {
  allowChaos?: boolean;
  allowKill?: boolean;
}

export function addProcessCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .addOption(configOption())
      .option('--metrics-port <port>', 'serve /metrics, /healthz and /readyz on it; 0 picks a free one', port)
      .option('--metrics-host <host>', 'the address of that port (default: 127.0.0.1)');

  command('dev', 'start Postgres, Temporal, the API and a worker on this machine')
    .addOption(dataDirOption('where the servers keep their data'))
    .option('--port <port>', `of the API; 0 picks a free one (default: ${DEFAULT_PORT} if it is free)`, port)
    .option('--no-worker', 'start no worker')
    .option('--allow-chaos', ALLOW_CHAOS)
    .option('--json', 'print { url, token, databaseUrl, temporalAddress, signInUrl } on one line when ready')
    .addOption(new Option('--background', 'as "belay mcp" starts it: print nothing, and stop when idle').hideHelp())
    .action(dev);

  command('worker', 'run a worker on the servers that DATABASE_URL and TEMPORAL_* name')
    .addOption(new Option('--only <work>', 'leave the rest to other workers').choices(['agents', 'writes']))
    .addOption(concurrencyOption())
    .option('--allow-chaos', ALLOW_CHAOS)
    .addOption(new Option('--allow-kill', 'also those that kill this process').implies({ allowChaos: true }))
    .action(({ only, concurrency, allowChaos, allowKill = false, ...shared }: WorkerOptions) =>
      production(shared, { worker: true, only, concurrency, chaos: allowChaos ? { kill: allowKill } : undefined }),
    );

  command('serve', 'run the API on the servers that DATABASE_URL and TEMPORAL_* name')
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', '0 picks a free one', port, DEFAULT_PORT)
    .option('--worker', 'also run a worker in this process')
    .addOption(concurrencyOption())
    .option('--drain <duration>', 'on a stop, go on answering for this long while /readyz is false', durationArgument)
    .action(({ worker = false, concurrency, drain, host, port: apiPort, ...shared }: ServeOptions) =>
      production(shared, { worker, concurrency, api: { host, port: apiPort }, drainMs: drain }),
    );
}

function concurrencyOption(): Option {
  const meaning = 'how many runs and branches the worker works on at once (default: BELAY_CONCURRENCY, or up to 1200)';
  return new Option('--concurrency <n>', meaning).argParser(wholeNumber(1, limits.concurrency));
}

async function load(config: string): Promise<Deployment> {
  const { loadDeployment } = await import('../process/load-config.ts');
  return loadDeployment(config);
}

function metricsAddress({ metricsPort, metricsHost }: SharedOptions): ProcessOptions['metrics'] {
  if (metricsPort !== undefined) return { host: metricsHost, port: metricsPort };
  if (metricsHost === undefined) return undefined;
  throw new BelayError('invalid_usage', '--metrics-host needs --metrics-port.', { fix: 'Add --metrics-port 9464.' });
}

/** Loads the config, runs the process until it is stopped, and then sends its last spans. */
async function runTraced(
  { config, service, level }: { config: string; service: string; level: 'info' | 'warn' },
  start: (given: { deployment: Deployment; log: Logger; signal: AbortSignal }) => Promise<Running>,
): Promise<void> {
  let flush: (() => Promise<void>) | undefined;
  await runUntilStopped(async (signal) => {
    const [deployment, { createLog }, { exportTraces, flushTraces }] = await Promise.all([
      load(config),
      import('../telemetry/log.ts'),
      import('../telemetry/trace-export.ts'),
    ]);
    const log = createLog(level);
    await exportTraces(service, log);
    flush = () => flushTraces(log);
    return start({ deployment, log, signal });
  }).finally(() => flush?.());
}

function dev({ dataDir, port: apiPort, worker, json, allowChaos, background, ...shared }: DevOptions): Promise<void> {
  const metrics = metricsAddress(shared);
  return runTraced({ ...shared, service: 'belay-dev', level: 'warn' }, async ({ deployment, signal }) => {
    const { startDev } = await import('../local/dev.ts');
    const { inBackground, stopBackground } = await import('../local/background.ts');
    if (!background && (await stopBackground(dataDir))) printError('Took over from the one that "belay mcp" started');
    const running = await startDev({
      ...{ deployment, dataDir, worker, metrics, signal },
      chaos: allowChaos ? { kill: false } : undefined,
      env: { ...process.env },
      isOwnProcess: true,
      api: { host: '127.0.0.1', port: apiPort },
      progress: printError,
      // Users' tools find the servers as they would under `belay worker`.
      onServers: (addresses) => Object.assign(process.env, addresses),
    });
    if (background) return inBackground(running, dataDir, shared.config);
    const { url, token, temporalAddress } = running.access;
    const { signInUrl, metricsUrl } = running;
    const watching = (await import('../../policies/watching.ts')).watchingOf(deployment.policy);
    if (json) print(JSON.stringify({ ...running.access, signInUrl, metricsUrl }));
    else
      print(
        `Belay is ready. Ctrl-C stops it.`,
        `  Sign in   ${signInUrl}`,
        `            The link works once, within ${formatDuration(limits.signInLinkMs)}. "belay sign-in" prints another.`,
        `  API       ${url}`,
        `  Token     ${token}`,
        ...(metricsUrl ? [`  Metrics   ${metricsUrl}/metrics`] : []),
        `  Temporal  ${temporalAddress}`,
        `  Data      ${dataDir}`,
        ...(watching ? ['', watchNotice(watching)] : []),
      );
    return running;
  });
}

function production(
  shared: SharedOptions,
  role: Pick<ProcessOptions, 'worker' | 'only' | 'concurrency' | 'api' | 'chaos' | 'drainMs'>,
): Promise<void> {
  const metrics = metricsAddress(shared);
  const service = role.api ? 'belay-api' : 'belay-worker';
  return runTraced({ ...shared, service, level: 'info' }, async ({ deployment, log }) => {
    const { startProcess } = await import('../process/start.ts');
    const running = await startProcess({ deployment, env: process.env, log, metrics, isOwnProcess: true, ...role });
    const flows = [...deployment.catalog.flows.keys()];
    log.info(
      { url: running.url || undefined, metricsUrl: running.metricsUrl, flows, policy: deployment.policy.version },
      role.api ? 'The API is ready' : 'The worker is ready',
    );
    return running;
  });
}
