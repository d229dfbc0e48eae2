// `approvals` and `notStarter` ask for another person, which is more than another credential.
import { type Likeness, likeness, type Party } from '../../policies/people.ts';
import { EVERY_ROLE, holdsRole } from '../../policies/permissions.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { tokensNamed } from '../store/access/tokens.ts';
import type { Queryable } from '../store/database/database.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';

/** Throws `forbidden` if the review excludes the run's starter and actor, and the caller may be one of them. */
export async function requireOutsider(
  db: Queryable,
  caller: Caller,
  { excluded, role, tenant }: ReviewRow,
  { startedBy }: RunRow,
): Promise<void> {
  for (const other of await compare(db, caller, excluded, tenant)) {
    if (other.likeness === 'same') {
      const message = 'You started this run, or it is for you, so somebody else has to approve it.';
      throw new BelayError('forbidden', message, { fix: `Ask another holder of the role "${role}".` });
    }
    // A token with no role is a program's, so it starts runs for none of the reviewers.
    if (other.likeness === 'unknown' && !(other.name === startedBy && other.isProgram))
      throw cannotTell(caller, other, 'who may not approve this');
  }
}

/** Throws `forbidden` if the run is for the caller. A reserved review takes an edit only if its rule lets the actor make one. */
export async function requireOtherEditor(
  db: Queryable,
  caller: Caller,
  review: ReviewRow,
  { actor, drillId, startedBy }: RunRow,
): Promise<void> {
  // A drill's token is the actor of an input that names none, and plays the reviewer too.
  if (drillId && actor.id === startedBy) return;
  if (review.reservedFor || !review.allowed.includes('edit') || holdsRole(caller, EVERY_ROLE)) return;
  const [compared] = await compare(db, caller, [actor.id], review.tenant);
  if (compared?.likeness !== 'same') return;
  const fix = 'Send it back with what you want changed, or ask a colleague.';
  throw new BelayError('forbidden', 'This run is for you, so somebody else has to edit it.', { fix });
}

/** Throws if the caller may have approved the review under another name. Call it under the run's lock. */
export async function requireNewApprover(
  db: Queryable,
  caller: Caller,
  { decisions, tenant }: ReviewRow,
): Promise<void> {
  const approvers = decisions.map(({ by }) => by);
  for (const other of await compare(db, caller, approvers, tenant)) {
    if (other.likeness === 'unknown') throw cannotTell(caller, other, 'who has approved this');
    if (other.likeness === 'same') {
      const fix = 'Somebody else has to approve it too.';
      throw new BelayError('already_decided', `You have approved it already, as ${other.name}.`, { fix });
    }
  }
}

type Compared = Party & { likeness: Likeness; isProgram: boolean };

async function compare(db: Queryable, caller: Caller, names: string[], tenant: string): Promise<Compared[]> {
  if (names.length === 0) return [];
  const tokens = await tokensNamed(db, [caller.name, ...names], tenant);
  function partyOf(name: string): Omit<Compared, 'likeness'> {
    const own = tokens.filter((token) => token.name === name);
    const isToken = own.length > 0;
    const isProgram = isToken && own.every(({ roles }) => roles.length === 0);
    return { name, holders: own.flatMap(({ holder }) => holder ?? []), isToken, isProgram };
  }
  return names.map(partyOf).map((other) => ({ ...other, likeness: likeness(partyOf(caller.name), other) }));
}

function cannotTell(caller: Caller, other: Party, who: string): BelayError {
  const token = other.isToken ? other.name : caller.name;
  const message = `Belay cannot tell whether you are ${other.name}, ${who}: nothing says who holds the token "${token}".`;
  const fix = `Run "belay token assign" with the token's name and its holder: the name under which they sign in, or a program's name.`;
  return new BelayError('forbidden', message, { fix });
}
