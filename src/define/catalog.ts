import { BelayError } from '../errors/errors.ts';
import { namesIn } from '../guards/names.ts';
import { isFunctionModel } from '../models/function-model.ts';
import { type LanguageModel, modelName } from '../models/model.ts';
import { type ModelSpec, modelSpecs } from '../models/options.ts';
import type { Monitor } from '../monitors/monitor.ts';
import { outsideAgentOf } from '../record/outside.ts';
import { fingerprint } from '../values/json.ts';
import { suggest } from '../values/text.ts';
import type { Action } from './action.ts';
import type { Agent } from './agent.ts';
import type { Candidate } from './candidate.ts';
import { type Config, retentionOf } from './config.ts';
import type { Fault } from './fault.ts';
import type { Flow } from './flow.ts';
import { outsideFlow } from './outside-flow.ts';
import { type ScheduleSpec, scheduleSpecs } from './schedule.ts';
import { agentOf, agentsIn, partOf, type Step } from './steps.ts';
import { type ThrottleSpec, throttleKey } from './throttle.ts';
import type { Tool } from './tool.ts';
import { calledFlows, WORKFLOW_AUTHOR } from './workflow-flows.ts';

type Definition = Agent | Tool | Action;

/** A flow, the name of a stable one, or a run. */
export type FlowRef = Flow | string | { flow: string; variant: string };

/** A config's definitions by name. Stored runs refer to them by name, so a look-up can fail after a deploy. */
export class Catalog {
  /** Those that the API can start. */
  readonly flows = new Map<string, Flow>();
  /** Also those that carry out the calls of users' own workflows, and of outside agents. */
  readonly allFlows = new Map<string, Flow>();
  /** Every agent, tool and action. Two flows may each have their own under one name. */
  readonly definitions: readonly Definition[];
  readonly faults: readonly Fault[];
  /** By the name of their flow. */
  readonly candidates: ReadonlyMap<string, Candidate>;
  readonly monitors: readonly Monitor[];
  readonly schedules: ReadonlyMap<string, ScheduleSpec>;
  readonly retentionMs: number | undefined;
  /** By `modelName`. */
  readonly models: ReadonlyMap<string, ModelSpec>;
  /** By `throttleKey`. */
  readonly throttles: ReadonlyMap<string, ThrottleSpec>;
  readonly #byFlow: Map<Flow, Map<string, Definition>>;
  readonly #config: Config;
  readonly outsideAgents: readonly string[];

  /** `outsideAgents`: the policy's allow-lists that belong to no agent or step of the config. */
  constructor(config: Config, outsideAgents: readonly string[] = []) {
    this.#config = config;
    this.outsideAgents = outsideAgents;
    const {
      flows,
      agents,
      tools = [],
      actions = [],
      faults = [],
      candidates = [],
      monitors = [],
      models = [],
    } = config;
    this.retentionMs = retentionOf(config);
    this.schedules = scheduleSpecs(config.schedules ?? [], flows);
    this.faults = faults;
    this.monitors = monitors;
    this.candidates = new Map(candidates.map((candidate) => [candidate.flow.name, candidate]));
    for (const flow of flows) this.flows.set(flow.name, flow);
    for (const flow of [...flows, ...(agents ? calledFlows(agents) : []), ...outsideAgents.map(outsideFlow)]) {
      if (this.allFlows.has(flow.name))
        throw new BelayError('invalid_definition', `Two flows are named "${flow.name}".`);
      this.allFlows.set(flow.name, flow);
    }
    const versions = [...this.allFlows.values(), ...candidates.map(({ flow }) => flow)];
    this.#byFlow = new Map(versions.map((flow) => [flow, definitionsOf(flow)]));
    this.definitions = [
      ...new Set([...tools, ...actions, ...[...this.#byFlow.values()].flatMap((named) => [...named.values()])]),
    ];
    const [twice] = [...tools, ...actions].filter((one) =>
      tools.some((other) => other !== one && other.name === one.name),
    );
    if (twice) throw new BelayError('invalid_definition', `The config lists two definitions named "${twice.name}".`);
    for (const { name, kind } of this.definitions) {
      if (this.named(name).some((other) => (other.kind === 'agent') !== (kind === 'agent'))) {
        throw new BelayError('invalid_definition', `"${name}" names an agent and a tool, so a rule could mean either.`);
      }
    }
    for (const definition of this.definitions) this.#checkGuards(definition);
    const specs = this.definitions.flatMap((definition) => (definition.kind === 'agent' ? [definition.spec] : []));
    const used = specs.some(({ forRun }) => forRun?.model) ? undefined : specs.flatMap((spec) => spec.models);
    this.models = modelSpecs(models, used?.map(modelName));
    for (const flow of versions) {
      for (const { spec } of agentsIn(flow.spec.steps.values())) this.requirePrices(flow, spec.models);
    }
    this.throttles = throttlesOf(this.definitions, this.models);
    const namesake = this.named(WORKFLOW_AUTHOR).some(({ kind }) => kind === 'agent');
    if (agents && (namesake || flows.some(({ spec }) => spec.steps.has(WORKFLOW_AUTHOR)))) {
      const problem = `An agent or step is named "${WORKFLOW_AUTHOR}", and would share its allow-list with workflows.`;
      throw new BelayError('invalid_definition', problem);
    }
  }

  /** Only a config that lists tools or actions of its own has any, so that elsewhere an unknown name is a mistake. */
  withAllowLists(names: readonly string[]): Catalog {
    const { tools = [], actions = [] } = this.#config;
    const { authors } = this;
    const unlisted = authors.filter((author) => !names.includes(author));
    const outside = names.filter((name) => !authors.includes(name) && !suggest(name, unlisted).endsWith('?'));
    return tools.length + actions.length > 0 && outside.length > 0 ? new Catalog(this.#config, outside) : this;
  }

  #checkGuards({ name, spec }: Definition): void {
    const known = this.definitions.flatMap((definition) => (definition.kind === 'agent' ? [] : [definition.name]));
    for (const [guard, check] of Object.entries(('guards' in spec && spec.guards) || {})) {
      const unknown = namesIn(check).tools.find((tool) => !known.includes(tool));
      if (unknown === undefined) continue;
      const problem = `Guard "${guard}" of "${name}" names "${unknown}", which is no tool. ${suggest(unknown, known)}`;
      throw new BelayError('invalid_definition', problem);
    }
  }

  /** A model with no price would spend a budget in dollars unseen. */
  requirePrices(ref: FlowRef, models: readonly LanguageModel[]): void {
    const flow = this.flow(ref);
    const unpriced = models.find((model) => !isFunctionModel(model) && !this.models.get(modelName(model))?.price);
    if (!unpriced || flow?.spec.budget.usd === undefined) return;
    const problem = `Flow "${flow.name}" has limits.usd, but the model ${modelName(unpriced)} has no price.`;
    throw new BelayError('invalid_definition', problem, { fix: "Give it one under the config's models." });
  }

  named(name: string): Definition[] {
    return this.definitions.filter((definition) => definition.name === name);
  }

  /** Every flow and every candidate. */
  get versions(): Flow[] {
    return [...this.#byFlow.keys()];
  }

  /** A run whose candidate has been promoted or withdrawn goes on under the stable flow, as after any deploy. */
  flow(ref: FlowRef): Flow | undefined {
    if (typeof ref === 'string') {
      // Any allow-list can be called from outside, and whether there still is one is for the gate to say.
      const agent = outsideAgentOf({ flow: ref });
      return this.allFlows.get(ref) ?? (agent === undefined ? undefined : outsideFlow(agent));
    }
    if ('kind' in ref) return ref;
    const candidate = this.candidates.get(ref.flow);
    return candidate?.version === ref.variant ? candidate.flow : this.flow(ref.flow);
  }

  /** `path` is a step's name. After dots, it may go on to a member of a `parallel`, or to an agent that is called. */
  step(flow: FlowRef, path: string): Step | undefined {
    const [name = '', ...parts] = path.split('.');
    return parts.reduce(partOf, this.flow(flow)?.spec.steps.get(name));
  }

  /** The flow's own definition, or else any other of that name. */
  find<Kind extends Definition['kind']>(
    ref: FlowRef,
    kind: Kind,
    name: string,
  ): Extract<Definition, { kind: Kind }> | undefined {
    const flow = this.flow(ref);
    const own = flow && (this.#byFlow.get(flow)?.get(name) ?? this.#heldFor(flow, name));
    const found = own?.kind === kind ? own : this.named(name).find((definition) => definition.kind === kind);
    return found as Extract<Definition, { kind: Kind }> | undefined;
  }

  /** Whoever calls from outside under the name of one of the config's agents gets that agent's definitions. */
  #heldFor(flow: Flow, name: string): Definition | undefined {
    const agent = outsideAgentOf({ flow: flow.name });
    const held =
      agent === undefined
        ? []
        : this.named(agent).flatMap((own) => (own.kind === 'agent' ? [...own.spec.tools, ...own.spec.proposes] : []));
    return held.find((definition) => definition.name === name);
  }

  /** Those who can have an allow-list: agents, and function steps, whose routes may commit a plan. */
  get authors(): string[] {
    const steps = this.versions.flatMap((flow) => [...flow.spec.steps]);
    const agents = agentsIn(steps.map(([, step]) => step)).map(({ name }) => name);
    return [...new Set([...steps.map(([name, step]) => agentOf(step)?.name ?? name), ...agents])];
  }
}

function throttlesOf(definitions: readonly Definition[], models: Catalog['models']): Map<string, ThrottleSpec> {
  const throttles = new Map<string, ThrottleSpec>();
  for (const [name, { throttle }] of models) if (throttle) throttles.set(throttleKey('model', name), throttle);
  for (const { name, spec } of definitions) {
    if (!('throttle' in spec && spec.throttle)) continue;
    const key = throttleKey('tool', name);
    if (fingerprint(throttles.get(key) ?? spec.throttle) !== fingerprint(spec.throttle)) {
      const problem = `Two definitions named "${name}" have different throttles, and a name has one line.`;
      throw new BelayError('invalid_definition', problem, { fix: 'Give them the same throttle, or different names.' });
    }
    throttles.set(key, spec.throttle);
  }
  return throttles;
}

function definitionsOf(flow: Flow): Map<string, Definition> {
  const named = new Map<string, Definition>();
  const agents = agentsIn(flow.spec.steps.values());
  for (const definition of agents.flatMap((agent) => [agent, ...agent.spec.tools, ...agent.spec.proposes])) {
    if ((named.get(definition.name) ?? definition) !== definition) {
      throw new BelayError('invalid_definition', `Flow "${flow.name}" has two definitions named "${definition.name}".`);
    }
    named.set(definition.name, definition);
  }
  return named;
}
