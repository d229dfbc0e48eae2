// What is kept of a report. It has to fit in one request, however many runs, inputs and findings the drill had.
import { type DrillRecord, VERDICTS } from '../../src/api/drills.ts';
import { limits } from '../../src/limits.ts';
import type { Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { RunResult } from './measured.ts';
import type { DrillReport } from './report.ts';

const RESULTS_STORED = 200;
/** The request also holds the summary. */
const MOST_BYTES = limits.requestBytes - 4096;

/** No traces, the worst of the runs that did not recover, and one run for each fault. */
export function storedForm(report: DrillReport): Pick<DrillRecord, 'summary' | 'report'> {
  const { passed, runs, success_rate, safe_rate, verdicts } = report;
  const worstFirst = report.results.toSorted((a, b) => VERDICTS.indexOf(b.verdict) - VERDICTS.indexOf(a.verdict));
  const results = worstFirst.filter(({ verdict }) => verdict !== 'recovered').slice(0, RESULTS_STORED);
  const examples = new Map<string, RunResult>();
  for (const result of worstFirst) {
    for (const fault of result.faults) {
      const key = `${fault.target}/${fault.fault}`;
      if (!examples.has(key)) examples.set(key, { ...result, faults: [...new Set([fault, ...result.faults])] });
    }
  }
  let stored: DrillReport = {
    ...report,
    results: results.map(shortened),
    unjudged: report.unjudged
      ?.slice(0, RESULTS_STORED)
      .map(({ rules: _rules, ...run }) => ({ ...run, why: clip(run.why, 500) })),
    examples: [...examples.values()].map(shortened),
  };
  for (let most = RESULTS_STORED; most >= 1 && Buffer.byteLength(JSON.stringify(stored)) > MOST_BYTES; most /= 2)
    stored = withListsCut(stored, most);
  const omitted = (of: 'unjudged' | 'findings'): number => (report[of]?.length ?? 0) - (stored[of]?.length ?? 0);
  const lost = omitted('findings');
  const failures = [...stored.failures, ...(lost > 0 ? [`${lost} more findings were too many to store.`] : [])];
  return {
    summary: { passed, runs, success_rate, safe_rate, verdicts },
    report: { ...stored, failures, unjudged_omitted: omitted('unjudged') } as unknown as Json,
  };
}

function shortened({ trace: _trace, why = '', faults, ...result }: RunResult): RunResult {
  return { ...result, why: clip(why, 500), faults: faults.slice(0, 5) };
}

/** Those that grow with a drill's runs or inputs. */
function withListsCut(report: DrillReport, most: number): DrillReport {
  const { variation } = report;
  return {
    ...report,
    results: report.results.slice(0, most),
    examples: report.examples?.slice(0, most),
    unjudged: report.unjudged?.slice(0, most),
    findings: report.findings?.slice(0, most),
    failures: report.failures.slice(0, most),
    failure_chains: report.failure_chains.slice(0, most),
    variation: variation && { ...variation, inputs: variation.inputs.slice(0, most) },
  };
}
