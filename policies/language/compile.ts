import type { Catalog } from '../../src/define/catalog.ts';
import { fingerprint } from '../../src/values/json.ts';
import type { Grant, Policy } from '../policy.ts';
import { Context, type Definition } from './context.ts';
import { compileData } from './data.ts';
import { noteLikelyMistakes } from './notes.ts';
import { compileConfidence, compileRules, compileTiming, compileTotals } from './rules.ts';
import { policySchema } from './schema.ts';
import { type Path, YamlSource } from './yaml-source.ts';

/**
 * Parses a policy and checks it against the definitions. Throws `invalid_policy` with every problem and its line.
 * `notes` are what is legal but suspect. The catalog that it returns also knows the policy's outside agents.
 */
export function compilePolicy(
  { file, text }: { file: string; text: string },
  definitions: Catalog,
): { policy: Policy; notes: string[]; catalog: Catalog } {
  const source = new YamlSource({ file, text, code: 'invalid_policy' });
  const { $schema: _forEditors, ...content } = source.parse(policySchema);
  const catalog = definitions.withAllowLists(Object.keys(content.agents ?? {}));
  const context = new Context(source, content, catalog);
  const confidence = compileConfidence(context);
  const policy: Policy = {
    version: fingerprint(content).slice(0, 12),
    allowed: compileAllowLists(context),
    watchedAgents: Object.entries(content.agents ?? {}).flatMap(([agent, { watch }]) => (watch ? [agent] : [])),
    roles: compileRoles(context),
    data: compileData(context),
    rules: [...compileRules(context), ...confidence.map(({ rule }) => rule)],
    totals: compileTotals(context),
    confidence: confidence.map(({ gate }) => gate),
    escalations: compileEscalations(context),
    access: compileAccess(context),
  };
  source.throwProblems();
  noteLikelyMistakes(context, policy);
  return { policy, notes: source.notes, catalog };
}

function compileAllowLists(context: Context): Policy['allowed'] {
  for (const [agent, allow] of context.allowed) {
    context.requireAuthor(['agents', agent], agent);
    const kinds = context.catalog.named(agent).some((own) => own.kind === 'agent' && own.spec.agents.length > 0)
      ? WITH_AGENTS
      : CALLABLES;
    requireKinds(context, ['agents', agent, 'allow'], allow, kinds);
  }
  return context.allowed;
}

function compileRoles(context: Context): Policy['roles'] {
  const { roles } = context.content;
  if (!roles) return undefined;
  const grants = Object.entries(roles).map(([role, grant]): [string, Grant] => {
    const { allow = [], classes = [] } = grant ?? {};
    requireKinds(context, ['roles', role, 'allow'], allow, CALLABLES);
    return [role, { allow, classes }];
  });
  return new Map(grants);
}

function compileEscalations(context: Context): Policy['escalations'] {
  const { by, retryAfter: retryMs, ...timing } = context.content.escalations ?? {};
  if (by) context.requireRole(['escalations', 'by'], by);
  return { by: by ?? 'reviewer', retryMs, ...compileTiming(context, ['escalations'], timing) };
}

function compileAccess(context: Context): Policy['access'] {
  const grants = Object.entries(context.content.access ?? {});
  for (const [role] of grants) context.requireRole(['access', role], role);
  return new Map(grants);
}

const CALLABLES = ['tool', 'action'] as const;
const WITH_AGENTS = [...CALLABLES, 'agent'] as const;

function requireKinds(
  context: Context,
  path: Path,
  names: readonly string[],
  kinds: readonly Definition['kind'][],
): void {
  for (const [index, name] of names.entries()) context.definitions([...path, index], name, ...kinds);
}
