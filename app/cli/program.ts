import { Command } from 'commander';
import { packageInfo } from '../../src/files/package.ts';
import { addActionCommands } from './actions.ts';
import { addBacktestCommand } from './backtest.ts';
import { addCalibrateCommand } from './calibrate.ts';
import { addChaosCommands } from './chaos.ts';
import { addCheckCommand } from './check.ts';
import { addDoctorCommand } from './doctor/command.ts';
import { addDrillCommands } from './drill/commands.ts';
import { addEraseCommand } from './erase.ts';
import { addEventCommands } from './events.ts';
import { addInitCommand } from './init.ts';
import { addMcpCommand } from './mcp.ts';
import { addMigrateCommand } from './migrate.ts';
import { addPolicyCommands } from './policy.ts';
import { addProcessCommands } from './processes.ts';
import { addReleaseCommands } from './release.ts';
import { addRestoreCommands } from './restore.ts';
import { addReviewCommands } from './reviews.ts';
import { addRunCommands } from './runs.ts';
import { addTestCommands } from './suite/commands.ts';
import { reserveStdout } from './terminal.ts';
import { addTokenCommands } from './tokens.ts';
import { addWatchingCommand } from './watching.ts';
import { addWebhookCommands } from './webhooks.ts';

/** The headings of `belay --help`, in order. */
const TASKS = {
  'Build a project:': ['init', 'dev', 'sign-in', 'check'],
  'Work with runs:': ['runs', 'reviews', 'actions', 'events'],
  'Tune the policy:': ['policy', 'backtest', 'watching', 'calibrate'],
  'Test:': ['test', 'drill', 'chaos'],
  'Release a new version of a flow:': ['release', 'shadow', 'canary', 'monitors'],
  'Connect other programs:': ['token', 'mcp', 'webhooks'],
  'Deploy and operate:': ['serve', 'worker', 'migrate', 'doctor', 'restore', 'erase'],
};

const { version, description } = packageInfo();
export const program = new Command('belay')
  .description(description)
  .version(version, '-V, --version', 'print the version')
  .helpOption('-h, --help', 'print this help')
  .commandsGroup('Get help:')
  .helpCommand('help [command]', 'print the help of a command')
  .exitOverride()
  .showHelpAfterError('Add --help for usage.')
  .hook('preAction', (_program, command) => {
    if (command.opts().json) reserveStdout();
  });
for (const addCommands of [
  addInitCommand,
  addProcessCommands,
  addMcpCommand,
  addMigrateCommand,
  addCheckCommand,
  addDoctorCommand,
  addRestoreCommands,
  addPolicyCommands,
  addRunCommands,
  addEventCommands,
  addReviewCommands,
  addActionCommands,
  addEraseCommand,
  addTokenCommands,
  addWebhookCommands,
  addTestCommands,
  addDrillCommands,
  addChaosCommands,
  addReleaseCommands,
  addCalibrateCommand,
  addBacktestCommand,
  addWatchingCommand,
]) {
  addCommands(program);
}

for (const [heading, names] of Object.entries(TASKS))
  for (const command of program.commands) if (names.includes(command.name())) command.helpGroup(heading);
// Commander lists commands in the order in which they were added, and one file may add commands of several tasks.
const order = Object.values(TASKS).flat();
(program.commands as Command[]).sort((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()));
