// Runs a soak: the deployment, its load and its faults, and then a drain with no faults.
import { setMaxListeners } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { choosePort } from '../../app/local/ports.ts';
import type { LocalServer } from '../../app/local/servers.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { type Client, createClient } from '../../src/api/client.ts';
import { ACTION_STATUSES } from '../../src/api/resources.ts';
import { describeError } from '../../src/errors/errors.ts';
import { isOpen } from '../../src/record/action-row.ts';
import { MINUTE_MS } from '../../src/time/duration.ts';
import { auditBank } from '../crash/bank-client.ts';
import { startChild } from '../support/child.ts';
import { deploy } from '../support/deployment.ts';
import type { Bench } from '../support/harness.ts';
import { injectFaults } from './faults.ts';
import { Callers } from './jobs.ts';
import { Member } from './member.ts';
import { planJob } from './plan.ts';
import { count, type Intent, type MemorySample, type SoakRecord } from './record.ts';
import { review } from './reviewer.ts';

/** Together they bound the load. */
const [JOB_EVERY_MS, JOBS_AT_ONCE] = [1000, 40];
const DRAIN_MS = 4 * MINUTE_MS;
const MEMORY_SAMPLES = 120;

export interface SoakOptions {
  seed: number;
  minutes: number;
  faults: number;
  logDir: string;
}

export async function runSoak(bench: Bench, { seed, minutes, faults, logDir }: SoakOptions): Promise<SoakRecord> {
  const record: SoakRecord = {
    ...{ seed, elapsedMs: 0, faultsWanted: faults, faults: {}, jobs: {}, reviews: {} },
    ...{ intents: [], books: [], stuck: [], surprises: [], memory: {} },
  };
  const log = (line: string): void => appendFileSync(join(logDir, 'soak.log'), `${Date.now()} ${line}\n`);
  const { db, bankUrl, steady, mortal, clients, reviewer } = await startDeployment(bench, logDir, record.surprises);
  const [load, everything] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([bench.signal, everything.signal]);
  setMaxListeners(2 * JOBS_AT_ONCE, signal);
  const isLoading = (): boolean => !load.signal.aborted && !signal.aborted;
  const [callers, intents, open] = [new Callers(signal), new Map<string, Intent>(), new Set<string>()];
  const [startedAt, durationMs] = [performance.now(), minutes * MINUTE_MS];

  async function startJob(number: number): Promise<void> {
    const job = planJob(seed, number);
    log(`starts: ${JSON.stringify(job)}`);
    for (const intent of job.payments) intents.set(intent.account, intent);
    count(record.jobs, job.kind);
    if (job.meddling !== 'nothing') count(record.jobs, `with a ${job.meddling}`.replace('a undo', 'an undo'));
    open.add(job.id);
    await callers.carryOut(clients[number % clients.length] as Client, job).catch((error: unknown) => {
      if (!signal.aborted) record.surprises.push(`${job.id}: ${describeError(error)}`);
    });
    open.delete(job.id);
  }
  async function keepLoading(): Promise<void> {
    for (let number = 0; isLoading(); await sleep(JOB_EVERY_MS)) if (open.size < JOBS_AT_ONCE) void startJob(number++);
  }
  async function sampleMemory(member: Member): Promise<void> {
    const samples: MemorySample[] = (record.memory[member.name] = []);
    while (isLoading()) {
      const used = await member.ask<Omit<MemorySample, 'atMs'>>({ is: 'memory' });
      if (used) samples.push({ atMs: Math.round(performance.now() - startedAt), ...used });
      await sleep(Math.max(5000, durationMs / MEMORY_SAMPLES), undefined, { signal: load.signal }).catch(() => {});
    }
  }
  const progress = setInterval(() => {
    const hits = Object.values(record.faults).reduce((sum, one) => sum + one, 0);
    const minute = Math.round((performance.now() - startedAt) / MINUTE_MS);
    console.error(`Minute ${minute}: ${intents.size} payments, ${open.size} jobs open, ${hits} faults`);
  }, MINUTE_MS);

  const running = [
    keepLoading(),
    ...steady.map(sampleMemory),
    review({ client: reviewer, bankUrl, intents, record }, signal),
  ];
  try {
    const servers = bench.servers as Record<'postgres' | 'temporal', LocalServer>;
    const targets = {
      ...mortal,
      ...servers,
      db,
      bankUrl,
      isBusy: () => open.size > 0,
      killCaller: () => callers.killCaller(),
    };
    await injectFaults(targets, { seed, faults, durationMs, signal, log }, record.faults);
    load.abort();
    record.elapsedMs = performance.now() - startedAt;
    log('drains');
    const deadline = performance.now() + DRAIN_MS;
    do {
      await sleep(1000, undefined, { signal });
      const unanswered = [...open].map((id) => `The caller of ${id} still waits.`);
      record.stuck = [...unanswered, ...(await unfinishedIn(db))];
    } while (record.stuck.length > 0 && performance.now() < deadline);
  } finally {
    load.abort();
    everything.abort();
    clearInterval(progress);
    await Promise.all(running);
  }
  return { ...record, intents: [...intents.values()], books: await auditBank(bankUrl) };
}

/** One worker and one API are never signalled, so that their memory can be followed. */
async function startDeployment(bench: Bench, logDir: string, surprises: string[]) {
  const bankUrl = await bench.keep(startChild(new URL('../crash/bank.ts', import.meta.url))).ready;
  const { db, databaseUrl, taskQueue, token } = await deploy(bench, {});
  const env = {
    ...{ DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: bench.temporalAddress, BELAY_TASK_QUEUE: taskQueue },
    ...{ BANK_URL: bankUrl, BELAY_LOG_LEVEL: 'warn' },
  };
  async function start(name: string, port?: number): Promise<Member> {
    const member = bench.keep(new Member(name, { ...env, PORT: port?.toString() }, { logDir, surprises }));
    await member.started;
    return member;
  }
  async function startApi(name: string): Promise<{ member: Member; url: string }> {
    const port = await choosePort();
    return { member: await start(name, port), url: `http://127.0.0.1:${port}` };
  }
  const [steadyApi, mortalApi] = [await startApi('steady-api'), await startApi('api')];
  const [steadyWorker, ...workers] = await Promise.all([start('steady-worker'), start('worker-1'), start('worker-2')]);
  // Whoever has started a run may not approve its writes.
  const reviewersToken = newToken();
  await saveToken(db, reviewersToken, { name: 'reviewer', roles: ['*'] });
  return {
    ...{ db, bankUrl, steady: [steadyWorker, steadyApi.member], mortal: { workers, api: mortalApi.member } },
    clients: [steadyApi, mortalApi].map(({ url }) => createClient({ url, token })),
    reviewer: createClient({ url: steadyApi.url, token: reviewersToken }),
  };
}

async function unfinishedIn(db: Queryable): Promise<string[]> {
  const rows = await db.rows<{ line: string }>(
    `SELECT format('Run %s is open.', id) AS line FROM belay.runs WHERE closed_at IS NULL
     UNION ALL SELECT format('The %s %s of run %s is %s.', kind, id, run_id, status) FROM belay.actions WHERE status = ANY($1)
     UNION ALL SELECT format('The %s %s of run %s is open.', kind, id, run_id) FROM belay.reviews WHERE status = 'open'`,
    [ACTION_STATUSES.filter((status) => isOpen({ status }))],
  );
  return rows.map(({ line }) => line);
}
