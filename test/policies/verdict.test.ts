import { expect, test } from 'vitest';
import { judge, needsConfidence, nextReview, roleClearance } from '../../policies/verdict.ts';
import { compile } from './shop.ts';

const { policy } = compile({
  rules: [
    {
      id: 'large',
      on: 'refund',
      when: 'input.amount > 50',
      review: { by: 'finance', within: '4h', otherwise: 'approve' },
    },
    { id: 'larger', on: 'refund', when: 'input.amount > 70', review: { by: 'director' } },
    { id: 'largest', on: 'refund', when: 'input.amount > 80', review: { by: 'finance', within: '1h' } },
    { id: 'cap', on: 'refund', when: 'input.amount > 100', deny: 'Too much.' },
    { id: 'locked', on: 'closeCase', when: 'before.locked', deny: 'It is locked.' },
  ],
  confidence: [
    { on: 'email', threshold: 0.9, by: 'support' },
    { on: 'email', agent: 'mailer', threshold: 0.5, by: 'support' },
  ],
});
const refund = (amount: unknown) => judge(policy, 'refund', { input: { amount } });

test('deny beats review, and review beats allow', () => {
  expect(refund(50)).toEqual({ concerns: [], fired: [] });
  expect(refund(51)).toMatchObject({ concerns: [{ by: 'finance', otherwise: 'approve' }], fired: ['large'] });
  expect(refund(100).denial).toBeUndefined();
  expect(refund(101).denial).toMatchObject({ code: 'rule_denied', message: 'Too much. (rule "cap")' });
});

test('a rule with no condition and no reason tells the reviewer so in words', () => {
  const always = compile({ rules: [{ id: 'every-refund', on: 'refund', review: { by: 'finance' } }] });
  expect(judge(always.policy, 'refund', { input: {} }).concerns[0].reason).toEqual({
    code: 'every-refund',
    message: 'The rule "every-refund" always asks for a person to decide.',
    values: {},
  });
});

test('a rule that fails has fired, and its review does not approve itself', () => {
  const { denial, concerns } = refund('6');
  expect(denial?.message).toContain('Rule "cap" could not be evaluated');
  expect(concerns[0]).toMatchObject({ by: 'finance', otherwise: 'reject' });
});

test.each([0, '', null, 'false'])('a condition that gives %j denies', (locked) => {
  expect(judge(policy, 'closeCase', { before: { locked } }).denial?.message).toContain('neither true nor false');
});

test('each role is asked once, on its strictest terms', () => {
  const { concerns } = refund(90);
  expect(nextReview(concerns, [])).toMatchObject({
    role: 'finance',
    reasons: [{ code: 'large' }, { code: 'largest' }],
    withinMs: 3_600_000,
    otherwise: 'reject',
  });
  expect(nextReview(concerns, [roleClearance('finance')])?.role).toBe('director');
  expect(nextReview(concerns, ['finance', 'director'].map(roleClearance))).toBeUndefined();
});

test("an agent's own confidence gate replaces the general one", () => {
  const fired = (agent: string, confidence: number) => judge(policy, 'email', { agent, confidence }).fired;
  expect(fired('resolver', 0.7)).toEqual(['confidence:email']);
  expect(fired('resolver', 0.9)).toEqual([]);
  expect(fired('mailer', 0.7)).toEqual([]);
  expect(fired('mailer', 0.4)).toEqual(['confidence:email:mailer']);
  expect(['email', 'refund'].map((name) => needsConfidence(policy, name))).toEqual([true, false]);
});
