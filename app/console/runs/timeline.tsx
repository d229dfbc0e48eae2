import { ChevronRight, Zap } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import { formatDollars } from '../../../src/api/cost.ts';
import type { Run, TraceEntry } from '../../../src/api/resources.ts';
import { branchLabels, isWithin } from '../../../src/record/branches.ts';
import type { Ending } from '../../../src/record/entries.ts';
import { pathOf } from '../data/api.ts';
import { Badge } from '../parts/badge.tsx';
import { Files } from '../parts/files.tsx';
import { Quote } from '../parts/quote.tsx';
import { Value } from '../parts/value.tsx';
import { inShadow } from '../releases/shadow-run.tsx';
import { runStatus } from '../text/statuses.ts';
import { count, dateAndTime, elapsed } from '../text/time.ts';
import { isRecord, label, stepName } from '../text/values.ts';
import { type Description, describe } from './describe.ts';
import { entriesIn, totalsOf, type Visit, visitsOf } from './visits.ts';

/** With more branches than this in one place, each is folded until it is asked for. */
const OPEN_BRANCHES = 5;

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
        const view = { run, citedId, showsAll };
        return (
          rowsOf(visit, view).length > 0 && (
            <section key={visit.entries[0]?.id} class="visit">
              <h3>
                <Step visit={visit} name={stepName(visit.step)} />
              </h3>
              <Rows visit={visit} view={view} />
            </section>
          )
        );
      })}
    </section>
  );
}

interface View {
  run: Run;
  citedId: string | undefined;
  showsAll: boolean;
}

interface Described {
  entry: TraceEntry;
  description: Description;
  isCited: boolean;
}

function rowsOf({ entries, hasModel, branches }: Visit, { run, citedId, showsAll }: View): Described[] {
  const rows = entries.map((entry) => ({
    entry,
    description: inShadow(run, entry, describe(entry, hasModel)),
    isCited: entry.id === citedId,
  }));
  // A model's words are shown once, as the reply or the conclusion that they became.
  const isRepeated = ({ entry, description }: Described, next: Described | undefined): boolean =>
    entry.kind === 'model-reply' &&
    !entry.data.extras &&
    next?.description.isByModel === true &&
    description.text === next.description.text;
  return rows.filter((row, index) => {
    const isMinor = row.description.isMinor || isRepeated(row, rows[index + 1]);
    return showsAll || row.isCited || !isMinor || branches.has(row.entry.id);
  });
}

function Rows({ visit, view }: { visit: Visit; view: View }): VNode {
  return (
    <ol>
      {rowsOf(visit, view).map((row) => {
        const branches = visit.branches.get(row.entry.id) ?? [];
        return (
          <Row key={row.entry.id} run={view.run} {...row}>
            {branches.map((branch) => (
              <Branch
                key={branch.entries[0]?.id}
                visit={branch}
                view={view}
                isOneOfMany={branches.length > OPEN_BRANCHES}
              />
            ))}
          </Row>
        );
      })}
    </ol>
  );
}

/** An agent that was called, a member of a parallel step, or an item of a list. */
function Branch({ visit, view, isOneOfMany }: { visit: Visit; view: View; isOneOfMany: boolean }): VNode {
  const [isToggled, setToggled] = useState<boolean>();
  const ending = visit.entries.findLast(({ kind }) => kind === 'end')?.data as Ending | undefined;
  const holdsCited = view.citedId !== undefined && isWithin(view.citedId.split('/')[0] ?? '', visit.strand);
  useLayoutEffect(() => setToggled(undefined), [holdsCited]);
  const isOpen = isToggled ?? (holdsCited || !isOneOfMany);
  return (
    <div class="branch">
      <button type="button" aria-expanded={isOpen} onClick={() => setToggled(!isOpen)}>
        <ChevronRight />
        <Step visit={visit} name={label(branchLabels(visit.strand).at(-1) ?? '')}>
          {ending && ending.status !== 'completed' && <Badge status={runStatus(ending)} />}
        </Step>
      </button>
      {isOpen && <Rows visit={visit} view={view} />}
    </div>
  );
}

/** A step's name, and what it took with its branches. */
function Step({ visit, name, children }: { visit: Visit; name: string; children?: ComponentChildren }): VNode {
  const entries = entriesIn(visit);
  const { tokens, usd } = totalsOf(entries);
  const times = entries.map(({ at }) => at).sort();
  const spanMs = Date.parse(times.at(-1) ?? '') - Date.parse(times[0] ?? '');
  const used = tokens.input + tokens.output;
  const about = tokens.isEstimate ? '≈ ' : '';
  const figures = [
    spanMs > 0 && elapsed(spanMs),
    used > 0 && about + count(used, 'token'),
    usd > 0 && formatDollars(usd),
  ];
  return (
    <>
      <bdi>{name}</bdi>
      {children}
      <span class="caption">{figures.filter(Boolean).join(' · ')}</span>
    </>
  );
}

function Row(props: Described & { run: Run; children: ComponentChildren }): VNode {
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
        {props.children}
      </div>
    </li>
  );
}
