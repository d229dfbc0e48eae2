// The flow interpreter: takes a strand from visit to visit, until it has to wait or has ended.

import { blameAt, withAccount } from '../../runtime/invoke/blame.ts';
import { takeTurn } from '../../runtime/invoke/suspects.ts';
import { needsFollowUp } from '../../runtime/releases/follow-ups.ts';
import { feedShadow, isShadow, type ShadowRun } from '../../runtime/releases/shadow.ts';
import { mayMove, SURVEY_WAIT_MS } from '../../runtime/restore/survey.ts';
import { announceIdle } from '../../runtime/runs/idle.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Conflict, untilCurrent } from '../../runtime/store/database/database.ts';
import { queueFollowUp } from '../../runtime/store/releases/follow-ups.ts';
import { wakeCaller } from '../../runtime/store/runs/outbox.ts';
import { closeRun } from '../../runtime/store/runs/runs.ts';
import { crashesOf, endStrand, parkStrand } from '../../runtime/store/runs/strands.ts';
import { publish } from '../../runtime/store/webhooks/events.ts';
import { dropBlame } from '../../runtime/store/workers/leases.ts';
import { getAction } from '../../runtime/store/writes/ledger.ts';
import { act } from '../../runtime/writes/act.ts';
import { expireOverdue } from '../../runtime/writes/decide.ts';
import { noteParty } from '../../src/callbacks/callback.ts';
import { failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { Next, Thought } from '../../src/protocol/activities.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import { type Ending, entry } from '../../src/record/entries.ts';
import { isOutside } from '../../src/record/outside.ts';
import { after } from '../../src/time/duration.ts';
import { besideEscalation } from './branches.ts';
import { handOver } from './hand-over.ts';
import { announceWrite } from './outside-call.ts';
import { passReviewSites } from './review-sites.ts';
import { escalate, followEscalation, hasOpenEscalation, reviewsIn } from './reviews.ts';
import { type Attempt, ask, end, type Halt, type Move, nextOpening, Strand } from './strand.ts';
import { workOnVisit } from './visit.ts';
import { watchForCancel } from './watch.ts';
import { unwind } from './writes.ts';

/** Works on one strand, step after step, until a wait, the end, or a write that it must hand over is next. */
export async function think(runtime: Runtime, ref: Thought, attempt: Attempt): Promise<Next> {
  const { writeQueue, draining } = attempt;
  let epoch: number | undefined;
  async function claimAndWork(): Promise<Next | undefined> {
    const isFirst = epoch === undefined;
    const isRetry = attempt.isRetry && isFirst;
    const endTurn = isRetry ? await takeTurn((await crashesOf(runtime.db, ref)) + 1, attempt.signal) : undefined;
    const watch = watchForCancel(runtime, ref.runId, attempt.signal);
    try {
      const { runId, strand: place, withoutLane } = ref;
      return await withAccount(runtime, { runId, place, signal: watch.signal }, async (signal) => {
        const strand = await Strand.claim(runtime, ref, { isRetry, epoch, draining, withoutLane, signal });
        if (!strand) return { do: isFirst ? 'stop' : 'again' };
        epoch = strand.claim.epoch;
        noteParty(strand.run);
        return work(strand);
      });
    } finally {
      watch.stop();
      endTurn?.();
    }
  }

  for (;;) {
    const next = await untilCurrent(claimAndWork);
    if (!next) continue;
    if (next.do === 'wait' || next.do === 'stop') announceIdle(runtime, ref);
    if (next.do !== 'act') return next;
    if (writeQueue || draining?.aborted) return { ...next, queue: writeQueue };
    // After a crash the write gets an activity of its own, whose retries count the crashes against that write. One that
    // was in flight has its attempts counted, and does not wait for a workflow that Temporal would first offer to the dead.
    if (attempt.isRetry && (await getAction(runtime.db, next.actionId)).status !== 'executing') return next;
    // The ledger fences the write, so a trip through Temporal would add cost and no safety.
    const watch = watchForCancel(runtime, ref.runId, attempt.signal);
    await act(runtime, next.actionId, { isRetry: false, signal: watch.signal }).finally(() => watch.stop());
    attempt.signal.throwIfAborted();
  }
}

/** Undefined if news came while it was at work, so that it must look again instead of waiting. */
async function work(strand: Strand): Promise<Next | undefined> {
  const { runtime } = strand;
  if (!(await mayMove(runtime, strand.run)))
    return park(strand, { do: 'pause', until: after(strand.now, SURVEY_WAIT_MS) });
  if (reviewsIn(strand.entries).some(({ closed, deadline }) => !closed && deadline && deadline <= strand.now)) {
    await strand.transaction((tx) => expireOverdue({ ...runtime, tx }));
    throw new Conflict();
  }
  const halt = await advance(strand).catch(async (error: unknown) => {
    // Reads that have been paid for are kept.
    if (error instanceof Conflict && strand.hasUnsaved) await strand.save();
    throw error;
  });
  if (halt && halt.do !== 'stop' && strand.hasUnsaved) await strand.save();
  return halt?.do === 'pause' ? park(strand, halt) : halt;
}

async function park(strand: Strand, halt: Pause): Promise<Next | undefined> {
  await passReviewSites(strand);
  if (!(await parkStrand(strand.runtime.db, strand.claim, halt))) return undefined;
  const ms = halt.until && Math.max(1, halt.until.getTime() - strand.now.getTime());
  return { do: 'wait', ms, waitingFor: halt.waitingFor, forLane: halt.waitingFor === 'lane' || undefined };
}

/** Undefined if the strand was about to end when news came. */
export async function advance(strand: Strand): Promise<Halt | undefined> {
  for (;;) {
    let move = await nextMove(strand);
    if (move.do === 'output') {
      const { output, durationMs } = move;
      const known = strand.here('output').some(({ data }) => data.resolvedBy === output.resolvedBy);
      if (!known) strand.record(strand.place(), 'output', { ...output, durationMs }, output.resolvedBy);
      move = await handOver(strand, output);
    }
    switch (move.do) {
      case 'go':
        strand.record({ ...strand.place(), visit: strand.opening.visit + 1 }, 'message', nextOpening(strand, move));
        if (strand.draining?.aborted) return { do: 'again' };
        break;
      case 'ask':
        return strand.run.shadowOf
          ? close(strand, { status: 'rejected', error: move.doubt })
          : besideEscalation(strand, await escalate(strand, move.doubt));
      case 'pause':
        return move.waitingFor === 'message' && isShadow(strand.run) ? answerShadow(strand, strand.run) : move;
      case 'end':
        return close(strand, move.ending);
      case 'output':
        throw new Error('A hand-over cannot produce an output.');
      default:
        return move;
    }
  }
}

async function nextMove(strand: Strand): Promise<Move> {
  const { cancel } = strand.run;
  if (cancel) {
    // The main strand winds down for all.
    if (!strand.isMain) return { do: 'stop' };
    const error = failure('cancelled', `${cancel.by} cancelled the run.`);
    const unwound = await unwind(strand, {
      covers: () => true,
      error,
      undoBy: cancel.undo ? cancel.by : undefined,
      leavesDoubt: true,
    });
    return 'do' in unwound ? unwound : end('cancelled', error);
  }
  const blame = blameAt(strand.run, strand.row.name);
  if (blame) await dropBlame(strand.runtime.db, strand.run.id, strand.row.name);
  if (blame && !hasOpenEscalation(strand)) return ask(blame);
  const { crashes } = strand.row;
  if (crashes >= limits.crashesPerStep && !hasOpenEscalation(strand)) {
    return ask(
      failure('step_crashed', `Work on "${strand.opening.data.message.to}" broke off ${crashes} times in a row.`),
    );
  }
  const move = await followEscalation(strand);
  if (move?.do === 'pause' && hasOpenEscalation(strand)) return besideEscalation(strand, move);
  return move ?? workOnVisit(strand);
}

/** Nobody writes to a shadow run, so it ends where the live conversation has no more to say. */
async function answerShadow(strand: Strand, run: ShadowRun): Promise<Halt | undefined> {
  if (await strand.transaction((tx) => feedShadow(tx, run))) return undefined;
  const output = strand.here('reply').at(-1)?.data.message.payload ?? null;
  return close(strand, { status: 'completed', output });
}

/** Under the run's lock, so that a message, a cancel or a decision is either seen first or refused afterwards. */
function close(strand: Strand, ending: Ending): Promise<Halt | undefined> {
  return strand.transaction(async (tx, { hasNews }) => {
    if (hasNews) return undefined;
    // After a retry, a strand can end at the same place again.
    const earlierEnds = strand.here('end').length;
    await endStrand(tx, strand.claim, entry(strand.place(), 'end', ending, earlierEnds || undefined));
    if (!strand.isMain) return { do: 'stop' };
    await closeRun(tx, ending);
    if (strand.run.caller) await wakeCaller(tx, tx.runId, strand.run.caller);
    if (needsFollowUp(strand.runtime.catalog, strand.run)) await queueFollowUp(tx, tx.runId);
    const type = `run.${ending.status}` as const;
    if (strand.runtime.webhooks.some(({ events }) => events.includes(type)))
      await publish(tx, type, { runId: tx.runId });
    if (isOutside(strand.run)) await announceWrite(strand.runtime, tx);
    return { do: 'stop', status: ending.status };
  });
}
