// What Belay is sent of a framework's history. The messages keep their format, and lose what is no evidence or does not fit.
import { limits } from '../limits.ts';
import { isRecord } from '../values/json.ts';

type Message = Record<string, unknown>;

/** Text stands for one message of the user's. */
export type History = string | readonly unknown[];

const SPEAKERS: unknown[] = ['system', 'developer', 'user', 'human', 'assistant', 'ai'];
const CALLS_AND_RESULTS: unknown[] = ['tool', 'function_call', 'function_call_result'];
const FIELDS = ['role', 'type', 'name', 'status', 'callId', 'arguments', 'output', 'tool_calls', 'tool_call_id'];
const TEXT_PARTS: unknown[] = ['text', 'input_text', 'output_text'];
const CALL_PARTS: unknown[] = ['tool-call', 'tool-result'];

/** The other half of a request is left for the call's input. */
const MAX_BYTES = limits.requestBytes / 2;

/** Words, calls and results. Files, reasoning and a provider's own items are left out. */
export function messagesIn(history: History): Message[] {
  const given: readonly unknown[] = typeof history === 'string' ? [{ role: 'user', content: history }] : history;
  const known = given
    .filter(isRecord)
    .filter((message) => [...SPEAKERS, ...CALLS_AND_RESULTS].includes(kindOf(message)));
  return known.map((message) => {
    const kept: Message = Object.fromEntries(
      FIELDS.flatMap((field) => (message[field] == null ? [] : [[field, message[field]]])),
    );
    // LangChain puts a model's summary of the history in a message of the user's, who never said it.
    if (isRecord(message.additional_kwargs) && message.additional_kwargs.lc_source === 'summarization')
      kept.type = 'ai';
    return message.content === undefined ? kept : { ...kept, content: partsOf(message.content) };
  });
}

export function isFromUser(message: Message): boolean {
  return kindOf(message) === 'user' || kindOf(message) === 'human';
}

/**
 * The newest that fit in a request. Words come first, so that a large result cannot push out what the user asked for. No message
 * is cut short, since half of "$1000" is another amount.
 */
export function newestThatFit(messages: Message[]): Message[] {
  const kept = new Set<Message>();
  let bytes = 0;
  function keep(message: Message): boolean {
    const size = Buffer.byteLength(JSON.stringify(message)) + 1;
    if (bytes + size > MAX_BYTES || kept.size === limits.sentMessages) return false;
    bytes += size;
    kept.add(message);
    return true;
  }
  const isSpoken = (message: Message): boolean => SPEAKERS.includes(kindOf(message));
  // Nothing is kept from before words that do not fit, which may have taken it back.
  const tooOld = messages.findLastIndex((message) => isSpoken(message) && !keep(message));
  for (const message of messages.slice(tooOld + 1).reverse()) if (!isSpoken(message)) keep(message);
  return messages.filter((message) => kept.has(message));
}

function kindOf({ role, type }: Message): unknown {
  return role ?? type;
}

function partsOf(content: unknown): Message[] {
  const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : [content].flat().filter(isRecord);
  const text = parts.flatMap((part) => (TEXT_PARTS.includes(part.type) ? [part.text] : [])).join('\n');
  return [...(text ? [{ type: 'text', text }] : []), ...parts.filter(({ type }) => CALL_PARTS.includes(type))];
}
