// Lists of reviews, narrowed to those of the reader's roles. A drill's show only when its run is named.

import type { Reader } from '../../../src/api/identity.ts';
import type { QueueSummary, ReviewKind, ReviewStatus } from '../../../src/api/resources.ts';
import { inTenantOf } from '../access/tenants.ts';
import type { Queryable } from '../database/database.ts';
import type { PageRequest } from '../runs/listings.ts';
import { asTsquery, partOfTitle } from '../search/words.ts';
import { type ReviewRow, SELECT_REVIEWS } from './reviews.ts';

export interface ReviewFilter {
  run?: string;
  status?: ReviewStatus;
  kind?: ReviewKind;
  by?: string;
  action?: string;
  flow?: string;
  /** The code of one of its reasons or of its outage, or `outage` for any. */
  cause?: string;
  /** Null: by nobody. */
  claimedBy?: string | null;
  q?: string;
  sort?: 'oldest' | 'newest' | 'deadline';
}

const DUE = "coalesce(v.deadline, 'infinity')";

function hasCause(cause: string): string {
  return `(${cause} IN (SELECT json_array_elements(v.reasons) ->> 'code') OR ${cause} = v.details -> 'outage' ->> 'code'
    OR (${cause} = 'outage' AND v.details -> 'outage' IS NOT NULL))`;
}

const IS_CLAIMED = 'v.claimed_until > belay.now()';

// A deadline never changes, so the review that ended the last page gives the place to go on from.
const ORDERS = {
  oldest: { by: 'v.seq', past: () => 'v.seq > $4' },
  newest: { by: 'v.seq DESC', past: () => 'v.seq < $4' },
  deadline: {
    by: `${DUE}, v.seq`,
    past: (reader: Reader) =>
      `(${DUE}, v.seq) > ((SELECT ${DUE} FROM belay.reviews v WHERE seq = $4 AND ${inTenantOf(reader, 'v')}), $4)`,
  },
};

/** A condition on the review `v`. The reader's roles are the first parameter. */
export function reviewIsVisible(reader: Reader): string {
  const isOfRole = 'v.role = ANY($1) AND (v.reserved_for IS NULL OR v.reserved_for && $1)';
  return `($1::text[] IS NULL OR (${isOfRole}) OR v.escalated_to = ANY($1)) AND ${inTenantOf(reader, 'v')}`;
}

export function listReviews(db: Queryable, reader: Reader, query: PageRequest & ReviewFilter): Promise<ReviewRow[]> {
  const { run, status, kind, by, action, flow, claimedBy, q, sort = 'oldest', after, limit } = query;
  const order = ORDERS[sort];
  return db.rows(
    `${SELECT_REVIEWS}
     WHERE ${reviewIsVisible(reader)} AND (($2::text IS NULL AND v.live) OR v.run_id = $2) AND ($3::text IS NULL OR v.status = $3)
       AND ($4::bigint IS NULL OR ${order.past(reader)}) AND ($6::text IS NULL OR v.kind = $6)
       AND ($7::text IS NULL OR $7 IN (v.role, v.escalated_to)) AND ($8::text IS NULL OR v.topic ->> 'name' = $8)
       AND ($9::text IS NULL OR v.flow = $9)
       AND (NOT $10 OR ${IS_CLAIMED} IS NOT TRUE) AND ($11::text IS NULL OR (${IS_CLAIMED} AND v.claimed_by = $11))
       AND ($12::tsquery IS NULL OR strpos(v.plain_title, $13) > 0 OR v.words @@ $12)
       AND ($14::text IS NULL OR ${hasCause('$14')})
     ORDER BY ${order.by} LIMIT $5`,
    [
      reader.roles,
      run,
      status,
      after,
      limit,
      kind,
      by,
      action,
      flow,
      claimedBy === null,
      claimedBy,
      asTsquery(q),
      partOfTitle(q),
      query.cause,
    ],
  );
}

export async function summarizeQueue(db: Queryable, reader: Reader): Promise<QueueSummary> {
  const groups = await db.rows<QueueSummary['groups'][number]>(
    `SELECT kind, role AS "by", count(*)::integer AS open FROM belay.reviews v
     WHERE status = 'open' AND live AND ${reviewIsVisible(reader)} GROUP BY 1, 2 ORDER BY 1, 2`,
    [reader.roles],
  );
  return { open: groups.reduce((sum, { open }) => sum + open, 0), groups };
}

/** The reviews that a person or a deadline decided in this period, in the order in which they opened. */
export function listDecided(
  db: Queryable,
  reader: Reader,
  { since, until, after, limit }: PageRequest & { since?: Date; until?: Date },
): Promise<ReviewRow[]> {
  const inPeriod = (time: string): string =>
    `${time} >= coalesce($2::timestamptz, '-infinity') AND ${time} < coalesce($3::timestamptz, 'infinity')`;
  return db.rows(
    `${SELECT_REVIEWS}
     WHERE ${reviewIsVisible(reader)} AND v.live AND ($4::bigint IS NULL OR v.seq > $4) AND (
       (v.status = 'expired' AND ${inPeriod('v.closed_at')})
       OR EXISTS (SELECT FROM belay.decisions WHERE review_id = v.id AND ${inPeriod('at')}))
     ORDER BY v.seq LIMIT $5`,
    [reader.roles, since, until, after, limit],
  );
}
