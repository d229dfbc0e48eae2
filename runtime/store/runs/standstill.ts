// What an open run waits for, as Postgres has it.

import type { Reader } from '../../../src/api/identity.ts';
import { limits } from '../../../src/limits.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import type { EntryData } from '../../../src/record/entries.ts';
import type { Queryable } from '../database/database.ts';
import { prepared } from '../database/prepared.ts';
import type { ReviewRow } from '../reviews/reviews.ts';
import { runIsVisible } from './listings.ts';
import type { StrandRow } from './strands.ts';

export interface OpenStrand extends Pick<StrandRow, 'name' | 'state' | 'waitingFor' | 'wakeAt'> {
  updatedAt: Date;
  /** The model whose circuit breaker it has paused for. */
  breaker: string | null;
  /** The last thing that it did, if that was to ask a model in vain. */
  failure: EntryData['model-failure'] | null;
  /** The name of the event that it waits for. */
  event: string | null;
}

export interface Standstill {
  now: Date;
  strands: OpenStrand[];
  /** Its calls that stand in a throttle's line. */
  slots: { throttle: string; actionId: string | null; until: Date }[];
  /** The open ones that hold it up. */
  reviews: Pick<ReviewRow, 'id' | 'role' | 'title' | 'deadline'>[];
  /** The writes that its own wait for, as far as the reader may see them. */
  holders: Pick<ActionRow, 'id' | 'runId' | 'status'>[];
  /** Since when Temporal has had to be told of it. */
  untoldSince: Date | null;
}

/** Of a main strand. It turns true with the clock alone, and what `whyStill` says of the run then changes. */
export const IS_NEGLECTED = `CASE state WHEN 'ready' THEN updated_at WHEN 'parked' THEN wake_at END
  < belay.now() - ${limits.pickUpMs} * interval '1 millisecond'`;

const latest = (kinds: string): string =>
  `FROM belay.journal WHERE run_id = $1 AND strand = s.name AND kind IN (${kinds}) ORDER BY seq DESC LIMIT 1`;

const STRANDS = `
  SELECT name, state, waiting_for, wake_at, updated_at, breaker, belay.now(),
    CASE WHEN state = 'parked' AND waiting_for IS NULL THEN (
      SELECT CASE WHEN kind = 'model-failure' THEN data END ${latest("'model-failure', 'model-reply', 'model-switch'")}
    ) END AS failure,
    CASE WHEN waiting_for = 'event' THEN (SELECT data ->> 'event' ${latest("'wait'")}) END AS event,
    CASE WHEN name = 'main' THEN (SELECT min(created_at) FROM belay.outbox WHERE run_id = $1) END AS untold_since
  FROM belay.strands s WHERE run_id = $1 AND state <> 'ended' ORDER BY name = 'main' DESC, name`;

const SLOTS = "SELECT throttle, action_id, until FROM belay.slots WHERE run_id = $1 AND state IN ('queued', 'due')";

const REVIEWS = `
  SELECT id, role, title, deadline FROM belay.reviews
  WHERE run_id = $1 AND status = 'open' AND kind NOT IN ('audit', 'undo_failed') ORDER BY seq`;

const holdersFor = (reader: Reader): string => `
  SELECT a.id, a.run_id, a.status FROM belay.actions a JOIN belay.runs r ON r.id = a.run_id
  WHERE ${runIsVisible(reader)} AND a.id = ANY($3)`;

/** Undefined if the run has ended. A run that is simply at work costs one query. */
export async function readStandstill(
  db: Queryable,
  reader: Reader,
  runId: string,
  ledger: ActionRow[],
): Promise<Standstill | undefined> {
  const strands = await db.rows<OpenStrand & Pick<Standstill, 'now' | 'untoldSince'>>(prepared(STRANDS), [runId]);
  const [main] = strands;
  if (!main) return undefined;
  const parked = strands.filter(({ state }) => state === 'parked');
  const holderIds = ledger.flatMap(({ waitsFor }) => waitsFor ?? []);
  const readIf = async <Row>(isNeeded: boolean, sql: string, values: unknown[]): Promise<Row[]> =>
    isNeeded ? db.rows<Row>(sql, values) : [];
  const waitsFor = (...kinds: OpenStrand['waitingFor'][]): boolean =>
    parked.some(({ waitingFor }) => kinds.includes(waitingFor));
  const [slots, reviews, holders] = await Promise.all([
    readIf<Standstill['slots'][number]>(waitsFor(null, 'review', 'hold', 'action'), SLOTS, [runId]),
    readIf<Standstill['reviews'][number]>(waitsFor('review'), REVIEWS, [runId]),
    readIf<Standstill['holders'][number]>(holderIds.length > 0, holdersFor(reader), [
      reader.name,
      reader.roles,
      holderIds,
    ]),
  ]);
  return { now: main.now, untoldSince: main.untoldSince, strands, slots, reviews, holders };
}
