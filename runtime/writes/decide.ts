// What a decision on a review does to the ledger.

import { personIn } from '../../src/api/person.ts';
import { type StoredDecision, suppliedIn } from '../../src/record/entries.ts';
import { fingerprint } from '../../src/values/json.ts';
import { eventOfApproval, stateClearance } from '../gate/approval.ts';
import { type Closing, closeReview, openReviewsOf, type ReviewRow } from '../store/reviews/reviews.ts';
import { wakeAction, wakeStrand } from '../store/runs/outbox.ts';
import { markOverruled } from '../store/runs/runs.ts';
import { getAction } from '../store/writes/ledger.ts';
import { addUndo, apply, type Ledger, voidLaterSteps } from './engine.ts';

type Conclusion = Closing & { decision: StoredDecision };

/** Closes a review with a decision, and in the same transaction does what the decision says. */
export async function conclude(ledger: Ledger, review: ReviewRow, conclusion: Conclusion): Promise<void> {
  const { tx } = ledger;
  const { kind, topic } = review;
  await closeReview(tx, review, conclusion);
  if (kind === 'audit') return;
  // What has no ledger row finds the decision in its journal.
  if (topic.on !== 'action') return wakeStrand(tx, review.runId, review.strand);

  const row = await getAction(tx, topic.actionId);
  const { by, decision: given } = conclusion;
  const note = { by };
  switch (given.decision) {
    case 'approve':
    case 'edit':
    case 'reject':
    case 'send_back': {
      if (by && given.decision !== 'approve') await markOverruled(tx);
      const asked = { clears: topic.clears ?? [], approvals: review.approvals };
      await apply(ledger, row, {
        ...eventOfApproval(row.cleared, asked, { ...conclusion, by: personIn(review.role) && 'The user' }),
        note,
      });
      if (given.decision === 'edit' && row.inPlan) {
        const became = given.title && given.title !== row.title ? ` became "${given.title}"` : '';
        await voidLaterSteps(ledger, row, `edited: "${row.title}"${became}`, review.role);
      }
      return wakeAction(tx, row);
    }
    case 'applied': {
      const { json: result, trail } = suppliedIn(given);
      await apply(ledger, row, { is: 'found', result, exactResult: trail?.exact, note });
      return wakeAction(tx, row);
    }
    case 'not_applied':
      await apply(ledger, row, { is: 'ruled-out', note });
      return wakeAction(tx, row);
    case 'retry': {
      // The retry goes ahead over the changed state that this review showed, and over no other.
      const cleared = 'before' in review.details ? [stateClearance(fingerprint(review.details.before))] : [];
      await addUndo(ledger, row, row.onExpire === 'started' ? 'finalize' : 'undo', { by, cleared });
      return;
    }
    case 'answer':
    case 'resolve':
    case 'correct':
    case 'incorrect':
      return;
  }
}

/** Lets the deadline decide the run's overdue reviews. It competes with people for the same lock. */
export async function expireOverdue(ledger: Ledger): Promise<void> {
  const { tx } = ledger;
  for (const review of await openReviewsOf(tx, tx.runId)) {
    if (!review.deadline || review.deadline > tx.now) continue;
    await conclude(ledger, review, { status: 'expired', decision: { decision: review.otherwise ?? 'reject' } });
  }
}
