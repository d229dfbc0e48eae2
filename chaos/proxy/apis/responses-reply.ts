// A reply of OpenAI's Responses API, whole or streamed.
import { z } from 'zod';
import type { Part } from '../../faults/replies.ts';
import type { Reading } from '../api.ts';
import { type Change, merge, newId, partsIn } from '../blocks.ts';
import { piecesOf } from '../events.ts';
import { textOf } from '../prompt.ts';

const text = z.string().nullish();
const annotation = z.looseObject({ end_index: z.number().nullish(), index: z.number().nullish() });
const contentPart = z.looseObject({ type: text, annotations: z.array(annotation).nullish() });
export const itemSchema = z.looseObject({
  ...{ type: text, id: text, role: text, call_id: text, name: text },
  content: z.union([z.string(), z.array(contentPart)]).nullish(),
});
export type Item = z.output<typeof itemSchema>;

const responseSchema = z.looseObject({
  id: z.string(),
  status: text,
  output: z.array(itemSchema).default([]),
  incomplete_details: z.looseObject({ reason: text }).nullish(),
});
const eventSchema = z.looseObject({
  type: z.string(),
  output_index: z.int().optional(),
  item: itemSchema.optional(),
  response: responseSchema.optional(),
});
type Response = z.output<typeof responseSchema>;
type Event = z.output<typeof eventSchema>;

const INCOMPLETE = new Map([
  ['length', 'max_output_tokens'],
  ['content-filter', 'content_filter'],
]);

/** The finished response, and the events that led up to it. */
export function responseIn(all: unknown[], isStream: boolean): { response: Response; events: Event[] } | undefined {
  const events = isStream ? (z.array(eventSchema).safeParse(all).data ?? []) : [];
  const last = events.findLast((event) => event.response);
  const response = isStream ? last?.response : responseSchema.safeParse(all[0]).data;
  if (response?.status !== 'completed' && response?.status !== 'incomplete') return undefined;
  // Some servers leave the items out of the last event.
  const done = events.flatMap(({ type, item }) => (type === 'response.output_item.done' && item ? [item] : []));
  const output = response.output.length > 0 ? response.output : done;
  return { response: { ...response, output }, events: events.filter((event) => event !== last) };
}

export function readReply(all: unknown[], isStream: boolean): Reading | undefined {
  const found = responseIn(all, isStream);
  if (!found) return undefined;
  const { response, events } = found;
  const blocks = response.output.map((item, index) => ({ item, index, part: partOf(item) }));
  const parts = partsIn(blocks);
  const usual = parts.some(({ type }) => type === 'tool-call') ? 'tool-calls' : 'stop';
  const before = [...INCOMPLETE].find(([, reason]) => reason === response.incomplete_details?.reason)?.[0] ?? usual;
  return {
    reply: { content: parts, finishReason: before },
    write({ content, finishReason }) {
      const reason = INCOMPLETE.get(finishReason);
      const status = reason ? 'incomplete' : 'completed';
      const items = merge(blocks, content, 'call_').map(({ block, change }) => {
        if (!change) return { item: block.item, own: events.filter((event) => event.output_index === block.index) };
        const item = { ...changed(change, block?.item), status };
        return { item, own: eventsOf(item) };
      });
      const output = items.map(({ item }) => item);
      const written = {
        ...{ ...response, status, incomplete_details: reason ? { reason } : null, output },
        ...('output_text' in response && { output_text: output.map((item) => partOf(item)?.text ?? '').join('') }),
      };
      if (!isStream) return [written];
      return numbered([
        ...events.filter(({ output_index }) => output_index === undefined),
        ...items.flatMap(({ own }, output_index) => own.map((event) => ({ ...event, output_index }))),
        { type: `response.${status}`, response: written },
      ]);
    },
  };
}

export function numbered(events: object[], first = 0): object[] {
  return events.map((event, at) => ({ ...event, sequence_number: first + at }));
}

function partOf({ type, content, call_id, name, arguments: input }: Item): Part | undefined {
  if (type === 'message') return { type: 'text', text: textOf(content) };
  if (type !== 'function_call') return undefined;
  return { type: 'tool-call', toolCallId: call_id ?? undefined, toolName: name ?? undefined, input };
}

/** Text that is only cut short or added to stays a refusal if it was one, and keeps the citations that it still has. */
function changed(change: Change, before: Item | undefined): Item {
  if (change.type === 'tool-call') {
    const { id: call_id, name, input } = change;
    return { id: newId('fc_'), ...before, type: 'function_call', call_id, name, arguments: input };
  }
  const [first] = change.isSameStart && Array.isArray(before?.content) ? before.content : [];
  const annotations = (first?.annotations ?? []).filter(
    (one) => (one.end_index ?? one.index ?? 0) <= change.text.length,
  );
  const part =
    first?.type === 'refusal'
      ? { type: 'refusal', refusal: change.text }
      : { type: 'output_text', text: change.text, annotations, logprobs: [] };
  return { id: newId('msg_'), ...before, type: 'message', role: 'assistant', content: [part] };
}

/** The events that stream a changed item. */
function eventsOf(item: Item): object[] {
  const [part] = Array.isArray(item.content) ? item.content : [];
  const streamed = (kind: string, field: string, value: string, rest = {}): object[] => [
    ...piecesOf(value).map((delta) => ({ type: `response.${kind}.delta`, delta, ...rest })),
    { type: `response.${kind}.done`, [field]: value, ...rest },
  ];
  const ofPart = ({ type, annotations }: z.output<typeof contentPart>): object[] => {
    const isRefusal = type === 'refusal';
    const words = textOf(item.content);
    const empty = isRefusal ? { refusal: '' } : { text: '', annotations: [] };
    const said = isRefusal
      ? streamed('refusal', 'refusal', words)
      : streamed('output_text', 'text', words, { logprobs: [] });
    const cited = (annotations ?? []).map((one, annotation_index) => ({
      type: 'response.output_text.annotation.added',
      annotation: one,
      annotation_index,
    }));
    return [
      { type: 'response.content_part.added', part: { ...part, ...empty } },
      ...said.toSpliced(-1, 0, ...cited),
      { type: 'response.content_part.done', part },
    ].map((event) => ({ ...event, content_index: 0 }));
  };
  const inner = part
    ? ofPart(part)
    : streamed('function_call_arguments', 'arguments', textOf(item.arguments), { name: item.name });
  const opened = { ...item, status: 'in_progress', ...(part ? { content: [] } : { arguments: '' }) };
  return [
    { type: 'response.output_item.added', item: opened },
    ...inner.map((event) => ({ ...event, item_id: item.id })),
    { type: 'response.output_item.done', item },
  ];
}

export function emptyReply(model: string, isStream: boolean): object[] {
  const usage = {
    ...{ input_tokens: 0, input_tokens_details: { cached_tokens: 0 } },
    ...{ output_tokens: 0, output_tokens_details: { reasoning_tokens: 0 }, total_tokens: 0 },
  };
  const response = {
    ...{ id: newId('resp_'), object: 'response', created_at: Math.floor(Date.now() / 1000), model },
    ...{ status: 'completed', error: null, output: [], usage },
  };
  if (!isStream) return [response];
  return [
    { type: 'response.created', response: { ...response, status: 'in_progress', usage: null } },
    { type: 'response.completed', response },
  ];
}
