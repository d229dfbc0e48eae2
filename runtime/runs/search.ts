// The index holds a row's words as they were written, and some may be hidden from a reader. If a search went by the
// index alone, it would spell those out letter by letter. So each match has to match again in what its reader is shown.

import { EVERY_ROLE, holdsRole } from '../../policies/permissions.ts';
import { HIDDEN } from '../../policies/visibility/mask.ts';
import type { Caller } from '../../src/api/identity.ts';
import { limits } from '../../src/limits.ts';
import type { Runtime } from '../runtime.ts';
import type { PageRequest } from '../store/runs/listings.ts';
import { readLater, readRequests } from '../store/search/texts.ts';
import { holdsAll, partOfTitle, type Titled, termsOf, wordsOfRequest, wordsOfTitled } from '../store/search/words.ts';
import { screenAll } from './screening.ts';

/** A run, or one of its writes or reviews. */
type Listed = { seq: string } & ({ id: string } | (Titled & { runId: string }));

interface Searcher {
  runtime: Runtime;
  caller: Caller;
}

/** Reads a list. With a `q`, it leaves out the rows that only something hidden from the caller has matched. */
export async function found<Query extends PageRequest & { q?: string }, Row extends Listed>(
  { runtime, caller }: Searcher,
  query: Query,
  read: (query: Query) => Promise<Row[]>,
): Promise<Row[]> {
  const { q, limit } = query;
  if (q === undefined || runtime.policy.data.size === 0 || holdsRole(caller, EVERY_ROLE)) return read(query);
  const rows: Row[] = [];
  // It reads on until the page is full, since a short page with a cursor would tell of the rows that were left out.
  for (let { after } = query, leftOut = 0; rows.length < limit && leftOut < limits.hiddenMatches; ) {
    const matches = await read({ ...query, after });
    const visible = await matchingAsShown({ runtime, caller }, q, matches);
    rows.push(...visible);
    if (matches.length < limit) break;
    leftOut += matches.length - visible.length;
    after = matches.at(-1)?.seq;
  }
  return rows.slice(0, limit);
}

async function matchingAsShown<Row extends Listed>(
  { runtime, caller }: Searcher,
  query: string,
  rows: Row[],
): Promise<Row[]> {
  if (rows.length === 0) return [];
  const runIdOf = (row: Listed): string => ('runId' in row ? row.runId : row.id);
  const ids = [...new Set(rows.map(runIdOf))];
  const [requests, later] = await Promise.all([
    readRequests(runtime.db, ids),
    rows.some((row) => 'runId' in row) ? [] : readLater(runtime.db, ids),
  ]);
  const texts = rows.flatMap((row: Listed) => {
    const run = requests.find(({ id }) => id === runIdOf(row));
    const items = 'runId' in row ? [row] : later.filter(({ runId }) => runId === row.id);
    return run ? { seq: row.seq, run, items: items.map(({ title, input }) => ({ title, input })) } : [];
  });
  const shown = withoutMarks(await screenAll(runtime, caller, texts, ({ run }) => run.id));
  const terms = termsOf(query);
  const part = rows.some((row) => 'topic' in row) ? partOfTitle(query) : undefined;
  const matching = shown.filter(
    ({ run, items }) =>
      holdsAll([...wordsOfRequest(run), ...items.flatMap(wordsOfTitled)], terms) ||
      (part !== undefined && items.some(({ title }) => title.toLowerCase().includes(part))),
  );
  return rows.filter((row) => matching.some(({ seq }) => seq === row.seq));
}

/** The mark that stands for a hidden value must not match in its place. */
function withoutMarks<T>(shown: T): T {
  return JSON.parse(JSON.stringify(shown).replaceAll(HIDDEN, '\uFFFD')) as T;
}
