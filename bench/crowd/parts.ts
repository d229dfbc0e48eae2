import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inLanes } from '../../chaos/drill/in-lanes.ts';
import { only } from '../../runtime/store/database/database.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { deploy } from '../support/deployment.ts';
import { median, rounded } from '../support/figures.ts';
import type { Bench } from '../support/harness.ts';
import { withPeakMb } from '../support/memory.ts';
import { type Target, target } from '../support/targets.ts';
import { type Job, type SlowModel, startSlowModel } from './slow-model.ts';

const CONFIG = ['--config', fileURLToPath(new URL('belay.config.ts', import.meta.url))];
export const SLOW_MS = 8 * SECOND_MS;
const CALLERS = 10;

export interface Finding {
  figures: Record<string, number>;
  targets: Target[];
}

export interface Rig {
  model: SlowModel;
  workerPid: number;
  /** Of the busy tenant. */
  queue(this: void, runs: number, job: Job): Promise<unknown>;
  /** How long an instant run of the quiet tenant takes, in milliseconds. */
  quietRun(this: void): Promise<number>;
  /** Until every run has closed. Throws unless they have all completed. */
  drain(this: void): Promise<void>;
  /** A version of each queued run's row, which changes with any update. */
  queuedRows(this: void): Promise<Map<string, string>>;
  stop(): Promise<unknown>;
}

/** One `serve` and one `worker`, with default settings. */
export async function startRig(bench: Bench): Promise<Rig> {
  const model = bench.keep(await startSlowModel());
  const { db, start } = await deploy(bench, { MODEL_URL: model.url });
  const [api, worker] = await Promise.all([start(['serve', '--port', '0', ...CONFIG]), start(['worker', ...CONFIG])]);
  const { runs } = api.client;
  function startRun(tenant: string, input: Job): Promise<{ id: string }> {
    bench.signal.throwIfAborted();
    return runs.start({ flow: 'summary', input, actor: { id: 'someone', roles: [], tenant } });
  }
  const countWhere = async (condition: string): Promise<number> =>
    only(await db.rows<{ count: number }>(`SELECT count(*)::integer FROM belay.runs WHERE ${condition}`)).count;
  return {
    model,
    workerPid: worker.pid,
    queue: (count, job) => inLanes(Array<Job>(count).fill(job), CALLERS, (input) => startRun('busy', input)),
    async quietRun() {
      const startedAt = performance.now();
      await runs.wait((await startRun('quiet', { calls: 1, ms: 0 })).id, { timeoutMs: 600 * SECOND_MS });
      return performance.now() - startedAt;
    },
    async drain() {
      const signal = AbortSignal.any([bench.signal, AbortSignal.timeout(900 * SECOND_MS)]);
      while ((await countWhere("status = 'running' AND tenant = 'busy'")) > 0) await sleep(250, undefined, { signal });
      const others = await countWhere("status NOT IN ('running', 'completed')");
      if (others > 0) throw new Error(`${others} runs did not complete.`);
    },
    async queuedRows() {
      const rows = await db.rows<{ runId: string; xmin: string }>(
        'SELECT run_id, xmin::text FROM belay.strands WHERE epoch = 0 AND admitted_at IS NULL',
      );
      return new Map(rows.map(({ runId, xmin }) => [runId, xmin]));
    },
    stop: () => Promise.all([api.stop(), worker.stop()]),
  };
}

/** One quiet run after another, a second apart, until `work` ends. */
async function quietRunsDuring({ quietRun }: Rig, work: Promise<unknown>): Promise<number[]> {
  const ended = work.then(() => true);
  const times: number[] = [];
  while (!(await Promise.race([ended, sleep(SECOND_MS, false)]))) times.push(await quietRun());
  return times;
}

function summary(name: string, times: number[]): Finding['figures'] {
  return {
    [`${name}Samples`]: times.length,
    [`${name}MedianMs`]: Math.round(median(times)),
    [`${name}SlowestMs`]: Math.round(Math.max(0, ...times)),
  };
}

const secondsSince = (startedAt: number): number => rounded((performance.now() - startedAt) / SECOND_MS);

/** One tenant queues runs with a slow model, and another starts instant ones. */
export async function backlog(rig: Rig, runs: number): Promise<Finding> {
  const alone = await quietRunsDuring(rig, sleep(5 * SECOND_MS));
  const startedAt = performance.now();
  const burst = await quietRunsDuring(rig, rig.queue(runs, { calls: 1, ms: SLOW_MS }));
  const [after, workerMb] = await withPeakMb(rig.workerPid, quietRunsDuring(rig, rig.drain()));
  const share = rounded(Math.max(...burst, ...after) / SLOW_MS, 2);
  return {
    figures: {
      runs,
      seconds: secondsSince(startedAt),
      mostInFlight: rig.model.counts.most,
      workerMb,
      ...summary('quietAlone', alone),
      ...summary('quietInBurst', burst),
      ...summary('quietAfter', after),
    },
    targets: [target("The quiet tenant's slowest run, as a share of one slow call", share, '<=', 0.25)],
  };
}

/** Runs of three slow calls, started at once. */
export async function threeCalls(rig: Rig, runs: number): Promise<Finding> {
  const startedAt = performance.now();
  await rig.queue(runs, { calls: 3, ms: SLOW_MS });
  await rig.drain();
  const [seconds, idealSeconds] = [secondsSince(startedAt), (3 * SLOW_MS) / SECOND_MS];
  return {
    figures: { runs, seconds, idealSeconds, mostInFlight: rig.model.counts.most },
    targets: [
      target('Runs of three slow calls, against the ideal time', rounded(seconds / idealSeconds, 2), '<=', 1.5),
    ],
  };
}

/** The model answers nothing until the worker takes no more, and the queue behind it has been watched. */
export async function inFlight(rig: Rig, runs: number): Promise<Finding> {
  const { counts } = rig.model;
  const answeredBefore = counts.answered;
  async function fillAndWatch(): Promise<Finding['figures']> {
    await rig.queue(runs, { calls: 1, ms: 'held' });
    // A long pause, so that a busy machine is not taken for a full worker.
    for (let before = -1; counts.inFlight > before; await sleep(15 * SECOND_MS)) before = counts.inFlight;
    const held = counts.inFlight;
    const queued = await rig.queuedRows();
    // Longer than the sweeper's round.
    const quiet = await quietRunsDuring(rig, sleep(12 * SECOND_MS));
    const later = await rig.queuedRows();
    const touched = [...queued].filter(([id, version]) => later.get(id) !== version).length;
    rig.model.letGo();
    const released = await quietRunsDuring(rig, rig.drain());
    const askedAgain = counts.answered - answeredBefore - quiet.length - released.length - runs;
    const quietRuns = { ...summary('quietWhileFull', quiet), ...summary('quietAsAllEnd', released) };
    return { runs, held, queued: queued.size, touched, askedAgain, ...quietRuns };
  }
  const [figures, workerMb] = await withPeakMb(rig.workerPid, fillAndWatch());
  const { held = 0, touched = 0 } = figures;
  return {
    figures: { ...figures, workerMb },
    targets: [
      target('Model calls in flight on one worker', held, '>=', Math.min(1000, runs)),
      target("The worker's memory meanwhile, in MB", workerMb, '<=', 1000),
      target('Queued runs that were updated in 12 s', touched, '<=', 0),
    ],
  };
}
