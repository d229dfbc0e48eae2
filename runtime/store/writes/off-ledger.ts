// What a run's own rows in the ledger do not say about its writes.
import type { Failure } from '../../../src/errors/errors.ts';
import type { Place } from '../../../src/record/entries.ts';
import type { Json } from '../../../src/values/json.ts';
import type { Queryable } from '../database/database.ts';
import { shared } from '../database/prepared.ts';
import { isWithinSql } from '../runs/journal.ts';

/** A model's call that made no row: it was declined, merged into another, or only proposed. */
export interface OffLedgerCall extends Place {
  name: string;
  input: Json;
  error: Failure | null;
  isProposal: true | null;
}

/** Picked out in Postgres, since the results of reads can be large. */
export function callsOffLedger(
  db: Queryable,
  runId: string,
  names: string[],
  strand: string,
): Promise<OffLedgerCall[]> {
  return db.rows(
    shared(`SELECT strand, visit, turn, call, e.name, e.input, e.error,
       nullif(e.proposed IS NOT NULL, false) AS is_proposal
     FROM belay.journal, json_to_record(data) AS e (name text, input json, error json, proposed json, "actionId" text)
     WHERE run_id = $1 AND ${isWithinSql('$3')}
       AND kind = 'call-result' AND e.name = ANY($2) AND e."actionId" IS NULL ORDER BY seq`),
    [runId, names, strand],
  );
}

export async function undoneAmong(db: Queryable, ids: string[]): Promise<string[]> {
  const sql = "SELECT id FROM belay.actions WHERE id = ANY($1) AND status = 'undone'";
  return (await db.rows<{ id: string }>(sql, [ids])).map(({ id }) => id);
}
