// An incarnation is a stretch of time in which the record cannot have gone back: one server process, one database, and no
// load from a dump. Postgres can tell that a new one has begun, but not whether anything was lost. A survey finds that out.
import { only, type Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';

export interface Incarnation {
  number: number;
  beganAt: Date;
  /** The record holds everything up to this time. */
  since: Date;
  /** It was loaded from a dump, or copied from another database. */
  isCopy: boolean;
}

const IS_COPY = '(NOT xmin = written_by OR database <> belay.database())';
const IS_ANOTHER = `(${IS_COPY} OR server <> belay.server())`;
/** Every change has to sign the row, or it would pass for one from a dump. */
const SIGNED = 'written_by = pg_current_xact_id()::xid';
const BEGUN = `number = number + 1, server = belay.server(), database = belay.database(), began_at = belay.now(),
  is_copy = ${IS_COPY} OR (is_copy AND NOT is_surveyed), is_surveyed = false, leased_until = NULL, ${SIGNED}`;
const LEASED = `leased_until = now() + interval '20 seconds', ${SIGNED}`;

/** Notes every few seconds that the record is whole up to now. False if a survey is due instead. */
export async function noteWhole(db: Queryable): Promise<boolean> {
  const found = await db.rows(
    prepared(`WITH noted AS (
       UPDATE belay.incarnation SET seen_at = now(), ${SIGNED}
       WHERE is_surveyed AND NOT ${IS_ANOTHER} AND seen_at < now() - interval '5 seconds'
     ) SELECT FROM belay.surveyed`),
  );
  return found.length > 0;
}

/** Undefined if no survey is due, or another worker is making it. */
export async function takeSurvey(db: Queryable): Promise<Incarnation | undefined> {
  await db.rows(`UPDATE belay.incarnation SET ${BEGUN}, since = seen_at WHERE ${IS_ANOTHER}`);
  const [taken] = await db.rows<Incarnation>(
    `UPDATE belay.incarnation SET ${LEASED}
     WHERE NOT is_surveyed AND NOT ${IS_ANOTHER} AND coalesce(leased_until < now(), true)
     RETURNING number, began_at, since, is_copy`,
  );
  return taken;
}

const STEPS = {
  'goes-on': LEASED,
  'lets-go': `leased_until = NULL, ${SIGNED}`,
  'is-done': `is_surveyed = true, leased_until = NULL, seen_at = now(), ${SIGNED}`,
  'is-due-again': `is_surveyed = false, seen_at = since, ${SIGNED}`,
};

/** Changes nothing if yet another incarnation has begun. */
export async function noteSurvey(db: Queryable, { number }: Incarnation, step: keyof typeof STEPS): Promise<void> {
  await db.rows(
    `WITH noted AS (UPDATE belay.incarnation SET ${STEPS[step]} WHERE number = $1 AND NOT ${IS_ANOTHER} RETURNING is_surveyed)
     INSERT INTO belay.unbroken SELECT FROM noted WHERE is_surveyed ON CONFLICT DO NOTHING`,
    [number],
  );
}

/** The server was stopped in order and soon started again. Only files that were copied while it was down could look so too. */
export async function wasCleanRestart(db: Queryable): Promise<boolean> {
  const sql = `SELECT FROM belay.incarnation, belay.unbroken WHERE NOT is_copy AND began_at < since + interval '5 minutes'`;
  return (await db.rows(sql)).length > 0;
}

/** On an operator's word. */
export async function beginIncarnation(db: Queryable, since: Date): Promise<Incarnation> {
  const sql = `UPDATE belay.incarnation SET ${BEGUN}, since = $1, seen_at = $1 RETURNING number, began_at, since, is_copy`;
  return only(await db.rows<Incarnation>(sql, [since]));
}

/** Undefined while a survey is due. `isCompared`: the run is younger than the incarnation, or has been compared in it. */
export async function surveyedFor(
  db: Queryable,
  runId: string,
): Promise<(Incarnation & { isCompared: boolean }) | undefined> {
  const [surveyed] = await db.rows<Incarnation & { isCompared: boolean }>(
    `SELECT s.*, created_at > began_at OR compared_in IS NOT DISTINCT FROM number AS is_compared
     FROM belay.surveyed s, belay.runs WHERE id = $1`,
    [runId],
  );
  return surveyed;
}

export async function noteCompared(db: Queryable, runId: string, { number }: Incarnation): Promise<void> {
  await db.rows('UPDATE belay.runs SET compared_in = $2 WHERE id = $1', [runId, number]);
}

export async function isSurveyed(db: Queryable): Promise<boolean> {
  return (await db.rows('SELECT FROM belay.surveyed')).length > 0;
}

/** The runs that the record takes a worker to be on. */
export async function activeRuns(db: Queryable): Promise<string[]> {
  const sql = "SELECT run_id FROM belay.strands WHERE name = 'main' AND state = 'active'";
  return (await db.rows<{ runId: string }>(sql)).map(({ runId }) => runId);
}
