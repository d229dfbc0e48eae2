// Liveness and readiness. `/healthz` passes while the process runs, and `/readyz` while it can take work.
// A process whose event loop is stuck answers neither. One that is only busy stays ready: its work waits in Temporal.
import { Hono } from 'hono';
import type { Temporal } from '../../runtime/background/relay.ts';
import { only, type Queryable } from '../../runtime/store/database/database.ts';
import { limits } from '../../src/limits.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';

export type Phase = 'starting' | 'running' | 'not_polling' | 'stopping';

/** Gives no detail, since the route needs no token. */
export type Readiness = () => Promise<'ready' | Exclude<Phase, 'running'> | 'no_postgres' | 'no_temporal'>;

/** Give `temporal` only for a worker. The API takes runs and decisions without it, and relays them later. */
export function readinessOf(phase: () => Phase, db: Queryable, temporal?: Temporal): Readiness {
  const hasPostgres = sharedAttempt(limits.readinessMs, async () => {
    // A standby answers, and refuses every write.
    return only(await db.rows<{ writable: boolean }>('SELECT NOT pg_is_in_recovery() AS writable')).writable;
  });
  const hasTemporal = sharedAttempt(limits.readinessMs, async () => {
    const { client } = temporal ?? {};
    await client?.withDeadline(Date.now() + limits.readinessMs, () => client.workflowService.getSystemInfo({}));
    return true;
  });
  return async () => {
    const [postgres, temporalIsUp] = phase() === 'running' ? await Promise.all([hasPostgres(), hasTemporal()]) : [];
    const now = phase();
    if (now !== 'running') return now;
    return postgres ? (temporalIsUp ? 'ready' : 'no_temporal') : 'no_postgres';
  };
}

export function healthRoutes(readiness: Readiness): Hono {
  return new Hono()
    .get('/healthz', (c) => c.json({ status: 'ok' }))
    .get('/readyz', async (c) => {
      const status = await readiness();
      return c.json({ status }, status === 'ready' ? 200 : 503);
    });
}

/**
 * Runs one `attempt` at a time. Callers that arrive meanwhile share its result, so that health checks cannot use up the
 * connection pool. A caller gets undefined if the attempt fails or takes longer than `ms`.
 */
export function sharedAttempt<T>(ms: number, attempt: () => Promise<T>): () => Promise<T | undefined> {
  let current: Promise<T> | undefined;
  const join = (): Promise<T> =>
    (current ??= attempt().finally(() => {
      current = undefined;
    }));
  return () => withTimeLimit({ label: 'A check', ms }, join).catch(() => undefined);
}
