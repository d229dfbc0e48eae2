import { expect, test } from 'vitest';
import { backoffMsOf } from '../../chaos/drill/trace.ts';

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
  expect(backoffMsOf(trace)).toBe(seconds * 1000);
});
