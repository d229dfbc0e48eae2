import { junit, type TestCase } from '../../../chaos/reports/junit.ts';
import { repliesLine } from '../../../chaos/reports/replies.ts';
import { percent, table } from '../../../chaos/reports/terminal.ts';
import type { Mismatch } from '../../../chaos/suite/facts.ts';
import { ROUNDS_FOR_LEAK_CHECK } from '../../../chaos/suite/leaks.ts';
import type { CaseResult, SuiteReport } from '../../../chaos/suite/report.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { clip, count } from '../../../src/values/text.ts';
import { timeline } from '../timeline.ts';

const CASES_SHOWN = 20;
/** With more failures than this, their traces would bury them. */
const TRACES_SHOWN = 2;

function mismatchLine({ layer, step, tool, message }: Mismatch): string {
  return `${[layer, step && `step ${step}`, tool && `tool ${tool}`].filter(Boolean).join(', ')}: ${message}`;
}

export function headline({ cases, generated, refused, k, rounds }: SuiteReport): string {
  return `${count(cases, 'case')} (${generated} generated, ${refused} refused by the API), k = ${k}, ${count(rounds, 'round')}.`;
}

export function classRows(report: SuiteReport): string[][] {
  const share = (value: number | null): string => (value === null ? '' : percent(value));
  const rows = Object.entries({ ...report.classes, all: report }).map(
    ([name, { cases, failed, pass_rate, pass_k }]) => [name, `${cases}`, `${failed}`, share(pass_rate), share(pass_k)],
  );
  return [['CLASS', 'CASES', 'FAILED', 'RUNS PASSED', `PASS^${report.k}`], ...rows];
}

export function layerRows({ layers }: SuiteReport): string[][] {
  return [
    ['LAYER', 'CASES', 'FAILED'],
    ...Object.entries(layers).map(([name, { cases, failed }]) => [name, `${cases}`, `${failed}`]),
  ];
}

function remarks({ p95_ms: p95, growth, rounds }: SuiteReport): string[] {
  return [
    ...(p95 === null ? [] : [`95% of runs took at most ${formatDuration(p95)}.`]),
    ...growth.map(({ config, what, samples }) => `${what} after each round of ${config}: ${samples.join(', ')}`),
    ...(growth.length > 0 && rounds < ROUNDS_FOR_LEAK_CHECK
      ? [`Growth is judged from ${ROUNDS_FOR_LEAK_CHECK} rounds on.`]
      : []),
  ];
}

/** One line each. */
export function suiteLines(report: SuiteReport): string[] {
  const failed = report.results.filter(({ passed }) => !passed);
  const showsTraces = failed.length <= TRACES_SHOWN;
  return [
    ...failed.slice(0, CASES_SHOWN).flatMap(({ name, file, failures }) => {
      const lines = new Set(
        failures.flatMap(({ misses }) => misses.map((miss) => `  ${clip(mismatchLine(miss), 600)}`)),
      );
      const { trace = [] } = failures[0] ?? {};
      return [
        `FAILED  ${name}  (${file})`,
        ...lines,
        ...(showsTraces && trace.length > 0 ? ['', ...timeline(trace, { full: false })] : []),
        '',
      ];
    }),
    ...(failed.length > CASES_SHOWN ? [`And ${failed.length - CASES_SHOWN} more.`] : []),
    ...(showsTraces ? [] : ['For their traces, choose one with --grep, or add --html, --junit or --json.', '']),
    ...[headline(report), '', ...table(classRows(report)), '', ...table(layerRows(report)), '', ...remarks(report)],
    ...repliesLine(report).map((line) => `${line}.`),
    ...(report.watch_notice ? [report.watch_notice] : []),
    ...report.failures,
    report.passed ? 'Passed.' : 'Failed.',
  ];
}

export function runLine({ round, repeat, run }: CaseResult['failures'][number]): string {
  return `Round ${round}, repeat ${repeat}${run ? `, run ${run}` : ''}`;
}

function failureLines(failure: CaseResult['failures'][number]): string[] {
  const { misses, trace } = failure;
  return [
    runLine(failure),
    ...misses.map(mismatchLine),
    '',
    ...(trace.length > 0 ? timeline(trace, { full: true }) : []),
  ];
}

/** One case each, and one for the suite as a whole, which also fails on a threshold or on growth. */
export function suiteJunit({ results, passed, failures }: SuiteReport): string {
  const cases = results.map((result): TestCase => {
    const first = result.failures[0]?.misses[0];
    const details = result.failures.map((failure) => failureLines(failure).join('\n')).join('\n\n');
    return {
      ...{ group: `${result.flow}.${result.class}`, name: result.name },
      durationMs: result.durations_ms.reduce((sum, ms) => sum + ms, 0),
      failure: first && { type: first.layer, message: mismatchLine(first), details },
    };
  });
  const failure = passed ? undefined : { type: 'suite', message: failures.join(' ') };
  return junit('belay test', [...cases, { group: 'suite', name: 'the suite passes', durationMs: 0, failure }]);
}
