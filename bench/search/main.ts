// Runs `belay drill search` on each example, keeps its report, and prints one line for each.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DrillReport } from '../../chaos/drill/report.ts';
import { sum } from '../../chaos/drill/trace.ts';
import { packageFile } from '../../src/files/package.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { table } from '../support/figures.ts';
import { benchCommand, MACHINE } from '../support/harness.ts';
import { EXAMPLES, type Example } from './examples.ts';

const OUT = packageFile('.belay/search');

const command = benchCommand('bench:search', `Searches the examples. Their reports are kept in ${OUT}.`)
  .option('--only <names>', `of ${Object.keys(EXAMPLES).join(', ')}`, (names) => names.split(','))
  .option('--go-on', 'go on from the checkpoints that an earlier command has left, instead of starting anew')
  .argument('[options...]', 'for "belay drill search", after --')
  .parse();
const { only, json, goOn } = command.opts<{ only?: string[]; json?: boolean; goOn?: boolean }>();
const unknown = only?.find((name) => !EXAMPLES[name]);
if (unknown) command.error(`There is no example "${unknown}".`);

function search(name: string, { config, args, copy }: Example): DrillReport {
  const cwd = copy ? join(OUT, name) : packageFile('.');
  mkdirSync(OUT, { recursive: true });
  if (copy) {
    rmSync(cwd, { recursive: true, force: true });
    cpSync(packageFile(copy), cwd, { recursive: true });
  }
  const checkpoint = join(OUT, `${name}.jsonl`);
  if (!goOn) rmSync(checkpoint, { force: true });
  const outputs = ['--json', '--html', join(OUT, `${name}.html`), '--data-dir', join(OUT, 'data')];
  const words = [
    'drill',
    'search',
    '--config',
    config,
    ...args,
    ...outputs,
    '--checkpoint',
    checkpoint,
    ...command.args,
  ];
  const { stdout } = spawnSync(process.execPath, [packageFile('dist/app/cli/main.js'), ...words], {
    ...{ cwd, encoding: 'utf8', maxBuffer: Infinity },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (!stdout) command.error(`The search of ${name} gave no report.`);
  writeFileSync(join(OUT, `${name}.json`), stdout);
  return JSON.parse(stdout) as DrillReport;
}

const rows = Object.entries(EXAMPLES).flatMap(([name, example]) => {
  if (only && !only.includes(name)) return [];
  console.error(`\n${name}`);
  const startedAt = Date.now();
  const { coverage, verdicts, findings = [] } = search(name, example);
  const total = (of: 'tried' | 'pruned' | 'not_reached' | 'left'): number =>
    sum(Object.values(coverage?.stages ?? {}).map((counts) => counts[of]));
  return {
    example: name,
    points: sum(Object.values(coverage?.points ?? {}).map(({ passed }) => passed)),
    ...{ tried: total('tried'), pruned: total('pruned'), not_reached: total('not_reached'), left: total('left') },
    ...{ wrong: verdicts.silently_wrong, stuck: verdicts.stuck, findings: findings.length },
    took: formatDuration(Date.now() - startedAt),
  };
});

if (json) console.log(JSON.stringify({ machine: MACHINE, examples: rows }));
else console.log(`On ${MACHINE}\n\n${table([Object.keys(rows[0] ?? {}), ...rows.map(Object.values)])}`);
process.exitCode = rows.some(({ wrong, stuck }) => wrong + stuck > 0) ? 1 : 0;
