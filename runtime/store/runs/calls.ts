// Finds the earlier calls of outside agents: those of one conversation, and those that are the same call.
import { limits } from '../../../src/limits.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import type { Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { StoredEntry } from './journal.ts';
import type { NewRun } from './runs.ts';

const WAS_REVIEWED = "EXISTS (SELECT FROM belay.reviews WHERE run_id = r.id AND kind <> 'audit')";
const IS_RECENT = `(r.closed_at IS NULL OR r.closed_at > belay.now() - ${limits.recentWriteMs} * interval '1 millisecond')`;

type SameCall = Pick<RunRow, 'id' | 'closedAt'> & { conversation?: string; wasReviewed: boolean; toldAt: Date | null };

/** Of the same caller and agent, and for a read of an actor who may see just the same. One that is still open comes first. */
export async function latestSameCall(
  db: Queryable,
  { callHash, flow, startedBy, actor }: NewRun,
): Promise<SameCall | undefined> {
  const [same] = await db.rows<SameCall>(
    prepared(`SELECT id, closed_at, conversation, told_at, ${WAS_REVIEWED} AS was_reviewed FROM belay.runs r
     WHERE call_hash = $1 AND flow = $2 AND started_by = $3 AND ${IS_RECENT}
       AND (input ->> 'kind' = 'action' OR actor::jsonb = $4::jsonb) ORDER BY closed_at DESC, seq LIMIT 1`),
    [callHash, flow, startedBy, JSON.stringify(actor)],
  );
  return same && { ...same, conversation: same.conversation ?? undefined };
}

export async function moveCall(db: Queryable, runId: string, conversation: string): Promise<void> {
  await db.rows('UPDATE belay.runs SET conversation = $2 WHERE id = $1', [runId, conversation]);
}

export async function noteLeftWaiting(db: Queryable, runId: string): Promise<void> {
  await db.rows('UPDATE belay.runs SET left_waiting = true WHERE id = $1 AND NOT left_waiting', [runId]);
}

export async function noteTold(db: Queryable, runId: string): Promise<void> {
  await db.rows('UPDATE belay.runs SET told_at = belay.now() WHERE id = $1 AND told_at IS NULL', [runId]);
}

export type SameWrite = ActionRow & {
  wasReviewed: boolean;
  /** For a reviewer, a hold, or longer than its caller did. */
  hasWaited: boolean;
  toldAt: Date | null;
  /** It was asked for under the same allow-list and roles. */
  hasSameRights: boolean;
};

/** The writes of the other runs of the same call, oldest first. One in doubt counts however old it is. */
export function sameCalledWrites(db: Queryable, { id, callHash, flow, actor }: RunRow): Promise<SameWrite[]> {
  return db.rows(
    prepared(`SELECT a.*, r.told_at, was_reviewed, r.left_waiting OR was_reviewed AS has_waited,
       r.flow = $3 AND roles @> $4 AND roles <@ $4 AS has_same_rights
     FROM belay.runs r JOIN belay.actions a ON a.run_id = r.id AND a.kind = 'write',
       LATERAL (SELECT ${WAS_REVIEWED} AS was_reviewed, r.actor::jsonb -> 'roles' AS roles) AS v
     WHERE r.call_hash = $2 AND r.id <> $1 AND (${IS_RECENT} OR a.status = 'unknown') ORDER BY a.seq FOR SHARE OF a`),
    [id, callHash, flow, JSON.stringify(actor.roles)],
  );
}

/** Whether a write of the same call stands, from before this run. */
export async function isMadeBefore(db: Queryable, runId: string): Promise<boolean> {
  const made = await db.rows(
    prepared(`SELECT FROM belay.runs own JOIN belay.runs r ON r.call_hash = own.call_hash AND r.seq < own.seq
     JOIN belay.actions a ON a.run_id = r.id AND a.kind = 'write'
     WHERE own.id = $1 AND ${IS_RECENT} AND a.status IN ('applied', 'undo_failed') LIMIT 1`),
    [runId],
  );
  return made.length > 0;
}

interface LaterWrite extends Pick<ActionRow, 'name' | 'title'> {
  /** Null unless both writes are known by a resource or by records. */
  sharesRecord: boolean | null;
  /** It was asked for before the other had landed. */
  wasAlongside: boolean;
}

/** What has landed since a write, on its records or for its actor: one write for each action and each kind of overlap. */
export function writesAppliedSince(db: Queryable, run: RunRow, earlier: ActionRow): Promise<LaterWrite[]> {
  const { appliedAt, resource, records } = earlier;
  // The first two conditions follow from the third, and have an index.
  return db.rows(
    `SELECT DISTINCT ON (a.name, shares_record, was_alongside) a.name, a.title, shares_record, a.created_at < $1 AS was_alongside
     FROM belay.actions a JOIN belay.runs r ON r.id = a.run_id, LATERAL (
       SELECT CASE WHEN cardinality(own) > 0 AND cardinality($2::text[]) > 0 THEN own && $2 END AS shares_record
       FROM array_remove(a.records || a.resource, NULL) AS own
     ) AS overlap
     WHERE a.attempts > 0 AND a.updated_at > $1 AND a.applied_at > $1 AND a.id <> $6
       AND (shares_record OR (r.actor ->> 'id' = $3 AND r.tenant = $4 AND r.mode = $5))`,
    [appliedAt, resource ? [resource] : records, run.actor.id, run.tenant, run.mode, earlier.id],
  );
}

export async function latestCallsOf(db: Queryable, conversation: string): Promise<string[]> {
  const sql = `SELECT id FROM belay.runs WHERE conversation = $1 ORDER BY seq DESC LIMIT ${limits.callsKnown}`;
  return (await db.rows<{ id: string }>(sql, [conversation])).map(({ id }) => id);
}

/** What the conversation's calls had returned when this one was made, oldest first. As from a model's window, the oldest drop out. */
export function earlierResults(db: Queryable, { conversation, id }: RunRow): Promise<StoredEntry[]> {
  return db.rows(
    prepared(`SELECT * FROM (
       SELECT j.*, sum(octet_length(j.data::text)) OVER (ORDER BY j.seq DESC) AS bytes
       FROM (SELECT id FROM belay.runs WHERE conversation = $1 AND seq < (SELECT seq FROM belay.runs WHERE id = $2)
         ORDER BY seq DESC LIMIT ${limits.callsKnown}) r
       JOIN belay.journal j ON j.run_id = r.id AND j.kind = 'call-result'
       WHERE j.at <= (SELECT created_at FROM belay.runs WHERE id = $2)
     ) AS results WHERE bytes <= ${limits.callsKnownBytes} ORDER BY seq`),
    [conversation, id],
  );
}

/** The actor's recent calls of which a reviewer has changed or refused one. */
export async function overruledCalls(db: Queryable, { actor, tenant, mode }: RunRow): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(
    prepared(`SELECT id FROM belay.runs r WHERE overruled AND call_hash IS NOT NULL AND ${IS_RECENT}
       AND actor ->> 'id' = $1 AND tenant = $2 AND mode = $3`),
    [actor.id, tenant, mode],
  );
  return rows.map(({ id }) => id);
}
