import { Hand, Hourglass, TriangleAlert, Undo2, Users } from 'lucide-preact';
import type { VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { Review } from '../../../src/api/resources.ts';
import { asProblem, pathOf, post, remove } from '../data/api.ts';
import { nameFor, useMe } from '../data/identity.ts';
import { MayReadRun } from '../data/use-run.ts';
import { Badge } from '../parts/badge.tsx';
import { useKeys } from '../parts/keys.ts';
import { Notice } from '../parts/states.tsx';
import { Ago } from '../parts/time.tsx';
import { kindStatus } from '../text/statuses.ts';
import { period } from '../text/time.ts';
import { askedOf, mayDecide } from './choices.ts';
import { titleAsDecided } from './closed.ts';

const LONG_TITLE_CHARS = 90;

export function Heading({ review, onChange }: { review: Review; onChange: (review: Review) => void }): VNode {
  const me = useMe();
  const { route } = useLocation();
  const timeline = useContext(MayReadRun) && pathOf('runs', review.runId);
  const [problem, setProblem] = useState<string>();
  const { kind, claim, context, undoWithinMs, holdMs, approvals } = review;
  const mayClaim = review.status === 'open' && mayDecide(review, me);
  const isMine = claim?.by === me.name;
  const isTheirs = claim !== undefined && !isMine;

  function toggleClaim(): void {
    const path = `${pathOf('reviews', review.id)}/claim`;
    setProblem(undefined);
    (isMine ? remove<Review>(path) : post<Review>(path, { takeOver: isTheirs })).then(onChange, (error: unknown) =>
      setProblem(asProblem(error).message),
    );
  }
  useKeys({ c: () => mayClaim && !isTheirs && toggleClaim(), t: () => timeline && route(timeline) });

  const title = titleAsDecided(review);
  const about = context?.subject ?? (context?.outside && context.actor.id);
  const isWrite = kind === 'approval' && review.actionId !== undefined;
  return (
    <header class="card-heading">
      <div class="card-meta">
        <p>
          <strong class={kindStatus(kind)[1]}>{kindStatus(kind)[0]}</strong> for {askedOf(review.by)} ·{' '}
          {about && (
            <>
              <bdi>{about}</bdi> ·{' '}
            </>
          )}
          <Ago at={review.createdAt} />
          {timeline && (
            <>
              {' '}
              · <a href={timeline}>Timeline</a>
            </>
          )}
        </p>
        {claim && <Badge icon={Hand} status={[`Claimed by ${nameFor(me, claim.by)}`, isMine ? 'accent' : 'warn']} />}
        {mayClaim && (
          <button type="button" class="button small" onClick={toggleClaim}>
            {isMine ? 'Release' : isTheirs ? 'Take over' : 'Claim'} {!isTheirs && <kbd aria-hidden="true">C</kbd>}
          </button>
        )}
      </div>
      <div class="card-title">
        <h2 id="review-title" class={title.length > LONG_TITLE_CHARS ? 'long' : undefined}>
          <bdi>{title}</bdi>
        </h2>
        {isWrite && !undoWithinMs && !holdMs && <Badge icon={TriangleAlert} status={['Cannot be undone', 'bad']} />}
        {isWrite && !!holdMs && (
          <Badge
            icon={Hourglass}
            status={[
              `Held for ${period(holdMs)}${undoWithinMs ? ' first' : ', then final'}`,
              undoWithinMs ? 'good' : 'warn',
            ]}
          />
        )}
        {isWrite && !!undoWithinMs && (
          <Badge icon={Undo2} status={[`Can be undone for ${period(undoWithinMs)}`, 'good']} />
        )}
        {approvals > 1 && <Badge icon={Users} status={[`Needs ${approvals} people`, 'accent']} />}
      </div>
      {problem && mayClaim && <Notice tone="bad">{problem}</Notice>}
    </header>
  );
}
