import { runReplays } from '../replay/command.ts';
import { benchCommand } from '../support/harness.ts';
import { airlineBenchmark } from './benchmark.ts';
import { readDataSet } from './data-set.ts';

const command = benchCommand('bench:airline', 'Replay recorded airline conversations. See docs/benchmarks/guards.md.')
  .requiredOption('--data <dir>', 'holds runs.jsonl and db/, or is a checkout of tau-bench')
  .option('--no-guards', 'keep the allow-list, and drop the guards and rules');

await runReplays(command, async (folder) => airlineBenchmark(await readDataSet(folder), command.opts()));
