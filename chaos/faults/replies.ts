// A model's raw reply, as a provider package returns it, and the ways in which faults change it.
import type { FaultContext } from '../../src/define/fault.ts';
import type { ModelRequest } from '../../src/models/model.ts';
import { asText, isRecord, type Json, parseJson, toJson } from '../../src/values/json.ts';

export interface Part {
  type: string;
  text?: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
}

type Side = 'text' | 'arguments' | undefined;
type Context = Pick<FaultContext<unknown>, 'site' | 'random'>;

export function pick<T>(items: readonly T[], random: () => number): T | undefined {
  return items[Math.floor(random() * items.length)];
}

export function partsOf(reply: unknown): Part[] {
  return isRecord(reply) && Array.isArray(reply.content) ? (reply.content as Part[]) : [];
}

export function callsIn(reply: unknown): Part[] {
  return partsOf(reply).filter(({ type }) => type === 'tool-call');
}

export function textIn(parts: readonly Part[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function withParts(reply: unknown, content: Part[], finishReason?: string): object {
  const usual = content.some(({ type }) => type === 'tool-call') ? 'tool-calls' : 'stop';
  return { usage: {}, ...(reply as object), content, finishReason: finishReason ?? usual };
}

/** Changes one of the calls for which `change` returns something. */
export function changeCall(
  reply: unknown,
  random: () => number,
  change: (call: Part) => Partial<Part> | undefined,
): object | undefined {
  const changed = callsIn(reply).flatMap((call) => {
    const fields = change(call);
    return fields ? [{ call, fields }] : [];
  });
  const chosen = pick(changed, random);
  return (
    chosen &&
    withParts(
      reply,
      partsOf(reply).map((part) => (part === chosen.call ? { ...part, ...chosen.fields } : part)),
    )
  );
}

/** Changes the text of a model's arguments or words, or the JSON text of any other reply. */
export function changeText(
  reply: unknown,
  { site, random }: Context,
  changeTo: (text: string) => string | undefined,
  side?: Side,
): unknown {
  // A fault that changed nothing must not count as one that was recovered from.
  const change = (text: string): string | undefined => {
    const changed = changeTo(text);
    return changed === text ? undefined : changed;
  };
  if (site.kind !== 'model') return change(asText(toJson(reply, 'The reply')));
  const calls = callsIn(reply);
  if (side === 'arguments' || (side === undefined && calls.length > 0)) {
    return changeCall(reply, random, (call) => {
      const input = change(asText(call.input));
      return input === undefined ? undefined : { input };
    });
  }
  // If the reply has only a call, its arguments become the text: models do write calls out as text.
  const text = change(textIn(partsOf(reply)) || asText(calls[0]?.input));
  return text === undefined ? undefined : withParts(reply, [{ type: 'text', text }]);
}

/** Changes data, and leaves it well formed. */
export function changeData(reply: unknown, context: Context, change: (data: Json) => Json | undefined): unknown {
  if (context.site.kind !== 'model') return change(toJson(reply, 'The reply'));
  return changeText(reply, context, (text) => {
    const data = parseJson(text);
    const changed = typeof data === 'object' ? change(data) : undefined;
    return changed === undefined ? undefined : JSON.stringify(changed);
  });
}

export function requestAt({ site }: Pick<Context, 'site'>): ModelRequest {
  return site.kind === 'model' ? site.request : { prompt: [] };
}

/** The model's earlier replies in the request, oldest first. */
export function earlierReplies(request: ModelRequest): Part[][] {
  return request.prompt.flatMap((message) => {
    if (message.role !== 'assistant') return [];
    return [message.content.map((part) => (part.type === 'tool-call' ? { ...part, input: asText(part.input) } : part))];
  });
}
