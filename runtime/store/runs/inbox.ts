// Users' messages are journal entries that stand outside every visit. The run row counts them.
import { MAIN_STRAND } from '../../../src/protocol/activities.ts';
import { type Entry, entry } from '../../../src/record/entries.ts';
import { json, type Queryable } from '../database/database.ts';
import { withWords } from '../search/texts.ts';
import { asTsvector, wordsOf } from '../search/words.ts';
import { insertEntries, SELECT_ENTRIES } from './journal.ts';
import type { RunTx } from './runs.ts';

type UserMessage = Entry<'user-message'>;

/** The place of what happens to a run as a whole. */
export const RUN_PLACE = { strand: MAIN_STRAND, visit: 0, turn: 0, call: 0 };

export async function findMessage(tx: RunTx, id: string): Promise<UserMessage | undefined> {
  const key = entry(RUN_PLACE, 'user-message', { number: 0, text: '', by: '' }, id).id;
  return (await tx.rows<UserMessage>(`${SELECT_ENTRIES} WHERE run_id = $1 AND id = $2`, [tx.runId, key]))[0];
}

export async function addMessage(tx: RunTx, id: string, message: Omit<UserMessage['data'], 'number'>): Promise<void> {
  const added = entry(RUN_PLACE, 'user-message', { number: tx.messages + 1, ...message }, id);
  await tx.rows(
    `WITH counted AS (UPDATE belay.runs SET messages = messages + 1, words = ${withWords('$3')} WHERE id = $1)
     ${insertEntries('$1', '$2')}`,
    [tx.runId, json([added]), asTsvector(wordsOf(message.text))],
  );
  tx.report({ is: 'requested', run: tx, what: 'message' });
}

export function readMessages(db: Queryable, runId: string, skip: number): Promise<UserMessage[]> {
  return db.rows(`${SELECT_ENTRIES} WHERE run_id = $1 AND kind = 'user-message' ORDER BY seq OFFSET $2`, [runId, skip]);
}
