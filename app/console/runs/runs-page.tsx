import { Route } from 'lucide-preact';
import type { VNode } from 'preact';
import { type Page, RUN_STATUSES, type RunSummary } from '../../../src/api/resources.ts';
import { withQuery } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Filter, PagedList, SearchBox } from '../parts/listing.tsx';
import { Blank } from '../parts/states.tsx';
import { AlsoFound } from './also-found.tsx';
import { RetryAll } from './retry-all.tsx';
import { RunRow } from './run-row.tsx';

export function RunsPage(): VNode {
  const me = useMe();
  const listing = useListing(['q', 'status', 'flow', 'code']);
  const page = useLoad<Page<RunSummary>>(withQuery('/runs', { ...listing.filters, ...listing.page }));
  const runs = page.data?.items;
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Runs</h1>
        <RetryAll filters={listing.filters} />
        <p>
          {me.permissions.includes('read') ? 'What the agents have worked on' : 'Those that you started or may review'},
          newest first.
        </p>
      </header>
      <div class="toolbar">
        <SearchBox listing={listing} hint="Search by order, email address or words" />
        <Filter listing={listing} name="status" noun="status" values={RUN_STATUSES} />
        <Filter listing={listing} name="flow" noun="flow" values={me.flows} />
        <Filter
          listing={listing}
          name="code"
          noun="cause"
          values={runs?.flatMap(({ error }) => error?.code ?? []) ?? []}
        />
      </div>
      <PagedList
        listing={listing}
        page={page}
        empty={
          <Blank icon={Route} heading="No runs yet">
            <p>Each request that the agents work on is listed here, with every step that they took.</p>
          </Blank>
        }
      >
        {runs?.map((run) => (
          <li key={run.id}>
            <RunRow run={run} />
          </li>
        ))}
      </PagedList>
      {listing.filters.q && <AlsoFound />}
    </div>
  );
}
