// The tokens of MCP servers that a person has logged in to, which all workers share.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { host, type LoginStore } from '../../../src/adapters/mcp/oauth/logins.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { isUnavailable, type Queryable } from '../database/database.ts';

const SAVE_AGAIN_MS = 250;

/** Lets the MCP servers of this process's config use the logins. Stopping waits until a new refresh token is stored. */
export function lendLogins(db: Queryable): { stop(): Promise<void> } {
  const renewing = new Set<Promise<unknown>>();
  const store: LoginStore = {
    read: (server) => readLogin(db, server),
    renew(...args) {
      const renewal = renewLogin(db, ...args).finally(() => renewing.delete(renewal));
      renewing.add(renewal);
      return renewal;
    },
  };
  host.stores.add(store);
  return {
    async stop() {
      host.stores.delete(store);
      await Promise.allSettled(renewing);
    },
  };
}

export async function saveLogin(db: Queryable, server: string, login: object): Promise<void> {
  await db.rows(
    `INSERT INTO belay.mcp_logins (server, sealed) VALUES ($1, $2)
     ON CONFLICT (server) DO UPDATE SET sealed = $2, version = DEFAULT, renewing_until = NULL`,
    [server, await sealed(db, server, login)],
  );
}

export async function removeLogin(db: Queryable, server: string): Promise<boolean> {
  return (await db.rows('DELETE FROM belay.mcp_logins WHERE server = $1 RETURNING 1', [server])).length > 0;
}

async function readLogin(db: Queryable, server: string): ReturnType<LoginStore['read']> {
  const [row] = await db.rows<{ sealed: string; version: string }>(
    'SELECT sealed, version FROM belay.mcp_logins WHERE server = $1',
    [server],
  );
  if (!row) return undefined;
  // Loaded late, since most workers have no login.
  const { compactDecrypt } = await import('jose');
  for (const form of (await db.seal()).formsOf(purpose(server))) {
    const opened = await compactDecrypt(row.sealed, keyOf(form)).catch(() => undefined);
    if (opened) return { login: JSON.parse(Buffer.from(opened.plaintext).toString()), version: row.version };
  }
  const fix = `Set the same on every process, or run "belay mcp login ${server}" with theirs.`;
  const problem = `The login of the MCP server "${server}" was stored under another BELAY_SECRET.`;
  throw new BelayError('no_access_token', `${problem} ${fix}`, { fix });
}

/** A lease and not a lock, so that no connection is held while the issuer answers, and losing one does not end the turn. */
async function renewLogin(
  db: Queryable,
  ...[server, version, refresh]: Parameters<LoginStore['renew']>
): ReturnType<LoginStore['renew']> {
  const endsAt = Date.now() + limits.mcpRenewTurnMs;
  const update = (change: string, ...values: unknown[]): Promise<unknown[]> =>
    db.rows(`UPDATE belay.mcp_logins SET ${change} WHERE server = $1 AND version = $2`, [server, version, ...values]);
  const turn = await db.rows(
    `UPDATE belay.mcp_logins SET renewing_until = belay.now() + $3 * interval '1 ms'
     WHERE server = $1 AND version = $2 AND coalesce(renewing_until < belay.now(), true) RETURNING 1`,
    [server, version, limits.mcpRenewTurnMs],
  );
  if (turn.length === 0) return undefined;
  const login = await refresh().catch(async (error: unknown) => {
    await update('renewing_until = NULL').catch(() => {});
    throw error;
  });
  const text = await sealed(db, server, login);
  // The old refresh token may be spent, and this is the only copy of the new one.
  for (; ; await sleep(SAVE_AGAIN_MS)) {
    try {
      await update('sealed = $3, version = DEFAULT, renewing_until = NULL', text);
      return login;
    } catch (error) {
      if (!isUnavailable(error) || Date.now() > endsAt) throw error;
    }
  }
}

async function sealed(db: Queryable, server: string, login: object): Promise<string> {
  const { CompactEncrypt } = await import('jose');
  const key = keyOf((await db.seal()).over(purpose(server)));
  const content = Buffer.from(JSON.stringify(login));
  return new CompactEncrypt(content).setProtectedHeader({ alg: 'dir', enc: 'A256GCM' }).encrypt(key);
}

/** No hash that is sealed and stored has a space, so none of those is a key. */
function purpose(server: string): string {
  return `mcp login ${server}`;
}

function keyOf(form: string): Uint8Array {
  return createHash('sha256').update(form).digest();
}
