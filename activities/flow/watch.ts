// One look at Postgres every two seconds, for all the runs that a worker has in hand.
import type { Runtime } from '../../runtime/runtime.ts';
import { Conflict, type Database } from '../../runtime/store/database/database.ts';
import { vouchFor } from '../../runtime/store/runs/queue.ts';
import { SECOND_MS } from '../../src/time/duration.ts';

const EVERY_MS = 2 * SECOND_MS;

interface Watched {
  runId: string;
  controller: AbortController;
  since: number;
}

const watchLists = new WeakMap<Database, Set<Watched>>();

/** A signal that also aborts when the run is cancelled, so that a cancel need not wait out a slow model. */
export function watchForCancel(
  { db }: Runtime,
  runId: string,
  outer: AbortSignal,
): { signal: AbortSignal; stop(): void } {
  const controller = new AbortController();
  const passOn = (): void => controller.abort(outer.reason);
  if (outer.aborted) passOn();
  outer.addEventListener('abort', passOn);
  const list = watchLists.get(db) ?? startWatching(db);
  const watched = { runId, controller, since: performance.now() };
  list.add(watched);
  return {
    signal: controller.signal,
    stop() {
      list.delete(watched);
      outer.removeEventListener('abort', passOn);
    },
  };
}

/** Ends by itself once there is nothing to watch. */
function startWatching(db: Database): Set<Watched> {
  const list = new Set<Watched>();
  watchLists.set(db, list);
  async function look(): Promise<void> {
    // Work that ends within a second is not worth a statement.
    const slow = [...list].filter(({ since }) => performance.now() - since > SECOND_MS);
    const runIds = [...new Set(slow.map(({ runId }) => runId))];
    // The work itself will meet an outage.
    const cancelled = new Set(runIds.length > 0 ? await vouchFor(db, runIds).catch(() => []) : []);
    for (const { runId, controller } of slow) if (cancelled.has(runId)) controller.abort(new Conflict());
    if (list.size > 0) timer.refresh();
    else watchLists.delete(db);
  }
  const timer = setTimeout(() => void look(), EVERY_MS).unref();
  return list;
}
