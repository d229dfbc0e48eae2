// What `belay worker` starts, or with PORT what `belay serve` does. It also answers the soak's two questions.
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { announceReady, built } from '../support/child.ts';
import { workload } from './workload.ts';

/** `busy` is answered once the process has passed `points` more points of its work, or with false after `withinMs`. */
export type Question = { is: 'memory' } | { is: 'busy'; points: number; withinMs: number };

const { loadDeployment } = await built<typeof import('../../app/process/load-config.ts')>('app/process/load-config');
const { createLog } = await built<typeof import('../../app/telemetry/log.ts')>('app/telemetry/log');
const { startProcess } = await built<typeof import('../../app/process/start.ts')>('app/process/start');

/** Long enough for the soak's signal to find the work where it was. */
const LINGER_MS = 200;
const MB = 1024 * 1024;
setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc') as () => void;

let awaited: { points: number; timer: NodeJS.Timeout } | undefined;

function answer(isBusy: boolean): void {
  clearTimeout(awaited?.timer);
  awaited = undefined;
  process.send?.(isBusy);
}

async function atPoint(): Promise<void> {
  if (!awaited || --awaited.points > 0) return;
  answer(true);
  await sleep(LINGER_MS);
}

process.on('message', (question: Question) => {
  if (question.is === 'busy') {
    awaited = { points: question.points, timer: setTimeout(answer, question.withinMs, false) };
    return;
  }
  collect();
  const { heapUsed, rss } = process.memoryUsage();
  process.send?.({ heapMb: heapUsed / MB, residentMb: rss / MB });
});

const { env } = process;
const deployment = await loadDeployment(workload({ bankUrl: env.BANK_URL as string, inFlight: atPoint }));
const api = env.PORT ? { host: '127.0.0.1', port: Number(env.PORT) } : undefined;
const belay = await startProcess({
  deployment,
  env,
  log: createLog('warn'),
  api,
  worker: !api,
  atPoint,
  isOwnProcess: true,
});
process.once('SIGTERM', () => void belay.stop().then(() => process.exit(0)));
announceReady();
throw await belay.failed;
