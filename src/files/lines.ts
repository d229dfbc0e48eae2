import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { BelayError, describeError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { encodingOf } from './text-file.ts';

export function invalidLine(file: string, line: number, cause: string, fix?: string): BelayError {
  return new BelayError('invalid_file', `${file}:${line}: ${cause}`, { fix });
}

/** False for a blank line or a comment. */
export function hasData(line: string): boolean {
  return !/^\s*(#|\/\/|$)/.test(line);
}

/** The fix for a line that is no JSON because its value goes on in the next one. */
export function fixIfSpread(line: string, item: string): string | undefined {
  if (!/[,[{]$/.test(line)) return undefined;
  return `Put each ${item} on one line, with no comma after it: jq -c '.[]' does so for a list.`;
}

/** `item` is what each line holds, for the message. */
export function parseLine(file: string, number: number, text: string, item: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const fix = fixIfSpread(text, item) ?? `Write one ${item} on each line, as JSON. Text needs double quotes.`;
    throw invalidLine(file, number, `It is not JSON: ${describeError(error)}.`, fix);
  }
}

/** Streams the lines of a file that hold data, numbered from 1. */
export async function* readLines(file: string): AsyncGenerator<{ number: number; text: string }> {
  let number = 0;
  const refuse = (cause: string, fix?: string): BelayError => invalidLine(file, number, cause, fix);
  for await (const bytes of splitLines(file)) {
    if (++number > limits.logLines) throw refuse(`A log may have ${limits.logLines} lines.`, 'Split the file.');
    if (bytes.length > limits.logLineBytes)
      throw refuse(`It is over the limit of ${limits.logLineBytes} bytes for a line.`);
    if (!isUtf8(bytes) || bytes.includes(0)) throw refuse('It is not UTF-8 text.', 'Save it as UTF-8, uncompressed.');
    // trim() also drops byte-order marks, which files that were joined have in the middle.
    const text = bytes.toString().trim();
    if (hasData(text)) yield { number, text };
  }
}

/** Stops at a line that is over the limit, where node:readline would go on buffering. Latin-1 keeps each byte as it is. */
async function* splitLines(file: string): AsyncGenerator<Buffer> {
  let [open, afterReturn] = ['', false];
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const bytes of createReadStream(file) as AsyncIterable<Buffer>) {
      decoder ??= new TextDecoder(encodingOf(bytes));
      const utf8 = decoder.encoding === 'utf-8' ? bytes : Buffer.from(decoder.decode(bytes, { stream: true }));
      const chunk = utf8.toString('latin1');
      const [first, ...rest] = chunk.slice(afterReturn && chunk.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
      const lines = [open + first, ...rest];
      [open, afterReturn] = [lines.pop() ?? '', chunk.endsWith('\r')];
      for (const line of lines) yield Buffer.from(line, 'latin1');
      if (open.length > limits.logLineBytes) break;
    }
  } catch (error) {
    const fix = 'Name a file of JSON Lines.';
    throw new BelayError('invalid_file', `${file} cannot be read: ${describeError(error)}.`, { fix });
  }
  if (open !== '') yield Buffer.from(open, 'latin1');
}
