import { z } from 'zod';
import { limits as fixedLimits } from '../limits.ts';
import { isLanguageModel, type LanguageModel, type ModelSettings } from '../models/model.ts';
import type { Citation } from '../record/message.ts';
import type { Duration } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import { type JsonSchema, jsonSchemaOf } from '../values/schema.ts';
import { convertsTwice } from '../values/zod-parts.ts';
import type { Action, GuardContext, GuardResult } from './action.ts';
import { DefinitionChecks } from './checks.ts';
import type { Awaitable, CallContext } from './context.ts';
import type { Plan } from './plan.ts';
import type { Tool } from './tool.ts';

export interface AgentLimits {
  /** The most replies of the model. Default: 30. */
  turns?: number;
  /** The most input and output tokens, including those of the agents that it calls. Default: 1,000,000. */
  tokens?: number;
  /** The most time in calls of models and tools. Waiting for people does not count. Default: 15 min. */
  time?: Duration;
  /** How many failed requests, or unusable replies in a row, each model is allowed. Default: 3. */
  attempts?: number;
  /**
   * How often the model may correct an output or a plan that a guard doubts, before the guard's verdict counts. The
   * guards of proposed actions are asked too. Default: 0.
   */
  corrections?: number;
  /** The time limit of one request, up to 1 h. Default: 2 min. */
  modelTimeout?: Duration;
  /** How long a conversational agent waits for the user before it ends. Default: 24 h. */
  idle?: Duration;
}

/** Judges what an agent finishes with. Text sends it back to the model with that reason, a bounded number of times. */
export type OutputGuard<Input, Output, Proposed extends Action = Action> = (
  message: GuardContext & {
    input: Input;
    output: Output;
    plan: Plan<Proposed>;
    confidence: number;
    basis: readonly Citation[];
  },
) => Awaitable<GuardResult>;

/** Chooses for one run. It is called again whenever a worker takes the agent up, and should give the same answer. */
export type ForRun<Choice> = (run: CallContext) => Awaitable<Choice>;

export interface AgentOptions<InputSchema, OutputSchema, Proposed extends Action> {
  /** The name under which the policy lists its tools. */
  name: string;
  /** Lets other agents have this one among their `tools`, and tells their models what it does. */
  description?: string;
  /** A model of the AI SDK, a `functionModel`, or a function that chooses one for each run. */
  model: LanguageModel | ForRun<LanguageModel>;
  /** Models that take over, in order, when one keeps failing or giving unusable replies. */
  fallback?: LanguageModel | readonly LanguageModel[];
  /** The system prompt, or a function that writes it for each run. */
  instructions: string | ForRun<string>;
  /**
   * The tools, actions and agents that it may call. An action here is made as soon as it is allowed, and the model gets
   * the receipt or the verdict.
   */
  tools?: readonly (Tool | Action | Agent)[];
  /** Picks names from `tools` and `proposes` for each run. The policy still decides what is allowed. Default: all. */
  activeTools?: ForRun<readonly string[]>;
  /** Actions that it may only propose. They are collected into a plan, which a route commits. */
  proposes?: readonly Proposed[];
  /** Checks the message that the agent is given. */
  inputSchema?: InputSchema;
  /** Makes the agent end with an answer of this type. Without it, the agent ends on its first plain reply. */
  outputSchema?: OutputSchema;
  /** Sends each plain reply to the user, and waits for their next message. The agent ends by calling `finish`. */
  conversational?: boolean;
  /** Lets clients read plain replies as the model writes them. No rule, guard or verifier may then check its output. */
  stream?: boolean;
  /** Your checks of the agent's output, by name. They need an `outputSchema`. */
  guards?: Record<string, OutputGuard<z.output<InputSchema>, z.output<OutputSchema>, NoInfer<Proposed>>>;
  /** Budgets, which count from the last thing that a person said to the agent. When one is spent, a person is asked. */
  limits?: AgentLimits;
  /** Settings that are passed to the provider. */
  settings?: ModelSettings;
  /** The model's context window, in tokens. With it, Belay trims a long conversation before the provider refuses it. */
  contextWindow?: number;
}

export interface Agent<Accepts = unknown, Input = unknown, Output = unknown, Proposed extends Action = Action> {
  readonly kind: 'agent';
  readonly name: string;
  /** Carries types for routes, and no value. */
  readonly '~types'?: { accepts: Accepts; input: Input; output: Output; proposed: Proposed };
  /** @internal */
  readonly spec: AgentSpec;
}

/** @internal */
export interface AgentSpec {
  /** The model, then its fallbacks. Until `forRun` has been asked, these and the instructions lack what it chooses. */
  models: readonly LanguageModel[];
  instructions: string;
  forRun?: { model?: ForRun<LanguageModel>; instructions?: ForRun<string>; activeTools?: ForRun<readonly string[]> };
  tools: readonly (Tool | Action)[];
  /** The agents among the tools that it was given. */
  agents: readonly CallableAgent[];
  /** How other agents call it. `isWrapped`: its message is the argument `request`, since arguments are an object. */
  asTool?: { description: string; inputSchema: z.ZodType; shownSchema: JsonSchema; isWrapped: boolean };
  proposes: readonly Action[];
  inputSchema?: z.ZodType;
  outputSchema?: z.ZodType;
  conversational: boolean;
  stream: boolean;
  guards?: Record<string, OutputGuard<unknown, unknown>>;
  /** Set by `verifier()`: whose work it checks, and how often it may send that back. */
  verifies?: { author: string; sendBacks: number };
  contextWindow?: number;
  settings: ModelSettings;
  limits: Record<'turns' | 'tokens' | 'timeMs' | 'attempts' | 'corrections' | 'modelTimeoutMs' | 'idleMs', number>;
}

/** @internal */
export type CallableAgent = Agent & { spec: Required<Pick<AgentSpec, 'asTool'>> };

const OPTIONS = [
  ...['name', 'description', 'model', 'fallback', 'instructions', 'tools', 'activeTools', 'proposes'],
  ...['inputSchema', 'outputSchema', 'conversational', 'stream', 'guards', 'limits', 'settings', 'contextWindow'],
];

/** Defines an agent: a model with instructions and tools, which serves as a step of a flow. */
export function agent<
  InputSchema extends z.ZodType = z.ZodUnknown,
  OutputSchema extends z.ZodType = z.ZodString,
  Proposed extends Action = never,
>(
  options: AgentOptions<InputSchema, OutputSchema, Proposed>,
): NoInfer<Agent<z.input<InputSchema>, z.output<InputSchema>, z.output<OutputSchema>, Proposed>> {
  const checks = new DefinitionChecks('Agent', options.name);
  const {
    model,
    instructions,
    activeTools,
    tools = [],
    proposes = [],
    inputSchema,
    outputSchema,
    limits = {},
    settings = {},
  } = options;
  checks.options(options, OPTIONS);
  checks.options(limits, ['turns', 'tokens', 'time', 'attempts', 'corrections', 'modelTimeout', 'idle'], 'limits.');
  checks.options(settings, ['temperature', 'topP', 'seed', 'maxOutputTokens', 'providerOptions'], 'settings.');
  checks.optionalSchemas({ inputSchema, outputSchema });
  checks.optionalFunctions({ activeTools });
  if (!['string', 'function'].includes(typeof instructions)) checks.fail('instructions must be text, or a function.');
  const { guards, contextWindow } = options;
  if (guards && !outputSchema) checks.fail('guards need an outputSchema.');
  const { corrections = 0 } = limits;
  if (corrections !== 0 && !outputSchema) checks.fail('limits.corrections needs an outputSchema.');
  checks.guards(guards, outputSchema);
  const { stream = false } = options;
  if (typeof stream !== 'boolean') checks.fail('stream must be true or false.');
  if (stream && outputSchema && !options.conversational) {
    checks.fail('stream needs plain replies, and with an outputSchema only a conversational agent makes them.');
  }
  if (stream && guards) checks.fail('it cannot both stream and have guards, which would judge what has been read.');

  const models = [typeof model === 'function' ? [] : model, options.fallback ?? []].flat();
  if (!models.every(isLanguageModel)) {
    checks.fail("model and fallback must be AI SDK provider models (v2, v3 or v4), such as openai('gpt-4o').");
  }
  refuseProvidersTools(checks, tools, settings);
  if (tools.some((entry) => !['tool', 'action', 'agent'].includes(entry?.kind))) {
    checks.fail('every entry of tools must come from tool(), action() or agent().');
  }
  const agents = tools.flatMap((entry) => (entry.kind === 'agent' ? [callable(checks, entry)] : []));
  if (proposes.some((entry) => entry?.kind !== 'action')) checks.fail('every entry of proposes must be an action().');
  const names = [...tools, ...proposes].map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) checks.fail(`"${repeated}" is listed twice in tools and proposes.`);

  const forRun = {
    model: typeof model === 'function' ? model : undefined,
    instructions: typeof instructions === 'function' ? instructions : undefined,
    activeTools,
  };
  const spec: AgentSpec = {
    ...{ models, agents, proposes, inputSchema, outputSchema, settings, stream },
    instructions: typeof instructions === 'string' ? instructions : '',
    forRun: Object.values(forRun).some(Boolean) ? forRun : undefined,
    tools: tools.filter((entry) => entry.kind !== 'agent'),
    asTool:
      options.description === undefined ? undefined : asTool(checks, options.name, options.description, inputSchema),
    conversational: options.conversational === true,
    guards: guards as AgentSpec['guards'],
    contextWindow: contextWindow === undefined ? undefined : checks.count('contextWindow', contextWindow),
    limits: {
      turns: checks.count('limits.turns', limits.turns ?? 30),
      tokens: checks.count('limits.tokens', limits.tokens ?? 1_000_000),
      timeMs: checks.duration('limits.time', limits.time ?? '15m'),
      attempts: checks.count('limits.attempts', limits.attempts ?? 3),
      corrections: corrections === 0 ? 0 : checks.count('limits.corrections', corrections),
      modelTimeoutMs: checks.timeout('limits.modelTimeout', limits.modelTimeout ?? '2m'),
      idleMs: checks.duration('limits.idle', limits.idle ?? '24h'),
    },
  };
  const defined = { kind: 'agent', name: options.name, spec } as const;
  for (const use of spec.tools) {
    const result = use.kind === 'tool' ? use.spec.outputSchema : use.spec.operations.write?.outputSchema;
    if (!result || !schemasWrittenBy(defined).some((schema) => convertsTwice(result, schema))) continue;
    checks.fail(
      `the outputSchema of "${use.name}" converts a number that the model may copy into a field with the same ` +
        'transform, where it would be converted again. Take the transform out of that outputSchema.',
    );
  }
  return defined;
}

function asTool(checks: DefinitionChecks, name: string, description: string, takes?: z.ZodType): AgentSpec['asTool'] {
  const request = takes ?? z.string().trim().min(1).describe('What to do, with all that it needs to know.');
  const wrapped = z.object({ request });
  const shownWrapped = checks.callable({ name, description, inputSchema: wrapped });
  const shownSchema = jsonSchemaOf(request);
  return shownSchema.type === 'object'
    ? { description, inputSchema: request, shownSchema, isWrapped: false }
    : { description, inputSchema: wrapped, shownSchema: shownWrapped, isWrapped: true };
}

function callable(checks: DefinitionChecks, called: Agent): CallableAgent {
  const { name, spec } = called;
  const refuse = (why: string): never => checks.fail(`"${name}" cannot be among its tools, since ${why}`);
  if (spec.verifies) refuse('a verifier is a step of a flow.');
  if (!spec.asTool) refuse('it has no description to show the model.');
  if (spec.conversational || spec.stream) refuse('it speaks to the user. Make it a step, and hand off to it.');
  if (spec.proposes.length > 0) refuse('no route would commit what it proposes. List those actions in its tools.');
  const most = fixedLimits.agentDepth;
  if (depthOf(called) >= most) refuse(`a chain of calls may hold at most ${most} agents.`);
  return called as CallableAgent;
}

function depthOf({ spec }: Agent): number {
  return 1 + Math.max(0, ...spec.agents.map(depthOf));
}

/** Options with which providers search the web, run code or call MCP servers on their own. */
const RUNS_TOOLS =
  /^(?:tools|mcp_?servers|container|search_?parameters|useSearchGrounding|web_?search.*|enable_?search)$/i;

function refuseProvidersTools(checks: DefinitionChecks, tools: readonly unknown[], settings: ModelSettings): void {
  const own = tools.filter(isRecord).find(({ type }) => typeof type === 'string' && type.startsWith('provider'));
  const option = Object.values(settings.providerOptions ?? {})
    .flatMap((options) => Object.entries(options ?? {}))
    .find(([key, value]) => value && RUNS_TOOLS.test(key))?.[0];
  if (!own && !option) return;
  const named = own ? JSON.stringify(own.id) : `"${option}" in settings.providerOptions`;
  checks.fail(
    `${named} is a provider's own tool, whose calls would pass no gate. ` +
      'Wrap it in a tool() whose execute asks the provider, as docs/guides/models.md shows.',
  );
}

/** @internal The schemas that parse what the agent's model writes, or hands on to the agents that it calls. */
export function schemasWrittenBy({ spec }: Agent): z.ZodType[] {
  const inputs = [...spec.tools, ...spec.proposes].map((use) => use.spec.inputSchema);
  const ofCalled = spec.agents.flatMap((called) => [called.spec.asTool.inputSchema, ...schemasWrittenBy(called)]);
  return [...inputs, ...ofCalled, ...(spec.outputSchema ? [spec.outputSchema] : [])];
}
