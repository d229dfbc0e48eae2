import { readLines } from '../../src/files/lines.ts';
import { limits } from '../../src/limits.ts';
import { isRecord } from '../../src/values/json.ts';

interface Line {
  number: number;
  text: string;
}

/** The lines of a log. One conversation that was saved as indented JSON counts as one line. */
export async function* conversationsIn(file: string): AsyncGenerator<Line> {
  let first: Line | undefined;
  let whole = '';
  for await (const line of readLines(file)) {
    first ??= line;
    if (first.text === '[' || first.text === '{') whole += `${line.text}\n`;
    else yield line;
    if (whole.length > limits.logLineBytes) break;
  }
  // Otherwise the first line is refused, with the way to make JSON Lines of the file.
  if (first && whole) yield isOneConversation(whole) ? { ...first, text: whole } : first;
}

function isOneConversation(text: string): boolean {
  try {
    const value: unknown = JSON.parse(text);
    return !Array.isArray(value) || value.every((item) => isRecord(item) && ('role' in item || 'type' in item));
  } catch {
    return false;
  }
}
