import { z } from 'zod';
import { decideAll } from '../../../runtime/reviews/decide-all.ts';
import { BULK_DECISIONS } from '../../../src/api/bulk.ts';
import { nameSchema } from '../../../src/api/identity.ts';
import { limits } from '../../../src/limits.ts';
import { failure, named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';

export const bulkDecisionEndpoint = endpoint({
  name: 'decideReviews',
  route: 'POST /reviews/decisions',
  needs: ['reviewer'],
  summary: 'Retry, reject or send back each of these reviews. Nothing is approved in bulk.',
  body: z
    .strictObject({
      ids: z.array(nameSchema).min(1).max(limits.pageItems),
      decision: z.enum(BULK_DECISIONS, `Only ${BULK_DECISIONS.join(', ')} can be given to many reviews at once`),
      reason: z.string().max(limits.reasonChars).optional(),
    })
    .refine(({ decision, reason = '' }) => decision === 'retry' || /\S/.test(reason), {
      path: ['reason'],
      error: 'This decision needs one',
    }),
  answer: named(
    'BulkReport',
    z.strictObject({
      decided: z.array(z.strictObject({ reviewId: z.string(), runId: z.string() })),
      skipped: z.array(z.strictObject({ reviewId: z.string(), error: failure })),
    }),
  ),
  handle: ({ runtime, caller, body, idempotencyKey }) => decideAll(runtime, caller, { ...body, idempotencyKey }),
});
