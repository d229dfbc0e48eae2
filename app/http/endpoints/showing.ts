import { holdsContent } from '../../../policies/visibility/fields.ts';
import { hasScreened, screenAll } from '../../../runtime/runs/screening.ts';
import { pageOf } from '../../../runtime/runs/views.ts';
import type { PageRequest } from '../../../runtime/store/runs/listings.ts';
import { noSuchRun } from '../../../runtime/store/runs/runs.ts';
import type { Page } from '../../../src/api/resources.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import type { Call } from '../endpoint.ts';

type Asker = Pick<Call, 'runtime' | 'caller'>;

/** They answer with counts and settings, or with a drill's report, which is what its own caller has uploaded. */
export const NEED_NO_SCREEN = new Set([
  ...['getIdentity', 'listTools', 'summarizeQueue', 'eraseSubject', 'listMonitors', 'getWatchReport'],
  ...['listCandidates', 'previewRollback', 'rollBackCanary'],
  ...['startDrill', 'listDrills', 'getDrill', 'renewDrill', 'endDrill', 'getMatches', 'sendEvent'],
  ...['getDrillSetting', 'listServed', 'findIds'],
  // Its reasons hold names and times, and nothing of a run's content.
  'decideReviews',
]);

/** A route that has forgotten to screen its answer gives none. */
export function requireScreened(name: string, { caller }: Pick<Call, 'caller'>, answer: unknown): void {
  if (hasScreened(caller) || NEED_NO_SCREEN.has(name) || !holdsContent(answer)) return;
  throw new BelayError('internal_error', `The answer of ${name} was not screened for its reader.`);
}

export async function shown<T>({ runtime, caller }: Asker, runId: string, resource: T): Promise<T> {
  return (await screenAll(runtime, caller, [resource], () => runId))[0] ?? noSuchRun(runId);
}

interface Listing<Query, Row, Item> {
  read: (query: Query) => Promise<Row[]>;
  view: (row: Row) => Item;
  runIdOf: (item: Item) => string;
}

export async function shownPage<Query extends PageRequest, Row extends { seq: string }, Item>(
  { runtime, caller, query }: Asker & { query: Query },
  { read, view, runIdOf }: Listing<Query, Row, Item>,
): Promise<Page<Item>> {
  // One row more than the page holds shows whether another page follows.
  const page = pageOf(await read({ ...query, limit: query.limit + 1 }), query.limit, view);
  return { ...page, items: await screenAll(runtime, caller, page.items, runIdOf) };
}
