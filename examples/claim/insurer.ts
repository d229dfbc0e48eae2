// A stand-in for the insurer's own systems. Its records are in Postgres, so they outlive a worker that a drill kills.
import { randomUUID } from 'node:crypto';
import { Refused } from 'belay-agents';
import pg from 'pg';
import { z } from 'zod';

export const Part = z.enum(['windscreen', 'bumper', 'door', 'tyre']);
export type Part = z.infer<typeof Part>;

export const Policy = z.object({ covers: z.array(Part).min(1), excessCents: z.int().nonnegative() });
export const Claim = z.object({ customer: z.string(), paidCents: z.int(), isClosed: z.boolean() });
export type Claim = z.infer<typeof Claim>;

export const REPAIR_CENTS: Record<Part, number> = { windscreen: 48_000, bumper: 72_000, door: 260_000, tyre: 19_000 };
/** Every customer has the same one. */
export const POLICY: z.infer<typeof Policy> = { covers: ['windscreen', 'bumper', 'door'], excessCents: 15_000 };
export const HANDBOOK = {
  excess: 'The excess is the part of a repair that you pay yourself. We pay the rest.',
  garage: 'You may choose any garage. It tells us when the repair is done.',
};

export const insurer = {
  /** One claim for each chat, however often this is called. */
  async openClaim(customer: string, chat: string): Promise<string> {
    const [claim] = await query<{ id: string }>(
      `INSERT INTO insurer.claims (id, customer, chat) VALUES ($1, $2, $3)
       ON CONFLICT (customer, chat) DO UPDATE SET chat = $3 RETURNING id`,
      [`C-${randomUUID().slice(0, 8).toUpperCase()}`, customer, chat],
    );
    return claim?.id ?? '';
  },

  async claim(id: string): Promise<Claim> {
    const [claim] = await query<Claim>(
      `SELECT customer, is_closed AS "isClosed",
         (SELECT coalesce(sum(cents), 0)::integer FROM insurer.payouts WHERE claim = $1) AS "paidCents"
       FROM insurer.claims WHERE id = $1`,
      [id],
    );
    if (!claim) throw new Refused(`There is no claim ${id}.`);
    return claim;
  },

  payouts: (id: string) => query<{ cents: number }>('SELECT cents FROM insurer.payouts WHERE claim = $1', [id]),

  /** Pays once for each key. */
  async pay(id: string, cents: number, key: string): Promise<{ paidCents: number }> {
    await query('INSERT INTO insurer.payouts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [key, id, cents]);
    return { paidCents: cents };
  },

  async close(id: string): Promise<{ closed: string }> {
    await query('UPDATE insurer.claims SET is_closed = true WHERE id = $1', [id]);
    return { closed: id };
  },
};

const TABLES = `
  SELECT pg_advisory_xact_lock(hashtext('insurer'));
  CREATE SCHEMA IF NOT EXISTS insurer;
  CREATE TABLE IF NOT EXISTS insurer.claims (
    id text PRIMARY KEY, customer text, chat text, is_closed boolean DEFAULT false, UNIQUE (customer, chat)
  );
  CREATE TABLE IF NOT EXISTS insurer.payouts (key text PRIMARY KEY, claim text REFERENCES insurer.claims, cents integer)`;

let pool: pg.Pool | undefined;
let hasTables = false;

/** It connects on first use, since `belay dev` sets DATABASE_URL only after the config has loaded. */
async function query<Row extends object>(sql: string, values: unknown[]): Promise<Row[]> {
  pool ??= new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4, allowExitOnIdle: true }).on(
    'error',
    () => {},
  );
  if (!hasTables) await pool.query(TABLES);
  hasTables = true;
  return (await pool.query<Row>(sql, values)).rows;
}
