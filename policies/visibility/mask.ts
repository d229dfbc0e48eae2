// Models, guards and people copy values out of records. What filtering hid must not come back in their words.

import { idOfReference, mapFileParts } from '../../src/files/parts.ts';
import { limits } from '../../src/limits.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { firstChars } from '../../src/values/text.ts';

export const HIDDEN = '[hidden]';
/** Shorter values, such as "1" or "yes", would be masked in every sentence. */
const SHORTEST = 4;
/** Of a longer value, any fragment of this length is masked, so that half an account number is too. */
const FRAGMENT = 12;
/** A card number is the same number in groups of four. */
const GAPS = /[\s-]+/g;

export class Mask {
  readonly #hidden: Set<string>;
  readonly #short: Set<string>;
  readonly #fragments = new Set<string>();
  readonly #hidesAll: boolean;
  /** Longest first. */
  #shortLengths: number[] = [];

  /** Hides the values that filtering took out of the first of each pair, and that none of the second ones shows. */
  constructor(pairs: [whole: unknown, visible: unknown][]) {
    const shown = textsIn(pairs.map(([, visible]) => visible));
    const whole = [...textsIn(pairs.map(([record]) => record))];
    const hidden = whole.filter((text) => text.length >= SHORTEST && !shown.has(text));
    this.#hidden = new Set(hidden);
    this.#short = new Set(hidden.filter((text) => withoutGaps(text).length < FRAGMENT));
    const chars = hidden.reduce((sum, text) => sum + text.length, 0);
    this.#hidesAll = this.#short.size > limits.maskedValues || chars > limits.maskedChars;
    if (this.#hidesAll || hidden.length === 0) return;
    this.#shortLengths = [...new Set([...this.#short].map(({ length }) => length))].sort((a, b) => b - a);
    // A model's arguments are kept as it wrote them, so a value may stand in them as JSON.
    const spellings = hidden.flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]);
    for (const text of spellings) for (const fragment of fragmentsOf(text)) this.#fragments.add(fragment);
    for (const text of shown) for (const fragment of fragmentsOf(text)) this.#fragments.delete(fragment);
  }

  holdsPart(quote: string): boolean {
    const part = withoutGaps(folded(quote));
    return [...this.#hidden].some((text) => withoutGaps(text).includes(part));
  }

  over<T>(value: T): T {
    if (this.#hidden.size === 0 || value == null) return value;
    if (this.#hidesAll) return HIDDEN as T;
    if (typeof value === 'number') return (this.#hidden.has(String(value)) ? HIDDEN : value) as T;
    if (typeof value === 'string') return this.#overShort(this.#overFragments(value)).toWellFormed() as T;
    if (typeof value !== 'object') return value;
    if (Array.isArray(value)) return value.map((item) => this.over(item)) as T;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.over(item)])) as T;
  }

  /** Masks a text that is still being written. Returns only the start, which later characters cannot change. */
  overStart(text: string): string {
    if (this.#hidden.size === 0) return text;
    if (this.#hidesAll) return '';
    // Two fragments' length is held back. The end may be the start of a hidden fragment, and just before it may stand
    // a short value that becomes a whole word only once that fragment is masked.
    let cut = text.length;
    for (let held = 0; cut > 0 && held < 2 * FRAGMENT; cut--) held += withoutGaps(text.charAt(cut - 1)).length;
    // A value that lies across the cut is masked only in the whole, so the two part where it begins.
    const [start, whole] = [this.over(firstChars(text, cut)), this.over(text)];
    let shared = 0;
    while (shared < start.length && start[shared] === whole[shared]) shared++;
    return firstChars(start, shared);
  }

  #overFragments(text: string): string {
    if (this.#fragments.size === 0) return text;
    const bare = withoutGaps(folded(text));
    let places: number[] | undefined;
    let masked = '';
    let end = 0;
    for (let at = 0; at + FRAGMENT <= bare.length; at++) {
      if (!this.#fragments.has(bare.slice(at, at + FRAGMENT))) continue;
      places ??= Array.from(text.matchAll(/[^\s-]/g), ({ index }) => index);
      const start = places[at] as number;
      if (start > end || end === 0) masked += text.slice(end, start) + HIDDEN;
      end = (places[at + FRAGMENT - 1] as number) + 1;
    }
    return masked + text.slice(end);
  }

  #overShort(text: string): string {
    const lower = folded(text);
    let masked = '';
    let end = 0;
    for (let at = 0; this.#short.size > 0 && at < text.length; at++) {
      if (at < end || isInWord(text, at)) continue;
      const length = this.#shortLengths.find(
        (chars) => this.#short.has(lower.slice(at, at + chars)) && !isInWord(text, at + chars),
      );
      if (length === undefined) continue;
      masked += text.slice(end, at) + HIDDEN;
      end = at + length;
    }
    return masked + text.slice(end);
  }
}

/** Between two digits or two letters: a hidden "paid" is not in "unpaid". The "n" of JSON's "\n" is no letter. */
function isInWord(text: string, at: number): boolean {
  return at > 0 && text[at - 2] !== '\\' && /^(?:\d\d|[a-z][a-z])$/i.test(text.slice(at - 1, at + 1));
}

/** In lower case, with every character in its place. "İ" would become two. */
function folded(text: string): string {
  return text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');
}

function withoutGaps(text: string): string {
  return text.replace(GAPS, '');
}

function textsIn(values: unknown[]): Set<string> {
  // All files have much of their part in common, and hiding one must not break the others.
  const named = mapFileParts(values, ({ type: _type, mediaType: _mediaType, ...rest }) => rest);
  const leaves = [...leavesOf(named)].flatMap(([leaf]) => (typeof leaf === 'boolean' ? [] : [String(leaf)]));
  return new Set(leaves.map((leaf) => idOfReference(leaf) ?? folded(leaf)));
}

function* fragmentsOf(text: string): Generator<string> {
  const bare = withoutGaps(text);
  for (let at = 0; at + FRAGMENT <= bare.length; at++) yield bare.slice(at, at + FRAGMENT);
}
