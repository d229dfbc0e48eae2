import { z } from 'zod';
import { readerOf } from '../../../policies/access.ts';
import { watchingNow } from '../../../runtime/background/watching.ts';
import { runIsVisible } from '../../../runtime/store/runs/listings.ts';
import { countWatched } from '../../../runtime/store/writes/watched.ts';
import { answers } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { queries } from '../requests.ts';

const counts = { calls: z.int(), review: z.int(), deny: z.int() };

export const watchReportEndpoint = endpoint({
  name: 'getWatchReport',
  route: 'GET /watching',
  needs: ['reader'],
  summary: 'Count what each watched rule and guard would have held or denied.',
  query: queries.decisions.pick({ since: true }),
  answer: z.strictObject({
    watching: answers.identity.shape.watching,
    writes: z.strictObject(counts),
    items: z.array(
      z.strictObject({
        check: z.string(),
        name: z.string(),
        isWrite: z.boolean(),
        ...counts,
        runIds: z.array(z.string()),
      }),
    ),
  }),
  async handle({ runtime: { db, policy }, caller, query: { since } }) {
    const reader = readerOf(caller);
    const counted = await countWatched(db, { reader, isVisible: runIsVisible(reader), since });
    return { watching: await watchingNow(db, policy), ...counted };
  },
});
