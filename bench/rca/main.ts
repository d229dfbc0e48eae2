import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { BelayError } from 'belay-agents';
import { fail } from '../../examples/alerts/fail.ts';
import { diagnoseAll } from './benchmark.ts';
import { readAnswers, readDataSet } from './data-set.ts';
import { report } from './report.ts';
import { sensitivity } from './sensitivity.ts';
import { diagnoseDirectly, faultFreeTrials, faultTrials } from './trials.ts';

const USAGE = `Usage: npm run --silent bench:rca -- --data DIR [--json | --sensitivity]
docs/benchmarks/alerts.md says what DIR holds.`;

const OPTIONS = {
  data: { type: 'string' },
  json: { type: 'boolean' },
  sensitivity: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

function wrongUse(message: string): never {
  throw new BelayError('invalid_usage', message, { fix: USAGE });
}

async function main(): Promise<void> {
  const { values } = parseArgs({ options: OPTIONS });
  if (values.help) return console.log(USAGE);
  if (values.json && values.sensitivity) wrongUse('--sensitivity has no JSON form.');
  // npm runs scripts in the package's root, and keeps the caller's directory in INIT_CWD.
  const dir = resolve(process.env.INIT_CWD ?? '.', values.data ?? wrongUse('--data is missing.'));
  const dataSet = readDataSet(dir);
  if (values.sensitivity) {
    return console.log(sensitivity(dataSet, readAnswers(dir) ?? wrongUse('--sensitivity needs answers.jsonl.')));
  }

  const faults = faultTrials(dataSet);
  const diagnoses = await diagnoseAll(faults, dataSet.edges, console.error);
  if (values.json) {
    const cases = faults.map(({ id }) => ({ id, ranking: diagnoses.get(id)?.causes.map(({ service }) => service) }));
    return console.log(JSON.stringify({ cases }));
  }
  const faultFree = faultFreeTrials(dataSet);
  for (const trial of faultFree) diagnoses.set(trial.id, diagnoseDirectly(trial, dataSet.edges));
  console.log(report({ faults, faultFree, diagnoses, answers: readAnswers(dir) }));
}

await main().catch((error: unknown) => {
  process.exitCode = fail(error);
});
