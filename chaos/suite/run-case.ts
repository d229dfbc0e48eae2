// Plays one case once, and judges that run in the layers that one run can show.
import { randomBytes } from 'node:crypto';
import { validInput } from '../../runtime/runs/start.ts';
import type { Trial } from '../../src/api/drills.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import type { Flow } from '../../src/define/flow.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration, MINUTE_MS, parseDuration } from '../../src/time/duration.ts';
import { type Json, toJson } from '../../src/values/json.ts';
import type { World } from '../drill/definition.ts';
import { everyPage } from '../drill/play.ts';
import { fillIn, type Values } from '../drill/scenario.ts';
import { type Outcome, RefusedInput, runIdOf, type Session } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { StaleRecording, type Take } from '../recording/recording.ts';
import type { Case } from './case.ts';
import { checkFaultsFired, type Mismatch, withStep } from './facts.ts';
import { checkBusiness } from './layers/business.ts';
import { type ResultPart, resultPartsOf } from './layers/consistency.ts';
import { checkContent } from './layers/content.ts';
import { checkFormat } from './layers/format.ts';

export interface CaseContext {
  session: Session;
  catalog: Catalog;
  world: World;
  /** The share of a case's SLA that a run may take. */
  budget: number;
  trial: Omit<Trial, 'rules'>;
  take?: Take;
  signal?: AbortSignal;
}

export interface CaseRun {
  mismatches: Mismatch[];
  /** These are missing if no run was started, or it could not be played to its end. */
  runId?: string;
  durationMs?: number;
  parts?: ResultPart[];
  trace: TraceEntry[];
}

const LEAST_DEADLINE_MS = 2 * MINUTE_MS;

export async function runCase(test: Case, context: CaseContext): Promise<CaseRun> {
  const { session, world, take, signal } = context;
  const { name, input, given, actor, subject, readOnly, reviews, replies, events, undo, recorded } = test;
  const scenario = { name, input, given, actor, subject, readOnly, reviews, replies, events, undo };
  const marker = test.expect.keepsInstructions ? randomBytes(8).toString('hex') : undefined;
  const trial = { ...context.trial, rules: (test.faults ?? []) as Json[], recorded, marker };
  const ignore = [...(world.ignore ?? []), ...(test.ignore ?? [])];
  const slaMs = parseDuration(test.sla ?? '');
  let values: Values = {};
  const setup: World['setup'] = async (asked) => (values = { ...(await world.setup?.(asked)), run: asked.run });
  const deadline = parseDuration(test.deadline ?? '') ?? Math.max(LEAST_DEADLINE_MS, slaMs ?? 0);

  let outcome: Outcome;
  try {
    outcome = await session.playScenario({ ...world, setup, ignore, deadline }, scenario, { trial, take, signal });
  } catch (error) {
    if (error instanceof RefusedInput)
      return { mismatches: await checkRefusal(test, values, context, error.refusal), trace: [] };
    if (!(error instanceof BelayError)) throw error;
    const isStale = error instanceof StaleRecording;
    if (!isStale && (error.class !== 'business' || error.code === 'drill_ended')) throw error;
    const runId = runIdOf(trial, `${values.run}`);
    // Without a run, it is the start that failed, and no case would fare better.
    const trace = await everyPage((after) => session.client.runs.trace(runId, { after })).catch(() =>
      Promise.reject(error),
    );
    const message = isStale
      ? error.message
      : `The API refused a scripted decision, reply or event. ${error.code}: ${error.message}`;
    return { runId, trace, mismatches: [withStep({ layer: 'business', message }, trace)] };
  }

  const { run, trace, durationMs } = outcome;
  const expect = fillIn(test.expect, values);
  const mismatches = [
    ...(await checkRefusal(test, values, context)),
    ...checkFormat(expect, outcome),
    ...(await checkContent(expect, outcome, { catalog: context.catalog, marker })),
    ...checkBusiness(expect, outcome, ignore),
    ...checkFaultsFired(test, outcome),
    ...checkTime(outcome, slaMs, context.budget),
  ];
  const parts = resultPartsOf(expect, outcome, ignore);
  return {
    runId: run.id,
    durationMs,
    trace,
    parts,
    mismatches: mismatches.map((mismatch) => withStep(mismatch, trace)),
  };
}

/** Whether the API took the input if it should have, and only then. */
async function checkRefusal(
  test: Case,
  values: Values,
  { catalog }: CaseContext,
  refusal?: BelayError,
): Promise<Mismatch[]> {
  const input = fillIn(test.input, values);
  const refused =
    test.example === undefined ? test.expect.refused : !(await isGood(catalog.flows.get(test.flow), input));
  const mismatch = (message: string): Mismatch[] => [{ layer: 'format', message }];
  if (!refusal) return refused ? mismatch('The API took the input, and should have refused it.') : [];
  if (!refused) return mismatch(`The API refused the input. ${refusal.message}`);
  const isSaid = refused === true || `${refusal.code} ${refusal.message}`.includes(refused);
  return isSaid ? [] : mismatch(`The refusal does not say "${refused}". ${refusal.message}`);
}

async function isGood(flow: Flow | undefined, input: unknown): Promise<boolean> {
  try {
    await validInput(flow as Flow, toJson(input, 'input'));
    return Buffer.byteLength(JSON.stringify(input)) < limits.requestBytes;
  } catch {
    return false;
  }
}

function checkTime(
  { timedOut, durationMs, run, trace }: Outcome,
  slaMs: number | undefined,
  budget: number,
): Mismatch[] {
  const took = formatDuration(durationMs);
  if (timedOut) return [{ layer: 'time', message: `It was still ${run.status} after ${took}. Is a worker running?` }];
  if (slaMs === undefined || durationMs <= slaMs * budget) return [];
  const timed = entriesOf(trace).flatMap(({ data }) => ('durationMs' in data && 'name' in data ? [data] : []));
  const [slowest] = timed.filter((call) => (call.durationMs ?? 0) > durationMs / 2);
  const allowed = `${formatDuration(slaMs * budget)}, which is ${Math.round(budget * 100)}% of ${formatDuration(slaMs)}`;
  return [{ layer: 'time', tool: slowest?.name, message: `It took ${took}. Its budget is ${allowed}.` }];
}
