import { type Command, InvalidArgumentError } from 'commander';
import type { Database } from '../../runtime/store/database/database.ts';
import { isSurveyed } from '../../runtime/store/restores/incarnation.ts';
import {
  closeRestore,
  declareRestore,
  lostAttempts,
  openRestore,
  runsAhead,
} from '../../runtime/store/restores/losses.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { count } from '../../src/values/text.ts';
import { dataDirOption } from './options.ts';
import { readRecord } from './stored.ts';
import { print, printTable } from './terminal.ts';

const NONE = 'No restore is open.';
const SURVEY_IS_DUE = 'A worker has yet to compare the record with Temporal, and no run moves until one has.';

export function addRestoreCommands(program: Command): void {
  const restore = program.command('restore').description('see to a database that has gone back in time');
  const command = (name: string, description: string): Command =>
    restore
      .command(name)
      .description(description)
      .addOption(dataDirOption('without DATABASE_URL: where "belay dev" keeps its data'));

  command('status', 'list the writes and the runs that the record has lost').action(({ dataDir }: Options) =>
    readRecord(dataDir, status),
  );
  command('declare', 'put every older run in doubt, where Temporal cannot tell what was lost')
    .requiredOption('--since <time>', 'when the backup was begun, such as 2027-01-31T02:00:00Z', pastTime)
    .action(({ dataDir, since }: Options & { since: Date }) => readRecord(dataDir, (db) => declare(db, since)));
  command('close', 'end the doubt, once what was lost has been seen to')
    .option('--force', 'close it even though a lost write could still be made again')
    .action(({ dataDir, force }: Options & { force?: boolean }) => readRecord(dataDir, (db) => close(db, force)));
}

interface Options {
  dataDir: string;
}

function pastTime(text: string): Date {
  const time = new Date(/^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text) ? text : Number.NaN);
  if (time <= new Date()) return time;
  throw new InvalidArgumentError('Give a time in the past, with its zone, such as 2027-01-31T02:00:00Z.');
}

async function status(db: Database): Promise<void> {
  if (!(await isSurveyed(db))) print(SURVEY_IS_DUE);
  const restore = await openRestore(db);
  if (!restore) return print(NONE);
  print(
    `The record has lost the time from about ${restore.since.toISOString()} to ${restore.noticedAt.toISOString()}.`,
  );
  if (restore.isDeclared) print('An operator has declared it, so any older run may have written more than is listed.');

  const lost = await lostAttempts(db, restore);
  print('', `${count(lost.length, 'write')} sent and missing from the ledger.`);
  const writes = lost.map(({ id, name, kind, runId, firstAttemptAtMs }) => [
    new Date(firstAttemptAtMs).toISOString(),
    ...[id, name, kind, runId],
  ]);
  if (lost.length > 0) printTable(['SENT', 'KEY', 'ACTION', 'KIND', 'RUN'], writes.sort(byFirstColumn));

  const runs = await runsAhead(db, restore);
  print('', `${count(runs.length, 'run')} had got further than the record.`);
  const rows = runs.map((run) => [run.runId, run.status ?? 'lost', run.hasGap ? 'may have sent more' : '']);
  if (runs.length > 0) printTable(['RUN', 'STATUS', 'NOTE'], rows);
}

function byFirstColumn([first = '']: string[], [second = '']: string[]): number {
  return first.localeCompare(second);
}

async function declare(db: Database, since: Date): Promise<void> {
  const { bringUpToDate } = await import('../../runtime/store/database/schema.ts');
  await bringUpToDate(db);
  await db.transaction((tx) => declareRestore(tx, since));
  print('Every run that is stored now is taken to have written, until "belay restore close".');
}

async function close(db: Database, force = false): Promise<void> {
  if (!(await isSurveyed(db))) throw new BelayError('invalid_usage', SURVEY_IS_DUE, { fix: 'Start "belay worker".' });
  const restore = await openRestore(db);
  if (!restore) return print(NONE);
  const lost = (await lostAttempts(db, restore)).length;
  const open = (await runsAhead(db, restore)).filter((run) => run.status === 'running').length;
  if (!force && (lost + open > 0 || restore.isDeclared)) {
    const left = restore.isDeclared
      ? 'This restore was declared, so Belay cannot tell what is left'
      : `The ledger lacks ${count(lost, 'write')}, and the record has ${count(open, 'run')} open that had got further`;
    throw new BelayError('invalid_usage', `${left}. After closing, nothing stops a lost write from being made again.`, {
      fix: 'See to what "belay restore status" lists, then pass --force.',
    });
  }
  await closeRestore(db, restore);
  print('The restore is closed.');
}
