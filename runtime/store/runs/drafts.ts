// A draft is the text so far of one request to a model. Only a run's main strand has one.
import type { Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { Claim } from './strands.ts';

export interface DraftRef extends Claim {
  /** As in the strand's `requesting`. */
  request: string;
  visit: number;
  turn: number;
}

export interface Draft {
  /** Differs for each request. */
  key: string;
  step: string;
  pieces: string[];
}

export interface StoredReply {
  seq: string;
  id: string;
  step: string;
  text: string;
}

/** Told from the strand and the journal, so that a worker which dies leaves nothing to take back. */
const IS_LIVE = `
  EXISTS (
    SELECT FROM belay.strands s WHERE s.run_id = d.run_id AND s.name = 'main'
      AND s.epoch = d.epoch AND s.requesting = d.request AND s.state IN ('active', 'ready')
  ) AND NOT EXISTS (
    SELECT FROM belay.journal j WHERE j.run_id = d.run_id
      AND j.id IN ('main/' || d.visit || '/' || d.turn || '/0/reply', 'main/' || d.visit || '/0/0/output')
  )`;

const stepOf = (row: string): string => `(
  SELECT opening.data -> 'message' ->> 'to' FROM belay.journal opening
  WHERE opening.run_id = ${row}.run_id AND opening.id = 'main/' || ${row}.visit || '/0/0/message')`;

/** False, with nothing written, if the claim is stale. */
export async function addPiece(db: Queryable, draft: DraftRef, piece: number, text: string): Promise<boolean> {
  const { runId, strand, epoch, request, visit, turn } = draft;
  const added = await db.rows(
    `INSERT INTO belay.drafts (run_id, epoch, request, piece, visit, turn, text)
     SELECT run_id, epoch, $4, $5, $6, $7, $8 FROM belay.strands
     WHERE run_id = $1 AND name = $2 AND epoch = $3 AND state <> 'ended' RETURNING 1`,
    [runId, strand, epoch, request, piece, visit, turn, text],
  );
  return added.length > 0;
}

export async function dropDraft(db: Queryable, { runId, epoch, request }: DraftRef): Promise<void> {
  await db.rows('DELETE FROM belay.drafts WHERE run_id = $1 AND epoch = $2 AND request = $3', [runId, epoch, request]);
}

export async function dropDeadDrafts(db: Queryable): Promise<void> {
  await db.rows(
    prepared(`DELETE FROM belay.drafts WHERE ctid = ANY(ARRAY(
       SELECT ctid FROM belay.drafts d WHERE NOT (${IS_LIVE}) FOR UPDATE SKIP LOCKED))`),
  );
}

/** Of the pieces in `known`, only the last crosses the network again, to show that the draft is still live. */
export async function readDraft(db: Queryable, runId: string, known?: Draft): Promise<Draft | undefined> {
  const rows = await db.rows<{ key: string; step: string; piece: number; text: string }>(
    `SELECT epoch || '/' || request AS key, ${stepOf('d')} AS step, piece, text FROM belay.drafts d
     WHERE run_id = $1 AND (epoch || '/' || request IS DISTINCT FROM $2 OR piece >= $3) AND ${IS_LIVE} ORDER BY piece`,
    [runId, known?.key, (known?.pieces.length ?? 0) - 1],
  );
  if (!rows[0]) return undefined;
  const { key, step } = rows[0];
  const pieces = key === known?.key ? [...known.pieces] : [];
  // After a crash of Postgres, which empties the table, the start of the text is missing.
  for (const { piece, text } of rows) if (piece === pieces.length) pieces.push(text);
  return { key, step, pieces };
}

/** What conversational agents have said to the user, and what other agents that stream have ended on. */
export function readReplies(db: Queryable, runId: string, after: string, limit: number): Promise<StoredReply[]> {
  return db.rows(
    `SELECT seq, id, ${stepOf('j')} AS step, coalesce(data -> 'message' ->> 'payload', data ->> 'output') AS text
     FROM belay.journal j WHERE run_id = $1 AND strand = 'main' AND seq > $2
       AND CASE kind WHEN 'reply' THEN data -> 'message' ->> 'payload' <> '' WHEN 'output' THEN data -> 'streamed' IS NOT NULL ELSE false END
     ORDER BY seq LIMIT $3`,
    [runId, after, limit],
  );
}
