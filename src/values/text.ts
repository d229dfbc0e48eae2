import { closest, distance } from 'fastest-levenshtein';

/** Replaces NUL and lone surrogates with U+FFFD. Postgres cannot store them, and providers refuse them. */
export function cleanText(text: string): string {
  return text.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** At most `maxChars` characters and an ellipsis, never ending in half a surrogate pair. */
export function clip(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `${firstChars(text, maxChars)}…`;
}

/** One fewer if the last would be half a surrogate pair. */
export function firstChars(text: string, chars: number): string {
  return text.slice(0, chars).replace(/[\uD800-\uDBFF]$/, '');
}

/** A sentence that offers the nearest name, or else all of them. */
export function suggest(name: string, choices: readonly string[]): string {
  if (choices.length === 0) return 'There is none to choose from.';
  const typed = name.slice(0, 100).toLowerCase();
  const folded = choices.map((choice) => choice.toLowerCase());
  const nearest = choices[folded.indexOf(closest(typed, folded))] as string;
  const isClose = distance(typed, nearest.toLowerCase()) <= Math.max(2, nearest.length / 4);
  return isClose ? `Did you mean "${nearest}"?` : `Use one of: ${choices.join(', ')}.`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** As one word of a command that is printed for a shell. */
export function shellWord(text: string): string {
  return /^[\w./][\w./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
