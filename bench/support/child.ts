// Both sides of starting one of a benchmark's programs as a process.
import { fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export interface Exit {
  pid: number;
  /** A signal's name, or an exit code. */
  how: string;
}

export interface Child {
  pid: number;
  /** What it announced. Rejects if it ends first. */
  ready: Promise<string>;
  exited: Promise<Exit>;
  /** Sends a message, and waits for the next one. */
  ask<Answer>(question: object): Promise<Answer>;
  /** False if it has ended. */
  signal(name: NodeJS.Signals): boolean;
  stop(): Promise<void>;
}

/** Nothing else is inherited, so that no TEMPORAL_* variable can lead a worker to somebody's deployment. */
export function isolated(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { TMPDIR: process.env.TMPDIR, BELAY_LOG_LEVEL: process.env.BELAY_LOG_LEVEL ?? 'error', ...env };
}

export function startChild(program: URL, env: NodeJS.ProcessEnv = {}, node = process.execPath, output = 2): Child {
  const jiti = join(dirname(createRequire(import.meta.url).resolve('jiti/package.json')), 'lib/jiti-cli.mjs');
  const child = fork(jiti, [fileURLToPath(program)], {
    env: isolated(env),
    execPath: node,
    execArgv: [],
    stdio: ['ignore', output, output, 'ipc'],
  });
  const exited = new Promise<Exit>((resolve) => {
    const end = (how: string): void => resolve({ pid: child.pid ?? 0, how });
    child.once('exit', (code, signal) => end(signal ?? `exit code ${code}`));
    child.once('error', (error) => end(error.message));
  });
  const nextMessage = <Message>(): Promise<Message> =>
    new Promise((resolve, reject) => {
      child.once('message', (message) => resolve(message as Message));
      void exited.then(({ how }) => reject(new Error(`${basename(program.pathname)} ended too early (${how}).`)));
    });
  return {
    pid: child.pid ?? 0,
    ready: nextMessage(),
    exited,
    ask(question) {
      child.send(question);
      return nextMessage();
    },
    signal: (name) => child.kill(name),
    async stop() {
      child.kill('SIGTERM');
      await exited;
    },
  };
}

/** From here on, the child also ends with its parent, however that dies. */
export function announceReady(message = ''): void {
  const leave = (): void => void process.kill(process.pid, 'SIGTERM');
  process.once('disconnect', leave);
  if (process.connected) process.send?.(message);
  else leave();
}

/** A module of the build, which loads several times faster than its source. */
export function built<Module>(path: string): Promise<Module> {
  return import(new URL(`../../dist/${path}.js`, import.meta.url).href) as Promise<Module>;
}
