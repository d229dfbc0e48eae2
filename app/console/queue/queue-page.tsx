import { CircleCheck, MousePointerClick } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Page, Review } from '../../../src/api/resources.ts';
import { get, pathOf, type Query, withQuery } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { useQueueChanges } from '../data/streams.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { useKeys } from '../parts/keys.ts';
import { Pager } from '../parts/listing.tsx';
import { Blank, NoMatch, Pending } from '../parts/states.tsx';
import { CatchUp } from '../parts/steady-rows.tsx';
import { ReviewCard } from '../review/card.tsx';
import { obstacleTo } from '../review/choices.ts';
import { DecideAll } from './decide-all.tsx';
import { FILTERS, QueueFilters } from './filters.tsx';
import { QueueRow } from './row.tsx';
import { ahead, missingFrom, type Rows, tidy, updated } from './rows.ts';

/** As in the stylesheet: the list and the card are side by side. */
const WIDE = matchMedia('(min-width: 900px)');

function apiQuery({ show, ...filters }: Query): Query {
  if (show === 'decided' || show === 'expired') return { ...filters, status: show, sort: 'newest' };
  const claimed = show === 'mine' ? 'me' : show === 'unclaimed' ? 'none' : undefined;
  return { ...filters, status: 'open', sort: 'deadline', claimed };
}

async function readRows(path: string, previous: Rows | undefined): Promise<Rows> {
  const fresh = await get<Page<Review>>(path);
  if (!previous) return tidy(fresh);
  const departed = missingFrom(fresh.items, previous.shown).filter(({ status }) => status === 'open');
  const reread = departed.map((review) => get<Review>(pathOf('reviews', review.id)).catch(() => review));
  return updated(previous, fresh, await Promise.all(reread));
}

export function QueuePage({ id }: { id: string }): VNode {
  const me = useMe();
  const { route } = useLocation();
  const listing = useListing(FILTERS);
  const query = apiQuery(listing.filters);
  const rows = useLoad(withQuery('/reviews', { ...query, ...listing.page }), readRows);
  useQueueChanges(rows.reload);
  const { shown = [], fresh } = rows.data ?? {};
  const belongs = ({ status }: Review): boolean => status === query.status;
  const arrived = missingFrom(shown, fresh?.items ?? []);
  const departed = missingFrom(fresh?.items ?? [], shown);
  const linkTo = (review?: Review): string => withQuery(review ? pathOf('reviews', review.id) : '/', listing.filters);
  const tidyUp = (): void => fresh && rows.set(tidy(fresh, rows.data?.first));

  function open(review: Review | undefined): void {
    route(linkTo(review));
    tidyUp();
  }
  const opened = useRef(new Set<string>()).current.add(id);
  const at = shown.findIndex((review) => review.id === id);
  const above = shown.slice(0, Math.max(0, at)).filter(belongs);
  const coming = rows.data ? ahead(rows.data, id, opened) : [];
  const isFree = (review: Review): boolean =>
    review.id !== id && (review.claim?.by ?? me.name) === me.name && !obstacleTo('approve', review, me);
  const next = [...coming, ...above].find(isFree);
  const hasOtherPages = fresh?.next !== undefined || listing.pageNumber > 1;
  function turnPage(): void {
    route(linkTo());
    if (fresh?.next) listing.forward(fresh.next);
    else listing.back();
  }
  useKeys({
    j: () => (coming[0] ? open(coming[0]) : fresh?.next && turnPage()),
    k: () => above.length > 0 && open(above.at(-1)),
  });

  // On arrival only. A review that comes in later must not open under the reviewer's hand.
  useLayoutEffect(() => {
    const first = shown.filter(belongs).find(isFree);
    if (!id && first && WIDE.matches) route(linkTo(first), true);
  }, [id, fresh === undefined]);

  // A page that has run out says nothing of the pages before it.
  const hasRunOut = listing.pageNumber > 1 && fresh?.items.length === 0 && (!id || shown.length === 0);
  useLayoutEffect(() => {
    if (hasRunOut) listing.back();
  }, [hasRunOut]);

  const isEmpty = fresh && shown.length === 0;
  return (
    <div class={`queue ${id ? 'has-card' : ''}`}>
      <h1 class="unseen">Review queue</h1>
      <section class="queue-list" aria-label="Reviews">
        <QueueFilters listing={listing} reviews={shown} />
        <div class="queue-status">
          <span>{query.status === 'open' ? 'Soonest deadline first' : 'Newest first'}</span>
          <span role="status">
            <CatchUp arrived={arrived.length} gone={departed.length} onClick={tidyUp} />
          </span>
          {query.status === 'open' && <DecideAll query={query} />}
        </div>
        <div class="queue-rows">
          {!fresh && <Pending of={rows} noun="queue" />}
          {isEmpty && listing.isFiltered && <NoMatch onClear={listing.clearFilters} />}
          {isEmpty && !listing.isFiltered && <p class="queue-empty">No reviews are waiting for you.</p>}
          <ul>
            {shown.map((review) => (
              <QueueRow
                key={review.id}
                review={review}
                href={linkTo(review)}
                isCurrent={review.id === id}
                isGone={!belongs(review)}
              />
            ))}
          </ul>
        </div>
        <Pager listing={listing} next={fresh?.next} />
      </section>
      {id && (
        <ReviewCard
          key={id}
          id={id}
          queueLink={linkTo()}
          hasNext={next !== undefined || hasOtherPages}
          onNext={() => (!next && hasOtherPages ? turnPage() : open(next))}
        />
      )}
      {!id && (
        <div class="card">
          {fresh?.items.length === 0 && !listing.isFiltered ? (
            <Blank icon={CircleCheck} heading="All clear">
              <p>When an agent needs a person, the review appears here by itself.</p>
            </Blank>
          ) : (
            shown.length > 0 && <Blank icon={MousePointerClick} heading="Choose a review from the list" />
          )}
        </div>
      )}
    </div>
  );
}
