import type { VNode } from 'preact';
import { shortCost } from '../../../src/api/cost.ts';
import type { RunSummary } from '../../../src/api/resources.ts';
import { pathOf } from '../data/api.ts';
import { Badge } from '../parts/badge.tsx';
import { Ago } from '../parts/time.tsx';
import { runStatus } from '../text/statuses.ts';
import { elapsed } from '../text/time.ts';
import { flowName, plainMessage, plainTitle, shortId } from '../text/values.ts';
import { WatchedBadge } from '../watching/watched.tsx';

/** Says what was asked, for whom, and what came of it. */
export function RunRow({ run }: { run: RunSummary }): VNode {
  const { id, title, subject, actorId, flow, error, latestWrite, cost, createdAt, closedAt, outside } = run;
  const outcome = error
    ? plainMessage(error.message)
    : !outside && latestWrite && `Asked for: ${plainTitle({ title: latestWrite })}`;
  const whose = [...new Set([subject, actorId, flowName(flow), outside?.conversation ?? shortId(id)])].filter(Boolean);
  const took = closedAt && `took ${elapsed(Date.parse(closedAt) - Date.parse(createdAt))}`;
  return (
    <a class="row run-row" href={pathOf('runs', id)}>
      <bdi class="row-title">{outside ? titleOfCall(run) : (title ?? subject ?? id)}</bdi>
      <span class="badges">
        {run.watched && <WatchedBadge verdict={run.watched} />}
        <Badge status={runStatus(run)} />
      </span>
      <Ago at={createdAt} />
      <span class="row-note">
        {whose.map((name, index) => (
          <bdi key={index}>{name}</bdi>
        ))}
        {outcome && <bdi>{outcome}</bdi>}
      </span>
      <span class="caption wide-only">{[cost && shortCost(cost), took].filter(Boolean).join(' · ')}</span>
    </a>
  );
}

export function titleOfCall({ outside, title = '' }: RunSummary): string {
  return `${outside?.kind === 'tool' ? 'Read: ' : ''}${plainTitle({ title })}`;
}
