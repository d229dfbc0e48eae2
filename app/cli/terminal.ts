import { formatDuration } from '../../src/time/duration.ts';
import { asText } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

// Control characters move the cursor or retitle the window, and direction marks reorder what a reviewer reads.
const UNSAFE = /[\p{Cc}\u061C\u200E\u200F\u2028-\u202E\u2066-\u2069]/gu;

function escape(character: string): string {
  return character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

let writeLine = (line: string): void => console.log(line);

/** From here on, only `print` reaches standard output. What a user's config or tool prints goes to standard error. */
export function reserveStdout(): void {
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  writeLine = (line) => write(`${line}\n`);
  // The CLI ends on an empty write, which has to wait for the result to drain.
  stdout.write = ((...args: Parameters<typeof write>) =>
    args[0] === '' ? write(...args) : stderr.write(...args)) as typeof write;
}

/**
 * Each string is exactly one line, whatever a user, model or tool has put in it.
 * Give a list as it is: to spread a long one overflows the stack.
 */
export function print(...lines: (string | readonly string[])[]): void {
  for (const line of lines.flat()) writeLine(line.replace(UNSAFE, escape).trimEnd());
}

/** A piece of running text. Its later lines are indented, so that none can pass for the command's own. */
export function printPiece(text: string): void {
  process.stdout.write(text.replace(UNSAFE, (character) => (character === '\n' ? '\n  ' : escape(character))));
}

export function printError(...lines: string[]): void {
  for (const line of lines) console.error(line.replace(UNSAFE, escape));
}

/** A file's content. It is left as it is, unless a terminal is to show it. */
export function printFile(text: string): void {
  if (process.stdout.isTTY) print(text.split(/\r?\n/).slice(0, -1));
  else process.stdout.write(text);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2).split('\n'));
}

/** Prints a command's result: as JSON under --json, and otherwise as text. */
export function show<T>({ json }: { json?: boolean }, value: T, asText: (value: T) => void): void {
  if (json) printJson(value);
  else asText(value);
}

export function printTable(header: string[], rows: string[][]): void {
  const table = [header, ...rows];
  const widths = header.map((_, column) => table.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  print(table.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ')));
}

/** Leaves out the fields that have no value. */
export function printFields(fields: [label: string, value: unknown][]): void {
  const given = fields.filter(([, value]) => value !== undefined && value !== '');
  const width = Math.max(...given.map(([label]) => label.length));
  print(given.map(([label, value]) => `${label.padEnd(width)}  ${asText(value)}`));
}

export function brief(value: unknown, maxChars = 160): string {
  return clip(asText(value), maxChars);
}

/** "in 3.9h" or "2m ago". */
export function relativeTime(time: string | undefined): string {
  if (!time) return '';
  const ms = Date.parse(time) - Date.now();
  return ms > 0 ? `in ${formatDuration(ms)}` : `${formatDuration(-ms)} ago`;
}
