import type { Queryable } from '../../../runtime/store/database/database.ts';
import { isSurveyed } from '../../../runtime/store/restores/incarnation.ts';
import { lostAttempts, openRestore, runsAhead } from '../../../runtime/store/restores/losses.ts';
import { count } from '../../../src/values/text.ts';
import { type CheckResult, fail, ok, warn } from './check.ts';

export async function checkRestore(db: Queryable): Promise<CheckResult> {
  if (!(await isSurveyed(db))) {
    return warn(
      'Postgres has been restarted, moved or restored. No run moves until a worker has compared the record with Temporal.',
      'If this lasts, search the log of a worker for "comparison".',
    );
  }
  const restore = await openRestore(db);
  if (!restore) return ok('Nothing shows that the record has gone back in time.');
  const [lost, runs] = await Promise.all([lostAttempts(db, restore), runsAhead(db, restore)]);
  const open = runs.filter(({ status }) => status === 'running');
  const found = `${count(runs.length, 'run')} had got further, with ${open.length} still open. The ledger lacks ${count(lost.length, 'write')}.`;
  return (lost.length > 0 ? fail : warn)(
    `The record was restored to about ${restore.since.toISOString()}. ${restore.isDeclared ? 'Every older run is in doubt.' : found}`,
    'Run "belay restore status", see to what it lists, and then run "belay restore close".',
  );
}
