import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import type { ConfidenceGate, ReviewHandling, Rule, Total } from '../policy.ts';
import { checkedExpression } from './check-expression.ts';
import type { Context, Definition } from './context.ts';
import type { Expression } from './expression.ts';
import type { FollowUp } from './schema.ts';
import { type Usage, usageOf, VARIABLES } from './variables.ts';
import type { Path } from './yaml-source.ts';

export function compileRules(context: Context): Rule[] {
  const { source, content } = context;
  return (content.rules ?? []).flatMap(({ id, on, when: text = 'true', deny, review, watch }, index, rules): Rule[] => {
    const path = ['rules', index];
    if (rules.findIndex((other) => other.id === id) < index) source.report(path, `Two rules have the id "${id}".`);
    if (!deny === !review) source.report(path, `Rule "${id}" needs either "deny" or "review".`);
    const targets = on.flatMap((name, at) => context.definitions([...path, 'on', at], name, 'tool', 'action', 'agent'));
    refuseStreaming(context, [...path, 'on'], targets);
    const variables = [...VARIABLES.action, 'output'].filter((variable) =>
      targets.every(({ kind }) => VARIABLES[kind].includes(variable)),
    );
    const usages = targets.map((target) => usageOf(context, target));
    const when = checkedExpression(context, { path: [...path, 'when'], text, variables, usages, result: 'boolean' });
    if (review) context.requireRole([...path, 'review', 'by'], review.by);
    if (!when) return [];
    if (when.variables.has('confidence')) refuseOwnConfidence(context, [...path, 'when'], targets);
    if (!review) return [{ id, on, when, deny, watch }];
    const { by, otherwise = 'reject', reason, approvals, notStarter, decisions } = review;
    const person = compilePerson(context, [...path, 'review'], review, { variables, usages });
    const timing = compileTiming(context, [...path, 'review'], review);
    return [
      { id, on, when, watch, review: { by, person, ...timing, otherwise, reason, approvals, notStarter, decisions } },
    ];
  });
}

function compilePerson(
  context: Context,
  path: Path,
  { person: text, approvals = 1 }: { person?: string; approvals?: number },
  { variables, usages }: { variables: string[]; usages: Usage[] },
): Expression | undefined {
  if (text === undefined) return undefined;
  if (approvals > 1)
    context.source.report([...path, 'approvals'], 'One person cannot give several approvals. Add a rule for each.');
  const person = checkedExpression(context, { path: [...path, 'person'], text, variables, usages, result: 'string' });
  for (const variable of person?.variables ?? []) {
    if (VARIABLES.person.includes(variable)) continue;
    const fix = `Choose by ${VARIABLES.person.join(', ')}.`;
    context.source.report([...path, 'person'], `With "${variable}", a model would pick its own reviewer. ${fix}`);
  }
  return person;
}

export function compileTotals(context: Context): Total[] {
  return Object.entries(context.content.totals ?? {}).flatMap(([name, { on, within: windowMs, ...written }]) => {
    const path = ['totals', name];
    const actions = on.flatMap((action, at) => context.definitions([...path, 'on', at], action, 'action'));
    const scope = { variables: VARIABLES.total, usages: actions.map((action) => usageOf(context, action)) };
    const { sum: amount = '1', per: group = 'null' } = written;
    const sum = checkedExpression(context, { ...scope, path: [...path, 'sum'], text: amount, result: 'number' });
    const per = checkedExpression(context, { ...scope, path: [...path, 'per'], text: group });
    return sum && per ? [{ name, on, sum, per, windowMs }] : [];
  });
}

/** Each gate holds by an ordinary review rule. An agent's own gate replaces the general one. */
export function compileConfidence(context: Context): { gate: ConfidenceGate; rule: Rule }[] {
  const { source, content } = context;
  return (content.confidence ?? []).flatMap(
    ({ on, agent, threshold, by, audit = 0, watch, ...timing }, index, gates) => {
      const path = ['confidence', index];
      const targets = context.definitions([...path, 'on'], on, 'tool', 'action', 'agent');
      refuseOwnConfidence(context, [...path, 'on'], targets);
      refuseStreaming(context, [...path, 'on'], targets);
      if (agent) context.requireAuthor([...path, 'agent'], agent);
      context.requireRole([...path, 'by'], by);
      if (gates.findIndex((other) => other.on === on && other.agent === agent) < index) {
        source.report(path, `There are two gates on "${on}"${agent ? ` for "${agent}"` : ''}.`);
      }
      const excepted = gates.flatMap((other) => (other.on === on && other.agent ? [other.agent] : []));
      const whose = agent
        ? [`agent == ${JSON.stringify(agent)}`]
        : excepted.map((name) => `agent != ${JSON.stringify(name)}`);
      const text = [`confidence < ${threshold}`, ...whose].join(' && ');
      const when = checkedExpression(context, { path, text, variables: VARIABLES.tool, usages: [] });
      const ruleId = ['confidence', on, ...(agent ? [agent] : [])].join(':');
      if (content.rules?.some(({ id }) => id === ruleId))
        source.report(path, `A rule has this gate's id, "${ruleId}".`);
      const reason = `The agent's confidence is under ${threshold}.`;
      const review = { by, ...compileTiming(context, path, timing), otherwise: 'reject', reason } as const;
      const gate = { ruleId, on, agent, threshold, by, auditRate: audit };
      return when ? [{ gate, rule: { id: ruleId, on: [on], when, review, watch } }] : [];
    },
  );
}

function refuseStreaming({ source }: Context, path: Path, targets: Definition[]): void {
  for (const target of targets) {
    if (target.kind !== 'agent' || !target.spec.stream) continue;
    const problem = `"${target.name}" streams, so its words would be read before this could hold them.`;
    source.report(path, `${problem} Turn its "stream" off, or gate its actions instead.`);
  }
}

/** The runtime adds an argument of that name. */
function refuseOwnConfidence({ source }: Context, path: Path, targets: Definition[]): void {
  for (const { kind, name, spec } of targets) {
    if (kind === 'agent' || !spec.shownSchema.properties?.confidence) continue;
    source.report(path, `"${name}" has its own argument "confidence". Use input.confidence in a rule.`);
  }
}

/** The deadline, and what happens before it. */
export function compileTiming(
  context: Context,
  path: Path,
  { within: withinMs = limits.reviewMs, remindAfter: remindMs, escalate }: FollowUp & { within?: number },
): ReviewHandling & { withinMs: number } {
  const requireInTime = (key: string, ms: number): void => {
    if (ms < withinMs) return;
    context.source.report(
      [...path, key],
      `${formatDuration(ms)} is too late: the deadline is at ${formatDuration(withinMs)}.`,
    );
  };
  for (const ms of remindMs ?? []) requireInTime('remindAfter', ms);
  if (!escalate) return { withinMs, remindMs };
  requireInTime('escalate', escalate.after);
  context.requireRole([...path, 'escalate', 'to'], escalate.to);
  return { withinMs, remindMs, escalate: { to: escalate.to, afterMs: escalate.after } };
}
