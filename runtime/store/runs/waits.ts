// Events from outside, and the waits that they end. A sender and a waiter both lock the channel first, so whichever
// comes second finds the other, and an event is either before a deadline or after it for both.
import { limits } from '../../../src/limits.ts';
import type { EntryData } from '../../../src/record/entries.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { only, type Queryable, type Tx } from '../database/database.ts';
import { lockNames } from '../database/locks.ts';
import { prepared } from '../database/prepared.ts';

/** Whom an event can reach. Each run of a drill has a mode of its own. */
export type Audience = Pick<RunRow, 'mode' | 'tenant'>;

export type EventContent = Omit<EntryData['event'], 'event'>;

const MS = "interval '1 millisecond'";
/** Conditions on `belay.sent_events e`. */
const IS_TAKEN = 'EXISTS (SELECT FROM belay.waits WHERE event_seq = e.seq)';
const IS_KEPT = `e.at > belay.now() - ${limits.sentEventKeptMs} * ${MS}`;
const ERASED = 'channel = NULL, request_hash = NULL, content = NULL, subject = NULL';

/** The channel stays locked until the transaction ends. */
export async function lockChannel(tx: Tx, { mode, tenant }: Audience, name: string): Promise<string> {
  const channel = fingerprint([mode, tenant, name]);
  await lockNames(tx, [`event/${channel}`]);
  return channel;
}

interface NewEvent extends Audience {
  channel: string;
  requestHash: string;
  content: EventContent;
  subject?: string;
}

/** If its id is taken, nothing is stored and this is the first. Its hash is null once it has been erased. */
export async function insertEvent(
  tx: Tx,
  { mode, tenant, channel, requestHash, content, subject }: NewEvent,
): Promise<{ seq: string; isNew: boolean; requestHash: string | null }> {
  const seal = await tx.seal();
  const hash = fingerprint([mode, tenant, content.id]);
  const [added] = await tx.rows<{ seq: string }>(
    `INSERT INTO belay.sent_events (key, channel, request_hash, content, tenant, subject, drop_at)
     SELECT $1, $3, $4, $5, $6, $7, belay.now() + $8 * ${MS}
     WHERE NOT EXISTS (SELECT FROM belay.sent_events WHERE key = ANY($2))
     ON CONFLICT DO NOTHING RETURNING seq`,
    [
      ...[seal.over(hash), seal.formsOf(hash), channel, requestHash, JSON.stringify(content)],
      ...[tenant, subject, limits.sentEventKeptMs],
    ],
  );
  if (added) return { ...added, isNew: true, requestHash };
  const sql = 'SELECT seq, false AS is_new, request_hash FROM belay.sent_events WHERE key = ANY($1)';
  return only(await tx.rows(sql, [seal.formsOf(hash)]));
}

/** Gives a new event to every run that waits for it, and returns their ids. */
export async function giveToWaiters(tx: Tx, seq: string): Promise<string[]> {
  const given = await tx.rows<{ runId: string }>(
    `UPDATE belay.waits w SET event_seq = e.seq FROM belay.sent_events e, belay.runs r
     WHERE e.seq = $1 AND w.channel = e.channel AND w.event_seq IS NULL AND w.deadline >= e.at
       AND r.id = w.run_id AND r.status = 'running' AND r.cancel IS NULL
     RETURNING w.run_id`,
    [seq],
  );
  return given.map(({ runId }) => runId);
}

export async function countTakers(db: Queryable, seq: string): Promise<number> {
  const sql = 'SELECT count(*)::integer FROM belay.waits WHERE event_seq = $1';
  return only(await db.rows<{ count: number }>(sql, [seq])).count;
}

export async function countUntaken(db: Queryable, channel: string): Promise<number> {
  const sql = `SELECT count(*)::integer FROM belay.sent_events e WHERE channel = $1 AND ${IS_KEPT} AND NOT ${IS_TAKEN}`;
  return only(await db.rows<{ count: number }>(sql, [channel])).count;
}

/**
 * Begins a wait, or looks at it again. It takes the oldest event that the run has not had. One from before the run's
 * start may have been meant for another run, so it counts only if it is recent and no run has taken it.
 */
export async function lookForEvent(
  tx: Tx,
  run: RunRow,
  { visit, name, deadline }: { visit: number; name: string; deadline: Date },
): Promise<{ content: EventContent | null; isOverdue: boolean }> {
  const wait = [run.id, visit];
  const channel = await lockChannel(tx, run, name);
  await tx.rows('INSERT INTO belay.waits VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING', [...wait, channel, deadline]);
  await tx.rows(
    `UPDATE belay.waits w SET event_seq = (
       SELECT e.seq FROM belay.sent_events e, belay.runs r
       WHERE r.id = w.run_id AND e.channel = w.channel AND ${IS_KEPT}
         AND e.at BETWEEN r.created_at - $3 * ${MS} AND w.deadline
         AND NOT EXISTS (SELECT FROM belay.waits WHERE event_seq = e.seq AND (run_id = r.id OR e.at < r.created_at))
       ORDER BY e.seq LIMIT 1
     ) WHERE run_id = $1 AND visit = $2
       AND NOT EXISTS (SELECT FROM belay.sent_events WHERE seq = w.event_seq AND content IS NOT NULL)`,
    [...wait, limits.eventBeforeRunMs],
  );
  return only(
    await tx.rows(
      `SELECT content, deadline < belay.now() AS is_overdue
       FROM belay.waits LEFT JOIN belay.sent_events ON seq = event_seq WHERE run_id = $1 AND visit = $2`,
      wait,
    ),
  );
}

/** Moves the deadline of the open wait on a drill's channel to now. */
export async function expireWait(tx: Tx, channel: string): Promise<void> {
  await tx.rows(
    'UPDATE belay.waits SET deadline = belay.now() WHERE channel = $1 AND event_seq IS NULL AND deadline > belay.now()',
    [channel],
  );
}

/** An event stays while a run that was given it is open: that run may have yet to read it, and must not get a repeat. */
export async function dropOldSentEvents(db: Queryable, limit: number): Promise<void> {
  await db.rows(
    prepared(`WITH due AS (
       SELECT seq, EXISTS (
         SELECT FROM belay.waits JOIN belay.runs r ON r.id = run_id WHERE event_seq = e.seq AND r.status = 'running'
       ) AS is_needed
       FROM belay.sent_events e WHERE drop_at <= belay.now() ORDER BY drop_at LIMIT $1 FOR UPDATE SKIP LOCKED
     ), kept AS (
       UPDATE belay.sent_events SET drop_at = belay.now() + $2 * ${MS} WHERE seq IN (SELECT seq FROM due WHERE is_needed)
     ) DELETE FROM belay.sent_events WHERE seq IN (SELECT seq FROM due WHERE NOT is_needed)`),
    [limit, limits.retentionLookMs],
  );
}

/** An event goes with the last of the runs that took it. Call it before they are removed. */
export async function eraseEventsOf(tx: Tx, runIds: string[]): Promise<void> {
  await tx.rows(
    `UPDATE belay.sent_events e SET ${ERASED}
     WHERE seq IN (SELECT event_seq FROM belay.waits WHERE run_id = ANY($1))
       AND NOT EXISTS (SELECT FROM belay.waits WHERE event_seq = e.seq AND run_id <> ALL($1))`,
    [runIds],
  );
}

export async function eraseEventsAbout(db: Queryable, about: { subject: string; tenant: string }): Promise<void> {
  await db.rows(`UPDATE belay.sent_events e SET ${ERASED} WHERE subject = $1 AND tenant = $2 AND NOT ${IS_TAKEN}`, [
    about.subject,
    about.tenant,
  ]);
}
