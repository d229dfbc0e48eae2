import { loadavg } from 'node:os';
import { wholeNumber } from '../../app/cli/options.ts';
import { loadDeployment } from '../../app/process/load-config.ts';
import { startProcess } from '../../app/process/start.ts';
import { createLog } from '../../app/telemetry/log.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { createClient } from '../../src/api/client.ts';
import { type Bench, benchCommand, MACHINE, runBench } from '../support/harness.ts';
import { copyOriginals, countStored, makeOriginals } from './fill.ts';
import { measure } from './measure.ts';
import { formatReport, LIMIT_MS, type Report } from './report.ts';
import { workload } from './workload.ts';

const options = benchCommand(
  'bench:lists',
  'Stores 100,000 runs and 10,000 open reviews, and times their lists over HTTP.',
)
  .option('--rounds <n>', 'how often each page is timed', wholeNumber(1, 1000), 20)
  .option('--small', 'store a quarter as much, for a quick look')
  .parse()
  .opts<{ json?: boolean; rounds: number; small?: boolean }>();
const { rounds } = options;
const runs = options.small ? 25_000 : 100_000;

async function benchmark({ databaseUrl, temporalAddress, signal }: Bench): Promise<Report> {
  const env = { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: temporalAddress };
  const shared = { deployment: await loadDeployment(workload({ hidesFields: false })), env, log: createLog('warn') };
  const api = await startProcess({ ...shared, api: { host: '127.0.0.1', port: 0 }, worker: false });
  try {
    const { db } = api.runtime;
    const token = newToken();
    await saveToken(db, token, { name: 'application', roles: ['*'] });
    // The copies have no workflows, so no worker may see them.
    const worker = await startProcess({ ...shared, worker: true });
    await makeOriginals(createClient({ url: api.url, token })).finally(() => worker.stop());
    await copyOriginals(db, runs, (copied) => {
      signal.throwIfAborted();
      if (copied % 20_000 === 0) console.error(`${copied} of ${runs} runs stored`);
    });
    const stored = await countStored(db);
    const timings = await measure(api, { runs, rounds }, signal);
    const machine = `${MACHINE}, Node ${process.versions.node}`;
    const passed = timings.every(({ p95Ms }) => p95Ms < LIMIT_MS);
    return { passed, stored, rounds, machine, load: Number(loadavg()[1]?.toFixed(1)), timings };
  } finally {
    await api.stop();
  }
}

await runBench(options, benchmark, formatReport);
