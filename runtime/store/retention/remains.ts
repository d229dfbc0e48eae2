// All that outlives a run: enough to recognise its id, its business keys and its shares when they come again, and no more.
import { createHash } from 'node:crypto';
import type { ErasureReport } from '../../../src/api/erasure.ts';
import type { RunStatus } from '../../../src/api/resources.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { fingerprint, type Json } from '../../../src/values/json.ts';
import type { Queryable, Tx } from '../database/database.ts';
import { shared } from '../database/prepared.ts';
import { hashOfInput } from '../writes/ledger.ts';

type Person = Pick<RunRow, 'subject' | 'actor'>;

/** The caller holds the runs' locks. */
export async function keepRemains(tx: Tx, runIds: string[]): Promise<ErasureReport['kept']> {
  const seal = await tx.seal();
  // Nothing rests on the hash of an input: without it, a repeat is still not run or written.
  const sealedInput = (key: string, input: Json, person: Person): string | null =>
    mayName(input, person) ? null : seal.over(hashOfInput(key, input));

  const runs = await tx.rows<Person & Pick<RunRow, 'id' | 'flow' | 'input' | 'status'>>(
    "SELECT id, flow, input, status, subject, actor FROM belay.runs WHERE id = ANY($1) AND mode = 'live'",
    [runIds],
  );
  const removed = runs.map((run) => ({
    id_hash: seal.over(hashOfId(run.id)),
    status: run.status,
    input_hash: sealedInput(startOf(run.id, run.flow), run.input, run),
  }));
  await tx.rows(
    'INSERT INTO belay.removed_runs SELECT * FROM json_populate_recordset(NULL::belay.removed_runs, $1) ON CONFLICT DO NOTHING',
    [JSON.stringify(removed)],
  );

  const reservations = await tx.rows<Person & { id: string; slot: string; isKey: boolean; input: Json }>(
    `WITH writes AS (
       SELECT a.id, a.input, subject, actor FROM belay.runs r JOIN belay.actions a ON a.run_id = r.id WHERE r.id = ANY($1)
     ), empty AS (
       DELETE FROM belay.reservations WHERE action_id IN (SELECT id FROM writes) AND amount = 0 AND measure IS NOT NULL
     ) SELECT id, slot, amount = 0 AS is_key, CASE WHEN amount = 0 THEN input END AS input, subject, actor
     FROM writes JOIN belay.reservations ON action_id = id WHERE amount <> 0 OR measure IS NULL`,
    [runs.map(({ id }) => id)],
  );
  const kept = reservations.map(({ id, slot, isKey, input, ...person }) => {
    return { id, slot, sealed: seal.over(slot), input: isKey ? sealedInput(slot, input, person) : null };
  });
  await tx.rows(
    `UPDATE belay.reservations r SET outlived = true, slot = sealed, input_hash = input
     FROM json_to_recordset($1) AS kept (id uuid, slot text, sealed text, input text)
     WHERE (r.action_id, r.slot) = (kept.id, kept.slot)`,
    [JSON.stringify(kept)],
  );
  const businessKeys = reservations.filter(({ isKey }) => isKey).length;
  return { runIds: runs.length, businessKeys, shares: reservations.length - businessKeys };
}

/** Whether it holds the run's subject, its actor's id or any email address. */
function mayName(input: Json, { subject, actor }: Person): boolean {
  const text = (JSON.stringify(input) ?? '').toLowerCase();
  const holds = (name?: string | null): boolean =>
    !!name && text.includes(JSON.stringify(name).slice(1, -1).toLowerCase());
  return text.includes('@') || holds(subject) || holds(actor.id);
}

function hashOfId(id: string): string {
  return createHash('sha256').update(id).digest('hex').slice(0, 32);
}

function startOf(id: string, flow: string): string {
  return fingerprint([id, flow]);
}

export interface RemovedRun {
  status: RunStatus;
  /** False only if it is known to have had another flow or input. */
  mayHaveHad(flow: string, input: unknown): boolean;
}

export async function findRemovedRun(db: Queryable, id: string): Promise<RemovedRun | undefined> {
  const seal = await db.seal();
  const [run] = await db.rows<{ status: RunStatus; inputHash: string | null }>(
    shared('SELECT status, input_hash FROM belay.removed_runs WHERE id_hash = ANY(belay.sealed($1, $2))'),
    [seal.formsOf(hashOfId(id)), seal.check],
  );
  if (!run) return undefined;
  const { status, inputHash } = run;
  return {
    status,
    mayHaveHad: (flow, input) =>
      inputHash === null || seal.formsOf(hashOfInput(startOf(id, flow), input)).includes(inputHash),
  };
}

/** Puts the secret over one batch of what was sealed before there was one. */
export async function strengthenSeals(db: Queryable, limit: number): Promise<void> {
  const seal = await db.seal();
  if (!seal.hasSecret) return;
  for (const [table, column] of [
    ['removed_runs', 'id_hash'],
    ['reservations', 'slot'],
  ]) {
    const rows = await db.rows<{ hash: string; input: string | null }>(
      `SELECT ${column} AS hash, input_hash AS input FROM belay.${table} WHERE starts_with(${column}, 's:') LIMIT $1`,
      [limit],
    );
    if (rows.length === 0) continue;
    const changes = rows.map(({ hash, input }) => {
      return { hash, input, new_hash: seal.strengthen(hash), new_input: input && seal.strengthen(input) };
    });
    await db.rows(
      `UPDATE belay.${table} SET ${column} = new_hash, input_hash = new_input
       FROM json_to_recordset($1) AS change (hash text, input text, new_hash text, new_input text)
       WHERE ${column} = hash AND input_hash IS NOT DISTINCT FROM input`,
      [JSON.stringify(changes)],
    );
  }
}
