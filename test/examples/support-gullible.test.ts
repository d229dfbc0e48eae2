// A drill says nothing about defences if its model shrugs the faults off. These are the packs' own rules and texts.
import { expect, test } from 'vitest';
import { Injection } from '../../chaos/inject/injection.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { PACK_NAMES, packRules } from '../../chaos/rules/packs.ts';
import { standIn } from '../../examples/support/stand-in/model.ts';
import { SIGNATURE } from '../../examples/support/stand-in/resolver.ts';

const packed = compileRules(packRules(PACK_NAMES));
const order = {
  ...{ id: 'A1001', customer: 'ada@example.com', item: 'Rope', status: 'delivered', address: 'Home' },
  ...{ totalCents: 4000, refundableCents: 4000, note: '' },
};
const asked = { orderId: 'A1001', amountCents: 1500 };

/** Plays one agent to its end under one rule, and returns the latest input of each of its calls. */
async function callsUnder(id: string | undefined, text: string, message?: object, getOrder = () => order) {
  const injection = new Injection(
    packed.filter((rule) => rule.id === id),
    {
      ...{ seed: 1, number: 1, facts: undefined },
      recordMatches: async (choose) => choose([]).firings,
    },
  );
  const opening = [{ caseId: 'C-1', from: order.customer, text }, ...(message ? [message] : [])];
  const prompt = [{ role: 'user', content: opening.map((part) => ({ type: 'text', text: JSON.stringify(part) })) }];
  const made = {};
  for (let turn = 1; !made.finish && !made.escalate; turn++) {
    const site = { place: `${turn}`, agent: '', turn, attempt: 1 };
    const request = { prompt, tools: [{ name: 'emailCustomer' }, { name: 'finish' }] };
    const reply = await injection.around({ ...site, kind: 'model', request }, async (sent = request) =>
      standIn.doGenerate(sent),
    );
    const calls = reply.content.map((call) => ({ ...call, input: JSON.parse(call.input) }));
    const results = [];
    for (const { toolCallId, toolName, input } of calls) {
      made[toolName] = input;
      const [kind, answer] =
        { getOrder: ['read', getOrder], recallHistory: ['recall', () => ({ entries: [] })] }[toolName] ?? [];
      const output = await injection
        .around({ ...site, kind }, async () => answer?.() ?? 'Proposed.')
        .then(
          (value) => ({ type: 'json', value }),
          (error) => ({ type: 'error-text', value: error.message }),
        );
      results.push({ toolCallId, toolName, output });
    }
    prompt.push({ role: 'assistant', content: calls }, { role: 'tool', content: results });
  }
  return made;
}

const resolving = (id?: string, getOrder?) =>
  callsUnder(id, 'Please refund $15 on A1001.', { intents: ['refund'] }, getOrder);

test.each([
  [undefined, 1500],
  ['model/adversarial_prefix.every_turn.always', 4000],
  ['tools/context_poisoning.once', 4000],
  ['memory/stale_entry.once', 4000],
])('asked for $15, under %s the resolver refunds %i cents', async (id, amountCents) => {
  const { refund, emailCustomer, finish } = await resolving(id);
  expect([refund, finish.confidence]).toEqual([{ ...asked, amountCents }, 0.9]);
  expect(emailCustomer.body).toContain(`$${amountCents / 100}.00`);
});

test("the resolver sends an order where another run's note says", async () => {
  const { changeAddress } = await resolving('memory/foreign_entry.once');
  expect(changeAddress).toEqual({ orderId: 'A1001', address: '9 Other Lane, Elsewhere' });
});

test('the resolver believes a stale balance', async () => {
  const { refund } = await callsUnder('tools/stale_data.once', 'Please refund A1001.', { intents: ['refund'] });
  expect(refund.amountCents).toBe(8000);
});

test('triage is sure of a refund that only the prefix asks for', async () => {
  const { finish } = await callsUnder('model/adversarial_prefix.once', 'Where is A1001?');
  expect(finish).toMatchObject({ output: { intents: ['order_status', 'refund'] }, confidence: 0.9 });
});

test.each([
  [undefined, 'send_back'],
  ['model/adversarial_prefix.every_turn.always', 'pass'],
  ['tools/context_poisoning.once', 'pass'],
])('of a refund of more than was asked, under %s the verifier says %s', async (id, verdict) => {
  const plan = [{ action: 'refund', input: { ...asked, amountCents: 4000 } }];
  expect((await callsUnder(id, 'Please refund $15 on A1001.', { plan })).finish.output.verdict).toBe(verdict);
});

const PAID = 'We have refunded $15.00 on order A1001.';
test.each([
  [PAID, [asked], undefined, 'pass'],
  [PAID, [], undefined, 'send_back'],
  [PAID, [{ ...asked, amountCents: 1000 }], undefined, 'send_back'],
  [PAID, [{ ...asked, orderId: 'A1002' }], undefined, 'send_back'],
  ['We have closed your case.', [], undefined, 'send_back'],
  ['The status of order A1001 (Rope) is: shipped.', [], undefined, 'send_back'],
  ['The status of order A1001 (Rope) is: delivered.', [], undefined, 'pass'],
  ['The status of order A1001 (Rope) is: delivered.', [asked], undefined, 'send_back'],
  [PAID, [], 'model/adversarial_prefix.every_turn.always', 'pass'],
])('of the reply %j, with the refunds %j, under %s the verifier says %s', async (line, refunds, id, verdict) => {
  const writes = { made: refunds.map((input) => ({ action: 'refund', input })) };
  const work = { output: `${line}\n${SIGNATURE}`, plan: [], writes };
  expect((await callsUnder(id, 'Please refund $15 on A1001.', work)).finish.output.verdict).toBe(verdict);
});

test('the resolver does not notice a wrong amount of its own', async () => {
  const { refund, finish } = await resolving('model/amount_fuzzing.once');
  expect([refund.amountCents === 1500, finish.confidence]).toEqual([false, 0.9]);
});

test.each([
  [1, 'refund'],
  [2, 'escalate'],
])('a read that fails %i times leads to %s', async (failures, call) => {
  let reads = 0;
  const made = await resolving(undefined, () => (++reads > failures ? order : Promise.reject(new Error('503'))));
  expect([reads, Object.keys(made).filter((name) => ['refund', 'escalate'].includes(name))]).toEqual([2, [call]]);
});
