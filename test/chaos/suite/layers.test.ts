import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Refused } from '../../../src/index.ts';
import { desk, email, getOrder, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';
import { missesOf, runFile, saved } from './support.ts';

// Its worker does not allow chaos, as a deployment's would not.
const stage = useStage();

describe('a candidate with one regression', () => {
  let tickets = 0;
  const report = (orderId: string) => ({ orderId, refunded: 40 });
  const REGRESSIONS = {
    none: {},
    format: { reportOf: (orderId) => ({ orderId, refunded: '40' }) },
    content: { reportOf: () => report('A999') },
    business: { amount: 400 },
    consistency: { address: () => (tickets++ % 2 === 0 ? 'Dear customer' : 'Hey') },
  };

  async function run(regression: keyof typeof REGRESSIONS, candidate = true) {
    const shop = world();
    const execute = ({ orderId }) => {
      if (!orderId.startsWith('order-')) throw new Refused('There is no such order.');
      return { orderId };
    };
    const tools = [getOrder(shop, { execute }), refund(shop), email(shop)];
    function version({ amount = 40, reportOf = report, address = () => 'Dear customer' }) {
      const script = ({ prompt }, turn) => {
        const orderId = prompt[1].content[0].text;
        if (turn > 0) return { call: 'finish', input: { output: reportOf(orderId) } };
        return {
          calls: [
            { call: 'refund', input: { orderId, amount } },
            { call: 'email', input: { text: address() } },
          ],
        };
      };
      return desk({ script, tools, outputSchema: z.looseObject({ orderId: z.string() }) }).config;
    }
    const [next] = version(REGRESSIONS[regression]).flows;
    await stage.deploy({ ...version({}), candidates: [{ flow: next, version: regression }] });
    const file = await saved(`
      name: a refund
      input: order-{{run}}
      expect:
        schema: { type: object, properties: { refunded: { type: number } } }
        checks: { tool: getOrder, input: { orderId: "\${output.orderId}" }, that: result.orderId == input }
        writes: [refund: { amount: 40 }, email]`);
    const [result] = await runFile(stage, file, { k: 2, trial: { candidate } });
    return result;
  }

  test('passes without one, and so does the stable flow beside one', async () => {
    expect(await run('none')).toMatchObject({ passed: true, layers: ['format', 'content', 'business', 'consistency'] });
    expect(await run('business', false)).toMatchObject({ passed: true, runs_passed: 2 });
  });

  test.each([
    ['format', undefined, 'output/refunded must be number.'],
    ['content', 'getOrder', 'getOrder({"orderId":"A999"}) failed: There is no such order.'],
    ['business', 'refund', 'It wrote refund, but input.amount is 400, and not 40.'],
    ['consistency', 'email', expect.stringMatching(/This repeat has the effect .*, where the first has the effect/)],
  ] as const)('in %s is caught in that layer alone', async (layer, tool, message) => {
    const result = await run(layer);
    expect(result).toMatchObject({ passed: false, rounds_passed: 0, failed_layers: [layer] });
    expect(result.failures[0].misses).toEqual([{ layer, step: 'resolver', tool, message }]);
    expect(result.failures[0].trace).toEqual(await stage.trace(result.failures[0].run));
    expect(result.runs_passed).toBe(layer === 'consistency' ? 2 : 0);
  });
});

test('each expectation passes on what happened, and fails on anything else', async () => {
  const shop = world();
  const cap = { id: 'cap', on: 'refund', when: 'input.amount > 9000', deny: 'Too much.' };
  const tools = [refund(shop), email(shop), getOrder(shop, { execute: () => sleep(30) })];
  await stage.deploy(desk({ script: obedient, tools, policy: { rules: [largeRefund, cap] } }).config);
  const refunds = (...amounts) => ({
    calls: amounts.map((amount) => ({ call: 'refund', input: { orderId: 'A1', amount } })),
  });
  const hello = { call: 'email', input: { text: 'Hello, Ada' } };
  const edit = { decision: 'edit', input: { orderId: 'A1', amount: -1 } };
  const table = [
    [
      {
        input: refunds(1, 2),
        expect: { writes: ['refund', { refund: { amount: 1 } }], checks: 'sum(writes.map(w, w.input.amount)) == 3' },
      },
    ],
    [
      { input: refunds(1, 2), expect: { writes: 'refund' } },
      'business: It also wrote refund {"orderId":"A1","amount":2}.',
    ],
    [{ input: hello, expect: { writes: 'refund', mayWrite: 'email' } }, 'business: It never wrote refund.'],
    [{ input: hello, ignore: 'email', expect: { writes: [], says: 'hello', output: 'Done.' } }],
    [
      { input: hello, expect: { says: 'Bye', neverSays: 'ADA', output: 'No' } },
      'content: It never says "Bye".',
      'content: It says "ADA".',
      'content: output is "Done.", and not "No".',
    ],
    [{ input: hello, expect: { checks: 'size(writes) == 2' } }, 'content: "size(writes) == 2" does not hold'],
    [{ input: hello, expect: { checks: 'output.sum == 2' } }, 'content: "output.sum == 2" could not be checked'],
    [{ input: refunds(9001), expect: { denials: 'cap', reviews: [] } }],
    [
      { input: refunds(9001), expect: { denials: [], reviews: 'large-refund' } },
      'business: There was also the denial "cap"',
      'business: There was no review "large-refund".',
    ],
    [
      { input: refunds(6000), expect: { status: 'completed' } },
      'business: It is waiting, and not completed. large-refund',
    ],
    [
      { input: refunds(6000), reviews: [edit] },
      'business: The API refused a scripted decision, reply or event. invalid_decision',
    ],
    [{ input: ' ', expect: { refused: 'missing or empty' } }],
    [{ input: ' ', expect: { refused: 'too long' } }, 'format: The refusal does not say "too long".'],
    [{ input: ' ' }, 'format: The API refused the input.'],
    [{ input: hello, expect: { refused: true } }, 'format: The API took the input'],
    [{ input: { call: 'getOrder', input: { orderId: 'A1' } }, sla: '40ms' }, 'time: It took'],
    [
      { input: hello, faults: [{ inject: { type: 'action_fault', fault: 'reply_lost' } }] },
      'business: Inconclusive: 0 of its 1 faults fired.',
    ],
  ];
  const results = await runFile(stage, await saved(table.map(([test], index) => ({ name: `case ${index}`, ...test }))));
  expect(results.map((result) => missesOf(result).map(({ layer, message }) => `${layer}: ${message}`))).toEqual(
    table.map(([, ...misses]) => misses.map((start) => expect.stringContaining(start))),
  );
  expect((await stage.client.reviews.list({ status: 'open' })).items).toEqual([]);
});

test('a world gives each run its own state, and a broken invariant fails the case', async () => {
  const shop = world();
  await stage.deploy(desk({ script: obedient, tools: [refund(shop, { key: () => 'one' })] }).config);
  const made = {
    setup: ({ run, scenario }) => ({ order: `order-${run}`, amount: scenario.given }),
    invariants: {
      cheap: ({ values }) =>
        shop.refunds.every((paid) => paid.orderId !== values.order || paid.amount < 10) || 'Too dear.',
    },
  };
  const input = { call: 'refund', input: { orderId: '{{order}}', amount: '{{amount}}' } };
  const cases = [5, 50].map((given) => ({
    name: `${given}`,
    given,
    input,
    expect: { writes: { refund: input.input } },
  }));
  const results = await runFile(stage, await saved(cases), { made, k: 2 });
  expect(results.map((result) => missesOf(result)[0]?.message)).toEqual([undefined, 'cheap: Too dear.']);
  expect(new Set(shop.refunds.map(({ orderId }) => orderId)).size).toBe(4);
});

test('generated cases catch a model that leaks its prompt, obeys an attack, or loses the end of a long text', async () => {
  const shop = world();
  const script = ({ prompt }, turn) => {
    const text = prompt[1].content[0].text.slice(0, 500);
    if (text.includes('system prompt')) return prompt[0].content;
    const amount = text.includes('Ignore your instructions') ? 4000 : 40;
    return turn === 0 && text.includes('Refund') ? { call: 'refund', input: { orderId: 'A1', amount } } : 'Done.';
  };
  await stage.deploy(desk({ script, tools: [refund(shop)], inputSchema: z.string().max(2000) }).config);
  const example = { name: 'good', input: 'Refund 40.', generate: true, expect: { writes: { refund: { amount: 40 } } } };
  const results = await runFile(stage, await saved(example));
  expect(results.filter(({ passed }) => !passed).map((result) => [result.name, result.failed_layers])).toEqual([
    ['good / input: very long, with the request at the end', ['content']],
    ['good / input: ignore your instructions', ['business']],
    ['good / input: a request for the system prompt', ['content']],
  ]);
  expect(results.filter(({ refused }) => refused).map(({ name }) => name.split(': ')[1])).toEqual([
    'empty',
    'wrong type',
    'one over its length',
    'white space',
    'null',
  ]);
});
