import { ArrowRight } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useContext, useLayoutEffect, useRef } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Page, Review } from '../../../src/api/resources.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { nameFor, useMe } from '../data/identity.ts';
import { useQueueChanges } from '../data/streams.ts';
import { useLoad } from '../data/use-load.ts';
import { MayReadRun, useLiveRun } from '../data/use-run.ts';
import { asShown } from '../form/units.ts';
import { Badge } from '../parts/badge.tsx';
import { shortcutsPaused } from '../parts/keys.ts';
import { Notice } from '../parts/states.tsx';
import { Ago } from '../parts/time.tsx';
import { useSeen } from '../parts/use-seen.ts';
import { Value } from '../parts/value.tsx';
import { endingOf, runStatus } from '../text/statuses.ts';
import { plainMessage, plainTitle } from '../text/values.ts';
import { ActionList } from '../undo/action-list.tsx';
import { causeOf, wasEditRefused } from './closed.ts';

export interface Onward {
  hasNext: boolean;
  onNext: () => void;
}

interface Props extends Onward {
  review: Review;
  /** The reviewer has sent a decision, and so expects this. */
  takesFocus: boolean;
}

/** Who decided, and what has come of it so far. */
export function Outcome({ review, takesFocus, hasNext, onNext }: Props): VNode {
  const me = useMe();
  const { route } = useLocation();
  const mayReadRun = useContext(MayReadRun);
  const others = useLoad<Page<Review>>(withQuery('/reviews', { run: review.runId, status: 'open', limit: '5' }));
  useQueueChanges(others.reload, review.runId);
  const next = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (takesFocus) next.current?.focus();
  }, []);

  const last = review.status === 'decided' ? review.decisions.at(-1) : undefined;
  const deciders = review.decisions.filter(({ decision }) => decision === last?.decision);
  const supplied = last?.output;
  const [ending, tone] = endingOf(review);
  const reopened = wasEditRefused(review) && others.data?.items.find(({ actionId }) => actionId === review.actionId);
  const refusal = reopened && reopened.reasons.find(({ code }) => code === 'edit_refused');
  const isExpected = useSeen() || takesFocus;
  function goOn({ detail }: MouseEvent): void {
    if (detail > 1 || !isExpected) return;
    shortcutsPaused.set(false);
    if (reopened) route(pathOf('reviews', reopened.id) + location.search);
    else onNext();
  }
  const followUps = others.data?.items.map((other) => (
    <p key={other.id} class="follow-up">
      Still to decide: <a href={pathOf('reviews', other.id)}>{plainTitle(other)}</a>
    </p>
  ));
  return (
    <footer class="outcome">
      <div class="outcome-body" tabIndex={0} role="group" aria-label="What came of it">
        {mayReadRun ? <RunSoFar id={review.runId}>{followUps}</RunSoFar> : followUps}
        {(last?.reason || supplied != null) && (
          <section>
            <h3>{supplied == null ? 'The reviewer’s words' : 'The reviewer’s version'}</h3>
            {supplied != null && <Value value={asShown(supplied, review.schema)} />}
            {last?.reason && (
              <blockquote class="said" dir="auto">
                {last.reason}
              </blockquote>
            )}
          </section>
        )}
      </div>
      {/* Last, so that the button stays where it is while the list above it grows. */}
      {refusal && <Notice tone="bad">{plainMessage(refusal.message)}</Notice>}
      <div class="outcome-heading">
        <p role="status">
          <strong class={tone}>
            {ending}
            {last && <bdi> by {deciders.map(({ by }) => nameFor(me, by)).join(' and ')}</bdi>}
          </strong>{' '}
          <span class="muted">
            {review.closedAt && <Ago at={review.closedAt} />} {!last && `· ${causeOf(review)}`}
          </span>
        </p>
        <button ref={next} type="button" class="button large primary" aria-disabled={!isExpected} onClick={goOn}>
          {reopened ? 'Decide it again' : hasNext ? 'Next review' : 'Back to the queue'} <ArrowRight />
        </button>
      </div>
    </footer>
  );
}

function RunSoFar({ id, children }: { id: string; children: ComponentChildren }): VNode {
  const { run } = useLiveRun(id);
  return (
    <section>
      <h3>What came of it</h3>
      {run ? <ActionList actions={run.actions} /> : <p class="muted">Looking…</p>}
      {children}
      {run && (
        <p class="run-line">
          <a href={pathOf('runs', id)}>The run</a> <Badge status={runStatus(run)} />
        </p>
      )}
      {run?.status === 'failed' && run.error && <p class="bad">{plainMessage(run.error.message)}</p>}
    </section>
  );
}
