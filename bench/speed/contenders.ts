import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { startChild } from '../support/child.ts';
import { deploy, newDatabase } from '../support/deployment.ts';
import type { Bench } from '../support/harness.ts';
import { type Load, type Timed, timeLoad } from '../support/load.ts';

export interface Contender {
  /** Of the process that runs the agent. */
  pid: number;
  /** All of its own, by what they are for. */
  processes: Record<string, number>;
  run(load: Load): Promise<Timed>;
}

export interface Setup extends Bench {
  node: string;
  bankUrl: string;
}

interface ContenderSpec {
  label: string;
  isPeer?: boolean;
  start(setup: Setup): Promise<Contender>;
}

export const CONTENDERS = {
  belay: belay('Belay, one process', ['serve', '--worker']),
  belaySeparate: belay('Belay, serve and worker', ['serve'], ['worker']),
  belayWriteQueue: belay(
    'Belay, write queue',
    ['serve'],
    ['worker', '--only', 'agents'],
    ['worker', '--only', 'writes'],
  ),
  bareTemporal: program('Temporal, five activities', 'bare-temporal.ts'),
  aiSdk: { ...program('@temporalio/ai-sdk', '../peers/ai-sdk.ts'), isPeer: true },
  langGraph: { ...program('LangGraph', '../peers/langgraph.ts'), isPeer: true },
  dbos: { ...program('DBOS', '../peers/dbos.ts'), isPeer: true },
} satisfies Record<string, ContenderSpec>;

export type Name = keyof typeof CONTENDERS;

/** Driven from outside, over HTTP with a token. The others are called from inside their own process. */
function belay(label: string, serve: string[], ...workers: string[][]): ContenderSpec {
  async function start(setup: Setup): Promise<Contender> {
    const deployed = await deploy(setup, { BANK_URL: setup.bankUrl }, setup.node);
    const api = await deployed.start([...serve, '--port', '0']);
    const [worker = api, writer] = await Promise.all(workers.map((args) => deployed.start(args)));
    const processes = {
      worker: worker.pid,
      ...(worker !== api && { api: api.pid }),
      ...(writer && { writer: writer.pid }),
    };
    const caller = refundCaller(api.url, deployed.token);
    return { pid: worker.pid, processes, run: (load) => timeLoad(load, caller) };
  }
  return { label, start };
}

function program(label: string, path: string): ContenderSpec {
  async function start(setup: Setup): Promise<Contender> {
    const env = {
      BANK_URL: setup.bankUrl,
      TEMPORAL_ADDRESS: setup.temporalAddress,
      DATABASE_URL: await newDatabase(setup),
    };
    const child = setup.keep(startChild(new URL(path, import.meta.url), env, setup.node));
    await child.ready;
    return { pid: child.pid, processes: { worker: child.pid }, run: (load) => child.ask(load) };
  }
  return { label, start };
}

/**
 * Starts a run and waits for it, with the two requests that `createClient` would make. Its `fetch` takes about 2 ms
 * a request, which here would come out of the cores that are being measured.
 */
function refundCaller(url: string, token: string): (orderId: string) => Promise<void> {
  // Under the server's own limit, so that it never closes a connection just as it is used again.
  const agent = new Agent({ keepAlive: true, timeout: 30_000 });
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const ask = (path: string, body?: object): Promise<unknown> =>
    new Promise((resolve, reject) => {
      request(url + path, { agent, headers, method: body ? 'POST' : 'GET' }, (response) => resolve(json(response)))
        .on('error', reject)
        .end(JSON.stringify(body));
    });

  return async (orderId) => {
    let run = (await ask('/v1/runs', { id: orderId, flow: 'support', input: { orderId } })) as { status: unknown };
    while (run.status === 'running') run = (await ask(`/v1/runs/${orderId}?waitMs=20000`)) as typeof run;
    if (run.status !== 'completed') throw new Error(`A run did not complete: ${JSON.stringify(run)}`);
  };
}
