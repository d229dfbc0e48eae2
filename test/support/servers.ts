// One real Postgres and one real Temporal for the whole suite. Each test file takes its own database and task queue.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { startLocalServers } from '../../app/local/servers.ts';
import { Database } from '../../runtime/store/database/database.ts';

declare module 'vitest' {
  interface ProvidedContext {
    servers: { databaseUrl: string; temporalAddress: string };
  }
}

export default async function setup(project: TestProject) {
  const dataDir = await mkdtemp(join(tmpdir(), 'belay-test-'));
  const env = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined };
  const servers = await startLocalServers({ dataDir, env, progress: console.error });
  // It would visit a hundred databases each minute, which no test comes back to.
  const admin = new Database(servers.databaseUrl);
  await admin.rows('ALTER SYSTEM SET autovacuum = off');
  await admin.rows('SELECT pg_reload_conf()');
  await admin.close();
  project.provide('servers', { databaseUrl: servers.databaseUrl, temporalAddress: servers.temporalAddress });
  return async () => {
    await servers.stop();
    await rm(dataDir, { recursive: true, force: true });
  };
}
