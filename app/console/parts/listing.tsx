// The controls that every list has.
import { ChevronLeft, ChevronRight, Search } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Page } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import type { Listing } from '../data/use-listing.ts';
import type { Loaded } from '../data/use-load.ts';
import { label } from '../text/values.ts';
import { useKeys } from './keys.ts';
import { NoMatch, Pending } from './states.tsx';
import { SteadyRows } from './steady-rows.tsx';

const TYPING_PAUSE_MS = 250;

export function SearchBox({ listing, name = 'q', hint }: { listing: Listing; name?: string; hint: string }): VNode {
  const value = listing.filters[name] ?? '';
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState(value);
  useLayoutEffect(() => setText(value), [value]);
  // The pause may end on another review than it began on.
  const latest = useRef(listing);
  latest.current = listing;
  useEffect(() => {
    if (text === value) return undefined;
    const pause = setTimeout(() => latest.current.setFilters({ [name]: text }), TYPING_PAUSE_MS);
    return () => clearTimeout(pause);
  }, [text, value]);
  useKeys({ '/': () => input.current?.select() });
  return (
    <div class="search">
      <Search />
      <input
        ref={input}
        type="search"
        aria-label={hint}
        placeholder={hint}
        maxLength={limits.idChars}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={({ key, currentTarget }) => (key === 'Enter' || key === 'Escape') && currentTarget.blur()}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

interface FilterProps {
  listing: Listing;
  name: string;
  /** In lower case. */
  noun: string;
  values: readonly string[];
  show?: (value: string) => string;
}

export function Filter({ listing, name, noun, values, show = label }: FilterProps): VNode {
  const chosen = listing.filters[name] ?? '';
  return (
    <select
      aria-label={label(noun)}
      class={chosen && 'is-set'}
      value={chosen}
      onChange={({ currentTarget }) => listing.setFilters({ [name]: currentTarget.value })}
    >
      <option value="">Any {noun}</option>
      {[...new Set([...values, chosen])].filter(Boolean).map((value) => (
        <option key={value} value={value}>
          {show(value)}
        </option>
      ))}
    </select>
  );
}

interface PagedListProps {
  listing: Listing;
  page: Pick<Loaded<Page<unknown>>, 'data' | 'problem' | 'reload'>;
  /** Shown when there are no rows and no filter is set. */
  empty: VNode;
  /** The rows, each with a key. */
  children: ComponentChildren;
}

export function PagedList({ listing, page, empty, children }: PagedListProps): VNode {
  const nothing = listing.isFiltered ? <NoMatch onClear={listing.clearFilters} /> : empty;
  return (
    <>
      {page.data ? (
        <SteadyRows class="sheet rows" empty={<div class="sheet">{nothing}</div>}>
          {children}
        </SteadyRows>
      ) : (
        <div class="sheet">
          <Pending of={page} noun="list" />
        </div>
      )}
      <Pager listing={listing} next={page.data?.next} />
    </>
  );
}

export function Pager({
  listing,
  next,
  name = 'Pages',
}: {
  listing: Listing;
  next: string | undefined;
  name?: string;
}): VNode | null {
  const { pageNumber, back, forward } = listing;
  if (pageNumber === 1 && !next) return null;
  return (
    <nav class="pager" aria-label={name}>
      <button type="button" class="button small" disabled={pageNumber === 1} onClick={back}>
        <ChevronLeft /> Previous page
      </button>
      <span>Page {pageNumber}</span>
      <button type="button" class="button small" disabled={!next} onClick={() => next && forward(next)}>
        Next page <ChevronRight />
      </button>
    </nav>
  );
}
