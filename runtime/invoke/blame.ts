// Charges the callbacks of one piece of work to its strand or its ledger row.
import { setMaxListeners } from 'node:events';
import { chargedTo } from '../../src/callbacks/callback.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Runtime } from '../runtime.ts';
import { Conflict } from '../store/database/database.ts';
import { saveBlame } from '../store/workers/leases.ts';

interface Charged {
  runId: string;
  place: string;
  signal?: AbortSignal;
}

/** If a callback blocks the loop past its time limit, the signal aborts with `Conflict`, and the next reading finds the blame. */
export async function withAccount<T>(
  { db }: Runtime,
  { runId, place, signal: outer }: Charged,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  // Each call of a turn, and each step of a plan, listens while it is checked.
  setMaxListeners(limits.callsPerTurn + limits.planSteps, signal);
  const passOn = (): void => controller.abort(outer?.reason);
  if (outer?.aborted) passOn();
  outer?.addEventListener('abort', passOn);
  let blamed: string | undefined;
  function blame(problem: string): void {
    blamed ??= problem;
    controller.abort(new Conflict());
  }
  try {
    return await chargedTo({ runId, place, signal, blame }, () => work(signal));
  } finally {
    outer?.removeEventListener('abort', passOn);
    if (blamed) await saveBlame(db, runId, place, blamed);
  }
}

export function blameAt({ blames }: RunRow, place: string): Failure | undefined {
  const problem = blames?.[place];
  return problem ? failure('step_crashed', problem, 'Mend that callback and deploy it, then decide.') : undefined;
}
