import { afterEach, expect, test, vi } from 'vitest';
import { printJson, printTable } from '../../../app/cli/terminal.ts';

afterEach(() => vi.restoreAllMocks());

function printedBy(printing) {
  const lines = [];
  vi.spyOn(console, 'log').mockImplementation((line) => lines.push(line));
  printing();
  return lines;
}

// More than a function takes as arguments. The report of a search of 900 runs is as long.
const rows = Array.from({ length: 150_000 }, (_, at) => `row ${at}`);

test('JSON of any length is printed whole', () => {
  expect(printedBy(() => printJson(rows)).join('\n')).toBe(JSON.stringify(rows, null, 2));
});

test('a table of any length is printed whole', () => {
  const cells = rows.map((row) => [row, 'open']);
  const lines = printedBy(() => printTable(['ID', 'STATUS'], cells));
  expect([lines.length, lines[1], lines.at(-1)]).toEqual([150_001, 'row 0       open', 'row 149999  open']);
});
