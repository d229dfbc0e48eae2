// Tools from elsewhere come with JSON Schemas, and Belay's definitions take zod.
import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, KeywordDefinition, Options, ValidateFunction } from 'ajv';
import { z } from 'zod';
import type { JsonSchema } from './schema.ts';

const FORMATS = {
  email: z.email(),
  uuid: z.uuid(),
  uri: z.url(),
  date: z.iso.date(),
  'date-time': z.iso.datetime({ offset: true }),
};

export function withFormats<Validator extends Pick<Ajv, 'addFormat'>>(ajv: Validator): Validator {
  for (const [name, format] of Object.entries(FORMATS)) ajv.addFormat(name, (text) => format.safeParse(text).success);
  return ajv;
}

/** Patterns written for other languages often have escapes, such as `\_`, that Unicode mode refuses. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

// Not strict: other people's schemas have keywords and formats of their own.
const OPTIONS: Options = {
  ...{ strict: false, logger: false, allErrors: true, ownProperties: true },
  code: { regExp: Object.assign(regExp, { code: 'regExp' }) },
};

/** Ajv divides in binary, by which 19.99 is no multiple of 0.01. */
const MULTIPLE_OF: KeywordDefinition = {
  keyword: 'multipleOf',
  type: 'number',
  schemaType: 'number',
  errors: false,
  error: { message: ({ schema }) => `must be a multiple of ${String(schema)}` },
  compile: (step: number) => {
    const multiple = z.number().multipleOf(step);
    return (value: number) => multiple.safeParse(value).success;
  },
};

const DRAFTS = { 7: 'ajv', 2019: 'ajv/dist/2019.js', 2020: 'ajv/dist/2020.js' };

/** One for each schema, since two servers may use one `$id`. Ajv is loaded late: it is slow to load, and few configs need it. */
function newValidator(draft: keyof typeof DRAFTS): Ajv {
  const Validator = createRequire(import.meta.url)(DRAFTS[draft]) as typeof Ajv;
  return new Validator({ ...OPTIONS, meta: false, validateSchema: false });
}

/** Throws if it is no valid schema, or refers to one outside itself. Ajv's `$async` would let everything pass. */
function compile({ $schema: dialect, $async: _async, ...schema }: JsonSchema): ValidateFunction {
  const by = (draft: keyof typeof DRAFTS): ValidateFunction =>
    withFormats(newValidator(draft)).removeKeyword('multipleOf').addKeyword(MULTIPLE_OF).compile(schema);
  if (typeof dialect === 'string') return by(/2020/.test(dialect) ? 2020 : /2019/.test(dialect) ? 2019 : 7);
  try {
    return by(2020);
  } catch {
    return by(7);
  }
}

/** A zod refinement that holds a value to the JSON Schema, and changes nothing. */
export function conformingTo(schema: JsonSchema): (value: unknown, context: z.RefinementCtx) => void {
  const validate = compile(schema);
  return (value, context) => {
    if (validate(value)) return;
    for (const error of validate.errors ?? []) context.addIssue({ code: 'custom', ...issueOf(error) });
  };
}

function issueOf({ instancePath, params, message = 'is wrong' }: ErrorObject): {
  path: PropertyKey[];
  message: string;
} {
  const keys = instancePath.split('/').slice(1);
  const path = keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
  const extra: unknown = params.additionalProperty ?? params.unevaluatedProperty;
  if (typeof extra === 'string') return { path: [...path, extra], message: 'there is no such field' };
  return { path, message: params.allowedValues ? `must be one of ${JSON.stringify(params.allowedValues)}` : message };
}

/** Models, reviewers' forms and `belay check` then see `shown`, whatever `schema` checks. It must show nothing itself. */
export function shownAs<Schema extends z.ZodType>(shown: JsonSchema, schema: Schema): Schema {
  // To zod, an `id` asks for a definition of its own.
  const { id: _id, ...keywords } = shown;
  return schema.meta(keywords);
}

export function fromJsonSchema(schema: JsonSchema): z.ZodType {
  return shownAs(schema, z.unknown().superRefine(conformingTo(schema)));
}

const OPENERS = ['additionalProperties', 'unevaluatedProperties', 'patternProperties', 'dependentSchemas'];
const COMBINERS = ['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'dependencies'];

/** JSON Schema lets unlisted arguments pass by default, and no rule or guard would have been written for one. */
export function withoutUnlisted(schema: JsonSchema): JsonSchema {
  const saysMore = [...OPENERS, ...COMBINERS].some((keyword) => keyword in schema);
  return schema.properties && !saysMore ? { ...schema, additionalProperties: false } : schema;
}
