// A case that expects a verdict is a drill of one run: it is judged beside the same input without faults.
import { BelayError } from '../../src/errors/errors.ts';
import type { Drill } from '../drill/definition.ts';
import type { Judged } from '../drill/measured.ts';
import { RefusedInput, type Session } from '../drill/session.ts';
import { Trials, trialOf } from '../drill/trials.ts';
import { findingsOf } from '../findings/findings.ts';
import { compileRules } from '../rules/compile.ts';
import type { Case } from './case.ts';
import { checkFaultsFired, type Mismatch, withStep } from './facts.ts';
import type { CaseContext, CaseRun } from './run-case.ts';

export async function runDrilledCase(test: Case, context: CaseContext): Promise<CaseRun> {
  const { session, catalog, world, take, signal } = context;
  const { flow, name, input, given, actor, subject, readOnly, reviews, replies, events, undo } = test;
  const drill: Drill = {
    ...{ ...world, flow, deadline: test.deadline as Drill['deadline'] },
    ignore: [...(world.ignore ?? []), ...(test.ignore ?? [])],
    inputs: [{ name, input, given, actor, subject, readOnly, reviews, replies, events, undo }],
  };
  const playScenario: Session['playScenario'] = (played, scenario, options) =>
    session.playScenario(played, scenario, { ...options, take, trial: { ...context.trial, ...options.trial } });
  const trials = new Trials(drill, { playScenario }, { faults: catalog.faults, concurrency: 1, signal });
  const rules = compileRules(test.faults ?? [], catalog.faults).map(({ source }) => source);
  let judged: Judged;
  try {
    await trials.takeBaselines(trialOf({ number: 0, rules: [] }));
    judged = await trials.try({ number: context.trial.number, input: 0, rules });
  } catch (error) {
    // What would end a drill, such as a wrong baseline, fails only this case.
    const isOfCase = error instanceof RefusedInput || (error instanceof BelayError && error.class === 'business');
    if (!isOfCase || signal?.aborted) throw error;
    return { trace: [], mismatches: [{ layer: 'business', message: error.message }] };
  }
  const { outcome, verdict, why } = judged;
  const mismatches: Mismatch[] = checkFaultsFired(test, outcome);
  if (!test.expect.verdict?.includes(verdict)) {
    const [finding] = await findingsOf([judged], { catalog, baselines: trials.baselines, inputs: [name] });
    const words = [`Its verdict is ${verdict}.`, finding?.what ?? why, finding?.remedy?.advice];
    mismatches.push({ layer: 'business', message: words.filter(Boolean).join(' ') });
  }
  const { run, durationMs, trace } = outcome;
  return { runId: run.id, durationMs, trace, mismatches: mismatches.map((mismatch) => withStep(mismatch, trace)) };
}
