// In every API a reply is a list of blocks. Faults see those that are text or a call of a function. This lays what a
// fault has made of them over the list, so that reasoning, built-in tools, citations and ids stay where they were.
import { randomUUID } from 'node:crypto';
import { asText } from '../../src/values/json.ts';
import type { Part } from '../faults/replies.ts';
import type { Reply } from './api.ts';

export interface Block {
  /** What faults see of it, if anything. */
  part?: Part;
}

export type Change =
  /** `isSameStart`: the text was cut short or added to, so what was said of it, such as a citation, may still hold. */
  { type: 'text'; text: string; isSameStart: boolean } | { type: 'tool-call'; id: string; name: string; input: string };

/** A block that is kept, one that is changed, or a new one. */
export type Merged<B> = { block: B; change?: undefined } | { block?: B; change: Change };

export function partsIn(blocks: readonly Block[]): Part[] {
  return blocks.flatMap(({ part }) => part ?? []);
}

export function merge<B extends Block>(blocks: readonly B[], parts: readonly Part[], callPrefix: string): Merged<B>[] {
  const removed = new Set(blocks.filter(({ part }) => part));
  const merged = splitText(parts, partsIn(blocks)).flatMap((part): Merged<B>[] => {
    const block = originOf(part, [...removed]);
    if (block) removed.delete(block);
    if (block?.part && isSame(block.part, part)) return [{ block }];
    const { type, text = '', toolName: name = '', input } = part;
    if (type === 'text') return [{ block, change: { type, text, isSameStart: haveSameStart(part, block?.part) } }];
    // A call from an earlier turn gets an id of its own, since providers refuse a conversation that has one twice.
    const id = block?.part?.toolCallId ?? newId(callPrefix);
    return type === 'tool-call' ? [{ block, change: { type, id, name, input: asText(input) } }] : [];
  });
  const inPlace = blocks.flatMap((block) => (removed.has(block) ? [] : block.part ? merged.splice(0, 1) : [{ block }]));
  return [...inPlace, ...merged];
}

/**
 * A fault gives whatever it changes the usual finish reason. But a reply that has only been edited still ends as it did:
 * a refusal that is cut short is still a refusal.
 */
export function finishReasonOf(changed: Reply, before: Reply | undefined): string {
  const { finishReason = 'stop' } = changed;
  if (!before?.finishReason || !['stop', 'tool-calls'].includes(finishReason)) return finishReason;
  const blocks = before.content.map((part) => ({ part }));
  const merged = merge(blocks, changed.content, '');
  const isEdited =
    merged.some(({ change }) => change) &&
    merged.every(({ block, change }) => block && (change?.type !== 'text' || change.isSameStart)) &&
    blocks.every((block) => block.part.type === 'text' || merged.some((one) => one.block === block));
  return isEdited ? before.finishReason : finishReason;
}

/** Faults join a reply's text into one part. The blocks with which it still begins are parted from it again. */
function splitText(parts: readonly Part[], before: Part[]): readonly Part[] {
  const [joined, ...others] = parts.filter(({ type }) => type === 'text');
  if (!joined || others.length > 0) return parts;
  const kept: Part[] = [];
  let rest = joined.text ?? '';
  for (const part of before.filter(({ type }) => type === 'text').slice(0, -1)) {
    if (!part.text || rest === part.text || !rest.startsWith(part.text)) break;
    kept.push(part);
    rest = rest.slice(part.text.length);
  }
  return parts.flatMap((part) => (part === joined ? [...kept, { type: 'text', text: rest }] : [part]));
}

function originOf<B extends Block>(part: Part, blocks: B[]): B | undefined {
  const alike = blocks.filter((block) => block.part?.type === part.type);
  if (part.type !== 'text') return alike.find((block) => block.part?.toolCallId === part.toolCallId);
  return alike.find((block) => haveSameStart(part, block.part)) ?? alike.at(-1);
}

function isSame(one: Part, other: Part): boolean {
  return one.text === other.text && one.toolName === other.toolName && asText(one.input) === asText(other.input);
}

function haveSameStart({ text }: Part, other: Part | undefined): boolean {
  return Boolean(text && other?.text && (text.startsWith(other.text) || other.text.startsWith(text)));
}

export function newId(prefix: string): string {
  return prefix + randomUUID().replaceAll('-', '');
}
