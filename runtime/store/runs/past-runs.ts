// What a backtest reads of live runs, a page at a time.

import type { ActionStatus } from '../../../src/api/resources.ts';
import type { Watched } from '../../../src/api/watching.ts';
import type { Failure } from '../../../src/errors/errors.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import type { Json } from '../../../src/values/json.ts';
import type { Queryable } from '../database/database.ts';

const PAGE_ROWS = 100;

export interface RunSelection {
  flow?: string;
  /** Only runs that started at or after this time. */
  since?: Date;
}

export interface PastWrite extends Pick<ActionRow, 'seq' | 'name' | 'agent' | 'confidence' | 'status' | 'createdAt'> {
  run: Pick<RunRow, 'id' | 'flow' | 'actor' | 'tenant' | 'subject' | 'input' | 'readOnly'>;
  isSelected: boolean;
  /** The first verdict, and the input that it was on. An edit or a recheck may have brought others. */
  verdict: { status: ActionStatus; input?: Json; fired?: string[]; error?: Failure; watched?: Watched };
  input: Json;
  parsed: ActionRow['parsed'];
  before: Json;
}

const orEver = (time: string): string => `coalesce(${time}::timestamptz, '-infinity')`;
const SELECTED = `($2::text IS NULL OR r.flow = $2) AND r.created_at >= ${orEver('$3')}`;

export function pastRuns(db: Queryable, { flow, since }: RunSelection): AsyncGenerator<RunRow & { seq: string }> {
  const sql = `SELECT * FROM belay.runs r WHERE seq > $1 AND mode = 'live' AND ${SELECTED} ORDER BY seq`;
  return pages(db, sql, [flow, since]);
}

/** The writes of the selected runs, and any others of the `counted` actions, in the order of the ledger. */
export function pastWrites(
  db: Queryable,
  { flow, since }: RunSelection,
  counted: { names: string[]; since?: Date },
): AsyncGenerator<PastWrite> {
  const place = (table: string): string =>
    `(${table}.run_id, ${table}.strand, ${table}.visit, ${table}.turn, ${table}.call) = (a.run_id, a.strand, a.visit, a.turn, a.call)`;
  const sql = `
    SELECT a.seq, a.name, a.agent, a.confidence, a.status, a.created_at, a.input, a.parsed, ${SELECTED} AS is_selected,
      json_build_object('id', r.id, 'flow', r.flow, 'actor', r.actor, 'tenant', r.tenant, 'subject', r.subject,
        'input', r.input, 'readOnly', r.read_only) AS run,
      first.data AS verdict,
      coalesce((SELECT coalesce(details->'expected', details->'before') FROM belay.reviews v
        WHERE ${place('v')} AND v.kind = 'approval' ORDER BY v.seq LIMIT 1), a.before) AS before
    FROM belay.actions a JOIN belay.runs r ON r.id = a.run_id, LATERAL (
      SELECT data FROM belay.journal j
      WHERE ${place('j')} AND j.kind = 'action' AND data->>'id' = a.id::text AND data->>'policy' IS NOT NULL
      ORDER BY j.seq LIMIT 1
    ) first
    WHERE a.seq > $1 AND a.kind = 'write' AND r.mode = 'live'
      AND (${SELECTED} OR (a.name = ANY($4) AND a.created_at >= ${orEver('$5')}))
    ORDER BY a.seq`;
  return pages(db, sql, [flow, since, counted.names, counted.since]);
}

async function* pages<Row extends { seq: string }>(db: Queryable, sql: string, values: unknown[]): AsyncGenerator<Row> {
  for (let after: string | undefined = '0'; after !== undefined; ) {
    const rows: Row[] = await db.rows<Row>(`${sql} LIMIT ${PAGE_ROWS}`, [after, ...values]);
    yield* rows;
    after = rows[PAGE_ROWS - 1]?.seq;
  }
}
