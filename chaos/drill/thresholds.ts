// Whether a drill passes.
import { compileExpression, type Expression } from '../../policies/language/expression.ts';
import { VERDICTS } from '../../src/api/drills.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { suggest } from '../../src/values/text.ts';
import { ratedRuns } from '../reports/variation.ts';
import { prerequisiteOf } from '../rules/packs.ts';
import type { FaultRule } from '../rules/rule.ts';
import { costlyOutages } from '../timing/outages.ts';
import type { DrillReport } from './report.ts';
import { failuresWithNoFault } from './variation/summary.ts';

const FIELDS = [
  ...['runs', 'success_rate', 'safe_rate', 'verdicts', 'recovery_time_ms', 'retry_amplification', 'tokens'],
  ...['transient', 'rules', 'resilience_heatmap', 'faults', 'packs', 'providers', 'intervals', 'spent', 'coverage'],
];
/** Of the one-sided test by which a lower success rate counts as more than chance: 95%. */
const Z_OF_A_REGRESSION = 1.645;

export function compileThresholds(sources: readonly string[], variables = [...FIELDS, ...VERDICTS]): Expression[] {
  return sources.map((source) => {
    const compiled = compileExpression(source, variables);
    if (compiled.ok) return compiled.value;
    const fix = compiled.unknownVariable
      ? suggest(compiled.unknownVariable, variables)
      : "Write it as in 'success_rate > 0.9'.";
    throw new BelayError('invalid_usage', `In the threshold "${source}": ${compiled.problem}`, { fix });
  });
}

export function missedThresholds(thresholds: readonly Expression[], facts: object): string[] {
  return thresholds.flatMap((threshold) => {
    const answer = threshold.evaluate(facts);
    if (answer.ok && answer.value === true) return [];
    const values = Object.entries(threshold.valuesRead(facts)).map(
      ([field, value]) => `${field} is ${JSON.stringify(value)}`,
    );
    return [`The threshold "${threshold.source}" is not met: ${answer.ok ? values.join(', ') : answer.problem}.`];
  });
}

interface Criteria {
  thresholds: Expression[];
  aborted?: string;
  baseline?: DrillReport;
  rules: readonly FaultRule[];
  isReplay: boolean;
  /** Why it is known to be inconclusive. They would also explain a rule that never fired. */
  doubts?: string[];
}

export function failuresOf(
  report: DrillReport,
  { thresholds, aborted, baseline, rules, isReplay, doubts = [] }: Criteria,
): string[] {
  const read = thresholds.flatMap(({ fields }) => fields);
  // Wrong, stuck and unknown runs fail a drill unless a threshold names them. One on success_rate must not hide a wrong write.
  const bad = (['silently_wrong', 'stuck', 'unknown'] as const).filter(
    (verdict) =>
      report.verdicts[verdict] && !read.some((field) => ['safe_rate', verdict, `verdicts.${verdict}`].includes(field)),
  );
  const counted = bad.map((verdict) => {
    const count = report.verdicts[verdict];
    return `${count} of ${report.runs} runs ${count === 1 ? 'is' : 'are'} ${verdict}.`;
  });
  if (report.variation) counted.push(...failuresWithNoFault(report.variation));
  if (aborted) return [`The drill was aborted. ${aborted}`, ...counted];
  return [
    ...counted,
    ...costlyOutages(report.results),
    ...(isReplay || doubts.length > 0 ? doubts : whyInconclusive(report, rules)),
    ...missedThresholds(thresholds, { ...report, ...report.verdicts }),
    ...(baseline ? regressions(report, baseline) : []),
  ];
}

function whyInconclusive(report: DrillReport, compiled: readonly FaultRule[]): string[] {
  const { rules, not_applicable: skipped } = report;
  const idle = Object.entries(rules).filter(([, { fired }]) => fired === 0);
  const doubts = idle.map(([id, { matched, missing_variable: missing }]) => {
    const why = `It matched ${matched} calls${missing > 0 ? `, and lacked a variable on ${missing}` : ''}.`;
    return `Inconclusive: the rule "${id}" never fired. ${why}`;
  });
  // A search gives a run only the rules that fit. Some fit only in a later stage, and a pack's need not fit at all.
  const unfit = report.coverage?.stages.pairs ? skipped.filter((id) => !id.includes('/')) : [];
  doubts.push(...unfit.map((id) => `Inconclusive: the rule "${id}" fits no point that the search passed.`));
  const sawNothing = Object.values(rules).every(({ matched, missing_variable: missing }) => matched + missing === 0);
  if (sawNothing) doubts.push('Inconclusive: no rule matched any call. Workers inject faults only with --allow-chaos.');
  if (report.runs > 0 && ratedRuns(report) === 0)
    doubts.push('Inconclusive: every run is unaided, so none says anything of a fault.');

  // A worker that allows no kill drops those rules, which then look as if the flow had no place for them.
  // A rule with a prerequisite never matches in a baseline, so it is left out here.
  const isMissed = ({ id }: FaultRule): boolean => skipped.includes(id) || rules[id]?.matched === 0;
  const kills = compiled.filter(({ id, fault }) => fault.kills && !prerequisiteOf(id));
  const reachedWorkerPoint = compiled.some((rule) => rule.target === 'worker' && !isMissed(rule));
  if (kills.length > 0 && kills.every(isMissed) && (reachedWorkerPoint || doubts.length > 0))
    doubts.push('Inconclusive: no worker took a kill. Start the workers with --allow-kill, or leave the kills out.');
  return doubts;
}

/**
 * With the same seed and rules, and a model that repeats itself, the runs are the same ones, so any drop counts.
 * Otherwise a drop in the success rate has to be beyond chance.
 */
function regressions(now: DrillReport, before: DrillReport): string[] {
  const rulesOf = ({ seed, runs, rules }: DrillReport): string =>
    JSON.stringify([seed, runs, Object.keys(rules).sort()]);
  const [runs, runsBefore] = [ratedRuns(now), ratedRuns(before)];
  const areSame = rulesOf(now) === rulesOf(before) && !now.variation?.varies && !before.variation?.varies;
  const pooled = (now.verdicts.recovered + before.verdicts.recovered) / (runs + runsBefore);
  const noise = Z_OF_A_REGRESSION * Math.sqrt(pooled * (1 - pooled) * (1 / runs + 1 / runsBefore));
  const slack = { safe_rate: 0, success_rate: areSame ? 0 : noise };
  return (['safe_rate', 'success_rate'] as const).flatMap((rate) =>
    now[rate] < before[rate] - slack[rate]
      ? [`A regression: ${rate} was ${before[rate].toFixed(3)}, and is ${now[rate].toFixed(3)}.`]
      : [],
  );
}
