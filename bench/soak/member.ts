// One process of the deployment, which is started again whenever it ends, as an orchestrator would.
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Child, startChild } from '../support/child.ts';
import type { Question } from './process.ts';

const PROGRAM = new URL('process.ts', import.meta.url);
const RESTART_MS = 500;

export class Member {
  readonly name: string;
  /** Resolves once it is first ready. */
  readonly started: Promise<void>;
  readonly #kept: Promise<void>;
  #child?: Child;
  #isReady = false;
  #isStopping = false;
  /** How the soak has asked it to end. */
  #expected?: string;

  constructor(name: string, env: NodeJS.ProcessEnv, { logDir, surprises }: { logDir: string; surprises: string[] }) {
    this.name = name;
    const log = openSync(join(logDir, `${name}.log`), 'a');
    const launch = (): Child => (this.#child = startChild(PROGRAM, env, process.execPath, log));
    const first = launch();
    this.started = first.ready.then(() => {});
    this.#kept = this.#keep(first, launch, surprises).finally(() => closeSync(log));
  }

  async #keep(first: Child, launch: () => Child, surprises: string[]): Promise<void> {
    for (let child = first; ; child = launch()) {
      // A start may fail while a server is away.
      this.#isReady = await child.ready.then(
        () => true,
        () => false,
      );
      const { pid, how } = await child.exited;
      if (this.#isReady && !this.#isStopping && how !== this.#expected)
        surprises.push(`${this.name} (pid ${pid}) ended with ${how}.`);
      [this.#isReady, this.#expected] = [false, undefined];
      if (!this.#isStopping) await sleep(RESTART_MS);
      if (this.#isStopping) return;
    }
  }

  get isReady(): boolean {
    return this.#isReady;
  }

  /** Undefined if it is down, or ends before it answers. */
  async ask<Answer>(question: Question): Promise<Answer | undefined> {
    return this.#isReady ? this.#child?.ask<Answer>(question).catch(() => undefined) : undefined;
  }

  /** Whether it ended as it should have. */
  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<boolean> {
    const [child, expected] = [this.#child, signal === 'SIGKILL' ? signal : 'exit code 0'];
    if (!child || !this.#isReady) return false;
    this.#expected = expected;
    child.signal(signal);
    return (await child.exited).how === expected;
  }

  async pause(ms: number): Promise<boolean> {
    const child = this.#child;
    const isPaused = child?.signal('SIGSTOP') ?? false;
    await sleep(ms);
    child?.signal('SIGCONT');
    return isPaused;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#child?.signal('SIGKILL');
    await this.#kept;
  }
}
