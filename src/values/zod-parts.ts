// Looks inside users' zod schemas, and makes stricter copies of them. Only this file knows how zod defines a schema.
import { z } from 'zod';
import { wouldBeRounded } from './exact-numbers.ts';
import { fingerprint, isPlainRecord } from './json.ts';
import { keepLoosely, restore } from './kept.ts';
import { noSuchField, unlistedFields } from './listed-fields.ts';
import { type JsonSchema, jsonSchemaOf } from './schema.ts';

export type Schema = z.core.$ZodType;

const SINGLE = ['innerType', 'element', 'in', 'out', 'left', 'right', 'valueType', 'rest', 'catchall'] as const;
const SEVERAL = ['options', 'items'] as const;

type Definition = z.core.$ZodTypeDef &
  Partial<Record<(typeof SINGLE)[number], Schema> & Record<(typeof SEVERAL)[number], Schema[]>> & {
    shape?: Record<string, Schema>;
    coerce?: boolean;
    format?: string;
    /** False for a union of which exactly one alternative may fit. */
    inclusive?: boolean;
    transform?: () => unknown;
  };

const definitionOf = (schema: Schema): Definition => schema._zod.def;
const lazyInner = (schema: Schema): Schema => (schema as z.core.$ZodLazy)._zod.innerType;

/** A schema that a function builds anew at each level has no end. */
const MOST_PARTS = 2000;

function schemasIn(schema: Schema): Schema[] {
  const parts = new Set([schema]);
  for (const part of parts) {
    if (parts.size > MOST_PARTS) break;
    const def = definitionOf(part);
    const inner = [...SINGLE, ...SEVERAL].flatMap((slot) => def[slot] ?? []);
    for (const next of def.type === 'lazy' ? [lazyInner(part)] : [...inner, ...Object.values(def.shape ?? {})])
      parts.add(next);
  }
  return [...parts];
}

const partsOf = (schema: Schema): Definition[] => schemasIn(schema).map(definitionOf);

function holdsObject(schema: Schema): boolean {
  return partsOf(schema).some(({ type }) => type === 'object' || type === 'record');
}

interface Traits {
  /** It has a transform, a codec, a pipe or an `overwrite`. */
  converts: boolean;
  /** Its own code reads the value first, and may know fields that it does not show. */
  preprocesses: boolean;
  /** Changes with its fields, their types, or the source of its transforms. */
  version: string;
}

/** The source of each `overwrite`. */
function rewritesOf({ checks = [] }: Definition): string[] {
  return checks.flatMap(({ _zod: { def } }) => ('tx' in def ? [String(def.tx)] : []));
}

/** Doing these twice changes nothing. */
const TIDYING = rewritesOf(definitionOf(z.string().trim().toLowerCase().toUpperCase().normalize()));

export const traitsOf = memoized((schema: Schema): Traits => {
  const parts = partsOf(schema);
  const rewrites = parts.flatMap(rewritesOf).some((source) => !TIDYING.includes(source));
  return {
    converts: rewrites || parts.some(({ type }) => type === 'pipe' || type === 'transform'),
    preprocesses: parts.some((part) => part.in && definitionOf(part.in).type === 'transform'),
    version: fingerprint(
      parts.map((part) => [part.type, Object.keys(part.shape ?? {}), String(part.transform), rewritesOf(part)]),
    ),
  };
});

/** The schema and each part of it, if it converts. A bare transform is left out, since it would be run unchecked. */
export const convertersIn = memoized((schema: Schema): Schema[] =>
  traitsOf(schema).converts
    ? schemasIn(schema).filter((part) => definitionOf(part).type !== 'transform' && traitsOf(part).converts)
    : [],
);

/** Whether a number that `giving` has converted would be changed again by the same transform in `taking`. */
export function convertsTwice(giving: Schema, taking: Schema): boolean {
  const versions = new Set(convertersIn(giving).map((part) => traitsOf(part).version));
  return convertersIn(taking).some((part) => {
    const def = definitionOf(part);
    if (!versions.has(traitsOf(part).version) || definitionOf(def.in ?? part).type !== 'number') return false;
    // Without the number's own limits, which the trial value may break.
    const bare = def.out ?? part;
    try {
      const once = z.safeParse(bare, 12).data;
      return typeof once === 'number' && z.safeParse(bare, once).data !== once;
    } catch {
      // It is asynchronous, and so cannot be tried here.
      return true;
    }
  });
}

/** The schemas of the fields with this name, at any depth. */
export function fieldsCalled(schema: Schema, name: string): Schema[] {
  return partsOf(schema).flatMap(({ shape = {} }) => (Object.hasOwn(shape, name) ? (shape[name] ?? []) : []));
}

/** The schemas that may get to parse one field or item of what `schema` is given. */
export function schemasAt(schema: Schema, key: string | number): Schema[] {
  const def = definitionOf(schema);
  const isPreprocess = def.in && definitionOf(def.in).type === 'transform';
  const same = [def.innerType, isPreprocess ? def.out : def.in, def.left, def.right, ...(def.options ?? [])];
  const field = def.shape && Object.hasOwn(def.shape, key) ? def.shape[key] : def.catchall;
  const own = typeof key === 'number' ? (def.element ?? def.items?.[key] ?? def.rest) : (field ?? def.valueType);
  if (own) return [own];
  return (def.type === 'lazy' ? [lazyInner(schema)] : same).flatMap((inner) => (inner ? schemasAt(inner, key) : []));
}

export const shownSchemaOf = memoized((schema): JsonSchema => {
  try {
    return jsonSchemaOf(schema as z.ZodType);
  } catch {
    // No model is shown it, and zod alone checks it.
    return {};
  }
});

/** For what code gives. Its coercions round no long id, and a union prefers an alternative that drops no field. */
export const unrounding: (schema: Schema) => Schema = copier(unrounded);

function unrounded(schema: Schema, def: Definition, change: Change): Schema {
  const objects = def.options?.filter((option) => holdsObject(option)) ?? [];
  if (objects.length > 1 && def.inclusive !== false) {
    const later = (change.options as Schema[]).map((option) => after(IN_ITS_TURN, option));
    return copyOf(schema, { options: [...objects.map(strict), ...later] });
  }
  const copy = copyOf(schema, change);
  return def.type === 'number' && def.coerce ? after(notTooLong, copy) : copy;
}

/**
 * For what a model or a person writes. Its objects refuse fields that they would drop, its coercions make nothing up, and
 * it takes a date or a bigint in the form that JSON has for one.
 */
export const strict: (schema: Schema) => Schema = copier((schema, def, change) => {
  if (def.type === 'object' && !def.catchall) {
    const error: z.core.$ZodErrorMap = (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `"${key}": ${noSuchField(key, Object.keys(def.shape ?? {}))}`).join(', ')
        : def.error?.(issue as never);
    return copyOf(schema, { ...change, catchall: z.never(), error });
  }
  if (def.type === 'intersection') return afterCheck(listedBy(schema), lenient(schema));
  if (def.in && def.out && holdsObject(def.in)) {
    const out = traitsOf(def.in).converts ? unrounding(def.out) : lenient(def.out);
    const piped = copyOf(schema, { ...change, out });
    return holdsObject(def.out) ? afterCheck(keptThrough(def.in, def.out), piped) : piped;
  }
  return exactly(schema, def, change) ?? copyOf(schema, change);
});

/** As `strict`, for an object that has to let pass the fields of an intersection's other side, or of an earlier object. */
const lenient = copier((schema, def, change) => exactly(schema, def, change) ?? unrounded(schema, def, change));

/** Undefined for a part that coerces nothing. */
function exactly(schema: Schema, def: Definition, change: Change): Schema | undefined {
  if (def.type === 'date' || (def.type === 'bigint' && !def.coerce))
    return after(SPELLINGS[def.type], copyOf(schema, { coerce: true }));
  if (def.coerce) return after(coercibleTo(def.type), schema);
  // Its author has said in which form a date comes.
  const form = def.in && definitionOf(def.in);
  const isDated = def.out && definitionOf(def.out).type === 'date' && (form?.type === 'number' || form?.format);
  return isDated ? copyOf(schema, { ...change, out: def.out }) : undefined;
}

/** Refuses the fields that the schema does not show. */
function listedBy(schema: Schema): Schema {
  return z.unknown().superRefine((value, context) => {
    for (const line of unlistedFields(value, shownSchemaOf(schema), []).lines) context.addIssue(line);
  });
}

/** Refuses a field that `first` does not list and passes on, as a loose object does, and that `second` would drop. */
function keptThrough(first: Schema, second: Schema): Schema {
  const listed = new Set(partsOf(first).flatMap(({ shape = {} }) => Object.keys(shape)));
  return z.unknown().superRefine((value, context) => {
    const strays = new Set(keysIn(value).filter((key) => !listed.has(key)));
    if (strays.size === 0) return undefined;
    return z.safeParseAsync(lenient(first), restore(keepLoosely(value, 'The value'))).then(({ data }) => {
      for (const line of unlistedFields(data, shownSchemaOf(second), [], strays).lines) context.addIssue(line);
    });
  });
}

function keysIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(keysIn);
  return isPlainRecord(value) ? Object.entries(value).flatMap(([key, item]) => [key, ...keysIn(item)]) : [];
}

/** In a union, zod lets an alternative that answers at once overtake an earlier one that has to wait. */
const IN_ITS_TURN = z.transform((value) => Promise.resolve(value));

const NO_DATE = 'Expected a date that exists, in ISO form: 2026-03-01, or 2026-03-01T09:30:00Z with its zone';
/** JavaScript makes 2 March of 30 February, 2001 of "5 March", and 1970 of seconds. */
const SPELLINGS = {
  date: z.union([z.date(), z.iso.date(), z.iso.datetime({ offset: true })], NO_DATE),
  bigint: z.union([z.bigint(), z.int(), z.string().regex(/^-?\d+$/)], 'Expected a whole number'),
};

const notTooLong = z.custom(
  (value) => !['string', 'bigint'].includes(typeof value) || !(Math.abs(Number(value)) > Number.MAX_SAFE_INTEGER),
  'It has too many digits to be read exactly as a number',
);

/** JavaScript makes 0 of null and of "", and true of "false". */
function coercibleTo(type: string): Schema {
  return z.custom((value) => {
    if (value == null || Array.isArray(value) || isPlainRecord(value)) return false;
    if (type === 'string') return true;
    if (type === 'boolean') return ([true, false, 0, 1, 'true'] as unknown[]).includes(value);
    if (typeof value !== 'string') return typeof value !== 'boolean';
    if (value.trim() === '') return false;
    return type !== 'number' || Number.isNaN(Number(value)) || !wouldBeRounded(value.trim());
  }, `It cannot be read exactly as a ${type}`);
}

function after(first: Schema, schema: Schema): Schema {
  return z.pipe(first, schema);
}

/** Puts a check in front of a schema, so that a discriminated union or an object can still tell what that takes. */
function afterCheck(check: Schema, schema: Schema): Schema {
  const checked = after(check, schema);
  for (const trait of ['optin', 'propValues'] as const)
    Object.defineProperty(checked._zod, trait, { get: () => schema._zod[trait], configurable: true });
  return checked;
}

type Change = Record<string, unknown>;

/** Copies a schema from its leaves up. `change` holds the copies of a part's own parts. */
function copier(rebuild: (schema: Schema, def: Definition, change: Change) => Schema): (schema: Schema) => Schema {
  const copy: (schema: Schema) => Schema = memoized((schema: Schema) => {
    const def = definitionOf(schema);
    if (def.type === 'lazy')
      return withChecks(
        z.lazy(() => copy(lazyInner(schema))),
        def,
      );
    const change: Change = {};
    for (const slot of SINGLE) if (def[slot]) change[slot] = copy(def[slot]);
    for (const slot of SEVERAL) if (def[slot]) change[slot] = def[slot].map(copy);
    if (def.shape) {
      // With getters, since a field may refer to its own object.
      const fields = Object.entries(def.shape).map(([key, field]) => [
        key,
        { enumerable: true, get: () => copy(field) },
      ]);
      change.shape = Object.defineProperties({}, Object.fromEntries(fields));
    }
    return rebuild(schema, def, change);
  });
  return copy;
}

function withChecks(schema: Schema, { checks }: Definition): Schema {
  return checks ? copyOf(schema, { checks }) : schema;
}

function copyOf(schema: Schema, change: Change): Schema {
  // Spreading the definition would call a default's function once, and keep its value for ever.
  return Object.keys(change).length > 0 ? z.core.clone(schema, z.core.util.mergeDefs(schema._zod.def, change)) : schema;
}

export function memoized<Value>(compute: (schema: Schema) => Value): (schema: Schema) => Value {
  const known = new WeakMap<Schema, Value>();
  return (schema) => {
    if (!known.has(schema)) known.set(schema, compute(schema));
    return known.get(schema) as Value;
  };
}
