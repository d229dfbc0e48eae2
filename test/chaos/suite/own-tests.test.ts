// A test file as a user writes one. docs/guides/testing.md links to it.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { action, agent, defineConfig, flow } from 'belay-agents';
import { type LocalBelay, scriptedModel, startLocal } from 'belay-agents/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { newSecret } from '../../runtime/webhooks/receiver.ts';

const closed = new Map<string, string>();
const closeCase = action({
  name: 'closeCase',
  description: 'Close a case',
  inputSchema: z.object({ id: z.string() }),
  execute: ({ id }, { idempotencyKey }) => void closed.set(idempotencyKey, id),
  ifUnknown: 'retry',
  undo: { within: '48h', execute: ({ input }) => closed.forEach((id, key) => id === input.id && closed.delete(key)) },
});
const model = scriptedModel(({ prompt }, turn) =>
  turn === 0 ? { call: 'closeCase', input: { id: prompt[1].content[0].text } } : 'Closed.',
);
const clerk = agent({ name: 'clerk', model, instructions: 'Close the case.', tools: [closeCase] });
const told: unknown[] = [];
const pager = createServer(
  (request, response) => void json(request).then((event) => response.end(`${told.push(event)}`)),
);
await once(pager.listen(0, '127.0.0.1').unref(), 'listening');

const followUp = flow({
  name: 'followUp',
  steps: { pass: (value) => value, rated: (rating) => rating },
  start: 'pass',
  routes: { pass: ({ output, to }) => to.sleep('3d', to.wait({ event: output, timeout: '7d', then: 'rated' })) },
});

const config = defineConfig({
  flows: [flow({ name: 'desk', steps: { clerk }, start: 'clerk' }), followUp],
  schedules: [{ flow: followUp, every: '1s', input: 'never' }],
  webhooks: [{ name: 'pager', url: `http://127.0.0.1:${pager.address().port}`, secret: newSecret() }],
  policy: {
    agents: { clerk: { allow: ['closeCase'] } },
    rules: [{ id: 'vip', on: 'closeCase', when: 'input.id == "VIP"', review: { by: 'support', within: '48h' } }],
  },
});
const timesClosed = (id: string) => [...closed.values()].filter((other) => other === id).length;

let belay: LocalBelay;
afterAll(() => belay.stop());

beforeAll(async () => {
  belay = await startLocal({ config });
});

test('a case can be reopened for 48 hours', async () => {
  const early = await belay.play({ flow: 'desk', input: 'C-1' });
  const late = await belay.play({ flow: 'desk', input: 'C-2' });

  await belay.passTime('47h');
  await belay.client.runs.undo(early.run.id);
  await expect.poll(() => timesClosed('C-1'), { timeout: 60_000 }).toBe(0);

  await belay.passTime('1h');
  await expect(belay.client.runs.undo(late.run.id)).rejects.toMatchObject({ code: 'undo_window_closed' });
  expect(timesClosed('C-2')).toBe(1);
});

test('a lost answer closes the case once', async () => {
  const { run, fired } = await belay.play({
    flow: 'desk',
    input: 'C-3',
    faults: [{ id: 'lost', schedule: 'once', inject: { type: 'action_fault', fault: 'reply_lost' } }],
  });
  expect(fired).toEqual(['lost']);
  expect(run.actions).toMatchObject([{ status: 'applied', attempts: 2 }]);
  expect(timesClosed('C-3')).toBe(1);
});

test('a review that nobody answers ends after its 48 hours, also in a run with faults', async () => {
  const { run } = await belay.play({ flow: 'desk', input: 'VIP', faults: [] });
  await belay.passTime('47h');
  expect(await belay.client.runs.get(run.id)).toMatchObject({ status: 'waiting' });
  await belay.passTime('1h');
  const ended = await belay.client.runs.wait(run.id, { until: ({ closedAt }) => closedAt !== undefined });
  expect(ended).toMatchObject({ status: 'completed', actions: [{ status: 'expired' }] });
  expect(timesClosed('VIP')).toBe(0);
});

test('a scripted event ends a wait, and no schedule fires', async () => {
  const { run } = await belay.play({ flow: 'followUp', input: 'rated', events: [{ name: 'rated', payload: 5 }] });
  expect([run.output, (await belay.client.runs.list({ flow: 'followUp' })).items]).toEqual([5, []]);
});

test("a fault that would kill the test's process is refused", async () => {
  const faults = [{ inject: { type: 'worker_fault', fault: 'sigkill' } }];
  await expect(belay.play({ flow: 'desk', input: 'C-4', faults })).rejects.toThrow("kill the test's own process");
});

test('webhooks are sent only when that is asked for', async () => {
  await belay.play({ flow: 'desk', input: 'VIP' });
  await belay.stop();
  belay = await startLocal({ config, webhooks: true });
  const { run } = await belay.play({ flow: 'desk', input: 'VIP' });
  await expect.poll(() => told, { timeout: 60_000 }).toMatchObject([{ data: { review: { runId: run.id } } }]);
});
