import { expect, test } from 'vitest';
import { drawsFrom } from '../../../chaos/inject/injection.ts';
import { type Clause, TABLE, type Table } from '../../../runtime/writes/table.ts';
import { Model, Violation } from './model.ts';

const seed = Number(process.env.SEED ?? 20_261_230);
const histories = Number(process.env.HISTORIES ?? 2000);

/** The first invariant that a history breaks, and all the moves that were made until then. */
function check(table: Table) {
  const moves = new Set<string>();
  for (let history = 0; history < histories; history++) {
    const model = new Model(drawsFrom(seed, history), table);
    try {
      model.play(40);
    } catch (error) {
      if (error instanceof Violation) return { violation: error.message, moves };
      throw error;
    }
    for (const move of model.moves) moves.add(move);
  }
  return { violation: undefined, moves };
}

test(`the table keeps every invariant in ${histories} histories (seed ${seed})`, () => {
  const { violation, moves } = check(TABLE);
  expect(violation).toBeUndefined();
  // A check that never reached these would prove little.
  expect([...moves]).toEqual(
    expect.arrayContaining([
      'answered: unknown -> applied',
      'send: unknown -> executing',
      'ruled-out: unknown -> cancelled',
      'ruled-out: unknown -> refused',
      'edited: in_review -> proposed',
      'edit-refused: proposed -> proposed',
      'expired: in_review -> expired',
      'cancelled: held -> cancelled',
      'approved: in_review -> cancelled',
      'attempt-lost: proposed -> unknown',
      'attempt-lost: in_review -> unknown',
      'attempt-lost: held -> unknown',
      'attempt-lost: executing -> unknown',
      'undone: applied -> undone',
      'undo-refused: applied -> undo_failed',
    ]),
  );
});

const changing = (event: keyof Table, index: number, change: Partial<Clause>): Table => ({
  ...TABLE,
  [event]: TABLE[event].with(index, { ...TABLE[event][index], ...change }),
});

test.each([
  ['a write in doubt is always sent again', changing('send', 2, { when: () => true }), 'at most one effect'],
  [
    'a lost worker is taken to have sent nothing',
    changing('worker-lost', 0, { to: 'approved' }),
    'at most one effect|agrees|after a cancel|has a clause',
  ],
  [
    'the refusal of a retry is believed',
    changing('answered', 1, {
      when: ({ row, event }) => event.attempt === row.attempts && event.outcome.status === 'refused',
    }),
    'agrees',
  ],
  [
    'an edit keeps the approvals of the old input',
    changing('edited', 0, {
      set: ({ row, event }) => ({ input: event.input, cleared: [...row.cleared, ...event.cleared] }),
    }),
    'standing approval',
  ],
  [
    'a write that had not landed goes on in a cancelled run',
    { ...changing('ruled-out', 1, { when: () => false }), send: changing('send', 1, { when: undefined }).send },
    'after a cancel',
  ],
  [
    'a write that nobody can tell of asks nobody',
    changing('cannot-tell', 0, { effects: undefined, set: () => ({ reviewId: 'none' }) }),
    'way forward',
  ],
  ["a write goes out past the user's message", changing('send', 0, { when: () => false }), 'unread message'],
  ['a late failure overwrites a receipt', changing('answered', 4, { to: 'refused' }), 'agrees|has a clause'],
  [
    'a restore is taken to have lost no attempt',
    changing('attempt-lost', 0, { to: undefined, set: undefined, effects: undefined }),
    'at most one effect|agrees',
  ],
  ['an undo leaves its write standing', changing('undone', 0, { to: 'applied' }), 'agrees'],
])('the check finds the planted fault that %s', (_, table, invariant) => {
  expect(check(table).violation?.split('\n')[0]).toMatch(new RegExp(invariant));
});
