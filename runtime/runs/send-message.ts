import { randomUUID } from 'node:crypto';
import { requireControl } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import { personIn } from '../../src/api/person.ts';
import type { UserMessage } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { ownersFor, saveFiles } from '../../src/files/statements.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { Place } from '../../src/record/entries.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Runtime } from '../runtime.ts';
import { openReviewsOf } from '../store/reviews/reviews.ts';
import { addMessage, findMessage } from '../store/runs/inbox.ts';
import { wakeAction, wakeStrand } from '../store/runs/outbox.ts';
import { getRun, withRun } from '../store/runs/runs.ts';
import { publish } from '../store/webhooks/events.ts';
import { unsentWrites } from '../store/writes/ledger.ts';
import { apply, type Ledger } from '../writes/engine.ts';
import { requireOwnFiles } from './files.ts';

/** Stores a user's message. Until an agent, or else a person, has read it, the run sends no write and cannot complete. */
export async function sendMessage(
  runtime: Runtime,
  caller: Caller,
  runId: string,
  { text = '', files: sent = [], id = randomUUID() }: UserMessage,
): Promise<{ id: string }> {
  const { db } = runtime;
  const run = await getRun(db, runId);
  requireControl(caller, run, 'send a message to a run');
  const uploads = new Uploads();
  const files = sent.length > 0 ? (uploads.take<unknown>(sent, 'request', 'files') as Json[]) : undefined;
  await withRun(db, runId, async (tx) => {
    const first = await findMessage(tx, id);
    if (first?.data.text === text && fingerprint(first.data.files) === fingerprint(files)) return;
    if (first) throw new BelayError('id_conflict', `Message ${id} was sent with another text or other files.`);
    if (tx.status !== 'running' || tx.cancel) {
      throw new BelayError('run_closed', `Run ${runId} is ${tx.status === 'running' ? 'being cancelled' : tx.status}.`);
    }
    if (tx.messages >= limits.messagesPerRun) {
      const fix = 'Start a new run.';
      throw new BelayError('too_large', `Run ${runId} has its limit of ${limits.messagesPerRun} messages.`, { fix });
    }
    await saveFiles(tx, runId, uploads.in(files));
    if (!run.drillId) await requireOwnFiles(tx, ownersFor(run), files, 'files');
    await addMessage(tx, id, { text, files, by: caller.name });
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
