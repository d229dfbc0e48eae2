import type pg from 'pg';
import { currentAccount } from '../../../src/callbacks/callback.ts';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { formatDuration, MINUTE_MS, SECOND_MS } from '../../../src/time/duration.ts';
import type { Fact } from '../telemetry/facts.ts';
import { Sequence, SharedTrips } from './batches.ts';
import { connectionProblem, driverUrl, newClient } from './connection.ts';
import { driver } from './driver.ts';
import { Locks } from './locks.ts';
import { Notices } from './notices.ts';
import { type Prepared, prepared, StatementNames } from './prepared.ts';
import { readSeal, type Seal } from './seals.ts';
import { makeTrip, type Rows, type Statement, statement } from './trip.ts';
import { Turns } from './turns.ts';
import { ownTypes } from './type-parsers.ts';

/** Rows come back with camelCase keys. A lost connection throws `unavailable`. */
export interface Queryable {
  rows<Row>(sql: string | Prepared, values?: unknown[]): Promise<Row[]>;
  /** For a statement whose rows nobody reads. In a transaction it goes with the next one, which also gets its error. */
  change(sql: string | Prepared, values?: unknown[]): Promise<void>;
  /** Tells this process's relay that the outbox has a new row, once that row is committed. */
  announce(): void;
  /** Tells this process's metrics, spans and logs of a change, once it is committed. */
  report(fact: Fact): void;
  /** What hashes are sealed with before they outlive their run. */
  seal(): Promise<Seal>;
}

export interface Tx extends Queryable {
  /** What is sent on it overtakes a `change` that has yet to leave. */
  readonly client: pg.PoolClient;
  readonly locks: Locks;
}

/** What was read has changed since, so nothing was written. Read again. */
export class Conflict extends Error {
  override readonly name = 'Conflict';
}

const ROUNDS = 25;

/** Starts over from a fresh reading whenever someone else's change has come in between. */
export async function untilCurrent<T>(readAndChange: () => Promise<T>): Promise<T> {
  for (let round = 1; ; round++) {
    try {
      return await readAndChange();
    } catch (error) {
      // Past the limit Temporal's retry takes over, with its back-off.
      if (!(error instanceof Conflict) || round === ROUNDS) throw error;
    }
  }
}

const DEADLOCK = '40P01';
const ATTEMPTS = 5;
const CONNECTIONS = 20;
const CONNECT_MS = 15 * SECOND_MS;
/** A new connection has to prepare every statement again. Some load balancers forget one that is idle for four minutes. */
const IDLE_MS = 3 * MINUTE_MS;
/** A stalled process must not keep its locks for ever. */
const IDLE_IN_TRANSACTION_MS = 10 * SECOND_MS;
/** SQLSTATE classes for connections, resources and shutdowns; a read-only standby; the idle time-out above. */
const OUTAGE = /^(08|53|57|25006|25P03)/;

const BEGIN = statement(prepared('BEGIN ISOLATION LEVEL READ COMMITTED'));
const LIMIT_IDLING = statement(prepared(`SET LOCAL idle_in_transaction_session_timeout = ${IDLE_IN_TRANSACTION_MS}`));
const COMMIT = statement(prepared('COMMIT'));

export class Database implements Queryable {
  readonly pool: pg.Pool;
  readonly turns = new Turns(CONNECTIONS, CONNECT_MS);
  readonly notices: Notices;
  readonly outboxListeners = new Set<() => void>();
  readonly factListeners = new Set<(fact: Fact) => void>();
  readonly deadlockListeners = new Set<(where: string | undefined) => void>();
  readonly #names = new StatementNames();
  readonly #shared = new SharedTrips();
  readonly #secret: string | undefined;
  readonly #deployment: string | undefined;
  #seal?: Seal;

  /** `deployment`: the Temporal namespace and task queue, which go into idempotency keys. */
  constructor(url: string, secret?: string, deployment?: string) {
    this.#deployment = deployment;
    this.#secret = secret;
    const config = {
      connectionString: driverUrl(url),
      types: ownTypes,
      application_name: 'belay',
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: 60 * SECOND_MS,
    };
    this.pool = new (driver().Pool)({
      ...config,
      max: CONNECTIONS,
      idleTimeoutMillis: IDLE_MS,
      Client: newClient as unknown as typeof pg.Client,
    });
    this.notices = new Notices(config);
    // A broken connection also fails its query. Unheard, the event would end the process.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
    // No option of the pool overrides an application's `pg.defaults.binary`, and `ownTypes` reads text.
    this.pool.on('connect', (client) => Object.assign(client, { binary: false }));
  }

  async rows<Row>(sql: string | Prepared, values?: unknown[]): Promise<Row[]> {
    const asked = statement(sql, values);
    if (typeof sql !== 'string' && sql.isShared) {
      try {
        return (await this.#shared.rows(currentParty(), asked, (statements) => this.#send(statements))) as Row[];
      } catch (error) {
        // What Postgres has refused may be another statement, so each is tried alone.
        if (!isFromPostgres(error)) throw error;
      }
    }
    return only(await this.#send([asked])) as Row[];
  }

  async change(sql: string | Prepared, values?: unknown[]): Promise<void> {
    await this.rows(sql, values);
  }

  announce(): void {
    for (const listener of this.outboxListeners) listener();
  }

  report(fact: Fact): void {
    for (const listener of this.factListeners) listener(fact);
  }

  /** A transaction reads it on its own connection, since the pool may have no other left. */
  async seal(through: Pick<Queryable, 'rows'> = this): Promise<Seal> {
    this.#seal ??= await readSeal(through, this.#secret, this.#deployment);
    return this.#seal;
  }

  /** Runs `work` again after a deadlock, so it must change nothing outside the transaction. */
  transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    return this.#repeating(() => this.#attempt(work));
  }

  async #repeating<T>(work: () => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.turns.take(currentParty(), work, noConnection);
      } catch (error) {
        const isDeadlock = (error as pg.DatabaseError | undefined)?.code === DEADLOCK;
        if (isDeadlock) for (const listener of this.deadlockListeners) listener((error as pg.DatabaseError).where);
        if (!(isDeadlock || this.#names.isWorthRepeating(error)) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  async #attempt<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    const client = await this.pool.connect().catch((error: unknown) => Promise.reject(unavailable(error)));
    const sequence = new Sequence((statements) => this.#trip(client, statements));
    const facts: Fact[] = [];
    let announced = false;
    let reusable = true;
    const tx: Tx = {
      client,
      locks: new Locks(),
      rows: async <Row>(sql: string | Prepared, values?: unknown[]) =>
        (await sequence.rows(statement(sql, values))) as Row[],
      change: async (sql, values) => sequence.hold(statement(sql, values)),
      report: (fact) => void facts.push(fact),
      seal: () => this.seal(tx),
      announce: () => {
        announced = true;
      },
    };
    try {
      sequence.hold(BEGIN);
      sequence.hold(LIMIT_IDLING);
      const result = await work(tx);
      await sequence.finish(COMMIT);
      if (announced) this.announce();
      for (const fact of facts) this.report(fact);
      return result;
    } catch (error) {
      sequence.abandon();
      // After a time-out a query may still be running, and a ROLLBACK would queue behind it. Closing rolls back too.
      const stuck = error instanceof BelayError && ['unavailable', 'call_timeout'].includes(error.code);
      reusable = !stuck && (await client.query('ROLLBACK').then(Boolean, () => false));
      throw error;
    } finally {
      client.release(!reusable);
    }
  }

  /** One trip, outside any transaction. */
  #send(statements: Statement[]): Promise<Rows[]> {
    return this.#repeating(async () => {
      // A wrong password is an answer here, so that a process which starts with one says so and does not wait.
      const client = await this.pool.connect().catch((error: unknown) => Promise.reject(answerOrOutage(error)));
      let answers: Rows[] | undefined;
      try {
        answers = await this.#trip(client, statements);
        return answers;
      } finally {
        client.release(!answers);
      }
    });
  }

  async #trip(client: pg.PoolClient, statements: Statement[]): Promise<Rows[]> {
    try {
      return await makeTrip(client, statements, this.#names);
    } catch (error) {
      // Its stack would end in the socket's listener, and not show who asked.
      if (error instanceof driver().DatabaseError) Error.captureStackTrace(error);
      throw answerOrOutage(error);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.end(), this.notices.close()]);
  }
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof BelayError && error.code === 'unavailable';
}

/** Postgres has said it, whether or not it counts as an outage. */
function isFromPostgres(error: unknown): boolean {
  return (isUnavailable(error) ? (error as Error).cause : error) instanceof driver().DatabaseError;
}

/** For statements that always return a row. */
export function only<Row>(rows: Row[]): Row {
  if (rows[0] === undefined) throw new Error('The statement returned no row.');
  return rows[0];
}

/** A parameter for a `json` column. The driver would send an array or a string as something else. */
export function json(value: unknown): string | null {
  return value === undefined || value === null ? null : JSON.stringify(value);
}

export function isUuid(text: string): boolean {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
}

export function snakeCase(field: string): string {
  return field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function currentParty(): string {
  return currentAccount()?.party ?? '';
}

function noConnection(): BelayError {
  return unavailable(new Error(`No connection came free within ${formatDuration(CONNECT_MS)}`));
}

function answerOrOutage(error: unknown): Error {
  const isAnswer =
    error instanceof driver().DatabaseError && !OUTAGE.test(error.code ?? '') && !connectionProblem(error);
  return isAnswer ? error : unavailable(error);
}

/** Also for a certificate that has gone bad: a process that is running sits that out like any outage. */
function unavailable(cause: unknown): BelayError {
  const { message = `Postgres is not available: ${describeError(cause)}`, fix } = connectionProblem(cause) ?? {};
  return new BelayError('unavailable', message, { cause, fix });
}
