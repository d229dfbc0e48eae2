// A `belay dev` that MCP clients share. It belongs to none of them, so a review can be decided after they have all gone.
import { spawn } from 'node:child_process';
import { closeSync, openSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { BelayError } from '../../src/errors/errors.ts';
import { packageFile } from '../../src/files/package.ts';
import { limits } from '../../src/limits.ts';
import { MINUTE_MS } from '../../src/time/duration.ts';
import { withoutEnvFile } from '../process/env-file.ts';
import { sourcesOf } from '../process/sources.ts';
import { isClaimed, makeDataDir } from './data-dir.ts';
import type { Dev } from './dev.ts';
import { type DevAccess, readDevAccess } from './dev-access.ts';
import { readIfPresent, writePrivately } from './files.ts';
import { readTail } from './guarded-process.ts';
import { fileClaim, findClaimant } from './lock.ts';
import { identify, isRunning, type ProcessIdentity, sendSignal } from './process-identity.ts';

export interface Project {
  /** Both are absolute. */
  config: string;
  dataDir: string;
  port?: number;
}

interface Background extends ProcessIdentity {
  config: string;
  /** When each of the files that it was loaded from had last been changed. */
  sources: Record<string, number | undefined>;
}

const POLL_MS = 100;

const recordFile = (dataDir: string): string => join(dataDir, 'background.json');
const clientsOf = (dataDir: string): string => join(dataDir, 'clients');
const changedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;

function findBackground(dataDir: string): Background | undefined {
  const record = readIfPresent(recordFile(dataDir));
  const background = record === undefined ? undefined : (JSON.parse(record) as Background);
  return background && isRunning(background) ? background : undefined;
}

/** Keeps it from going idle while this process lives. One whose config or policy is out of date is stopped. */
export async function attach({ config, dataDir }: Project): Promise<void> {
  makeDataDir(dataDir);
  fileClaim(clientsOf(dataDir));
  const background = findBackground(dataDir);
  if (!background) return;
  if (background.config !== config) {
    throw new BelayError('data_dir_in_use', `The Belay on ${dataDir} runs another config, ${background.config}.`, {
      fix: 'Pass another --data-dir, or stop that one with "belay mcp --stop".',
    });
  }
  if (Object.entries(background.sources).some(([file, time]) => changedAt(file) !== time)) await stop(background);
}

/** Returns whether there was one. */
export async function stopBackground(dataDir: string): Promise<boolean> {
  const background = findBackground(dataDir);
  if (background) await stop(background);
  return background !== undefined;
}

/** Needs no time limit: each step of a stop has its own. */
async function stop(background: ProcessIdentity): Promise<void> {
  sendSignal(background.pid, 'SIGTERM');
  while (isRunning(background)) await sleep(POLL_MS);
}

/**
 * The `belay dev` on the data directory, which is started if there is none. If two clients start one at once, the
 * directory's lock ends the later, and both find the earlier.
 */
export async function findOrStartDev(project: Project, progress: (line: string) => void): Promise<DevAccess> {
  const { dataDir } = project;
  const logFile = join(dataDir, 'dev.log');
  const logStart = statSync(logFile, { throwIfNoEntry: false })?.size ?? 0;
  for (let started: { child?: ProcessIdentity } | undefined; ; await sleep(POLL_MS)) {
    if (isClaimed(dataDir)) {
      const access = await readDevAccess(dataDir);
      if (access) return access;
    } else if (!started) {
      progress(`Starting "belay dev" in the background. Its log is ${logFile}`);
      started = { child: await spawnDev(project, logFile) };
    } else if (!(started.child && isRunning(started.child))) {
      const fix = `Run "belay dev" beside the config to see why, or read ${logFile}.`;
      throw new BelayError('server_failed', `Belay did not start:\n${readTail(logFile, logStart)}`, { fix });
    }
  }
}

/** A client that quits may end its server's whole tree of processes. The shell leaves at once, and so cuts this one loose. */
async function spawnDev({ config, dataDir, port }: Project, logFile: string): Promise<ProcessIdentity | undefined> {
  makeDataDir(dataDir);
  const dev = [process.execPath, packageFile('dist/app/cli/main.js'), 'dev', '--background'];
  const options = ['--config', config, '--data-dir', dataDir, ...(port === undefined ? [] : ['--port', `${port}`])];
  const log = openSync(logFile, 'a', 0o600);
  const { stdout } = spawn('/bin/sh', ['-c', '"$@" >&2 & echo $!', 'belay', ...dev, ...options], {
    cwd: dirname(config),
    env: withoutEnvFile(),
    detached: true,
    stdio: ['ignore', 'pipe', log],
  });
  closeSync(log);
  return identify(Number(stdout && (await text(stdout))));
}

/** For the process that `findOrStartDev` has started. It notes what it was loaded from, and ends itself once idle. */
export function inBackground(dev: Dev, dataDir: string, config: string): Dev {
  const { db, policyFile } = dev.runtime;
  const files = sourcesOf(config, policyFile);
  // It may have read a file before a change that was made while it started.
  const loadedAs = (time?: number): number | undefined => (time && time > performance.timeOrigin ? 0 : time);
  const sources = Object.fromEntries(files.map((file) => [file, loadedAs(changedAt(file))]));
  writePrivately(recordFile(dataDir), JSON.stringify({ ...identify(process.pid), config, sources }));

  let neededAt = Date.now();
  async function stopIfIdle(): Promise<void> {
    const openRuns = await db.rows('SELECT FROM belay.runs WHERE closed_at IS NULL LIMIT 1');
    if (openRuns.length > 0 || findClaimant(clientsOf(dataDir))) neededAt = Date.now();
    else if (Date.now() - neededAt > limits.backgroundIdleMs) sendSignal(process.pid, 'SIGTERM');
  }
  setInterval(() => void stopIfIdle().catch(() => {}), MINUTE_MS).unref();
  return dev;
}
