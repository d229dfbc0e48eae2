import { Option } from 'commander';
import { wholeNumber } from '../../app/cli/options.ts';
import { benchCommand, runBench } from '../support/harness.ts';
import { benchmark, type Plan } from './benchmark.ts';
import { CONTENDERS } from './contenders.ts';
import { formatReport } from './report.ts';

const options = benchCommand('bench', 'Times the refund run on Belay, on bare Temporal and on three peers, by turns.')
  .option('--trials <n>', 'how often each is measured', wholeNumber(1, 50), 10)
  .option('--runs <n>', 'in each trial of throughput', wholeNumber(50, 5000), 200)
  .option('--no-peers', 'leave out @temporalio/ai-sdk, LangGraph and DBOS, which need Node 24')
  .addOption(new Option('--only <names...>', 'beside bare Temporal').choices(Object.keys(CONTENDERS)))
  .parse()
  .opts<Plan & { json?: boolean }>();

await runBench(options, (bench) => benchmark(bench, options), formatReport);
