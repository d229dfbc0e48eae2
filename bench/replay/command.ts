import { resolve } from 'node:path';
import { BelayError } from 'belay-agents';
import type { Command } from 'commander';
import { DataError } from '../../examples/airline/backend/data-files.ts';
import { type Benchmark, runBenchmark } from './benchmark.ts';
import { report } from './report.ts';

/** Exits with 1 if a conversation did not finish or a write was lost or repeated, and with 2 for bad data. */
export async function runReplays(command: Command, read: (folder: string) => Promise<Benchmark>): Promise<void> {
  const { data, json } = command.parse().opts<{ data: string; json?: boolean }>();
  try {
    // npm runs scripts in the package's root, and keeps the caller's directory in INIT_CWD.
    const benchmark = await read(resolve(process.env.INIT_CWD ?? '.', data));
    const results = await runBenchmark(benchmark, console.error);

    const summary = report(results, benchmark.recordings);
    if (json) console.error(summary);
    console.log(json ? JSON.stringify({ writes: results.writes }) : summary);
    const problems = [...results.unfinished, ...results.discrepancies];
    for (const problem of problems) console.error(problem);
    process.exitCode = problems.length > 0 ? 1 : 0;
  } catch (error) {
    if (!(error instanceof DataError || error instanceof BelayError)) throw error;
    console.error(error instanceof BelayError ? `${error.message}\n${error.fix}` : error.message);
    process.exitCode = 2;
  }
}
