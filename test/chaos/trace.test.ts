import { expect, test } from 'vitest';
import { dueWaitsMsOf } from '../../chaos/drill/trace.ts';

const second = (number) => number && new Date(number * 1000).toISOString();

test.each([
  [
    'one after another add up',
    [
      [1, 3],
      [4, 9],
    ],
    7,
  ],
  [
    'side by side count once',
    [
      [2, 61],
      [1, 61],
      [5, 6],
    ],
    60,
  ],
  ['that were not asked for count for nothing', [[1, undefined]], 0],
])('waits for a model %s', (_, waits, seconds) => {
  const trace = waits.map(([at, until]) => ({
    kind: 'model-failure',
    at: second(at),
    data: { retryAt: second(until) },
  }));
  expect(dueWaitsMsOf(trace, 0)).toBe(seconds * 1000);
});

test.each([
  ['that is still under way counts to its end', [], 60],
  ['ends when that write is found', [['refund', 5]], 4],
  ['does not end with another write', [['email', 5]], 60],
  ['is no longer for a look-up that came late', [['refund', 90]], 60],
])('a wait for a write to settle %s', (_, later, seconds) => {
  const move = (id, at, settlesAt) => ({ kind: 'action', at: second(at), data: { id, settlesAt: second(settlesAt) } });
  expect(dueWaitsMsOf([move('refund', 1, 61), ...later.map(([id, at]) => move(id, at))], 60_000)).toBe(seconds * 1000);
});
