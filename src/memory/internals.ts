// How the package's ready-made tools reach Belay's own Postgres. It is no part of the public surface.

import type { Transaction } from '../define/action.ts';
import type { CallContext } from '../define/context.ts';
import { type FileOwner, ownersFor } from '../files/statements.ts';
import type { Replaying } from '../replies/replay.ts';
import type { Sql } from './statements.ts';

export interface Internals {
  db: Sql;
  tenant: string;
  mode: string;
  /** The runs whose files may be opened. */
  fileOwners: string[];
  run: Replaying;
}

const INTERNALS = Symbol.for('belay.internals');

/** A shadow run reads the live memory. It makes no write, so it cannot add to it. */
export function withInternals<Context extends CallContext>(
  context: Context,
  db: Sql,
  run: Pick<Internals, 'tenant' | 'mode'> & FileOwner & Replaying,
): Context {
  const mode = run.mode.startsWith('shadow:') ? 'live' : run.mode;
  return Object.assign(context, {
    [INTERNALS]: { db, tenant: run.tenant, mode, fileOwners: ownersFor(run), run } satisfies Internals,
  });
}

/** For the context of a function step, or of a tool's or an action's `execute`. */
export function internalsOf(context: CallContext): Internals {
  return (context as CallContext & { [INTERNALS]: Internals })[INTERNALS];
}

/** `own` is the same transaction, read with Belay's type parsers and not the application's. */
export function withOwnTypes(tx: Transaction, own: Transaction): Transaction {
  return Object.assign(tx, { [INTERNALS]: own });
}

/** For the store's functions, inside a transactional action. */
export function sqlOf(tx: Transaction): Sql {
  const own = (tx as Transaction & { [INTERNALS]: Transaction })[INTERNALS];
  return { rows: async <Row>(sql: string, values?: unknown[]) => (await own.query(sql, values)).rows as Row[] };
}
