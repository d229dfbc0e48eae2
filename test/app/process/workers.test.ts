import { expect, onTestFinished, test } from 'vitest';
import { readTimings } from '../../../app/process/settings.ts';
import { amounts, changeAddress, desk, getOrder, pay, refund, world } from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });

/** In the place of the stage's own, until the test ends. */
async function worker(options = {}) {
  await stage.stopWorker();
  const started = await stage.anotherWorker(options);
  onTestFinished(() => started.stop());
  return started;
}

test('a worker for agents never writes or undoes, and a worker for writes asks no model', async () => {
  const [seenByAgents, seenByWrites] = [world(), world()];
  const script = [{ call: 'changeAddress', input: { address: '2 New Street' } }, 'Done.'];
  const [agents, writes] = [seenByAgents, seenByWrites].map((shop) => desk({ tools: [changeAddress(shop)], script }));
  await stage.deploy(agents.config);
  await worker({ only: 'agents' });
  const id = await stage.start();
  await eventually(async () => (await stage.client.runs.get(id)).actions[0]?.status === 'approved');

  await stage.deploy(writes.config);
  await worker({ only: 'writes' });
  const [{ id: actionId }] = (await stage.closed(id)).actions;
  await stage.client.actions.undo(actionId);
  await stage.actionBecomes(actionId, 'undone');
  expect([seenByAgents.log, seenByWrites.log]).toEqual([[], ['address 2 New Street', 'address 1 Old Street']]);
  expect([agents.model.requests.length, writes.model.requests.length]).toEqual([2, 0]);
});

test('a long run on the write queue continues as new, keeps its heartbeat time-out, and makes each write once', async () => {
  const shop = world();
  const script = (_, turn: number) => (turn < 90 ? refundOf(turn + 1) : 'Done.');
  await stage.deploy(desk({ tools: [refund(shop)], script, limits: { turns: 91, tokens: 10_000_000 } }).config);
  const env = { BELAY_HEARTBEAT_TIMEOUT: '1m' };
  await Promise.all([worker({ only: 'agents', env }), worker({ only: 'writes', env })]);
  // Any process may relay the start, and the stage's API has the usual time-out.
  await stage.api.stop();
  stage.api = await stage.startApi(env);
  stage.client = await stage.clientFor('patient', '*');

  const run = await stage.run();
  expect(run.status).toBe('completed');
  expect(amounts(shop)).toEqual(Array.from({ length: 90 }, (_, index) => index + 1));
  const { events } = await stage.workflow(run.id).fetchHistory();
  expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(new Set(scheduled.map(({ heartbeatTimeout }) => Number(heartbeatTimeout.seconds)))).toEqual(new Set([60]));
});

test('a stop waits for a write in flight, past the grace time, and the next worker goes on', async () => {
  const shop = world();
  const [sent, answered] = [latch(), latch()];
  const execute = async (input, { idempotencyKey }) => {
    sent.open();
    await answered.opened;
    return pay(shop, input, idempotencyKey);
  };
  const { config, model } = desk({ tools: [refund(shop, { execute })], script: [refundOf(10), 'Done.'] });
  await stage.deploy(config);
  const first = await worker({ env: { BELAY_SHUTDOWN_GRACE: '0s' } });
  const id = await stage.start();
  await sent.opened;
  const stopped = first.stop().then(() => amounts(shop));
  setTimeout(answered.open, 500);
  expect(await stopped).toEqual([10]);

  await worker();
  expect((await stage.closed(id)).actions.map(({ status }) => status)).toEqual(['applied']);
  expect([amounts(shop), model.requests.length]).toEqual([[10], 2]);
});

test('a stop lets a model call end, and the next worker does not pay for it again', async () => {
  const [asked, answered] = [latch(), latch()];
  const script = async (_, turn: number) => {
    if (turn > 0) return 'Done.';
    asked.open();
    await answered.opened;
    return { call: 'getOrder', input: { orderId: 'A1' } };
  };
  const { config, model } = desk({ tools: [getOrder(world())], script });
  await stage.deploy(config);
  const first = await worker({ env: { BELAY_SHUTDOWN_GRACE: '1m' } });
  const id = await stage.start();
  await asked.opened;
  const stopped = first.stop();
  setTimeout(answered.open, 500);
  await stopped;

  await worker();
  expect([(await stage.closed(id)).output, model.requests.length]).toEqual(['Done.', 2]);
});

test.each([
  ['BELAY_SHUTDOWN_GRACE', '20', 'a number and a unit'],
  ['BELAY_SHUTDOWN_GRACE', '2h', 'of at most 1h'],
  ['BELAY_HEARTBEAT_TIMEOUT', '1s', 'from 2s to 1h'],
  ['BELAY_BLOCK_LIMIT', '1s', 'from 2s to 1h'],
])('%s=%s is refused', (name, value, fix) => {
  const refusal = { message: `${name} is "${value}".`, fix: expect.stringContaining(fix) };
  expect(() => readTimings({ [name]: value })).toThrow(expect.objectContaining(refusal));
});
