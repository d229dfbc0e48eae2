// Whom an approval goes to, and what they may decide.

import { assigneeRole, personIn } from '../src/api/person.ts';
import { APPROVAL_DECISIONS, type DecisionName } from '../src/api/resources.ts';
import { limits } from '../src/limits.ts';
import type { RunOrigin } from '../src/record/run-row.ts';
import type { Checked } from '../src/values/schema.ts';
import { likeness } from './people.ts';
import { PUBLIC } from './permissions.ts';
import type { Policy, ReviewHandling } from './policy.ts';

/** The role of the one person whom a rule's expression has named, or why nobody can be asked. */
export function assigneeOf(named: Checked<unknown>, actorId = ''): Checked<string> {
  const name = named.ok && typeof named.value === 'string' ? named.value.trim() : '';
  if (!name || name.length > limits.idChars) return { ok: false, problem: 'names nobody' };
  const party = { holders: [], isToken: false };
  if (likeness({ ...party, name }, { ...party, name: actorId }) === 'same')
    return { ok: false, problem: 'is the one whom the run is for' };
  return { ok: true, value: assigneeRole(name) };
}

type Asking = ReviewHandling & { role: string };
type Owners = Pick<RunOrigin, 'actor' | 'startedBy'> & { drillId?: string | null };

/**
 * A role that the run's own actor holds, such as "customer", may be held by every other user too. Its review is then kept
 * for the actor and the starter, unless the policy shows that colleagues are meant: it asks for somebody else, or the role
 * takes escalations.
 */
export function reservationOf(
  { escalations }: Policy,
  { actor, startedBy, drillId }: Owners,
  { role, notStarter, approvals = 1 }: Asking,
): string[] | undefined {
  // A drill's token is the actor of an input that names none, and holds the role in order to play the reviewer.
  const isScript = Boolean(drillId) && actor.id === startedBy;
  const isActors = role === PUBLIC || (!isScript && actor.roles.includes(role));
  const meansColleagues = notStarter || approvals > 1 || role === escalations.by;
  return isActors && !meansColleagues ? [actor.id, startedBy].map(assigneeRole) : undefined;
}

interface Audience extends Pick<ReviewHandling, 'escalate'> {
  allowed: DecisionName[];
  reservedFor?: string[];
}

export function audienceOf(policy: Policy, run: Owners, terms: Asking): Audience {
  // Nobody stands in for the user, who can only say yes or no.
  if (personIn(terms.role)) return { allowed: ['approve', 'reject'], escalate: undefined };
  const reservedFor = reservationOf(policy, run, terms);
  // Belay cannot tell which edit is in a user's own favour, so it takes the rule's word to let them make any.
  const usual = APPROVAL_DECISIONS.filter((decision) => decision !== 'edit' || !reservedFor);
  return { allowed: [...(terms.decisions ?? usual)], reservedFor };
}
