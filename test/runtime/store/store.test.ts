import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Database, type Tx } from '../../../runtime/store/database/database.ts';
import { lockNames } from '../../../runtime/store/database/locks.ts';
import { prepared, shared } from '../../../runtime/store/database/prepared.ts';
import { openDatabase } from '../../../runtime/store/database/schema.ts';
import { append, readStrand } from '../../../runtime/store/runs/journal.ts';
import { insertRun } from '../../../runtime/store/runs/runs.ts';
import { entry } from '../../../src/record/entries.ts';
import { freshEnvironment } from '../../support/environment.ts';

let db: Database;
beforeAll(async () => {
  db = await openDatabase((await freshEnvironment()).DATABASE_URL);
});
afterAll(() => db.close());

test('a prepared statement outlives a migration that adds a column, also inside a transaction', async () => {
  const all = prepared('SELECT * FROM shelf WHERE a = $1');
  await db.rows('CREATE TABLE shelf AS SELECT 1 AS a');
  expect(await db.rows(all, [1])).toEqual([{ a: 1 }]);
  await db.rows('ALTER TABLE shelf ADD b integer DEFAULT 2');
  expect(await db.transaction((tx) => tx.rows(all, [1]))).toEqual([{ a: 1, b: 2 }]);
});

test('an entry that commits late, among those that were read before, is not hidden by the cache', async () => {
  const origin = { flow: 'desk', input: 'Hi', requestHash: '', tenant: '', subject: null, readOnly: false };
  await db.transaction((tx) => insertRun(tx, { ...origin, id: 'r', actor: { id: 'a', roles: [] }, startedBy: 'a' }));
  const at = (turn: number) =>
    entry({ strand: 'main', visit: 1, turn, call: 0 }, 'output', { big: 'x'.repeat(50_000) });
  const turns = async () => (await readStrand(db, 'r', 'main')).map(({ turn }) => turn);

  await db.transaction(async (tx) => {
    await append(tx, 'r', at(1));
    await append(db, 'r', at(2));
    expect(await turns()).toEqual([2]);
  });
  await append(db, 'r', at(3));
  expect(await turns()).toEqual([1, 2, 3]);
});

test('behind a pooler that loses prepared statements, the same statements go on working', async () => {
  const one = prepared('SELECT $1::integer AS n');
  const found = await db.transaction(async (tx) => {
    await tx.rows(one, [1]);
    await tx.rows('DEALLOCATE ALL');
    return tx.rows(one, [2]);
  });
  expect(found).toEqual([{ n: 2 }]);
});

test('an application that asks the driver for binary results changes nothing for Belay', async () => {
  const other = new Database(db.pool.options.connectionString);
  pg.defaults.binary = true;
  onTestFinished(() => {
    pg.defaults.binary = false;
    return other.close();
  });
  expect(await other.rows('SELECT $1::integer AS n', [7])).toEqual([{ n: 7 }]);
});

/** A pool of its own, which counts Postgres's answers. */
async function counted() {
  const own = new Database(db.pool.options.connectionString);
  onTestFinished(() => own.close());
  const seen = { own, trips: 0 };
  own.pool.on('connect', ({ connection }) => connection.on('readyForQuery', () => seen.trips++));
  return seen;
}

const quotient = shared('SELECT 12 / $1::integer AS the_quotient');

test('shared statements that are asked for at once take one trip, and each gets its own rows', async () => {
  const seen = await counted();
  for (const round of [1, 2]) {
    const answers = await Promise.all([1, 2, 3].map((divisor) => seen.own.rows(quotient, [divisor])));
    expect([answers.flat(), seen.trips]).toEqual([[12, 6, 4].map((theQuotient) => ({ theQuotient })), round]);
  }
});

test('a shared statement that fails takes no other with it, whatever its code', async () => {
  await db.rows(
    `CREATE FUNCTION refuse() RETURNS integer LANGUAGE plpgsql AS 'BEGIN RAISE operator_intervention; END'`,
  );
  const outcomes = (...asked: Promise<unknown>[]) => Promise.all(asked.map((one) => one.catch(({ code }) => code)));
  const good = [{ theQuotient: 6 }];
  expect(await outcomes(db.rows(quotient, [0]), db.rows(quotient, [2]))).toEqual(['22012', good]);
  expect(await outcomes(db.rows(shared('SELECT refuse()')), db.rows(quotient, [2]))).toEqual(['unavailable', good]);
});

test('a statement that was parsed and then failed stays prepared for the next try', async () => {
  const { own } = await counted();
  const names = await own
    .transaction((tx) => tx.rows(quotient, ['text']))
    .catch(async () => {
      await own.rows(quotient, [2]);
      return own.rows('SELECT statement FROM pg_prepared_statements');
    });
  expect(names).toContainEqual({ statement: quotient.text });
});

test('a transaction of changes takes one trip, and one that fails leaves none of them', async () => {
  const seen = await counted();
  await db.rows('CREATE TABLE tally (n integer UNIQUE)');
  const add = (...numbers: number[]) =>
    seen.own.transaction(async (tx) => {
      for (const n of numbers) await tx.change('INSERT INTO tally VALUES ($1)', [n]);
    });
  await add(1, 2);
  expect(seen.trips).toBe(1);
  await expect(add(3, 1)).rejects.toThrow('duplicate key');
  expect(await db.rows('SELECT n FROM tally ORDER BY n')).toEqual([{ n: 1 }, { n: 2 }]);
});

test('a transaction does not seem to commit after an error that was swallowed, and sends nothing once it is over', async () => {
  let leaked: Tx;
  const swallowing = db.transaction(async (tx) => {
    await tx.rows(quotient, [0]).catch(() => {});
  });
  await expect(swallowing).rejects.toThrow('division by zero');
  await db.transaction(async (tx) => void (leaked = tx));
  await expect(leaked.rows('SELECT 1')).rejects.toThrow('is over');
});

test('a large value does not travel behind a lock, where no time-out would end a stall', async () => {
  const seen = await counted();
  await seen.own.transaction((tx) => tx.change('SELECT $1::text', ['x'.repeat(10_000)]));
  expect(seen.trips).toBe(2);
});

test('an error that only the commit finds is the error of a lone statement', async () => {
  await db.rows('CREATE TABLE late (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO late VALUES (1)');
  await expect(db.rows('INSERT INTO late VALUES ($1) RETURNING n', [1])).rejects.toThrow('duplicate key');
});

test('columns are not mixed up if a pooler has prepared a statement anew after a migration', async () => {
  const { own } = await counted();
  const all = prepared("SELECT *, 'last' AS z FROM drawer");
  await own.rows('CREATE TABLE drawer AS SELECT 1 AS a');
  await own.rows(all);
  const [{ name }] = await own.rows('SELECT name FROM pg_prepared_statements');
  await own.rows(`ALTER TABLE drawer ADD b integer; DEALLOCATE ${name}; PREPARE ${name} AS ${all.text}`);
  await expect(own.rows(all)).rejects.toMatchObject({ code: 'unavailable' });
  expect(await own.rows(all)).toEqual([{ a: 1, b: null, z: 'last' }]);
});

test('many small statements do not all travel behind a lock, since together they are as slow to arrive', async () => {
  const seen = await counted();
  await seen.own.transaction(async (tx) => {
    for (let n = 0; n < 20; n++) await tx.change('SELECT $1::text', ['x'.repeat(1000)]);
  });
  expect(seen.trips).toBe(3);
});

test('what is asked of a transaction after its work has returned is refused, and is neither lost nor run outside it', async () => {
  await db.rows('CREATE TABLE strays (n integer)');
  const insert = 'INSERT INTO strays VALUES (1)';
  let leaked: Tx;
  let behindCommit: Promise<unknown>;
  await db.transaction(async (tx) => {
    leaked = tx;
    // No answer from Postgres can come before this.
    process.nextTick(() => (behindCommit = tx.rows(insert).catch(({ message }) => message)));
  });
  expect([await behindCommit, await db.rows('TABLE strays')]).toEqual(['The transaction is over.', []]);
  await expect(leaked.change(insert)).rejects.toThrow('is over');
});

test('a statement that travels behind a lock sees the rows and the clock as they are once it is held', async () => {
  await db.rows('CREATE TABLE stamps (at timestamptz)');
  const isWaiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
  let second: Promise<unknown>;
  await db.transaction(async (first) => {
    await lockNames(first, ['stamps']);
    await first.rows('SELECT');
    second = db.transaction(async (tx) => {
      await lockNames(tx, ['stamps']);
      return tx.rows(prepared('SELECT at < belay.now() AS is_past FROM stamps'));
    });
    await expect.poll(() => db.rows(isWaiting), { timeout: 8000 }).toHaveLength(1);
    await first.change('INSERT INTO stamps VALUES (clock_timestamp())');
  });
  expect(await second).toEqual([{ isPast: true }]);
});

test('a connection that ends in mid-trip commits nothing of it, and is an outage', async () => {
  await db.rows('CREATE TABLE halves (n integer)');
  const cut = db.transaction(async (tx) => {
    await tx.change('INSERT INTO halves VALUES (1)');
    await tx.change('SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)');
  });
  await expect(cut).rejects.toMatchObject({ code: 'unavailable' });
  expect(await db.rows('TABLE halves')).toEqual([]);
});

test('a deadlock that only the trip of the commit meets repeats the transaction, and its facts are told once', async () => {
  await db.rows('CREATE TABLE rounds (n integer)');
  const { own } = await counted();
  const told = [];
  own.factListeners.add((fact) => told.push(fact));
  let round = 0;
  await own.transaction(async (tx) => {
    await tx.change('INSERT INTO rounds VALUES ($1)', [++round]);
    tx.report(round);
    // A stand-in for a deadlock, which Postgres would take a second to find.
    if (round === 1) await tx.change(prepared('DO $$ BEGIN RAISE deadlock_detected; END $$'));
  });
  expect([await db.rows('TABLE rounds'), told]).toEqual([[{ n: 2 }], [2]]);
});
