import { resolve } from 'node:path';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { chooseDatabase, type PgliteUse } from './choose-database.ts';
import { claimDataDir, stopLeftover } from './data-dir.ts';
import { type Pglite, startPglite } from './pglite/start.ts';
import { type LocalServer, type ServerSpec, Supervisor } from './supervisor.ts';
import { prepareTemporal } from './temporal.ts';

export type { LocalServer };

export interface LocalServersOptions {
  /** Created if it is missing. One process at a time may use it. */
  dataDir: string;
  /** DATABASE_URL and TEMPORAL_ADDRESS each select an existing server. Default `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** By default a missing Postgres is an error. */
  pglite?: PgliteUse;
  /** For servers that are never started again on their data. They start sooner, since they need not keep it safe. */
  isThrowaway?: boolean;
  progress?: (line: string) => void;
  /** Abandons the start, which rejects with the signal's reason. It has no effect once the servers are up. */
  signal?: AbortSignal;
}

export interface LocalServers {
  databaseUrl: string;
  temporalAddress: string;
  /** Absent when DATABASE_URL selected an existing server, and with PGlite. */
  postgres?: LocalServer;
  isPglite: boolean;
  /** Absent when TEMPORAL_ADDRESS selected an existing server. */
  temporal?: LocalServer;
  /** Resolves if a server dies unasked. It never rejects, and the other server keeps running. */
  failed: Promise<BelayError>;
  /** Stops the servers and gives up the data directory. Safe to repeat. */
  stop(): Promise<void>;
}

/**
 * Starts Postgres and Temporal on loopback ports, installing them if need be, and resolves once both answer.
 * Throws `server_not_found`, `server_failed` or `data_dir_in_use`, and then leaves nothing running.
 */
export async function startLocalServers(options: LocalServersOptions): Promise<LocalServers> {
  const { env = process.env, progress = () => {}, signal } = options;
  const dataDir = resolve(options.dataDir);
  signal?.throwIfAborted();
  if (process.platform === 'win32') {
    throw new BelayError('server_not_found', 'Local servers need Linux or macOS.', { fix: 'Run Belay under WSL.' });
  }

  const release = await claimDataDir(dataDir).catch((error: unknown) => {
    throw explain(error, dataDir);
  });
  const started: Pick<Pglite, 'failed' | 'close'>[] = [];
  const stop = async (): Promise<void> => {
    await Promise.all(started.map((server) => server.close()));
    release();
  };

  const firstFailure = new AbortController();
  const context = {
    env,
    progress,
    isThrowaway: options.isThrowaway,
    signal: AbortSignal.any(signal ? [signal, firstFailure.signal] : [firstFailure.signal]),
  };
  const provide = async (
    existing: string | undefined,
    prepare: () => Promise<ServerSpec | 'PGlite'>,
  ): Promise<{ address: string; server?: LocalServer }> => {
    if (existing) return { address: existing };
    try {
      const spec = await prepare();
      if (spec === 'PGlite') {
        const pglite = await startPglite(dataDir, context.signal);
        started.push(pglite);
        return { address: pglite.address };
      }
      const server = new Supervisor(spec, dataDir);
      started.push(server);
      progress(`Starting ${spec.name}`);
      return { address: await server.open(context.signal), server };
    } catch (error) {
      firstFailure.abort(explain(error, dataDir));
      throw error;
    }
  };

  try {
    await Promise.all([stopLeftover(dataDir, 'Postgres', progress), stopLeftover(dataDir, 'Temporal', progress)]);
    const starts = [
      provide(env.DATABASE_URL, () => chooseDatabase(dataDir, options.pglite, context)),
      provide(env.TEMPORAL_ADDRESS, () => prepareTemporal(dataDir, context)),
    ] as const;
    // After a failure, the other start has to wind down before the directory is given up.
    await Promise.allSettled(starts);
    context.signal.throwIfAborted();
    const [postgres, temporal] = await Promise.all(starts);
    return {
      databaseUrl: postgres.address,
      temporalAddress: temporal.address,
      postgres: postgres.server,
      isPglite: !env.DATABASE_URL && !postgres.server,
      temporal: temporal.server,
      failed: Promise.race(started.map((server) => server.failed)),
      stop,
    };
  } catch (error) {
    await stop();
    throw signal?.aborted ? signal.reason : explain(error, dataDir);
  }
}

/** What is not yet a BelayError is nearly always the file system saying no. */
function explain(error: unknown, dataDir: string): BelayError {
  if (error instanceof BelayError) return error;
  return new BelayError('server_failed', `The local servers could not start: ${describeError(error)}`, {
    fix: `Check that ${dataDir} is a directory that this user owns and can write to, or pass another --data-dir.`,
    cause: error,
  });
}
