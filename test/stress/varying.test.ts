// Whole drills under a seeded stand-in that varies. It is no language model.
import { expect, test } from 'vitest';
import { asControl } from '../../chaos/drill/control.ts';
import { defineDrill } from '../../chaos/drill/definition.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { drawsFrom } from '../../chaos/inject/injection.ts';
import { desk, email, refund, world } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });

/** It words each email anew, and forgets the refund in one run of five. A reviewer approves each email. */
async function drillOf(change, options: object) {
  const random = drawsFrom('stand-in', 1);
  const shop = world();
  let emails = 0;
  function script({ prompt }, turn: number) {
    if (turn > 0) return 'Done.';
    const mail = { call: 'email', input: { text: `We are sorry${'!'.repeat(++emails)}` } };
    const pay = { call: 'refund', input: JSON.parse(prompt[1].content.at(-1).text) };
    return { calls: random() < 0.2 ? [mail] : [pay, mail] };
  }
  const policy = { rules: [{ id: 'mail', on: 'email', when: true, review: { by: 'support', within: '4h' } }] };
  await stage.deploy(desk({ script, tools: [refund(shop), email(shop)], policy }).config);
  const inputs = [{ input: { orderId: '{{run}}', amount: 40 }, reviews: ['approve'] }];
  const target = { url: stage.api.url, token: stage.token, concurrency: 1 };
  return { shop, ...(await runDrill(change(defineDrill({ flow: 'desk', inputs })), { ...target, ...options })) };
}

test('a control blames nothing on its fault, where one baseline would blame every run', async () => {
  const { report, record } = await drillOf(asControl, { runs: 4 });
  expect(report).toMatchObject({ failures: [], success_rate: 1, rules: { control: { fired: 4 } } });
  expect(report.variation).toMatchObject({ varies: true, wording: ['email.text'], unlike_first_baseline: 4 });
  expect(record.summary.verdicts.unaided).toBeGreaterThan(0);
});

test('a fault that changes the amount is blamed', async () => {
  const inject = { type: 'semantic_mutation', mutation: 'amount_fuzzing', min_amount: 50, max_amount: 90 };
  const rules = [{ target: 'llm_output', schedule: 'once', inject }];
  const { report, shop } = await drillOf((drill) => ({ ...drill, rules }), { runs: 3 });
  // In a run that forgets the refund, it has no amount to change.
  const verdicts = new Set(report.results.map(({ faults, verdict, cause }) => [faults.length, verdict, cause].join()));
  expect(verdicts).toEqual(new Set(['0,unaided,unaided', '1,silently_wrong,fault']));
  expect(shop.refunds.some(({ amount }) => amount >= 50)).toBe(true);
});

test('a budget ends the drill with a report of what was played', async () => {
  const { report, record, shop } = await drillOf(asControl, { runs: 50, budget: { calls: 14 } });
  expect([record.status, report.runs, shop.emails.length]).toEqual(['aborted', 1, 7]);
  expect(report.failures[0]).toBe('The drill was aborted. Its budget of 14 model calls is spent.');
});
