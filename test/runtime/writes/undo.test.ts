import { expect, test } from 'vitest';
import { z } from 'zod';
import { transition } from '../../../runtime/writes/table.ts';
import { Refused } from '../../../src/index.ts';
import {
  changeAddress,
  desk,
  email,
  lastResult,
  obedient,
  refund,
  statuses,
  type World,
  world,
} from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const moveTo = (address: string) => ({ call: 'changeAddress', input: { address } });
const refundCall = { call: 'refund', input: { orderId: 'A1', amount: 5 } };

async function moved(undoOptions: (shop: World) => object = () => ({}), calls = [moveTo('2 New Road')]) {
  const shop = world();
  await stage.deploy(
    desk({ tools: [changeAddress(shop, {}, undoOptions(shop)), refund(shop)], script: obedient }).config,
  );
  const run = await stage.run({ calls }, { subject: shop.orderId });
  return { shop, run, id: run.actions[0].id };
}

test('an undo outlives the run and the worker, and is made once however often it is asked for', async () => {
  const keys: string[] = [];
  const { shop, id } = await moved((crm) => ({
    execute: ({ input, before, result }, { idempotencyKey }) =>
      keys.push(idempotencyKey) && crm.log.push(JSON.stringify([input, before, result])),
  }));
  await stage.stopWorker();
  const answers = await Promise.all([1, 2, 3].map(() => stage.http('POST', `/v1/actions/${id}/undo`)));
  await stage.startWorker();
  const { undoId } = await stage.actionBecomes(id, 'undone');
  answers.push(await stage.http('POST', `/v1/actions/${id}/undo`));

  expect(answers.map(({ status }) => status)).toEqual([202, 202, 202, 202]);
  expect(JSON.parse(shop.log[1])).toEqual([
    { address: '2 New Road' },
    { address: '1 Old Street' },
    { address: '2 New Road' },
  ]);
  expect(keys).toEqual([undoId]);
  expect(await stage.client.actions.get(undoId)).toMatchObject({ kind: 'undo', writeId: id, status: 'applied' });
});

test('a reply after 47 hours restores the subject, and one after 49 is told that the window has closed', async () => {
  const early = await moved();
  await stage.passTime('47h');
  await stage.client.subjects.undo(early.shop.orderId);
  expect((await stage.client.actions.wait(early.id)).status).toBe('undone');
  expect(early.shop.address).toBe('1 Old Street');

  const late = await moved();
  await stage.passTime('49h');
  for (const path of [`subjects/${late.shop.orderId}`, `runs/${late.run.id}`, `actions/${late.id}`]) {
    expect(await stage.http('POST', `/v1/${path}/undo`)).toMatchObject({
      status: 409,
      body: { code: 'undo_window_closed' },
    });
  }
  expect(late.shop.address).toBe('2 New Road');
});

test('an earlier undo on the subject does not pass for success when the latest window has closed', async () => {
  const { shop, id } = await moved();
  await stage.client.subjects.undo(shop.orderId);
  await stage.actionBecomes(id, 'undone');
  await stage.run(moveTo('3 Late Lane'), { subject: shop.orderId });
  await stage.passTime('49h');
  await expect(stage.client.subjects.undo(shop.orderId)).rejects.toMatchObject({ code: 'undo_window_closed' });
});

test('a run is undone from its last write to its first, and says what stands', async () => {
  const { shop, run, id } = await moved(undefined, [moveTo('B'), refundCall, moveTo('C'), moveTo('D')]);
  expect((await stage.client.actions.list({ run: run.id, undoable: true })).items).toHaveLength(3);
  const report = await stage.client.runs.undo(run.id);
  await stage.actionBecomes(id, 'undone');
  expect(shop.log.slice(4)).toEqual(['address C', 'address B', 'address 1 Old Street']);
  expect(report.skipped).toMatchObject([{ action: { name: 'refund' }, error: { code: 'not_undoable' } }]);
  expect((await stage.client.actions.list({ run: run.id, undoable: true })).items).toEqual([]);
});

test('an undo of a run lists the write that is still in review, and a wait lasts until the undo is made', async () => {
  const shop = world();
  const policy = { rules: [{ id: 'ask', on: 'refund', review: { by: 'finance' } }] };
  await stage.deploy(desk({ tools: [changeAddress(shop), refund(shop)], script: obedient, policy }).config);
  const run = await stage.run({ calls: [moveTo('B'), refundCall] });
  const { actions, skipped } = await stage.client.runs.undo(run.id);
  expect(skipped).toMatchObject([{ action: { name: 'refund', status: 'in_review' }, error: { code: 'not_undoable' } }]);
  expect((await stage.client.actions.wait(actions[0].id)).status).toBe('undone');
  expect(shop.address).toBe('1 Old Street');
  await stage.client.runs.cancel(run.id);
});

test('the address is changed by hand, so the undo stops and asks', async () => {
  const { shop, run, id } = await moved();
  shop.address = '9 By Hand';
  await stage.client.actions.undo(id);
  expect((await stage.client.actions.wait(id)).status).toBe('undo_failed');
  expect(await stage.review(run.id)).toMatchObject({
    kind: 'undo_failed',
    actionId: id,
    before: { address: '9 By Hand' },
    expected: { address: '2 New Road' },
  });

  shop.address = '10 By Hand Again';
  await stage.decide(run.id, 'retry');
  expect((await stage.review(run.id)).before).toEqual({ address: '10 By Hand Again' });
  expect(shop.log).toEqual(['address 2 New Road']);

  await stage.decide(run.id, 'retry');
  await stage.actionBecomes(id, 'undone');
  expect(shop.address).toBe('1 Old Street');
});

test('an undo that is refused opens a review, and "resolve" leaves the write standing', async () => {
  const { shop, run, id } = await moved(() => ({ execute: () => Promise.reject(new Refused('Already shipped')) }));
  await stage.client.actions.undo(id);
  expect(await stage.review(run.id)).toMatchObject({ kind: 'undo_failed', reasons: [{ message: 'Already shipped' }] });
  expect(statuses(await stage.decide(run.id, 'resolve'))).toEqual(['undo_failed']);
  expect(shop.address).toBe('2 New Road');
});

test('an undo whose reply is lost is not repeated blindly', async () => {
  const { shop, run, id } = await moved((crm) => ({
    execute: () => crm.log.push('undo') && Promise.reject(new Error('lost')),
  }));
  await stage.client.actions.undo(id);
  expect((await stage.review(run.id)).kind).toBe('unknown_outcome');
  expect(statuses(await stage.decide(run.id, 'applied'))).toEqual(['undone']);
  expect(shop.log).toEqual(['address 2 New Road', 'undo']);
});

test('onExpire runs once when the window closes, and never after an undo', async () => {
  const finalized: string[] = [];
  const onExpire = ({ input }) => void finalized.push(input.address);
  const { run } = await moved(() => ({ onExpire }), [moveTo('kept'), moveTo('taken back')]);
  await stage.client.actions.undo(run.actions[1].id);
  await stage.actionBecomes(run.actions[1].id, 'undone');
  expect(finalized).toEqual([]);
  await stage.passTime('49h');
  const finalizations = () =>
    stage.db.rows("SELECT status FROM belay.actions WHERE run_id = $1 AND kind = 'finalize'", [run.id]);
  await eventually(async () => (await finalizations())[0]?.status === 'applied');
  await stage.passTime('1h');
  expect([finalized, await finalizations()]).toEqual([['kept'], [{ status: 'applied' }]]);
});

async function heldEmail() {
  const shop = world();
  const { config, model } = desk({ tools: [email(shop, { holdFor: '10m' })], script: obedient });
  await stage.deploy(config);
  const run = await stage.run({ call: 'email', input: { text: 'Hello' } });
  expect(run).toMatchObject({ waitingFor: 'hold', actions: [{ status: 'held', holdUntil: expect.any(String) }] });
  expect(shop.emails).toEqual([]);
  return { shop, model, run };
}

test('a held email goes out when its hold ends, and cannot be taken back then', async () => {
  const { shop, run } = await heldEmail();
  await stage.passTime('11m');
  await stage.closed(run.id);
  expect(shop.emails).toEqual(['Hello']);
  await expect(stage.client.actions.undo(run.actions[0].id)).rejects.toMatchObject({ code: 'not_undoable' });
});

test('undoing a held email cancels it, and the agent is told', async () => {
  const { shop, model, run } = await heldEmail();
  await stage.client.actions.undo(run.actions[0].id);
  await stage.client.actions.undo(run.actions[0].id);
  await stage.passTime('11m');
  expect(statuses(await stage.closed(run.id))).toEqual(['cancelled']);
  expect([shop.emails, lastResult(model).type]).toEqual([[], 'error-text']);
});

test('an error as the receipt of an undo does not count as undone', async () => {
  const outputSchema = z.object({ address: z.string() });
  const { run, id } = await moved(() => ({ outputSchema, execute: () => ({ error: 'invalid_token' }) }));
  await stage.client.actions.undo(id);
  expect((await stage.review(run.id)).kind).toBe('unknown_outcome');
  expect((await stage.client.actions.get(id)).status).toBe('applied');
});

test('a write whose undo has failed again gives the latest reason', () => {
  const row = { status: 'undo_failed', error: { message: 'It has changed.' } };
  const error = { message: 'It has shipped.' };
  expect(transition(row, { is: 'undo-refused', error }, {})).toEqual({ change: { error }, effects: [] });
});
