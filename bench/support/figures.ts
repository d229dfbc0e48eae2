import { table as alignedLines } from '../../chaos/reports/terminal.ts';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function rounded(value: number, digits = 1): number {
  return Number(value.toFixed(digits));
}

/** The first column is set left, and the rest right. */
export function table(rows: (string | number)[][]): string {
  return alignedLines(rows.map((row) => row.map(String))).join('\n');
}

export interface Ratio {
  ratio: number;
  /** With 95% confidence. There is none for a single pair. */
  interval?: [low: number, high: number];
}

/** Student's t at 97.5%, by degrees of freedom from 1. Past the list, its last is a little too wide. */
const T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.16, 2.145, 2.131];

/** The geometric mean of the ratios within pairs, so that a slow minute of the machine, which hits both, cancels out. */
export function pairedRatio(ones: readonly number[], others: readonly number[]): Ratio {
  const logs = ones.map((one, index) => Math.log(one / (others[index] ?? Number.NaN)));
  const mean = logs.reduce((sum, log) => sum + log, 0) / logs.length;
  const t = T[Math.min(logs.length - 1, T.length) - 1];
  const ratioAt = (log: number): number => rounded(Math.exp(log), 2);
  if (!t) return { ratio: ratioAt(mean) };
  const variance = logs.reduce((sum, log) => sum + (log - mean) ** 2, 0) / (logs.length - 1);
  const margin = t * Math.sqrt(variance / logs.length);
  return { ratio: ratioAt(mean), interval: [ratioAt(mean - margin), ratioAt(mean + margin)] };
}
