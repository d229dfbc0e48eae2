// Keeps Temporal's schedules as the config declares them. Only workers with the newest set that is still alive do so: an
// old worker that restarts during a deploy takes nothing back, and a roll-back takes effect once the new ones are gone.
import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from '@temporalio/client';
import type { ScheduleSpec } from '../../src/define/schedule.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type Pace, SCHEDULE_WORKFLOW } from '../../src/protocol/activities.ts';
import { DAY_MS, SECOND_MS } from '../../src/time/duration.ts';
import { fingerprint } from '../../src/values/json.ts';
import { firstChars } from '../../src/values/text.ts';
import type { Runtime } from '../runtime.ts';
import { declareSet, forgetSchedule, notedSchedules, noteSchedule, takeTurnToSync } from '../store/runs/schedules.ts';
import type { Temporal } from './relay.ts';
import { type Repeating, repeat } from './repeat.ts';

/** Leaves room in a workflow's id for a name, and for the time that Temporal adds. */
const QUEUE_BYTES = 150;

export function scheduleId(taskQueue: string, name: string): string {
  const fits = Buffer.byteLength(taskQueue) <= QUEUE_BYTES;
  return `${fits ? taskQueue : `${firstChars(taskQueue, 20)}~${fingerprint(taskQueue)}`}/schedule/${name}`;
}

/** Resolves after a first try. Throws if Temporal refuses a schedule's times, and keeps trying after any other failure. */
export async function startSchedules(
  { db, log }: Runtime,
  temporal: Temporal,
  { schedules, pace }: { schedules: ScheduleSpec[]; pace: Pace },
): Promise<Pick<Repeating, 'stop'>> {
  const hash = fingerprint(Object.fromEntries(schedules.map(({ name, times }) => [name, times])));
  const inTime = <T>(call: () => Promise<T>): Promise<T> =>
    temporal.client.withDeadline(Date.now() + 10 * SECOND_MS, call);
  let isOwed = true;

  async function sync(): Promise<void> {
    const leads = await declareSet(db, hash);
    if (!leads || !((await takeTurnToSync(db, hash)) || isOwed)) return;
    isOwed = true;
    for (const schedule of schedules) {
      // Noted first, so that no crash leaves one on Temporal that nobody would remove.
      await noteSchedule(db, schedule.name);
      await inTime(() => put(temporal, schedule, pace));
    }
    for (const name of await notedSchedules(db)) {
      if (schedules.some((schedule) => schedule.name === name)) continue;
      await inTime(() => remove(temporal, name));
      await forgetSchedule(db, name);
    }
    isOwed = false;
  }

  await sync().catch((error: unknown) => {
    if (error instanceof BelayError && error.code === 'invalid_definition') throw error;
  });
  return repeat({ name: 'upkeep of schedules', everyMs: limits.scheduleLeaseMs / 4, log }, sync);
}

async function put({ client, taskQueue }: Temporal, { name, times }: ScheduleSpec, pace: Pace): Promise<void> {
  const id = scheduleId(taskQueue, name);
  // Temporal rewrites the times that it is given, so their hash is what tells whether they have changed.
  const memo = { times: fingerprint(times) };
  const wanted: Omit<ScheduleOptions, 'scheduleId'> = {
    spec:
      'cron' in times
        ? { cronExpressions: [times.cron], timezone: times.timeZone }
        : { intervals: [{ every: times.everyMs }] },
    action: {
      type: 'startWorkflow',
      workflowType: SCHEDULE_WORKFLOW,
      workflowId: id,
      taskQueue,
      args: [name, pace],
      memo,
    },
    // The workflow ends once its run is stored, so this skips only while one firing still waits for a worker.
    policies: { overlap: 'SKIP', catchupWindow: 365 * DAY_MS },
  };
  const handle = client.schedule.getHandle(id);
  try {
    const found = await handle.describe().catch(unless(ScheduleNotFoundError));
    if (!found) await client.schedule.create({ ...wanted, scheduleId: id }).catch(unless(ScheduleAlreadyRunning));
    // An operator's pause stays.
    else if (found.action.memo?.times !== memo.times) await handle.update(({ state }) => ({ ...wanted, state }));
  } catch (error) {
    // The SDK's class for a spec that the server refuses.
    if (!(error instanceof TypeError)) throw error;
    throw new BelayError('invalid_definition', `Schedule "${name}": Temporal refuses its times. ${error.message}`);
  }
}

async function remove({ client, taskQueue }: Temporal, name: string): Promise<void> {
  await client.schedule.getHandle(scheduleId(taskQueue, name)).delete().catch(unless(ScheduleNotFoundError));
}

function unless(Expected: abstract new (...args: never[]) => Error): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof Expected)) throw error;
    return undefined;
  };
}
