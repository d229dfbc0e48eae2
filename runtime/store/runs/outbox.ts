import { URGENCY } from '../../../policies/fairness.ts';
import { lineageOf } from '../../../src/record/branches.ts';
import type { CallingWorkflow } from '../../../src/record/run-row.ts';
import { json, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';

/** How long a workflow may be missing before the sweeper starts it again. */
export const NEXT_SWEEP = "belay.now() + interval '10 seconds'";

/** A main strand that was parked joins the queue of its party, and one that is queued keeps its place. Any other is signalled. */
const IS_QUEUED = "name = 'main' AND (state = 'parked' OR state = 'ready' AND queued_at IS NOT NULL)";

/** `updated_at` then tells how long the strand has waited for a worker. What it had waited for tells who has woken it. */
const READY = `state = 'ready', updated_at = CASE WHEN state = 'ready' THEN updated_at ELSE belay.now() END,
  sweep_at = CASE WHEN NOT (${IS_QUEUED}) THEN ${NEXT_SWEEP} END,
  queued_at = CASE WHEN ${IS_QUEUED} THEN coalesce(queued_at, belay.now()) END,
  urgency = (SELECT CASE
    WHEN cancel IS NOT NULL THEN ${URGENCY.cancelled}
    WHEN state = 'parked' AND waiting_for IN ('event', 'sleep') THEN ${URGENCY.batch}
    WHEN messages > 0 OR state = 'parked' AND waiting_for = 'review' THEN ${URGENCY.awaited}
    ELSE urgency END FROM belay.runs WHERE id = run_id)`;

export interface OutboxRow {
  id: string;
  runId: string;
  actionId: string | null;
  /** False only makes sure that the workflow exists, which adds nothing to its history. */
  signal: boolean;
  /** Set if the row is for this workflow, and not for the run's own. */
  caller: CallingWorkflow | null;
}

/** Call it in the transaction that closes the run. */
export async function wakeCaller(db: Queryable, runId: string, caller: CallingWorkflow): Promise<void> {
  await db.change('INSERT INTO belay.outbox (run_id, signal, caller) VALUES ($1, true, $2)', [runId, json(caller)]);
  db.announce();
}

/** Past the queue, and whether or not the record has the run. */
export async function signalRun(db: Queryable, runId: string): Promise<void> {
  await db.change('INSERT INTO belay.outbox (run_id, signal) VALUES ($1, true)', [runId]);
  db.announce();
}

/** Marks a strand and those above it as having news, and has the run's workflow signalled when its turn comes. */
export async function wakeStrand(db: Queryable, runId: string, strand: string): Promise<void> {
  await db.change(
    `WITH woken AS (
       UPDATE belay.strands SET ${READY}
       WHERE run_id = $1 AND state <> 'ended' AND name = ANY($2) RETURNING queued_at
     ) INSERT INTO belay.outbox (run_id, signal) SELECT $1, true FROM woken HAVING bool_and(queued_at IS NULL)`,
    [runId, lineageOf(strand)],
  );
  db.announce();
}

/** The same for the main strands of many runs. */
export async function wakeRuns(db: Queryable, runIds: string[]): Promise<void> {
  await db.change(
    `WITH woken AS (
       UPDATE belay.strands SET ${READY}
       WHERE run_id = ANY($1) AND name = 'main' AND state <> 'ended' RETURNING run_id, queued_at
     ) INSERT INTO belay.outbox (run_id, signal) SELECT run_id, true FROM woken WHERE queued_at IS NULL`,
    [runIds],
  );
  db.announce();
}

/** Wakes whatever drives a ledger row: a write belongs to its strand, and an undo has a workflow of its own. */
export async function wakeAction(
  db: Queryable,
  row: { id: string; runId: string; strand: string; kind: string },
): Promise<void> {
  if (row.kind === 'write') return wakeStrand(db, row.runId, row.strand);
  await db.change(
    `WITH watched AS (UPDATE belay.actions SET sweep_at = ${NEXT_SWEEP} WHERE id = $2)
     INSERT INTO belay.outbox (run_id, action_id, signal) VALUES ($1, $2, true)`,
    [row.runId, row.id],
  );
  db.announce();
}

export async function removeFromOutbox(db: Queryable, ids: string[]): Promise<void> {
  await db.change(prepared('DELETE FROM belay.outbox WHERE id = ANY($1)'), [ids]);
}

/**
 * Queues every run and undo that should be moving by now: its timer is overdue, its signal was lost or its workflow may
 * be gone. Runs that wait for a person or for their turn cost nothing here.
 */
export async function enqueueOverdue(db: Queryable, limit: number): Promise<void> {
  const queued = await db.rows(
    prepared(`WITH runs AS (
       UPDATE belay.strands SET sweep_at = ${NEXT_SWEEP} WHERE (run_id, name) IN (
         SELECT run_id, name FROM belay.strands WHERE name = 'main' AND sweep_at <= belay.now()
         ORDER BY sweep_at LIMIT $1 FOR UPDATE SKIP LOCKED
       ) RETURNING run_id, NULL::uuid AS action_id, state <> 'active' AS signal
     ), undos AS (
       UPDATE belay.actions SET sweep_at = ${NEXT_SWEEP} WHERE id IN (
         SELECT id FROM belay.actions WHERE sweep_at <= belay.now() ORDER BY sweep_at LIMIT $1 FOR UPDATE SKIP LOCKED
       ) RETURNING run_id, id, coalesce(due_at <= belay.now(), false)
     )
     INSERT INTO belay.outbox (run_id, action_id, signal)
     SELECT * FROM (TABLE runs UNION ALL TABLE undos) AS due
     -- While Temporal is down, the rows that wait already are enough.
     WHERE NOT EXISTS (
       SELECT FROM belay.outbox o WHERE o.run_id = due.run_id AND o.action_id IS NOT DISTINCT FROM due.action_id
     ) RETURNING 1`),
    [limit],
  );
  if (queued.length > 0) db.announce();
}
