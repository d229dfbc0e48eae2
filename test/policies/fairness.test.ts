import { describe, expect, test } from 'vitest';
import { Places, WAITING_ROOM } from '../../activities/places.ts';
import { readConcurrency, usualConcurrency } from '../../app/process/settings.ts';
import { nextWindow, Shares, URGENCY, WINDOW } from '../../policies/fairness.ts';
import { priorityOf } from '../../runtime/background/relay.ts';
import { Seal } from '../../runtime/store/database/seals.ts';

const party = (tenant, flow = 'desk', urgency = URGENCY.batch) => ({ tenant, flow, urgency });

/** A worker whose parties all have an endless backlog. */
function worker(size) {
  const shares = new Shares();
  const holders = [];
  function fill(...parties) {
    const waiters = parties.map((waiting) => ({ party: waiting }));
    for (let next; (next = shares.next(waiters, size - holders.length)); holders.push(next.party))
      shares.add(next.party, 1);
    return parties.map((filled) => shares.held(filled));
  }
  /** Ends every call a few times over, oldest first, and gives each place out again. */
  function settle(...parties) {
    fill(...parties);
    for (let ended = 0; ended < 5 * size; ended++) {
      shares.add(holders.shift(), -1);
      fill(...parties);
    }
    return fill(...parties);
  }
  return { fill, settle };
}

describe("a worker's places", () => {
  test('one flow holds over 1,000 by default, and leaves room for another tenant and for its own next flow', () => {
    const { fill } = worker(usualConcurrency(2 ** 30));
    expect(fill(party('a'))).toEqual([1067]);
    expect(fill(party('a', 'other'))).toEqual([89]);
    expect(fill(party('b'))).toEqual([40]);
  });

  test('a tenant that comes late ends up with as many as the first', () => {
    const { fill, settle } = worker(170);
    fill(party('a'));
    expect(settle(party('a'), party('b'))).toEqual([80, 80]);
  });

  test("a flood of conversations takes no more than batch work would, and starves nobody's", () => {
    const chats = party('a', 'chat', URGENCY.awaited);
    expect(worker(90).fill(chats)).toEqual([80]);
    expect(worker(170).settle(chats, party('b'))[1]).toBeGreaterThan(70);
  });

  test('the last place goes to a person before batch work that came earlier', () => {
    const waiters = [{ party: party('a') }, { party: party('b', 'chat', URGENCY.awaited) }];
    expect([new Shares().next(waiters, 1), new Shares().next(waiters, 0)]).toEqual([waiters[1], undefined]);
  });
});

describe('waiting for a place', () => {
  // A run's id is its tenant here.
  const partiesOf = async (ids) => new Map(ids.map((id) => [id, party(id, 'desk', URGENCY[id] ?? URGENCY.batch)]));

  test('a worker with room looks nothing up', () => {
    const places = new Places(9, () => expect.unreachable());
    expect(Array.from({ length: 10 }, () => places.takeAtOnce('a')).filter(Boolean)).toHaveLength(8);
  });

  test('parties take turns at a single place, and a cancelled run needs none', async () => {
    const places = new Places(1, partiesOf);
    const first = places.takeAtOnce('a');
    const order = [];
    const all = ['a', 'a', 'a', 'b', 'b'].map(async (id) => {
      const { release } = await places.take(id, []);
      order.push(id);
      release();
    });
    expect(await places.take('cancelled', [])).toHaveProperty('release');
    first.release();
    await Promise.all(all);
    expect(order.join('')).toBe('ababa');
  });

  test('one party fills half the waiting room, the rest come back one by one, and a stop sends all away', async () => {
    const places = new Places(9, partiesOf);
    while (places.takeAtOnce('a'));
    const stops = Array.from({ length: WAITING_ROOM / 2 + 3 }, () => new AbortController());
    const asked = stops.map(({ signal }) => places.take('a', [signal]));
    expect(await places.take('b', [])).toHaveProperty('release');
    for (const stop of stops) stop.abort();
    const returns = (await Promise.all(asked)).map(({ comeBackMs }) => comeBackMs);
    expect(returns.map((ms) => ms >= 1000)).toEqual([...Array(WAITING_ROOM / 2).fill(false), true, true, true]);
  });
});

test('the window grows only while workers keep up with a backlog, and falls back when they do not', () => {
  const moving = { admitted: 5, hasBacklog: true, isLate: false };
  const passes = [moving, { ...moving, admitted: 0 }, { ...moving, isLate: true }, { ...moving, hasBacklog: false }];
  expect(passes.map((pass) => nextWindow(100, pass))).toEqual([101, 100, 75, 75]);
  expect([nextWindow(WINDOW.least, passes[2]), nextWindow(WINDOW.most, moving)]).toEqual([WINDOW.least, WINDOW.most]);
});

test('Temporal gets a key that differs by tenant and database, and a higher priority only for a person with no crowd', () => {
  const of = (row, salt = 'salt') => priorityOf({ isCrowded: false, ...row }, new Seal(salt, undefined));
  const keys = [of(party('acme')), of(party('globex')), of(party('acme'), 'pepper')].map(
    ({ fairnessKey }) => fairnessKey,
  );
  expect(new Set(keys).size).toBe(3);
  expect(keys.join('')).toMatch(/^[\da-f]{48}$/);
  const chat = party('acme', 'chat', URGENCY.awaited);
  expect([of(party('acme')), of(chat), of({ ...chat, isCrowded: true })]).toMatchObject([
    { priorityKey: 3, fairnessWeight: 1 },
    { priorityKey: 2, fairnessWeight: 4 },
    { priorityKey: 3, fairnessWeight: 4 },
  ]);
});

test('concurrency is the option, or the variable, or what fits in memory, and a bad value names its source', () => {
  const env = { BELAY_CONCURRENCY: '7' };
  expect([readConcurrency(env, 3), readConcurrency(env), usualConcurrency(512 * 2 ** 20)]).toEqual([3, 7, 224]);
  expect(() => readConcurrency({ BELAY_CONCURRENCY: 'many' })).toThrow('BELAY_CONCURRENCY is "many".');
  expect(() => readConcurrency({}, 0)).toThrow('concurrency is 0.');
});
