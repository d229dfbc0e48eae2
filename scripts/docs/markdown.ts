export const code = (text: string): string => `\`${text}\``;

export const codes = (texts: readonly string[]): string => texts.map(code).join(', ');

/** Paragraphs, headings and tables, of which the empty ones are left out. */
export const blocks = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join('\n\n');

export const link = (text: string, heading: string): string =>
  `[${text}](#${heading.toLowerCase().replaceAll(' ', '-')})`;

/** Outside code, Markdown would take `<token>` for HTML. */
export const prose = (text: string): string => text.replace(/`.*?`|[<*]/g, (it) => (it.length > 1 ? it : `\\${it}`));

/** A table with no rows is left out. */
export function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => prose(cell).replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

/** In the order in which the keys first appear. Node 20 has no `Map.groupBy`. */
export function grouped<Item>(items: readonly Item[], keyOf: (item: Item) => string): [string, Item[]][] {
  return [...new Set(items.map(keyOf))].map((key) => [key, items.filter((item) => keyOf(item) === key)]);
}
