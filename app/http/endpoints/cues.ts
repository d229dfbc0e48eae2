import { z } from 'zod';
import { answerCue, expireReview } from '../../../runtime/runs/cues.ts';
import { limits } from '../../../src/limits.ts';
import { answers } from '../answers.ts';
import { endpoint } from '../endpoint.ts';

export const cueEndpoints = [
  endpoint({
    name: 'answerCue',
    route: 'POST /runs/:id/cues',
    needs: ['drill'],
    summary: "Say what a drill did on a fault's cue. A run that the fault holds then goes on.",
    body: z.strictObject({
      rule: z.string().min(1).max(limits.idChars),
      call: z.int().min(1),
      text: z.string().min(1).max(1000),
    }),
    answer: answers.id,
    status: 202,
    async handle({ runtime, caller, id, body }) {
      await answerCue(runtime, caller, id, body);
      return { id };
    },
  }),
  endpoint({
    name: 'expireDrillReview',
    route: 'POST /runs/:id/expire-review',
    needs: ['drill'],
    summary: "Move the deadline of an open review of a drill's run to this moment.",
    body: z.strictObject({ reviewId: z.uuid() }),
    answer: z.strictObject({ moved: z.boolean() }),
    handle: async ({ runtime, caller, id, body }) => ({
      moved: await expireReview(runtime, caller, id, body.reviewId),
    }),
  }),
];
