// Keeps each row's words beside it, so that they go when it does. A run's `words` are those of its request, its writes
// and its user's messages together, which lets one index find all three kinds of row.

import { limits } from '../../../src/limits.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import { type Database, json, type Queryable } from '../database/database.ts';
import { asTsvector, type Request, type Titled, titleOfRun, wordsOfRequest, wordsOfTitled } from './words.ts';

/** The value of a run's `words` with those of this parameter added. */
export function withWords(added: string): string {
  return `CASE WHEN length(words) < ${limits.searchedWords} THEN words || ${added}::tsvector ELSE words END`;
}

/** Call it under the run's lock, when a write's title or input has changed. */
export async function noteWrite(db: Queryable, write: ActionRow): Promise<void> {
  await db.rows(
    `WITH own AS (UPDATE belay.actions SET words = $3 WHERE id = $1)
     UPDATE belay.runs SET words = ${withWords('$3')} WHERE id = $2`,
    [write.id, write.runId, asTsvector(wordsOfTitled(write))],
  );
}

export function readRequests(db: Queryable, runIds: string[]): Promise<Request[]> {
  return db.rows('SELECT id, subject, actor, input FROM belay.runs WHERE id = ANY($1)', [runIds]);
}

/** A write, or a user's message, which has its text for a title and no id. */
export type Later = Titled & { runId: string; id: string | null };

export function readLater(db: Queryable, runIds: string[]): Promise<Later[]> {
  return db.rows(
    `SELECT run_id, id, title, input FROM belay.actions WHERE run_id = ANY($1) AND kind = 'write'
     UNION ALL
     SELECT run_id, NULL, data ->> 'text', NULL FROM belay.journal
     WHERE run_id = ANY(ARRAY(SELECT id FROM belay.runs WHERE id = ANY($1) AND messages > 0)) AND kind = 'user-message'`,
    [runIds],
  );
}

/** Gives one batch of the runs that an earlier version stored their titles and words, newest first. */
export async function indexOldRuns(db: Database, limit: number): Promise<void> {
  const due = 'SELECT id FROM belay.runs WHERE request_words IS NULL ORDER BY seq DESC LIMIT $1';
  if ((await db.rows(due, [1])).length === 0) return;
  await db.transaction(async (tx) => {
    const ids = (await tx.rows<{ id: string }>(`${due} FOR NO KEY UPDATE SKIP LOCKED`, [limit])).map(({ id }) => id);
    const requests = await readRequests(tx, ids);
    const later = (await readLater(tx, ids)).map((row) => ({ ...row, words: wordsOfTitled(row) }));
    const reviews = await tx.rows<Later>('SELECT id, title, input FROM belay.reviews WHERE run_id = ANY($1)', [ids]);
    const runs = requests.map((run) => {
      const own = wordsOfRequest(run);
      const all = new Set([...own, ...later.flatMap(({ runId, words }) => (runId === run.id ? words : []))]);
      const words = asTsvector([...all].slice(0, limits.searchedWords));
      return { id: run.id, title: titleOfRun(run.input), own: asTsvector(own), words };
    });
    await tx.rows(
      `WITH runs AS (
         UPDATE belay.runs r SET title = given.title, request_words = own, words = given.words
         FROM json_to_recordset($1) AS given (id text, title text, own tsvector, words tsvector)
         WHERE r.id = given.id RETURNING r.id, own
       ), writes AS (
         UPDATE belay.actions a SET words = given.words
         FROM json_to_recordset($2) AS given (id uuid, words tsvector) WHERE a.id = given.id
       ) UPDATE belay.reviews v SET words = runs.own || given.words
       FROM runs, json_to_recordset($3) AS given (id uuid, words tsvector) WHERE v.id = given.id AND v.run_id = runs.id`,
      [
        json(runs),
        json(later.map(({ id, words }) => ({ id, words: asTsvector(words) }))),
        json(reviews.map((review) => ({ id: review.id, words: asTsvector(wordsOfTitled(review)) }))),
      ],
    );
  });
}
