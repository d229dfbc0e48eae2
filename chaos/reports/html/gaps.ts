import { clip } from '../../../src/values/text.ts';
import type { DrillReport } from '../../drill/report.ts';
import { gapLines } from '../gaps.ts';
import { type Content, disclosure, html, section, table } from './page.ts';

const RUNS_SHOWN = 200;

export function gaps(report: DrillReport): Content {
  const { unjudged = [] } = report;
  const lines = gapLines(report);
  const rows = unjudged
    .slice(0, RUNS_SHOWN)
    .map(({ number, reason, rules = [], why }) => [
      number,
      reason.replaceAll('_', ' '),
      clip(rules.join(', '), 200),
      clip(why, 400),
    ]);
  const title = 'Runs without a verdict';
  const cut = unjudged.length > RUNS_SHOWN ? `: the first ${RUNS_SHOWN} of ${unjudged.length}` : '';
  return (
    lines.length > 0 &&
    section(
      'What was not tried',
      'None of this is in the figures.',
      html`<ul style="margin-bottom: 1rem">${lines.map((line) => html`<li>${line}</li>`)}</ul>`,
      rows.length > 0 &&
        disclosure(title + cut, table(title, ['Run', 'Reason', 'Rules', 'Why'], rows), { open: rows.length <= 10 }),
    )
  );
}
