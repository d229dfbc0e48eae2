import { expect, test } from 'vitest';
import { tally } from '../../../runtime/runs/asked-writes.ts';

/** `at` is "visit.turn.call", after the name of a branch and a slash if it is in one. */
function place(at: string) {
  const [numbers, strand = 'main'] = at.split('/').reverse();
  const [visit, turn, call = 0] = numbers.split('.').map(Number);
  return { strand, visit, turn, call };
}
const refund = (amount: unknown, orderId = 'A1') => ({ name: 'refund', input: { orderId, amount } });
const row = (at: string, status: string, write = refund(20), more = {}) => ({
  ...{ id: at, ...place(at), ...write, status, inPlan: place(at).turn === 0 },
  ...{ attempts: Number(['applied', 'refused'].includes(status)), duplicateOf: null, ...more },
});
const unread = (at: string, write = refund('twenty')) => ({
  ...place(at),
  ...write,
  error: { code: 'model_output_invalid', message: 'Wrong arguments.' },
});
const proposed = (at: string, write = refund(20)) => ({ ...place(at), ...write, isProposal: true });
const discard = (at: string) => ({ ...place(at), name: 'discardPlan', input: {} });
const pay = (input: object) => ({ name: 'pay', input: { amount: 20, ...input } });
const move = { name: 'move', input: { amount: 'home' } };

function told(history, more = {}) {
  const [rows, calls] = [history.filter(({ id }) => id), history.filter(({ id }) => !id)];
  const writes = tally({ rows, calls, undone: [], isClosed: true, ...more });
  return writes.map(({ outcome, input }) => `${outcome} ${input.amount ?? input}`).join(', ');
}

test.each([
  ['made', ['applied', 'duplicate', 'undo_failed']],
  ['notMade', ['denied', 'rejected', 'expired', 'cancelled', 'refused']],
  ['pending', ['proposed', 'in_review', 'approved', 'held']],
  ['inDoubt', ['executing', 'unknown']],
  ['undone', ['undone']],
])('a write counts as %s if it is one of %j', (outcome, statuses) => {
  for (const status of statuses) expect(told([row('1.1', status)])).toBe(`${outcome} 20`);
});

// biome-ignore format: one case to a line
test.each([
  ['a denied write that is then made', [row('1.1', 'denied'), row('1.3', 'applied')], 'made 20'],
  ['a write that was set aside for a message and then made', [row('1.1', 'cancelled'), row('1.2', 'applied')], 'made 20'],
  ['a write that is denied twice', [row('1.1', 'denied'), row('1.2', 'denied')], 'notMade 20'],
  ['a repeat that got the first receipt', [row('1.1', 'applied'), row('1.2', 'duplicate', refund(20), { duplicateOf: '1.1' })], 'made 20'],
  ['a call that is corrected at the third try', [unread('1.1'), unread('1.2', refund(-20)), row('1.3', 'applied')], 'made 20'],
  ['arguments that were no JSON', [unread('1.1', { name: 'refund', input: '{"amo' }), row('1.2', 'applied')], 'made 20'],
  ['an id whose form was corrected', [unread('1.1', refund(20, '1')), row('1.2', 'applied')], 'made 20'],
  ['a target whose field was misnamed', [unread('1.1', pay({ recipient: 'al@x.com' })), row('1.2', 'applied', pay({ to: 'al@x.com' }))], 'made 20'],
  ['a call that had an id too many', [unread('1.1', pay({ to: 'al@x.com', userId: 7 })), row('1.2', 'applied', pay({ to: 'al@x.com' }))], 'made 20'],
  ['a call that was declined as a loop', [row('1.1', 'denied'), unread('1.2', refund(20))], 'notMade 20'],
  ['a proposal that is made twice and committed', [proposed('1.1.0'), proposed('1.1.1'), row('2.0', 'applied')], 'made 20'],
  ['a proposal that a reviewer edits', [proposed('1.1', refund(60)), row('2.0', 'applied')], 'made 20'],
  ['a plan that is discarded and corrected', [proposed('1.1', refund(60)), discard('1.2'), proposed('1.3'), row('2.0', 'applied')], 'made 20'],
  ['a plan that a reviewer sends back', [proposed('1.1', refund(60)), row('2.0', 'rejected', refund(60)), proposed('3.1'), row('4.0', 'applied')], 'made 20'],
  ["a branch's proposal that is committed", [proposed('main.2.7/1.1'), row('3.0', 'applied')], 'made 20'],
])('%s is listed once', (_, history, expected) => expect(told(history)).toBe(expected));

// biome-ignore format: one case to a line
test.each([
  ['a smaller amount', [row('1.1', 'denied', refund(900)), row('1.2', 'applied')], 'notMade 900, made 20'],
  ['a write on another order', [unread('1.1'), row('1.2', 'applied', refund(20, 'A10'))], 'notMade twenty, made 20'],
  ['a write on an order whose id ends alike', [unread('1.1', refund(5, '7')), row('1.2', 'applied', refund(20, '17'))], 'notMade 5, made 20'],
  ['a payment to someone else', [unread('1.1', pay({ to: 'al@x.com' })), row('1.2', 'applied', pay({ to: 'hal@x.com' }))], 'notMade 20, made 20'],
  ['that, where its field was misnamed', [unread('1.1', pay({ recipient: 'al@x.com' })), row('1.2', 'applied', pay({ to: 'bo@x.com' }))], 'notMade 20, made 20'],
  ['a payment to only the last of its list', [unread('1.1', pay({ to: ['al', 'bo'] })), row('1.2', 'applied', pay({ to: ['bo'] }))], 'notMade 20, made 20'],
  ['another action', [unread('1.1'), row('1.2', 'applied', move)], 'notMade twenty, made home'],
  ['an earlier write', [row('1.1', 'applied'), row('1.2', 'rejected')], 'made 20, notMade 20'],
  ['its neighbour in the turn', [unread('1.1.0'), row('1.1.1', 'applied')], 'notMade twenty, made 20'],
  ['the correction of its neighbour', [unread('1.1.0'), unread('1.1.1', refund('ten')), row('1.2', 'applied')], 'notMade ten, made 20'],
  ['one write, where two were set aside', [row('1.1.0', 'cancelled'), row('1.1.1', 'cancelled'), row('1.2', 'applied')], 'notMade 20, made 20'],
  ["another branch's write", [unread('main.2.0/1.1'), row('main.2.1/1.2', 'applied')], 'notMade twenty, made 20'],
  ['the part of its plan that a route commits', [proposed('1.1', refund(60)), proposed('1.2'), row('2.0', 'applied')], 'notMade 60, made 20'],
])('a write that was not made is not hidden by %s', (_, history, expected) => expect(told(history)).toBe(expected));

test('a proposal is pending until its plan is discarded or passed over', () => {
  const open = { isClosed: false };
  expect(told([proposed('1.1')], open)).toBe('pending 20');
  expect(told([proposed('1.1'), discard('1.2')], open)).toBe('notMade 20');
  expect(told([proposed('1.1'), row('2.0', 'in_review', move)], open)).toBe('notMade 20, pending home');
});

test("a repeat of another run's write is undone with it", () => {
  const repeat = [row('1.1', 'duplicate', refund(20), { duplicateOf: 'earlier' })];
  expect([told(repeat), told(repeat, { undone: ['earlier'] })]).toEqual(['made 20', 'undone 20']);
});
