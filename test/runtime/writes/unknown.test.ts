import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { signOfFailure } from '../../../runtime/invoke/failure-signs.ts';
import { act } from '../../../runtime/writes/act.ts';
import { isSaved } from '../../../runtime/writes/recovery.ts';
import { BelayError, Refused } from '../../../src/index.ts';
import {
  amounts,
  desk,
  email,
  guardedRefund,
  lastResult,
  pay,
  statuses,
  type World,
  world,
} from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
// The whole balance, so that a recheck after the write would deny it.
const refundAll = { call: 'refund', input: { orderId: 'A1', amount: 50_000 } };
const lost = () => new Error('socket hang up');

type Attempt = (context: { commit: () => object; key: string }) => unknown;
const replyLost: Attempt = ({ commit }) => commit() && Promise.reject(lost());
const neverArrives: Attempt = () => Promise.reject(lost());
const succeeds: Attempt = ({ commit }) => commit();

const findByKey =
  (shop: World) =>
  (_, { idempotencyKey }) =>
    shop.refunds.find(({ key }) => key === idempotencyKey) && { found: true };

/** A bank that treats each attempt in turn as told, and the last way for ever. */
async function bankRun(attempts: Attempt[], options: (shop: World) => object = () => ({}), request = {}) {
  const shop = world();
  const keys: string[] = [];
  const settings = options(shop);
  const honoursKeys = settings.ifUnknown === 'retry';
  function execute(input, { idempotencyKey: key }) {
    const commit = () =>
      honoursKeys && shop.refunds.some((paid) => paid.key === key) ? { replayed: true } : pay(shop, input, key);
    return attempts[Math.min(keys.push(key), attempts.length) - 1]({ commit, key });
  }
  // Every test has a shop of its own, which a write that another has left in doubt must not block.
  const resource = () => shop.orderId;
  const calls = [refundAll, { call: 'email', input: { text: 'Refunded' } }];
  const { config, model } = desk({
    tools: [guardedRefund(shop, { execute, resource, ...settings }), email(shop)],
    script: [{ calls }, 'Done.'],
  });
  await stage.deploy(config);
  return { shop, keys, model, id: await stage.start(undefined, request) };
}

async function unknownReview(id: string) {
  const review = await stage.review(id);
  expect(review).toMatchObject({ kind: 'unknown_outcome', allowedDecisions: ['applied', 'not_applied'] });
  return review;
}

test('the reply is lost, and the retry carries the same key', async () => {
  const { shop, keys, id } = await bankRun([replyLost, neverArrives, succeeds], () => ({ ifUnknown: 'retry' }));
  const run = await stage.closed(id);
  expect(shop.log).toEqual(['refund 50000', 'email']);
  expect(keys).toEqual(Array(3).fill(run.actions[0].id));
});

test('the reply is lost, and the look-up finds the write', async () => {
  const { shop, keys, id } = await bankRun([replyLost], (bank) => ({ ifUnknown: { lookUp: findByKey(bank) } }));
  expect((await stage.closed(id)).actions[0]).toMatchObject({ status: 'applied', result: { found: true } });
  expect([shop.log, keys.length]).toEqual([['refund 50000', 'email'], 1]);
});

test('by default a lost reply goes to a person, for ever, and holds up the model and the writes behind it', async () => {
  const { shop, model, id } = await bankRun([replyLost]);
  expect((await unknownReview(id)).deadline).toBeUndefined();
  await stage.passTime('400d');
  expect(statuses(await stage.rested(id))).toEqual(['unknown', 'approved']);
  expect([shop.log, model.requests.length]).toEqual([['refund 50000'], 1]);

  const run = await stage.decide(id, 'applied', { output: { refundId: 'seen' } });
  expect(run.actions[0]).toMatchObject({ status: 'applied', result: { refundId: 'seen' } });
  expect(shop.log).toEqual(['refund 50000', 'email']);
});

test("the user's message takes back the writes behind one in doubt, and still wakes no model", async () => {
  const { shop, model, id } = await bankRun([replyLost]);
  await unknownReview(id);
  await stage.client.runs.send(id, { text: 'Try the refund again!' });
  expect(statuses(await stage.rested(id))).toEqual(['unknown', 'cancelled']);
  expect(model.requests).toHaveLength(1);
  await stage.decide(id, 'applied');
  expect(shop.log).toEqual(['refund 50000']);
});

test('"not_applied" sends the write again, with its first key', async () => {
  const { shop, keys, id } = await bankRun([neverArrives, succeeds]);
  await stage.decide(id, 'not_applied');
  expect(shop.log).toEqual(['refund 50000', 'email']);
  expect(keys[1]).toBe(keys[0]);
});

test('a refusal of the first attempt is final, and the model is told', async () => {
  const { keys, model, id } = await bankRun([() => Promise.reject(new Refused('Account closed'))], () => ({
    ifUnknown: 'retry',
  }));
  expect(statuses(await stage.closed(id))).toEqual(['refused', 'cancelled']);
  expect(JSON.stringify(model.requests[1].prompt)).toContain('Account closed');
  expect(keys).toHaveLength(1);
});

const alreadyRefunded: Attempt = () => Promise.reject(new Refused('Already refunded'));

test.each([
  ['applied', 'applied'],
  ['not_applied', 'refused'],
] as const)(
  '"already refunded" on a retry is not recorded as refused, until a person says %s',
  async (decision, status) => {
    const { keys, id } = await bankRun([replyLost, alreadyRefunded], () => ({ ifUnknown: 'retry' }));
    expect((await unknownReview(id)).reasons[0].message).toContain('Already refunded');
    expect(statuses(await stage.rested(id))[0]).toBe('unknown');
    expect(statuses(await stage.decide(id, decision))[0]).toBe(status);
    expect(keys).toHaveLength(2);
  },
);

test('retries stop at their limit', async () => {
  const { keys, id } = await bankRun([neverArrives], () => ({ ifUnknown: 'retry', attempts: 3 }));
  await unknownReview(id);
  expect(keys).toHaveLength(3);
});

test('retries stop once the target may have forgotten the key', async () => {
  const slowly: Attempt = (context) => stage.passTime('2h').then(() => replyLost(context));
  const { keys, id } = await bankRun([slowly, succeeds], () => ({ ifUnknown: 'retry', keyLifetime: '1h' }));
  expect((await unknownReview(id)).reasons[0].message).toContain('forgotten the key');
  expect(keys).toHaveLength(1);
});

/** A bank that hangs past the time-out, and commits when the test says. */
function lateBank() {
  const bank = { land: () => ({}), attempt: (({ commit }) => new Promise(() => (bank.land = commit))) as Attempt };
  return bank;
}

test('a commit after the time-out and after an empty look-up is waited for, given settlesWithin', async () => {
  const late = lateBank();
  const looked = latch();
  const lookUp = (bank: World) => (input, context) => findByKey(bank)(input, context) ?? looked.open();
  const { shop, keys, id } = await bankRun([late.attempt, succeeds], (bank) => ({
    timeout: '200ms',
    ifUnknown: { lookUp: lookUp(bank), settlesWithin: '10m' },
  }));
  await looked.opened;
  late.land();
  await stage.passTime('11m');
  await stage.closed(id);
  expect([shop.log, keys.length]).toEqual([['refund 50000', 'email'], 1]);
});

test('with no settlesWithin, an empty look-up goes to a person', async () => {
  const { keys, id } = await bankRun([lateBank().attempt], () => ({
    timeout: '200ms',
    ifUnknown: { lookUp: () => [] },
  }));
  expect((await unknownReview(id)).reasons[0].message).toContain('settlesWithin');
  expect(keys).toHaveLength(1);
});

test.each([
  ['no schema', undefined],
  ['a schema that needs no field', z.object({ refundId: z.string().optional() })],
])('with %s, a look-up that hands on a search with no match settles nothing', async (_, outputSchema) => {
  const ifUnknown = { lookUp: () => ({ object: 'list', data: [], has_more: false }), settlesWithin: 0 };
  const { keys, id } = await bankRun([neverArrives], () => ({ ifUnknown, outputSchema, attempts: 2 }));
  expect((await unknownReview(id)).reasons[0].message).toContain('an empty answer');
  expect(keys).toHaveLength(1);
});

test("with no schema, a look-up's message settles nothing", async () => {
  const ifUnknown = { lookUp: () => 'No refund matches this key.', settlesWithin: 0 };
  const { keys, id } = await bankRun([neverArrives], () => ({ ifUnknown, outputSchema: undefined, attempts: 2 }));
  expect((await unknownReview(id)).reasons[0].message).toContain('returned a message');
  expect(keys).toHaveLength(1);
});

test('a write that is still absent after settlesWithin is sent again', async () => {
  const { shop, id } = await bankRun([neverArrives, succeeds], (bank) => ({
    ifUnknown: { lookUp: findByKey(bank), settlesWithin: '100ms' },
  }));
  await stage.closed(id);
  expect(shop.log).toEqual(['refund 50000', 'email']);
});

test('a look-up that fails is not taken for one that found nothing', async () => {
  const ifUnknown = { lookUp: () => Promise.reject(lost()), settlesWithin: 0 };
  const { keys, id } = await bankRun([replyLost], () => ({ ifUnknown, attempts: 2 }));
  await unknownReview(id);
  expect(keys).toHaveLength(1);
});

test.each([
  ['a field', z.string(), 'refundId'],
  ['no field', z.string().optional(), 'has "error" and no field of its schema'],
])('an error in place of a receipt that needs %s leaves the outcome unknown', async (_, refundId, says) => {
  const { id } = await bankRun([() => ({ error: 'token expired' })], () => ({ outputSchema: z.object({ refundId }) }));
  expect((await unknownReview(id)).reasons[0].message).toContain(says);
});

function stalled() {
  const [reached, released] = [latch(), latch()];
  const attempt: Attempt = async ({ commit }) => {
    reached.open();
    await released.opened;
    return { ...commit(), from: 'the first attempt' };
  };
  return { attempt, reached: reached.opened, release: released.open };
}

test('an attempt stalls, its retry finishes, and the first then overwrites nothing', async () => {
  const first = stalled();
  const { shop, model, id } = await bankRun([first.attempt, succeeds], () => ({ ifUnknown: 'retry' }));
  await first.reached;
  // What Temporal does when heartbeats stop: the same activity again, while the first is still alive.
  const [{ id: actionId }] = (await stage.client.runs.get(id)).actions;
  await eventually(
    async () => (await act(stage.worker.runtime, actionId, { isRetry: true })) && shop.refunds.length > 0,
  );
  first.release();

  expect((await stage.closed(id)).actions[0]).toMatchObject({
    status: 'applied',
    attempts: 2,
    result: { refundId: 'rf-1' },
  });
  expect(shop.log).toEqual(['refund 50000', 'email']);
  expect(await stage.trace(id, 'late-outcome')).toMatchObject([
    { data: { attempt: 1, result: { from: 'the first attempt' } } },
  ]);
  expect(lastResult(model).type).toBe('json');
});

test('a late receipt settles an outcome that is still unknown, and closes its review', async () => {
  const first = stalled();
  const { shop, id } = await bankRun([first.attempt], () => ({ timeout: '200ms' }));
  const review = await unknownReview(id);
  first.release();
  await stage.closed(id);
  expect(shop.log).toEqual(['refund 50000', 'email']);
  await expect(stage.client.reviews.decide(review.id, { decision: 'not_applied' })).rejects.toMatchObject({
    code: 'superseded',
  });
});

test('a late receipt after "not_applied" opens a review', async () => {
  const first = stalled();
  const { shop, id } = await bankRun([first.attempt, succeeds], () => ({ timeout: '200ms' }));
  await stage.decide(id, 'not_applied');
  first.release();
  expect(await stage.review(id)).toMatchObject({
    kind: 'audit',
    lateResult: { from: 'the first attempt' },
    reasons: [{ message: expect.stringContaining('twice') }],
  });
  expect(amounts(shop)).toEqual([50_000, 50_000]);
});

test('a second run on the subject cannot send a write in doubt again without a person', async () => {
  const subject = world().orderId;
  const { keys, id } = await bankRun([neverArrives, succeeds], undefined, { subject });
  await unknownReview(id);
  const second = await stage.run(undefined, { subject });
  expect(await stage.review(second.id)).toMatchObject({
    kind: 'approval',
    related: [{ runId: id, status: 'unknown' }],
  });
  expect(keys).toHaveLength(1);
});

describe('at a target that saves the first answer for each key', () => {
  const withStatus = (response: Response) => new Error('The bank failed.', { cause: response });

  /** A stand-in for Stripe on loopback. Its first keys get these statuses, and a 504 is its gateway's, so is not saved. */
  async function savingBank(failures: number[], options = (_paid: string[]) => ({}), errorOf = withStatus) {
    const [saved, paid] = [new Map<string, number>(), [] as string[]];
    const server = createServer((request, response) => {
      const key = request.headers['idempotency-key'];
      const status = saved.get(key) ?? failures.shift() ?? 200;
      if (status === 200 && !saved.has(key)) paid.push(key);
      if (status !== 504) saved.set(key, status);
      response.writeHead(status).end('{}');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const post = (key: string) =>
      fetch(`http://127.0.0.1:${server.address().port}`, { method: 'POST', headers: { 'idempotency-key': key } });
    const attempt: Attempt = async ({ key }) => {
      const response = await post(key);
      return response.ok ? response.json() : Promise.reject(errorOf(response));
    };
    return { paid, post, ...(await bankRun([attempt], () => options(paid))) };
  }

  test('"not_applied" after a 500 pays once under a new key, and an audit names both keys', async () => {
    const { paid, post, keys, id } = await savingBank([500], () => ({ ifUnknown: 'retry', attempts: 2 }));
    expect((await unknownReview(id)).reasons[0].message).toContain('new key');
    await stage.decide(id, 'not_applied');
    const [write] = (await stage.closed(id)).actions;
    await post(write.id);
    expect(keys).toEqual([write.id, write.id, ...paid]);
    expect(z.uuidv4().array().length(1).parse(paid)).not.toContain(write.id);
    expect(write).toMatchObject({ status: 'applied', idempotencyKeys: [write.id, ...paid] });
    expect(await stage.openReviews(id)).toMatchObject([{ kind: 'audit', idempotencyKeys: [write.id, ...paid] }]);
  });

  test('a request that a gateway gave up on keeps its key, so its late arrival pays nothing more', async () => {
    const { paid, post, keys, id } = await savingBank([504]);
    await stage.decide(id, 'not_applied');
    await stage.closed(id);
    await post(keys[0]);
    expect([paid, await stage.openReviews(id)]).toEqual([[keys[0]], []]);
  });

  test('an error with no status gets a new key once the old one has failed again', async () => {
    const lookUp = (paid) => ({ ifUnknown: { lookUp: () => paid.length > 0, settlesWithin: 0 } });
    const { paid, keys, id } = await savingBank([500], lookUp, () => new Error('The bank failed.'));
    const [write] = (await stage.closed(id)).actions;
    expect([keys, paid.length]).toEqual([[write.id, write.id, ...paid], 1]);
  });

  test('a failed request that the target completes later is found under its old key', async () => {
    const { paid, keys, id } = await savingBank([500, 500], (payments) => ({
      ifUnknown: { lookUp: (_, { idempotencyKey }) => payments.includes(idempotencyKey) },
    }));
    await unknownReview(id);
    paid.push(keys[0]);
    await stage.decide(id, 'not_applied');
    expect(statuses(await stage.closed(id))[0]).toBe('applied');
    expect([paid, new Set(keys).size, keys.length]).toEqual([[keys[0]], 2, 2]);
  });

  test.each([
    ['likely', { statusCode: 500, message: 'The connection to the card network failed' }],
    ['likely', { response: { status: 500 } }],
    ['perhaps', { statusCode: 400 }],
    ['perhaps', null],
    ['no', { statusCode: 409 }],
    ['no', { status: 503 }],
    ['no', { $metadata: { httpStatusCode: 503 } }],
    ['no', new Error('The shop answered 504.')],
    ['no', new Error('4 DEADLINE_EXCEEDED')],
    ['perhaps', new Error('The shop answered 500.')],
    ['no', new BelayError('call_timeout', 'It took longer than 30s.')],
    ['no', new TypeError('fetch failed')],
    ['no', new Error('Refund of 500 failed', { cause: { code: 'ECONNRESET' } })],
    ['no', new DOMException('The operation was aborted due to timeout', 'TimeoutError')],
  ])('a failure is known to be saved at the target, or not: %s (%#)', (saved, thrown) => {
    expect(isSaved(thrown)).toBe(saved);
  });
});

describe('a failure that is returned, with no outputSchema', () => {
  const expired = { error: 'invalid_token', message: 'The access token has expired.' };
  const asked = { name: 'retryFailedPayment', input: { amount: 20, reason: 'declined', about: 'It failed twice' } };

  test.each([
    [expired],
    [{ data: null, error: { code: '23505' } }],
    [{ errors: [{ message: 'Not allowed' }] }],
    [{ ok: false }],
    [{ success: false }],
    [{ status: 'error' }],
    [{ id: 're_1', status: 'failed' }],
    [{ status: 'DECLINED' }],
    ['{"state": "rejected"}'],
    [{ statusCode: 503, body: '' }],
    [new Response('', { status: 500 })],
    [new Error('No funds')],
    ['Error: order not found'],
    ['<!DOCTYPE html><title>Bad Gateway</title>'],
    [JSON.stringify(expired)],
  ])('%o is a sign of it', (returned) => expect(signOfFailure(returned, asked)).toBeDefined());

  test.each([
    [undefined],
    [{ id: 1, error: null, errors: [], ok: true, status: 201 }],
    [{ id: 'job-1', status: 'queued', last: { status: 'failed', error: 'Out of memory' } }],
    [{ status: 'cancelled' }],
    [{ error: 0, errors: {} }],
    ['Error report 7 was filed.'],
    ['{not JSON'],
  ])('%o is none', (returned) => expect(signOfFailure(returned, asked)).toBeUndefined());

  test.each([
    ['failed', 'setJob', { id: 'job-1', status: 'failed' }],
    ['declined', 'answerInvite', { choice: 'decline' }],
    ['declined', 'answerInvite', { declined: true }],
    ['rejected', 'rejectClaim', { id: 7 }],
    ['denied', 'undoApproval', { input: { id: 7 }, before: { status: 'denied' } }],
  ])('the status "%s" is none where %s has asked for it', (status, name, input) =>
    expect(signOfFailure({ status }, { name, input })).toBeUndefined(),
  );

  test('is no receipt: a person is asked, and the refund is made once it is known not to have been', async () => {
    const { shop, id } = await bankRun([() => expired, succeeds]);
    await unknownReview(id);
    expect(shop.log).toEqual([]);
    await stage.decide(id, 'not_applied');
    expect(shop.log).toEqual(['refund 50000', 'email']);
  });
});
