// The shapes of what an expression can read. They mirror `Facts` in verdict.ts.
import type { z } from 'zod';
import type { Flow } from '../../src/define/flow.ts';
import { isAgent } from '../../src/define/steps.ts';
import { outsideFlowName } from '../../src/record/outside.ts';
import { type Context, type Definition, usesOf } from './context.ts';
import { ANY, listOf, NULL, NUMBER, objectOf, type Shape, STRING, shapeOf, union } from './types/shape.ts';
import type { Variables } from './types/type-check.ts';

const OF_A_CALL = ['input', 'actor', 'runInput', 'subject', 'conversation', 'flow', 'agent', 'confidence'];
export const VARIABLES = {
  tool: OF_A_CALL,
  action: [...OF_A_CALL, 'before', 'totals'],
  agent: [...OF_A_CALL, 'output'],
  total: [...OF_A_CALL, 'before'],
  person: ['actor', 'runInput', 'subject', 'flow', 'before'],
  row: ['row', 'actor', 'runInput', 'subject'],
};

/** The variables that an expression has on one tool, action or agent, in each flow that uses it. */
export interface Usage {
  name: string;
  flows: { name: string; variables: Variables }[];
}

export function usageOf(context: Context, definition: Definition, more: Variables = {}): Usage {
  const { catalog, allowed, roleNames } = context;
  const users = new Set(usesOf(catalog, allowed, definition).map(({ flow }) => flow));
  const roles = listOf(roleNames ? oneOf('role', roleNames) : STRING);
  const shared: Variables = {
    input: shapeOf(definition.spec.inputSchema),
    actor: objectOf({ id: STRING, roles, tenant: STRING, attributes: objectOf({}, { inner: () => ANY }) }),
    subject: union([STRING, NULL]),
    conversation: STRING,
    flow: oneOf('flow', [...new Set([...catalog.allFlows.keys(), ...[...allowed.keys()].map(outsideFlowName)])]),
    agent: oneOf('agent', catalog.authors),
    confidence: NUMBER,
    ...ownVariables(context, definition),
    ...more,
  };
  const flows = [...(users.size > 0 ? users : catalog.allFlows.values())];
  return {
    name: definition.name,
    flows: flows.map((flow) => ({
      name: flow.name,
      variables: { ...shared, runInput: shapeOf(runInputSchema(flow)) },
    })),
  };
}

export function runInputSchema({ spec }: Flow): z.ZodType | undefined {
  const first = spec.steps.get(spec.start);
  return spec.inputSchema ?? (isAgent(first) ? first.spec.inputSchema : undefined);
}

function ownVariables({ content }: Context, { kind, name, spec }: Definition): Variables {
  if (kind === 'agent') return { output: spec.outputSchema ? shapeOf(spec.outputSchema) : STRING };
  if (kind === 'tool') return {};
  const totals = Object.entries(content.totals ?? {}).filter(([, { on }]) => on.includes(name));
  const absent = `"${name}" has no snapshot, so there is no "before".`;
  return {
    before: spec.snapshot ? shapeOf(spec.snapshotSchema) : [{ kind: 'null', absent }],
    totals: objectOf(Object.fromEntries(totals.map(([total]) => [total, NUMBER])), { noun: `total on "${name}"` }),
  };
}

function oneOf(noun: string, values: string[]): Shape {
  return [{ kind: 'string', noun, values }];
}
