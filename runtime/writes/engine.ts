// Applies an event to a ledger row: asks the table, stores the move, and carries out its effects, all in one transaction.
// Undos are added here too, since an undo is a row like any other, and each moves the write that it takes back.
import { randomUUID } from 'node:crypto';
import type { ActionSpec } from '../../src/define/action.ts';
import { BelayError, type Failure, failure } from '../../src/errors/errors.ts';
import { type ActionRow, isOpen, isUnsent, PLAN_EDITED } from '../../src/record/action-row.ts';
import { auditIfDrawn, gateOn } from '../gate/approval.ts';
import type { Deployment } from '../runtime.ts';
import { closeReview, getReview, openReview, type ReviewDraft, type ReviewRow } from '../store/reviews/reviews.ts';
import { wakeAction, wakeStrand } from '../store/runs/outbox.ts';
import type { RunTx } from '../store/runs/runs.ts';
import {
  amend,
  batchAt,
  confirmReservations,
  freeReservations,
  getAction,
  insertAction,
  releaseWaiters,
  saveTransition,
} from '../store/writes/ledger.ts';
import type { Effect, Terms, WriteEvent } from './events.ts';
import { keysIfSeveral, settlesAt } from './recovery.ts';
import { transition } from './table.ts';

/** One run's part of the ledger, under its lock. It is no `Runtime`, so users' code cannot be invoked with it. */
export interface Ledger extends Deployment {
  tx: RunTx;
}

/** Throws `Conflict` if the row has changed since it was read. */
export async function apply(ledger: Ledger, row: ActionRow, event: WriteEvent): Promise<ActionRow> {
  const { tx, catalog } = ledger;
  const run = {
    isCancelled: tx.cancel !== null,
    isClosed: tx.status !== 'running',
    wantsUndo: tx.cancel?.undo === true,
    messages: tx.messages,
  };
  const terms = termsOf(catalog.find(tx, 'action', row.name)?.spec, row.kind);
  const next = transition(row, event, { now: tx.now, run, terms });
  if (!next)
    throw new BelayError('internal_error', `"${event.is}" cannot happen to action ${row.id}, which is ${row.status}.`);
  const settles = next.change.status === 'unknown' ? settlesAt({ ...row, ...next.change }, terms, tx.now) : undefined;
  let moved = await saveTransition(tx, row, next.change, { ...event.note, settlesAt: settles?.toISOString() });
  for (const effect of next.effects) moved = (await carryOut(ledger, effect, moved, row)) ?? moved;
  return moved;
}

/** `spec` is undefined if a deploy has taken the action away. */
export function termsOf(spec: ActionSpec | undefined, kind: ActionRow['kind']): Terms {
  const { attempts = 1, timeoutMs = 0, undoWindowMs, snapshot, operations } = spec ?? {};
  const recovery = operations?.[kind]?.recovery ?? { by: 'asking' };
  return {
    recovery,
    attempts,
    timeoutMs,
    undoWindowMs,
    hasSnapshot: Boolean(snapshot),
    hasFinalize: Boolean(operations?.finalize),
  };
}

/** Returns the row if the effect has changed it again. */
async function carryOut(ledger: Ledger, effect: Effect, row: ActionRow, was: ActionRow): Promise<ActionRow | void> {
  const { tx } = ledger;
  switch (effect.do) {
    case 'confirm-reservations':
      return confirmReservations(tx, row.id);
    case 'free-reservations':
      return freeReservations(tx, row.id);
    case 'release-waiters':
      return releaseWaiters(tx, row.id);
    case 'wake':
      return wakeAction(tx, row);
    case 'supersede-review': {
      const review = await getReview(tx, was.reviewId as string);
      return review.status === 'open' ? closeReview(tx, review, { status: 'superseded' }) : undefined;
    }
    case 'undo':
      return (await requestUndo(ledger, row, { by: tx.cancel?.by })).write;
    case 'finish-undo':
      if (row.kind === 'undo') await apply(ledger, await getAction(tx, row.writeId as string), { is: 'undone' });
      return wakeStrand(tx, row.runId, row.strand);
    case 'fail-undo': {
      const { error, details = {} } = effect;
      const write = await getAction(tx, row.writeId as string);
      if (row.kind === 'undo') await apply(ledger, write, { is: 'undo-refused', error });
      await askAbout(ledger, write, error, {
        kind: 'undo_failed',
        title: row.title,
        details,
        allowed: ['retry', 'resolve'],
      });
      return wakeStrand(tx, row.runId, row.strand);
    }
    case 'ask-outcome':
      return askOutcome(ledger, row, effect.why);
    case 'audit-keys':
      return auditKeys(ledger, row);
    case 'audit-late-receipt':
      return auditLateReceipt(ledger, row, effect);
    case 'audit-sample': {
      const gate = gateOn(ledger.policy, tx, row);
      const topic = { on: 'action', name: row.name, actionId: row.id } as const;
      const content = { topic, title: row.title, input: row.input, details: { before: row.before ?? undefined } };
      return gate && auditIfDrawn(ledger, gate, row, content);
    }
  }
}

/** Opens a review that outlives the run and has no deadline. */
export function askAbout(
  { tx, policy }: Ledger,
  row: ActionRow,
  { code, message, fix }: Failure,
  content: Pick<ReviewDraft, 'kind' | 'details' | 'allowed'> & { title?: string },
): Promise<ReviewRow> {
  return openReview(tx, row, {
    ...policy.escalations,
    withinMs: undefined,
    policy: policy.version,
    topic: { on: 'action', name: row.name, actionId: row.id },
    role: policy.escalations.by,
    title: row.title,
    input: row.input,
    reasons: [{ code, message, fix }],
    ...content,
  });
}

async function askOutcome(ledger: Ledger, row: ActionRow, why: string): Promise<ActionRow> {
  const newKey = row.keyIsSpent
    ? 'The target may have saved this failure, so another attempt would take a new key.'
    : '';
  const doubt = failure('outcome_unknown', `${row.error?.message ?? ''} ${why} ${newKey}`.trim());
  const review = await askAbout(ledger, row, doubt, {
    kind: 'unknown_outcome',
    details: { before: row.before ?? undefined, idempotencyKeys: keysIfSeveral(row) },
    allowed: ['applied', 'not_applied'],
  });
  // A run that waits for this undo need not wait for a person.
  if (row.writeId) await wakeStrand(ledger.tx, row.runId, row.strand);
  return amend(ledger.tx, row, { reviewId: review.id, dueAt: null });
}

/** The target takes each key for another write, and may complete a failed one long after. Belay would never hear of that. */
async function auditKeys(ledger: Ledger, row: ActionRow): Promise<void> {
  const doubt = failure(
    'outcome_unknown',
    `It was sent with ${row.keyChanges.length + 1} keys, so it may have landed twice if an attempt that failed was completed later.`,
    'Once the target has settled its failed requests, check that it holds one write for these keys, and mend it if not.',
  );
  const details = { idempotencyKeys: keysIfSeveral(row) };
  await askAbout(ledger, row, doubt, { kind: 'audit', details, allowed: ['correct', 'incorrect'] });
}

async function auditLateReceipt(
  ledger: Ledger,
  row: ActionRow,
  { attempt, result }: Extract<Effect, { do: 'audit-late-receipt' }>,
): Promise<void> {
  const since =
    row.attempts > attempt ? 'It was sent again, so it may have landed twice.' : 'It has not been sent again.';
  const doubt = failure(
    'outcome_unknown',
    `Attempt ${attempt} was taken not to have landed, and has now returned a receipt. ${since}`,
    'Compare the ledger with the target system, and mend the target if they differ.',
  );
  await askAbout(ledger, row, doubt, {
    kind: 'audit',
    details: { lateResult: result },
    allowed: ['correct', 'incorrect'],
  });
}

export interface UndoOutcome {
  write: ActionRow;
  /** The row of its undo. A hold is cancelled without one. */
  undo?: ActionRow;
  /** Why the write stands. */
  error?: Failure;
}

interface UndoTerms {
  by?: string;
  /** The undo that goes first. */
  waitsFor?: string;
  cleared?: string[];
}

/** Only records the request, and is safe to repeat. The undo is then carried out by a workflow of its own. */
export async function requestUndo(ledger: Ledger, write: ActionRow, terms: UndoTerms): Promise<UndoOutcome> {
  const { tx } = ledger;
  if (write.undoId) return { write, undo: await getAction(tx, write.undoId) };
  if (write.status === 'cancelled' && write.holdUntil) return { write };
  if (write.status === 'held') {
    const error = failure('cancelled', `${terms.by} withdrew it during its hold.`);
    if (write.inPlan) await voidLaterSteps(ledger, write, `withdrawn: "${write.title}"`, ledger.policy.escalations.by);
    await wakeAction(tx, write);
    return { write: await apply(ledger, write, { is: 'cancelled', error, note: { by: terms.by } }) };
  }
  const error = obstacleToUndo(write, tx.now);
  return error ? { write, error } : addUndo(ledger, write, 'undo', terms);
}

/** Later steps were written with this one in mind: an email may tell of a refund that has been changed or withdrawn. */
export async function voidLaterSteps(ledger: Ledger, step: ActionRow, fate: string, role: string): Promise<void> {
  const demand = { by: role, code: PLAN_EDITED, message: `An earlier step was ${fate}.` };
  for (const row of await batchAt(ledger.tx, step.runId, step)) {
    if (row.call > step.call && isUnsent(row)) await apply(ledger, row, { is: 'earlier-step-edited', demand });
  }
}

export function obstacleToUndo(write: ActionRow, now: Date): Failure | undefined {
  const { title, status, undoUntil, duplicateOf } = write;
  if (write.kind !== 'write') return failure('not_undoable', `"${title}" is itself an ${write.kind}.`);
  if (duplicateOf) return failure('not_undoable', `"${title}" repeated the write ${duplicateOf}, which owns the undo.`);
  if (status !== 'applied') {
    const fix = isOpen(write) ? 'Cancel its run with undo, or wait until it is applied.' : 'Nothing was written.';
    return failure('not_undoable', `"${title}" is ${status}, not applied.`, fix);
  }
  if (!undoUntil) return failure('not_undoable', `"${title}" cannot be undone.`);
  if (write.beforeIsLost && write.before !== null)
    return failure('not_undoable', `A restore has lost the state from before "${title}".`, 'Take it back by hand.');
  if (undoUntil <= now || write.onExpire === 'started') {
    return failure('undo_window_closed', `The window to undo "${title}" closed at ${undoUntil.toISOString()}.`);
  }
  return undefined;
}

/** Adds the row that undoes a write, or that finalises it once its window has closed. It gets one or the other. */
export async function addUndo(
  ledger: Ledger,
  write: ActionRow,
  kind: 'undo' | 'finalize',
  { by, waitsFor, cleared }: UndoTerms,
): Promise<{ write: ActionRow; undo: ActionRow }> {
  const { runId, strand, visit, turn, call, name, agent, input, confidence, messagesRead, before, resource, records } =
    write;
  const title = `${kind === 'undo' ? 'Undo' : 'Finalize'}: ${write.title}`;
  const draft = await insertAction(ledger.tx, {
    ...{ runId, strand, visit, turn, call, name, agent, input, confidence, messagesRead, kind, title },
    ...{ id: randomUUID(), writeId: write.id, inPlan: false },
  });
  const undo = await apply(ledger, draft, {
    is: 'undo-requested',
    before,
    resource,
    records,
    waitsFor,
    cleared,
    note: { by },
  });
  const claim =
    kind === 'undo' ? { undoId: undo.id, undoBy: by ?? null, onExpire: null } : { onExpire: 'started' as const };
  return { write: await amend(ledger.tx, write, claim), undo };
}
