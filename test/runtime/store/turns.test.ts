import { expect, test } from 'vitest';
import { Turns } from '../../../runtime/store/database/turns.ts';

const late = () => new Error('Late');

test("a party's statement waits for one of a crowd's, however many those are, and no more run at once than there is room for", async () => {
  const turns = new Turns(2, 60_000);
  const order = [];
  let [running, most] = [0, 0];
  const ask = (party) =>
    turns.take(
      party,
      async () => {
        order.push(party);
        most = Math.max(most, ++running);
        await new Promise(setImmediate);
        running--;
      },
      late,
    );
  await Promise.all([...Array.from({ length: 100 }, () => ask('crowd')), ask('quiet')]);
  expect([order.indexOf('quiet'), order.length, most, turns.waiting]).toEqual([3, 101, 2, 0]);
});

test('neither work that fails nor a waiter that gives up keeps a connection', async () => {
  const turns = new Turns(1, 1);
  let fail;
  const holder = turns.take('one', () => new Promise((_, reject) => (fail = reject)), late);
  await expect(turns.take('other', async () => 'ran', late)).rejects.toThrow('Late');
  fail(new Error('Broken'));
  await expect(holder).rejects.toThrow('Broken');
  expect(await turns.take('other', async () => 'ran', late)).toBe('ran');
});
