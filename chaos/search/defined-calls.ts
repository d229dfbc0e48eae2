import type { Action } from '../../src/define/action.ts';
import type { Agent } from '../../src/define/agent.ts';
import type { Flow } from '../../src/define/flow.ts';
import { agentsIn, isEach, isParallel, type Step } from '../../src/define/steps.ts';
import type { Tool } from '../../src/define/tool.ts';

/** The calls that a flow can make, named as points name them. An action that only a route commits is not seen here. */
export function definedCalls({ spec }: Flow): string[] {
  const calls = [
    ...[...spec.steps].flatMap(([name, step]) => functionsIn(name, step)),
    ...[...spec.routes.keys()].map((name) => `route ${name}`),
    ...agentsIn(spec.steps.values()).flatMap(callsOfAgent),
  ];
  return [...new Set(calls)];
}

function functionsIn(name: string, step: Step): string[] {
  if (isEach(step)) return functionsIn(name, step.step);
  if (isParallel(step))
    return Object.entries(step.steps).flatMap(([part, inner]) => functionsIn(`${name}.${part}`, inner));
  return typeof step === 'function' ? [`step ${name}`] : [];
}

function callsOfAgent(agent: Agent): string[] {
  const { tools, proposes, agents } = agent.spec;
  return [
    `model ${agent.name}`,
    ...guardsOf(agent),
    ...agents.map(({ name }) => `sub_agent ${name}`),
    ...[...tools, ...proposes].flatMap(callsOfTool),
  ];
}

function callsOfTool(tool: Tool | Action): string[] {
  if (tool.kind === 'tool') return [`${tool.spec.memory ? 'recall' : 'read'} ${tool.name}`];
  const { name, spec } = tool;
  const isLookedUp = Object.values(spec.operations).some((operation) => operation?.recovery.by === 'looking-up');
  return [
    `write ${name}`,
    ...(['undo', 'finalize'] as const)
      .filter((effect) => spec.operations[effect])
      .map((effect) => `write ${name}.${effect}`),
    ...(spec.snapshot ? [`snapshot ${name}`] : []),
    ...(isLookedUp ? [`look_up ${name}`] : []),
    ...guardsOf(tool),
  ];
}

function guardsOf({ name, spec }: Agent | Action): string[] {
  return Object.keys(spec.guards ?? {}).map((guard) => `guard ${name}.${guard}`);
}
