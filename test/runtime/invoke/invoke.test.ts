import { expect, test } from 'vitest';
import { invoke } from '../../../runtime/invoke/invoke.ts';

async function callsOf(run: object, kind: string, rest = {}) {
  let calls = 0;
  const invoked = await invoke({ run }, { kind, label: 'It', timeoutMs: 60_000, code: () => ++calls, ...rest });
  return [calls, invoked.ok ? invoked.value : invoked.error.code];
}

test.each(['write', 'look-up', 'code'])(
  'a call of kind %s is made in a live run, and never in a shadow run',
  async (kind) => {
    expect(await callsOf({ shadowOf: null }, kind)).toEqual([1, 1]);
    expect(await callsOf({ shadowOf: 'live-run' }, kind)).toEqual([0, 'read_only']);
  },
);

test('a shadow run still reads', async () => {
  expect(await callsOf({ shadowOf: 'live-run' }, 'read')).toEqual([1, 1]);
});

test('a run with a recording makes no write, whether or not the recording holds it', async () => {
  const trial = { recorded: [{ kind: 'write', name: 'refund', input: {}, result: 'rf-1' }] };
  const recorded = (name: string) => ({ recorded: { kind: 'write', name, input: {}, read: (result) => result } });
  expect(await callsOf({ trial }, 'write', recorded('refund'))).toEqual([0, 'rf-1']);
  expect(await callsOf({ trial }, 'write', recorded('email'))).toEqual([0, 'not_recorded']);
});

test.each([
  ['write', 1],
  ['guard', 3],
  ['snapshot', 3],
])('a %s that throws is called %d times', async (kind, times) => {
  let calls = 0;
  await callsOf({}, kind, { code: () => Promise.reject(new Error(`Attempt ${++calls}`)) });
  expect(calls).toBe(times);
});

test.each([
  ['guard', 1, 2, true],
  ['guard', 2, 2, 'call_timeout'],
  ['step', 1, 1, 'call_timeout'],
  ['write', 1, 1, 'call_timeout'],
])('a %s whose first %d calls hang is called %d times, and gives %s', async (kind, hangs, times, expected) => {
  let calls = 0;
  const code = () => ++calls > hangs || new Promise(() => {});
  const [, answer] = await callsOf({}, kind, { timeoutMs: 1, code });
  expect([calls, answer]).toEqual([times, expected]);
});

test('the time limit covers the check of a result too', async () => {
  expect(await callsOf({}, 'read', { timeoutMs: 1, read: () => new Promise(() => {}) })).toEqual([1, 'call_timeout']);
});

test.each([
  ['read', '<html><body><h1>502 Bad Gateway</h1></body></html>'],
  ['snapshot', '<html>\r\n<head><title>504 Gateway Time-out</title></head>\r\n</html>'],
  ['step', '<!DOCTYPE html>\n<html lang="en"><head><title>shop.example | 502: Bad gateway</title></head></html>'],
])("a %s that returns a server's error page is called again, and then fails", async (kind, page) => {
  const answers = [page, 'shipped'];
  expect(await callsOf({}, kind, { code: () => answers.shift() })).toEqual([0, 'shipped']);
  expect(await callsOf({}, kind, { code: () => page })).toEqual([0, 'call_failed']);
});

test.each([
  '<html><head><title>How to fix 502 Bad Gateway</title></head></html>',
  '<html><h1>502 Bad Gateway, explained</h1></html>',
  '<html><h1>404 Not Found</h1></html>',
  'The log says <html><h1>502 Bad Gateway</h1></html>',
  { body: '<html><h1>502 Bad Gateway</h1></html>' },
])('%j is data', async (result) => {
  expect(await callsOf({}, 'read', { code: () => result })).toEqual([0, result]);
});
