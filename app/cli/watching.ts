import type { Command } from 'commander';
import { type WatchReport, watchNotice } from '../../src/api/watching.ts';
import { count } from '../../src/values/text.ts';
import { connect, type RemoteOptions, remoteCommand } from './remote.ts';
import { print, printTable, show } from './terminal.ts';
import { type Period, periodFor, sinceOption } from './time.ts';

export function addWatchingCommand(program: Command): void {
  remoteCommand(program, 'watching', 'count what each rule and guard in watch mode would have stopped')
    .addOption(sinceOption('only calls made'))
    .action(async (options: RemoteOptions & Period) => {
      const client = await connect(options);
      show(options, await client.watching.report(await periodFor(client, options)), printReport);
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
