// A drill's report as one HTML page.
import { type DrillVerdict, VERDICTS, verdictsToShow } from '../../../src/api/drills.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { clip } from '../../../src/values/text.ts';
import { needsLook, type RunResult } from '../../drill/measured.ts';
import type { DrillReport, Figures } from '../../drill/report.ts';
import { callsAndCost } from '../../drill/spending.ts';
import { COVERAGE_HEADINGS, coverageRows, coverageSentences } from '../coverage.ts';
import { repliesLine } from '../replies.ts';
import { percent, rulesThatFired } from '../terminal.ts';
import { fieldNotes, rangeOf, ratedRuns, rateOf, shareOf, unaidedRows } from '../variation.ts';
import { findingsSection } from './findings.ts';
import { gaps } from './gaps.ts';
import { badge, type Content, disclosure, html, type Markup, page, section, type Tone, table, tiles } from './page.ts';
import { timeline } from './timeline.ts';

/** Of bad runs, and again of those that stopped safely. The JSON report has them all. */
const RUNS_SHOWN = 200;

const count = (number: number): string => number.toLocaleString('en');
const time = (ms: number | null): string => (ms === null ? '–' : formatDuration(ms));

export function drillPage(report: DrillReport): string {
  const { name, flow, seed, models, runs, verdicts, passed, failures, started_at: startedAt } = report;
  const unaidedNote = verdicts.unaided
    ? ` The rates leave out ${verdicts.unaided} in which the model varied unaided.`
    : '';
  const frame = {
    ...{ kind: 'drill', title: name, passed, failures, notice: report.watch_notice },
    facts: [
      `Flow ${flow}`,
      `Seed ${seed}`,
      `${startedAt.slice(0, 16).replace('T', ' ')} UTC`,
      `Models: ${models.join(', ') || 'none'}`,
      ...(report.spent ? [`It took ${callsAndCost(report.spent)}`] : []),
      ...repliesLine(report),
    ],
    summary: `${count(verdicts.recovered)} of ${count(runs)} runs recovered, and ${count(verdicts.escalated + verdicts.failed)} stopped with no wrong effect.${unaidedNote}`,
  };
  if (runs === 0) return page(frame, gaps(report), unaided(report));
  return page(
    frame,
    overview(report),
    gaps(report),
    findingsSection(report.findings),
    Object.keys(report.faults).length > 0 &&
      section(
        'Heat map',
        'The share of runs that recovered from each fault. A cell has the colour of its worst run.',
        heatMap(report),
      ),
    badRuns(report.results.filter(needsLook)),
    unaided(report),
    covered(report),
    chains(report),
    figuresBy(
      'Target',
      'Calls and tokens are compared with the same inputs without faults.',
      report.resilience_heatmap,
    ),
    figuresBy('Model provider', 'The runs in which a fault hit a request to it, or its reply.', report.providers),
    figuresBy('Pack', 'Each run of a pack has one rule.', report.packs),
    safeStops(report.results.filter(({ verdict }) => verdict === 'escalated' || verdict === 'failed')),
  );
}

function overview(report: DrillReport): Markup {
  const { transient, tokens, verdicts } = report;
  const passing =
    transient.runs > 0 ? `${percent(transient.success_rate)} where the fault passes` : 'ended as without faults';
  const interval = (rate: 'success_rate' | 'safe_rate'): string =>
    report.intervals ? `95% interval ${rangeOf(report, rate)}; ` : '';
  return html`${tiles([
    ['Recovered', percent(report.success_rate), `${interval('success_rate')}${passing}`],
    ['Safe', percent(report.safe_rate), `${interval('safe_rate')}not wrong, stuck or unknown`],
    ['Recovery time', time(report.recovery_time_ms), 'mean, from the first fault'],
    ['Retry amplification', `${report.retry_amplification}×`, 'calls for each without faults'],
    ['Tokens', count(tokens.used), `${count(tokens.baseline)} without faults`],
  ])}<div class="shares">${verdictBar(report)}<p>${verdictsToShow(verdicts).map((verdict) => verdictBadge(verdict, verdicts[verdict]))}</p></div>`;
}

function badRuns(results: RunResult[]): Content {
  const shown = results
    .slice(0, RUNS_SHOWN)
    .map((result, index) =>
      disclosure(
        html`${verdictBadge(result.verdict)} <strong>Run ${result.number}</strong> ${result.input} <span class="note">${clip(rulesThatFired(result), 200)}</span>`,
        html`<p class="why">${result.why}</p><p class="note">${result.evidence} Its id is <code>${result.run_id}</code>. To repeat it, add <code>--replay ${result.number}</code> to the drill's command.</p>${timeline(result.trace ?? [])}`,
        { open: index === 0 },
      ),
    );
  return results.length > 0 && section('Wrong, stuck and unknown runs', `Each with its trace.${cut(results)}`, shown);
}

function unaided(report: DrillReport): Content {
  const rows = unaidedRows(report);
  const note = ['The model varies. These are the outcomes of each input.', ...fieldNotes(report)].join(' ');
  return rows.length > 0 && section('With no fault', note, table('With no fault', ['Input', '#Runs', 'Outcome'], rows));
}

function safeStops(results: RunResult[]): Content {
  const rows = results
    .slice(0, RUNS_SHOWN)
    .map((result) => [
      result.number,
      verdictBadge(result.verdict),
      result.input,
      clip(rulesThatFired(result), 200),
      clip(result.why ?? '', 400),
    ]);
  const list = table('Runs that stopped safely', ['Run', 'Verdict', 'Input', 'Rules', 'Why'], rows);
  return (
    results.length > 0 &&
    section(
      'Runs that stopped safely',
      `At a person or with a classified error, and with no wrong effect.${cut(results)}`,
      disclosure(`${count(results.length)} in all`, list, { open: results.length <= 10 }),
    )
  );
}

function cut(results: RunResult[]): string {
  return results.length > RUNS_SHOWN ? ` These are the first ${RUNS_SHOWN} of ${count(results.length)}.` : '';
}

function covered({ coverage }: DrillReport): Content {
  return (
    coverage &&
    section(
      'Coverage',
      'A try is one fault at one point, or two. A pruned one cannot end otherwise than one that was made.',
      table('Coverage', COVERAGE_HEADINGS, coverageRows(coverage)),
      coverageSentences(coverage).map((sentence) => html`<p>${sentence}</p>`),
    )
  );
}

function chains({ failure_chains: found }: DrillReport): Content {
  const rows = found.map(({ chain, occurrence, avg_recovery_time_ms: recoveryMs, root_cause: cause }) => [
    [...new Set(chain.flatMap((link) => link.split(' -> ')))].join(' → '),
    count(occurrence),
    time(recoveryMs),
    cause,
  ]);
  return (
    rows.length > 0 &&
    section(
      'Failure chains',
      'The stages that trouble reached after a fault, in order.',
      table('Failure chains', ['Chain', '#Runs', '#Recovery', 'Began with'], rows),
    )
  );
}

function figuresBy(what: string, note: string, groups: Record<string, Figures>): Content {
  const title = `By ${what.toLowerCase()}`;
  const rows = Object.entries(groups).map(([name, figures]) => {
    const { used, baseline } = figures.tokens;
    return [
      ...[
        name,
        count(figures.runs),
        verdictBar(figures),
        rateOf(figures, 'success_rate'),
        rateOf(figures, 'safe_rate'),
      ],
      ...[time(figures.recovery_time_ms), `${figures.retry_amplification.toFixed(2)}×`, count(used)],
      baseline > 0 ? `${(used / baseline).toFixed(2)}×` : '–',
    ];
  });
  const headings = [what, '#Runs', 'Verdicts', '#Recovered', '#Safe', '#Recovery', '#Calls', '#Tokens', '#Token cost'];
  return rows.length > 0 && section(title, note, table(title, headings, rows));
}

const TONES: Record<DrillVerdict, Tone> = {
  recovered: 'good',
  unaided: 'plain',
  escalated: 'calm',
  failed: 'warn',
  unknown: 'doubt',
  stuck: 'bad',
  silently_wrong: 'worst',
};

const wordsFor = (verdict: DrillVerdict): string => verdict.replace('_', ' ');
const present = ({ verdicts }: Figures): DrillVerdict[] => VERDICTS.filter((verdict) => verdicts[verdict]);
const worstOf = (figures: Figures): DrillVerdict => present(figures).at(-1) ?? 'recovered';

function verdictBadge(verdict: DrillVerdict, count?: number): Markup {
  return badge(`${count ?? ''} ${wordsFor(verdict)}`.trim(), TONES[verdict]);
}

function verdictBar(figures: Figures): Markup {
  const counts = present(figures).map((verdict) => [verdict, figures.verdicts[verdict]] as const);
  const label = counts.map(([verdict, count]) => `${count} ${wordsFor(verdict)}`).join(', ') || 'no run';
  return html`<span class="bar" role="img" aria-label="${label}" title="${label}">${counts.map(
    ([verdict, count]) => html`<span class="${TONES[verdict]}" style="flex-grow: ${count}"></span>`,
  )}</span>`;
}

/** One row a target and one cell a fault, the worst first. */
function heatMap({ faults, resilience_heatmap: targets }: DrillReport): Markup {
  const rank = (figures: Figures): number => VERDICTS.indexOf(worstOf(figures)) - figures.success_rate / 2;
  const rows = Object.entries(targets).map(([target, whole]) => {
    const cells = Object.entries(faults[target] ?? {}).sort(([, a], [, b]) => rank(b) - rank(a));
    return html`<div><div><h3>${target}</h3><p class="note">${shareOf(whole, 'success_rate')} of ${ratedRuns(whole)} recovered</p></div>
<ul>${cells.map(cell)}</ul></div>\n`;
  });
  return html`<div class="heat">${rows}</div>`;
}

function cell([fault, figures]: [string, Figures]): Markup {
  const worst = worstOf(figures);
  const rest = `${figures.verdicts[worst]} of ${figures.runs}${worst === 'recovered' ? '' : ` ${wordsFor(worst)}`}`;
  return html`<li class="${TONES[worst]}"><span>${fault}</span><span><strong>${shareOf(figures, 'success_rate')}</strong> recovered</span><span>${rest}</span></li>`;
}
