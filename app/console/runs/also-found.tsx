// The search of runs also shows the reviews and the writes that match, so that one box finds all of a customer's.
import type { ComponentChildren, VNode } from 'preact';
import type { ActionRecord, Page, Review } from '../../../src/api/resources.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { useListing } from '../data/use-listing.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Pager } from '../parts/listing.tsx';
import { Pending } from '../parts/states.tsx';
import { SteadyRows } from '../parts/steady-rows.tsx';
import { Ago } from '../parts/time.tsx';
import { titleAsDecided } from '../review/closed.ts';
import { actionStatus, endingOf, type Status } from '../text/statuses.ts';
import { plainTitle } from '../text/values.ts';

const SHOWN = '5';

export function AlsoFound(): VNode {
  return (
    <div class="also-found">
      <Matches<ActionRecord> heading="Actions" path="/actions">
        {(action) => (
          <Match
            title={plainTitle(action)}
            at={action.createdAt}
            href={pathOf('runs', action.runId)}
            status={actionStatus(action.status)}
          />
        )}
      </Matches>
      <Matches<Review> heading="Reviews" path="/reviews" sort="newest">
        {(review) => (
          <Match
            title={titleAsDecided(review)}
            at={review.createdAt}
            href={pathOf('reviews', review.id)}
            status={review.status === 'open' ? ['Open', 'accent'] : endingOf(review)}
          />
        )}
      </Matches>
    </div>
  );
}

interface MatchesProps<Item> {
  heading: string;
  path: string;
  sort?: string;
  children: (item: Item) => ComponentChildren;
}

function Matches<Item extends { id: string }>({ heading, path, sort, children }: MatchesProps<Item>): VNode {
  const listing = useListing(['q']);
  const page = useLoad<Page<Item>>(withQuery(path, { ...listing.filters, ...listing.page, sort, limit: SHOWN }));
  return (
    <section aria-label={heading}>
      <h2>{heading}</h2>
      {page.data ? (
        <SteadyRows class="sheet rows" empty={<p class="sheet padded muted">None match.</p>}>
          {page.data.items.map((item) => (
            <li key={item.id}>{children(item)}</li>
          ))}
        </SteadyRows>
      ) : (
        <div class="sheet">
          <Pending of={page} noun="list" />
        </div>
      )}
      <Pager listing={listing} next={page.data?.next} name={`Pages of ${heading.toLowerCase()}`} />
    </section>
  );
}

function Match({ title, at, href, status }: { title: string; at: string; href: string; status: Status }): VNode {
  return (
    <a class="row" href={href}>
      <div>
        <bdi class="row-title">{title}</bdi>
        <p class="caption">
          <Ago at={at} />
        </p>
      </div>
      <Badge status={status} />
    </a>
  );
}
