import { spawnSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { chownSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { driver } from '../../runtime/store/database/driver.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../src/time/duration.ts';
import { recordedProcess, serverFile } from './data-dir.ts';
import { entriesMatching, readIfPresent, writePrivately } from './files.ts';
import { findPostgres } from './find-postgres.ts';
import { type Account, runGuarded } from './guarded-process.ts';
import { cacheDir, installOnce, type StartContext } from './install.ts';
import { LOOPBACK } from './ports.ts';
import { isRunning } from './process-identity.ts';
import type { ServerSpec } from './supervisor.ts';

const INITDB_LIMIT_MS = 2 * MINUTE_MS;
const READY_CHECK_MS = 3 * SECOND_MS;
const SETTINGS = [`listen_addresses=${LOOPBACK}`, 'unix_socket_directories=', 'max_connections=200'];

interface Cluster {
  dataDir: string;
  clusterDir: string;
  binDir: string;
  account: Account | undefined;
  env: NodeJS.ProcessEnv;
}

/** Finds Postgres, creates its data if there is none yet, and says how to run it. */
export async function preparePostgres(dataDir: string, context: StartContext): Promise<ServerSpec> {
  const clusterDir = join(dataDir, 'postgres');
  const account = postgresAccount(clusterDir);
  const version = readIfPresent(join(clusterDir, 'PG_VERSION'));
  // Our environment may hold secrets that another account should not see, and PG* variables meant for another server.
  const env = { PATH: context.env.PATH, LD_LIBRARY_PATH: context.env.LD_LIBRARY_PATH, LC_ALL: 'C' };
  const binDir = await findPostgres({ major: Number(version) || undefined, account }, context);
  const cluster = { dataDir, clusterDir, binDir, account, env };
  let copiedPassword = version === undefined && context.isThrowaway ? await copyCluster(cluster, context) : undefined;
  if (version === undefined && !copiedPassword) await createCluster(cluster, context);

  const password = readPassword(cluster);
  const address = (port: number, secret = password): string =>
    `postgres://postgres:${secret}@${LOOPBACK}:${port}/postgres`;
  const settings = context.isThrowaway ? [...SETTINGS, 'fsync=off'] : SETTINGS;
  return {
    name: 'Postgres',
    // As abrupt as SIGKILL, but it also ends the backends, which have left the process group.
    crashSignal: 'SIGQUIT',
    prepare(port) {
      replaceStalePid(cluster);
      const { path, inheritedDirectory } = pathForAccount(clusterDir, account);
      const args = ['-D', path, '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])];
      return { program: join(binDir, 'postgres'), args, env, account, inheritedDirectory };
    },
    async checkReady(port) {
      if (!copiedPassword) return connectOnce(address(port));
      // The URL of one test's database, which may end up in a log, must not open the next one's.
      await connectOnce(address(port, copiedPassword), `ALTER ROLE postgres PASSWORD '${password}'`);
      copiedPassword = undefined;
    },
    address: (port) => address(port),
  };
}

/** Works in a scratch directory, so that the cluster either is complete or does not exist. */
async function createCluster(cluster: Cluster, { progress, signal }: StartContext): Promise<void> {
  const { dataDir, clusterDir, binDir, account, env } = cluster;
  progress('Creating the Postgres database');
  for (const abandoned of entriesMatching(dataDir, /^initdb-\w{6}$/)) removeScratch(abandoned);

  const password = newPassword(cluster);
  const scratch = mkdtempSync(join(dataDir, 'initdb-'));
  try {
    writePrivately(join(scratch, 'password'), password);
    if (account) for (const owned of [join(scratch, 'password'), scratch]) chownSync(owned, account.uid, account.gid);
    const { path, inheritedDirectory } = pathForAccount(scratch, account);
    const login = ['--username=postgres', '--auth=scram-sha-256', `--pwfile=${path}/password`];
    const args = ['-D', `${path}/data`, ...login, '--encoding=UTF8', '--locale=C', '--no-sync', '--no-instructions'];
    const logFile = serverFile(dataDir, 'Postgres', 'log');
    await runGuarded(
      { label: 'initdb', limitMs: INITDB_LIMIT_MS, signal },
      { program: join(binDir, 'initdb'), args, env, account, inheritedDirectory, logFile },
    );
    renameSync(join(scratch, 'data'), clusterDir);
  } finally {
    removeScratch(scratch);
  }
}

/**
 * Copies an empty cluster from the cache, which is much quicker than initdb, and returns the password that it still
 * has. Undefined if there is no cache that this user can write to.
 */
async function copyCluster(cluster: Cluster, context: StartContext): Promise<string | undefined> {
  const { dataDir, clusterDir, binDir, account, env } = cluster;
  const { signal } = context;
  // Data fits the program that made it, and an upgrade may leave another at the same path.
  const program = join(binDir, 'postgres');
  const madeBy = { program, changedAtMs: statSync(program).mtimeMs };
  const maker = [madeBy, process.getuid?.(), account];
  const name = `empty-database-${createHash('sha256').update(JSON.stringify(maker)).digest('hex').slice(0, 12)}`;
  const entry = join(cacheDir(context.env), name);
  async function install(prefix: string): Promise<void> {
    removeOutdatedClusters(dirname(prefix));
    mkdirSync(prefix, { mode: 0o700 });
    writePrivately(join(prefix, MADE_BY), JSON.stringify(madeBy));
    await createCluster({ ...cluster, dataDir: prefix, clusterDir: join(prefix, 'postgres') }, context);
  }
  try {
    if (!existsSync(entry) && context.env.BELAY_NO_INSTALL) return undefined;
    if (!existsSync(entry)) await installOnce({ name, label: 'an empty Postgres database', install }, context);
    const logFile = serverFile(dataDir, 'Postgres', 'log');
    await runGuarded(
      { label: 'cp', limitMs: INITDB_LIMIT_MS, signal },
      // Node's own copy would not keep the owner.
      { program: 'cp', args: ['-Rp', join(entry, 'postgres'), clusterDir], env, logFile },
    );
    newPassword(cluster);
    return readPassword({ ...cluster, dataDir: entry });
  } catch {
    signal.throwIfAborted();
    // Whatever is wrong with Postgres itself, initdb meets it again and reports it.
    removeScratch(clusterDir);
    return undefined;
  }
}

const MADE_BY = 'made-by.json';

/** Those of the cache whose Postgres has since been upgraded or removed. */
function removeOutdatedClusters(cache: string): void {
  for (const entry of entriesMatching(cache, /^empty-database-[0-9a-f]{12}$/)) {
    // Another user's cannot be read.
    const madeBy = readIfPresent(join(entry, MADE_BY));
    if (!madeBy) continue;
    const { program, changedAtMs } = JSON.parse(madeBy) as { program: string; changedAtMs: number };
    if (statSync(program, { throwIfNoEntry: false })?.mtimeMs === changedAtMs) continue;
    // The link goes first, so that a half-deleted cluster is never copied.
    for (const path of [entry, ...entriesMatching(cache, new RegExp(`^\\.${basename(entry)}\\.`))]) removeScratch(path);
  }
}

function newPassword({ dataDir }: Cluster): string {
  const password = randomBytes(24).toString('hex');
  writePrivately(serverFile(dataDir, 'Postgres', 'password'), password);
  return password;
}

function removeScratch(directory: string): void {
  try {
    rmSync(directory, { recursive: true, force: true });
  } catch {
    // A child of a killed initdb is still writing there. What remains is in nobody's way.
  }
}

function readPassword({ dataDir }: Cluster): string {
  const file = serverFile(dataDir, 'Postgres', 'password');
  const password = readIfPresent(file);
  if (password) return password;
  throw new BelayError('server_failed', `${file} is missing, and the database cannot be opened without it.`, {
    fix: `Restore that file, or delete ${dataDir} to start afresh.`,
  });
}

/**
 * Postgres will not start while the pid in its lock file exists, even as a zombie or a stranger. It makes an exception
 * for its parent, so we put our pid there. Deleting the file would also skip its check for surviving backends.
 */
function replaceStalePid({ dataDir, clusterDir }: Cluster): void {
  const lockFile = join(clusterDir, 'postmaster.pid');
  const [pid, ...rest] = readIfPresent(lockFile)?.split('\n') ?? [];
  // An empty file is from a server that was killed as it began, and Postgres refuses that too.
  if (pid === '') rmSync(lockFile);
  const last = recordedProcess(dataDir, 'Postgres');
  if (last && last.pid === Number(pid) && !isRunning(last))
    writeFileSync(lockFile, [process.pid, ...rest, ''].join('\n'));
}

async function connectOnce(connectionString: string, statement?: string): Promise<void> {
  const client = new (driver().Client)({ connectionString, ssl: false, connectionTimeoutMillis: READY_CHECK_MS });
  // An error event with no listener would end the process.
  client.on('error', () => {});
  try {
    await client.connect();
    if (statement) await client.query(statement);
  } finally {
    await client.end();
  }
}

// What Linux calls "nobody". It works as a uid even in an image that has no such account.
const OVERFLOW_ACCOUNT: Account = { uid: 65_534, gid: 65_534 };

/** Postgres refuses to run as root. Returns whom to run it as instead, or undefined if we are not root. */
function postgresAccount(clusterDir: string): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  // Only the owner of existing data can serve it, whichever accounts have been added since.
  const existing = statSync(clusterDir, { throwIfNoEntry: false });
  if (existing && existing.uid !== 0) return { uid: existing.uid, gid: existing.gid };
  return lookUp('postgres') ?? lookUp('nobody') ?? OVERFLOW_ACCOUNT;
}

/**
 * The path by which the account can reach a directory of ours. A parent may be closed to it, as /root is, but Linux
 * lets it in through an inherited descriptor, and no permissions have to change.
 */
function pathForAccount(
  directory: string,
  account: Account | undefined,
): { path: string; inheritedDirectory?: string } {
  if (!account || process.platform !== 'linux') return { path: directory };
  return { path: '/proc/self/fd/3', inheritedDirectory: directory };
}

function lookUp(name: string): Account | undefined {
  const id = (flag: string): number => Number.parseInt(spawnSync('id', [flag, name], { encoding: 'utf8' }).stdout, 10);
  const account = { uid: id('-u'), gid: id('-g') };
  // Node cannot spawn with an id beyond 31 bits, which is what macOS gives "nobody".
  return account.uid > 0 && account.uid < 2 ** 31 ? account : undefined;
}
