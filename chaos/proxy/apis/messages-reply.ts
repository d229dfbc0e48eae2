// A reply of Anthropic's Messages API, whole or streamed.
import { z } from 'zod';
import { asText, isRecord, parseJson } from '../../../src/values/json.ts';
import { type Part } from '../../faults/replies.ts';
import type { Reading } from '../api.ts';
import { type Block, type Change, type Merged, merge, newId, partsIn } from '../blocks.ts';
import { piecesOf } from '../events.ts';

const text = z.string().optional();
export const contentBlock = z.looseObject({
  type: z.string(),
  ...{ text, id: text, name: text, tool_use_id: text },
  citations: z.unknown().optional(),
});
export type ContentBlock = z.output<typeof contentBlock>;

const stopReason = z.string().nullish();
const wholeSchema = z.tuple([z.looseObject({ content: z.array(contentBlock), stop_reason: stopReason })]);
const eventSchema = z.looseObject({
  type: z.string(),
  index: z.int().optional(),
  content_block: contentBlock.optional(),
  delta: z.looseObject({ text, partial_json: text, stop_reason: stopReason }).optional(),
});
type Event = z.output<typeof eventSchema>;

interface MessageBlock extends Block {
  wire: ContentBlock;
  /** Those that streamed it. */
  events: Event[];
}

const STOP_REASONS = new Map([
  ['stop', 'end_turn'],
  ['tool-calls', 'tool_use'],
  ['length', 'max_tokens'],
  ['content-filter', 'refusal'],
]);

export function readReply(events: unknown[], isStream: boolean): Reading | undefined {
  return isStream ? readStream(events) : readWhole(events);
}

function readWhole(events: unknown[]): Reading | undefined {
  const [message] = wholeSchema.safeParse(events).data ?? [];
  if (!message) return undefined;
  const blocks = message.content.map((wire) => ({ wire, events: [], part: partOf(wire, asText(wire.input)) }));
  return reading(blocks, message.stop_reason, (merged, stop) => {
    const content = merged.map(({ block, change }) => (change ? changed(change, block?.wire) : block.wire));
    return [{ ...message, ...stop, content }];
  });
}

function readStream(all: unknown[]): Reading | undefined {
  const { data: events = [] } = z.array(eventSchema).safeParse(all);
  const end = events.findLastIndex(({ type }) => type === 'message_delta');
  if (end < 0 || events.some(({ type }) => type === 'error')) return undefined;
  const blocks = events.flatMap(({ index, content_block: start }): MessageBlock[] => {
    if (!start) return [];
    const own = events.filter((event) => event.index === index);
    const joined = (field: 'text' | 'partial_json'): string => own.map(({ delta }) => delta?.[field] ?? '').join('');
    const citations = own.flatMap(({ delta }) => delta?.citation ?? []);
    const wire =
      start.type === 'text'
        ? { ...start, text: (start.text ?? '') + joined('text'), ...(citations.length > 0 && { citations }) }
        : start;
    return [{ wire, events: own, part: partOf(wire, joined('partial_json') || asText(start.input)) }];
  });
  return reading(blocks, events[end]?.delta?.stop_reason, (merged, stop) => [
    ...events.slice(0, end).filter(({ index }) => index === undefined),
    ...merged.flatMap(({ block, change }, index) =>
      (change ? eventsOf(change, block?.wire) : block.events).map((event) => ({ ...event, index })),
    ),
    { ...events[end], delta: { ...events[end]?.delta, ...stop } },
    ...events.slice(end + 1),
  ]);
}

function reading(
  blocks: MessageBlock[],
  reason: string | null | undefined,
  write: (merged: Merged<MessageBlock>[], stop: object) => object[],
): Reading {
  const known = [...STOP_REASONS].find(([, name]) => name === reason)?.[0];
  const before = known ?? (reason === 'stop_sequence' ? 'stop' : 'other');
  return {
    reply: { content: partsIn(blocks), finishReason: before },
    write({ content, finishReason }) {
      // The provider sends no empty text, and refuses a conversation that holds one.
      const said = content.filter((part) => part.type !== 'text' || part.text);
      const stop_reason = STOP_REASONS.get(finishReason) ?? 'end_turn';
      const stop_details = stop_reason === 'refusal' ? { type: 'refusal', category: null, explanation: null } : null;
      const stop = finishReason === before ? {} : { stop_reason, stop_details, stop_sequence: null };
      return write(merge(blocks, said, 'toolu_'), stop);
    },
  };
}

function partOf({ type, text: words = '', id, name }: ContentBlock, input: string): Part | undefined {
  if (type === 'text') return { type, text: words };
  return type === 'tool_use' ? { type: 'tool-call', toolCallId: id, toolName: name, input } : undefined;
}

function changed(change: Change, before: ContentBlock | undefined): ContentBlock {
  if (change.type === 'text') return { ...(change.isSameStart && before), type: 'text', text: change.text };
  // Only a stream can carry broken arguments. A whole reply must have an object, or the next request is refused.
  const parsed = parseJson(change.input || '{}');
  const input = isRecord(parsed) ? parsed : { INVALID_JSON: change.input };
  return { ...(before ?? { caller: { type: 'direct' } }), type: 'tool_use', id: change.id, name: change.name, input };
}

function eventsOf(change: Change, before: ContentBlock | undefined): object[] {
  const { citations, ...block } = changed(change, before);
  const cited: unknown[] = Array.isArray(citations) ? citations : [];
  const deltas =
    change.type === 'text'
      ? [
          ...cited.map((citation) => ({ type: 'citations_delta', citation })),
          ...piecesOf(change.text).map((piece) => ({ type: 'text_delta', text: piece })),
        ]
      : piecesOf(change.input).map((piece) => ({ type: 'input_json_delta', partial_json: piece }));
  const empty = change.type === 'text' ? { text: '', ...(cited.length > 0 && { citations: [] }) } : { input: {} };
  return [
    { type: 'content_block_start', content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: 'content_block_delta', delta })),
    { type: 'content_block_stop' },
  ];
}

export function emptyReply(model: string, isStream: boolean): object[] {
  const stop = { stop_reason: 'end_turn', stop_sequence: null };
  const usage = { input_tokens: 0, output_tokens: 0 };
  const message = { id: newId('msg_'), type: 'message', role: 'assistant', model, content: [], ...stop, usage };
  if (!isStream) return [message];
  return [
    { type: 'message_start', message: { ...message, stop_reason: null } },
    { type: 'message_delta', delta: stop, usage },
    { type: 'message_stop' },
  ];
}
