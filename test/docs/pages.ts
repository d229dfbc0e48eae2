// The project's Markdown pages, and the blocks of code in them.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageFile } from '../../src/files/package.ts';

export const read = (path: string) => readFileSync(packageFile(path), 'utf8');

export const pagesIn = (folder: string) =>
  readdirSync(packageFile(folder), { recursive: true, encoding: 'utf8' }).flatMap((name) =>
    name.endsWith('.md') ? [join(folder, name)] : [],
  );

export const manual = ['README.md', ...pagesIn('docs'), ...pagesIn('examples')];

/** A block whose first line is a comment that starts with a file's name is that file. */
export function blocksOf(page: string, text = read(page)) {
  return Array.from(text.matchAll(/^( *)```(\w+)\n(.*?)^\1```/gms), ({ 1: indent, 2: language, 3: body, index }) => {
    const code = body.replaceAll(new RegExp(`^${indent}`, 'gm'), '');
    const file = /^(?:\/\/|#) ([\w./-]+\.(?:tsx?|yaml))\b/.exec(code)?.[1];
    return { page, line: text.slice(0, index).split('\n').length + 1, language, code, file };
  });
}
