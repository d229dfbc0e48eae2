// Turns a firing of a schedule into a run. Temporal names the schedule and the time, and the config has the rest.

import type { Caller } from '../../src/api/identity.ts';
import { callNow } from '../../src/callbacks/callback.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { SCHEDULE_STARTER, type ScheduleSpec } from '../../src/define/schedule.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import type { Firing } from '../../src/protocol/activities.ts';
import { type Json, toJson } from '../../src/values/json.ts';
import type { Runtime } from '../runtime.ts';
import { findStart } from '../store/runs/listings.ts';
import { notedSchedules, openRunOf } from '../store/runs/schedules.ts';
import { flowNamed, startRun, validInput } from './start.ts';

/** The run's id is made from the firing, so a repeat finds the first. Throws `invalid_definition` if no retry can help. */
export async function startScheduledRun(runtime: Runtime, { schedule: name, atMs }: Firing): Promise<void> {
  const { db, catalog, log } = runtime;
  const id = `${name}-${new Date(atMs).toISOString().replace(/\.\d+/, '')}`;
  if (await findStart(db, id)) return;
  const schedule = catalog.schedules.get(name);
  if (!schedule) {
    if (!(await notedSchedules(db)).includes(name)) return;
    throw new BelayError('unavailable', `This worker has no schedule "${name}", and leaves it to a newer one.`);
  }

  const caller: Caller = { name: SCHEDULE_STARTER + name, roles: [], can: ['start', 'impersonate'] };
  const open = schedule.mayOverlap ? undefined : await openRunOf(db, caller.name);
  if (open) return log.warn({ schedule: name, runId: open }, 'A firing was skipped, since an earlier run is open');
  const { flow, actor, subject } = schedule;
  await startRun(runtime, caller, {
    id,
    flow,
    input: await inputOf(catalog, schedule, new Date(atMs)),
    actor,
    subject,
  });
}

/** So that an input which its flow refuses shows at start-up, and not at the first firing. */
export async function checkScheduledInputs(catalog: Catalog): Promise<void> {
  for (const schedule of catalog.schedules.values()) await inputOf(catalog, schedule, new Date());
}

async function inputOf(catalog: Catalog, schedule: ScheduleSpec, at: Date): Promise<Json> {
  try {
    const input = toJson(
      callNow(`The input of "${schedule.name}"`, () => schedule.inputAt(at)),
      'The input',
    );
    await validInput(flowNamed(catalog, schedule.flow), input);
    return input;
  } catch (error) {
    throw new BelayError('invalid_definition', `Schedule "${schedule.name}": ${describeError(error)}`);
  }
}
