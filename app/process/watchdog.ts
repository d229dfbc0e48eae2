// Keeps one run's code from harming the others in its process. `watchdog-thread.ts` does the part that needs no event loop.
import { on } from 'node:events';
import { url as inspectorUrl } from 'node:inspector';
import { Worker } from 'node:worker_threads';
import type { Temporal } from '../../runtime/background/relay.ts';
import { failureLog } from '../../runtime/background/repeat.ts';
import { takeOver } from '../../runtime/background/takeover.ts';
import type { Logger, Runtime } from '../../runtime/runtime.ts';
import { endLease, renewLease } from '../../runtime/store/workers/leases.ts';
import { errorFields } from '../../runtime/telemetry/error-text.ts';
import { currentCallback, followCallbacks, loop } from '../../src/callbacks/callback.ts';
import { TICK_MS } from '../../src/callbacks/loop-state.ts';
import { packageFile } from '../../src/files/package.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import type { LastWords, Report, ThreadData } from './watchdog-thread.ts';

const LAST_WORDS_MS = 2 * SECOND_MS;

/** A process may hold several workers. */
let watchdogs = 0;

/** Resolves once the lease is stored, so start it before the worker takes any work. */
export async function startWatchdog(
  runtime: Runtime,
  temporal: Temporal,
  options: Omit<ThreadData, 'memory'>,
): Promise<{ stop(): Promise<void> }> {
  const { db, log } = runtime;
  const { lease } = options;
  // A breakpoint looks like a block.
  const blockLimitMs = inspectorUrl() ? Infinity : options.blockLimitMs;
  const workerData: ThreadData = { ...options, blockLimitMs, memory: loop.memory };
  const thread = new Worker(packageFile('dist/app/process/watchdog-thread.js'), { workerData, execArgv: [] });
  const ticking = setInterval(() => loop.tick(), TICK_MS).unref();
  for await (const [{ is }] of on(thread, 'message') as AsyncIterable<[Report]>) if (is === 'ready') break;
  thread.on('error', (error) => log.error(errorFields(error), 'The watchdog failed'));

  const stopping = new AbortController();
  const logged = failureLog('takeover of lost workers', log);
  let takingOver: Promise<void> | undefined;
  let renewing: Promise<unknown> | undefined;
  thread.on('message', ({ is, ...about }: Report) => {
    if (is === 'blocked') log.warn(about, 'The event loop was blocked');
    if (is === 'renewal-late' && lease) {
      // The worker's own work meets an outage of Postgres, and logs it.
      renewing ??= renewLease(db, lease)
        .catch(() => {})
        .finally(() => (renewing = undefined));
    }
    if (is !== 'worker-lost' || !lease) return;
    takingOver ??= takeOver(runtime, temporal, lease, stopping.signal)
      .then(logged.worked, (error: unknown) => logged.failed(error))
      .finally(() => (takingOver = undefined));
  });

  function blameForExit(): void {
    const culprit = currentCallback()?.culprit;
    if (!culprit) return;
    log.error(culprit, 'A callback has ended the process');
    const words: LastWords = { culprit, stored: new Int32Array(new SharedArrayBuffer(4)) };
    thread.postMessage(words);
    Atomics.wait(words.stored, 0, 0, LAST_WORDS_MS);
  }
  process.on('exit', blameForExit);
  if (watchdogs++ === 0) followCallbacks.enable();

  return {
    async stop() {
      stopping.abort();
      process.off('exit', blameForExit);
      if (--watchdogs === 0) followCallbacks.disable();
      await Promise.all([thread.terminate(), takingOver]);
      clearInterval(ticking);
      // During an outage the lease just runs out, and the stop does not wait for it.
      if (lease) await withTimeLimit({ label: 'Postgres', ms: SECOND_MS }, () => endLease(db, lease)).catch(() => {});
    },
  };
}

/**
 * Keeps an error that a callback left behind, in a timer or a promise, from ending the process. Node asks monitors before
 * it looks for a handler, so there is one for such an error alone, and any other is treated as if Belay were not there.
 */
export function catchStrayErrors(log: Logger): { stop(): Promise<void> } {
  function monitor(error: unknown): void {
    const callback = currentCallback();
    if (!callback) return;
    process.once('uncaughtException', () => {});
    log.error({ ...callback.culprit, ...errorFields(error) }, 'A callback has left an error behind');
    callback.fail?.(error);
  }
  process.on('uncaughtExceptionMonitor', monitor);
  return { stop: async () => void process.off('uncaughtExceptionMonitor', monitor) };
}
