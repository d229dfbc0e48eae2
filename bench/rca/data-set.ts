// Reads a folder in the layout that docs/benchmarks/alerts.md describes.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BelayError } from 'belay-agents';
import { z } from 'zod';
import type { Measure } from '../../examples/alerts/analysis/anomaly.ts';
import type { Edge } from '../../examples/alerts/analysis/graph.ts';
import { Service } from '../../examples/alerts/messages.ts';
import { messageOf } from '../../examples/alerts/text.ts';

/** By measure and component, a value for each time. NaN is a missing one. */
export interface Table {
  times: number[];
  columns: Partial<Record<Measure, Map<string, number[]>>>;
}

export interface Case {
  id: string;
  service: string;
  /** `latency` or `availability`. */
  metric: string;
  /** In Unix seconds. */
  alertAt: number;
  table: Table;
}

export interface DataSet {
  edges: Edge[];
  normal: Table;
  cases: Case[];
}

const CaseLine = z.object({
  id: z.string().regex(/^[\w][\w.-]{0,99}$/),
  target: z.object({ node: Service, metric: z.string(), timestamp: z.number().min(0).max(1e11) }),
});
const AnswerLine = z.object({ id: z.string(), root_cause: z.string() });

export function readDataSet(dir: string): DataSet {
  const cases = read(join(dir, 'cases.jsonl'), (text) => linesOf(text, CaseLine)).map(({ id, target }) => ({
    ...{ id, service: target.node, metric: target.metric, alertAt: target.timestamp },
    table: read(join(dir, 'cases', `${id}.csv`), tableOf),
  }));
  return { cases, edges: read(join(dir, 'graph.csv'), edgesOf), normal: read(join(dir, 'normal.csv'), tableOf) };
}

/** For scoring alone. Undefined if the file is not there. */
export function readAnswers(dir: string): Map<string, string> | undefined {
  const path = join(dir, 'answers.jsonl');
  if (!existsSync(path)) return undefined;
  return new Map(read(path, (text) => linesOf(text, AnswerLine)).map((answer) => [answer.id, answer.root_cause]));
}

function read<T>(path: string, parse: (text: string) => T): T {
  try {
    return parse(readFileSync(path, 'utf8').replace(/^\ufeff/, ''));
  } catch (error) {
    const fix = 'docs/benchmarks/alerts.md describes the files.';
    throw new BelayError('invalid_usage', `${path} cannot be used: ${messageOf(error)}`, { fix });
  }
}

function linesOf<Line>(text: string, schema: z.ZodType<Line>): Line[] {
  return text.split('\n').flatMap((line, index) => {
    try {
      return line.trim() === '' ? [] : [schema.parse(JSON.parse(line))];
    } catch (error) {
      throw new Error(`line ${index + 1}: ${error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)}`);
    }
  });
}

function rowsOf(text: string): string[][] {
  const cellsOf = (line: string): string[] =>
    [...`,${line}`.matchAll(/,(?:"((?:[^"]|"")*)"|([^,]*))/g)].map(
      ([, quoted, bare = '']) => quoted?.replaceAll('""', '"') ?? bare,
    );
  const rows = text.split(/\r?\n/).flatMap((line) => (line.trim() === '' ? [] : [cellsOf(line)]));
  const ragged = rows.findIndex((row) => row.length !== rows[0]?.length);
  if (ragged >= 0) throw new Error(`row ${ragged + 1} has ${rows[ragged]?.length} cells, and not ${rows[0]?.length}.`);
  return rows;
}

function numberOf(cell = ''): number {
  const value = cell.trim() === '' ? Number.NaN : Number(cell);
  if (Number.isNaN(value) && !/^\s*(nan)?\s*$/i.test(cell)) throw new Error(`"${cell.slice(0, 40)}" is no number.`);
  return value;
}

function edgesOf(text: string): Edge[] {
  const [callees = [], ...rows] = rowsOf(text);
  return rows.flatMap(([caller = '', ...cells]) =>
    cells.flatMap((cell, index): Edge[] => (numberOf(cell) > 0 ? [[caller, callees[index + 1] ?? '']] : [])),
  );
}

function tableOf(text: string): Table {
  const [components = [], metrics = [], statistics = [], , ...unsorted] = rowsOf(text);
  const rows = unsorted.toSorted(([a], [b]) => numberOf(a) - numberOf(b));
  const times = rows.map(([time]) => numberOf(time));
  if (times.length === 0) throw new Error('it has no samples under its four header rows.');
  if (!times.every((time) => time >= 0 && time <= 1e11)) throw new Error('each row must start with a Unix time.');
  const periodSeconds = (times[1] ?? 0) - (times[0] ?? 0);
  const readers: Record<string, [Measure, (value: number) => number]> = {
    'latency/Average': ['latency', (seconds) => seconds],
    'availability/Average': ['errors', (percentage) => 1 - percentage / 100],
    'requests/Sum': ['traffic', (count) => count / Math.max(1, periodSeconds)],
  };
  const columns: Table['columns'] = {};
  for (const [index, component] of components.entries()) {
    const [measure, convert] = readers[`${metrics[index]}/${statistics[index]}`] ?? [];
    if (!measure || !convert) continue;
    const values = rows.map((row) => convert(numberOf(row[index])));
    columns[measure] = (columns[measure] ?? new Map<string, number[]>()).set(component, values);
  }
  return { times, columns };
}
