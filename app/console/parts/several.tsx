// Does one thing to many. The list is read once, so nothing that arrives later can be among those chosen.
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Page } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import { asProblem, get, type Problem, type Query, withQuery } from '../data/api.ts';
import { counted } from '../text/forecast.ts';
import { plainMessage } from '../text/values.ts';
import { Dialog, DialogButtons } from './dialog.tsx';
import { Notice, Pending } from './states.tsx';

export interface Candidate {
  id: string;
  href: string;
  title: string;
  note: string;
  /** Why it cannot be chosen. */
  obstacle?: string;
}

/** By id, why each was left as it was. */
export type Skipped = Map<string, string>;

const MOST = 1000;
/** Each takes a transaction, and a request must end well within its time limit. */
const PER_REQUEST = 50;

export async function readUpToMost<Item>(path: string, query: Query): Promise<Page<Item>> {
  const all: Page<Item> = { items: [] };
  do {
    const page = await get<Page<Item>>(withQuery(path, { ...query, limit: `${limits.pageItems}`, after: all.next }));
    all.items.push(...page.items);
    all.next = page.next;
  } while (all.next && all.items.length < MOST);
  return all;
}

export function inParts(ids: string[]): string[][] {
  const count = Math.ceil(ids.length / PER_REQUEST);
  return Array.from({ length: count }, (_, part) => ids.slice(part * PER_REQUEST, (part + 1) * PER_REQUEST));
}

interface Props<Item> {
  heading: string;
  noun: string;
  /** As on the button, and as in the report. */
  verb: string;
  done: string;
  isDanger?: boolean;
  /** All that the deed needs has been filled in. */
  isReady?: boolean;
  read: () => Promise<Page<Item>>;
  describe: (item: Item) => Candidate;
  act: (ids: string[]) => Promise<Skipped>;
  onClose: () => void;
  /** What will follow, and any fields. */
  children: ComponentChildren;
}

interface Report {
  done: number;
  skipped: Candidate[];
  /** Chosen, but a request has failed before their turn. */
  left: number;
  problem?: string;
}

export function Several<Item>(props: Props<Item>): VNode {
  const { noun, verb, isReady = true, onClose } = props;
  const [page, setPage] = useState<Page<Item>>();
  const [problem, setProblem] = useState<Problem>();
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  const [report, setReport] = useState<Report>();
  function read(): void {
    setProblem(undefined);
    props.read().then(setPage, (error: unknown) => setProblem(asProblem(error)));
  }
  useLayoutEffect(read, []);
  const candidates = page?.items.map(props.describe) ?? [];
  const chosen = candidates.filter(({ id, obstacle }) => ticked.has(id) && !obstacle);

  async function act(): Promise<void> {
    let sofar: Report = { done: 0, skipped: [], left: chosen.length };
    setReport(sofar);
    try {
      for (const ids of inParts(chosen.map(({ id }) => id))) {
        const why = await props.act(ids);
        const skipped = chosen.flatMap((one) => (why.has(one.id) ? { ...one, obstacle: why.get(one.id) } : []));
        const done = sofar.done + ids.length - skipped.length;
        sofar = { done, skipped: [...sofar.skipped, ...skipped], left: sofar.left - ids.length };
        setReport(sofar);
      }
    } catch (error) {
      setReport({ ...sofar, problem: asProblem(error).message });
    }
  }

  return (
    <Dialog heading={props.heading} onClose={onClose}>
      {report ? <Outcome report={report} noun={noun} done={props.done} /> : props.children}
      {!page && <Pending of={{ problem, reload: read }} noun="list" />}
      {page && !report && <Checklist {...{ candidates, ticked, setTicked, noun }} />}
      {page?.next && !report && <p class="caption">More match than these. Come back for the rest.</p>}
      <DialogButtons
        decline="Close"
        confirm={report ? undefined : `${verb} ${counted(chosen.length, noun)}`}
        isDanger={props.isDanger}
        isReady={isReady && chosen.length > 0}
        about={page && verb}
        onConfirm={() => void act()}
        onClose={onClose}
      />
    </Dialog>
  );
}

function Checklist(props: {
  candidates: Candidate[];
  ticked: ReadonlySet<string>;
  setTicked: (ids: ReadonlySet<string>) => void;
  noun: string;
}): VNode {
  const { candidates, ticked, setTicked, noun } = props;
  if (candidates.length === 0) return <p class="muted">No {noun} matches the filters.</p>;
  const possible = candidates.flatMap(({ id, obstacle }) => (obstacle ? [] : id));
  const isAll = possible.length > 0 && possible.every((id) => ticked.has(id));
  const toggle = (id: string): void =>
    setTicked(new Set(ticked.has(id) ? [...ticked].filter((other) => other !== id) : [...ticked, id]));
  return (
    <div class="several">
      <label>
        <input
          type="checkbox"
          checked={isAll}
          disabled={possible.length === 0}
          onChange={() => setTicked(new Set(isAll ? [] : possible))}
        />
        Choose all {possible.length}
        {possible.length < candidates.length && ` that can be, of ${candidates.length}`}
      </label>
      <ul tabIndex={0} aria-label={`The ${noun}s that match`}>
        {candidates.map(({ id, title, note, obstacle }) => (
          <li key={id}>
            <label>
              <input
                type="checkbox"
                checked={ticked.has(id) && !obstacle}
                disabled={obstacle !== undefined}
                onChange={() => toggle(id)}
              />
              <span>
                <bdi>{title}</bdi>
                <span class={`caption ${obstacle ? 'warn' : ''}`}>{plainMessage(obstacle ?? note)}</span>
              </span>
            </label>
          </li>
        ))}
      </ul>
    </div>
  );
}

function Outcome({ report, noun, done }: { report: Report; noun: string; done: string }): VNode {
  const { skipped, left, problem } = report;
  return (
    <>
      <p class="lead" role="status">
        {counted(report.done, noun)} {done}
        {skipped.length > 0 && `, ${skipped.length} skipped`}
        {left > 0 && !problem ? `, ${left} to go…` : '.'}
      </p>
      {problem && (
        <Notice tone="bad">
          {problem} Some of the other {left} may have been {done}. Open this list again to see which are left.
        </Notice>
      )}
      {skipped.length > 0 && (
        <div class="several">
          <ul aria-label="Skipped">
            {skipped.map(({ id, href, title, obstacle = '' }) => (
              <li key={id}>
                <a href={href}>
                  <bdi>{title}</bdi>
                  <span class="caption">{plainMessage(obstacle)}</span>
                </a>
              </li>
            ))}
          </ul>
        </div>
      )}
    </>
  );
}
