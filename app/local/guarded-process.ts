import { spawn } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { BelayError } from '../../src/errors/errors.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { sendSignal } from './process-identity.ts';

export interface Account {
  uid: number;
  gid: number;
}

export interface Command {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  logFile: string;
  /** Whom to run as, if not ourselves. */
  account?: Account;
  /** A directory to open for the program, as its file descriptor 3. */
  inheritedDirectory?: string;
  /** Ends the program and its children at once. Default SIGKILL. */
  crashSignal?: NodeJS.Signals;
}

export interface GuardedProcess {
  pid: number | undefined;
  /** Resolves to how it ended, such as "exit code 1". */
  ended: Promise<string>;
  hasEnded(): boolean;
  /** The last lines that this run added to its log. */
  logTail(): string;
  /** Sends the signal, then SIGKILL if that is not enough, and waits for the end. Safe to repeat. */
  end(signal: NodeJS.Signals): Promise<void>;
}

const GRACE_MS = 10 * SECOND_MS;
const TAIL_LINES = 15;
const TAIL_CHARS = 3000;

// The watchdog waits on a pipe that the kernel closes when we die, however we die. It then signals its own process
// group, so it cannot hit a stranger. It is forked twice because Postgres takes every child for one of its own.
const WITH_WATCHDOG = '( (read -r _ <&4; kill -s "$1" 0) & ); shift; exec "$@" 4<&-';

/** Starts a program that does not outlive us. It has its own process group, so Ctrl-C reaches only us. */
export function spawnGuarded(command: Command): GuardedProcess {
  const { program, args, env, logFile, account, inheritedDirectory, crashSignal = 'SIGKILL' } = command;
  const directory = inheritedDirectory === undefined ? 'ignore' : openSync(inheritedDirectory, 'r');
  const log = openSync(logFile, 'a', 0o600);
  const logStart = fstatSync(log).size;
  const child = spawn('/bin/sh', ['-c', WITH_WATCHDOG, 'belay-watchdog', crashSignal.slice(3), program, ...args], {
    ...account,
    // Another account may have no access to our working directory.
    cwd: '/',
    env,
    detached: true,
    stdio: ['ignore', log, log, directory, 'pipe'],
  });
  closeSync(log);
  if (directory !== 'ignore') closeSync(directory);

  let hasEnded = false;
  const ended = new Promise<string>((resolve) => {
    const finish = (how: string): void => {
      hasEnded = true;
      // The watchdog then clears away what is left of the group, and leaves.
      child.stdio[4]?.destroy();
      resolve(how);
    };
    child.once('error', (error) => finish(error.message));
    child.once('exit', (code, signal) => finish(signal ?? `exit code ${code}`));
  });

  return {
    pid: child.pid,
    ended,
    hasEnded: () => hasEnded,
    logTail: () => readTail(logFile, logStart),
    async end(signal) {
      const { pid } = child;
      if (hasEnded || pid === undefined) return;
      sendSignal(-pid, signal);
      const timer = setTimeout(() => sendSignal(-pid, 'SIGKILL'), GRACE_MS);
      await ended;
      clearTimeout(timer);
    },
  };
}

interface Task {
  /** Begins the error's sentence. */
  label: string;
  limitMs: number;
  signal: AbortSignal;
}

/** Runs a program to its end. Throws `server_failed` with the tail of its log, or the signal's reason. */
export async function runGuarded({ label, limitMs, signal }: Task, command: Command): Promise<void> {
  signal.throwIfAborted();
  const child = spawnGuarded(command);
  let timedOut = false;
  const interrupt = (): void => void child.end('SIGKILL');
  const timer = setTimeout(() => {
    timedOut = true;
    interrupt();
  }, limitMs);
  signal.addEventListener('abort', interrupt);
  const how = await child.ended;
  clearTimeout(timer);
  signal.removeEventListener('abort', interrupt);

  signal.throwIfAborted();
  if (how === 'exit code 0') return;
  const problem = timedOut ? `took more than ${limitMs / SECOND_MS} s` : `failed (${how})`;
  throw processFailure(`${label} ${problem}.`, child, command.logFile);
}

export function processFailure(summary: string, child: GuardedProcess, logFile: string): BelayError {
  const tail = child.logTail();
  const message = tail ? `${summary} Its log ends:\n${tail}` : summary;
  return new BelayError('server_failed', message, { fix: `Read ${logFile}.` });
}

export function readTail(logFile: string, fromByte: number): string {
  try {
    const text = stripVTControlCharacters(readFileSync(logFile).subarray(fromByte).toString());
    return text.trim().split('\n').slice(-TAIL_LINES).join('\n').slice(-TAIL_CHARS);
  } catch {
    // The data directory was deleted under the server. That it died is still worth reporting.
    return '';
  }
}
