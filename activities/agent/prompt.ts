// Turns an agent's transcript into the messages that its model is shown.
import { limits } from '../../src/limits.ts';
import type { AssistantPart, PromptMessage, ToolResultPart } from '../../src/models/model.ts';
import { type CallResult, type Entry, ofKind, type ReplyPart } from '../../src/record/entries.ts';
import { asText, type Json, toJson } from '../../src/values/json.ts';
import { redactText } from '../../src/values/secrets.ts';
import { clip } from '../../src/values/text.ts';
import { CALL_FAILED } from '../model/read-reply.ts';
import { callsOf, plannedCalls, type Turn } from './transcript.ts';
import { parseArguments } from './usable-reply.ts';

/** A part of the prompt that is shown or left out as a whole, such as a reply with the results of its calls. */
export interface Passage {
  /** Of its journal entry. */
  id: string;
  from: 'user' | 'reviewer' | 'agent' | 'runtime';
  /** `shownChars`: the most that is shown of any one result. */
  messages(shownChars: number): PromptMessage[];
  /** Its calls that went to the gate, or are still in the plan. */
  writes: CallResult[];
}

/**
 * An agent sees its message, the run's input, what people have said to it and its own turns. Nothing else.
 * The first passage holds the instructions and the opening message.
 */
export function passagesOf(turn: Turn, model: string): Passage[] {
  const { strand, agent, transcript } = turn;
  const userMessages = ofKind(strand.entries, 'user-message');
  const planned = new Set(plannedCalls(strand));
  let shownThrough = 0;
  return transcript.entries.flatMap((entry): Passage[] => {
    const { id } = entry;
    const said = (from: Passage['from'], messages: PromptMessage[]): Passage[] =>
      messages.length > 0 ? [{ id, from, messages: () => messages, writes: [] }] : [];
    switch (entry.kind) {
      case 'message':
        if (entry.data.resumes) return said(entry.data.feedback ? 'reviewer' : 'runtime', opening(turn, entry));
        return said('runtime', [{ role: 'system', content: agent.spec.instructions }, ...opening(turn, entry)]);
      case 'model-reply': {
        const results = callsOf(entry).flatMap((_, call) => transcript.resultOf(entry, call)?.data ?? []);
        const writes = results.filter((result) => result.actionId !== undefined || planned.has(result));
        return [{ id, from: 'agent', messages: (shownChars) => exchange(turn, entry, model, shownChars), writes }];
      }
      case 'reviewer-note':
        return said('reviewer', [user(`A reviewer answers: ${entry.data.text}`)]);
      case 'model-failure':
        return said('runtime', entry.data.handling === 'tell' ? [user(entry.data.error.message)] : []);
      case 'messages-read': {
        const read = userMessages.slice(shownThrough, entry.data.through).map(({ data }) => user(data.text));
        shownThrough = entry.data.through;
        return said('user', read);
      }
      default:
        return [];
    }
  });
}

function opening({ strand, agent, input, runInput }: Turn, { visit, data }: Entry<'message'>): PromptMessage[] {
  const { message, resumes, feedback, feedbackBy, made } = data;
  if (made) {
    const done = made.length > 0 ? `These writes were made, and no others: ${asText(made)}` : 'None of it was done.';
    return [
      user(
        `The user wrote before your plan was through. ${done}`,
        'Read their message, and propose again what is still wanted.',
      ),
    ];
  }
  if (resumes) {
    const sender = feedbackBy ? `"${feedbackBy}"` : 'A reviewer';
    const notes = feedback ? [`${sender} sends your work back: ${feedback}`] : [];
    if (feedback && (data.replyVerdict || !agent.spec.outputSchema))
      notes.push('That reply was not delivered. Write a whole new one in its place.');
    if (agent.spec.proposes.length > 0 && !data.replyVerdict)
      notes.push('Nothing in your plan was done. Propose again whatever is still right.');
    return notes.length > 0 ? [user(...notes)] : [];
  }
  if (message.kind === 'request' && strand.isMain) return [user(asText(input))];
  const heading =
    {
      done: 'These writes have been made, as the ledger records:',
      answer: 'A reviewer answers:',
    }[message.kind as string] ?? `The message from "${message.from}":`;
  const earlier = message.kind === 'done' ? earlierReceipts(strand.entries, visit) : [];
  return [user(`The run's original input:\n${asText(runInput)}`, `${heading}\n${asText(input)}`, ...earlier)];
}

/** Shown the receipts of the last plan alone, an agent would take the rest for not done. */
function earlierReceipts(entries: Entry[], before: number): string[] {
  const receipts = ofKind(entries, 'message').flatMap(({ visit, data: { message, resumes } }) =>
    visit < before && message.kind === 'done' && !resumes ? [message.payload].flat() : [],
  );
  const shown = abridge(receipts, limits.shownResultChars[0]);
  return receipts.length > 0 ? [`So have these, earlier in the run:\n${asText(shown)}`] : [];
}

function exchange(
  { transcript }: Turn,
  reply: Entry<'model-reply'>,
  model: string,
  shownChars: number,
): PromptMessage[] {
  const { parts, problem } = reply.data;
  const content = parts.flatMap((part) => assistantPart(part, reply.data.model === model));
  const results = callsOf(reply).map(({ id, name }, call): ToolResultPart => {
    const output = shownResult(transcript.resultOf(reply, call)?.data, shownChars);
    return { type: 'tool-result', toolCallId: id, toolName: toolName(name), output };
  });
  return [
    ...(content.some(({ type }) => type !== 'reasoning') ? [{ role: 'assistant' as const, content }] : []),
    ...(results.length > 0 ? [{ role: 'tool' as const, content: results }] : problem ? [user(problem.message)] : []),
  ];
}

/** Signatures mean something only to the model that made them. */
function assistantPart(part: ReplyPart, isOwn: boolean): AssistantPart[] {
  const providerOptions = isOwn ? part.metadata : undefined;
  if (part.type === 'tool-call') {
    // Providers refuse a history whose arguments are no object. The call's result says what was wrong with them.
    const parsed = parseArguments(part.arguments);
    return [
      {
        type: 'tool-call',
        toolCallId: part.id,
        toolName: toolName(part.name),
        input: parsed.ok ? parsed.value : {},
        providerOptions,
      },
    ];
  }
  const isKept = part.type === 'reasoning' ? isOwn && !part.fromText : part.text.trim() !== '';
  return isKept ? [{ type: part.type, text: part.text, providerOptions }] : [];
}

/** A name that the model made up must not get the whole history refused. */
function toolName(name: string): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
}

export function user(...paragraphs: string[]): PromptMessage {
  return { role: 'user', content: paragraphs.map((text) => ({ type: 'text', text: redactText(text) })) };
}

// What a model is shown of a call's result.

type Shown = ToolResultPart['output'];

/** Remembered, since every turn shows every earlier result again. */
const shownBefore = new WeakMap<CallResult, Map<number, Shown>>();

export function shownResult(result: CallResult | undefined, maxChars: number): Shown {
  if (!result) return { type: 'error-text', value: 'The call was not run.' };
  if (!result.ok) return { type: 'error-text', value: `${CALL_FAILED}${result.error.code}). ${result.error.message}` };
  const bySize = shownBefore.get(result) ?? new Map<number, Shown>();
  const shown = bySize.get(maxChars) ?? shownOutput(result.output, maxChars);
  shownBefore.set(result, bySize.set(maxChars, shown));
  return shown;
}

function shownOutput(output: Json, maxChars: number): Shown {
  const { length } = asText(output);
  if (length <= maxChars)
    return typeof output === 'string' ? { type: 'text', value: output } : { type: 'json', value: output };
  const notice = `Abridged from ${length} characters. Do not guess at what is missing.`;
  const result = abridge(typeof output === 'string' ? unwrapped(output) : output, maxChars);
  return typeof result === 'string'
    ? { type: 'text', value: `${result}\n[${notice}]` }
    : { type: 'json', value: { notice, result } };
}

/** Many tools return JSON as text. It stays text if parsing could round a long number, such as an id. */
function unwrapped(text: string): Json {
  if (!/^\s*[[{]/.test(text) || /[:,[]\s*-?\d{16}/.test(text)) return text;
  try {
    return toJson(JSON.parse(text), 'The result');
  } catch {
    return text;
  }
}

// Shortens JSON so that what an agent acts on survives, and every gap says how much is missing.

/** Holds any marker of a gap, with its brackets. */
const MARKER_CHARS = 40;
/** A scalar up to this size is whole or absent: half an id would pass for another. */
const SHORT_CHARS = 100;
/** Fewer items with their key fields are of more use than many with none. */
const ITEM_CHARS = 200;
const KEY_WORDS = new Set([
  ...['id', 'uuid', 'status', 'state', 'ok', 'success', 'error', 'errors', 'warning', 'warnings', 'code', 'reason'],
  ...['amount', 'total', 'price', 'balance', 'cents', 'currency', 'count', 'next', 'cursor'],
]);

type Field = { key: string; value: Json; chars: number };

/** At most `maxChars` characters as JSON, which must be 40 or more. A value that fits is returned as it is. */
export function abridge(value: Json, maxChars: number): Json {
  if (typeof value === 'string') return abridgeText(value, maxChars);
  if (typeof value !== 'object' || value === null || charsOf(value) <= maxChars) return value;
  return Array.isArray(value) ? abridgeList(value, maxChars) : abridgeObject(value, maxChars);
}

function abridgeText(text: string, maxChars: number): string {
  let shown = text;
  // Escapes make a character up to six long, so the length that fits is found by trial.
  for (let length = Math.min(text.length, maxChars); length > 0 && charsOf(shown) > maxChars; ) {
    length = Math.max(0, Math.min(length - MARKER_CHARS, Math.floor(length * 0.9)));
    const start = clip(text, length);
    shown = `${start} [${text.length - start.length + 1} more characters]`;
  }
  return shown;
}

function abridgeList(items: Json[], maxChars: number): Json[] {
  const shown: Json[] = [];
  let room = maxChars - MARKER_CHARS;
  for (const item of items) {
    const share = Math.max(ITEM_CHARS, Math.floor(room / (items.length - shown.length)) - 1);
    const fitted = within(item, Math.min(share, room - 1));
    if (fitted === undefined) break;
    shown.push(fitted);
    room -= charsOf(fitted) + 1;
  }
  return shown.length < items.length ? [...shown, `… [${items.length - shown.length} more items]`] : shown;
}

function abridgeObject(object: Record<string, Json>, maxChars: number): Json {
  const fields = Object.entries(object)
    .map(([key, value]) => ({ key, value, chars: charsOf(value) }))
    .map((field) => ({ ...field, rank: rankOf(field) }))
    // Long values go smallest first, so that what one does not need is left for the next.
    .sort((a, b) => a.rank - b.rank || (isShort(a) ? 0 : a.chars - b.chars));
  const shown: [string, Json][] = [];
  let room = maxChars - MARKER_CHARS;
  let longLeft = fields.filter((field) => !isShort(field)).length;
  for (const field of fields) {
    const labelChars = charsOf(field.key) + 2;
    const free = room - labelChars;
    // A long key field leaves room for the short fields that follow it.
    const sharers = isShort(field) ? 1 : Math.max(longLeft--, field.rank === 1 ? 2 : 1);
    const fitted = within(field.value, Math.min(free, Math.max(ITEM_CHARS, Math.floor(free / sharers))));
    if (fitted === undefined) continue;
    shown.push([field.key, fitted]);
    room -= labelChars + charsOf(fitted);
  }
  if (shown.length < fields.length) shown.push(['…', `[${fields.length - shown.length} more fields]`]);
  return Object.fromEntries(shown);
}

/** Undefined if nothing of use would fit. */
function within(value: Json, room: number): Json | undefined {
  const chars = charsOf(value);
  if (chars <= room) return value;
  return room < 2 * MARKER_CHARS || isShort({ value, chars }) ? undefined : abridge(value, room);
}

/** Key fields before others, and short scalars first among each. */
function rankOf(field: Field): number {
  const words = field.key.split(/[\W_]+|(?<=[a-z])(?=[A-Z])/);
  return (words.some((word) => KEY_WORDS.has(word.toLowerCase())) ? 0 : 2) + (isShort(field) ? 0 : 1);
}

function isShort({ value, chars }: Omit<Field, 'key'>): boolean {
  return (typeof value !== 'object' || value === null) && chars <= SHORT_CHARS;
}

function charsOf(value: Json): number {
  return JSON.stringify(value).length;
}
