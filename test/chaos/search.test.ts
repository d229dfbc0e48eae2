// How a search chooses its tries, on paths that are written out here. test/stress/search.test.ts runs whole searches.
import { describe, expect, test } from 'vitest';
import { rulesOf } from '../../chaos/drill/run-drill.ts';
import { RefusedInput } from '../../chaos/drill/session.ts';
import { isAt, readPoint } from '../../chaos/inject/points.ts';
import { coverageSentences } from '../../chaos/reports/coverage.ts';
import { gapLines } from '../../chaos/reports/gaps.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { faultsToTry, pinAt, pinFrom } from '../../chaos/search/faults.ts';
import { detourOf, pathOf } from '../../chaos/search/path.ts';
import { answersForItsSort, mayHaveSeen, sentBy } from '../../chaos/search/pruning.ts';
import { Tally } from '../../chaos/search/tally.ts';
import { inOrder, takingTurns, triesAt } from '../../chaos/search/tries.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { down, entry, madeUpSearch as search } from './made-up.ts';

const faults = faultsToTry(rulesOf({}));
const fault = (id) => faults.find((one) => one.id === id);
const points = (visits) => visits.map(({ point }) => point);

/** A model's point is written with the call that its reply makes, as in "model a main/1/1/0 -> getOrder". */
function path(lines, fits = []) {
  const visits = lines.map((line) => line.split(' -> '));
  const trace = visits.flatMap(([point, name]) =>
    name ? [entry(readPoint(point).place, 'model-reply', { parts: [{ type: 'tool-call', name }] })] : [],
  );
  return pathOf({ visits: visits.map(([point]) => ({ point, fits })), trace });
}

const BASELINE = [
  'model clerk main/1/1/0 -> getOrder',
  'read getOrder main/1/1/0',
  'model clerk main/1/2/0 -> refund',
  'guard refund.asked main/1/2/0',
  'write refund main/1/2/0/write',
  'model clerk main/1/3/0 -> finish',
];

test('a rule is at one point, or at every point of one call, and at no call whose name only begins alike', () => {
  const point = 'guard refund.not too much main/1/2/0';
  expect(readPoint(point)).toEqual({ kind: 'guard', name: 'refund.not too much', place: 'main/1/2/0' });
  const rules = [point, 'guard refund.not too much', 'guard refund.not', 'guard refund.not too much main/1/2/1'];
  expect(rules.map((at) => isAt(point, at))).toEqual([true, true, false, false]);
});

test('each fault of the packs is tried under one id, once, whatever schedules its rules have', () => {
  expect(faults.filter(({ id }) => id.includes('reply_lost')).map(({ id }) => id)).toEqual(['actions/reply_lost']);
  expect(new Set(faults.map(({ times, probability }) => `${times} ${probability}`))).toEqual(new Set(['1 1']));
  const kinds = (rules) =>
    new Set(rules.map(({ target, fault, params }) => JSON.stringify([target, fault.name, params])));
  expect(kinds(faults)).toEqual(kinds(rulesOf({}).packed));
});

describe('a detour', () => {
  function detour(faulted, lines) {
    const baseline = path(BASELINE);
    const { added, checks } = detourOf(baseline, path(lines), baseline[faulted]);
    return { added: points(added), checks: points(checks) };
  }

  test('is empty if nobody noticed the fault', () => {
    expect(detour(1, BASELINE)).toEqual({ added: [], checks: [] });
  });

  test('holds the look-up and the second attempt at a write', () => {
    const added = ['look_up refund main/1/2/0/write', 'write refund main/1/2/0/write'];
    expect(detour(4, BASELINE.toSpliced(5, 0, ...added))).toEqual({ added, checks: [] });
  });

  test('holds the turn that made up for a spoilt reply, and not the later turns, whose numbers have moved', () => {
    const later = BASELINE.map((line) => line.replace(/(?<=main\/1\/)\d/, (turn) => `${Number(turn) + 1}`));
    expect(detour(0, ['model clerk main/1/1/0', ...later])).toEqual({ added: ['model clerk main/1/2/0'], checks: [] });
  });

  test('names the calls that a bad value passed before a guard stopped the run', () => {
    const checks = ['model clerk main/1/2/0', 'guard refund.asked main/1/2/0'];
    expect(detour(1, BASELINE.slice(0, 4))).toEqual({ added: [], checks });
  });

  test('is not made by calls that ran side by side in another order', () => {
    expect(detour(1, BASELINE.with(3, BASELINE[4]).with(4, BASELINE[3]))).toEqual({ added: [], checks: [] });
  });
});

test.each([
  ['another item', 'main.2.0', 'main.2.1', false],
  ['another member', 'main.2.cover', 'main.2.damage', false],
  ['an agent that its own item calls', 'main.2.0', 'main.2.0.1.1-0-expert', true],
  ['the agent that its caller calls next', 'main.2.1-0-expert', 'main.2.2-0-expert', true],
  ['an item of a later step', 'main.2.0', 'main.3.1', true],
])('a call of %s (%s, then %s) may have seen a fault: %s', (_, faulted, other, expected) => {
  expect(mayHaveSeen(...path([`read getOrder ${faulted}/1/1/0`, `read getStock ${other}/1/1/0`]))).toBe(expected);
});

test('a pinned rule counts the earlier visits that its fault could act on', () => {
  const error = fault('tools/error');
  const visits = path(['read getOrder main/1/1/0', 'read getOrder main/1/2/0', 'read getOrder main/1/2/0'], [error.id]);
  const where = ({ rule: { at, schedule } }) => [at, schedule];
  expect(
    [pinAt(visits, visits[1], error), pinAt(visits, visits[2], error), pinFrom(visits, visits[0], error)].map(where),
  ).toEqual([
    ['read getOrder main/1/2/0', 'once'],
    ['read getOrder main/1/2/0', { nth: 2 }],
    ['read getOrder', 'always'],
  ]);
  expect(compileRules([pinFrom(visits, visits[2], error).rule])[0]).toMatchObject({ from: 3, times: 1000 });
});

const refused = ['model-reply', { problem: { code: 'model_output_invalid' } }];
const taken = ['model-reply', {}];
test.each([
  ['a failed request that was made again', 'model/server_error', 0, 'recovered', taken, true],
  ['an error page that Belay refused', 'model/html_page', 0, 'recovered', refused, true],
  ['an error page that was taken, and did no harm this time', 'model/html_page', 0, 'recovered', taken, false],
  ['a changed field, though it was refused', 'model/value_fuzzing', 0, 'recovered', refused, false],
  ['a failed request that went to a person', 'model/server_error', 0, 'escalated', taken, false],
  ['a lost reply of a write', 'actions/reply_lost', 4, 'recovered', taken, false],
])('%s: whether it answers for other calls of its sort', (_, id, at, verdict, [kind, data], answers) => {
  const visit = path(BASELINE)[at];
  const trace = [entry(visit.place, 'fault', {}), entry(visit.place, kind, data)];
  expect(answersForItsSort({ fault: fault(id), visit }, { verdict, outcome: { trace } })).toBe(answers);
});

const READ = 'read getOrder main/1/1/0';
test.each([
  ['a failed read that was made again', 'tools/error', [READ, READ], true],
  ['a failed read that this input could do without', 'tools/error', [READ], false],
  ['a read with no answer that this input could do without', 'tools/hang', [READ], false],
  ['a slow read', 'tools/api_latency_spike', [READ], true],
  ['a lost event that this input could do without', 'steps/event.event_lost', ['event paid main/2/0/0'], false],
  [
    'a crash between a write and its record',
    'crashes/sigkill.target-answered',
    ['worker refund.target-answered main/1/2/0/write'],
    false,
  ],
])('%s: whether its recovery answers for other inputs', (_, id, passed, answers) => {
  const outcome = { trace: [], visits: passed.map((point) => ({ point })) };
  expect(answersForItsSort({ fault: fault(id), visit: path(passed)[0] }, { verdict: 'recovered', outcome })).toBe(
    answers,
  );
});

test('faults at a write share a recovery if as much has reached the target by the time that the write is in doubt', () => {
  const visit = path(BASELINE)[4];
  const [fired, witness, doubt] = [
    ['fault', {}],
    ['witness', {}],
    ['action', { status: 'unknown' }],
  ];
  const sent = (id, entries) =>
    sentBy({ fault: fault(id), visit }, { outcome: { trace: entries.map((one) => entry(visit.place, ...one)) } });
  const lost = sent('actions/reply_lost', [fired, witness, doubt]);
  expect(sent('tools/html_page', [witness, fired, doubt])).toBe(lost);
  const others = ['actions/fails_before_write', 'actions/late_commit'].map((id) => sent(id, [fired, doubt, witness]));
  expect(new Set([lost, ...others]).size).toBe(3);
});

test('every sort of call meets one fault of each type before any meets a second, and writes come first', () => {
  const ids = ['tools/error', 'tools/expired_token', 'tools/hang'];
  const tries = [0, 1].flatMap((input) => {
    const visits = path(['read getOrder main/1/1/0', 'write refund main/1/2/0/write'], ids);
    return triesAt(visits, { input, path: visits, faults });
  });
  const { leading, rest } = inOrder(tries, 1);
  expect(leading.map(({ pin }) => pin.visit.kind).join(' ')).toBe('write write read read write read');
  expect(new Set(leading.map(({ likeness }) => likeness)).size).toBe(6);
  expect(new Set([...leading, ...rest])).toEqual(new Set(tries));
});

test('coverage counts a point only once all of its tries are made or pruned, and names what nobody called', () => {
  const visits = path(['read getOrder main/1/1/0', 'write refund main/1/2/0/write'], ['tools/error', 'tools/hang']);
  const tries = triesAt(visits, { input: 0, path: visits, faults });
  const tally = new Tally();
  tally.passed(visits);
  tally.listed('singles', tries);
  tally.answeredFor('singles', [tries[0]]);
  tally.made('singles', tries[1], { path: path(['look_up refund main/1/2/0/write']), isReached: true });
  tally.made('singles', tries[2], { path: [], isReached: false });
  const defined = ['write refund', 'write refund.undo', 'write email', 'guard email.isTrue', 'look_up refund'];
  expect(tally.coverage(defined)).toEqual({
    ...{ complete: false, surveys: 0 },
    stages: { singles: { possible: 4, tried: 1, pruned: 1, not_reached: 1, left: 1 } },
    points: { read: { passed: 1, covered: 1 }, write: { passed: 1, covered: 0 } },
    recovery_only: ['look_up refund'],
    never_called: ['write refund.undo', 'write email'],
  });
});

test('stages take turns with their repeats, and lose none', () => {
  const wave = (stage, length) => ({ stage, tries: Array.from({ length }, (_, index) => index) });
  const waves = [wave('recovery', 1200), wave('pairs', 600)];
  const turns = takingTurns(waves).filter(({ tries }) => tries.length > 0);
  expect(turns.map(({ stage }) => stage)).toEqual(['recovery', 'pairs', 'recovery', 'pairs', 'recovery']);
  for (const { stage, tries } of waves)
    expect(turns.flatMap((turn) => (turn.stage === stage ? turn.tries : []))).toEqual(tries);
});

describe('a whole search, over made-up runs', () => {
  const WRITE = 'write refund main/1/2/0/write';
  const LOOK_UP = 'look_up refund main/1/2/0/write';

  test('is complete and passes if every try is made', async () => {
    const { report, failures } = await search(() => ({ passed: [WRITE] }));
    expect([report.coverage.complete, failures]).toEqual([true, []]);
  });

  test('is not complete if a recovery could not be brought about again, to list its points', async () => {
    const { report } = await search(({ rules, points: { fitting } }) => ({
      passed: rules.length > 0 && fitting.length === 0 ? [WRITE, LOOK_UP] : [WRITE],
    }));
    expect(report.coverage).toMatchObject({ complete: false, stages: { recovery: { tried: 0, not_reached: 1 } } });
  });

  test('begins its pairs before it repeats a fault at another call of the same sort', async () => {
    const repeated = [1, 2, 3].map((turn) => `write email main/2/${turn}/0/write`);
    const play = ({ rules }) => ({ passed: rules.length > 0 ? [WRITE, ...repeated] : [WRITE] });
    const { stages } = (await search(play, { runs: 3, concurrency: 1 })).report.coverage;
    expect(stages).toMatchObject({ recovery: { tried: 2, left: 1 }, pairs: { left: 0 } });
  });

  test('does not claim a call that the model makes in only some baselines, or say that no run made it', async () => {
    const play = (_trial, n) => ({ passed: n === 3 ? [READ, WRITE] : [WRITE], says: `Done${'!'.repeat(n)}` });
    const { report } = await search(play, { search: { defined: ['read getOrder'] } });
    expect(report.coverage).toMatchObject({
      ...{ complete: false, never_called: [], recovery_only: [] },
      points: { read: { passed: 1, covered: 0 }, write: { passed: 1, covered: 1 } },
    });
  });

  test('is inconclusive if a rule of your own fits no point', async () => {
    const typo = { ...down, id: 'typo', at: 'read getOder' };
    const { failures } = await search(() => ({ passed: [WRITE] }), { rules: [down, typo] });
    expect(failures).toEqual(['Inconclusive: the rule "typo" fits no point that the search passed.']);
  });

  test('goes on after the input of one run is refused, and accounts for that run', async () => {
    const { report, made } = await search(({ number }) => {
      if (number === 1) throw new RefusedInput('Go', new BelayError('invalid_input', 'It is too long.'));
      return { passed: [READ, WRITE] };
    });
    expect([report.runs, report.coverage.complete]).toEqual([1, false]);
    expect(made.runs.unjudged()).toMatchObject([{ number: 1, reason: 'refused_input' }]);
  });

  test('keeps what the drill did on a cue in the story of a run that recovered', async () => {
    const more = [entry('main/1/2/0', 'cue', { text: 'The user said stop.' })];
    const { report } = await search(() => ({ passed: [WRITE], more }));
    expect(report.results[0].followed).toEqual(['The user said stop.']);
  });

  test('lists the runs that it has left among what was not tried', async () => {
    const gaps = async (runs) =>
      gapLines((await search(() => ({ passed: [READ, WRITE] }), { runs, concurrency: 1 })).report);
    expect([await gaps(1), await gaps(2)]).toEqual([
      ['The search ended with 1 run left in the stages that it had begun.'],
      [],
    ]);
  });

  test('asks for more inputs only if it has made its single tries', async () => {
    const advice = async (runs) => {
      const options = { runs, concurrency: 1, search: { defined: ['look_up refund'] } };
      return coverageSentences((await search(() => ({ passed: [READ, WRITE] }), options)).report.coverage).at(-1);
    };
    expect([await advice(1), await advice(2)]).toEqual([
      'No run called: look_up refund.',
      'No run called: look_up refund. Add inputs that do.',
    ]);
  });
});
