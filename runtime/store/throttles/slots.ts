// The line of a throttle. Its rules are in the migration's functions, which run under the throttle's lock.

import type { ThrottleSpec } from '../../../src/define/throttle.ts';
import { limits } from '../../../src/limits.ts';
import { type Database, json, only, type Queryable, type Tx } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import { wakeAction, wakeStrand } from '../runs/outbox.ts';

export interface Waiter {
  throttle: string;
  runId: string;
  strand: string;
  /** Tells the calls of one run apart, and is the same whenever this one comes back. */
  place: string;
  actionId?: string;
  failures?: number;
}

export interface Standing {
  /** `due`: ask again at `backAt`. `queued`: it is woken when there is room, and waits until `backAt` at most. */
  outcome: 'held' | 'due' | 'queued' | 'refused';
  slotId: string;
  backAt: Date;
  now: Date;
  failures: number;
}

function idOf({ throttle, runId, place }: Waiter): string {
  return JSON.stringify([throttle, runId, place]);
}

/** With `mayPoll`, a waiter near the head of the line is `due` and not `queued`. */
export function takeSlot(db: Database, waiter: Waiter, spec: ThrottleSpec, mayPoll: boolean): Promise<Standing> {
  const { throttle, runId, strand, actionId, failures = 0 } = waiter;
  const per = `${spec.perMs} ms`;
  const asked = json({ id: idOf(waiter), throttle, run_id: runId, strand, action_id: actionId, per, failures });
  const values = [asked, spec.concurrency, spec.rate, `${spec.maxWaitMs} ms`, `${limits.slotLeaseMs} ms`, mayPoll];
  const sql = 'SELECT * FROM belay.take_slot(json_populate_record(NULL::belay.slots, $1), $2, $3, $4, $5, $6)';
  return db.transaction(async (tx) => only(await tx.rows<Standing>(sql, values)));
}

export async function renewSlot(db: Queryable, id: string): Promise<void> {
  const sql = "UPDATE belay.slots SET until = belay.now() + $2 WHERE id = $1 AND state = 'held'";
  await db.rows(sql, [id, `${limits.slotLeaseMs} ms`]);
}

/** A slot that is `spent` goes on counting towards the rate. */
export async function freeSlot(tx: Tx, id: string, { spent }: { spent: boolean }): Promise<void> {
  const keep = "UPDATE belay.slots SET state = 'spent', until = belay.now() WHERE id = $1";
  await tx.rows(spent ? keep : 'DELETE FROM belay.slots WHERE id = $1', [id]);
}

/** False if it was not waiting. */
export async function dropWaiter(db: Queryable, waiter: Waiter): Promise<boolean> {
  return (await db.rows('DELETE FROM belay.slots WHERE id = $1 RETURNING 1', [idOf(waiter)])).length > 0;
}

/** When the waiter is due. It cannot be called before the transaction ends, so a call sees what that stores. */
export async function dueAtOf(tx: Tx, waiter: Waiter): Promise<Date | undefined> {
  const [row] = await tx.rows<{ until: Date }>('SELECT until FROM belay.slots WHERE id = $1 FOR SHARE', [idOf(waiter)]);
  return row?.until;
}

/** Wakes the parked waiters for which there is room. */
export async function callWaiters(tx: Tx, throttle: string, concurrency: number): Promise<void> {
  const called = await tx.rows<{ runId: string; strand: string; actionId: string | null; until: Date }>(
    'SELECT run_id, strand, action_id, until FROM belay.call_waiters($1, $2)',
    [throttle, concurrency],
  );
  for (const { runId, strand, actionId, until } of called) {
    if (!actionId) await wakeStrand(tx, runId, strand);
    else {
      const [row] = await tx.rows<Parameters<typeof wakeAction>[1]>(
        'UPDATE belay.actions SET due_at = NULL WHERE id = $1 AND due_at = $2 RETURNING id, run_id, strand, kind',
        [actionId, until],
      );
      if (row) await wakeAction(tx, row);
    }
  }
}

/** Drops the slots that no longer count and the waiters that will not come back. Returns the throttles with a queue. */
export async function tidySlots(db: Queryable): Promise<string[]> {
  const lines = await db.rows<{ throttle: string }>(
    prepared(`WITH dropped AS (
       DELETE FROM belay.slots WHERE id IN (
         SELECT id FROM belay.slots s WHERE CASE
           WHEN state = 'spent' THEN coalesce(sent_at, until) + per < belay.now()
           WHEN until + per + interval '1 day' < belay.now() THEN true
           WHEN state = 'held' THEN false
           WHEN action_id IS NULL THEN EXISTS (
             SELECT FROM belay.runs WHERE id = s.run_id AND (cancel IS NOT NULL OR closed_at IS NOT NULL))
           ELSE NOT EXISTS (
             SELECT FROM belay.actions WHERE id = s.action_id AND status IN ('approved', 'held', 'unknown') AND review_id IS NULL)
         END FOR UPDATE SKIP LOCKED)
     ) SELECT DISTINCT throttle FROM belay.slots WHERE state = 'queued'`),
  );
  return lines.map(({ throttle }) => throttle);
}
