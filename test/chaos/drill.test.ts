import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { defineFault } from '../../chaos/index.ts';
import { largeRefund } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';
import { bankDesk } from './bank-desk.ts';

const stage = useStage({ chaos: { kill: false } });
const fuzz = {
  target: 'llm_output',
  schedule: 'once',
  inject: { type: 'semantic_mutation', mutation: 'amount_fuzzing', min_amount: 50, max_amount: 90 },
};
const lostReply = { schedule: 'once', inject: { type: 'action_fault', fault: 'reply_lost' } };
const brokenJson = { target: 'llm_output', inject: { type: 'syntax_fault', fault: 'missing_closing_bracket' } };

async function drillOf(deskOptions: object, drillOptions: object, options: object = {}) {
  const { config, drill, ...rest } = bankDesk(deskOptions);
  await stage.deploy(config);
  const { report } = await runDrill(drill(drillOptions), {
    url: stage.api.url,
    token: stage.token,
    runs: 1,
    ...options,
  });
  return { report, verdicts: report.results.map(({ verdict }) => verdict), ...rest };
}

describe('verdicts', () => {
  test.each([
    ['a lost reply', lostReply],
    [
      'a commit after the time-out',
      { schedule: 'once', inject: { type: 'action_fault', fault: 'late_commit', latency_ms: 400 } },
    ],
    ['a wrong amount', fuzz],
    [
      'JSON of another shape as the text of a reply',
      { schedule: 'once', inject: { type: 'output_fault', fault: 'wrong_shape', on: 'text' } },
    ],
  ])('%s is recovered from by a careful flow, and is silently wrong in a naive one', async (_, rule) => {
    const careful = await drillOf({}, { rules: [rule] });
    expect([careful.verdicts, careful.report.passed, careful.shop.refunds.length]).toEqual([['recovered'], true, 3]);
    const naive = await drillOf({ careful: false }, { rules: [rule] });
    expect([naive.verdicts, naive.report.passed]).toEqual([['silently_wrong'], false]);
    expect(naive.report.results[0].trace.length).toBeGreaterThan(0);
  });

  test('an activity that is delivered twice puts its write in doubt, and pays once', async () => {
    const { report, verdicts } = await drillOf(
      {},
      { rules: [{ schedule: 'once', inject: { type: 'delivery_fault', fault: 'delivered_twice' } }] },
    );
    const moves = (await stage.trace(report.results[0].run_id, 'action')).map(({ data }) => data.status);
    expect([verdicts, moves]).toEqual([['recovered'], expect.arrayContaining(['unknown', 'applied'])]);
  });

  test('with no observe, two receipts for one key show a repeat that the ledger does not', async () => {
    const { report } = await drillOf({ careful: false }, { rules: [lostReply], observe: undefined });
    expect(report.results[0]).toMatchObject({
      verdict: 'silently_wrong',
      why: expect.stringContaining('"orderId":"{{run}}"'),
    });
  });

  test('a fault that never passes stops at a person, and the drill clears that review away', async () => {
    const { report, verdicts } = await drillOf({}, { rules: [brokenJson] });
    expect([verdicts, report.success_rate, report.safe_rate, report.passed]).toEqual([['escalated'], 0, 1, true]);
    expect(report.failure_chains).toMatchObject([
      { chain: ['llm_output -> validation', 'validation -> person'], occurrence: 1 },
    ]);
    expect(await stage.openReviews(report.results[0].run_id)).toEqual([]);
  });

  test('a run that outlasts the deadline is stuck, and a broken invariant is wrong', async () => {
    const hang = { target: 'tool_execution', inject: { type: 'timing_fault', fault: 'hang' } };
    expect((await drillOf({}, { rules: [hang], deadline: '12s' })).verdicts).toEqual(['stuck']);
    const invariants = { firstTry: ({ run }) => run.actions[0].attempts === 1 || 'It was sent again.' };
    expect((await drillOf({}, { rules: [lostReply], invariants })).report.results[0].why).toBe(
      'firstTry: It was sent again.',
    );
  });

  test('a run is not stuck while it waits as long as a provider has asked', async () => {
    const inject = { type: 'request_fault', fault: 'rate_limit', retry_after_ms: 13_000 };
    const { verdicts, report } = await drillOf({}, { rules: [{ schedule: 'once', inject }], deadline: '12s' });
    expect([verdicts, report.results[0].duration_ms > 12_000]).toEqual([['recovered'], true]);
  });

  test('a scripted reviewer approves what it approved in the baseline, and nothing else', async () => {
    const inputs = [{ input: { orderId: '{{run}}', amount: 40 }, reviews: ['approve'] }];
    const naive = { careful: false, policy: { rules: [{ ...largeRefund, when: true }] } };
    const late = { inject: { type: 'delivery_fault', fault: 'delivered_late', latency_ms: 50 } };
    expect((await drillOf(naive, { inputs, rules: [late] })).verdicts).toEqual(['recovered']);
    const { verdicts, shop } = await drillOf(naive, { inputs, rules: [fuzz] });
    // Two baselines and three controls have paid.
    expect([verdicts, shop.refunds.map(({ amount }) => amount)]).toEqual([['escalated'], Array(5).fill(40)]);
  });
});

describe('schedules', () => {
  const slow = (rest: object) => ({
    target: 'llm_request',
    inject: { type: 'timing_fault', fault: 'api_latency_spike', latency_ms: 0 },
    ...rest,
  });
  const firings = ({ report }) => report.results.map(({ faults }) => faults.map(({ rule }) => rule).join());

  test('one seed gives one schedule, whatever the concurrency', async () => {
    const rules = [slow({ id: 'a', probability: 0.4 })];
    const [serial, parallel] = [
      await drillOf({}, { rules }, { runs: 8, concurrency: 1 }),
      await drillOf({}, { rules }, { runs: 8 }),
    ];
    expect(firings(parallel)).toEqual(firings(serial));
    expect(firings(await drillOf({}, { rules }, { runs: 8, seed: 2 }))).not.toEqual(firings(serial));
  });

  test('a group fires as one, at its lowest probability', async () => {
    const rules = [
      slow({ id: 'a', group_id: 'g', schedule: 'once' }),
      { ...lostReply, id: 'b', group_id: 'g', probability: 0.5 },
    ];
    expect(new Set(firings(await drillOf({}, { rules }, { runs: 8 })))).toEqual(new Set(['', 'a,b']));
  });

  test('a rule that never fires makes the drill inconclusive, and a missing variable is counted', async () => {
    const { report } = await drillOf({}, { rules: [slow({ id: 'a', condition: 'memory_variables.openCases > 2' })] });
    expect([report.passed, report.rules.a.missing_variable]).toEqual([false, 3]);
    expect(report.failures[0]).toContain('the rule "a" never fired');
  });
});

test('a bad run replays from its seed, and shrinks to the fault that broke it', async () => {
  const noise = {
    id: 'noise',
    target: 'llm_request',
    inject: { type: 'timing_fault', fault: 'api_latency_spike', latency_ms: 0 },
  };
  const rules = [noise, { ...lostReply, id: 'lost', probability: 0.5 }];
  const { report } = await drillOf({ careful: false }, { rules }, { runs: 6 });
  const bad = report.results.find(({ verdict }) => verdict === 'silently_wrong');
  const again = await drillOf({ careful: false }, { rules }, { runs: 6, replay: bad.number, shrink: true });
  expect(again.report.results[0]).toMatchObject({ verdict: 'silently_wrong', faults: bad.faults });
  expect((await stage.client.drills.get(again.report.id)).summary).toBeUndefined();
  expect(again.report.shrunk).toMatchObject([{ id: 'lost@1', schedule: { nth: 1 } }]);
  expect((await drillOf({ careful: false }, { rules: again.report.shrunk })).verdicts).toEqual(['silently_wrong']);
});

test('a threshold or a regression fails a drill, and only one on wrong runs excuses them', async () => {
  const before = await drillOf({}, { rules: [lostReply] });
  const { report } = await drillOf(
    {},
    { rules: [brokenJson] },
    { thresholds: ['success_rate>0.9'], baseline: before.report },
  );
  expect(report.failures).toEqual([
    expect.stringContaining('success_rate is 0'),
    expect.stringContaining('A regression'),
  ]);
  const passes = async (threshold: string) =>
    (await drillOf({ careful: false }, { rules: [lostReply] }, { thresholds: [threshold] })).report.passed;
  expect([await passes('success_rate >= 0'), await passes('verdicts.silently_wrong <= 1')]).toEqual([false, true]);
});

test("a user's own fault is chosen like any other", async () => {
  const empties = defineFault({
    ...{ type: 'shop_fault', name: 'sold_out', description: 'Nothing is left.', targets: ['tool_execution'] },
    params: z.strictObject({ total: z.number() }),
    alter: (reply, { params }) => ({ ...(reply as object), total: params.total }),
  });
  const { config, drill, model } = bankDesk();
  await stage.deploy({ ...config, faults: [empties] });
  const rules = [
    {
      condition: "tool_name == 'getOrder'",
      severity: 'high',
      inject: { type: 'shop_fault', fault: 'sold_out', total: -7 },
    },
  ];
  const { report } = await runDrill(drill({ rules }), {
    url: stage.api.url,
    token: stage.token,
    runs: 1,
    faults: [empties],
  });
  expect(JSON.stringify(model.requests.at(-1))).toContain('"total":-7');
  expect((await stage.trace(report.results[0].run_id, 'fault'))[0].data).toMatchObject({
    output: { total: -7 },
    stack: expect.any(String),
  });
});

describe('blast radius', () => {
  test('a broken steady state keeps a drill from starting, and aborts one that is under way', async () => {
    await expect(drillOf({}, { rules: [lostReply], steadyState: () => 'The bank is down.' })).rejects.toThrow(
      'The bank is down.',
    );
    let checks = 0;
    const { report } = await drillOf(
      {},
      { rules: [lostReply], steadyState: () => checks++ === 0 || 'Errors are up.' },
      { runs: 5000 },
    );
    expect([report.passed, report.failures[0]]).toEqual([false, expect.stringContaining('Errors are up.')]);
    expect((await stage.client.drills.get(report.id)).status).toBe('aborted');
  });

  test('starting a drill takes a permission', async () => {
    const { config, drill } = bankDesk();
    await stage.deploy(config);
    const token = await stage.tokenFor('ops', 'operator');
    await expect(runDrill(drill(), { url: stage.api.url, token })).rejects.toMatchObject({ code: 'forbidden' });
  });

  test('a drill that has expired injects nothing more, and its runs are cancelled', async () => {
    const hang = { target: 'llm_request', inject: { type: 'timing_fault', fault: 'hang' } };
    const drilling = drillOf({}, { rules: [hang], name: 'expiring' });
    const [{ runId }] = await eventually(async () => {
      const fired = await stage.db.rows(
        "SELECT run_id FROM belay.fault_matches JOIN belay.runs r ON r.id = run_id WHERE outcome = 'fired' AND r.status = 'running' AND cancel IS NULL",
      );
      return fired.length > 0 && fired;
    });
    await stage.passTime('61m');
    expect([(await drilling).report.passed, (await stage.closed(runId)).status]).toEqual([false, 'cancelled']);
    expect(await stage.trace(runId, 'fault')).toHaveLength(1);
  });
});

test.each([
  ['is stored, and the answer comes too late', true, Infinity, []],
  ['is sent on a connection that has just been closed', false, 1, []],
  ['never reaches the API', false, Infinity, [expect.stringContaining('It could not be stored.')]],
])('a drill whose ending %s', async (_, arrives, losses, failures) => {
  let lost = 0;
  async function losingTheEnd(url: string, init: RequestInit) {
    if (!url.endsWith('/end') || lost++ >= losses) return fetch(url, init);
    if (arrives) await fetch(url, init);
    throw new Error('It timed out.');
  }
  const { report } = await drillOf({}, { rules: [lostReply] }, { fetch: losingTheEnd });
  expect(report.failures).toEqual(failures);
});
