import { readerOf, requireReviewer } from '../../../policies/access.ts';
import { reviewContext } from '../../../runtime/reviews/context.ts';
import { claimReview, decide, previewDecision } from '../../../runtime/reviews/decide.ts';
import { suppliedSchema } from '../../../runtime/reviews/form.ts';
import { whyInvalid } from '../../../runtime/reviews/invalid.ts';
import { found } from '../../../runtime/runs/search.ts';
import { reviewView } from '../../../runtime/runs/views.ts';
import { listReviews, summarizeQueue } from '../../../runtime/store/reviews/queue.ts';
import { getReview } from '../../../runtime/store/reviews/reviews.ts';
import { personIn } from '../../../src/api/person.ts';
import type { Review } from '../../../src/api/resources.ts';
import { jsonSchemaOf } from '../../../src/values/schema.ts';
import { answers } from '../answers.ts';
import { type Call, endpoint } from '../endpoint.ts';
import { bodies, queries } from '../requests.ts';
import { streamQueue } from '../streams.ts';
import { auditEndpoint } from './audit.ts';
import { bulkDecisionEndpoint } from './bulk-decisions.ts';
import { shown, shownPage } from './showing.ts';

function shownReview(call: Call, review: Review): Promise<Review> {
  return shown(call, review.runId, review);
}

export const reviewEndpoints = [
  endpoint({
    name: 'listReviews',
    route: 'GET /reviews',
    needs: ['reader'],
    summary: 'List reviews.',
    query: queries.reviews,
    answer: answers.reviewPage,
    handle(call) {
      const {
        runtime,
        caller,
        query: { claimed },
      } = call;
      const claimedBy = claimed && { me: caller.name, none: null }[claimed];
      return shownPage(call, {
        read: (query) =>
          found(call, query, (page) => listReviews(runtime.db, readerOf(caller), { ...page, claimedBy })),
        view: reviewView,
        runIdOf: ({ runId }) => runId,
      });
    },
  }),
  endpoint({
    name: 'summarizeQueue',
    route: 'GET /reviews/summary',
    needs: ['reader'],
    summary: 'Count the open reviews, by kind and role.',
    answer: answers.queueSummary,
    handle: ({ runtime, caller }) => summarizeQueue(runtime.db, readerOf(caller)),
  }),
  endpoint({
    name: 'watchQueue',
    route: 'GET /reviews/events',
    needs: ['reader'],
    summary: 'Stream changes to the queue. Each connection starts with those of the last 15 seconds.',
    answer: answers.queueEvent,
    media: 'text/event-stream',
    handle: async (call) => streamQueue(call),
  }),
  endpoint({
    name: 'getReview',
    route: 'GET /reviews/:id',
    needs: ['read', 'reviewer'],
    summary: 'Read a review, with what led up to it.',
    answer: answers.review,
    async handle(call) {
      const { runtime, caller, id } = call;
      const row = await getReview(runtime.db, id);
      if (!caller.can.includes('read')) requireReviewer(caller, row, 'read this review');
      // A confirmation is its title. What led up to it may hold what only the staff may read.
      if (personIn(row.role)) return shownReview(call, reviewView(row));
      const context = await reviewContext(runtime, row);
      const schema = suppliedSchema(runtime.catalog, context, row);
      const invalid = await whyInvalid(runtime, row);
      return {
        ...(await shownReview(call, { ...reviewView(row), context, invalid })),
        schema: schema && jsonSchemaOf(schema),
      };
    },
  }),
  endpoint({
    name: 'decideReview',
    route: 'POST /reviews/:id/decision',
    needs: ['reviewer'],
    summary: 'Decide a review. The first decision to be stored stands.',
    body: bodies.decision,
    answer: answers.review,
    async handle(call) {
      const { runtime, caller, id: reviewId, body: decision, idempotencyKey } = call;
      return shownReview(call, await decide(runtime, caller, { reviewId, decision, idempotencyKey }));
    },
  }),
  endpoint({
    name: 'previewDecision',
    route: 'POST /reviews/:id/preview',
    needs: ['reviewer'],
    summary: 'Check a decision without giving it, and read the title that an edit would make.',
    body: bodies.decision,
    answer: answers.decisionPreview,
    async handle(call) {
      const { runId, title } = await previewDecision(call.runtime, call.caller, call.id, call.body);
      return shown(call, runId, { title });
    },
  }),
  endpoint({
    name: 'claimReview',
    route: 'POST /reviews/:id/claim',
    needs: ['reviewer'],
    summary: 'Tell colleagues that you are on a review, for ten minutes.',
    body: bodies.claim,
    answer: answers.review,
    async handle(call) {
      const { runtime, caller, id, body } = call;
      return shownReview(call, await claimReview(runtime, caller, id, body.takeOver ? 'take-over' : 'claim'));
    },
  }),
  endpoint({
    name: 'releaseReview',
    route: 'DELETE /reviews/:id/claim',
    needs: ['reviewer'],
    summary: 'Give up your claim on a review.',
    answer: answers.review,
    handle: async (call) => shownReview(call, await claimReview(call.runtime, call.caller, call.id, 'release')),
  }),
  bulkDecisionEndpoint,
  auditEndpoint,
];
