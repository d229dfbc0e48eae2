import { runReplays } from '../replay/command.ts';
import { benchCommand } from '../support/harness.ts';
import { retailBenchmark } from './benchmark.ts';

const command = benchCommand(
  'bench:retail',
  'Replay recorded shop conversations. See docs/benchmarks/guards.md.',
).requiredOption('--data <dir>', 'holds runs.jsonl, tools.json and policy.md');

await runReplays(command, retailBenchmark);
