// Workers give the verdicts, so it is their policies that say whether watch mode is on. Each keeps a note of its own.
import { randomUUID } from 'node:crypto';
import { watchingOf } from '../../policies/watching.ts';
import { allWatching, type Watching } from '../../src/api/watching.ts';
import { limits } from '../../src/limits.ts';
import type { Runtime } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { declaredByWorkers, declareWorker, forgetWorker } from '../store/writes/watched.ts';
import { type Repeating, repeat } from './repeat.ts';

/** Call it before the worker takes any work, and stop it after the worker has stopped. */
export async function declareWatching(runtime: Runtime): Promise<Pick<Repeating, 'stop'>> {
  const { db, log } = runtime;
  const worker = randomUUID();
  const declare = (): Promise<void> => declareWorker(db, worker, watchingOf(runtime.policy));
  await declare();
  const renewing = repeat({ name: "note of this worker's policy", everyMs: limits.workerLeaseMs / 4, log }, declare);
  return {
    async stop() {
      await renewing.stop();
      // If this fails, the note lapses.
      await forgetWorker(db, worker).catch(() => {});
    },
  };
}

/** All that any live worker leaves unenforced. With no worker, `otherwise`: the next one is likely to have that policy. */
export async function watchingNow(db: Queryable, otherwise?: Runtime['policy']): Promise<Watching | undefined> {
  const workers = await declaredByWorkers(db);
  if (workers.length === 0) return otherwise && watchingOf(otherwise);
  return allWatching(workers.flatMap(({ watching }) => watching ?? []));
}
