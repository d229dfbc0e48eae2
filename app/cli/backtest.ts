import { type Command, Option } from 'commander';
import type { BacktestReport, CheckReport, Example } from '../../runtime/backtest/backtest.ts';
import type { Outcome } from '../../runtime/backtest/past-call.ts';
import { watchNotice } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { configOption, jsonOption } from './options.ts';
import { readRecord, storedDataOption } from './stored.ts';
import { brief, print, printJson, printTable } from './terminal.ts';
import { databaseNow, type Moment, sinceOption, timeOf } from './time.ts';

interface Options {
  config: string;
  policy?: string;
  logs?: string;
  agent?: string;
  runs?: boolean;
  flow?: string;
  since?: Moment;
  dataDir: string;
  json?: boolean;
}

const WORDS: Record<Outcome, string> = {
  denied: 'denied',
  held: 'held',
  unjudged: 'could not be judged',
  passed: 'passed',
};
const OUTCOMES = Object.keys(WORDS) as Outcome[];

export function addBacktestCommand(program: Command): void {
  program
    .command('backtest')
    .description('try a policy on past calls, and show what it would have denied or sent to review')
    .addOption(configOption())
    .option('--policy <file>', 'use this policy file instead of the one that the config names')
    .addOption(
      new Option('--logs <file>', 'take the calls from this JSON Lines file of logged conversations').conflicts([
        'runs',
        'flow',
        'since',
      ]),
    )
    .addOption(new Option('--agent <name>', 'with --logs: the agent that made the calls').conflicts('runs'))
    .option('--runs', "take the calls from the runs in Belay's database")
    .option('--flow <name>', 'only runs of this flow')
    .addOption(sinceOption('only runs that started'))
    .addOption(storedDataOption())
    .addOption(jsonOption())
    .action(run);
}

async function run(options: Options): Promise<void> {
  const { logs: file, agent, flow } = options;
  if (file === undefined && !options.runs) throw new BelayError('invalid_usage', 'Pass --logs <file> or --runs.');
  const [deployment, { backtest }, { loggedCalls }, { storedCalls }] = await Promise.all([
    import('../process/load-config.ts').then(({ loadDeployment }) => loadDeployment(options.config, options.policy)),
    import('../../runtime/backtest/backtest.ts'),
    import('../../runtime/backtest/logged-calls.ts'),
    import('../../runtime/backtest/stored-calls.ts'),
  ]);
  const notes = new Set<string>();
  const watching = (await import('../../policies/watching.ts')).watchingOf(deployment.policy);
  if (watching) notes.add(`These figures are for the policy once it is all enforced. ${watchNotice(watching)}`);
  const report = await (file === undefined
    ? readRecord(options.dataDir, async (db) => {
        const since = options.since && timeOf(options.since, await databaseNow(db));
        return backtest(deployment, storedCalls(db, deployment, { flow, since }));
      })
    : backtest(deployment, loggedCalls(deployment, { file, agent, note: (text) => notes.add(text) })));
  if (options.json) printJson({ ...report, notes: [...notes] });
  else printReport(report, { isStored: file === undefined, notes: [...notes] });
}

function printReport(report: BacktestReport, { isStored, notes }: { isStored: boolean; notes: string[] }): void {
  const { calls, checks, changes, guardsNotRun } = report;
  if (calls === 0) return print('There is no call to judge in these runs.');
  const counts = OUTCOMES.map((outcome) => `${report[outcome]} ${WORDS[outcome]}`).join(', ');
  print(`Policy ${report.policy} on ${calls} call${calls === 1 ? '' : 's'}: ${counts}.`, '');
  printTable(
    ['CHECK', ...OUTCOMES.map((outcome) => WORDS[outcome].toUpperCase()), 'NEEDS'],
    checks.map((check) => [labelOf(check), ...OUTCOMES.map((outcome) => `${check[outcome]}`), check.needs.join(', ')]),
  );
  for (const check of checks) {
    for (const outcome of ['denied', 'held'] as const) {
      const examples = check.examples.filter((example) => example.outcome === outcome);
      printExamples(`${labelOf(check)} ${outcome}`, check[outcome], examples);
    }
  }
  if (isStored && changes.length === 0) print('', 'Every verdict is the one that was recorded.');
  for (const { from, to, count, examples } of changes) {
    printExamples(`Recorded as ${WORDS[from]}, now ${WORDS[to]}`, count, examples);
  }

  const guards = isStored ? 'Their recorded answers stand.' : 'They may stop more.';
  const remarks =
    guardsNotRun > 0 ? [`Calls with guards, which are not run: ${guardsNotRun}. ${guards}`, ...notes] : notes;
  if (remarks.length > 0) print('', remarks);
}

function labelOf({ source, id }: CheckReport): string {
  return id === undefined ? source : `${source} ${id}`;
}

function printExamples(heading: string, count: number, examples: Example[]): void {
  if (count === 0) return;
  print('', `${heading}: ${count}${count > examples.length ? ', such as' : ''}`);
  for (const [index, { where, name, value, reason }] of examples.entries()) {
    print(`  ${where}  ${name} ${brief(value, 100)}`);
    if (reason && reason !== examples[index + 1]?.reason) print(`    ${reason}`);
  }
}
