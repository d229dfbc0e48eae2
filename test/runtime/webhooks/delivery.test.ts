import { expect, onTestFinished, test, vi } from 'vitest';
import { startProcess } from '../../../app/process/start.ts';
import { dispatchEvents, leaseDeliveries } from '../../../runtime/store/webhooks/deliveries.ts';
import { publish } from '../../../runtime/store/webhooks/events.ts';
import { slackMessage } from '../../../runtime/webhooks/slack.ts';
import { flow, Refused } from '../../../src/index.ts';
import { project } from '../../support/cli.ts';
import { desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { receiver } from './receiver.ts';

const stage = useStage();
const large = { call: 'refund', input: { orderId: 'A1', amount: 6000 } };
const FAILED = { events: ['run.failed'] };
const dispatched = () =>
  eventually(async () => (await stage.db.rows('SELECT FROM belay.events WHERE NOT dispatched')).length === 0);
const deliveriesTo = ({ webhook }) =>
  stage.db.rows('SELECT * FROM belay.deliveries WHERE webhook = $1', [webhook.name]);
const settledAs = (endpoint, expected: object) =>
  expect.poll(() => deliveriesTo(endpoint), { timeout: 90_000 }).toMatchObject([expected]);
/** An event with no run, which any type may be. */
const tell = (data: unknown = null) => publish(stage.db, 'run.failed', { data });

async function deploy(endpoints, { tools = [refund(world())], policy = {}, flows = [] } = {}) {
  await dispatched();
  const { config } = desk({ script: obedient, tools, policy: { rules: [largeRefund], ...policy } });
  await stage.deploy({
    ...config,
    flows: [...config.flows, ...flows],
    webhooks: endpoints.map(({ webhook }) => webhook),
  });
}

test('each role hears of its own reviews, with a link, until the deadline closes them', async () => {
  await stage.stopWorker();
  stage.env.BELAY_PUBLIC_URL = 'https://belay.example.com';
  await stage.startWorker();
  const events = ['review.opened', 'review.escalated', 'review.closed'];
  const [all, managers] = [await receiver(), await receiver({ events, roles: ['manager'] })];
  const support = await receiver({ roles: ['support'] });
  const slack = await receiver({ format: 'slack', secret: undefined });
  const review = { ...largeRefund.review, remindAfter: '1h', escalate: { to: 'manager', after: '2h' } };
  await deploy([all, managers, support, slack], { policy: { rules: [{ ...largeRefund, review }] } });

  const { id, runId, deadline, createdAt } = await stage.review(await stage.start(large));
  const [opened] = await all.payloads();
  expect(opened).toMatchObject({
    type: 'review.opened',
    timestamp: createdAt,
    data: {
      review: { id, runId, deadline, by: 'finance', title: 'Refund 6000 on A1', reasons: [{ code: 'large-refund' }] },
      url: `https://belay.example.com/reviews/${id}`,
    },
  });
  for (const [time, heard] of [
    ['61m', 2],
    ['1h', 3],
    ['2h', 3],
  ]) {
    await stage.passTime(time);
    await all.payloads(heard);
  }
  const types = async (endpoint, count: number) => (await endpoint.payloads(count)).map(({ type }) => type);
  expect(await types(managers, 2)).toEqual(['review.escalated', 'review.closed']);
  expect(await types(all, 3)).toEqual(['review.opened', 'review.reminder', 'review.escalated']);
  expect([await deliveriesTo(support), support.requests]).toEqual([[], []]);
  expect(JSON.parse((await eventually(() => slack.requests[0])).body).blocks[1].text.text).toBe('Refund 6000 on A1');
});

test("a payload hides what the review's role may not see, even if the starter has the webhook's name", async () => {
  const endpoint = await receiver();
  const iban = 'DE89370400440532013000';
  const tools = [
    refund(world(), {
      snapshot: () => ({ iban, bank: 'Northern' }),
      title: () => `Refund to ${iban} at Northern with sk-live-0123456789abcdef`,
    }),
  ];
  await deploy([endpoint], { tools, policy: { data: { refund: { snapshotFields: { finance: ['bank'] } } } } });
  await (await stage.clientFor(endpoint.webhook.name, '*')).runs.start({ flow: 'desk', input: large });
  const [{ data }] = await endpoint.payloads();
  expect(data.review.title).toBe('Refund to [hidden] at Northern with [redacted]');
  expect(endpoint.requests[0].body).not.toContain(iban);
});

test('a run that fails is told of, and one whose ending nobody wants writes no event', async () => {
  const endpoint = await receiver(FAILED);
  const steps = { fail: () => Promise.reject(new Refused('Out of stock')) };
  await deploy([endpoint], { flows: [flow({ name: 'broken', steps, start: 'fail' })] });
  const completed = await stage.run({ call: 'refund', input: { orderId: 'A1', amount: 1 } });
  await stage.run('Go', { flow: 'broken', id: 'a/b' });
  const run = { id: 'a/b', status: 'failed', error: { message: expect.stringContaining('Out of stock') } };
  expect(await endpoint.payloads()).toMatchObject([
    { type: 'run.failed', data: { run, url: 'https://belay.example.com/runs/a%2Fb' } },
  ]);
  expect(completed.status).toBe('completed');
  expect(await stage.db.rows('SELECT FROM belay.events WHERE run_id = $1', [completed.id])).toEqual([]);
});

test("a run's end counts its writes by outcome, and holds none of their input", async () => {
  const endpoint = await receiver({ events: ['run.completed'] });
  await deploy([endpoint]);
  const calls = [1, 2, 'all'].map((amount) => ({ call: 'refund', input: { orderId: 'private-order', amount } }));
  await stage.run({ calls });
  const [{ data }] = await endpoint.payloads();
  expect(data.run.writes).toEqual({
    made: { refund: 2 },
    notMade: { refund: 1 },
    pending: {},
    inDoubt: {},
    undone: {},
  });
  expect(JSON.stringify(slackMessage({ type: 'run.completed', data }))).toMatch(
    /Made: refund \(2\).*Not made: refund"/,
  );
  expect(endpoint.requests[0].body).not.toContain('private-order');
});

test('drills and shadow runs notify nobody', async () => {
  const endpoint = await receiver({ events: ['review.reminder'] });
  await deploy([endpoint]);
  const ids: string[] = [];
  for (const mode of ['drill', 'shadow', 'live']) {
    const { id: reviewId, runId } = await stage.review(await stage.start(large));
    await stage.db.rows('UPDATE belay.runs SET mode = $2 WHERE id = $1', [runId, mode]);
    await publish(stage.db, 'review.reminder', { runId, reviewId });
    ids.push(runId);
  }
  await dispatched();
  await settledAs(endpoint, { status: 'delivered' });
  expect(await endpoint.payloads()).toMatchObject([{ data: { review: { runId: ids[2] } } }]);
});

test('Retry-After quietens the whole endpoint, and the retry has the same id', async () => {
  const busy = await receiver(FAILED, (count) => (count === 1 ? [429, { 'retry-after': '1800' }] : [200]));
  const other = await receiver(FAILED);
  await deploy([busy, other]);
  await tell(1);
  await settledAs(busy, { error: 'HTTP 429' });
  await tell(2);
  await other.payloads(2);
  await stage.passTime('20m');
  expect(await leaseDeliveries(stage.db, busy.webhook.name, 8)).toEqual([]);
  expect(busy.requests).toHaveLength(1);
  await stage.passTime('11m');
  const numbers = (await busy.payloads(3)).map(({ data }) => data.details);
  const ids = busy.requests.map(({ headers }) => headers['webhook-id']);
  expect([ids[numbers.lastIndexOf(1)], new Set(ids).size]).toEqual([ids[0], 2]);
});

test('two workers send each event once, while another endpoint hangs; and no URL or secret is kept', async () => {
  const [hanging, healthy] = [await receiver(FAILED, () => undefined), await receiver(FAILED)];
  const refusing = await receiver(FAILED, () => [404]);
  await deploy([hanging, healthy, refusing]);
  const logged: unknown[] = [];
  const log = new Proxy({}, { get: () => (fields, message) => logged.push([fields, message]) });
  const second = await startProcess({ deployment: stage.api.runtime, env: stage.env, log, worker: true });
  onTestFinished(() => second.stop());
  const warn = vi.spyOn(stage.worker.runtime.log, 'warn').mockImplementation(log.warn);
  onTestFinished(() => warn.mockRestore());
  await stage.db.transaction(async (tx) => {
    for (let number = 0; number < 40; number++) await publish(tx, 'run.failed', { data: number });
  });

  await healthy.payloads(40);
  // Each worker has at most one round of requests out, which it would take minutes to get through.
  expect(hanging.requests.length).toBeLessThan(40);
  await eventually(async () => (await deliveriesTo(refusing)).every(({ error }) => error));
  await second.stop();
  expect((await healthy.payloads()).map(({ data }) => data.details).sort((a, b) => a - b)).toEqual([
    ...Array(40).keys(),
  ]);
  const kept = JSON.stringify([
    logged,
    await stage.db.rows('TABLE belay.deliveries'),
    await stage.db.rows('TABLE belay.events'),
  ]);
  expect(JSON.stringify(logged)).toContain('HTTP 404');
  for (const { webhook } of [hanging, healthy, refusing]) {
    for (const secret of [webhook.url.slice(-36), webhook.secret.slice(6)]) expect(kept).not.toContain(secret);
  }
});

test('a delivery outlives a worker that stops during it, and one that dies during it', async () => {
  const endpoint = await receiver(FAILED, (count) => (count === 1 ? undefined : [200]));
  await deploy([endpoint]);
  await tell('stopped');
  await endpoint.payloads(1);
  await stage.stopWorker();
  await settledAs(endpoint, { status: 'pending' });
  // What a worker that is killed leaves behind: a lease that nobody settles.
  await tell('killed');
  await dispatchEvents(stage.db, stage.api.runtime.webhooks, 10);
  expect(await leaseDeliveries(stage.db, endpoint.webhook.name, 8)).toHaveLength(2);
  await stage.passTime('61s');
  await stage.startWorker();
  const told = (await endpoint.payloads(3)).map(({ data }) => data.details);
  expect(told.toSorted((a, b) => a.localeCompare(b))).toEqual(['killed', 'stopped', 'stopped']);
});

test('the commands send a test event, show what was given up, and send it again', async () => {
  const endpoint = await receiver({ ...FAILED, name: 'ops' }, () => [410]);
  const dir = await project({
    'belay.config.ts': `import { defineConfig, flow } from 'belay-agents';
      const flows = [flow({ name: 'none', steps: { none() {} }, start: 'none' })];
      export default defineConfig({ flows, webhooks: [${JSON.stringify(endpoint.webhook)}] });`,
  });
  onTestFinished(() => dir.remove());
  const belay = (...args: string[]) => dir.belay(['webhooks', ...args], stage.env);
  await deploy([endpoint]);
  await tell();
  await settledAs(endpoint, { status: 'failed' });
  const id = endpoint.requests[0].headers['webhook-id'];
  const [listed, refused, misspelt] = await Promise.all([
    belay('failures', 'ops'),
    belay('test', 'ops'),
    belay('test', 'opz'),
  ]);
  expect(listed.stdout).toMatch(new RegExp(`\n${id} +ops +run.failed .* 1 +given up +HTTP 410\n$`));
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('did not take the test event. HTTP 410.') });
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "ops"?') });

  endpoint.answer = () => [200];
  expect((await belay('test', 'ops')).code).toBe(0);
  expect((await belay('retry', 'ops')).stdout).toBe('Queued 1 delivery again.\n');
  const types = (await endpoint.payloads(4)).map(({ type }) => type);
  expect(types).toEqual(['run.failed', 'webhook.test', 'webhook.test', 'run.failed']);
  expect(endpoint.requests[3].headers['webhook-id']).toBe(id);
  await settledAs(endpoint, { status: 'delivered', error: null });
});

test('an event has a limit on its data, and is deleted with its deliveries after a week', async () => {
  const endpoint = await receiver(FAILED);
  await deploy([endpoint]);
  await expect(tell('x'.repeat(4096))).rejects.toMatchObject({ code: 'too_large' });
  await tell();
  await stage.passTime('6d');
  await settledAs(endpoint, { status: 'delivered' });
  await stage.passTime('25h');
  await eventually(async () => (await deliveriesTo(endpoint)).length === 0);
  expect(await stage.db.rows("SELECT FROM belay.events WHERE type = 'run.failed'")).toEqual([]);
});
