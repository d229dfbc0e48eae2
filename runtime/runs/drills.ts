import { requirePermission } from '../../policies/access.ts';
import type { DrillRecord, StartDrill } from '../../src/api/drills.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Runtime } from '../runtime.ts';
import { closeReview, openReviewsOf } from '../store/reviews/reviews.ts';
import {
  type DrillRow,
  disarm,
  expireDrills,
  getDrill,
  insertDrill,
  runsToClear,
  setExpiry,
} from '../store/runs/drills.ts';
import { dropSpentReplies } from '../store/runs/replies.ts';
import { withRun } from '../store/runs/runs.ts';
import { requestCancel } from './cancel.ts';
import { flowToDrill } from './start.ts';

export async function startDrill(runtime: Runtime, caller: Caller, request: StartDrill): Promise<DrillRecord> {
  requirePermission(caller, 'drill', 'start a drill');
  flowToDrill(runtime, caller, request.flow);
  return drillView(await insertDrill(runtime.db, { ...request, startedBy: caller.name }));
}

/** A drill that has ended stays so. */
export async function renewDrill(
  { db }: Runtime,
  caller: Caller,
  id: string,
  expiresInMs: number,
): Promise<DrillRecord> {
  requirePermission(caller, 'drill', 'renew a drill');
  await getDrill(db, id);
  await expireDrills(db);
  await setExpiry(db, id, expiresInMs);
  return drillView(await getDrill(db, id));
}

/** Once this returns, no worker injects another of its faults, its runs are cancelled and its reviews are closed. */
export async function endDrill(
  runtime: Runtime,
  caller: Caller,
  id: string,
  ending: Pick<DrillRecord, 'status' | 'summary' | 'report'>,
): Promise<DrillRecord> {
  const { db } = runtime;
  requirePermission(caller, 'drill', 'end a drill');
  await getDrill(db, id);
  await expireDrills(db);
  await db.transaction((tx) => disarm(tx, id, ending));
  await clearDrills(runtime);
  return drillView(await getDrill(db, id));
}

export async function clearDrills(runtime: Runtime): Promise<void> {
  const { db } = runtime;
  await expireDrills(db);
  await dropSpentReplies(db);
  for (const runId of await runsToClear(db)) {
    await withRun(db, runId, async (tx) => {
      await requestCancel({ ...runtime, tx }, { by: 'The drill', undo: false });
      for (const review of await openReviewsOf(tx, runId)) await closeReview(tx, review, { status: 'cancelled' });
    });
  }
}

export function drillView(row: DrillRow): DrillRecord {
  const { id, name, flow, seed, status, startedBy } = row;
  return {
    ...{ id, name, flow, seed, status, startedBy },
    createdAt: row.createdAt.toISOString(),
    expiresAt: row.expiresAt.toISOString(),
    closedAt: row.closedAt?.toISOString(),
    summary: row.summary ?? undefined,
    report: row.report ?? undefined,
  };
}
