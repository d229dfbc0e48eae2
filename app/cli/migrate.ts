import type { Command } from 'commander';
import { refuseNewer, schemaState } from '../../runtime/store/database/schema.ts';
import { jsonOption } from './options.ts';
import { readRecord, storedDataOption } from './stored.ts';
import { print, show } from './terminal.ts';

const UP_TO_DATE = 'The schema is up to date.';

interface Options {
  check?: boolean;
  dataDir: string;
  json?: boolean;
}

export function addMigrateCommand(program: Command): void {
  program
    .command('migrate')
    .description("bring Belay's tables in Postgres up to date")
    .option('--check', 'change nothing, and exit with 1 if a migration is pending')
    .addOption(storedDataOption())
    .addOption(jsonOption())
    .action((options: Options) => (options.check ? check : migrate)(options));
}

async function migrate(options: Options): Promise<void> {
  const { bringUpToDate } = await import('../../runtime/store/database/schema.ts');
  const applied = await readRecord(options.dataDir, bringUpToDate);
  show(options, { applied, pending: [] }, () =>
    print(
      applied.map((name) => `Applied ${name}`),
      UP_TO_DATE,
    ),
  );
}

async function check(options: Options): Promise<void> {
  const state = await readRecord(options.dataDir, schemaState);
  refuseNewer(state);
  const { pending } = state;
  const lines = pending.length === 0 ? [UP_TO_DATE] : pending.map((name) => `Pending ${name}`);
  show(options, { applied: [], pending }, () => print(lines));
  if (pending.length > 0) process.exitCode = 1;
}
