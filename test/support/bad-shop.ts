// Real `belay worker` processes, on a config in which a run's input says how it misbehaves. The model is scripted, and
// the bank is a file.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, type TestContext } from 'vitest';
import { flow } from '../../src/define/flow.ts';
import { project } from './cli.ts';
import { eventually, freshEnvironment } from './environment.ts';
import { Stage } from './stage.ts';

const CONFIG = `
  import { appendFileSync, existsSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { action, agent, defineConfig, flow } from 'belay-agents';
  import { scriptedModel } from 'belay-agents/testing';
  import { z } from 'zod';

  const note = (file, line) => appendFileSync(file, line + '\\n');
  const until = async (isSo) => { while (!isSo()) await sleep(50); };
  const here = { writes: 0, wasBlocked: false };

  const FAULTS = {
    rejects: () => Promise.reject(new Error('Rejected')),
    floats: () => void Promise.reject(new Error('Left floating')),
    timer: () => void setTimeout(() => { throw new Error('From a timer'); }),
    hangs: () => new Promise(() => {}),
    async blocks() {
      await sleep(1);
      for (const end = Date.now() + 11_500; Date.now() < end; ) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      setTimeout(() => (here.wasBlocked = true), 100);
    },
    async spins() {
      await sleep(1);
      while (true) {}
    },
    exits: () => process.exit(1),
    // Stands in for running out of memory: the process ends, and no code of it hears of that.
    vanishes: () => process.kill(process.pid, 'SIGKILL'),
  };

  /** An account "title:rejects" has that fault in that callback. */
  function at(callback, account, usual) {
    const [where, fault] = account.split(':');
    if (where !== callback) return usual;
    note('faults.txt', account);
    const returned = FAULTS[fault]();
    return fault === 'rejects' ? returned : (returned?.then(() => usual) ?? usual);
  }

  const inputSchema = (callback) => z.object({ account: z.string() }).refine(({ account }) => at(callback, account, true));
  const pay = action({
    name: 'pay',
    description: '',
    inputSchema: inputSchema('schema'),
    outputSchema: z.string().refine((account) => at('receipt', account, true)),
    timeout: '8s',
    title: ({ account }) => at('title', account, 'Pay'),
    key: ({ account }) => at('key', account, account),
    resource: ({ account }) => at('resource', account, account),
    preview: ({ input }) => at('preview', input.account, {}),
    snapshot: ({ account }) => at('snapshot', account, {}),
    guards: { careful: ({ input }) => at('guard', input.account, true) },
    async execute({ account }) {
      if (account.startsWith('writing')) {
        here.writes++;
        await until(() => here.wasBlocked);
      }
      await at('execute', account);
      note('bank.txt', account);
      return account;
    },
    undo: 'never',
  });

  const model = scriptedModel(async ({ prompt }, turn) => {
    if (turn > 0) return 'Done.';
    const { account } = JSON.parse(prompt.find(({ role }) => role === 'user').content[0].text);
    note('asked.txt', account);
    await until(() => existsSync('go') || existsSync('go' + account));
    if (account.startsWith('slow')) await sleep(1500);
    if (account.startsWith('thinking')) await until(() => here.wasBlocked);
    if (account.endsWith('blocks')) await until(() => here.writes === 5);
    return at('model', account, { call: 'pay', input: { account } });
  });
  const payer = agent({ name: 'payer', model, instructions: (run) => at('instructions', run.runInput.account, 'Pay.'), tools: [pay] });
  const routes = { payer: ({ runInput, output, to }) => at('route', runInput.account, to.done(output)) };
  export default defineConfig({
    flows: [flow({ name: 'shop', inputSchema: inputSchema('start'), steps: { payer }, start: 'payer', routes })],
    policy: { agents: { payer: { allow: ['pay'] } } },
  });
`;

export async function badShop({ onTestFinished }: TestContext, settings = {}) {
  const env = { ...(await freshEnvironment()), BELAY_HEARTBEAT_TIMEOUT: '2s', ...settings };
  const folder = await project({ 'belay.config.ts': CONFIG, 'bank.txt': '', 'asked.txt': '', 'faults.txt': '' });
  // The API needs only the names of the flow and its first step.
  const stage = Object.assign(new Stage(), { startWorker() {} });
  await stage.open(env, { flows: [flow({ name: 'shop', steps: { payer() {} }, start: 'payer' })] });
  let isOver = false;
  onTestFinished(async () => {
    isOver = true;
    await Promise.all([folder.remove(), stage.close()]);
  });
  const lines = (file: string) => readFileSync(join(folder.dir, file), 'utf8').split('\n').filter(Boolean).sort();
  const deaths: string[] = [];

  return {
    stage,
    lines,
    deaths,
    /** Lets the model answer one run, or all. */
    go: (account = '') => folder.write(`go${account}`, ''),

    async process(...args: string[]) {
      const started = folder.start(args, env);
      const [ready] = await started.says('stderr', /.*is ready.*/);
      return { ...started, ...JSON.parse(ready) };
    },

    /** Starts a worker, and another whenever it dies. */
    supervise() {
      void folder.start(['worker'], env).ended.then(({ stderr }) => {
        if (isOver) return;
        deaths.push(stderr);
        this.supervise();
      });
    },

    /** Resolves once each of them is in its model's call. */
    async start(accounts: string[]) {
      const ids = await Promise.all(accounts.map((account) => stage.start({ account })));
      await eventually(async () => {
        const stopped = await stage.db.rows(
          'SELECT error FROM belay.runs WHERE id = ANY($1) AND error IS NOT NULL UNION ALL SELECT reasons FROM belay.reviews WHERE run_id = ANY($1)',
          [ids],
        );
        if (accounts.every((account) => lines('asked.txt').includes(account))) return true;
        expect([...stopped, ...deaths]).toEqual([]);
        return false;
      });
      return ids;
    },

    async expectUnharmed(accounts: string[], ids: string[]) {
      for (const id of ids) {
        expect((await stage.rested(id)).status).toBe('completed');
        expect((await stage.client.reviews.list({ run: id })).items).toEqual([]);
      }
      expect(lines('bank.txt').filter((account) => !account.includes(':'))).toEqual(accounts.toSorted());
    },
  };
}

export function named(kind: string, count: number) {
  return Array.from({ length: count }, (_, index) => `${kind}-${index}`);
}
