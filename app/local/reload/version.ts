import { type ChildProcess, fork } from 'node:child_process';
import { BelayError } from '../../../src/errors/errors.ts';
import { packageFile } from '../../../src/files/package.ts';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { withoutEnvFile } from '../../process/env-file.ts';
import type { Loaded, Report, Start, Started } from './messages.ts';

/** A config that is still loading may be caught in a loop, where it hears no signal. */
const LOADING_EXIT_MS = 2 * SECOND_MS;

/** The process that runs the config as it is on disk now. It loads at once, and takes no work before `start`. */
export class Version {
  readonly madeAtMs = Date.now();
  readonly loaded: Promise<Loaded>;
  /** Resolves when the process is gone, with the reason. */
  readonly ended: Promise<BelayError>;
  readonly #child: ChildProcess;
  #isStarted = false;

  /** With `json`, standard output is kept for the command's own line. */
  constructor({ config, json }: { config: string; json?: boolean }) {
    const child = fork(packageFile('dist/app/local/reload/child.js'), [config], {
      env: withoutEnvFile(),
      stdio: ['inherit', json ? 2 : 'inherit', 'inherit', 'ipc'],
    });
    this.#child = child;
    let reason: BelayError | undefined;
    void this.#next('failed').then(({ failure }) => (reason = new BelayError(failure.code, failure.message, failure)));
    this.ended = new Promise((resolve) => {
      const end = (how: string): void => {
        const fix = 'Read its output above.';
        resolve(reason ?? new BelayError('server_failed', `The process that runs ${config} ${how}.`, { fix }));
      };
      child.on('error', (error) => end(`failed: ${error.message}`));
      child.on('close', (code, signal) => end(`ended with ${signal ?? `code ${code}`}`));
    });
    this.loaded = this.#unlessEnded(this.#next('loaded'));
  }

  start(start: Start): Promise<Started> {
    this.#isStarted = true;
    // If it has gone, `ended` says why.
    this.#child.send(start, () => {});
    return this.#unlessEnded(this.#next('started'));
  }

  /** Waits for its writes in flight. Safe to repeat. */
  async stop(): Promise<void> {
    this.#child.kill('SIGTERM');
    const timer = this.#isStarted ? undefined : setTimeout(() => this.#child.kill('SIGKILL'), LOADING_EXIT_MS);
    await this.ended;
    clearTimeout(timer);
  }

  #next<Is extends Report['is']>(is: Is): Promise<Extract<Report, { is: Is }>> {
    return new Promise((resolve) => {
      this.#child.on('message', (report: Extract<Report, { is: Is }>) => {
        if (report?.is === is) resolve(report);
      });
    });
  }

  #unlessEnded<T>(step: Promise<T>): Promise<T> {
    return Promise.race([step, this.ended.then((reason) => Promise.reject(reason))]);
  }
}
