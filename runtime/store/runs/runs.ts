import { LRUCache } from 'lru-cache';
import { URGENCY } from '../../../policies/fairness.ts';
import type { RunMode } from '../../../src/api/resources.ts';
import { STABLE } from '../../../src/define/candidate.ts';
import type { RunContext } from '../../../src/define/context.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import type { Ending, Entry } from '../../../src/record/entries.ts';
import { isOutside, type StoredCall } from '../../../src/record/outside.ts';
import type { RunOrigin, RunRow, RunState } from '../../../src/record/run-row.ts';
import { withLazyField } from '../../../src/values/lazy.ts';
import { type Database, json, type Queryable, snakeCase, type Tx } from '../database/database.ts';
import { prepared, shared } from '../database/prepared.ts';
import { asTsvector, titleOfCall, titleOfRun, wordsOfRequest } from '../search/words.ts';
import { insertEntries } from './journal.ts';

/** A transaction that holds a run's lock. Every change to a run's ledger, reviews and messages is made under it. */
export interface RunTx
  extends Tx,
    RunState,
    Pick<RunRow, 'flow' | 'variant' | 'requestHash' | 'createdAt' | 'traceContext'> {
  runId: string;
  /** A reviewer has edited or refused one of its writes. */
  overruled: boolean;
  mode: RunRow['mode'];
}

/**
 * With copies, since the rules judge by these after users' code has had them. The input may be a long list, so it is
 * copied only once it is read. Spreading the context reads it: add to it with `more`, or with `Object.assign`.
 */
export function contextOf<More extends object = object>(run: RunOrigin, more?: More): RunContext & More {
  const context = { runId: run.id, actor: structuredClone(run.actor), subject: run.subject ?? undefined };
  return Object.assign(
    withLazyField(context, 'runInput', () => structuredClone(run.input)),
    more,
  );
}

export function modeOf({ mode }: Pick<RunRow, 'mode'>): RunMode {
  return mode.split(':')[0] as RunMode;
}

/** How a run differs from a live one on the stable flow. */
export type Placement = Partial<
  Pick<
    RunRow,
    | 'variant'
    | 'mode'
    | 'drillId'
    | 'trial'
    | 'shadowOf'
    | 'canary'
    | 'canaryShare'
    | 'caller'
    | 'proposedIn'
    | 'conversation'
    | 'callHash'
    | 'traceContext'
  >
> & {
  /** A person is waiting for it, so it goes ahead of batch work. So does every call of an outside agent. */
  isAwaited?: boolean;
};

/** `sent`: the conversation that came with an outside agent's call. */
export type NewRun = RunOrigin & Placement & { opening?: Entry; sent?: Entry };

/** False if the id is taken. With its first entry, the same statement opens its strand and queues it. */
export async function insertRun(db: Queryable, run: NewRun): Promise<boolean> {
  const { id, flow, input, requestHash, actor, tenant, subject, readOnly, startedBy, opening } = run;
  const { variant = STABLE, mode = 'live', drillId, trial, shadowOf, canary, canaryShare, traceContext = null } = run;
  const inserted = await db.rows(
    prepared(`WITH inserted AS (
       INSERT INTO belay.runs (
         id, flow, input, request_hash, actor, tenant, subject, read_only, started_by, words,
         variant, mode, drill_id, trial, shadow_of, canary, canary_share, caller, proposed_in, trace_context,
         request_words, title, conversation, call_hash
       ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $10, $22, $23, $24)
       ON CONFLICT (id) DO NOTHING RETURNING id
     ), opened AS (
       INSERT INTO belay.strands (run_id, name, tenant, flow, urgency, queued_at)
       SELECT id, '${MAIN_STRAND}', $6, $2, $25, belay.now() FROM inserted WHERE $21::json IS NOT NULL RETURNING run_id
     ), journaled AS (${insertEntries('$1', '$21', 'EXISTS (SELECT FROM opened)')})
     TABLE inserted`),
    [
      ...[id, flow, JSON.stringify(input), requestHash, json(actor), tenant, subject, readOnly, startedBy],
      ...[
        asTsvector(wordsOfRequest(run)),
        variant,
        mode,
        drillId,
        json(trial),
        shadowOf,
        canary,
        canaryShare,
        json(run.caller),
      ],
      ...[
        run.proposedIn,
        json(traceContext),
        json(opening && [opening, ...(run.sent ? [run.sent] : [])]),
        isOutside(run) ? titleOfCall(input as StoredCall) : titleOfRun(input),
      ],
      ...[run.conversation, run.callHash, run.isAwaited || isOutside(run) ? URGENCY.awaited : URGENCY.batch],
    ],
  );
  if (inserted.length === 0) return false;
  db.report({ is: 'run-started', run: { runId: id, flow, mode, traceContext } });
  if (opening) db.announce();
  return true;
}

export async function markOverruled(tx: RunTx): Promise<void> {
  await tx.rows('UPDATE belay.runs SET overruled = true WHERE id = $1', [tx.runId]);
}

/** Every branch and every write reads its run, whose input may hold the whole list. That never changes, so it is kept. */
const largeRuns = new LRUCache<string, { run: RunRow; select: string }>({
  maxSize: limits.journalCacheBytes,
  ttl: limits.journalCacheMs,
  ttlAutopurge: true,
});
const LARGE_OR_MADE_UP = ['input', 'words', 'requestWords', 'bytes', 'now', 'isInQuestion'];
const MADE_UP = 'belay.now(), belay.is_in_question(created_at, compared_in)';

/** Its `input` may be shared with later readings, and must not be changed. */
export async function getRun(db: Queryable, id: string): Promise<RunRow> {
  const known = largeRuns.get(id);
  if (known) {
    const [rest] = await db.rows<RunRow>(shared(known.select), [id]);
    // An id can be used again, once its run has been removed.
    const isSame = rest?.requestHash === known.run.requestHash && +rest.createdAt === +known.run.createdAt;
    if (isSame) return { ...rest, input: known.run.input };
    largeRuns.delete(id);
  }
  const [run] = await db.rows<RunRow & { bytes: number }>(
    shared(`SELECT *, octet_length(input::text) AS bytes, ${MADE_UP} FROM belay.runs WHERE id = $1`),
    [id],
  );
  if (run && run.bytes > limits.journalCachedFromBytes) {
    const columns = Object.keys(run).flatMap((field) => (LARGE_OR_MADE_UP.includes(field) ? [] : snakeCase(field)));
    const select = `SELECT ${columns.join(', ')}, ${MADE_UP} FROM belay.runs WHERE id = $1`;
    largeRuns.set(id, { run, select }, { size: run.bytes });
  }
  return run ?? noSuchRun(id);
}

type Locked = Omit<RunTx, keyof Tx | 'runId'>;

const LOCK = prepared(`
  SELECT status, cancel, messages, overruled, mode, flow, variant, request_hash, created_at, trace_context, belay.now()
  FROM belay.runs WHERE id = $1 FOR NO KEY UPDATE`);

export async function lockRun(tx: Tx, runId: string): Promise<RunTx> {
  tx.locks.takeRun(runId);
  const [state] = await tx.rows<Locked>(LOCK, [runId]);
  return { ...tx, ...(state ?? noSuchRun(runId)), runId };
}

export function withRun<T>(db: Database, runId: string, work: (tx: RunTx) => Promise<T>): Promise<T> {
  return db.transaction(async (tx) => work(await lockRun(tx, runId)));
}

/** The same, with a `first` step under the lock that needs nothing of the run's row, and so no trip of its own. */
export function withRunAfter<First, T>(
  db: Database,
  runId: string,
  first: (tx: Queryable) => Promise<First>,
  work: (tx: RunTx, first: First) => Promise<T>,
): Promise<T> {
  return db.transaction(async (tx) => work(...(await Promise.all([lockRun(tx, runId), first(tx)]))));
}

export async function flagCancel(tx: RunTx, cancel: NonNullable<RunState['cancel']>): Promise<void> {
  await tx.rows('UPDATE belay.runs SET cancel = $2 WHERE id = $1', [tx.runId, json(cancel)]);
  tx.cancel = cancel;
  tx.report({ is: 'requested', run: tx, what: 'cancel' });
}

export async function closeRun(tx: RunTx, ending: Ending): Promise<void> {
  const [output, error] = ending.status === 'completed' ? [ending.output, null] : [null, ending.error];
  await tx.change(
    prepared('UPDATE belay.runs SET status = $2, output = $3, error = $4, closed_at = belay.now() WHERE id = $1'),
    [tx.runId, ending.status, json(output), json(error)],
  );
  tx.report({ is: 'run-closed', run: tx, ending, durationMs: tx.now.getTime() - tx.createdAt.getTime() });
}

export function noSuchRun(id: string): never {
  throw new BelayError('not_found', `There is no run ${JSON.stringify(id)}.`);
}
