// What a drill says of the runs that it could not try, and of a token that will not do.
import { describe, expect, test } from 'vitest';
import { storedForm } from '../../chaos/drill/stored-form.ts';
import { requireFitToken } from '../../chaos/drill/token.ts';
import { numberOfTry, unjudgedOf } from '../../chaos/drill/unjudged.ts';
import { fitPacks, whySpared } from '../../chaos/drill/workers.ts';
import { resultsCsv } from '../../chaos/reports/csv.ts';
import { drillPage } from '../../chaos/reports/html/drill-page.ts';
import { drillJunit } from '../../chaos/reports/junit.ts';
import { reportLines } from '../../chaos/reports/terminal.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { packRules } from '../../chaos/rules/packs.ts';
import { markOf, workerNamed } from '../../runtime/runs/drill-workers.ts';
import { limits } from '../../src/limits.ts';
import { madeUpReport } from './made-up.ts';

test("a worker's name says what it allows, and that of version 0.1.0 says nothing", () => {
  const names = [undefined, { kill: false }, { kill: true }].map((chaos) => `7@host#0123abcd${markOf(chaos)}`);
  const allows = (name: string) => workerNamed(name).allows;
  expect(names.map(allows)).toEqual(['nothing', 'faults', 'kills']);
  expect(names.map((name) => allows(`${name}/agents`))).toEqual(['nothing', 'faults', 'kills']);
  expect(['7@host', '7@host/agents'].map(allows)).toEqual(['unknown', 'unknown']);
});

const lost = { inject: { type: 'action_fault', fault: 'reply_lost' } };
const kill = { inject: { type: 'worker_fault', fault: 'sigkill', point: 'model-replied' } };

test.each([
  ['recovered', 'nothing', { ...lost, schedule: 'once' }, 0, false],
  ['recovered', 'nothing', { ...lost, schedule: 'once' }, 1, true],
  ['recovered', 'nothing', { ...lost, schedule: { burst: 3 } }, 2, false],
  ['recovered', 'unknown', lost, 4, false],
  ['escalated', 'nothing', lost, 1, false],
  ['silently_wrong', 'nothing', lost, 1, true],
  ['recovered', 'faults', { ...lost, probability: 0.1 }, 0, true],
  ['recovered', 'faults', kill, 0, false],
])(
  '%s, with a step on a worker that allows %s, under %j fired %i times, counts: %s',
  (verdict, allows, rule, fired, counts) => {
    const served = [
      { name: 'a', allows: 'kills', steps: 4 },
      { name: 'b', allows, steps: 1 },
    ];
    const why = whySpared(
      { verdict, rules: [{ id: '1' }], outcome: { served, matches: { 1: { fired } } } },
      compileRules([rule]),
    );
    expect(why).toBe(counts ? undefined : 'Workers that did not take its faults served 1 of its 5 steps.');
  },
);

test('the default packs keep their kills only if every worker allows them', () => {
  const packed = compileRules(packRules(['crashes']));
  const fitted = (...allowances: string[]) =>
    fitPacks(
      packed,
      allowances.map((allows) => ({ name: 'w', allows })),
    );
  expect([fitted('kills', 'kills'), fitted()]).toEqual([{ packed }, { packed }]);
  const { packed: kept, leftOut } = fitted('kills', 'faults');
  expect(new Set(kept.map(({ fault }) => fault.name))).toEqual(new Set(['connection_lost', 'reply_lost']));
  expect([kept.length + leftOut.rules.length, leftOut.why]).toEqual([packed.length, expect.stringContaining('1 of 2')]);
});

describe('a number that has no verdict', () => {
  const planned = [1, 2, 3, 4, 5, 6].map((number) => ({ number, rules: [{ id: `rule<${number}>` }] }));
  const judged = [{ number: 1 }, { number: numberOfTry(2, 3) }];
  const dropped = [{ number: 3, reason: 'not_reached', why: 'It has no look-up.' }];
  const unjudged = unjudgedOf({ planned, judged, dropped }, { runs: 6, aborted: 'It was interrupted.' });
  const report = { ...madeUpReport(judged), unjudged };

  test('is listed once, with its reason', () => {
    expect(unjudged.map(({ number, reason, judged_as }) => [number, reason, judged_as])).toEqual([
      [2, 'tried_again', 30_002],
      [3, 'not_reached', undefined],
      ...[4, 5, 6].map((number) => [number, 'cut_short', undefined]),
    ]);
  });

  test('is listed where there was no plan, or an empty one, and a replay accounts only for its own run', () => {
    const reasons = (course: object, options: object) =>
      unjudgedOf({ judged: [], dropped: [], ...course }, options).map(({ number, reason }) => `${number} ${reason}`);
    expect(reasons({}, { runs: 2, aborted: 'Stopped.' })).toEqual(['1 cut_short', '2 cut_short']);
    expect(reasons({ planned: [] }, { runs: 1 })).toEqual(['1 no_rule']);
    expect(reasons({ planned, judged: [judged[1]] }, { runs: 6, replay: 30_002 })).toEqual([]);
    expect(reasons({ planned }, { runs: 6, replay: 30_002 })).toEqual(['30002 cut_short']);
  });

  test('is in every form of the report', () => {
    const cutShort = 'Cut short: runs 4 to 6. The drill ended first. It was interrupted.';
    expect(reportLines(report)).toEqual(
      expect.arrayContaining([
        'Tried again: run 2 as 30002. The first try did not get its faults.',
        'Dropped: run 3. It has no look-up.',
        cutShort,
      ]),
    );
    expect(drillPage(report)).toContain(cutShort);
    expect(drillPage(report)).toContain('rule&lt;5&gt;');
    expect(drillJunit(report)).toContain('tests="8" failures="1" errors="0" skipped="5"');
    expect(drillJunit(report)).toContain(
      'name="run 3: rule&#60;3&#62;" time="0"><skipped message="not_reached: It has',
    );
    expect(resultsCsv(report)).toContain('\n3,,,rule<3>,,not_reached: It has no look-up.,');
  });

  test('is counted in a stored report that has no room for it', () => {
    const many = unjudgedOf({ judged: [], dropped: [] }, { runs: 10_000 });
    const stored = storedForm({ ...report, unjudged: many }).report;
    expect([stored.unjudged.length, stored.unjudged_omitted]).toEqual([200, 9800]);
  });
});

test('a stored report fits in its request, however many inputs and findings it has, and says what it lacks', () => {
  const many = (length, item) => Array.from({ length }, () => item);
  const large = {
    ...madeUpReport([{ verdict: 'silently_wrong', why: 'Twice.' }]),
    findings: many(500, { what: 'é'.repeat(1000), runs: [1] }),
    variation: { inputs: many(1000, { outcomes: many(4, { runs: 1, what: 'x'.repeat(300) }) }) },
  };
  const stored = storedForm(large);
  expect(Buffer.byteLength(JSON.stringify({ status: 'finished', ...stored }))).toBeLessThan(limits.requestBytes);
  expect(stored.report).toMatchObject({
    results: [{ why: 'Twice.' }],
    failures: ['300 more findings were too many to store.'],
  });
});

describe('a token', () => {
  const reviews = [
    { rule: 'large', names: ['approval', 'refund'], by: 'finance' },
    { rule: 'abroad', names: ['approval', 'ship'], by: "o'seas desk" },
    { names: ['approval', 'charge'] },
    { names: ['approval', 'escalation', 'refund', 'ship', 'charge'], by: 'operator' },
  ];
  function adviceFor(me: object, scenario: object) {
    try {
      return requireFitToken({ name: 'ci', roles: [], permissions: ['drill', 'read'], ...me }, [scenario], reviews);
    } catch (error) {
      return /--name drills (.*)\)$/.exec(error.fix)[1];
    }
  }

  test.each([
    [{ permissions: [] }, { actor: { id: 'a' }, undo: true }, '--can drill,read,impersonate,undo'],
    [{ tenant: 'acme' }, {}, '--can drill,read'],
    [
      { roles: ['operator'] },
      { reviews: [{ on: 'large', decision: 'approve' }] },
      '--role operator --role finance --can drill,read',
    ],
    [{}, { reviews: [{ on: 'ship', decision: 'reject' }] }, `--role 'o'\\''seas desk' --can drill,read`],
    [{ roles: ['finance'] }, { reviews: ['retry'] }, '--role finance --role operator --can drill,read'],
  ])('like %j is refused for %j, with the flags of one that will do', (me, scenario, flags) => {
    expect(adviceFor(me, scenario)).toBe(flags);
  });

  test.each([
    [{ roles: ['*'] }, { on: 'large', decision: 'approve' }],
    [{}, { on: 'charge', decision: 'approve' }],
    [{}, { on: 'aGuardOfYours', decision: 'approve' }],
  ])('like %j may try %j', (me, line) => {
    expect(adviceFor(me, { reviews: [line] })).toBeUndefined();
  });
});
