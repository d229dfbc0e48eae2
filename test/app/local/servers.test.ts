import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordedProcess, type ServerName } from '../../../app/local/data-dir.ts';
import { isRunning, type ProcessIdentity } from '../../../app/local/process-identity.ts';
import { type LocalServers, type LocalServersOptions, startLocalServers } from '../../../app/local/servers.ts';

const both = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined };
// Nothing connects to these: they only keep a server from being started.
const postgresOnly = { ...both, TEMPORAL_ADDRESS: 'temporal.invalid:7233' };
const temporalOnly = { ...both, DATABASE_URL: 'postgres://postgres.invalid/app' };
const neither = { ...postgresOnly, DATABASE_URL: temporalOnly.DATABASE_URL };

let parent: string;
let dataDir: string;
const cleanups: (() => Promise<unknown>)[] = [];

beforeEach(() => {
  // mkdtemp gives mode 0700, so as root every test has its data below a directory closed to the Postgres account.
  parent = mkdtempSync(join(tmpdir(), 'belay-local-'));
  dataDir = join(parent, "the data's dir");
});

afterEach(async () => {
  await Promise.all(cleanups.splice(0).map((cleanup) => cleanup()));
  rmSync(parent, { recursive: true, force: true, maxRetries: 5 });
});

async function start(env: NodeJS.ProcessEnv, options: Partial<LocalServersOptions> = {}): Promise<LocalServers> {
  const servers = await startLocalServers({ dataDir, env, ...options });
  cleanups.push(() => servers.stop());
  return servers;
}

/** Starts the servers from another process, and returns the function that SIGKILLs it. */
async function startElsewhere(env: NodeJS.ProcessEnv): Promise<() => Promise<unknown>> {
  const script = `
    const [, file, dataDir] = process.argv;
    require('jiti').createJiti(file).import(file)
      .then(({ startLocalServers }) => startLocalServers({ dataDir }))
      .then(() => console.log('ready'));`;
  const file = fileURLToPath(new URL('../../../app/local/servers.ts', import.meta.url));
  const owner = spawn(process.execPath, ['-e', script, file, dataDir], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(owner, 'exit');
  const kill = (): Promise<unknown> => {
    owner.kill('SIGKILL');
    return exited;
  };
  cleanups.push(kill);
  expect(await Promise.race([once(createInterface(owner.stdout), 'line'), exited])).toEqual(['ready']);
  return kill;
}

function processOf(server: ServerName): ProcessIdentity {
  const identity = recordedProcess(dataDir, server);
  if (!identity) throw new Error(`${server} was never started.`);
  return identity;
}

function untilEnded(server: ServerName): Promise<void> {
  return vi.waitFor(() => expect(isRunning(processOf(server))).toBe(false), 60_000);
}

function killWatchdogOf({ pid }: ProcessIdentity): void {
  for (const line of execFileSync('ps', ['-A', '-ww', '-o', 'pid=', '-o', 'pgid=', '-o', 'args='])
    .toString()
    .split('\n')) {
    const [member, group] = line.trim().split(/\s+/).map(Number);
    if (member && group === pid && line.includes('belay-watchdog')) process.kill(member, 'SIGKILL');
  }
}

async function query({ databaseUrl }: LocalServers, sql: string): Promise<unknown[]> {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

async function withTemporal<T>(servers: LocalServers, work: (client: Client) => Promise<T>): Promise<T> {
  const connection = await Connection.connect({ address: servers.temporalAddress });
  return work(new Client({ connection })).finally(() => connection.close());
}

async function writeData(servers: LocalServers): Promise<void> {
  await query(servers, 'create table kept as select 42 as answer');
  await withTemporal(servers, ({ workflow }) => workflow.start('waits', { workflowId: 'kept', taskQueue: 'idle' }));
}

async function readData(servers: LocalServers): Promise<unknown[]> {
  const { status } = await withTemporal(servers, ({ workflow }) => workflow.getHandle('kept').describe());
  return [...(await query(servers, 'select answer from kept')), status.name];
}

const writtenData = [{ answer: 42 }, 'RUNNING'];

describe('starting and stopping', () => {
  test('a throwaway Postgres is a copy from the cache, with no data and no password of an earlier one', async () => {
    const lines: string[] = [];
    const first = await start(postgresOnly, { isThrowaway: true });
    await query(first, 'create table kept as select 42 as answer');
    const second = await start(postgresOnly, {
      isThrowaway: true,
      dataDir: join(parent, 'second'),
      progress: (line) => lines.push(line),
    });
    expect(lines).toEqual(['Starting Postgres']);
    await expect(query(second, 'table kept')).rejects.toThrow('does not exist');
    const databaseUrl = Object.assign(new URL(first.databaseUrl), { port: new URL(second.databaseUrl).port }).href;
    await expect(query({ ...second, databaseUrl }, 'select 1')).rejects.toThrow('password authentication failed');
  });

  test('the empty database of a Postgres that has been upgraded or removed leaves the cache', async () => {
    const cache = join(parent, 'cache');
    const makers = {
      aaaaaaaaaaaa: { program: join(parent, 'removed'), changedAtMs: 1 },
      bbbbbbbbbbbb: { program: process.execPath, changedAtMs: 1 },
      cccccccccccc: { program: process.execPath, changedAtMs: statSync(process.execPath).mtimeMs },
    };
    for (const [hash, maker] of Object.entries(makers)) {
      const name = `empty-database-${hash}`;
      mkdirSync(join(cache, `.${name}.0`), { recursive: true });
      symlinkSync(`.${name}.0`, join(cache, name));
      writeFileSync(join(cache, name, 'made-by.json'), JSON.stringify(maker));
    }
    await start({ ...postgresOnly, BELAY_CACHE_DIR: cache }, { isThrowaway: true });
    expect(readdirSync(cache).filter((name) => /([abc])\1{11}/.test(name))).toEqual([
      '.empty-database-cccccccccccc.0',
      'empty-database-cccccccccccc',
    ]);
  });

  test('a throwaway Postgres starts without a cache too', async () => {
    writeFileSync(join(parent, 'file'), '');
    const servers = await start(
      { ...postgresOnly, BELAY_CACHE_DIR: join(parent, 'file', 'cache') },
      { isThrowaway: true },
    );
    expect(await query(servers, 'select 1 as one')).toEqual([{ one: 1 }]);
  });

  test('data and addresses survive a crash and a restart, and neither counts as a failure', async () => {
    const first = await start(both);
    await writeData(first);
    await Promise.all([first.postgres?.kill(), first.temporal?.kill()]);
    await expect(query(first, 'select 1')).rejects.toThrow('ECONNREFUSED');
    await Promise.all([first.postgres?.start(), first.temporal?.start()]);
    expect(await readData(first)).toEqual(writtenData);
    expect(readFileSync(join(dataDir, 'postgres.log'), 'utf8')).toContain('automatic recovery');

    await first.stop();
    expect(await Promise.race([first.failed, Promise.resolve('no failure')])).toBe('no failure');
    await expect(first.postgres?.start()).rejects.toThrow('stopped for good');

    const second = await start(both);
    expect(second).toMatchObject({ databaseUrl: first.databaseUrl, temporalAddress: first.temporalAddress });
    expect(await readData(second)).toEqual(writtenData);
  });

  test('Postgres is private and durable, below a 0700 directory that stays so', async () => {
    const servers = await start(postgresOnly);
    const settings =
      "select setting from pg_settings where name ~ '^(fsync|listen_addresses|max_connections)$' order by name";
    expect(await query(servers, settings)).toEqual([{ setting: 'on' }, { setting: '127.0.0.1' }, { setting: '200' }]);
    const databaseUrl = servers.databaseUrl.replace(/:\w+@/, ':wrong@');
    await expect(query({ ...servers, databaseUrl }, 'select 1')).rejects.toThrow('password authentication failed');
    expect(statSync(join(dataDir, 'postgres.password')).mode & 0o777).toBe(0o600);
    expect(statSync(parent).mode & 0o777).toBe(0o700);
    expect(readFileSync(join(dataDir, '.gitignore'), 'utf8')).toBe('*\n');
  });

  test('a server whose last port is taken moves, with its data', async () => {
    const first = await start(both);
    await writeData(first);
    await first.stop();
    for (const url of [first.databaseUrl, `grpc://${first.temporalAddress}`]) {
      const squatter = createServer().listen(Number(new URL(url).port), '127.0.0.1');
      onTestFinished(() => void squatter.close());
      await once(squatter, 'listening');
    }
    expect(await readData(await start(both))).toEqual(writtenData);
  });

  test('servers named in the environment are not started', async () => {
    expect(await start(neither)).toMatchObject({
      databaseUrl: neither.DATABASE_URL,
      temporalAddress: neither.TEMPORAL_ADDRESS,
      postgres: undefined,
      temporal: undefined,
    });
    expect(readdirSync(dataDir).sort()).toEqual(['.gitignore', 'owner']);
  });

  test('of several starts at once on one directory, one wins', async () => {
    const results = await Promise.allSettled([start(neither), start(neither), start(neither)]);
    const refusals = results.filter((result) => result.status === 'rejected');
    expect(refusals).toMatchObject([{ reason: { code: 'data_dir_in_use' } }, { reason: { code: 'data_dir_in_use' } }]);
  });
});

describe('failures', () => {
  test('a server that dies unasked is reported, and can be started again', async () => {
    const servers = await start(postgresOnly);
    process.kill(processOf('Postgres').pid, 'SIGKILL');
    expect(await servers.failed).toMatchObject({ code: 'server_failed', message: expect.stringContaining('SIGKILL') });
    await servers.postgres?.start();
    expect(await query(servers, 'select 1 as up')).toEqual([{ up: 1 }]);
  });

  test('a failed start quotes the log, and stops the other server', async () => {
    const broken = join(parent, 'temporal');
    const waitForPostgres = 'until [ -e "$DATA/postgres.port" ]; do sleep 0.1; done';
    writeFileSync(broken, `#!/bin/sh\n${waitForPostgres}\necho 'disk on fire' >&2\nexit 3\n`, { mode: 0o755 });
    await expect(start({ ...both, BELAY_TEMPORAL_PATH: broken, DATA: dataDir })).rejects.toMatchObject({
      code: 'server_failed',
      message: 'Temporal did not start (exit code 3). Its log ends:\ndisk on fire',
    });
    expect(isRunning(processOf('Postgres'))).toBe(false);
    await start(neither);
  });

  test('an abort during initdb does not block the next start', async () => {
    const controller = new AbortController();
    const progress = (line: string): void => {
      if (line.startsWith('Creating')) setImmediate(() => controller.abort(new Error('Ctrl-C')));
    };
    await expect(start(postgresOnly, { signal: controller.signal, progress })).rejects.toThrow('Ctrl-C');
    // What a SIGKILL at the same point would have left.
    mkdirSync(join(dataDir, 'initdb-abc123', 'data'), { recursive: true });

    expect(await query(await start(postgresOnly), 'select 1 as up')).toEqual([{ up: 1 }]);
    expect(existsSync(join(dataDir, 'initdb-abc123'))).toBe(false);
  });

  test("an interruption of Temporal's first start does not block the next", async () => {
    mkdirSync(join(dataDir, 'temporal'), { recursive: true });
    for (const file of ['incomplete', 'temporal.db']) writeFileSync(join(dataDir, 'temporal', file), '');
    await start(temporalOnly);
    expect(existsSync(join(dataDir, 'temporal', 'incomplete'))).toBe(false);
  });

  test('a data directory that cannot be made is explained', async () => {
    writeFileSync(dataDir, '');
    await expect(start(neither)).rejects.toMatchObject({
      code: 'server_failed',
      fix: expect.stringContaining('--data-dir'),
    });
  });
});

describe('when the owner is SIGKILLed', () => {
  test('its servers end, and the directory passes on with its data', async () => {
    const first = await start(both);
    await writeData(first);
    await first.stop();
    const killOwner = await startElsewhere(both);
    await expect(start(both)).rejects.toMatchObject({ code: 'data_dir_in_use' });
    expect(await readData(first)).toEqual(writtenData);

    await killOwner();
    await Promise.all([untilEnded('Postgres'), untilEnded('Temporal')]);
    expect(await readData(await start(both))).toEqual(writtenData);
  });

  test('servers that outlived their watchdogs are stopped by the next start', async () => {
    const killOwner = await startElsewhere(both);
    const leftovers = [processOf('Postgres'), processOf('Temporal')];
    leftovers.forEach(killWatchdogOf);
    await killOwner();

    const lines: string[] = [];
    await writeData(await start(both, { progress: (line) => lines.push(line) }));
    expect(lines.filter((line) => line.includes('left behind'))).toHaveLength(2);
    expect(leftovers.filter(isRunning)).toEqual([]);
  });

  test('a stranger that was given an old pid is neither signalled nor in the way', async () => {
    await (await start(postgresOnly)).stop();
    // Postgres takes only a process of its own account for a rival.
    const { uid, gid } = statSync(join(dataDir, 'postgres'));
    const stranger = spawn('sleep', ['600'], { cwd: '/', ...(process.getuid?.() === 0 && { uid, gid }) });
    onTestFinished(() => void stranger.kill());
    const earlier = `${stranger.pid}.${processOf('Postgres').startTime}-earlier`;
    writeFileSync(join(dataDir, 'postgres.process'), earlier);
    writeFileSync(join(dataDir, 'owner', `${earlier}.claim`), '');
    writeFileSync(join(dataDir, 'postgres', 'postmaster.pid'), `${stranger.pid}\n`);

    expect(await query(await start(postgresOnly), 'select 1 as up')).toEqual([{ up: 1 }]);
    expect([stranger.exitCode, stranger.signalCode]).toEqual([null, null]);
  });
});
