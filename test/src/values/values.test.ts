import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { beforeOf, parseInput, readSnapshot, inputOf as storedInputOf } from '../../../runtime/gate/values.ts';
import { asShownFor, carry, carryFromCode, carryParsed, receive, valueOf } from '../../../src/values/carried.ts';
import { checkArguments, checkValue } from '../../../src/values/conform.ts';
import { roundingIn, withLongNumbersQuoted } from '../../../src/values/exact-numbers.ts';
import { fromJsonSchema } from '../../../src/values/json-schema.ts';
import { keep, keepLoosely, restore } from '../../../src/values/kept.ts';
import { asWritten } from '../../../src/values/worked-out.ts';
import { desk, getOrder, refund, world } from '../../support/desk.ts';
import { dollars, examples, SEED, states, withStray } from '../../support/generated-values.ts';

const stored = (value) => JSON.parse(JSON.stringify(value));
const specOf = (inputSchema) => refund(world(), { inputSchema }).spec;
const read = async (schema, given) => {
  const checked = await checkArguments(schema, given);
  return checked.ok ? checked.value.value : checked.problem;
};
const holds = (property) => fc.assert(property, { seed: SEED, numRuns: 60 });

describe('over generated schemas and values', () => {
  test('an input comes back as it was meant, also from the form that a reviewer is shown', () =>
    holds(
      fc.asyncProperty(examples, async ({ schema, first: { written, meant } }) => {
        const spec = specOf(schema);
        const { input, parsed } = stored((await parseInput(spec, { input: written })).value);
        expect(restore(parsed)).toEqual(meant);
        const again = stored((await parseInput(spec, { input })).value);
        expect([again.input, restore(again.parsed)]).toEqual([input, meant]);
      }),
    ));

  test('a field that the schema has no place for is refused, wherever it stands', () =>
    holds(
      fc.asyncProperty(examples, fc.nat(), async ({ schema, first }, pick) => {
        expect(await read(schema, withStray(first.written, pick))).toContain('stray: there is no such field');
      }),
    ));

  test('a value that passes through the same schema again and again is converted once', () =>
    holds(
      fc.asyncProperty(examples, async ({ schema, first: { written, meant } }) => {
        let carried = carryParsed(schema, (await checkArguments(schema, written)).value, 'It');
        for (let step = 0; step < 2; step++) {
          const routed = stored(carry(valueOf(carried), 'It', [carried.trail]));
          const received = await receive(schema, routed, 'input');
          expect(received.problem).toBeUndefined();
          carried = received.value;
          expect(valueOf(carried)).toEqual(meant);
        }
      }),
    ));

  test('a snapshot is restored whole', () =>
    holds(
      fc.property(states, (state) => {
        expect(restore(stored(keep(state, 'It')))).toStrictEqual(state);
      }),
    ));
});

describe('unknown arguments', () => {
  const amount = z.object({ orderId: z.string(), amount: z.number().optional() });
  const Tree = z.object({
    name: z.string(),
    get children() {
      return z.array(Tree).optional();
    },
  });
  const byKind = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('all') }),
    z.object({ kind: z.literal('part'), amount: z.number() }),
  ]);
  const served = {
    type: 'object',
    properties: { item: { $ref: '#/$defs/item' } },
    $defs: { item: { allOf: [{ properties: { sku: {} } }, { properties: { count: {} } }] } },
  };

  test.each([
    [
      'a misnamed field',
      amount,
      { orderId: 'A', refund_amount: 20 },
      'refund_amount: there is no such field (did you mean "amount"?)',
    ],
    ['one that is null', amount, { orderId: 'A', amont: null }, 'did you mean "amount"?'],
    [
      'in a tuple',
      z.object({ pair: z.tuple([amount]) }),
      { pair: [{ orderId: 'A', x: 1 }] },
      'pair[0].x: there is no such field (use one of: orderId, amount)',
    ],
    ['in the values of a record', z.record(z.string(), amount), { A: { orderId: 'A', x: 1 } }, 'A.x:'],
    ['in a schema that recurses', Tree, { name: 'a', children: [{ name: 'b', childs: [] }] }, 'children[0].childs:'],
    ['of another alternative', byKind, { kind: 'all', amount: 20 }, '"amount": there is no such field'],
    ['in an intersection', amount.and(z.object({ note: z.string() })), { orderId: 'A', note: '', x: 1 }, 'x:'],
    [
      'in an intersection with a preprocess',
      amount.extend({ note: z.preprocess(String, z.string()) }).and(z.object({})),
      { orderId: 'A', note: '', x: 1 },
      'x:',
    ],
    [
      'that a loose object pipes to a plain one',
      z.looseObject(amount.shape).pipe(amount),
      { orderId: 'A', x: 1 },
      'x:',
    ],
    ['that a record does', z.record(z.string(), z.unknown()).pipe(amount), { orderId: 'A', x: 1 }, 'x:'],
    [
      'that a transform passes on',
      z
        .looseObject({})
        .transform((given) => given)
        .pipe(amount),
      { orderId: 'A', x: 1 },
      'x:',
    ],
    [
      'where a fallback would hide it',
      z.object({ to: amount.catch({ orderId: '' }) }),
      { to: { orderId: 'A', x: 1 } },
      'to.x:',
    ],
    [
      'after a preprocess',
      z.preprocess((given) => given, amount),
      { orderId: 'A', total: 1 },
      '"total": there is no such field',
    ],
    [
      "deep in a server's JSON Schema",
      fromJsonSchema(served),
      { item: { sku: 'a', counts: 2 } },
      'item.counts: there is no such field (did you mean "count"?)',
    ],
  ])('are refused: %s', async (_, schema, given, problem) => {
    expect(await read(schema, given)).toContain(problem);
  });

  test.each([
    ['a loose object', z.looseObject({ a: z.int() }), { a: 1, b: 2 }],
    ['a catchall', z.object({}).catchall(z.int()), { b: 2 }],
    ['a record', z.object({ tags: z.record(z.string(), z.int()) }), { tags: { b: 2 } }],
    ['any value', z.object({ data: z.unknown() }), { data: { b: { c: null } } }],
    [
      'both sides of an intersection',
      z.object({ o: z.object({ a: z.int() }) }).and(z.object({ o: z.object({ b: z.int() }) })),
      { o: { a: 1, b: 2 } },
    ],
    ['a schema that recurses', Tree, { name: 'a', children: [{ name: 'b' }] }],
    ['two loose objects in a pipe', z.looseObject({}).pipe(z.looseObject({ a: z.int() })), { a: 1, b: 2 }],
    ['a pipe that is left out', z.object({ o: amount.optional().pipe(amount.optional()) }), {}],
    [
      'a pipe in a discriminated union',
      z.discriminatedUnion('kind', [byKind.options[0].pipe(byKind.options[0])]),
      { kind: 'all' },
    ],
    ['the parts of an allOf', fromJsonSchema(served), { item: { sku: 'a', count: 2 } }],
    ['an object that lists nothing', fromJsonSchema({ properties: { data: { type: 'object' } } }), { data: { b: 2 } }],
  ])('pass whole through %s', async (_, schema, given) => {
    expect(await read(schema, given)).toEqual(given);
  });

  test("a schema's own code may take another name, or add a field for a later object to leave out", async () => {
    const aliased = z.preprocess(({ total, ...rest }) => ({ amount: total, ...rest }), amount);
    expect(await read(aliased, { orderId: 'A', total: 20 })).toEqual({ orderId: 'A', amount: 20 });
    const piped = amount.transform((given) => ({ ...given, own: 1 })).pipe(amount);
    expect(await read(piped, { orderId: 'A' })).toEqual({ orderId: 'A' });
  });

  test('the schema of a result or a message picks the fields that it wants', async () => {
    expect((await checkValue(amount, { orderId: 'A', amount: null, more: 1 })).value).toEqual({ orderId: 'A' });
  });
});

test.each([
  ['number', null],
  ['number', ''],
  ['number', []],
  ['number', '9007199254740993'],
  ['boolean', 'false'],
  ['string', null],
  ['string', {}],
  ['bigint', ' '],
])('z.coerce.%s() makes nothing up from %j', async (type, value) => {
  expect(await read(z.object({ value: z.coerce[type]() }), { value })).toBe(
    `value: It cannot be read exactly as a ${type}`,
  );
});

test.each([null, '2026-02-30', '30 February 2026', '5 March', '04/06/2026', '1', 1767225600, '2026-06-04T15:00'])(
  'z.coerce.date() makes nothing up from %j, also in an intersection or a pipe',
  async (on) => {
    const dated = z.object({ on: z.coerce.date() });
    for (const schema of [dated, dated.and(z.object({})), z.looseObject({}).pipe(dated)])
      expect(await read(schema, { on })).toContain('on: Expected a date that exists, in ISO form');
  },
);

test('z.coerce.date() takes another form where the schema names it, or from code', async () => {
  expect(await read(z.number().pipe(z.coerce.date()), 5)).toEqual(new Date(5));
  expect((await checkValue(z.coerce.date(), 5)).value).toEqual(new Date(5));
});

test('z.date() and z.bigint() take the text that JSON has for them, and nothing else', async () => {
  const schema = z.object({ on: z.date(), id: z.bigint().positive() });
  expect(await read(schema, { on: '2026-03-01', id: '1234567890123456789' })).toEqual({
    on: new Date('2026-03-01'),
    id: 1234567890123456789n,
  });
  expect(await read(schema, { on: 5, id: '-1' })).toMatch(/^on: Expected a date.*; id: Too small/);
});

describe('an input', () => {
  const inputOf = async (spec, input) => (await parseInput(spec, { input })).value;

  test('shows its defaults, in the unit that the schema takes', async () => {
    const spec = specOf(z.object({ amount: dollars(), note: z.string().trim(), to: z.string().default('card') }));
    expect(await inputOf(spec, { amount: 12.5, note: 'a' })).toMatchObject({
      input: { amount: 12.5, note: 'a', to: 'card' },
      parsed: { json: { amount: 1250, note: 'a', to: 'card' } },
    });
  });

  test('is equal for equal calls, though a default is new each time, and keeps the first', async () => {
    const spec = specOf(z.object({ amount: z.number(), id: z.string().default(randomUUID) }));
    const [first, second] = [await inputOf(spec, { amount: 5 }), await inputOf(spec, { amount: 5, id: null })];
    expect([first.input, second.input]).toEqual([{ amount: 5 }, { amount: 5 }]);
    expect(first.parsed.json.id).not.toBe(second.parsed.json.id);
    expect((await parseInput(spec, first)).value).toEqual(first);
  });

  test('that version 0.1.0 stored gets its types back, and no transform that a deploy has added since', async () => {
    const row = { input: { amount: 12.5, on: '2026-03-01T00:00:00.000Z' }, parsed: null };
    const then = z.object({ amount: z.number(), on: z.coerce.date() });
    expect(await storedInputOf(specOf(then), row)).toEqual({ amount: 12.5, on: new Date(row.input.on) });
    expect((await storedInputOf(specOf(then.extend({ amount: dollars() })), row)).amount).toBe(12.5);
  });

  test('whose schema gives what cannot be stored is the fault of the definition', async () => {
    const spec = specOf(z.object({ amount: z.number().transform((amount) => new (class Money {})(amount)) }));
    const { error } = await parseInput(spec, { input: { amount: 5 } });
    expect(error).toMatchObject({
      code: 'invalid_definition',
      message: expect.stringContaining('an instance of Money at amount'),
    });
  });
});

describe('a converted value that a route hands on', () => {
  const Price = z.object({ amount: dollars() });
  async function handOn(route, to, { from = Price, written = { amount: 12.5 } } = {}) {
    const output = carryParsed(from, (await checkArguments(from, written)).value, 'It');
    const received = await receive(to, stored(carryFromCode(route(valueOf(output)), 'It', [output])), 'input');
    return received.ok ? valueOf(received.value) : received.problem;
  }

  test('is known under another name, beside a new value that is converted', async () => {
    const to = z.object({ lines: z.array(z.object({ price: dollars() })), fee: dollars() });
    const route = ({ amount }) => ({ lines: [{ price: amount }], fee: asWritten(3) });
    expect(await handOn(route, to)).toEqual({ lines: [{ price: 1250 }], fee: 300 });
  });

  test('stays as it is for a schema that converts nothing, and is converted by one that does something else', async () => {
    const to = z.object({ plain: z.number(), text: z.int().transform((cents) => `${cents}c`), same: dollars() });
    const route = ({ amount }) => ({ plain: amount, text: amount, same: amount });
    expect(await handOn(route, to)).toEqual({ plain: 1250, text: '1250c', same: 1250 });
  });

  test('is held to a limit in the unit that the limit is written in', async () => {
    const to = z.object({
      amount: z
        .number()
        .min(20)
        .transform((amount) => amount * 100),
    });
    expect(await handOn((output) => output, to)).toContain('input.amount: Too small');
  });

  test('is not mistaken for an equal value beside it that was not converted', async () => {
    const sender = { from: z.object({ fee: dollars(), total: z.number() }), written: { fee: 1, total: 100 } };
    const to = z.object({ fee: dollars(), total: dollars() });
    expect(await handOn((output) => output, to, sender)).toEqual({ fee: 100, total: 10_000 });
  });

  test.each([dollars(), z.int().overwrite((amount) => amount * 100)])(
    'is known if it is a default: %#',
    async (amount) => {
      const Fee = z.object({ amount: amount.default(500) });
      expect(await handOn((output) => output, Fee, { from: Fee, written: {} })).toEqual({ amount: 500 });
    },
  );

  const whole = z.object({ amount: z.number() }).transform(({ amount }) => ({ cents: amount * 100 }));
  const Fee = z.object({ amount: dollars().default(500) });
  test.each([
    ['amount', ({ amount }) => ({ amount: amount - 200 }), Price, {}],
    ['tax', ({ amount }) => ({ amount, tax: amount * 0.02 }), Price.extend({ tax: dollars() }), {}],
    [
      'lines[1].amount',
      ({ amount }) => ({ lines: [{ amount }, { amount: amount / 2 }] }),
      z.object({ lines: z.array(Price) }),
      {},
    ],
    ['amount', ({ cents }) => ({ amount: cents - 200 }), whole, { from: whole }],
    ['amount', ({ cents }) => ({ amount: cents }), whole, { from: whole }],
    ['amount', ({ amount }) => ({ amount: amount - 200 }), Fee, { from: Fee, written: {} }],
  ])(
    'leaves the unit of a number worked out from it in doubt, so input.%s is refused: %#',
    async (at, route, to, sender) => {
      expect(await handOn(route, to, sender)).toContain(`input.${at}: Code made `);
    },
  );

  test('leaves no doubt about a number that is marked, is as it was written, or meets no such transform', async () => {
    const to = z.object({
      net: dollars(),
      again: dollars(),
      none: dollars(),
      cents: z.int(),
      half: z.number().transform((n) => n / 2),
    });
    const route = ({ amount }) => ({
      net: asWritten((amount - 200) / 100),
      again: amount / 100,
      none: 0,
      cents: amount - 200,
      half: 8,
    });
    expect(await handOn(route, to)).toEqual({ net: 1050, again: 1250, none: 0, cents: 1050, half: 4 });
    const Rounded = z.object({ amount: z.number().transform(Math.round) });
    expect(await handOn(({ amount }) => ({ amount: amount - 2 }), Rounded, { from: Rounded })).toEqual({ amount: 11 });
  });

  test('leaves that doubt through further steps', async () => {
    const first = carryParsed(Price, { written: { amount: 12.5 }, value: { amount: 1250 } }, 'It');
    const second = stored(carryFromCode({ amount: 1050 }, 'It', [first]));
    for (const amount of [1050, 1000])
      expect((await receive(Price, carryFromCode({ amount }, 'It', [second]), 'input')).problem).toContain(
        `made ${amount}`,
      );
  });

  test("is shown to a model as it was written only if one of the model's schemas would convert it again", async () => {
    const output = carryParsed(Price, { written: { amount: 12.5 }, value: { amount: 1250 } }, 'It');
    expect(await asShownFor([z.object({ lines: z.array(dollars()) })], output)).toEqual({ amount: 12.5 });
    expect(await asShownFor([z.object({ cents: z.int().transform(String) })], output)).toEqual({ amount: 1250 });
  });

  test('is refused if the route has made NaN of it, and not taken for a field left out', async () => {
    const to = z.object({ amount: z.number().optional() });
    expect(await handOn(({ typo }) => ({ amount: typo / 2 }), to)).toContain('input.amount:');
  });
});

test('an agent may not read a converted number from a result, and write it to the same transform', () => {
  const define = (amount) => {
    const [shop, Price] = [world(), z.object({ amount })];
    return desk({ tools: [getOrder(shop, { outputSchema: Price }), refund(shop, { inputSchema: Price })] });
  };
  expect(() => define(dollars())).toThrow('the outputSchema of "getOrder" converts a number');
  expect(() => define(z.number().transform(Math.round))).not.toThrow();
});

test('a recorded snapshot gets its dates back from snapshotSchema', async () => {
  const { spec } = refund(world(), { snapshot() {}, snapshotSchema: z.object({ until: z.date() }) });
  const write = { name: 'refund', input: {} };
  const recorded = [{ kind: 'snapshot', ...write, result: { until: new Date(5).toISOString() } }];
  const { value } = await readSnapshot({ run: { trial: { recorded } } }, write, spec, {});
  expect(beforeOf(spec, value)).toEqual({ until: new Date(5) });
});

describe('what cannot be restored', () => {
  class Order {
    total = 5;
  }

  test.each([
    [{ orders: [new Order()] }, 'an instance of Order at orders[0]'],
    [{ cancel() {} }, 'a function at cancel'],
  ])('is named: %o', (value, what) => {
    expect(() => keep(value, 'The snapshot')).toThrow(`The snapshot holds ${what}, which cannot be stored.`);
  });

  test('becomes its JSON in a receipt, whose other parts stay whole', () => {
    const [at, bytes] = [new Date(5), Buffer.from('ab')];
    expect(restore(keepLoosely({ order: new Order(), at, bytes }, 'It'))).toStrictEqual({
      order: { total: 5 },
      at,
      bytes,
    });
  });
});

test.each([
  ...[
    '1234567890123456789',
    '-9007199254740993',
    '9007199254740992',
    '1234567890123456800',
    '1.2345678901234568e+21',
  ].map((text) => [text, false]),
  ...['0.1234567890123456789', '12345678901234567.5', '1e999', '1e-999'].map((text) => [text, false]),
  ...['9007199254740991', '0.1', '0.10000000000000001', '12.500000000000000000', '6.02e23', '5e-324', '0e5'].map(
    (text) => [text, true],
  ),
])('the JSON number %s can be read exactly: %s', (number, isExact) => {
  const around = (text) => `{"note": "\\"1234567890123456789\\\\", "ids": [${text}]}`;
  expect(roundingIn(around(number)) === undefined).toBe(isExact);
  expect(withLongNumbersQuoted(around(number))).toBe(around(isExact ? number : `"${number}"`));
});
