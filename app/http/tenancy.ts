// Every call of a caller who is bound to a tenant passes through here before its route sees it. A route that this file
// cannot confine to the tenant is closed to such a caller, so a new route is safe until somebody opens it.
import { z } from 'zod';
import { requireOwnTenant } from '../../policies/access.ts';
import { type Owned, runIdIn, tenantHas } from '../../runtime/store/access/tenants.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { isRecord } from '../../src/values/json.ts';
import type { Call, Endpoint } from './endpoint.ts';

/** A route under one of these paths is about the one thing that its id names. */
const BY_ID: Record<string, Owned> = { '/runs/:id': 'run', '/actions/:id': 'action', '/reviews/:id': 'review' };

/** These keep to the caller's tenant. Should one let another's run through, `screenAll` gives no answer. */
const NARROWED = new Set([
  // By the `tenant` of the body, which is filled in below.
  ...['sendEvent', 'undoSubject', 'eraseSubject', 'retryRuns'],
  // By `readerOf`, or by the caller itself.
  ...['listRuns', 'listActions', 'listReviews', 'summarizeQueue', 'watchQueue', 'listDecisions'],
  ...['startRun', 'proposeAction', 'read', 'listTools', 'getIdentity', 'getWatchReport', 'findIds'],
  // It looks at the tenant of each review.
  'decideReviews',
]);

/** The call as its route is to see it. Another tenant's id answers exactly as one that does not exist. */
export async function confine(declared: Endpoint, call: Call): Promise<Call> {
  const { caller, runtime } = call;
  const { tenant } = caller;
  if (tenant === undefined) return call;

  const kind = Object.entries(BY_ID).find(([path]) => declared.route.includes(` ${path}`))?.[1];
  if (!kind && !NARROWED.has(declared.name)) {
    throw new BelayError('forbidden', `This is about the whole deployment, and you are bound to "${tenant}".`, {
      fix: 'Use a token that was made without --tenant.',
    });
  }
  const runIdOf = (given: string): Promise<string> => runIdIn(runtime.db, tenant, given);
  const id = kind === 'run' ? await runIdOf(call.id) : call.id;
  if (kind && !(await tenantHas(runtime.db, tenant, kind, id)))
    throw new BelayError('not_found', `There is no ${kind} ${JSON.stringify(call.id)}.`);

  const pinned = async (schema: z.ZodType | undefined, given: unknown): Promise<unknown> => {
    if (!(schema instanceof z.ZodObject && isRecord(given))) return given;
    requireOwnTenant(caller, given.tenant);
    return {
      ...given,
      ...('tenant' in schema.shape && { tenant }),
      ...(typeof given.run === 'string' && { run: await runIdOf(given.run) }),
      ...(declared.route.includes(' /runs/') &&
        Array.isArray(given.ids) && { ids: await Promise.all(given.ids.map(runIdOf)) }),
    };
  };
  return { ...call, id, query: await pinned(declared.query, call.query), body: await pinned(declared.body, call.body) };
}
