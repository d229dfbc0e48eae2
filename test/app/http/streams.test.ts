import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { append } from '../../../runtime/store/runs/journal.ts';
import { createClient } from '../../../src/api/client.ts';
import { limits } from '../../../src/limits.ts';
import { entry } from '../../../src/record/entries.ts';
import { desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const large = { call: 'refund', input: { orderId: 'A1', amount: 6000 } };
const connect = (url: string) =>
  fetch(`${url}/v1/reviews/events`, { headers: { authorization: `Bearer ${stage.token}` } });

beforeAll(() =>
  stage.deploy(desk({ script: obedient, tools: [refund(world())], policy: { rules: [largeRefund] } }).config),
);

function listen(url = stage.api.url) {
  const stop = new AbortController();
  const heard: string[] = [];
  const listening = (async () => {
    const events = createClient({ url, token: stage.token }).reviews.watch({ signal: stop.signal });
    for await (const { type, runId } of events) heard.push(`${type} ${runId}`);
  })();
  onTestFinished(() => (stop.abort(), listening));
  return heard;
}

test('a client that connects again misses nothing and hears nothing twice, while another keeps listening', async () => {
  const steady = listen();
  const { id } = await stage.run(large);
  await eventually(() => steady.length > 0);

  const { streamMs } = limits;
  onTestFinished(() => void Object.assign(limits, { streamMs }));
  Object.assign(limits, { streamMs: 500 });
  const requests = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => requests.mockRestore());
  const connections = () => requests.mock.calls.filter(([url]) => url === `${stage.api.url}/v1/reviews/events`).length;
  const flaky = listen();
  await eventually(() => connections() >= 3);
  await stage.decide(id, 'reject');
  await eventually(() => flaky.includes(`review.closed ${id}`));
  expect(flaky).toEqual([`review.opened ${id}`, `review.closed ${id}`]);
});

test("an entry that commits behind a later one is not lost across a reconnection of a run's stream", async () => {
  const { id } = await stage.run(large);
  const note = (text: string) =>
    entry({ strand: 'other', visit: 1, turn: 0, call: 0 }, 'reviewer-note', { reviewId: id, by: 'clerk', text }, text);
  const { streamMs } = limits;
  onTestFinished(() => void Object.assign(limits, { streamMs }));
  Object.assign(limits, { streamMs: 500 });
  const requests = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => requests.mockRestore());
  const connections = () =>
    requests.mock.calls.filter(([url]) => url === `${stage.api.url}/v1/runs/${id}/events`).length;
  const heard: string[] = [];
  const listening = (async () => {
    for await (const event of stage.client.runs.watch(id)) if (event.type === 'entry') heard.push(event.entry.id);
  })();

  await stage.db.transaction(async (tx) => {
    await append(tx, id, note('slow'));
    await append(stage.db, id, note('quick'));
    await eventually(() => heard.includes(note('quick').id));
    const before = connections();
    await eventually(() => connections() > before);
  });
  await stage.decide(id, 'reject');
  await listening;
  expect(heard.toSorted()).toEqual((await stage.trace(id)).map((stored) => stored.id).sort());
});

test('many streams raise no warning, and a server that stops ends them cleanly', async () => {
  const warn = vi.spyOn(process, 'emitWarning');
  const api = await stage.startApi();
  const streams = await Promise.all(Array.from({ length: 12 }, () => connect(api.url)));
  await api.stop();
  // A connection that was cut, and not ended, would make text() throw.
  for (const stream of streams) expect(await stream.text()).toMatch(/^retry: /);
  expect(warn).not.toHaveBeenCalled();
});

test('a server that stops while a stream reads its run logs no failure', async () => {
  const { id } = await stage.run(large);
  const api = await stage.startApi();
  const logged = [];
  api.runtime.log = { ...api.runtime.log, warn: (...line) => logged.push(line), error: (...line) => logged.push(line) };
  const [reading, stopped, done] = [latch(), latch(), latch()];
  const rows = api.runtime.db.rows.bind(api.runtime.db);
  api.runtime.db.rows = async (sql, values) => {
    if (!JSON.stringify(sql).includes('belay.drafts') || JSON.stringify(sql).includes('concat_ws'))
      return rows(sql, values);
    reading.open();
    await stopped.opened;
    return rows(sql, values).finally(() => setImmediate(done.open));
  };
  const response = await fetch(`${api.url}/v1/runs/${id}/replies`, {
    headers: { authorization: `Bearer ${stage.token}` },
  });
  await reading.opened;
  await Promise.all([api.stop(), response.text()]);
  stopped.open();
  await done.opened;
  expect(logged).toEqual([]);
});

test('waitMs holds the answer until the run is at rest or the time is up, and has a limit', async () => {
  const goOn = latch();
  stage.atPoint = () => goOn.opened;
  const id = await stage.start(large);
  const get = (waitMs: number) => stage.http('GET', `/v1/runs/${id}?waitMs=${waitMs}`);
  const held = get(limits.runWaitMs);
  expect((await get(100)).body.status).toBe('running');
  goOn.open();
  expect((await held).body.status).toBe('waiting');
  expect((await get(limits.runWaitMs + 1)).status).toBe(422);
});

test.each([
  ['token', { token: 'belay_abc\ndef' }, {}],
  ['idempotencyKey', {}, { idempotencyKey: '注文-1' }],
])('a %s that no header can hold is wrong usage, and not an outage', async (name, options, request) => {
  const client = createClient({ url: stage.api.url, token: stage.token, ...options });
  await expect(client.runs.start({ flow: 'desk', input: large }, request)).rejects.toMatchObject({
    code: 'invalid_usage',
    message: expect.stringContaining(name),
  });
});

test('an Idempotency-Key that has expired is good for another day, also with no worker to sweep it', async () => {
  const { id } = await stage.review(await stage.start(large));
  await stage.stopWorker();
  const claim = async () =>
    (await stage.http('POST', `/v1/reviews/${id}/claim`, {}, { 'idempotency-key': 'k' })).headers.has(
      'idempotent-replayed',
    );
  await claim();
  await stage.db.rows('UPDATE belay.requests SET expires_at = belay.now()');
  expect([await claim(), await claim()]).toEqual([false, true]);
});
