import { Database } from '../../../runtime/store/database/database.ts';
import { limits } from '../../../src/limits.ts';
import { readDevAccess } from '../../local/dev-access.ts';
import { reachNamespace, type TemporalSettings, temporalClient, temporalSettings } from '../../temporal/client.ts';
import { explainTemporalError } from '../../temporal/errors.ts';
import { type CheckResult, fail, failAndSkip, type NamedResult, ok, resultOfError, runCheck } from './check.ts';
import {
  checkDurability,
  checkOutbox,
  checkOutcomes,
  checkPostgres,
  checkReviews,
  checkSchema,
  checkSecret,
  checkWatching,
  checkWebhooks,
} from './postgres.ts';
import { checkConfig, checkNode, checkVariables } from './project.ts';
import { checkRestore } from './restore.ts';
import { checkWorkers, checkWriters } from './temporal.ts';

interface Examination {
  config: string;
  dataDir: string;
  env: NodeJS.ProcessEnv;
  /** In place of each check's usual limit. */
  limitMs?: number;
}

/** Changes nothing, and never throws. Each check has a time limit. */
export async function examine({ config, dataDir, env, limitMs }: Examination): Promise<NamedResult[]> {
  const project = {
    label: 'The config',
    fix: 'Look for a top-level await that does not end.',
    ms: limitMs ?? limits.doctorConfigMs,
  };
  // One at a time and first, since a config may add to the environment, and compiling it holds up the event loop.
  const local = [
    await runCheck('node', project, checkNode),
    await runCheck('config', project, () => checkConfig(config)),
    await runCheck('variables', project, () => checkVariables(env)),
  ];
  const ms = limitMs ?? limits.doctorCheckMs;
  const running = await readDevAccess(dataDir);
  const url = env.DATABASE_URL || running?.databaseUrl;
  if (!url) {
    const fix = 'Set it to the Postgres URL of a deployment, or start "belay dev".';
    const none = fail(`DATABASE_URL is not set, and no "belay dev" is running on ${dataDir}.`, fix);
    const rest = [
      'durability',
      'schema',
      'secret',
      ...Object.keys(BACKLOG_CHECKS),
      'temporal',
      ...Object.keys(QUEUE_CHECKS),
    ];
    return [...local, ...failAndSkip('postgres', none, rest)];
  }
  const dev = running?.databaseUrl === url ? running : undefined;
  // As under `belay dev`, a profile meant for another server must not bring its TLS or its namespace to the local one.
  const isOwnTemporal = dev && dev.temporalAddress !== env.TEMPORAL_ADDRESS;
  const temporalEnv = isOwnTemporal
    ? { TEMPORAL_ADDRESS: dev.temporalAddress, BELAY_TASK_QUEUE: env.BELAY_TASK_QUEUE }
    : env;
  const servers = await Promise.all([examinePostgres(url, env, Boolean(dev), ms), examineTemporal(temporalEnv, ms)]);
  return withOneWatchNotice([...local, ...servers.flat()]);
}

/** The config and the running workers usually have the same policy. */
function withOneWatchNotice(results: NamedResult[]): NamedResult[] {
  const said = results.find(({ name }) => name === 'config')?.message.split('\n') ?? [];
  return results.map((result) =>
    result.name === 'watching' && said.includes(result.message)
      ? { ...result, message: 'Running workers watch the same as the config.' }
      : result,
  );
}

const BACKLOG_CHECKS = {
  restore: checkRestore,
  outbox: checkOutbox,
  outcomes: checkOutcomes,
  reviews: checkReviews,
  webhooks: checkWebhooks,
  watching: checkWatching,
};
const QUEUE_CHECKS = { workers: checkWorkers, writers: checkWriters };

async function examinePostgres(
  url: string,
  env: NodeJS.ProcessEnv,
  isDev: boolean,
  ms: number,
): Promise<NamedResult[]> {
  const fix = isDev
    ? 'Start "belay dev" again.'
    : 'Check that Postgres is up, that DATABASE_URL names it, and that its user may read the schema "belay".';
  const target = { label: 'Postgres', fix, ms };
  const db = new Database(url);
  const postgres = await runCheck('postgres', target, () => checkPostgres(db, url));
  const [durability, schema] = await Promise.all([
    runCheck('durability', target, () => checkDurability(db, isDev), postgres),
    runCheck('schema', target, () => checkSchema(db), postgres),
  ]);
  const prerequisite = postgres.status === 'fail' ? postgres : schema;
  const checks = { secret: () => checkSecret(db, env, isDev), ...BACKLOG_CHECKS };
  const record = await Promise.all(
    Object.entries(checks).map(([name, check]) => runCheck(name, target, () => check(db), prerequisite)),
  );
  // Closing waits for queries, also for one that has been given up.
  db.close().catch(() => {});
  return [postgres, durability, schema, ...record];
}

async function examineTemporal(env: NodeJS.ProcessEnv, ms: number): Promise<NamedResult[]> {
  // Twice as long, so that gRPC's own deadline ends a call first. An abandoned call could retry on the closed connection.
  const target = { label: 'Temporal', fix: 'Check that it is up, and that TEMPORAL_ADDRESS names it.', ms: 2 * ms };
  let settings: TemporalSettings;
  try {
    settings = temporalSettings(env);
  } catch (error) {
    return failAndSkip('temporal', resultOfError(error, target), Object.keys(QUEUE_CHECKS));
  }
  const temporal = temporalClient(settings);
  const reached = await runCheck('temporal', target, async () => {
    await reachNamespace(temporal, settings, ms);
    const { address, tls } = settings.connection;
    return ok(`Temporal at ${address} has the namespace "${settings.namespace}", ${tls ? 'over' : 'without'} TLS.`);
  });
  const ask = (check: typeof checkWorkers): Promise<CheckResult> =>
    temporal.client
      .withDeadline(Date.now() + ms, () => check(temporal))
      .catch((error: unknown) => Promise.reject(explainTemporalError(error, settings)));
  const queues = await Promise.all(
    Object.entries(QUEUE_CHECKS).map(([name, check]) => runCheck(name, target, () => ask(check), reached)),
  );
  await temporal.close();
  return [reached, ...queues];
}
