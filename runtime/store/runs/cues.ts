import type { Queryable } from '../database/database.ts';
import type { RunTx } from './runs.ts';

/** Whether the drill has yet to answer a cue that this rule's fault has left. */
export async function hasOpenCue(db: Queryable, runId: string, rule: string): Promise<boolean> {
  const open = await db.rows(
    `SELECT FROM belay.journal WHERE run_id = $1 AND kind IN ('fault', 'cue') AND data ->> 'rule' = $2
     GROUP BY data ->> 'call' HAVING count(*) = 1`,
    [runId, rule],
  );
  return open.length > 0;
}

export async function moveDeadlineToNow(tx: RunTx, reviewId: string): Promise<boolean> {
  const moved = await tx.rows(
    `UPDATE belay.reviews SET deadline = least(deadline, belay.now())
     WHERE run_id = $1 AND id = $2 AND status = 'open' AND deadline IS NOT NULL RETURNING 1`,
    [tx.runId, reviewId],
  );
  return moved.length > 0;
}
