import { randomUUID } from 'node:crypto';
import { requireControl } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import { personIn } from '../../src/api/person.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { Place } from '../../src/record/entries.ts';
import type { Runtime } from '../runtime.ts';
import { openReviewsOf } from '../store/reviews/reviews.ts';
import { addMessage, findMessage } from '../store/runs/inbox.ts';
import { wakeAction, wakeStrand } from '../store/runs/outbox.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { publish } from '../store/webhooks/events.ts';
import { unsentWrites } from '../store/writes/ledger.ts';
import { apply, type Ledger } from '../writes/engine.ts';

/** Stores a user's message. Until an agent, or else a person, has read it, the run sends no write and cannot complete. */
export async function sendMessage(
  runtime: Runtime,
  caller: Caller,
  runId: string,
  { text, id = randomUUID() }: { text: string; id?: string },
): Promise<{ id: string }> {
  const { db } = runtime;
  requireControl(caller, await getRun(db, runId), 'send a message to a run');
  await withRun(db, runId, async (tx) => {
    const first = await findMessage(tx, id);
    if (first?.data.text === text) return;
    if (first) throw new BelayError('id_conflict', `Message ${id} was sent with another text.`);
    if (tx.status !== 'running' || tx.cancel) {
      throw new BelayError('run_closed', `Run ${runId} is ${tx.status === 'running' ? 'being cancelled' : tx.status}.`);
    }
    if (tx.messages >= limits.messagesPerRun) {
      const fix = 'Start a new run.';
      throw new BelayError('too_large', `Run ${runId} has its limit of ${limits.messagesPerRun} messages.`, { fix });
    }
    await addMessage(tx, id, { text, by: caller.name });
    await interruptWrites({ ...runtime, tx });
    await wakeStrand(tx, runId, MAIN_STRAND);
  });
  return { id };
}

/**
 * Lets the agent read the message now, and not when a hold has ended. A review stays open, since its reviewer is shown the
 * message, and what they approve is interrupted then. A user who was asked to confirm may have answered in words.
 */
async function interruptWrites(ledger: Ledger): Promise<void> {
  const { tx } = ledger;
  const approvals = (await openReviewsOf(tx, tx.runId)).filter(({ kind }) => kind === 'approval');
  const reviews = approvals.filter(({ role }) => !personIn(role));
  const confirmations = approvals.filter(({ role }) => personIn(role)).map(({ id }) => id);
  for (const { id: reviewId } of reviews) await publish(tx, 'review.updated', { runId: tx.runId, reviewId });
  const isBehindReview = ({ strand, visit, turn }: Place): boolean =>
    reviews.some((review) => review.strand === strand && review.visit === visit && review.turn === turn);
  for (const row of await unsentWrites(tx)) {
    if (isBehindReview(row) && !confirmations.includes(row.reviewId ?? '')) continue;
    await apply(ledger, row, { is: 'interrupted' });
    await wakeAction(tx, row);
  }
}
