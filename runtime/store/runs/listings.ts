// What the API reads. Each query is narrowed to what its reader may see, so that paging stays right.

import type { Reader } from '../../../src/api/identity.ts';
import { personRole } from '../../../src/api/person.ts';
import type { ActionStatus, Run, RunMode, RunStatus, WaitingFor } from '../../../src/api/resources.ts';
import type { WatchedFilter, WatchedVerdict } from '../../../src/api/watching.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import { OUTSIDE_PREFIX } from '../../../src/record/outside.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import type { Json } from '../../../src/values/json.ts';
import { inTenantOf } from '../access/tenants.ts';
import type { Queryable } from '../database/database.ts';
import { shared } from '../database/prepared.ts';
import { findRemovedRun, type RemovedRun } from '../retention/remains.ts';
import { asTsquery } from '../search/words.ts';
import { runWasWatched, WATCHED_IN_RUN, writeWasWatched } from '../writes/watched.ts';
import { noSuchRun } from './runs.ts';

export interface PageRequest {
  after?: string;
  limit: number;
}

export interface ListedRun
  extends Pick<RunRow, 'id' | 'flow' | 'variant' | 'mode' | 'subject' | 'error' | 'createdAt' | 'closedAt'> {
  seq: string;
  title: string | null;
  actorId: string;
  latestWrite: string | null;
  /** The input, if the run is an outside agent's call. */
  call: Json;
  watched: WatchedVerdict | null;
  status: RunStatus;
  waitingFor: WaitingFor | null;
  updatedAt: Date;
}

export type DetailedRun = ListedRun &
  Omit<RunRow, 'status'> & { reply: string | null; stack: string[] | null; confirmations: Run['confirmations'] | null };

const IS_OWN_OR_SHARED = '($1::text IS NULL OR r.started_by = $1 OR r.reviewers && $2::text[])';
const RUNS = "belay.runs r JOIN belay.strands s ON s.run_id = r.id AND s.name = 'main'";
const WAITING = "s.state = 'parked' AND s.waiting_for IS NOT NULL";
// These are few and have their own index. They are read first, since they may be anywhere among the many that wait.
const AT_WORK = `SELECT run_id FROM belay.strands s WHERE s.name = 'main' AND s.state <> 'ended' AND NOT (${WAITING})`;
const STATUS = `CASE WHEN ${WAITING} THEN 'waiting' ELSE r.status END`;
const IS_OUTSIDE = `starts_with(r.flow, '${OUTSIDE_PREFIX}')`;
// One that waits for a person, or that has not succeeded, is worth a look.
const IS_PLAIN_READ = `${IS_OUTSIDE} AND r.input ->> 'kind' = 'tool' AND ${STATUS} IN ('running', 'completed')`;
const RUN_SUMMARY = `r.id, r.seq, r.flow, r.variant, r.mode, r.subject, r.error, r.created_at, r.closed_at, s.updated_at,
  r.title, r.actor ->> 'id' AS actor_id,
  (SELECT title FROM belay.actions WHERE run_id = r.id AND kind = 'write' ORDER BY seq DESC LIMIT 1) AS latest_write,
  ${WATCHED_IN_RUN} AS watched, CASE WHEN ${IS_OUTSIDE} THEN r.input END AS call,
  ${STATUS} AS status, CASE WHEN ${WAITING} THEN s.waiting_for END AS waiting_for`;

/** A condition on the run `r`. The reader's name and roles are the first two parameters. */
export function runIsVisible(reader: Reader): string {
  return `${IS_OWN_OR_SHARED} AND ${inTenantOf(reader, 'r')}`;
}

async function findRun(db: Queryable, reader: Reader, id: string): Promise<DetailedRun | undefined> {
  const [run] = await db.rows<DetailedRun>(
    shared(`SELECT r.*, ${RUN_SUMMARY}, (
       SELECT data -> 'message' ->> 'payload' FROM belay.journal
       WHERE run_id = r.id AND kind = 'reply' ORDER BY seq DESC LIMIT 1
     ) AS reply, (
       SELECT data -> 'stack' FROM belay.journal
       WHERE r.status = 'failed' AND run_id = r.id AND kind = 'end' ORDER BY seq DESC LIMIT 1
     ) AS stack, (
       SELECT json_agg(json_build_object('reviewId', id, 'title', title) ORDER BY seq) FROM belay.reviews
       WHERE run_id = r.id AND status = 'open' AND role = '${personRole('')}' || (r.actor ->> 'id')
     ) AS confirmations FROM ${RUNS} WHERE ${IS_OWN_OR_SHARED} AND r.id = $3 AND r.tenant = coalesce($4, r.tenant)`),
    [reader.name, reader.roles, id, reader.tenant],
  );
  return run;
}

export type EarlierStart =
  (Pick<DetailedRun, 'requestHash' | 'status'> & { isRemoved: false }) | (RemovedRun & { isRemoved: true });

/** The run that has this id, or had it until its record was removed. Read in this order, one that is being removed is found. */
export async function findStart(db: Queryable, id: string): Promise<EarlierStart | undefined> {
  const [stored] = await db.rows<EarlierStart>(
    shared(`SELECT request_hash, ${STATUS} AS status, false AS is_removed FROM ${RUNS} WHERE r.id = $1`),
    [id],
  );
  if (stored) return stored;
  const removed = await findRemovedRun(db, id);
  return removed && { ...removed, isRemoved: true };
}

export async function readableRun(db: Queryable, reader: Reader, id: string): Promise<DetailedRun> {
  return (await findRun(db, reader, id)) ?? noSuchRun(id);
}

export interface RunFilter {
  flow?: string;
  status?: RunStatus;
  subject?: string;
  q?: string;
  /** Default `live`. */
  mode?: RunMode;
  variant?: string;
  /** Of its error. */
  code?: string;
  /** The id of an outside agent's call. Only the calls of its conversation. */
  conversationOf?: string;
  /** False leaves out those reads of outside agents that need nobody's attention. */
  reads?: boolean;
  watched?: WatchedFilter;
}

/** How many rows a search reads one by one before it turns to the index of words. */
const NEAR_ROWS = 2000;

/** The two ways to read a page of a search. `seq` is what the list is ordered by, and `first` where the page begins. */
interface Search<Row> {
  read: (matches: string, order: string) => Promise<Row[]>;
  matches: string;
  seq: string;
  first: string;
}

/**
 * Postgres cannot tell how common the start of a word is, so it is given no choice. A common word fills the page from the
 * nearest rows, and "CASE" keeps the index and its guesses out of that. For a rare one, "+ 0" rules out a walk through them all.
 */
async function nearThenFar<Row>(
  { q, limit }: PageRequest & { q?: string },
  { read, matches, seq, first }: Search<Row>,
): Promise<Row[]> {
  const near = await read(`(${seq} > ${first} - ${NEAR_ROWS} AND CASE WHEN ${matches} THEN true END)`, seq);
  return q === undefined || near.length === limit ? near : read(`(${matches})`, `${seq} + 0`);
}

/** Newest first. */
export function listRuns(db: Queryable, reader: Reader, query: PageRequest & RunFilter): Promise<ListedRun[]> {
  const { flow, status, subject, q, mode = 'live', variant, code, after, limit } = query;
  const stored = status === 'waiting' ? 'running' : status;
  const read = (matches: string, order: string): Promise<ListedRun[]> =>
    db.rows(
      `SELECT ${RUN_SUMMARY} FROM ${RUNS}
       WHERE ${runIsVisible(reader)} AND ($3::text IS NULL OR r.flow = $3) AND ($4::text IS NULL OR r.status = $4)
         AND ($8::text IS DISTINCT FROM 'waiting' OR r.id NOT IN (${AT_WORK}))
         AND ($8 IS DISTINCT FROM 'running' OR r.id = ANY(ARRAY(${AT_WORK})))
         AND ($5::text IS NULL OR r.subject = $5) AND ($11::text IS NULL OR r.variant = $11)
         AND ($12::text IS NULL OR r.error ->> 'code' = $12) AND ${runWasWatched(query.watched)}
         AND ${query.reads === false ? `NOT (${IS_PLAIN_READ})` : 'true'}
         AND ($13::text IS NULL OR r.conversation = (SELECT conversation FROM belay.runs r WHERE id = $13 AND ${runIsVisible(reader)}))
         AND CASE WHEN $10::text = 'live' THEN r.mode = 'live' ELSE r.mode <> 'live' AND starts_with(r.mode, $10) END
         AND ($6::bigint IS NULL OR r.seq < $6) AND ($9::tsquery IS NULL OR ${matches})
       ORDER BY ${order} DESC LIMIT $7`,
      [
        reader.name,
        reader.roles,
        flow,
        stored,
        subject,
        after,
        limit,
        status,
        asTsquery(q),
        mode,
        variant,
        code,
        query.conversationOf,
      ],
    );
  const first = 'coalesce($6, (SELECT max(seq) FROM belay.runs))';
  return nearThenFar(query, { read, matches: 'r.words @@ $9', seq: 'r.seq', first });
}

export interface ActionFilter {
  run?: string;
  subject?: string;
  tenant?: string;
  name?: string;
  status?: ActionStatus;
  undoable?: boolean;
  watched?: WatchedFilter;
  since?: Date;
  /** A watched rule or guard. */
  check?: string;
  q?: string;
}

/** Writes, newest first. Those of live runs, unless it names a run. */
export function listActions(db: Queryable, reader: Reader, query: PageRequest & ActionFilter): Promise<ActionRow[]> {
  const { run, subject, tenant, name, status, undoable, q, after, limit } = query;
  const read = (matches: string, order: string): Promise<ActionRow[]> =>
    db.rows(
      `SELECT a.* FROM belay.actions a JOIN belay.runs r ON r.id = a.run_id
     WHERE a.kind = 'write' AND ${runIsVisible(reader)}
       AND (($3::text IS NULL AND r.mode = 'live') OR a.run_id = $3) AND ($4::text IS NULL OR r.subject = $4)
       AND ($5::text IS NULL OR r.tenant = $5) AND ($6::text IS NULL OR a.name = $6)
       AND ($7::text IS NULL OR a.status = $7) AND ($9::bigint IS NULL OR a.seq < $9)
       AND ($8::boolean IS NULL OR $8 = (
         a.status = 'held' OR (a.status = 'applied' AND a.undo_id IS NULL AND a.undo_until IS NOT NULL AND a.undo_until > belay.now())))
       AND ($13::timestamptz IS NULL OR a.created_at >= $13)
       AND ${writeWasWatched(query.watched, '$12')} AND ($11::tsquery IS NULL OR ${matches})
     ORDER BY ${order} DESC LIMIT $10`,
      [
        reader.name,
        reader.roles,
        run,
        subject,
        tenant,
        name,
        status,
        undoable,
        after,
        limit,
        asTsquery(q),
        query.check,
        query.since,
      ],
    );
  // The run's words have the index, but take in those of its other writes.
  const matches = 'r.words @@ $11 AND coalesce(r.request_words || a.words, r.words) @@ $11';
  const first = 'coalesce($9, (SELECT max(seq) FROM belay.actions))';
  return nearThenFar(query, { read, matches, seq: 'a.seq', first });
}
