import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../../src/api/client.ts';
import { project, SHOP_PROJECT } from '../../support/cli.ts';
import { eventually, freshEnvironment } from '../../support/environment.ts';

async function shop() {
  const made = await project(SHOP_PROJECT);
  onTestFinished(() => made.remove());
  async function dev(args: string[] = [], env = {}) {
    const running = made.start(['dev', '--json', '--port', '0', ...args], env);
    const access = JSON.parse((await running.says('stdout', /^.*\n/))[0]);
    return { ...running, access, client: createClient(access) };
  }
  return { ...made, dev, bank: () => readFile(join(made.dir, 'bank.txt'), 'utf8').catch(() => '') };
}

const ticket = (amount: number, orderId = 'A1') => [
  { call: 'getOrder', input: { orderId } },
  { call: 'refund', input: { orderId, amount } },
];

function isListening(address: string) {
  return new Promise((resolve) => {
    const socket = connect(Number(/:(\d+)(\/|$)/.exec(address)[1]), '127.0.0.1');
    socket.on('connect', () => resolve(Boolean(socket.destroy()))).on('error', () => resolve(false));
  });
}

test('a review survives Ctrl-C and SIGKILL, and Ctrl-C stops every server', async () => {
  const { dev, bank, belay } = await shop();
  const first = await dev();
  expect(Object.keys(first.access)).toEqual(['url', 'token', 'databaseUrl', 'temporalAddress', 'signInUrl']);
  const { id } = await first.client.runs.start({ flow: 'desk', input: ticket(6000) });
  await first.client.runs.wait(id);
  expect(await belay(['dev', '--port', '0'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('data_dir_in_use'),
  });

  expect(await first.stop('SIGINT')).toMatchObject({ code: 0, stdout: `${JSON.stringify(first.access)}\n` });
  const { url, databaseUrl, temporalAddress } = first.access;
  expect(await Promise.all([url, databaseUrl, temporalAddress].map(isListening))).toEqual([false, false, false]);

  const second = await dev(['--no-worker']);
  const [review] = (await second.client.reviews.list({ run: id })).items;
  await second.client.reviews.decide(review.id, { decision: 'approve' });
  await second.stop('SIGKILL');
  expect(await bank()).toBe('');

  const third = await dev();
  expect(third.access.token).toBe(first.access.token);
  expect((await third.client.runs.wait(id)).status).toBe('completed');
  expect(await bank()).toBe('6000\n');
});

test('the commands start a run, decide its review, show it and undo it', async () => {
  const { dev, bank, belay } = await shop();
  const env = await freshEnvironment();
  const { access, client } = await dev([], env);
  expect(access).toMatchObject({ databaseUrl: env.DATABASE_URL, temporalAddress: env.TEMPORAL_ADDRESS });
  const hostile = 'A1\u001b[2J\nforged line\u202e';
  const started = await belay([
    'runs',
    'start',
    'desk',
    '--id',
    'r1',
    '--wait',
    '--input',
    JSON.stringify(ticket(6000, hostile)),
  ]);
  expect(started.stdout).toContain('waiting for review');
  expect(started.stdout).toMatch(/\nMade +no writes\nPending +Refund 6000 on A1.* \(in_review\)\n/);

  const { stdout: token } = await belay(['token', 'create', '--name', 'fin', '--role', 'finance']);
  expect(token).toMatch(/^\S+\n$/);
  const asFinance = { BELAY_TOKEN: token.trim() };
  const queue = await belay(['reviews', 'list'], asFinance);
  expect(queue.stdout).toContain('Refund 6000 on A1\\u001b[2J\\nforged line\\u202e');
  const [reviewId] = /^[\da-f-]{36}/m.exec(queue.stdout);
  expect(
    (await belay(['reviews', 'edit', reviewId, '--input', '{"orderId":"A1","amount":5500}'], asFinance)).code,
  ).toBe(0);
  expect(await belay(['reviews', 'approve', reviewId])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Already decided by fin'),
  });
  await client.runs.wait('r1');

  const { stdout: shown } = await belay(['runs', 'show', 'r1']);
  expect(shown).toMatch(/\nMade +Refund 5500 on A1\n/);
  expect(shown).toMatch(/model stand-in\/scripted, \S+s, \d+ tokens in, \d+ out \(estimated\)/);
  expect(shown).toMatch(/call getOrder, \S+s\n +in +\{"orderId".*\n +out +\{"total":9000\}/);
  expect(shown).toMatch(
    /write refund: in_review \(large-refund\)[^]*edit by fin[^]*write refund: applied[^]*completed/,
  );
  expect(shown.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);

  const { items } = JSON.parse((await belay(['actions', 'list', '--undoable', '--json'])).stdout);
  for (const narrowing of ['--name', '--tenant'])
    expect((await belay(['actions', 'undo', items[0].id, narrowing, 'other'])).stderr).toContain(`${narrowing} needs`);
  expect((await belay(['actions', 'undo', items[0].id])).stdout).toContain('undo requested');
  await eventually(async () => (await bank()) === '5500\n-5500\n');
  expect((await belay(['runs', 'cancel', 'r1', '--undo'])).stdout).toMatch(
    /closed already.*\nWhat can be undone will be/,
  );
});

test('serve and worker run as separate processes, and stop cleanly', async () => {
  const { start, bank, belay } = await shop();
  const env = await freshEnvironment();
  const [serve, worker] = [start(['serve', '--port', '0'], env), start(['worker'], env)];
  const { stdout: token } = await belay(
    ['token', 'create', '--name', 'app', '--role', 'support', '--can', 'start'],
    env,
  );
  const [, url] = await serve.says('stderr', /"url":"(.*?)"/);
  const client = createClient({ url, token: token.trim() });
  await client.runs.wait((await client.runs.start({ flow: 'desk', input: ticket(5) })).id);
  expect(await bank()).toBe('5\n');
  expect(await Promise.all([serve.stop('SIGTERM'), worker.stop('SIGTERM')])).toMatchObject([
    { code: 0, stdout: '' },
    { code: 0, stdout: '' },
  ]);
});
