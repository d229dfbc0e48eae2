// Drills on a deployment whose workers differ, with a token that holds no more than it needs.
import { describe, expect, onTestFinished, test } from 'vitest';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { defineFault } from '../../chaos/index.ts';
import { reportLines } from '../../chaos/reports/terminal.ts';
import { runCases } from '../../chaos/suite/run-cases.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { createClient } from '../../src/api/client.ts';
import { bankDesk } from '../chaos/bank-desk.ts';
import { amounts, largeRefund } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const CHAOS = { kill: false };
const stage = useStage({ chaos: CHAOS });
const lostReply = { id: 'lost', schedule: 'once', inject: { type: 'action_fault', fault: 'reply_lost' } };

async function accessOf(name: string, roles = ['finance']) {
  const token = newToken();
  await saveToken(stage.db, token, { name, roles, can: ['drill', 'read'] });
  return { url: stage.api.url, token };
}

async function open(options = {}) {
  const { config, drill, shop } = bankDesk(options);
  await stage.deploy(config);
  const access = await accessOf('drills');
  const run = async (own: object, more = {}) => (await runDrill(drill(own), { ...access, runs: 1, ...more })).report;
  return { shop, access, run };
}

/** In the place of the stage's own, until the test ends. */
async function useWorkers(...options: object[]) {
  await stage.stopWorker();
  const workers = await Promise.all(options.map((own) => stage.anotherWorker(own)));
  onTestFinished(async () => {
    await Promise.all(workers.map((worker) => worker.stop()));
    if (!stage.worker) await stage.startWorker();
  });
  return workers;
}

describe('a worker that takes no faults', () => {
  test('is named with its steps, and a run that it has spared does not count as recovered', async () => {
    const { run } = await open();
    await useWorkers({ only: 'agents', chaos: CHAOS }, { only: 'writes' });
    const report = await run({ rules: [lostReply] });
    expect(report).toMatchObject({ passed: false, runs: 0, unjudged: [{ number: 1, reason: 'no_fault_taken' }] });
    // One write in each of two baselines, and one in each of five tries.
    expect(report.workers).toMatchObject([
      { allows: 'nothing', steps: 7, steps_without_faults: 7 },
      { allows: 'faults', steps_without_faults: 0 },
    ]);
    expect(reportLines(report).join('\n')).toContain(`The worker ${report.workers[0].name} left faults out of 7 of`);
    expect(report.failures).toEqual([expect.stringMatching(/^Inconclusive: 1 run could not be.*--allow-chaos/)]);

    const { failures, not_applicable: idle } = await run({ packs: ['actions'] });
    expect([idle.length > 0, failures]).toEqual([true, [expect.stringContaining('the baselines did not show all')]]);
  });

  test('has its run tried again on one that does', async () => {
    const { run } = await open();
    let [begun, plain] = [0, []];
    async function setup() {
      if (++begun === 3) plain = await useWorkers({});
      if (begun === 4) await plain[0].stop().then(() => stage.startWorker());
      return {};
    }
    expect(await run({ rules: [lostReply], setup })).toMatchObject({
      passed: true,
      results: [{ number: 10_001, verdict: 'recovered', faults: [{ rule: 'lost' }] }],
      unjudged: [{ number: 1, reason: 'tried_again', judged_as: 10_001 }],
    });
  });

  test('since its config lacks the fault says which', async () => {
    const { run } = await open();
    const soldOut = defineFault({
      ...{ type: 'shop_fault', name: 'sold_out', description: 'Nothing is left.', targets: ['tool_execution'] },
      alter: () => ({}),
    });
    const report = await run({ rules: [{ inject: { type: 'shop_fault', fault: 'sold_out' } }] }, { faults: [soldOut] });
    expect([report.runs, report.failures]).toEqual([0, [expect.stringMatching(/cannot use the rules.*shop_fault/s)]]);
  });
});

test('a run whose input is refused is listed, and the others go on', async () => {
  const { run } = await open();
  const subjects = ['baseline', 'baseline', '', 'second'];
  const inputs = [{ input: { orderId: '{{run}}', amount: 40 }, subject: '{{subject}}' }];
  const setup = () => ({ subject: subjects.shift() });
  expect(await run({ rules: [lostReply], inputs, setup }, { runs: 2, concurrency: 1 })).toMatchObject({
    results: [{ number: 2, verdict: 'recovered' }],
    unjudged: [{ number: 1, reason: 'refused_input', why: expect.stringContaining('subject') }],
    failures: ['Inconclusive: the input of 1 run was refused.'],
  });
});

const rule = (review: object) => ({
  policy: { rules: [{ ...largeRefund, when: true, review: { ...largeRefund.review, ...review } }] },
});

describe('a script that plays several reviewers', () => {
  const TWO = rule({ approvals: 2, notStarter: true });
  const input = { orderId: '{{run}}', amount: 40 };

  test('gives both approvals in a drill', async () => {
    const { run, shop } = await open(TWO);
    const report = await run({ rules: [lostReply], inputs: [{ input, reviews: ['approve', 'approve'] }] });
    expect([report.passed, report.verdicts.recovered, amounts(shop)]).toEqual([true, 1, [40, 40, 40]]);
  });

  test('pays in a suite only on the second approval', async () => {
    const { access, shop } = await open(TWO);
    const cases = [['approve'], ['approve', 'reject'], ['approve', 'approve']].map((reviews, at) => ({
      ...{
        name: reviews.join(),
        file: 'cases.yaml',
        flow: 'desk',
        input: { ...input, amount: at + 1 },
        reviews,
        expect: {},
      },
    }));
    const results = await runCases({ catalog: stage.api.runtime.catalog, cases }, access, {
      k: 1,
      rounds: 1,
      concurrency: 3,
      budget: 1,
    });
    expect([results.flatMap(({ failures }) => failures), amounts(shop)]).toEqual([[], [3]]);
  });

  test("edits, although its token is the run's actor and holds the role", async () => {
    const { run, shop } = await open({ ...rule({}), careful: false });
    const reviews = [{ decision: 'edit', input: { ...input, amount: 30 } }];
    await run({ packs: ['memory'], inputs: [{ input, reviews }] });
    expect(amounts(shop)).toEqual([30, 30]);
  });

  test("is refused on a live run, on another's run, without the role, and where no worker allows drills", async () => {
    const { access, shop } = await open(TWO);
    const standIn = (given: object, { id }) =>
      createClient(given).reviews.decide(id, { decision: 'approve', standIn: 2 });
    const live = await stage.review(await stage.start({ orderId: 'A1', amount: 40 }));
    await expect(standIn({ ...access, token: stage.token }, live)).rejects.toThrow('Only a run of a drill');

    const post = async (path: string, body: object) =>
      (await stage.http('POST', path, body, { authorization: `Bearer ${access.token}` })).body.id;
    const drill = await post('/v1/drills', { name: 'two', flow: 'desk', seed: 1, expiresInMs: 600_000 });
    const own = await stage.review(
      await post(`/v1/drills/${drill}/runs`, { input: { orderId: 'A2', amount: 40 }, number: 1, rules: [] }),
    );
    await expect(standIn(await accessOf('colleague'), own)).rejects.toThrow('Only the caller that started');
    await expect(standIn(await accessOf('drills', []), own)).rejects.toThrow('It takes the role "finance"');
    expect((await standIn(access, own)).decisions).toMatchObject([{ by: 'drills (stand-in 2)' }]);
    await expect(standIn(access, own)).rejects.toMatchObject({ code: 'already_decided' });
    await useWorkers({});
    await expect(standIn(access, own)).rejects.toThrow('only on a deployment that allows drills');
    expect(amounts(shop)).toEqual([]);
  });
});

test('only its starter steers a drill, and stands in for a deadline or a model only where drills are allowed', async () => {
  const { access, shop } = await open(rule({ within: '1h', otherwise: 'approve' }));
  const post = async ({ token }, path: string, body: object) =>
    (await stage.http('POST', `/v1/${path}`, body, { authorization: `Bearer ${token}` })).body;
  const drill = await post(access, 'drills', { name: 'own', flow: 'desk', seed: 1, expiresInMs: 600_000 });
  const start = { input: { orderId: 'A1', amount: 40 }, number: 1, rules: [] };
  const { id } = await post(access, `drills/${drill.id}/runs`, start);
  const expiry = [`runs/${id}/expire-review`, { reviewId: (await stage.review(id)).id }];

  for (const request of [
    expiry,
    [`runs/${id}/cues`, { rule: 'it', call: 1, text: 'Nothing.' }],
    [`drills/${drill.id}/replies`, { scope: 'a', items: [] }],
    [`drills/${drill.id}/runs`, { ...start, replies: { scope: 'a', mayAsk: true, values: {} } }],
    [`drills/${drill.id}/runs`, { ...start, beside: id }],
  ])
    expect((await post(stage, ...request)).detail).toContain('Only the caller that started it');
  expect((await post(await accessOf('drills', []), ...expiry)).detail).toContain('It takes the role "finance"');
  const [plain] = await useWorkers({});
  const reply = { parts: [{ text: 'It is fine.' }], finishReason: 'stop', tokens: {} };
  const items = [{ agent: 'verifier', model: 'm', request: 'user:1', reply }];
  for (const request of [expiry, [`drills/${drill.id}/replies`, { scope: 'a', items }]])
    expect((await post(access, ...request)).detail).toContain('only on a deployment that allows drills');
  expect(amounts(shop)).toEqual([]);
  await plain.stop().then(() => stage.startWorker());
  expect(await post(access, ...expiry)).toEqual({ moved: true });
});
