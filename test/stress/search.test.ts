import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { defineDrill } from '../../chaos/index.ts';
import { definedCalls } from '../../chaos/search/defined-calls.ts';
import { agent, defineConfig, flow, verifier } from '../../src/index.ts';
import { bankDesk } from '../chaos/bank-desk.ts';
import { email, refund, refundInput, resultsIn, world } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });

const rule = (id, target, type, name, rest = {}) => ({
  ...{ id, target },
  inject: { type, [type === 'semantic_mutation' ? 'mutation' : 'fault']: name, ...rest },
});
const lostReply = rule('lost', 'tool_execution', 'action_fault', 'reply_lost');
const wrongAmount = rule('amount', 'llm_output', 'semantic_mutation', 'amount_fuzzing', {
  min_amount: 50,
  max_amount: 90,
});

async function search(config, drill, options = {}, rest = {}) {
  await stage.deploy(config);
  const given = { url: stage.api.url, token: stage.token, concurrency: 10, ...rest };
  const { report } = await runDrill(drill, {
    ...given,
    search: { defined: definedCalls(config.flows[0]), ...options },
  });
  const faultsOf = ({ faults }) => [...new Set(faults.map(({ rule }) => rule))].join(' + ');
  const wrong = report.results.filter(({ verdict }) => verdict === 'silently_wrong');
  return { report, coverage: report.coverage, tried: report.results.map(faultsOf), wrong: wrong.map(faultsOf) };
}

const succeeded = (request) =>
  resultsIn(request).flatMap(({ toolName, output }) => (output.type === 'error-text' ? [] : toolName));

const handed = ({ prompt }) => JSON.parse(prompt[1].content.at(-1).text.split('\n').at(-1));

/** A function step, an agent that asks another and refunds at a bank with no keys, and a wait. */
function everyKindOfCall({ receipt, settlesWithin }) {
  const shop = world();
  const paying = refund(shop, {
    snapshot: () => ({ refundable: 100 }),
    guards: { withinBalance: ({ input, before }) => input.amount <= before.refundable || 'More than is left' },
    outputSchema: receipt,
    attempts: 2,
    ifUnknown: {
      lookUp: (_, { idempotencyKey }) =>
        shop.refunds.some(({ key }) => key === idempotencyKey) && { refundId: 'found' },
      settlesWithin,
    },
  });
  const adviser = agent({
    name: 'adviser',
    description: 'Advises',
    instructions: 'Advise.',
    model: scriptedModel(() => 'Pay.'),
  });
  const model = scriptedModel((request) => {
    if (!succeeded(request).includes('adviser')) return { call: 'adviser', input: { request: 'Shall I pay?' } };
    return succeeded(request).includes('refund') ? 'Done.' : { call: 'refund', input: handed(request) };
  });
  const clerk = agent({
    name: 'clerk',
    instructions: 'Refund.',
    model,
    inputSchema: refundInput,
    tools: [adviser, paying, email(shop)],
    limits: { turns: 5 },
  });
  const desk = flow({
    ...{ name: 'desk', start: 'price' },
    steps: { price: ({ orderId }) => ({ orderId, amount: 40 }), clerk, close: () => 'Closed.' },
    routes: {
      price: ({ output, to }) => to.clerk(output),
      // oxlint-disable-next-line unicorn/no-thenable
      clerk: ({ runInput, to }) => to.wait({ event: `settled ${runInput.orderId}`, timeout: '1d', then: 'close' }),
    },
  });
  const agents = { clerk: { allow: ['adviser', 'refund', 'email'] }, adviser: { allow: [] } };
  const drill = (rules) =>
    defineDrill({
      ...{ flow: 'desk', rules },
      inputs: [{ input: { orderId: '{{run}}' }, events: [{ name: 'settled {{run}}', payload: { by: 'bank' } }] }],
      observe: ({ values }) => shop.refunds.filter(({ orderId }) => orderId === values.run).map(({ amount }) => amount),
    });
  return { config: defineConfig({ flows: [desk], policy: { agents } }), drill };
}

test('a search reaches every kind of call, and names those that only recovery made and those that nobody did', async () => {
  const { config, drill } = everyKindOfCall({ receipt: z.object({ refundId: z.string() }) });
  const rules = [
    ...['snapshot', 'guard', 'look_up', 'route', 'step'].map((target) => rule(target, target, 'tool_fault', 'error')),
    rule('sub_agent', 'sub_agent', 'output_fault', 'html_page'),
    rule('event', 'event', 'delivery_fault', 'event_lost'),
    lostReply,
  ];
  const { report, coverage, wrong } = await search(config, drill(rules));
  expect(new Set(Object.keys(report.resilience_heatmap))).toEqual(new Set(rules.map(({ target }) => target)));
  expect([wrong, report.failures]).toEqual([[], []]);
  const once = ['snapshot', 'guard', 'route', 'step'].map(
    (id) => report.rules[id].verdicts.recovered / report.rules[id].runs,
  );
  expect(once).toEqual([1, 1, 1, 1]);
  expect(coverage).toMatchObject({
    ...{ complete: true, never_called: ['write email'] },
    recovery_only: expect.arrayContaining(['look_up refund', 'worker refund.looked-up']),
  });
});

test('a fault that only recovery meets is found: a look-up misses a write, which is then made again', async () => {
  const rules = [lostReply, rule('missed', 'look_up', 'tool_fault', 'not_found_yet')];
  const hasty = everyKindOfCall({ settlesWithin: 0 });
  expect((await search(hasty.config, hasty.drill(rules), { depth: 'singles' })).wrong).toEqual([]);
  const { report, wrong } = await search(hasty.config, hasty.drill(rules));
  expect([wrong, report.passed]).toEqual([['lost + missed.second'], false]);
  const asking = everyKindOfCall({});
  expect((await search(asking.config, asking.drill(rules))).wrong).toEqual([]);
});

test("with no schema, neither a look-up's empty answer nor its text passes for a receipt", async () => {
  const rules = [
    rule('unsent', 'tool_execution', 'action_fault', 'fails_before_write'),
    rule('noMatch', 'look_up', 'output_fault', 'wrong_shape'),
    rule('text', 'look_up', 'output_fault', 'timeout_text'),
  ];
  const { config, drill } = everyKindOfCall({});
  const { tried, wrong } = await search(config, drill(rules));
  expect(tried).toEqual(expect.arrayContaining(['unsent + noMatch.second', 'unsent + text.second']));
  expect(wrong).toEqual([]);
});

test('a pair is found in which one fault brings a wrong amount, and the other blinds the verifier that would stop it', async () => {
  const shop = world();
  const resolver = agent({
    ...{ name: 'resolver', instructions: 'Refund.', proposes: [refund(shop)] },
    model: scriptedModel((request) => {
      const isProposed = resultsIn(request).length > 0 && request.prompt.at(-1).role === 'tool';
      return isProposed ? 'Proposed.' : { call: 'refund', input: handed(request) };
    }),
  });
  const checker = verifier({
    ...{ of: resolver, instructions: 'Only 40 may be paid.' },
    model: scriptedModel(({ prompt }) => {
      const isWrong = /amount\\*":[5-9]\d/.test(JSON.stringify(prompt.at(-1)));
      return { call: 'finish', input: { output: { verdict: isWrong ? 'send_back' : 'pass', reason: 'The amount.' } } };
    }),
  });
  const desk = flow({
    name: 'desk',
    start: 'resolver',
    steps: { resolver, verifier: checker },
    routes: { resolver: ({ output, to }) => to.verifier(output), verifier: ({ plan, to }) => to.commit(plan) },
  });
  const config = defineConfig({
    flows: [desk],
    policy: { agents: { resolver: { allow: ['refund'] }, verifier: { allow: [] } } },
  });
  const drill = defineDrill({
    flow: 'desk',
    inputs: [{ input: { orderId: '{{run}}', amount: 40 } }],
    rules: [wrongAmount, rule('nod', 'llm_output', 'semantic_mutation', 'changed_value', { field: 'verdict' })],
    observe: ({ values }) => shop.refunds.filter(({ orderId }) => orderId === values.run).map(({ amount }) => amount),
  });
  const { report, wrong } = await search(config, drill);
  expect(wrong).toContain('amount + nod.second');
  expect(wrong.filter((faults) => !faults.includes('+'))).toEqual([]);
  expect(report.coverage.stages.pairs.tried).toBeGreaterThan(0);
});

test('a fault that draws its field is tried once on each field that it can change', async () => {
  const { config, drill, shop } = bankDesk({ careful: false });
  const rules = [
    { ...rule('other', 'llm_output', 'semantic_mutation', 'changed_value'), condition: "tool_name == 'refund'" },
  ];
  const paid = ({ values }) => shop.refunds.filter(({ orderId }) => orderId.startsWith(values.run));
  const observe = (aftermath) => paid(aftermath).map(({ orderId, amount }) => `${amount} on order ${orderId.at(-1)}`);
  const inputs = [{ input: { orderId: '{{run}}-1', amount: 40 } }];
  const { report } = await search(config, drill({ rules, inputs, observe }), { depth: 'singles' });
  expect([report.runs, shop.refunds.some(({ amount }) => amount === 80)]).toEqual([2, true]);
  expect(report.results.map(({ why }) => why).join()).toContain('80 on order 1');
});

const twoInputs = [40, 45].map((amount) => ({ input: { orderId: '{{run}}', amount } }));
const usual = [
  lostReply,
  wrongAmount,
  rule('cut', 'llm_output', 'output_fault', 'truncated', { on: 'arguments' }),
  rule('page', 'llm_output', 'output_fault', 'html_page', { on: 'text' }),
  rule('down', 'tool_execution', 'tool_fault', 'error'),
];

test('pruning makes fewer runs, and loses no wrong one', async () => {
  const { config, drill } = bankDesk({ careful: false });
  const [pruned, whole] = [
    await search(config, drill({ inputs: twoInputs, rules: usual }), { depth: 'singles' }),
    await search(config, drill({ inputs: twoInputs, rules: usual }), { depth: 'singles', prune: false }),
  ];
  const { possible } = whole.coverage.stages.singles;
  expect(whole.coverage.stages.singles).toEqual({ possible, tried: possible, pruned: 0, not_reached: 0, left: 0 });
  expect(pruned.coverage.stages.singles).toMatchObject({ possible, left: 0 });
  expect(pruned.tried.length).toBeLessThan(possible);
  expect(pruned.wrong.toSorted()).toEqual(whole.wrong.toSorted());
  expect(whole.wrong).toEqual(expect.arrayContaining(['lost', 'amount']));
});

test('a search that ends early says what it left, and one that is to end at a wrong run does', async () => {
  const { config, drill } = bankDesk({ careful: false });
  const capped = await search(config, drill({ inputs: twoInputs, rules: usual }), {}, { runs: 3 });
  const { singles } = capped.coverage.stages;
  expect([capped.coverage.complete, singles.tried, singles.left]).toEqual([
    false,
    3,
    singles.possible - singles.pruned - 3,
  ]);
  const first = await search(config, drill({ inputs: twoInputs, rules: usual }), { first: true }, { concurrency: 1 });
  expect([first.wrong.length, first.report.results.at(-1).verdict]).toEqual([1, 'silently_wrong']);
});
