import type { VNode } from 'preact';
import type { CandidateState, Difference, ShadowReport } from '../../../src/api/releases.ts';
import { pathOf } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Pending } from '../parts/states.tsx';
import { SteadyRows } from '../parts/steady-rows.tsx';
import { Ago } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import type { Status } from '../text/statuses.ts';
import { label } from '../text/values.ts';

const KINDS: Record<Difference['kind'], Status> = {
  extra_write: ['An extra write', 'bad'],
  changed_write: ['A different write', 'bad'],
  missing_write: ['A missing write', 'bad'],
  monitor_hit: ['Flagged by a monitor', 'bad'],
  verdict: ['Another verdict', 'warn'],
  ending: ['Another ending', 'warn'],
  output: ['Another answer', 'warn'],
  wording: ['Other words', 'plain'],
};

export function ShadowRuns({ candidate }: { candidate: CandidateState }): VNode | null {
  const report = useLoad<ShadowReport>(`/candidates/${encodeURIComponent(candidate.flow)}/shadow`);
  if (!report.data) return <Pending of={report} noun="shadow report" />;
  const { compared, same, items } = report.data;
  if (compared === 0 && candidate.shadow === 0) return null;
  return (
    <>
      <h3>Shadow runs</h3>
      <p>
        {compared === 0 ? 'None has finished yet.' : `${same} of ${compared} did the same as their live run.`}
        {items.length > 0 && ' Those that differ most come first.'}
      </p>
      <SteadyRows class="shadow-runs">
        {items.map(({ runId, shadowRunId, at, differences }) => (
          <li key={shadowRunId}>
            <p class="caption">
              <Ago at={at} /> · <a href={pathOf('runs', runId)}>Live run</a> ·{' '}
              <a href={pathOf('runs', shadowRunId)}>Shadow run</a>
            </p>
            {differences.map((difference, index) => (
              <Sides key={index} difference={difference} />
            ))}
          </li>
        ))}
      </SteadyRows>
    </>
  );
}

function Sides({ difference: { kind, name, live, shadow } }: { difference: Difference }): VNode {
  const side = (heading: string, value: unknown): VNode => (
    <div>
      <span class="caption">{heading}</span>
      <div>{value === undefined ? 'Nothing' : <Value value={value} />}</div>
    </div>
  );
  return (
    <div class="difference">
      <div>
        <Badge status={KINDS[kind] ?? [label(kind), 'plain']} />
        {name && <p>{label(name)}</p>}
      </div>
      {side('Live', live)}
      {side('Candidate', shadow)}
    </div>
  );
}
