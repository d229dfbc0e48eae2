// The pieces from which each API builds the prompt that faults work on. Each remembers what it was made from, so an
// image or a thinking block is sent on as it came, though a fault adds text beside it.
import type { AssistantPart, ModelRequest, PromptMessage, ToolResultPart, UserPart } from '../../src/models/model.ts';
import { fingerprint, isRecord, parseJson } from '../../src/values/json.ts';
import { textIn } from '../faults/replies.ts';

const originals = new WeakMap<object, object[]>();

export function madeFrom<const Made extends object>(original: object[], made: Made): Made {
  originals.set(made, original);
  return made;
}

/** Messages or parts in the API's own form: as the caller sent them, or from `write` if a fault has made them. */
export function asSent<Made extends object>(made: readonly Made[], write: (one: Made) => object[]): object[] {
  return made.flatMap((one) => originals.get(one) ?? write(one));
}

/** Content is text, or a list of parts of which some have text. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : '';
  return content.map((part) => (isRecord(part) ? textOf(part.text ?? part.refusal) : '')).join('');
}

export function userParts(content: string | object[] | null | undefined): UserPart[] {
  if (!Array.isArray(content)) return [{ type: 'text', text: content ?? '' }];
  return content.map((part) => madeFrom([part], { type: 'text', text: textOf([part]) }));
}

export function toolCall(toolCallId: string, toolName: string, input: unknown): AssistantPart {
  const parsed = typeof input === 'string' ? parseJson(input) : undefined;
  return { type: 'tool-call', toolCallId, toolName, input: parsed ?? input };
}

/** Stands for a part of an earlier reply that is neither text nor a call of a function. */
export function otherPart(): AssistantPart {
  return { type: 'reasoning', text: '' };
}

export function toolResult(toolCallId: string, content: unknown): ToolResultPart {
  const text = textOf(content);
  return { type: 'tool-result', toolCallId, toolName: '', output: { type: 'json', value: parseJson(text) ?? text } };
}

/** A provider's built-in tools have no schema, and are left out. */
export function offeredTools(
  tools: { name?: string | null; description?: string | null; schema?: object | null }[] | undefined,
): ModelRequest['tools'] {
  return tools?.flatMap(({ name, description, schema }) =>
    name && schema ? [{ type: 'function', name, description: description ?? '', inputSchema: schema }] : [],
  );
}

/**
 * A conversation is known by its messages up to the user's first. Their form does not count: between turns, clients
 * turn text into a list of parts, and move the marks for the provider's cache.
 */
export function placeOf(prompt: PromptMessage[]): { opening: string; turn: number } {
  const first = prompt.slice(0, prompt.findIndex(({ role }) => role === 'user') + 1 || 1);
  const essence = (part: { type: string; text?: string }): unknown =>
    part.text || { ...originals.get(part)?.[0], cache_control: undefined };
  return {
    opening: fingerprint(
      first.map(({ role, content }) => [role, Array.isArray(content) ? content.map(essence) : content]),
    ),
    turn: prompt.filter(({ role }) => role === 'assistant').length + 1,
  };
}

export function userTextIn(prompt: PromptMessage[]): string {
  return prompt.flatMap((message) => (message.role === 'user' ? textIn(message.content) : [])).join('\n');
}
