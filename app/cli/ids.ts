// One rule for every id that a command takes: the whole id, or the start of a random one.

import { Argument, Option } from 'commander';
import type { Client } from '../../src/api/client.ts';
import type { IdKind, IdMatches } from '../../src/api/ids.ts';
import type { Page } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { printError, relativeTime } from './terminal.ts';

/** As many as the console shows. With fewer, a slip of the finger could name something else. */
const PREFIX_CHARS = 8;

/** A UUID or an id such as `call-…`, perhaps after a tenant. The group is its random part. */
const RANDOM_ID = /(?:^|:)(?:([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})|(?:call|chat|shadow|wf)-([A-Za-z\d]{24,32}))$/;

export const OR_PREFIX = `whole, or the first ${PREFIX_CHARS} or more characters of a random id`;

type Kind = IdKind | 'token';

const WHERE_LISTED: Record<Kind, string> = {
  run: '"belay runs list" shows the runs that your token may see.',
  review: '"belay reviews list" shows the open reviews that your token may see.',
  action: '"belay actions list" shows the writes that your token may see.',
  drill: "The console's Drills page shows the drills.",
  token: '"belay token list" shows the tokens.',
};

export function idArgument(kind: IdKind, usage = '<id>'): Argument {
  return new Argument(usage, `the ${kind}'s id: ${OR_PREFIX}`);
}

export function runOption(meaning: string, flags = '--run <id>'): Option {
  return new Option(flags, `${meaning}. Give the run's id ${OR_PREFIX}`);
}

/**
 * The id that `given` stands for, or undefined if no id begins with it. Throws if there is any doubt.
 * A chosen id is never completed: whoever types "order-1" after that run has been removed does not mean "order-12".
 */
export function chooseId(kind: Kind, given: string, { exact, items, hasMore }: IdMatches): string | undefined {
  const [first] = items;
  if (exact !== undefined || !first) return exact;
  const refusal = (code: 'not_found' | 'invalid_usage', problem: string, fix: string): BelayError => {
    const lines = items.map(({ id, name, createdAt }) => `  ${id}  ${name}, ${relativeTime(createdAt)}`);
    return new BelayError(code, [problem, ...lines, ...(hasMore ? ['  and more'] : [])].join('\n'), { fix });
  };
  const none = `There is no ${kind} ${JSON.stringify(given)}.`;
  if (!items.some(({ id }) => RANDOM_ID.test(id)))
    throw refusal(
      'not_found',
      `${none} These ids begin with it:`,
      'Give the whole id. Only a random id can be shortened.',
    );
  if (items.length > 1) {
    const problem = `The ids of several ${kind}s begin with ${JSON.stringify(given)}:`;
    throw refusal(
      'invalid_usage',
      problem,
      `Give enough of the id to tell them apart, and ${PREFIX_CHARS} characters at least.`,
    );
  }
  const [, uuid, hash = ''] = RANDOM_ID.exec(first.id) ?? [];
  if (!given.toLowerCase().includes((uuid ?? hash).slice(0, PREFIX_CHARS).toLowerCase()))
    throw refusal(
      'not_found',
      `${none} This id begins with it:`,
      `Give at least ${PREFIX_CHARS} of its random characters.`,
    );
  printError(`Using the ${kind} ${first.id}.`);
  return first.id;
}

/**
 * Calls `act` with the id as it was given, and only if there is no such thing, with the id that it is the start of.
 * So an exact id always wins, even one that the token may act on but not list.
 */
export async function withId<T>(
  client: Client,
  kind: IdKind,
  given: string,
  act: (id: string) => Promise<T>,
): Promise<T> {
  if (given.trim() === '')
    throw new BelayError('invalid_usage', `The ${kind}'s id is empty.`, { fix: WHERE_LISTED[kind] });
  // Only a run's id can be any text. A word such as "summary" would name another route.
  if (kind !== 'run' && !/^[\da-f-]+$/i.test(given)) noSuch(kind, given);
  try {
    return await act(given);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    const matches = await matchesOf(client, kind, given);
    if (!matches || matches.exact !== undefined) throw error;
    return act(chooseId(kind, given, matches) ?? noSuch(kind, given));
  }
}

/** For a list that an option narrows to one run. An unknown run is an error, since an empty list would mislead. */
export async function ofRun<Item>(
  client: Client,
  given: string | undefined,
  list: (run?: string) => Promise<Page<Item>>,
): Promise<Page<Item>> {
  if (given === undefined) return list();
  return withId(client, 'run', given, async (run) => {
    const page = await list(run);
    if (page.items.length === 0) await client.runs.get(run);
    return page;
  });
}

/** Undefined if the server is too old to tell, or if no id could begin so. */
function matchesOf(client: Client, kind: IdKind, prefix: string): Promise<IdMatches | undefined> {
  return client.ids({ kind, prefix }).catch((error: BelayError) => {
    if (['not_found', 'invalid_request'].includes(error.code)) return undefined;
    throw error;
  });
}

function isNotFound(error: unknown): boolean {
  return error instanceof BelayError && error.code === 'not_found';
}

function noSuch(kind: Kind, given: string): never {
  throw new BelayError('not_found', `There is no ${kind} ${JSON.stringify(given)}.`, { fix: WHERE_LISTED[kind] });
}
