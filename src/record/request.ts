// A run's input has no fixed shape. The console reads this too, so it imports nothing.

/** Its longest sentence is taken for the customer's words. */
export function splitInput(input: unknown): { text?: string; rest?: unknown } {
  if (typeof input === 'string') return { text: input };
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return { rest: input ?? undefined };
  const sentences = Object.entries(input).filter((field): field is [string, string] => {
    return typeof field[1] === 'string' && /\S\s+\S|[^\0-\u2E7F]/u.test(field[1]);
  });
  const [name, text] = sentences.sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  const rest = Object.entries(input).filter(([key]) => key !== name);
  return { text, rest: rest.length > 0 ? Object.fromEntries(rest) : undefined };
}
