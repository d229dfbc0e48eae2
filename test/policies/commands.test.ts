import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { decisionLine } from '../../app/cli/policy.ts';
import { project, SHOP_PROJECT } from '../support/cli.ts';

const shop = await project({
  ...SHOP_PROJECT,
  'misspelt.yaml': SHOP_PROJECT['policy.yaml'].replace('input.amount', 'input.amout'),
  'suspect.yaml': SHOP_PROJECT['policy.yaml'].replace('getOrder, ', ''),
});
afterAll(() => shop.remove());

const explain = (input: object, ...flags: string[]) =>
  shop.belay(['policy', 'explain', 'refund', '--input', JSON.stringify(input), ...flags]);

test('check --policy fails on a misspelt field', async () => {
  expect(await shop.belay(['check', '--policy', 'misspelt.yaml'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('misspelt.yaml:6:17: input has no field "amout". Did you mean "amount"?'),
  });
});

test('check passes with a note', async () => {
  expect(await shop.belay(['check', '--policy', 'suspect.yaml'])).toMatchObject({
    code: 0,
    stderr: 'suspect.yaml:2:3: Note: "resolver" has "getOrder", which the policy does not allow it to use.\n',
  });
});

test('explain names the rule and the values', async () => {
  const { code, stdout } = await explain({ orderId: 'A1', amount: 6000 });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^REVIEW \(rule large-refund\).*input\.amount = 6000.*finance, within 4h/s);
});

test('explain names a rule once, also one that could not be evaluated', () => {
  const reason = 'Rule "cap" could not be evaluated: no such key.';
  expect(decisionLine({ verdict: 'deny', decidedBy: { kind: 'rule', name: 'cap' }, reason })).toBe(
    'DENY (rule cap): It could not be evaluated: no such key.',
  );
});

test('explain writes nothing, even if the call is allowed', async () => {
  const { stdout } = await explain({ orderId: 'A1', amount: 10 }, '--json');
  expect(JSON.parse(stdout)).toMatchObject({ verdict: 'allow', rules: [{ outcome: 'passed' }] });
  expect(existsSync(join(shop.dir, 'bank.txt'))).toBe(false);
});

test('explain refuses an actor that is none', async () => {
  expect(await explain({}, '--actor', '{"role":"x"}')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('It must look like {"id"'),
  });
});
