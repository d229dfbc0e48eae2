import { type Command, Option } from 'commander';
import { CLASSES } from '../../../chaos/suite/classes.ts';
import { idArgument } from '../ids.ts';
import { configOption, jsonOption, namesFrom, positiveDuration, repeated, wholeNumber } from '../options.ts';
import { withRecordingOptions } from '../recording.ts';
import { remoteCommand } from '../remote.ts';
import { sinceOption } from '../time.ts';
import type { AddCommand } from './add.ts';
import type { TestCommand } from './run.ts';

const CASES_DIR = 'cases';

export function addTestCommands(program: Command): void {
  const test = program.command('test').description('run your test cases, or make cases from stored runs');

  withRecordingOptions(test.command('run', { isDefault: true }))
    .description('run test cases, and check each run against what its case expects. "run" may be left out')
    .argument('[paths...]', 'case files in YAML, JSON or JSON Lines, or folders of them', [CASES_DIR])
    .option('--config <file>', 'the config file (default: the belay.config.ts nearest to each case file)')
    .option('--flow <name>', 'the flow of cases that name none')
    .option('--world <file.ts>', 'the file that sets up and inspects your systems, for cases that name none')
    .option(
      '--sla <duration>',
      'how long a run may take in production, for cases that do not say',
      (text) => `${positiveDuration(text)}ms`,
    )
    .addOption(
      new Option('--budget <percent>', 'the share of its SLA that a run may take in a test')
        .argParser(share)
        .default(0.65, '65%'),
    )
    .option(
      '--class <names>',
      `only cases of these classes, with commas between: ${CLASSES.join(', ')}`,
      namesFrom(CLASSES),
    )
    .option('--grep <text>', 'only cases with this text in their name')
    .option(
      '-k <count>',
      'how many times to run each case. All of its runs must pass and agree',
      wholeNumber(1, 100),
      3,
    )
    .option(
      '--rounds <count>',
      'how many times to run the whole suite. From 4 on, a leak of memory or connections fails it',
      wholeNumber(1, 1000),
      1,
    )
    .option('--concurrency <count>', 'how many runs go at once', wholeNumber(1, 100), 5)
    .option(
      '--threshold <expr>',
      "a condition for passing, such as 'pass_k >= 0.95'; may be repeated (default: every case must pass)",
      repeated,
    )
    .option(
      '--candidate',
      "test the config's candidates instead of the stable flows, with only the cases of those flows",
    )
    .option('--live-models', 'in cases made from stored runs, call the real models and replay everything else')
    .option(
      '--url <url>',
      'run on this deployment, whose token is in BELAY_TOKEN (default: start temporary servers on this machine)',
    )
    .option('--list', 'list the cases, and run none')
    .addOption(jsonOption())
    .option('--junit <file>', 'write the report to this file as JUnit XML')
    .option('--html <file>', 'write the report to this file as one web page')
    .option('--notify', 'if the suite fails, send the event suite.failed to the webhooks that list it')
    .action(async (paths: string[], options: TestCommand) => {
      const { runTestCommand } = await import('./run.ts');
      await runTestCommand(paths, options);
    });

  remoteCommand(test, 'add', 'turn stored runs into test cases, which replay without calling a model or a tool')
    .addArgument(idArgument('run', '[runs...]'))
    .addOption(configOption('the config file, whose policy says which fields are left out of the cases'))
    .option('--out <dir>', 'the folder to write the cases to', CASES_DIR)
    .option('--corrections', 'take every run in which a reviewer rejected or edited something')
    .addOption(sinceOption('take the runs that a reviewer corrected').implies({ corrections: true }))
    .option(
      '--role <role>',
      "keep the fields that this role may see; may be repeated (default: the roles of the run's actor)",
      repeated,
    )
    .action(async (runs: string[], options: AddCommand) => {
      const { addCases } = await import('./add.ts');
      await addCases(runs, options);
    });
}

function share(text: string): number {
  return wholeNumber(1, 100)(text.replace(/%$/, '')) / 100;
}
