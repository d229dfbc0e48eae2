// Runs beside the event loop, and so goes on while that is blocked. It renews the worker's lease, times every block,
// and gives the process up when a callback's does not end.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import pg from 'pg';
import { driverUrl, newClient } from '../../runtime/store/database/connection.ts';
import { type Lease, RENEWAL_LIMIT_MS, renewLease, saveBlame } from '../../runtime/store/workers/leases.ts';
import type { Culprit } from '../../src/callbacks/callback.ts';
import { LoopState, TICK_MS } from '../../src/callbacks/loop-state.ts';
import { formatDuration, SECOND_MS } from '../../src/time/duration.ts';

export interface ThreadData {
  memory: SharedArrayBuffer;
  databaseUrl: string;
  /** An API has none. */
  lease?: Lease;
  blockLimitMs: number;
  mayKill: boolean;
}

/** The process is exiting, and waits for `stored` to change. */
export interface LastWords {
  culprit: Culprit;
  stored: Int32Array;
}

export type Report =
  { is: 'ready' | 'worker-lost' | 'renewal-late' } | ({ is: 'blocked'; ms: number } & Partial<Culprit>);

const RENEWALS_PER_LEASE = 6;
/** A loop that has missed this many ticks is blocked. Shorter blocks than the second are not logged. */
const MISSED_TICKS = 2;
const LOGGED_MS = SECOND_MS;

const { memory, databaseUrl, lease, blockLimitMs, mayKill } = workerData as ThreadData;
const loop = new LoopState(memory);
const report = (message: Report): void => parentPort?.postMessage(message);

const pool = new pg.Pool({
  connectionString: driverUrl(databaseUrl),
  application_name: 'belay',
  max: 1,
  connectionTimeoutMillis: RENEWAL_LIMIT_MS,
  query_timeout: RENEWAL_LIMIT_MS,
  Client: newClient as unknown as typeof pg.Client,
});
pool.on('error', () => {});
const db = { rows: async <Row>(sql: string, values?: unknown[]) => (await pool.query(sql, values)).rows as Row[] };

let ticks = loop.ticks;
/** For each look since the loop last turned: who had it. */
let notes: string[] = [];
let hasGivenUp = false;

function look(): void {
  if (loop.ticks !== ticks) {
    const ms = notes.length * TICK_MS;
    if (ms >= LOGGED_MS) report({ is: 'blocked', ms, ...culpritIn(notes) });
    [ticks, notes, hasGivenUp] = [loop.ticks, [], false];
  } else if (!hasGivenUp) notes.push(loop.read());
  loop.sample(notes.length >= MISSED_TICKS && !hasGivenUp);
  if (notes.length * TICK_MS < blockLimitMs || hasGivenUp) return;
  const culprit = culpritIn(notes);
  if (culprit) void giveUp(culprit);
  // With none, the process may be starting, or short of processor time. Temporal's heartbeats cover a real hang.
  else notes = notes.slice(notes.length / 2);
}

/** The callback that had the loop for most of the time, if one did. */
function culpritIn(seen: string[]): Culprit | undefined {
  const middle = seen.toSorted()[Math.floor(seen.length / 2)];
  return middle && seen.filter((note) => note === middle).length > seen.length / 2 ? JSON.parse(middle) : undefined;
}

/** The lease runs out from here on, so other workers take over even if this process stays. */
async function giveUp(culprit: Culprit): Promise<void> {
  hasGivenUp = true;
  const problem = `blocked the event loop for ${formatDuration(blockLimitMs)}, and its worker was given up.`;
  await blame(culprit, problem);
  // The logger needs the event loop.
  const msg = `The event loop is stuck, so ${mayKill ? 'the process ends' : 'its work is left to others'}`;
  const line = { level: 'error', time: Date.now(), pid: process.pid, ...culprit, msg };
  try {
    writeSync(2, `${JSON.stringify(line)}\n`);
  } catch {
    // A closed pipe changes nothing.
  }
  if (mayKill && loop.ticks === ticks) process.kill(process.pid, 'SIGKILL');
}

async function blame({ runId, place, callback }: Culprit, problem: string): Promise<void> {
  // If it is not stored, the run is found as any that kills its workers is.
  if (runId && place) await saveBlame(db, runId, place, `${callback} ${problem}`).catch(() => {});
}

async function renew(held: Lease): Promise<void> {
  const everyMs = Math.min(held.ms / RENEWALS_PER_LEASE, SECOND_MS);
  // This one connection can hang or be refused while the worker's own work well. The worker then renews over those.
  const askWorker = (): void => report({ is: 'renewal-late' });
  const asking = setInterval(askWorker, everyMs);
  if (!hasGivenUp && (await renewLease(db, held).catch(askWorker))) report({ is: 'worker-lost' });
  clearInterval(asking);
  setTimeout(() => void renew(held), everyMs);
}

parentPort?.on('message', ({ culprit, stored }: LastWords) => {
  void blame(culprit, 'ended the process of its worker.').then(() => {
    Atomics.store(stored, 0, 1);
    Atomics.notify(stored, 0);
  });
});
setInterval(look, TICK_MS);
if (lease) await renew(lease);
report({ is: 'ready' });
