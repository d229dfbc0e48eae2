import { ChevronRight, Zap } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Run, TraceEntry } from '../../../src/api/resources.ts';
import { branchLabels } from '../../../src/record/branches.ts';
import { pathOf } from '../data/api.ts';
import { Files } from '../parts/files.tsx';
import { Quote } from '../parts/quote.tsx';
import { Value } from '../parts/value.tsx';
import { inShadow } from '../releases/shadow-run.tsx';
import { count, dateAndTime, elapsed } from '../text/time.ts';
import { isRecord, stepName } from '../text/values.ts';
import { type Description, describe } from './describe.ts';
import { totalsOf, type Visit, visitsOf } from './visits.ts';

export function Timeline({ run, entries }: { run: Run; entries: TraceEntry[] }): VNode {
  const citedId = useLocation().query.entry;
  const [showsAll, setShowsAll] = useState(false);
  const timeline = useRef<HTMLElement>(null);
  const showCited = (): void => {
    const cited = timeline.current?.querySelector<HTMLElement>('.is-cited');
    cited?.focus({ preventScroll: true });
    cited?.scrollIntoView({ block: 'center' });
  };
  useLayoutEffect(() => {
    showCited();
    // Following the same citation again leaves the address as it is.
    const onClick = ({ target }: Event): void => {
      if ((target as Element).closest('a')?.href === location.href) showCited();
    };
    document.addEventListener('click', onClick);
    return () => document.removeEventListener('click', onClick);
  }, [citedId]);

  return (
    <section ref={timeline} class="sheet timeline">
      <header>
        <h2>Timeline</h2>
        <label class="check">
          <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> Show every entry
        </label>
      </header>
      {visitsOf(entries).map((visit) => {
        const rows = visit.entries
          .map((entry) => ({
            entry,
            description: inShadow(run, entry, describe(entry, visit.hasModel)),
            isCited: entry.id === citedId,
          }))
          .filter(({ description, isCited }) => showsAll || isCited || !description.isMinor);
        return (
          rows.length > 0 && (
            <section key={visit.entries[0]?.id} class="visit">
              <VisitHeading visit={visit} />
              <ol>
                {rows.map((row) => (
                  <Row key={row.entry.id} run={run} {...row} />
                ))}
              </ol>
            </section>
          )
        );
      })}
    </section>
  );
}

function VisitHeading({ visit: { step, strand, entries } }: { visit: Visit }): VNode {
  const { tokens } = totalsOf(entries);
  const spanMs = Date.parse(entries.at(-1)?.at ?? '') - Date.parse(entries[0]?.at ?? '');
  const used = tokens.input + tokens.output;
  const item = branchLabels(strand).find((label) => label.startsWith('item '));
  return (
    <h3>
      {stepName(step)}
      {item && `, ${item}`}
      <span>
        {[spanMs > 0 && elapsed(spanMs), used > 0 && (tokens.isEstimate ? '≈ ' : '') + count(used, 'token')]
          .filter(Boolean)
          .join(' · ')}
      </span>
    </h3>
  );
}

function Row(props: { run: Run; entry: TraceEntry; description: Description; isCited: boolean }): VNode {
  const { run, entry, isCited } = props;
  const {
    heading,
    tone = 'plain',
    text,
    isByModel,
    details,
    basis = [],
    reviewId,
    durationMs,
    tokens,
  } = props.description;
  const [isToggled, setToggled] = useState<boolean>();
  useLayoutEffect(() => setToggled(undefined), [isCited]);
  const isOpen = isToggled ?? isCited;
  const isFault = entry.kind === 'fault';
  const given = isRecord(details)
    ? Object.fromEntries(Object.entries(details).filter(([, value]) => value !== undefined))
    : details;
  return (
    <li class={`entry ${isCited ? 'is-cited' : ''} ${isFault ? 'is-fault' : ''}`} tabIndex={-1}>
      <time dateTime={entry.at} title={dateAndTime(entry.at)}>
        +{elapsed(Date.parse(entry.at) - Date.parse(run.createdAt))}
      </time>
      <span class={`dot ${tone}`}>{isFault && <Zap />}</span>
      <div>
        <div class="entry-heading">
          {given == null ? (
            <bdi>{heading}</bdi>
          ) : (
            <button type="button" aria-expanded={isOpen} onClick={() => setToggled(!isOpen)}>
              <bdi>{heading}</bdi> <ChevronRight />
            </button>
          )}
          {reviewId && <a href={pathOf('reviews', reviewId)}>Open the review</a>}
          {isByModel && text && <span class="by-model">written by a model</span>}
          <span class="caption">
            {[durationMs && elapsed(durationMs), tokens && count(tokens, 'token')].filter(Boolean).join(' · ')}
          </span>
        </div>
        {text && (
          <div class="muted">
            <Value value={text} />
          </div>
        )}
        {!isOpen && <Files of={given} />}
        {isOpen && given != null && (
          <div class="panel">
            <Value value={given} />
          </div>
        )}
        {basis.map((citation, index) => (
          <Quote key={index} runId={run.id} citation={citation} />
        ))}
      </div>
    </li>
  );
}
