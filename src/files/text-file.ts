import { readFile } from 'node:fs/promises';

/** UTF-8 or, by its byte-order mark, UTF-16, which is what Windows PowerShell writes. */
export function encodingOf(start: Buffer): string {
  return { fffe: 'utf-16le', feff: 'utf-16be' }[start.subarray(0, 2).toString('hex')] ?? 'utf-8';
}

/** Throws on bytes that are no text. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await readFile(path);
  let text: string;
  try {
    text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error('it is not UTF-8 text. Save it as UTF-8');
  }
  // Windows PowerShell's ">>" adds such lines to a UTF-8 file, and they are valid UTF-8 too.
  if (text.includes('\0')) throw new Error('it is binary, or holds UTF-16 with no byte-order mark. Save it as UTF-8');
  return text.replace(/\r\n?/g, '\n');
}
