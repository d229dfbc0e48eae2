import { sweep } from '../../runtime/background/sweeper.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { only } from '../../runtime/store/database/database.ts';
import { wakeRuns } from '../../runtime/store/runs/outbox.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { DURATION_HINT, type Duration, parseDuration } from '../../src/time/duration.ts';

/** Temporal's timers do not move. The sweeper wakes the runs that they would have woken. */
export async function passTime(runtime: Runtime, duration: Duration): Promise<void> {
  const ms = parseDuration(duration);
  if (ms === undefined) throw new BelayError('invalid_usage', `${duration} is no duration.`, { fix: DURATION_HINT });
  const { db } = runtime;
  const { aheadMs } = only(
    await db.rows<{ aheadMs: string }>(
      'SELECT extract(epoch FROM belay.now() - statement_timestamp()) * 1000 AS ahead_ms',
    ),
  );
  await db.rows(`
    CREATE OR REPLACE FUNCTION belay.now() RETURNS timestamptz LANGUAGE sql STABLE
    AS $$ SELECT statement_timestamp() + ${Math.round(Number(aheadMs)) + ms} * interval '1 millisecond' $$`);
  // At once, so that `runs.wait` does not find a run still waiting whose time is up.
  const due = await db.rows<{ runId: string }>(
    "SELECT run_id FROM belay.strands WHERE state = 'parked' AND waiting_for IN ('event', 'sleep') AND wake_at <= belay.now()",
  );
  await wakeRuns(
    db,
    due.map(({ runId }) => runId),
  );
  await sweep(runtime);
}
