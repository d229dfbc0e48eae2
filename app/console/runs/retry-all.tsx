import { RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Page, RunSummary } from '../../../src/api/resources.ts';
import type { RetryReport } from '../../../src/api/retries.ts';
import { pathOf, post, type Query } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { type Candidate, inParts, readUpToMost, Several, type Skipped } from '../parts/several.tsx';
import { dateAndTime } from '../text/time.ts';
import { flowName } from '../text/values.ts';

async function retry(ids: string[], dryRun?: true): Promise<Skipped> {
  const { skipped } = await post<RetryReport>('/runs/retry', { ids, dryRun });
  return new Map(skipped.map(({ runId, error }) => [runId, error.message]));
}

async function readFailed(filters: Query): Promise<Page<Candidate>> {
  const { items, next } = await readUpToMost<RunSummary>('/runs', { ...filters, status: 'failed' });
  const obstacles: Skipped = new Map();
  for (const ids of inParts(items.map(({ id }) => id))) {
    for (const [id, why] of await retry(ids, true)) obstacles.set(id, why);
  }
  const candidates = items.map(({ id, subject, title, flow, error, createdAt }) => ({
    ...{
      id,
      href: pathOf('runs', id),
      title: [subject, title].filter(Boolean).join(' · ') || id,
      obstacle: obstacles.get(id),
    },
    note: `${flowName(flow)} · ${dateAndTime(createdAt)} · ${error?.message ?? ''}`,
  }));
  return { items: candidates, next };
}

/** For the failed runs that match the list's filters. */
export function RetryAll({ filters }: { filters: Query }): VNode | null {
  const me = useMe();
  const [isOpen, setOpen] = useState(false);
  if (!me.permissions.includes('control') || !(filters.status === 'failed' || filters.code)) return null;
  return (
    <div class="run-controls">
      <button type="button" class="button" onClick={() => setOpen(true)}>
        <RotateCw /> Retry several
      </button>
      {isOpen && (
        <Several
          {...{ heading: 'Retry failed runs', noun: 'run', verb: 'Retry', done: 'retried' }}
          read={() => readFailed(filters)}
          describe={(candidate) => candidate}
          act={(ids) => retry(ids)}
          onClose={() => setOpen(false)}
        >
          <p class="muted">
            Each goes on from the step that failed. Nothing that is in effect is sent again, and the rest meets the
            rules again.
          </p>
        </Several>
      )}
    </div>
  );
}
