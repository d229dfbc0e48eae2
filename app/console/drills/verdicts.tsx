import type { VNode } from 'preact';
import {
  type DrillRecord,
  type DrillSummary,
  type DrillVerdict,
  VERDICTS,
  verdictsToShow,
} from '../../../src/api/drills.ts';
import { Badge } from '../parts/badge.tsx';
import { type Status, statusFrom } from '../text/statuses.ts';

type Counts = Pick<DrillSummary, 'verdicts'>;

const RUNS: Record<DrillVerdict, Status> = {
  recovered: ['Recovered', 'good'],
  unaided: ['Unaided', 'plain'],
  escalated: ['Escalated', 'accent'],
  failed: ['Failed', 'warn'],
  unknown: ['Unknown', 'help'],
  stuck: ['Stuck', 'help'],
  silently_wrong: ['Silently wrong', 'bad'],
};
const DRILLS: Record<string, Status> = {
  armed: ['Under way', 'accent'],
  aborted: ['Aborted', 'warn'],
  expired: ['Expired', 'warn'],
};

export const runVerdict = (verdict: string): Status => statusFrom(RUNS, verdict);
export const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;

export function drillStatus({ status, summary }: DrillRecord): Status {
  if (status !== 'finished' || !summary) return statusFrom(DRILLS, status);
  return summary.passed ? ['Passed', 'good'] : ['Failed', 'bad'];
}

/** The worst comes last. */
export function verdictsIn({ verdicts }: Counts): DrillVerdict[] {
  return VERDICTS.filter((verdict) => verdicts[verdict]);
}

export function countOf({ verdicts }: Counts, verdict: DrillVerdict): string {
  return `${(verdicts[verdict] ?? 0).toLocaleString('en')} ${runVerdict(verdict)[0].toLowerCase()}`;
}

export function inWords(counts: Counts): string {
  return (
    verdictsIn(counts)
      .map((verdict) => countOf(counts, verdict))
      .join(', ') || 'No run'
  );
}

/** Each verdict's share of the runs. */
export function Shares({ of }: { of: Counts }): VNode {
  return (
    <span class="shares" role="img" aria-label={inWords(of)}>
      {verdictsIn(of).map((verdict) => (
        <span key={verdict} class={runVerdict(verdict)[1]} style={{ flexGrow: of.verdicts[verdict] }} />
      ))}
    </span>
  );
}

export function Legend({ of }: { of?: Counts }): VNode {
  return (
    <p class="legend">
      {verdictsToShow(of?.verdicts).map((verdict) => {
        const [words, tone] = runVerdict(verdict);
        return <Badge key={verdict} status={[of ? countOf(of, verdict) : words, tone]} />;
      })}
    </p>
  );
}
