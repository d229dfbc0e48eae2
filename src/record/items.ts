// An item of an `each` is shown the run's input without the other items. This finds where they stand in it.
import { leavesOf } from '../values/field-path.ts';
import { fingerprint, isRecord, type Json } from '../values/json.ts';
import type { Entry, ItemPlace } from './entries.ts';

/** For each item, its place in every list of the input that the items have been made from. */
export function placesOfItems(input: Json, items: Json[]): ItemPlace[][] {
  const known = { prints: items.map((item) => fingerprint(item)), marks: marksOf(items) };
  const sources = [...listsIn(input)].flatMap(({ path, list }) => {
    const indexes = indexesIn(list, known);
    return indexes ? [{ path, indexes, length: list.length }] : [];
  });
  return items.map((_, item) =>
    sources.map(({ path, indexes, length }) => ({ path, index: indexes[item] ?? 0, length })),
  );
}

/** Undefined unless the items are this list, have been mapped from it one by one, or are some of its records. */
function indexesIn(list: Json[], { prints, marks }: { prints: string[]; marks: Set<unknown>[] }): number[] | undefined {
  if (list.length < prints.length) return undefined;
  const own = list.map((element) => fingerprint(element));
  const isMadeOf = (element: Json, item: number): boolean =>
    own[item] === prints[item] || textsOf(element).some((text) => marks[item]?.has(text));
  if (list.length === prints.length && list.every(isMadeOf)) return list.map((_, index) => index);
  // Plain values may stand in a list that has another purpose, such as the countries that are allowed.
  if (!list.every((element) => isRecord(element))) return undefined;
  const byPrint = new Map(own.map((print, index) => [print, index]));
  const indexes = prints.flatMap((print) => byPrint.get(print) ?? []);
  return indexes.length === prints.length ? indexes : undefined;
}

/** The texts of each item that no other has, such as its id. */
function marksOf(items: Json[]): Set<unknown>[] {
  const texts = items.map((item) => [...new Set(textsOf(item))]);
  const counts = new Map<string, number>();
  for (const text of texts.flat()) counts.set(text, (counts.get(text) ?? 0) + 1);
  return texts.map((own) => new Set(own.filter((text) => counts.get(text) === 1)));
}

function textsOf(value: Json): string[] {
  return [...leavesOf(value)].flatMap(([leaf]) => (typeof leaf === 'string' ? leaf : []));
}

function* listsIn(value: Json, path: string[] = []): Generator<{ path: string[]; list: Json[] }> {
  if (Array.isArray(value)) yield { path, list: value };
  else if (isRecord(value)) for (const [key, inner] of Object.entries(value)) yield* listsIn(inner, [...path, key]);
}

/** Empty unless these entries hold the opening of an item, or of an agent that one has called. */
export function itemPlacesIn(entries: readonly Entry[]): ItemPlace[] {
  const opening = entries.find((entry) => entry.kind === 'message' && entry.data['~item']);
  return (opening as Entry<'message'> | undefined)?.data['~item'] ?? [];
}

/** The input with only the item in each of its places. What is left is shared with `input`. */
export function withoutOtherItems(input: Json, places: ItemPlace[]): Json {
  return places.reduce(cut, input);
}

function cut(value: Json, { path: [key, ...path], index, length }: ItemPlace): Json {
  // As its caller wrote it, an input may have another shape than its schema has given it.
  if (key === undefined) return Array.isArray(value) && value.length === length ? value.slice(index, index + 1) : value;
  if (!isRecord(value) || !Object.hasOwn(value, key)) return value;
  return { ...value, [key]: cut(value[key] as Json, { path, index, length }) };
}
