// The commands that start a process. Each imports what it needs when it runs, so that the others start fast.

import { url as inspectorUrl } from 'node:inspector';
import { type Command, Option } from 'commander';
import type { Deployment, Logger } from '../../runtime/runtime.ts';
import { watchNotice } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import type { Address } from '../http/server.ts';
import { DEFAULT_PORT } from '../local/dev-access.ts';
import type { ReloadingDev } from '../local/reload/reloading-dev.ts';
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
  reload: boolean;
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
      .option('--metrics-port <port>', 'serve /metrics, /healthz and /readyz on this port; 0 picks a free one', port)
      .option('--metrics-host <host>', 'the address on which the metrics port listens (default: 127.0.0.1)');

  command('dev', 'start Postgres, Temporal, the API and a worker on this machine')
    .addOption(dataDirOption('the folder in which the servers keep their data'))
    .option(
      '--port <port>',
      `the port of the API and the console; 0 picks a free one (default: ${DEFAULT_PORT} if it is free)`,
      port,
    )
    .option('--no-worker', 'start no worker')
    .option('--no-reload', 'do not reload when the config, a file that it imports, the policy or .env changes')
    .option('--allow-chaos', ALLOW_CHAOS)
    .option('--json', 'print { url, token, databaseUrl, temporalAddress, signInUrl } on one line when ready')
    .addOption(new Option('--background', 'as "belay mcp" starts it: print nothing, and stop when idle').hideHelp())
    .action(dev);

  command('worker', 'run a worker on the servers that DATABASE_URL and TEMPORAL_* name')
    .addOption(
      new Option('--only <work>', 'do only this kind of work, and leave the rest to other workers').choices([
        'agents',
        'writes',
      ]),
    )
    .addOption(concurrencyOption())
    .option('--allow-chaos', ALLOW_CHAOS)
    .addOption(
      new Option('--allow-kill', 'like --allow-chaos, and also inject the faults that kill this process').implies({
        allowChaos: true,
      }),
    )
    .action(({ only, concurrency, allowChaos, allowKill = false, ...shared }: WorkerOptions) =>
      production(shared, { worker: true, only, concurrency, chaos: allowChaos ? { kill: allowKill } : undefined }),
    );

  command('serve', 'run the API on the servers that DATABASE_URL and TEMPORAL_* name')
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', 'the port to listen on; 0 picks a free one', port, DEFAULT_PORT)
    .option('--worker', 'also run a worker in this process')
    .addOption(concurrencyOption())
    .option('--drain <duration>', 'when told to stop, fail /readyz but go on answering for this long', durationArgument)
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

function dev(options: DevOptions): Promise<void> {
  const metrics = metricsAddress(options);
  // A debugger is attached to this process, so the user's code has to run in it.
  if (!options.reload || options.background || inspectorUrl()) return devInOneProcess(options, metrics);
  return runUntilStopped(async (signal) => {
    const { startReloadingDev } = await import('../local/reload/reloading-dev.ts');
    const onLoaded = (): Promise<void> => takeOver(options.dataDir);
    const running = await startReloadingDev({ ...options, metrics, signal, onLoaded, progress: printError });
    announce(running, options, 'Belay is ready, and reloads when you save a change. Ctrl-C stops it.');
    return running;
  });
}

function devInOneProcess(options: DevOptions, metrics: ProcessOptions['metrics']): Promise<void> {
  const { config, dataDir, worker, background } = options;
  // Read first, since a config that loads a `.env` by itself must not choose the servers.
  const { DATABASE_URL, TEMPORAL_ADDRESS } = process.env;
  return runTraced({ config, service: 'belay-dev', level: 'warn' }, async ({ deployment, signal }) => {
    const { startDev } = await import('../local/dev.ts');
    if (!background) await takeOver(dataDir);
    const running = await startDev({
      ...{ deployment, dataDir, worker, metrics, signal },
      chaos: options.allowChaos ? { kill: false } : undefined,
      env: { ...process.env, DATABASE_URL, TEMPORAL_ADDRESS },
      isOwnProcess: true,
      api: { host: '127.0.0.1', port: options.port },
      progress: printError,
      // Users' tools find the servers as they would under `belay worker`.
      onServers: (addresses) => Object.assign(process.env, addresses),
    });
    if (background) return (await import('../local/background.ts')).inBackground(running, dataDir, config);
    const watching = (await import('../../policies/watching.ts')).watchingOf(deployment.policy);
    announce(
      { ...running, watchNotice: watching && watchNotice(watching) },
      options,
      'Belay is ready. Ctrl-C stops it.',
    );
    return running;
  });
}

async function takeOver(dataDir: string): Promise<void> {
  const { stopBackground } = await import('../local/background.ts');
  if (await stopBackground(dataDir)) printError('Took over from the one that "belay mcp" started');
}

function announce(running: ReloadingDev, { json, dataDir }: DevOptions, headline: string): void {
  const { access, signInUrl, metricsUrl } = running;
  if (json) return print(JSON.stringify({ ...access, signInUrl, metricsUrl }));
  print(
    headline,
    `  Sign in   ${signInUrl}`,
    `            The link works once, within ${formatDuration(limits.signInLinkMs)}. "belay sign-in" prints another.`,
    `  API       ${access.url}`,
    `  Token     ${access.token}`,
    metricsUrl ? [`  Metrics   ${metricsUrl}/metrics`] : [],
    `  Temporal  ${access.temporalAddress}`,
    `  Data      ${dataDir}`,
    running.watchNotice ? ['', running.watchNotice] : [],
  );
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
