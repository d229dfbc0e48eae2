import { badge, disclosure, html, type Markup, page, section, table, tiles } from '../../../chaos/reports/html/page.ts';
import { timeline } from '../../../chaos/reports/html/timeline.ts';
import { repliesLine } from '../../../chaos/reports/replies.ts';
import { percent } from '../../../chaos/reports/terminal.ts';
import { ROUNDS_FOR_LEAK_CHECK } from '../../../chaos/suite/leaks.ts';
import type { CaseResult, SuiteReport } from '../../../chaos/suite/report.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { classRows, headline, layerRows, runLine } from './reports.ts';

/** With their traces. The JSON and JUnit reports have them all. */
const FAILURES_SHOWN = 200;

export function suitePage(report: SuiteReport): string {
  const { passed, failures, results, cases, k, p95_ms: p95, growth } = report;
  const failed = results.filter((result) => !result.passed);
  const title = [...new Set(results.map(({ flow }) => flow))].join(', ');
  const summary = `${cases - failed.length} of ${cases} cases passed.`;
  return page(
    {
      kind: 'suite',
      title,
      facts: [headline(report), ...repliesLine(report)],
      passed,
      summary,
      failures,
      notice: report.watch_notice,
    },
    tiles([
      [`pass^${k}`, percent(report.pass_k ?? 0), 'of cases passed every repeat'],
      ['Runs passed', percent(report.pass_rate ?? 0), 'each taken alone'],
      ['Time', p95 === null ? '–' : formatDuration(p95), 'at most, for 95% of runs'],
    ]),
    failed.length > 0 &&
      section(
        'Failures',
        'Each with the trace of its first run that failed.',
        failed.slice(0, FAILURES_SHOWN).map(failureOf),
      ),
    section('Classes', 'By the kind of input.', figures('Classes', classRows(report))),
    section(
      'Layers',
      'A case counts in each layer in which it expects something.',
      figures('Layers', layerRows(report)),
    ),
    growth.length > 0 &&
      section(
        'Growth',
        `Of the process that holds the worker. It is judged from ${ROUNDS_FOR_LEAK_CHECK} rounds on.`,
        table(
          'Growth',
          ['Config', 'Of', 'After each round', 'Verdict'],
          growth.map(({ config, what, samples, grows }) => [
            config,
            what,
            samples.join(', '),
            grows && badge('grows', 'bad'),
          ]),
        ),
      ),
    section(
      'Cases',
      'In the order of their files.',
      table(
        'Cases',
        ['Case', 'Flow', 'Class', 'Result'],
        results.map((result) => [
          result.name,
          result.flow,
          result.class,
          result.passed ? badge('passed', 'good') : badges(result),
        ]),
      ),
    ),
  );
}

function figures(label: string, [headings = [], ...rows]: string[][]): Markup {
  const heading = (text: string, column: number): string =>
    `${column > 0 ? '#' : ''}${text[0]}${text.slice(1).toLowerCase()}`;
  return table(label, headings.map(heading), rows);
}

function badges({ failed_layers: layers }: CaseResult): Markup[] {
  return layers.map((layer) => badge(layer, 'bad'));
}

function failureOf(result: CaseResult, index: number): Markup {
  const { name, file, failures } = result;
  const rows = failures.flatMap(({ round, repeat, misses }) =>
    misses.map(({ layer, step, tool, message }) => [layer, step, tool, message, `${round}.${repeat}`]),
  );
  const traces = failures
    .slice(0, 1)
    .map((failure) => html`<p class="note">${runLine(failure)}</p>${timeline(failure.trace)}`);
  return disclosure(
    html`${badges(result)} <strong>${name}</strong> <span class="note">${file}</span>`,
    [table(`What went wrong in ${name}`, ['Layer', 'Step', 'Tool', 'What', '#Round.repeat'], rows), traces],
    { open: index === 0 },
  );
}
