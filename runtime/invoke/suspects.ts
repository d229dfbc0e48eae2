// A run that kills its worker without a trace, as by using up its memory, takes its neighbours down with it, and nothing
// tells them apart. So work that has lost two workers in a row is tried apart: the guilty run then dies alone.
import { limits } from '../../src/limits.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { Semaphore } from './semaphore.ts';

const alone = new Semaphore(1);
const turns = new Set<Promise<void>>();
const writes = new Set<Promise<unknown>>();

/**
 * Waits until work that has lost so many workers may begin, and resolves to the function that ends its turn. After two,
 * suspects go together, and only keep clear of writes. After more, they go one at a time, each for longer. Count the
 * crash only afterwards, so that it is not held against those who were still waiting.
 */
export async function takeTurn(crashes: number, signal?: AbortSignal): Promise<() => void> {
  const ms = limits.suspectTurnMs[Math.min(crashes - 2, limits.suspectTurnMs.length - 1)];
  if (ms === undefined) return () => {};
  const leave = crashes > 2 ? await alone.enter(signal) : undefined;
  let end = (): void => {};
  const turn = new Promise<void>((resolve) => (end = resolve));
  turns.add(turn);
  await endOf(writes);
  const timer = setTimeout(end, ms);
  void turn.then(() => {
    clearTimeout(timer);
    turns.delete(turn);
    leave?.();
  });
  return end;
}

/** A write that is in flight when its worker dies may need a person, so none begins during a suspect's turn. */
export async function clearOfSuspects<T>(write: () => Promise<T>): Promise<T> {
  // It counts from now and not from when it is sent, or the next suspect would begin in the same moment as it does.
  const writing = turns.size > 0 ? endOf(turns).then(write) : write();
  writes.add(writing);
  return writing.finally(() => writes.delete(writing));
}

async function endOf(others: Set<Promise<unknown>>): Promise<void> {
  const limit = { label: 'The wait', ms: limits.suspectWaitMs };
  await withTimeLimit(limit, () => Promise.allSettled(others)).catch(() => {});
}
