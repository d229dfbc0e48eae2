// What the commands that talk to a running Belay share.

import { type Command, Option } from 'commander';
import { type Client, type ClientOptions, createClient, type PageQuery } from '../../src/api/client.ts';
import type { Page } from '../../src/api/resources.ts';
import { WATCHED_FILTERS, watchNotice } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { readDevAccess } from '../local/dev-access.ts';
import { dataDirOption, wholeNumber } from './options.ts';
import { printError, printJson } from './terminal.ts';

export interface RemoteOptions {
  url?: string;
  dataDir: string;
  json?: boolean;
}

export function remoteCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--url <url>', 'the API, with its token in BELAY_TOKEN (default: BELAY_URL, or the running "belay dev")')
    .addOption(dataDirOption())
    .option('--json', 'print JSON');
}

export function listCommand(parent: Command, description: string): Command {
  return remoteCommand(parent, 'list', description)
    .option('--limit <count>', 'how many at most', wholeNumber(1, 100_000), 50)
    .hook('postAction', async (command) => {
      const { watching } = await (await connect(command.opts<RemoteOptions>())).me();
      if (watching) printError(watchNotice(watching));
    });
}

export function watchedOption(): Option {
  return new Option('--watched <verdict>', 'by what watched rules and guards would have done').choices(WATCHED_FILTERS);
}

export async function connect(options: RemoteOptions): Promise<Client> {
  return createClient(await accessTo(options));
}

export async function accessTo({ url = process.env.BELAY_URL, dataDir }: RemoteOptions): Promise<ClientOptions> {
  const dev = await readDevAccess(dataDir);
  // The dev token goes to the dev server and nowhere else.
  const token = process.env.BELAY_TOKEN || (!url || url === dev?.url ? dev?.token : undefined);
  const address = url || dev?.url;
  if (address && token) return { url: address, token };
  const problem = address ? 'BELAY_TOKEN is not set.' : `No "belay dev" is running on ${dataDir}.`;
  throw new BelayError('invalid_usage', problem, { fix: 'Start "belay dev", or set BELAY_URL and BELAY_TOKEN.' });
}

export function show<T>({ json }: RemoteOptions, value: T, asText: (value: T) => void): void {
  if (json) printJson(value);
  else asText(value);
}

export async function collect<Item>(
  read: (page: PageQuery) => Promise<Page<Item>>,
  most = Infinity,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let next: string | undefined;
  do {
    const page = await read({ after: next, limit: Math.min(limits.pageItems, most - items.length) });
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < most);
  return { items, next };
}

export function showList<Item>(
  options: RemoteOptions,
  page: Page<Item>,
  noun: string,
  asTable: (items: Item[]) => void,
): void {
  show(options, page, ({ items, next }) => {
    if (items.length === 0) printError(`No ${noun}.`);
    else asTable(items);
    if (next) printError('There are more. Raise --limit to see them.');
  });
}
