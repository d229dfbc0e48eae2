// What one provider needs of a request and the others do not. `docs/reference/models.md` lists those that users meet.
import { createHash } from 'node:crypto';
import { isRecord } from '../values/json.ts';
import { type AssistantPart, type LanguageModel, type ModelRequest, modelName, type PromptMessage } from './model.ts';

type Options = NonNullable<ModelRequest['providerOptions']>;

// These are matched against "provider/model", so they also find a model that is behind a gateway or a local server.
const ANTHROPIC = /anthropic|claude/i;
const BEDROCK = /^amazon-bedrock\//;
const MISTRAL = /(mis|mix|minis|magis|devs|codes|pix)tral/i;
const OPENAI_STYLE = /^[^/]*\.(chat|responses)\//;
const RESPONSES = /^[^/]*\.responses\//;
const GEMINI_3_ON = /gemini-(?![12]\b)/i;

/** The request as this model's provider takes it. What the user has put in `providerOptions` always stands. */
export function inDialect(model: LanguageModel, request: ModelRequest): ModelRequest {
  const name = modelName(model);
  const rules = [fitCallIds, separateResults, signCalls, keepFieldsOptional, storeNothing, allowThinking, markForCache];
  return rules.reduce((adapted, rule) => rule(adapted, name), request);
}

/** The first that matches the model counts. */
const CALL_ID_FORMS: [model: RegExp, id: RegExp][] = [
  [MISTRAL, /^[A-Za-z0-9]{9}$/],
  [ANTHROPIC, /^[\w-]{1,64}$/],
  [BEDROCK, /^[\w-]{1,64}$/],
  [RESPONSES, /^.{1,64}$/],
  [/^(openai|azure)\.|\/(openai\/)?gpt-\d/, /^.{1,40}$/],
];

/** A fallback inherits the ids of the model before it. An id that fits is kept, since some models rely on their own. */
function fitCallIds(request: ModelRequest, name: string): ModelRequest {
  const form = CALL_ID_FORMS.find(([model]) => model.test(name))?.[1];
  if (!form) return request;
  const fitted = <Part extends object>(part: Part): Part => {
    if (!('toolCallId' in part) || form.test(String(part.toolCallId))) return part;
    // Nine letters or digits fit every form, and a hash is the same on every turn.
    const hash = createHash('sha256').update(String(part.toolCallId)).digest('base64');
    return { ...part, toolCallId: hash.replace(/\W/g, '').slice(0, 9) };
  };
  const prompt = request.prompt.map((message) =>
    message.role === 'system' ? message : ({ ...message, content: message.content.map(fitted) } as PromptMessage),
  );
  return { ...request, prompt };
}

/** Mistral, and open models on Bedrock, refuse a user's message straight after a tool's result. */
function separateResults(request: ModelRequest, name: string): ModelRequest {
  if (!MISTRAL.test(name) && !(BEDROCK.test(name) && !ANTHROPIC.test(name))) return request;
  const between: PromptMessage = { role: 'assistant', content: [{ type: 'text', text: 'I have the results.' }] };
  const prompt = request.prompt.flatMap((message, index, all) =>
    message.role === 'user' && all[index - 1]?.role === 'tool' ? [between, message] : [message],
  );
  return { ...request, prompt };
}

/**
 * Gemini wants a signature on the first call of each reply, and has a set word for calls that it did not make.
 * The OpenAI-compatible package stores a signature under the provider's name, but looks for it under "google".
 */
function signCalls(request: ModelRequest, name: string): ModelRequest {
  if (!GEMINI_3_ON.test(name)) return request;
  return withReplies(request, (parts) => {
    const first = parts.find(({ type }) => type === 'tool-call');
    if (!first) return parts;
    const thoughtSignature = optionOf(first, 'thoughtSignature') ?? 'skip_thought_signature_validator';
    return parts.map((part) => (part === first ? withDefaults(part, 'google', { thoughtSignature }) : part));
  });
}

/** In strict mode OpenAI refuses a response format with an optional field, and makes a tool's fields all required. */
function keepFieldsOptional(request: ModelRequest, name: string): ModelRequest {
  let adapted = request;
  if (RESPONSES.test(name) && request.tools) {
    adapted = { ...request, tools: request.tools.map((tool) => ({ strict: false, ...tool })) };
  }
  if (!OPENAI_STYLE.test(name) || !request.responseFormat) return adapted;
  const loose = { strictJsonSchema: false };
  return withDefaults(withOpenAiDefaults(adapted, loose), 'openaiCompatible', loose);
}

/** The journal holds the transcript, so OpenAI need not keep one. Its package then asks for reasoning in sealed form. */
function storeNothing(request: ModelRequest, name: string): ModelRequest {
  const wantsStore = ['store', 'conversation', 'previousResponseId'].some((option) => optionOf(request, option));
  if (!RESPONSES.test(name) || wantsStore) return request;
  // Reasoning that is not sealed cannot go back, and OpenAI refuses the id of a message without its reasoning.
  return withReplies(withOpenAiDefaults(request, { store: false }), (parts) =>
    parts.some((part) => optionOf(part, 'reasoningEncryptedContent')) ? parts : parts.map(withoutItemId),
  );
}

function withoutItemId(part: AssistantPart): AssistantPart {
  if (part.type === 'reasoning' || !part.providerOptions) return part;
  const kept = Object.entries(optionsOf(part)).map(([provider, { itemId: _id, ...rest }]) => [provider, rest]);
  return { ...part, providerOptions: Object.fromEntries(kept) };
}

/** Claude refuses to be forced to call a tool while it has a budget for thinking. */
function allowThinking(request: ModelRequest, name: string): ModelRequest {
  const thinking = optionOf(request, BEDROCK.test(name) ? 'reasoningConfig' : 'thinking');
  const hasBudget = ANTHROPIC.test(name) && isRecord(thinking) && thinking.type === 'enabled';
  return hasBudget ? { ...request, toolChoice: undefined } : request;
}

/** Bedrock refuses a cache mark for these, as it does for any model that is neither Claude nor Nova. */
const CLAUDE_WITHOUT_CACHE = /claude-(v2|instant|3-(opus|sonnet|haiku|5-sonnet))/;
/** Nova takes a mark after its instructions, but none after a tool's result. */
const NOVA = /amazon\.nova-(micro|lite|pro|premier)/;

/** One mark after the tools and instructions, which runs share, and one at the end, for this run's next turn. */
function markForCache(request: ModelRequest, name: string): ModelRequest {
  const { prompt, tools = [], providerOptions } = request;
  const isClaude = ANTHROPIC.test(name) && !CLAUDE_WITHOUT_CACHE.test(name);
  if (!isClaude && !(BEDROCK.test(name) && NOVA.test(name))) return request;
  const isMarked = (holder: object): boolean =>
    ['cacheControl', 'cache_control', 'cachePoint'].some((option) => optionOf(holder, option));
  const [provider, mark] = BEDROCK.test(name)
    ? ['bedrock', { cachePoint: { type: 'default' } }]
    : ['anthropic', { cacheControl: { type: 'ephemeral' } }];
  // Bedrock's package ignores a `cacheControl` in the settings, which may be there for a fallback.
  const isLeftToUser = providerOptions?.belay?.cacheMarks === false || (provider === 'anthropic' && isMarked(request));
  if (isLeftToUser || prompt.some(isMarked)) return request;

  const instructions = prompt.findLast((message) => message.role === 'system' && message.content.trim() !== '');
  // Writing to the cache costs extra, and a request with no tools is usually the last.
  const end = isClaude && tools.length > 0 ? prompt.at(-1) : undefined;
  const marked = prompt.map((message) =>
    message === instructions || message === end ? withDefaults(message, provider, mark) : message,
  );
  return { ...request, prompt: marked };
}

function withReplies(request: ModelRequest, change: (parts: AssistantPart[]) => AssistantPart[]): ModelRequest {
  const prompt = request.prompt.map((message) =>
    message.role === 'assistant' ? { ...message, content: change(message.content) } : message,
  );
  return { ...request, prompt };
}

/** Azure's models read "azure" if it is there, and otherwise "openai". */
function withOpenAiDefaults(request: ModelRequest, defaults: object): ModelRequest {
  const adapted = withDefaults(request, 'openai', defaults);
  return request.providerOptions?.azure ? withDefaults(adapted, 'azure', defaults) : adapted;
}

function withDefaults<Holder extends object>(holder: Holder, provider: string, defaults: object): Holder {
  const options = optionsOf(holder);
  return { ...holder, providerOptions: { ...options, [provider]: { ...defaults, ...options[provider] } } };
}

/** Under any provider's name, since users can rename a provider. */
function optionOf(holder: object, option: string): unknown {
  return Object.values(optionsOf(holder)).find((options) => options?.[option] != null)?.[option];
}

function optionsOf(holder: object): Options {
  return 'providerOptions' in holder && isRecord(holder.providerOptions) ? (holder.providerOptions as Options) : {};
}
