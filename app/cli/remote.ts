// What the commands that talk to a running Belay share.

import { type Command, Option } from 'commander';
import { type Client, type ClientOptions, createClient, type PageQuery } from '../../src/api/client.ts';
import type { Page } from '../../src/api/resources.ts';
import { WATCHED_FILTERS, watchNotice } from '../../src/api/watching.ts';
import { errorCodes } from '../../src/errors/codes.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { readDevAccess } from '../local/dev-access.ts';
import { dataDirOption, jsonOption, limitOption } from './options.ts';
import { printError, show } from './terminal.ts';

export interface RemoteOptions {
  url?: string;
  dataDir: string;
  json?: boolean;
}

export function remoteCommand(parent: Command, usage: string, description: string, json = jsonOption()): Command {
  return parent
    .command(usage)
    .description(description)
    .option(
      '--url <url>',
      'the address of a running Belay, whose token is in BELAY_TOKEN (default: BELAY_URL, or else that of "belay dev")',
    )
    .addOption(dataDirOption())
    .addOption(json);
}

export function listCommand(parent: Command, description: string): Command {
  return remoteCommand(parent, 'list', description)
    .addOption(limitOption(50))
    .hook('postAction', async (command) => {
      const { watching } = await (await connect(command.opts<RemoteOptions>())).me();
      if (watching) printError(watchNotice(watching));
    });
}

export function watchedOption(): Option {
  return new Option(
    '--watched <verdict>',
    'only those that rules and guards in watch mode would have treated this way',
  ).choices(WATCHED_FILTERS);
}

export async function connect(options: RemoteOptions): Promise<Client> {
  return createClient(await accessTo(options));
}

/** The Belay that this command talks to, and where its address and its token came from. */
let target: { url: string; urlFrom?: string; isDevToken: boolean } | undefined;

export async function accessTo({ url: given, dataDir }: RemoteOptions): Promise<ClientOptions> {
  const url = given ?? process.env.BELAY_URL;
  const urlFrom = url ? (given ? '--url' : 'BELAY_URL') : undefined;
  if (url && !(/^https?:\/\//i.test(url) && URL.canParse(url))) {
    const fix = 'Write it with its scheme, as in http://127.0.0.1:7420.';
    throw new BelayError('invalid_usage', `${urlFrom} is not an HTTP address.`, { fix });
  }
  const dev = await readDevAccess(dataDir);
  const address = url || dev?.url;
  if (!address) {
    const fix = 'Start "belay dev" in this folder. To reach a deployment instead, set BELAY_URL and BELAY_TOKEN.';
    throw new BelayError('invalid_usage', `No "belay dev" is running on ${dataDir}.`, { fix });
  }
  // The dev token goes to the dev server and nowhere else.
  const token = process.env.BELAY_TOKEN || (address === dev?.url ? dev.token : undefined);
  if (!token) {
    const fix = `Set it to a token of the Belay that ${urlFrom} names. "belay token create" makes one.`;
    throw new BelayError('invalid_usage', 'BELAY_TOKEN is not set.', { fix });
  }
  const isKnown = target?.url === address;
  target = { url: address, urlFrom, isDevToken: !process.env.BELAY_TOKEN };
  // Asked first, so that another service is sent no input, and its answer is not taken for a result.
  if (!isKnown) await createClient({ url: address, token }).me();
  return { url: address, token };
}

/** The API's advice is for a program that sends requests. A person at a terminal needs to hear which setting to mend. */
export function inTermsOfCommands(error: BelayError): BelayError {
  const { code, message } = error;
  if (!target || error.fix !== errorCodes[code]?.[1]) return error;
  const { url, urlFrom, isDevToken } = target;
  const advised = (fix: string): BelayError => new BelayError(code, message, { fix });
  if (code === 'unauthenticated') {
    if (isDevToken) return advised('Restart "belay dev", which then makes a new token.');
    const orUnset = urlFrom ? '' : ', or unset it to use that of "belay dev"';
    return advised(`Set BELAY_TOKEN to a token of the Belay at ${url}${orUnset}. "belay token create" makes one.`);
  }
  if (code === 'unavailable' && message.includes(url.replace(/\/+$/, ''))) {
    if (!urlFrom) return advised('The "belay dev" of this folder does not answer. Start it again.');
    return advised(`Check that ${urlFrom} is the address of Belay's API, and that "belay serve" is running there.`);
  }
  if (code === 'not_found' && message.startsWith('There is no route') && urlFrom)
    return advised(
      `Check that ${urlFrom} does not end in a path such as /v1, and that the server runs this version of Belay.`,
    );
  return error;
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
