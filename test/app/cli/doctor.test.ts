import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { examine } from '../../../app/cli/doctor/examine.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { startWorker } from '../../../app/worker/index.ts';
import { declareWatching } from '../../../runtime/background/watching.ts';
import { Database } from '../../../runtime/store/database/database.ts';
import { project, SHOP_PROJECT } from '../../support/cli.ts';
import { desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually, freshEnvironment } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const configWith = (policy: string) => `import { defineConfig, flow } from 'belay-agents';
  export default defineConfig({ flows: [flow({ name: 'a', steps: { a() {} }, start: 'a' })], policy: ${policy} });`;
const user = await project({
  'belay.config.ts': configWith('{}'),
  'odd.ts': configWith('{ roles: null }'),
  'wrong.ts': configWith('{ agents: { nobody: { allow: [] } } }'),
  'hanging.mjs': 'await new Promise(() => {});',
});
afterAll(() => user.remove());

async function doctor(env = {}, { config = 'belay.config.ts', limitMs = undefined as number | undefined } = {}) {
  const where = { config: join(user.dir, config), dataDir: join(user.dir, 'none') };
  const checks = await examine({ ...where, env: { ...stage.env, ...env }, limitMs });
  return Object.fromEntries(
    checks.map(({ name, status, message, fix = '' }) => [name, `${status}: ${message} ${fix}`]),
  );
}

async function otherDatabase() {
  const { DATABASE_URL, BELAY_TASK_QUEUE: name } = await freshEnvironment();
  const db = new Database(DATABASE_URL);
  onTestFinished(() => db.close());
  return { env: { DATABASE_URL }, name, db };
}

/** Moves the record's clock with no sweep, as when no worker is up. */
const clockAhead = (interval: string) =>
  stage.db.rows(`CREATE OR REPLACE FUNCTION belay.now() RETURNS timestamptz LANGUAGE sql STABLE
    AS $$ SELECT statement_timestamp() + interval '${interval}' $$`);

const ticket = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });

test('the command passes the "belay dev" of its folder, and exits with 1 when a check fails', async () => {
  await eventually(async () => (await doctor()).workers.startsWith('ok'));
  const { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: temporalAddress, BELAY_TASK_QUEUE } = stage.env;
  await mkdir(join(user.dir, '.belay'));
  await user.write('.belay/dev.json', JSON.stringify({ databaseUrl, temporalAddress }));
  const [good, bad] = await Promise.all([
    user.belay(['doctor', '--json'], { BELAY_TASK_QUEUE, TEMPORAL_API_KEY: 'meant-for-another-server' }),
    user.belay(['doctor', '--data-dir', 'elsewhere']),
  ]);
  const names =
    'node config variables postgres durability schema secret restore outbox outcomes reviews webhooks watching temporal workers writers';
  expect(JSON.parse(good.stdout)).toMatchObject({
    ok: true,
    checks: names.split(' ').map((name) => ({ name, status: 'ok' })),
  });
  expect([good.code, bad.code]).toEqual([0, 1]);
  expect(good.stdout).not.toContain(`:${new URL(databaseUrl).password}@`);
  expect(bad.stdout).toMatch(/^FAIL +postgres +DATABASE_URL is not set.*\n +Set it to/m);
});

test('the doctor names an old Node, a wrong policy and a wrong variable', async () => {
  const versions = vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '20.9.0' });
  const found = await doctor({ BELAY_SHUTDOWN_GRACE: 'soon' }, { config: 'wrong.ts' }).finally(() =>
    versions.mockRestore(),
  );
  expect(found.node).toBe('fail: Node 20.9.0 is too old. Install Node 20.19 or later.');
  expect(found.config).toMatch(/^fail: .*"nobody"/);
  expect(found.variables).toMatch(/^fail: BELAY_SHUTDOWN_GRACE is "soon"/);
  expect(found.postgres).toMatch(/^ok/);
  expect((await doctor({}, { config: 'odd.ts' })).config).toMatch(/^warn: .*"roles" is empty/);
});

test('a config and servers that never answer fail at the time limit, and so do servers that are down', async () => {
  const sockets: Socket[] = [];
  const silent = createServer((socket) => sockets.push(socket.on('error', () => {})));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const env = { DATABASE_URL: `postgres://belay:hunter2@${address}/belay`, TEMPORAL_ADDRESS: address };
  const found = await doctor(env, { config: 'hanging.mjs', limitMs: 200 });
  for (const socket of sockets) socket.destroy();
  expect(found.config).toMatch(/^fail: The config did not answer within 200ms/);
  expect(found.postgres).toMatch(/^fail: Postgres did not answer within 200ms/);
  expect(found.temporal).toMatch(/^fail: .*(DEADLINE_EXCEEDED|did not answer)/);
  expect([found.outbox, found.workers]).toEqual([
    'skipped: Needs "postgres" to pass. ',
    'skipped: Needs "temporal" to pass. ',
  ]);

  await once(silent.close(), 'close');
  const down = await doctor(env);
  expect(down.postgres).toMatch(/^fail: .*ECONNREFUSED.*DATABASE_URL/);
  expect(down.temporal).toMatch(/^fail: .*ECONNREFUSED.*TEMPORAL_ADDRESS/);
  expect(JSON.stringify([found, down])).not.toContain('hunter2');
});

test('the doctor names a wrong password, an unknown namespace and a missing certificate', async () => {
  const DATABASE_URL = Object.assign(new URL(stage.env.DATABASE_URL), { password: 'wrong' }).href;
  const found = await doctor({ DATABASE_URL, TEMPORAL_NAMESPACE: 'nowhere' });
  expect(found.postgres).toMatch(/^fail: Postgres refused: password authentication failed/);
  expect(found.temporal).toMatch(/^fail: .* has no namespace "nowhere"/);
  const missing = await doctor({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(user.dir, 'gone.pem') });
  expect(missing.temporal).toMatch(/^fail: .*gone\.pem/);
});

test('a schema that is missing, behind or newer is left as it is', async () => {
  const { env, db } = await otherDatabase();
  expect(await doctor(env)).toMatchObject({
    schema: expect.stringMatching(/^fail: Belay has no tables.*belay migrate/),
    reviews: expect.stringMatching(/^skipped/),
  });
  // This would fail if the doctor had migrated.
  await db.rows("CREATE SCHEMA belay; CREATE TABLE belay.migrations AS SELECT '0001_runs' AS name");
  expect((await doctor(env)).schema).toMatch(/^fail: It is \d+ migrations behind/);
  await db.rows("INSERT INTO belay.migrations VALUES ('9999_later')");
  expect((await doctor(env)).schema).toMatch(/^fail: .*newer Belay.*9999_later/);
});

test('the doctor says what a missing BELAY_SECRET gives away, and fails one that the database does not know', async () => {
  const BELAY_SECRET = 'x'.repeat(32);
  expect((await doctor()).secret).toMatch(/^warn: .*can confirm an erased name.*openssl rand/);
  expect((await doctor({ BELAY_SECRET })).secret).toMatch(/^ok/);
  onTestFinished(() => stage.db.rows('UPDATE belay.sealing SET secret_check = NULL'));
  await stage.db.rows("UPDATE belay.sealing SET secret_check = 'of another secret'");
  expect((await doctor({ BELAY_SECRET })).secret).toMatch(/^fail: BELAY_SECRET is not the one/);
});

test('the doctor reports a Postgres that can lose commits, is a standby or is too old', async () => {
  const { env, name, db } = await otherDatabase();
  await db.rows(`ALTER DATABASE ${name} SET synchronous_commit = off`);
  expect((await doctor(env)).durability).toMatch(/^fail: With synchronous_commit off/);

  // Stand-ins for other servers: these hide the built-in functions.
  await db.rows(`ALTER DATABASE ${name} SET search_path = public, pg_catalog;
    CREATE FUNCTION public.pg_is_in_recovery() RETURNS boolean RETURN true`);
  expect((await doctor(env)).postgres).toMatch(/^fail: .* is a standby/);
  await db.rows(`CREATE FUNCTION public.current_setting(name text) RETURNS text
    RETURN CASE name WHEN 'server_version' THEN '14.9' ELSE '140009' END`);
  expect((await doctor(env)).postgres).toMatch(/^fail: Postgres 14.9 .* is too old/);
});

test('the doctor reports a task queue that no worker polls, or has polled lately', async () => {
  expect((await doctor({ BELAY_TASK_QUEUE: 'misspelt' })).workers).toMatch(/^fail: No worker polls .*"misspelt"/);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 120_000, shouldAdvanceTime: true });
  const later = await doctor().finally(() => vi.useRealTimers());
  expect(later.workers).toMatch(/^fail: No worker polls/);
});

test('the doctor reports writes that are sent to a queue which nobody polls', async () => {
  const env = await freshEnvironment();
  const { config } = desk({});
  const start = async (only: 'agents' | 'writes') => {
    const worker = await startWorker({ config, env, only });
    onTestFinished(() => worker.stop());
  };
  const writers = (status: RegExp) =>
    eventually(async () => status.exec((await doctor(env)).writers)?.input, `the writers' check says ${status}`);
  await start('agents');
  expect(await writers(/^fail/)).toMatch(/"--only agents" send their writes\. Start "belay worker --only writes"/);

  const undo = await stage.temporal.client.workflow.start('belayUndo', {
    taskQueue: env.BELAY_TASK_QUEUE,
    workflowId: env.BELAY_TASK_QUEUE,
    args: [{ actionId: crypto.randomUUID() }],
  });
  expect(await writers(/waiting/)).toMatch(/^fail: .*with 1 write waiting there/);
  await undo.terminate();
  await start('writes');
  expect(await writers(/^ok/)).toContain(`1 worker lately polled "${env.BELAY_TASK_QUEUE}-writes"`);
});

test('the notice of watch mode is given once, if the config and the workers have the same', async () => {
  const policy = { rules: [{ ...largeRefund, watch: true }] };
  await user.write('policy.yaml', `${SHOP_PROJECT['policy.yaml']}    watch: true\n`);
  await user.write('watched.ts', SHOP_PROJECT['belay.config.ts']);
  const deployment = await loadDeployment(desk({ tools: [refund(world())], policy }).config);
  const declared = await declareWatching({ ...stage.api.runtime, ...deployment });
  onTestFinished(() => declared.stop());
  const notice = expect.stringMatching(/^warn: Watch mode is on.*large-refund/);
  expect(await doctor({}, { config: 'watched.ts' })).toMatchObject({
    config: notice,
    watching: expect.stringMatching(/^warn: Running workers watch the same as the config\. Run "belay watching"/),
  });
  expect((await doctor()).watching).toEqual(notice);
});

test('what is stuck in the record warns first, and fails once it is late', async () => {
  const lost = refund(world(), { execute: () => Promise.reject(new Error('The line dropped')) });
  const rules = [{ ...largeRefund, review: { by: 'finance', within: '2d' } }];
  await stage.deploy(desk({ tools: [lost], script: obedient, policy: { rules } }).config);
  const [waiting] = await Promise.all([stage.run(ticket(6000)), stage.run(ticket(1))]);
  await stage.stopWorker();
  await stage.db.rows(`
    INSERT INTO belay.outbox (run_id, signal, available_at) VALUES ('${waiting.id}', true, 'infinity');
    INSERT INTO belay.deliveries (event_seq, webhook, error) SELECT min(seq), 'chat', 'HTTP 500' FROM belay.events`);
  expect(await doctor()).toMatchObject({
    outcomes: expect.stringMatching(/^warn: 1 write with an unknown outcome/),
    reviews: expect.stringMatching(/^ok: 2 open/),
    webhooks: expect.stringMatching(/^warn: 1 event for "chat" being retried/),
  });

  await clockAhead('25 hours');
  await stage.db.rows("UPDATE belay.deliveries SET status = 'failed'");
  expect(await doctor()).toMatchObject({
    outbox: expect.stringMatching(/^fail: \d+ messages? waiting to reach Temporal, the oldest for 1d/),
    outcomes: expect.stringMatching(/^fail: 1 write with an unknown outcome/),
    reviews: expect.stringMatching(/^warn: 1 review holding up a run/),
    webhooks: expect.stringMatching(/^fail: 1 event for "chat" given up/),
  });

  await stage.db.rows("UPDATE belay.reviews SET kind = 'undo_failed' WHERE kind = 'unknown_outcome'");
  expect((await doctor()).reviews).toMatch(/^fail: 1 write still standing after a failed undo/);
  await clockAhead('3 days');
  expect((await doctor()).reviews).toMatch(/^fail: 1 review still open past the deadline/);
});
