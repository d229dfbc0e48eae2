// The machines that a user may have, made of environment variables.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findOnPath } from '../../app/local/files.ts';
import { findTemporal } from '../../app/local/find-temporal.ts';
import type { Account } from '../../app/local/guarded-process.ts';
import { installFromCondaForge } from '../../app/local/install.ts';

const LTS_MAJOR = 26;
const NOBODY = { uid: 65_534, gid: 65_534 };
export const context = { env: process.env, progress: console.error, signal: new AbortController().signal };

export interface Machine {
  env: NodeJS.ProcessEnv;
  account?: Account;
}

/** The program in BELAY_LTS_NODE, or else conda-forge's. */
export async function findLtsNode(): Promise<string | undefined> {
  if (process.env.BELAY_LTS_NODE) return process.env.BELAY_LTS_NODE;
  const wanted = { cacheName: `nodejs-${LTS_MAJOR}`, spec: `nodejs=${LTS_MAJOR}`, program: 'node' };
  return installFromCondaForge(wanted, context).catch((error: Error) => {
    if (process.env.BELAY_REQUIRE_LTS) throw error;
    console.error(`Node ${LTS_MAJOR} is skipped: ${error.message}. Set BELAY_LTS_NODE to its program.`);
    return undefined;
  });
}

/** Undefined if it cannot be had, except under .ci/run. */
export function fromCondaForge(wanted: Parameters<typeof installFromCondaForge>[0]): Promise<string | undefined> {
  return installFromCondaForge(wanted, context).catch((error: Error) => {
    if (process.env.BELAY_REQUIRE_COMPOSE) throw error;
    console.error(`The tests that need ${wanted.spec} are skipped: ${error.message}.`);
    return undefined;
  });
}

/** This one, with that Node first on PATH, and nothing of the npm or the deployment around the tests. */
export function machineWith(node: string): Machine {
  const isForeign =
    /^(DATABASE_URL|TEMPORAL_|BELAY_(URL|TOKEN)|NODE_(ENV|PATH)|npm_config_(local_)?prefix|npm_package_)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isForeign.test(name)));
  const path = (env.PATH ?? '').split(delimiter).filter((directory) => !directory.includes('node_modules'));
  return { env: { ...env, PATH: [dirname(node), ...path].join(delimiter) } };
}

// Belay also looks where Debian puts Postgres, which no variable can hide.
const HIDE_POSTGRES = `
const fs = require('node:fs');
const { readdirSync } = fs;
fs.readdirSync = (path, ...rest) => (path === '/usr/lib/postgresql' ? [] : readdirSync(path, ...rest));
require('node:module').syncBuiltinESMExports();
`;

/** No Postgres, no Temporal, no conda and no network, but the file that the Temporal SDK would fetch is in its cache. */
export async function machineWithNodeAlone(home: string) {
  const [bin, temporary] = [join(home, 'bin'), join(home, 'tmp')];
  for (const directory of [bin, temporary]) mkdirSync(directory, { recursive: true });
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['npm', 'npx', 'sh']) symlinkSync(String(findOnPath(name, process.env)[0]), join(bin, name));
  writeFileSync(join(home, 'hide-postgres.cjs'), HIDE_POSTGRES);

  const temporal = await findTemporal(context);
  const { version } = createRequire(import.meta.url)('@temporalio/testing/package.json');
  const supplied = join(temporary, `temporal-sdk-typescript-${version}`);
  writeFileSync(supplied, `#!/bin/sh\nexec '${temporal}' "$@"\n`);
  chmodSync(supplied, 0o755);

  // Should the SDK try to download after all, it gets no further than this.
  const downloads: unknown[] = [];
  const proxy = createServer().on('connect', ({ url }, socket) => (downloads.push(url), socket.destroy()));
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');

  const env = {
    ...{ PATH: bin, HOME: home, TMPDIR: temporary, HOMEBREW_PREFIX: home, BELAY_CACHE_DIR: join(home, 'cache') },
    ...{ HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, NO_PROXY: '127.0.0.1,localhost' },
    ...{ NODE_OPTIONS: `--require "${join(home, 'hide-postgres.cjs')}"`, npm_config_update_notifier: 'false' },
  };
  const nobodyCanRun = (program: string) => spawnSync(program, ['--version'], { ...NOBODY, cwd: '/' }).status === 0;
  const account = process.getuid?.() === 0 && [process.execPath, temporal].every(nobodyCanRun) ? NOBODY : undefined;
  return { env, account, downloads };
}

const running = new Set<ReturnType<typeof start>>();

export function start({ env, account }: Machine, cwd: string, [program = '', ...args]: string[]) {
  const child = spawn(program, args, { ...account, cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (output.stdout += chunk));
  child.stderr.on('data', (chunk) => (output.stderr += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }));
  const started = {
    output,
    ended,
    stop: (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), ended),
    async firstLine() {
      while (!output.stdout.includes('\n')) {
        if (child.exitCode !== null) throw new Error(`It exited early: ${output.stderr}`);
        await sleep(100);
      }
      return output.stdout.slice(0, output.stdout.indexOf('\n'));
    },
  };
  running.add(started);
  return started;
}

/** Returns what it printed, and throws unless it exits with 0. */
export async function run(machine: Machine, cwd: string, command: string[]): Promise<string> {
  const { code, stdout, stderr } = await start(machine, cwd, command).ended;
  if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

export async function stopAll(): Promise<void> {
  await Promise.all([...running].map((child) => child.stop()));
  running.clear();
}
