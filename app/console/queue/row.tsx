import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Review } from '../../../src/api/resources.ts';
import { nameFor, useMe } from '../data/identity.ts';
import { Ago, TimeLeft } from '../parts/time.tsx';
import { askedOf } from '../review/choices.ts';
import { titleAsDecided } from '../review/closed.ts';
import { KindIcon } from '../review/kind.tsx';
import { endingOf, kindStatus } from '../text/statuses.ts';

interface Props {
  review: Review;
  href: string;
  isCurrent: boolean;
  /** It has closed since the list was laid out. */
  isGone: boolean;
}

/** Every row is of one height whatever it says, so that no change to it shifts its neighbours. */
export function QueueRow({ review, href, isCurrent, isGone }: Props): VNode {
  const me = useMe();
  const row = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => {
    if (isCurrent) row.current?.scrollIntoView({ block: 'nearest' });
  }, [isCurrent]);
  const { kind, status, deadline, claim, decisions, approvals } = review;
  const last = decisions.at(-1);

  let note = `${kindStatus(kind)[0]} · ${askedOf(review.by)}`;
  if (status !== 'open')
    note = endingOf(review)[0] + (status === 'decided' && last ? ` by ${nameFor(me, last.by)}` : '');
  else if (claim) note = `Claimed by ${nameFor(me, claim.by)}`;
  else if (approvals > 1) note = `${decisions.length} of ${approvals} approvals · ${askedOf(review.by)}`;

  return (
    <li ref={row}>
      <a class={`queue-row ${isGone ? 'is-gone' : ''}`} href={href} aria-current={isCurrent ? 'true' : undefined}>
        <KindIcon kind={kind} />
        <bdi class="row-title">{titleAsDecided(review)}</bdi>
        <span class={`row-note ${claim ? 'accent' : ''}`}>{note}</span>
        {status === 'open' && deadline ? (
          <TimeLeft until={deadline} />
        ) : (
          <Ago at={review.closedAt ?? review.createdAt} />
        )}
      </a>
    </li>
  );
}
