// What the commands that read the record straight from Postgres share.

import type { Option } from 'commander';
import type { Database } from '../../runtime/store/database/database.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { findDatabaseUrl } from '../local/dev-access.ts';
import { dataDirOption } from './options.ts';

const NO_SUCH_TABLE = '42P01';

export function storedDataOption(): Option {
  return dataDirOption('the folder of the running "belay dev" whose database is used if DATABASE_URL is not set');
}

/** Runs no migration, so a role that may only read is enough, and so is a replica. */
export async function readRecord<T>(dataDir: string, read: (db: Database) => Promise<T>): Promise<T> {
  const url = await findDatabaseUrl(dataDir);
  if (!url) {
    const fix = 'Set it to the Postgres URL of a deployment, or start "belay dev".';
    throw new BelayError('invalid_usage', `DATABASE_URL is not set, and no "belay dev" is running on ${dataDir}.`, {
      fix,
    });
  }
  return inDatabase(url, read);
}

export async function inDatabase<T>(url: string, read: (db: Database) => Promise<T>): Promise<T> {
  const [store, { default: pg }] = await Promise.all([
    import('../../runtime/store/database/database.ts'),
    import('pg'),
  ]);
  const db = new store.Database(url);
  try {
    return await read(db);
  } catch (cause) {
    if (store.isUnavailable(cause)) throw await unreachable(cause as BelayError, url);
    if (!(cause instanceof pg.DatabaseError)) throw cause;
    const fix =
      cause.code === NO_SUCH_TABLE
        ? 'Name the database of a deployment that has run this version of Belay.'
        : 'Check DATABASE_URL, and that its user may read the schema "belay".';
    throw new BelayError('invalid_config', `Postgres refused: ${describeError(cause)}`, { cause, fix });
  } finally {
    await db.close();
  }
}

/** A mistake in the URL or in TLS is wrong configuration, as it is for `belay serve`. Anything else is an outage. */
async function unreachable({ message, cause }: BelayError, url: string): Promise<BelayError> {
  const { connectionProblem } = await import('../../runtime/store/database/connection.ts');
  const problem = connectionProblem(cause);
  if (problem) return new BelayError('invalid_usage', problem.message, { fix: problem.fix });
  const fix =
    url === process.env.DATABASE_URL
      ? 'Check the host and the port in DATABASE_URL, and that Postgres is running there.'
      : 'The "belay dev" of this folder does not answer. Start it again.';
  return new BelayError('unavailable', message, { cause, fix });
}
