import type { Command } from 'commander';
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
import { jsonOption } from './options.ts';
import { readRecord, storedDataOption } from './stored.ts';
import { print, printTable, show } from './terminal.ts';
import { databaseNow, type Moment, timeOf, timeOption } from './time.ts';

const NONE = 'No restore is open.';
const SURVEY_IS_DUE = 'A worker has yet to compare the record with Temporal, and no run moves until one has.';

export function addRestoreCommands(program: Command): void {
  const restore = program.command('restore').description('recover after Postgres has been restored from a backup');
  const command = <Given extends Options>(
    name: string,
    work: (db: Database, options: Given) => Promise<void>,
  ): Command =>
    restore
      .command(name)
      .addOption(storedDataOption())
      .addOption(jsonOption())
      .action((options: Given) => readRecord(options.dataDir, (db) => work(db, options)));

  command('status', status).description('list the writes and the runs that are missing from the restored database');
  command('declare', declare)
    .description(
      'treat every stored run as if it may have written since the backup. Use it if Temporal has lost data too',
    )
    .addOption(timeOption('--since <time>', 'when the backup began').makeOptionMandatory());
  command('close', close)
    .description('return to normal, once you have dealt with what was lost')
    .option('--force', 'close even though a lost write could still be made a second time');
}

interface Options {
  dataDir: string;
  json?: boolean;
}

async function status(db: Database, options: Options): Promise<void> {
  const surveyed = await isSurveyed(db);
  const restore = await openRestore(db);
  const lost = restore ? await lostAttempts(db, restore) : [];
  const writes = lost
    .toSorted((a, b) => a.firstAttemptAtMs - b.firstAttemptAtMs)
    .map(({ id, name, kind, runId, firstAttemptAtMs }) => {
      return { id, name, kind, runId, sentAt: new Date(firstAttemptAtMs).toISOString() };
    });
  const ahead = restore ? await runsAhead(db, restore) : [];
  const runs = ahead.map((run) => ({ id: run.runId, status: run.status ?? 'lost', mayHaveSentMore: run.hasGap }));
  const open = restore && { since: restore.since, noticedAt: restore.noticedAt, declared: restore.isDeclared };

  show(options, { surveyed, restore: open ?? null, writes, runs }, () => {
    if (!surveyed) print(SURVEY_IS_DUE);
    if (!open) return print(NONE);
    print(`The record has lost the time from about ${open.since.toISOString()} to ${open.noticedAt.toISOString()}.`);
    if (open.declared) print('An operator has declared it, so any older run may have written more than is listed.');

    print('', `${count(writes.length, 'write')} sent and missing from the ledger.`);
    const sent = writes.map(({ sentAt, id, name, kind, runId }) => [sentAt, id, name, kind, runId]);
    if (sent.length > 0) printTable(['SENT', 'KEY', 'ACTION', 'KIND', 'RUN'], sent);

    print('', `${count(runs.length, 'run')} had got further than the record.`);
    const rows = runs.map((run) => [run.id, run.status, run.mayHaveSentMore ? 'may have sent more' : '']);
    if (rows.length > 0) printTable(['RUN', 'STATUS', 'NOTE'], rows);
  });
}

async function declare(db: Database, options: Options & { since: Moment }): Promise<void> {
  const { bringUpToDate } = await import('../../runtime/store/database/schema.ts');
  await bringUpToDate(db);
  const now = await databaseNow(db);
  const since = timeOf(options.since, now);
  if (since > now) {
    const fix = 'Give the time at which the backup began.';
    throw new BelayError('invalid_usage', `--since (${since.toISOString()}) is in the future.`, { fix });
  }
  await db.transaction((tx) => declareRestore(tx, since));
  show(options, { since }, () =>
    print(`Every stored run is taken to have written after ${since.toISOString()}, until "belay restore close".`),
  );
}

async function close(db: Database, options: Options & { force?: boolean }): Promise<void> {
  if (!(await isSurveyed(db))) throw new BelayError('invalid_usage', SURVEY_IS_DUE, { fix: 'Start "belay worker".' });
  const restore = await openRestore(db);
  if (!restore) return show(options, { closed: false }, () => print(NONE));
  const lost = (await lostAttempts(db, restore)).length;
  const open = (await runsAhead(db, restore)).filter((run) => run.status === 'running').length;
  if (!options.force && (lost + open > 0 || restore.isDeclared)) {
    const left = restore.isDeclared
      ? 'This restore was declared, so Belay cannot tell what is left'
      : `The ledger lacks ${count(lost, 'write')}, and the record has ${count(open, 'run')} open that had got further`;
    throw new BelayError('invalid_usage', `${left}. After closing, nothing stops a lost write from being made again.`, {
      fix: 'See to what "belay restore status" lists, then pass --force.',
    });
  }
  await closeRestore(db, restore);
  show(options, { closed: true }, () => print('The restore is closed.'));
}
