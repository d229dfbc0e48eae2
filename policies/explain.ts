// Takes one call through the gate's own decisions, in the gate's order, without a server, a snapshot or a guard.

import type { z } from 'zod';
import type { Watching } from '../src/api/watching.ts';
import type { Catalog } from '../src/define/catalog.ts';
import type { Actor } from '../src/define/context.ts';
import { BelayError } from '../src/errors/errors.ts';
import { type Json, toJson } from '../src/values/json.ts';
import { check } from '../src/values/schema.ts';
import { suggest } from '../src/values/text.ts';
import { type Definition, namesOf, type Use, usesOf } from './language/context.ts';
import type { Expression } from './language/expression.ts';
import { runInputSchema } from './language/variables.ts';
import { deniedByAllowList, deniedByReadOnly, deniedByRoles } from './permissions.ts';
import type { Policy, Rule } from './policy.ts';
import { type Facts, judge } from './verdict.ts';
import { Watch, watchingOf } from './watching.ts';

export interface RuleOutcome {
  id: string;
  when: string;
  effect: 'deny' | 'review';
  /** A rule that `failed` counts as fired. One is `unknown` if it needs what was not given. */
  outcome: 'fired' | 'passed' | 'failed' | 'unknown';
  /** It stops nothing, and has no part in the verdict. */
  watched?: true;
  values: Record<string, Json>;
  problem?: string;
  needs?: string[];
}

interface Decision {
  /** `unknown` if what was not given could change it. */
  verdict: 'allow' | 'review' | 'deny' | 'unknown';
  decidedBy?: { kind: 'allow-list' | 'role' | 'read-only' | 'schema' | 'total' | 'rule'; name: string };
  reason: string;
}

export interface Explanation extends Decision {
  name: string;
  agent: string;
  flow: string;
  policy: string;
  rules: RuleOutcome[];
  reviews: { rule: string; by: string; withinMs: number; otherwise: string }[];
  /** Variables and fields that a role, total or rule reads, and that were not given. */
  needs: string[];
  assumed: string[];
  /** They also run on a real call, and may deny it or ask for a review. */
  guards: string[];
  /** If the policy has watch mode on: what it does not enforce, and the decision once it enforces everything. */
  watching?: Watching;
  ifEnforced?: Decision;
}

export async function explain(catalog: Catalog, policy: Policy, question: Question): Promise<Explanation> {
  const enforced = explainIn(policy, await situationOf(catalog, policy, question), question);
  const watching = watchingOf(policy);
  if (!watching) return enforced;
  const watch = new Watch(policy, { mode: 'live' }, enforced.agent);
  const situation = await situationOf(catalog, policy, question);
  const watchedTotals = policy.totals.filter(({ name }) => watch.hasTotal(name)).map(({ name }) => name);
  const rules = policy.rules.filter((rule) => !watch.hasRule(rule));
  const { verdict, decidedBy, reason, reviews } = explainIn({ ...policy, rules }, situation, question, watchedTotals);
  return {
    ...{ ...enforced, verdict, decidedBy, reason, reviews, watching },
    ifEnforced: { verdict: enforced.verdict, decidedBy: enforced.decidedBy, reason: enforced.reason },
    rules: enforced.rules.map((one) => (rules.some(({ id }) => id === one.id) ? one : { ...one, watched: true })),
    guards: watch.guards && situation.target.kind === 'action' ? [] : enforced.guards,
  };
}

function explainIn(
  policy: Policy,
  situation: Situation,
  question: Question,
  watchedTotals: string[] = [],
): Explanation {
  const { target, facts, assumed } = situation;
  const { name } = target;
  const totals = fillTotals(policy, situation, watchedTotals, question.totals);
  const onTarget = policy.rules.filter(({ on }) => on.includes(name));
  const rules = onTarget.map((rule) => outcomeOf(policy, rule, situation));
  const known = onTarget.filter((_, index) => rules[index]?.outcome !== 'unknown');
  const { denial, concerns, fired } = judge({ ...policy, rules: known }, name, facts);
  const access = accessOf(policy, situation, question);
  if (facts.subject === null && rules.some(({ values }) => 'subject' in values))
    assumed.push('The run has no subject.');

  function decide(): Decision {
    const { invalid } = situation;
    if (access.denial) return access.denial;
    if (invalid) return { verdict: 'deny', decidedBy: { kind: 'schema', name }, reason: invalid };
    if (totals.denial) return totals.denial;
    const denier = known.find(({ id, review }) => !review && fired.includes(id));
    if (denial && denier) {
      // The gate's message ends with the rule's id, which `decidedBy` holds here.
      const reason = denial.message.replace(` (rule "${denier.id}")`, '');
      return { verdict: 'deny', decidedBy: { kind: 'rule', name: denier.id }, reason };
    }
    const [concern] = concerns;
    const open = rules.filter(({ outcome, effect }) => outcome === 'unknown' && (effect === 'deny' || !concern));
    if (access.needs.length > 0 || open.length > 0) {
      const soFar = concern ? `review by "${concern.by}"` : 'allow';
      return { verdict: 'unknown', reason: `It depends on what was not given. The rest says ${soFar}.` };
    }
    if (!concern) return { verdict: 'allow', reason: 'Nothing in the policy stops it.' };
    return {
      verdict: 'review',
      decidedBy: { kind: 'rule', name: concern.reason.code },
      reason: concern.reason.message,
    };
  }

  const decision = decide();
  const asked = decision.verdict === 'deny' ? [] : concerns;
  const toChoose = known.flatMap(({ id, review }) =>
    review?.person && fired.includes(id) ? needsOf(review.person, situation) : [],
  );
  return {
    ...{ name, agent: facts.agent, flow: facts.flow, policy: policy.version, ...decision, rules, assumed },
    reviews: asked.map(({ reason, by, withinMs, otherwise }) => ({ rule: reason.code, by, withinMs, otherwise })),
    needs: [...new Set([...access.needs, ...totals.needs, ...toChoose, ...rules.flatMap(({ needs = [] }) => needs)])],
    guards: target.kind === 'tool' ? [] : Object.keys(target.spec.guards ?? {}),
  };
}

interface Part {
  denial?: Decision;
  needs: string[];
}

/** Which of the three restrictions forbids the call, if any. */
function accessOf(policy: Policy, { target, facts: { agent } }: Situation, question: Question): Part {
  if (target.kind === 'agent') return { needs: [] };
  const { id = 'the actor', roles = question.roles } = question.actor ?? {};
  const denials = [
    ['allow-list', agent, deniedByAllowList(policy, agent, target)],
    ['role', roles?.join(', ') ?? '', roles && deniedByRoles(policy, { id, roles }, target)],
    ['read-only', target.name, question.readOnly ? deniedByReadOnly(target) : undefined],
  ] as const;
  for (const [kind, name, denial] of denials) {
    if (denial) return { denial: { verdict: 'deny', decidedBy: { kind, name }, reason: denial.message }, needs: [] };
  }
  return { needs: !roles && deniedByRoles(policy, { id, roles: [] }, target) ? ['actor.roles'] : [] };
}

/** A total that was not given is taken to hold this call alone. */
function fillTotals(policy: Policy, situation: Situation, watched: string[], given: Record<string, number> = {}): Part {
  const { target, facts, unknown, assumed } = situation;
  const totals = policy.totals.filter(({ on }) => on.includes(target.name));
  const names = totals.map(({ name }) => name);
  for (const name of Object.keys(given)) requireName(`total on "${target.name}" named`, name, names);
  const part: Part = { needs: [] };
  facts.totals = { ...given };
  for (const { name, sum, per } of totals) {
    const [share, group] = [sum.evaluate(facts), per.evaluate(facts)];
    const amount = share.ok && ['number', 'bigint'].includes(typeof share.value) ? Number(share.value) : Number.NaN;
    const needs = share.ok ? [] : needsOf(sum, situation);
    const isBroken = (!(amount >= 0) && needs.length === 0) || (!group.ok && needsOf(per, situation).length === 0);
    if (isBroken && !watched.includes(name)) {
      const problem = [share, group].find((result) => !result.ok)?.problem ?? 'its sum is not a number from 0 up';
      const reason = `The total "${name}" could not be evaluated: ${problem}.`;
      part.denial ??= { verdict: 'deny', decidedBy: { kind: 'total', name }, reason };
    }
    if (Object.hasOwn(given, name)) continue;
    part.needs.push(...needs);
    if (amount >= 0) {
      facts.totals[name] = amount;
      assumed.push(`totals.${name} is ${amount}: this call and no earlier one.`);
    } else unknown.push(`totals.${name}`);
  }
  return part;
}

function outcomeOf(policy: Policy, rule: Rule, situation: Situation): RuleOutcome {
  const { id, when, review } = rule;
  const { facts, target } = situation;
  const shown = { id, when: when.source, effect: review ? 'review' : 'deny', values: when.valuesRead(facts) } as const;
  const result = when.evaluate(facts);
  const needs = needsOf(when, situation);
  // has() and .? answer for a field that was not given as if it were missing.
  const isGuess = !result.ok || (needs.some((field) => field.includes('.')) && /\bhas\(|[.[]\?/.test(when.source));
  if (isGuess && needs.length > 0) return { ...shown, outcome: 'unknown', needs };
  if (!result.ok) return { ...shown, outcome: 'failed', problem: result.problem };
  const { fired } = judge({ ...policy, rules: [rule] }, target.name, facts);
  return { ...shown, outcome: fired.length > 0 ? 'fired' : 'passed' };
}

function needsOf({ fields }: Expression, { unknown }: Situation): string[] {
  const isWithin = (field: string, outer: string): boolean => `${field}.`.replaceAll('[', '.').startsWith(`${outer}.`);
  return unknown.filter((name) => fields.some((field) => isWithin(field, name) || isWithin(name, field)));
}

export interface Question {
  /** Of a tool, an action or an agent. */
  name: string;
  input?: unknown;
  agent?: string;
  flow?: string;
  actor?: Actor;
  /** The actor's roles, if nothing else is known of it. */
  roles?: string[];
  before?: unknown;
  output?: unknown;
  runInput?: unknown;
  subject?: string;
  /** As rules see them: with this call in them. */
  totals?: Record<string, number>;
  confidence?: number;
  readOnly?: boolean;
}

interface Situation {
  target: Definition;
  facts: Facts;
  /** Variables and fields that were not given. */
  unknown: string[];
  assumed: string[];
  /** Why the input, or an agent's output, breaks its schema. */
  invalid?: string;
}

/** Makes the facts of a call from what a person gave, and notes what was assumed and what is unknown. */
async function situationOf(catalog: Catalog, policy: Policy, question: Question): Promise<Situation> {
  const assumed: string[] = [];
  const { flow, author: agent } = chooseUse(catalog, policy, question, assumed);
  const [named] = catalog.named(question.name) as [Definition];
  const target = catalog.find(flow.name, named.kind, named.name) ?? named;
  const hasSnapshot = target.kind === 'action' && target.spec.snapshot !== undefined;
  if (question.before !== undefined && !hasSnapshot) {
    throw new BelayError('invalid_usage', `"${target.name}" has no snapshot, so it takes no --before.`);
  }
  if (question.output !== undefined && target.kind !== 'agent') {
    throw new BelayError('invalid_usage', `"${target.name}" is no agent, so it takes no --output.`);
  }
  const [input, output, runInput] = await Promise.all([
    parsed(target.spec.inputSchema, question.input, 'input'),
    parsed(target.kind === 'agent' ? target.spec.outputSchema : undefined, question.output, 'output'),
    parsed(runInputSchema(flow), question.runInput, 'runInput'),
  ]);
  const { actor, roles, confidence, subject = null } = question;
  const given = {
    ...{ agent, confidence, subject, flow: flow.name, conversation: 'one' },
    ...{ input: input.value, output: output.value, runInput: runInput.value },
    before: hasSnapshot ? question.before : null,
    actor: actor ? { attributes: {}, tenant: '', ...actor } : roles && { roles },
  };
  const unknown = Object.entries(given).flatMap(([name, value]) => (value === undefined ? [name] : []));
  if (roles && !actor) unknown.push('actor.id', 'actor.tenant', 'actor.attributes');
  // What is not known is left undefined, so that an expression which needs it fails.
  return { target, facts: given as Facts, unknown, assumed, invalid: input.problem ?? output.problem };
}

/** With its defaults, as rules see it, or as it is if it breaks the schema. */
async function parsed(
  schema: z.ZodType | undefined,
  value: unknown,
  root: string,
): Promise<{ value: unknown; problem?: string }> {
  if (value === undefined) return { value };
  const result = await check(schema, toJson(value, root), root);
  return result.ok ? { value: toJson(result.value, root) } : { value, problem: result.problem };
}

function chooseUse(catalog: Catalog, policy: Policy, { name, agent, flow }: Question, assumed: string[]): Use {
  requireName('tool, action or agent', name, namesOf(catalog, 'tool', 'action', 'agent'));
  requireName('agent', agent, catalog.named(name)[0]?.kind === 'agent' ? [name] : catalog.authors);
  requireName('flow', flow, [...catalog.allFlows.keys()]);
  const uses = catalog
    .named(name)
    .flatMap((definition) => usesOf(catalog, policy.allowed, definition))
    .filter((use) => use.author === (agent ?? use.author) && use.flow.name === (flow ?? use.flow.name));
  const chosen = uses.find(({ author }) => policy.allowed.get(author)?.includes(name)) ?? uses[0];
  if (!chosen) {
    const who = agent ? `"${agent}" does not have` : 'No agent has';
    const fix = 'Give it to the agent, or leave out --agent and --flow.';
    const home = flow ? catalog.allFlows.get(flow) : [...catalog.allFlows.values()][0];
    // The allow-list has an answer even for an agent that is not given the tool.
    if (agent && home && agent !== name && !policy.allowed.get(agent)?.includes(name)) {
      return { flow: home, author: agent };
    }
    throw new BelayError('invalid_usage', `${who} "${name}"${flow ? ` in the flow "${flow}"` : ''}.`, { fix });
  }
  if (uses.some(({ author }) => author !== chosen.author)) assumed.push(`The agent is "${chosen.author}".`);
  if (uses.some((use) => use.flow !== chosen.flow)) assumed.push(`The flow is "${chosen.flow.name}".`);
  return chosen;
}

function requireName(what: string, name: string | undefined, known: string[]): void {
  if (name === undefined || known.includes(name)) return;
  throw new BelayError('invalid_usage', `There is no ${what} "${name}". ${suggest(name, known)}`);
}
