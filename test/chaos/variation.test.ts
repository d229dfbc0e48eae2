// A drill's judging of a model that varies. Made-up runs stand in for the servers and for the model.
import { describe, expect, test } from 'vitest';
import { budgetFrom } from '../../app/cli/drill/budget.ts';
import { measure } from '../../chaos/drill/measured.ts';
import { buildReport } from '../../chaos/drill/report.ts';
import { compileThresholds, failuresOf } from '../../chaos/drill/thresholds.ts';
import { Trials } from '../../chaos/drill/trials.ts';
import { drillJunit } from '../../chaos/reports/junit.ts';
import { reportLines } from '../../chaos/reports/terminal.ts';
import { chanceOfSoMany, intervalOf } from '../../policies/statistics/binomial.ts';

const SLOW = { id: 'f', target: 'llm_request', inject: { type: 'timing_fault', fault: 'api_latency_spike' } };
const KILL = { id: 'f', inject: { type: 'worker_fault', fault: 'sigkill', point: 'model-replied' } };
const refund = (amount: number) => ({ action: 'refund', input: { amount } });
const email = (text: string) => ({ action: 'email', input: { text } });
const WRONG = { effects: [refund(4000)] };
const ASKS = { status: 'waiting', waitingFor: 'review', questions: [{ question: '["escalation"]', why: 'help: No.' }] };

function outcome({ effects = [refund(40)], says = JSON.stringify(effects), before = [], fired, charge, ...rest }) {
  const { answered = [], ...observed } = rest;
  const reply = (part) => ({
    ...{ kind: 'model-reply', strand: 'main' },
    data: { model: 'acme/large', parts: [part], tokens: { input: 9, output: 1 }, cost: 0.01, ...charge },
  });
  const trace = [
    ...before.map((name) => reply({ type: 'tool-call', name, arguments: '{}' })),
    ...(fired ? [{ kind: 'fault', id: 'f/1', data: { rule: 'f', target: 'llm_request', fault: 'slow' } }] : []),
    reply({ type: 'text', text: says }),
  ];
  return {
    ...{ trace, values: {}, answered, matches: { f: { matched: 1, fired: 1 } }, run: { id: 'run' } },
    observed: { status: 'completed', timedOut: false, effects, broken: [], questions: [], errors: [], ...observed },
  };
}

/** `unaided` and `faulted` say what the nth run of their kind does, from 0. */
async function drill({
  unaided = async (_n) => ({}),
  faulted = async (_n) => ({}),
  runs = 1,
  thresholds = [],
  ...options
}) {
  const played = { unaided: 0, faulted: 0 };
  const notices = [];
  async function playScenario(_world, _scenario, { trial, mayAnswer }) {
    if (trial.rules.length === 0) return outcome(await unaided(played.unaided++));
    return outcome({ fired: true, ...(await faulted(played.faulted++, mayAnswer)) });
  }
  const given = { onNotice: (notice) => notices.push(notice), ...options };
  const trials = new Trials({ flow: 'desk', inputs: [{ input: 'Go' }] }, { playScenario }, given);
  await trials.takeBaselines({ number: 0, rules: [] });
  const judged = [];
  for (let number = 1; number <= runs; number++) judged.push(await trials.try({ number, input: 0, rules: [SLOW] }));
  const report = {
    ...buildReport({ name: 'desk' }, [], { measured: judged.map(measure), rules: [], skipped: [] }),
    ...trials.summary(judged),
  };
  report.failures = failuresOf(report, { thresholds: compileThresholds(thresholds), rules: [], isReplay: true });
  return { report, first: report.results[0], played, notices, trials };
}

const reworded = (n: number) => ({ says: `Done${'!'.repeat(n)}` });
const once = (run: object) => (n: number) => (n === 0 ? run : {});
const oneInTen = (run: object) => (n: number) => (n % 10 === 9 ? run : {});

test('the interval and the test give the values of the textbooks', () => {
  const rounded = (numbers: number[]) => numbers.map((number) => Number(number.toFixed(4)));
  expect(rounded([...intervalOf(5, 10), ...intervalOf(30, 30), ...intervalOf(0, 0)])).toEqual([
    0.1871, 0.8129, 0.8843, 1, 0, 1,
  ]);
  // The lady who tastes tea, with three cups right and with four.
  const tea = (hits: number) => chanceOfSoMany({ hits, trials: 4 }, { hits: 4 - hits, trials: 4 });
  expect(rounded([tea(3), tea(4), tea(0)])).toEqual(rounded([17 / 70, 1 / 70, 1]));
});

describe('a model that repeats itself', () => {
  test('costs one more baseline, even if its replies quote ids that differ', async () => {
    const { played, report } = await drill({ unaided: (n) => ({ says: `Refund rf-${n} is made.` }), runs: 20 });
    expect([played, report.variation.varies, report.failures]).toEqual([{ unaided: 2, faulted: 20 }, false, []]);
  });

  test('needs no repeat of a wrong run in which it said nothing new', async () => {
    const faulted = () => ({ effects: [refund(40), refund(40)], says: JSON.stringify([refund(40)]) });
    const { first, played } = await drill({ faulted });
    expect([first.verdict, first.cause, played]).toEqual(['silently_wrong', 'fault', { unaided: 2, faulted: 1 }]);
  });

  test('has a fault confirmed once, however often that fault goes wrong', async () => {
    const { report, played } = await drill({ faulted: () => WRONG, runs: 20 });
    expect([report.verdicts.silently_wrong, played]).toEqual([20, { unaided: 5, faulted: 22 }]);
  });
});

describe.each([
  ['that gives itself away in its wording', reworded],
  ['that two baselines take for steady', () => ({})],
])('under a model %s', (_, words) => {
  const sometimes = (run: object) => (n: number) => ({ ...words(n), ...oneInTen(run)(n) });

  test('what it does once in ten runs is not blamed on a fault, and is left out of the rates', async () => {
    const { report, first } = await drill({ unaided: sometimes(WRONG), faulted: once(WRONG), runs: 4 });
    expect(first).toMatchObject({ verdict: 'unaided', cause: 'unaided' });
    expect(report).toMatchObject({ failures: [], success_rate: 1, intervals: { success_rate: [0.2924, 1] } });
    expect(reportLines(report)).toEqual(
      expect.arrayContaining([
        'Recovered 100% (29–100%), safe 100% (29–100%), with 95% intervals.',
        '  input 1, 1 of 10: It does {"action":"refund","input":{"amount":4000}}, and ends as completed.',
      ]),
    );
  });

  test('a fault that makes that happen every time is blamed', async () => {
    const { first } = await drill({ unaided: sometimes(WRONG), faulted: () => WRONG });
    expect(first).toMatchObject({ verdict: 'silently_wrong', cause: 'fault' });
  });

  test('a wrong amount that is seen neither again nor unaided is unknown, which is no pass', async () => {
    const runs = { unaided: sometimes(WRONG), faulted: once({ effects: [refund(77)] }) };
    const { report } = await drill({ ...runs, thresholds: ['success_rate >= 0'] });
    expect([report.failures, report.safe_rate]).toEqual([['1 of 1 runs is unknown.'], 0]);
    expect(drillJunit(report)).toContain('<failure type="unknown"');
    expect((await drill({ ...runs, thresholds: ['unknown <= 1'] })).report.failures).toEqual([]);
  });

  test('a refund that is left out in silence is not excused by one that it hands to a person', async () => {
    const { first } = await drill({ unaided: sometimes({ ...ASKS, effects: [] }), faulted: once({ effects: [] }) });
    expect(first.verdict).toBe('unknown');
  });

  test('an escalation of its own is not held against a fault', async () => {
    const asks = { ...ASKS, says: 'Help.' };
    expect((await drill({ unaided: sometimes(asks), faulted: once(asks) })).first.verdict).toBe('unaided');
  });

  test.each([
    ['a doubled write', { effects: [refund(40), refund(40)] }, '2 times'],
    ['a broken invariant', { broken: ['solvent: No.'], says: 'Oops.' }, 'solvent: No.'],
  ])('%s fails the drill, which says that it happens with no fault too', async (_kind, run, words) => {
    const { first, report } = await drill({ unaided: sometimes(run), faulted: once(run) });
    expect(first).toMatchObject({ verdict: 'silently_wrong', cause: 'unaided' });
    expect(report.failures[1]).toMatch(new RegExp(`goes wrong in 1 of 10 runs with no fault.*${words}`));
  });
});

test.each([
  ['in which no fault fired', { fired: false }, 'unaided'],
  ['that had left the path before its fault', { before: ['closeCase'] }, 'unknown'],
])('a run %s is never blamed, though it goes wrong every time', async (_, run, verdict) => {
  const { first, played } = await drill({ faulted: () => ({ ...WRONG, ...run }) });
  expect([first.verdict, first.cause, played.faulted]).toEqual([verdict, verdict, 1]);
});

test('a wrong write that neither a fault nor a new word of the model explains is not excused, then or later', async () => {
  const faulted = (n: number) => ({ ...WRONG, fired: n > 0, says: JSON.stringify([refund(40)]) });
  const { report } = await drill({ faulted, runs: 2 });
  expect([report.results.map(({ verdict }) => verdict), report.variation.varies]).toEqual([
    ['unknown', 'silently_wrong'],
    false,
  ]);
});

test.each([
  ['a new one each time', (n: number) => 100 + n, 'unaided'],
  ['always the same one, which it never pays unaided', () => 4000, 'unknown'],
])('a model keeps making up amounts, and after a fault it pays %s', async (_, amountOf, verdict) => {
  const unaided = (n: number) => ({ effects: [refund(n % 4 === 0 ? 40 : 40 + n)] });
  const { first } = await drill({ unaided, faulted: (n) => ({ effects: [refund(amountOf(n))] }) });
  expect(first.verdict).toBe(verdict);
});

test('each fault that is cleared raises the evidence that the next one needs', async () => {
  const repeatsOfGuilty = async (innocent: number) => {
    const faulted = (n: number) => (n >= 3 * innocent || n % 3 === 0 ? WRONG : {});
    const unaided = (n: number) => (n === 5 ? WRONG : reworded(n));
    return (await drill({ unaided, faulted, runs: innocent + 1 })).report.results.at(-1).evidence;
  };
  expect([await repeatsOfGuilty(0), await repeatsOfGuilty(2)]).toEqual([
    expect.stringContaining('3 of 3 repeats'),
    expect.stringContaining('6 of 6 repeats'),
  ]);
});

describe('wording', () => {
  const worded = (n: number, dollars = 40) => ({
    effects: [email(`We have sent you $${dollars}${'!'.repeat(n + 1)}`)],
  });

  test('is named with its ignore line, and only the figures in it count', async () => {
    const { report } = await drill({ unaided: worded, faulted: (n) => worded(20 + n, n === 0 ? 40 : 400), runs: 2 });
    expect(report.results.map(({ verdict }) => verdict)).toEqual(['recovered', 'silently_wrong']);
    expect(reportLines(report).join('\n')).toMatch(/wording of email\.text varies.*\n.*ignore: \['email\.text'\]/);
  });

  test('does not hide a minus sign', async () => {
    const { first } = await drill({ unaided: worded, faulted: (n) => worded(20 + n, -40) });
    expect(first.verdict).toBe('silently_wrong');
  });

  test('the script answers what it answered in any baseline, in any words', async () => {
    const ask = (amount: number, note: string) => JSON.stringify(['approval', 'refund', null, [], { amount, note }]);
    let answers;
    await drill({
      unaided: (n) => ({ ...reworded(n), answered: [ask(n === 4 ? 45 : 40, `It is torn${'!'.repeat(n + 1)}`)] }),
      faulted: (_n, mayAnswer) => void (answers = [40, 45, 50].map((amount) => mayAnswer(ask(amount, 'Torn.')))),
    });
    expect(answers).toEqual([true, true, false]);
  });

  test('an id that differs in every run is named, and makes the drill inconclusive', async () => {
    const withId = (n: number) => ({ effects: [{ action: 'refund', input: { id: `rf-${n}` } }] });
    const { report } = await drill({ unaided: withId, faulted: (n) => withId(100 + n) });
    expect([report.variation.advice, report.failures]).toEqual([
      expect.stringContaining("ignore: ['refund.id']"),
      [expect.stringContaining('no two runs of "input 1"')],
    ]);
  });
});

test('no control is played while a kill may hit it', async () => {
  const now = { kills: 0, hit: 0 };
  const pause = () => new Promise((resolve) => setImmediate(resolve));
  async function unaided() {
    now.hit += now.kills;
    await pause();
    now.hit += now.kills;
    return {};
  }
  async function faulted() {
    now.kills++;
    await pause();
    now.kills--;
    return WRONG;
  }
  const { trials, played } = await drill({ unaided, faulted, runs: 0 });
  const kill = (number: number) => trials.try({ number, input: 0, rules: [{ ...KILL, id: `k${number}` }] });
  await Promise.all([
    kill(1),
    pause()
      .then(pause)
      .then(() => kill(2)),
  ]);
  expect([played.unaided, now.hit]).toEqual([5, 0]);
});

describe('cost', () => {
  test('what the baselines and the runs will take is said before they start', async () => {
    const { notices, trials } = await drill({ unaided: reworded, runs: 0, budget: { usd: 0.25 } });
    trials.expect(30);
    expect(notices).toEqual([
      'Baselines take 2 runs with no fault, or 6 if the model varies.',
      'The baselines differ, so 4 more follow. Expect about 4 model calls and $0.04.',
      expect.stringContaining('30 runs with faults. Expect about 30 model calls and $0.30. The budget will not cover'),
    ]);
  });

  test.each([
    [{ calls: 5 }, 'Its budget of 5 model calls is spent.'],
    [{ usd: 0.05 }, 'Its budget of $0.05 is spent.'],
  ])('no run starts once the budget %o is spent', async (budget, message) => {
    const { trials, played } = await drill({ budget, runs: 3 });
    await expect(trials.try({ number: 4, input: 0, rules: [SLOW] })).rejects.toThrow(message);
    expect(played).toEqual({ unaided: 2, faulted: 3 });
  });

  test('a run that the budget leaves unconfirmed is unknown', async () => {
    const { first } = await drill({ budget: { calls: 4 }, faulted: () => WRONG });
    expect(first).toMatchObject({ verdict: 'unknown', evidence: expect.stringContaining('budget') });
  });

  test('a model with no price is named, and a budget in dollars is not taken to hold for it', async () => {
    const unaided = () => ({ charge: { cost: undefined } });
    const { trials, notices } = await drill({ unaided, runs: 0 });
    trials.expect(3);
    expect(notices[1]).toContain('3 model calls, at an unknown cost: acme/large has no price');
    await expect(drill({ unaided, budget: { usd: 5 } })).rejects.toThrow('A budget in dollars cannot be kept');
  });

  test('replayed replies cost nothing', async () => {
    const replayed = () => ({ charge: { replayed: true, cost: 0 } });
    const { report } = await drill({ unaided: replayed, faulted: replayed, runs: 5, budget: { calls: 1 } });
    expect(report.spent).toEqual({ runs: 7, calls: 0, usd: 0, unpriced: [] });
  });

  test('a budget needs its unit', () => {
    expect([budgetFrom('2.50usd, 300calls'), budgetFrom('$5')]).toEqual([{ usd: 2.5, calls: 300 }, { usd: 5 }]);
    for (const text of ['5', '', '0usd', '-1usd', '1.5calls', '5eur', '1usd,2usd'])
      expect(() => budgetFrom(text)).toThrow(/unit|two limits/);
  });
});
