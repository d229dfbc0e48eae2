import { type Finding, NO_REMEDY, UNCONFIRMED } from '../../findings/finding.ts';
import { runsOf } from '../findings.ts';
import { badge, type Content, html, type Markup, section } from './page.ts';

export function findingsSection(findings: readonly Finding[] = []): Content {
  const note = 'The wrong and stuck runs by cause, each with the change that would have stopped it.';
  return findings.length > 0 && section('Findings', note, findings.map(card));
}

function card(finding: Finding): Markup {
  const { verdict, what, remedy, alternatives, reproduction } = finding;
  const { input, confirmed, command, case_command: caseCommand } = reproduction;
  const row = (label: string, content: Content): Content => content && html`<dt>${label}</dt><dd>${content}</dd>`;
  return html`<article class="finding">
<p>${badge(runsOf(finding), verdict === 'stuck' ? 'bad' : 'worst')}</p>
<p class="why">${what}</p>
<dl>${[
    row('Remedy', remedy?.advice ?? NO_REMEDY),
    alternatives.map(({ advice }) => row('Or', advice)),
    row('Input', input),
    row('Reproduce it', command && html`<pre>${command}</pre>`),
    row('Make it a case', caseCommand && html`<pre>${caseCommand}</pre>`),
    row('Note', !confirmed && UNCONFIRMED),
  ]}</dl></article>\n`;
}
