import type { Command } from 'commander';
import { type WatchReport, watchNotice } from '../../src/api/watching.ts';
import { count } from '../../src/values/text.ts';
import { durationArgument } from './options.ts';
import { connect, type RemoteOptions, remoteCommand, show } from './remote.ts';
import { print, printTable } from './terminal.ts';

export function addWatchingCommand(program: Command): void {
  remoteCommand(program, 'watching', 'count what each watched rule and guard would have held or denied')
    .option('--since <duration>', 'only calls that were made this recently, such as 7d', durationArgument)
    .action(async (options: RemoteOptions & { since?: number }) => {
      const client = await connect(options);
      const since = options.since && new Date(Date.parse((await client.me()).now) - options.since).toISOString();
      show(options, await client.watching.report({ since: since || undefined }), printReport);
    });
}

function printReport({ watching, writes, items }: WatchReport): void {
  print(watching ? watchNotice(watching) : 'Watch mode is off. Every rule and guard is enforced.');
  if (items.length === 0) return print('No call has been watched.');
  print(`Of ${count(writes.calls, 'watched write')}, ${writes.review} would be held and ${writes.deny} denied.`, '');
  printTable(
    ['CHECK', 'ON', 'CALLS', 'HELD', 'DENIED', 'LATEST RUNS'],
    items.map(({ check, name, calls, review, deny, runIds }) => [
      ...[check, name, `${calls}`, `${review}`, `${deny}`],
      [...new Set(runIds)].join(' '),
    ]),
  );
  if (writes.review + writes.deny > 0) print('', '"belay actions list --check <check>" lists the writes of one.');
}
