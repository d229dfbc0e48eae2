// A chat completion, whole or streamed. Faults act on its first choice.
import { z } from 'zod';
import type { Reading } from '../api.ts';
import { type Block, type Merged, merge, newId, partsIn } from '../blocks.ts';
import { piecesOf } from '../events.ts';

const text = z.string().nullish();
const callSchema = z.looseObject({
  index: z.int().nullish(),
  id: text,
  function: z.looseObject({ name: text, arguments: text }).nullish(),
});
const saidSchema = z.looseObject({
  content: text,
  refusal: text,
  annotations: z.array(z.looseObject({ url_citation: z.looseObject({ end_index: z.number() }).nullish() })).nullish(),
  tool_calls: z.array(callSchema).nullish(),
});
const choiceSchema = z.looseObject({
  index: z.int().nullish(),
  message: saidSchema.nullish(),
  delta: saidSchema.nullish(),
  finish_reason: text,
});
const chunksSchema = z.array(z.looseObject({ choices: z.array(choiceSchema), error: z.null().optional() }));
type Call = z.output<typeof callSchema>;
type Said = z.output<typeof saidSchema>;

interface ChatBlock extends Block {
  /** Of a call: the pieces in which it came. */
  pieces?: Call[];
}

const WRITTEN_ANEW = ['role', ...Object.keys(saidSchema.shape)];
const isFirst = ({ index }: z.output<typeof choiceSchema>): boolean => !index;

export function readReply(events: unknown[], isStream: boolean): Reading | undefined {
  const { data: chunks = [] } = chunksSchema.safeParse(events);
  const frame = chunks.find(({ choices }) => choices.some(isFirst));
  if (!frame) return undefined;
  const choices = chunks.flatMap((chunk) => chunk.choices.filter(isFirst));
  const said = choices.map(({ delta, message }) => delta ?? message ?? {});
  const words = said.map(({ content, refusal }) => content || refusal || '').join('');
  const blocks: ChatBlock[] = [...(words ? [{ part: { type: 'text', text: words } }] : []), ...callsIn(said)];
  const last = choices.findLast((choice) => choice.finish_reason);
  return {
    reply: { content: partsIn(blocks), finishReason: last?.finish_reason?.replace('_', '-') },
    write({ content, finishReason }) {
      const merged = merge(blocks, content, 'call_');
      const { field, text: written, annotations } = wordsIn(merged, said);
      const calls = merged.map(piecesOfCall).filter((pieces) => pieces.length > 0);
      const finish = { ...last, index: 0, finish_reason: finishReason.replace('-', '_') };
      // Such as the reasoning that some servers add.
      const extras = said.map((one) =>
        Object.fromEntries(Object.entries(one).filter(([name]) => !WRITTEN_ANEW.includes(name))),
      );
      const others = chunks.map((chunk) => ({ ...chunk, choices: chunk.choices.filter((choice) => !isFirst(choice)) }));
      if (!isStream) {
        const message = {
          ...{ role: 'assistant', content: null, refusal: null, ...extras[0], annotations },
          ...((written || calls.length === 0) && { [field]: written }),
          ...(calls.length > 0 && { tool_calls: calls.flat() }),
        };
        return [{ ...frame, choices: [{ ...finish, message }, ...(others[0]?.choices ?? [])] }];
      }
      const deltas = [
        { role: 'assistant', content: '' },
        ...extras.filter((extra) => Object.values(extra).some(Boolean)),
        ...piecesOf(written).map((piece) => ({ [field]: piece })),
        ...(annotations?.length ? [{ annotations }] : []),
        ...calls.flatMap((pieces, index) => pieces.map((piece) => ({ tool_calls: [{ ...piece, index }] }))),
      ];
      const own = [...deltas.map((delta) => ({ index: 0, delta, finish_reason: null })), { ...finish, delta: {} }];
      return [
        ...own.map((choice) => ({ ...frame, usage: undefined, choices: [choice] })),
        ...others.filter((chunk) => chunk.choices.length > 0 || ('usage' in chunk && chunk.usage)),
      ];
    },
  };
}

function callsIn(said: Said[]): ChatBlock[] {
  const calls = new Map<number | string, Call[]>();
  let key: number | string = 0;
  for (const piece of said.flatMap(({ tool_calls }) => tool_calls ?? [])) {
    // Some servers number no call. Then an id opens one.
    key = piece.index ?? (piece.id || key);
    const pieces = calls.get(key) ?? [];
    pieces.push(piece);
    calls.set(key, pieces);
  }
  return [...calls.values()].map((pieces) => {
    const toolName = pieces.find((piece) => piece.function?.name)?.function?.name;
    const toolCallId = pieces.find(({ id }) => id)?.id ?? undefined;
    const input = pieces.map((piece) => piece.function?.arguments ?? '').join('');
    return { pieces, part: toolName ? { type: 'tool-call', toolCallId, toolName, input } : undefined };
  });
}

/** Text that is only cut short or added to stays a refusal if it was one, and keeps the citations that it still has. */
function wordsIn(
  merged: Merged<ChatBlock>[],
  said: Said[],
): { field: 'content' | 'refusal'; text: string; annotations?: object[] } {
  const texts = merged.flatMap(({ block, change }) => {
    if (change) return change.type === 'text' ? [change] : [];
    return block.part?.text ? [{ text: block.part.text, isSameStart: true }] : [];
  });
  const written = texts.map((one) => one.text).join('');
  if (!texts[0]?.isSameStart) return { field: 'content', text: written };
  const annotations = said
    .flatMap((one) => one.annotations ?? [])
    .filter(({ url_citation }) => (url_citation?.end_index ?? 0) <= written.length);
  return { field: said.some(({ refusal }) => refusal) ? 'refusal' : 'content', text: written, annotations };
}

function piecesOfCall({ block, change }: Merged<ChatBlock>): object[] {
  if (!change) return block.pieces ?? [];
  if (change.type === 'text') return [];
  return [{ ...block?.pieces?.[0], ...functionCall(change.id, change.name, change.input) }];
}

export function functionCall(id: string, name: string, input: string): object {
  return { id, type: 'function', function: { name, arguments: input } };
}

export function emptyReply(model: string, isStream: boolean): object[] {
  const object = isStream ? 'chat.completion.chunk' : 'chat.completion';
  return [{ id: newId('chatcmpl-'), object, model, created: Math.floor(Date.now() / 1000), choices: [{ index: 0 }] }];
}
