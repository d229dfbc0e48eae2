import { requireReviewer } from '../../policies/access.ts';
import { type BulkDecision, type BulkReport, DECIDE_ALONE, whyNotInBulk } from '../../src/api/bulk.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { reviewView } from '../runs/views.ts';
import type { Runtime } from '../runtime.ts';
import { isUnavailable } from '../store/database/database.ts';
import { getReview, noSuchReview } from '../store/reviews/reviews.ts';
import { decide } from './decide.ts';

/** Each review gets the ordinary decision, in a transaction of its own. With the same key, a repeat reports the same. */
export async function decideAll(
  runtime: Runtime,
  caller: Caller,
  { ids, idempotencyKey, ...decision }: BulkDecision & { idempotencyKey?: string },
): Promise<BulkReport> {
  const report: BulkReport = { decided: [], skipped: [] };
  for (const reviewId of new Set(ids)) {
    try {
      const row = await getReview(runtime.db, reviewId);
      if (row.tenant !== (caller.tenant ?? row.tenant)) noSuchReview(reviewId);
      requireReviewer(caller, row, 'decide this review');
      const obstacle = row.status === 'open' && whyNotInBulk(reviewView(row), decision.decision, caller.name);
      if (obstacle) throw new BelayError('invalid_decision', obstacle, { fix: DECIDE_ALONE });
      await decide(runtime, caller, { reviewId, decision, idempotencyKey });
      report.decided.push({ reviewId, runId: row.runId });
    } catch (error) {
      if (!(error instanceof BelayError) || isUnavailable(error)) throw error;
      report.skipped.push({ reviewId, error: error.toJSON() });
    }
  }
  return report;
}
