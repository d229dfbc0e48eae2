// Moves an approved row towards its end: the hold, the throttle, the resource, the gate once more, and then the target.
// After an attempt in doubt it retries, looks up or asks, as the action allows.
import { setTimeout as sleep } from 'node:timers/promises';
import { noteParty } from '../../src/callbacks/callback.ts';
import type { Operation } from '../../src/define/action.ts';
import { throttleKey } from '../../src/define/throttle.ts';
import { BelayError, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { Stop, Wait } from '../../src/protocol/activities.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import { after } from '../../src/time/duration.ts';
import { fingerprint } from '../../src/values/json.ts';
import { inputOf, readSnapshot } from '../gate/values.ts';
import { blameAt, withAccount } from '../invoke/blame.ts';
import { clearOfSuspects, takeTurn } from '../invoke/suspects.ts';
import { admit } from '../invoke/throttle.ts';
import { beforeSending } from '../restore/doubt.ts';
import { mayMove, SURVEY_WAIT_MS } from '../restore/survey.ts';
import type { Runtime } from '../runtime.ts';
import { untilCurrent } from '../store/database/database.ts';
import { lockNames } from '../store/database/locks.ts';
import { dueAtOf } from '../store/throttles/slots.ts';
import { dropBlame } from '../store/workers/leases.ts';
import { amend, getAction, resourceHolder, stopSweeping } from '../store/writes/ledger.ts';
import { apply } from './engine.ts';
import { needOf } from './next.ts';
import { giveUp, recheckUndo, recheckWrite, unchecked } from './recheck.ts';
import { eventOfLookUp, isFresh, remedyFor } from './recovery.ts';
import { type Recheck, send, Target } from './send.ts';
import { sendInTransaction, withinShare } from './transactional.ts';

/** Most holders of a resource are done within this many short waits, which cost less than parking the run. */
const RESOURCE_POLLS = 20;

interface Acting {
  isRetry: boolean;
  /** Ends what comes before an attempt. An attempt that is abandoned half-way would have an unknown outcome. */
  signal?: AbortSignal;
}

/** Moves one ledger row as far as it can go without a long wait. */
export async function act(runtime: Runtime, actionId: string, { isRetry, signal }: Acting): Promise<Wait | Stop> {
  let mustCountCrash = isRetry;
  let attemptsAtStart: number | undefined;
  return untilCurrent(async () => {
    let row = await getAction(runtime.db, actionId).catch(unlessRemoved);
    if (!row) return { do: 'stop' };
    const target = await Target.of(runtime, row);
    // A stalled worker comes round again when it finds itself replaced, and must leave its successor's attempt alone.
    attemptsAtStart ??= row.attempts;
    await target.reach('act-started');
    if (row.status === 'executing' && row.attempts > attemptsAtStart) return nextUndoStep(target, row);
    try {
      if (row.status === 'executing') {
        row = await target.apply(row, { is: 'worker-lost' });
        await target.reach('doubt-stored');
        await waitOutBackOff(target, row);
      } else if (mustCountCrash && needOf(row, target.now)?.do === 'act' && isOpen(row)) {
        // A snapshot or a look-up that kills its worker must not do so for ever.
        target.endTurn = await takeTurn(row.checks + 1, signal);
        row = await target.amend(row, { checks: row.checks + 1 });
      }
      mustCountCrash = false;
      const start = await answerBlame(target, row);
      const account = { runId: row.runId, place: row.id, signal };
      return await nextUndoStep(target, await withAccount(runtime, account, (own) => moveOn(target, start, own)));
    } finally {
      target.endTurn?.();
    }
  });
}

/** The first pauses are shorter than a timer of Temporal's can be. */
async function waitOutBackOff(target: Target, { dueAt }: ActionRow): Promise<void> {
  const ms = (dueAt?.getTime() ?? Infinity) - target.now.getTime();
  if (!dueAt || ms > limits.waitInPlaceMs) return;
  await sleep(ms);
  target.now = dueAt;
}

/** A callback of this row has blocked or ended a worker. None is called again until a person says so. */
async function answerBlame(target: Target, row: ActionRow): Promise<ActionRow> {
  const blame = blameAt(target.run, row.id);
  if (!blame) return row;
  return target.transaction(async (ledger) => {
    await dropBlame(ledger.tx, row.runId, row.id);
    if (row.afterDue) return amend(ledger.tx, row, { afterDue: false, holdsResource: false });
    const isStuck = !row.reviewId && ['approved', 'held', 'unknown'].includes(row.status);
    return isStuck ? giveUp(ledger, row, blame) : row;
  });
}

async function moveOn(target: Target, start: ActionRow, signal: AbortSignal): Promise<ActionRow> {
  noteParty(target.run);
  let row = start;
  // From here on, `executing` is a newer attempt that has taken over from this one.
  while (row.status !== 'executing' && needOf(row, target.now)?.do === 'act') {
    const moved = await move(target, row, signal);
    if (!moved) break;
    row = moved;
  }
  return row;
}

async function move(target: Target, row: ActionRow, signal: AbortSignal): Promise<ActionRow | undefined> {
  if (row.afterDue) return takeAfterSnapshot(target, row);
  const stopped = target.run.isInQuestion ? await heedRestore(target, row) : undefined;
  return stopped ?? (row.status === 'unknown' ? recover(target, row) : sendFirst(target, row, signal));
}

/** Undefined if the row may go on as usual. */
async function heedRestore(target: Target, row: ActionRow): Promise<ActionRow | undefined> {
  const mustWait = !(await mayMove(target.runtime, target.run));
  return target.transaction(async (ledger) => {
    if (mustWait) return amend(ledger.tx, row, { dueAt: after(ledger.tx.now, SURVEY_WAIT_MS) });
    const doubt = target.spec?.transactional ? undefined : await beforeSending(ledger, target.run, row);
    return doubt && apply(ledger, row, doubt);
  });
}

/** A late retry may find that the row has ended and its run has been erased. */
function unlessRemoved(error: unknown): undefined {
  if (!(error instanceof BelayError && error.code === 'not_found')) throw error;
}

/** Tells an undo's workflow whether to wait or stop. Ordinary writes need no answer, since their run reads the ledger. */
async function nextUndoStep({ now, runtime }: Target, row: ActionRow): Promise<Wait | Stop> {
  if (row.kind === 'write') return { do: 'stop' };
  const need = needOf(row, now);
  if (need?.do === 'act') return { do: 'wait', ms: 1000 };
  if (need?.do === 'pause' && need.until) return { do: 'wait', ms: need.until.getTime() - now.getTime() };
  await stopSweeping(runtime.db, row);
  return { do: 'stop' };
}

/** Nothing can have landed yet, so this is the time to hold and to recheck. Undefined if the row's plan is not ready. */
async function sendFirst(target: Target, approved: ActionRow, signal: AbortSignal): Promise<ActionRow | undefined> {
  if (approved.checks >= limits.recheckRounds) {
    const what = `Workers were lost ${approved.checks} times before it was sent.`;
    const error = failure('step_crashed', what, "Read the worker's log, mend the cause, then decide.");
    return target.transaction((ledger) => giveUp(ledger, approved, error));
  }
  const ms = target.spec?.holdMs;
  if (approved.kind === 'write' && ms && !approved.holdUntil) return target.apply(approved, { is: 'hold-begins', ms });

  const stored = approved.writeId ? await getAction(target.runtime.db, approved.writeId) : undefined;
  const write = stored?.afterDue ? await takeAfterSnapshot(target, stored) : stored;
  async function checkAndSend(): Promise<ActionRow | undefined> {
    const row = await takeResource(target, approved);
    if (needsResource(row)) return row;
    const recheck = write ? await recheckUndo(target, row, write, signal) : await recheckWrite(target, row, signal);
    await target.reach('rechecked');
    return attempt(target, row, recheck);
  }
  return withinShare(target, approved, signal, () => withinThrottle(target, approved, checkAndSend));
}

/** The write may have landed. Only a receipt, a look-up or a person can say. */
async function recover(target: Target, row: ActionRow): Promise<ActionRow | undefined> {
  const { terms, now: lookedAt } = target;
  const remedy = remedyFor(row, terms, lookedAt);
  if (remedy.do === 'ask') return target.apply(row, { is: 'cannot-tell', why: remedy.why });
  // With no recheck, which would see this very write in the state, and deny it.
  if (remedy.do === 'retry') return withinThrottle(target, row, () => attempt(target, row, unchecked(row)));
  const found = await target.lookUp(row, target.operation as Operation);
  await target.reach('looked-up');
  return target.transaction((ledger) =>
    apply(ledger, row, eventOfLookUp(row, terms, { found, lookedAt, now: ledger.tx.now })),
  );
}

function attempt(target: Target, row: ActionRow, recheck: Recheck): Promise<ActionRow | undefined> {
  if (target.spec?.transactional) return sendInTransaction(target, row, recheck);
  target.endTurn?.();
  return clearOfSuspects(() => send(target, row, recheck));
}

/** The wait for the action's throttle comes before anything else of an attempt, so it leaves nothing stale or in doubt. */
async function withinThrottle(
  target: Target,
  row: ActionRow,
  work: () => Promise<ActionRow | undefined>,
): Promise<ActionRow | undefined> {
  const { id, runId, strand, name } = row;
  const waiter = { throttle: throttleKey('tool', name), runId, strand, place: id, actionId: id };
  if (target.run.trial?.recorded) return work();
  const slot = await admit(target.runtime, waiter);
  if (slot.do === 'refuse') return target.transaction((ledger) => giveUp(ledger, row, slot.error));
  if (slot.do === 'pause') {
    return target.transaction(async ({ tx }) => amend(tx, row, { dueAt: (await dueAtOf(tx, waiter)) ?? null }));
  }

  let used = true;
  try {
    const moved = await work();
    used = moved !== undefined && moved.attempts > row.attempts;
    return moved;
  } finally {
    await slot.release({ used });
  }
}

function needsResource({ resource, records, holdsResource }: ActionRow): boolean {
  return !holdsResource && (resource !== null || records.length > 0);
}

/** The row keeps its resource until its outcome is known: a write in doubt may yet change the state. */
async function takeResource(target: Target, row: ActionRow): Promise<ActionRow> {
  if (!needsResource(row)) return row;
  // A snapshot can read any number of records, and Postgres has only so many locks. So names share 64 of them.
  const names = row.resource ? [row.resource] : row.records.map((name) => name.slice(0, 1));
  for (let poll = 1; ; poll++) {
    const changed = await target.transaction(async (ledger) => {
      await lockNames(ledger.tx, names);
      const holderId = await resourceHolder(ledger.tx, row);
      if (!holderId) return amend(ledger.tx, row, { holdsResource: true, waitsFor: null });
      return poll === RESOURCE_POLLS ? apply(ledger, row, { is: 'resource-taken', holderId }) : undefined;
    });
    if (changed) return changed;
    await sleep(poll * 10);
  }
}

/**
 * Records the state that a write left, by which an undo later tells whether someone else has changed it since.
 * It follows the receipt into the ledger, so that a crash here cannot put the write itself in doubt.
 */
async function takeAfterSnapshot(target: Target, write: ActionRow): Promise<ActionRow> {
  const { spec, now } = target;
  const state =
    spec &&
    isFresh(write, now) &&
    (await readSnapshot(target, { ...write, when: 'after' }, spec, await inputOf(spec, write)));
  const taken = state && state.ok ? { after: state.value.before, afterHash: fingerprint(state.value.before) } : {};
  return target.withRow(write.id, async ({ tx }, current) =>
    current.afterDue ? amend(tx, current, { ...taken, afterDue: false, holdsResource: false }) : current,
  );
}
