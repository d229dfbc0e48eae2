import { z } from 'zod';
import { forecast } from '../../../runtime/runs/forecast.ts';
import { DEEDS, FATES, PROSPECTS } from '../../../src/api/forecast.ts';
import { nameSchema } from '../../../src/api/identity.ts';
import { answers, failure, named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { shown } from './showing.ts';

export const forecastEndpoint = endpoint({
  name: 'getForecast',
  route: 'GET /runs/:id/forecast',
  needs: ['control', 'owner', 'undo'],
  summary: 'Say what a cancel, an undo or a retry would do to a run and to each of its writes.',
  query: z
    .strictObject({
      of: z.enum(DEEDS).default('cancel'),
      action: nameSchema.optional().describe('For "undo": the id of the one write to undo.'),
    })
    .refine(({ of, action }) => action === undefined || of === 'undo', { path: ['action'], error: 'It is for "undo"' }),
  answer: named(
    'Forecast',
    z.strictObject({
      prospect: z.enum(PROSPECTS),
      writes: z.array(z.strictObject({ action: answers.action, fate: z.enum(FATES), error: failure.optional() })),
      closesReviews: z.int(),
      error: failure.optional(),
    }),
  ),
  handle: async (call) => shown(call, call.id, await forecast(call.runtime, call.caller, call.id, call.query)),
});
