import type { Command } from 'commander';
import type { SendEvent } from '../../src/api/events.ts';
import { count } from '../../src/values/text.ts';
import { jsonArgument } from './options.ts';
import { connect, type RemoteOptions, remoteCommand } from './remote.ts';
import { print, show } from './terminal.ts';

export function addEventCommands(program: Command): void {
  const events = program.command('events').description('send the events that runs wait for');

  remoteCommand(events, 'send', 'send an event to the runs that wait for it, or soon will')
    .argument('<name>', 'the name of the event, as the flow gives it to to.wait()')
    .option('--payload <json>', 'the data that the step after the wait gets as its input', jsonArgument)
    .option(
      '--id <id>',
      'an id of your own for the event. Repeating the command with the same id sends no second event',
    )
    .option('--tenant <tenant>', 'the tenant whose runs get the event')
    .option('--subject <subject>', 'what the event is about, so that "belay erase" can find it')
    .action(async (name: string, options: RemoteOptions & Omit<SendEvent, 'name'>) => {
      const { payload, id, tenant, subject } = options;
      const client = await connect(options);
      show(options, await client.events.send({ name, payload, id, tenant, subject }), ({ runs }) =>
        print(runs > 0 ? `Given to ${count(runs, 'run')}.` : 'No run waits for it yet, so it is kept.'),
      );
    });
}
