import { randomUUID } from 'node:crypto';
import { DefinitionChecks } from '../define/checks.ts';
import type { Awaitable } from '../define/context.ts';
import type { ItemResult } from '../define/steps.ts';
import { BelayError } from '../errors/errors.ts';
import { asText, type Json, toJson } from '../values/json.ts';
import type { LanguageModel, ModelRequest } from './model.ts';

/** What a language model would read in its prompt, as data, and never trimmed. */
export interface ModelState {
  /** The agent's message. */
  input: Json;
  runInput: Json;
  /** Of the agent's calls so far, oldest first. As a fallback, it also sees those of the model before it. */
  results: ({ name: string; input: Json } & ItemResult<Json>)[];
  /** The names of what it may call. What the policy or a read-only run forbids is not among them. */
  tools: string[];
  signal: AbortSignal;
}

/** `call` is a tool, an action, `finish` or `escalate`. */
export interface ModelCall {
  call: string;
  input?: unknown;
}

export interface FunctionModelOptions {
  /** Traces show the model as `function/<name>`. */
  name: string;
  /** Plays one turn. It returns text, a call as `{ call, input }`, or a list of calls, and must be safe to repeat. */
  reply: (state: ModelState) => Awaitable<string | ModelCall | readonly ModelCall[]>;
}

/** What the runtime knows beyond the request. */
export type Known = Pick<ModelState, 'input' | 'runInput' | 'results'>;

// Not `instanceof` or a WeakSet: a user's config may load its own copy of this package.
const KNOWN = Symbol.for('belay.known');

/** Puts your code in the place of a model. Its calls are checked like any model's, and it spends no tokens. */
export function functionModel(options: FunctionModelOptions): LanguageModel {
  const checks = new DefinitionChecks('Model', options.name);
  checks.options(options, ['name', 'reply']);
  checks.function('reply', options.reply);

  async function doGenerate(request: ModelRequest & { [KNOWN]?: Known }): Promise<object> {
    const { [KNOWN]: known, tools = [], abortSignal: signal } = request;
    if (!known || !signal) {
      const fix = "Use it as an agent's model or fallback, with nothing wrapped around it.";
      throw new BelayError('invalid_definition', `Model "${options.name}" was not called by an agent.`, { fix });
    }
    const reply = await options.reply({ ...structuredClone(known), tools: tools.map(({ name }) => name), signal });
    const content = typeof reply === 'string' ? [{ type: 'text', text: reply }] : [reply ?? []].flat().map(partOf);
    const finishReason = typeof reply === 'string' ? 'stop' : 'tool-calls';
    return { content, finishReason, usage: { inputTokens: 0, outputTokens: 0 } };
  }
  const model = { specificationVersion: 'v3', provider: 'function', modelId: options.name, doGenerate } as const;
  return Object.assign(model, { [KNOWN]: true });
}

function partOf({ call, input = {} }: ModelCall): object {
  const written = asText(toJson(input, 'The call', { spellsOutNaN: true }));
  return { type: 'tool-call', toolCallId: randomUUID(), toolName: call, input: written };
}

/** @internal */
export function isFunctionModel(model: LanguageModel): boolean {
  return KNOWN in model;
}

/** @internal Any other model gets the request alone. */
export function requestFor(model: LanguageModel, request: ModelRequest, known: () => Known): ModelRequest {
  return isFunctionModel(model) ? Object.assign({ [KNOWN]: known() }, request) : request;
}
