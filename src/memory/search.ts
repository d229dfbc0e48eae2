import type { CallContext } from '../define/context.ts';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { formatDuration } from '../time/duration.ts';
import type { Json } from '../values/json.ts';
import { cleanText, clip } from '../values/text.ts';
import { cosine, encodingOf, requireEncoding } from './embedding.ts';
import { type Internals, internalsOf } from './internals.ts';
import type { MemorySpec } from './options.ts';
import { reachOf } from './reach.ts';
import { embedFor } from './recorded.ts';
import {
  countEntries,
  type EntryRow,
  entriesWithIds,
  type Match,
  matchWords,
  newestEntries,
  newestVectors,
  type Reach,
  type Sql,
  storedEncoding,
} from './statements.ts';
import { wordsOfQuery } from './words.ts';

export interface MemoryEntry {
  text: string;
  name?: string;
  value?: Json;
  /** From 0 to 1. There is none without a query. */
  score?: number;
  /** Such as `3.5d`. */
  age: string;
  writtenAt: string;
  /** Undoing the action deletes the entry. `agent` may also be a function step. */
  source: { runId: string; actionId: string; agent: string; actor: string };
}

export interface Recalled {
  /** Best first, and newest first among equals. */
  entries: MemoryEntry[];
  /** How many older entries a search by meaning did not reach. */
  notSearched?: number;
}

/** @internal */
export async function search(spec: MemorySpec, query: string | undefined, context: CallContext): Promise<Recalled> {
  const internals = internalsOf(context) as Internals | undefined;
  if (!internals) {
    const fix = "Pass the context of a tool's or an action's execute, or of a function step.";
    throw new BelayError('invalid_definition', `Memory "${spec.name}" cannot be searched with this context.`, { fix });
  }
  const { db } = internals;
  const reach = reachOf(spec, context, internals);
  const text = clip(cleanText(query ?? '').trim(), limits.memoryTextChars);
  if (text === '') return { entries: (await newestEntries(db, reach, spec.limit)).map((row) => entryOf(row)) };

  const { name: memory, embedding: model } = spec;
  const vector = model && (await embedFor(internals, { memory, model, text, signal: context.signal }));
  requireEncoding(spec.name, await storedEncoding(db, spec.name), encodingOf(spec.embedding, vector));
  const { matches, ...rest } = vector
    ? await matchMeaning(db, reach, vector)
    : { matches: await matchWords(db, reach, wordsOfQuery(text), spec.limit) };
  const best = matches
    .slice(0, spec.limit)
    .map(({ id, score }) => ({ id, score: Number(score.toFixed(4)) }))
    .filter(({ score }) => score > 0 && score >= spec.minScore);
  const ids = best.map(({ id }) => id);
  const rows = ids.length > 0 ? await entriesWithIds(db, reach, ids) : [];
  const entries = best.flatMap(({ id, score }) =>
    rows.filter((row) => row.id === id).map((row) => entryOf(row, score)),
  );
  return { entries, ...rest };
}

async function matchMeaning(
  db: Sql,
  reach: Reach,
  vector: number[],
): Promise<{ matches: Match[]; notSearched?: number }> {
  const stored = await newestVectors(db, reach, limits.memoryVectorsScanned);
  const matches = stored.map((row) => ({ id: row.id, score: cosine(vector, row.vector) }));
  matches.sort((a, b) => b.score - a.score);
  const notSearched = stored.length < limits.memoryVectorsScanned ? 0 : (await countEntries(db, reach)) - stored.length;
  return notSearched > 0 ? { matches, notSearched } : { matches };
}

function entryOf(
  { id, name, text, value, runId, agent, actor, writtenAt, now }: EntryRow,
  score?: number,
): MemoryEntry {
  return {
    text,
    ...(name !== null && { name }),
    ...(value !== null && { value: JSON.parse(value) as Json }),
    ...(score !== undefined && { score }),
    age: formatDuration(Math.max(0, now.getTime() - writtenAt.getTime())),
    writtenAt: writtenAt.toISOString(),
    source: { runId, actionId: id, agent, actor },
  };
}
