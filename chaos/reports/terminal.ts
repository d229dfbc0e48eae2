import { type DrillVerdict, verdictsToShow } from '../../src/api/drills.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { clip, count } from '../../src/values/text.ts';
import { needsLook, type RunResult } from '../drill/measured.ts';
import type { DrillReport, Figures } from '../drill/report.ts';
import { callsAndCost } from '../drill/spending.ts';
import type { Coverage } from '../search/coverage.ts';
import { COVERAGE_HEADINGS, coverageRows, coverageSentences } from './coverage.ts';
import { caseHint, findingLines } from './findings.ts';
import { gapLines } from './gaps.ts';
import { repliesLine } from './replies.ts';
import { fieldNotes, ratedRuns, rateOf, unaidedRows } from './variation.ts';

const RUNS_SHOWN = 20;

export function percent(share: number): string {
  return `${Number((share * 100).toFixed(1))}%`;
}

export function rulesThatFired({ faults }: RunResult): string {
  return [...new Set(faults.map(({ rule }) => rule))].join(', ') || 'no fault';
}

/** One line each. */
export function reportLines(report: DrillReport): string[] {
  const { name, seed, models, runs, transient, tokens, not_applicable: skipped } = report;
  const byPack = Object.keys(report.packs).length > 0;
  const rows = Object.entries({ ...(byPack ? report.packs : report.resilience_heatmap), all: report });
  const verdicts = verdictsToShow(report.verdicts);
  const { findings = [] } = report;
  const grouped = new Set(findings.flatMap((finding) => finding.runs));
  const unrecovered = report.results.filter(({ verdict, number }) => verdict !== 'recovered' && !grouped.has(number));
  const shown = unrecovered.some(needsLook) ? unrecovered.filter(needsLook) : runs === 1 ? unrecovered : [];
  return [
    `Drill "${name}", seed ${seed}, ${count(runs, 'run')}. Models: ${models.join(', ') || 'none'}.`,
    '',
    ...table([
      [byPack ? 'PACK' : 'TARGET', 'RUNS', ...verdicts.map((verdict) => verdict.toUpperCase()), 'RECOVERY', 'CALLS'],
      ...rows.map(([name, figures]) => row(name, figures, verdicts)),
    ]),
    'RECOVERY is the mean time from a fault to the next good step. CALLS is how many were made for each of the baseline.',
    '',
    `Recovered ${rateOf(report, 'success_rate')}, safe ${rateOf(report, 'safe_rate')}, with 95% intervals.`,
    ...(ratedRuns(transient) > 0
      ? [
          `Of ${count(ratedRuns(transient), 'run')} with a short-lived fault, ${rateOf(transient, 'success_rate')} recovered.`,
        ]
      : []),
    `${tokens.used} tokens, against ${tokens.baseline} with no fault.`,
    ...(report.spent ? [`In all, ${count(report.spent.runs, 'run')} took ${callsAndCost(report.spent)}.`] : []),
    ...repliesLine(report).map((line) => `${line}.`),
    ...(skipped.length > 0
      ? [
          `${count(skipped.length, 'rule')}${report.coverage ? '' : ' of the packs'} found nothing to act on in this flow: ${clip(skipped.join(', '), 200)}. The JSON report lists them under "not_applicable".`,
        ]
      : []),
    ...(report.coverage ? coverageLines(report.coverage) : []),
    ...unaidedLines(report),
    ...gapLines(report),
    ...findingLines(findings),
    ...caseHint(findings),
    ...shown
      .slice(0, RUNS_SHOWN)
      .flatMap((result) => [
        '',
        `Run ${result.number} is ${result.verdict}: ${result.input}, with ${clip(rulesThatFired(result), 200)}`,
        `  ${clip(result.why ?? '', 400)}`,
        ...(result.evidence ? [`  ${result.evidence}`] : []),
      ]),
    ...(shown.length > RUNS_SHOWN ? ['', `And ${shown.length - RUNS_SHOWN} more.`] : []),
    '',
    ...(report.watch_notice ? [report.watch_notice] : []),
    ...(report.outage_notice ? [report.outage_notice] : []),
    ...report.failures,
    report.passed ? 'Passed.' : 'Failed.',
  ];
}

function coverageLines(coverage: Coverage): string[] {
  const headings = COVERAGE_HEADINGS.map((heading) => heading.toUpperCase());
  const legend =
    'A try is one run, with a fault at a point: a call, or a moment beside one. A pruned try is like one that was made.';
  return ['', ...table([headings, ...coverageRows(coverage)]), legend, '', ...coverageSentences(coverage)];
}

function unaidedLines(report: DrillReport): string[] {
  const lines = unaidedRows(report).map(([input, runs, what]) => `  ${input}, ${runs}: ${what}`);
  return lines.length > 0 ? ['', 'The model varies. With no fault:', ...lines, ...fieldNotes(report)] : [];
}

function row(name: string, figures: Figures, shown: DrillVerdict[]): string[] {
  const { runs, verdicts, recovery_time_ms: recoveryMs, retry_amplification: calls } = figures;
  return [
    name,
    runs,
    ...shown.map((verdict) => verdicts[verdict] ?? 0),
    recoveryMs === null ? '' : formatDuration(recoveryMs),
    `${calls}x`,
  ].map(String);
}

export function table(rows: string[][]): string[] {
  const widthOf = (column: number): number => Math.max(...rows.map((cells) => cells[column]?.length ?? 0));
  return rows.map((cells) =>
    cells.map((cell, column) => (column === 0 ? cell.padEnd(widthOf(0)) : cell.padStart(widthOf(column)))).join('  '),
  );
}
