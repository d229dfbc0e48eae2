import { z } from 'zod';
import { retryRun, retryRuns } from '../../../runtime/runs/retry.ts';
import { screenAll } from '../../../runtime/runs/screening.ts';
import { answers, failure, named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { bodies } from '../requests.ts';

const failed = z.strictObject({ runId: z.string(), flow: z.string(), code: z.string() });

export const retryEndpoints = [
  endpoint({
    name: 'retryRun',
    route: 'POST /runs/:id/retry',
    needs: ['control', 'owner'],
    summary: 'Let a failed run go on from the step that failed. No write that stands is made again.',
    answer: answers.runState,
    status: 202,
    handle: ({ runtime, caller, id }) => retryRun(runtime, caller, id),
  }),
  endpoint({
    name: 'retryRuns',
    route: 'POST /runs/retry',
    needs: ['control'],
    summary: 'Retry the failed runs that match a filter, oldest first, or in a dry run say which would be.',
    body: bodies.retryRuns,
    answer: named(
      'RetryReport',
      z.strictObject({
        dryRun: z.boolean(),
        retried: z.array(failed),
        skipped: z.array(failed.partial({ flow: true, code: true }).extend({ error: failure })),
        next: z.string().optional().describe('Set if more runs match. Pass it as "after".'),
      }),
    ),
    status: 202,
    async handle({ runtime, caller, body }) {
      const report = await retryRuns(runtime, caller, body);
      // An id that matched nothing may name no run, and a screen would drop it.
      const found = report.skipped.filter(({ flow }) => flow !== undefined);
      const screened = await screenAll(runtime, caller, found, ({ runId }) => runId);
      return { ...report, skipped: [...screened, ...report.skipped.filter(({ flow }) => flow === undefined)] };
    },
  }),
];
