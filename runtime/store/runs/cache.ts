import type { RunRow } from '../../../src/record/run-row.ts';
import type { Json } from '../../../src/values/json.ts';
import { json, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';

export interface CachedRead {
  value: Json;
  readAt: Date;
}

/**
 * A result counts only if no write that could have changed it has been under way since it was read. Asking the ledger
 * now, and not deleting at the write, leaves no race with a read that is stored late. The second of slack covers a
 * transactional write between its last statement and its commit.
 */
export async function findCachedRead(
  db: Queryable,
  { tenant, mode }: Pick<RunRow, 'tenant' | 'mode'>,
  { key, resource }: { key: string; resource?: string },
): Promise<CachedRead | undefined> {
  const [found] = await db.rows<CachedRead>(
    `SELECT value, read_at FROM belay.cached_reads c WHERE key = $1 AND expires_at > belay.now() AND NOT EXISTS (
       SELECT FROM belay.actions a JOIN belay.runs r ON r.id = a.run_id
       WHERE (a.status = 'executing' OR (a.attempts > 0 AND a.updated_at > c.read_at - interval '1 second'))
         AND r.tenant = $2 AND r.mode = $3 AND coalesce(a.resource = $4, true)
     )`,
    [key, tenant, mode, resource],
  );
  return found;
}

/** `readAt` is from before the read began. */
export async function cacheRead(
  db: Queryable,
  key: string,
  { value, readAt, runId }: CachedRead & { runId: string },
  until: Date,
): Promise<void> {
  await db.rows(
    `INSERT INTO belay.cached_reads (key, value, read_at, expires_at, run_id) VALUES ($1, $2, $3, $4, $5)
     ON CONFLICT (key) DO UPDATE SET value = $2, read_at = $3, expires_at = $4, run_id = $5`,
    [key, json(value), readAt, until, runId],
  );
}

export async function dropExpiredReads(db: Queryable, limit: number): Promise<void> {
  await db.rows(
    prepared(`DELETE FROM belay.cached_reads WHERE key IN (
       SELECT key FROM belay.cached_reads WHERE expires_at <= belay.now() LIMIT $1 FOR UPDATE SKIP LOCKED)`),
    [limit],
  );
}
