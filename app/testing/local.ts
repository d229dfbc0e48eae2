import { type Client, createClient } from '../../src/api/client.ts';
import type { Config } from '../../src/define/config.ts';
import type { Duration } from '../../src/time/duration.ts';
import type { PlayedRun, PlayOptions } from './play.ts';

export interface LocalOptions {
  /** A config, or the path of its file. */
  config: Config | string;
  /** Sends to the config's webhooks. It is off by default, so that a test calls nobody to a review. */
  webhooks?: boolean;
  /** Gets a line of text for each slow step, such as installing a server. */
  progress?: (line: string) => void;
}

export interface LocalBelay {
  /** With a token that holds every role. */
  client: Client;
  url: string;
  token: string;
  databaseUrl: string;
  temporalAddress: string;
  /** Starts a run, answers it from the script, and returns once it has closed or waits for what no script gives. */
  play(options: PlayOptions): Promise<PlayedRun>;
  /** Moves the clock on which deadlines, holds and undo windows run, and sets off what has come due. */
  passTime(duration: Duration): Promise<void>;
  /** Stops everything and deletes the data. */
  stop(): Promise<void>;
}

/**
 * The API and a worker in this process, on a real Postgres and a real Temporal with fresh data.
 * DATABASE_URL and TEMPORAL_ADDRESS are ignored, so that a test cannot reach a deployment by accident. Until `stop`, they
 * name the local servers, as they do for tools under `belay dev`.
 */
export async function startLocal({ config, webhooks, progress }: LocalOptions): Promise<LocalBelay> {
  // Loaded late, so that a quick test loads neither Temporal nor the driver of Postgres.
  const { loadDeployment } = await import('../process/load-config.ts');
  const { startTemporaryDev } = await import('../local/temporary-servers.ts');
  const loaded = await loadDeployment(config);
  const deployment = webhooks ? loaded : { ...loaded, webhooks: [] };
  const dev = await startTemporaryDev({ deployment, worker: true, isThrowaway: true, progress });
  const { passTime } = await import('./pass-time.ts');
  const { playLocally } = await import('./play.ts');
  return {
    ...dev.access,
    client: createClient(dev.access),
    play: (options) => playLocally(dev, options),
    passTime: (duration) => passTime(dev.runtime, duration),
    stop: () => dev.stop(),
  };
}
