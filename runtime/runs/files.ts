// How files come into a run, and who gets them out.
import { readerOf } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError, type Failure, failureOf } from '../../src/errors/errors.ts';
import type { StoredFile } from '../../src/files/content.ts';
import { fileIdsIn } from '../../src/files/parts.ts';
import { ownersFor, readFiles, saveFiles, strangeFileIn } from '../../src/files/statements.ts';
import type { Sql } from '../../src/memory/statements.ts';
import type { Runtime } from '../runtime.ts';
import type { Database, Queryable } from '../store/database/database.ts';
import { readableRun } from '../store/runs/listings.ts';
import { insertRun } from '../store/runs/runs.ts';
import { screenOf } from './screening.ts';

type NewRun = Parameters<typeof insertRun>[1];

/** As `insertRun`. The files commit with the run, so no worker finds it without them. */
export function insertRunWithFiles(db: Database, run: NewRun, files: StoredFile[]): Promise<boolean> {
  if (fileIdsIn(run.input).length + files.length === 0) return insertRun(db, run);
  return db.transaction(async (tx) => {
    if (!(await insertRun(tx, run))) return false;
    await saveFiles(tx, run.id, files);
    await requireOwnFiles(tx, ownersFor(run), run.input, 'input');
    return true;
  });
}

export async function requireOwnFiles(db: Queryable, owners: string[], value: unknown, root: string): Promise<void> {
  const problem = await strangeFileIn(db, owners, value, root);
  if (problem) throw new BelayError('invalid_input', problem, { fix: 'Send the file itself.' });
}

/** Stores the files of a result. Returns the failure of its call if the run has no room for them. */
export async function keepFiles(db: Sql, runId: string, files: StoredFile[]): Promise<Failure | undefined> {
  try {
    await saveFiles(db, runId, files);
    return undefined;
  } catch (error) {
    if (error instanceof BelayError && error.code === 'too_large') return failureOf(error);
    throw error;
  }
}

/** A user's own workflow is like a route: it may hand the files of one of its calls on to the next. */
export async function filesOfWorkflow(db: Queryable, startedBy: string, value: unknown): Promise<StoredFile[]> {
  const ids = fileIdsIn(value);
  if (ids.length === 0) return [];
  const sql = 'SELECT id FROM belay.runs WHERE started_by = $1 AND caller IS NOT NULL';
  const calls = await db.rows<{ id: string }>(sql, [startedBy]);
  return readFiles(
    db,
    calls.map(({ id }) => id),
    ids,
  );
}

/** For those who may read the run, unless the file is in a row or a field that is hidden from them. */
export async function readableFile(runtime: Runtime, caller: Caller, runId: string, id: string): Promise<StoredFile> {
  const run = await readableRun(runtime.db, readerOf(caller), runId);
  const screen = await screenOf(runtime, caller, runId);
  const [found] = screen?.showsFile(id) ? await readFiles(runtime.db, ownersFor(run), [id]) : [];
  if (!found) throw new BelayError('not_found', `Run ${runId} has no file ${JSON.stringify(id)}.`);
  return found;
}
