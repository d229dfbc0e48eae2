// The queue of runs that can move. It is kept on their main strands, and a run costs nothing while it stands in it.

import { AWAITED_WEIGHT, type Party, URGENCY, WINDOW } from '../../../policies/fairness.ts';
import { only, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import { NEXT_SWEEP, type OutboxRow } from './outbox.ts';

export interface Delivery extends OutboxRow, Party {
  /** Others of its party are queued or on their way. */
  isCrowded: boolean;
}

export interface Lease {
  deliveries: Delivery[];
  /** How many of them have just left the queue. */
  admitted: number;
  /** Runs are left in the queue. */
  hasBacklog: boolean;
  /** An admitted run has been slow to reach a worker. */
  isLate: boolean;
}

const QUEUED = "state = 'ready' AND queued_at IS NOT NULL";
const PARTY = 'tenant, flow, urgency';
const LEASE_ENDS = "belay.now() + interval '3 seconds'";

// $1 is the size of a batch, and $2 the window.
const LEASE = `
  -- One probe of the index for each party, however long its queue is.
  WITH RECURSIVE parties AS (
    (SELECT ${PARTY} FROM belay.strands WHERE ${QUEUED} ORDER BY ${PARTY} LIMIT 1)
    UNION ALL SELECT later.* FROM parties l, LATERAL (
      SELECT ${PARTY} FROM belay.strands WHERE ${QUEUED} AND (${PARTY}) > (l.tenant, l.flow, l.urgency) ORDER BY ${PARTY} LIMIT 1
    ) later
  ), moving AS (
    -- After a minute a run stops counting, so that one which never arrives cannot close its party.
    SELECT ${PARTY}, count(*) AS moving, min(admitted_at) AS since FROM belay.strands
    WHERE state = 'ready' AND admitted_at > belay.now() - interval '1 minute' GROUP BY ${PARTY}
  ), shares AS (
    -- Tenants share the window equally, and a tenant's parties by weight. Every party may have one run on its way.
    SELECT ${PARTY}, weight, coalesce(moving, 0) AS moving, greatest(1,
      $2::integer * weight / sum(weight) OVER (PARTITION BY tenant) / (SELECT count(DISTINCT tenant) FROM parties)) AS share
    FROM parties LEFT JOIN moving USING (${PARTY}),
      LATERAL (SELECT CASE urgency WHEN ${URGENCY.batch} THEN 1 ELSE ${AWAITED_WEIGHT} END AS weight) weighed
  ), heads AS (
    -- One more than there is room for, which shows that some are left.
    SELECT head.run_id, l.weight, l.share, l.moving + row_number() OVER party AS place, l.moving + count(*) OVER (
      PARTITION BY ${PARTY}) > 1 AS is_crowded
    FROM shares l, LATERAL (
      SELECT run_id, epoch = 0 AS is_new, queued_at FROM belay.strands
      WHERE ${QUEUED} AND tenant = l.tenant AND flow = l.flow AND urgency = l.urgency
      ORDER BY epoch = 0, queued_at LIMIT greatest(0, l.share - l.moving) + 1
    ) head WINDOW party AS (PARTITION BY ${PARTY} ORDER BY is_new, queued_at)
  ), chosen AS (
    -- Equals are drawn by lot. By age, a newcomer would come after every backlog.
    SELECT run_id FROM heads WHERE place <= share
      -- No run can move during a survey. A backlog that was let out would only slow that down, by asking every second.
      AND EXISTS (SELECT FROM belay.surveyed)
    ORDER BY place::float8 / weight, random() LIMIT $1
  ), admitted AS (
    UPDATE belay.strands SET queued_at = NULL, admitted_at = belay.now(), sweep_at = ${NEXT_SWEEP}
    WHERE name = 'main' AND run_id = ANY(ARRAY(
      SELECT run_id FROM belay.strands WHERE name = 'main' AND run_id = ANY(ARRAY(TABLE chosen))
        -- Checked again under the lock, and worded so that the planner keeps to the primary key.
        AND coalesce(${QUEUED}, false) FOR UPDATE SKIP LOCKED
    )) RETURNING run_id, epoch
  ), added AS (
    INSERT INTO belay.outbox (run_id, signal, available_at) SELECT run_id, epoch > 0, ${LEASE_ENDS} FROM admitted
    RETURNING id, run_id, action_id, signal, caller
  ), leased AS (
    UPDATE belay.outbox SET available_at = ${LEASE_ENDS} WHERE id IN (
      SELECT id FROM belay.outbox WHERE available_at <= belay.now() ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED
    ) RETURNING id, run_id, action_id, signal, caller
  ), due AS (
    SELECT added.*, is_crowded FROM added JOIN heads USING (run_id)
    UNION ALL SELECT *, count(*) OVER () > 1 FROM leased
  )
  SELECT pass.*, due.*, coalesce(s.tenant, '') AS tenant, coalesce(s.flow, '') AS flow,
    CASE WHEN action_id IS NULL THEN coalesce(s.urgency, ${URGENCY.batch}) ELSE ${URGENCY.awaited} END AS urgency
  FROM (
    SELECT count(*)::integer AS admitted, count(*) < (SELECT count(*) FROM heads) AS has_backlog,
      EXISTS (SELECT FROM moving WHERE since < belay.now() - interval '${WINDOW.lateMs} milliseconds') AS is_late
    FROM admitted
  ) pass LEFT JOIN due ON true
    LEFT JOIN LATERAL (SELECT ${PARTY} FROM belay.strands WHERE run_id = due.run_id AND name = 'main' LIMIT 1) s ON true`;

/**
 * Moves the runs whose turn has come from the queue to the outbox, and leases them with the outbox's oldest rows. A row that
 * is not removed in time is handed out again. It is one statement, so that a run which waits for nobody pays for no queue.
 */
export async function leaseDeliveries(db: Queryable, batch: number, window: number): Promise<Lease> {
  const rows = await db.rows<Delivery & Omit<Lease, 'deliveries'>>(prepared(LEASE), [batch, window]);
  const { admitted, hasBacklog, isLate } = only(rows);
  return { deliveries: rows.filter(({ id }) => id !== null), admitted, hasBacklog, isLate };
}

export async function partiesOf(db: Queryable, runIds: string[]): Promise<Map<string, Party>> {
  const rows = await db.rows<Party & { runId: string }>(
    `SELECT run_id, ${PARTY} FROM belay.strands WHERE name = 'main' AND run_id = ANY($1)`,
    [runIds],
  );
  return new Map(rows.map(({ runId, ...party }) => [runId, party]));
}

/** Says that a worker has these runs in hand, which spares them the sweeper's check. Returns those that are cancelled. */
export async function vouchFor(db: Queryable, runIds: string[]): Promise<string[]> {
  const cancelled = await db.rows<{ id: string }>(
    `WITH vouched AS (
       UPDATE belay.strands SET sweep_at = ${NEXT_SWEEP} WHERE name = 'main' AND run_id = ANY(ARRAY(
         SELECT run_id FROM belay.strands WHERE name = 'main' AND run_id = ANY($1) AND sweep_at < belay.now() + interval '5 seconds'
           AND (state = 'active' OR state = 'ready' AND admitted_at IS NOT NULL) FOR NO KEY UPDATE SKIP LOCKED))
     ) SELECT id FROM belay.runs WHERE id = ANY($1) AND cancel IS NOT NULL`,
    [runIds],
  );
  return cancelled.map(({ id }) => id);
}
