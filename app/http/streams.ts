// Server-sent events. Each event is one line of JSON with a `type`, which is also the event's name.

import type { HttpBindings } from '@hono/node-server';
import { mayRead, readerOf } from '../../policies/access.ts';
import { screenAll } from '../../runtime/runs/screening.ts';
import { traceView } from '../../runtime/runs/views.ts';
import { countThrough, readUnseen } from '../../runtime/store/runs/journal.ts';
import type { RecentEvent } from '../../runtime/store/webhooks/events.ts';
import type { QueueEvent, ReplyEvent, Run, RunEvent } from '../../src/api/resources.ts';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { fingerprint } from '../../src/values/json.ts';
import type { Subscription } from './change-poller.ts';
import type { Call } from './endpoint.ts';
import { Outlet } from './event-outlet.ts';
import { logFailure } from './observe.ts';

export type Send = (event: RunEvent | QueueEvent | ReplyEvent, id?: string) => void;

/** Proxies close a connection that stays silent. */
const KEEP_ALIVE_MS = 15 * SECOND_MS;

export function streamQueue(call: Call): Response {
  const reader = readerOf(call.caller);
  return stream(call, {}, async (send, events) => {
    for (const { seq, type, reviewId, runId, at, ...review } of events) {
      if (!mayRead(reader, review)) continue;
      send({ type, reviewId, runId, at: at.toISOString() }, seq);
    }
    return undefined;
  });
}

export function streamRun(call: Call, readRun: () => Promise<Run>): Response {
  const { runtime, caller, id, context } = call;
  const [, lastSeq = '0', lastCount] = /^(\d{1,18})(?:\.(\d+))?$/.exec(context.req.header('last-event-id') ?? '') ?? [];
  // Branches do not commit in the order of `seq`, so one cursor could skip an entry. An event's id therefore also
  // counts the entries that the client has had, and if the journal holds more up to that `seq`, all are sent again.
  let [after, highest] = [lastSeq, BigInt(lastSeq)];
  let had = lastCount === undefined ? undefined : Number(lastCount);
  let sent: string[] = [];
  let lastRun = '';
  return stream(call, { runId: id }, async (send) => {
    // Read first and sent last, so that a client that sees it closed has had every entry.
    const run = await readRun();
    const stored = after === '0' ? 0 : await countThrough(runtime.db, id, after);
    if (stored > (had ?? stored)) [after, highest, had, sent] = ['0', 0n, 0, []];
    had ??= stored;
    const { rows, hasMore } = await readUnseen(runtime.db, id, { after, except: sent });
    const entries = await screenAll(runtime, caller, rows.map(traceView), () => id);
    for (const [index, { seq }] of rows.entries()) {
      sent.push(seq);
      if (BigInt(seq) > highest) highest = BigInt(seq);
      const entry = entries[index];
      if (entry) send({ type: 'entry', entry }, `${highest}.${had + sent.length}`);
    }
    if (hasMore) return 'more';
    if (fingerprint(run) !== lastRun) send({ type: 'run', run });
    lastRun = fingerprint(run);
    return undefined;
  });
}

/** Sends what is new, or a page of it. `more`: call it again once the reader has taken that. */
type Update = (send: Send, events: RecentEvent[]) => Promise<'more' | undefined>;

/** Calls `update` at once, and then after each change. Changes that come while a slow client is served are merged. */
export function stream(
  { runtime, poller, context, caller }: Call,
  subscription: Subscription,
  update: Update,
): Response {
  let pending: RecentEvent[] | undefined = [];
  let wake = (): void => {};
  const unwatch = poller.watch({
    ...subscription,
    caller,
    notify(events) {
      pending = [...(pending ?? []), ...events];
      wake();
    },
  });
  const outlet = new Outlet((context.env as HttpBindings).outgoing);
  const send: Send = (event, id) =>
    outlet.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n${id === undefined ? '' : `id: ${id}\n`}\n`);

  async function serve(): Promise<void> {
    outlet.write('retry: 500\n\n');
    while (!outlet.hasEnded) {
      const events = pending;
      pending = undefined;
      if (!events) await new Promise<void>((resolve) => (wake = resolve));
      else if (await poller.updates.run(async () => !outlet.hasEnded && update(send, events))) pending ??= [];
      await outlet.taken();
    }
  }

  function end(): void {
    outlet.end();
    wake();
  }
  const timers = [
    setInterval(() => outlet.write(':\n\n'), KEEP_ALIVE_MS),
    setTimeout(end, limits.streamMs),
    // For a reader that takes a little now and then.
    setTimeout(() => outlet.cutOff(), 2 * limits.streamMs),
  ];
  poller.stopping.addEventListener('abort', end);
  if (poller.stopping.aborted) end();
  // It counts until its connection is free.
  void outlet.closed.then(() => {
    wake();
    unwatch();
    poller.stopping.removeEventListener('abort', end);
    for (const timer of timers) clearTimeout(timer);
  });
  void serve().catch(async (error: unknown) => {
    end();
    // A server that stops does not wait for an update that nobody will get, and closes its database under it.
    if (!poller.stopping.aborted) await logFailure(runtime, context, error, 'A stream failed');
  });

  return context.newResponse(outlet.body, 200, {
    'content-type': 'text/event-stream',
    'transfer-encoding': 'chunked',
    'cache-control': 'no-cache',
    'x-accel-buffering': 'no',
  });
}
