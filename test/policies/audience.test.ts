import { describe, expect, test } from 'vitest';
import { mayDecide, mayRead, readerOf } from '../../policies/access.ts';
import { audienceOf } from '../../policies/audience.ts';
import { judge, nextReview } from '../../policies/verdict.ts';
import { whyNotInBulk } from '../../src/api/bulk.ts';
import { compile } from './shop.ts';

const policyOf = (...reviews: object[]) =>
  compile({
    rules: reviews.map((review, index) => ({ id: `rule-${index}`, on: 'refund', review })),
    escalations: { by: 'support' },
  }).policy;

function asked(actor: object, ...reviews: object[]) {
  const policy = policyOf(...reviews);
  const run = { actor: { id: 'clerk@example.com', roles: [], attributes: {}, ...actor }, startedBy: 'app' };
  const terms = nextReview(judge(policy, 'refund', run).concerns, []);
  return { ...terms, ...audienceOf(policy, run, terms), escalatedTo: null, tenant: '' };
}

/** Those of the callers who can both see the review in a list and decide it. */
function reach(review, callers: Record<string, object>) {
  const all = Object.entries(callers).map(([name, rights]) => ({ name, roles: [], ...rights }));
  const deciding = all.filter((caller) => mayDecide(caller, review));
  expect(all.filter((caller) => mayRead(readerOf(caller), review))).toEqual(deciding);
  return deciding.map(({ name }) => name);
}

describe("a review for one of the actor's own roles", () => {
  const holder = { roles: ['customer'] };
  const callers = { 'Clerk@example.com': holder, app: holder, other: holder, staff: { ...holder, can: ['read'] } };

  test.each(['customer', 'public'])('is kept from the other holders of %s, and takes no edit', (by) => {
    const review = asked(holder, { by });
    expect(reach(review, callers)).toEqual(['Clerk@example.com', 'app', 'staff']);
    expect(review.allowed).toEqual(['approve', 'reject', 'send_back']);
  });

  test.each([{ by: 'customer', notStarter: true }, { by: 'customer', approvals: 2 }, { by: 'support' }])(
    'is for colleagues under %j',
    (terms) => {
      const colleague = { roles: [terms.by] };
      expect(reach(asked(colleague, terms), { colleague })).toEqual(['colleague']);
    },
  );

  test('takes an edit if its rule says so', () => {
    expect(asked(holder, { by: 'customer', decisions: ['approve', 'edit', 'reject'] }).allowed).toContain('edit');
  });
});

describe('a rule that chooses a person', () => {
  const rule = { by: 'finance', person: 'actor.attributes.manager', otherwise: 'approve' };

  test('asks that person, and no holder of its role', () => {
    const review = asked({ attributes: { manager: 'sso:Boss@example.com' } }, rule);
    const callers = {
      'sso:boss@example.com': {},
      'boss@example.com': {},
      accountant: { roles: ['finance', review.role] },
    };
    expect(reach(review, callers)).toEqual(['sso:boss@example.com']);
    expect(review).toMatchObject({ otherwise: 'approve', allowed: ['approve', 'edit', 'reject', 'send_back'] });
  });

  test.each([
    [undefined, 'names nobody'],
    [null, 'names nobody'],
    [' ', 'names nobody'],
    [7, 'names nobody'],
    ['sso:Clerk+boss@example.com', 'is the one whom the run is for'],
  ])('falls back to its role, without the actor or the deadline, if it gives %j', (manager, why) => {
    expect(asked({ attributes: { manager }, roles: ['finance'] }, rule)).toMatchObject({
      ...{ role: 'finance', notStarter: true, otherwise: 'reject', reservedFor: undefined },
      reasons: [{ message: expect.stringContaining(`It is for actor.attributes.manager, which ${why}.`) }],
    });
  });

  test.each(['subject', 'before.customerId', '"sso:" + actor.attributes.manager'])('may read %s', (person) => {
    expect(policyOf({ by: 'finance', person }).rules[0].review.person.source).toBe(person);
  });
});

test('rules that fire together allow what all of them allow', () => {
  const limited = (decision: string) => ({ by: 'finance', decisions: ['approve', 'reject', decision] });
  expect(asked({}, limited('edit'), { by: 'finance' }).allowed).toEqual(['approve', 'reject', 'edit']);
  expect(asked({}, limited('edit'), limited('send_back')).allowed).toEqual(['approve', 'reject']);
});

test.each([{ address: 'B' }, null])('an undo that found the state %j is retried only by itself', (before) => {
  const review = { kind: 'undo_failed', allowedDecisions: ['retry', 'resolve'] };
  expect(whyNotInBulk(review, 'retry', 'clerk')).toBeUndefined();
  expect(whyNotInBulk({ ...review, before }, 'retry', 'clerk')).toContain('overwrite');
});

test.each([
  [{ person: 'input.note' }, 'a model would pick its own reviewer'],
  [{ person: 'actor.manager' }, 'has no field "manager"'],
  [{ person: 'size(actor.roles)' }, /text|string/],
  [{ person: 'subject', approvals: 2 }, 'One person cannot give several approvals'],
  [{ decisions: ['approve'] }, 'It must hold approve and reject'],
])('%j is a mistake', (terms, problem) => {
  expect(() => policyOf({ by: 'finance', ...terms })).toThrow(problem);
});
