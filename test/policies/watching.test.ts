import { expect, test } from 'vitest';
import { loadDeployment } from '../../app/process/load-config.ts';
import { explain } from '../../policies/explain.ts';
import { Screen } from '../../policies/visibility/screen.ts';
import { afterRecheck, Watch, watchedOf, watchingOf } from '../../policies/watching.ts';
import { allWatching, notEnforced } from '../../src/api/watching.ts';
import { desk, guardedRefund, largeRefund, world } from '../support/desk.ts';

const cap = { id: 'cap', on: 'refund', when: 'input.amount > 9000', deny: 'Too much.' };
const watched = { resolver: { allow: ['refund'], watch: true } };
const load = (policy: object) => loadDeployment(desk({ tools: [guardedRefund(world())], policy }).config);

async function verdictOn(given: object, { mode = 'live', heldBy = [] } = {}) {
  const { policy } = await load(given);
  const facts = { input: { amount: 9500 }, agent: 'resolver', confidence: 0.2 };
  const { denial, concerns, watched } = new Watch(policy, { mode }, 'resolver', heldBy).judge('refund', facts);
  return {
    enforced: denial ? 'deny' : concerns.map(({ reason }) => reason.code),
    watched: watched?.reasons.map(({ code, verdict }) => `${code}: ${verdict}`),
  };
}

test('nothing is watched unless the policy says so, and saying so changes its version', async () => {
  const [plain, on] = [await load({ rules: [cap] }), await load({ rules: [{ ...cap, watch: true }] })];
  expect(watchingOf(plain.policy)).toBeUndefined();
  expect(watchingOf((await load({ rules: [{ ...cap, watch: false }] })).policy)).toBeUndefined();
  expect(await verdictOn({ rules: [cap] })).toEqual({ enforced: 'deny', watched: undefined });
  expect(on.policy.version).not.toBe(plain.policy.version);
  await expect(load({ rules: [{ ...cap, watch: 'no' }] })).rejects.toThrow('Write true or false.');
});

test('a watched rule stops nothing, beside one that is enforced', async () => {
  const confidence = [{ on: 'refund', threshold: 0.5, by: 'finance', watch: true }];
  expect(await verdictOn({ rules: [{ ...cap, watch: true }, largeRefund], confidence })).toEqual({
    enforced: ['large-refund'],
    watched: ['cap: deny', 'confidence:refund: review'],
  });
});

test('on a watched agent, only a rule with "watch: false" is enforced', async () => {
  expect(await verdictOn({ agents: watched, rules: [cap, largeRefund] })).toEqual({
    enforced: [],
    watched: ['cap: deny', 'large-refund: review'],
  });
  expect((await verdictOn({ agents: watched, rules: [{ ...cap, watch: false }] })).enforced).toBe('deny');
});

test('a rule that has held a call stays enforced on that call', async () => {
  const policy = { agents: watched, rules: [cap, largeRefund] };
  expect(await verdictOn(policy, { heldBy: ['large-refund'] })).toEqual({
    enforced: ['large-refund'],
    watched: ['cap: deny'],
  });
});

test('a drill meets every rule, and a shadow run what its live run met', async () => {
  const policy = { agents: watched, rules: [{ ...cap, watch: true }] };
  expect(await verdictOn(policy, { mode: 'drill:1' })).toEqual({ enforced: 'deny', watched: undefined });
  expect(await verdictOn(policy, { mode: 'shadow:1' })).toEqual(await verdictOn(policy));
});

test('a total that cannot be evaluated denies as long as an enforced rule reads it', async () => {
  const reader = (id: string, watch?: boolean) => ({ id, on: 'refund', when: 'totals.paid > 5', deny: 'No.', watch });
  const isWatched = async (...rules: object[]) => {
    const { policy } = await load({ totals: { paid: { on: 'refund' } }, rules });
    return new Watch(policy, { mode: 'live' }, 'resolver').hasTotal('paid');
  };
  expect(await isWatched(reader('new', true))).toBe(true);
  expect(await isWatched(reader('new', true), reader('old'))).toBe(false);
  expect(await isWatched()).toBe(false);
});

test('a recheck adds to the record, and takes out only what is enforced by then', () => {
  const reason = (code: string, verdict: string) => ({ code, verdict, message: code });
  const first = watchedOf(['cap', 'large', 'balance'], [reason('cap', 'deny'), reason('large', 'review')]);
  const later = watchedOf(['balance'], [reason('balance', 'review')]);
  expect(afterRecheck(first, later, ['large'])).toEqual({
    ...{ verdict: 'deny', checks: ['cap', 'balance'] },
    reasons: [reason('cap', 'deny'), reason('balance', 'review')],
  });
});

test('of several policies, the notice names whatever any of them leaves unenforced', () => {
  const one = { agents: ['support'], except: ['own-orders', 'cap'], rules: [] };
  const other = { agents: ['billing'], except: ['own-orders'], rules: ['large'] };
  expect(notEnforced(allWatching([one, other]))).toBe(
    'Not enforced: the rules and guards on "billing" and "support", except "own-orders"; the rule "large".',
  );
});

test('explain gives what happens now, and what would if it were enforced', async () => {
  const { catalog, policy } = await load({ rules: [{ ...cap, watch: true }, largeRefund] });
  expect(await explain(catalog, policy, { name: 'refund', input: { orderId: 'A1', amount: 9500 } })).toMatchObject({
    ...{ verdict: 'review', reviews: [{ by: 'finance' }], watching: { rules: ['cap'] } },
    ifEnforced: { verdict: 'deny', decidedBy: { name: 'cap' } },
    rules: [{ id: 'cap', outcome: 'fired', watched: true }, { id: 'large-refund' }],
  });
});

test("a watched reason is masked like a review's", async () => {
  const { policy } = await load({ data: { refund: { snapshotFields: { public: ['refundable'] } } } });
  const before = { refundable: 40, iban: 'DE02120300000000202051', flagged: true };
  const values = { 'before.flagged': true, 'before.refundable': 40 };
  const reasons = [{ code: 'payee', verdict: 'deny', message: `Not ${before.iban}`, values }];
  const viewer = { actor: { id: 'reader', roles: [] }, runInput: null, subject: null };
  const screen = new Screen(policy, viewer, { held: [{ name: 'refund', before }], redactsText: true });
  expect(screen.show({ name: 'refund', before, watched: watchedOf([], reasons) }).watched).toEqual({
    ...{ verdict: 'deny', checks: ['payee'] },
    reasons: [{ ...reasons[0], message: 'Not [hidden]', values: { ...values, 'before.flagged': '[hidden]' } }],
  });
});
