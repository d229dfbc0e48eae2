import { expect, test } from 'vitest';
import { evidenceOfHarm } from '../../../policies/statistics/canary.ts';
import { verdictOn } from '../../../policies/statistics/release.ts';

const NOTHING = { flow: 'desk', version: 'v2', shadow: 0, canary: 0, figures: [], shadowRuns: [], monitors: [] };

const shadows = (same: number, kind?: string, runs = 1) => ({
  shadow: 1,
  shadowRuns: [{ kinds: [], runs: same }, ...(kind ? [{ kinds: [kind], runs }] : [])],
});

/** An even split, as [failures, subjects] on each side. */
function canary([count, of]: number[], [usual, ofStable] = [0, of], finished = of) {
  const evidence = evidenceOfHarm([{ share: 0.5, candidate: count, stable: usual }]);
  const figure = {
    metric: 'failures',
    candidate: { count, of, finished },
    stable: { count: usual, of: ofStable },
    evidence,
  };
  return { canary: 0.5, figures: [figure] };
}

const monitor = (variant: string, counts: object) => ({
  ...{ monitor: 'claims', flow: 'desk', variant, checked: 100, hits: 0, errors: 0, ...counts },
});

test.each([
  ['unproven', 'no share', {}, 'It gets no runs'],
  ['unproven', 'no shadow run yet', shadows(0), 'Only 0 shadow runs'],
  ['unproven', '58 shadow runs that agree', shadows(58), 'It takes 59'],
  ['safe', '59 shadow runs that agree', shadows(59), 'none of its writes was real'],
  ['safe', 'other wording', shadows(0, 'wording', 80), 'The wording differed in 80'],
  ['doubtful', 'one other write in a thousand', shadows(999, 'changed_write'), 'In 1 of 1000 shadow runs'],
  ['doubtful', 'one flagged shadow run', shadows(999, 'monitor_hit'), 'A monitor flagged 1 of 1000'],
  ['doubtful', 'another ending in a tenth', shadows(90, 'ending', 10), 'In 10 of 100'],
  ['unproven', 'another ending in 3 of 100', shadows(97, 'ending', 3), 'In 3 of 100'],
  ['safe', 'another ending in 3 of 1,000', shadows(997, 'ending', 3), 'In 3 of 1000'],
  ['unproven', 'a canary that has not been counted', { canary: 0.1 }, 'finished with 0 subjects'],
  [
    'unproven',
    'many shadow runs and a small canary',
    { ...shadows(500), ...canary([0, 3]) },
    'finished with 3 subjects',
  ],
  ['unproven', 'a canary whose runs are still open', canary([0, 500], [0, 500], 10), 'finished with 10 subjects'],
  ['safe', 'a clean canary', canary([0, 59]), 'Over 59 subjects'],
  ['safe', 'a clean canary and no stable run', canary([0, 59], [0, 0]), 'Over 59 subjects'],
  ['unproven', 'a fifth failing on both sides of 100', canary([20, 100], [20, 100]), 'cannot yet rule out'],
  ['safe', 'a fifth failing on both sides of 1,000', canary([200, 1000], [200, 1000]), 'at most 5 in 100 worse'],
  ['doubtful', 'a canary that leans to worse', canary([6, 100]), 'failures: 6 of 100 subjects on the candidate'],
  [
    'doubtful',
    'a monitor that flags only it',
    { ...canary([0, 100]), monitors: [monitor('v2', { hits: 1 })] },
    '"claims" flagged 1',
  ],
  ['safe', "another version's hits", { ...canary([0, 100]), monitors: [monitor('v1', { hits: 9 })] }, 'Over 100'],
  [
    'unproven',
    'a monitor that is broken',
    { ...canary([0, 100]), monitors: [monitor('v2', { errors: 100 })] },
    'could not check 100',
  ],
  ['rolled_back', 'a rollback', { ...canary([0, 100]), rolledBack: { reason: 'ops rolled it back.' } }, 'ops rolled'],
])('a candidate is %s with %s', (status, _, evidence, reason) => {
  expect(verdictOn({ ...NOTHING, ...evidence })).toEqual({ status, reason: expect.stringContaining(reason) });
});
