// Schemas, each with values as a model would write them and as users' code must then get them. Both come from the
// generator and neither from zod, so a value that is dropped, made up or converted twice shows.
import fc from 'fast-check';
import { z } from 'zod';

export const SEED = 20_261_230;

/** `written` is undefined for a field that is left out, and `meant` for one that is absent. */
export interface Sample {
  written: unknown;
  meant: unknown;
}
export interface Kind {
  schema: z.ZodType;
  samples: fc.Arbitrary<Sample>;
  /** For a failure's message. */
  text: string;
}

export const dollars = () => z.number().transform((amount) => Math.round(amount * 100));

const leaf = (text, schema, source, sample): Kind => ({ text, schema, samples: source.map(sample) });
const same = (value) => ({ written: value, meant: value });
const word = fc.string({ unit: fc.constantFrom('a', 'b', 'c', 'x', 'y', 'z'), minLength: 1, maxLength: 6 });
const day = fc.date({ min: new Date(0), max: new Date(4e12), noInvalidDate: true });
const longId = fc.bigInt({ min: 10n ** 18n, max: 9n * 10n ** 18n });
const cents = fc.integer({ min: 1, max: 999_999 });
const asDate = (date) => ({ written: date.toISOString(), meant: date });

const LEAVES = [
  leaf(
    'text',
    z.string(),
    fc.string({ unit: fc.constantFrom('a', ' ', '"', '\\', 'é', '語', '😀'), maxLength: 8 }),
    same,
  ),
  leaf('integer', z.int(), fc.maxSafeInteger(), same),
  leaf('fraction', z.number(), fc.double({ min: 1e-9, max: 1e9, noNaN: true }), same),
  leaf('flag', z.boolean(), fc.boolean(), same),
  leaf('trimmed', z.string().trim(), word, (text) => ({ written: ` ${text} `, meant: text })),
  leaf('dollars', dollars(), cents, (amount) => ({ written: amount / 100, meant: amount })),
  leaf(
    'doubled',
    z.int().overwrite((n) => n * 2),
    cents,
    (n) => ({ written: n, meant: n * 2 }),
  ),
  leaf(
    'prefixed',
    z.string().transform(async (id) => `#${id}`),
    word,
    (id) => ({ written: id, meant: `#${id}` }),
  ),
  leaf('coerced number', z.coerce.number(), cents, same),
  leaf('coerced date', z.coerce.date(), day, asDate),
  leaf(
    'parsed date',
    z.iso.datetime().transform((text) => new Date(text)),
    day,
    asDate,
  ),
  leaf('bigint', z.coerce.bigint(), longId, (id) => ({ written: String(id), meant: id })),
  leaf(
    'set',
    z.array(z.string()).transform((tags) => new Set(tags)),
    fc.uniqueArray(word, { maxLength: 3 }),
    (tags) => ({
      written: tags,
      meant: new Set(tags),
    }),
  ),
];

const present = (fields, side) =>
  Object.fromEntries(
    Object.entries(fields).flatMap(([key, one]) => (one[side] === undefined ? [] : [[key, one[side]]])),
  );

export function objectOf(fields: Record<string, Kind>): Kind {
  const each = (pick) => Object.fromEntries(Object.entries(fields).map(([key, kind]) => [key, pick(kind)]));
  return {
    text: `{${Object.entries(fields)
      .map(([key, { text }]) => `${key}: ${text}`)
      .join(', ')}}`,
    schema: z.object(each(({ schema }) => schema)),
    samples: fc
      .record(each(({ samples }) => samples))
      .map((made) => ({ written: present(made, 'written'), meant: present(made, 'meant') })),
  };
}

const leftOut = (meant) => fc.constantFrom({ written: undefined, meant }, { written: null, meant });

/** What only an object's field can be. */
const asField = (kind: Kind): Kind[] => [
  kind,
  { text: `${kind.text}?`, schema: kind.schema.optional(), samples: fc.oneof(kind.samples, leftOut(undefined)) },
  {
    text: `${kind.text} | null`,
    schema: kind.schema.nullable(),
    samples: fc.oneof(kind.samples, fc.constant(same(null))),
  },
  ...fc.sample(kind.samples, { seed: SEED, numRuns: 1 }).map(({ meant }) => ({
    text: `${kind.text} = default`,
    schema: kind.schema.default(() => structuredClone(meant)),
    samples: fc.oneof(kind.samples, leftOut(meant)),
  })),
];

const listOf = ({ text, schema, samples }: Kind): Kind => ({
  text: `${text}[]`,
  schema: z.array(schema),
  samples: fc
    .array(samples, { maxLength: 3 })
    .map((items) => ({ written: items.map(({ written }) => written), meant: items.map(({ meant }) => meant) })),
});

/** Left alone, zod takes the first alternative, and drops the field that only the second has. */
function shorterOrLonger(kind: Kind): Kind {
  const options = [objectOf({ one: kind }), objectOf({ one: kind, two: kind })];
  return {
    text: options.map(({ text }) => text).join(' | '),
    schema: z.union(options.map(({ schema }) => schema)),
    samples: fc.oneof(...options.map(({ samples }) => samples)),
  };
}

const renamed = ({ text, schema, samples }: Kind): Kind => ({
  text: `{old: ${text}} renamed`,
  schema: z.object({ old: schema }).transform(({ old }) => ({ renamed: old })),
  samples: samples.map(({ written, meant }) => ({ written: { old: written }, meant: { renamed: meant } })),
});

function kinds(depth: number): fc.Arbitrary<Kind> {
  if (depth === 0) return fc.constantFrom(...LEAVES);
  const inner = kinds(depth - 1);
  return fc.oneof(
    kinds(0),
    kinds(0),
    objects(depth - 1),
    inner.map(listOf),
    inner.map(shorterOrLonger),
    inner.map(renamed),
  );
}

export function objects(depth: number): fc.Arbitrary<Kind> {
  const field = kinds(depth).chain((kind) => fc.constantFrom(...asField(kind)));
  return fc.dictionary(fc.constantFrom('a', 'b', 'c', 'd'), field, { minKeys: 1, noNullPrototype: true }).map(objectOf);
}

/** A schema, and two values of it. */
export const examples = objects(2).chain(({ schema, samples, text }) =>
  fc.tuple(samples, samples).map(([first, second]) => ({
    schema,
    first,
    second,
    text,
    [fc.toStringMethod]: () => `${text} with ${fc.stringify([first, second])}`,
  })),
);

/** The same value with one more field in one of its objects, at any depth. */
export function withStray(value: unknown, pick: number): unknown {
  const copy = structuredClone(value);
  const all = (item) =>
    typeof item === 'object' && item
      ? [...(Array.isArray(item) ? [] : [item]), ...Object.values(item).flatMap(all)]
      : [];
  const places = all(copy);
  places[pick % places.length].stray = 20;
  return copy;
}

/** What a snapshot or a receipt may hold. */
export const states = fc.record(
  {
    anything: fc.anything({
      key: word,
      maxDepth: 2,
      maxKeys: 3,
      ...{ withDate: true, withSet: true, withMap: true, withBigInt: true },
    }),
    since: day,
    tags: fc.uniqueArray(word).map((tags) => new Set(tags)),
    odd: fc.constantFrom(undefined, Number.NaN, Number.POSITIVE_INFINITY, -0, 2n ** 64n),
  },
  { noNullPrototype: true },
);
