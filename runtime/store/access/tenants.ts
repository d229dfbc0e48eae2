// What belongs to a tenant: its runs, and all that hangs from them.

import type { Reader } from '../../../src/api/identity.ts';
import { isUuid, type Queryable } from '../database/database.ts';
import { driver } from '../database/driver.ts';
import { shared } from '../database/prepared.ts';

/** A condition on a run or a review. The name is a literal, so that any list can add it without a parameter. */
export function inTenantOf({ tenant }: Reader, table: 'r' | 'v'): string {
  return tenant === undefined ? 'true' : `${table}.tenant = ${driver().escapeLiteral(tenant)}`;
}

/**
 * The stored id of the run that a bound caller knows by this id. Ids are unique in the whole deployment, so one that such
 * a caller chooses gets its tenant in front. It can then neither take an id from another tenant nor find one taken.
 */
export async function runIdIn(db: Queryable, tenant: string, id: string): Promise<string> {
  const prefix = tenantPrefix(tenant);
  return id.startsWith(prefix) || (await tenantHas(db, tenant, 'run', id)) ? id : prefix + id;
}

export function tenantPrefix(tenant: string): string {
  return `${encodeURIComponent(tenant)}:`;
}

const RUN_ID_OF = {
  run: '$1',
  action: '(SELECT run_id FROM belay.actions WHERE id = $1)',
  review: '(SELECT run_id FROM belay.reviews WHERE id = $1)',
};
export type Owned = keyof typeof RUN_ID_OF;

export async function tenantHas(db: Queryable, tenant: string, kind: Owned, id: string): Promise<boolean> {
  if (kind !== 'run' && !isUuid(id)) return false;
  const sql = shared(`SELECT FROM belay.runs WHERE id = ${RUN_ID_OF[kind]} AND tenant = $2`);
  return (await db.rows(sql, [id, tenant])).length > 0;
}

export async function isAnyForeign(db: Queryable, tenant: string, runIds: string[]): Promise<boolean> {
  const sql = 'SELECT FROM belay.runs WHERE id = ANY($1) AND tenant <> $2 LIMIT 1';
  return (await db.rows(sql, [runIds, tenant])).length > 0;
}
