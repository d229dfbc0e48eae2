import { createHash, randomBytes } from 'node:crypto';
import type { Caller } from '../../../src/api/identity.ts';
import type { Permission } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import type { Queryable } from '../database/database.ts';
import { shared } from '../database/prepared.ts';

export interface StoredToken {
  id: string;
  name: string;
  /** Whose it is: the name under which they sign in, or a program's. */
  holder: string | null;
  tenant: string | null;
  agent: string | null;
  roles: string[];
  can: Permission[] | null;
  status: 'active' | 'expired' | 'revoked';
  createdAt: Date;
  expiresAt: Date | null;
  lastUsedAt: Date | null;
}

const COLUMNS = `id, name, holder, tenant, agent, roles, can, created_at, expires_at, last_used_at,
  CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN expires_at <= belay.now() THEN 'expired' ELSE 'active' END AS status`;
const USE_IS_DUE = `(last_used_at IS NULL OR last_used_at < belay.now() - ${limits.tokenUseMs} * interval '1 millisecond')`;

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

export function newToken(): string {
  return `belay_${newSecret()}`;
}

/** Only the hash is stored. A fast hash will do, since a secret is 256 random bits. */
export function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}

/** Changes nothing about a token that is already stored, so a revoked one stays revoked. */
export async function saveToken(
  db: Queryable,
  token: string,
  caller: Caller & { holder?: string },
  lifetimeMs?: number,
): Promise<void> {
  await db.rows(
    `INSERT INTO belay.tokens (hash, name, roles, can, expires_at, holder, tenant, agent)
     VALUES ($1, $2, $3, $4, belay.now() + $5 * interval '1 millisecond', $6, $7, $8) ON CONFLICT DO NOTHING`,
    [hashOf(token), caller.name, caller.roles, caller.can, lifetimeMs, caller.holder, caller.tenant, caller.agent],
  );
}

export async function findToken(db: Queryable, token: string): Promise<StoredToken | undefined> {
  return (await db.rows<StoredToken>(`SELECT ${COLUMNS} FROM belay.tokens WHERE hash = $1`, [hashOf(token)]))[0];
}

/** Finds a token, and notes the use of an active one unless a use was noted a moment ago. */
export async function useToken(
  db: Queryable,
  by: { token: string } | { id: string },
): Promise<StoredToken | undefined> {
  const [column, value] = 'token' in by ? ['hash', hashOf(by.token)] : ['id', by.id];
  const [found] = await db.rows<StoredToken & { useIsDue: boolean }>(
    shared(`SELECT ${COLUMNS}, ${USE_IS_DUE} AS use_is_due FROM belay.tokens WHERE ${column} = $1`),
    [value],
  );
  if (found?.status === 'active' && found.useIsDue) {
    await db.rows(`UPDATE belay.tokens SET last_used_at = belay.now() WHERE id = $1 AND ${USE_IS_DUE}`, [found.id]);
  }
  return found;
}

export function holderOf({ name, roles, can, tenant, agent }: StoredToken): Caller {
  return { name, roles, ...(can && { can }), ...(tenant !== null && { tenant }), ...(agent !== null && { agent }) };
}

export function listTokens(db: Queryable): Promise<StoredToken[]> {
  return db.rows(`SELECT ${COLUMNS} FROM belay.tokens ORDER BY created_at, id`);
}

/** Those that reach this tenant. Also those that have ended, since what was approved with them stands. */
export function tokensNamed(db: Queryable, names: string[], tenant: string): Promise<StoredToken[]> {
  const sql = `SELECT ${COLUMNS} FROM belay.tokens WHERE name = ANY($1) AND coalesce(tenant, $2) = $2`;
  return db.rows(sql, [names, tenant]);
}

/** Picks among the credentials of one name: `$2` is a tenant, or '' for those bound to none, or null for all. */
export const OF_TENANT = "($2::text IS NULL OR coalesce(tenant, '') = $2)";

/** The tenants in which a token or a single sign-on has this name, with '' for none. */
export async function tenantsOfName(db: Queryable, name: string): Promise<string[]> {
  const rows = await db.rows<{ tenant: string }>(
    `SELECT coalesce(tenant, '') AS tenant FROM belay.tokens WHERE name = $1 AND revoked_at IS NULL
     UNION SELECT coalesce(tenant, '') FROM belay.sessions WHERE name = $1 AND token_id IS NULL ORDER BY 1`,
    [name],
  );
  return rows.map(({ tenant }) => tenant);
}

export function assignTokens(db: Queryable, name: string, holder: string, tenant?: string): Promise<StoredToken[]> {
  const sql = `UPDATE belay.tokens SET holder = $3 WHERE name = $1 AND ${OF_TENANT} RETURNING ${COLUMNS}`;
  return db.rows(sql, [name, tenant, holder]);
}

/** Revokes the token with this id, or every token with this name. Safe to repeat. */
export function revokeTokens(db: Queryable, idOrName: string, tenant?: string): Promise<StoredToken[]> {
  return db.rows(
    `UPDATE belay.tokens SET revoked_at = coalesce(revoked_at, belay.now())
     WHERE (id::text = lower($1) OR name = $1) AND ${OF_TENANT} RETURNING ${COLUMNS}`,
    [idOrName, tenant],
  );
}
