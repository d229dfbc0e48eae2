import { expect, test } from 'vitest';
import { z } from 'zod';
import { faultsIn, pathTo } from '../../../app/console/form/faults.ts';
import { blankFor, fits, numberIn, shapeOf } from '../../../app/console/form/shape.ts';
import { asShown, readNumber } from '../../../app/console/form/units.ts';
import { titleAsDecided } from '../../../app/console/review/closed.ts';
import { compare } from '../../../app/console/review/compare.ts';
import { effectsOnPlan } from '../../../app/console/review/plan-effects.ts';
import { reveal } from '../../../app/console/text/reveal.ts';
import { countdown, period } from '../../../app/console/text/time.ts';
import { label, plainQuote, plainTitle, summary, wholeUnits } from '../../../app/console/text/values.ts';
import { check, jsonSchemaOf } from '../../../src/values/schema.ts';

test.each([
  [z.string().nullable(), { type: 'text', isNullable: true }],
  [z.int().describe('How many.'), { type: 'number', isWhole: true, description: 'How many.' }],
  [z.union([z.literal(1), z.literal('all')]), { type: 'choice', options: [1, 'all'] }],
  [z.enum(['a', 'b']).nullable(), { type: 'choice', options: ['a', 'b'], isNullable: true }],
  [z.array(z.boolean()), { type: 'list' }],
  [z.union([z.string(), z.number()]), { type: 'json' }],
  [z.tuple([z.string(), z.number()]), { type: 'json' }],
  [z.record(z.string(), z.number()), { type: 'json' }],
  [z.json(), { type: 'json' }],
])('a schema gets its control, or else JSON (%#)', (schema, shape) => {
  expect(shapeOf(jsonSchemaOf(schema))).toMatchObject(shape);
});

test('a new value holds no number or choice that nobody picked, and a value of the wrong type gets no control', () => {
  const schema = z.object({
    amount: z.number(),
    to: z.enum(['a', 'b']),
    tags: z.array(z.string()),
    note: z.string().optional(),
  });
  expect(JSON.stringify(blankFor(jsonSchemaOf(schema)))).toBe('{"tags":[]}');
  expect(fits(shapeOf({ type: 'array', items: {} }), '[hidden]')).toBe(false);
});

test('a number is read only if it can mean one thing', () => {
  expect([' 12.5 ', '-3', '.5'].map(numberIn)).toEqual([12.5, -3, 0.5]);
  expect(['1,000', '$5', '0x10', '1e3', '12abc', '9007199254740993', ''].map(numberIn)).toEqual(
    Array(7).fill(undefined),
  );
});

test('money is typed as it is shown, to the cent, and what can be read in two ways is refused', () => {
  const read = (text: string, isMoney = true, isWhole = true) => readNumber(text, { isMoney, isWhole }).value;
  expect(['60', '60.00', '0.07', '19.99', '1.1', '1,234.50'].map((text) => read(text))).toEqual([
    6000, 6000, 7, 1999, 110, 123_450,
  ]);
  for (const text of ['60,00', '1.200', '1,200', '1.200,50', '1 200', '0.125', '$60', '6e-1'])
    expect(read(text)).toBeUndefined();
  // Nothing says what these two hold.
  expect([read('60', false), read('60.00', false)]).toEqual([60, undefined]);
  expect(['1.200', '1.20', '1.2340', '0.125'].map((text) => read(text, false, false))).toEqual([
    undefined,
    1.2,
    1.234,
    0.125,
  ]);
  for (const cents of [1, 29, 57, 115, -1999, 12.5, 123_456_789_012_345])
    expect(read(wholeUnits(cents, { useGrouping: true }), true, false)).toBe(cents);
  expect(wholeUnits(Number.MAX_SAFE_INTEGER, { useGrouping: false })).toBe('90071992547409.91');
});

test('a number is money only if its name or its schema says that it holds cents', async () => {
  const schema = z.object({
    amountInCents: z.int(),
    fee: z.int().max(5000).describe('The fee, in cents.'),
    tips: z.array(z.int().meta({ title: 'Tip (cents)' })),
    price: z.int().describe('In dollars, not in cents.'),
    charge: z.int().describe('In the smallest currency unit.'),
    coupons: z.int().describe('Each is worth 50 cents.'),
    total: z.int(),
  });
  const input = { amountInCents: 150, fee: 6000, tips: [150], price: 150, charge: 150, coupons: 150, total: 150 };
  expect(summary(asShown(input, jsonSchemaOf(schema)))).toBe(
    'Amount: 1.50 · Fee: 60.00 · Tips: 1.50 · Price: 150 · Charge: 150 · Coupons: 150 · Total: 150',
  );
  const { problem } = await check(schema, input, '');
  expect(faultsIn(problem, false, jsonSchemaOf(schema))).toMatchObject([
    { sentence: 'Fee: It must be at most 50.00.' },
  ]);
});

test('a plan that is under way says what stopping it would undo, and that no agent would take it up', () => {
  const step = (id: string, status: string, undoable = false) => ({ id, title: id, status, undoable });
  const plan = [
    step('Move', 'applied', true),
    step('Refund', 'applied'),
    step('own', 'in_review'),
    step('A', 'approved'),
    step('B', 'in_review'),
  ];
  const stop =
    'Steps 4 and 5 are cancelled too. “Move” is undone. “Refund” is done, and cannot be undone. The plan ends there.';
  expect(effectsOnPlan({ actionId: 'own', context: { plan, returnsToAgent: false } })).toEqual({
    approve: '“B” has to be approved first.',
    edit: 'Steps 4 and 5 are not changed with it, and come back for review first.',
    send_back: `No agent can take this up. ${stop}`,
    reject: stop,
  });
});

test('an edit that was stored with no title goes by its input, and not by the title that it replaced', () => {
  const decisions = [{ decision: 'edit', input: { amountCents: 6000 } }];
  expect(titleAsDecided({ status: 'decided', action: 'refund', title: 'Refund $80.00', decisions })).toBe(
    'Refund — Amount: 60.00',
  );
});

test.each(['input', ''])("the server's refusals under the root %j find their fields, in plain words", async (root) => {
  const schema = z.object({
    lines: z.array(z.object({ 'unit price': z.number().positive() })),
    name: z.string().min(5),
    to: z.string(),
  });
  const { problem } = await check(schema, { lines: [{ 'unit price': 0 }], name: 'x' }, root);
  expect(faultsIn(problem, root !== '').map(({ path, sentence }) => [path, sentence])).toEqual([
    [['lines', 0, 'unit price'].reduce(pathTo, ''), 'Lines 1 unit price: It must be more than 0.'],
    ['.name', 'Name: It must have at least 5 characters.'],
    ['.to', 'To: Fill this in.'],
  ]);
  expect(faultsIn('Ask accounts. (rule "cap")', false)).toEqual([
    { message: 'Ask accounts.', sentence: 'Ask accounts.' },
  ]);
});

test('names, titles and quotes lose their JSON', () => {
  expect(['orderId', 'close_case', 'netVAT', '_'].map(label)).toEqual(['Order ID', 'Close case', 'Net VAT', '_']);
  expect(summary({ amountCents: 123_450, year: 2026, gift: false })).toBe('Amount: 1,234.50 · Year: 2026 · Gift: No');
  expect(plainTitle({ title: 'triage says: {"intents":["refund"]}' })).toBe('Triage concludes — Intents: refund');
  expect(plainTitle({ title: 'sendMail {"to":"a…', input: { to: 'abc' } })).toBe('Send mail — To: abc');
  expect(plainTitle({ title: 'Print {"x"} twice' })).toBe('Print {"x"} twice');
  expect(['"status":"sent",', 'status":"se'].map(plainQuote)).toEqual(['Status: sent', 'status":"se']);
});

test('a comparison goes into records, and ignores the order of their fields', () => {
  const rows = compare(
    { to: { city: 'A', zip: 1 }, tags: [{ a: 1, b: 2 }] },
    { to: { city: 'B', zip: 1 }, tags: [{ b: 2, a: 1 }], constructor: 1 },
  );
  expect(rows.filter(({ isSame }) => !isSame)).toEqual([
    { path: ['to', 'city'], left: 'A', right: 'B', isSame: false },
    { path: ['constructor'], left: undefined, right: 1, isSame: false },
  ]);
});

test('times are rounded down', () => {
  expect([-5, 59_999, 599_000, 7_199_000, 180_000_000].map(countdown)).toEqual([
    '0s',
    '59s',
    '9m 59s',
    '1h 59m',
    '2d 2h',
  ]);
  expect([5_400_000, 172_800_000, 604_800_000].map(period)).toEqual(['90 minutes', '48 hours', '7 days']);
});

test('ordinary text in any script is left as it is', () => {
  const text = 'שלום می\u200Cخواهم 👩\u200D💻\n\t日本語';
  expect(reveal(text)).toBe(text);
});
