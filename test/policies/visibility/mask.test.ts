import { expect, test } from 'vitest';
import { Mask } from '../../../policies/visibility/mask.ts';

const record = { id: 'A1001', card: '4111222233334444', state: 'paid', pin: 7319, cvv: 977 };
const mask = new Mask([[record, { id: 'A1001' }]]);

test.each([
  ['Card 4111222233334444.', 'Card [hidden].'],
  ['Card 4111 2222 3333 4444, or 4111-2222-3333-4444.', 'Card [hidden], or [hidden].'],
  ['It starts with 411122223333', 'It starts with [hidden]'],
  ['A1001 is paid, with PIN7319', 'A1001 is [hidden], with PIN[hidden]'],
  [String.raw`{"text":"State:\npaid"}`, String.raw`{"text":"State:\n[hidden]"}`],
])('%j is masked', (text, expected) => expect(mask.over(text)).toBe(expected));

test.each(['It is unpaid', 'Order 173190', 'It ends in 4444', 'The code is 977'])('%j is left alone', (text) =>
  expect(mask.over(text)).toBe(text),
);

test('a copy in another case is masked', () => {
  const other = new Mask([[{ iban: 'GB33BUKB20201555555555', name: 'İpek Öz' }, {}]]);
  expect(other.over('İPEK ÖZ has gb33 bukb 2020 1555 5555 55.')).toBe('[hidden] has [hidden].');
});

test('with too many hidden values to look for, everything is hidden', () => {
  const values = Array.from({ length: 2001 }, (_, index) => `id-${index}`);
  expect(new Mask([[values, []]]).over('Hello')).toBe('[hidden]');
});

test.each([
  'We have charged your card 4111 2222 - 3333 4444 for the rope, and it will arrive within a week.',
  'The order is paid, and not paidup, with PIN 7319 and not 73190. Thank you for ordering from us.',
  'Together they read 73194111222233334444paid4111222233334444, which is all that there is to say.',
])('at no point while %j is written does more show than will in the end', (text) => {
  const starts = Array.from(text, (_, at) => mask.overStart(text.slice(0, at + 1)));
  expect(starts.filter((start) => !mask.over(text).startsWith(start))).toEqual([]);
  expect(starts.at(-1)).toContain('[hidden]');
});
