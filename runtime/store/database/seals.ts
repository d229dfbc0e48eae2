// A run's id, a business key and a total's group outlive their run as hashes, and may have been made from a person's name.
// Whoever can make the same hash can confirm a guess, so each is sealed:
//
//   s:…  hashed again with this database's salt. It matches nothing from elsewhere, but the salt is in every dump.
//   k:…  that, keyed with BELAY_SECRET, which Postgres never sees. A dump then confirms nothing.
//
// The second is made from the first, so a secret that is set later also covers what was removed before.
import { createHash, createHmac } from 'node:crypto';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';

interface Sql {
  rows<Row>(sql: string, values?: unknown[]): Promise<Row[]>;
}

/** No default can stand in for the secret: every process needs the same one for ever, and Postgres must not hold it. */
export const UNSEALED = {
  message:
    'BELAY_SECRET is not set, so a dump of the database can confirm an erased name or address that was part of a run id, a business key or the group of a total.',
  fix: 'Make one with "openssl rand -hex 32", and set it on every process. Workers then seal what was erased before, though not in older backups.',
};

export class Seal {
  readonly #salt: string;
  readonly #secret: string | undefined;
  readonly #deployment: string;
  /** For `belay.sealed`, which stops a process that lacks the database's secret. */
  readonly check: string;

  constructor(salt: string, secret: string | undefined, deployment = '') {
    this.#deployment = deployment;
    this.#salt = salt;
    this.#secret = secret;
    this.check = secret ? this.strengthen(salt) : '';
  }

  get hasSecret(): boolean {
    return this.#secret !== undefined;
  }

  /** The form in which to store a hash. */
  over(hash: string): string {
    return this.strengthen(this.#salted(hash));
  }

  /** The form in which to show a hash to another system. Deployments whose databases are copies of one do not share it. */
  forOutsiders(hash: string): string {
    return this.over(JSON.stringify([this.#deployment, hash]));
  }

  /** The forms in which it may have been stored. */
  formsOf(hash: string): string[] {
    return [this.#salted(hash), this.over(hash)];
  }

  strengthen(salted: string): string {
    return this.#secret ? `k:${createHmac('sha256', this.#secret).update(salted).digest('hex')}` : salted;
  }

  #salted(hash: string): string {
    return `s:${createHash('sha256').update(this.#salt).update(hash).digest('hex')}`;
  }
}

export async function readSeal(db: Sql, secret: string | undefined, deployment?: string): Promise<Seal> {
  const [sealing] = await db.rows<{ salt: string }>('SELECT salt FROM belay.sealing');
  if (!sealing)
    throw new BelayError('invalid_config', 'The table belay.sealing is empty.', { fix: 'Restore its row.' });
  return new Seal(sealing.salt, secret, deployment);
}

export function readSecret({ BELAY_SECRET: secret }: NodeJS.ProcessEnv): string | undefined {
  if (!secret || secret.length >= limits.shortestSecretChars) return secret || undefined;
  throw new BelayError('invalid_usage', `BELAY_SECRET has under ${limits.shortestSecretChars} characters.`, {
    fix: 'Make one with "openssl rand -hex 32".',
  });
}

/** The first process that has a secret binds the database to it. Throws `invalid_config` in one that has another, or none. */
export async function requireSecret(db: Sql, seal: Seal): Promise<void> {
  if (seal.hasSecret)
    await db.rows('UPDATE belay.sealing SET secret_check = $1 WHERE secret_check IS NULL', [seal.check]);
  await refuseOtherSecret(db, seal);
}

export async function refuseOtherSecret(db: Sql, { check, hasSecret }: Seal): Promise<void> {
  if ((await db.rows('SELECT FROM belay.sealing WHERE secret_check <> $1', [check])).length === 0) return;
  const problem = hasSecret
    ? 'is not the one that this database is sealed with'
    : 'is not set, and this database is sealed with one';
  throw new BelayError('invalid_config', `BELAY_SECRET ${problem}.`, {
    fix: 'Give every process the same one. Without it, the business keys of removed runs could not be found.',
  });
}
