import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BelayError } from '../../src/errors/errors.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { accessFile } from './dev-access.ts';
import { readIfPresent, writePrivately } from './files.ts';
import { findClaimant, tryLock } from './lock.ts';
import {
  formatIdentity,
  identify,
  isRunning,
  type ProcessIdentity,
  parseIdentity,
  sendSignal,
} from './process-identity.ts';

export type ServerName = 'Postgres' | 'Temporal';

const LEFTOVER_GRACE_MS = 10 * SECOND_MS;

export function serverFile(dataDir: string, server: ServerName, kind: 'log' | 'port' | 'process' | 'password'): string {
  return join(dataDir, `${server.toLowerCase()}.${kind}`);
}

export function makeDataDir(dataDir: string): void {
  mkdirSync(dirname(dataDir), { recursive: true });
  // Private, as Temporal's database holds whatever the runs were given.
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const gitignore = join(dataDir, '.gitignore');
  if (!existsSync(gitignore)) writeFileSync(gitignore, '*\n');
}

/** Creates the directory and takes it for this process. Returns the function that gives it up. */
export async function claimDataDir(dataDir: string): Promise<() => void> {
  makeDataDir(dataDir);
  const lock = await tryLock(join(dataDir, 'owner'));
  if (!lock.held)
    throw new BelayError('data_dir_in_use', `Process ${lock.holderPid} is using the data directory ${dataDir}.`);
  // An owner that was killed has left its address behind.
  rmSync(accessFile(dataDir), { force: true });
  return lock.release;
}

export function isClaimed(dataDir: string): boolean {
  return findClaimant(join(dataDir, 'owner')) !== undefined;
}

export function recordProcess(dataDir: string, server: ServerName, pid: number): void {
  const identity = identify(pid);
  if (identity) writePrivately(serverFile(dataDir, server, 'process'), formatIdentity(identity));
}

export function recordedProcess(dataDir: string, server: ServerName): ProcessIdentity | undefined {
  return parseIdentity(readIfPresent(serverFile(dataDir, server, 'process')) ?? '');
}

/** Stops the server of an owner that died along with its watchdog. Call it only while holding the directory. */
export async function stopLeftover(
  dataDir: string,
  server: ServerName,
  progress: (line: string) => void,
): Promise<void> {
  const leftover = recordedProcess(dataDir, server);
  if (!leftover || !isRunning(leftover)) return;
  progress(`Stopping the ${server} that an earlier run left behind (process ${leftover.pid})`);

  for (const signal of ['SIGINT', 'SIGKILL'] as const) {
    sendSignal(leftover.pid, signal);
    const deadlineMs = performance.now() + LEFTOVER_GRACE_MS;
    while (performance.now() < deadlineMs) {
      await sleep(50);
      if (!isRunning(leftover)) return;
    }
  }
  throw new BelayError('server_failed', `The ${server} of an earlier run does not stop.`, {
    fix: `End process ${leftover.pid}, then start again.`,
  });
}
