// One attempt: stored as `executing` before the target hears of it, and with its outcome afterwards.

import { setTimeout as sleep } from 'node:timers/promises';
import type { ActionSpec, Operation, Transaction, WriteContext } from '../../src/define/action.ts';
import { BelayError, isRefused } from '../../src/errors/errors.ts';
import { sqlOf, withInternals } from '../../src/memory/internals.ts';
import type { Sql } from '../../src/memory/statements.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { entry, placeKey } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { MINUTE_MS } from '../../src/time/duration.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { restore } from '../../src/values/kept.ts';
import type { Inspection } from '../gate/inspect.ts';
import { beforeOf, inputOf } from '../gate/values.ts';
import { isMessage, showsNothing } from '../invoke/failure-signs.ts';
import { type Invoked, invoke, siteAt, through } from '../invoke/invoke.ts';
import { witnessAttempt } from '../restore/testimony.ts';
import type { AtPoint, InjectionPoint, Runtime } from '../runtime.ts';
import { isUnavailable } from '../store/database/database.ts';
import { append } from '../store/runs/journal.ts';
import { contextOf, getRun, type RunTx, withRun, withRunAfter } from '../store/runs/runs.ts';
import { observed } from '../store/telemetry/facts.ts';
import { amend, getAction } from '../store/writes/ledger.ts';
import { errorFields } from '../telemetry/error-text.ts';
import { runFields } from '../telemetry/logs.ts';
import { apply, type Ledger, termsOf } from './engine.ts';
import type { Landed, Outcome, Terms, WriteEvent } from './events.ts';
import { receiptOf } from './receipt.ts';
import { attemptEnd, currentKey, isSaved, keysOf, START_GRACE_MS } from './recovery.ts';

const OUTAGE_PATIENCE_MS = 10 * MINUTE_MS;

/** The last word before an attempt. */
export interface Recheck {
  /** What would be sent, if the gate has read the row anew. */
  inspected?: Inspection;
  /**
   * Runs in the transaction that begins the attempt. With `stay`, there is none: that is the row as it was left, or
   * undefined if the row is fine and its plan is not.
   */
  decide(ledger: Ledger): Promise<{ go: ActionRow } | { stay: ActionRow | undefined }>;
}

export async function beginAttempt(
  ledger: Ledger,
  recheck: Recheck,
): Promise<{ attempt: ActionRow } | { stay: ActionRow | undefined }> {
  const verdict = await recheck.decide(ledger);
  if ('stay' in verdict) return verdict;
  // The policy under which it has just been rechecked. A write in doubt is not.
  const note = verdict.go.status === 'unknown' ? {} : { policy: ledger.policy.version };
  const moved = await apply(ledger, verdict.go, { is: 'send', note });
  return moved.status === 'executing' ? { attempt: moved } : { stay: moved };
}

export async function send(target: Target, row: ActionRow, recheck: Recheck): Promise<ActionRow | undefined> {
  const argument = await target.argument(row, recheck);
  const seal = await target.runtime.db.seal();
  let storedAt = performance.now();
  const begun = await target.transaction((ledger) => beginAttempt(ledger, recheck));
  if ('stay' in begun) return begun.stay;
  let { attempt } = begun;
  witnessAttempt(seal, target.run, attempt, recheck.inspected?.key);
  await target.reach('attempt-stored');

  // Look-ups trust `attemptEndsAt`. A worker that has stalled renews it first, which fails if it has been replaced.
  async function renew(): Promise<true> {
    storedAt = performance.now();
    attempt = await target.transaction(({ tx }) =>
      amend(tx, attempt, { attemptEndsAt: attemptEnd(target.terms, tx.now) }),
    );
    return true;
  }
  while (performance.now() - storedAt > START_GRACE_MS) await despiteOutage(target, renew);
  // So does one that needs more time, because another run has blocked the event loop.
  const mayGoOn = (): Promise<boolean> => withTimeLimit({ label: 'Postgres', ms: START_GRACE_MS }, renew);

  let onLate: (answer: Answer) => void = () => {};
  const lateAnswer = new Promise<Answer>((resolve) => {
    onLate = resolve;
  });
  const answer = await target.execute(attempt, { argument, onLate, mayGoOn });
  await target.reach('target-answered');
  const recorded = await record(target, attempt, answer);
  lateAnswer
    .then((late) => record(target, attempt, late))
    .catch((error: unknown) => {
      const fields = { ...runFields(observed(target.run)), actionId: row.id, ...errorFields(error) };
      target.runtime.log.error(fields, 'A late receipt could not be stored');
    });
  await target.reach(recorded.status === 'unknown' ? 'doubt-stored' : 'outcome-stored');
  return recorded;
}

async function record(
  target: Target,
  { id, attempts: attempt }: ActionRow,
  { outcome, durationMs }: Answer,
): Promise<ActionRow> {
  async function store(ledger: Ledger, row: ActionRow): Promise<ActionRow> {
    const isLate = row.status !== 'executing' || row.attempts !== attempt;
    if (isLate) {
      // It is evidence, whatever the table makes of it.
      const said = outcome.status === 'applied' ? { result: outcome.result } : { error: outcome.error };
      const late = entry(
        row,
        'late-outcome',
        { id, name: row.name, attempt, ...said },
        `${id}/${attempt}/${outcome.status}`,
      );
      await append(ledger.tx, row.runId, late);
    }
    return apply(ledger, row, { is: 'answered', attempt, outcome, note: isLate ? {} : { durationMs } });
  }

  return despiteOutage(target, () => target.withRow(id, store));
}

/**
 * Only this process knows whether a stored attempt was sent, and how it ended. Giving up would leave that to a person,
 * so it is worth sitting out a restart of Postgres.
 */
export async function despiteOutage<T>({ runtime }: { runtime: Runtime }, work: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + OUTAGE_PATIENCE_MS;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!isUnavailable(error) || Date.now() > deadline || runtime.db.pool.ending) throw error;
      await sleep(250);
    }
  }
}

function noReceipt(what: string): BelayError {
  const fix = 'Return undefined if there is no such write, and otherwise what identifies it, such as its id.';
  return new BelayError('result_invalid', `The look-up returned ${what}, which is no receipt.`, { fix });
}

export interface Answer {
  outcome: Outcome;
  durationMs: number;
}

export interface Argument {
  value: unknown;
  /** For its context. */
  before: unknown;
}

interface ExecuteOptions {
  argument: Argument;
  tx?: Transaction;
  /** Gets the receipt of an `execute` that ignored its signal and succeeded after the time-out. */
  onLate?: (answer: Answer) => void;
  mayGoOn?: () => Promise<boolean>;
}

/** The outside system that one ledger row writes to, as its action reaches it. The row itself changes as `act` goes. */
export class Target {
  readonly runtime: Runtime;
  readonly run: RunRow;
  /** Undefined if a deploy has taken the action away. */
  readonly spec: ActionSpec | undefined;
  readonly operation: Operation | undefined;
  readonly terms: Terms;
  /** Postgres's clock, as last read. */
  now: Date;
  /** Set while the row has a turn as a suspect. */
  endTurn?: () => void;
  readonly #at: Parameters<AtPoint>[1];

  private constructor(runtime: Runtime, run: RunRow, row: ActionRow) {
    const { id, kind, name } = row;
    this.runtime = runtime;
    this.run = run;
    this.spec = runtime.catalog.find(run, 'action', name)?.spec;
    this.operation = this.spec?.operations[kind];
    this.terms = termsOf(this.spec, kind);
    this.now = run.now;
    this.#at = { runId: run.id, place: row, action: { id, kind, name, transactional: this.spec?.transactional } };
  }

  static async of(runtime: Runtime, row: ActionRow): Promise<Target> {
    return new Target(runtime, await getRun(runtime.db, row.runId), row);
  }

  transaction<T>(work: (ledger: Ledger) => Promise<T>): Promise<T> {
    return withRun(this.runtime.db, this.run.id, (tx) => work(this.#ledger(tx)));
  }

  /** A transaction on one row, as it is under the lock. */
  withRow<T>(id: string, work: (ledger: Ledger, row: ActionRow) => Promise<T>): Promise<T> {
    return withRunAfter(
      this.runtime.db,
      this.run.id,
      (tx) => getAction(tx, id),
      (tx, row) => work(this.#ledger(tx), row),
    );
  }

  #ledger(tx: RunTx): Ledger {
    this.now = tx.now;
    return { ...this.runtime, tx };
  }

  apply(row: ActionRow, event: WriteEvent): Promise<ActionRow> {
    return this.transaction((ledger) => apply(ledger, row, event));
  }

  amend(row: ActionRow, change: Parameters<typeof amend>[2]): Promise<ActionRow> {
    return this.transaction(({ tx }) => amend(tx, row, change));
  }

  async reach(point: InjectionPoint): Promise<void> {
    await this.runtime.atPoint?.(point, this.#at);
  }

  /**
   * The first argument of `execute` and `lookUp`: a write's input, or for an undo the write that it takes back.
   */
  async argument(row: ActionRow, { inspected }: Pick<Recheck, 'inspected'> = {}): Promise<Argument> {
    const write = row.writeId ? await getAction(this.runtime.db, row.writeId) : row;
    const input = await inputOf(this.spec, inspected ?? write);
    const before = (): unknown => beforeOf(this.spec, inspected ?? write);
    if (!row.writeId) return { value: input, before: before() };
    const result = restore({ json: write.result, exact: write.exactResult });
    return { value: { input, before: before(), result }, before: before() };
  }

  /** Never throws. */
  async execute(row: ActionRow, { argument, tx, onLate, mayGoOn }: ExecuteOptions): Promise<Answer> {
    // No attempt is begun for a row whose definition is gone.
    const operation = this.operation as Operation;
    const { id: key, kind, name, input, agent, turn, attempts: attempt } = row;
    const site = { place: `${placeKey(row)}/${kind}`, agent, turn, attempt, name, input, effect: kind, key };
    // Under the run's lock, a second connection could wait for ever.
    const db = tx ? sqlOf(tx) : this.runtime.db;
    const startedAt = performance.now();
    const timed = (outcome: Outcome): Answer => ({ outcome, durationMs: Math.round(performance.now() - startedAt) });
    const invoked = await invoke(this, {
      kind: 'write',
      label: `"${name}"`,
      timeoutMs: this.terms.timeoutMs,
      mayGoOn,
      recorded: { kind, name, input, read: (result): Outcome => ({ status: 'applied', result }) },
      site: () => ({ ...site, kind: 'write', transactional: tx !== undefined }),
      code: (signal) =>
        operation.execute(
          argument.value as never,
          Object.assign(this.#context(argument, currentKey(row), signal, db), { tx }),
        ),
      read: async (returned, signal) => {
        const outcome = await receiptOf(
          operation,
          returned,
          { name, input: argument.value },
          { db, runId: this.run.id },
        );
        if (signal.aborted && outcome.status === 'applied') onLate?.(timed(outcome));
        return outcome;
      },
    });
    if (invoked.ok) return timed(invoked.value);
    const { error, thrown, wasCalled } = invoked;
    if (wasCalled) return timed({ status: isRefused(thrown) ? 'refused' : 'unknown', error, saved: isSaved(thrown) });
    // A recording may hold an outcome that was unknown.
    return timed({
      status: ['refused', 'not_recorded', 'read_only'].includes(error.code) ? 'refused' : 'unknown',
      error,
    });
  }

  /** The receipt, or undefined if the target has no such write. */
  async lookUp(row: ActionRow, operation: Operation): Promise<Invoked<Landed | undefined>> {
    const { recovery, timeoutMs } = this.terms;
    // A recorded write went nowhere, so there is nothing to find.
    if (this.run.trial?.recorded || !('lookUp' in recovery)) return { ok: true, value: undefined };
    const store = { db: this.runtime.db, runId: this.run.id };
    const code = async (signal: AbortSignal): Promise<Landed | undefined> => {
      // A target can still complete a request that it answered with a failure, so earlier keys are looked up too.
      for (const key of keysOf(row).toReversed()) {
        const argument = await this.argument(row);
        const returned = await through(
          () => ({ ...siteAt(row, row.attempts, row.kind), kind: 'look_up', name: row.name, input: row.input, signal }),
          () => recovery.lookUp(argument.value as never, this.#context(argument, key, signal)),
        );
        // An empty list is how many APIs say "none", and must not pass for a receipt.
        if (returned == null || returned === false || (Array.isArray(returned) && returned.length === 0)) continue;
        const receipt = await receiptOf(operation, returned, { name: row.name, input: argument.value }, store);
        if (receipt.status !== 'applied') throw new BelayError(receipt.error.code, receipt.error.message);
        if (showsNothing(returned) && (!operation.outputSchema || showsNothing(receipt.result)))
          throw noReceipt('an empty answer');
        if (isMessage(returned) && !operation.outputSchema) throw noReceipt('a message');
        return { result: receipt.result, exactResult: receipt.exactResult };
      }
      return undefined;
    };
    return invoke(this, { kind: 'look-up', label: `The look-up of "${row.name}"`, timeoutMs, code });
  }

  #context(
    { before }: Argument,
    idempotencyKey: string,
    signal: AbortSignal,
    db: Sql = this.runtime.db,
  ): WriteContext<unknown> {
    return withInternals(contextOf(this.run, { idempotencyKey, before, signal }), db, this.run);
  }
}
