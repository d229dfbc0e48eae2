import { ArrowLeft } from 'lucide-preact';
import type { VNode } from 'preact';
import type { DrillReport } from '../../../chaos/drill/report.ts';
import type { DrillRecord } from '../../../src/api/drills.ts';
import { get, pathOf } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Notice, Pending } from '../parts/states.tsx';
import { dateAndTime } from '../text/time.ts';
import { isRecord } from '../text/values.ts';
import { Report } from './report.tsx';
import { drillStatus, Legend } from './verdicts.tsx';

/** A report is large, and never changes. */
async function readUntilReported(path: string, previous: DrillRecord | undefined): Promise<DrillRecord> {
  return previous?.report ? previous : get(path);
}

export function DrillPage({ id }: { id: string }): VNode {
  const loaded = useLoad<DrillRecord>(pathOf('drills', id), readUntilReported);
  return (
    <div class="page drill-page">
      <a class="back" href="/drills">
        <ArrowLeft /> Drills
      </a>
      {!loaded.data && <h1 class="unseen">Drill</h1>}
      {loaded.data ? <Drill drill={loaded.data} /> : <Pending of={loaded} noun="drill" />}
    </div>
  );
}

function Drill({ drill }: { drill: DrillRecord }): VNode {
  const { name, flow, seed, startedBy, createdAt, status, summary } = drill;
  // The API stores whatever a runner sends.
  const report =
    isRecord(drill.report) && 'resilience_heatmap' in drill.report
      ? (drill.report as unknown as DrillReport)
      : undefined;
  return (
    <>
      <header class="page-heading">
        <h1>
          <bdi>{name}</bdi>
        </h1>
        <Badge status={drillStatus(drill)} />
        <p>
          Flow <bdi>{flow}</bdi> · seed {seed} · started by <bdi>{startedBy}</bdi> · {dateAndTime(createdAt)}
          {report && ` · models: ${report.models.join(', ') || 'none'}`}
        </p>
      </header>
      {report && <Report report={report} />}
      {!report && summary && <Legend of={summary} />}
      {!report && status === 'armed' && (
        <Notice tone="accent">
          Its report comes when it ends. To stop it, run <code>belay drill abort {drill.id}</code>
        </Notice>
      )}
      {!report && !summary && status !== 'armed' && <Notice tone="warn">It ended without a report.</Notice>}
    </>
  );
}
