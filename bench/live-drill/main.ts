// Drills one agent on a language model that samples: first as a control, which must blame nothing, and then with faults.
import { randomUUID } from 'node:crypto';
import { InvalidArgumentError } from 'commander';
import { wholeNumber } from '../../app/cli/options.ts';
import { asControl } from '../../chaos/drill/control.ts';
import type { Drill } from '../../chaos/drill/definition.ts';
import type { DrillReport } from '../../chaos/drill/report.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { reportLines } from '../../chaos/reports/terminal.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { startLiveModel } from '../../scripts/live/model.ts';
import { packageFile } from '../../src/files/package.ts';
import { limits } from '../../src/limits.ts';
import { built } from '../support/child.ts';
import { newDatabase } from '../support/deployment.ts';
import { type Bench, benchCommand, MACHINE, runBench } from '../support/harness.ts';

const DRILL: Drill = {
  flow: 'desk',
  inputs: [{ name: 'mug', input: 'A customer got a mug with a small chip. Should the shop refund it?' }],
  packs: ['model', 'actions'],
  deadline: '10m',
};

function temperature(text: string): number {
  if (Number(text) > 0 && Number(text) <= 2) return Number(text);
  throw new InvalidArgumentError('Give a number above 0 and up to 2.');
}

const options = benchCommand('bench:live-drill', 'Drills one agent on a language model, with no fault and with faults.')
  .option('--model <model>', 'as for "npm run start:live" (default: BELAY_MODEL, or else its default model)')
  .option('--temperature <number>', 'at which it samples', temperature, 0.7)
  .option('--runs <count>', 'of the control', wholeNumber(1, 1000), 30)
  .option('--fault-runs <count>', 'of the packs "model" and "actions"', wholeNumber(0, 1000), 30)
  .option('--calls <count>', 'the budget of each of the two drills', wholeNumber(1, 100_000), 300)
  .parse()
  .opts<{ json?: boolean; model?: string; temperature: number; runs: number; faultRuns: number; calls: number }>();

interface Report {
  passed: boolean;
  /** Runs of the control that count against its fault: it was blamed, or they did not recover and no cause was sought. */
  blamed: number;
  control: DrillReport;
  faults?: DrillReport;
}

async function measure(bench: Bench): Promise<Report> {
  const { signal } = bench;
  const live = bench.keep(await startLiveModel(options.model, { signal }));
  // A seed would also set the temperature to 0.
  Object.assign(process.env, live.env, { BELAY_MODEL_SEED: '', BENCH_TEMPERATURE: options.temperature });
  const { loadDeployment } = await built<typeof import('../../app/process/load-config.ts')>('app/process/load-config');
  const { startProcess } = await built<typeof import('../../app/process/start.ts')>('app/process/start');
  const { createLog } = await built<typeof import('../../app/telemetry/log.ts')>('app/telemetry/log');
  const databaseUrl = await newDatabase(bench);
  const belay = bench.keep(
    await startProcess({
      deployment: await loadDeployment(packageFile('bench/live-drill/belay.config.ts')),
      env: { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: bench.temporalAddress, BELAY_TASK_QUEUE: randomUUID() },
      ...{ log: createLog('warn'), api: { host: '127.0.0.1', port: 0 }, worker: true, chaos: { kill: false } },
    }),
  );
  const token = newToken();
  await saveToken(belay.runtime.db, token, { name: 'bench', roles: ['*'] });

  async function play(drill: Drill, runs: number): Promise<DrillReport> {
    const { report } = await runDrill(drill, {
      ...{ url: belay.url, token, runs, signal, concurrency: 1, expiresInMs: limits.drillMs },
      budget: { calls: options.calls },
      onNotice: console.error,
      onProgress: ({ phase, done, total }) => console.error(`${phase}: ${done} of ${total}`),
    });
    return report;
  }
  const control = await play(asControl(DRILL), options.runs);
  const faults = options.faultRuns > 0 ? await play(DRILL, options.faultRuns) : undefined;
  signal.throwIfAborted();
  const blamed = control.results.filter(({ verdict, cause = 'fault' }) => verdict !== 'recovered' && cause === 'fault');
  // If the model never answered, or the fault never fired, nothing was put to the test.
  const wasTested = control.rules.control?.fired === options.runs && control.tokens.baseline > 0;
  return { passed: wasTested && blamed.length === 0, blamed: blamed.length, control, faults };
}

function format({ passed, blamed, control, faults }: Report): string {
  return [
    ...reportLines(control),
    ...(faults ? ['', ...reportLines(faults)] : []),
    '',
    `At temperature ${options.temperature}, on ${MACHINE}.`,
    `Of the control's ${control.runs} runs, ${blamed} are blamed on its fault, and ${control.verdicts.unknown} are unknown.`,
    `One baseline would have blamed ${control.variation?.unlike_first_baseline}.`,
    passed ? 'The benchmark passed.' : 'The benchmark failed.',
  ].join('\n');
}

await runBench(options, measure, format);
