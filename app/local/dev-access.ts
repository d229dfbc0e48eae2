import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { newSignInCode } from '../../runtime/store/access/sessions.ts';
import { findToken, newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';

export const DEFAULT_DATA_DIR = '.belay';
export const DEFAULT_PORT = 7420;
export const DEV_NAME = 'dev';

/** How to reach a running `belay dev`. */
export interface DevAccess {
  url: string;
  /** Holds every role, and stays the same for one data directory until it is revoked. */
  token: string;
  databaseUrl: string;
  temporalAddress: string;
}

export function accessFile(dataDir: string): string {
  return join(dataDir, 'dev.json');
}

export function readDevAccess(dataDir: string): Promise<DevAccess | undefined> {
  return readFile(accessFile(dataDir), 'utf8')
    .then((text) => JSON.parse(text) as DevAccess)
    .catch(() => undefined);
}

/** DATABASE_URL, or else the database of the `belay dev` that is running on `dataDir`. */
export async function findDatabaseUrl(dataDir: string): Promise<string | undefined> {
  return process.env.DATABASE_URL || (await readDevAccess(dataDir))?.databaseUrl;
}

/** The token in the file, or a new one if there is none or it has been revoked. */
export async function keptToken(db: Queryable, path: string, caller: Caller): Promise<string> {
  const kept = (await readFile(path, 'utf8').catch(() => '')).trim();
  const token = kept && (await findToken(db, kept))?.status !== 'revoked' ? kept : newToken();
  if (token !== kept) await writeFile(path, token, { mode: 0o600 });
  await saveToken(db, token, caller);
  return token;
}

/** Holds a code that works once and not for long, since a URL ends up in histories and logs. */
export async function signInLink(db: Queryable, { url, token }: DevAccess): Promise<string> {
  const stored = await findToken(db, token);
  if (stored?.status === 'active') return `${url}/sign-in/link?code=${await newSignInCode(db, stored.id)}`;
  throw new BelayError('unauthenticated', 'The token of "belay dev" has been revoked.', {
    fix: 'Restart "belay dev", which then makes a new one.',
  });
}
