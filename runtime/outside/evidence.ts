// What Belay knows of what an outside agent knew: the conversation that was sent, and the results of its earlier calls.
import type { Evidence } from '../../src/define/context.ts';
import type { SentLine } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import type { Scope } from '../invoke/invoke.ts';
import type { Queryable } from '../store/database/database.ts';
import { earlierResults } from '../store/runs/calls.ts';
import { readKinds, type StoredEntry } from '../store/runs/journal.ts';

/** Oldest first. A stored entry is Belay's own word, and anything else is the caller's. */
export type Known = StoredEntry | Evidence;

export function isStored(known: Known): known is StoredEntry {
  return 'data' in known;
}

/** The latest conversation that came with a call. Undefined if none did. */
export async function sentWith(
  db: Queryable,
  runId: string,
): Promise<{ id: string; at: Date; lines: SentLine[] } | undefined> {
  const sent = (await readKinds(db, runId, ['conversation'])).at(-1);
  return sent?.kind === 'conversation' ? { id: sent.id, at: sent.at, lines: sent.data.conversation } : undefined;
}

/** Its instructions are among it, as of the kind `input`. */
export async function knownTo({ runtime: { db, catalog }, run }: Scope): Promise<Known[]> {
  const [sent, results] = await Promise.all([sentWith(db, run.id), resultsBefore(db, run)]);
  const known: Known[] = [];
  const unmatched = new Map<string, StoredEntry[]>();
  for (const result of sent ? results : []) {
    if (result.kind !== 'call-result') continue;
    const key = keyOf(result.data);
    unmatched.set(key, [...(unmatched.get(key) ?? []), result]);
  }
  let at = sent?.at ?? run.createdAt;
  // From the end, since a line is taken to be as old as the next read that Belay has timed.
  for (const [index, line] of [...(sent?.lines ?? []).entries()].reverse()) {
    const entry = `${sent?.id}#${index}`;
    if (line.from !== 'tool') {
      const kind = ({ user: 'user', agent: 'reply', system: 'input' } as const)[line.from];
      known.unshift({ entry, at, kind, value: line.text });
      continue;
    }
    const { name, input, result: value } = line;
    const own = unmatched.get(keyOf(line))?.pop();
    at = own?.at ?? at;
    const { trusted } = catalog.find(run, 'tool', name)?.spec ?? {};
    known.unshift(own ?? { entry, at: UNTIMED, kind: 'tool', name, input, value, ...(trusted && { trusted }) });
  }
  return [...new Set([...known, ...results])];
}

/** Nobody knows when such a result was read, so it is never fresh. */
const UNTIMED = new Date(0);

export async function resultsBefore(db: Queryable, run: RunRow): Promise<StoredEntry[]> {
  return run.conversation ? earlierResults(db, run) : [];
}

/** A model may have sent null for a field that it left out. */
function keyOf({ name, input }: { name: string; input: Json }): string {
  return fingerprint([
    name,
    isRecord(input) ? Object.fromEntries(Object.entries(input).filter(([, one]) => one !== null)) : input,
  ]);
}
