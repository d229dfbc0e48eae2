// A stand-in for a bank, as a process of its own. It knows nothing of Belay, and checks nothing that a form does not promise.
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { announceReady } from '../support/child.ts';
import { type BankRequest, LATE_COMMIT_MS, type Upset } from './bank-client.ts';
import type { BankForm, Entry, InFlightPoint } from './record.ts';

interface Booked extends Entry {
  id: number;
  form: BankForm;
  reference: string | undefined;
  /** Until then, no look-up or balance shows it. */
  landsAt: number;
}

const books: Booked[] = [];
const stalls = new Map<string, InFlightPoint>();
let nextUpset: { upset: Upset; ms: number; hasHit: () => void } | undefined;
let downUntil = 0;

function takeUpset(): typeof nextUpset {
  const taken = nextUpset;
  nextUpset = undefined;
  taken?.hasHit();
  if (taken?.upset === 'down') downUntil = performance.now() + taken.ms;
  return taken;
}

/** Whatever is thrown here hangs up on the caller. */
function requireUp(): void {
  if (performance.now() < downUntil) throw new Error('The bank is down.');
}

function hasLanded({ landsAt }: Booked): boolean {
  return landsAt <= performance.now();
}

function byReference(form: BankForm, reference: string): Booked | undefined {
  const entry = books.find((other) => other.form === form && other.reference === reference);
  if (entry && !hasLanded(entry)) entry.wasRaced = true;
  return entry;
}

async function post(request: Extract<BankRequest, { do: 'post' }>, response: ServerResponse): Promise<object> {
  const { form, account, kind, amount, reference } = request;
  requireUp();
  const { upset, ms = 0 } = takeUpset() ?? {};
  requireUp();
  const stall = stalls.get(`${account}/${kind}`);
  stalls.delete(`${account}/${kind}`);
  // An interim answer tells the caller that this is the moment to die.
  if (stall) response.writeEarlyHints({ link: '</>; rel=preload', 'x-stall': stall });
  if (stall === 'in-flight-dropped') return new Promise(() => {});

  let entry = form === 'keys' && reference !== undefined ? byReference(form, reference) : undefined;
  if (!entry) {
    const landsAt = performance.now() + (stall ? LATE_COMMIT_MS : ms);
    entry = { id: books.length + 1, form, account, kind, amount, reference, landsAt };
    books.push(entry);
  }
  while (!hasLanded(entry)) await sleep(entry.landsAt - performance.now());
  if (upset === 'reply-lost') throw new Error('The reply is lost.');
  return { entryId: entry.id };
}

function answer(request: BankRequest, response: ServerResponse): Promise<unknown> | object | null {
  switch (request.do) {
    case 'post':
      return post(request, response);
    case 'look-up': {
      requireUp();
      const entry = byReference('look-up', request.reference);
      return entry && hasLanded(entry) ? { entryId: entry.id } : null;
    }
    case 'balance': {
      const own = books.filter((entry) => entry.account === request.account && hasLanded(entry));
      return { balance: own.reduce((sum, { kind }) => sum + (kind === 'write' ? 1 : -1), 0) };
    }
    case 'stall-next':
      stalls.set(`${request.account}/${request.kind}`, request.point);
      return null;
    case 'upset-next':
      return new Promise<boolean>((resolve) => {
        nextUpset = { ...request, hasHit: () => resolve(true) };
        setTimeout(resolve, request.withinMs, false);
      }).finally(() => (nextUpset = undefined));
    case 'audit':
      return books.filter(({ account }) => account === (request.account ?? account));
  }
}

const server = createServer((request, response) => {
  json(request)
    .then((body) => answer(body as BankRequest, response))
    .then((body) => response.end(JSON.stringify(body)))
    // The bank is upset, or the caller was killed half-way through its request.
    .catch(() => response.destroy());
});
server.listen(0, '127.0.0.1', () => announceReady(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
