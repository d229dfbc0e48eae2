// How often a drill blames an innocent fault, and how often it finds a guilty one, under a simulated model that varies.
import { wholeNumber } from '../../app/cli/options.ts';
import { percent, table } from '../../chaos/reports/terminal.ts';
import { benchCommand } from '../support/harness.ts';
import { ratesOf } from './simulate.ts';

const { drills, faults, json } = benchCommand('bench:blame', 'Simulates drills. No language model runs.')
  .option('--drills <count>', 'for each figure', wholeNumber(1, 100_000), 200)
  .option('--faults <count>', 'innocent faults in each drill', wholeNumber(1, 1000), 30)
  .parse()
  .opts<{ drills: number; faults: number; json?: boolean }>();

const rows = [];
for (const rewords of [true, false]) {
  for (const unaided of [0, 0.02, 0.1, 0.3]) {
    const withHarm = (harm: number): ReturnType<typeof ratesOf> =>
      ratesOf({ unaided, rewords, harm, innocent: faults }, drills);
    rows.push({ rewords, unaided, none: await withHarm(0), always: await withHarm(1), half: await withHarm(0.5) });
  }
}

const HEADINGS = ['WORDING', 'UNAIDED', 'ONE BASELINE BLAMES', 'BLAMES INNOCENT', 'HAS UNKNOWN', 'RUNS'];
const lines = table([
  [...HEADINGS, 'ALWAYS HARMS: FOUND', 'UNKNOWN', 'HARMS HALF: FOUND', 'UNKNOWN'],
  ...rows.map(({ rewords, unaided, none, always, half }) => [
    rewords ? 'varies' : 'fixed',
    ...[unaided, none.oneBaselineBlames, none.blamesInnocent, none.hasUnknown].map(percent),
    none.runs.toFixed(0),
    ...[always, half].flatMap(({ findsGuilty, guiltyUnknown }) => [findsGuilty, guiltyUnknown].map(percent)),
  ]),
]);
console.log(json ? JSON.stringify(rows) : lines.join('\n'));
// The limit that the docs promise.
process.exitCode = rows.every(({ none }) => none.blamesInnocent <= 0.05) ? 0 : 1;
