// Ends a worker as a power cut would: no handler runs, and nothing is flushed.
import type { AtPoint, InjectionPoint } from '../../runtime/runtime.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';

/** `Point` widens the runtime's points by those that a workload marks in its own code. */
export interface Kill<Point extends string = InjectionPoint> {
  point: Point;
  /** Only for this kind of ledger row. The points before the ledger have none. */
  actionKind?: string;
}

export interface Firing {
  /** Which of the run's kills it was, from 0. */
  position: number;
  pid: number;
  firedAt: Date;
}

/** Call it once for a database, before any worker has the hook. */
export async function prepareKills(db: Queryable): Promise<void> {
  await db.rows(`
    CREATE SCHEMA IF NOT EXISTS belay_chaos;
    CREATE TABLE IF NOT EXISTS belay_chaos.kills (
      run_id      text NOT NULL,
      position    integer NOT NULL,
      point       text NOT NULL,
      action_kind text,
      pid         integer,
      fired_at    timestamptz,
      PRIMARY KEY (run_id, position)
    )`);
}

/** Each kill fires once, and only after those before it, so a later one can hit the recovery from an earlier one. */
export async function armKills(db: Queryable, runId: string, kills: readonly Kill<string>[]): Promise<void> {
  await db.rows(
    `INSERT INTO belay_chaos.kills (run_id, position, point, action_kind)
     SELECT $1, ordinal - 1, point, action_kind
     FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS given (point, action_kind, ordinal)`,
    [runId, kills.map(({ point }) => point), kills.map(({ actionKind }) => actionKind ?? null)],
  );
}

/** `db` must not be a transaction: the kill would roll its own firing back, and then hit every replacement worker. */
export function killHook(db: Queryable): (point: string, at: Omit<Parameters<AtPoint>[1], 'place'>) => Promise<void> {
  return async (point, { runId, action }) => {
    const fired = await db.rows(
      `UPDATE belay_chaos.kills SET pid = $4, fired_at = statement_timestamp()
       WHERE run_id = $1 AND point = $2 AND (action_kind IS NULL OR action_kind = $3) AND fired_at IS NULL
         AND position = (SELECT min(position) FROM belay_chaos.kills WHERE run_id = $1 AND fired_at IS NULL)
       RETURNING 1`,
      [runId, point, action?.kind, process.pid],
    );
    if (fired.length > 0) process.kill(process.pid, 'SIGKILL');
  };
}

/** A firing shows the intent. Only the exit signal of its process shows the kill. */
export function firingsOf(db: Queryable, runId: string): Promise<Firing[]> {
  return db.rows(
    'SELECT position, pid, fired_at FROM belay_chaos.kills WHERE run_id = $1 AND fired_at IS NOT NULL ORDER BY position',
    [runId],
  );
}
