// What it means when an outside agent asks again for a write. Its key and its conversation may both be new, as after a crash, so
// the same actor, subject, action and input make it the same call.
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
  /** It is told what the reviewer said the first time. */
  | { is: 'refused'; error: Failure }
  /** It may be meant, and a person is shown both. */
  | { is: 'doubtful'; earlier: ActionRow; why: string };

/** `before`: the snapshot as it is now, if that could be read. */
export async function askedBefore(
  { tx, catalog }: Ledger,
  run: RunRow,
  { row, before, hasKey }: { row: ActionRow; before: Json; hasKey: boolean },
): Promise<AskedBefore | undefined> {
  const same = await sameCalledWrites(tx, run);
  const earlier = same.findLast(counts);
  if (!earlier) return undefined;
  if (earlier.status === 'unknown') return hasKey ? undefined : { is: 'doubtful', earlier, why: '' };

  const answered = same.filter((other) => BigInt(other.seq) > BigInt(earlier.seq) && !isOpen(other));
  const hasWritten = await hasUserWritten(tx, run, answered.at(-1) ?? earlier);
  const isRecent = after(earlier.appliedAt ?? earlier.updatedAt, limits.redeliveryMs) > run.createdAt;
  // A model that was told to wait for a review has no other way to learn how it ended. It may ask until the user has more to say.
  const asksHowItEnded = earlier.wasReviewed && (answered.length === 0 || !hasWritten);
  if (isRefused(earlier)) {
    // Nobody has said no to one that expired.
    const isStillSo = earlier.status === 'rejected' || answered.length === 0 || isRecent;
    return asksHowItEnded && isStillSo && earlier.error ? { is: 'refused', error: earlier.error } : undefined;
  }

  const mayRepeat = catalog.find(run, 'action', row.name)?.spec.repeatable;
  if (mayRepeat && !(earlier.wasReviewed && answered.length === 0 && (run.input as StoredCall).conversation))
    return undefined;
  // A business key knows the write by itself, unless a reviewer has changed it.
  if (hasKey && fingerprint(earlier.input) === fingerprint(row.input)) return undefined;
  const doubtful = (why: string): AskedBefore => ({ is: 'doubtful', earlier, why });
  if (earlier.undoId) return doubtful('Someone has asked to undo it.');
  if (!earlier.appliedAt) return { is: 'duplicate', earlier };

  // "Write A, write B, write A" needs all three.
  const since = await writesAppliedSince(tx, run, earlier);
  const overwritten = since.find((other) => other.sharesRecord ?? other.name === row.name);
  if (overwritten) return doubtful(`"${overwritten.title}" came in between.`);
  if (earlier.afterHash && before !== null && fingerprint(before) !== fingerprint(earlier.after))
    return doubtful('Its record has changed since.');
  if (asksHowItEnded) return { is: 'duplicate', earlier };
  const other = since.find(({ sharesRecord }) => sharesRecord === null);
  if (other) return doubtful(`"${other.title}" came in between.`);
  if (hasWritten) return doubtful('The user has written since.');
  return isRecent ? { is: 'duplicate', earlier } : doubtful('The same request has come again.');
}

function isRefused({ status }: ActionRow): boolean {
  return status === 'rejected' || status === 'expired';
}

/** Whichever of two passes the gate first is the earlier one. An edit takes a write back to the gate. */
function counts(other: SameWrite): boolean {
  if (isOpen(other)) return other.status !== 'proposed' || other.wasReviewed;
  return stands(other) || other.status === 'undone' || isRefused(other);
}

/** By the user's last message and their number, since a long conversation is sent without its start. */
async function hasUserWritten(db: Queryable, run: RunRow, last: SameWrite): Promise<boolean> {
  const [now = [], then = []] = await Promise.all(
    [run.id, last.runId].map(async (id) => (await sentWith(db, id))?.lines.filter(({ from }) => from === 'user')),
  );
  if (now.length === 0 || then.length === 0) return false;
  return now.length > then.length || fingerprint(now.at(-1)) !== fingerprint(then.at(-1));
}
