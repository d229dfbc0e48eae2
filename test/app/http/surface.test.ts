import { Validator } from '@seriousme/openapi-schema-validator';
import { beforeEach, expect, test } from 'vitest';
import { endpoints } from '../../../app/http/routes.ts';
import { flow } from '../../../src/index.ts';
import {
  amounts,
  changeAddress,
  desk,
  getOrder,
  guardedRefund,
  largeRefund,
  obedient,
  world,
} from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const move = (address: string) => ({ call: 'changeAddress', input: { address } });
let shop = world();

beforeEach(() => {
  shop = world();
  const rules = [
    largeRefund,
    { id: 'far', on: 'changeAddress', when: 'input.address == "far"', review: { by: 'support' } },
  ];
  const { config } = desk({
    script: obedient,
    tools: [guardedRefund(shop), changeAddress(shop), getOrder(shop)],
    policy: { rules },
  });
  const broken = flow({ name: 'broken', steps: { fail: () => Promise.reject(new Error('A bug')) }, start: 'fail' });
  const flows = [...config.flows, broken];
  return stage.deploy({ ...config, flows, candidates: [{ flow: config.flows[0], version: 'next' }] });
});

test('the OpenAPI document is valid 3.1, and needs a token like any other route', async () => {
  const { body } = await stage.http('GET', '/v1/openapi.json');
  const validator = new Validator();
  expect(await validator.validate(body)).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
  expect(body.paths['/v1/runs/{id}'].get.responses[200].content['application/json'].schema).toEqual({
    $ref: '#/components/schemas/Run',
  });
  expect((await stage.http('GET', '/v1/openapi.json', undefined, { authorization: '' })).status).toBe(401);
});

test('every answer is as its schema says, with no field that it leaves out, and every route needs what it declares', async () => {
  const run = await stage.run({ calls: [move('2 New Road'), refundOf(6000)] }, { subject: 'surface' });
  const review = await stage.review(run.id);
  // A retry by a filter skips the first of these, since the second repeats it.
  const failed = await stage.run('Hello', { flow: 'broken' });
  await stage.run('Hello', { flow: 'broken' });
  const startDrill = { name: 'surface', flow: 'desk', seed: 1, expiresInMs: 3_600_000 };
  const drills = (await stage.http('POST', '/v1/drills', startDrill)).body.id;
  const ids = {
    candidates: 'desk',
    drills,
    runs: run.id,
    actions: run.actions[0].id,
    reviews: review.id,
    subjects: 'surface',
  };
  const bodies = {
    startRun: { flow: 'desk', input: { text: 'Hello' } },
    startDrill,
    renewDrill: { expiresInMs: 3_600_000 },
    startDrillRun: { input: { text: 'Hello' }, number: 1, rules: [] },
    addDrillReplies: { scope: 'surface', items: [] },
    retryRuns: { flow: 'broken' },
    proposeAction: { agent: 'resolver', name: 'refund', input: refundOf(1).input },
    read: { agent: 'resolver', name: 'getOrder', input: { orderId: 'A1' } },
    sendEvent: { name: 'surface' },
    endDrillWait: { name: 'surface', timedOut: true },
    answerCue: { rule: 'surface', call: 1, text: 'Nothing.' },
    expireDrillReview: { reviewId: review.id },
    sendMessage: { text: 'Hi' },
    previewDecision: { decision: 'edit', input: refundOf(10).input },
    decideReview: { decision: 'approve' },
    decideReviews: { ids: [review.id, 'no such review'], decision: 'retry' },
  };
  const drilled = (await stage.http('POST', `/v1/drills/${drills}/runs`, bodies.startDrillRun)).body;
  const otherRuns = { retryRun: failed.id, endDrillWait: drilled.id, listServed: drilled.id };
  Object.assign(otherRuns, { answerCue: drilled.id, expireDrillReview: drilled.id });
  const queries = { listTools: '?agent=resolver', findIds: `?kind=run&prefix=${run.id}` };
  const isLate = ({ name }) => Number(['decideReview', 'listDecisions', 'cancelRun', 'endDrill'].includes(name));
  const order = endpoints.filter(({ media }) => !media || media === 'text/csv');
  const stranger = { authorization: `Bearer ${await stage.tokenFor('stranger')}` };
  for (const declared of order.toReversed().toSorted((a, b) => isLate(a) - isLate(b))) {
    const { name, route, needs, answer, status = 200 } = declared;
    const [method, path] = route.split(' ');
    const url = `/v1${path.replace(':id', otherRuns[name] ?? ids[path.split('/')[1]])}`;
    const query = queries[name] ?? '';
    const send = (headers?) =>
      stage.http(method, url + query, method === 'POST' ? (bodies[name] ?? {}) : undefined, headers);
    const { body: refusal } = await send(stranger);
    const asked =
      /permission "(\w+)"/.exec(refusal.detail)?.[1] ?? (refusal.code === 'forbidden' ? 'reviewer' : undefined);
    // A decision for many skips what the caller may not decide, and a run that it cannot read is not found.
    const isOpen = needs.length === 0 || needs.includes('reader');
    const isTurnedAway = name === 'decideReviews' || refusal.code === 'not_found';
    expect([name, asked ? needs.includes(asked) : isOpen || isTurnedAway]).toEqual([name, true]);
    const response = await send();
    expect([name, response.status, answer.safeParse(response.body).error?.issues]).toEqual([name, status, undefined]);
  }
  const decisions = endpoints.find(({ name }) => name === 'listDecisions');
  expect(decisions.answer.parse(await stage.client.decisions.list()).items).toHaveLength(1);
});

test('an Idempotency-Key starts one run, also in a race, and refuses another body', async () => {
  const start = (amount: number) =>
    stage.client.runs.start({ flow: 'desk', input: refundOf(amount) }, { idempotencyKey: 'once' });
  const ids = new Set([...(await Promise.all([start(5), start(5), start(5)])), await start(5)].map(({ id }) => id));
  await expect(start(6)).rejects.toMatchObject({ code: 'id_conflict' });
  await Promise.all([...ids].map((id) => stage.closed(id)));
  expect(amounts(shop)).toEqual([5]);
});

test('a repeated undo of a subject does not take back what was written since', async () => {
  const undo = () => stage.client.subjects.undo(shop.orderId, { idempotencyKey: 'reply-1' });
  await stage.run(move('2 New Road'), { subject: shop.orderId });
  const first = await undo();
  await stage.actionBecomes(first.actions[0].id, 'undone');
  const { actions } = await stage.run(move('3 Later Lane'), { subject: shop.orderId });
  expect(await undo()).toEqual(first);
  expect((await stage.client.actions.get(actions[0].id)).undoId).toBeUndefined();
});

test('the stream of a run holds its whole journal once, and ends with the run', async () => {
  const id = await stage.start(refundOf(6000));
  const entries: string[] = [];
  const statuses: string[] = [];
  for await (const event of stage.client.runs.watch(id)) {
    if (event.type === 'entry') entries.push(event.entry.id);
    else if (statuses.at(-1) !== event.run.status && statuses.push(event.run.status) && event.run.waitingFor) {
      await stage.client.reviews.decide((await stage.review(id)).id, { decision: 'approve' });
    }
  }
  expect(entries).toEqual((await stage.trace(id)).map((entry) => entry.id));
  expect(statuses.filter((status) => status !== 'running')).toEqual(['waiting', 'completed']);
});

test('a stream goes on from Last-Event-ID, and is refused to one who may not read the run', async () => {
  const { id } = await stage.run(refundOf(5));
  const { next } = await stage.client.runs.trace(id, { limit: 2 });
  const headers = { authorization: `Bearer ${stage.token}`, 'last-event-id': next };
  const { body } = await fetch(`${stage.api.url}/v1/runs/${id}/events`, { headers });
  let text = '';
  for await (const chunk of body.pipeThrough(new TextDecoderStream()))
    if ((text += chunk).includes('event: run')) break;
  expect(text.match(/^event: entry/gm)).toHaveLength((await stage.trace(id)).length - 2);
  const outsider = await stage.clientFor('outsider', 'support');
  await expect(outsider.runs.watch(id)[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'not_found' });
});

test("the stream of the queue tells a reviewer of their role's reviews only", async () => {
  const stop = new AbortController();
  const support = await stage.clientFor('support-1', 'support');
  const heard: string[][] = [];
  const listening = (async () => {
    for await (const { type, runId } of support.reviews.watch({ signal: stop.signal })) heard.push([type, runId]);
  })();
  await stage.run(refundOf(6000));
  const { id } = await stage.run(move('far'));
  await stage.decide(id, 'reject');
  await eventually(() => heard.length >= 2);
  stop.abort();
  await listening;
  expect(heard).toEqual([
    ['review.opened', id],
    ['review.closed', id],
  ]);
});
