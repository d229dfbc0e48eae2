import { z } from 'zod';
import { eraseSubject } from '../../../runtime/background/retention.ts';
import { KEEP_REASONS } from '../../../src/api/erasure.ts';
import { named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { bodies } from '../requests.ts';

const count = z.int();
const reason = z.strictObject({ runId: z.string(), reason: z.enum(KEEP_REASONS), until: z.iso.datetime().optional() });

export const erasureEndpoint = endpoint({
  name: 'eraseSubject',
  route: 'POST /subjects/:id/erase',
  needs: ['erase'],
  summary: 'Erase the record of every run on a subject: at once, or as soon as nothing needs it.',
  body: bodies.eraseSubject,
  answer: named(
    'ErasureReport',
    z.strictObject({
      erased: z.strictObject({ runs: count, memoryEntries: count }),
      kept: z.strictObject({ runIds: count, businessKeys: count, shares: count }),
      confirmable: z.boolean(),
      pending: z.strictObject({ runs: count, reasons: z.array(reason) }),
    }),
  ),
  status: 202,
  handle: ({ runtime, caller, id, body }) => eraseSubject(runtime, caller, { subject: id, tenant: body.tenant ?? '' }),
});
