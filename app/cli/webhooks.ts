import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { BelayError } from '../../src/errors/errors.ts';
import { suggest } from '../../src/values/text.ts';
import { configOption, jsonOption, limitOption } from './options.ts';
import { type RemoteOptions, showList } from './remote.ts';
import { readRecord, storedDataOption } from './stored.ts';
import { print, printTable, relativeTime, show } from './terminal.ts';

export function addWebhookCommands(program: Command): void {
  const webhooks = program.command('webhooks').description('test a webhook, and list or retry its failed deliveries');
  const stored = (usage: string, description: string): Command =>
    webhooks.command(usage).description(description).addOption(storedDataOption()).addOption(jsonOption());

  webhooks
    .command('test')
    .description('send one test event to a webhook from this machine. It needs no running Belay')
    .argument('<name>', 'the name of the webhook in the config')
    .addOption(configOption())
    .addOption(jsonOption())
    .action(sendTest);

  stored('failures', 'list the deliveries whose last attempt failed')
    .argument('[name]', 'only the deliveries of this webhook')
    .addOption(limitOption(50, 10_000))
    .action(listFailures);

  stored('retry', "send a webhook's failed deliveries again")
    .argument('<name>', 'the name of the webhook in the config')
    .action(async (name: string, options: RemoteOptions) => {
      const { retryDeliveries } = await import('../../runtime/store/webhooks/deliveries.ts');
      const queued = await readRecord(options.dataDir, (db) => retryDeliveries(db, name));
      if (queued > 0)
        return show(options, { queued }, () =>
          print(`Queued ${queued} ${queued === 1 ? 'delivery' : 'deliveries'} again.`),
        );
      const fix = '"belay webhooks failures" lists those that have.';
      throw new BelayError('not_found', `No webhook named ${JSON.stringify(name)} has a failed delivery.`, { fix });
    });
}

async function sendTest(name: string, options: { config: string; json?: boolean }): Promise<void> {
  const [{ loadDeployment }, { send }] = await Promise.all([
    import('../process/load-config.ts'),
    import('../../runtime/webhooks/send.ts'),
  ]);
  const { webhooks } = await loadDeployment(options.config);
  const webhook = webhooks.find((known) => known.name === name);
  if (!webhook) {
    const names = webhooks.map((known) => known.name);
    const fix = 'Name one of the "webhooks" of the config.';
    throw new BelayError('invalid_usage', `There is no webhook ${JSON.stringify(name)}. ${suggest(name, names)}`, {
      fix,
    });
  }
  const id = randomUUID();
  const payload = { type: 'webhook.test', timestamp: new Date().toISOString(), data: {} } as const;
  const attempt = await send(webhook, { id, payload });
  if (attempt.ok) return show(options, { webhook: name, id }, () => print(`"${name}" took the test event ${id}.`));
  const fix = 'Check its URL, and that the receiver is up and has the same secret.';
  throw new BelayError('call_failed', `"${name}" did not take the test event. ${attempt.error}.`, { fix });
}

async function listFailures(webhook: string | undefined, options: RemoteOptions & { limit: number }): Promise<void> {
  const { dataDir, limit } = options;
  const { failingDeliveries } = await import('../../runtime/store/webhooks/deliveries.ts');
  const rows = await readRecord(dataDir, (db) => failingDeliveries(db, { webhook, limit: limit + 1 }));
  showList(options, { items: rows.slice(0, limit), next: rows[limit]?.id }, 'failed deliveries', (items) =>
    printTable(
      ['EVENT', 'WEBHOOK', 'TYPE', 'HAPPENED', 'ATTEMPTS', 'NEXT', 'ERROR'],
      items.map(({ id, webhook, type, at, attempts, nextAttemptAt, error }) => {
        const next = nextAttemptAt ? relativeTime(nextAttemptAt.toISOString()) : 'given up';
        return [id, webhook, type, relativeTime(at.toISOString()), `${attempts}`, next, error];
      }),
    ),
  );
}
