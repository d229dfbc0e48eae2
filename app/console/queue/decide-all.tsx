import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { BULK_DECISIONS, type BulkDecisionName, type BulkReport, whyNotInBulk } from '../../../src/api/bulk.ts';
import type { Review } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import { pathOf, post, type Query } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { type Candidate, readUpToMost, Several, type Skipped } from '../parts/several.tsx';
import { obstacleTo } from '../review/choices.ts';
import { kindStatus } from '../text/statuses.ts';
import { dateAndTime } from '../text/time.ts';
import { plainTitle, shortId } from '../text/values.ts';

const WORDS: Record<BulkDecisionName, { verb: string; done: string; follows: string; asks?: string }> = {
  retry: { verb: 'Retry', done: 'retried', follows: 'Each is tried again, and no agent is told anything.' },
  reject: {
    ...{ verb: 'Reject', done: 'rejected', asks: 'Reason' },
    follows: 'What each holds does not go ahead, nor does the rest of its plan. A run that needs help ends.',
  },
  send_back: {
    ...{ verb: 'Send back', done: 'sent back', asks: 'What should the agents do differently?' },
    follows: 'What each holds does not go ahead. Its agent reads your words and tries again.',
  },
};

/** For the open reviews that match the queue's filters. */
export function DecideAll({ query }: { query: Query }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class="link" onClick={() => setOpen(true)}>
        Decide several
      </button>
      {isOpen && <Choosing query={query} onClose={() => setOpen(false)} />}
    </>
  );
}

function Choosing({ query, onClose }: { query: Query; onClose: () => void }): VNode {
  const me = useMe();
  const [decision, setDecision] = useState<BulkDecisionName>('retry');
  const [reason, setReason] = useState('');
  const { verb, done, follows, asks } = WORDS[decision];

  function describe(review: Review): Candidate {
    const { id, kind, runId, createdAt } = review;
    return {
      ...{ id, href: pathOf('reviews', id), title: plainTitle(review) },
      note: `${kindStatus(kind)[0]} · ${dateAndTime(createdAt)} · run ${shortId(runId)}`,
      obstacle: whyNotInBulk(review, decision, me.name) ?? obstacleTo(decision, review, me),
    };
  }
  async function act(ids: string[]): Promise<Skipped> {
    const { skipped } = await post<BulkReport>('/reviews/decisions', { ids, decision, reason: asks && reason });
    return new Map(skipped.map(({ reviewId, error }) => [reviewId, error.message]));
  }

  return (
    <Several
      {...{ heading: 'Decide several reviews', noun: 'review', verb, done, describe, act, onClose }}
      isDanger={decision === 'reject'}
      isReady={!asks || reason.trim() !== ''}
      read={() => readUpToMost<Review>('/reviews', query)}
    >
      <div class="segments" role="group" aria-label="Decision">
        {BULK_DECISIONS.map((name) => (
          <button key={name} type="button" aria-pressed={name === decision} onClick={() => setDecision(name)}>
            {WORDS[name].verb}
          </button>
        ))}
      </div>
      <p class="muted">{follows} Approvals and answers are given one at a time.</p>
      {asks && (
        <label class="dialog-field">
          {asks}
          <textarea
            rows={2}
            maxLength={limits.reasonChars}
            value={reason}
            onInput={({ currentTarget }) => setReason(currentTarget.value)}
          />
        </label>
      )}
    </Several>
  );
}
