// `--since` and `--until`: one parser, one help text and one error for every command that takes a point in time.

import { InvalidArgumentError, Option } from 'commander';
import type { Queryable } from '../../runtime/store/database/database.ts';
import type { Client } from '../../src/api/client.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { parseDuration } from '../../src/time/duration.ts';

/** A duration counts back from the deployment's clock, which stamped the record, and not from this machine's. */
export type Moment = { agoMs: number } | { at: Date };

export interface Period {
  since?: Moment;
  until?: Moment;
}

const FORMS =
  'a duration back from now (24h, 7d), a date (2026-03-01, meaning 00:00 UTC), or a time with its zone (2026-03-01T09:30+01:00)';
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** `what` is followed by "at or after this time", as in "only runs that started". */
export function sinceOption(what: string): Option {
  return timeOption('--since <time>', `${what} at or after this time`);
}

export function untilOption(what: string): Option {
  return timeOption('--until <time>', `${what} before this time`);
}

export function timeOption(flags: string, meaning: string): Option {
  return new Option(flags, `${meaning}: ${FORMS}`).argParser(parseMoment);
}

export function parseMoment(given: string): Moment {
  const text = given.trim();
  const refusal = (cause: string): Error => new InvalidArgumentError(`${cause} Give ${FORMS}.`);
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return { agoMs };
  if (/^\d+(\.\d+)?$/.test(text)) throw refusal('A number needs a unit: s, m, h, d or w.');
  if (/^\d\d?([/.-])\d\d?\1\d{2,4}\b/.test(text)) throw refusal('Its day and its month could be read in either order.');

  const [, date, time, zone] = ISO.exec(text) ?? [];
  if (!date) throw refusal('It is no duration, date or time.');
  if (time && !zone) throw refusal('It has no time zone. Add Z for UTC, or an offset.');
  const at = new Date(`${date}T${time ?? '00:00'}${zone?.toUpperCase() ?? 'Z'}`);
  // `Date` would read 30 February as a day in March.
  if (Number.isNaN(at.getTime()) || !new Date(date).toISOString().startsWith(date))
    throw refusal('There is no such date or time.');
  return { at };
}

export function timeOf(moment: Moment, now: Date): Date {
  return 'at' in moment ? moment.at : new Date(now.getTime() - moment.agoMs);
}

/** As the API takes it. */
export async function periodFor(client: Client, { since, until }: Period): Promise<{ since?: string; until?: string }> {
  if (!since && !until) return {};
  const now = new Date((await client.me()).now);
  const [from, to] = [since, until].map((moment) => moment && timeOf(moment, now).toISOString());
  if (!from || !to || from <= to) return { since: from, until: to };
  throw new BelayError('invalid_usage', `--since (${from}) is later than --until (${to}), so nothing can match.`, {
    fix: 'Give --since the earlier time, as in --since 7d --until 1d.',
  });
}

export async function databaseNow(db: Queryable): Promise<Date> {
  const [{ now }] = (await db.rows('SELECT belay.now() AS now')) as [{ now: Date }];
  return now;
}
