import type { WebhookSpec } from '../../../src/define/webhook.ts';
import { limits } from '../../../src/limits.ts';
import { json, only, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { EventRow } from './events.ts';

export interface Delivery extends EventRow {
  eventSeq: string;
  webhook: string;
  attempts: number;
}

const LEASE_MS = 4 * limits.webhookTimeoutMs;

/** Turns new events into deliveries for the webhooks that want them, and returns how many events it took. */
export async function dispatchEvents(db: Queryable, webhooks: readonly WebhookSpec[], limit: number): Promise<number> {
  const rows = await db.rows<{ taken: number }>(
    prepared(`WITH taken AS (
       UPDATE belay.events SET dispatched = true WHERE seq IN (
         SELECT seq FROM belay.events WHERE NOT dispatched ORDER BY seq LIMIT $2 FOR UPDATE SKIP LOCKED
       ) RETURNING seq, type, run_id, review_id
     ), queued AS (
       INSERT INTO belay.deliveries (event_seq, webhook)
       SELECT e.seq, w.name FROM taken e
       JOIN json_to_recordset($1) AS w(name text, events text[], roles text[]) ON e.type = ANY(w.events)
       WHERE (e.run_id IS NULL OR (SELECT mode FROM belay.runs WHERE id = e.run_id) = 'live')
         AND (e.review_id IS NULL OR w.roles IS NULL
           OR (SELECT ARRAY[role, escalated_to] && w.roles FROM belay.reviews WHERE id = e.review_id))
     ) SELECT count(*)::integer AS taken FROM taken`),
    [json(webhooks.map(({ name, events, roles }) => ({ name, events, roles }))), limit],
  );
  return only(rows).taken;
}

/** Counts an attempt on each. One that is not settled in time is handed out again. */
export function leaseDeliveries(db: Queryable, webhook: string, limit: number): Promise<Delivery[]> {
  return db.rows(
    `WITH due AS MATERIALIZED (
       SELECT event_seq FROM belay.deliveries
       WHERE webhook = $1 AND status = 'pending' AND due_at <= belay.now()
         AND NOT EXISTS (SELECT FROM belay.deliveries WHERE webhook = $1 AND quiet_until > belay.now())
       ORDER BY due_at, event_seq LIMIT $2 FOR UPDATE SKIP LOCKED
     ) UPDATE belay.deliveries d SET attempts = attempts + 1, due_at = belay.now() + $3 * interval '1 millisecond'
     FROM due JOIN belay.events e ON e.seq = due.event_seq WHERE d.event_seq = due.event_seq AND d.webhook = $1
     RETURNING d.event_seq, d.webhook, d.attempts, e.id, e.type, e.run_id, e.review_id, e.data, e.at`,
    [webhook, limit, LEASE_MS],
  );
}

export interface Settlement {
  status: 'pending' | 'delivered' | 'failed';
  error?: string;
  waitMs?: number;
  quietMs?: number;
}

/** A failure is stored only if no later attempt has begun. A success always is. */
export async function settleDelivery(db: Queryable, delivery: Delivery, settlement: Settlement): Promise<void> {
  const { status, error, waitMs = 0, quietMs } = settlement;
  await db.rows(
    `UPDATE belay.deliveries SET status = $4, error = $5, due_at = belay.now() + $6 * interval '1 millisecond',
       quiet_until = belay.now() + $7 * interval '1 millisecond'
     WHERE event_seq = $1 AND webhook = $2 AND ($4 = 'delivered' OR (attempts = $3 AND status = 'pending'))`,
    [delivery.eventSeq, delivery.webhook, delivery.attempts, status, error, waitMs, quietMs],
  );
}

export interface FailingDelivery extends Pick<Delivery, 'id' | 'webhook' | 'type' | 'at' | 'attempts'> {
  runId: string | null;
  reviewId: string | null;
  error: string;
  /** Null once it has been given up. */
  nextAttemptAt: Date | null;
}

/** Those whose last attempt failed, newest first. */
export function failingDeliveries(
  db: Queryable,
  { webhook, limit }: { webhook?: string; limit: number },
): Promise<FailingDelivery[]> {
  return db.rows(
    `SELECT e.id, d.webhook, e.type, e.at, e.run_id, e.review_id, d.attempts, d.error,
       CASE WHEN d.status = 'pending' THEN d.due_at END AS next_attempt_at
     FROM belay.deliveries d JOIN belay.events e ON e.seq = d.event_seq
     WHERE d.error IS NOT NULL AND ($1::text IS NULL OR d.webhook = $1) ORDER BY d.event_seq DESC LIMIT $2`,
    [webhook, limit],
  );
}

/** Makes a webhook's failing deliveries due now, and those that were given up start afresh. Returns how many. */
export async function retryDeliveries(db: Queryable, webhook: string): Promise<number> {
  const rows = await db.rows<{ count: number }>(
    `WITH retried AS (
       UPDATE belay.deliveries SET status = 'pending', due_at = belay.now(), quiet_until = NULL,
         attempts = CASE WHEN status = 'failed' THEN 0 ELSE attempts END
       WHERE webhook = $1 AND error IS NOT NULL RETURNING 1
     ) SELECT count(*)::integer FROM retried`,
    [webhook],
  );
  return only(rows).count;
}
