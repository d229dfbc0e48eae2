// Retention and erasure remove runs in the same way. They differ in which runs, and in how soon they look again.
import { requirePermission } from '../../policies/access.ts';
import type { ErasureReport } from '../../src/api/erasure.ts';
import type { Caller } from '../../src/api/identity.ts';
import { limits } from '../../src/limits.ts';
import { after } from '../../src/time/duration.ts';
import type { Runtime } from '../runtime.ts';
import type { Tx } from '../store/database/database.ts';
import {
  countErasing,
  lockForRemoval,
  lookAgain,
  markForErasure,
  type Need,
  needsOf,
  type Removable,
  runsDueForRemoval,
  type Subject,
} from '../store/retention/removable.ts';
import { deleteEntriesOf, dropOldShares, removeRuns } from '../store/retention/removal.ts';
import { dropRequestsAbout } from '../store/runs/requests.ts';
import { eraseEventsAbout } from '../store/runs/waits.ts';

type Removed = ErasureReport['erased'] & ErasureReport['kept'] & { needs: Need[] };

/** One batch of the runs that are past their retention, or that an erasure had to leave. */
export async function removeDueRuns({ db, catalog, policy, log }: Runtime): Promise<void> {
  const { retentionMs } = catalog;
  const ids = await runsDueForRemoval(db, retentionMs, limits.removalBatch);
  if (ids.length > 0) {
    const { runs } = await db.transaction(async (tx) => remove(tx, await lockForRemoval(tx, ids, 'skip'), retentionMs));
    if (runs > 0) log.debug({ runs }, 'The records of runs were removed');
  }
  // A share does not say which total it is of, so it stays for as long as any of them could count it.
  const longestMs = Math.max(retentionMs ?? 0, ...policy.totals.map(({ windowMs }) => windowMs ?? Infinity));
  if (policy.totals.length > 0 && longestMs < Infinity) await dropOldShares(db, longestMs, 10 * limits.removalBatch);
}

/** Erases what it can now. The sweeper erases the rest. Safe to repeat, which also tells how far it has come. */
export async function eraseSubject({ db, log }: Runtime, caller: Caller, subject: Subject): Promise<ErasureReport> {
  requirePermission(caller, 'erase', 'erase a subject');
  const terms = { graceMs: limits.erasureLookMs, limit: limits.erasedPerRequest };
  const ids = await db.transaction((tx) => markForErasure(tx, subject, terms));
  await dropRequestsAbout(db, subject.subject, caller.tenant);
  await eraseEventsAbout(db, subject);
  const batches: Removed[] = [];
  while (ids.length > 0) {
    const batch = ids.splice(0, limits.removalBatch);
    batches.push(await db.transaction(async (tx) => remove(tx, await lockForRemoval(tx, batch, 'wait'))));
  }

  const sum = (field: Exclude<keyof Removed, 'needs'>): number => batches.reduce((all, one) => all + one[field], 0);
  const needs = batches.flatMap((batch) => batch.needs).slice(0, limits.pageItems);
  const report = {
    erased: { runs: sum('runs'), memoryEntries: sum('memoryEntries') },
    kept: { runIds: sum('runIds'), businessKeys: sum('businessKeys'), shares: sum('shares') },
    confirmable: !(await db.seal()).hasSecret,
    pending: {
      runs: await countErasing(db, subject),
      reasons: needs.map(({ runId, reason, until }) => ({ runId, reason, until: until?.toISOString() })),
    },
  };
  log.info({ by: caller.name, erased: report.erased.runs, pending: report.pending.runs }, 'A subject was erased');
  if (report.kept.runIds > 0 && report.confirmable)
    log.warn({}, 'BELAY_SECRET is not set, so a dump can confirm a name that was part of a run id, a key or a group');
  return report;
}

async function remove(tx: Tx, locked: Removable[], retentionMs?: number): Promise<Removed> {
  // Retention may have been lengthened, or switched off, since a run was first looked at.
  const isDue = ({ erasing, closedAt, now }: Removable): boolean =>
    erasing || (retentionMs !== undefined && closedAt !== null && after(closedAt, retentionMs) <= now);
  const due = locked.filter(isDue);
  // Later runs must not be told of an erased subject, even while the run that made the note is still needed.
  const forgotten = await deleteEntriesOf(tx, idsOf(due.filter(({ erasing, closedAt }) => erasing && closedAt)));

  const needs = await needsOf(tx, idsOf(due));
  const needsOfRun = ({ id }: Removable): Need[] => needs.filter(({ runId }) => runId === id);
  const free = due.filter((run) => needsOfRun(run).length === 0);
  const expired = await deleteEntriesOf(tx, idsOf(free.filter(({ erasing }) => !erasing)));
  const kept = await removeRuns(tx, idsOf(free));

  const staying = locked.filter((run) => !free.includes(run));
  await lookAgain(
    tx,
    staying.map((run) => ({ id: run.id, at: isDue(run) ? nextLook(run, needsOfRun(run)) : null })),
  );
  return { ...kept, runs: free.length, memoryEntries: forgotten + expired, needs };
}

function nextLook({ erasing, now }: Removable, needs: Need[]): Date {
  if (erasing) return after(now, limits.erasureLookMs);
  return needs.find(({ until }) => until)?.until ?? after(now, limits.retentionLookMs);
}

function idsOf(runs: Removable[]): string[] {
  return runs.map(({ id }) => id);
}
