// Adds to a run's journal, and reads it back.

import { LRUCache } from 'lru-cache';
import { limits } from '../../../src/limits.ts';
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import { itemOf } from '../../../src/record/branches.ts';
import type { Entry, EntryKind } from '../../../src/record/entries.ts';
import { BUILT_IN_STEPS, type Message } from '../../../src/record/message.ts';
import { only, type Queryable } from '../database/database.ts';
import { prepared, shared } from '../database/prepared.ts';

/**
 * An INSERT of the entries in the JSON parameter `entries`, for use alone or inside a larger statement. An entry whose
 * place is taken is dropped, so the first record stands.
 */
export function insertEntries(runId: string, entries: string, condition = 'true'): string {
  return `
    INSERT INTO belay.journal (run_id, id, strand, visit, turn, call, kind, data)
    SELECT ${runId}, e.* FROM json_to_recordset(${entries})
      AS e (id text, strand text, visit integer, turn integer, call integer, kind text, data json)
    WHERE ${condition}
    ON CONFLICT DO NOTHING`;
}

export async function append(db: Queryable, runId: string, ...entries: Entry[]): Promise<void> {
  await db.rows(prepared(insertEntries('$1', '$2')), [runId, JSON.stringify(entries)]);
}

export const SELECT_ENTRIES = 'SELECT id, strand, visit, turn, call, kind, data FROM belay.journal';

export type StoredEntry = Entry & { seq: string; version: number; at: Date };

export function readTrace(
  db: Queryable,
  runId: string,
  page: { after?: string; limit: number; kinds?: string[] },
): Promise<StoredEntry[]> {
  return db.rows(
    `SELECT seq, id, kind, version, strand, visit, turn, call, at, data FROM belay.journal
     WHERE run_id = $1 AND seq > $2 AND ($4::text[] IS NULL OR kind = ANY($4)) ORDER BY seq LIMIT $3`,
    [runId, page.after ?? 0, page.limit, page.kinds],
  );
}

/** One page for an event stream, which is bounded in bytes too. Its last entry may pass that bound. */
export async function readUnseen(
  db: Queryable,
  runId: string,
  { after, except }: { after: string; except: string[] },
): Promise<{ rows: StoredEntry[]; hasMore: boolean }> {
  // One entry after another, since Postgres has to unpack an entry to tell its size.
  const next = (from: string, bytes: string): string =>
    `SELECT seq, id, kind, version, strand, visit, turn, call, at, data, ${bytes} + octet_length(data::text) AS bytes
     FROM belay.journal WHERE run_id = $1 AND seq > ${from} AND seq <> ALL($3) ORDER BY seq LIMIT 1`;
  const rows = await db.rows<StoredEntry & { bytes: number }>(
    `WITH RECURSIVE page AS (
       (${next('$2', '0')})
       UNION ALL SELECT entry.* FROM page, LATERAL (${next('page.seq', 'page.bytes')}) entry WHERE page.bytes < $4
     ) SELECT * FROM page LIMIT $5`,
    [runId, after, except, limits.streamPageBytes, limits.pageItems],
  );
  const hasMore = rows.length === limits.pageItems || (rows.at(-1)?.bytes ?? 0) >= limits.streamPageBytes;
  return { rows: rows.map(({ bytes: _bytes, ...stored }) => stored), hasMore };
}

export async function countThrough(db: Queryable, runId: string, seq: string): Promise<number> {
  const sql = 'SELECT count(*)::integer FROM belay.journal WHERE run_id = $1 AND seq <= $2';
  return only(await db.rows<{ count: number }>(sql, [runId, seq])).count;
}

export function readKinds(db: Queryable, runId: string, kinds: EntryKind[]): Promise<StoredEntry[]> {
  return db.rows('SELECT * FROM belay.journal WHERE run_id = $1 AND kind = ANY($2) ORDER BY seq', [runId, kinds]);
}

// A run that writes or waits on every turn reads its journal on every turn. Only what is new crosses the network.

interface Reading {
  entries: StoredEntry[];
  bytes: number;
}

const caches = new WeakMap<Queryable, LRUCache<string, Reading>>();
/** What an entry takes besides its data. */
const ENTRY_BYTES = 300;

/** The entries are shared with later readings, and must not be changed. */
export function readStrand(db: Queryable, runId: string, strand: string): Promise<Entry[]> {
  return readOn(db, runId, 'strand = $3', [strand]);
}

/** Of all strands. The entries are shared with later readings, and must not be changed. */
export function readKindsAgain(db: Queryable, runId: string, kinds: EntryKind[]): Promise<StoredEntry[]> {
  return readOn(db, runId, 'kind = ANY($3)', [kinds]);
}

/** SQL for a strand, given as a parameter, and its branches. An index can serve it, since "/" is the character after ".". */
export function isWithinSql(ancestor: string): string {
  return `strand ~>=~ ${ancestor} AND strand ~<~ (${ancestor} || '/') AND starts_with(strand || '.', ${ancestor} || '.')`;
}

/** The same, of one strand and its branches. */
export function readWithin(db: Queryable, runId: string, strand: string, kinds: EntryKind[]): Promise<StoredEntry[]> {
  return readOn(db, runId, `kind = ANY($3) AND ${isWithinSql('$4')}`, [kinds, strand]);
}

/** The same, of all that a strand can know of. For an item of an `each`, that leaves out the other items and their list. */
export async function readKnownTo(
  db: Queryable,
  runId: string,
  strand: string,
  kinds: EntryKind[],
): Promise<StoredEntry[]> {
  const item = itemOf(strand);
  if (!item) return readKindsAgain(db, runId, kinds);
  const outside = `kind = ANY($3) AND ((strand ~>=~ 'main' AND strand ~<~ $4) OR (strand ~>=~ $5 AND strand ~<~ 'main/'))`;
  const [common, own] = await Promise.all([
    readOn(db, runId, outside, [kinds, item.prefix, item.prefix.replace(/\.$/, '/')]),
    readWithin(db, runId, item.name, kinds),
  ]);
  // The first opening also holds the run's input as it was written.
  const isList = ({ kind, strand: name, visit }: StoredEntry): boolean =>
    kind === 'message' && name === MAIN_STRAND && visit === item.visit && visit > 1;
  return [...common.filter((entry) => !isList(entry)), ...own].sort((a, b) => Number(a.seq) - Number(b.seq));
}

async function readOn(db: Queryable, runId: string, filter: string, values: unknown[]): Promise<StoredEntry[]> {
  const cache = cacheOf(db);
  const key = JSON.stringify([runId, values]);
  const known = cache.get(key) ?? { entries: [], bytes: 0 };
  const rows = await db.rows<StoredEntry & { older: number; newest: Date | null; bytes: number }>(
    shared(
      `SELECT older, newest, seq, id, kind, version, strand, visit, turn, call, at, data, octet_length(data::text) AS bytes
       FROM (
         SELECT count(*)::integer AS older, max(at) AS newest FROM belay.journal WHERE run_id = $1 AND ${filter} AND seq <= $2
       ) counted
       LEFT JOIN belay.journal ON run_id = $1 AND ${filter} AND seq > $2 ORDER BY seq`,
    ),
    [runId, known.entries.at(-1)?.seq ?? 0, ...values],
  );
  // Entries do not commit in the order of `seq`, so one may have appeared among those that were read before.
  // And after a restore, newer entries may have taken the places of those.
  const newest = known.entries.reduce((latest, { at }) => Math.max(latest, at.getTime()), 0);
  if (rows[0]?.older !== known.entries.length || Number(rows[0].newest) !== newest) {
    cache.delete(key);
    return readOn(db, runId, filter, values);
  }
  const reading = { entries: [...known.entries], bytes: known.bytes };
  for (const { older: _older, newest: _newest, bytes, ...added } of rows) {
    if (added.seq === null) continue;
    reading.entries.push(added);
    reading.bytes += bytes + ENTRY_BYTES;
  }
  // A short journal is cheaper to read again than to keep.
  if (reading.bytes > limits.journalCachedFromBytes) cache.set(key, reading, { size: reading.bytes });
  return [...reading.entries];
}

function cacheOf(db: Queryable): LRUCache<string, Reading> {
  const cache =
    caches.get(db) ??
    new LRUCache({ maxSize: limits.journalCacheBytes, ttl: limits.journalCacheMs, ttlAutopurge: true });
  caches.set(db, cache);
  return cache;
}

/** What the latest runs of one starter have ended with, newest first. `message` is null if no schema converted any of it. */
export function convertedOutputs(
  db: Queryable,
  startedBy: string,
  runs: number,
): Promise<{ runId: string; message: Message | null }[]> {
  return db.rows(
    `SELECT r.id AS run_id, j.data -> 'message' AS message
     FROM (SELECT id, seq FROM belay.runs WHERE started_by = $1 ORDER BY seq DESC LIMIT $2) r
     LEFT JOIN belay.journal j ON j.run_id = r.id AND j.kind = 'message' AND j.data -> 'message' ->> 'to' = $3
       AND j.data -> 'message' -> '~trail' -> 'conversions' IS NOT NULL
     ORDER BY r.seq DESC`,
    [startedBy, runs, BUILT_IN_STEPS.done],
  );
}
