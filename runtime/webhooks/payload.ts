import type { Review, RunSummary } from '../../src/api/resources.ts';
import { byOutcome } from '../../src/api/writes.ts';
import type { RunOutline, WebhookPayload, WebhookSpec } from '../../src/define/webhook.ts';
import { limits } from '../../src/limits.ts';
import { redact } from '../../src/values/secrets.ts';
import { clip } from '../../src/values/text.ts';
import { type AskedWrite, askedWrites } from '../runs/asked-writes.ts';
import { screenAll } from '../runs/screening.ts';
import { reviewView, runSummary } from '../runs/views.ts';
import type { Runtime } from '../runtime.ts';
import { getReview } from '../store/reviews/reviews.ts';
import { readableRun } from '../store/runs/listings.ts';
import { noSuchRun } from '../store/runs/runs.ts';
import { spendingOfRun } from '../store/runs/usage.ts';
import type { EventRow } from '../store/webhooks/events.ts';

/** No stored name holds a NUL, so this reader is never taken for a run's starter or for the owner of a row. */
const NOBODY = '\0webhook';

/** Made anew for each attempt, so users' data is not stored twice, and the policy of the day decides what shows. */
export async function payloadOf(
  runtime: Runtime,
  event: EventRow,
  { roles, consoleUrl }: Pick<WebhookSpec, 'roles'> & { consoleUrl: string },
): Promise<WebhookPayload> {
  const { type, runId, reviewId, data, at } = event;
  const envelope = { type, timestamp: at.toISOString() };
  if (runId === null) return { ...envelope, data: { details: redact(data) ?? undefined } };

  const row = reviewId === null ? undefined : await getReview(runtime.db, reviewId);
  // A webhook that gets this review only because it was escalated sees it as the role that it was escalated to.
  const role = row && (roles && !roles.includes(row.role) ? row.escalatedTo : row.role);
  const stored = row ? undefined : await readableRun(runtime.db, {}, runId);
  const asked = stored ? await askedWrites(runtime, stored) : [];
  // Counts, since a title can hold the whole of an input.
  const writes = byOutcome((outcome) => countByAction(asked.filter((write) => write.outcome === outcome)));
  const whole = {
    review: row && reviewView(row),
    run: stored && runSummary({ ...stored, ...(await spendingOfRun(runtime.db, runId)) }),
    payload: data ?? undefined,
  };
  const [shown] = await screenAll(runtime, { name: NOBODY, roles: role ? [role] : [] }, [whole], () => runId);
  const { review, run, payload: details } = shown ?? noSuchRun(runId);
  const path = row ? `reviews/${row.id}` : `runs/${encodeURIComponent(runId)}`;
  return {
    ...envelope,
    data: {
      review: review && summaryOf(review),
      run: run && { ...outlineOf(run), writes },
      details,
      url: consoleUrl ? `${consoleUrl}/${path}` : undefined,
    },
  };
}

function countByAction(writes: AskedWrite[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const { action } of writes) counts.set(action, (counts.get(action) ?? 0) + 1);
  return Object.fromEntries(counts);
}

/** Field by field, so that what a list shows of a run's request or its writes does not leave with it. */
function outlineOf(run: RunSummary): RunOutline {
  const { id, flow, variant, mode, status, waitingFor, subject, error, usage, cost, createdAt, updatedAt, closedAt } =
    run;
  return {
    ...{ id, flow, variant, mode, status, waitingFor, subject, usage, cost, createdAt, updatedAt, closedAt },
    error: error && { ...error, message: short(error.message) },
  };
}

function summaryOf(review: Review): WebhookPayload['data']['review'] {
  const { id, runId, kind, status, by, title, action, approvals, deadline, otherwise, escalation, claim } = review;
  return {
    ...{ id, runId, kind, status, by, title: short(title), action, approvals, deadline, otherwise, escalation, claim },
    reasons: review.reasons
      .slice(0, limits.webhookReasons)
      .map(({ code, message }) => ({ code, message: short(message) })),
    decisions: review.decisions.map(({ decision, by, at }) => ({ decision, by, at })),
  };
}

/** Only after screening: half a hidden value might not be recognised. */
function short(text: string): string {
  return clip(text, limits.webhookTextChars);
}
