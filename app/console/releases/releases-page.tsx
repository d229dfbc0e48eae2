import { GitCompare } from 'lucide-preact';
import type { VNode } from 'preact';
import {
  type CandidateState,
  type MonitorCount,
  RELEASE_WORDS,
  type ReleaseVerdict,
} from '../../../src/api/releases.ts';
import type { Page } from '../../../src/api/resources.ts';
import { kindsOf, useMe } from '../data/identity.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Blank, Pending } from '../parts/states.tsx';
import { Ago } from '../parts/time.tsx';
import type { Tone } from '../text/statuses.ts';
import { Canary } from './canary.tsx';
import { FigureTable } from './figure-table.tsx';
import { Rollback } from './rollback.tsx';
import { ShadowRuns } from './shadow-runs.tsx';

const TONES: Record<ReleaseVerdict['status'], Tone> = {
  safe: 'good',
  unproven: 'plain',
  doubtful: 'warn',
  rolled_back: 'bad',
};

export function ReleasesPage(): VNode {
  const candidates = useLoad<Page<CandidateState>>('/candidates');
  const { hasFlows } = kindsOf(useMe());
  const monitors = useLoad<Page<MonitorCount>>('/monitors').data?.items ?? [];
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Releases</h1>
        <p>How the next version of each flow compares with the one that is live.</p>
      </header>
      {!candidates.data && <Pending of={candidates} noun="list" />}
      {candidates.data?.items.length === 0 && (
        <div class="sheet">
          <Blank icon={GitCompare} heading={hasFlows ? 'No flow has a candidate' : 'There is no flow to release'}>
            <p>
              {hasFlows
                ? 'A version that is listed under “candidates” in the config shows here.'
                : 'Your agents run outside Belay, which sees only their calls. To try a new rule on those, watch it first.'}
            </p>
          </Blank>
        </div>
      )}
      {candidates.data?.items.map((candidate) => (
        <Candidate key={`${candidate.flow} ${candidate.version}`} candidate={candidate} onChange={candidates.reload} />
      ))}
      {monitors.length > 0 && (
        <section class="sheet release">
          <h2>Monitors</h2>
          <FigureTable
            columns={['Monitor', 'Runs checked', 'Hits', 'Errors']}
            rows={monitors.map(({ monitor, flow, variant, checked, hits, errors }) => [
              `${monitor}, on ${flow} ${variant}`,
              checked,
              hits,
              errors,
            ])}
          />
        </section>
      )}
    </div>
  );
}

function Candidate({ candidate, onChange }: { candidate: CandidateState; onChange: () => void }): VNode {
  const { flow, version, verdict, rolledBack } = candidate;
  return (
    <section class="sheet release">
      <header>
        <h2>
          <bdi>{flow}</bdi> <span class="caption">version {version}</span>
        </h2>
        <Rollback candidate={candidate} onDone={onChange} />
      </header>
      <div class="release-verdict" role="status">
        <p>
          <Badge status={[RELEASE_WORDS[verdict.status], TONES[verdict.status]]} />{' '}
          <span class="caption">{rolledBack && <Ago at={rolledBack.at} />}</span>
        </p>
        <p dir="auto">{verdict.reason}</p>
      </div>
      <Canary candidate={candidate} />
      <ShadowRuns candidate={candidate} />
    </section>
  );
}
