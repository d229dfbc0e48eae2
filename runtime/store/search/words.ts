// The words that runs, writes and reviews are found by, and what a search asks of them. Pure.

import { mapFileParts } from '../../../src/files/parts.ts';
import { limits } from '../../../src/limits.ts';
import { fold, wordsOfEntry, wordsOfQuery } from '../../../src/memory/words.ts';
import { splitInput } from '../../../src/record/request.ts';
import type { RunOrigin } from '../../../src/record/run-row.ts';
import { leavesOf } from '../../../src/values/field-path.ts';
import { redact } from '../../../src/values/secrets.ts';
import { clip, firstChars } from '../../../src/values/text.ts';

/** An email address, or in a search the start of one. Its lengths are the most that mail allows. */
const ADDRESS = /[\p{L}\p{N}_][\p{L}\p{N}_.%+'-]{0,63}@(?:[\p{L}\p{N}-]{1,63}(?:\.[\p{L}\p{N}-]{1,63}){0,4})?/gu;
const WHOLE_ADDRESS = /@.+\.\p{L}{2,}$/u;
/** Two parts of an id, such as "a-1001". The look-ahead lets one part stand in two pairs. */
const PAIR = /(?<![a-z\d])(?=([a-z\d]{1,64}[-_/.:][a-z\d]{1,64})(?![a-z\d]))/g;

/** Every value in it, on one line. Readers are not shown secrets, and a search by their first letters would spell them out. */
function textOf(value: unknown): string {
  const named = mapFileParts(value, ({ filename }) => filename);
  return [...leavesOf(redact(named))].map(([leaf]) => leaf).join(' ');
}

function pairsIn(text: string): string[] {
  return Array.from(text.matchAll(PAIR), ([, pair = '']) => pair).filter((pair) => /\d/.test(pair));
}

/** Besides single words it has addresses and ids in one piece, since their parts are in everybody's runs. */
export function wordsOf(...values: unknown[]): string[] {
  const text = fold(values.map((value) => firstChars(textOf(value), limits.searchedChars)).join(' '));
  return [...new Set([...wordsOfEntry(text), ...(text.match(ADDRESS) ?? []), ...pairsIn(text)])];
}

export type Request = Pick<RunOrigin, 'id' | 'subject' | 'actor' | 'input'>;

export function wordsOfRequest({ id, subject, actor, input }: Request): string[] {
  return wordsOf([id, subject, actor.id], input);
}

/** Of a write or a review. */
export interface Titled {
  title: string;
  input: unknown;
}

export function wordsOfTitled({ title, input }: Titled): string[] {
  return wordsOf(title, input);
}

/** What tells a run from the others in a list. */
export function titleOfRun(input: unknown): string {
  return clip(textOf(splitInput(input).text ?? input).replace(/\s+/g, ' '), limits.runTitleChars).trim();
}

/** In the form of a write that has no title of its own. */
export function titleOfCall({ name, input }: { name: string; input: unknown }): string {
  return clip(`${name} ${JSON.stringify(input)}`, limits.runTitleChars);
}

export interface Term {
  word: string;
  /** Otherwise it may be the start of a longer word. */
  isWhole: boolean;
}

/** An address, and whatever ends in a digit, is taken whole: order 1001 is not order 10012. */
export function termsOf(query: string): Term[] {
  const text = fold(query);
  const rest = text.replace(ADDRESS, ' ');
  return [
    ...(text.match(ADDRESS) ?? []).map((word) => ({ word, isWhole: WHOLE_ADDRESS.test(word) })),
    ...[...wordsOfQuery(rest), ...pairsIn(rest)].map((word) => ({ word, isWhole: /\d$/.test(word) })),
  ];
}

// An address may hold an apostrophe. No word holds a backslash.
const quoted = (word: string): string => `'${word.replaceAll("'", "''")}'`;

export function asTsvector(words: string[]): string {
  return words.map(quoted).join(' ');
}

export function asTsquery(query: string | undefined): string | undefined {
  if (query === undefined) return undefined;
  return termsOf(query)
    .map(({ word, isWhole }) => quoted(word) + (isWhole ? '' : ':*'))
    .join(' & ');
}

/** What Postgres says of `asTsvector` and `asTsquery`. */
export function holdsAll(words: string[], terms: Term[]): boolean {
  const isHeld = ({ word, isWhole }: Term): boolean =>
    words.some((held) => (isWhole ? held === word : held.startsWith(word)));
  return terms.length > 0 && terms.every(isHeld);
}

/** A review is also found by any part of its title, unless the search names something that is taken whole. */
export function partOfTitle(query: string | undefined): string | undefined {
  return query === undefined || termsOf(query).some(({ isWhole }) => isWhole) ? undefined : query.toLowerCase();
}
