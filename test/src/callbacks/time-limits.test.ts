import { EventEmitter } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Outlet } from '../../../app/http/event-outlet.ts';
import { streamAnswer } from '../../../src/chat/stream.ts';
import { limits } from '../../../src/limits.ts';
import { check } from '../../../src/values/schema.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a refinement that never returns runs out of time', async () => {
  const hanging = z.string().refine(() => new Promise(() => {}));
  const checked = check(hanging, 'x');
  await vi.advanceTimersByTimeAsync(limits.schemaTimeoutMs);
  expect(await checked).toEqual({ ok: false, problem: expect.stringContaining('did not answer within 30s') });
});

test('past what all streams may hold, the reader who has been behind longest is cut off', async () => {
  // Stand-ins for connections that nobody reads.
  const responses = [0, 1, 2].map(() => Object.assign(new EventEmitter(), { destroy: vi.fn<() => void>() }));
  const outlets = responses.map((response) => new Outlet(response));
  for (const outlet of outlets) outlet.write('x'.repeat(limits.unsentStreamBytes * 0.4));
  expect(responses.map(({ destroy }) => destroy.mock.calls.length)).toEqual([1, 0, 0]);
  for (const response of responses) response.emit('close');
  await Promise.all(outlets.map((outlet) => outlet.taken()));
});

test("a chat's streams are limited in number, read on only for a reader who does, and end if it stalls", async () => {
  let read = 0;
  // A stand-in for the API, with a reply that never ends.
  async function* replies() {
    for (; read < 1000; read++) yield { type: 'text', text: 'x'.repeat(10_000) };
  }
  const conversation = {
    state: { runId: 'r', status: 'running' },
    replyIds: [],
    exchanges: [{ answer: { parts: [] } }],
  };
  const open = () => streamAnswer({ client: { runs: { replies } }, conversation, at: 0, held: [] });
  const responses = Array.from({ length: limits.streamsPerChat }, open);
  expect(open).toThrow('its limit of 10 open streams');
  await vi.advanceTimersByTimeAsync(limits.streamStallMs);
  expect(read).toBeLessThan(100);
  await expect(responses[0].text()).rejects.toThrow('The reader did not answer');
  await open().body.cancel();
});
