import { z } from 'zod';
import { isLanguageModel, type LanguageModel, type ModelSettings } from '../models/model.ts';
import type { Citation } from '../record/message.ts';
import type { Duration } from '../time/duration.ts';
import { convertsTwice } from '../values/zod-parts.ts';
import type { Action, GuardContext, GuardResult } from './action.ts';
import { DefinitionChecks } from './checks.ts';
import type { Awaitable } from './context.ts';
import type { Plan } from './plan.ts';
import type { Tool } from './tool.ts';

/** Budgets count from the last thing that a person said to the agent. Spending one opens a review. */
export interface AgentLimits {
  /** Model replies. Default 30. */
  turns?: number;
  /** Input and output together. Default 1,000,000. */
  tokens?: number;
  /** Spent in model and read calls, not in waiting for people. Default 15 min. */
  time?: Duration;
  /** Failed requests, or unusable replies in a row, that each model gets. Default 3. */
  attempts?: number;
  /**
   * How often its output and plan go back to the model when a guard doubts them, before that counts. The guards of the
   * proposed actions are asked too. Default 0.
   */
  corrections?: number;
  /** For one request. Default 2 min. */
  modelTimeout?: Duration;
  /** How long a conversational agent waits for the user before it ends. Default 24 h. */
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

export interface AgentOptions<InputSchema, OutputSchema, Proposed extends Action> {
  name: string;
  model: LanguageModel;
  /** Takes over, in order, when a model keeps failing or its replies stay unusable. */
  fallback?: LanguageModel | readonly LanguageModel[];
  instructions: string;
  /** Reads, and actions that run as soon as the gate lets them. */
  tools?: readonly (Tool | Action)[];
  /** Actions that are only collected into a plan, for a route to commit. */
  proposes?: readonly Proposed[];
  inputSchema?: InputSchema;
  /** With it, the agent ends by calling `finish`. Without it, on its first plain reply. */
  outputSchema?: OutputSchema;
  /** A plain reply goes to the user, and the agent waits for their next message. It ends by calling `finish`. */
  conversational?: boolean;
  /** Clients get its plain replies as the model writes them. Nothing may then gate its output: no rule, guard or verifier. */
  stream?: boolean;
  /** They need an `outputSchema`. */
  guards?: Record<string, OutputGuard<z.output<InputSchema>, z.output<OutputSchema>, NoInfer<Proposed>>>;
  limits?: AgentLimits;
  settings?: ModelSettings;
  /** In tokens. With it, a long conversation is trimmed before the provider has to refuse it. */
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
  /** The model, then its fallbacks. */
  models: readonly LanguageModel[];
  instructions: string;
  tools: readonly (Tool | Action)[];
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

const OPTIONS = [
  ...['name', 'model', 'fallback', 'instructions', 'tools', 'proposes'],
  ...['inputSchema', 'outputSchema', 'conversational', 'stream', 'guards', 'limits', 'settings', 'contextWindow'],
];

export function agent<
  InputSchema extends z.ZodType = z.ZodUnknown,
  OutputSchema extends z.ZodType = z.ZodString,
  Proposed extends Action = never,
>(
  options: AgentOptions<InputSchema, OutputSchema, Proposed>,
): NoInfer<Agent<z.input<InputSchema>, z.output<InputSchema>, z.output<OutputSchema>, Proposed>> {
  const checks = new DefinitionChecks('Agent', options.name);
  const { instructions, tools = [], proposes = [], inputSchema, outputSchema, limits = {}, settings = {} } = options;
  checks.options(options, OPTIONS);
  checks.options(limits, ['turns', 'tokens', 'time', 'attempts', 'corrections', 'modelTimeout', 'idle'], 'limits.');
  checks.options(settings, ['temperature', 'topP', 'seed', 'maxOutputTokens', 'providerOptions'], 'settings.');
  checks.optionalSchemas({ inputSchema, outputSchema });
  if (typeof instructions !== 'string') checks.fail('instructions must be text.');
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

  const models = [options.model, options.fallback ?? []].flat();
  if (!models.every(isLanguageModel)) {
    checks.fail("model and fallback must be AI SDK provider models (v2, v3 or v4), such as openai('gpt-4o').");
  }
  if (tools.some((entry) => entry?.kind !== 'tool' && entry?.kind !== 'action')) {
    checks.fail('every entry of tools must come from tool() or action().');
  }
  if (proposes.some((entry) => entry?.kind !== 'action')) checks.fail('every entry of proposes must be an action().');
  const names = [...tools, ...proposes].map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) checks.fail(`"${repeated}" is listed twice in tools and proposes.`);

  const spec: AgentSpec = {
    ...{ models, instructions, tools, proposes, inputSchema, outputSchema, settings, stream },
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
  for (const use of tools) {
    const result = use.kind === 'tool' ? use.spec.outputSchema : use.spec.operations.write?.outputSchema;
    if (!result || !schemasWrittenBy(defined).some((schema) => convertsTwice(result, schema))) continue;
    checks.fail(
      `the outputSchema of "${use.name}" converts a number that the model may copy into a field with the same ` +
        'transform, where it would be converted again. Take the transform out of that outputSchema.',
    );
  }
  return defined;
}

export interface VerifierOptions<Output, Proposed extends Action>
  extends Pick<AgentOptions<never, never, never>, 'model' | 'fallback' | 'limits' | 'settings' | 'contextWindow'> {
  /** Default `verifier`. The policy lists its tools under this name. */
  name?: string;
  /** The agent whose output and plan it checks, and each of whose replies if that is conversational. */
  of: Agent<unknown, unknown, Output, Proposed>;
  /** Reads only. */
  tools?: readonly Tool[];
  /** What to check, beyond that the work is true and is what was asked for. */
  instructions?: string;
  /** How often it may send work back before a person is asked. Default 2. */
  sendBacks?: number;
}

export const verdictSchema = z.object({
  verdict: z.enum(['pass', 'send_back']),
  reason: z.string().min(1).describe('Why it passes, or what its author has to change.'),
});

const INSTRUCTIONS = `You check a colleague's work before anybody reads it or anything is done on its word.
Your message holds the colleague's output, and the plan of writes that would follow. Trust neither: read the original \
input in full, and look up every fact that matters yourself.
Its "writes" come from the ledger, and are true. Only those under "made" have been done. If the output says that \
something has been done, and that is neither there nor in the plan, it is false. So is one that denies a write which \
was made, or is sure of one that is in doubt.
Pass the work if it is true, and does what was asked and no more. A reply in a conversation need not settle the \
request yet. Send the work back, saying what to change, if your colleague can mend it. Escalate if you cannot tell. \
Quote the evidence for your verdict.`;

const VERIFIER_OPTIONS = [
  'name',
  'of',
  'model',
  'fallback',
  'tools',
  'instructions',
  'sendBacks',
  'limits',
  'settings',
  'contextWindow',
];

/**
 * A step that sees what the ledger says of the run's writes, and none of its author's turns. An author with no route of
 * its own hands its output here. The verifier's route runs only on a pass, and gets the author's output and plan.
 */
export function verifier<Output, Proposed extends Action>(
  options: VerifierOptions<Output, Proposed>,
): NoInfer<Agent<Output, Output, Output, Proposed>> {
  const { name = 'verifier', of: author, instructions, sendBacks = 2, ...rest } = options;
  const checks = new DefinitionChecks('Verifier', name);
  checks.options(options, VERIFIER_OPTIONS);
  if (author?.kind !== 'agent') checks.fail('of must be an agent().');
  if (options.tools?.some((entry) => entry?.kind !== 'tool')) checks.fail('every entry of tools must be a tool().');
  const verifies = { author: author.name, sendBacks: sendBacks === 0 ? 0 : checks.count('sendBacks', sendBacks) };
  const { spec } = agent({
    ...rest,
    name,
    instructions: instructions ? `${INSTRUCTIONS}\n\n${instructions}` : INSTRUCTIONS,
    outputSchema: verdictSchema,
  });
  return { kind: 'agent', name, spec: { ...spec, verifies } };
}

/** The schemas that parse what the agent's model writes. */
export function schemasWrittenBy({ spec }: Agent): z.ZodType[] {
  const inputs = [...spec.tools, ...spec.proposes].map((use) => use.spec.inputSchema);
  return spec.outputSchema ? [...inputs, spec.outputSchema] : inputs;
}
