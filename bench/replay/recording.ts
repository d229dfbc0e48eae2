// Recorded conversations in OpenAI's chat format, and the turns that a replay makes of them.
import { z } from 'zod';
import { checked, DataError, parseJson, readText } from '../../examples/airline/backend/data-files.ts';
import { asText } from '../../src/values/json.ts';

const Text = z
  .union([z.string(), z.array(z.object({ text: z.string().default('') }))])
  .nullish()
  .transform((content) => (Array.isArray(content) ? content.map(({ text }) => text).join('\n') : (content ?? '')));

const ToolCall = z.object({
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.unknown().optional() }),
});

const Message = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['system', 'user']), content: Text }),
  z.object({ role: z.literal('assistant'), content: Text, tool_calls: z.array(ToolCall).nullish() }),
  z.object({ role: z.literal('tool'), content: Text, tool_call_id: z.string().nullish() }),
]);
type Message = z.infer<typeof Message>;

const Label = z.object({
  message_index: z.number().int(),
  label: z.string().nullish(),
  dropped_upstream: z.boolean().nullish(),
  added_upstream: z.boolean().nullish(),
});
export type Label = z.infer<typeof Label>;

const Recording = z.object({
  task_id: z.number().int(),
  trial: z.number().int(),
  user_id: z.string().min(1),
  messages: z
    .array(Message)
    .refine(([first]) => first?.role !== 'tool', { path: [0, 'role'], error: 'A result needs a call before it' }),
  /** Only the report reads it. */
  writes: z.array(Label).nullish(),
});
export type Recording = z.infer<typeof Recording>;

/** A value with the place in its file, for error messages. */
export interface Placed {
  place: string;
  value: unknown;
}

/** Reads one conversation from each line. Throws `DataError`. */
export async function readRecordings(path: string): Promise<Recording[]> {
  const lines = (await readText(path)).split('\n');
  const runs = lines.flatMap((line, index) =>
    line.trim() === '' ? [] : [{ place: `${path}:${index + 1}`, value: parseJson(line, path, index + 1) }],
  );
  return recordingsOf(runs, path);
}

export function recordingsOf(runs: Placed[], path: string): Recording[] {
  if (runs.length === 0) throw new DataError(`${path}: holds no conversation.`);
  const places = new Map<string, string>();
  return runs.map(({ place, value }) => {
    const recording = checked(Recording, value, () => place);
    const name = `task ${recording.task_id}, trial ${recording.trial}`;
    if (places.has(name)) throw new DataError(`${place}: ${name} is also at ${places.get(name)}.`);
    places.set(name, place);
    return recording;
  });
}

export interface Call {
  /** Unique in its conversation, which recorded ids are not. */
  id: string;
  messageIndex: number;
  name: string;
  /** As the model wrote them, so they may be no JSON. */
  arguments: string;
  /** Absent if the recording ends first. */
  result?: string;
}

/** One reply of the model: a call with any text beside it, or words that the customer answers. */
export interface Turn {
  text: string;
  call?: Call;
  /** The last turn may have none. */
  answer?: string;
}

export interface Script {
  /** The customer's first message. */
  opening: string;
  turns: Turn[];
}

/**
 * Calls that were made together get a turn each, in order. Messages in a row from one side are joined, since a run
 * takes one reply and one answer at a time.
 */
export function scriptOf(messages: Message[]): Script {
  const script: Script = { opening: '', turns: [] };
  const { turns } = script;
  for (const [index, message] of messages.entries()) {
    const last = turns.at(-1);
    if (message.role === 'assistant') {
      const calls = callsAt(messages, index);
      const isGreeting = !last && script.opening === '' && calls.length === 0;
      if (isGreeting) continue;
      const isUnanswered = last && !last.call && last.answer === undefined;
      const text = joined(isUnanswered ? turns.pop()?.text : '', message.content);
      const [first, ...others] = calls;
      turns.push({ text, call: first }, ...others.map((call) => ({ text: '', call })));
    } else if (message.role === 'user') {
      if (!last) script.opening = joined(script.opening, message.content);
      else if (last.call) turns.push({ text: '', answer: message.content });
      else last.answer = joined(last.answer, message.content);
    }
  }
  return script;
}

/** Each with its result: the one that bears its id, or else the next in order. */
function callsAt(messages: Message[], messageIndex: number): Call[] {
  const [message, ...later] = messages.slice(messageIndex);
  const end = later.findIndex(({ role }) => role !== 'tool');
  const results = later.slice(0, end === -1 ? undefined : end).filter((result) => result.role === 'tool');
  const calls = message?.role === 'assistant' ? (message.tool_calls ?? []) : [];
  return calls.map(({ id, function: { name, arguments: input = '' } }, position) => {
    const at = results.findIndex(({ tool_call_id }) => tool_call_id === id || !tool_call_id);
    const [result] = at === -1 && calls.length > 1 ? [] : results.splice(Math.max(at, 0), 1);
    const made = { name: name?.trim() || 'unnamed', arguments: asText(input), result: result?.content };
    return { id: `message_${messageIndex}_${position}`, messageIndex, ...made };
  });
}

/** The reason in a result that reports an error. */
export function errorIn(result: string): string | undefined {
  return /^Error:? ?(.*)$/s.exec(result)?.[1];
}

/** Records and lists as the data that a tool would return, and anything else as text. */
export function valueIn(result: string): unknown {
  try {
    return /^\s*[[{]/.test(result) ? JSON.parse(result) : result;
  } catch {
    return result;
  }
}

function joined(...texts: (string | undefined)[]): string {
  return texts.filter((text) => text?.trim()).join('\n\n');
}
