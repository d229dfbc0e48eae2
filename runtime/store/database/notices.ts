import type pg from 'pg';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { newClient } from './connection.ts';
import { type Prepared, shared } from './prepared.ts';

type Handler = (payload: string) => void;

/** Reaches every process that listens, once its transaction, if any, has committed. */
export async function notify(
  db: { rows(sql: Prepared, values: unknown[]): Promise<unknown> },
  channel: string,
  payload: string,
): Promise<void> {
  await db.rows(shared('SELECT pg_notify($1, $2)'), [channel, payload]);
}

/**
 * Postgres's LISTEN, on one connection that opens with the first listener. A notice is only a hint: none arrives while
 * that connection is down, or through a pooler in transaction mode.
 */
export class Notices {
  readonly #config: pg.ClientConfig;
  readonly #handlers = new Map<string, Set<Handler>>();
  #connection: { client: pg.Client; ready: Promise<unknown> } | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(config: pg.ClientConfig) {
    this.#config = config;
  }

  /** Resolves, to the function that ends it, once Postgres has been told or has turned out to be down. */
  async listen(channel: string, handler: Handler): Promise<() => void> {
    const known = this.#handlers.get(channel);
    const handlers = known ?? new Set();
    this.#handlers.set(channel, handlers.add(handler));
    if (!this.#connection && !this.#retry) this.#connect();
    else if (!known) this.#subscribe(channel);
    await this.#connection?.ready;
    return () => void handlers.delete(handler);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    await this.#connection?.ready;
    await this.#connection?.client.end();
  }

  #connect(): void {
    this.#retry = undefined;
    if (this.#closed) return;
    const client = newClient(this.#config);
    client.on('notification', ({ channel, payload = '' }) => {
      for (const handler of this.#handlers.get(channel) ?? []) handler(payload);
    });
    client.on('error', () => this.#drop(client));
    this.#connection = { client, ready: client.connect().catch(() => this.#drop(client)) };
    for (const channel of this.#handlers.keys()) this.#subscribe(channel);
  }

  #subscribe(channel: string): void {
    if (!this.#connection) return;
    const { client, ready } = this.#connection;
    const isCurrent = (): boolean => this.#connection?.client === client;
    this.#connection.ready = ready
      .then(() => (isCurrent() ? client.query(`LISTEN ${client.escapeIdentifier(channel)}`) : undefined))
      .catch(() => this.#drop(client));
  }

  #drop(client: pg.Client): void {
    if (this.#connection?.client !== client) return;
    this.#connection = undefined;
    client.end().catch(() => {});
    if (!this.#closed) this.#retry = setTimeout(() => this.#connect(), SECOND_MS);
  }
}
