import { Route } from 'lucide-preact';
import type { VNode } from 'preact';
import { type Page, RUN_STATUSES, type RunSummary } from '../../../src/api/resources.ts';
import { withQuery } from '../data/api.ts';
import { kindsOf, useMe } from '../data/identity.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Filter, PagedList, SearchBox } from '../parts/listing.tsx';
import { Blank, Notice } from '../parts/states.tsx';
import { flowName } from '../text/values.ts';
import { WatchedFilter } from '../watching/watched.tsx';
import { AlsoFound } from './also-found.tsx';
import { RetryAll } from './retry-all.tsx';
import { RunRow } from './run-row.tsx';

export function RunsPage(): VNode {
  const me = useMe();
  const listing = useListing(['q', 'status', 'flow', 'code', 'watched', 'conversationOf', 'reads']);
  const { reads: wantsReads, watched, conversationOf, ...filters } = listing.filters;
  const { hasFlows, hasOutsideAgents } = kindsOf(me);
  // An outside agent reads far more often than it writes. Whoever looks for something in particular gets its reads too.
  const isLooking = Boolean(filters.q || watched || conversationOf);
  const reads = wantsReads || isLooking ? undefined : 'false';
  const page = useLoad<Page<RunSummary>>(withQuery('/runs', { ...listing.filters, reads, ...listing.page }));
  const runs = page.data?.items;
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Runs</h1>
        {!watched && !conversationOf && <RetryAll filters={filters} />}
        <p>
          {me.permissions.includes('read') ? 'What the agents have worked on' : 'Those that you started or may review'},
          newest first.
        </p>
      </header>
      <div class="toolbar">
        <SearchBox listing={listing} hint="Search by order, email address or words" />
        <Filter listing={listing} name="status" noun="status" values={RUN_STATUSES} />
        <Filter listing={listing} name="flow" noun="flow" values={me.flows} show={flowName} />
        <Filter
          listing={listing}
          name="code"
          noun="cause"
          values={runs?.flatMap(({ error }) => error?.code ?? []) ?? []}
        />
        {(me.watching ?? watched) && <WatchedFilter listing={listing} />}
        {hasOutsideAgents && (
          <label class="check">
            <input
              type="checkbox"
              checked={!reads}
              disabled={isLooking}
              onChange={() => listing.setFilters({ reads: wantsReads ? undefined : 'true' })}
            />{' '}
            Show reads
          </label>
        )}
      </div>
      {conversationOf && (
        <Notice tone="plain">
          These are the calls of one conversation. <a href="/runs">Show all runs</a>
        </Notice>
      )}
      <PagedList
        listing={{ ...listing, isFiltered: isLooking || Object.values(filters).some(Boolean) }}
        page={page}
        empty={
          <Blank icon={Route} heading={hasFlows ? 'No runs yet' : `No ${reads ? 'actions' : 'calls'} yet`}>
            {hasFlows && <p>Each request that the agents work on is listed here, with every step that they took.</p>}
            {hasOutsideAgents && (
              <p>
                Each action that an outside agent asks for is listed here
                {reads ? '. “Show reads” adds what it has read.' : ', and each read.'}
              </p>
            )}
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
