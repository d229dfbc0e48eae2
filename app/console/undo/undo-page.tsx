import { Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ActionRecord, Page } from '../../../src/api/resources.ts';
import { type Query, withQuery } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Filter, PagedList, SearchBox } from '../parts/listing.tsx';
import { Blank, Notice } from '../parts/states.tsx';
import { ActionRow } from './action-row.tsx';

const VIEWS: Record<string, { name: string; query: Query; none: string }> = {
  '': { name: 'Can be undone', query: { undoable: 'true' }, none: 'Nothing to take back' },
  undone: { name: 'Undone', query: { status: 'undone' }, none: 'Nothing has been undone' },
  failed: { name: 'Undo failed', query: { status: 'undo_failed' }, none: 'No undo has failed' },
  all: { name: 'All', query: {}, none: 'No actions yet' },
};

export function UndoPage(): VNode {
  const me = useMe();
  const listing = useListing(['q', 'subject', 'name', 'show']);
  const { show = '', ...filters } = listing.filters;
  const view = VIEWS[show];
  const page = useLoad<Page<ActionRecord>>(withQuery('/actions', { ...view?.query, ...filters, ...listing.page }));
  const actions = page.data?.items;
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Undo</h1>
        <p>What can still be taken back, and what has been, newest first.</p>
      </header>
      {!me.permissions.includes('undo') && (
        <Notice tone="plain">You can look, but you do not have the permission to undo.</Notice>
      )}
      <div class="toolbar">
        <SearchBox listing={listing} hint="Search by order, email address or words" />
        <Filter listing={listing} name="name" noun="action" values={me.actions} />
      </div>
      <div class="segments undo-views" role="group" aria-label="Show">
        {Object.entries(VIEWS).map(([key, { name }]) => (
          <button key={key} type="button" aria-pressed={key === show} onClick={() => listing.setFilters({ show: key })}>
            {name}
          </button>
        ))}
      </div>
      <PagedList
        listing={{ ...listing, isFiltered: Object.values(filters).some(Boolean) }}
        page={page}
        empty={
          <Blank icon={Undo2} heading={view?.none ?? 'Nothing here'}>
            {show === '' && <p>An action is listed here for as long as it can be undone.</p>}
          </Blank>
        }
      >
        {actions?.map((action) => (
          <li key={action.id} class="row">
            <ActionRow action={action} />
          </li>
        ))}
      </PagedList>
    </div>
  );
}
