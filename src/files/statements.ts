// A file belongs to one run, and goes when that run does.
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import type { Sql } from '../memory/statements.ts';
import type { RunRow } from '../record/run-row.ts';
import type { StoredFile } from './content.ts';
import { filePartsIn } from './parts.ts';

export type FileOwner = Pick<RunRow, 'id'> & Partial<Pick<RunRow, 'shadowOf' | 'proposedIn'>>;

/** The runs whose files this one may open: itself, the one that it repeats, and the one whose plan it commits. */
export function ownersFor({ id, shadowOf, proposedIn }: FileOwner): string[] {
  return [id, shadowOf, proposedIn].filter((owner) => owner != null);
}

/** Safe to repeat. Throws `too_large`, with none stored, if the run has no room for all. */
export async function saveFiles(db: Sql, runId: string, files: StoredFile[]): Promise<void> {
  if (files.length === 0) return;
  const held = await db.rows<{ id: string; size: number }>(
    'SELECT id, octet_length(bytes) AS size FROM belay.files WHERE run_id = $1',
    [runId],
  );
  const added = files.filter(({ id }) => !held.some((file) => file.id === id));
  const sizes = [...held.map(({ size }) => size), ...added.map(({ bytes }) => bytes.length)];
  const isFull = sizes.length > limits.filesPerRun || sizes.reduce((sum, size) => sum + size) > limits.fileBytesPerRun;
  if (isFull && added.length > 0) {
    const limit = `${limits.filesPerRun} files or ${limits.fileBytesPerRun} bytes of them`;
    throw new BelayError('too_large', `The run would be over its limit of ${limit}.`, { fix: 'Start a new run.' });
  }
  for (const { id, mediaType, bytes } of added) {
    await db.rows(
      'INSERT INTO belay.files (run_id, id, media_type, bytes) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING',
      [runId, id, mediaType, bytes],
    );
  }
}

/** Those of `ids` that one of these runs has. */
export async function readFiles(db: Sql, owners: string[], ids: string[]): Promise<StoredFile[]> {
  if (ids.length === 0) return [];
  return db.rows(
    'SELECT DISTINCT ON (id) id, media_type AS "mediaType", bytes FROM belay.files WHERE run_id = ANY($1) AND id = ANY($2)',
    [owners, ids],
  );
}

/** What is wrong if a file part of the value refers to a file that none of these runs has. */
export async function strangeFileIn(
  db: Sql,
  owners: string[],
  value: unknown,
  root: string,
): Promise<string | undefined> {
  const parts = filePartsIn(value, root).filter(({ id }) => id);
  if (parts.length === 0) return undefined;
  const held = await db.rows<{ id: string }>('SELECT id FROM belay.files WHERE run_id = ANY($1)', [owners]);
  const strange = parts.find(({ id }) => !held.some((file) => file.id === id));
  return strange && `${strange.path}: It refers to a file that this run does not have.`;
}
