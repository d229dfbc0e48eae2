import { Fragment, type VNode } from 'preact';
import { type Finding, NO_REMEDY, UNCONFIRMED } from '../../../chaos/findings/finding.ts';
import { Badge } from '../parts/badge.tsx';
import { runVerdict } from './verdicts.tsx';
import { withoutJson } from './words.ts';

/** The causes of a drill's wrong and stuck runs, each with what to change. */
export function Findings({ findings }: { findings: Finding[] }): VNode {
  return (
    <ul class="rows unrecovered">
      {findings.map((finding) => (
        <li key={finding.id}>
          <Cause finding={finding} />
        </li>
      ))}
    </ul>
  );
}

function Cause({ finding }: { finding: Finding }): VNode {
  const { verdict, runs, what, remedy, alternatives, reproduction } = finding;
  const commands = { 'Reproduce it': reproduction.command, 'Make it a case': reproduction.case_command };
  return (
    <div class="story">
      <p>
        <Badge status={runVerdict(verdict)} />
        <strong>{runs.length === 1 ? '1 run' : `${runs.length.toLocaleString('en')} runs`}</strong>
        <bdi class="muted">{reproduction.input}</bdi>
      </p>
      <dl>
        <dt>What happened</dt>
        <dd>{withoutJson(what)}</dd>
        <dt>Remedy</dt>
        <dd>
          <p>{remedy?.advice ?? NO_REMEDY}</p>
          {alternatives.map(({ advice }) => (
            <p key={advice} class="muted">
              Or: {advice}
            </p>
          ))}
        </dd>
        {Object.entries(commands).map(
          ([name, command]) =>
            command && (
              <Fragment key={name}>
                <dt>{name}</dt>
                <dd>
                  <code class="command">{command}</code>
                </dd>
              </Fragment>
            ),
        )}
        {!reproduction.confirmed && <dt>Note</dt>}
        {!reproduction.confirmed && <dd>{UNCONFIRMED}</dd>}
      </dl>
    </div>
  );
}
