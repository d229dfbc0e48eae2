// Backups of a stage's database by the real pg_dump, and a bank by whose record the restores are judged.
import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inject } from 'vitest';
import { findPostgres } from '../../app/local/find-postgres.ts';
import { Database } from '../../runtime/store/database/database.ts';
import { isSurveyed } from '../../runtime/store/restores/incarnation.ts';
import { refund, type World } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import type { Stage } from '../support/stage.ts';

let binDir: Promise<string> | undefined;

/** From beside the server that the tests use, since an older pg_dump refuses a newer server, and PATH may have none. */
async function run(program: string, args: string[]) {
  binDir ??= findPostgres({}, { env: process.env, progress() {}, signal: new AbortController().signal });
  await promisify(execFile)(join(await binDir, program), args);
}

/** Returns what restores it. The dump is loaded beside the database and then takes its name, so processes may stay up. */
export async function backUp({ env }: Stage) {
  const dir = await mkdtemp(join(tmpdir(), 'belay-backup-'));
  const file = join(dir, 'dump');
  await run('pg_dump', ['--format=custom', `--file=${file}`, env.DATABASE_URL]);
  return async function restore() {
    const name = new URL(env.DATABASE_URL).pathname.slice(1);
    const admin = new Database(inject('servers').databaseUrl);
    await admin.rows(`CREATE DATABASE ${name}_restored`);
    await run('pg_restore', [
      '--single-transaction',
      `--dbname=${env.DATABASE_URL.replace(name, `${name}_restored`)}`,
      file,
    ]);
    await admin.rows(`DROP DATABASE ${name} WITH (FORCE)`);
    await admin.rows(`ALTER DATABASE ${name}_restored RENAME TO ${name}`);
    await Promise.all([admin.close(), rm(dir, { recursive: true })]);
  };
}

export function surveyed(stage: Stage) {
  return eventually(() => isSurveyed(stage.db).catch(() => false), 'the survey is done');
}

export function paidOn(shop: World, orderId: string) {
  return shop.refunds.filter((paid) => paid.orderId === orderId).map(({ amount }) => amount);
}

/** A refund for each kind of bank. Only the first two take any notice of an idempotency key. */
export function banks(shop: World) {
  const find = (key: string) => shop.refunds.find((paid) => paid.key === key);
  function once({ orderId, amount }, { idempotencyKey: key }) {
    if (!find(key)) shop.refunds.push({ orderId, amount, key });
    return find(key);
  }
  const lookUp = (_input, { idempotencyKey }) => find(idempotencyKey);
  return {
    once,
    actions: [
      refund(shop, { name: 'withKeys', execute: once, ifUnknown: 'retry' }),
      refund(shop, { name: 'withLookUp', ifUnknown: { lookUp, settlesWithin: '1s' } }),
      refund(shop, { name: 'withNeither' }),
      refund(shop, { name: 'withBusinessKey', key: ({ orderId }) => orderId }),
    ],
  };
}
