// Finds runs that have failed, and opens them again.
import type { Reader } from '../../../src/api/identity.ts';
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import type { Queryable } from '../database/database.ts';
import { type PageRequest, runIsVisible } from './listings.ts';
import type { RunTx } from './runs.ts';

export interface FailureFilter {
  ids?: string[];
  flow?: string;
  code?: string;
  subject?: string;
  tenant?: string;
  since?: Date;
  until?: Date;
}

export interface FailedRun extends Pick<RunRow, 'id' | 'flow'> {
  seq: string;
  code: string;
  /** The latest run that its starter has made the same request with, if that is another. */
  repeatedBy: string | null;
}

/** Live runs, oldest first. */
export function listFailedRuns(
  db: Queryable,
  reader: Reader,
  { ids, flow, code, subject, tenant, since, until, after, limit }: FailureFilter & PageRequest,
): Promise<FailedRun[]> {
  return db.rows(
    `WITH failed AS (
       SELECT id, seq, flow, error ->> 'code' AS code, request_hash FROM belay.runs r
       WHERE status = 'failed' AND mode = 'live' AND ${runIsVisible(reader)} AND seq > $9
         AND ($3::text IS NULL OR flow = $3) AND ($4::text IS NULL OR error ->> 'code' = $4)
         AND ($5::text IS NULL OR subject = $5) AND ($6::text IS NULL OR tenant = $6)
         AND ($7::timestamptz IS NULL OR closed_at >= $7) AND ($8::timestamptz IS NULL OR closed_at < $8)
         AND ($11::text[] IS NULL OR id = ANY($11))
       ORDER BY seq LIMIT $10
     ), latest AS (
       SELECT DISTINCT ON (request_hash) request_hash, id FROM belay.runs
       WHERE mode = 'live' AND seq >= (SELECT min(seq) FROM failed) AND request_hash IN (SELECT request_hash FROM failed)
       ORDER BY request_hash, seq DESC
     )
     SELECT f.id, seq, flow, code, nullif(l.id, f.id) AS repeated_by FROM failed f JOIN latest l USING (request_hash) ORDER BY seq`,
    [reader.name, reader.roles, flow, code, subject, tenant, since, until, after ?? 0, limit, ids],
  );
}

/** The next epoch shuts out whoever last worked on the main strand. The caller wakes the run. */
export async function reopenRun(tx: RunTx): Promise<void> {
  await tx.rows(
    `WITH reopened AS (
       UPDATE belay.strands
       SET state = 'parked', epoch = epoch + 1, crashes = 0, waiting_for = NULL, wake_at = NULL, updated_at = belay.now()
       WHERE run_id = $1 AND name = $2
     ) UPDATE belay.runs SET status = 'running', error = NULL, closed_at = NULL WHERE id = $1`,
    [tx.runId, MAIN_STRAND],
  );
  tx.status = 'running';
  tx.report({ is: 'requested', run: tx, what: 'retry' });
}
