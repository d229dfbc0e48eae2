import type { DrillRecord, DrillSummary, Matches, StartDrill, Visit } from '../../../src/api/drills.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import type { Json } from '../../../src/values/json.ts';
import { isUuid, json, only, type Queryable, type Tx } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { PageRequest } from './listings.ts';

export interface DrillRow extends Pick<DrillRecord, 'id' | 'name' | 'flow' | 'seed' | 'status' | 'startedBy'> {
  seq: string;
  summary: DrillSummary | null;
  report?: Json;
  createdAt: Date;
  expiresAt: Date;
  closedAt: Date | null;
}

/** A condition on `belay.drills d`. It turns false at the expiry, whether or not a sweeper has noticed. */
export const IS_ARMED = "d.status = 'armed' AND d.expires_at > belay.now()";

export async function insertDrill(db: Queryable, drill: StartDrill & { startedBy: string }): Promise<DrillRow> {
  const { name, flow, seed, startedBy, expiresInMs } = drill;
  return only(
    await db.rows<DrillRow>(
      `INSERT INTO belay.drills (id, name, flow, seed, started_by, expires_at)
       VALUES (gen_random_uuid(), $1, $2, $3, $4, belay.now() + $5 * interval '1 millisecond') RETURNING *`,
      [name, flow, seed, startedBy, expiresInMs],
    ),
  );
}

/** A drill that ran on other servers. */
export async function importDrill(db: Queryable, drill: DrillRecord): Promise<void> {
  const { id, name, flow, seed, startedBy, status, summary, report, createdAt, expiresAt, closedAt } = drill;
  await db.rows(
    `INSERT INTO belay.drills (id, name, flow, seed, started_by, status, summary, report, created_at, expires_at, closed_at)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING`,
    [id, name, flow, seed, startedBy, status, json(summary), json(report), createdAt, expiresAt, closedAt],
  );
}

export async function getDrill(db: Queryable, id: string): Promise<DrillRow> {
  const [drill] = isUuid(id) ? await db.rows<DrillRow>('SELECT * FROM belay.drills WHERE id = $1', [id]) : [];
  if (!drill) throw new BelayError('not_found', `There is no drill ${JSON.stringify(id)}.`);
  return drill;
}

// Not the row's own lock, for which new readers overtake a waiting writer: a busy drill could put off its abort for ever.
const LOCK = "hashtextextended('drill/' || $1::uuid, 0)";

/** In a transaction, the drill is not disarmed until that ends. */
export async function isArmed(db: Queryable, id: string): Promise<boolean> {
  await db.rows(`SELECT pg_advisory_xact_lock_shared(${LOCK})`, [id]);
  return (await db.rows(`SELECT FROM belay.drills d WHERE id = $1 AND ${IS_ARMED}`, [id])).length > 0;
}

/** Moves the expiry of a drill that is still armed. */
export async function setExpiry(db: Queryable, id: string, expiresInMs: number): Promise<void> {
  await db.rows(
    `UPDATE belay.drills d
     SET expires_at = least(belay.now() + $2 * interval '1 millisecond', created_at + $3 * interval '1 millisecond')
     WHERE id = $1 AND ${IS_ARMED}`,
    [id, expiresInMs, limits.drillMs],
  );
}

/** Newest first. */
export function listDrills(
  db: Queryable,
  query: PageRequest & { status?: string; name?: string },
): Promise<DrillRow[]> {
  return db.rows(
    `SELECT id, seq, name, flow, seed, started_by, status, summary, created_at, expires_at, closed_at FROM belay.drills
     WHERE ($1::text IS NULL OR status = $1) AND ($2::text IS NULL OR name = $2) AND ($3::bigint IS NULL OR seq < $3)
     ORDER BY seq DESC LIMIT $4`,
    [query.status, query.name, query.after, query.limit],
  );
}

/** The first ending stands, and so does the first report. */
export async function disarm(
  tx: Tx,
  id: string,
  { status, summary, report }: Pick<DrillRecord, 'status' | 'summary' | 'report'>,
): Promise<void> {
  await tx.rows(`SELECT pg_advisory_xact_lock(${LOCK})`, [id]);
  await tx.rows(
    `UPDATE belay.drills
     SET status = CASE WHEN status = 'armed' THEN $2 ELSE status END, closed_at = coalesce(closed_at, belay.now()),
         summary = coalesce(summary, $3), report = coalesce(report, $4)
     WHERE id = $1`,
    [id, status, json(summary), json(report)],
  );
}

export async function expireDrills(db: Queryable): Promise<void> {
  await db.rows(
    "UPDATE belay.drills SET status = 'expired', closed_at = belay.now() WHERE status = 'armed' AND expires_at <= belay.now()",
  );
}

/** Runs of drills that have ended, which are still going or still have a review open. A write in flight can open one late. */
export async function runsToClear(db: Queryable): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(
    prepared(`SELECT r.id FROM belay.drills d JOIN belay.runs r ON r.drill_id = d.id
     WHERE d.status <> 'armed' AND d.closed_at > belay.now() - interval '2 hours' AND (
       (r.status = 'running' AND r.cancel IS NULL)
       OR EXISTS (SELECT FROM belay.reviews WHERE run_id = r.id AND status = 'open'))`),
  );
  return rows.map(({ id }) => id);
}

export async function matchesOf(db: Queryable, runId: string): Promise<Matches> {
  const rows = await db.rows<{ rule: string; matched: number; fired: number; missing: number }>(
    `SELECT rule, count(*) FILTER (WHERE outcome <> 'missing_variable')::integer AS matched,
       count(*) FILTER (WHERE outcome = 'fired')::integer AS fired,
       count(*) FILTER (WHERE outcome = 'missing_variable')::integer AS missing
     FROM belay.fault_matches WHERE run_id = $1 GROUP BY rule`,
    [runId],
  );
  return Object.fromEntries(
    rows.map(({ rule, matched, fired, missing }) => [rule, { matched, fired, missing_variable: missing }]),
  );
}

/** Returns the visit's number, which orders it among the run's. */
export async function insertVisit(db: Queryable, runId: string, { point, fits }: Visit): Promise<string> {
  const rows = await db.rows<{ seq: string }>(
    'INSERT INTO belay.drill_visits (run_id, point, fits) VALUES ($1, $2, $3) RETURNING seq',
    [runId, point, fits],
  );
  return only(rows).seq;
}

export async function addFits(db: Queryable, seq: string, fits: string[]): Promise<void> {
  await db.rows('UPDATE belay.drill_visits SET fits = fits || $2::text[] WHERE seq = $1', [seq, fits]);
}

export function visitsOf(db: Queryable, runId: string): Promise<Visit[]> {
  return db.rows<Visit>('SELECT point, fits FROM belay.drill_visits WHERE run_id = $1 ORDER BY seq', [runId]);
}

export async function saveProblemWithRules(
  db: Queryable,
  runId: string,
  worker: string,
  problem: string,
): Promise<void> {
  await db.rows('INSERT INTO belay.unused_rules VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [runId, worker, problem]);
}

/** By worker. */
export async function problemsWithRules(db: Queryable, runId: string): Promise<Map<string, string>> {
  const sql = 'SELECT worker, problem FROM belay.unused_rules WHERE run_id = $1';
  const rows = await db.rows<{ worker: string; problem: string }>(sql, [runId]);
  return new Map(rows.map(({ worker, problem }) => [worker, problem]));
}

/** The ids of the run's undos and finalisations, each of which has a workflow of its own. */
export async function undosOf(db: Queryable, runId: string): Promise<string[]> {
  const sql = "SELECT id FROM belay.actions WHERE run_id = $1 AND kind <> 'write'";
  return (await db.rows<{ id: string }>(sql, [runId])).map(({ id }) => id);
}
