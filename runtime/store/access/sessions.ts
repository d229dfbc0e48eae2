// Browser sessions, and the codes of the links that open one.

import type { Caller } from '../../../src/api/identity.ts';
import { limits } from '../../../src/limits.ts';
import type { Queryable } from '../database/database.ts';
import { hashOf, holderOf, newSecret, OF_TENANT, useToken } from './tokens.ts';

/** Someone who showed a token, or whom the issuer vouched for. */
export type SessionOwner = Pick<Caller, 'name' | 'tenant'> & ({ tokenId: string } | { roles: string[] });

/** Returns the secret for the cookie. */
export async function openSession(db: Queryable, owner: SessionOwner): Promise<string> {
  await db.rows('DELETE FROM belay.sessions WHERE expires_at <= belay.now()');
  await db.rows(
    `DELETE FROM belay.sessions
     WHERE hash IN (SELECT hash FROM belay.sessions WHERE name = $1 AND ${OF_TENANT} ORDER BY expires_at DESC OFFSET $3)`,
    [owner.name, owner.tenant ?? '', limits.sessionsPerName - 1],
  );
  const secret = newSecret();
  const [tokenId, roles] = 'tokenId' in owner ? [owner.tokenId, null] : [null, owner.roles];
  await db.rows(
    `INSERT INTO belay.sessions (hash, name, token_id, roles, expires_at, tenant)
     VALUES ($1, $2, $3, $4, belay.now() + $5 * interval '1 millisecond', $6)`,
    [hashOf(secret), owner.name, tokenId, roles, limits.sessionMs, owner.tenant],
  );
  return secret;
}

/** `needsTenant`: a single sign-on from before the tenant claim was configured must not go on reaching every tenant. */
export async function sessionCaller(db: Queryable, secret: string, needsTenant = false): Promise<Caller | undefined> {
  const [session] = await db.rows<{ name: string; tokenId: string | null; roles: string[]; tenant: string | null }>(
    'SELECT name, token_id, roles, tenant FROM belay.sessions WHERE hash = $1 AND expires_at > belay.now()',
    [hashOf(secret)],
  );
  if (!session) return undefined;
  const { name, tokenId, roles, tenant } = session;
  if (!tokenId && tenant !== null) return { name, roles, tenant };
  if (!tokenId) return needsTenant ? undefined : { name, roles };
  const token = await useToken(db, { id: tokenId });
  return token?.status === 'active' ? holderOf(token) : undefined;
}

export async function closeSession(db: Queryable, secret: string): Promise<void> {
  await db.rows('DELETE FROM belay.sessions WHERE hash = $1', [hashOf(secret)]);
}

/** Returns how many there were. */
export async function closeSessionsOf(db: Queryable, name: string, tenant?: string): Promise<number> {
  const sql = `DELETE FROM belay.sessions WHERE name = $1 AND ${OF_TENANT} RETURNING 1`;
  return (await db.rows(sql, [name, tenant])).length;
}

export async function newSignInCode(db: Queryable, tokenId: string): Promise<string> {
  await db.rows('DELETE FROM belay.sign_in_codes WHERE expires_at <= belay.now()');
  const code = newSecret();
  await db.rows(
    `INSERT INTO belay.sign_in_codes (hash, token_id, expires_at)
     VALUES ($1, $2, belay.now() + $3 * interval '1 millisecond')`,
    [hashOf(code), tokenId, limits.signInLinkMs],
  );
  return code;
}

/** The id of the code's token, for the first to ask and nobody after. */
export async function spendSignInCode(db: Queryable, code: string): Promise<string | undefined> {
  const [spent] = await db.rows<{ tokenId: string }>(
    'DELETE FROM belay.sign_in_codes WHERE hash = $1 AND expires_at > belay.now() RETURNING token_id',
    [hashOf(code)],
  );
  return spent?.tokenId;
}
