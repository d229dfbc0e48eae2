// Compares the record with what Temporal has been told, whenever a new incarnation begins. No live run moves meanwhile.
//
// Most new incarnations are mere restarts, so a survey first reads only the workflows that have lately been at work. At
// the first loss it starts over with every open one too. If it finds none, each older run reads its own when it next moves.
import { setMaxListeners } from 'node:events';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { Testimony } from '../../src/protocol/testimony.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after, MINUTE_MS, SECOND_MS } from '../../src/time/duration.ts';
import { runOfWorkflow, type Temporal, workflowId } from '../background/relay.ts';
import { type Repeating, repeat } from '../background/repeat.ts';
import type { Runtime } from '../runtime.ts';
import {
  activeRuns,
  type Incarnation,
  noteCompared,
  noteSurvey,
  noteWhole,
  surveyedFor,
  takeSurvey,
  wasCleanRestart,
} from '../store/restores/incarnation.ts';
import { type Loss, noteRestore, notInRecord, openRestore, saveLosses, standingOf } from '../store/restores/losses.ts';
import { findRemovedRun } from '../store/retention/remains.ts';
import { signalRun, wakeStrand } from '../store/runs/outbox.ts';
import { lockRun } from '../store/runs/runs.ts';
import { errorFields } from '../telemetry/error-text.ts';
import { doubtStoredRows } from './doubt.ts';
import { type Execution, executionsSince, type Heard, hear } from './histories.ts';
import { testimonySoFar } from './testimony.ts';

/** How far the clocks of Postgres, Temporal and the workers may be apart. */
const SKEW_MS = 30 * SECOND_MS;
const AT_ONCE = 16;
/** A survey that fails starts over, so with a short limit a slow Temporal would never let one end. */
const CALL_MS = MINUTE_MS;
const RENEWAL_MS = 5 * SECOND_MS;

/** How long a run waits before it asks again whether the survey is done. */
export const SURVEY_WAIT_MS = SECOND_MS;

/** Every worker runs one, and one at a time makes a survey. */
export function startSurveys(runtime: Runtime, temporal: Temporal): Pick<Repeating, 'stop'> {
  const { db, log } = runtime;
  const stopping = new AbortController();
  setMaxListeners(AT_ONCE, stopping.signal);
  const watch = repeat({ name: 'comparison of the record with Temporal', everyMs: SECOND_MS, log }, async () => {
    const incarnation = (await noteWhole(db)) ? undefined : await takeSurvey(db);
    if (!incarnation) return;
    const lease = repeat({ name: 'lease of the comparison', everyMs: RENEWAL_MS, log }, () =>
      noteSurvey(db, incarnation, 'goes-on'),
    );
    try {
      await survey(runtime, temporal, incarnation, stopping.signal);
    } finally {
      await lease.stop();
      await noteSurvey(db, incarnation, 'lets-go');
    }
  });
  return {
    stop() {
      stopping.abort();
      return watch.stop();
    },
  };
}

async function survey(
  runtime: Runtime,
  temporal: Temporal,
  incarnation: Incarnation,
  signal: AbortSignal,
): Promise<void> {
  const { db, log } = runtime;
  const since = after(incarnation.since, -SKEW_MS);
  const isWide = (await openRestore(db)) !== undefined;
  const patient = { ...temporal, callMs: CALL_MS, signal };
  // Only a listing finds runs that the record has lost whole. A clean restart loses none, and need not wait for one.
  const needsListing = isWide || !(await wasCleanRestart(db));
  async function* pages(): AsyncGenerator<Execution[]> {
    try {
      yield* executionsSince(needsListing ? patient : { ...temporal, signal }, since, { andOpen: isWide });
    } catch (error) {
      if (needsListing || signal.aborted) throw error;
      log.warn(errorFields(error), 'Temporal cannot list workflows, so the comparison reads only those of known runs');
    }
    if (!isWide)
      yield (await activeRuns(db)).map((runId) => ({ workflowId: workflowId(temporal.taskQueue, { runId }) }));
  }
  async function examine(execution: Execution): Promise<boolean> {
    const heard = await hear(patient, execution);
    return heard !== undefined && compare(runtime, incarnation, heard, runOfWorkflow(execution.workflowId).runId);
  }

  let workflows = 0;
  for await (const page of pages()) {
    workflows += page.length;
    while (page.length > 0) {
      signal.throwIfAborted();
      const found = await Promise.all(page.splice(0, AT_ONCE).map(examine));
      if (!isWide && found.includes(true)) return survey(runtime, temporal, incarnation, signal);
    }
  }
  await noteSurvey(db, incarnation, 'is-done');
  if (!isWide) return log.info({ workflows }, 'Postgres has been restarted or moved, and Temporal shows no loss');
  const fields = { since: incarnation.since, workflows };
  log.error(fields, 'The record has gone back in time. Runs go on with care: see "belay restore status"');
}

/** False while the run must wait, because the record may have lost something of it. Call it under no lock. */
export async function mayMove(runtime: Runtime, run: RunRow): Promise<boolean> {
  const { db, log, temporal } = runtime;
  if (!run.isInQuestion) return true;
  const incarnation = await surveyedFor(db, run.id);
  if (incarnation?.isCompared) return true;
  if (!incarnation || !temporal) return false;
  try {
    // After a loss, the caller has read rows that are now in doubt.
    return !(await compareOwn(runtime, temporal, incarnation, run));
  } catch (error) {
    // A failure here is none of the run's, and must not count towards its crashes.
    log.warn(
      { runId: run.id, ...errorFields(error) },
      'The comparison of a run with Temporal failed, and is tried again',
    );
    return false;
  }
}

/** True if it has found a loss. */
async function compareOwn(
  runtime: Runtime,
  temporal: Temporal,
  incarnation: Incarnation,
  run: RunRow,
): Promise<boolean> {
  const { db } = runtime;
  const wasOpen = (await openRestore(db)) !== undefined;
  const own = { workflowId: workflowId(temporal.taskQueue, { runId: run.id }) };
  let heard = await hear(temporal, own);
  const untold = testimonySoFar();
  if (untold) heard?.testimonies.push(untold);
  let hasLost = false;
  while (heard) {
    if (await compare(runtime, incarnation, heard, run.id)) hasLost = true;
    const goesBack = heard.follows && heard.startedAt > after(incarnation.since, -SKEW_MS);
    heard = goesBack ? await hear(temporal, { ...own, executionId: heard.follows }) : undefined;
  }
  if (hasLost && !wasOpen) await noteSurvey(db, incarnation, 'is-due-again');
  await noteCompared(db, run.id, incarnation);
  return hasLost;
}

/** Notes what one execution was told and the record lacks. True if there is any such thing that is new. */
async function compare(runtime: Runtime, incarnation: Incarnation, heard: Heard, named?: string): Promise<boolean> {
  const { db } = runtime;
  const runId = heard.testimonies.find((told) => told.runId)?.runId ?? named;
  if (runId === undefined) return false;
  const claims = heard.testimonies.flatMap((told) => claimsIn(told, heard.executionId, incarnation));
  const missing = claims.length > 0 ? await notInRecord(db, runId, claims) : [];
  // Read afterwards, so that a run which is being removed does not pass for lost.
  const run = await standingOf(db, runId);
  if (run ? run.mode !== 'live' : await findRemovedRun(db, runId)) return false;
  // The worker of a lost run finds no run to compare, so what it has yet to tell would go unread.
  if (!run && heard.isAtWork) missing.push(...(await notInRecord(db, runId, [gapIn(heard.executionId)])));
  if (missing.length === 0) return false;
  // Workers die in many an outage. That alone is a sign of loss only in a record that was put here from elsewhere.
  const isSign = missing.some(({ kind }) => kind !== 'gap') || (incarnation.isCopy && run?.status === 'running');
  if (!isSign && !(await openRestore(db))) return false;

  const restore = await noteRestore(db, incarnation);
  await db.transaction(async (tx) => {
    const locked = run && (await lockRun(tx, runId));
    await saveLosses(tx, restore, runId, missing);
    // Its workflow may sleep on a wait that the record has lost. That of a lost run then ends.
    if (heard.isOpen) await signalRun(tx, runId);
    if (!locked) return;
    await doubtStoredRows({ ...runtime, tx: locked }, restore);
    await wakeStrand(tx, runId, MAIN_STRAND);
  });
  return true;
}

function claimsIn({ sent = [], reached, ended, gap }: Testimony, executionId: string, when: Incarnation): Loss[] {
  const claims = sent.map((attempt): Loss => ({ kind: 'attempt', mark: `${attempt.id}/${attempt.attempts}`, attempt }));
  if (reached) claims.push({ kind: 'progress', mark: [executionId, ...reached].join('/'), reached });
  if (ended) claims.push({ kind: 'end', mark: `${executionId}/end` });
  const isInLostTime = gap && gap.toMs > Number(when.since) - SKEW_MS && gap.fromMs < Number(when.beganAt) + SKEW_MS;
  return isInLostTime ? [...claims, gapIn(executionId)] : claims;
}

function gapIn(executionId: string): Loss {
  return { kind: 'gap', mark: `${executionId}/gap` };
}
