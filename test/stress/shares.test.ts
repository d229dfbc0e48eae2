// What slow transactions and slow readers may hold of a process.
import { once } from 'node:events';
import { get } from 'node:http';
import { expect, test } from 'vitest';
import { flow } from '../../src/define/flow.ts';
import { limits } from '../../src/limits.ts';
import { desk, obedient, refund, world } from '../support/desk.ts';
import { eventually, latch } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();

test('slow transactional actions wait their turn, and leave the pool to other runs', async () => {
  await stage.db.rows('CREATE TABLE entries (account text)');
  const ended = latch();
  let begun = 0;
  const posting = (name: string) =>
    refund(world(), {
      name,
      transactional: true,
      timeout: '2m',
      async execute({ orderId }, { tx }) {
        if (name === 'slow') begun++;
        if (name === 'slow') await ended.opened;
        await tx.query('INSERT INTO entries VALUES ($1)', [orderId]);
      },
    });
  await stage.deploy(desk({ tools: [posting('slow'), posting('quick')], script: obedient }).config);
  const post = (call: string, orderId: string) => stage.start({ call, input: { orderId, amount: 1 } });
  const ids = await Promise.all(Array.from({ length: 25 }, (_, index) => post('slow', `S${index}`)));
  await eventually(
    async () => begun >= limits.connectionsPerAction && (await stage.db.rows('TABLE belay.actions')).length === 25,
  );

  expect((await stage.closed(await post('quick', 'Q'))).status).toBe('completed');
  const cancelled = await post('slow', 'C');
  await eventually(async () => (await stage.client.runs.get(cancelled)).actions.length > 0);
  await stage.client.runs.cancel(cancelled);
  expect((await stage.closed(cancelled)).status).toBe('cancelled');
  expect(begun).toBe(limits.connectionsPerAction);

  ended.open();
  for (const id of ids) expect((await stage.closed(id)).actions).toMatchObject([{ status: 'applied', attempts: 1 }]);
  expect(await stage.db.rows('TABLE entries')).toHaveLength(26);
});

test('readers of a long journal who never read are limited in number and cut off, and one who reads gets all', async () => {
  // Large enough to fill the sockets' own buffers.
  const steps = { grow: (_, { runInput }) => `${runInput}`.repeat(200_000) };
  let visits = 0;
  const routes = { grow: ({ to }) => (++visits < 20 ? to.grow('On') : to.done('Done')) };
  await stage.deploy({ flows: [flow({ name: 'long', steps, start: 'grow', routes })] });
  const { id, status } = await stage.run('abc');
  expect(status).toBe('completed');
  const usual = { ...limits };
  Object.assign(limits, { streamsPerBackend: 10, streamStallMs: 1000 });
  const open = async () => {
    const headers = { authorization: `Bearer ${stage.token}` };
    const request = get(`${stage.api.url}/v1/runs/${id}/events`, { headers, agent: false });
    const [response] = await once(request, 'response');
    return response.on('error', () => {});
  };
  try {
    const stalled = await Promise.all(Array.from({ length: 11 }, open));
    expect(stalled.map(({ statusCode }) => statusCode).sort((a, b) => a - b)).toEqual([...Array(10).fill(200), 503]);
    Object.assign(limits, { streamStallMs: usual.streamStallMs });

    const seen = [];
    for await (const event of (await stage.clientFor('reader', '*')).runs.watch(id)) {
      if (event.type === 'run') break;
      seen.push(event.entry.seq);
    }
    expect(seen).toEqual((await stage.trace(id)).map(({ seq }) => seq));

    // A place is free again only when its connection has been closed, and there is room for one stream only once all are.
    Object.assign(limits, { streamsPerBackend: 1 });
    const last = await eventually(() => open().then((response) => response.statusCode === 200 && response));
    last.destroy();
    const cut = stalled.filter(({ statusCode }) => statusCode === 200);
    await Promise.all(cut.map((response) => new Promise((resolve) => response.on('close', resolve).resume())));
    expect(cut.filter(({ complete }) => complete)).toEqual([]);
  } finally {
    Object.assign(limits, usual);
  }
});
