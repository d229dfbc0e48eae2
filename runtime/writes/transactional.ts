// An action that writes to Belay's own Postgres. The write and its ledger row commit together or not at all, so its
// outcome is never unknown. This is the one place where users' code runs under the run's lock.
import pg from 'pg';
import { loop } from '../../src/callbacks/callback.ts';
import type { Transaction } from '../../src/define/action.ts';
import { BelayError, failureOf } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { withOwnTypes } from '../../src/memory/internals.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { Semaphore } from '../invoke/semaphore.ts';
import type { Database, Tx } from '../store/database/database.ts';
import { ownTypes } from '../store/database/type-parsers.ts';
import { apply } from './engine.ts';
import type { WriteEvent } from './events.ts';
import { START_GRACE_MS } from './recovery.ts';
import { type Answer, type Argument, beginAttempt, type Recheck, type Target } from './send.ts';

const shares = new WeakMap<Database, { all: Semaphore; byAction: Map<string, Semaphore> }>();

/**
 * Each transactional action holds a connection for as long as it runs. So they have a share of the pool, and one action a
 * share of that. The wait comes before the recheck, and holds no connection, no resource and no slot.
 */
export function withinShare<T>(
  { runtime: { db }, spec }: Target,
  { name }: ActionRow,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  if (!spec?.transactional) return work();
  const share = shares.get(db) ?? { all: new Semaphore(limits.transactionalConnections), byAction: new Map() };
  const own: Semaphore = share.byAction.get(name) ?? new Semaphore(limits.connectionsPerAction);
  shares.set(db, share);
  share.byAction.set(name, own);
  return own.run(() => share.all.run(work, signal), signal);
}

export async function sendInTransaction(
  target: Target,
  row: ActionRow,
  recheck: Recheck,
): Promise<ActionRow | undefined> {
  const argument = await target.argument(row, recheck);
  let failed: WriteEvent<'rolled-back'> | undefined;
  const blockedAtStart = loop.blockedMs;
  try {
    const written = await target.transaction(async (ledger) => {
      failed = undefined;
      const begun = await beginAttempt(ledger, recheck);
      if ('stay' in begun) return begun.stay;
      const { attempt } = begun;
      await target.reach('attempt-stored');
      const { outcome, durationMs } = await execute(target, ledger.tx, attempt, argument);
      await target.reach('target-answered');
      const note = { durationMs };
      if (outcome.status === 'applied')
        return apply(ledger, attempt, { is: 'answered', attempt: attempt.attempts, outcome, note });
      failed = { is: 'rolled-back', outcome, note };
      throw new BelayError(outcome.error.code, outcome.error.message);
    });
    await target.reach('outcome-stored');
    return written;
  } catch (error) {
    if (!failed) throw error;
    // Postgres ends a transaction that is idle for too long, as it is while the event loop is blocked. The first time,
    // that costs no attempt. `checks` keeps an action that blocks the loop itself from going on for ever.
    const wasEnded = loop.blockedSince(blockedAtStart) > target.terms.timeoutMs && row.checks === 0;
    return wasEnded ? target.amend(row, { checks: 1 }) : target.apply(row, failed);
  }
}

async function execute(target: Target, ledger: Tx, attempt: ActionRow, argument: Argument): Promise<Answer> {
  const { client } = ledger;
  const limitMs = String(target.terms.timeoutMs + START_GRACE_MS);
  // Not a `change`: this also sends those that are held, which users' statements would overtake.
  await ledger.rows(
    "SELECT set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true)",
    [limitMs],
  );
  let isOver = false;
  const readingWith = (types: pg.CustomTypesConfig): Transaction => ({
    async query(text, values) {
      // By then the connection may be in another run's transaction.
      if (isOver) throw new Error('The transaction is over.');
      if (endsTransaction(text)) throw new BelayError('invalid_definition', 'Belay ends this transaction itself.');
      // The extended protocol takes one statement, so no second one can hide a COMMIT.
      const query = { text, values, types, queryMode: 'extended', query_timeout: Number(limitMs) };
      return client.query(query);
    },
  });
  // Users' statements are read as on a connection of their own.
  const tx = withOwnTypes(readingWith(pg.types), readingWith(ownTypes));
  const answer = await target.execute(attempt, { argument, tx });
  isOver = true;
  if (answer.outcome.status !== 'applied') return answer;
  // A deferred constraint, or an error that `execute` swallowed, is this attempt's failure and not the ledger's.
  return client.query('SET CONSTRAINTS ALL IMMEDIATE').then(
    () => answer,
    (error: unknown) => ({ ...answer, outcome: { status: 'unknown', error: failureOf(error) } }),
  );
}

const TRANSACTION_CONTROL =
  /^(begin|start|commit|end|abort|prepare transaction|rollback(?! (work |transaction )?to\b))\b/i;
/** Enough to tell `ROLLBACK WORK TO` a savepoint from a rollback of everything. */
const WORDS = 3;

/** Whether one SQL statement would begin or end a transaction. Query builders often put a comment first. */
export function endsTransaction(sql: string): boolean {
  const words: string[] = [];
  // Postgres's block comments nest.
  let depth = 0;
  const tokens = /\/\*|\*\/|--|\w+/g;
  for (let token = tokens.exec(sql); token && words.length < WORDS; token = tokens.exec(sql)) {
    const [text] = token;
    if (text === '/*') depth++;
    else if (depth > 0) depth -= Number(text === '*/');
    else if (text === '--') tokens.lastIndex += sql.slice(tokens.lastIndex).search(/[\r\n]|$/);
    else words.push(text);
  }
  return TRANSACTION_CONTROL.test(words.join(' '));
}
