// Requests to undo: one write, a run's, or a subject's.
import { readerOf, requirePermission } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { ActionRecord, UndoReport } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, isInDoubt, isOpen, isUnsent, stands } from '../../src/record/action-row.ts';
import { actionView } from '../runs/views.ts';
import type { Deployment, Runtime } from '../runtime.ts';
import type { Tx } from '../store/database/database.ts';
import { listActions, readableRun } from '../store/runs/listings.ts';
import { lockRun, type RunTx } from '../store/runs/runs.ts';
import { actionsOfRun, getAction } from '../store/writes/ledger.ts';
import { requestUndo, type UndoOutcome } from './engine.ts';

/** Latest first, each undo waiting for the one before it. Safe to repeat. */
export async function undoWrites(
  deployment: Deployment,
  tx: Tx,
  writes: Pick<ActionRow, 'id' | 'runId'>[],
  by: string,
): Promise<UndoOutcome[]> {
  const locks = new Map<string, RunTx>();
  for (const runId of new Set(writes.map((write) => write.runId).sort())) locks.set(runId, await lockRun(tx, runId));
  const current: ActionRow[] = [];
  for (const { id } of writes) current.push(await getAction(tx, id));
  const landedAt = (write: ActionRow): number => write.appliedAt?.getTime() ?? Number.MAX_SAFE_INTEGER;
  current.sort((a, b) => landedAt(b) - landedAt(a) || Number(b.seq) - Number(a.seq));

  const outcomes: UndoOutcome[] = [];
  for (const write of current) {
    const ahead = outcomes.findLast(({ undo }) => undo && isOpen(undo))?.undo;
    outcomes.push(
      await requestUndo({ ...deployment, tx: locks.get(write.runId) as RunTx }, write, { by, waitsFor: ahead?.id }),
    );
  }
  return outcomes;
}

export async function undoAction(runtime: Runtime, caller: Caller, id: string): Promise<ActionRecord> {
  const { db } = runtime;
  requirePermission(caller, 'undo', 'undo a write');
  const write = await getAction(db, id);
  await readableRun(db, readerOf(caller), write.runId);
  const outcomes = await db.transaction((tx) => undoWrites(runtime, tx, [write], caller.name));
  return reportUndos(outcomes, 'It').actions[0] as ActionRecord;
}

export async function undoRun(runtime: Runtime, caller: Caller, runId: string, name?: string): Promise<UndoReport> {
  requirePermission(caller, 'undo', 'undo a write');
  await readableRun(runtime.db, readerOf(caller), runId);
  const rows = await actionsOfRun(runtime.db, runId);
  const writes = rows.filter((row) => row.kind === 'write' && (name ?? row.name) === row.name);
  return undoAll(runtime, caller, writes, `Run ${runId}`);
}

export async function undoSubject(
  runtime: Runtime,
  caller: Caller,
  { subject, tenant = '', action: name }: { subject: string; tenant?: string; action?: string },
): Promise<UndoReport> {
  requirePermission(caller, 'undo', 'undo a write');
  const limit = limits.undosPerRequest;
  const writes = await listActions(runtime.db, readerOf(caller), { subject, tenant, name, limit: limit + 1 });
  if (writes.length > limit) {
    const fix = 'Name the action, or undo run by run.';
    throw new BelayError('too_large', `The subject has more writes than the limit of ${limit}.`, { fix });
  }
  return undoAll(runtime, caller, writes, `The subject ${JSON.stringify(subject)}`);
}

async function undoAll(runtime: Runtime, caller: Caller, writes: ActionRow[], what: string): Promise<UndoReport> {
  const live = writes.filter((write) => stands(write) || isInDoubt(write) || write.status === 'held');
  // What is taken back already answers a repeated request, but must not pass for success when something else stands.
  const takenBack = writes.filter((write) => write.undoId ?? (write.status === 'cancelled' && write.holdUntil));
  const latest = (rows: ActionRow[]): number => Math.max(0, ...rows.map(({ seq }) => Number(seq)));
  const missed = live.filter((write) => write.undoUntil && !write.undoId);
  const relevant = latest(missed) > latest(takenBack) ? live : [...new Set([...live, ...takenBack])];
  // A write that has not been sent cannot be undone, but its refusal says how to stop it.
  const asked = [...new Set([...relevant, ...writes.filter(isUnsent)])];
  return reportUndos(await runtime.db.transaction((tx) => undoWrites(runtime, tx, asked, caller.name)), what);
}

/** The answer to a request for several undos. Throws if not one of them can be done. */
function reportUndos(outcomes: UndoOutcome[], what: string): UndoReport {
  const actions = outcomes.flatMap(({ write, error }) => (error ? [] : [actionView(write)]));
  const skipped = outcomes.flatMap(({ write, error }) => (error ? [{ action: actionView(write), error }] : []));
  if (actions.length > 0) return { actions, skipped };
  const errors = skipped.map(({ error }) => error);
  const reason = errors.find(({ code }) => code === 'undo_window_closed') ?? errors[0];
  if (reason) throw new BelayError(reason.code, reason.message, reason);
  const fix = 'List its writes to see what became of them.';
  throw new BelayError('not_undoable', `${what} has no write to undo.`, { fix });
}
