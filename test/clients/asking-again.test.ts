// A model that can learn how a call has ended only by making it again, and that shows Belay only a part of what it knows.
import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { toldOf } from '../../src/api/client.ts';
import { grounded, Refused, readFirst } from '../../src/index.ts';
import { amounts } from '../support/desk.ts';
import { openShop, user } from '../support/outside.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const open = (options = {}) => openShop(stage, options);

describe('asking again', () => {
  test('after a repeat has expired in review is still a repeat', async () => {
    const { shop, pay } = await open({ policy: { escalations: { by: 'finance', within: '1h' } } });
    await pay(1200);
    await stage.passTime('1h');
    const repeat = await pay(1200);
    await stage.passTime('2h');
    await stage.closed(repeat.runId);
    expect((await pay(1200)).status).toBe('denied');
    await stage.passTime('1h');
    expect((await pay(1200)).status).toBe('in_review');
    expect(amounts(shop)).toEqual([1200]);
  });

  test('does not bring back a held write that a person has stopped', async () => {
    const { shop, pay } = await open({ refunds: { holdFor: '10m' } });
    const held = await pay(1200);
    await stage.client.actions.undo(held.id);
    await stage.closed(held.runId);
    expect(toldOf(await pay(1200))).toMatchObject({ isError: true, text: expect.stringContaining('was cancelled') });
    expect((await pay(1200)).status).toBe('in_review');
    expect(shop.log).toEqual([]);
  });

  test('tells of a held write that has been sent, although the user has asked about it', async () => {
    const { shop, pay } = await open({ refunds: { holdFor: '10m' } });
    const held = await pay(1200, { messages: [user('Refund 1200')] });
    await stage.passTime('1h');
    await stage.closed(held.runId);
    expect((await pay(1200, { messages: [user('Refund 1200'), user('Is it done?')] })).status).toBe('duplicate');
    expect(amounts(shop)).toEqual([1200]);
  });

  test('tells once that the target has refused an approved write', async () => {
    const { pay, decide } = await open({ refunds: { execute: () => Promise.reject(new Refused('Card closed')) } });
    await decide(await pay(6000), { decision: 'approve' });
    expect(toldOf(await pay(6000))).toMatchObject({ isError: true, text: expect.stringContaining('Card closed') });
    expect((await pay(6000)).status).toBe('in_review');
  });

  test('tells of each of two writes that waited side by side', async () => {
    const { shop, pay, decide } = await open();
    for (const write of [await pay(6000), await pay(7000)]) await decide(write, { decision: 'approve' });
    expect([(await pay(6000)).status, (await pay(7000)).status]).toEqual(['duplicate', 'duplicate']);
    await stage.passTime('1h');
    expect((await pay(7000)).status).toBe('in_review');
    expect(amounts(shop)).toEqual([6000, 7000]);
  });

  test('is a new request if the model has had the outcome under its key, and the user has written', async () => {
    const { pay, decide } = await open();
    const [asked, key] = [{ conversation: 'one', messages: [user('Refund 6000')] }, { idempotencyKey: randomUUID() }];
    await decide(await pay(6000, asked, key), { decision: 'reject', reason: 'No proof' });
    expect((await pay(6000, asked, key)).status).toBe('rejected');
    const messages = [...asked.messages, user('Here is the proof')];
    expect((await pay(6000, { ...asked, messages })).status).toBe('in_review');
  });

  test('is told that the first write stands, if a second is held or denied', async () => {
    let isEarly = true;
    const { pay } = await open({ refunds: { guards: { early: () => isEarly || 'Nothing is left' } } });
    await pay(1200);
    await stage.passTime('1h');
    const second = await pay(1200);
    expect(toldOf(second).text).toMatch(/that write stands.*waits for a person/);
    await stage.client.runs.cancel(second.runId);
    await pay(1200);
    isEarly = false;
    expect(toldOf(await pay(1200)).text).toMatch(/that write stands.*Nothing is left/);
  });

  test('gives no receipt to an agent or a role that the rules refuse', async () => {
    const { shop, pay } = await open({
      policy: { agents: { support: { allow: ['refund'] }, kiosk: { allow: ['refund'] } } },
      rules: [
        { id: 'staff-only', on: 'refund', when: "agent == 'kiosk' || 'guest' in actor.roles", deny: 'Staff only' },
      ],
    });
    const id = randomUUID();
    await pay(1200, { actor: { id } });
    for (const asker of [{ agent: 'kiosk', actor: { id } }, { actor: { id, roles: ['guest'] } }]) {
      const { status, result } = await pay(1200, asker);
      expect({ status, result }).toEqual({ status: 'denied' });
    }
    expect((await pay(1200, { actor: { id, roles: ['clerk'] } })).status).toBe('in_review');
    expect(amounts(shop)).toEqual([1200]);
  });

  test('is not advised where it would be a second write', async () => {
    const { pay } = await open({ refunds: { repeatable: true, holdFor: '10m' } });
    for (const write of [await pay(5, { conversation: 'one' }), await pay(6000)])
      expect(toldOf(write).text).toContain('Do not make the call again');
    expect(toldOf(await pay(7000, { conversation: 'one' })).text).toContain('That is safe');
  });

  test('for a reviewed read gets no old result once that has been handed over, nor one for other roles', async () => {
    const { read } = await open({ rules: [{ id: 'looks', on: 'getOrder', when: 'true', review: { by: 'finance' } }] });
    const [actor, key] = [{ id: randomUUID(), roles: ['staff'] }, { idempotencyKey: randomUUID() }];
    await stage.decide((await read({ actor }, key)).runId, 'approve');
    expect((await read({ actor: { id: actor.id } })).status).toBe('in_review');
    expect((await read({ actor }, key)).status).toBe('done');
    expect((await read({ actor })).status).toBe('in_review');
  });

  test('for a reviewed read makes it evidence in the conversation that gets it', async () => {
    const { pay, read } = await open({
      rules: [{ id: 'looks', on: 'getOrder', when: 'true', review: { by: 'finance' } }],
      refunds: { guards: { read: readFirst({ tool: 'getOrder' }) } },
    });
    await stage.decide((await read({ conversation: 'crashed' })).runId, 'approve');
    expect((await read({ conversation: 'new' })).status).toBe('done');
    expect((await pay(5, { conversation: 'new' })).status).toBe('applied');
  });
});

test("a guard on the user's words does not pass on reads alone", async () => {
  const guards = {
    stop: ({ evidence }) => !evidence.some((one) => one.kind === 'user' && /stop/i.test(one.value)) || 'No',
    flagged: ({ evidence }) => !evidence.some((one) => one.kind === 'tool' && one.value.isFraud) || 'No',
    real: grounded({ ids: ['orderId'] }),
  };
  const orders = (shop) => ({ execute: () => ({ orders: [{ orderId: shop.orderId }] }), inputSchema: z.object({}) });
  const { shop, pay, read } = await open({ refunds: { guards }, orders });
  await read({ conversation: 'one', input: {} });
  const { reasons } = await stage.client.reviews.get((await pay(1, { conversation: 'one' })).reviewId);
  expect(reasons.map(({ code }) => code)).toEqual(['stop']);
  await pay(2, { conversation: 'one', messages: [user('Go on')] });
  expect(amounts(shop)).toEqual([2]);
});

test('a write can pass on a file that its conversation has read, and no other can', async () => {
  const scan = { type: 'file', mediaType: 'application/pdf', data: Buffer.from('%PDF-1.4 scan').toString('base64') };
  const { shop, pay, read } = await open({
    orders: { execute: () => ({ scan }) },
    refunds: { inputSchema: z.object({ orderId: z.string(), amount: z.number(), scan: z.any() }) },
  });
  const { result } = await read({ conversation: 'one' });
  await pay(1, { conversation: 'two', input: result });
  await pay(2, { conversation: 'one', input: result });
  expect(amounts(shop)).toEqual([2]);
});
