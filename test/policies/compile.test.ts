import { expect, test } from 'vitest';
import { loadDeployment } from '../../app/process/load-config.ts';
import { scriptedModel } from '../../app/testing/scripted-model.ts';
import { agent, defineConfig, each, flow, parallel } from '../../src/index.ts';
import { refund, world } from '../support/desk.ts';
import { agents, compile, problemsOf } from './shop.ts';

const deny = { id: 'a', on: 'refund', deny: 'No.' };
const gate = { on: 'refund', threshold: 0.7, by: 'finance' };
const roles = { customer: { classes: ['read', 'write'] }, finance: {} };

test.each([
  [{ rule: [] }, 'There is no key "rule". Did you mean "rules"?'],
  [{ agents: { resolvr: { allow: [] } } }, 'There is no agent "resolvr". Did you mean "resolver"?'],
  [{ agents: { resolver: { allow: ['refnd'] } } }, 'There is no tool or action "refnd". Did you mean "refund"?'],
  [{ agents: { resolver: { allow: 'refund, email' } } }, 'Write a list'],
  [{ roles: { customer: { allow: ['emial'] } } }, 'Did you mean "email"?'],
  [{ roles: { customer: { classes: ['raed'] } } }, 'Did you mean "read"?'],
  [{ rules: [deny, deny] }, 'Two rules have the id "a".'],
  [{ rules: [{ ...deny, on: undefined }] }, 'rules.0.on: This is required.'],
  [{ rules: [{ ...deny, on: 'refund, email' }] }, 'A list is written [one, other].'],
  [{ rules: [{ ...deny, review: { by: 'finance' } }] }, 'needs either "deny" or "review"'],
  [{ rules: [{ id: 'a', on: 'refund', review: { by: 'finance, legal' } }] }, 'Write one role'],
  [{ totals: { n: { on: 'getOrder' } } }, 'The tool "getOrder" is no action.'],
  [{ totals: { n: { on: 'refund', sum: 'input.orderId' } } }, 'input.orderId is text, and must be a number.'],
  [{ totals: { n: { on: 'refund', per: 'before.customer' } } }, 'Did you mean "customerId"?'],
  [{ totals: { 'per-day': { on: 'refund' } } }, 'Use letters, digits and "_".'],
  [{ confidence: [gate, gate] }, 'There are two gates on "refund".'],
  [{ confidence: [{ ...gate, threshold: '70%' }] }, 'Write a number from 0 to 1'],
  [{ confidence: [{ ...gate, agent: 'mailr' }] }, 'Did you mean "mailer"?'],
  [{ data: { getOrder: { fields: { public: ['id', 'card.last5'] } } } }, 'no field "last5". Did you mean "last4"?'],
  [{ data: { getOrder: { fields: { public: ['card.*'] } } } }, '"card.*" is no field path.'],
  [{ data: { getOrder: { rows: { public: 'row.customerID == actor.id' } } } }, 'Did you mean "customerId"?'],
  [{ data: { getOrder: { rows: { public: 'row.id' } } } }, 'must be true or false'],
  [{ data: { listOrders: { rows: { public: 'row.id == ""' } } } }, 'row has no field "id". Use one of: orders, next.'],
  [{ data: { listOrders: { rowsAt: 'order', rows: { public: true } } } }, 'Did you mean "orders"?'],
  [{ data: { listOrders: { rowsAt: 'orders.card', rows: { public: true } } } }, 'cannot go through a list'],
  [{ data: { refund: { snapshotFields: { public: ['placedat'] } } } }, 'Did you mean "placedAt"?'],
  [{ data: { email: { snapshotFields: { public: ['x'] } } } }, '"email" has no snapshot.'],
  [{ data: { getOrder: { snapshotFields: { public: ['x'] } } } }, '"getOrder" has no snapshot.'],
])('the policy %j is refused', (content, message) => {
  expect(problemsOf(content)).toEqual([expect.stringContaining(message)]);
});

test.each([
  (role) => ({ rules: [{ id: 'a', on: 'refund', review: { by: role } }] }),
  (role) => ({ escalations: { by: role } }),
  (role) => ({ confidence: [{ ...gate, by: role }] }),
  (role) => ({ data: { getOrder: { fields: { [role]: '*' } } } }),
  (role) => ({ data: { getOrder: { rows: { [role]: true } } } }),
  (role) => ({ data: { refund: { snapshotFields: { [role]: '*' } } } }),
])('with a "roles" section, a role must be declared or built in (%#)', (naming) => {
  expect(problemsOf({ roles, ...naming('finanse') })).toEqual([expect.stringContaining('Did you mean "finance"?')]);
  for (const role of ['finance', 'public', 'operator', '*']) expect(problemsOf({ roles, ...naming(role) })).toEqual([]);
  expect(problemsOf(naming('finanse'))).toEqual([]);
});

test('data views are checked under rowsAt, and allowed where no schema speaks', () => {
  const data = {
    listOrders: {
      rowsAt: 'orders',
      rows: { customer: 'row.customerId == runInput.customerId' },
      fields: { customer: ['orders.card.last4', 'next'], finance: '*', public: [] },
    },
    closeCase: { fields: { public: 'any.thing' }, snapshotFields: { public: 'x' }, rows: { public: 'row.any == 1' } },
  };
  const { policy, notes } = compile({ roles, data });
  expect(notes).toEqual([]);
  expect(policy.data.get('listOrders')?.fields?.get('finance')).toEqual(['*']);
});

test('every problem is reported at once, in the order of the file, at its item', () => {
  const text = `rules:
  - { id: a, on: [refund, emial], deny: No. }
agents:
  resolver:
    allow: [refund, getOrdr]
`;
  expect(problemsOf(text).map((line) => line.split(' ')[0])).toEqual(['policy.yaml:2:27:', 'policy.yaml:5:21:']);
});

test('a flood of problems is cut short', () => {
  const problems = problemsOf({ agents: { resolver: { allow: Array.from({ length: 80 }, (_, n) => `t${n}`) } } });
  expect(problems).toHaveLength(51);
  expect(problems.at(-1)).toBe('And 30 more.');
});

test.each([
  [{ agents: { resolver: agents.resolver } }, ['"mailer" has "email", which the policy does not allow it to use.']],
  [{ agents: { ...agents, triage: { allow: ['refund'] } } }, ['"triage" is allowed "refund", but is not given it.']],
  [{ agents: { ...agents, digest: { allow: ['email'] } } }, []],
  [{ totals: { n: { on: 'refund' } } }, ['No rule reads totals.n, so it limits nothing.']],
  [
    { roles: { customer: { classes: ['read'], allow: ['email', 'closeCase'] } }, rules: [deny] },
    ['No role allows "refund"', 'Rule "a" is on "refund", which nobody may use.'],
  ],
  [{ roles: null }, ['roles restrict nothing']],
  [{ data: { getOrder: { fields: { '*': 'id' } } } }, ['For everyone, write "public".']],
  [{ data: { listOrders: { rowsAt: 'orders' } } }, ['"rowsAt" does nothing without "rows".']],
])('the policy %j gets the notes that apply to it', (content, notes) => {
  expect(compile(content).notes).toEqual(notes.map((note) => expect.stringContaining(note)));
});

test('an allow-list named after a step that has none gets a note that says whose list applies', async () => {
  const clerk = agent({ name: 'clerk', model: scriptedModel([]), instructions: 'Help.' });
  const steps = { payouts: each(clerk), single: clerk, both: parallel({ tally: () => 1 }) };
  const lists = ['payouts', 'single', 'tally', 'both', 'console'].map((name) => [name, { allow: ['refund'] }]);
  const flows = [flow({ name: 'desk', steps, start: 'payouts' })];
  const policy = { agents: Object.fromEntries(lists) };
  const { notes } = await loadDeployment(defineConfig({ flows, actions: [refund(world())], policy }));
  expect(notes.map((note) => /step "(\w+)".* of "(\w+)"/.exec(note)?.slice(1))).toEqual([
    ['payouts', 'clerk'],
    ['single', 'clerk'],
    ['tally', 'both'],
  ]);
});

test('an empty policy allows nothing, and has defaults for escalations', () => {
  const { policy } = compile('# Nothing yet.\n');
  expect(policy).toMatchObject({ rules: [], roles: undefined, escalations: { by: 'reviewer', withinMs: 604_800_000 } });
  expect(policy.allowed.size).toBe(0);
});

test('the version follows the content, and not $schema or the order of keys', () => {
  const version = (content) => compile(content).policy.version;
  expect(version({ $schema: 'x', rules: [{ deny: 'No.', on: ['refund'], id: 'a' }] })).toBe(version({ rules: [deny] }));
  expect(version({ rules: [{ ...deny, deny: 'Never.' }] })).not.toBe(version({ rules: [deny] }));
});
