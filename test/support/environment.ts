import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { inject } from 'vitest';
import { Database } from '../../runtime/store/database/database.ts';

/** The variables of a deployment of its own: a new database, and a task queue that no other uses. */
export async function freshEnvironment(servers = inject('servers')) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const admin = new Database(servers.databaseUrl);
  await admin.rows(`CREATE DATABASE ${name}`).finally(() => admin.close());
  const url = new URL(servers.databaseUrl);
  url.pathname = name;
  return {
    DATABASE_URL: url.href,
    TEMPORAL_ADDRESS: servers.temporalAddress,
    BELAY_TASK_QUEUE: name,
    BELAY_SHUTDOWN_GRACE: '1s',
  };
}

/** Polls until `read` gives something truthy. A long wait polls less often, since polls take the cores from what it waits for. */
export async function eventually<T>(read: () => T | Promise<T>, what = read.toString()): Promise<NonNullable<T>> {
  // The limit only ends a hang.
  for (const began = Date.now(); Date.now() < began + 90_000; ) {
    const value = await read();
    if (value) return value;
    await sleep(Math.min(25 + (Date.now() - began) / 4, 250));
  }
  throw new Error(`It never came true: ${what}`);
}

/** Something that a test lets happen when it chooses. */
export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
