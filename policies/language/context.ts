import type { Catalog } from '../../src/define/catalog.ts';
import type { Flow } from '../../src/define/flow.ts';
import { agentOf, agentsIn } from '../../src/define/steps.ts';
import { isOutside } from '../../src/record/outside.ts';
import { suggest } from '../../src/values/text.ts';
import { EVERY_ROLE, OPERATOR, PUBLIC } from '../permissions.ts';
import type { Policy } from '../policy.ts';
import type { PolicyFile } from './schema.ts';
import type { Path, YamlSource } from './yaml-source.ts';

/** What the compilers of a policy's sections share. */
export class Context {
  readonly source: YamlSource;
  readonly content: PolicyFile;
  readonly catalog: Catalog;
  readonly allowed: Policy['allowed'];
  /** Undefined if the policy declares no roles, so that any name may be one. */
  readonly roleNames?: string[];

  constructor(source: YamlSource, content: PolicyFile, catalog: Catalog) {
    this.source = source;
    this.content = content;
    this.catalog = catalog;
    this.allowed = new Map(Object.entries(content.agents ?? {}).map(([agent, { allow }]) => [agent, allow]));
    if (content.roles) this.roleNames = [...new Set([...Object.keys(content.roles), PUBLIC, OPERATOR, EVERY_ROLE])];
  }

  /** Reports the name if nothing has it. */
  definitions(path: Path, name: string, ...kinds: Definition['kind'][]): Definition[] {
    const found = this.catalog.named(name).filter(({ kind }) => kinds.includes(kind));
    const what = kinds.join(', ').replace(/, (\w+)$/, ' or $1');
    const [other] = this.catalog.named(name);
    if (found.length === 0 && other) this.source.report(path, `The ${other.kind} "${name}" is no ${what}.`);
    else this.#require(path, what, name, namesOf(this.catalog, ...kinds));
    return found;
  }

  requireAuthor(path: Path, name: string): void {
    this.#require(
      path,
      'agent',
      name,
      this.catalog.authors,
      ' For an agent that does not run on Belay, list its actions under "actions" in the config.',
    );
  }

  requireRole(path: Path, name: string): void {
    if (!this.roleNames) return;
    this.#require(path, 'role', name, this.roleNames, ` A new one is declared under "roles", as ${name}: {}.`);
  }

  #require(path: Path, what: string, name: string, known: string[], hint = ''): void {
    if (known.includes(name)) return;
    const nearest = suggest(name, known);
    const more = name.includes(',') ? ' A list is written [one, other].' : nearest.endsWith('?') ? '' : hint;
    this.source.report(path, `There is no ${what} "${name}". ${nearest}${more}`);
  }
}

export type Definition = Catalog['definitions'][number];

export interface Use {
  flow: Flow;
  /** An agent, or a function step. */
  author: string;
}

/** Who uses a definition, and where. An action need not be among its author's tools: a route can make up a plan. */
export function usesOf(catalog: Catalog, allowed: Policy['allowed'], definition: Definition): Use[] {
  const { kind, name } = definition;
  return catalog.versions.flatMap((flow) => {
    const { steps } = flow.spec;
    const owners = agentsIn(steps.values()).filter((agent) =>
      [agent, ...agent.spec.tools, ...agent.spec.proposes].includes(definition),
    );
    const isInFlow =
      (kind === 'action' || (kind === 'tool' && isOutside({ flow: flow.name }))) &&
      catalog.find(flow, kind, name) === definition;
    const planners = [...steps]
      .map(([stepName, step]) => agentOf(step)?.name ?? stepName)
      .filter((author) => isInFlow && allowed.get(author)?.includes(name));
    return [...new Set([...owners.map((agent) => agent.name), ...planners])].map((author) => ({ flow, author }));
  });
}

export function namesOf(catalog: Catalog, ...kinds: Definition['kind'][]): string[] {
  return [...new Set(catalog.definitions.filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name))];
}
