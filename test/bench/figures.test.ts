import { expect, test } from 'vitest';
import { pairedRatio } from '../../bench/support/figures.ts';

test('a paired ratio ignores what slows both of a pair, and its interval widens with what does not', () => {
  expect(pairedRatio([30, 15, 60], [20, 10, 40])).toEqual({ ratio: 1.5, interval: [1.5, 1.5] });
  // The logs are 0, 1 and 2 times ln 2, so the margin is 4.303 ln 2 / √3.
  expect(pairedRatio([10, 20, 40], [10, 10, 10])).toEqual({ ratio: 2, interval: [0.36, 11.19] });
  expect(pairedRatio([3], [2])).toEqual({ ratio: 1.5 });
});
