import type { Addressed } from '../../../policies/access.ts';
import type { QueueEvent } from '../../../src/api/resources.ts';
import type { WebhookEventType } from '../../../src/define/webhook.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import type { Json } from '../../../src/values/json.ts';
import { json, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';

export interface EventRow {
  id: string;
  type: WebhookEventType;
  runId: string | null;
  reviewId: string | null;
  data: Json;
  at: Date;
}

/** Call it in the transaction of the change. `data` is for what cannot be read from the run or the review later. */
export async function publish(
  db: Queryable,
  type: WebhookEventType,
  { runId, reviewId, data }: { runId?: string; reviewId?: string; data?: Json },
): Promise<void> {
  const text = json(data);
  if (Buffer.byteLength(text ?? '') > limits.eventDataBytes) {
    throw new BelayError('too_large', `The data of "${type}" is over the limit of ${limits.eventDataBytes} bytes.`);
  }
  const sql = 'INSERT INTO belay.events (type, run_id, review_id, data) VALUES ($1, $2, $3, $4)';
  await db.rows(sql, [type, runId, reviewId, text]);
}

export type RecentEvent = Omit<QueueEvent, 'at'> & { seq: string; at: Date } & Addressed;

/** Rows do not commit in the order of `seq`, so a reader looks back over a window and skips what it has seen. */
export function recentReviewEvents(db: Queryable, windowMs: number): Promise<RecentEvent[]> {
  return db.rows(
    `SELECT e.seq, e.type, e.run_id, e.review_id, e.at, v.tenant, v.role, v.escalated_to, v.reserved_for
     FROM belay.events e JOIN belay.reviews v ON v.id = e.review_id
     WHERE v.live AND starts_with(e.type, 'review.') AND e.at > belay.now() - $1 * interval '1 millisecond' ORDER BY e.seq`,
    [windowMs],
  );
}

/** Their deliveries go with them. */
export async function dropOldEvents(db: Queryable, limit: number): Promise<void> {
  await db.rows(
    prepared(`DELETE FROM belay.events WHERE seq IN (
       SELECT seq FROM belay.events WHERE at < belay.now() - $1 * interval '1 millisecond' LIMIT $2 FOR UPDATE SKIP LOCKED)`),
    [limits.eventKeptMs, limit],
  );
}
