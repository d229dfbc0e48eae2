import type { ComponentChildren, VNode } from 'preact';
import type { DrillReport, Figures } from '../../../chaos/drill/report.ts';
import { COVERAGE_HEADINGS, coverageRows, coverageSentences } from '../../../chaos/reports/coverage.ts';
import { gapLines } from '../../../chaos/reports/gaps.ts';
import { fieldNotes, rangeOf, rateOf, unaidedRows } from '../../../chaos/reports/variation.ts';
import { pathOf } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { Notice } from '../parts/states.tsx';
import { FigureTable } from '../releases/figure-table.tsx';
import { elapsed } from '../text/time.ts';
import { Findings } from './findings.tsx';
import { HeatMap } from './heat-map.tsx';
import { type Stories, Story } from './story.tsx';
import { Legend, percent, Shares } from './verdicts.tsx';
import { placeName, withoutJson } from './words.ts';

const time = (ms: number | null): string => (ms === null ? '–' : elapsed(ms));

export function Report({ report }: { report: DrillReport }): VNode {
  const { failures, tokens, failure_chains: chains, findings = [] } = report;
  const gaps = gapLines(report);
  const figures = {
    Recovered: percent(report.success_rate),
    Safe: percent(report.safe_rate),
    'Recovery time': time(report.recovery_time_ms),
    'Retry amplification': `${report.retry_amplification}×`,
    Tokens: tokens.used.toLocaleString('en'),
    'Tokens without faults': tokens.baseline.toLocaleString('en'),
  };
  return (
    <>
      {report.watch_notice && <Notice tone="warn">{report.watch_notice}</Notice>}
      {failures.length > 0 && (
        <Notice tone="bad">
          {failures.map((failure) => (
            <p key={failure}>{withoutJson(failure).replace('silently_wrong.', 'silently wrong.')}</p>
          ))}
        </Notice>
      )}
      {gaps.length > 0 && (
        <Notice tone="warn">
          {gaps.map((line) => (
            <p key={line}>{line}</p>
          ))}
        </Notice>
      )}
      {report.runs > 0 && (
        <div class="sheet drill-figures">
          <dl class="figures">
            {Object.entries(figures).map(([name, figure]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{figure}</dd>
              </div>
            ))}
          </dl>
          {report.intervals && (
            <p class="muted">
              95% intervals: {rangeOf(report, 'success_rate')} recovered, {rangeOf(report, 'safe_rate')} safe.
            </p>
          )}
          <Shares of={report} />
          <Legend of={report} />
        </div>
      )}
      {findings.length > 0 && (
        <Part heading="Findings">
          <Findings findings={findings} />
        </Part>
      )}
      {report.runs > 0 && <Faults report={report} />}
      <Unaided report={report} />
      {report.coverage && (
        <Part heading="Coverage">
          <FigureTable columns={COVERAGE_HEADINGS} rows={coverageRows(report.coverage)} />
          {coverageSentences(report.coverage).map((sentence) => (
            <p key={sentence}>{sentence}</p>
          ))}
        </Part>
      )}
      {chains.length > 0 && (
        <Part heading="Failure chains">
          <FigureTable
            columns={['Chain', 'Runs', 'Recovery']}
            rows={chains.map(({ chain, occurrence, avg_recovery_time_ms: recoveryMs }) => [
              [...new Set(chain.flatMap((link) => link.split(' -> ')))].map(placeName).join(' → '),
              occurrence,
              time(recoveryMs),
            ])}
          />
        </Part>
      )}
      <FiguresBy what="target" groups={report.resilience_heatmap} />
      <FiguresBy what="model provider" groups={report.providers} />
    </>
  );
}

function Part({ heading, children }: { heading: string; children: ComponentChildren }): VNode {
  return (
    <section class="sheet release">
      <h2>{heading}</h2>
      {children}
    </section>
  );
}

function Unaided({ report }: { report: DrillReport }): VNode | null {
  const rows = unaidedRows(report);
  if (rows.length === 0) return null;
  return (
    <Part heading="Without faults">
      <p class="muted">The model varies. These are the outcomes of each input. {fieldNotes(report).join(' ')}</p>
      <FigureTable
        columns={['Outcome', 'Runs']}
        rows={rows.map(([input, runs, what]) => [`${input}: ${withoutJson(what)}`, runs])}
      />
    </Part>
  );
}

function FiguresBy({ what, groups }: { what: string; groups: Record<string, Figures> }): VNode | null {
  if (Object.keys(groups).length === 0) return null;
  return (
    <Part heading={`By ${what}`}>
      <FigureTable
        columns={['Name', 'Runs', 'Recovered', 'Safe', 'Calls', 'Tokens']}
        rows={Object.entries(groups).map(([name, figures]) => [
          what === 'target' ? placeName(name) : name,
          figures.runs,
          rateOf(figures, 'success_rate'),
          rateOf(figures, 'safe_rate'),
          `${figures.retry_amplification.toFixed(2)}×`,
          figures.tokens.used,
        ])}
      />
    </Part>
  );
}

function Unrecovered({ report: { results, runs, verdicts }, ...stories }: Stories & { report: DrillReport }): VNode {
  const total = runs - verdicts.recovered;
  return (
    <Part heading="Runs that did not recover">
      {results.length < total && (
        <p class="muted">
          These are the worst {results.length} of {total.toLocaleString('en')}.
        </p>
      )}
      <ul class="rows unrecovered">
        {results.map((run) => (
          <li key={run.number}>
            <Story run={run} {...stories} />
          </li>
        ))}
      </ul>
    </Part>
  );
}

/** The faults, and the runs that show them. */
function Faults({ report }: { report: DrillReport }): VNode {
  const sample = useLoad(pathOf('runs', (report.results[0] ?? report.examples?.[0])?.run_id ?? 'none'));
  const stories = { rules: report.rules, hasRuns: sample.data !== undefined };
  return (
    <>
      {Object.keys(report.faults ?? {}).length > 0 && (
        <Part heading="Faults">
          <HeatMap report={report} {...stories} />
          {sample.problem?.code === 'not_found' && (
            <p class="caption">
              Their traces are not on this server. A drill with <code>--url</code> leaves its runs here, and{' '}
              <code>--html</code> keeps those that are wrong or stuck.
            </p>
          )}
        </Part>
      )}
      {report.results.length > 0 && <Unrecovered report={report} {...stories} />}
    </>
  );
}
