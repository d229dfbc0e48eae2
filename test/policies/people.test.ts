import { expect, test } from 'vitest';
import { isPerson, likeness } from '../../policies/people.ts';

const token = (name: string, ...holders: string[]) => ({ name, holders, isToken: true });
const named = (name: string) => ({ name, holders: [], isToken: false });

test.each([
  [token('clerk@example.com'), named('sso:Clerk@Example.COM'), 'same'],
  [token('clerk'), named('sso:clerk@example.com'), 'same'],
  [named('sso:clerk+ops@example.com'), named('sso:clerk@example.com'), 'same'],
  [token('ｃlerk\u200b'), token('Clerk'), 'same'],
  [token('laptop', 'sso:00u1'), token('phone', '00u1'), 'same'],
  [token('laptop', '00u1'), named('sso:00u1'), 'same'],
  [token('approver'), named('sso:00u1'), 'unknown'],
  [token('approver'), named('sso:clerk@example.com'), 'unknown'],
  [token('clerk@example.org'), named('sso:clerk@example.com'), 'unknown'],
  [token('manager@example.com'), named('sso:clerk@example.com'), 'different'],
  [token('approver', 'sso:00u2'), named('sso:00u1'), 'different'],
  [token('first'), token('second'), 'different'],
  [named('sso:clerk@example.org'), named('sso:clerk@example.com'), 'different'],
  [named('customer-17'), named('sso:00u1'), 'different'],
])('%j and %j are: %s', (one, other, expected) => {
  expect([likeness(one, other), likeness(other, one)]).toEqual([expected, expected]);
});

test.each([
  ['sso:Clerk@example.com', 'sso:clerk@example.com', true],
  ['clerk', 'clerk', true],
  ['sso:billing', 'billing', false],
  ['sso:aB3', 'sso:Ab3', false],
  ['sso:\u212Aey@example.com', 'sso:key@example.com', false],
])('the caller %s is surely %s: %s', (name, person, expected) => {
  expect(isPerson({ name }, person)).toBe(expected);
});
