// Takes evidence apart, and says what each part can vouch for. A record's fields are its system's word. The text in it
// may be anybody's.
import type { Evidence } from '../define/context.ts';
import { limits } from '../limits.ts';
import { isRecord } from '../values/json.ts';
import { fieldCalled } from './field-names.ts';

export interface Source extends Pick<Evidence, 'name' | 'input' | 'value' | 'trusted'> {
  /** `message`: what is handed on within the run. Its `input` is what models had said before. */
  kind: Evidence['kind'] | 'message';
}

export interface Part {
  value: string | number;
  /** The field that it stands in. For a whole result, the name of its tool. */
  key: string;
  path: string;
  /** Which targets it vouches for: all that stand in it, only one that is the whole of it, or none. */
  names: 'all' | 'itself' | 'none';
  /** Whether the numbers in it have a source. */
  hasFigures: boolean;
}

/** An address with its recipient fits, and so does a price with its currency. A sentence of orders seldom does. */
const TARGET_WORDS = 12;
const FIGURE_WORDS = 3;

export function isByPerson({ kind }: Source): boolean {
  return kind === 'input' || kind === 'user' || kind === 'reviewer';
}

export function partsOf(source: Source): Part[] {
  const isTrusted = source.trusted === true || isByPerson(source) || source.kind === 'reply';
  const parts: Part[] = [];

  function visit(value: unknown, key: string, path: string, depth: number): void {
    if (depth > limits.jsonDepth) return;
    if (Array.isArray(value)) for (const item of value) visit(item, key, path, depth + 1);
    else if (isRecord(value)) {
      // A block of content, as MCP and the AI SDK wrap a tool's text.
      if (path === '' && value.type === 'text' && typeof value.text === 'string')
        return visit(value.text, key, '', depth);
      for (const [name, item] of Object.entries(value)) {
        const below = path ? `${path}.${name}` : name;
        // Records are often keyed by their ids.
        if (!name.includes(' ')) parts.push({ value: name, key: '', path: below, names: 'itself', hasFigures: false });
        visit(item, name, below, depth + 1);
      }
    } else if (typeof value === 'number') parts.push({ value, key, path, names: 'itself', hasFigures: true });
    else if (typeof value === 'string') {
      // JSON in a note is as much a stranger's as the rest of it.
      const inner = path === '' || !fieldCalled(key).isFreeText ? jsonIn(value) : undefined;
      if (inner) visit(inner, key, path, depth + 1);
      else
        parts.push({
          value,
          key,
          path,
          ...(isTrusted ? { names: 'all', hasFigures: true } : standingOf(value, key, path)),
        });
    }
  }
  // A payload that is bare text may be anybody's words, which its sender has only passed on.
  if (source.kind === 'event') visit(source.value, 'text', 'payload', 0);
  else visit(source.value, source.name ?? '', '', 0);
  return parts;
}

function standingOf(text: string, key: string, path: string): Pick<Part, 'names' | 'hasFigures'> {
  if (fieldCalled(key).isFreeText || /^\W*error\b/i.test(text.slice(0, 100)))
    return { names: 'none', hasFigures: false };
  const words = text.trim().split(/\s+/, TARGET_WORDS + 1).length;
  const isName = words === 1 || (path !== '' && fieldCalled(key).isTarget && words <= TARGET_WORDS);
  // A tool that answers in a sentence has no other way to state a figure.
  return { names: isName ? 'all' : 'itself', hasFigures: path === '' || words <= FIGURE_WORDS };
}

/** An MCP server may send a list as one object after another. */
export function jsonIn(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return JSON.parse(`[${text.replace(/\}\r?\n\{/g, '},{')}]`);
  } catch {
    return undefined;
  }
}

/** A source with its parts, which are found when they are first asked for. */
export interface Reading {
  source: Source;
  parts: () => Part[];
}

export function readingOf(source: Source, pick: (parts: Part[]) => Part[] = (parts) => parts): Reading {
  let parts: Part[] | undefined;
  return { source, parts: () => (parts ??= pick(partsOf(source))) };
}

/** What its call was given, which a result may merely repeat. */
export function argumentsOf({ input = null }: Source): Part[] {
  return partsOf({ kind: 'input', value: input });
}

/** Enough for the mask of a reviewer's view to recognise a piece of a hidden text. */
const SHORTEST_QUOTE = 40;
const QUOTE_REACH = 150;

/** The sentence of a text that holds the characters from `start` to `end`. */
export function sentenceAt(text: string, start: number, end: number): string {
  const before = text.slice(Math.max(0, start - QUOTE_REACH), start);
  const after = text.slice(end, end + QUOTE_REACH);
  const sentence =
    (before.split(/(?<=[.!?])\s|[\n。]/).at(-1) ?? '') + text.slice(start, end) + after.split(/(?<=[.!?])\s|[\n。]/)[0];
  const quote = sentence.length < SHORTEST_QUOTE ? before + text.slice(start, end) + after : sentence;
  return quote.replace(/\s+/g, ' ').trim().toWellFormed();
}
