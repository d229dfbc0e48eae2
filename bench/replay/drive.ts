import type { Client, Run, TraceEntry } from 'belay-agents/client';
import { everyPage } from '../../chaos/drill/play.ts';
import { orNoWords, type Replay } from './replay.ts';

export interface Driven {
  run: Run;
  trace: TraceEntry[];
}

/** These two only end a hang. */
const PATIENCE_MS = 300_000;
const REVIEWS_IN_ONE_TURN = 10;

/** Plays the customer and the reviewer of one conversation over the API, until its run has closed. */
export async function drive(client: Client, replay: Replay): Promise<Driven> {
  // Trials share a customer. A tenant for each keeps one trial out of the policy's totals for the next.
  const actor = { id: replay.of.user_id, roles: ['customer'], tenant: replay.name };
  const { id } = await client.runs.start({ flow: replay.name, input: orNoWords(replay.script.opening), actor });

  /** The turn at which each review opened. */
  const reviewedAt: number[] = [];
  // The customer speaks only when the run waits for them. Any sooner, and their message would cancel a write.
  const needsUs = ({ closedAt, waitingFor }: Run): boolean =>
    closedAt !== undefined || waitingFor === 'review' || (waitingFor === 'message' && replay.unanswered !== undefined);
  for (;;) {
    const run = await client.runs.wait(id, { until: needsUs, timeoutMs: PATIENCE_MS });
    if (run.closedAt) return { run, trace: await everyPage((after) => client.runs.trace(id, { after })) };
    if (run.waitingFor === 'message') {
      // That status may have been read before the last answer arrived.
      if ((await client.runs.get(id)).waitingFor !== 'message') continue;
      const answer = replay.unanswered?.answer;
      replay.unanswered = undefined;
      if (answer === undefined) await client.runs.cancel(id);
      else await client.runs.send(id, { text: orNoWords(answer) });
      continue;
    }
    // That a review opened is the verdict. The conversation then has to go on as it was recorded.
    for (const review of (await client.reviews.list({ run: id, status: 'open' })).items) {
      const decision = review.allowedDecisions.find((allowed) => allowed === 'approve' || allowed === 'answer');
      const isStuck = reviewedAt.at(-REVIEWS_IN_ONE_TURN) === replay.turnsPlayed;
      if (!decision || isStuck) throw new Error(`Run ${id} asks for a person: ${review.reasons[0]?.message}`);
      reviewedAt.push(replay.turnsPlayed);
      await client.reviews.decide(review.id, { decision, reason: 'Go on as recorded.' });
    }
  }
}
