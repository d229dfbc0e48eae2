// What all commands have in common, checked on commander's tree and on the shared parsers, with no process or server.
import { describe, expect, test, vi } from 'vitest';
import { chooseId, OR_PREFIX, withId } from '../../../app/cli/ids.ts';
import { program } from '../../../app/cli/program.ts';
import { connect, inTermsOfCommands } from '../../../app/cli/remote.ts';
import { parseMoment, periodFor, timeOf } from '../../../app/cli/time.ts';
import { BelayError } from '../../../src/errors/errors.ts';

const below = (group) => group.commands.flatMap((command) => [command, ...below(command)]);
const nameOf = (command) => (command.parent === program ? '' : `${nameOf(command.parent)} `) + command.name();
const commands = below(program).filter((command) => command.commands.length === 0 || command.options.length > 0);
const inputs = commands.flatMap((command) =>
  [...command.options, ...command.registeredArguments].map((input) => ({
    where: `${nameOf(command)} ${input.flags ?? input.name()}`,
    input,
  })),
);
const placesOf = (found) => found.map(({ where }) => where);

describe('every command', () => {
  test('takes --json, unless it is a server that prints no result', () => {
    const without = commands.filter(({ options }) => !options.some(({ long }) => long === '--json'));
    expect(without.map(nameOf).sort()).toEqual(['mcp', 'serve', 'worker']);
  });

  test('reads a point in time with the one parser', () => {
    const times = inputs.filter(({ where }) => /--(since|until|after)\b|<(time|date)>/.test(where));
    expect(placesOf(times)).toContain('backtest --since <time>');
    expect(placesOf(times.filter(({ input }) => input.parseArg !== parseMoment))).toEqual([]);
  });

  test('takes a prefix for the id of something that exists', () => {
    const ids = inputs.filter(({ where }) => /<(id|run)>$| (id|runs|id-or-name)$/.test(where));
    const whole = ids.filter(({ input }) => !input.description.includes(OR_PREFIX));
    expect(placesOf(whole)).toEqual(['runs start --id <id>', 'events send --id <id>']);
  });

  test('explains itself, its arguments and its flags', () => {
    const isTooShort = (text: string) => text.split(' ').length < 3;
    expect(
      below(program)
        .filter((command) => isTooShort(command.description()))
        .map(nameOf),
    ).toEqual([]);
    expect(placesOf(inputs.filter(({ input }) => isTooShort(input.description)))).toEqual([]);
  });

  test('is listed under a task', () => {
    expect(program.commands.filter((command) => command.helpGroup() === 'Get help:').map(nameOf)).toEqual([]);
    expect(program.helpInformation()).toMatch(/^Build a project:\n {2}init .*^Test:\n {2}test /ms);
  });
});

test.each([
  [200, { status: 'ok' }, 'is not Belay'],
  [200, null, 'is not Belay'],
  [404, { code: 404, detail: [{ msg: 'Not found' }] }, 'answered 404'],
])('a service that answers %i with %j is not taken for Belay, and is sent nothing more', async (status, body, why) => {
  const standIn = vi.fn<typeof fetch>(async () => Response.json(body, { status }));
  vi.stubGlobal('fetch', standIn).stubEnv('BELAY_TOKEN', 'token');
  const url = `http://127.0.0.1/${crypto.randomUUID()}`;
  const error = await connect({ url, dataDir: 'none' }).catch(inTermsOfCommands);
  vi.unstubAllGlobals().unstubAllEnvs();
  expect(error).toMatchObject({ message: expect.stringContaining(why), fix: expect.stringContaining('--url') });
  expect(standIn.mock.calls.map(([to]) => to)).toEqual([`${url}/v1/me`]);
});

describe('--since', () => {
  const now = '2026-03-10T12:00:00.000Z';

  test.each([
    ['24h', '2026-03-09T12:00:00.000Z'],
    ['1 week', '2026-03-03T12:00:00.000Z'],
    ['0s', now],
    ['2026-03-01', '2026-03-01T00:00:00.000Z'],
    ['2024-02-29T23:30:00.250Z', '2024-02-29T23:30:00.250Z'],
    ['2026-03-01T00:30+01:00', '2026-02-28T23:30:00.000Z'],
    ['2026-03-01 09:30:15 -0500', '2026-03-01T14:30:15.000Z'],
  ])('reads %s', (text, time) => {
    expect(timeOf(parseMoment(text), new Date(now)).toISOString()).toBe(time);
  });

  test.each([
    ['7', 'needs a unit'],
    ['1772323200', 'needs a unit'],
    ['01/02/2026', 'either order'],
    ['1.2.26', 'either order'],
    ['2026-03-01T09:30', 'no time zone'],
    ['2026-02-30', 'no such date'],
    ['2026-13-01', 'no such date'],
    ['2026-03-01T25:00Z', 'no such date'],
    ['1M', 'no duration, date or time'],
    ['', 'no duration, date or time'],
  ])('refuses "%s"', (text, cause) => {
    expect(() => parseMoment(text)).toThrow(cause);
  });

  test("counts back from the server's clock, and must not be later than --until", async () => {
    const standIn = { me: async () => ({ now }) };
    const period = (since: string, until: string) =>
      periodFor(standIn, { since: parseMoment(since), until: parseMoment(until) });
    expect(await period('2026-03-01', '1d')).toEqual({
      since: '2026-03-01T00:00:00.000Z',
      until: '2026-03-09T12:00:00.000Z',
    });
    await expect(period('1d', '7d')).rejects.toThrow('is later than --until');
  });
});

describe('an id', () => {
  const UUID = '3f2a9c10-77aa-4bbb-8ccc-0123456789ab';
  const TWIN = '3f2a9c10-88aa-4bbb-8ccc-0123456789ab';
  const CALL = 'call-Xy12Ab34Xy12Ab34Xy12Ab34Xy12Ab34';
  const matches = (ids: string[]) => ({
    items: ids.map((id) => ({ id, name: 'desk', createdAt: '2026-03-01T00:00:00Z' })),
    hasMore: false,
  });

  test.each([
    ['3f2a9c10', UUID],
    ['3f2a9c10-7', `acme:${UUID}`],
    ['Xy12Ab34', CALL],
    ['call-Xy12Ab34', CALL],
  ])('%s stands for %s, and says so', (prefix, id) => {
    const said = vi.spyOn(console, 'error').mockImplementation(() => {});
    expect(chooseId('run', prefix, matches([id]))).toBe(id);
    expect(said.mock.calls).toEqual([[`Using the run ${id}.`]]);
    said.mockRestore();
  });

  test.each([
    ['order-1', ['order-12'], 'not_found'],
    ['invoice-2026-03-01', ['invoice-2026-03-01-corrected'], 'not_found'],
    ['3f2a9c1', [UUID], 'not_found'],
    ['call-Xy1', [CALL], 'not_found'],
    ['tenant-a:3', [`tenant-a:${UUID}`], 'not_found'],
    ['3f2a9c10', [UUID, TWIN], 'invalid_usage'],
    ['3f2a9c10', [UUID, '3f2a9c10-mine'], 'invalid_usage'],
  ])('%s is refused, with a list of %j', (prefix, ids, code) => {
    const message = expect.stringMatching(new RegExp(ids.map((id) => `\n  ${id}  desk`).join('.*')));
    expect(() => chooseId('run', prefix, matches(ids))).toThrow(expect.objectContaining({ code, message }));
  });

  test('that is exact wins, and an empty one is refused', async () => {
    const standIn = { ids: async () => matches([UUID]) };
    expect(await withId(standIn, 'run', '3f2a9c10', async (id) => id)).toBe('3f2a9c10');
    await expect(withId(standIn, 'drill', '', async (id) => id)).rejects.toThrow('is empty');
  });

  test('is not completed after any failure but "not_found"', async () => {
    const act = vi.fn<() => Promise<void>>().mockRejectedValue(new BelayError('unavailable', 'No answer.'));
    await expect(withId({ ids: async () => matches([UUID]) }, 'run', '3f2a9c10', act)).rejects.toThrow('No answer.');
    expect(act.mock.calls).toEqual([['3f2a9c10']]);
  });
});
