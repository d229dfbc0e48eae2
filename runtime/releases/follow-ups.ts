// What is done about a run once it has closed. None of it delays the run, and a lost worker loses none of it.

import type { Catalog } from '../../src/define/catalog.ts';
import { limits } from '../../src/limits.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { type Repeating, repeat } from '../background/repeat.ts';
import type { Runtime } from '../runtime.ts';
import { isUnavailable } from '../store/database/database.ts';
import { leaseFollowUps, takeFollowUp } from '../store/releases/follow-ups.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { observed } from '../store/telemetry/facts.ts';
import { errorFields } from '../telemetry/error-text.ts';
import { runFields } from '../telemetry/logs.ts';
import { watchCanaries } from './canary.ts';
import { compareShadow } from './compare.ts';
import { monitorsOf, recordChecks, runMonitors } from './monitors.ts';
import { shadowingCandidate, startShadow } from './shadow.ts';

const BATCH = 20;
/** Longer than both attempts of a monitor. */
const LEASE_MS = 3 * limits.monitorTimeoutMs;

export function needsFollowUp(catalog: Catalog, run: RunRow): boolean {
  if (run.mode !== 'live') return run.shadowOf !== null;
  return monitorsOf(catalog, run).length > 0 || shadowingCandidate(catalog, run) !== undefined;
}

/** Every worker runs one. */
export function startFollowUps(runtime: Runtime): Pick<Repeating, 'stop'> {
  const { db, log } = runtime;
  const following: Repeating = repeat({ name: 'follow-up of runs', everyMs: SECOND_MS, log }, async () => {
    const due = await leaseFollowUps(db, BATCH, LEASE_MS);
    const results = await Promise.allSettled(due.map(({ runId, attempts }) => followUp(runtime, runId, attempts)));
    await watchCanaries(runtime);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    if (due.length === BATCH) following.nudge();
  });
  return following;
}

async function followUp(runtime: Runtime, runId: string, attempts: number): Promise<void> {
  const { db, log } = runtime;
  const run = await getRun(db, runId);
  if (attempts > limits.followUpAttempts) {
    log.error(runFields(observed(run)), 'A run could not be monitored or shadowed, and is left out');
    await takeFollowUp(db, runId);
    return;
  }
  await conclude(runtime, run).catch((error: unknown) => {
    if (isUnavailable(error)) throw error;
    log.warn({ ...runFields(observed(run)), ...errorFields(error) }, 'A follow-up failed, and is tried again');
  });
}

async function conclude(runtime: Runtime, run: RunRow): Promise<void> {
  const { db } = runtime;
  const runId = run.id;
  const checks = await runMonitors(runtime, run);
  await withRun(db, runId, async (tx) => {
    // After a retry, these checks are of an ending that is no longer the run's.
    const isCurrent = (await getRun(tx, runId)).closedAt?.getTime() === run.closedAt?.getTime();
    if (!isCurrent || !(await takeFollowUp(tx, runId))) return;
    if (run.shadowOf) return compareShadow(tx, run, checks);
    await recordChecks(runtime, tx, run, checks);
    await startShadow(runtime, tx, run);
  });
}
