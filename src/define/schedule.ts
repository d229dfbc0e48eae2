import { actorSchema, idSchema } from '../api/identity.ts';
import { whyNoCron } from '../time/cron.ts';
import { type Duration, SECOND_MS } from '../time/duration.ts';
import type { Json } from '../values/json.ts';
import { suggest } from '../values/text.ts';
import { DefinitionChecks } from './checks.ts';
import type { Actor } from './context.ts';
import type { Flow } from './flow.ts';

/** An entry of the config's `schedules`, which starts a flow at set times. It needs either `cron` or `every`. */
export interface Schedule {
  /** The flow to start, which must be in `flows`. */
  flow: Flow;
  /** Tells it from other schedules. Default: the flow's name. */
  name?: string;
  /** Five fields, such as `'0 9 * * MON-FRI'`, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`. */
  cron?: string;
  /** The IANA time zone of `cron`, such as `'Europe/Berlin'`. Default: UTC. */
  timeZone?: string;
  /** An interval in whole seconds. It counts from the Unix epoch, so `'1h'` fires on the hour. */
  every?: Duration;
  /**
   * The run's input, or a function that makes it from the due time `at`. Belay also calls the function at start-up, to
   * check it.
   */
  input: Json | ((firing: { at: Date }) => Json);
  /** Whom the runs work for. Default: `schedule:<name>`, with no roles and no tenant. */
  actor?: Actor;
  /** What the runs are about, such as an account. */
  subject?: string;
  /**
   * While an earlier run of the schedule is open or waiting, `'skip'` logs a warning and starts none, and `'allow'`
   * starts another. Default: `'skip'`.
   */
  overlap?: 'skip' | 'allow';
}

export interface ScheduleSpec extends Pick<Schedule, 'actor' | 'subject'> {
  name: string;
  flow: string;
  /** All that Temporal is told of it, besides its name. */
  times: { cron: string; timeZone: string } | { everyMs: number };
  inputAt(at: Date): Json;
  mayOverlap: boolean;
}

const OPTIONS = ['flow', 'name', 'cron', 'timeZone', 'every', 'input', 'actor', 'subject', 'overlap'];

/** @internal By name. */
export function scheduleSpecs(schedules: readonly Schedule[], flows: readonly Flow[]): Map<string, ScheduleSpec> {
  if (!Array.isArray(schedules) || schedules.some((entry: Schedule) => entry?.flow?.kind !== 'flow')) {
    new DefinitionChecks('Call', 'defineConfig').fail('schedules must be a list of { flow }, each with a flow().');
  }
  const specs = new Map<string, ScheduleSpec>();
  const names = flows.map(({ name }) => name);
  for (const schedule of schedules as readonly Schedule[]) {
    const { flow, name = flow.name, input, actor, subject, overlap = 'skip' } = schedule;
    const checks = new DefinitionChecks('Schedule', name);
    checks.options(schedule, OPTIONS);
    if (specs.has(name)) checks.fail('there are two of that name. Give each its own.');
    if (!names.includes(flow.name)) checks.fail(`"${flow.name}" is not in flows. ${suggest(flow.name, names)}`);
    const checkedActor = actorSchema.optional().safeParse(actor);
    if (!checkedActor.success) checks.fail('actor must be like { id, roles, tenant }.');
    if (!idSchema.optional().safeParse(subject).success) checks.fail('subject must be an id, such as that of a case.');
    specs.set(name, {
      ...{ name, flow: flow.name, actor: checkedActor.data, subject },
      times: timesOf(checks, schedule),
      inputAt: (at) => (typeof input === 'function' ? input({ at }) : input),
      mayOverlap: checks.oneOf('overlap', overlap, ['skip', 'allow']) === 'allow',
    });
  }
  return specs;
}

function timesOf(checks: DefinitionChecks, { cron, every, timeZone }: Schedule): ScheduleSpec['times'] {
  if ((cron === undefined) === (every === undefined)) checks.fail('it needs either cron or every.');
  if (every !== undefined) {
    if (timeZone !== undefined) checks.fail('timeZone goes with cron. An interval is the same everywhere.');
    const everyMs = checks.duration('every', every);
    return everyMs > 0 && everyMs % SECOND_MS === 0 ? { everyMs } : checks.fail('every must be whole seconds.');
  }
  const problem = whyNoCron(`${cron}`);
  if (problem) checks.fail(`cron is ${JSON.stringify(cron)}. ${problem}`);
  if (timeZone !== undefined && !isTimeZone(timeZone)) {
    checks.fail(`timeZone is ${JSON.stringify(timeZone)}. Give an IANA name, such as "Europe/Berlin".`);
  }
  return { cron: `${cron}`.trim(), timeZone: timeZone ?? 'UTC' };
}

/** `Intl` also takes offsets and names in any case, and Temporal does not. */
function isTimeZone(name: string): boolean {
  try {
    const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions();
    return /^[A-Z]/.test(name) && (timeZone === name || timeZone.toLowerCase() !== name.toLowerCase());
  } catch {
    return false;
  }
}

/** @internal With a schedule's name after it, who has started its runs. */
export const SCHEDULE_STARTER = 'schedule:';
