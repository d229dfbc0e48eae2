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
import { addTokenCommands } from './tokens.ts';
import { addWatchingCommand } from './watching.ts';
import { addWebhookCommands } from './webhooks.ts';

const { version, description } = packageInfo();
export const program = new Command('belay')
  .description(description)
  .version(version)
  .exitOverride()
  .showHelpAfterError('Add --help for usage.');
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
