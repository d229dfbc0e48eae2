// Finds runs, reviews, actions and drills by the start of their id. Each query reads one range of an index.
import type { Reader } from '../../../src/api/identity.ts';
import type { IdKind, IdMatch, IdMatches } from '../../../src/api/ids.ts';
import { tenantPrefix } from '../access/tenants.ts';
import { isUuid, type Queryable } from '../database/database.ts';
import { reviewIsVisible } from '../reviews/queue.ts';
import { runIsVisible } from '../runs/listings.ts';

const LISTED = 10;
const LOWEST_UUID = '00000000-0000-0000-0000-000000000000';
const HIGHEST_UUID = 'ffffffff-ffff-ffff-ffff-ffffffffffff';
const LAST_CHARACTER = '\u{10FFFF}';

type Row = Omit<IdMatch, 'createdAt'> & { createdAt: Date };

/** Only what the reader may see. Whether they may see drills is for the caller to check. */
export async function findIds(db: Queryable, reader: Reader, kind: IdKind, prefix: string): Promise<IdMatches> {
  const spellings = kind === 'run' ? inTenant(reader, prefix) : [prefix.toLowerCase()];
  const rows = await (kind === 'run' ? runsFrom(db, reader, prefix) : uuidsFrom(db, reader, kind, prefix));
  return {
    exact: spellings.find((spelling) => rows.some(({ id }) => id === spelling)),
    items: rows.slice(0, LISTED).map(({ id, name, createdAt }) => ({ id, name, createdAt: createdAt.toISOString() })),
    hasMore: rows.length > LISTED,
  };
}

/** A caller who is bound to a tenant may leave out the tenant that stands in front of an id. */
function inTenant({ tenant }: Reader, id: string): string[] {
  return tenant === undefined ? [id] : [id, tenantPrefix(tenant) + id];
}

function runsFrom(db: Queryable, reader: Reader, prefix: string): Promise<Row[]> {
  // The console shows the run of an outside agent's call without its "call-".
  const starts = [prefix, `call-${prefix}`].flatMap((start) => inTenant(reader, start));
  return db.rows(
    `SELECT DISTINCT found.* FROM unnest($3::text[]) AS start, LATERAL (
       SELECT id, flow AS name, created_at FROM belay.runs r
       WHERE id COLLATE "C" BETWEEN start AND start || $4 AND ${runIsVisible(reader)}
       ORDER BY id COLLATE "C" LIMIT ${LISTED + 1}
     ) found ORDER BY id`,
    [reader.name, reader.roles, starts, LAST_CHARACTER],
  );
}

async function uuidsFrom(db: Queryable, reader: Reader, kind: Exclude<IdKind, 'run'>, prefix: string): Promise<Row[]> {
  const range = [LOWEST_UUID, HIGHEST_UUID].map((end) => prefix + end.slice(prefix.length));
  if (!range.every(isUuid)) return [];
  const [select, values] = {
    review: [
      `SELECT id, kind AS name, created_at FROM belay.reviews v WHERE ${reviewIsVisible(reader)}`,
      [reader.roles],
    ] as const,
    action: [
      `SELECT id, name, created_at FROM belay.actions a
       WHERE EXISTS (SELECT FROM belay.runs r WHERE r.id = a.run_id AND ${runIsVisible(reader)})`,
      [reader.name, reader.roles],
    ] as const,
    drill: ['SELECT id, name, created_at FROM belay.drills WHERE true', []] as const,
  }[kind];
  const inRange = `id BETWEEN $${values.length + 1} AND $${values.length + 2}`;
  return db.rows(`${select} AND ${inRange} ORDER BY id LIMIT ${LISTED + 1}`, [...values, ...range]);
}
