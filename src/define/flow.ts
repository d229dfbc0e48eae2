import type { z } from 'zod';
import { BUILT_IN_STEPS, type Citation } from '../record/message.ts';
import { fieldNamesIn } from '../values/field-path.ts';
import { jsonSchemaOf } from '../values/schema.ts';
import { suggest } from '../values/text.ts';
import type { Agent } from './agent.ts';
import { DefinitionChecks } from './checks.ts';
import type { Actor, Awaitable } from './context.ts';
import { type Destination, type HandOff, handOffTo, type TimedOut, type Waits, waits } from './destination.ts';
import type { Plan, Receipt } from './plan.ts';
import { agentsIn, isAgent, isEach, isParallel, type Step, type StepTypes } from './steps.ts';

export interface FlowOptions<Steps, Start extends keyof Steps, RunInput, OutputSchema> {
  /** The name by which runs are started. */
  name: string;
  /** The steps, by name. Each is an agent, a function, `each()` or `parallel()`. */
  steps: Steps;
  /** The name of the first step. */
  start: Start;
  /** For each step, a function that chooses what follows it. A step without a route ends the run with its output. */
  routes?: NoInfer<Routes<Steps, RunInput, z.input<OutputSchema>>>;
  /** Checks a run's input. Default: the `inputSchema` of the first step. */
  inputSchema?: z.ZodType<RunInput>;
  /** Checks a run's output, whether it comes from `to.done`, the last step or a reviewer. */
  outputSchema?: OutputSchema;
  /** Names of fields, such as `orderId`, that must keep their first value in every agent's output and every write. */
  pinned?: readonly string[];
  /** Budgets of a run. When one is spent, a person is asked, and can grant as much again. */
  limits?: FlowLimits;
}

export interface FlowLimits {
  /** The most steps since a person last spoke. Default: 50. */
  visits?: number;
  /** The most input and output tokens of all its agents. Default: no limit. */
  tokens?: number;
  /** The most that those tokens may cost, in US dollars. Every model then needs a price. Default: no limit. */
  usd?: number;
}

export interface Flow {
  readonly kind: 'flow';
  readonly name: string;
  /** @internal */
  readonly spec: FlowSpec;
}

/** @internal */
export interface FlowSpec {
  steps: ReadonlyMap<string, Step>;
  start: string;
  routes: ReadonlyMap<string, (context: object) => unknown>;
  inputSchema?: z.ZodType;
  outputSchema?: z.ZodType;
  pinned: readonly string[];
  maxVisits: number;
  budget: Pick<FlowLimits, 'tokens' | 'usd'>;
}

/** Defines a flow: steps, and the routes between them. One execution of a flow is a run. */
export function flow<
  Steps extends Record<string, Step>,
  Start extends keyof Steps & string,
  RunInput extends StepTypes<Steps[Start]>['accepts'] = StepTypes<Steps[Start]>['accepts'],
  OutputSchema extends z.ZodType = z.ZodUnknown,
>(options: FlowOptions<Steps, Start, RunInput, OutputSchema>): Flow {
  const checks = new DefinitionChecks('Flow', options.name);
  const { start, inputSchema, outputSchema, pinned = [], limits = {} } = options;
  checks.options(options, ['name', 'steps', 'start', 'routes', 'inputSchema', 'outputSchema', 'pinned', 'limits']);
  checks.options(limits, ['visits', 'tokens', 'usd'], 'limits.');
  checks.optionalSchemas({ inputSchema, outputSchema });

  const steps = new Map<string, Step>(Object.entries(options.steps ?? {}));
  for (const [name, step] of steps) {
    checks.name(name);
    if (Object.hasOwn(BUILT_IN_STEPS, name))
      checks.fail(`no step can be named "${name}", since to.${name} is built in.`);
    if (typeof step !== 'function' && !(step && (isAgent(step) || isEach(step) || isParallel(step)))) {
      checks.fail(`step "${name}" must be an agent, a function, each() or parallel().`);
    }
  }
  const agents = [...steps.values()].filter(isAgent);
  for (const { name } of agents.filter(({ spec }) => spec.stream)) {
    const judge = agents.find(({ spec }) => spec.verifies?.author === name);
    if (judge) checks.fail(`"${name}" streams, so its words would be read before "${judge.name}" has checked them.`);
  }
  const routes = new Map(Object.entries(options.routes ?? {})) as FlowSpec['routes'];
  for (const name of [start, ...routes.keys()]) {
    if (!steps.has(name)) checks.fail(`there is no step "${name}". ${suggest(`${name}`, [...steps.keys()])}`);
  }
  for (const [name, route] of routes) checks.function(`routes.${name}`, route);

  checks.lists({ pinned });
  const fields = pinned.length > 0 ? fieldsThatAgentsWrite([...steps.values()]) : [];
  for (const field of pinned) {
    if (!fields.includes(field))
      checks.fail(`pinned names "${field}", which no agent writes. ${suggest(`${field}`, fields)}`);
  }

  const maxVisits = checks.count('limits.visits', limits.visits ?? 50);
  const { tokens, usd } = limits;
  if (tokens !== undefined) checks.count('limits.tokens', tokens);
  if (usd !== undefined && !(Number.isFinite(usd) && usd > 0)) checks.fail('limits.usd must be a number above 0.');
  return {
    kind: 'flow',
    name: options.name,
    spec: { steps, start, routes, inputSchema, outputSchema, pinned, maxVisits, budget: { tokens, usd } },
  };
}

function fieldsThatAgentsWrite(steps: Step[]): string[] {
  const schemas = agentsIn(steps).flatMap(({ spec: { outputSchema, tools, proposes } }) => {
    const actions = [...tools, ...proposes].filter(({ kind }) => kind === 'action');
    return [
      ...(outputSchema ? [jsonSchemaOf(outputSchema, 'output')] : []),
      ...actions.map(({ spec }) => spec.shownSchema),
    ];
  });
  return [...new Set(schemas.flatMap(fieldNamesIn))];
}

export type StepsAccepting<Steps, Value> = {
  [Name in keyof Steps]: Value extends StepTypes<Steps[Name]>['accepts'] ? Name : never;
}[keyof Steps];

export type To<Steps, FlowOutput> = {
  [Name in keyof Steps]: (
    input: StepTypes<Steps[Name]>['accepts'],
    options?: Steps[Name] extends Agent ? HandOff : never,
  ) => Destination;
} & {
  /** Ends the run with this output. */
  done: (output: FlowOutput) => Destination;
  /** Gates the whole plan, then writes it in order. The receipts go to the step `then`, or end the run. */
  commit: (plan: Readonly<Plan>, options?: { then?: StepsAccepting<Steps, Receipt[]> }) => Destination;
  /**
   * Asks the policy's escalation role. The text of an `answer`, or the output of a `resolve`, goes to the step `then`
   * or ends the run. A function step has to check what it gets.
   */
  human: (reason: string, options?: { then?: keyof Steps }) => Destination;
} & Omit<Waits<StepsAccepting<Steps, TimedOut>>, keyof Steps>;

export interface RouteContext<S, Steps, RunInput, FlowOutput> {
  /** What this step was given. */
  input: StepTypes<S>['input'];
  output: StepTypes<S>['output'];
  /** The writes that the agent proposed. */
  plan: Plan<StepTypes<S>['proposed']>;
  /** As the agent stated it, and 0 if it stated none. */
  confidence: number;
  basis: Citation[];
  runInput: RunInput;
  actor: Actor;
  subject: string | undefined;
  /** How often the run has come to this step, this time included. It lets a route bound a cycle. */
  visits: number;
  to: To<Steps, FlowOutput>;
}

/** Routes run in activities, so they may do I/O. They must be safe to repeat. */
export type Routes<Steps, RunInput, FlowOutput> = {
  [Name in keyof Steps]?: (context: RouteContext<Steps[Name], Steps, RunInput, FlowOutput>) => Awaitable<Destination>;
};

/** @internal */
export function destinations(steps: Record<string, Step>): To<Record<string, Step>, unknown> {
  const to =
    (target: string) =>
    (payload: unknown, options?: HandOff & { then?: string }): Destination => ({
      '~destination': true,
      to: target,
      payload,
      next: target === BUILT_IN_STEPS.commit || target === BUILT_IN_STEPS.human ? options?.then : undefined,
      handOff: options && isAgent(steps[target]) ? handOffTo(target, options) : undefined,
    });
  const targets = [...Object.keys(steps).map((name) => [name, name] as const), ...Object.entries(BUILT_IN_STEPS)];
  // A step that is named `wait` or `sleep` takes the built-in's place.
  const all: object = { ...waits, ...Object.fromEntries(targets.map(([name, target]) => [name, to(target)])) };
  return all as To<Record<string, Step>, unknown>;
}
