// The short form of `npm run bench:crash`: real workers, and a real SIGKILL at every point.
import { expect, inject, test } from 'vitest';
import { runBenchmark } from '../../bench/crash/benchmark.ts';
import { judge } from '../../bench/crash/judge.ts';
import { controlTrials, killsIn, trial } from '../../bench/crash/plan.ts';

const trials = [
  trial('keys', 'write', 'model-replied', 'reply-journalled', 'verdict-stored'),
  trial('keys', 'undo', 'in-flight-dropped', 'target-answered', 'outcome-stored'),
  trial('look-up', 'write', 'in-flight-lands'),
  trial('look-up', 'undo', 'attempt-stored', 'looked-up'),
  trial('neither', 'write', 'target-answered', 'doubt-stored'),
  trial('transactional', 'write', 'act-started', 'rechecked', 'target-answered'),
];

test('no kill repeats or loses a write, where plain Temporal pays twice', { timeout: 300_000 }, async () => {
  const plan = { trials, control: controlTrials(1), settle: [], lanes: trials.length };
  const { verdict, misses, gaps, total, targets } = judge(await runBenchmark({ ...inject('servers'), ...plan }));

  expect({ verdict, misses, gaps }).toEqual({ verdict: 'passed', misses: [], gaps: [] });
  expect(total).toMatchObject({ kills: killsIn(trials), duplicates: 0, lost: 0 });
  expect(targets.neither?.neededPerson).toBe(1);
  expect(targets.control?.duplicates).toBeGreaterThan(0);
});
