// Opens the database, and brings its schema up to date.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { packageFile, packageInfo } from '../../../src/files/package.ts';
import { limits } from '../../../src/limits.ts';
import { DAY_MS, SECOND_MS } from '../../../src/time/duration.ts';
import { connectionProblem } from './connection.ts';
import { Database, type Queryable } from './database.ts';

/** Connects, and brings the schema `belay` up to date. Throws `schema_too_new` if a later version has migrated it. */
export async function openDatabase(url: string | undefined, secret?: string, deployment?: string): Promise<Database> {
  if (!url) {
    const fix = 'Set it to a Postgres URL, or run "belay dev", which starts a server of its own.';
    throw new BelayError('invalid_usage', 'DATABASE_URL is not set.', { fix });
  }
  const db = new Database(url, secret, deployment);
  try {
    await bringUpToDate(db);
    return db;
  } catch (error) {
    await db.close();
    if (error instanceof BelayError) {
      const problem = connectionProblem(error.cause);
      throw problem ? new BelayError('invalid_usage', problem.message, { fix: problem.fix }) : error;
    }
    const fix = 'Check DATABASE_URL, and that its user may use the schema "belay".';
    throw new BelayError('invalid_config', `Postgres refused: ${describeError(error)}`, { cause: error, fix });
  }
}

/** Returns the migrations that it applied. On a current schema it costs one query. */
export async function bringUpToDate(db: Database): Promise<string[]> {
  const state = await schemaState(db);
  refuseNewer(state);
  if (state.pending.length === 0) return [];
  return migrate(db);
}

const MIGRATIONS = 'runtime/store/migrations';
const NO_SUCH_TABLE = '42P01';

/** Names of migrations. */
export interface SchemaState {
  applied: string[];
  pending: string[];
  /** Applied by a later version of Belay. */
  unknown: string[];
}

/** One query, which takes no lock and needs only the right to read. */
export async function schemaState(db: Pick<Queryable, 'rows'>): Promise<SchemaState> {
  const known = readdirSync(packageFile(MIGRATIONS)).flatMap((file) => /^(\d.*)\.sql$/.exec(file)?.[1] ?? []);
  const rows = await db.rows<{ name: string }>('SELECT name FROM belay.migrations').catch((error: unknown) => {
    if ((error as { code?: string }).code === NO_SUCH_TABLE) return [];
    throw error;
  });
  const applied = rows.map(({ name }) => name).sort();
  return {
    applied,
    pending: known.filter((name) => !applied.includes(name)).sort(),
    unknown: applied.filter((name) => !known.includes(name)),
  };
}

/** Older code could break a promise that it has never heard of, such as a business key that is kept in a new place. */
export function refuseNewer({ unknown }: SchemaState): void {
  if (unknown.length === 0) return;
  throw new BelayError(
    'schema_too_new',
    `The database was migrated by a newer Belay: version ${packageInfo().version} does not know ${unknown.join(', ')}.`,
  );
}

/** Not the library's own lock, which an application's migrations in the same database may hold. */
const TAKE_TURN = "SELECT pg_advisory_lock(hashtextextended('belay/migrate', 0))";
/** A lock that was not had in time, and a deadlock with a running worker. */
const CONTENDED = ['55P03', '40P01'];
const NO_RIGHT = '42501';

const quiet = (): void => {};

/** Applies what is pending in one transaction, and returns its names. Processes that start at once take turns. */
export async function migrate(db: Database): Promise<string[]> {
  const client = await db.pool.connect();
  // Building an index, or waiting for whoever does, may outlast the pool's time-out.
  const query = (sql: string | pg.QueryConfig, values?: unknown[]): Promise<pg.QueryResult> =>
    client.query({
      ...(typeof sql === 'string' ? { text: sql, values } : sql),
      query_timeout: DAY_MS,
    } as pg.QueryConfig);
  try {
    await query('SET statement_timeout = 0; SET lock_timeout = 0');
    await query(TAKE_TURN);
    const state = await schemaState({ rows: async (sql) => (await query(sql as string)).rows });
    refuseNewer(state);
    if (state.pending.length === 0) return [];
    // Every query on a table queues behind a migration that waits for that table.
    await query(`SET lock_timeout = ${limits.migrationLockMs}`);
    // "IF NOT EXISTS" would ask for the right to create schemas even where an administrator has made this one.
    if ((await query("SELECT FROM pg_namespace WHERE nspname = 'belay'")).rowCount === 0) {
      await query('CREATE SCHEMA belay');
    }
    await apply({ query } as pg.ClientBase);
    return state.pending;
  } catch (error) {
    throw explained(error);
  } finally {
    await query('RESET ALL; SELECT pg_advisory_unlock_all()').catch(quiet);
    client.release(true);
  }
}

async function apply(dbClient: pg.ClientBase): Promise<void> {
  // Loaded late, since most starts find the schema current.
  const { runner } = await import('node-pg-migrate');
  for (let attempt = 1; ; attempt++) {
    try {
      await runner({
        dbClient,
        dir: packageFile(MIGRATIONS),
        direction: 'up',
        migrationsSchema: 'belay',
        migrationsTable: 'migrations',
        noLock: true,
        // It goes by times without a zone, which two sessions may not agree on.
        checkOrder: false,
        singleTransaction: true,
        logger: { info: quiet, warn: quiet, error: quiet },
      });
      return;
    } catch (error) {
      if (!CONTENDED.includes(codeOf(error)) || attempt === limits.migrationAttempts) throw error;
      await sleep(SECOND_MS);
    }
  }
}

function codeOf(error: unknown): string {
  return (error as pg.DatabaseError | undefined)?.code ?? '';
}

function explained(cause: unknown): BelayError {
  if (cause instanceof BelayError) return cause;
  // The library wraps some errors in their own stack trace, and drops their code.
  const reason = describeError(cause).replace(/\s+at .*/s, '');
  const message = `The schema "belay" could not be migrated: ${reason}`;
  if (codeOf(cause) === NO_RIGHT || /permission denied|must be owner/.test(reason)) {
    const fix = 'Run "belay migrate" as the user who owns the schema "belay", or who may create it.';
    return new BelayError('invalid_config', message, { cause, fix });
  }
  const fix = CONTENDED.includes(codeOf(cause))
    ? 'A long transaction, such as a backup, holds a table. Run "belay migrate" once it has ended.'
    : 'Mend the cause, then run "belay migrate". No migration is ever half applied.';
  return new BelayError('unavailable', message, { cause, fix });
}
