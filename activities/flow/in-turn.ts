import type { Runtime } from '../../runtime/runtime.ts';
import type { Next, Thought } from '../../src/protocol/activities.ts';
import type { Entrance, Places } from '../places.ts';
import type { Attempt } from './strand.ts';
import { think } from './think.ts';
import { watchForCancel } from './watch.ts';

/** Thinks once the worker has a place for the strand. Until then the strand is not claimed, which holds its party's queue back. */
export async function thinkInTurn(runtime: Runtime, ref: Thought, attempt: Attempt): Promise<Next> {
  const { places } = attempt;
  if (!places) return think(runtime, ref, attempt);
  const entrance = places.takeAtOnce(ref.runId) ?? (await waitForPlace(runtime, places, ref.runId, attempt));
  if ('comeBackMs' in entrance) return { do: 'again', afterMs: entrance.comeBackMs };
  try {
    return await think(runtime, ref, attempt);
  } finally {
    entrance.release();
  }
}

/** A cancel ends the wait. The strand then comes back as cancelled, and needs no place. */
async function waitForPlace(runtime: Runtime, places: Places, runId: string, attempt: Attempt): Promise<Entrance> {
  const watch = watchForCancel(runtime, runId, attempt.signal);
  try {
    return await places.take(runId, attempt.draining ? [watch.signal, attempt.draining] : [watch.signal]);
  } finally {
    watch.stop();
  }
}
