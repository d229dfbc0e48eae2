import { ListFilter } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { REVIEW_KINDS, type Review } from '../../../src/api/resources.ts';
import { useMe } from '../data/identity.ts';
import { useStore } from '../data/store.ts';
import { queueSummary } from '../data/streams.ts';
import type { Listing } from '../data/use-listing.ts';
import { Filter, SearchBox } from '../parts/listing.tsx';
import { askedOf } from '../review/choices.ts';
import { kindStatus } from '../text/statuses.ts';
import { flowName } from '../text/values.ts';

const FOLDED = ['kind', 'by', 'action', 'flow', 'cause'];
export const FILTERS = ['q', 'show', ...FOLDED];

const VIEWS = { '': 'Open', unclaimed: 'Unclaimed', mine: 'Mine', decided: 'Decided', expired: 'Expired' };

export function QueueFilters({ listing, reviews }: { listing: Listing; reviews: Review[] }): VNode {
  const me = useMe();
  const groups = useStore(queueSummary)?.groups ?? [];
  const inUse = FOLDED.filter((name) => listing.filters[name]).length;
  const [isOpen, setOpen] = useState(inUse > 0);
  const roles = [...me.roles.filter((role) => role !== '*'), ...groups.map(({ by }) => by)].sort();
  const causes = reviews.flatMap(({ reasons, outage }) => [...reasons, outage ?? []].flat().map(({ code }) => code));
  return (
    <div class="queue-filters">
      <div class="toolbar">
        <SearchBox listing={listing} hint="Search reviews" />
        <button type="button" class="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <ListFilter /> Filter {inUse > 0 && <span class="count">{inUse}</span>}
        </button>
      </div>
      {isOpen && (
        <div class="filter-grid">
          <Filter
            listing={listing}
            name="kind"
            noun="kind"
            values={REVIEW_KINDS}
            show={(kind) => kindStatus(kind)[0]}
          />
          <Filter listing={listing} name="by" noun="role" values={roles} show={askedOf} />
          <Filter listing={listing} name="action" noun="action" values={me.actions} />
          <Filter listing={listing} name="flow" noun="flow" values={me.flows} show={flowName} />
          <Filter listing={listing} name="cause" noun="cause" values={['outage', ...causes.sort()]} />
        </div>
      )}
      <div class="segments" role="group" aria-label="Show">
        {Object.entries(VIEWS).map(([show, name]) => (
          <button
            key={show}
            type="button"
            aria-pressed={show === (listing.filters.show ?? '')}
            onClick={() => listing.setFilters({ show })}
          >
            {name}
          </button>
        ))}
      </div>
    </div>
  );
}
