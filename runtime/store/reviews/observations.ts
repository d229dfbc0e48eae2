import type { Observed } from '../../../policies/statistics/calibration.ts';
import { limits } from '../../../src/limits.ts';
import { type Place, placeKey } from '../../../src/record/entries.ts';
import type { Queryable } from '../database/database.ts';

/** A call or message that met a confidence gate, and that nothing else stopped. */
export interface Observation {
  name: string;
  agent: string;
  confidence: number;
  held: boolean;
  auditRate: number;
  reviewId?: string;
}

/** False if the place has been observed before. The first stands, since later ones are rechecks or edits. */
export async function addObservation(db: Queryable, runId: string, place: Place, seen: Observation): Promise<boolean> {
  const added = await db.rows(
    `INSERT INTO belay.observations (run_id, place, name, agent, confidence, held, audit_rate, review_id)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING 1`,
    [runId, placeKey(place), seen.name, seen.agent, seen.confidence, seen.held, seen.auditRate, seen.reviewId],
  );
  return added.length > 0;
}

/** The audit rate at which this place passed its gate. Undefined if it was held, or has been labelled. */
export async function rateIfPassed(db: Queryable, runId: string, place: Place): Promise<number | undefined> {
  const [passed] = await db.rows<{ auditRate: number }>(
    'SELECT audit_rate FROM belay.observations WHERE run_id = $1 AND place = $2 AND review_id IS NULL',
    [runId, placeKey(place)],
  );
  return passed?.auditRate;
}

export async function linkAudit(db: Queryable, runId: string, place: Place, reviewId: string): Promise<void> {
  const sql = 'UPDATE belay.observations SET review_id = $3 WHERE run_id = $1 AND place = $2';
  await db.rows(sql, [runId, placeKey(place), reviewId]);
}

interface Selection {
  name: string;
  agent?: string;
  /** Agents that have a gate of their own. */
  except: string[];
  since?: Date;
}

/** Of live runs, newest first. Only a person's decision is a label: a deadline's leaves no row in `decisions`. */
export function readObservations(db: Queryable, { name, agent, except, since }: Selection): Promise<Observed[]> {
  return db.rows(
    `SELECT o.confidence, o.held, o.audit_rate, o.review_id IS NOT NULL AS reviewed,
       (SELECT CASE WHEN bool_and(body->>'decision' IN ('approve', 'correct')) THEN 'right' ELSE 'wrong' END
        FROM belay.decisions WHERE review_id = o.review_id HAVING count(*) > 0) AS label,
       ('x' || left(encode(sha256(convert_to('thin/' || o.run_id || '/' || o.place, 'UTF8')), 'hex'), 12))::bit(48)::bigint
         / 2 ^ 48 AS draw
     FROM belay.observations o JOIN belay.runs r ON r.id = o.run_id
     WHERE o.name = $1 AND ($2::text IS NULL OR o.agent = $2) AND o.agent <> ALL($5) AND r.mode = 'live'
       AND o.at >= coalesce($3::timestamptz, '-infinity')
     ORDER BY o.at DESC LIMIT $4`,
    [name, agent, since, limits.calibrationItems, except],
  );
}
