// Belay as users run it: the built command, in processes of its own.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { Database } from '../../runtime/store/database/database.ts';
import { openDatabase } from '../../runtime/store/database/schema.ts';
import { type Client, createClient } from '../../src/api/client.ts';
import type { Run } from '../../src/api/resources.ts';
import { packageFile } from '../../src/files/package.ts';
import { isolated } from './child.ts';
import type { Bench } from './harness.ts';
import type { Ticket } from './refund.ts';

const CONFIG = fileURLToPath(new URL('belay.config.ts', import.meta.url));

export interface Started {
  pid: number;
  url: string;
  client: Client;
  /** Gives the exit code. */
  stop(): Promise<number | null>;
}

export interface Deployed {
  db: Database;
  databaseUrl: string;
  taskQueue: string;
  token: string;
  /** `belay <args>`, once it says that it is ready. */
  start(this: void, args: string[], env?: NodeJS.ProcessEnv): Promise<Started>;
}

export async function newDatabase(bench: Bench): Promise<string> {
  const url = new URL(bench.databaseUrl);
  url.pathname = `bench_${randomUUID().slice(0, 8)}`;
  const admin = new Database(bench.databaseUrl);
  await admin.rows(`CREATE DATABASE ${url.pathname.slice(1)}`).finally(() => admin.close());
  return url.href;
}

/** A database and a task queue of its own. */
export async function deploy(bench: Bench, shared: NodeJS.ProcessEnv, node = process.execPath): Promise<Deployed> {
  const databaseUrl = await newDatabase(bench);
  const db = await openDatabase(databaseUrl);
  bench.keep({ stop: () => db.close() });
  const [taskQueue, token] = [randomUUID(), newToken()];
  await saveToken(db, token, { name: 'bench', roles: ['*'] });
  const servers = { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: bench.temporalAddress, BELAY_TASK_QUEUE: taskQueue };

  async function start(args: string[], env: NodeJS.ProcessEnv = {}): Promise<Started> {
    const config = args.includes('--config') ? [] : ['--config', CONFIG];
    const child = spawn(node, [packageFile('dist/app/cli/main.js'), ...args, ...config], {
      env: isolated({ ...servers, BELAY_LOG_LEVEL: 'info', ...shared, ...env }),
      stdio: ['ignore', 2, 'pipe'],
    });
    const exited = once(child, 'exit').then(([code]) => code as number | null);
    const stop = (): Promise<number | null> => {
      child.kill('SIGTERM');
      return exited;
    };
    bench.keep({ stop });
    const url = await new Promise<string>((resolve, reject) => {
      createInterface(child.stderr as NodeJS.ReadableStream).on('line', (line) => {
        if (line.includes(' is ready"')) resolve((JSON.parse(line) as { url?: string }).url ?? 'http://127.0.0.1');
        else if (!line.includes('"level":"info"')) console.error(line);
      });
      void exited.then((code) => reject(new Error(`belay ${args.join(' ')} ended with code ${code}.`)));
    });
    return { pid: child.pid ?? 0, url, client: createClient({ url, token }), stop };
  }
  return { db, databaseUrl, taskQueue, token, start };
}

/** Starts a run whose id is the order's, and throws unless it comes to rest as expected. */
export async function runTicket(client: Client, ticket: Ticket, expected = 'completed'): Promise<Run> {
  const { id } = await client.runs.start({ id: ticket.orderId, flow: 'support', input: ticket });
  const run = await client.runs.wait(id, { timeoutMs: 600_000 });
  if (run.status !== expected) throw new Error(`Run ${id} is ${run.status}: ${run.error?.message ?? run.waitingFor}`);
  return run;
}
