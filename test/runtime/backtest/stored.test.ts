import { afterAll, expect, test } from 'vitest';
import { databaseNow, parseMoment, timeOf } from '../../../app/cli/time.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { scriptedModel } from '../../../app/testing/index.ts';
import { backtest } from '../../../runtime/backtest/backtest.ts';
import { storedCalls } from '../../../runtime/backtest/stored-calls.ts';
import { agent, each, flow } from '../../../src/index.ts';
import { project, SHOP_PROJECT } from '../../support/cli.ts';
import { desk, getOrder, guardedRefund, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const shop = world();
const configWith = (policy: object) =>
  desk({ tools: [getOrder(shop), guardedRefund(shop)], script: obedient, policy }).config;
const cap = { id: 'cap', on: 'refund', when: 'input.amount > 20000 && input.amount < 30000', deny: 'Too much.' };
const secret = { id: 'secret', on: 'getOrder', when: 'input.orderId == "S"', deny: 'Not that one.' };
const rude = { id: 'rude', on: 'resolver', when: 'subject == "rude"', deny: 'Not like that.' };
const recordedPolicy = { rules: [largeRefund, cap, secret, rude] };
const runs: Record<string, string> = {};

async function judged(policy: object, selection = {}) {
  const deployment = await loadDeployment(configWith(policy));
  return backtest(deployment, storedCalls(stage.db, deployment, selection));
}

const changesIn = ({ changes }) =>
  changes
    .flatMap(({ from, to, examples }) => examples.map(({ where }) => `${runs[where.slice(4)]}: ${from} to ${to}`))
    .sort();

test('the policy that judged the runs gives every recorded verdict again', async () => {
  await stage.deploy(configWith(recordedPolicy));
  async function run(name: string, call: string, input: object, request = {}) {
    const { id } = await stage.run({ calls: [{ call, input: { orderId: 'A', ...input } }] }, request);
    runs[id] = name;
    return id;
  }
  await run('old', 'refund', { amount: 3000 });
  await stage.passTime('2d');
  await run('small', 'refund', { amount: 100 });
  await stage.decide(await run('edited', 'refund', { amount: 9000 }), 'edit', { input: { orderId: 'A', amount: 10 } });
  await run('capped', 'refund', { amount: 25_000 });
  await run('guarded', 'refund', { amount: 90_000 });
  await run('read', 'getOrder', {}, { subject: 'rude' });
  await run('secret', 'getOrder', { orderId: 'S' });

  expect(await judged(recordedPolicy)).toMatchObject({ calls: 14, denied: 4, held: 1, passed: 9, changes: [] });
});

test('another policy shows what changes, and a guard keeps its recorded answer', async () => {
  const balance = { id: 'balance', on: 'refund', when: 'before.refundable == 47000', review: { by: 'finance' } };
  expect(changesIn(await judged({ rules: [balance, { ...secret, when: 'input.orderId == "A"' }] }))).toEqual([
    'capped: denied to unjudged',
    'edited: held to passed',
    'read: denied to passed',
    'read: passed to denied',
    'secret: denied to passed',
    'small: passed to held',
  ]);
});

test('writes from before --since are not judged, but count towards totals', async () => {
  const policy = (within: string) => ({
    totals: { paid: { on: 'refund', sum: 'input.amount', within } },
    rules: [...recordedPolicy.rules, { id: 'total', on: 'refund', when: 'totals.paid == 3100', deny: 'No.' }],
  });
  const selection = { since: timeOf(parseMoment('1h'), await databaseNow(stage.db)), flow: 'desk' };
  const report = await judged(policy('7d'), selection);
  expect([report.calls, changesIn(report)]).toEqual([12, ['small: passed to denied']]);
  expect(changesIn(await judged(policy('1d'), selection))).toEqual([]);
});

test('the branches of each(), with more writes than a page holds, are all read', async () => {
  const script = [
    {
      calls: Array.from({ length: 55 }, (_, index) => ({ call: 'refund', input: { orderId: 'P', amount: index + 1 } })),
    },
    'Done.',
  ];
  const resolver = agent({
    name: 'resolver',
    model: scriptedModel(script),
    instructions: '',
    tools: [refund(world())],
  });
  const flows = [flow({ name: 'batch', steps: { all: each(resolver, { max: 2 }) }, start: 'all' })];
  await stage.deploy({ flows, policy: {} });
  await stage.run(['a', 'b']);
  const deployment = await loadDeployment({ flows, policy: { agents: { resolver: { allow: ['refund'] } } } });
  const report = await backtest(deployment, storedCalls(stage.db, deployment, { flow: 'batch' }));
  expect(report).toMatchObject({ calls: 112, changes: [{ from: 'denied', to: 'passed', count: 110 }] });
});

test("a call of an agent is judged by its caller's allow-list alone", async () => {
  const clerk = agent({ name: 'clerk', description: '', model: scriptedModel(['No.']), instructions: '' });
  const model = scriptedModel([{ call: 'clerk', input: { request: 'Well?' } }, 'Done.']);
  const flows = [
    flow({
      name: 'team',
      steps: { lead: agent({ name: 'lead', model, instructions: '', tools: [clerk] }) },
      start: 'lead',
    }),
  ];
  const rules = [{ id: 'curt', on: 'clerk', when: 'output == "No."', deny: 'Too curt.' }];
  const allowing = (allow: string[]) => ({
    flows,
    policy: { agents: { lead: { allow } }, roles: { public: { allow: [] } }, rules },
  });
  await stage.deploy(allowing(['clerk']));
  await stage.run();
  async function changesUnder(allow: string[]) {
    const deployment = await loadDeployment(allowing(allow));
    return (await backtest(deployment, storedCalls(stage.db, deployment, { flow: 'team' }))).changes;
  }
  expect(await changesUnder(['clerk'])).toEqual([]);
  expect(await changesUnder([])).toMatchObject([{ from: 'passed', to: 'denied', count: 1 }]);
});

const user = await project({ ...SHOP_PROJECT, 'next.yaml': 'agents:\n  resolver: { allow: [getOrder] }\n' });
afterAll(() => user.remove());

test('the command works on a connection that cannot write', async () => {
  const url = new URL(stage.env.DATABASE_URL);
  url.searchParams.set('options', '-c default_transaction_read_only=on');
  const { code, stdout } = await user.belay(['backtest', '--runs', '--flow', 'desk', '--policy', 'next.yaml'], {
    DATABASE_URL: url.href,
  });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^allow-list resolver +5 +0 +0 +2$/m);
  expect(stdout).toContain('Recorded as passed, now denied: 2');
  expect(shop.log).toEqual(['refund 3000', 'refund 100', 'refund 10']);
});
