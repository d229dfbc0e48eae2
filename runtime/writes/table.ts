// The life of a write. This is the only code that chooses a status. It is pure, so `test/runtime/writes/model.test.ts` can
// try it against any order of events, and the diagram in `docs/architecture.md` is drawn from it.

import type { ActionStatus } from '../../src/api/resources.ts';
import { failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import {
  type ActionRow,
  type ActionState,
  EDIT_REFUSED,
  isInDoubt,
  isOpen,
  stands,
} from '../../src/record/action-row.ts';
import { after, formatDuration } from '../../src/time/duration.ts';
import type { Effect, EventName, Failed, Landed, Situation, WriteEvent } from './events.ts';
import { attemptEnd, isFresh, remedyFor, retryAt, spendsKey } from './recovery.ts';

type Case<Name extends EventName = EventName> = Situation & { row: ActionRow; event: WriteEvent<Name> };
type Change = Partial<Omit<ActionState, 'status'>>;

export interface Clause<Name extends EventName = EventName> {
  from: readonly ActionStatus[] | 'any';
  when?(this: void, c: Case<Name>): unknown;
  /** Without it the row keeps its status and its wait, and nothing is journalled. */
  to?: ActionStatus;
  set?(this: void, c: Case<Name>): Change;
  effects?(this: void, c: Case<Name>): Effect[];
}

export type Table = { [Name in EventName]: Clause<Name>[] };

/** The gate judges a write when it is proposed, and again just before it is sent. */
const AT_GATE = ['proposed', 'approved', 'held'] as const;
const READY = ['approved', 'held'] as const;
const UNSENT = [...AT_GATE, 'in_review'] as const;

/** For each event, the first clause that fits is taken. If none fits, the event cannot happen. */
// biome-ignore format: one clause to a line
export const TABLE: Table = {
  passed: [
    { from: ['proposed'], to: 'approved', set: ({ event }) => event.judged },
    { from: READY, set: ({ event }) => event.judged },
  ],
  'needs-review': [
    { from: AT_GATE, to: 'in_review', set: ({ event: e }) => ({ ...e.judged, reviewId: e.reviewId, dueAt: e.deadline }) },
  ],
  denied: [{ from: AT_GATE, to: 'denied', set: given }],
  'edit-refused': [
    { from: ['proposed'], to: 'proposed', set: ({ row, event: { input, title, deniedOn, demand } }) => ({ input, title, deniedOn, cleared: [], demands: [...row.demands, demand] }) },
  ],
  repeats: [{ from: AT_GATE, to: 'duplicate', set: given }],
  'key-taken': [
    { from: AT_GATE, when: hasWaitedTooLong, to: 'denied', set: waitedTooLong },
    { from: AT_GATE, to: 'proposed', set: (c) => ({ input: c.event.input, title: c.event.title, ...behindHolder(c) }) },
  ],
  'resource-taken': [
    { from: READY, when: hasWaitedTooLong, to: 'denied', set: waitedTooLong },
    { from: READY, set: behindHolder },
  ],
  simulated: [{ from: ['approved'], to: 'applied', set: ({ event, now }) => ({ result: event.result, appliedAt: now }) }],

  approved: [
    { from: ['in_review'], when: hasUnread, to: 'cancelled', set: interrupt },
    { from: ['in_review'], to: 'approved', set: given },
  ],
  edited: [{ from: ['in_review'], to: 'proposed', set: (c) => ({ ...given(c), demands: c.row.demands.filter(({ code }) => code !== EDIT_REFUSED) }) }],
  'earlier-step-edited': [
    { from: UNSENT, to: 'proposed', set: ({ row, event }) => ({ cleared: [], demands: [...row.demands, event.demand] }) },
  ],
  rejected: [{ from: ['in_review'], to: 'rejected', set: given }],
  expired: [{ from: ['in_review'], to: 'expired', set: given }],
  cancelled: [{ from: UNSENT, to: 'cancelled', set: given }],
  interrupted: [{ from: UNSENT, to: 'cancelled', set: interrupt }],
  'undo-requested': [
    { from: ['proposed'], to: 'approved', set: given, effects: ({ event }) => (event.waitsFor ? [] : [{ do: 'wake' }]) },
  ],

  'hold-begins': [{ from: ['approved'], to: 'held', set: hold }],
  send: [
    { from: READY, when: hasUnread, to: 'cancelled', set: interrupt },
    { from: READY, when: (c) => !isCalledOff(c), to: 'executing', set: nextAttempt },
    { from: ['unknown'], when: (c) => remedyOf(c).do === 'retry', to: 'executing', set: nextAttempt },
    { from: ['unknown'], effects: askWhyNotSent },
  ],
  answered: [
    { from: ['executing'], when: (c) => isLatest(c) && hasReceipt(c), to: 'applied', set: (c) => landed(c, receiptIn(c)) },
    { from: ['executing'], when: (c) => isLatest(c) && isSureRefusal(c), to: 'refused', set: (c) => ({ error: failureIn(c).error }) },
    { from: ['executing'], when: isLatest, to: 'unknown', set: (c) => inDoubt(c, doubtOf(c)) },
    // The attempt had been given up. Its receipt counts, unless a later attempt has taken its place.
    { from: [...UNSENT, 'unknown'], when: isLateReceipt, to: 'applied', set: (c) => landed(c, receiptIn(c)), effects: (c) => [...auditIfRuledOut(c), { do: 'wake' }] },
    { from: 'any', effects: auditIfRuledOut },
  ],
  'rolled-back': [
    { from: READY, when: isLastRollback, to: 'refused', set: rolledBack },
    { from: READY, to: 'approved', set: (c) => ({ ...rolledBack(c), dueAt: retryAt(c.row.attempts + 1, c.now) }) },
    // A deploy has made it transactional. That says nothing of the attempt that was in doubt.
    { from: ['unknown'], effects: ({ event }) => [{ do: 'ask-outcome', why: `It could not be sent again. ${event.outcome.error.message}` }] },
  ],
  'worker-lost': [{ from: ['executing'], to: 'unknown', set: (c) => inDoubt(c, lostWorker(c)) }],
  stuck: [
    { from: READY, when: ({ row }) => row.writeId, to: 'refused', set: ({ event }) => ({ error: event.error }) },
    // It is not denied, which would drop a write that has been approved.
    { from: READY, to: 'proposed', set: backToPerson },
    { from: ['unknown'], effects: ({ event }) => [{ do: 'ask-outcome', why: `It could not be sent again. ${event.error.message}` }] },
  ],
  'attempt-lost': [
    { from: [...UNSENT, 'executing', 'unknown'], to: 'unknown', set: ({ event }) => ({ ...event.judged, checks: 0, refusal: null, ...event.attempt }), effects: ({ event }) => [event.ask ? { do: 'ask-outcome', why: event.ask } : { do: 'wake' }] },
  ],

  found: [{ from: ['unknown'], to: 'applied', set: (c) => landed(c, c.event) }],
  'ruled-out': [
    { from: ['unknown'], when: ({ row }) => row.refusal, to: 'refused', set: ({ row }) => ({ ruledOut: row.attempts, error: row.refusal }) },
    { from: ['unknown'], when: isCalledOff, to: 'cancelled', set: ({ row }) => ({ ruledOut: row.attempts, error: NOT_LANDED }) },
    { from: ['unknown'], to: 'approved', set: ({ row, event }) => ({ ruledOut: row.attempts, checks: 0, dueAt: event.dueAt ?? null, beforeIsLost: false }) },
  ],
  'look-again': [{ from: ['unknown'], set: given }],
  'cannot-tell': [{ from: ['unknown'], effects: ({ event }) => [{ do: 'ask-outcome', why: event.why }] }],

  undone: [{ from: ['applied', 'undo_failed'], to: 'undone', set: () => ({ afterDue: false }) }],
  'undo-refused': [{ from: ['applied'], to: 'undo_failed', set: given }, { from: ['undo_failed'], set: given }],
};

export interface Transition {
  change: Partial<ActionState>;
  effects: Effect[];
}

/** What an event makes of a row. Undefined if it cannot happen to a row in this state. */
export function transition(
  row: ActionRow,
  event: WriteEvent,
  situation: Situation,
  table: Table = TABLE,
): Transition | undefined {
  const c = { ...situation, row, event };
  const clause = (table[event.is] as Clause[]).find(
    ({ from, when }) => (from === 'any' || from.includes(row.status)) && (!when || when(c)),
  );
  if (!clause) return undefined;
  const [set, effects] = [clause.set?.(c) ?? {}, clause.effects?.(c) ?? []];
  if (!clause.to) return { change: set, effects };

  // A move ends whatever the row waited for. It keeps its resource only while the state may still change unseen.
  const holdsResource = row.holdsResource && (isInDoubt({ status: clause.to }) || set.afterDue === true);
  const change = { reviewId: null, waitsFor: null, dueAt: null, error: null, holdsResource, ...set, status: clause.to };
  return { change, effects: [...effectsOfMove(c, { ...row, ...change }), ...effects] };
}

/** What follows from entering a status, whichever event led there. */
function effectsOfMove({ row, event, run }: Case, moved: ActionRow): Effect[] {
  const { status, reserves, writeId, error } = moved;
  const isApplied = status === 'applied';
  const isWithdrawn = status === 'proposed' || !(isOpen(moved) || stands(moved));
  const details = 'details' in event ? event.details : undefined;
  const effects: (Effect | false)[] = [
    row.reviewId !== null && { do: 'supersede-review' },
    reserves && isApplied && { do: 'confirm-reservations' },
    reserves && isWithdrawn && { do: 'free-reservations' },
    (isWithdrawn || stands(moved)) && { do: 'release-waiters' },
    isApplied && moved.keyChanges.length > 0 && { do: 'audit-keys' },
    isApplied && { do: writeId ? 'finish-undo' : 'audit-sample' },
    // A cancelled run has closed without waiting for this answer, but its request to undo still stands.
    isApplied && !writeId && run.wantsUndo && run.isClosed && { do: 'undo' },
    status === 'refused' && writeId !== null && error !== null && { do: 'fail-undo', error, details },
  ];
  return effects.filter((effect) => effect !== false);
}

const NOT_LANDED = failure('cancelled', 'It had not landed, and its run was cancelled.');

/** The event's own fields. */
function given<Name extends EventName>({ event }: Case<Name>): Change {
  const { is: _is, note: _note, ...fields } = event as WriteEvent;
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** The user's last word counts, and it may be "stop". */
export function hasUnread({ row, run }: { row: ActionRow; run: { messages: number } }): boolean {
  return row.kind === 'write' && run.messages > row.messagesRead;
}

function interrupt(c: Case): Change {
  const fix = "Read the user's message, and ask for the write again if it is still wanted.";
  return { ...given(c), error: failure('message_unread', 'The user wrote before it was sent.', fix) };
}

/** An undo goes on whatever becomes of its run. */
function isCalledOff({ row, run }: Case): boolean {
  return row.kind === 'write' && (run.isCancelled || run.isClosed);
}

type Blocked = Case<'key-taken' | 'resource-taken'>;

/** An undo has no run to hold up, and giving it up would only lose the request. */
function behindHolder({ row, event, now }: Blocked): Change {
  const blockedUntil = row.kind === 'write' ? (row.blockedUntil ?? after(now, limits.blockedMs)) : null;
  return { waitsFor: event.holderId, blockedUntil };
}

function hasWaitedTooLong({ row, now }: Blocked): boolean {
  return row.blockedUntil !== null && row.blockedUntil <= now;
}

function waitedTooLong({ event }: Blocked): Change {
  const message = `It waited ${formatDuration(limits.blockedMs)} for the write ${event.holderId}.`;
  return { error: failure('write_blocked', message) };
}

function hold({ event, now }: Case<'hold-begins'>): Change {
  return { holdUntil: after(now, event.ms), dueAt: after(now, event.ms) };
}

function nextAttempt({ row, terms, now }: Case): Change {
  // An attempt in doubt is repeated with its key, whatever it answered.
  const takesNewKey = row.keyIsSpent && row.ruledOut === row.attempts;
  return {
    attempts: row.attempts + 1,
    checks: 0,
    keyIsSpent: false,
    keyChanges: takesNewKey ? [...row.keyChanges, row.attempts] : row.keyChanges,
    firstAttemptAt: takesNewKey ? now : (row.firstAttemptAt ?? now),
    attemptEndsAt: attemptEnd(terms, now),
  };
}

function remedyOf({ row, terms, now }: Case): ReturnType<typeof remedyFor> {
  return remedyFor(row, terms, now);
}

function askWhyNotSent(c: Case): Effect[] {
  const remedy = remedyOf(c);
  return remedy.do === 'ask' ? [{ do: 'ask-outcome', why: remedy.why }] : [];
}

type Answered = Case<'answered'>;

function isLatest({ row, event }: Answered): boolean {
  return event.attempt === row.attempts;
}

function hasReceipt({ event }: Answered): boolean {
  return event.outcome.status === 'applied';
}

function receiptIn({ event: { outcome } }: Answered): Landed {
  return 'result' in outcome ? outcome : { result: null };
}

function failureIn({ event }: Answered): Failed {
  return event.outcome as Failed;
}

/** After an attempt in doubt, a refusal may be the target's way of saying that it has the write already. */
function isSureRefusal({ row, event }: Answered): boolean {
  return event.outcome.status === 'refused' && row.attempts === 1;
}

function isLateReceipt(c: Answered): boolean {
  const wasReplaced = c.event.attempt <= c.row.ruledOut && c.event.attempt < c.row.attempts;
  return hasReceipt(c) && !wasReplaced;
}

function auditIfRuledOut(c: Answered): Effect[] {
  const { attempt } = c.event;
  return hasReceipt(c) && attempt <= c.row.ruledOut
    ? [{ do: 'audit-late-receipt', attempt, result: receiptIn(c).result }]
    : [];
}

function landed({ row, event, terms, run, now }: Case, { result, exactResult }: Landed): Change {
  if (row.writeId) return { result, appliedAt: now };
  const undoUntil = terms.undoWindowMs === undefined ? null : after(now, terms.undoWindowMs);
  // The state that it left is read by the worker that is at hand, if there is one.
  const hasWorker = !event.note?.by && !run.isClosed;
  const afterDue = undoUntil !== null && terms.hasSnapshot && hasWorker && isFresh(row, now);
  return { result, exactResult, appliedAt: now, undoUntil, afterDue, onExpire: terms.hasFinalize ? 'due' : null };
}

function doubtOf(c: Answered): Change {
  const { status, error, saved = 'no' } = failureIn(c);
  const keyIsSpent = status === 'unknown' && spendsKey(c.row, saved);
  return { error, refusal: status === 'refused' ? error : null, keyIsSpent, attemptEndsAt: c.now };
}

function lostWorker({ row }: Case): Change {
  return { error: failure('outcome_unknown', `The worker was lost during attempt ${row.attempts}.`), refusal: null };
}

function inDoubt({ row, terms, now }: Case, doubt: Change): Change {
  const willRetry = remedyFor({ ...row, ...doubt }, terms, now).do === 'retry';
  return { ...doubt, dueAt: willRetry ? retryAt(row.attempts, now) : null };
}

function rolledBack({ row, event }: Case<'rolled-back'>): Change {
  return { attempts: row.attempts + 1, ruledOut: row.attempts + 1, error: event.outcome.error };
}

function isLastRollback({ row, event: { outcome }, terms }: Case<'rolled-back'>): boolean {
  return outcome.status === 'refused' || outcome.error.class === 'configuration' || row.attempts + 1 >= terms.attempts;
}

function backToPerson({ row, event }: Case<'stuck'>): Change {
  const { code, message, fix } = event.error;
  const others = row.demands.filter((demand) => demand.code !== code);
  // An earlier approval by that role would meet the demand unseen, and this would go on for ever.
  return { checks: 0, cleared: [], demands: [...others, { by: event.role, code, message, fix }] };
}
