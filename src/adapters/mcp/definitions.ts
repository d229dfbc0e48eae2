// Turns an MCP server's tool into an ordinary Belay tool or action.
import { z } from 'zod';
import { type Action, action } from '../../define/action.ts';
import { DefinitionChecks } from '../../define/checks.ts';
import { type Tool, tool } from '../../define/tool.ts';
import { conformingTo, fromJsonSchema, shownAs, withoutUnlisted } from '../../values/json-schema.ts';
import { type JsonSchema, jsonSchemaOf } from '../../values/schema.ts';
import type { Arguments, Keyed, McpActionOptions, McpToolOptions, Overrides } from './options.ts';
import type { RemoteTool } from './remote-tool.ts';
import { parsedIfJson, type Reply, withFileParts } from './result.ts';

export function toolOf(remote: RemoteTool, options: McpToolOptions<Arguments> = {}): Tool {
  const { refusedIf, ...rest } = options;
  const { isDescribed, resultOf, ...parts } = partsOf('Tool', remote, options);
  const { outputSchema: declared } = remote.listed;
  return tool({
    ...rest,
    ...parts,
    // Each reply has been held to the server's schema already. This tells `belay check` its fields.
    outputSchema: rest.outputSchema ?? (declared && shownAs(declared, z.unknown())),
    execute: async (input, { signal }) => resultOf(await remote.read(input, { signal, refusedIf, isDescribed })),
  });
}

export function actionOf(remote: RemoteTool, options: McpActionOptions<string, Arguments, unknown>): Action {
  const { refusedIf, keyArgument, ...rest } = { ...options };
  const { isDescribed, resultOf, ...parts } = partsOf('Action', remote, { ...options });
  const terms = { refusedIf, keyArgument, isDescribed, isRetried: rest.ifUnknown === 'retry' };
  return action({
    ...rest,
    ...parts,
    execute: async (input, { signal, idempotencyKey }) =>
      resultOf(await remote.write(input, { ...terms, signal, idempotencyKey })),
  });
}

interface Parts {
  name: string;
  description: string;
  inputSchema: z.ZodType<Arguments>;
  isDescribed: boolean;
  resultOf: (reply: Reply) => unknown;
}

function partsOf(
  kind: string,
  { listed }: RemoteTool,
  options: Overrides<string, Arguments> & Keyed & { outputSchema?: z.ZodType },
): Parts {
  const { name = listed.name.replace(/[^\w-]/g, '_'), description, refusedIf, keyArgument } = options;
  const { inputSchema, outputSchema } = options;
  const checks = new DefinitionChecks(kind, name);
  checks.notOptions(options, ['execute', 'transactional']);
  checks.optionalFunctions({ refusedIf });
  checks.optionalSchemas({ inputSchema, outputSchema });
  const fields = Object.keys(listed.inputSchema.properties ?? {});
  if (keyArgument !== undefined) checks.oneOf('keyArgument', keyArgument, fields);

  const served = withoutUnlisted(without(keyArgument, listed.inputSchema));
  if (inputSchema) checkFit(checks, jsonSchemaOf(inputSchema, 'output'), served);
  const expectsJson = outputSchema !== undefined && jsonSchemaOf(outputSchema).type !== 'string';
  return {
    name,
    description: description ?? listed.description ?? '',
    inputSchema: inputSchema?.superRefine(conformingTo(served)) ?? (fromJsonSchema(served) as z.ZodType<Arguments>),
    isDescribed: description === undefined,
    resultOf: (reply) => (expectsJson ? parsedIfJson(withFileParts(reply)) : withFileParts(reply)),
  };
}

function without(argument: string | undefined, schema: JsonSchema): JsonSchema {
  if (argument === undefined) return schema;
  const { [argument]: _hidden, ...properties } = schema.properties ?? {};
  return { ...schema, properties, required: requiredOf(schema).filter((field) => field !== argument) };
}

/** With a schema of the user's that can never pass the server's, every call would fail, and only once deployed. */
function checkFit(checks: DefinitionChecks, { properties: own }: JsonSchema, served: JsonSchema): void {
  if (!own) return;
  const missing = requiredOf(served).find((field) => !Object.hasOwn(own, field));
  if (missing) checks.fail(`inputSchema lacks "${missing}", which the server requires.`);
  if (served.additionalProperties !== false || served.patternProperties) return;
  for (const field of Object.keys(own))
    checks.oneOf('a field of inputSchema', field, Object.keys(served.properties ?? {}));
}

function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? (required as string[]) : [];
}
