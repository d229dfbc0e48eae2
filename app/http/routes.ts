import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { withPermissions } from '../../policies/access.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { findRequest, saveRequest } from '../../runtime/store/runs/requests.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { fingerprint } from '../../src/values/json.ts';
import { ChangePoller } from './change-poller.ts';
import type { Authenticated, Call, Endpoint } from './endpoint.ts';
import { actionEndpoints } from './endpoints/actions.ts';
import { callerEndpoints } from './endpoints/caller.ts';
import { cueEndpoints } from './endpoints/cues.ts';
import { drillEndpoints } from './endpoints/drills.ts';
import { erasureEndpoint } from './endpoints/erasure.ts';
import { eventEndpoints } from './endpoints/events.ts';
import { forecastEndpoint } from './endpoints/forecast.ts';
import { idsEndpoint } from './endpoints/ids.ts';
import { outsideEndpoints } from './endpoints/outside.ts';
import { releaseEndpoints } from './endpoints/release.ts';
import { replyEndpoints } from './endpoints/replies.ts';
import { retryEndpoints } from './endpoints/retries.ts';
import { reviewEndpoints } from './endpoints/reviews.ts';
import { runEndpoints } from './endpoints/runs.ts';
import { requireScreened } from './endpoints/showing.ts';
import { watchReportEndpoint } from './endpoints/watching.ts';
import { openApiDocument } from './openapi.ts';
import { readBody, readId, readIdempotencyKey, readQuery } from './requests.ts';
import { whatItTellsOf } from './stored-answers.ts';
import { confine } from './tenancy.ts';

export const endpoints: readonly Endpoint[] = [
  ...runEndpoints,
  ...eventEndpoints,
  ...retryEndpoints,
  forecastEndpoint,
  ...actionEndpoints,
  ...outsideEndpoints,
  watchReportEndpoint,
  erasureEndpoint,
  ...reviewEndpoints,
  ...drillEndpoints,
  ...replyEndpoints,
  ...cueEndpoints,
  ...releaseEndpoints,
  idsEndpoint,
  ...callerEndpoints,
];

const NOTHING = z.strictObject({});

/** `stopping` ends the event streams, which would otherwise keep the server open. */
export function routes(runtime: Runtime, stopping?: AbortSignal): Hono<Authenticated> {
  const api = new Hono<Authenticated>();
  const poller = new ChangePoller(runtime, stopping);
  for (const declared of endpoints) {
    const [method = '', path = ''] = declared.route.split(' ');
    api.on(method, path, async (context: Context<Authenticated>) => {
      const { req } = context;
      const isPost = method === 'POST';
      const call = {
        ...{ runtime, poller, context, id: readId(req) },
        caller: withPermissions(runtime.policy, context.var.caller),
        body: isPost ? await readBody(req, declared.body ?? NOTHING, declared.takesFiles) : undefined,
        query: await readQuery(req, declared.query ?? NOTHING),
        idempotencyKey: isPost ? await readIdempotencyKey(req) : undefined,
      };
      return answer(declared, await confine(declared, call));
    });
  }
  api.get('/openapi.json', () => Response.json(openApiDocument(endpoints)));
  return api;
}

/** A success is stored under its Idempotency-Key. Every POST is also safe against a repeat that races the first. */
async function answer(declared: Endpoint, call: Call): Promise<Response> {
  const {
    runtime: { db },
    caller,
    idempotencyKey,
    id,
    body,
  } = call;
  const status = declared.status ?? 200;
  const owner = caller.tenant === undefined ? caller.name : [caller.name, caller.tenant];
  const key = !declared.answersAfresh && idempotencyKey && fingerprint([owner, declared.name, id, idempotencyKey]);
  const first = key && (await findRequest(db, key));
  if (first) {
    if (first.requestHash !== fingerprint(body)) {
      throw new BelayError('id_conflict', 'That Idempotency-Key was used with another body.');
    }
    return Response.json(first.answer, {
      status: status === 201 ? 200 : status,
      headers: { 'idempotent-replayed': 'true' },
    });
  }
  const handled = await declared.handle(call);
  if (!(handled instanceof Response)) requireScreened(declared.name, call, handled);
  const response = handled instanceof Response ? handled : Response.json(handled, { status });
  if (!key) return response;
  const given: unknown = await response.clone().json();
  const about = whatItTellsOf(declared, id, given);
  if (about) await saveRequest(db, key, { requestHash: fingerprint(body), answer: given }, about);
  return response;
}
