import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { SECOND_MS } from '../../src/time/duration.ts';
import { findTemporal } from './find-temporal.ts';
import type { StartContext } from './install.ts';
import { LOOPBACK } from './ports.ts';
import type { ServerSpec } from './supervisor.ts';

const READY_CHECK_MS = 3 * SECOND_MS;
const GRPC_NOT_FOUND = 5;

const TUNING = [
  // By default, every hop between a workflow and an activity can wait 50 ms for the next poll.
  ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
  ['--dynamic-config-value', 'system.enableActivityEagerExecution=true'],
  // Tenants and flows take turns in a task queue's backlog. Migration keeps the tasks that were stored without this.
  ['--dynamic-config-value', 'matching.enableFairness=true'],
  ['--dynamic-config-value', 'matching.enableMigration=true'],
].flat();
/** Nearly as fast as memory. A crash of the server loses nothing; a power cut may lose the last commits. */
const PRAGMAS = ['--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=NORMAL'];

/** Finds the Temporal CLI, and says how to run its development server. */
export async function prepareTemporal(dataDir: string, context: StartContext): Promise<ServerSpec> {
  const program = await findTemporal(context);
  const directory = join(dataDir, 'temporal');
  const database = join(directory, 'temporal.db');
  // Temporal creates its tables only if the file is absent, so an interrupted first start would block every later one.
  const incomplete = join(directory, 'incomplete');
  // The CLI takes options from TEMPORAL_* variables, which are meant for clients.
  const inherited = Object.entries(context.env).filter(([name]) => !name.startsWith('TEMPORAL_'));
  // The server's heap is small, so by default Go collects it very often.
  const env = { GOGC: '300', ...Object.fromEntries(inherited) };
  const address = (port: number): string => `${LOOPBACK}:${port}`;

  return {
    name: 'Temporal',
    crashSignal: 'SIGKILL',
    prepare(port) {
      if (existsSync(incomplete))
        for (const suffix of ['', '-wal', '-shm', '-journal']) rmSync(database + suffix, { force: true });
      mkdirSync(directory, { recursive: true });
      if (!existsSync(database)) writeFileSync(incomplete, '');
      const listening = ['--headless', '--ip', LOOPBACK, '--port', String(port)];
      const storage = context.isThrowaway ? [] : ['--db-filename', database, ...PRAGMAS];
      return { program, args: ['server', 'start-dev', ...listening, ...storage, ...TUNING], env };
    },
    async checkReady(port) {
      await knock(port);
      await askDefaultNamespace(address(port));
      rmSync(incomplete, { force: true });
    },
    address,
  };
}

/** Far cheaper than a request, for the time in which nothing listens yet. */
async function knock(port: number): Promise<void> {
  const socket = connect(port, LOOPBACK);
  await once(socket, 'connect', { signal: AbortSignal.timeout(READY_CHECK_MS) }).finally(() => socket.destroy());
}

/** The port opens before the services behind it know the namespace, so this asks both matching and history. */
async function askDefaultNamespace(address: string): Promise<void> {
  // Loaded late, so that the server starts while it loads.
  const { Connection, isGrpcServiceError } = await import('@temporalio/client');
  // A new connection without retries each time, because gRPC backs off for longer than the server takes to start.
  const connection = Connection.lazy({ address, interceptors: [], channelArgs: { 'grpc.enable_http_proxy': 0 } });
  const { workflowService } = connection;
  const namespace = 'default';
  const name = 'belay-readiness-probe';
  try {
    await connection.withDeadline(Date.now() + READY_CHECK_MS, async () => {
      await workflowService.describeTaskQueue({ namespace, taskQueue: { name } });
      await workflowService
        .describeWorkflowExecution({ namespace, execution: { workflowId: name } })
        .catch((error: unknown) => {
          if (!isGrpcServiceError(error) || Number(error.code) !== GRPC_NOT_FOUND) throw error;
        });
    });
  } finally {
    await connection.close();
  }
}
