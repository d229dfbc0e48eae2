// Roles, and which tools and actions an agent may use. access.ts has what a caller of the API may do.

import type { Agent } from '../src/define/agent.ts';
import type { ToolClass } from '../src/define/tool.ts';
import { type Failure, failure } from '../src/errors/errors.ts';
import type { RunOrigin } from '../src/record/run-row.ts';
import type { Policy } from './policy.ts';

/** Holds every role. */
export const EVERY_ROLE = '*';
/** Brings every permission but `drill`, `erase` and `propose`. */
export const OPERATOR = 'operator';

/** Every actor holds it. */
export const PUBLIC = 'public';

/** A tool or an action. */
interface Callable {
  kind?: 'tool' | 'action';
  name: string;
  spec: { class: ToolClass };
}

/** What an agent may use is what its allow-list, its actor's roles and its run's constraints all allow. */
export function forbidsUse(
  policy: Policy,
  { actor, readOnly }: Pick<RunOrigin, 'actor' | 'readOnly'>,
  agent: string,
  callable: Callable | Agent,
): Failure | undefined {
  // An agent does nothing by itself. Each of its own calls meets the roles and the constraints.
  if (callable.kind === 'agent') return deniedByAllowList(policy, agent, callable);
  return (
    deniedByAllowList(policy, agent, callable) ??
    deniedByRoles(policy, actor, callable) ??
    (readOnly ? deniedByReadOnly(callable) : undefined)
  );
}

export function deniedByAllowList(policy: Policy, agent: string, { name }: { name: string }): Failure | undefined {
  if (policy.allowed.get(agent)?.includes(name)) return undefined;
  return failure('not_allowed', `The policy does not allow "${agent}" to use "${name}".`);
}

export function deniedByRoles(
  { roles }: Policy,
  actor: RunOrigin['actor'],
  { name, spec }: Callable,
): Failure | undefined {
  if (!roles || holdsRole(actor, EVERY_ROLE)) return undefined;
  if (heldBy(actor, roles).some(({ allow, classes }) => allow.includes(name) || classes.includes(spec.class)))
    return undefined;
  const fix = 'Start the run for an actor with such a role, or list it under the role in the policy.';
  return failure('not_allowed', `No role of "${actor.id}" allows "${name}".`, fix);
}

export function deniedByReadOnly({ name, spec }: Callable): Failure | undefined {
  if (spec.class === 'read') return undefined;
  return failure('read_only', `"${name}" is of the class ${spec.class}, and this run is read-only.`);
}

/** The entries of the roles that someone holds. */
export function heldBy<T>({ roles }: { roles: readonly string[] }, byRole: ReadonlyMap<string, T>): T[] {
  return [PUBLIC, ...roles].flatMap((role) => (byRole.has(role) ? [byRole.get(role) as T] : []));
}

export function holdsRole({ roles }: { roles: readonly string[] }, role: string): boolean {
  return role === PUBLIC || roles.includes(role) || roles.includes(EVERY_ROLE);
}
