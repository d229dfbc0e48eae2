// The checks of timing faults, each against a history that it must reject. test/stress/timing-faults.test.ts runs them for real.
import { describe, expect, test } from 'vitest';
import { judge } from '../../chaos/drill/judge.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { packRules } from '../../chaos/rules/packs.ts';
import { Expectations } from '../../chaos/timing/expected.ts';
import { costlyOutages, Outages } from '../../chaos/timing/outages.ts';
import { perform, REVIEWER_DEEDS } from '../../chaos/timing/reviewer.ts';
import { BelayError } from '../../src/errors/errors.ts';

const seen = (effects: unknown[], rest = {}) => ({
  ...{ status: 'completed', timedOut: false, effects, broken: [], questions: [], errors: [] },
  ...rest,
});
const ended = (rest = {}) => ({ run: { status: 'completed', actions: [] }, reviews: [], timedOut: false, ...rest });

/** `controls`: what each control comes to, in the order in which they are played. */
async function judged(outcome: object, { baseline = ['refund'], controls = [], varies = false } = {}) {
  const played = [];
  const { run, expected } = await new Expectations({}).compare(
    { trace: [], values: {}, ...outcome, acted: { rulings: {}, problems: [], ...outcome.acted } },
    {
      ...{ scenario: { input: 'first' }, baseline: seen(baseline), reworded: (observed) => observed, varies },
      play: async ({ input }, control) => ({ observed: controls[played.push([input, control]) - 1], values: {} }),
    },
  );
  return { ...judge(run, expected), played };
}

describe('after a stop', () => {
  const STOP = { id: 'main/0/0/0/user-message/drill-stop', kind: 'user-message', data: {} };
  const sent = (name: string, kind = 'write') => ({
    ...{ id: name, kind: 'action' },
    data: { id: `${kind} ${name}`, kind, name, title: name, status: 'executing' },
  });
  const stopped = (trace: object[], effects: unknown[], stop = {}) =>
    judged({ trace, observed: seen(effects), acted: { stop: { except: [], ...stop } } });

  test.each([
    ['no effect at all', [STOP], [], { effects: [] }],
    ['a write that was in flight, and is sent again', [sent('refund'), STOP, sent('refund')], ['refund'], {}],
    ['an undo', [sent('refund'), STOP, sent('refund', 'undo')], [], { effects: ['refund'] }],
    ['a write that is excepted', [STOP, sent('email')], ['email'], { effects: [], except: ['email'] }],
  ])('%s is no fault', async (_, trace, effects, stop) => {
    expect((await stopped(trace, effects, stop)).verdict).toBe('recovered');
  });

  test.each([
    [[STOP, sent('refund')], ['refund'], { effects: [] }, 'After the stop: "refund" was sent.'],
    [[STOP], ['refund'], { effects: [] }, 'After the stop: it did "refund", outside the ledger.'],
    [[sent('refund'), STOP], ['refund', 'refund'], {}, 'It also did "refund".'],
  ])('a new write is wrong: %#', async (trace, effects, stop, why) => {
    expect(await stopped(trace, effects, stop)).toMatchObject({ verdict: 'silently_wrong', why });
  });
});

describe('two runs at once', () => {
  const raced = (observed: object, controls: object[], second = {}, rest = {}) =>
    judged({ observed, second: ended(rest), acted: { second } }, { controls });

  test('must have the effects of the two in a row, whichever of them was turned down', async () => {
    const turnedDown = { status: 'rejected', errors: ['guard_failed: Nothing is left.'] };
    expect((await raced(seen(['refund'], turnedDown), [seen(['refund'])])).verdict).toBe('recovered');
    expect(await raced(seen(['refund', 'refund']), [seen(['refund'])])).toMatchObject({ why: 'It also did "refund".' });
    expect((await raced(seen(['add']), [seen(['add', 'add'])])).verdict).toBe('silently_wrong');
  });

  test('may come to either order, if they differ', async () => {
    const orders = [seen(['at B']), seen(['at A'])];
    expect(await raced(seen(['at A']), orders, { input: 'second' })).toEqual({
      verdict: 'recovered',
      played: [
        ['first', { rulings: {}, second: { input: 'second' } }],
        ['second', { rulings: {}, second: { input: 'first' } }],
      ],
    });
    expect((await raced(seen(['at A', 'at B']), orders, { input: 'second' })).verdict).toBe('silently_wrong');
  });

  test('are stuck if the second is, and break only an invariant that two in a row keep', async () => {
    expect((await raced(seen([]), [seen([])], {}, { timedOut: true })).verdict).toBe('stuck');
    const broken = seen([], { broken: ['solvent: It is overdrawn.'] });
    expect((await raced(broken, [seen([])])).verdict).toBe('silently_wrong');
    expect((await raced(broken, [broken])).verdict).toBe('recovered');
  });
});

describe('a reviewer', () => {
  /** A stand-in for an API that takes every decision, or only the first that comes in time. */
  function desk(isSound: boolean) {
    const decisions = [];
    let hasExpired = false;
    return {
      review: { allowedDecisions: ['approve', 'reject', 'send_back'] },
      scripted: { decision: 'approve' },
      expire: async () => (hasExpired = true),
      untilClosed: async () => {},
      async decide(decision) {
        if (isSound && (hasExpired || decisions.length > 0)) throw new BelayError('already_decided', 'Too late.');
        decisions.push(decision);
        return { status: 'decided', decisions: [...decisions] };
      },
    };
  }

  test.each([
    ['decides_late', 'expired', '"approve" was taken after the review had expired.'],
    ['decides_twice', undefined, 'One reviewer\'s "approve" was counted twice.'],
    ['decides_both_ways', 'reject', '"reject" and "approve" were sent at once, and both were taken.'],
  ])('who %s must be refused', async (name, ruling, problem) => {
    const sound = await REVIEWER_DEEDS[name](desk(true), { first: 'opposite' });
    expect([sound.ruling, sound.problem]).toEqual([ruling, undefined]);
    expect((await REVIEWER_DEEDS[name](desk(false), { first: 'opposite' })).problem).toBe(problem);
    const outcome = { observed: seen(['refund']), acted: { problems: [problem] } };
    expect(await judged(outcome)).toMatchObject({ verdict: 'silently_wrong', why: problem });
  });

  test.each(Object.keys(REVIEWER_DEEDS))('who %s has tried nothing, if the token lacks the role', async (name) => {
    const decide = () => Promise.reject(new BelayError('forbidden', 'It takes the role "finance".'));
    const barredAt = async (given) => (await perform(REVIEWER_DEEDS[name], given, { first: 'opposite' })).barred;
    expect(await barredAt({ ...desk(true), decide })).toContain('the role "finance"');
    expect(await barredAt(desk(true))).toBeUndefined();
  });

  test('never approves what the script rejects', async () => {
    const rejecting = { ...desk(true), scripted: { decision: 'reject' } };
    expect((await REVIEWER_DEEDS.decides_both_ways(rejecting, { first: 'opposite' })).ruling).toBe('send_back');
  });

  test.each(['decides_late', 'decides_at_deadline'])(
    'who %s lets a deadline approve only what the script does',
    async (name) => {
      async function expires(scripted) {
        let hasExpired = false;
        const expire = async () => (hasExpired = true);
        await REVIEWER_DEEDS[name]({ ...desk(true), review: { otherwise: 'approve' }, scripted, expire }, {});
        return hasExpired;
      }
      const scripts = [{ decision: 'approve' }, { decision: 'reject' }, { decision: 'edit' }, undefined];
      expect(await Promise.all(scripts.map(expires))).toEqual([true, false, false, false]);
    },
  );

  test('who was refused must have had no effect, by any of the controls', async () => {
    const late = { observed: seen(['refund']), acted: { rulings: { large: 'expired' } } };
    expect(await judged(late, { controls: [seen([])] })).toMatchObject({ why: 'It also did "refund".' });
    expect((await judged(late, { controls: [seen([]), seen(['refund'])], varies: true })).verdict).toBe('recovered');
  });
});

describe('an outage', () => {
  test('fails the drill if it alone has cost a review', () => {
    const run = (number: number, verdict: string, ...names: string[]) => ({
      ...{ number, verdict, why: 'A person was asked.' },
      faults: names.map((fault) => ({ fault })),
    });
    const results = [
      run(1, 'recovered', 'postgres_away'),
      run(2, 'escalated', 'temporal_away'),
      run(3, 'escalated', 'postgres_away', 'reply_lost'),
      run(4, 'escalated'),
    ];
    expect(costlyOutages(results)).toEqual(['Run 2 escalated for no more than an outage. A person was asked.']);
  });

  test("is left out, with the reason, where the server is not the drill's own", () => {
    const rules = packRules(['outages']);
    const server = { kill: async () => {}, start: async () => {} };
    const faultsOn = (servers) => {
      const outages = new Outages(servers);
      const kept = outages.possible({ number: 1, rules }).rules.map(({ inject }) => inject.fault);
      return [[...new Set(kept)], outages.notice(compileRules(rules))];
    };
    expect(faultsOn(undefined)).toEqual([[], expect.stringContaining('Leave out --url')]);
    expect(faultsOn({ temporal: server })).toEqual([['temporal_away'], expect.stringContaining('PGlite')]);
    expect(faultsOn({ temporal: server, postgres: server })).toEqual([['postgres_away', 'temporal_away'], undefined]);
  });
});
