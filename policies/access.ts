// What a caller of the API may do. Nothing is allowed by default.

import type { Caller, Reader } from '../src/api/identity.ts';
import { assigneeIn, assigneeRole, personIn, personRole } from '../src/api/person.ts';
import { PERMISSIONS, type Permission } from '../src/api/resources.ts';
import type { Actor } from '../src/define/context.ts';
import { BelayError } from '../src/errors/errors.ts';
import { isOutside } from '../src/record/outside.ts';
import type { RunRow } from '../src/record/run-row.ts';
import { suggest } from '../src/values/text.ts';
import { isPerson } from './people.ts';
import { EVERY_ROLE, heldBy, holdsRole, OPERATOR, PUBLIC } from './permissions.ts';
import type { Policy } from './policy.ts';

export type Permitted = Caller & { can: Permission[] };

/** Adds the permissions that the caller's roles bring. The functions below expect that to have been done. */
export function withPermissions({ access }: Policy, caller: Caller): Permitted {
  const { can = [] } = caller;
  const comesWithRoles = (permission: Permission): boolean =>
    holdsRole(caller, ['drill', 'erase', 'propose'].includes(permission) ? EVERY_ROLE : OPERATOR) ||
    heldBy(caller, access).flat().includes(permission);
  // An agent's roles are for its calls. One that works for an operator is no operator.
  const isGranted = (permission: Permission): boolean =>
    can.includes(permission) || (caller.agent === undefined && comesWithRoles(permission));
  // A drill can stop workers, which all tenants share.
  const open = PERMISSIONS.filter((permission) => permission !== 'drill' || caller.tenant === undefined);
  return { ...caller, can: open.filter(isGranted) };
}

export function requirePermission({ can }: Caller, permission: Permission, what: string): void {
  if (can?.includes(permission)) return;
  const fix = `Use a token made with "--can ${permission}", or grant it to a role under "access" in the policy.`;
  throw new BelayError('forbidden', `It takes the permission "${permission}" to ${what}.`, { fix });
}

export function requireControl(
  caller: Caller,
  run: Pick<RunRow, 'startedBy' | 'drillId' | 'flow'>,
  what: string,
): void {
  const toStart = isOutside(run) ? 'propose' : 'start';
  const isOwn = run.startedBy === caller.name && caller.can?.includes(run.drillId ? 'drill' : toStart);
  if (!isOwn) requirePermission(caller, 'control', `${what} that another caller started`);
}

/** For what steers a drill, or a run of one. `control` is not enough, since the run's writes are real and are its starter's. */
export function requireOwnDrill(caller: Caller, { startedBy }: { startedBy: string }, what: string): void {
  requirePermission(caller, 'drill', what);
  if (startedBy !== caller.name) throw new BelayError('forbidden', `Only the caller that started it may ${what}.`);
}

export function requireOwnTenant({ tenant }: Caller, named: unknown): void {
  if (tenant === undefined || named === undefined || named === tenant) return;
  throw new BelayError('forbidden', `You are bound to the tenant "${tenant}", and cannot name another.`, {
    fix: 'Leave "tenant" out.',
  });
}

export function actorOf({ name, roles, tenant }: Caller): Actor {
  return { id: name, roles, ...(tenant !== undefined && { tenant }) };
}

/** Whom a run works for: the actor that the caller names, in the caller's tenant, or else the caller. */
export function actorFor(caller: Caller, named: Actor | undefined): Actor {
  if (!named) return actorOf(caller);
  requirePermission(caller, 'impersonate', 'start a run for another actor');
  requireOwnTenant(caller, named.tenant);
  return caller.tenant === undefined ? named : { ...named, tenant: caller.tenant };
}

/** The allow-list under which an outside agent calls. */
export function agentFor({ allowed }: Policy, caller: Caller, named: string | undefined): string {
  const agent = named ?? caller.agent ?? (allowed.size === 1 ? [...allowed.keys()][0] : undefined);
  if (caller.agent !== undefined && agent !== caller.agent) {
    const fix = 'Leave "agent" out.';
    throw new BelayError('forbidden', `You are bound to the agent "${caller.agent}", and cannot name another.`, {
      fix,
    });
  }
  if (agent !== undefined && allowed.has(agent)) return agent;
  const problem = agent === undefined ? 'It is missing.' : `The policy has no allow-list ${JSON.stringify(agent)}.`;
  throw new BelayError('invalid_request', `agent: ${problem} ${suggest(agent ?? '', [...allowed.keys()])}`);
}

/** With those that stand for this one person, which no token or claim can give. */
function rolesOf({ name, roles }: Caller): string[] {
  return [
    ...roles.filter((role) => !(personIn(role) ?? assigneeIn(role))),
    PUBLIC,
    personRole(name),
    assigneeRole(name),
  ];
}

export function readerOf(caller: Caller): Reader {
  const { name, can, tenant } = caller;
  return can?.includes('read') ? { tenant } : { name, roles: rolesOf(caller), tenant };
}

/** Whom a review is for. */
type Asked = { role: string; escalatedTo: string | null; reservedFor: string[] | null };
export type Addressed = Asked & { tenant: string };

/** As the lists of reviews have it, in SQL. */
export function mayRead({ roles, tenant }: Reader, review: Addressed): boolean {
  if (tenant !== undefined && tenant !== review.tenant) return false;
  const holds = (role: string | null): boolean => !roles || roles.some((held) => held === role);
  return (holds(review.role) && (review.reservedFor?.some(holds) ?? true)) || holds(review.escalatedTo);
}

export function mayDecide(caller: Caller, { role, escalatedTo, reservedFor }: Asked): boolean {
  // Its roles are for its calls. A model may get hold of an agent's token, and must not approve its own write with it.
  if (caller.agent !== undefined) return false;
  const person = personIn(role);
  if (person !== undefined) return isPerson(caller, person);
  const held = { roles: rolesOf(caller) };
  const isLetIn = !reservedFor || caller.can?.includes('read') || reservedFor.includes(assigneeRole(caller.name));
  return (holdsRole(held, role) && isLetIn) || (escalatedTo !== null && holdsRole(held, escalatedTo));
}

export function requireReviewer(caller: Caller, review: Asked, what: string): void {
  if (mayDecide(caller, review)) return;
  if (caller.agent !== undefined) {
    const fix = 'Use a token that was made without --agent.';
    throw new BelayError('forbidden', `The token of an agent may not ${what}.`, { fix });
  }
  if (personIn(review.role)) {
    const fix = 'The caller that started the run for them can pass their answer on, with "onBehalfOf".';
    throw new BelayError('forbidden', `Only the person whom it asks may ${what}.`, { fix });
  }
  if (assigneeIn(review.role)) throw new BelayError('forbidden', `Only the person whom it asks may ${what}.`);
  if (review.reservedFor && holdsRole(caller, review.role)) {
    const fix = 'If colleagues are meant to decide it, give its rule "notStarter: true", or their role "read".';
    throw new BelayError('forbidden', `Only the person whom its run is for may ${what}.`, { fix });
  }
  const orOther = review.escalatedTo === null ? '' : ` or "${review.escalatedTo}"`;
  throw new BelayError('forbidden', `It takes the role "${review.role}"${orOther} to ${what}.`);
}

/** A user who has no credentials of Belay's answers through the application that has vouched for them. */
export function requireProxy(caller: Caller, run: Pick<RunRow, 'startedBy'>, review: Asked, person: string): void {
  if (personIn(review.role) !== person)
    throw new BelayError('forbidden', `This review does not ask ${JSON.stringify(person)} to confirm anything.`);
  if (run.startedBy !== caller.name)
    throw new BelayError('forbidden', "Only the caller that started the run may pass its user's answer on.");
  if (caller.agent !== undefined && !caller.can?.includes('impersonate'))
    throw new BelayError('forbidden', 'The token of an agent may not confirm its own write.');
}
