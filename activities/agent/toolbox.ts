// The tools that a model is offered, the built-in ones among them.
import { z } from 'zod';
import { forbidsUse } from '../../policies/permissions.ts';
import { needsConfidence } from '../../policies/verdict.ts';
import type { Action } from '../../src/define/action.ts';
import type { Agent, CallableAgent } from '../../src/define/agent.ts';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import type { Tool } from '../../src/define/tool.ts';
import type { ModelRequest } from '../../src/models/model.ts';
import { isRecord } from '../../src/values/json.ts';
import { type JsonSchema, jsonSchemaOf } from '../../src/values/schema.ts';
import { clip } from '../../src/values/text.ts';
import type { Strand } from '../flow/strand.ts';

export const confidenceSchema = z.number().min(0).max(1).describe('From 0 to 1: how likely it is that this is right.');
export const basisSchema = basisFrom(z.string());
export const escalateSchema = z.object({ reason: z.string().min(1) });

export function basisFrom(source: z.ZodType<string>): z.ZodType<{ source: string; quote: string }[]> {
  const citation = z.object({
    source: source.describe('"input" for what you were given or told, or the name of a tool that you called.'),
    quote: z.string().trim().min(1).max(2000).describe('Words from that source, copied exactly.'),
  });
  return z.array(citation).max(20).describe('The evidence for the output.');
}

type ShownTool = NonNullable<ModelRequest['tools']>[number];

const builtIns = new WeakMap<Agent, ShownTool[]>();

/** What `finish` takes as its output. Undefined for an agent that ends on a plain reply. */
export function finishOutputSchema({ spec }: Agent): z.ZodType | undefined {
  return spec.outputSchema ?? (spec.conversational ? z.string() : undefined);
}

/** Whether only a call can end the agent's turn. */
export function mustFinish({ spec }: Agent): boolean {
  return spec.outputSchema !== undefined && !spec.conversational;
}

export type Usable = Tool | Action | CallableAgent;

/** Everything that the agent has been given, offered or not. */
export function usableBy({ spec }: Agent): Usable[] {
  return [...spec.tools, ...spec.agents, ...spec.proposes];
}

function faceOf(definition: Usable): { description: string; shownSchema: JsonSchema } {
  return definition.kind === 'agent' ? definition.spec.asTool : definition.spec;
}

export function toolNames(agent: Agent): string[] {
  return usableBy(agent)
    .map(({ name }) => name)
    .concat(BUILT_IN_TOOLS);
}

/** The schema of each tool that a call can name. One that is forbidden is among them, so that the attempt is recorded. */
export function schemasOf(strand: Strand, agent: Agent): Map<string, JsonSchema> {
  const own = usableBy(agent).map((definition) => [definition.name, faceOf(definition).shownSchema] as const);
  const offered = shownTools(strand, agent).map(({ name, inputSchema }) => [name, inputSchema as JsonSchema] as const);
  return new Map([...own, ...offered]);
}

/** What the model is offered. A tool that it may not use is not shown. */
export function shownTools({ runtime: { policy }, run }: Strand, agent: Agent): ShownTool[] {
  const { tools, agents, proposes } = agent.spec;
  const show = (definition: Usable, note = ''): ShownTool[] => {
    if (forbidsUse(policy, run, agent.name, definition)) return [];
    const { name, kind } = definition;
    const { description, shownSchema } = faceOf(definition);
    // A rule on an agent reads the confidence of that agent's own answer.
    const isAsked = kind !== 'agent' && needsConfidence(policy, name);
    return [shown(name, description + note, isAsked ? withConfidence(shownSchema) : shownSchema)];
  };
  return [
    ...[...tools, ...agents].flatMap((definition) => show(definition)),
    ...proposes.flatMap((definition) =>
      show(definition, ' (This only adds the action to your plan, which is checked and run after you end.)'),
    ),
    ...builtInsOf(agent),
  ];
}

export function finishSchema(agent: Agent): JsonSchema {
  return (builtInsOf(agent).find(({ name }) => name === 'finish')?.inputSchema ?? {}) as JsonSchema;
}

function builtInsOf(agent: Agent): ShownTool[] {
  const tools = builtIns.get(agent) ?? builtInTools(agent);
  builtIns.set(agent, tools);
  return tools;
}

function builtInTools(agent: Agent): ShownTool[] {
  const output = finishOutputSchema(agent);
  const finish = output && z.object({ output, confidence: confidenceSchema, basis: basisSchema });
  return [
    ...(finish
      ? [
          shown(
            'finish',
            'End your work with its result. Call it alone, after your other calls have returned.',
            jsonSchemaOf(finish),
          ),
        ]
      : []),
    ...(agent.spec.proposes.length > 0
      ? [
          shown(
            'discardPlan',
            'Drop every action that you have proposed, to start the plan again.',
            jsonSchemaOf(z.object({})),
          ),
        ]
      : []),
    shown(
      'escalate',
      'Hand over to a person when you cannot tell what is right. Do not guess.',
      jsonSchemaOf(escalateSchema),
    ),
  ];
}

function withConfidence(schema: JsonSchema): JsonSchema {
  const required = [...((schema.required as string[] | undefined) ?? []), 'confidence'];
  return { ...schema, properties: { ...schema.properties, confidence: jsonSchemaOf(confidenceSchema) }, required };
}

function shown(name: string, description: string, inputSchema: JsonSchema): ShownTool {
  return { type: 'function', name, description, inputSchema };
}

// What a JSON Schema allows, and a way to say so that a small model can follow. Shown the schema itself, it copies the schema.

const ANY = ['string', 'number', 'boolean', 'null', 'array', 'object'];
/** A schema may refer to itself. */
const DEEPEST = 8;

/** The alternatives of a schema, with its references followed. What cannot be followed allows anything. */
export function branchesOf(schema: unknown, root: JsonSchema, depth = 0): JsonSchema[] {
  if (schema === false) return [];
  if (!isRecord(schema) || depth > DEEPEST) return [{}];
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const inner = typeof $ref === 'string' ? [referredTo($ref, root)] : (anyOf ?? oneOf ?? allOf);
  if (!Array.isArray(inner)) return [own];
  return inner.flatMap((branch) => branchesOf(branch, root, depth + 1)).map((branch) => ({ ...own, ...branch }));
}

function referredTo(ref: string, root: JsonSchema): unknown {
  const [start, ...keys] = ref.split('/');
  return start === '#' ? keys.reduce<unknown>((at, key) => (isRecord(at) ? at[key] : undefined), root) : undefined;
}

/** Integers count as numbers. */
export function typesOf(branch: JsonSchema): string[] {
  const values = valuesOf(branch)?.map((value) =>
    value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value,
  );
  const types = branch.type === undefined ? (values ?? ANY) : [branch.type].flat().map(String);
  return types.map((type) => (type === 'integer' ? 'number' : type));
}

function valuesOf(branch: JsonSchema): unknown[] | undefined {
  return 'const' in branch ? [branch.const] : Array.isArray(branch.enum) ? branch.enum : undefined;
}

/** As in `{"kind": "refund" | "other", "note"?: string}`, followed by a line for each field that has a description. */
export function shapeOf(root: JsonSchema): string {
  const notes = new Set<string>();
  // A schema that refers to itself is spelt out once.
  const open = new Set<unknown>();

  function shape(schema: unknown, name: string): string {
    if (open.has(schema)) return '…';
    if (isRecord(schema)) open.add(schema);
    const alternatives = branchesOf(schema, root).flatMap((branch) => {
      if (name && typeof branch.description === 'string') notes.add(`- ${name}: ${branch.description}`);
      const values = valuesOf(branch)?.map((value) => JSON.stringify(value));
      return (
        values ??
        [branch.type ?? (branch.properties ? 'object' : 'any')].flat().map((type) => ofType(type, branch, name))
      );
    });
    open.delete(schema);
    return [...new Set(alternatives)].join(' | ');
  }

  function ofType(type: unknown, branch: JsonSchema, name: string): string {
    const { properties, required, items, prefixItems, format } = branch;
    if (type === 'array') {
      // With no "…" after a list's item: a small model then lists every choice.
      const listed = prefixItems ?? items;
      return Array.isArray(listed)
        ? `[${listed.map((item) => shape(item, name)).join(', ')}]`
        : `[${shape(listed, name)}]`;
    }
    if (type !== 'object' || !properties)
      return typeof format === 'string' ? `${String(type)} (${format})` : String(type);
    const isRequired = (key: string): boolean => Array.isArray(required) && required.includes(key);
    const fields = Object.entries(properties).map(
      ([key, field]) => `${JSON.stringify(key)}${isRequired(key) ? '' : '?'}: ${shape(field, key)}`,
    );
    return `{${fields.join(', ')}}`;
  }

  return [shape(root, ''), ...notes].join('\n');
}

/** For a message that tells a model what it got wrong, whose length is limited. */
export function shortShapeOf(root: JsonSchema): string {
  return clip(shapeOf(root).split('\n', 1)[0] ?? '', 1000);
}
