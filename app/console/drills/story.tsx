import type { VNode } from 'preact';
import type { RunResult } from '../../../chaos/drill/measured.ts';
import type { DrillReport } from '../../../chaos/drill/report.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { Badge } from '../parts/badge.tsx';
import { label } from '../text/values.ts';
import { runVerdict } from './verdicts.tsx';
import { placeName, whyJudged, withoutJson } from './words.ts';

export interface Stories {
  rules: DrillReport['rules'];
  /** A drill on servers of its own leaves its report here, and none of its runs. */
  hasRuns: boolean;
}

/** One run of a drill: what was injected, what happened, and why it was judged so. */
export function Story({ run, rules, hasRuns }: Stories & { run: RunResult }): VNode {
  const { number, run_id: runId, input, verdict, faults, followed = [] } = run;
  const injected = faults.map(({ rule, target, fault, detail }) => {
    const place = `${placeName(target).toLowerCase()}${detail ? `, ${detail}` : ''}`;
    return `${label(fault)} (${place}). ${rules[rule]?.injects ?? ''}`.trim();
  });
  return (
    <div class="story">
      <p>
        <Badge status={runVerdict(verdict)} />
        <strong>
          {hasRuns ? (
            <a href={withQuery(pathOf('runs', runId), { entry: faults[0]?.entry })}>Run {number}</a>
          ) : (
            `Run ${number}`
          )}
        </strong>
        <bdi class="muted">{input}</bdi>
      </p>
      <dl>
        <dt>Injected</dt>
        <dd>
          {injected.length === 0 && 'Nothing.'}
          {[...new Set(injected)].map((words) => (
            <p key={words}>{words}</p>
          ))}
        </dd>
        {followed.length > 0 && <dt>What happened</dt>}
        {followed.length > 0 && <dd>{withoutJson(followed.join(' '))}</dd>}
        <dt>Why this verdict</dt>
        <dd>{whyJudged(run)}</dd>
      </dl>
    </div>
  );
}
