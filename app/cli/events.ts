import type { Command } from 'commander';
import type { SendEvent } from '../../src/api/events.ts';
import { count } from '../../src/values/text.ts';
import { jsonArgument } from './options.ts';
import { connect, type RemoteOptions, remoteCommand, show } from './remote.ts';
import { print } from './terminal.ts';

export function addEventCommands(program: Command): void {
  const events = program.command('events').description('send the events that runs wait for');

  remoteCommand(events, 'send <name>', 'send an event to the runs that wait for it, or soon will')
    .option('--payload <json>', 'what the next step gets', jsonArgument)
    .option('--id <id>', 'makes the command safe to repeat')
    .option('--tenant <tenant>', 'the tenant of those runs')
    .option('--subject <subject>', 'what the event is about, for erasure')
    .action(async (name: string, options: RemoteOptions & Omit<SendEvent, 'name'>) => {
      const { payload, id, tenant, subject } = options;
      const client = await connect(options);
      show(options, await client.events.send({ name, payload, id, tenant, subject }), ({ runs }) =>
        print(runs > 0 ? `Given to ${count(runs, 'run')}.` : 'No run waits for it yet, so it is kept.'),
      );
    });
}
