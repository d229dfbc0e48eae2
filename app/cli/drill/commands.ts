import { type Command, InvalidArgumentError, Option } from 'commander';
import type { SearchOptions } from '../../../chaos/drill/options.ts';
import { PACK_NAMES } from '../../../chaos/rules/packs.ts';
import { STAGES } from '../../../chaos/search/coverage.ts';
import type { DrillRecord } from '../../../src/api/drills.ts';
import { limits } from '../../../src/limits.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { configOption, dataDirOption, namesFrom, positiveDuration, repeated, wholeNumber } from '../options.ts';
import { withRecordingOptions } from '../recording.ts';
import { collect, connect, type RemoteOptions, remoteCommand } from '../remote.ts';
import { print, printError, printFile, printJson, printTable } from '../terminal.ts';
import { budgetFrom } from './budget.ts';
import type { DrillCommand } from './run.ts';

const runNumber = wholeNumber(1, 100 * limits.drillRuns);

export function addDrillCommands(program: Command): void {
  const drill = program.command('drill').description('inject faults into real runs, and judge them by what they did');
  const runAction = (shrink: boolean) => async (options: DrillCommand) => {
    const { runDrillCommand } = await import('./run.ts');
    await runDrillCommand(options, { shrink });
  };

  withReportOptions(withDrillOptions(drill.command('run', { isDefault: true })))
    .description('run a drill; "run" can be left out')
    .option('--baseline <report.json>', 'fail on a regression against this report')
    .option('--replay <number>', 'only that run of the drill', runNumber)
    .addOption(
      new Option('--control', 'inject only a fault that changes nothing, to see what the model does unaided').conflicts(
        ['pack', 'ruleFile'],
      ),
    )
    .addOption(
      new Option('--rule <json>', 'a fault rule, in place of all others; may be repeated')
        .argParser(repeated)
        .conflicts(['ruleFile', 'pack', 'control']),
    )
    .option('--case <file.yaml>', 'run nothing, and write the input and the rules as a case of the suite')
    .action(runAction(false));

  withReportOptions(withDrillOptions(drill.command('search'), SEARCHING))
    .description('try every fault at every point that the inputs reach')
    .addOption(new Option('--depth <stage>', 'the last stage').choices(STAGES).default('pairs'))
    .option('--first', 'end at the first run that is wrong or stuck')
    .option('--no-prune', 'also make the tries that another one answers for')
    .option('--random', 'take the tries in an order that the seed draws, and prune none')
    .action(({ depth, first, prune, random, ...options }: DrillCommand & SearchOptions) =>
      runAction(false)({ expires: limits.drillMs, ...options, search: { depth, first, prune, random } }),
    );

  withDrillOptions(drill.command('shrink').description('find the fewest faults that still break a run of a drill'))
    .requiredOption('--replay <number>', 'the run', runNumber)
    .option('--out <file>', 'the rule file to write', 'shrunk.yaml')
    .action(runAction(true));

  remoteCommand(drill, 'abort [id]', 'disarm one drill, or every drill that is armed').action(abort);

  drill
    .command('export')
    .description('write the stored drills, oldest first')
    .addOption(new Option('--format <format>').choices(['csv', 'json']).default('csv'))
    .option('--name <name>', 'only drills of this name')
    .option('--url <url>', 'those of this deployment, with its token in BELAY_TOKEN (default: those in --data-dir)')
    .addOption(dataDirOption('where drills on servers of their own are kept'))
    .action(exportDrills);

  drill
    .command('hooks')
    .description('list the injection points, and the faults for each')
    .option('--config <file>', 'also list its own faults')
    .option('--json', 'print JSON')
    .action(listHooks);
}

function withReportOptions(command: Command): Command {
  return command
    .option('--threshold <expr>', "such as 'success_rate>0.9'; may be repeated", repeated)
    .option('--html <file>', 'write the report as one page')
    .option('--junit <file>', 'write one test case a run')
    .option('--csv <file>', 'write one line a run');
}

const SAMPLING = {
  runs: 'default: one for each rule of a pack, and 20 for a rule file',
  concurrency: 5,
  expires: '1h',
};
const SEARCHING = { runs: `end after this many (default: ${limits.drillRuns})`, concurrency: 10, expires: '12h' };

function withDrillOptions(command: Command, usual = SAMPLING): Command {
  return withRecordingOptions(command)
    .addOption(configOption())
    .option('--flow <name>')
    .option('--inputs <file.jsonl>', 'one input a line')
    .option('--drill <file.ts>', 'a defineDrill(), with inputs, set-up and invariants')
    .option('--only <input>', 'only the input of this name or number')
    .option('--rule-file <file>', 'fault rules, in place of the built-in packs')
    .option(
      '--pack <names>',
      `of ${PACK_NAMES.join(', ')} (default: all but users, races and outages, unless there are rules)`,
      namesFrom(PACK_NAMES),
    )
    .option('--runs <count>', usual.runs, wholeNumber(1, limits.drillRuns))
    .option('--seed <number>', 'one seed gives one schedule of faults', wholeNumber(0, 2 ** 31 - 1), 1)
    .option('--concurrency <count>', 'runs at a time', wholeNumber(1, 100), usual.concurrency)
    .option('--budget <limit>', 'start no run once this is spent, such as 5usd or 300calls', budgetFrom)
    .option('--deadline <duration>', 'after this, a run is stuck (default: 2m)', positiveDuration)
    .option('--expires <duration>', `after this, no worker injects a fault (default: ${usual.expires})`, expiry)
    .option('--name <name>', "drills of one name make a trend (default: the flow's)")
    .option('--url <url>', 'a deployment, with its token in BELAY_TOKEN (default: servers of its own)')
    .addOption(dataDirOption('where a drill on servers of its own is kept'))
    .option('--json', 'print the report as JSON');
}

function expiry(text: string): number {
  const ms = positiveDuration(text);
  if (ms > limits.drillMs) throw new InvalidArgumentError(`A drill may last ${formatDuration(limits.drillMs)}.`);
  return ms;
}

async function abort(id: string | undefined, options: RemoteOptions): Promise<void> {
  const client = await connect(options);
  const armed = id ? [{ id }] : (await collect((page) => client.drills.list({ ...page, status: 'armed' }))).items;
  const ended = await Promise.all(armed.map((drill) => client.drills.abort(drill.id)));
  if (options.json) printJson({ items: ended });
  else if (ended.length === 0) printError('No drill is armed.');
  else print(...ended.map(({ id: drillId, name, status }) => `Drill ${drillId} ("${name}") is ${status}.`));
}

async function exportDrills(options: RemoteOptions & { format: string; name?: string }): Promise<void> {
  const { url, dataDir, name, format } = options;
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
