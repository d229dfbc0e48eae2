// Users' callbacks share one event loop with every other run. This file knows at each moment whose code is running, so
// that a hang, a stray error or a blocked loop is charged to the run that caused it.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { formatDuration } from '../time/duration.ts';
import { withTimeLimit } from '../time/time-limit.ts';
import { LoopState } from './loop-state.ts';

/** Whom callbacks are charged to. */
export interface Account {
  runId: string;
  /** The strand or the ledger row that is being worked on. */
  place?: string;
  /** The run's tenant and flow, once they are known. Connections to Postgres are given out by it. */
  party?: string;
  /** Aborts when the work is no longer wanted. */
  signal?: AbortSignal;
  /** One of them has blocked the loop for longer than it may take in all. */
  blame?(problem: string): void;
}

/** One call of users' code, with all the timers and promises that it leaves behind. */
export class Callback {
  readonly label: string;
  readonly account: Account | undefined;
  /** For how long it has blocked the loop. */
  blockedMs = 0;
  /** Ends the call with this error, if it is still under way. */
  fail?: (error: unknown) => void;
  #note?: Uint8Array;

  constructor(label: string, account: Account | undefined) {
    this.label = label;
    this.account = account;
  }

  get culprit(): Culprit {
    return { runId: this.account?.runId, place: this.account?.place, callback: this.label };
  }

  get note(): Uint8Array {
    this.#note ??= Buffer.from(JSON.stringify(this.culprit));
    return this.#note;
  }
}

export interface Culprit {
  runId?: string;
  place?: string;
  callback: string;
}

const context = new AsyncLocalStorage<{ account?: Account; callback?: Callback }>();

export function chargedTo<T>(account: Account, work: () => T): T {
  return context.run({ account }, work);
}

export function currentCallback(): Callback | undefined {
  return context.getStore()?.callback;
}

export function currentAccount(): Account | undefined {
  return context.getStore()?.account;
}

export function noteParty({ tenant, flow }: { tenant: string; flow: string }): void {
  const account = currentAccount();
  if (account) account.party = `${flow} ${tenant}`;
}

// Who has the loop. Nothing counts as blocked unless a thread watches.

export const loop = new LoopState();
let running: Callback | undefined;
let runningSince = 0;

function switchTo(next: Callback | undefined): void {
  if (next === running) return;
  chargeTime();
  running = next;
  loop.write(next?.note);
}

function chargeTime(): void {
  const ms = loop.blockedSince(runningSince);
  if (running) running.blockedMs += ms;
  runningSince = (runningSince + ms) | 0;
}

/** While it is enabled, what a callback does after an `await` is known to be its own too. */
export const followCallbacks = createHook({ before: () => switchTo(currentCallback()) });

function enter<T>(callback: Callback, code: () => T): T {
  const outer = running;
  switchTo(callback);
  try {
    return context.run({ account: callback.account, callback }, code);
  } finally {
    switchTo(outer);
  }
}

/** A time limit cannot interrupt code that never yields, so this looks afterwards. */
function failIfBlocked({ label, account, blockedMs }: Callback, ms: number): void {
  if (blockedMs <= Math.max(ms, limits.harmlessBlockMs)) return;
  const problem = `${label} blocked the event loop for longer than its time limit of ${formatDuration(ms)}.`;
  account?.blame?.(problem);
  throw new BelayError('call_timeout', problem);
}

interface Terms {
  label: string;
  ms: number;
  signal?: AbortSignal;
  /** A receipt is true whatever else the code has done wrong, so nothing but the time limit ends a write. */
  isWrite?: boolean;
  /** Is asked before the time limit is put off. */
  mayGoOn?: () => Promise<boolean>;
}

/** Calls users' code within a time limit, which leaves out the time for which others have blocked the loop. */
export async function callWithin<T>(terms: Terms, code: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
  const { label, ms, signal, isWrite, mayGoOn } = terms;
  const callback = new Callback(label, currentAccount());
  const startedAt = loop.blockedMs;
  let excusedMs = 0;
  function moreTime(): Promise<number> | undefined {
    chargeTime();
    const lostMs = loop.blockedSince(startedAt) - callback.blockedMs - excusedMs;
    if (lostMs <= 0 || callback.blockedMs > ms) return undefined;
    excusedMs += lostMs;
    return Promise.resolve(mayGoOn?.() ?? true).then((may) => (may ? Math.min(lostMs, ms) : 0));
  }
  try {
    return await withTimeLimit({ label, ms, signal, moreTime }, (limit) => {
      return new Promise<T>((resolve, reject) => {
        if (!isWrite) callback.fail = reject;
        enter(callback, async () => code(limit)).then(resolve, reject);
      });
    });
  } finally {
    callback.fail = undefined;
    chargeTime();
    if (!isWrite) failIfBlocked(callback, ms);
  }
}

/** Calls users' code that has to answer at once, such as a `title` or a `key`. Throws if it returns a promise. */
export function callNow<T>(label: string, code: () => T): T {
  const callback = new Callback(label, currentAccount());
  let returned: T;
  try {
    returned = enter(callback, code);
  } finally {
    failIfBlocked(callback, limits.guardTimeoutMs);
  }
  if (typeof (returned as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function') return returned;
  Promise.resolve(returned).catch(() => {});
  throw new BelayError('invalid_definition', `${label} returned a promise, and has to answer at once.`);
}

/** What messages call each schema of a definition. */
export const schemaLabels = new WeakMap<object, string>();

/** Inside another callback, a schema is part of that one, and is not ended from outside. */
export function callSchema<T>(schema: object, parse: () => Promise<T>): Promise<T> {
  const terms = { label: schemaLabels.get(schema) ?? 'A schema', ms: limits.schemaTimeoutMs };
  return currentCallback() ? parse() : callWithin({ ...terms, signal: currentAccount()?.signal }, parse);
}

/** For code that turns a schema's errors into answers. The end of the work in hand is not one of them. */
export function throwIfUnwanted(): void {
  if (!currentCallback()) currentAccount()?.signal?.throwIfAborted();
}
