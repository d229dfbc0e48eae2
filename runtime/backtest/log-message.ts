// Finds the calls in one logged message. What looks like a call and cannot be read is an error: skipping it would hide it.
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { asText, isRecord, parseJson } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

export interface LoggedMessage {
  role: string;
  text: string;
  calls: LoggedCall[];
}

interface LoggedCall {
  id: string;
  name: string;
  arguments: string;
}

type Fields = Record<string, unknown>;

export const FORMATS = 'Belay reads the messages of OpenAI, the AI SDK, LangChain, Anthropic, Gemini and Bedrock.';

const ROLES: Record<string, string> = { ai: 'assistant', model: 'assistant', human: 'user' };
/** What they hold was said to the model, so it may quote a call and makes none. */
const LISTENERS = ['system', 'developer', 'user', 'tool', 'function'];
/** Results, a provider's own tools, and the bookkeeping of approvals. */
const NO_CALL =
  /(^|[-_])(result|output|error|response|list_tools)$|approval|^server_tool_|^(web_search|file_search|code_interpreter|image_generation)_call$/;
const CALL_TYPE = /tool|function|call/i;
const CALL_FIELD = /^(tool|function)_?(calls?|uses?|invocations?|requests?|call_chunks)$/i;

/** One message, or several where a format packs a whole turn into one. Throws `invalid_file`. */
export function messagesOf(item: unknown, label: string): LoggedMessage[] {
  const message = unwrapped(item);
  const given = message?.role ?? message?.type;
  if (!message || typeof given !== 'string') return fail(`${label} is not a message with a "role".`);
  const role = ROLES[given] ?? given;
  // The Responses API lists calls beside the messages.
  const isItem =
    message.role === undefined && !('content' in message) && !LISTENERS.includes(role) && role !== 'assistant';
  if (isItem) {
    const calls = callsInPart(message, label);
    return [{ role: calls.length > 0 ? 'assistant' : role, text: '', calls }];
  }

  const parts = [message.content, message.parts].flat().filter(isRecord);
  const text = typeof message.content === 'string' ? message.content : textOf(parts);
  const listed = listedCalls(message, label);
  if (LISTENERS.includes(role)) return [{ role, text, calls: listed }];
  // LangChain, and version 4 of the AI SDK, give each call both in a list and as a part.
  const unlisted = (part: Fields): LoggedCall[] =>
    callsInPart(part, label).filter((call) => !listed.some(({ id, name }) => id === call.id || name === call.name));
  const calls = [...listed, ...parts.flatMap(unlisted)];
  if (calls.length === 0) refuseHiddenCall({ ...message, content: undefined, parts: undefined }, label);
  if (calls.length === 0 && typeof message.content === 'string' && unreadCallIn({ text }, () => false))
    fail(`${label} has calls in "content" as JSON text, which Belay cannot read.`);
  if (!parts.some(isUiCall)) return [{ role, text, calls }];

  // A UI message is a whole turn, and grows from one line of a log to the next. Its reply is what follows its last call.
  const reply = textOf(parts.slice(parts.findLastIndex(isUiCall) + 1));
  const steps = calls.map((call) => ({ role, text: '', calls: [call] }));
  return reply ? [...steps, { role, text: reply, calls: [] }] : steps;
}

/** LangChain saves a message as the call of its constructor, or as `{ type, data }`. */
export function unwrapped(item: unknown): Fields | undefined {
  if (!isRecord(item)) return undefined;
  const { type, id, kwargs, data } = item;
  const kindOf = (name: unknown): string =>
    asText(name)
      .replace(/Message(Chunk)?$/, '')
      .toLowerCase();
  if (type === 'constructor' && Array.isArray(id) && isRecord(kwargs)) return { ...kwargs, type: kindOf(id.at(-1)) };
  if (typeof type !== 'string' || item.role !== undefined) return item;
  if (type === 'constructor' || type === 'not_implemented') return undefined;
  return { ...(isRecord(data) && 'content' in data ? data : item), type: kindOf(type) };
}

function textOf(parts: Fields[]): string {
  const said = parts.filter(({ type, thought }) => type !== 'reasoning' && thought !== true);
  return said.map(({ text }) => asText(text ?? '')).join('');
}

/** The calls that a message names in fields of their own. */
function listedCalls(message: Fields, label: string): LoggedCall[] {
  const calls = ['tool_calls', 'invalid_tool_calls', 'toolInvocations'].flatMap((field) => {
    const list = message[field] ?? [];
    return Array.isArray(list) ? list : fail(`${label}: "${field}" is not a list.`);
  });
  if (message.function_call != null) calls.push(message.function_call);
  // Older versions of LangChain keep the provider's calls only here.
  if (calls.length === 0 && isRecord(message.additional_kwargs)) return listedCalls(message.additional_kwargs, label);
  return calls.flatMap((call: unknown) => callOf(call, label));
}

function isUiCall({ type }: Fields): boolean {
  return (
    type === 'dynamic-tool' || (/^tool-/.test(asText(type)) && !/^tool-(call|result|approval-\w+)$/.test(asText(type)))
  );
}

const CALL_PARTS = [
  ...['function_call', 'custom_tool_call', 'mcp_call', 'tool_use', 'mcp_tool_use'],
  ...['tool-call', 'dynamic-tool', 'tool_call', 'invalid_tool_call'],
];

function callsInPart(part: Fields, label: string): LoggedCall[] {
  const type = typeof part.type === 'string' ? part.type : '';
  const nested = part.toolInvocation ?? part.functionCall ?? part.function_call ?? part.toolUse;
  if (nested != null) return callOf(nested, label);
  if (type.startsWith('tool-') && 'state' in part) return callOf({ ...part, name: type.slice('tool-'.length) }, label);
  if (CALL_PARTS.includes(type)) return callOf(part, label);
  if (type.startsWith('data-') || NO_CALL.test(type)) return [];
  if (CALL_TYPE.test(type)) return fail(`${label} holds a "${clip(type, 100)}", which is no call that Belay can read.`);
  refuseHiddenCall(part, label);
  return [];
}

function callOf(given: unknown, label: string): LoggedCall[] {
  const outer = isRecord(given) ? given : {};
  // It was cut off before it was whole, or the provider ran a tool of its own.
  if (['input-streaming', 'partial-call'].includes(outer.state as string) || outer.providerExecuted === true) return [];
  const call = [outer.function, outer.custom].find(isRecord) ?? outer;
  const name = call.toolName ?? call.name;
  if (typeof name !== 'string') return fail(`${label} holds a tool call that is not named.`);
  const id = outer.toolCallId ?? outer.toolUseId ?? outer.call_id ?? outer.callId ?? outer.id;
  return [
    { id: asText(id ?? ''), name, arguments: asText(call.arguments ?? call.args ?? call.input ?? call.rawInput ?? '') },
  ];
}

/** Some other format keeps its calls in a field that is not read. */
function refuseHiddenCall(value: unknown, label: string, depth = 0): void {
  if (typeof value !== 'object' || value === null || depth > 6) return;
  for (const [key, item] of Object.entries(value)) {
    const isFilled = typeof item === 'object' && item !== null && Object.keys(item).length > 0;
    const isRead = depth === 0 && key === 'toolInvocations';
    if (isFilled && !isRead && CALL_FIELD.test(key))
      fail(`${label} has calls under "${key}", in a format that Belay cannot read.`);
    refuseHiddenCall(item, label, depth + 1);
  }
}

/** The path of the first thing that looks like a call, outside what `isRead` takes. JSON text is looked into. */
export function unreadCallIn(
  value: unknown,
  isRead: (item: unknown, key: string) => boolean,
  path: string[] = [],
): string | undefined {
  if (typeof value !== 'object' || value === null || path.length > limits.jsonDepth) return undefined;
  for (const [key, given] of Object.entries(value)) {
    if (isRead(given, key)) continue;
    const item = typeof given === 'string' && /^\s*[[{]/.test(given) ? parseJson(given) : given;
    const here = [...path, key];
    if (looksLikeCall(key, item)) return clip(here.join('.'), 200);
    const found = unreadCallIn(item, isRead, here);
    if (found) return found;
  }
  return undefined;
}

function looksLikeCall(key: string, item: unknown): boolean {
  if (Array.isArray(item)) return CALL_FIELD.test(key) && item.some(isRecord);
  if (!isRecord(item)) return false;
  // With a name alone, it is a request's choice of what the model is to call.
  if (CALL_FIELD.test(key)) return Object.keys(item).some((field) => field !== 'name');
  return (
    CALL_PARTS.includes(asText(item.type ?? '')) ||
    'toolCallId' in item ||
    (isRecord(item.function) && 'arguments' in item.function)
  );
}

function fail(cause: string): never {
  throw new BelayError('invalid_file', cause, { fix: FORMATS });
}
