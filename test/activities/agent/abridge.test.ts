import fc from 'fast-check';
import { expect, test } from 'vitest';
import { abridge } from '../../../activities/agent/abridge.ts';
import { shownResult } from '../../../activities/agent/prompt.ts';

const order = {
  description: 'word '.repeat(5000),
  lines: Array.from({ length: 500 }, (_, n) => ({ blurb: 'x'.repeat(300), sku_id: `S${n}`, priceCents: n })),
  colour: 'red',
  payment: { log: 'y'.repeat(9000), status: 'declined' },
  errors: [{ code: 'card_expired' }],
  totalAmount: 1200,
  orderId: 'A1002',
};
const shown = (output: unknown) => shownResult({ ok: true, output }, 1000);

test('key fields come first, at any depth, and each gap is counted', () => {
  const short = abridge(order, 2000);
  expect(Object.keys(short).slice(0, 4)).toEqual(['totalAmount', 'orderId', 'errors', 'colour']);
  expect(short).toMatchObject({ errors: order.errors, payment: { status: 'declined' } });
  expect(short.lines[1]).toMatchObject({ sku_id: 'S1', priceCents: 1 });
  expect(short.lines.at(-1)).toBe(`… [${501 - short.lines.length} more items]`);
  const [, start, missing] = /^(.*)… \[(\d+) more characters\]$/.exec(short.description);
  expect(start.length + Number(missing)).toBe(25_000);
});

test('an id is whole or absent', () => {
  const ids = Array.from({ length: 50 }, (_, n) => `${n}`.padStart(90, '0'));
  for (let maxChars = 200; maxChars < 400; maxChars++) {
    const short = abridge(ids, maxChars).slice(0, -1);
    expect(short).toEqual(ids.slice(0, Math.max(1, short.length)));
  }
});

test('a key field is found behind thousands of others', () => {
  const wide = { ...Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`f${n}`, n])), status: 'failed' };
  const short = abridge(wide, 300);
  expect(short).toMatchObject({ status: 'failed', '…': `[${5002 - Object.keys(short).length} more fields]` });
});

test('any JSON keeps to the size, with no broken character, and is unchanged if it fits', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '"', '\u0001', '🧗', '绳'), maxLength: 400, size: 'max' });
  const value = fc.oneof(fc.jsonValue(), text, fc.dictionary(fc.string(), fc.oneof(fc.array(text), fc.jsonValue())));
  const holds = fc.property(value, fc.integer({ min: 40, max: 1500 }), (json, maxChars) => {
    const short = JSON.stringify(abridge(json, maxChars));
    expect(short.length).toBeLessThanOrEqual(maxChars);
    expect(short).not.toMatch(/(?<!\\)\\ud[89ab]/);
    expect(short === JSON.stringify(json)).toBe(JSON.stringify(json).length <= maxChars);
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});

test('JSON that a tool returns as text is abridged too, unless a number would be rounded', () => {
  expect(shown(JSON.stringify(order, null, 2)).value.result).toMatchObject({ orderId: 'A1002' });
  expect(shown(`{"id": 12345678901234567891, "log": "${'x'.repeat(2000)}"}`).value).toContain('12345678901234567891');
});
