// Reads one line of a log. A shape that is not understood is an error: skipping it would hide its calls.
import { z } from 'zod';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { fixIfSpread } from '../../src/files/lines.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { withLongNumbersQuoted } from '../../src/values/exact-numbers.ts';
import { asText, fingerprint, isRecord } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { clip } from '../../src/values/text.ts';
import { FORMATS, type LoggedMessage, messagesOf, unreadCallIn } from './log-message.ts';

export interface LogLine extends z.output<typeof contextSchema> {
  /** The conversation so far, or a request's messages. */
  history: LoggedMessage[];
  /** Only in a request/response pair. */
  response?: LoggedMessage[];
  /** The field that stood in for `actor`. */
  actorField?: string;
}

const SHAPES = 'A line is { "messages": [...] }, a list of messages, or { "request": {...}, "response": {...} }.';
/** What the model was offered or given. */
const NO_CALLS = ['tools', 'functions', 'tool_choice', 'system', 'instructions', 'runInput', 'actor'];
const BODIES = ['request', 'response', 'body'];
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d:?\d\d)?)?$/;
/** As seconds, this is the year 5138, and as milliseconds 1973. */
const LARGEST_SECONDS = 1e11;

const id = z.union([z.string(), z.number().transform(String)], { error: 'Expected text or a number' });
const wholeActor = z.object({
  id,
  roles: z.array(z.string()).optional(),
  tenant: z.string().optional(),
  attributes: z.record(z.string(), z.unknown()).optional(),
});
const contextSchema = z.object({
  agent: z.string().optional(),
  actor: z.preprocess((given) => (isRecord(given) ? given : { id: given }), wholeActor).optional(),
  subject: id.optional(),
  runInput: z.unknown().optional(),
  time: z
    .preprocess(
      toEpochMs,
      z.number({ error: 'Write it as 2025-01-31T09:30:00Z, or as seconds or milliseconds since 1970' }),
    )
    .optional(),
});

function toEpochMs(given: unknown): number | undefined {
  const text = asText(given).trim();
  if (/^\d{9,14}(\.\d+)?$/.test(text)) return Number(text) * (Number(text) < LARGEST_SECONDS ? SECOND_MS : 1);
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text) ?? [];
  return day ? Date.parse(`${day}T${time}${zone.replace('UTC', 'Z')}`) : undefined;
}

function fail(cause: string, fix?: string): never {
  throw new BelayError('invalid_file', cause, { fix });
}

/** Throws `invalid_file` with the cause, to which the caller adds the place. */
export async function parseLogLine(text: string): Promise<LogLine> {
  const value = parseJson(text);
  const line = Array.isArray(value) ? { messages: value } : value;
  if (!isRecord(line)) return fail('It is neither an object nor a list.', SHAPES);
  const request = bodyOf(line.request) ?? bodyOf(line);
  const response = bodyOf(line.response) ?? line;
  const asked = isMessage(line) ? [line] : (request?.messages ?? request?.contents ?? request?.input ?? line.messages);
  const answered = response !== line && isMessage(response) ? [response] : answersIn(response);
  const beside = isMessage(line) ? [] : callsBeside(line);
  const isPrompt = typeof asked === 'string' && (answered !== undefined || beside.length > 0);
  if (!Array.isArray(asked) && !isPrompt && (asked != null || !answered)) {
    return fail(`It has no list of messages. Its keys are: ${clip(Object.keys(line).join(', '), 200)}.`, SHAPES);
  }
  if (!answered && response !== line && response.error == null) {
    return fail('Its response has no "choices", "candidates", "output", "role" or "error".', SHAPES);
  }
  // Of several choices, only the first was acted on.
  const read = new Set([
    asked,
    answered,
    ...(answered ?? []),
    ...beside.map(({ given }) => given),
    response.choices,
    response.candidates,
  ]);
  const isRead = (item: unknown, key: string): boolean =>
    read.has(item) || NO_CALLS.includes(key) || (BODIES.includes(key) && isJsonText(item));
  for (const part of isMessage(line) ? [] : new Set([line, request, response])) {
    const path = !read.has(part) && unreadCallIn(part, isRead);
    if (path) return fail(`It has a call under "${path}", where Belay does not read one.`, `${SHAPES} ${FORMATS}`);
  }

  const sources = [line, line.metadata, request, request?.metadata, response].filter(isRecord);
  const given = (name: string): unknown => sources.find((source) => source[name] != null)?.[name];
  const actorField = ['actor', 'user_id', 'user'].find((name) => given(name) !== undefined);
  const context = await check(contextSchema, {
    ...{ agent: given('agent'), subject: given('subject'), runInput: given('runInput') },
    actor: actorField && given(actorField),
    time: ['time', 'timestamp', 'created_at', 'created'].map(given).find((time) => time !== undefined),
  });
  if (!context.ok) return fail(`${context.problem}.`);
  const history = (Array.isArray(asked) ? asked : []).flatMap((item, index) =>
    messagesOf(item, `Message ${index + 1}`),
  );
  const answers = answered?.flatMap((item) => messagesOf(item, 'The response'));
  const more = withoutRepeats(
    beside.flatMap(({ key, message }) => messagesOf(message, `"${key}"`)),
    [...history, ...(answers ?? [])],
  );
  return {
    ...context.value,
    actorField: actorField === 'actor' ? undefined : actorField,
    history,
    response: more.length > 0 ? [...more, ...(answers ?? [])] : answers,
  };
}

interface Beside {
  key: string;
  given: unknown;
  message: unknown;
}

/** Loggers put the model's answer beside the messages that it was sent, or only the calls of that answer. */
function callsBeside({ output, tool_calls }: Record<string, unknown>): Beside[] {
  const found: Beside[] = [];
  if (isRecord(output) && isMessage(output) && unreadCallIn(output, () => false))
    found.push({ key: 'output', given: output, message: output });
  if (Array.isArray(tool_calls))
    found.push({ key: 'tool_calls', given: tool_calls, message: { role: 'assistant', tool_calls } });
  return found;
}

/** A call may stand both among the messages and beside them. */
function withoutRepeats(messages: LoggedMessage[], earlier: LoggedMessage[]): LoggedMessage[] {
  const seen = new Set(
    messages.length > 0 ? earlier.flatMap(({ calls }) => calls.map((call) => fingerprint(call))) : [],
  );
  return messages.flatMap((message) => {
    const calls = message.calls.filter((call) => !seen.has(fingerprint(call)));
    for (const call of calls) seen.add(fingerprint(call));
    return calls.length > 0 ? [{ ...message, calls }] : [];
  });
}

/** Rounded, the long ids of two users could become one, and so would their totals. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(withLongNumbersQuoted(text));
  } catch (error) {
    return fail(`It is not JSON: ${describeError(error)}.`, fixIfSpread(text, 'conversation'));
  }
}

/** Proxies store a body as text, and the Batch API puts it under "body". */
function bodyOf(part: unknown): Record<string, unknown> | undefined {
  const value = isJsonText(part) ? parseJson(part) : part;
  if (!isRecord(value)) return undefined;
  return 'messages' in value ? value : (bodyOf(value.body) ?? value);
}

function isJsonText(part: unknown): part is string {
  return typeof part === 'string' && part.startsWith('{');
}

/** LangChain's messages have a type in the place of a role. */
function isMessage(line: Record<string, unknown>): boolean {
  if ('role' in line) return true;
  return 'type' in line && !('messages' in line) && ['content', 'data', 'kwargs'].some((field) => field in line);
}

/** Of several choices, an application acts on the first. */
function answersIn(response: Record<string, unknown>): unknown[] | undefined {
  const { choices, candidates, output } = response;
  if (Array.isArray(candidates))
    return candidates.slice(0, 1).flatMap((one) => (isRecord(one) ? (one.content ?? []) : one));
  if (isRecord(output) && isRecord(output.message)) return [output.message];
  if (Array.isArray(choices)) return choices.slice(0, 1).map((choice) => (isRecord(choice) ? choice.message : choice));
  return Array.isArray(output) ? output : undefined;
}
