// One round trip to Postgres, with any number of statements. A trip costs both sides more than most statements do.
// The driver's own pipeline would not serve: it ends each statement with a Sync, which Postgres answers separately.
import type pg from 'pg';
import { prepareValue } from './driver.ts';
import type { Prepared, StatementNames } from './prepared.ts';
import { ownTypes } from './type-parsers.ts';

type Value = string | Buffer | null;
export type Rows = unknown[];

export interface Statement {
  sql: string | Prepared;
  values: Value[];
}

/** The values are turned into text at once, since the trip may leave later. */
export function statement(sql: string | Prepared, values: unknown[] = []): Statement {
  return { sql, values: values.map((value) => prepareValue(value)) };
}

/** Text that may hold several statements. It needs a trip of its own, and gives the rows of the last. */
export function isScript({ sql, values }: Statement): boolean {
  return typeof sql === 'string' && values.length === 0 && sql.includes(';');
}

/** Gives each statement's rows. They run in order, and outside a transaction they commit together or not at all. */
export function makeTrip(client: pg.ClientBase, statements: Statement[], names: StatementNames): Promise<Rows[]> {
  return new Promise((resolve, reject) => {
    client.query(new Trip(statements, names, (error, answers = []) => (error ? reject(error) : resolve(answers))));
  });
}

/** How to read the rows of one statement. */
class Columns {
  readonly #columns: { key: string; parse: (text: string) => unknown }[];
  readonly #blank: Record<string, unknown>;

  constructor(fields: pg.FieldDef[]) {
    this.#columns = fields.map(({ name, dataTypeID }) => ({
      key: name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()),
      parse: ownTypes.getTypeParser(dataTypeID),
    }));
    this.#blank = Object.fromEntries(this.#columns.map(({ key }) => [key, null]));
  }

  read(texts: (string | null)[]): object {
    // Postgres refuses a prepared statement whose columns have changed, but a pooler may have prepared it anew.
    if (texts.length !== this.#columns.length) throw new Error('A prepared statement has other columns than it had.');
    const row = { ...this.#blank };
    this.#columns.forEach(({ key, parse }, index) => {
      const text = texts[index] ?? null;
      row[key] = text === null ? null : parse(text);
    });
    return row;
  }
}

const NO_COLUMNS = new Columns([]);
/** What each connection has prepared, by name. Such a statement is neither parsed nor described again. */
const preparedOn = new WeakMap<pg.Connection, Map<string, Columns>>();

/** The driver calls `submit` when the connection is free, and then a handler for each message from Postgres. */
class Trip implements pg.Submittable {
  /** The driver wraps this in its time limit. */
  callback: (error?: unknown, answers?: Rows[]) => void;
  readonly #statements: (Statement & { name?: string })[];
  readonly #names: StatementNames;
  readonly #answers: Rows[] = [];
  #prepared = new Map<string, Columns>();
  #columns: Columns | undefined;
  #rows: Rows = [];
  #unreadable: unknown;

  constructor(statements: Statement[], names: StatementNames, callback: Trip['callback']) {
    this.#statements = statements.map(({ sql, values }) => {
      return { sql, values, name: typeof sql === 'string' ? undefined : names.nameOf(sql) };
    });
    this.#names = names;
    this.callback = callback;
  }

  submit(connection: pg.Connection): void {
    this.#prepared = preparedOn.get(connection) ?? this.#prepared;
    preparedOn.set(connection, this.#prepared);
    const script = this.#statements.find(isScript);
    if (script) return connection.query(script.sql as string);

    connection.stream.cork();
    for (const { sql, values, name = '' } of this.#statements) {
      const isNew = !this.#prepared.has(name);
      // A trip that failed may have got as far as to parse it.
      if (isNew && name) connection.close({ type: 'S', name }, true);
      if (isNew) connection.parse({ name, text: typeof sql === 'string' ? sql : sql.text, types: [] }, true);
      connection.bind({ statement: name, values }, true);
      if (isNew) connection.describe({ type: 'P' }, true);
      connection.execute(null, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  /** Of the statement that is being answered. */
  get #name(): string | undefined {
    return this.#statements[this.#answers.length]?.name;
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    this.#columns = new Columns(fields);
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    try {
      this.#columns ??= this.#prepared.get(this.#name ?? '') ?? NO_COLUMNS;
      this.#rows.push(this.#columns.read(fields));
    } catch (error) {
      // Thrown here, it would end the process.
      this.#unreadable ??= error;
    }
  }

  handleCommandComplete(): void {
    const name = this.#name;
    if (name && !this.#prepared.has(name)) this.#prepared.set(name, this.#columns ?? NO_COLUMNS);
    this.#answers.push(this.#rows);
    this.#rows = [];
    this.#columns = undefined;
  }

  handleEmptyQuery(): void {
    this.handleCommandComplete();
  }

  handleError(error: unknown): void {
    if (this.#name) this.#names.learn(error);
    this.callback(error);
  }

  /** Only now has what ran outside a transaction been committed. */
  handleReadyForQuery(): void {
    this.callback(this.#unreadable, this.#answers.slice(-this.#statements.length));
  }
}
