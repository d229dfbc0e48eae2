import { limits } from '../../../src/limits.ts';
import { json, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';

export interface StoredRequest {
  requestHash: string;
  answer: unknown;
}

export async function findRequest(db: Queryable, key: string): Promise<StoredRequest | undefined> {
  const sql = 'SELECT request_hash, answer FROM belay.requests WHERE key = $1 AND expires_at > belay.now()';
  return (await db.rows<StoredRequest>(sql, [key]))[0];
}

/** Erasing any of these also erases the stored answer. */
export interface About {
  runIds: string[];
  subject?: string;
}

/** With a tenant, only those that tell of its runs. */
export async function dropRequestsAbout(db: Queryable, subject: string, tenant?: string): Promise<void> {
  await db.rows(
    `DELETE FROM belay.requests WHERE subject = $1
       AND ($2::text IS NULL OR EXISTS (SELECT FROM belay.runs WHERE id = ANY(run_ids) AND tenant = $2))`,
    [subject, tenant],
  );
}

/** Stores nothing if one of the runs that the answer tells of has been erased in the meantime. */
export async function saveRequest(
  db: Queryable,
  key: string,
  { requestHash, answer }: StoredRequest,
  { runIds, subject }: About,
): Promise<void> {
  await db.rows(
    `INSERT INTO belay.requests SELECT $1, $2, $3, belay.now() + $4 * interval '1 millisecond', $5::text[], $6
     WHERE cardinality($5) = (SELECT count(*) FROM (SELECT FROM belay.runs WHERE id = ANY($5) FOR KEY SHARE) AS stored)
     ON CONFLICT (key) DO UPDATE SET request_hash = $2, answer = $3, expires_at = excluded.expires_at, run_ids = $5
     WHERE requests.expires_at <= belay.now()`,
    [key, requestHash, json(answer), limits.idempotencyKeyMs, runIds, subject],
  );
}

export async function dropExpiredRequests(db: Queryable, limit: number): Promise<void> {
  await db.rows(
    prepared(`DELETE FROM belay.requests WHERE key IN (
       SELECT key FROM belay.requests WHERE expires_at <= belay.now() LIMIT $1 FOR UPDATE SKIP LOCKED)`),
    [limit],
  );
}
