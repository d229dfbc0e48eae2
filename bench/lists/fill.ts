import { type Database, json, only, type Queryable } from '../../runtime/store/database/database.ts';
import type { Client } from '../../src/api/client.ts';
import { KINDS, MARKS } from './workload.ts';

const DAYS = 30;
const ITEMS = ['rope', 'harness', 'helmet', 'carabiner', 'chalk bag', 'headlamp', 'crampons', 'sling', 'tent', 'stove'];
const TABLES = ['runs', 'strands', 'journal', 'actions', 'reviews'];
const RUNS_AT_ONCE = 2500;

export async function makeOriginals(client: Client): Promise<void> {
  for (const { id, flow = 'desk', text, ending } of KINDS) {
    const input = { from: `${MARKS.customer}@example.com`, channel: `via-${id}`, text };
    const actor = { id: MARKS.customer, roles: ['application'] };
    await client.runs.start({ id, flow, input, actor, subject: `case-${MARKS.order}` });
    await client.runs.wait(id);
    if (!ending) continue;
    const [review] = (await client.reviews.list({ run: id })).items;
    if (ending === 'cancel') await client.runs.cancel(id);
    else await client.reviews.decide(review?.id ?? '', { decision: 'approve' });
    await client.runs.wait(id, { until: ({ closedAt }) => closedAt !== undefined });
  }
}

/** Puts `runs` copies, a multiple of 25,000, in the place of the originals. Each has its own ids, words and times. */
export async function copyOriginals(db: Database, runs: number, onProgress: (copied: number) => void): Promise<void> {
  const [recent, older] = [0, 1].map((age) => KINDS.flatMap(({ id, share }) => Array(share[age]).fill(id)));
  // 1,237 has no factor in common with 5,000, so it shuffles the kinds and keeps their shares.
  const plan = `
    SELECT n, md5(n::text)::uuid::text AS id, 'A' || 1000000 + n AS ordered, 'customer' || n % 30011 AS customer,
      CASE WHEN n % 199 = 0 THEN 'small' WHEN n % 2 = 0 THEN 'large' ELSE '' END AS tenant,
      $1::jsonb ->> (n / 3 % ${ITEMS.length}) AS item, (${runs} - n) * interval '${DAYS} days' / ${runs} AS age,
      CASE WHEN n > ${runs * 0.8} THEN $2::jsonb ELSE $3::jsonb END ->> (n * 1237 % 5000) AS original
    FROM generate_series($4::integer + 1, $4 + ${RUNS_AT_ONCE}) AS n`;
  const statements = await Promise.all(TABLES.map((table) => copyStatement(db, table)));
  for (let copied = 0; copied < runs; copied += RUNS_AT_ONCE) {
    await db.transaction(async (tx) => {
      const values = [json(ITEMS), json(recent), json(older), copied];
      await tx.rows(`CREATE TEMPORARY TABLE copies ON COMMIT DROP AS ${plan}`, values);
      for (const statement of [...statements, COPY_DECISIONS]) await tx.rows(statement);
    });
    onProgress(copied + RUNS_AT_ONCE);
  }
  await db.rows('DELETE FROM belay.runs WHERE id = ANY($1)', [KINDS.map(({ id }) => id)]);
  // What autovacuum would have done in the course of the month.
  for (const table of [...TABLES, 'decisions']) await db.rows(`VACUUM ANALYZE belay.${table}`);
}

const COPY_DECISIONS = `
  INSERT INTO belay.decisions (review_id, decided_by, body, at)
  SELECT md5(v.id::text || n)::uuid, decided_by, body, at - age
  FROM copies c JOIN belay.reviews v ON v.run_id = c.original JOIN belay.decisions ON review_id = v.id`;

function filledIn(text: string): string {
  return `replace(replace(replace(${text}, '${MARKS.order}', ordered), '${MARKS.customer}', customer), '${MARKS.item}', item)`;
}

/** What the index holds of a copy's id and subject: their parts, alone and in pairs. */
const WORDS_OF_IDS = `string_to_array(c.id, '-')
  || ARRAY[substr(c.id, 1, 13), substr(c.id, 10, 9), substr(c.id, 15, 9), substr(c.id, 20), 'case-' || lower(ordered)]`;

function copiedWords(words: string, added: string): string {
  const text = filledIn(`array_to_string(tsvector_to_array(${words}), ' ')`);
  const lowered = text.replace(/[A-Z]+MARK/g, (mark) => mark.toLowerCase());
  return `array_to_tsvector(string_to_array(lower(${lowered}), ' ') || (${added})::text[])`;
}

/** Made from the catalogue, so that a column that is added later is copied too. */
async function copyStatement(db: Queryable, table: string): Promise<string> {
  const columns = await db.rows<{ name: string; type: string }>(
    `SELECT column_name AS name, udt_name AS type FROM information_schema.columns
     WHERE table_schema = 'belay' AND table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'`,
    [table],
  );
  const runId = table === 'runs' ? 'id' : 'run_id';
  const values = columns.map(({ name, type }) => {
    const old = `o."${name}"`;
    if (name === runId) return 'c.id';
    if (type === 'uuid') return `md5(${old}::text || n)::uuid`;
    if (type === 'timestamptz') return `${old} - age`;
    if (type === 'tsvector') return copiedWords(old, table === 'actions' ? "'{}'" : WORDS_OF_IDS);
    if (name === 'tenant') return 'c.tenant';
    if (name === 'plain_title') return `lower(${filledIn('o.title')})`;
    return type === 'json' || ['title', 'subject'].includes(name) ? `${filledIn(`${old}::text`)}::${type}` : old;
  });
  return `INSERT INTO belay.${table} (${columns.map(({ name }) => `"${name}"`).join()})
    SELECT ${values.join()} FROM copies c JOIN belay.${table} o ON o.${runId} = c.original ORDER BY n`;
}

export interface Stored {
  runs: number;
  openReviews: number;
  reviews: number;
  actions: number;
  journalEntries: number;
  postgres: string;
}

export async function countStored(db: Queryable): Promise<Stored> {
  const count = (rows: string): string => `(SELECT count(*)::integer FROM belay.${rows})`;
  return only(
    await db.rows<Stored>(
      `SELECT ${count('runs')} AS runs, ${count("reviews WHERE status = 'open'")} AS open_reviews,
         ${count('reviews')} AS reviews, ${count('actions')} AS actions, ${count('journal')} AS journal_entries,
         split_part(current_setting('server_version'), ' ', 1) AS postgres`,
    ),
  );
}
