// What an open restore means for a write or an undo.
//
//   It was sent, and the record has lost that   It is unknown, and is settled like any other.
//   It may have been, and nobody can tell       The same, but only a row from before the restore can trust its key.
//   It was not, but may stand in for one        A person approves it first.
//
// A transactional action went back in time together with its row, so it is simply made again.
import { type Concern, concern } from '../../policies/verdict.ts';
import { failure } from '../../src/errors/errors.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { count } from '../../src/values/text.ts';
import { kindsOfLoss, type LostAttempt, lostAttempts, openRestore, type Restore } from '../store/restores/losses.ts';
import { actionsOfRun } from '../store/writes/ledger.ts';
import { addUndo, apply, type Ledger, termsOf } from '../writes/engine.ts';
import type { WriteEvent } from '../writes/events.ts';
import { attemptEnd, keysOf, remedyFor } from '../writes/recovery.ts';
import { alikeHash, inputHash } from './testimony.ts';

type Doubt = WriteEvent<'attempt-lost'>;

/** A card lists no more. */
const KEYS_SHOWN = 5;

/** Puts in doubt the rows of a run that were sent in the lost time, so that nobody rejects or finalises what has landed. */
export async function doubtStoredRows(ledger: Ledger, restore: Restore): Promise<void> {
  const { tx } = ledger;
  const lost = await lostAttempts(tx, restore, { runId: tx.runId });
  for (const row of await actionsOfRun(tx, tx.runId)) {
    // One that is only proposed has yet to reserve its key and its shares, which the gate does.
    const doubt = isOpen(row) && row.status !== 'proposed' && (await doubtIfSent(ledger, restore, lost, row));
    if (doubt) await apply(ledger, row, doubt);
    const undo = lost.find(({ writeId }) => writeId === row.id);
    const isUntouched = row.status === 'applied' && !row.undoId && row.onExpire !== 'started';
    if (undo && undo.kind !== 'write' && isUntouched) await addUndo(ledger, row, undo.kind, {});
  }
}

/** For a write at the gate: `doubt` if it has been sent already, or else any reason to ask a person. */
export async function atGate(
  ledger: Ledger,
  run: RunRow,
  row: ActionRow,
  businessKey: string | undefined,
): Promise<{ doubt?: Doubt; concerns: Concern[] }> {
  const { tx, catalog, policy } = ledger;
  const spec = catalog.find(run, 'action', row.name)?.spec;
  const restore = run.isInQuestion && !spec?.transactional ? await openRestore(tx) : undefined;
  if (!restore) return { concerns: [] };
  const alike = spec?.repeatable && !businessKey ? undefined : alikeHash(await tx.seal(), run, row, businessKey);
  const lost = await lostAttempts(tx, restore, { runId: run.id, alike });
  const doubt = await doubtIfSent(ledger, restore, lost, row);
  if (doubt) return { doubt, concerns: [] };
  // It has been in doubt since, and was ruled out.
  if (isSettledSince(restore, row)) return { concerns: [] };

  const unexplained = lost.filter(({ kind, isProposed }) => kind === 'write' && !isProposed);
  const kinds = await kindsOfLoss(tx, restore, run.id);
  const hasWaited = row.createdAt < restore.noticedAt && (row.holdUntil !== null || row.cleared.length > 0);
  let why: string | undefined;
  if (unexplained.length > 0) why = `This may repeat ${listOf(unexplained, run)}.`;
  else if (kinds.includes('end'))
    why = 'The run had ended without this write, so it may have been cancelled or rejected.';
  else if (kinds.includes('progress') && hasWaited)
    why = 'The run had gone on without this write, so it may have been rejected or withdrawn.';
  if (!why) return { concerns: [] };
  const reason = failure('record_restored', `${storyOf(restore)} ${why}`);
  return { concerns: [{ ...concern(policy, reason), clearedBy: `restore:${restore.id}` }] };
}

/** For a row that is about to be sent, or looked up. */
export async function beforeSending(ledger: Ledger, run: RunRow, row: ActionRow): Promise<Doubt | undefined> {
  const { tx, catalog } = ledger;
  const restore = await openRestore(tx);
  if (!restore) return undefined;
  const lost = await lostAttempts(tx, restore, { runId: run.id });
  const doubt = await doubtIfSent(ledger, restore, lost, row);
  if (doubt || row.status === 'unknown' || isSettledSince(restore, row)) return doubt;

  const rivals = lost.filter(({ writeId }) => writeId === row.writeId);
  const isBlind =
    (restore.isDeclared && run.createdAt < restore.noticedAt) ||
    (await kindsOfLoss(tx, restore, run.id)).includes('gap');
  if (!isBlind && rivals.length === 0) return undefined;

  const terms = termsOf(catalog.find(run, 'action', row.name)?.spec, row.kind);
  const attempt = {
    attempts: row.attempts + 1,
    keyChanges: row.keyChanges,
    firstAttemptAt: row.firstAttemptAt ?? restore.since,
    attemptEndsAt: attemptEnd(terms, restore.noticedAt),
  };
  const isNew = row.kind === 'write' && row.createdAt > restore.since;
  let ask: string | undefined;
  if (rivals.length > 0) ask = `Its write was followed by ${listOf(rivals, run)}.`;
  else if (isNew) ask = 'The run may also have asked for it in another form, which would have had another key.';
  // Its key protects it, and this way it is still held and rechecked like a first attempt.
  if (!ask && remedyFor({ ...row, ...attempt }, terms, tx.now).do === 'retry') return undefined;
  const error = failure('record_restored', `${storyOf(restore)} This may have been sent in the time that was lost.`);
  return { is: 'attempt-lost', attempt: { ...attempt, error, beforeIsLost: isNew }, ask };
}

async function doubtIfSent(
  { tx, catalog }: Ledger,
  restore: Restore,
  lost: LostAttempt[],
  row: ActionRow,
): Promise<Doubt | undefined> {
  const sent = lost.find(({ id }) => id === row.id);
  if (!sent) return undefined;
  const isNew = row.kind === 'write' && row.status === 'proposed';
  const wasUndone = lost.some(({ kind, writeId }) => kind === 'undo' && writeId === row.id);
  let ask: string | undefined;
  if (wasUndone) ask = 'An undo of it was sent too. Decide "applied" only if the write stands.';
  else if (sent.input !== inputHash(await tx.seal(), row.id, row.input))
    ask = 'It was sent with another input, as after an edit by a reviewer.';
  else if (row.writeId && lost.some(({ id, writeId }) => writeId === row.writeId && id !== row.id))
    ask = 'It was tried under more than one key.';
  else if (isNew && row.messagesRead > 0 && catalog.find(tx, 'action', row.name)?.spec.repeatable)
    ask = 'The action is repeatable, and the user may have asked for another.';

  const attempt = {
    attempts: sent.attempts,
    keyChanges: sent.keyChanges ?? [],
    firstAttemptAt: new Date(sent.firstAttemptAtMs),
    attemptEndsAt: new Date(sent.endsAtMs),
    error: failure('record_restored', `${storyOf(restore)} This was sent in the time that was lost.`),
    beforeIsLost: isNew,
    // Under the old key the target would only give the receipt of the write that was taken back.
    keyIsSpent: wasUndone,
  };
  return { is: 'attempt-lost', attempt, ask };
}

function isSettledSince({ noticedAt }: Restore, { attemptEndsAt }: ActionRow): boolean {
  return attemptEndsAt !== null && attemptEndsAt > noticedAt;
}

function storyOf({ since }: Restore): string {
  return `Belay's database has been restored to about ${since.toISOString()}, and has lost what happened after that.`;
}

/** Another run's id is left out, since the reader may have no right to that run. */
function listOf(lost: LostAttempt[], run: RunRow): string {
  const lines = lost.slice(0, KEYS_SHOWN).map(({ id, name, kind, runId, keyChanges = [], firstAttemptAtMs }) => {
    const what = `${kind === 'write' ? '' : `the ${kind} of `}"${name}"${runId === run.id ? '' : ' of another run'}`;
    return `${what} at ${new Date(firstAttemptAtMs).toISOString()}, with the key ${keysOf({ id, keyChanges }).join(' or ')}`;
  });
  return `${count(lost.length, 'write')} that the record has lost: ${lines.join('; ')}`;
}
