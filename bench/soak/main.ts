import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { wholeNumber } from '../../app/cli/options.ts';
import { type Bench, benchCommand, MACHINE, runBench } from '../support/harness.ts';
import { judge, type Report } from './judge.ts';
import { formatReport } from './report.ts';
import { runSoak } from './soak.ts';

const FAULTS_A_MINUTE = 1000 / 30;

const options = benchCommand('bench:soak', "Runs mixed work under seeded faults, and judges it by the bank's books.")
  .option('--minutes <n>', 'how long the load lasts', wholeNumber(1, 24 * 60), 30)
  .option('--faults <n>', 'how many must hit (default: 1,000 in 30 minutes)', wholeNumber(0, 100_000))
  .option('--seed <n>', 'sets the jobs, and the order of the faults', wholeNumber(0, 2 ** 32 - 1), 1)
  .option('--keep', "keep the logs even if it passes, and the servers' data")
  .parse()
  .opts<{ json?: boolean; keep?: boolean; minutes: number; faults?: number; seed: number }>();
const { minutes, seed, faults = Math.round(minutes * FAULTS_A_MINUTE) } = options;

async function measure(bench: Bench): Promise<Report & { machine: string }> {
  const logDir = await mkdtemp(join(tmpdir(), 'belay-soak-'));
  console.error(`The logs are in ${logDir}`);
  const record = await runSoak(bench, { minutes, seed, faults, logDir });
  await writeFile(join(logDir, 'record.json'), JSON.stringify(record));
  const report = judge(record);
  if (report.passed && !options.keep) await rm(logDir, { recursive: true });
  return { ...report, machine: MACHINE };
}

await runBench(options, measure, formatReport);
