// A drill from start to end: arms it, watches the steady state while its runs are played, and stores the report.

import { setTimeout as sleep } from 'node:timers/promises';
import type { DrillRecord } from '../../src/api/drills.ts';
import { trialNotice } from '../../src/api/watching.ts';
import type { Fault } from '../../src/define/fault.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration, HOUR_MS, SECOND_MS } from '../../src/time/duration.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { findingsOfDrill } from '../findings/of-drill.ts';
import { STALE } from '../recording/recording.ts';
import { compileRules } from '../rules/compile.ts';
import { DEFAULT_PACKS, packRules } from '../rules/packs.ts';
import type { Compiled } from '../rules/rule.ts';
import { Search } from '../search/search.ts';
import type { Drill } from './definition.ts';
import { problemOf } from './effects.ts';
import type { DrillOptions } from './options.ts';
import { buildReport, type DrillReport } from './report.ts';
import { type Results, Runner } from './runner.ts';
import { Session } from './session.ts';
import { storedForm } from './stored-form.ts';
import { compileThresholds, failuresOf } from './thresholds.ts';
import { checkDeployment } from './token.ts';
import { Trials } from './trials.ts';
import { doubtsAbout } from './unjudged.ts';
import { fitPacks } from './workers.ts';

export function rulesOf(drill: Drill, faults: readonly Fault[] = []): Compiled {
  const packs = drill.packs ?? (drill.rules ? [] : DEFAULT_PACKS);
  return { own: compileRules(drill.rules ?? [], faults), packed: compileRules(packRules(packs)) };
}

/** Runs a drill on a deployment whose workers allow chaos. However it ends, the drill is disarmed. */
export async function runDrill(
  drill: Drill,
  options: DrillOptions,
): Promise<{ report: DrillReport; record: DrillRecord }> {
  const { seed = 1, expiresInMs = HOUR_MS } = options;
  const rules = rulesOf(drill, options.faults);
  const thresholds = compileThresholds(options.thresholds ?? []);
  const unsteady = await whyNotSteady(drill);
  if (unsteady)
    throw new BelayError('drill_ended', `The drill did not start. ${unsteady}`, { fix: 'Mend the system first.' });

  const { me, workers } = await checkDeployment(options, drill.inputs);
  const { watching: unenforced } = me;
  const { packed, leftOut } = fitPacks(rules.packed, drill.packs || options.ownWorkers ? [] : workers);
  const endsAt = Date.now() + Math.min(expiresInMs, limits.drillMs);
  const { flow, name = flow } = drill;
  const session = await Session.arm(options, { name, flow, seed, expiresInMs: leaseUntil(endsAt) });
  const check = (): Promise<string | undefined> =>
    session.outages.despite(() => whyToAbort(drill, session, endsAt), Boolean);
  const over = new AbortController();
  let aborted: string | undefined;
  async function abort(why: string | undefined): Promise<void> {
    if (why === undefined || over.signal.aborted) return;
    aborted = why;
    over.abort();
    // At once, and not when the runs under way have noticed. If it cannot be done, the drill's expiry does it.
    await session.end({ status: 'aborted' }).catch(() => {});
  }
  const interrupt = (): void => void abort('It was interrupted.');
  if (options.signal?.aborted) interrupt();
  options.signal?.addEventListener('abort', interrupt);
  const watching = watch(check, over.signal).then(abort);

  const given = { ...options, seed, signal: over.signal };
  const trials = new Trials(drill, session, given);
  const runner = new (options.search ? Search : Runner)(trials, { ...rules, packed }, given);
  const results: Results = runner instanceof Search ? runner.runs : runner;
  if (!options.ownWorkers) session.onServed = (served, trial) => results.workers.count(served, trial);
  let findings: DrillReport['findings'];
  try {
    await runner.run();
    findings = await findingsOfDrill(drill, trials, results.bad, given);
    await abort(await check());
  } catch (error) {
    const isEnd =
      over.signal.aborted || (error instanceof BelayError && ['drill_ended', 'unavailable'].includes(error.code));
    await abort((await whyDisarmed(session, endsAt)) ?? describeError(error));
    if (!isEnd) throw error;
  } finally {
    over.abort();
    options.signal?.removeEventListener('abort', interrupt);
    await watching;
  }

  const runs = results.measured;
  const measured = {
    ...buildReport(session.record, trials.baselines, { measured: runs, rules: results.rules, ...runner.summary }),
    ...trials.summary(runs),
    ...{ unjudged: results.unjudged(aborted), workers: results.workers.shares, left_out: leftOut },
  };
  const failures = failuresOf(measured, {
    thresholds,
    aborted,
    baseline: options.baseline,
    rules: results.rules,
    doubts: doubtsAbout(measured, results.workers.isSurveyPartial),
    isReplay: options.replay !== undefined,
  });
  failures.push(...(results.earlierFailures ?? []));
  // A miss while a finding is being confirmed does not end the drill.
  if (!aborted && options.recording?.counts.missing) failures.push(STALE);
  const report = {
    ...measured,
    findings: findings ?? (await findingsOfDrill(drill, trials, results.bad, given)),
    passed: failures.length === 0,
    failures,
    ...(options.recording && { replies: options.recording.counts }),
    outage_notice: session.outages.notice(results.rules),
    ...(unenforced && { watch_notice: trialNotice(unenforced) }),
  };
  // One run that was picked for being bad is no point of a trend.
  const stored = { ...storedForm(report), ...(options.replay !== undefined && { summary: undefined }) };
  try {
    return { report, record: await session.end({ status: aborted ? 'aborted' : 'finished', ...stored }) };
  } catch (error) {
    // What was measured is not lost with the API.
    const unstored = {
      ...report,
      passed: false,
      failures: [...failures, `It could not be stored. ${describeError(error)}`],
    };
    return { report: unstored, record: { ...session.record, status: 'aborted', ...storedForm(unstored) } };
  }
}

const EVERY_MS = SECOND_MS;
const CHECK_MS = 10 * SECOND_MS;

async function whyNotSteady(drill: Drill): Promise<string | undefined> {
  const problem = await problemOf(() =>
    withTimeLimit({ label: 'It', ms: CHECK_MS }, () => drill.steadyState?.() ?? !drill.steadyState),
  );
  return problem && `The steady state is broken. ${problem}`;
}

/** The drill is armed a short while at a time, so that it does not outlive the process that watches the steady state. */
function leaseUntil(endsAt: number): number {
  return Math.max(1, Math.min(limits.drillLeaseMs, endsAt - Date.now()));
}

/** Why the drill cannot go on. If it can, it is kept armed. */
async function whyToAbort(drill: Drill, session: Session, endsAt: number): Promise<string | undefined> {
  return (await whyNotSteady(drill)) ?? whyDisarmed(session, endsAt);
}

async function whyDisarmed(session: Session, endsAt: number): Promise<string | undefined> {
  if (Date.now() >= endsAt) return 'It ran out of time. Raise --expires.';
  try {
    const { status } = await session.renew(leaseUntil(endsAt));
    if (status === 'expired') return `It expired, since it was not renewed for ${formatDuration(limits.drillLeaseMs)}.`;
    return status === 'armed' ? undefined : 'It was ended from elsewhere.';
  } catch (error) {
    return describeError(error);
  }
}

/** Resolves with the first reason that `check` gives. */
async function watch(check: () => Promise<string | undefined>, until: AbortSignal): Promise<string | undefined> {
  while (await sleep(EVERY_MS, true, { signal: until }).catch(() => false)) {
    const why = await check();
    if (why) return why;
  }
  return undefined;
}
