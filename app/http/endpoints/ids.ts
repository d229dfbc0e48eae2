import { z } from 'zod';
import { readerOf } from '../../../policies/access.ts';
import { findIds } from '../../../runtime/store/search/ids.ts';
import { idSchema } from '../../../src/api/identity.ts';
import { ID_KINDS } from '../../../src/api/ids.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { endpoint } from '../endpoint.ts';
import { requireReader } from './drills.ts';

export const idsEndpoint = endpoint({
  name: 'findIds',
  route: 'GET /ids',
  needs: ['reader'],
  summary: 'List up to ten runs, reviews, actions or drills whose id begins with a prefix.',
  query: z.strictObject({ kind: z.enum(ID_KINDS), prefix: idSchema }),
  answer: z.strictObject({
    exact: z.string().optional().describe('The stored id, if the prefix is a whole id.'),
    items: z.array(z.strictObject({ id: z.string(), name: z.string(), createdAt: z.iso.datetime() })),
    hasMore: z.boolean(),
  }),
  async handle({ runtime, caller, query: { kind, prefix } }) {
    if (kind === 'drill' && caller.tenant !== undefined)
      throw new BelayError('forbidden', `Drills belong to no tenant, and you are bound to "${caller.tenant}".`);
    if (kind === 'drill') requireReader(caller);
    return findIds(runtime.db, readerOf(caller), kind, prefix);
  },
});
