// Finds what a quick test names. A wrong name throws, since a denial for a typing mistake could make a test pass.
import type { Action } from '../../../src/define/action.ts';
import type { Agent } from '../../../src/define/agent.ts';
import type { Catalog } from '../../../src/define/catalog.ts';
import type { Flow } from '../../../src/define/flow.ts';
import { agentOf, isParallel, type Step } from '../../../src/define/steps.ts';
import type { Tool } from '../../../src/define/tool.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { suggest } from '../../../src/values/text.ts';
import type { GivenRun } from './types.ts';

/** A place in a flow. `path` is as `Catalog.step` takes it. */
export interface Position {
  flow: Flow;
  path: string;
  agent?: Agent;
}

export function misuse(problem: string, fix = 'Correct the test.'): BelayError {
  return new BelayError('invalid_usage', problem, { fix });
}

export function needsServer(what: string): BelayError {
  return misuse(`${what} needs a server, so a quick test cannot judge it.`, 'Test it with startLocal.');
}

export function findAgent(catalog: Catalog, given: GivenRun): Position {
  const all = flowsOf(catalog, given).flatMap((flow) =>
    [...flow.spec.steps].flatMap(([name, step]) => agentsAt(flow, name, step)),
  );
  const found = all.filter(({ flow, path, agent }) =>
    given.agent === undefined ? path === flow.spec.start : agent?.name === given.agent,
  );
  if (found.length > 0) return inOneFlow(found);
  if (given.agent === undefined) throw misuse('The first step is no agent.', 'Name one with "agent".');
  if (catalog.outsideAgents.includes(given.agent)) throw needsServer(`A call of the outside agent "${given.agent}"`);
  const names = [...new Set(all.flatMap(({ agent }) => agent?.name ?? []))];
  throw misuse(`There is no agent "${given.agent}". ${suggest(given.agent, names)}`);
}

export function findStep(catalog: Catalog, given: GivenRun, name: string): Position {
  const all = flowsOf(catalog, given).flatMap((flow) =>
    [...flow.spec.steps].map(([path, step]) => ({ flow, path, agent: authorAt(catalog, flow, step) })),
  );
  const found = all.filter(({ path }) => path === name);
  if (found.length > 0) return inOneFlow(found);
  throw misuse(`There is no step "${name}". ${suggest(name, [...new Set(all.map(({ path }) => path))])}`);
}

/** The route of a verifier gets the plan of the agent whose work it has passed. */
function authorAt(catalog: Catalog, flow: Flow, step: Step): Agent | undefined {
  const author = agentOf(step)?.spec.verifies?.author;
  return author ? catalog.find(flow, 'agent', author) : agentOf(step);
}

export function findUse(catalog: Catalog, flow: string, name: string): Tool | Action {
  const found = catalog.find(flow, 'action', name) ?? catalog.find(flow, 'tool', name);
  if (found) return found;
  const names = catalog.definitions.flatMap((one) => (one.kind === 'agent' ? [] : one.name));
  throw misuse(`There is no tool or action "${name}". ${suggest(name, [...new Set(names)])}`);
}

function flowsOf({ flows }: Catalog, { flow: name }: GivenRun): Flow[] {
  if (flows.size === 0) throw needsServer('A config with no flow');
  if (name === undefined) return [...flows.values()];
  const flow = flows.get(name);
  if (!flow) throw misuse(`There is no flow "${name}". ${suggest(name, [...flows.keys()])}`);
  return [flow];
}

function agentsAt(flow: Flow, path: string, step: Step): Position[] {
  if (isParallel(step))
    return Object.entries(step.steps).flatMap(([key, one]) => agentsAt(flow, `${path}.${key}`, one));
  const agent = agentOf(step);
  if (!agent) return [];
  return [{ flow, path, agent }, ...agent.spec.agents.flatMap((one) => agentsAt(flow, `${path}.${one.name}`, one))];
}

function inOneFlow(found: Position[]): Position {
  const names = [...new Set(found.map(({ flow }) => flow.name))];
  if (names.length > 1) throw misuse(`It could be a run of ${names.join(' or of ')}.`, 'Name one with "flow".');
  return found[0] as Position;
}
