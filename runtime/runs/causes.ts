// Says why a run is not moving, and what to do about it. Nothing here changes with the clock but whether a cause is
// listed, so a run that stands still reads the same each time.

import type { Cause } from '../../src/api/causes.ts';
import type { Reader } from '../../src/api/identity.ts';
import { assigneeIn, personIn } from '../../src/api/person.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { formatDuration } from '../../src/time/duration.ts';
import type { Queryable } from '../store/database/database.ts';
import { type OpenStrand, readStandstill, type Standstill } from '../store/runs/standstill.ts';

/** Undefined for a run that is at work, or has completed. */
export async function whyStill(
  db: Queryable,
  reader: Reader,
  run: Pick<RunRow, 'id' | 'error' | 'closedAt'>,
  ledger: ActionRow[],
): Promise<Cause[] | undefined> {
  if (run.error) return [{ code: run.error.code, message: run.error.message, fix: run.error.fix }];
  const standstill = run.closedAt ? undefined : await readStandstill(db, reader, run.id, ledger);
  const causes = standstill ? causesOf(standstill, ledger) : [];
  return causes.length > 0 ? causes : undefined;
}

export function causesOf(standstill: Standstill, ledger: ActionRow[]): Cause[] {
  const neglect = neglectOf(standstill);
  // Whatever else it waited for, nothing ends that wait until this is mended.
  if (neglect) return [neglect];
  const parked = standstill.strands.filter(({ state }) => state === 'parked');
  if (parked.length === 0) return [];
  const causes = [
    ...standstill.reviews.map(ofReview),
    ...ledger.filter((row) => isOpen(row) && !row.reviewId).flatMap((row) => ofWrite(row, standstill) ?? []),
    ...standstill.slots.map(ofSlot),
    ...parked.flatMap((strand) => ofStrand(strand, standstill.now) ?? []),
  ];
  // The items of a list tend to wait for the same thing.
  return [...new Map(causes.map((cause) => [cause.reviewId ?? cause.message, cause])).values()].slice(0, limits.causes);
}

const iso = (time: Date | null): string | undefined => time?.toISOString();

function neglectOf({ strands, now, untoldSince }: Standstill): Cause | undefined {
  const [main] = strands;
  const isOver = (ms: number, since: Date | null | undefined): boolean => !!since && +now - +since > ms;
  const dueAt = main?.state === 'ready' ? main.updatedAt : main?.state === 'parked' ? main.wakeAt : null;
  if (isOver(limits.pickUpMs, dueAt) && isOver(limits.pickUpMs, untoldSince)) {
    return {
      code: 'temporal_unreachable',
      message: 'It is ready to go on, but Temporal could not be told so.',
      fix: 'Check that Temporal is up, with "belay doctor". The run then goes on by itself.',
    };
  }
  if (isOver(limits.pickUpMs, dueAt)) {
    return {
      code: 'no_worker',
      message: 'It is ready to go on, but no worker has picked it up.',
      fix: 'Start a worker, or another if all are busy. "belay doctor" shows whether one is listening.',
    };
  }
  if (main?.state !== 'active' || !strands.every(({ updatedAt }) => isOver(limits.silenceMs, updatedAt)))
    return undefined;
  return {
    code: 'worker_silent',
    message: `A worker has picked it up, and has recorded no progress for over ${formatDuration(limits.silenceMs)}.`,
    fix: 'A slow call ends at its time-out. If the worker is gone, another takes over: check with "belay doctor" that there is one.',
  };
}

function ofReview({ id, role, title, deadline }: Standstill['reviews'][number]): Cause {
  const person = personIn(role);
  const waits = { code: 'review', reviewId: id, until: iso(deadline) };
  const who = assigneeIn(role) ?? `Someone with the role "${role}"`;
  return person === undefined
    ? { ...waits, message: `It waits for a decision: ${title}`, fix: `${who} has to decide.` }
    : { ...waits, message: `It waits for ${person} to answer: ${title}`, fix: 'Ask them for their answer.' };
}

function ofWrite(row: ActionRow, { holders, slots, now }: Standstill): Cause | undefined {
  const { title, status, waitsFor, dueAt, error } = row;
  if (waitsFor) {
    const holder = holders.find(({ id }) => id === waitsFor);
    // A business key is taken at the gate, and a resource only just before the write is sent.
    const [code, what] =
      status === 'proposed'
        ? ['key_taken', 'has the same business key']
        : ['resource_taken', 'is at work on the same record'];
    const state = holder ? ` That one is ${HOLDER_STATES[holder.status] ?? 'about to end'}.` : '';
    return {
      code,
      message: `"${title}" waits for another write, which ${row.kind === 'write' ? what : 'has to end first'}.${state}`,
      fix: 'It goes on once that write has ended. If that one is in review or in doubt, decide it.',
      ...{ until: iso(row.blockedUntil), actionId: holder?.id, runId: holder?.runId },
    };
  }
  if (!dueAt || dueAt <= now || slots.some(({ actionId }) => actionId === row.id)) return undefined;
  const until = iso(dueAt);
  if (status === 'held') {
    const fix = 'It is sent when the hold ends. Until then it can be withdrawn.';
    return { code: 'hold', message: `"${title}" is on hold.`, fix, until };
  }
  const state = status === 'unknown' ? 'may or may not have landed' : 'could not be sent yet';
  return {
    code: 'write_backoff',
    message: `"${title}" ${state}. ${error?.message ?? ''}`.trim(),
    fix: 'Belay tries again by itself, and asks a person if that settles nothing. Check the system that it goes to.',
    until,
  };
}

const HOLDER_STATES: Partial<Record<ActionRow['status'], string>> = {
  in_review: 'in review',
  approved: 'about to be sent',
  held: 'on hold',
  executing: 'being sent',
  unknown: 'in doubt: nobody knows yet whether it landed',
};

function ofSlot({ throttle, until }: Standstill['slots'][number]): Cause {
  const [, kind, name] = /^(\w+):(.*)$/s.exec(throttle) ?? [];
  return {
    code: 'throttle',
    message: `It waits in line for ${kind === 'model' ? 'the model ' : ''}"${name}", whose throttle has no room.`,
    fix: 'It goes on when its turn comes. If the line is always long, raise the throttle.',
    until: iso(until),
  };
}

function ofStrand({ waitingFor, wakeAt, breaker, failure, event }: OpenStrand, now: Date): Cause | undefined {
  const until = iso(wakeAt);
  if (breaker) {
    const fix = "Check the provider's status. One request probes it, and all runs go on once that is answered.";
    const message = `The circuit breaker of the model "${breaker}" is open, since request after request has failed.`;
    return { code: 'breaker_open', message, fix, until };
  }
  if (failure?.retryAt && new Date(failure.retryAt) > now) {
    const message = `It waits to ask the model "${failure.model}" again. ${failure.error.message}`;
    const fix =
      "It tries again by itself. If this is common, check the provider's limits, or give the agent a fallback.";
    return { code: 'model_backoff', message, fix, until: failure.retryAt };
  }
  if (waitingFor === 'event') {
    const fix = 'Send it with "belay events send". If it has not come by the deadline, the flow goes on without it.';
    return { code: 'event', message: `It waits for the event "${event}".`, fix, until };
  }
  if (waitingFor === 'sleep') {
    return { code: 'sleep', message: 'Its flow has put it to sleep.', fix: 'It wakes by itself.', until };
  }
  if (waitingFor !== 'message') return undefined;
  return { code: 'message', message: 'It waits for its user to write.', fix: 'Pass on their next message.', until };
}
