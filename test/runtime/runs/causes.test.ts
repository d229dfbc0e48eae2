import { expect, test } from 'vitest';
import { causesOf } from '../../../runtime/runs/causes.ts';

const now = new Date('2030-01-01T12:00:00Z');
const inSeconds = (seconds: number) => new Date(+now + seconds * 1000);
const strand = (fields = {}) => ({ name: 'main', state: 'parked', updatedAt: now, wakeAt: null, ...fields });
const causes = (facts: object, ...ledger: object[]) =>
  causesOf({ now, untoldSince: null, strands: [strand()], slots: [], reviews: [], holders: [], ...facts }, ledger);

test.each([
  ['has just been started', [{ state: 'ready', updatedAt: inSeconds(-2) }], []],
  ['has been ready for long', [{ state: 'ready', updatedAt: inSeconds(-11) }], ['no_worker']],
  ['has overslept', [{ waitingFor: 'sleep', wakeAt: inSeconds(-11) }], ['no_worker']],
  ['sleeps', [{ waitingFor: 'sleep', updatedAt: inSeconds(-900), wakeAt: inSeconds(60) }], ['sleep']],
  ['is in a slow call', [{ state: 'active', updatedAt: inSeconds(-60) }], []],
  ['has been silent', [{ state: 'active', updatedAt: inSeconds(-200) }], ['worker_silent']],
  ['has a branch at work', [{ state: 'active', updatedAt: inSeconds(-200) }, { state: 'active' }], []],
  ['has many items behind one breaker', [{}, { breaker: 'gpt' }, { breaker: 'gpt' }], ['breaker_open']],
])('a run that %s', (_, strands, codes) => {
  expect(causes({ strands: strands.map(strand) }).map(({ code }) => code)).toEqual(codes);
});

test('workers are not blamed while Temporal cannot be told', () => {
  const strands = [strand({ state: 'ready', updatedAt: inSeconds(-30) })];
  expect(causes({ strands, untoldSince: inSeconds(-30) })).toMatchObject([{ code: 'temporal_unreachable' }]);
});

test('a write behind another names it only to a reader who may see it', () => {
  const write = { kind: 'write', title: 'Refund 5', status: 'approved', waitsFor: 'first', blockedUntil: null };
  const holders = [{ id: 'first', runId: 'other', status: 'unknown' }];
  expect(causes({ holders }, write)).toMatchObject([
    { code: 'resource_taken', message: expect.stringContaining('in doubt'), actionId: 'first', runId: 'other' },
  ]);
  const [hidden] = causes({}, write);
  expect([hidden.code, JSON.stringify(hidden).match(/"first"|"other"|That one/)]).toEqual(['resource_taken', null]);
});

test('a write that waits for a time says whether that is a hold or a back-off', () => {
  const write = { title: 'Refund 5', dueAt: inSeconds(9) };
  expect(
    causes({}, { ...write, status: 'held' }, { ...write, status: 'unknown', error: { message: 'Lost.' } }),
  ).toMatchObject([
    { code: 'hold', until: write.dueAt.toISOString() },
    { code: 'write_backoff', message: '"Refund 5" may or may not have landed. Lost.' },
  ]);
});
