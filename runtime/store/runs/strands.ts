import { type Look, MAIN_STRAND, type News, type StrandRef } from '../../../src/protocol/activities.ts';
import type { Pause } from '../../../src/protocol/pause.ts';
import { branchName } from '../../../src/record/branches.ts';
import type { Ending, Entry } from '../../../src/record/entries.ts';
import type { RunState } from '../../../src/record/run-row.ts';
import { json, only, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import { insertEntries } from './journal.ts';
import { NEXT_SWEEP } from './outbox.ts';

/** `ready`: there is news. `active`: a workflow is on it. `parked`: it waits for a wake-up or for `wakeAt`. */
export interface StrandRow {
  name: string;
  state: 'ready' | 'active' | 'parked' | 'ended';
  /** Each `think` takes the next one, which shuts out its predecessors. */
  epoch: number;
  /** Retries of `think` since the journal last grew. */
  crashes: number;
  /** The model request that was last begun. If the journal holds no outcome for it, its worker was lost. */
  requesting: string | null;
  waitingFor: NonNullable<Pause['waitingFor']> | null;
  wakeAt: Date | null;
  ending: Ending | null;
}

export interface Claim extends StrandRef {
  epoch: number;
}

/** Opens one strand for each of these first entries. */
export async function openStrands(db: Queryable, runId: string, openings: Entry<'message'>[]): Promise<void> {
  await db.rows(
    `WITH opened AS (
       INSERT INTO belay.strands (run_id, name, sweep_at) SELECT $1, unnest($2::text[]), ${NEXT_SWEEP}
     ) ${insertEntries('$1', '$3')}`,
    [runId, openings.map(({ strand }) => strand), JSON.stringify(openings)],
  );
}

/** Undefined once the strand has ended, or has passed `epoch`. */
export async function claimStrand(
  db: Queryable,
  ref: StrandRef,
  { isRetry, epoch }: { isRetry: boolean; epoch?: number },
): Promise<StrandRow | undefined> {
  const [strand] = await db.rows<StrandRow>(
    prepared(`UPDATE belay.strands
     SET epoch = epoch + 1, state = 'active', crashes = crashes + $3, sweep_at = ${NEXT_SWEEP}, updated_at = belay.now(),
         queued_at = NULL, admitted_at = NULL
     WHERE run_id = $1 AND name = $2 AND state <> 'ended' AND epoch = coalesce($4, epoch) RETURNING *`),
    [ref.runId, ref.strand, Number(isRetry), epoch],
  );
  return strand;
}

export type Progress = RunState & Pick<StrandRow, 'state'>;

/**
 * Appends entries and marks a request as begun, in one statement. Undefined, with nothing written, if the claim is stale,
 * or if a failover has lost the entry that these follow.
 */
export async function saveProgress(
  db: Queryable,
  claim: Claim & { follows?: string },
  entries: Entry[],
  requesting?: string,
): Promise<Progress | undefined> {
  const [progress] = await db.rows<Progress>(
    prepared(`WITH fence AS (
       UPDATE belay.strands
       SET requesting = coalesce($5, requesting), crashes = CASE WHEN $6 THEN 0 ELSE crashes END, updated_at = belay.now()
       WHERE run_id = $1 AND name = $2 AND epoch = $3 AND state <> 'ended'
         AND ($7::text IS NULL OR EXISTS (SELECT FROM belay.journal WHERE run_id = $1 AND id = $7)) RETURNING state
     ), appended AS (${insertEntries('$1', '$4', 'EXISTS (SELECT FROM fence)')})
     SELECT state, status, cancel, messages, belay.now() FROM fence, belay.runs WHERE id = $1`),
    [
      claim.runId,
      claim.strand,
      claim.epoch,
      JSON.stringify(entries),
      requesting,
      entries.some(isProgress),
      claim.follows,
    ],
  );
  return progress;
}

/** What a request that kills its worker journals each time is none. */
function isProgress({ kind, data }: Entry): boolean {
  return kind !== 'context-trimmed' && !(kind === 'model-failure' && data.error.code === 'step_crashed');
}

export async function crashesOf(db: Queryable, { runId, strand }: StrandRef): Promise<number> {
  const sql = 'SELECT crashes FROM belay.strands WHERE run_id = $1 AND name = $2';
  return (await db.rows<Pick<StrandRow, 'crashes'>>(sql, [runId, strand]))[0]?.crashes ?? 0;
}

/** False if a wake-up has come since the claim, or the claim is stale. */
export async function parkStrand(db: Queryable, claim: Claim, pause: Pause): Promise<boolean> {
  const parked = await db.rows(
    prepared(`UPDATE belay.strands
     SET state = 'parked', waiting_for = $4, wake_at = $5, sweep_at = $5::timestamptz + interval '2 seconds',
         breaker = $6, crashes = 0, updated_at = belay.now()
     WHERE run_id = $1 AND name = $2 AND epoch = $3 AND state = 'active' RETURNING 1`),
    [claim.runId, claim.strand, claim.epoch, pause.waitingFor, pause.until, pause.breaker],
  );
  return parked.length > 0;
}

/** Journals the end of the strand, and ends it and any branch of it that is still open. */
export async function endStrand(db: Queryable, { runId, strand }: StrandRef, end: Entry<'end'>): Promise<void> {
  await db.change(
    prepared(`WITH journaled AS (${insertEntries('$1', '$4')})
     UPDATE belay.strands
     SET state = 'ended', ending = CASE WHEN name = $2 THEN $3::json END, sweep_at = NULL, updated_at = belay.now()
     WHERE run_id = $1 AND state <> 'ended' AND (name = $2 OR starts_with(name, $2 || '.'))`),
    [runId, strand, strand === MAIN_STRAND ? null : json(end.data), JSON.stringify([end])],
  );
}

const IS_OWN_BRANCH = "run_id = $1 AND starts_with(name, $2) AND strpos(substr(name, length($2) + 1), '.') = 0";

/** Branches that stand alike. `woken` also has those whose work broke off. */
export interface BranchGroup extends Pick<StrandRow, 'waitingFor' | 'wakeAt'> {
  standing: 'new' | 'woken' | 'parked';
  count: number;
  names: string[];
}

/** Those of the visit that have not ended. A thousand may be parked, so they are named only if they wait for one of `named`. */
export function openBranchesOf(
  db: Queryable,
  { runId, strand }: StrandRef,
  visit: number,
  named: Pause['waitingFor'][],
): Promise<BranchGroup[]> {
  return db.rows(
    `SELECT standing, CASE standing WHEN 'parked' THEN waiting_for END AS waiting_for, count(*)::integer,
       min(wake_at) FILTER (WHERE standing = 'parked') AS wake_at,
       coalesce(array_agg(name ORDER BY length(name), name)
         FILTER (WHERE standing <> 'parked' OR waiting_for = ANY($3)), '{}') AS names
     FROM belay.strands, LATERAL (
       SELECT CASE WHEN epoch = 0 THEN 'new' WHEN state <> 'parked' OR wake_at <= (SELECT belay.now()) THEN 'woken' ELSE 'parked' END
     ) AS its (standing)
     WHERE ${IS_OWN_BRANCH} AND state <> 'ended' GROUP BY 1, 2 ORDER BY 1, 2`,
    [runId, branchName(strand, visit, ''), named],
  );
}

/** Of branches at any depth. The main strand was woken with them, and no longer counts as waiting for a worker. */
export async function readNews(db: Queryable, { runId, within, epoch }: Look): Promise<News> {
  const { woken, ms } = only(
    await db.rows<{ woken: string[] | null; ms: number | null }>(
      `WITH attended AS (
         UPDATE belay.strands SET state = 'active', updated_at = belay.now()
         WHERE run_id = $1 AND name = '${MAIN_STRAND}' AND epoch = $3 AND state = 'ready'
       ), clock AS MATERIALIZED (SELECT belay.now())
       SELECT array_agg(name ORDER BY updated_at) FILTER (WHERE state = 'ready' OR wake_at <= now) AS woken,
         ceil(1000 * extract(epoch FROM min(wake_at - now) FILTER (WHERE state = 'parked' AND wake_at > now)))::float8 AS ms
       FROM belay.strands, clock WHERE run_id = $1 AND starts_with(name, $2) AND state IN ('ready', 'parked') AND epoch > 0`,
      [runId, within, epoch],
    ),
  );
  return { woken: woken ?? [], ms: ms ?? undefined };
}

/** Those that the visit has opened itself. Items are in the order of their list. */
export function listBranches(db: Queryable, { runId, strand }: StrandRef, visit: number): Promise<StrandRow[]> {
  return db.rows(`SELECT * FROM belay.strands WHERE ${IS_OWN_BRANCH} ORDER BY length(name), name`, [
    runId,
    branchName(strand, visit, ''),
  ]);
}
