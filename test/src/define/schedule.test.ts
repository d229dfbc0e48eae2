import { expect, test } from 'vitest';
import { z } from 'zod';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { flow } from '../../../src/index.ts';

const nightly = flow({ name: 'nightly', steps: { a() {} }, start: 'a', inputSchema: z.object({ day: z.string() }) });
const load = (...schedules: object[]) =>
  loadDeployment({
    flows: [nightly],
    schedules: schedules.map((one) => ({ flow: nightly, input: { day: 'today' }, ...one })),
  });

test.each(['* * * * *', '*/15 9-17 * * MON-FRI', '0 0 29 feb *', '5,35 1/2 1-15/7 1,JUL *', '0 0 * * 7', '@daily'])(
  'the cron text %s is taken',
  async (cron) => {
    const { catalog } = await load({ cron, timeZone: 'Asia/Kolkata' });
    expect(catalog.schedules.get('nightly').times).toEqual({ cron, timeZone: 'Asia/Kolkata' });
  },
);

test.each([
  [{ cron: 'every day' }, 'five fields'],
  [{ cron: '0 0 9 * * *' }, 'five fields'],
  [{ cron: '60 * * * *' }, '"60" is no minute'],
  [{ cron: '*/0 * * * *' }, 'is no minute'],
  [{ cron: '0 17-9 * * *' }, 'is no hour'],
  [{ cron: '0 0 L * *' }, 'is no day of the month'],
  [{ cron: '0 0 * * MON,FRY' }, 'is no day of the week'],
  [{ cron: '0 0 30 2 *' }, 'never comes'],
  [{ cron: '0 0 1 * MON' }, 'Temporal only on both'],
  [{ cron: '@daily', timeZone: 'Mars/Olympus' }, 'IANA'],
  [{ cron: '@daily', timeZone: 'Europe/berlin' }, 'IANA'],
  [{ cron: '@daily', timeZone: '+01:00' }, 'IANA'],
  [{ cron: '@daily', every: '1d' }, 'either cron or every'],
  [{ every: 60 }, 'whole seconds'],
  [{ every: '1d', timeZone: 'UTC' }, 'goes with cron'],
  [{ every: '1d', input: () => ({ day: 1 }) }, 'Schedule "nightly": input.day'],
  [{ every: '1d', actor: 'ada' }, 'actor must be'],
  [{ every: '1d', flow: { ...nightly, name: 'other' } }, 'not in flows'],
  [{ every: '1d', flow: 'nightly' }, 'each with a flow()'],
])('the schedule %j is refused at start-up', async (schedule, problem) => {
  await expect(load(schedule)).rejects.toMatchObject({
    code: 'invalid_definition',
    message: expect.stringContaining(problem),
  });
});

test('two schedules of one flow need names', async () => {
  await expect(load({ every: '1h' }, { every: '1d' })).rejects.toThrow('two of that name');
});
