import { Zap } from 'lucide-preact';
import type { VNode } from 'preact';
import { DRILL_STATUSES, type DrillRecord } from '../../../src/api/drills.ts';
import type { Page } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter, PagedList } from '../parts/listing.tsx';
import { Blank } from '../parts/states.tsx';
import { useSteady } from '../parts/steady-rows.tsx';
import { Ago } from '../parts/time.tsx';
import { Trends } from './trends.tsx';
import { drillStatus, inWords } from './verdicts.tsx';

export function DrillsPage(): VNode {
  const listing = useListing(['name', 'status']);
  const page = useLoad<Page<DrillRecord>>(withQuery('/drills', { ...listing.filters, ...listing.page }));
  const latest = useLoad<Page<DrillRecord>>(
    withQuery('/drills', { name: listing.filters.name, limit: `${limits.pageItems}` }),
  );
  const drills = page.data?.items;
  const names = [...(latest.data?.items ?? []), ...(drills ?? [])].map(({ name }) => name);
  const plotted = useSteady(latest.data?.items ?? []);
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Drills</h1>
        <p>How the agents and their actions hold up when faults are injected.</p>
      </header>
      <div class="toolbar">
        <Filter listing={listing} name="name" noun="name" values={names} show={String} />
        <Filter listing={listing} name="status" noun="status" values={DRILL_STATUSES} />
      </div>
      <Trends drills={plotted} />
      <PagedList
        listing={listing}
        page={page}
        empty={
          <Blank icon={Zap} heading="No drills yet">
            <p>
              Each <code>belay drill</code> is listed here, with its report.
            </p>
          </Blank>
        }
      >
        {drills?.map((drill) => (
          <li key={drill.id}>
            <a class="row run-row drill-row" href={pathOf('drills', drill.id)}>
              <bdi class="row-title">{drill.name}</bdi>
              <span class="row-note">{drill.summary && inWords(drill.summary)}</span>
              <span>
                <Badge status={drillStatus(drill)} />
              </span>
              <span class="caption wide-only">seed {drill.seed}</span>
              <Ago at={drill.createdAt} />
            </a>
          </li>
        ))}
      </PagedList>
    </div>
  );
}
