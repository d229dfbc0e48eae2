// Takes the order assistant's defences out one at a time, and sees whether a search finds the gap and names its remedy.
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { namesFrom, wholeNumber } from '../../app/cli/options.ts';
import type { PackName } from '../../chaos/rules/packs.ts';
import { startShop } from '../../examples/support/shop/server.ts';
import { limits } from '../../src/limits.ts';
import { count } from '../../src/values/text.ts';
import { median, table } from '../support/figures.ts';
import { type Bench, benchCommand, MACHINE, runBench } from '../support/harness.ts';
import { DEFENCES } from './defences.ts';
import { type Result, type Searched, type Terms, tryDefence } from './trial.ts';

/** The worker shares this process, so none of these kills it or stops a server. */
const PACKS: PackName[] = ['model', 'tools', 'actions', 'memory', 'messages', 'checks', 'steps'];

const options = benchCommand('bench:defences', "Take out the order assistant's defences, and search for each gap.")
  .option('--only <ids>', 'only these defences', namesFrom(DEFENCES.map(({ id }) => id)))
  .option('--cap <runs>', 'the most that one search makes', wholeNumber(1, limits.drillRuns), 400)
  .option('--seed <number>', 'of the faults, and of the random order', wholeNumber(0, 2 ** 31 - 1), 1)
  .option('--pack <names>', 'only the faults of these packs', namesFrom(PACKS))
  .option('--out <dir>', 'each result is saved here, and one that is there is not measured again', '.bench-defences')
  .parse()
  .opts<{ only?: string[]; cap: number; seed: number; pack?: PackName[]; out: string; json?: boolean }>();

async function measure(bench: Bench): Promise<{ passed: boolean; machine: string; results: Result[] }> {
  const terms: Terms = { seed: options.seed, cap: options.cap, packs: options.pack ?? PACKS };
  process.env.BELAY_LOG_LEVEL ||= 'error';
  process.env.SHOP_URL = bench.keep(await startShop(bench.databaseUrl)).url;
  await mkdir(options.out, { recursive: true });
  const results: Result[] = [];
  for (const defence of DEFENCES.filter(({ id }) => options.only?.includes(id) ?? true)) {
    const file = join(options.out, `${[defence.id, terms.seed, terms.cap, ...terms.packs].join('.')}.json`);
    if (!existsSync(file)) await writeFile(file, JSON.stringify(await tryDefence(bench, defence, terms), null, 2));
    const result = JSON.parse(await readFile(file, 'utf8')) as Result;
    results.push(result);
    console.error(`${result.id}: ${result.search.finding?.what ?? 'Nothing was found.'}`);
  }
  return { passed: results.every(({ search, mended }) => !search.finding || mended), machine: MACHINE, results };
}

function format({ machine, results }: { machine: string; results: Result[] }): string {
  const runs = (one?: Searched): string => {
    if (!one) return '';
    return one.finding ? `${one.runs}` : `none in ${one.capped ? 'the first' : 'all'} ${one.runs}`;
  };
  const yes = (holds?: boolean): string => (holds === undefined ? '' : holds ? 'yes' : 'NO');
  const rows = results.map(({ id, search, random, named, applied = '', mended }) => [
    ...[id, runs(search), runs(random), search.finding?.id ?? '', yes(named), applied, yes(mended)],
  ]);
  const found = results.filter(({ search }) => search.finding);
  const counts = (order: 'search' | 'random'): string => {
    const all = found.map((result) => result[order]?.runs ?? 0);
    return `${all.reduce((sum, one) => sum + one, 0)} runs in all, and a median of ${median(all)}`;
  };
  const unfound = found.filter(({ random }) => !random?.finding).length;
  return [
    table([['DEFENCE', 'SEARCH', 'RANDOM', 'FINDING', 'NAMED', 'APPLIED', 'PASSES'], ...rows]),
    '',
    `Of ${count(results.length, 'defence')}, the search found ${found.length}. The remedy named ${found.filter(({ named }) => named).length}, and ${found.filter(({ mended }) => mended).length} then passed.`,
    ...(found.length > 0
      ? [
          `For those, the search took ${counts('search')}.`,
          `The random order took ${counts('random')}, and missed ${unfound}.`,
        ]
      : []),
    `On ${machine}.`,
  ].join('\n');
}

await runBench(options, measure, format);
