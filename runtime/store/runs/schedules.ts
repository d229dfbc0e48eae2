import { limits } from '../../../src/limits.ts';
import type { Queryable } from '../database/database.ts';

const ago = (ms: number): string => `belay.now() - ${ms} * interval '1 millisecond'`;

/** Says that a worker with this set is alive. True if it is the newest of the sets that have one. */
export async function declareSet(db: Queryable, hash: string): Promise<boolean> {
  await db.rows(`DELETE FROM belay.schedule_sets WHERE seen_at < ${ago(limits.scheduleLeaseMs)}`);
  await db.rows('INSERT INTO belay.schedule_sets VALUES ($1) ON CONFLICT (hash) DO UPDATE SET seen_at = belay.now()', [
    hash,
  ]);
  const [newest] = await db.rows<{ hash: string }>(
    'SELECT hash FROM belay.schedule_sets ORDER BY since DESC, hash LIMIT 1',
  );
  return newest?.hash === hash;
}

/** True for one of the set's workers in each period, so that Temporal is not asked by them all. */
export async function takeTurnToSync(db: Queryable, hash: string): Promise<boolean> {
  const taken = await db.rows(
    `UPDATE belay.schedule_sets SET synced_at = belay.now()
     WHERE hash = $1 AND (synced_at IS NULL OR synced_at < ${ago(limits.scheduleSyncMs)}) RETURNING 1`,
    [hash],
  );
  return taken.length > 0;
}

export async function notedSchedules(db: Queryable): Promise<string[]> {
  return (await db.rows<{ name: string }>('SELECT name FROM belay.schedules')).map(({ name }) => name);
}

export async function noteSchedule(db: Queryable, name: string): Promise<void> {
  await db.rows('INSERT INTO belay.schedules VALUES ($1) ON CONFLICT DO NOTHING', [name]);
}

export async function forgetSchedule(db: Queryable, name: string): Promise<void> {
  await db.rows('DELETE FROM belay.schedules WHERE name = $1', [name]);
}

export async function openRunOf(db: Queryable, startedBy: string): Promise<string | undefined> {
  const sql = "SELECT id FROM belay.runs WHERE started_by = $1 AND status = 'running' LIMIT 1";
  return (await db.rows<{ id: string }>(sql, [startedBy]))[0]?.id;
}
