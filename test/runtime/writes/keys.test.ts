import { expect, test } from 'vitest';
import { Witness } from '../../../runtime/restore/testimony.ts';
import { Seal } from '../../../runtime/store/database/seals.ts';
import { asUuid, keyOf } from '../../../runtime/store/writes/keys.ts';
import { keysOf } from '../../../runtime/writes/recovery.ts';

const seal = new Seal('salt', undefined, 'default/belay');
const run = { runId: 'ticket-1', requestHash: 'request' };
const write = { kind: 'write', name: 'refund', input: { orderId: 'A1', amount: 20 }, writeId: null } as const;

test('the same write has the same key, in the form of a UUID, however its fields are ordered', () => {
  const key = keyOf(seal, run, write, 0);
  expect(key).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/);
  const again = { ...write, input: { amount: 20, orderId: 'A1' } };
  expect(keyOf(new Seal('salt', undefined, 'default/belay'), run, again, 0)).toBe(key);
});

test('writes that are meant to be different share no key', () => {
  const undo = { ...write, kind: 'undo', writeId: 'first' } as const;
  const keys = [
    keyOf(seal, run, write, 0),
    keyOf(seal, run, write, 1),
    keyOf(seal, run, { ...write, name: 'credit' }, 0),
    keyOf(seal, run, { ...write, input: { orderId: 'A1', amount: 21 } }, 0),
    keyOf(seal, { ...run, runId: 'ticket-2' }, write, 0),
    keyOf(seal, { ...run, requestHash: 'another request under that id' }, write, 0),
    keyOf(new Seal('another database', undefined, 'default/belay'), run, write, 0),
    keyOf(new Seal('salt', 'a secret', 'default/belay'), run, write, 0),
    keyOf(new Seal('salt', undefined, 'default/a copy'), run, write, 0),
    keyOf(seal, run, undo, 0),
    keyOf(seal, run, { ...undo, writeId: 'second' }, 0),
    keyOf(seal, run, { ...undo, kind: 'finalize' }, 0),
  ];
  expect(new Set(keys).size).toBe(keys.length);
});

test('a stored write keeps its id as its first key', () => {
  expect(keysOf({ id: 'stored', keyChanges: [2] })).toEqual(['stored', asUuid('stored/2')]);
});

test('an attempt at an activity knows whether the one before it has told all', () => {
  const attempt = (number: number, heartbeatDetails?: unknown) =>
    new Witness('ticket-1', { attempt: number, scheduledTimestampMs: 0, heartbeatDetails });
  const first = attempt(1);
  first.testimony.ended = true;
  expect(attempt(2, first.details({ isLast: true })).testimony).toEqual({ runId: 'ticket-1', ended: true });
  const cutOff = [attempt(2), attempt(2, first.details()), attempt(3, first.details({ isLast: true }))];
  const later = attempt(3, cutOff[0].details({ isLast: true }));
  expect([first, ...cutOff, later].map(({ testimony }) => 'gap' in testimony)).toEqual([false, true, true, true, true]);
});
