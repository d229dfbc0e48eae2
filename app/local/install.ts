// Installs a program that this machine lacks into a cache that all projects share.

import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../src/errors/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../src/time/duration.ts';
import { entriesMatching, findOnPath, isExecutable } from './files.ts';
import { runGuarded } from './guarded-process.ts';
import { tryLock } from './lock.ts';

/** What every step of finding, installing and starting a server is given. */
export interface StartContext {
  env: NodeJS.ProcessEnv;
  progress: (line: string) => void;
  signal: AbortSignal;
  /** Nothing that the servers store has to outlive them, not even a crash. */
  isThrowaway?: boolean;
}

/** Ways to get a program, by name and in order of preference. Each throws if it cannot. */
type Sources = Record<string, () => Promise<string>>;

/** Returns the program from the first source that works, and adds to `notes` why those before it did not. */
export async function installFromFirst(
  sources: Sources,
  notes: string[],
  context: StartContext,
): Promise<string | undefined> {
  if (context.env.BELAY_NO_INSTALL) {
    notes.push('BELAY_NO_INSTALL is set, so nothing was installed');
    return undefined;
  }
  for (const [name, install] of Object.entries(sources)) {
    try {
      return await install();
    } catch (error) {
      context.signal.throwIfAborted();
      notes.push(`${name}: ${error instanceof Error ? error.message : describeError(error)}`);
    }
  }
  return undefined;
}

export function withNotes(summary: string, notes: string[]): string {
  return [summary, ...notes.map((note) => `- ${note.replaceAll('\n', '\n    ')}`)].join('\n');
}

const INSTALL_LIMIT_MS = 15 * MINUTE_MS;

interface CondaPackage {
  cacheName: string;
  /** As conda spells it, such as `postgresql=17`. */
  spec: string;
  /** What progress lines call it. Default: the spec. */
  label?: string;
  program: string;
}

/** Installs a conda-forge package into the cache, and returns the path of its program. */
export async function installFromCondaForge(
  { cacheName, spec, label = spec, program }: CondaPackage,
  context: StartContext,
): Promise<string> {
  const { env, signal } = context;
  const [installer] = ['micromamba', 'mamba', 'conda'].flatMap((name) => findOnPath(name, env));
  if (!installer) throw new Error('none of micromamba, mamba and conda is on PATH');

  const install = async (prefix: string, logFile: string): Promise<void> => {
    const create = [installer, 'create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
    await runGuarded(
      { label: basename(installer), limitMs: INSTALL_LIMIT_MS, signal },
      // Under a strict umask, the Postgres account could not run what root installs.
      { program: '/bin/sh', args: ['-c', 'umask 022; exec "$@"', 'sh', ...create], env, logFile },
    );
    if (!isExecutable(join(prefix, 'bin', program))) throw new Error(`${spec} came without bin/${program}`);
  };
  const entry = await installOnce({ name: cacheName, label: `${label} from conda-forge`, install }, context);
  return join(entry, 'bin', program);
}

const PROGRESS_INTERVAL_MS = 10 * SECOND_MS;

export function cacheDir(env: NodeJS.ProcessEnv): string {
  if (env.BELAY_CACHE_DIR) return resolve(env.BELAY_CACHE_DIR);
  // Root's home is closed to the account that Postgres runs as.
  if (process.getuid?.() === 0) return '/var/cache/belay';
  return resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache'), 'belay');
}

export interface Installation {
  /** The entry's name in the cache: letters, digits and hyphens. */
  name: string;
  /** Follows "Installing" in progress lines. */
  label: string;
  /** Creates `prefix` and fills it. */
  install: (prefix: string, logFile: string) => Promise<void>;
}

/**
 * Returns the path of a cache entry, installing it first if need be. An entry is a link that is made once its install
 * is complete, so an interrupted install is never used. Renaming would not do, as conda writes the prefix into files.
 */
export async function installOnce({ name, label, install }: Installation, context: StartContext): Promise<string> {
  const cache = cacheDir(context.env);
  const entry = join(cache, name);
  makeOpenDirectory(cache);
  // One lock for all entries, since installers that run side by side contend for conda's own package cache.
  const release = await waitForLock(join(cache, '.lock'), label, context);
  const startedMs = performance.now();
  const ticker = setInterval(() => {
    context.progress(`Still installing ${label} (${Math.round((performance.now() - startedMs) / SECOND_MS)} s)`);
  }, PROGRESS_INTERVAL_MS);
  try {
    if (existsSync(entry)) return entry;
    for (const abandoned of [entry, ...entriesMatching(cache, new RegExp(`^\\.${name}\\.[0-9a-f]{8}$`))]) {
      rmSync(abandoned, { recursive: true, force: true });
    }
    context.progress(`Installing ${label} into ${cache} (first run only)`);
    const prefix = join(cache, `.${name}.${randomBytes(4).toString('hex')}`);
    await install(prefix, join(cache, `.${name}.log`));
    symlinkSync(basename(prefix), entry);
    return entry;
  } finally {
    clearInterval(ticker);
    release();
  }
}

/** Needs no time limit: the holder has one, and its lock lapses if it dies. */
async function waitForLock(directory: string, label: string, { progress, signal }: StartContext): Promise<() => void> {
  for (let attempt = 0; ; attempt++) {
    signal.throwIfAborted();
    const lock = await tryLock(directory);
    if (lock.held) return lock.release;
    if (attempt === 0) progress(`Waiting to install ${label}: process ${lock.holderPid} is installing a server`);
    await sleep(250);
  }
}

/** Whatever the umask, the Postgres account can enter what this creates. Existing directories are left alone. */
function makeOpenDirectory(directory: string): void {
  if (existsSync(directory)) return;
  makeOpenDirectory(dirname(directory));
  mkdirSync(directory, { recursive: true });
  chmodSync(directory, 0o755);
}
