// The checks of the Postgres server, and of work that is stuck in it. Thresholds match the Prometheus alerts.

import { watchingNow } from '../../../runtime/background/watching.ts';
import type { Queryable } from '../../../runtime/store/database/database.ts';
import { countOverdueReviews, serverState } from '../../../runtime/store/database/diagnosis.ts';
import { refuseNewer, schemaState } from '../../../runtime/store/database/schema.ts';
import { readSeal, readSecret, refuseOtherSecret, UNSEALED } from '../../../runtime/store/database/seals.ts';
import { type Backlog, type Gauges, readGauge } from '../../../runtime/store/telemetry/gauges.ts';
import { watchNotice } from '../../../src/api/watching.ts';
import { DAY_MS, formatDuration, MINUTE_MS, SECOND_MS } from '../../../src/time/duration.ts';
import { count } from '../../../src/values/text.ts';
import { type CheckResult, fail, ok, warn } from './check.ts';

const OLDEST_POSTGRES = 15;

export async function checkPostgres(db: Queryable, url: string): Promise<CheckResult> {
  const { version, major, isStandby } = await serverState(db);
  const { host, pathname } = URL.canParse(url) ? new URL(url) : {};
  const server = `Postgres ${version}${host ? ` at ${host}${pathname}` : ''}`;
  if (major < OLDEST_POSTGRES) return fail(`${server} is too old.`, `Upgrade to Postgres ${OLDEST_POSTGRES} or later.`);
  return isStandby ? fail(`${server} is a standby.`, 'Point DATABASE_URL at the primary.') : ok(`${server} answers.`);
}

export async function checkDurability(db: Queryable, isDev: boolean): Promise<CheckResult> {
  const { unsafe } = await serverState(db);
  if (unsafe.length === 0) return ok('fsync, synchronous_commit and full_page_writes are on.');
  const message = `With ${unsafe.join(' and ')} off, a crash can lose the record of a write, which is then made again.`;
  if (isDev) return warn(message, 'That is fine for development. Deploy on a Postgres server with its defaults.');
  const fix = `Set ${unsafe.join(' and ')} to on, in the server's settings and in any of the database or the user.`;
  // Storage that never tears a page, as some hosted services have, does without it.
  return (unsafe.join() === 'full_page_writes' ? warn : fail)(message, fix);
}

export async function checkSchema(db: Queryable): Promise<CheckResult> {
  const state = await schemaState(db);
  refuseNewer(state);
  const { applied, pending } = state;
  if (pending.length === 0) return ok(`Up to date, at ${applied.at(-1)}.`);
  const message =
    applied.length === 0
      ? 'Belay has no tables in this database.'
      : `It is ${count(pending.length, 'migration')} behind.`;
  return fail(message, 'Run "belay migrate", if DATABASE_URL names the right database.');
}

export async function checkSecret(db: Queryable, env: NodeJS.ProcessEnv, isDev: boolean): Promise<CheckResult> {
  const seal = await readSeal(db, readSecret(env));
  await refuseOtherSecret(db, seal);
  if (seal.hasSecret) return ok('BELAY_SECRET seals what outlives an erasure.');
  return isDev
    ? ok('BELAY_SECRET is not set. A deployment needs it, and development does not.')
    : warn(UNSEALED.message, UNSEALED.fix);
}

/** The relay and the sweeper each run every second. */
const LATE_MS = MINUTE_MS;
const UNKNOWN_TOO_LONG_MS = 15 * MINUTE_MS;

const total = (rows: { count: number }[]): number => rows.reduce((sum, row) => sum + row.count, 0);
const oldestMs = (rows: Backlog[]): number => Math.max(0, ...rows.map((row) => row.oldestSeconds)) * SECOND_MS;
const age = (rows: Backlog[]): string => `the oldest for ${formatDuration(Math.round(oldestMs(rows)))}`;

export async function checkOutbox(db: Queryable): Promise<CheckResult> {
  const rows = await readGauge<Backlog>(db, 'outbox');
  if (oldestMs(rows) <= LATE_MS) return ok('No start or decision is late in reaching Temporal.');
  return fail(
    `${count(total(rows), 'message')} waiting to reach Temporal, ${age(rows)}.`,
    'Check that "belay serve" or a worker is up, and search its log for "relay". Nothing is lost meanwhile.',
  );
}

export async function checkOutcomes(db: Queryable): Promise<CheckResult> {
  const rows = await readGauge<Backlog>(db, 'unknownOutcomes');
  if (total(rows) === 0) return ok('The outcome of every write is known.');
  return (oldestMs(rows) > UNKNOWN_TOO_LONG_MS ? fail : warn)(
    `${count(total(rows), 'write')} with an unknown outcome, ${age(rows)}.`,
    'Run "belay actions list --status unknown", look in the target system, and decide the review.',
  );
}

export async function checkReviews(db: Queryable): Promise<CheckResult> {
  const overdue = await countOverdueReviews(db, LATE_MS);
  if (overdue > 0) {
    const fix = 'Workers enforce deadlines, except those with "--only writes". Start one, or read its log.';
    return fail(`${count(overdue, 'review')} still open past the deadline.`, fix);
  }
  const open = await readGauge<Gauges['reviews'][number]>(db, 'reviews');
  const undos = total(open.filter(({ kind }) => kind === 'undo_failed'));
  if (undos > 0) {
    const fix = 'Run "belay reviews list --kind undo_failed", then retry or resolve each.';
    return fail(`${count(undos, 'write')} still standing after a failed undo.`, fix);
  }
  const blocking = open.filter(({ kind }) => kind === 'approval' || kind === 'escalation');
  if (oldestMs(blocking) <= DAY_MS) return ok(`${total(open)} open, and none overdue.`);
  return warn(
    `${count(total(blocking), 'review')} holding up a run, ${age(blocking)}.`,
    'Run "belay reviews list", or give the rule a reminder and an escalation.',
  );
}

export async function checkWebhooks(db: Queryable): Promise<CheckResult> {
  const rows = await readGauge<Gauges['deliveries'][number]>(db, 'deliveries');
  if (rows.length === 0) return ok('No delivery is failing.');
  const lines = rows.map(
    (row) =>
      `${count(row.count, 'event')} for "${row.webhook}" ${row.status === 'failed' ? 'given up' : 'being retried'}.`,
  );
  return (rows.some(({ status }) => status === 'failed') ? fail : warn)(
    lines.join('\n'),
    'Run "belay webhooks failures", mend the receiver, and run "belay webhooks retry <name>".',
  );
}

export async function checkWatching(db: Queryable): Promise<CheckResult> {
  const watching = await watchingNow(db);
  if (!watching) return ok('No running worker has watch mode on.');
  return warn(watchNotice(watching), 'Run "belay watching", and take "watch" out of the policy once it is tuned.');
}
