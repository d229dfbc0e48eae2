// The faults of a soak, and their pace. Each says whether it hit, and only then is it counted.
import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalServer } from '../../app/local/servers.ts';
import { drawsFrom } from '../../chaos/inject/injection.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { callBank, type Upset } from '../crash/bank-client.ts';
import type { Member } from './member.ts';
import { between, oneOf } from './plan.ts';
import { count } from './record.ts';

export interface Targets {
  /** Those that may be killed. */
  workers: Member[];
  api: Member;
  postgres: LocalServer;
  temporal: LocalServer;
  db: Queryable;
  bankUrl: string;
  /** Whether any job is under way. */
  isBusy(): boolean;
  /** Ends an outside caller that is waiting for its write. False if none is. */
  killCaller(): boolean;
}

interface Fault {
  /** Of 100. A start of a process costs seconds of CPU, which bounds those that need one. */
  share: number;
  /** Faults with one target take turns. */
  on: 'worker' | 'api' | 'servers' | 'connections' | 'bank' | 'callers';
  strike(targets: Targets, random: () => number, worker: Member): Promise<boolean>;
}

/** How long a fault waits for work to hit. */
const PATIENCE_MS = 8000;
/** A paused worker sends its request late, and the bank may be slow. Together they stay within the declared `settlesWithin`. */
const [LONGEST_PAUSE_MS, SLOWEST_BANK_MS] = [9000, 7000];

function inMidWork(blow: (worker: Member, random: () => number) => Promise<boolean>): Fault['strike'] {
  return async (_, random, worker) => {
    const isBusy = await worker.ask<boolean>({ is: 'busy', points: between(1, 12, random), withinMs: PATIENCE_MS });
    return isBusy === true && blow(worker, random);
  };
}

function outageOf(server: 'postgres' | 'temporal'): Fault['strike'] {
  return async (targets, random) => {
    if (!targets.isBusy()) return false;
    await targets[server].kill();
    await sleep(between(500, 6000, random));
    await targets[server].start();
    return true;
  };
}

function upsetOf(upset: Upset, leastMs = 0, mostMs = 0): Fault['strike'] {
  return async ({ bankUrl }, random) =>
    (await callBank(bankUrl, {
      do: 'upset-next',
      upset,
      ms: between(leastMs, mostMs, random),
      withinMs: PATIENCE_MS,
    })) === true;
}

async function dropConnection({ db }: Targets): Promise<boolean> {
  const dropped = await db
    .rows(
      `SELECT FROM (
       SELECT pid FROM pg_stat_activity
       WHERE datname = current_database() AND application_name = 'belay' AND pid <> pg_backend_pid() AND state <> 'idle'
       ORDER BY random() LIMIT 1
     ) AS busy WHERE pg_terminate_backend(pid)`,
    )
    .catch(() => []); // Postgres is away, which is another fault.
  return dropped.length > 0;
}

async function untilItHits(strike: () => Promise<boolean> | boolean): Promise<boolean> {
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(40))
    if (await strike()) return true;
  return false;
}

export const FAULTS: Record<string, Fault> = {
  'worker killed': { share: 10, on: 'worker', strike: inMidWork((worker) => worker.end('SIGKILL')) },
  'worker paused': {
    share: 10,
    on: 'worker',
    strike: inMidWork((worker, random) => worker.pause(between(1000, LONGEST_PAUSE_MS, random))),
  },
  'worker restarted': { share: 3, on: 'worker', strike: inMidWork((worker) => worker.end('SIGTERM')) },
  'API killed': { share: 3, on: 'api', strike: async (targets) => targets.isBusy() && targets.api.end('SIGKILL') },
  'Postgres away': { share: 1, on: 'servers', strike: outageOf('postgres') },
  'Temporal away': { share: 1, on: 'servers', strike: outageOf('temporal') },
  'connection dropped': {
    share: 22,
    on: 'connections',
    strike: (targets) => untilItHits(() => dropConnection(targets)),
  },
  'bank slow': { share: 14, on: 'bank', strike: upsetOf('slow', 1000, SLOWEST_BANK_MS) },
  'bank down': { share: 10, on: 'bank', strike: upsetOf('down', 200, 1500) },
  "bank's reply lost": { share: 18, on: 'bank', strike: upsetOf('reply-lost') },
  'caller died': { share: 8, on: 'callers', strike: (targets) => untilItHits(() => targets.killCaller()) },
};

/** Each hundred has every kind in its share. Each kind comes once at the start, so that a short soak has them all. */
function* deck(seed: number): Generator<string, never> {
  const random = drawsFrom(seed, 'deck');
  const shuffled = (names: string[]): string[] =>
    names
      .map((name) => ({ name, rank: random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ name }) => name);
  yield* shuffled(Object.keys(FAULTS));
  for (;;) yield* shuffled(Object.entries(FAULTS).flatMap(([name, { share }]) => Array<string>(share).fill(name)));
}

export interface Schedule {
  seed: number;
  faults: number;
  durationMs: number;
  signal: AbortSignal;
  log: (line: string) => void;
}

/** Spreads the faults over the time, and goes on for up to half as long again if too few have hit by then. */
export async function injectFaults(targets: Targets, schedule: Schedule, hits: Record<string, number>): Promise<void> {
  const { seed, faults, durationMs, signal, log } = schedule;
  const [names, startedAt] = [deck(seed), performance.now()];
  const underWay = new Map<unknown, Promise<unknown>>();
  const failures: unknown[] = [];
  /** Drawn, and waiting for their targets. */
  const due: { name: string; random: () => number }[] = [];
  let [drawn, drawnAt, landed] = [0, 0, 0];
  // When it is behind, it catches up at up to one and a half times the pace.
  const gapMs = durationMs / faults / 1.5;

  function begin({ name, random }: (typeof due)[number]): boolean {
    const fault = FAULTS[name] as Fault;
    const free = targets.workers.filter((one) => one.isReady && !underWay.has(one));
    const worker = oneOf(free, drawsFrom(seed, 'worker', drawn));
    const target = fault.on === 'worker' ? worker : fault.on;
    if (!target || underWay.has(target) || (target === 'api' && !targets.api.isReady)) return false;
    const what = fault.on === 'worker' ? `${name}: ${worker.name}` : name;
    log(`begins: ${what}`);
    const struck = fault.strike(targets, random, worker).then((hasHit) => {
      log(`${hasHit ? 'has hit' : 'has missed'}: ${what}`);
      if (hasHit) count(hits, name);
      landed += Number(hasHit);
    });
    underWay.set(
      target,
      struck.catch((error: unknown) => failures.push(error)).finally(() => underWay.delete(target)),
    );
    return true;
  }

  while (!signal.aborted && failures.length === 0) {
    const progress = (performance.now() - startedAt) / durationMs;
    if (progress >= 1.5 || (progress >= 1 && landed >= faults)) break;
    // One that waits for its target holds up no other.
    if (landed + underWay.size < faults * Math.min(progress, 1) && performance.now() - drawnAt > gapMs) {
      due.push({ name: names.next().value, random: drawsFrom(seed, 'fault', drawn++) });
      drawnAt = performance.now();
    }
    due.push(...due.splice(0).filter((fault) => !begin(fault)));
    await sleep(100);
  }
  await Promise.all(underWay.values());
  if (failures.length > 0) throw failures[0];
}
