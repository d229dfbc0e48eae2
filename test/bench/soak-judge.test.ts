import { expect, test } from 'vitest';
import { judge } from '../../bench/soak/judge.ts';

const MINUTE = 60_000;
const intent = {
  job: 'j',
  action: 'keys',
  account: 'a',
  amount: 40,
  finalAmount: 40,
  answer: 'approve',
  wanted: 'yes',
};
const write = { account: 'a', kind: 'write', amount: 40 };
const undo = { ...write, kind: 'undo' };
const edited = { amount: 6000, answer: 'edit', isApproved: true };
const other = { intent: { ...intent, account: 'b' }, write: { ...write, account: 'b' } };

function memoryOf(mbAt: (minute: number) => number, minutes = 30) {
  const samples = Array.from({ length: minutes }, (_, at) => ({
    atMs: at * MINUTE,
    heapMb: mbAt(at),
    residentMb: 300,
  }));
  return { worker: samples };
}

function judged(meant: object, books: object[], rest = {}) {
  return judge({
    ...{ seed: 1, elapsedMs: 30 * MINUTE, faultsWanted: 2, faults: { killed: 2 }, jobs: {}, reviews: {} },
    ...{ intents: [{ ...intent, ...meant }, other.intent], books: [...books, other.write] },
    ...{ stuck: [], surprises: [], memory: memoryOf(() => 80), ...rest },
  });
}

test.each([
  ['a payment that is made once', {}, [write]],
  ['an edit that is paid as edited', edited, [write]],
  ['a rejection that is not paid', { wanted: 'no' }, []],
  ['a cancel that came in time', { wanted: 'maybe', isUndone: true }, []],
  ['a cancel that came late, and undid the payment', { wanted: 'maybe', isUndone: true }, [write, undo]],
])('a soak passes with %s', (_, meant, books) => {
  expect(judged(meant, books).passed).toBe(true);
});

test.each([
  ['duplicate', 'a payment is made twice', {}, [write, write]],
  ['duplicate', 'a cancelled run pays twice', { wanted: 'maybe' }, [write, write]],
  ['lost', 'a payment is not made', {}, []],
  ['rejected', 'a rejected payment is made', { wanted: 'no' }, [write]],
  ['unapproved', 'a payment does not wait for its review', { ...edited, isApproved: false }, [write]],
  ['unasked', 'the amount from before an edit is paid', edited, [{ ...write, amount: 6000 }]],
  ['unasked', 'an account is paid that nobody named', { account: 'c', wanted: 'no' }, [write]],
  ['duplicateUndo', 'a payment is undone twice', { isUndone: true }, [write, undo, undo]],
  ['lostUndo', 'an undo is not made', { isUndone: true }, [write]],
  ['unaskedUndo', 'a payment is undone unasked', {}, [write, undo]],
  ['unaskedUndo', 'what was never paid is undone', { wanted: 'maybe', isUndone: true }, [undo]],
])('it fails with "%s" if %s', (wrong, _, meant, books) => {
  const { passed, wrongs } = judged(meant, books);
  expect([passed, Object.entries(wrongs).filter(([, { length }]) => length > 0)]).toEqual([false, [[wrong, ['a']]]]);
});

test.each([
  ['a run is stuck', { stuck: ['Run j is open.'] }],
  ['a process has ended by itself', { surprises: ['worker-1 ended with exit code 1.'] }],
  ['too few faults have hit', { faults: { killed: 1 } }],
  ['nothing was asked for', { intents: [], books: [] }],
  ['memory grows by 1 MB a minute', { memory: memoryOf((minute) => 80 + minute) }],
  ['memory was hardly measured in the second half', { memory: memoryOf(() => 80, 18) }],
])('it fails if %s', (_, rest) => {
  expect(judged({}, [write], rest).passed).toBe(false);
});

test('memory that grows only in the first half is flat', () => {
  const { passed, memory } = judged({}, [write], { memory: memoryOf((minute) => 40 + 4 * Math.min(minute, 10)) });
  expect([passed, memory[0]]).toMatchObject([true, { meanMb: 80, mbPerMinute: 0, isFlat: true }]);
});
