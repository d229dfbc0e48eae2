import { describe, expect, test } from 'vitest';
import { rulesOut, upperBound } from '../../../policies/statistics/binomial.ts';
import { calibrate, evenSample, THRESHOLDS } from '../../../policies/statistics/calibration.ts';

function seeded(seed: number) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), seed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

const STATED = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.96, 0.97, 0.98, 0.99];
const target = { maxError: 0.05, confidenceLevel: 0.95 };

const surestIsWorst = (stated: number) => (stated > 0.95 ? 0.2 : 0.005);

/** Stand-ins for a model. Each states every value of STATED equally often, and is wrong with the chance `error`. */
const WORLDS = {
  // It is wrong twice as often as it says.
  overconfident: { error: (stated) => 2 * (1 - stated), gate: 0.8, audit: 0.5, items: 4000 },
  // Every threshold is just short of good enough, so each is one more chance to be lucky.
  borderline: { error: () => 0.052, gate: 0.8, audit: 1, items: 2000 },
  // It is at its worst when it is surest, and that is where labels are scarce.
  surestIsWorst: { error: surestIsWorst, gate: 0.96, audit: 0.05, items: 2000 },
  idleAuditors: { error: surestIsWorst, gate: 0.96, audit: 1, answered: 0.05, items: 2000 },
};

function observe({ error, gate, audit, items, answered = 1 }, random) {
  return Array.from({ length: items }, () => {
    const confidence = STATED[Math.floor(random() * STATED.length)];
    const held = confidence < gate;
    const reviewed = held || random() < audit;
    const truth = random() < error(confidence) ? 'wrong' : 'right';
    const label = reviewed && (held || random() < answered) ? truth : null;
    return { confidence, held, auditRate: audit, reviewed, label, draw: random() };
  });
}

/** The lowest threshold whose labels satisfy `accepts`, with no thinning. */
const lowestWhere = (accepts) => (items) =>
  THRESHOLDS.find((threshold) => {
    const labels = items.filter(({ label, confidence }) => label && confidence >= threshold);
    return labels.length > 0 && accepts(labels.filter(({ label }) => label === 'wrong').length, labels.length);
  });

const METHODS = {
  calibrate: (items) => calibrate(items, target).chosen?.threshold,
  observedRate: lowestWhere((wrong, labels) => wrong / labels <= target.maxError),
  uncorrected: lowestWhere((wrong, labels) => rulesOut(wrong, labels, 0.05)(target.maxError)),
  unthinned: lowestWhere((wrong, labels) => rulesOut(wrong, labels, 0.05 / THRESHOLDS.length)(target.maxError)),
};

const SIMULATIONS = 400;

function simulate(world, naive: keyof typeof METHODS) {
  const random = seeded(1);
  const trueError = (threshold: number) => {
    const passing = STATED.filter((stated) => stated >= threshold);
    return passing.reduce((sum, stated) => sum + world.error(stated), 0) / passing.length;
  };
  const counts = { chosen: 0, exceeded: 0, naiveExceeded: 0 };
  for (let round = 0; round < SIMULATIONS; round++) {
    const items = observe(world, random);
    const [ours, theirs] = [METHODS.calibrate(items), METHODS[naive](items)];
    if (ours !== undefined) counts.chosen++;
    if (ours !== undefined && trueError(ours) > target.maxError) counts.exceeded++;
    if (theirs !== undefined && trueError(theirs) > target.maxError) counts.naiveExceeded++;
  }
  return counts;
}

describe('the true error at the chosen threshold exceeds the limit in at most 5% of simulations', () => {
  // The last two columns are the counts that docs/benchmarks/guards.md quotes.
  test.each([
    ['overconfident', 'observedRate', 0, 219],
    ['borderline', 'uncorrected', 2, 47],
    ['surestIsWorst', 'unthinned', 0, 400],
    ['idleAuditors', 'unthinned', 0, 400],
  ] as const)('in the world %s, where the method %s fails', (world, naive, ...quoted) => {
    const { exceeded, naiveExceeded } = simulate(WORLDS[world], naive);
    expect(exceeded / SIMULATIONS).toBeLessThanOrEqual(0.05);
    expect(naiveExceeded / SIMULATIONS).toBeGreaterThan(0.05);
    expect([exceeded, naiveExceeded]).toEqual(quoted);
  });

  test('and not by declining to choose', () => {
    const { chosen, exceeded } = simulate(
      { ...WORLDS.overconfident, error: (stated) => 3 * (1 - stated) ** 2 },
      'observedRate',
    );
    expect(exceeded / SIMULATIONS).toBeLessThanOrEqual(0.05);
    expect(chosen / SIMULATIONS).toBeGreaterThan(0.95);
  });
});

// The right values are SciPy's beta.ppf(1 - risk, errors + 1, trials - errors).
test.each([
  [0, 10, 0.05, 0.2588655509],
  [3, 150, 0.05, 0.050877068],
  [12, 1000, 0.0025, 0.0252443658],
  [9000, 400000, 0.0025, 0.0231661657],
])('the bound for %d errors in %d trials at the risk %d is exact', (errors, trials, risk, bound) => {
  expect(upperBound(errors, trials, risk)).toBeCloseTo(bound, 8);
});

const items = (count: number, fields = {}) =>
  Array.from({ length: count }, (_, index) => ({
    ...{ confidence: 0.9, held: false, auditRate: 1, reviewed: true, label: 'right', draw: index / count },
    ...fields,
  }));
const strict = { maxError: 0.02, confidenceLevel: 0.95 };

test('the labels that calibration asks for are just enough', () => {
  expect(calibrate([], strict)).toMatchObject({ status: 'too_little_data', shortfall: { moreLabels: 297 } });
  expect(calibrate(items(100), strict).shortfall).toMatchObject({ threshold: 0.9, moreLabels: 197, moreItems: 197 });
  expect(calibrate(items(296), strict).status).toBe('too_little_data');
  expect(calibrate(items(297), strict).status).toBe('calibrated');
});

test('a few early errors are too little data, and many show that no threshold is safe', () => {
  const withErrors = (count: number) => calibrate([...items(count * 9), ...items(count, { label: 'wrong' })], strict);
  expect(withErrors(1)).toMatchObject({ status: 'too_little_data', shortfall: { assumes: 'no_more_errors' } });
  expect(withErrors(100).status).toBe('too_many_errors');
});

test('the threshold does not go below what has been observed', () => {
  expect(calibrate(items(400), strict).chosen).toMatchObject({ threshold: 0.9, held: 0 });
});

test('held items say nothing while what passes is not audited, and that period spoils no other', () => {
  const unaudited = [
    ...items(1000, { auditRate: 0, held: true, confidence: 0.5 }),
    ...items(1000, { auditRate: 0, reviewed: false, label: null }),
  ];
  expect(calibrate(unaudited, strict)).toMatchObject({ status: 'too_little_data', labelled: 1000, sampled: 0 });
  expect(evenSample([...unaudited, ...items(10)])).toHaveLength(10);
});
