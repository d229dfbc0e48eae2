// What it means when an outside agent asks again for a write. Its key and its conversation may both be new, as after a crash, so
// the same actor, subject, action and input make it the same call.
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import type { Failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, isOpen, stands } from '../../src/record/action-row.ts';
import type { StoredCall } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after } from '../../src/time/duration.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Queryable } from '../store/database/database.ts';
import { type SameWrite, sameCalledWrites, writesAppliedSince } from '../store/runs/calls.ts';
import type { Ledger } from '../writes/engine.ts';
import { sentWith } from './evidence.ts';

export type AskedBefore =
  /** It gets this write's receipt. */
  | { is: 'duplicate'; earlier: ActionRow }
  /** It is told why the first came to nothing. */
  | { is: 'refused'; error: Failure }
  /** It may be meant, and a person is shown both. */
  | { is: 'doubtful'; earlier: ActionRow; why: string };

interface Asking {
  row: ActionRow;
  /** The snapshot as it is now, if that could be read. */
  before: Json;
  hasKey: boolean;
}

/** An earlier write of the same call, and what its caller has heard of it. */
interface Earlier {
  write: SameWrite;
  /** When the caller last got its outcome after a wait. Undefined if it has yet to. */
  toldAt?: Date;
  /** Since then, or else since the call. */
  hasUserWritten: boolean;
}

export async function askedBefore(ledger: Ledger, run: RunRow, asking: Asking): Promise<AskedBefore | undefined> {
  const same = await sameCalledWrites(ledger.tx, run);
  async function earlierOf(write: SameWrite, answer: ActionRow['status']): Promise<Earlier> {
    // An answer that had to wait for the first write may not have reached the caller either.
    const told = same
      .slice(same.indexOf(write) + 1)
      .findLast((later) => later.status === answer && (!later.hasWaited || later.toldAt));
    // What was told only after this call had come is not what it answers.
    const toldAt = [told?.updatedAt, write.toldAt].find((at) => at && at <= run.createdAt) ?? undefined;
    return { write, toldAt, hasUserWritten: await hasWrittenSince(ledger.tx, run, told ?? write) };
  }
  const latest = same.findLast((write) => isMade(write) || wasStopped(write));
  const stopped = latest && wasStopped(latest) ? afterStop(ledger, run, await earlierOf(latest, 'denied')) : undefined;
  if (stopped?.is === 'refused') return stopped;
  // A repeat that was stopped leaves the write that it repeated standing.
  const made = same.findLast(isMade);
  return (made && (await afterWrite(ledger, run, await earlierOf(made, 'duplicate'), asking))) ?? stopped;
}

/** Whichever of two passes the gate first is the earlier one. An edit takes a write back to the gate. */
function isMade(write: SameWrite): boolean {
  if (isOpen(write)) return write.status !== 'proposed' || write.wasReviewed;
  return stands(write) || write.status === 'undone';
}

/** It came to nothing after its caller had been told to wait. */
function wasStopped(write: SameWrite): boolean {
  return write.hasWaited && ['rejected', 'expired', 'cancelled', 'denied', 'refused'].includes(write.status);
}

function afterStop(ledger: Ledger, run: RunRow, { write, toldAt, hasUserWritten }: Earlier): AskedBefore | undefined {
  const { status, updatedAt, wasReviewed } = write;
  const { error } = visibleOutcome(ledger.policy, viewerOf(run), write);
  if (!error) return undefined;
  if (status === 'rejected' || status === 'expired') {
    // Nobody has said no to one that expired.
    const isStillSo = !hasUserWritten && (status === 'rejected' || isRecent(updatedAt, run));
    return !toldAt || isStillSo ? { is: 'refused', error } : undefined;
  }
  if (isMeantAgain(ledger.catalog, run, write)) return undefined;
  if (!toldAt) {
    const message = `The same call was made earlier, and was ${status}: ${error.message} If it is still wanted, make it again.`;
    return { is: 'refused', error: { ...error, message } };
  }
  // Otherwise a model could take back a person's stop. What needed a review the first time meets that rule again.
  return status === 'cancelled' && !wasReviewed
    ? { is: 'doubtful', earlier: write, why: 'Someone stopped it before it was sent.' }
    : undefined;
}

async function afterWrite(
  { tx, catalog }: Ledger,
  run: RunRow,
  { write: earlier, toldAt, hasUserWritten }: Earlier,
  { row, before, hasKey }: Asking,
): Promise<AskedBefore | undefined> {
  const doubtful = (why: string): AskedBefore => ({ is: 'doubtful', earlier, why });
  const duplicate: AskedBefore = { is: 'duplicate', earlier };
  if (earlier.status === 'unknown') return hasKey ? undefined : doubtful('');
  const isUntold = earlier.hasWaited && !toldAt;
  if (isMeantAgain(catalog, run, { wasReviewed: earlier.wasReviewed && isUntold })) return undefined;
  // A business key knows the write by itself, unless a reviewer has changed it.
  if (hasKey && fingerprint(earlier.input) === fingerprint(row.input)) return undefined;
  // A duplicate meets no rule, so it is only for whom the rules have let through.
  if (!earlier.hasSameRights) return doubtful('It was asked for by another agent, or with other roles.');
  if (earlier.undoId) return doubtful('Someone has asked to undo it.');
  if (!earlier.appliedAt) return duplicate;

  // "Write A, write B, write A" needs all three, unless B was asked for while A still waited.
  const since = await writesAppliedSince(tx, run, earlier);
  const overwrites = since.filter((other) => other.sharesRecord ?? other.name === row.name);
  const overwritten = overwrites.find(({ wasAlongside }) => !(wasAlongside && isUntold));
  if (overwritten) return doubtful(`"${overwritten.title}" came in between.`);
  const hasChanged = earlier.afterHash && before !== null && fingerprint(before) !== fingerprint(earlier.after);
  if (hasChanged && overwrites.length === 0) return doubtful('Its record has changed since.');
  // A model that was told to wait has no other way to learn how it ended.
  if (isUntold || (earlier.hasWaited && toldAt && isRecent(toldAt, run) && !hasUserWritten)) return duplicate;
  const other = since.find(({ sharesRecord }) => sharesRecord === null);
  if (other) return doubtful(`"${other.title}" came in between.`);
  if (hasUserWritten) return doubtful('The user has written since.');
  return isRecent(earlier.appliedAt, run) ? duplicate : doubtful('The same request has come again.');
}

/** A repeatable action is written for each call. Only a model that waits for a review is taken to ask about the first. */
export function isMeantAgain(
  catalog: Catalog,
  run: Pick<RunRow, 'flow' | 'input'>,
  first: { wasReviewed: boolean },
): boolean {
  const { name, conversation } = run.input as StoredCall;
  return catalog.find(run.flow, 'action', name)?.spec.repeatable === true && !(first.wasReviewed && conversation);
}

function isRecent(at: Date, run: RunRow): boolean {
  return after(at, limits.redeliveryMs) > run.createdAt;
}

/** By the user's last message and their number, since a long conversation is sent without its start. */
async function hasWrittenSince(db: Queryable, run: RunRow, last: SameWrite): Promise<boolean> {
  const [now = [], then = []] = await Promise.all(
    [run.id, last.runId].map(async (id) => (await sentWith(db, id))?.lines.filter(({ from }) => from === 'user')),
  );
  if (now.length === 0 || then.length === 0) return false;
  return now.length > then.length || fingerprint(now.at(-1)) !== fingerprint(then.at(-1));
}
