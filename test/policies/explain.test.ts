import { expect, test } from 'vitest';
import { explain } from '../../policies/explain.ts';
import { agents, catalog, compile } from './shop.ts';

const { policy } = compile({
  agents: { resolver: agents.resolver },
  roles: { public: { classes: ['read'] }, customer: { classes: ['write'] }, finance: {} },
  totals: { refunded: { on: 'refund', sum: 'input.amount', per: 'input.orderId' } },
  rules: [
    { id: 'own', on: 'refund', when: 'before.customerId != actor.id', deny: 'Not yours.' },
    { id: 'split', on: 'refund', when: 'totals.refunded > 50 && input.reason == "late"', review: { by: 'finance' } },
    { id: 'abroad', on: 'getOrder', when: 'actor.?attributes.region.orValue("") == "us"', deny: 'Not here.' },
    { id: 'unsure', on: 'triage', when: 'confidence < 0.7 && "refund" in output.intents', review: { by: 'finance' } },
  ],
});
const call = {
  name: 'refund',
  input: { orderId: 'A1', amount: 30 },
  actor: { id: 'ada', roles: ['customer'] },
  before: { customerId: 'ada' },
};
const ask = (changes: object) => explain(catalog, policy, { ...call, ...changes });

test('an explanation gives each rule with the values that it read, defaults included, and the guards that it did not run', async () => {
  expect(await ask({ totals: { refunded: 60 } })).toMatchObject({
    verdict: 'review',
    decidedBy: { kind: 'rule', name: 'split' },
    rules: [
      { id: 'own', outcome: 'passed', values: { 'before.customerId': 'ada', 'actor.id': 'ada' } },
      { id: 'split', outcome: 'fired', values: { 'totals.refunded': 60, 'input.reason': 'late' } },
    ],
    reviews: [{ by: 'finance' }],
    guards: ['withinBalance'],
    needs: [],
    assumed: [],
  });
});

test('a total that is not given holds this call alone, and it says so', async () => {
  expect(await ask({})).toMatchObject({
    verdict: 'allow',
    assumed: [expect.stringContaining('totals.refunded is 30')],
  });
});

test.each([
  [{ agent: 'mailer' }, 'allow-list', 'mailer'],
  [{ actor: { id: 'ada', roles: ['finance'] } }, 'role', 'finance'],
  [{ actor: undefined, roles: ['finance'] }, 'role', 'finance'],
  [{ readOnly: true }, 'read-only', 'refund'],
  [{ input: { orderId: 'A1' } }, 'schema', 'refund'],
  [{ input: { orderId: 'A1', amount: -1 } }, 'total', 'refunded'],
  [{ before: { customerId: 'ben' }, totals: { refunded: 60 } }, 'rule', 'own'],
  [{ before: {} }, 'rule', 'own'],
])('with %j, the %s denies', async (changes, kind, name) => {
  expect(await ask(changes)).toMatchObject({ verdict: 'deny', decidedBy: { kind, name }, reviews: [] });
});

test.each([
  [{ before: undefined }, ['before']],
  [{ before: undefined, totals: { refunded: 60 } }, ['before']],
  [{ actor: undefined, roles: ['customer'] }, ['actor.id']],
  [{ actor: undefined }, ['actor.roles', 'actor']],
  [{ name: 'closeCase', actor: undefined }, ['actor.roles']],
  [{ name: 'getOrder', before: undefined, input: { id: 'A1' }, actor: undefined, roles: [] }, ['actor.attributes']],
  [{ name: 'triage', before: undefined, input: undefined, confidence: 0.5 }, ['output']],
])('with %j, an explanation does not guess', async (changes, needs) => {
  expect(await ask(changes)).toMatchObject({ verdict: 'unknown', needs });
});

test('what is not given does not matter if the rest settles the rule', async () => {
  expect(await ask({ name: 'triage', before: undefined, input: undefined, confidence: 0.9 })).toMatchObject({
    verdict: 'allow',
  });
});

test('among agents that have the action, it takes one that may use it, and says so', async () => {
  expect(await ask({ name: 'email', before: undefined, input: { text: '' } })).toMatchObject({
    verdict: 'allow',
    assumed: ['The agent is "resolver".', 'The flow is "support".'],
  });
});

test.each([
  [{ name: 'refnd' }, 'Did you mean "refund"?'],
  [{ agent: 'resolvr' }, 'Did you mean "resolver"?'],
  [{ output: {} }, 'takes no --output'],
  [{ name: 'email' }, 'takes no --before'],
  [{ flow: 'news' }, 'No agent has "refund" in the flow "news".'],
  [{ totals: { refundd: 1 } }, 'Did you mean "refunded"?'],
])('%j is wrong usage', async (changes, message) => {
  await expect(ask(changes)).rejects.toMatchObject({
    code: 'invalid_usage',
    message: expect.stringContaining(message),
  });
});

test("a denial's reason leaves the rule's id to decidedBy", async () => {
  const { decidedBy, reason } = await ask({ before: { customerId: 'someone else' } });
  expect([decidedBy.name, reason]).toEqual(['own', 'Not yours.']);
});
