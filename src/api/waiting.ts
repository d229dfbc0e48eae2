// The client's requests that wait. Each single request stays well within the client's time-out.
import { setTimeout as sleep } from 'node:timers/promises';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { isBeingUndone } from '../record/action-row.ts';
import { hasEnded, type OutsideCall } from './outside.ts';
import type { ActionRecord, Run } from './resources.ts';
import type { RequestOptions, Transport } from './transport.ts';

export interface WaitOptions {
  /** Default: the run is no longer `running`, so it has closed or waits for someone. */
  until?: (run: Run) => boolean;
  /** Default 60,000. */
  timeoutMs?: number;
}

export interface CallOptions extends RequestOptions {
  /** How long to wait for the call to end, or to wait for someone. Default 15,000, which is half the client's time-out. */
  waitMs?: number;
  /** Makes no new call. Throws `not_found` unless this one is open, or was made under the same key. */
  onlyFind?: boolean;
}

function oneWait(http: Transport, wantedMs: number): number {
  return Math.floor(Math.max(0, Math.min(wantedMs, limits.runWaitMs, http.timeoutMs / 2)));
}

/** @internal */
export async function waitForRun(
  http: Transport,
  id: string,
  { until, timeoutMs = 60_000 }: WaitOptions = {},
): Promise<Run> {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.3, 500)) {
    const waitMs = until ? undefined : oneWait(http, deadline - Date.now());
    const run = await http.get<Run>(`runs/${encodeURIComponent(id)}`, { waitMs });
    if (until ? until(run) : run.status !== 'running') return run;
    if (Date.now() > deadline) {
      const state = run.waitingFor ? `waiting for ${run.waitingFor}` : run.status;
      const fix = 'Check that a worker is running, or wait longer.';
      throw new BelayError('call_timeout', `Run ${id} is still ${state} after ${timeoutMs} ms.`, { fix });
    }
    await sleep(pauseMs);
  }
}

/** @internal */
export function sendCall<T>(
  http: Transport,
  path: string,
  call: OutsideCall,
  { waitMs = Infinity, onlyFind, ...request }: CallOptions = {},
): Promise<T> {
  return http.post(`${path}?waitMs=${oneWait(http, waitMs)}${onlyFind ? '&onlyFind=true' : ''}`, call, request);
}

/** @internal */
export async function waitForWrite(
  http: Transport,
  id: string,
  { signal, timeoutMs = Infinity }: { signal?: AbortSignal; timeoutMs?: number } = {},
): Promise<ActionRecord> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const query = { waitMs: oneWait(http, deadline - Date.now()) };
    const write = await http
      .get<ActionRecord>(`actions/${encodeURIComponent(id)}`, query, signal)
      .finally(() => signal?.throwIfAborted());
    const isUndoing = isBeingUndone(write);
    if (hasEnded(write) && !isUndoing) return write;
    if (Date.now() >= deadline) {
      const fix = isUndoing ? 'The undo goes on. Wait again.' : 'The write goes on. Wait again, or cancel its run.';
      const state = isUndoing ? 'being undone' : write.status;
      throw new BelayError('call_timeout', `Write ${id} is still ${state} after ${timeoutMs} ms.`, { fix });
    }
    // A server that is stopping answers at once.
    await sleep(20);
  }
}
