import type { VNode } from 'preact';
import type { Review } from '../../../src/api/resources.ts';
import { useNowMs } from '../data/identity.ts';
import { Notice } from '../parts/states.tsx';
import { countdown } from '../text/time.ts';
import { label, plainMessage } from '../text/values.ts';

/** What a deploy or an outage has to do with an open review. */
export function Notices({ review }: { review: Review }): VNode | null {
  const { status, invalid, outage } = review;
  if (status !== 'open') return null;
  if (invalid) {
    return (
      <Notice tone="bad">
        The software or its rules have changed since this was asked for, so it can no longer be approved.{' '}
        <bdi>{plainMessage(invalid.message)}</bdi>
      </Notice>
    );
  }
  if (!outage) return null;
  return (
    <Notice tone="accent">
      {outage.name ? `“${label(outage.name)}” did not work when the agent called it.` : 'The model could not be used.'}{' '}
      <NextTry review={review} />
    </Notice>
  );
}

function NextTry({ review: { retryAt, claim } }: { review: Review }): VNode {
  const leftMs = Date.parse(retryAt ?? '') - useNowMs();
  if (!retryAt) return <>Retry once it is back.</>;
  if (claim) return <>Belay does not try again by itself while this is claimed.</>;
  // A countdown would be read aloud every second.
  return <span aria-live="off">Belay tries again by itself {leftMs > 0 ? `in ${countdown(leftMs)}` : 'now'}.</span>;
}
