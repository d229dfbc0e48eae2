import { z } from 'zod';
import { packageInfo } from '../../src/files/package.ts';
import type { JsonSchema } from '../../src/values/schema.ts';
import { answers, components } from './answers.ts';
import type { Endpoint } from './endpoint.ts';

export function openApiDocument(endpoints: readonly Endpoint[]): object {
  const paths: Record<string, Record<string, object>> = {};
  const schemas: Record<string, JsonSchema> = {};

  /** Moves the named schemas that it uses into `schemas`. */
  function answerSchema(schema: z.ZodType): JsonSchema {
    const converted = z.toJSONSchema(z.object({ answer: schema }), {
      metadata: components,
      override: ({ jsonSchema }) => loosen(jsonSchema),
    });
    const { $defs, properties } = JSON.parse(JSON.stringify(converted).replaceAll('#/$defs/', '#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.answer;
  }

  for (const { name, route, summary, query, body, answer, status = 200, media } of endpoints) {
    const [method = '', path = ''] = route.split(' ');
    const content = {
      [media && media !== 'text/csv' ? media : 'application/json']: { schema: answerSchema(answer) },
      ...(media === 'text/csv' && { [media]: { schema: { type: 'string' } } }),
    };
    const operations = (paths[`/v1${path.replace(/:(\w+)/g, '{$1}')}`] ??= {});
    operations[method.toLowerCase()] = {
      operationId: name,
      summary,
      parameters: parametersOf(route, query),
      requestBody: body && {
        required: !body.safeParse({}).success,
        content: { 'application/json': { schema: requestSchema(body) } },
      },
      responses: {
        ...(status === 201 && { 200: { description: 'A repeat', content } }),
        [status]: { description: 'Success', content },
        default: {
          description: 'An error',
          content: { 'application/problem+json': { schema: answerSchema(answers.problem) } },
        },
      },
    };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Belay',
      version: packageInfo().version,
      description: 'Later releases may add fields and enum values.',
    },
    security: [{ bearer: [] }],
    paths,
    components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } }, schemas },
  };
}

/** Answers may gain fields, and zod's patterns and bounds for times and integers only repeat the type. */
function loosen(schema: JsonSchema): void {
  if (schema.additionalProperties === false) delete schema.additionalProperties;
  for (const keyword of ['id', 'pattern', 'minimum', 'maximum']) delete schema[keyword];
}

function requestSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _dialect, ...converted } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return converted;
}

function parametersOf(route: string, query: z.ZodType | undefined): object[] {
  const text = { type: 'string' };
  const fields = Object.entries((query && requestSchema(query).properties) ?? {});
  return [
    ...Array.from(route.matchAll(/:(\w+)/g), ([, name]) => ({ name, in: 'path', required: true, schema: text })),
    ...fields.map(([name, schema]) => ({ name, in: 'query', schema })),
    ...(route.startsWith('POST')
      ? [{ name: 'Idempotency-Key', in: 'header', schema: { ...text, maxLength: 255 } }]
      : []),
  ];
}
