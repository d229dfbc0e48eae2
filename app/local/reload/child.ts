// Runs the API and the worker of `belay dev` on one version of the config. Each version has a process of its own, since
// nothing else frees the modules, timers, pools and MCP servers that a config makes.
import { once } from 'node:events';
import { dirname } from 'node:path';
import { watchingOf } from '../../../policies/watching.ts';
import { watchNotice } from '../../../src/api/watching.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { printError } from '../../cli/terminal.ts';
import { loadEnvFile, localNotice } from '../../process/env-file.ts';
import { loadDeployment } from '../../process/load-config.ts';
import { sourcesOf } from '../../process/sources.ts';
import { createLog } from '../../telemetry/log.ts';
import { exportTraces, flushTraces } from '../../telemetry/trace-export.ts';
import { loadAhead, startOnServers } from '../dev.ts';
import { LOOPBACK } from '../ports.ts';
import type { Report, Start } from './messages.ts';

const report = (message: Report): Promise<unknown> => new Promise((sent) => process.send?.(message, sent));

let hasWork = false;
const toldToStop = new Promise<undefined>((resolve) => {
  process.on('SIGTERM', () => (hasWork ? resolve(undefined) : process.exit(0)));
});
// A terminal sends these to the parent too, which stops everything in order.
for (const signal of ['SIGINT', 'SIGHUP']) process.on(signal, () => {});
// The parent was killed, and the servers have gone with it.
process.on('disconnect', () => process.exit(1));

async function run(config: string): Promise<void> {
  const envNotice = localNotice(await loadEnvFile(dirname(config)));
  const deployment = await loadDeployment(config);
  const sources = sourcesOf(config, deployment.policyFile);
  const log = createLog('warn');
  await exportTraces('belay-dev', log);
  const watching = watchingOf(deployment.policy);
  const asked = once(process, 'message') as Promise<[Start]>;
  await report({ is: 'loaded', sources, envNotice, watchNotice: watching && watchNotice(watching) });
  const [[{ servers, allowChaos, hasMetrics, ...options }]] = await Promise.all([asked, loadAhead(true)]);

  hasWork = true;
  const anyPort = { host: LOOPBACK, port: 0 };
  const { belay, access, signInUrl } = await startOnServers(servers, {
    ...{ ...options, deployment, api: anyPort, env: { ...process.env }, isOwnProcess: true, progress: printError },
    metrics: hasMetrics ? anyPort : undefined,
    chaos: allowChaos ? { kill: false } : undefined,
    // Users' tools find the servers as they would under `belay worker`.
    onServers: (addresses) => Object.assign(process.env, addresses),
  });
  await report({ is: 'started', access, signInUrl, url: belay.url, metricsUrl: belay.metricsUrl });
  const failure = await Promise.race([belay.failed, toldToStop]);
  await belay.stop();
  await flushTraces(log);
  if (failure) throw failure;
}

try {
  await run(process.argv[2] as string);
  process.exit(0);
} catch (error) {
  if (error instanceof BelayError) await report({ is: 'failed', failure: error.toJSON() });
  else console.error(error);
  process.exit(1);
}
