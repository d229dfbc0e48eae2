// Shortens JSON so that what an agent acts on survives, and every gap says how much is missing.
import type { Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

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
