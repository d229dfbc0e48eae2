import { Eye } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ActionRecord, Page } from '../../../src/api/resources.ts';
import type { WatchedCount, WatchReport } from '../../../src/api/watching.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Filter, PagedList } from '../parts/listing.tsx';
import { Blank, Pending } from '../parts/states.tsx';
import { ColumnHeads } from '../releases/figure-table.tsx';
import { count } from '../text/time.ts';
import { label, shortId } from '../text/values.ts';
import { ActionRow } from '../undo/action-row.tsx';
import { WatchedFilter } from './watched.tsx';

export function WatchingPage(): VNode {
  const listing = useListing(['check', 'name', 'watched', 'since']);
  const { since, ...filters } = listing.filters;
  const report = useLoad<WatchReport>(withQuery('/watching', { since }));
  const query = { ...filters, watched: filters.watched ?? 'stopped', since, ...listing.page };
  const page = useLoad<Page<ActionRecord>>(withQuery('/actions', query));
  const ofWrites = report.data?.items.filter(({ isWrite }) => isWrite) ?? [];
  return (
    <div class="page">
      <header class="page-heading">
        <h1>Watching</h1>
        <p>What rules and guards would have held or denied, had they been enforced.</p>
      </header>
      <label class="watch-since">
        Since{' '}
        <input
          type="date"
          value={since}
          onChange={({ currentTarget }) => listing.setFilters({ since: currentTarget.value })}
        />
      </label>
      <section class="sheet padded">
        {report.data ? <Counts report={report.data} since={since} /> : <Pending of={report} noun="report" />}
      </section>
      {ofWrites.length > 0 && (
        <>
          <h2 class="watch-heading">Actions that would have been stopped</h2>
          <div class="toolbar">
            <Filter listing={listing} name="check" noun="rule or guard" values={ofWrites.map(({ check }) => check)} />
            <Filter listing={listing} name="name" noun="action" values={ofWrites.map(({ name }) => name)} />
            <WatchedFilter listing={listing} />
          </div>
          <PagedList listing={listing} page={page} empty={<Blank icon={Eye} heading="None so far" />}>
            {page.data?.items.map((action) => (
              <li key={action.id} class="row">
                <ActionRow action={action} />
              </li>
            ))}
          </PagedList>
        </>
      )}
    </div>
  );
}

function Counts({ report: { watching, writes, items }, since }: { report: WatchReport; since?: string }): VNode {
  if (items.length === 0) {
    return (
      <Blank icon={Eye} heading={watching ? 'Nothing has been watched yet' : 'Watch mode is off'}>
        <p>
          {watching
            ? 'Each call that meets a watched rule or guard is counted here.'
            : 'Every rule and guard is enforced.'}
        </p>
      </Blank>
    );
  }
  return (
    <>
      <p>
        {!watching && 'Watch mode is off now. '}
        Of {count(writes.calls, 'watched action')}, {writes.review.toLocaleString('en')} would have been held and{' '}
        {writes.deny.toLocaleString('en')} denied.
      </p>
      <table class="figure-table watch-counts">
        <ColumnHeads columns={['Rule or guard', 'Held', 'Denied', 'Out of']} />
        <tbody>
          {items.map((item) => (
            <CountRow key={`${item.name}/${item.check}`} item={item} since={since} />
          ))}
        </tbody>
      </table>
    </>
  );
}

function CountRow({ item, since }: { item: WatchedCount; since?: string }): VNode {
  const { check, name, isWrite, calls, runIds } = item;
  return (
    <tr>
      <th scope="row">
        {label(check)} <span class="muted">on {label(name)}</span>
        {!isWrite && runIds.length > 0 && (
          <p class="caption">
            Latest runs:{' '}
            {[...new Set(runIds)].map((id) => (
              <a key={id} href={pathOf('runs', id)}>
                {shortId(id)}
              </a>
            ))}
          </p>
        )}
      </th>
      {(['review', 'deny'] as const).map((watched) => (
        <td key={watched}>
          {isWrite && item[watched] > 0 ? (
            <a href={withQuery('/watching', { check, name, watched, since })}>{item[watched].toLocaleString('en')}</a>
          ) : (
            item[watched].toLocaleString('en')
          )}
        </td>
      ))}
      <td>{calls.toLocaleString('en')}</td>
    </tr>
  );
}
