// The ledger's rows, and their reservations of business keys and totals.
import { isDeepStrictEqual } from 'node:util';
import { ACTION_STATUSES, type ActionStatus } from '../../../src/api/resources.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import { type ActionOrigin, type ActionRow, type ActionState, isUnsent } from '../../../src/record/action-row.ts';
import { type EntryData, entry, type Place } from '../../../src/record/entries.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { fingerprint, type Json } from '../../../src/values/json.ts';
import { Conflict, isUuid, json, type Queryable, snakeCase, type Tx } from '../database/database.ts';
import { prepared, shared } from '../database/prepared.ts';
import { insertEntries, isWithinSql } from '../runs/journal.ts';
import { wakeAction } from '../runs/outbox.ts';
import type { RunTx } from '../runs/runs.ts';
import { noteWrite, withWords } from '../search/texts.ts';
import { asTsvector, wordsOfTitled } from '../search/words.ts';
import { underItsKey } from './keys.ts';

export type ActionDraft = ActionOrigin & { title: string; input: Json };
type Change = Partial<ActionState>;
type Note = Pick<EntryData['action'], 'policy' | 'fired' | 'watched' | 'heldFor' | 'by' | 'durationMs' | 'settlesAt'>;

const JSON_COLUMNS = new Set([
  'input',
  'parsed',
  'before',
  'result',
  'error',
  'demands',
  'refusal',
  'after',
  'deniedOn',
  'watched',
]);

function columnsOf(fields: object): { names: string[]; values: unknown[] } {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return {
    names: given.map(([field]) => snakeCase(field)),
    values: given.map(([field, value]) => (JSON_COLUMNS.has(field) ? json(value) : value)),
  };
}

/** The row may not keep the draft's id: see keys.ts. */
export function insertAction(tx: RunTx, draft: ActionDraft): Promise<ActionRow> {
  return underItsKey(tx, draft, (id) => insertUnlessTaken(tx, { ...draft, id }));
}

function insertUnlessTaken(tx: RunTx, draft: ActionDraft): Promise<ActionRow[]> {
  const { names, values } = columnsOf({ ...draft, status: 'proposed', words: asTsvector(wordsOfTitled(draft)) });
  const placeholders = values.map((_, index) => `$${index + 1}`);
  const sql = `WITH added AS (
      INSERT INTO belay.actions (${names.join(', ')}) VALUES (${placeholders.join(', ')})
      ON CONFLICT (id) DO NOTHING RETURNING *
    ), noted AS (
      UPDATE belay.runs SET words = ${withWords('(SELECT words FROM added)')}
      WHERE id = (SELECT run_id FROM added WHERE kind = 'write')
    ) TABLE added`;
  return tx.rows<ActionRow>(prepared(sql), values);
}

/** Changes a row but not its status. Throws `Conflict` if the row has changed since it was read. */
export function amend(tx: RunTx, row: ActionRow, change: Omit<Change, 'status'>): Promise<ActionRow> {
  return update(tx, row, change);
}

/** Stores what the write engine's table has made of a row, and journals it if the row has moved. */
export async function saveTransition(tx: RunTx, row: ActionRow, change: Change, note: Note = {}): Promise<ActionRow> {
  const { status } = change;
  // Most rechecks find a row as it is.
  const isNews = ([field, value]: [string, unknown]): boolean =>
    value !== undefined && !isDeepStrictEqual(value, row[field as keyof Change]);
  if (!status) return Object.entries(change).some(isNews) ? update(tx, row, change) : row;
  return update(tx, row, change, {
    id: row.id,
    kind: row.kind,
    name: row.name,
    title: change.title ?? row.title,
    status,
    attempt: change.attempts ?? row.attempts,
    input: row.status === 'proposed' ? (change.input ?? row.input) : undefined,
    result: change.result ?? undefined,
    error: change.error ?? undefined,
    ...note,
  });
}

async function update(tx: RunTx, row: ActionRow, change: Change, logged?: EntryData['action']): Promise<ActionRow> {
  const { names, values } = columnsOf(change);
  const entries = logged ? [entry(row, 'action', logged, `${row.id}/${row.version}`)] : [];
  const [updated] = await tx.rows<ActionRow>(
    prepared(`WITH updated AS (
       UPDATE belay.actions
       SET ${names.map((name, index) => `${name} = $${index + 5}`).join(', ')},
           version = version + 1, updated_at = belay.now()
       WHERE id = $1 AND version = $2 RETURNING *
     ), logged AS (${insertEntries('$3', '$4', 'EXISTS (SELECT FROM updated)')})
     TABLE updated`),
    [row.id, row.version, tx.runId, JSON.stringify(entries), ...values],
  );
  if (!updated) throw new Conflict();
  if (updated.title !== row.title || json(updated.input) !== json(row.input)) await noteWrite(tx, updated);
  if (logged) tx.report({ is: 'action-moved', run: tx, move: logged });
  if (row.holdsResource && !updated.holdsResource) await releaseWaiters(tx, row.id);
  return updated;
}

/** A waiter reads its holder FOR SHARE, so it is either seen here or sees the holder's change itself. */
export async function releaseWaiters(tx: RunTx, holderId: string): Promise<void> {
  const waiters = await tx.rows<ActionRow>(
    prepared('UPDATE belay.actions SET waits_for = NULL WHERE waits_for = $1 RETURNING id, run_id, strand, kind'),
    [holderId],
  );
  for (const waiter of waiters) await wakeAction(tx, waiter);
}

export async function getAction(db: Queryable, id: string): Promise<ActionRow> {
  const [row] = isUuid(id) ? await db.rows<ActionRow>(shared('SELECT * FROM belay.actions WHERE id = $1'), [id]) : [];
  if (!row) throw new BelayError('not_found', `There is no action ${JSON.stringify(id)}.`);
  return row;
}

/** Writes, undos and finalisations, oldest first. */
export function actionsOfRun(db: Queryable, runId: string): Promise<ActionRow[]> {
  return db.rows(shared('SELECT * FROM belay.actions WHERE run_id = $1 ORDER BY seq'), [runId]);
}

/** The same, of one strand and its branches. */
export function actionsWithin(db: Queryable, runId: string, strand: string): Promise<ActionRow[]> {
  if (strand === MAIN_STRAND) return actionsOfRun(db, runId);
  return db.rows(`SELECT * FROM belay.actions WHERE run_id = $1 AND ${isWithinSql('$2')} ORDER BY seq`, [
    runId,
    strand,
  ]);
}

export function unsentWrites(tx: RunTx): Promise<ActionRow[]> {
  const sql = "SELECT * FROM belay.actions WHERE run_id = $1 AND kind = 'write' AND status = ANY($2) ORDER BY seq";
  return tx.rows(sql, [tx.runId, ACTION_STATUSES.filter((status) => isUnsent({ status }))]);
}

/** The writes of one turn or one plan, in order. */
export function batchAt(
  db: Queryable,
  runId: string,
  { strand, visit, turn }: Omit<Place, 'call'>,
): Promise<ActionRow[]> {
  return db.rows(
    shared(`SELECT * FROM belay.actions
     WHERE run_id = $1 AND strand = $2 AND visit = $3 AND turn = $4 AND kind = 'write' ORDER BY call`),
    [runId, strand, visit, turn],
  );
}

/** Writes whose undo window has closed and whose `onExpire` has yet to start. */
export function dueForFinalizing(db: Queryable, limit: number): Promise<Pick<ActionRow, 'id' | 'runId'>[]> {
  return db.rows(
    prepared(`SELECT id, run_id FROM belay.actions
     WHERE on_expire = 'due' AND undo_until <= belay.now() AND EXISTS (TABLE belay.surveyed) ORDER BY undo_until LIMIT $1`),
    [limit],
  );
}

/** Takes an undo off the sweeper's list, unless it has changed or been released since `row` was read. */
export async function stopSweeping(db: Queryable, row: ActionRow): Promise<void> {
  await db.rows(
    'UPDATE belay.actions SET sweep_at = NULL WHERE id = $1 AND version = $2 AND waits_for IS NOT DISTINCT FROM $3',
    [row.id, row.version, row.waitsFor],
  );
}

/** A business key, with an amount of 0, or a share of a total. */
export interface Reservation {
  name: string;
  amount: number;
  /** Of a share's total. */
  measure?: string;
}

/** The name under which a business key, a total or a resource is locked. Tenants and modes never share one. */
export function lockNameOf(run: Pick<RunRow, 'tenant' | 'mode'>, ...name: unknown[]): string {
  return fingerprint([run.tenant, run.mode, ...name]);
}

// A write answers only for those reserved before it. Those after it have counted it already, and counting them too
// would send the first of two racing writes to review along with the second.
export const RESERVED_EARLIER = `
  r.action_id <> $2 AND NOT EXISTS (
    SELECT FROM belay.reservations own WHERE own.action_id = $2 AND own.slot = $1 AND own.amount = $3 AND own.seq < r.seq
  )`;

// After waiting for a holder's lock, Postgres reads that row again but not its reservation, which may be gone by then.
const OPEN: ActionStatus[] = ['in_review', 'approved', 'held', 'executing', 'unknown'];
const HOLDING: ActionStatus[] = [...OPEN, 'applied', 'undo_failed'];

/** All that is left of a write whose run has been removed. */
export interface KeptKey {
  id: string;
  inputHash: string | null;
  appliedAt: Date;
  /** False also if no hash of its input was kept. */
  hadInput(input: Json): boolean;
}

export type KeyHolder = ActionRow | KeptKey;

export function isKept(holder: KeyHolder): holder is KeptKey {
  return !('status' in holder);
}

/** With the key in it, so that equal inputs under other keys or tenants cannot be told to be equal. */
export function hashOfInput(key: string, input: unknown): string {
  return fingerprint([key, input]);
}

const KEY_HOLDERS = `
  SELECT a.*, r.action_id AS holder_id, r.outlived, r.input_hash, r.applied_at AS held_since FROM belay.reservations r
  LEFT JOIN LATERAL (SELECT * FROM belay.actions WHERE id = r.action_id FOR SHARE) a ON true
  WHERE r.slot = ANY(belay.sealed($4, $5)) AND ${RESERVED_EARLIER} ORDER BY r.seq`;

/** The writes that took this business key before `actionId`, oldest first. In a transaction they stay as read. */
export async function keyHolders(db: Queryable, key: string, actionId: string): Promise<KeyHolder[]> {
  type Row = ActionRow & { holderId: string; outlived: boolean; inputHash: string | null; heldSince: Date };
  const seal = await db.seal();
  const read = (): Promise<Row[]> => db.rows(KEY_HOLDERS, [key, actionId, 0, [key, ...seal.formsOf(key)], seal.check]);
  let rows = await read();
  // The holder was removed while this waited for its lock, and its reservation was read before that.
  if (rows.some(({ id, outlived }) => !id && !outlived)) rows = await read();
  return rows.flatMap(({ holderId, outlived: _outlived, inputHash, heldSince, ...row }): KeyHolder[] => {
    const hadInput = (input: Json): boolean => seal.formsOf(hashOfInput(key, input)).includes(inputHash ?? '');
    if (!row.id) return [{ id: holderId, inputHash, appliedAt: heldSince, hadInput }];
    return HOLDING.includes(row.status) ? [row] : [];
  });
}

/** Makes these the write's reservations. One that is unchanged keeps its place in the order. */
export async function reserve(tx: Tx, row: ActionRow, reservations: Reservation[]): Promise<void> {
  const values = [row.id, reservations.map(({ name }) => name), reservations.map(({ amount }) => amount)];
  if (row.reserves) {
    await tx.change(
      `DELETE FROM belay.reservations
       WHERE action_id = $1 AND (slot, amount) NOT IN (SELECT * FROM unnest($2::text[], $3::numeric[]))`,
      values,
    );
  }
  if (reservations.length === 0 && !row.reserves) return;
  await tx.change(
    `WITH counted AS (
       UPDATE belay.actions SET counted_in = array_remove($4::text[], NULL)
       WHERE id = $1 AND counted_in <> array_remove($4, NULL)
     ) INSERT INTO belay.reservations (action_id, slot, amount, measure, action)
     SELECT $1, *, CASE WHEN measure IS NOT NULL THEN $5 END
     FROM unnest($2::text[], $3::numeric[], $4) AS given (slot, amount, measure) ON CONFLICT DO NOTHING`,
    [...values, reservations.map(({ measure }) => measure ?? null), row.name],
  );
}

export async function confirmReservations(tx: Tx, actionId: string): Promise<void> {
  await tx.change(prepared('UPDATE belay.reservations SET applied_at = belay.now() WHERE action_id = $1'), [actionId]);
}

export async function freeReservations(tx: Tx, actionId: string): Promise<void> {
  await tx.change('DELETE FROM belay.reservations WHERE action_id = $1', [actionId]);
}

/** The write that holds this row's resource, or any of its records. Call it under the lock on their names. */
export async function resourceHolder(tx: Tx, { resource, records }: ActionRow): Promise<string | undefined> {
  const [holder] = await tx.rows<{ id: string }>(
    prepared(
      'SELECT id FROM belay.actions WHERE holds_resource AND (resource = $1 OR records && $2) LIMIT 1 FOR SHARE',
    ),
    [resource, records],
  );
  return holder?.id;
}

/** Whether another write or undo on this row's resource, or on any of its records, has landed since then. */
export async function isOvertaken(db: Queryable, { resource, records }: ActionRow, since: Date): Promise<boolean> {
  // The first two conditions follow from the third, and have an index.
  const found = await db.rows(
    `SELECT FROM belay.actions
     WHERE attempts > 0 AND updated_at > $3 AND applied_at > $3 AND (resource = $1 OR records && $2) LIMIT 1`,
    [resource, records, since],
  );
  return found.length > 0;
}

// With an OR in a join, a plan that was made while the tables were small would go on reading all of them.
const OF_RUN_OR_SUBJECT = `
  SELECT a.* FROM belay.actions a WHERE a.kind = 'write' AND a.run_id = ANY(
    ARRAY(SELECT id FROM belay.runs WHERE subject = $2 AND tenant = $3 AND mode = $4) || $1::text)`;

/** Other writes with this action and input, oldest first: all of this run, and on its subject those recent or open. */
export function sameWrites(tx: Tx, run: RunRow, { id, name, input }: ActionRow): Promise<ActionRow[]> {
  return tx.rows(
    prepared(`${OF_RUN_OR_SUBJECT} AND a.id <> $5 AND a.name = $6 AND a.input::jsonb = $7::jsonb
       AND (a.run_id = $1 OR a.status = ANY($8) OR a.applied_at > belay.now() - $9 * interval '1 millisecond')
     ORDER BY a.seq FOR SHARE OF a`),
    [run.id, run.subject, run.tenant, run.mode, id, name, JSON.stringify(input), OPEN, limits.recentWriteMs],
  );
}

/** The writes of this run and on its subject that were asked for after that one. */
export function writesSince(db: Queryable, run: RunRow, { seq }: ActionRow): Promise<ActionRow[]> {
  return db.rows(`${OF_RUN_OR_SUBJECT} AND a.seq > $5 ORDER BY a.seq`, [
    run.id,
    run.subject,
    run.tenant,
    run.mode,
    seq,
  ]);
}
