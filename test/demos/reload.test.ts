import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/api/client.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { eventually, freshEnvironment } from '../support/environment.ts';

/** Each payment is a line of bank.txt, with the words of the version that made it. One of 13 waits for a file named go. */
const CONFIG = `
  import { appendFileSync, existsSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { action, agent, defineConfig, flow, functionModel } from 'belay-agents';
  import { mcpServer } from 'belay-agents/mcp';
  import { z } from 'zod';
  import { memo } from './memo.mjs';

  const notes = await mcpServer({ name: 'notes', command: process.execPath, args: ['server.mjs'], lockFile: 'notes.json' });
  await notes.read('read', {}, { signal: new AbortController().signal });
  const pay = action({
    name: 'pay',
    description: '',
    inputSchema: z.object({ amount: z.number() }),
    timeout: '4m',
    async execute({ amount }) {
      appendFileSync('bank.txt', [amount, memo, process.env.BRANCH].join(' ') + '\\n');
      while (amount === 13 && !existsSync('go')) await sleep(50);
    },
    ifUnknown: 'retry',
    undo: 'never',
  });
  const model = functionModel({ name: 'stand-in', reply: ({ input, results }) => (results[0] ? 'Done.' : { call: 'pay', input }) });
  const clerk = agent({ name: 'clerk', model, instructions: '', tools: [pay] });
  export default defineConfig({ flows: [flow({ name: 'desk', steps: { clerk }, start: 'clerk' })], policy: './policy.yaml' });
`;
/** It outlives its input, as some servers do. */
const SERVER = `
  import { appendFileSync } from 'node:fs';
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
  appendFileSync('pids.txt', process.pid + '\\n');
  setTimeout(() => {}, 300_000);
  const server = new McpServer({ name: 'notes', version: '1' });
  server.registerTool('read', {}, () => ({ content: [] }));
  await server.connect(new StdioServerTransport());
`;
const policy = (limit: number) =>
  `agents: { clerk: { allow: [pay] } }\nrules:\n  - { id: large, on: pay, when: input.amount > ${limit}, review: { by: finance, within: 4h, otherwise: reject } }`;

/** Not one that has ended and waits to be reaped. */
const isAlive = (pid: string) => /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());

test('belay dev takes each change, outlasts a broken one, and loses or repeats nothing', async () => {
  const made = await project({
    ...{ 'belay.config.ts': CONFIG, 'server.mjs': SERVER, 'policy.yaml': policy(50) },
    ...{ 'memo.mjs': "export const memo = 'first';", '.env': 'BRANCH=north' },
  });
  onTestFinished(() => made.remove());
  const { dir, write, start } = made;
  symlinkSync(packageFile('node_modules/@modelcontextprotocol'), join(dir, 'node_modules/@modelcontextprotocol'));
  const lines = (name: string) =>
    (existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8') : '').split('\n').slice(0, -1);
  const dev = start(['dev', '--json', '--port', '0', '--metrics-port', '0'], await freshEnvironment());
  const access = JSON.parse((await dev.says('stdout', /^.*\n/))[0]);
  const client = createClient(access);
  const signedIn = await fetch(access.signInUrl, { redirect: 'manual' });
  const cookie = signedIn.headers
    .getSetCookie()
    .map((text) => text.split(';')[0])
    .join('; ');
  const pay = (amount: number) => client.runs.start({ flow: 'desk', input: { amount } });
  const settled = async (amount: number) => client.runs.wait((await pay(amount)).id);
  let reloads = 0;
  const outcome = async () =>
    (await dev.says('stderr', new RegExp(`(?:[^]*?(Reloaded|Not reloaded)){${++reloads}}`)))[1];

  const open = await settled(80);
  const inFlight = await pay(13);
  await eventually(() => lines('bank.txt').length > 0);
  await write('memo.mjs', "export const memo = 'second';");
  await write('policy.yaml', policy(100));
  // The new policy answers while the old version is still in its write.
  await eventually(async () => (await settled(60)).status === 'completed');
  await write('go', '');
  expect(await outcome()).toBe('Reloaded');
  expect((await client.runs.wait(inFlight.id)).status).toBe('completed');

  mkdirSync(join(dir, 'lib'));
  await write('lib/new.ts', 'export const = ;');
  await write('belay.config.ts', `import './lib/new.ts'; ${CONFIG}`);
  expect(await outcome()).toBe('Not reloaded');
  await dev.says('stderr', /does not load[^]*lib\/new\.ts/);
  await settled(1);
  await write('lib/new.ts', 'export {};');
  expect(await outcome()).toBe('Reloaded');

  // This one loads, and then does not start.
  await write('.env', 'BRANCH=west\nBELAY_CONCURRENCY=many');
  expect(await outcome()).toBe('Not reloaded');
  await settled(2);
  await write('lib/new.ts', "import { writeFileSync } from 'node:fs'; writeFileSync('looping', ''); for (;;);");
  await eventually(() => existsSync(join(dir, 'looping')));
  await write('lib/new.ts', 'export {};');
  await write('.env', 'BRANCH=south');
  expect(await outcome()).toBe('Reloaded');

  const [review] = (await client.reviews.list({ run: open.id })).items;
  await client.reviews.decide(review.id, { decision: 'approve' });
  await client.runs.wait(open.id);
  expect(lines('bank.txt')).toEqual([
    '13 first north',
    '60 second north',
    '1 second north',
    '2 second north',
    '80 second south',
  ]);
  expect((await fetch(`${access.url}/v1/reviews`, { headers: { cookie } })).status).toBe(200);
  expect((await fetch(`${access.metricsUrl}/readyz`)).status).toBe(200);
  expect(lines('pids.txt').length).toBeGreaterThan(4);
  expect(lines('pids.txt').filter(isAlive)).toHaveLength(1);
  await dev.stop('SIGKILL');
  await eventually(() => !lines('pids.txt').some(isAlive));
});
