import { type Command, InvalidArgumentError, Option } from 'commander';
import type { SearchOptions } from '../../../chaos/drill/options.ts';
import { PACK_NAMES } from '../../../chaos/rules/packs.ts';
import { STAGES } from '../../../chaos/search/coverage.ts';
import type { DrillRecord } from '../../../src/api/drills.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { idArgument, withId } from '../ids.ts';
import {
  configOption,
  dataDirOption,
  jsonOption,
  namesFrom,
  positiveDuration,
  repeated,
  wholeNumber,
} from '../options.ts';
import { withRecordingOptions } from '../recording.ts';
import { collect, connect, type RemoteOptions, remoteCommand } from '../remote.ts';
import { print, printError, printFile, printJson, printTable } from '../terminal.ts';
import { budgetFrom } from './budget.ts';
import type { DrillCommand } from './run.ts';

const KEPT_IN = 'the folder that keeps the results of drills that ran on this machine';
const runNumber = wholeNumber(1, 100 * limits.drillRuns);

export function addDrillCommands(program: Command): void {
  const drill = program
    .command('drill')
    .description('inject faults into runs of a flow, and check that they still do the right thing');
  const runAction = (shrink: boolean) => async (options: DrillCommand) => {
    const { runDrillCommand } = await import('./run.ts');
    await runDrillCommand(options, { shrink });
  };

  withReportOptions(withDrillOptions(drill.command('run', { isDefault: true })))
    .description('run a flow with a sample of faults, and judge each run. "run" may be left out')
    .option(
      '--baseline <report.json>',
      'fail if the results are worse than in this earlier report, which --json printed',
    )
    .option('--replay <number>', 'repeat only the run that has this number in the report', runNumber)
    .addOption(
      new Option(
        '--control',
        'inject only a fault that changes nothing, to see how often the model goes wrong by itself',
      ).conflicts(['pack', 'ruleFile']),
    )
    .addOption(
      new Option('--rule <json>', 'inject by this fault rule instead of all others; may be repeated')
        .argParser(repeated)
        .conflicts(['ruleFile', 'pack', 'control']),
    )
    .option('--case <file.yaml>', 'run nothing, and save the input and the rules to this file as a test case')
    .action(runAction(false));

  withReportOptions(withDrillOptions(drill.command('search'), SEARCHING))
    .description('try each fault at each point that the runs pass, instead of a sample')
    .addOption(
      new Option('--depth <stage>', 'how far to go: single faults, then faults during recovery, then pairs of faults')
        .choices(STAGES)
        .default('pairs'),
    )
    .option('--first', 'stop at the first run that is wrong or stuck')
    .option('--no-prune', 'also try the faults that are skipped because an equivalent one is tried')
    .option('--random', 'try the faults in a random order, which depends on the seed, and skip none')
    .addOption(
      // Each command would drop the replies of the runs that it did not make itself.
      new Option(
        '--checkpoint <file>',
        'keep the result of each run in this file, and go on from those that it holds already',
      ).conflicts('recordAnew'),
    )
    .action(({ depth, first, prune, random, ...options }: DrillCommand & Omit<SearchOptions, 'checkpoint'>) =>
      runAction(false)({ expires: limits.drillMs, ...options, search: { depth, first, prune, random } }),
    );

  withDrillOptions(drill.command('shrink').description('find the fewest faults that still break a run of a drill'))
    .requiredOption('--replay <number>', "the number of that run in the drill's report", runNumber)
    .option('--out <file>', 'the rule file to write those faults to', 'shrunk.yaml')
    .action(runAction(true));

  remoteCommand(drill, 'abort', 'stop a running drill and cancel its runs. With no id, stop every running drill')
    .addArgument(idArgument('drill', '[id]'))
    .action(abort);

  drill
    .command('export')
    .description('print the results of past drills as CSV, oldest first')
    .addOption(
      new Option('--format <format>', 'what to print; json is the same as --json (default: csv)').choices([
        'csv',
        'json',
      ]),
    )
    .addOption(jsonOption())
    .option('--name <name>', 'only drills of this name')
    .option(
      '--url <url>',
      'the drills of this deployment, whose token is in BELAY_TOKEN (default: those in --data-dir)',
    )
    .addOption(dataDirOption(KEPT_IN))
    .action(exportDrills);

  drill
    .command('hooks')
    .description('list the faults that a drill can inject, and where each can go')
    .option('--config <file>', 'a config whose own faults are listed too')
    .addOption(jsonOption())
    .action(listHooks);
}

function withReportOptions(command: Command): Command {
  return command
    .option('--threshold <expr>', "a condition for passing, such as 'success_rate>0.9'; may be repeated", repeated)
    .option('--html <file>', 'write the report to this file as one web page')
    .option('--junit <file>', 'write the report to this file as JUnit XML')
    .option('--csv <file>', 'write the report to this file as CSV, with a line for each run');
}

const SAMPLING = {
  runs: 'how many runs get faults (default: one for each rule of a pack, and 20 for a rule file)',
  concurrency: 5,
  expires: '1h',
};
const SEARCHING = {
  runs: `stop after this many new runs (default: ${limits.drillRuns})`,
  concurrency: 10,
  expires: '12h',
};

function withDrillOptions(command: Command, usual = SAMPLING): Command {
  return withRecordingOptions(command)
    .addOption(configOption())
    .option('--flow <name>', 'the flow to drill')
    .option('--inputs <file.jsonl>', 'a file with one input for the flow on each line')
    .option(
      '--drill <file.ts>',
      'a file that exports defineDrill(), with the flow, its inputs, its set-up and its invariants',
    )
    .option('--only <input>', 'only the input that has this name or number')
    .option('--rule-file <file>', 'a file of rules that say which faults to inject, instead of the built-in packs')
    .option(
      '--pack <names>',
      `the built-in sets of faults to inject, with commas between: ${PACK_NAMES.join(', ')} (default: all but users, races and outages, unless there are rules)`,
      namesFrom(PACK_NAMES),
    )
    .option('--runs <count>', usual.runs, wholeNumber(1, limits.drillRuns))
    .option(
      '--seed <number>',
      'the seed of the random choices; the same seed injects the same faults',
      wholeNumber(0, 2 ** 31 - 1),
      1,
    )
    .option('--concurrency <count>', 'how many runs go at once', wholeNumber(1, 100), usual.concurrency)
    .option(
      '--budget <limit>',
      'start no further run once this much is spent on models, such as 5usd or 300calls',
      budgetFrom,
    )
    .option(
      '--deadline <duration>',
      'a run that takes longer than this counts as stuck (default: 2m)',
      positiveDuration,
    )
    .option(
      '--expires <duration>',
      `stop injecting faults after this long, even if the drill has not ended (default: ${usual.expires})`,
      expiry,
    )
    .option(
      '--name <name>',
      'a name for the drill, by which its results are compared over time (default: the name of the flow)',
    )
    .option(
      '--url <url>',
      'run on this deployment, whose token is in BELAY_TOKEN (default: start temporary servers on this machine)',
    )
    .addOption(dataDirOption(KEPT_IN))
    .addOption(jsonOption());
}

function expiry(text: string): number {
  const ms = positiveDuration(text);
  if (ms > limits.drillMs) throw new InvalidArgumentError(`A drill may last ${formatDuration(limits.drillMs)}.`);
  return ms;
}

async function abort(given: string | undefined, options: RemoteOptions): Promise<void> {
  const client = await connect(options);
  const end = (id: string): Promise<DrillRecord> => client.drills.abort(id);
  const armed = async (): Promise<DrillRecord[]> =>
    (await collect((page) => client.drills.list({ ...page, status: 'armed' }))).items;
  const ended =
    given === undefined
      ? await Promise.all((await armed()).map(({ id }) => end(id)))
      : [await withId(client, 'drill', given, end)];
  if (options.json) printJson({ items: ended });
  else if (ended.length === 0) printError('No drill is armed.');
  else print(ended.map(({ id, name, status }) => `Drill ${id} ("${name}") is ${status}.`));
}

async function exportDrills(options: RemoteOptions & { format?: string; name?: string }): Promise<void> {
  const { url, dataDir, name, json, format = json ? 'json' : 'csv' } = options;
  if (json && format !== 'json')
    throw new BelayError('invalid_usage', `--json contradicts --format ${format}.`, { fix: 'Leave one of them out.' });
  const [{ trendCsv }, { savedDrills }] = await Promise.all([
    import('../../../chaos/reports/csv.ts'),
    import('../../local/saved-drills.ts'),
  ]);
  const client = url ? await connect(options) : undefined;
  const all: DrillRecord[] = client
    ? (await collect((page) => client.drills.list(page))).items.reverse()
    : await savedDrills(dataDir);
  const drills = all
    .filter((drill) => (name ?? drill.name) === drill.name)
    .map(({ report: _report, ...drill }) => drill);
  if (format === 'json') printJson({ items: drills });
  else printFile(trendCsv(drills));
}

async function listHooks({ config, json }: { config?: string; json?: boolean }): Promise<void> {
  const [{ hooksOf }, { loadDeployment }] = await Promise.all([
    import('../../../chaos/faults/built-in.ts'),
    import('../../process/load-config.ts'),
  ]);
  const { targets, points, faults } = hooksOf(config ? (await loadDeployment(config)).catalog.faults : []);
  if (json) return printJson({ targets, points, faults });
  printTable(['TARGET', 'WHERE'], Object.entries(targets));
  print('', `Points of the target "worker": ${points.join(', ')}`);
  for (const fault of faults) {
    const parameters = fault.parameters.length > 0 ? `, and ${fault.parameters.join(', ')}` : '';
    print(
      '',
      `type: ${fault.type}, ${fault.selector}: ${fault.name}${parameters}`,
      `  ${fault.description}`,
      `  On ${fault.targets.join(', ')}.`,
    );
  }
}
