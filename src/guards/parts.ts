// Takes evidence apart, and says what each part can vouch for. A record's fields are its system's word. The text in it
// may be anybody's.
import type { Evidence } from '../define/context.ts';
import { limits } from '../limits.ts';
import { isRecord } from '../values/json.ts';
import { currencyOf } from './currencies.ts';
import { fieldCalled, wordsOf } from './field-names.ts';
import { isName, itemsOf } from './prose.ts';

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
  /** It also vouches for the ids of such things, as a receipt does for that of the ticket that it has made. */
  idsOf?: string[];
  /** Whether the numbers in it have a source. */
  hasFigures: boolean;
  /** What a `currency` beside it, or above it, says. */
  currency?: readonly string[];
}

/** A price with its currency fits. */
const FIGURE_WORDS = 3;
const RECEIPT = /^(?:[^\s"“]{1,100} ){0,11}[^\s"“]{1,200}$/;

export function isByPerson({ kind }: Source): boolean {
  return kind === 'input' || kind === 'user' || kind === 'reviewer';
}

interface Place extends Pick<Part, 'key' | 'path' | 'currency'> {
  depth: number;
  /** It lies inside free text, so its writer chose its fields too. */
  isInText?: boolean;
  isItem?: boolean;
}

export function partsOf(source: Source): Part[] {
  const isTrusted = source.trusted === true || isByPerson(source) || source.kind === 'reply';
  const parts: Part[] = [];

  function visit(value: unknown, place: Place): void {
    const { key, path, currency, depth, isInText } = place;
    if (depth > limits.jsonDepth) return;
    if (Array.isArray(value)) for (const item of value) visit(item, { ...place, depth: depth + 1, isItem: true });
    else if (isRecord(value)) visitFields(value, place);
    else if (typeof value === 'number') {
      parts.push({ value, key, path, currency, names: isInText ? 'none' : 'itself', hasFigures: !isInText });
    } else if (typeof value === 'string') {
      // JSON in a note is as much a stranger's as the rest of it.
      const inner = path === '' || !(isInText || fieldCalled(key).isFreeText) ? jsonIn(value) : undefined;
      if (inner) visit(inner, { ...place, depth: depth + 1 });
      else if (isTrusted) parts.push({ value, key, path, currency, names: 'all', hasFigures: true });
      else for (const part of partsOfText(value, place, source)) parts.push(part);
    }
  }

  function visitFields(record: Record<string, unknown>, place: Place): void {
    const { key, path, depth } = place;
    // A block of content, as MCP and the AI SDK wrap a tool's text.
    if (path === '' && record.type === 'text' && typeof record.text === 'string') return visit(record.text, place);
    const { isFreeText, isWrapper } = fieldCalled(path === '' ? '' : key);
    // A comment with an id is a record that the system keeps, and its author is a field like any other.
    const isInText = !isTrusted && (place.isInText || (isFreeText && !isWrapper && !hasOwnId(record, key)));
    const currency = currencyOf(record) ?? place.currency;
    for (const [name, item] of Object.entries(record)) {
      const below = path ? `${path}.${name}` : name;
      // Records are often keyed by their ids.
      if (!name.includes(' '))
        parts.push({ value: name, key: '', path: below, names: isInText ? 'none' : 'itself', hasFigures: false });
      const holdsText = !isTrusted && isFreeText && typeof item === 'string' && fieldCalled(name).isHolder;
      const value = name === 'body' && !isInText ? (jsonBodyOf(record) ?? item) : item;
      visit(value, { key: name, path: below, currency, depth: depth + 1, isInText: isInText || holdsText });
    }
  }
  // A payload that is bare text may be anybody's words, which its sender has only passed on.
  if (source.kind === 'event') visit(source.value, { key: 'body', path: 'payload', depth: 0 });
  else visit(source.value, { key: source.name ?? '', path: '', depth: 0 });
  return parts;
}

function hasOwnId(record: Record<string, unknown>, key: string): boolean {
  return Object.keys(record).some((name) => /id$/i.test(name) && isIdOf(name, wordsOf(key)));
}

/** Whether a field such as `id` or `ticketId` holds the id of one of these things. */
export function isIdOf(field: string, things: readonly string[]): boolean {
  const [thing] = wordsOf(field)
    .filter((word) => !/^(?:ids?|uuid|key|number|no|ref)$/.test(word))
    .reverse();
  return thing === undefined || things.some((word) => [thing, `${thing}s`, thing.replace(/y$/, 'ies')].includes(word));
}

/** Of an HTTP response that went well. The body of a letter has no status beside it. */
function jsonBodyOf({ status, statusCode = status, body }: Record<string, unknown>): unknown {
  return /^2\d\d$/.test(String(statusCode)) && typeof body === 'string' ? jsonIn(body) : undefined;
}

function partsOfText(value: string, { key, path, currency, isInText, isItem }: Place, source: Source): Part[] {
  const text = value.trim();
  const part: Part = { value, key, path, currency, names: 'none', hasFigures: false };
  if (isInText || /^\W*error\b/i.test(text.slice(0, 100))) return [part];
  if (source.kind === 'action' && /^(?:|message|result)$/.test(path) && RECEIPT.test(text)) {
    part.idsOf = [...wordsOf(source.name ?? ''), ...wordsOf(text.split(' ', 3).join(' '))].filter(
      (word) => !/^(?:to|from)$/.test(word),
    );
  }
  if (fieldCalled(key).isFreeText) {
    // `messages: ['m_1']` lists the ids of messages. It is no reason to pay m_1.
    return [isItem && !/\s/.test(text) ? { ...part, idsOf: wordsOf(key) } : part];
  }
  const names = isName(text, path !== '' && fieldCalled(key).isTarget) ? 'all' : 'itself';
  // A tool that answers in a sentence has no other way to state a figure.
  const hasFigures = path === '' || text.split(/\s+/, FIGURE_WORDS + 1).length <= FIGURE_WORDS;
  const items = names === 'all' ? [] : itemsOf(text).map((item): Part => ({ ...part, value: item, names: 'itself' }));
  return [...items, { ...part, names, hasFigures }];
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
