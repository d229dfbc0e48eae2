import type { Runtime } from '../runtime.ts';
import { isUnavailable, type Queryable } from '../store/database/database.ts';
import { modeOf } from '../store/runs/runs.ts';
import { findObservedRun, type RunRef } from '../store/runs/trace-contexts.ts';
import type { Fact, ObservedRun } from '../store/telemetry/facts.ts';
import { knownCode } from './error-text.ts';
import { definedName } from './names.ts';
import { parseTraceContext } from './trace-context.ts';

/** What every line about a run carries. */
export function runFields(run: ObservedRun): object {
  const { runId, flow, traceContext } = run;
  return { runId, traceId: parseTraceContext(traceContext)?.traceId, flow, mode: modeOf(run) };
}

/** The run that a failure was about, unless Postgres cannot be asked. Never throws. */
export async function runBehind(db: Queryable, ref: RunRef, error: unknown): Promise<ObservedRun | undefined> {
  return isUnavailable(error) ? undefined : findObservedRun(db, ref).catch(() => undefined);
}

/** The few turns of a run that an operator would search for. The journal has the rest. */
export function logFact({ log, catalog }: Runtime, fact: Fact): void {
  const say = (fields: object, message: string): void => log.info({ ...runFields(fact.run), ...fields }, message);
  if (fact.is === 'run-closed') {
    const { ending, durationMs } = fact;
    const code = ending.status === 'completed' ? undefined : knownCode(ending.error.code);
    say({ status: ending.status, code, durationMs }, 'A run closed');
  } else if (fact.is === 'requested' && fact.what === 'retry') {
    say({}, 'A failed run goes on');
  } else if (fact.is === 'review-opened') {
    say({ reviewId: fact.id, kind: fact.kind }, 'A review opened');
  } else if (fact.is === 'review-closed') {
    say({ reviewId: fact.id, kind: fact.kind, outcome: fact.outcome }, 'A review closed');
  } else if (fact.is === 'action-moved' && (fact.move.status === 'unknown' || fact.move.status === 'undo_failed')) {
    const { id, name, status, attempt, error } = fact.move;
    const fields = { actionId: id, action: definedName(catalog, name), attempt, code: error && knownCode(error.code) };
    say(fields, status === 'unknown' ? 'The outcome of a write is unknown' : 'An undo failed');
  }
}
