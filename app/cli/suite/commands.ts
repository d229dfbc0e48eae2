import { type Command, Option } from 'commander';
import { CLASSES } from '../../../chaos/suite/classes.ts';
import { configOption, namesFrom, positiveDuration, repeated, wholeNumber } from '../options.ts';
import { withRecordingOptions } from '../recording.ts';
import { remoteCommand } from '../remote.ts';
import type { AddCommand } from './add.ts';
import type { TestCommand } from './run.ts';

const CASES_DIR = 'cases';

export function addTestCommands(program: Command): void {
  const test = program
    .command('test')
    .description('run cases against what is expected of them, and make cases of runs');

  withRecordingOptions(test.command('run', { isDefault: true }))
    .description('run case files; "run" can be left out')
    .argument('[paths...]', 'files of YAML, JSON or JSON Lines, or folders of them', [CASES_DIR])
    .option('--config <file>', 'the config (default: the belay.config.ts nearest to each file)')
    .option('--flow <name>', 'for cases that name none')
    .option('--world <file.ts>', 'for cases that name none')
    .option('--sla <duration>', 'for cases that name none', (text) => `${positiveDuration(text)}ms`)
    .addOption(
      new Option('--budget <percent>', 'the share of its SLA that a run may take')
        .argParser(share)
        .default(0.65, '65%'),
    )
    .option('--class <names>', `only those of ${CLASSES.join(', ')}`, namesFrom(CLASSES))
    .option('--grep <text>', 'only those with this in their name')
    .option('-k <count>', 'repeats of each case, which all have to pass and agree', wholeNumber(1, 100), 3)
    .option('--rounds <count>', 'from 4 on, memory and connections that grow fail the suite', wholeNumber(1, 1000), 1)
    .option('--concurrency <count>', 'runs at a time', wholeNumber(1, 100), 5)
    .option('--threshold <expr>', "such as 'pass_k >= 0.95' (default: every case passes); may be repeated", repeated)
    .option('--candidate', 'run the candidates of the config, and only the cases of their flows')
    .option('--live-models', 'in recorded cases, ask the real models and replay the rest')
    .option('--url <url>', 'a deployment, with its token in BELAY_TOKEN (default: servers of its own)')
    .option('--list', 'list the cases, and run none')
    .option('--json', 'print the report as JSON')
    .option('--junit <file>')
    .option('--html <file>')
    .option('--notify', 'on failure, send suite.failed to the webhooks that want it')
    .action(async (paths: string[], options: TestCommand) => {
      const { runTestCommand } = await import('./run.ts');
      await runTestCommand(paths, options);
    });

  remoteCommand(test, 'add [runs...]', 'write stored runs out as cases that replay offline')
    .addOption(configOption('the config, whose policy says what is hidden'))
    .option('--out <dir>', 'where the cases go', CASES_DIR)
    .option('--corrections', 'every run in which a reviewer rejected or edited something')
    .addOption(
      new Option('--since <time>', 'only corrections from this ISO date or time on').implies({ corrections: true }),
    )
    .option(
      '--role <role>',
      "keep what this role may see (default: the roles of the run's actor); may be repeated",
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
