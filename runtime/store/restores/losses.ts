// Restores, and what each has lost. A restore is open until an operator closes it, and only then do its losses stop counting.
import type { Mark, SentAttempt } from '../../../src/protocol/testimony.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { only, type Queryable } from '../database/database.ts';
import { beginIncarnation, type Incarnation } from './incarnation.ts';

export interface Restore {
  id: number;
  /** The record holds everything up to this time. */
  since: Date;
  noticedAt: Date;
  /** An operator has said so, because Temporal cannot tell. Any older run may then have written anything. */
  isDeclared: boolean;
}

/** `progress`: a journal entry. `gap`: a worker was lost, so nobody knows what it sent. */
export interface Loss {
  kind: 'attempt' | 'progress' | 'end' | 'gap';
  mark: string;
  attempt?: SentAttempt;
  reached?: Mark;
}

export async function openRestore(db: Queryable): Promise<Restore | undefined> {
  return (await db.rows<Restore>('SELECT * FROM belay.restores WHERE closed_at IS NULL'))[0];
}

/** One that comes while another is open is taken together with it. */
export async function noteRestore(
  db: Queryable,
  { since, beganAt }: Incarnation,
  isDeclared = false,
): Promise<Restore> {
  return only(
    await db.rows<Restore>(
      `INSERT INTO belay.restores AS r (since, noticed_at, is_declared) VALUES ($1, $2, $3)
       ON CONFLICT ((true)) WHERE closed_at IS NULL DO UPDATE
       SET since = least(r.since, $1), noticed_at = greatest(r.noticed_at, $2), is_declared = r.is_declared OR $3
       RETURNING *`,
      [since, beganAt, isDeclared],
    ),
  );
}

export async function declareRestore(tx: Queryable, since: Date): Promise<Restore> {
  return noteRestore(tx, await beginIncarnation(tx, since), true);
}

/** A run's id may name a person, and no erasure can find that of a run which is lost. So those go now. */
export async function closeRestore(db: Queryable, { id }: Restore): Promise<void> {
  await db.rows(
    `WITH closed AS (UPDATE belay.restores SET closed_at = belay.now() WHERE id = $1)
     DELETE FROM belay.losses WHERE restore_id = $1 AND NOT EXISTS (SELECT FROM belay.runs WHERE id = run_id)`,
    [id],
  );
}

/** A receipt that came late has settled a write whose attempt the record does not count. */
const IS_IN_LEDGER = `EXISTS (
  SELECT FROM belay.actions a WHERE a.id = (l.attempt ->> 'id')::uuid
    AND (a.attempts >= (l.attempt ->> 'attempts')::integer OR a.applied_at IS NOT NULL))`;

/** Those of these claims that the record does not bear out, and that have not been noted before. */
export async function notInRecord(db: Queryable, runId: string, claims: Loss[]): Promise<Loss[]> {
  const rows = await db.rows<{ mark: string }>(
    `SELECT mark FROM jsonb_to_recordset($2) AS l (kind text, mark text, attempt jsonb, reached jsonb)
     WHERE NOT EXISTS (SELECT FROM belay.losses known WHERE known.run_id = $1 AND known.mark = l.mark) AND NOT CASE l.kind
       WHEN 'attempt' THEN ${IS_IN_LEDGER}
       WHEN 'end' THEN EXISTS (SELECT FROM belay.journal j WHERE run_id = $1 AND strand = 'main' AND j.kind = 'end')
       WHEN 'progress' THEN EXISTS (
         SELECT FROM belay.journal j WHERE run_id = $1 AND jsonb_build_array(strand, visit, turn, j.kind) = reached)
       ELSE false END`,
    [runId, JSON.stringify(claims)],
  );
  const missing = new Set(rows.map(({ mark }) => mark));
  return claims.filter(({ mark }) => missing.delete(mark));
}

export async function saveLosses(db: Queryable, restore: Restore, runId: string, losses: Loss[]): Promise<void> {
  await db.rows(
    `INSERT INTO belay.losses (run_id, restore_id, mark, kind, attempt)
     SELECT $1, $2, * FROM jsonb_to_recordset($3) AS l (mark text, kind text, attempt jsonb) ON CONFLICT DO NOTHING`,
    [runId, restore.id, JSON.stringify(losses)],
  );
}

export async function standingOf(db: Queryable, runId: string): Promise<Pick<RunRow, 'mode' | 'status'> | undefined> {
  const sql = 'SELECT mode, status FROM belay.runs WHERE id = $1';
  return (await db.rows<Pick<RunRow, 'mode' | 'status'>>(sql, [runId]))[0];
}

/** A lost attempt that the ledger still knows nothing of. */
export interface LostAttempt extends SentAttempt {
  runId: string;
  /** Its row is there, and the gate has yet to meet it. */
  isProposed: boolean;
}

const LOST_ATTEMPTS = `
  SELECT DISTINCT ON (attempt ->> 'id') attempt || jsonb_build_object('runId', l.run_id, 'isProposed', EXISTS (
    SELECT FROM belay.actions WHERE id = (attempt ->> 'id')::uuid AND status = 'proposed')) AS lost
  FROM belay.losses l WHERE restore_id = $1 AND attempt IS NOT NULL AND NOT ${IS_IN_LEDGER}`;
const LATEST_FIRST = "ORDER BY attempt ->> 'id', (attempt ->> 'attempts')::integer DESC";

/** The last attempt of each row. */
export async function lostAttempts(
  db: Queryable,
  restore: Restore,
  of?: { runId: string; alike?: string },
): Promise<LostAttempt[]> {
  const rows = await db.rows<{ lost: LostAttempt }>(
    `${LOST_ATTEMPTS} ${of ? "AND (l.run_id = $2 OR attempt ->> 'alike' = $3)" : ''} ${LATEST_FIRST}`,
    of ? [restore.id, of.runId, of.alike] : [restore.id],
  );
  return rows.map(({ lost }) => lost);
}

export async function kindsOfLoss(db: Queryable, restore: Restore, runId: string): Promise<Loss['kind'][]> {
  const sql = 'SELECT DISTINCT kind FROM belay.losses WHERE restore_id = $1 AND run_id = $2';
  return (await db.rows<Pick<Loss, 'kind'>>(sql, [restore.id, runId])).map(({ kind }) => kind);
}

export interface RunAhead {
  runId: string;
  /** Null if the record has no such run. */
  status: RunRow['status'] | null;
  hasGap: boolean;
}

/** The runs that were further along than the record. */
export function runsAhead(db: Queryable, restore: Restore): Promise<RunAhead[]> {
  return db.rows(
    `SELECT run_id, (SELECT status FROM belay.runs WHERE id = run_id), bool_or(kind = 'gap') AS has_gap
     FROM belay.losses WHERE restore_id = $1 GROUP BY run_id ORDER BY run_id`,
    [restore.id],
  );
}

/** For a gauge: a row for the open restore, with the number of writes that the ledger knows nothing of. */
export const LOST_WRITES = `SELECT (
    SELECT count(DISTINCT id)::integer FROM (
      SELECT attempt ->> 'id' AS id FROM belay.losses l
      WHERE restore_id = r.id AND attempt IS NOT NULL AND NOT ${IS_IN_LEDGER} LIMIT $1
    ) lost
  ) AS count FROM belay.restores r WHERE closed_at IS NULL`;
