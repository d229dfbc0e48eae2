// The runner's side of recorded replies. A run's side is in src/replies/replay.ts, where a memory can reach it.
import { type Exchange, keyOf, type Use } from '../../../src/replies/format.ts';
import { json, type Queryable } from '../database/database.ts';

/** Safe to repeat. */
export async function addReplies(db: Queryable, drillId: string, scope: string, exchanges: Exchange[]): Promise<void> {
  await db.rows(
    `INSERT INTO belay.drill_replies SELECT $1, $2, r.* FROM json_to_recordset($3) AS r (key text, reply json)
     ON CONFLICT DO NOTHING`,
    [drillId, scope, json(exchanges.map((exchange) => ({ key: keyOf(exchange), reply: exchange.reply })))],
  );
}

export async function usesOf(db: Queryable, runId: string): Promise<Use[]> {
  const rows = await db.rows<Use>('SELECT status, input, output FROM belay.reply_uses WHERE run_id = $1 ORDER BY seq', [
    runId,
  ]);
  return rows.map(({ output, ...use }) => (output ? { ...use, output } : use));
}

export async function dropSpentReplies(db: Queryable): Promise<void> {
  await db.rows(
    "DELETE FROM belay.drill_replies r USING belay.drills d WHERE d.id = r.drill_id AND d.status <> 'armed'",
  );
}
