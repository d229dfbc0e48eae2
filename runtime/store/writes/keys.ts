// A ledger row's id is also its first idempotency key. It is made from what the write is, so that a run which a restore
// has sent back in time, and which asks for the same write again, gives the target the same key.
import { createHash } from 'node:crypto';
import type { ActionRow } from '../../../src/record/action-row.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { only } from '../database/database.ts';
import type { Seal } from '../database/seals.ts';
import type { RunTx } from '../runs/runs.ts';

type Keyed = Pick<ActionRow, 'kind' | 'name' | 'input' | 'writeId'>;

/** `insert` gives no row if the id is taken. A run that is not live keeps a random one, which no other can share. */
export async function underItsKey(
  tx: RunTx,
  draft: Keyed & { id: string },
  insert: (id: string) => Promise<ActionRow[]>,
): Promise<ActionRow> {
  if (tx.mode !== 'live') return only(await insert(draft.id));
  const seal = await tx.seal();
  const [first] = await insert(keyOf(seal, tx, draft, 0));
  if (first) return first;
  const rows = await tx.rows<{ id: string }>('SELECT id FROM belay.actions WHERE run_id = $1', [tx.runId]);
  const taken = new Set(rows.map(({ id }) => id));
  let nth = 1;
  while (taken.has(keyOf(seal, tx, draft, nth))) nth++;
  return only(await insert(keyOf(seal, tx, draft, nth)));
}

/**
 * `nth` counts the run's earlier rows that are the same, so that a write which is meant twice has two keys. The place is
 * left out, since a model that is asked again may take another number of turns to get there.
 */
export function keyOf(
  seal: Seal,
  { runId, requestHash }: Pick<RunTx, 'runId' | 'requestHash'>,
  { kind, name, input, writeId }: Keyed,
  nth: number,
): string {
  return asUuid(seal.forOutsiders(fingerprint([runId, requestHash, kind, writeId ?? [name, input], nth])));
}

/** A hash in the form of a version 4 UUID, since some targets take no other key. */
export function asUuid(text: string): string {
  const hex = createHash('sha256').update(text).digest('hex');
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
}
