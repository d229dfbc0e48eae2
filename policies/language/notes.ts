// What is legal in a policy, but is likely not what its writer meant.
import { agentOf, isParallel } from '../../src/define/steps.ts';
import { EVERY_ROLE, forbidsUse, PUBLIC } from '../permissions.ts';
import type { Policy } from '../policy.ts';
import { type Context, type Definition, usesOf } from './context.ts';
import { textsCutShort } from './yaml-slips.ts';

export function noteLikelyMistakes(context: Context, policy: Policy): void {
  const { source, content, catalog } = context;
  noteAllowLists(context, policy);
  noteStepsTakenForOutsiders(context);
  source.noteAll((document, text) => textsCutShort(document, text, ['deny', 'reason']));

  const isUsable = (definition: Definition): boolean =>
    definition.kind === 'agent' ||
    usesOf(catalog, policy.allowed, definition).some(({ author }) => someRoleMayUse(policy, author, definition));
  for (const [index, { id, on }] of (content.rules ?? []).entries()) {
    for (const [at, name] of on.entries()) {
      if (catalog.named(name).some(isUsable)) continue;
      source.note(['rules', index, 'on', at], `Rule "${id}" is on "${name}", which nobody may use.`);
    }
  }

  for (const { name, on } of policy.totals) {
    const readers = policy.rules.filter((rule) => rule.on.some((action) => on.includes(action)));
    const isRead = readers.some(({ when }) => when.fields.includes(`totals.${name}`) || when.fields.includes('totals'));
    if (!isRead) source.note(['totals', name], `No rule reads totals.${name}, so it limits nothing.`);
  }

  if (content.roles === null) source.note(['roles'], '"roles" is empty, so roles restrict nothing.');
  if (policy.roles?.has(EVERY_ROLE)) {
    source.note(['roles', EVERY_ROLE], `"*" holds every role already. For everyone, write "${PUBLIC}".`);
  }
}

function noteAllowLists({ source, catalog }: Context, policy: Policy): void {
  const agents = catalog.definitions.filter((definition) => definition.kind === 'agent');
  for (const author of catalog.authors) {
    const allow = policy.allowed.get(author) ?? [];
    const namesakes = agents.filter(({ name }) => name === author);
    const given = namesakes
      .flatMap(({ spec }) => [...spec.tools, ...spec.agents, ...spec.proposes])
      .map(({ name }) => name);
    for (const name of given.filter((tool) => !allow.includes(tool))) {
      source.note(['agents', author], `"${author}" has "${name}", which the policy does not allow it to use.`);
    }
    for (const [index, name] of allow.entries()) {
      const path = ['agents', author, 'allow', index];
      const definitions = catalog.named(name);
      // A function step is given nothing: its route makes up the plan. Nor is an outside agent.
      const isPlanned =
        catalog.outsideAgents.includes(author) ||
        (namesakes.length === 0 && definitions.some(({ kind }) => kind === 'action'));
      if (!given.includes(name) && !isPlanned) {
        source.note(path, `"${author}" is allowed "${name}", but is not given it.`);
      } else if (!definitions.some((definition) => someRoleMayUse(policy, author, definition))) {
        source.note(path, `No role allows "${name}", so only runs for an actor who holds "*" can use it.`);
      }
    }
  }
}

/** A step that runs an agent has no allow-list of its own, and nor has a member of a `parallel`. */
function noteStepsTakenForOutsiders({ source, catalog }: Context): void {
  for (const flow of catalog.flows.values()) {
    for (const [stepName, step] of flow.spec.steps) {
      const members = isParallel(step) ? Object.entries(step.steps) : [];
      for (const [name, part] of [[stepName, step] as const, ...members]) {
        if (!catalog.outsideAgents.includes(name)) continue;
        const author = agentOf(part)?.name ?? stepName;
        const applies = `The step "${name}" of the flow "${flow.name}" uses the allow-list of "${author}".`;
        source.note(['agents', name], `"${name}" is taken for an outside agent. ${applies}`);
      }
    }
  }
}

function someRoleMayUse(policy: Policy, author: string, definition: Definition): boolean {
  const actor = { id: '', roles: [...(policy.roles?.keys() ?? [])].filter((role) => role !== EVERY_ROLE) };
  return !forbidsUse(policy, { actor, readOnly: false }, author, definition);
}
