// What the rules make of a call: allow it, deny it, or ask which people in which order.

import { personRole } from '../src/api/person.ts';
import type { ReviewReason } from '../src/api/resources.ts';
import type { Watched } from '../src/api/watching.ts';
import type { Actor } from '../src/define/context.ts';
import { type Failure, failure } from '../src/errors/errors.ts';
import { isOutside } from '../src/record/outside.ts';
import type { RunOrigin } from '../src/record/run-row.ts';
import type { Checked } from '../src/values/schema.ts';
import { assigneeOf } from './audience.ts';
import type { Policy, ReviewHandling, Rule, Total } from './policy.ts';

/** What an expression can read. */
export interface Facts {
  input: unknown;
  output?: unknown;
  before?: unknown;
  totals?: Record<string, number>;
  confidence: number;
  agent: string;
  flow: string;
  actor: object;
  runInput: unknown;
  subject: string | null;
  conversation: string;
}

/** A reason to ask a person. */
export interface Concern extends ReviewHandling {
  by: string;
  reason: ReviewReason;
  /** The clearance that settles it. Default: an approval by its role. */
  clearedBy?: string;
  withinMs: number;
  otherwise: 'approve' | 'reject';
}

export interface Verdict {
  denial?: Failure;
  concerns: Concern[];
  /** The ids of the rules that fired. */
  fired: string[];
  /** What the watched ones among them would have done. They have no part in `denial` or `concerns`. */
  watched?: Watched;
}

export function factsOf(
  run: RunOrigin & { conversation?: string | null },
  call: Pick<Facts, 'input' | 'output' | 'before' | 'confidence' | 'agent'>,
): Facts {
  const actor = { attributes: {}, ...run.actor, tenant: run.tenant };
  // Calls that name no conversation count as one, so leaving it out gets round no total.
  const conversation = run.conversation ?? (run.id && isOutside(run) ? `of:${run.actor.id}` : run.id);
  return { ...call, flow: run.flow, actor, runInput: run.input, subject: run.subject, conversation };
}

/** Deny beats review, and review beats allow. A rule whose expression fails counts as fired. */
export function judge(policy: Policy, on: string, facts: Facts): Verdict {
  const verdict: Verdict = { concerns: [], fired: [] };
  for (const rule of rulesOn(policy, on)) {
    const applies = evaluate(rule, facts);
    if (applies.ok && !applies.value) continue;
    verdict.fired.push(rule.id);
    const broken = applies.ok ? undefined : `Rule "${rule.id}" could not be evaluated: ${applies.problem}.`;
    if (rule.review) {
      verdict.concerns.push(concernOf(rule, rule.review, facts, broken));
    } else {
      const fix = broken && 'Mend the expression. has() tests for a field that may be missing.';
      verdict.denial ??= failure('rule_denied', broken ?? `${rule.deny} (rule "${rule.id}")`, fix);
    }
  }
  return verdict;
}

function concernOf({ id, when }: Rule, review: Required<Rule>['review'], facts: Facts, broken?: string): Concern {
  // A rule with no `when` is compiled to `true`, which would tell a reviewer nothing.
  const condition = when.source === 'true' ? undefined : when.source;
  const {
    reason: message = condition ?? `The rule "${id}" always asks for a person to decide.`,
    person,
    ...terms
  } = review;
  const reason = { code: id, message: broken ?? message, when: condition, values: when.valuesRead(facts) };
  const asked = { ...terms, reason, otherwise: broken ? 'reject' : terms.otherwise };
  // An ordinary approval by the same role does not meet it.
  const strictly = { clearedBy: `rule:${id}` };
  if (!person) return (terms.approvals ?? 1) > 1 || terms.notStarter ? { ...asked, ...strictly } : asked;

  const assignee = assigneeOf(person.evaluate(facts), (facts.actor as Partial<Actor> | undefined)?.id);
  if (assignee.ok) return { ...asked, by: assignee.value };
  const standIn = `${reason.message} (It is for ${person.source}, which ${assignee.problem}.)`;
  return { ...asked, ...strictly, notStarter: true, otherwise: 'reject', reason: { ...reason, message: standIn } };
}

function evaluate(rule: Rule, facts: Facts): Checked<boolean> {
  const result = rule.when.evaluate(facts);
  if (!result.ok) return result;
  return typeof result.value === 'boolean'
    ? { ok: true, value: result.value }
    : { ok: false, problem: 'it gave neither true nor false' };
}

function rulesOn(policy: Policy, name: string): Rule[] {
  return policy.rules.filter(({ on }) => on.includes(name));
}

/** Whether the model has to state its confidence with each call of this tool. */
export function needsConfidence(policy: Policy, name: string): boolean {
  return rulesOn(policy, name).some(({ when }) => when.variables.has('confidence'));
}

/** A concern that no rule raised. It goes to whoever takes escalations, unless it names a role. */
export function concern(policy: Policy, reason: ReviewReason, by = policy.escalations.by): Concern {
  const { code, message, fix } = reason;
  return { ...policy.escalations, by, reason: { code, message, fix }, otherwise: 'reject' };
}

/** The run's own user has to say yes. */
export function confirmation(actorId: string, withinMs: number): Concern {
  const reason = { code: 'confirm', message: 'This is done only if you confirm it.' };
  return { by: personRole(actorId), reason, withinMs, otherwise: 'reject' };
}

const ROLE_CLEARANCE = 'role:';

export function roleClearance(role: string): string {
  return ROLE_CLEARANCE + role;
}

export function rolesThatApproved(cleared: readonly string[]): string[] {
  return cleared.filter((item) => item.startsWith(ROLE_CLEARANCE)).map((item) => item.slice(ROLE_CLEARANCE.length));
}

export interface ReviewTerms extends ReviewHandling {
  role: string;
  reasons: ReviewReason[];
  /** What an approval clears. */
  clears: string[];
  withinMs: number;
  otherwise: 'approve' | 'reject';
}

/** The review to open next. Roles are asked one after another, each once, with all that concerns them. */
export function nextReview(concerns: readonly Concern[], cleared: readonly string[]): ReviewTerms | undefined {
  const clearanceOf = ({ clearedBy, by }: Concern): string => clearedBy ?? roleClearance(by);
  const open = concerns.filter((item) => !cleared.includes(clearanceOf(item)));
  const role = open[0]?.by;
  if (role === undefined) return undefined;
  const asked = open.filter(({ by }) => by === role);
  const limited = asked.flatMap(({ decisions }) => (decisions ? [decisions] : []));
  return {
    role,
    reasons: asked.map(({ reason }) => reason),
    clears: [...new Set([roleClearance(role), ...asked.map(clearanceOf)])],
    withinMs: Math.min(...asked.map(({ withinMs }) => withinMs)),
    otherwise: asked.every(({ otherwise }) => otherwise === 'approve') ? 'approve' : 'reject',
    remindMs: [...new Set(asked.flatMap(({ remindMs = [] }) => remindMs))],
    escalate: asked.flatMap(({ escalate }) => escalate ?? []).sort((a, b) => a.afterMs - b.afterMs)[0],
    approvals: Math.max(...asked.map(({ approvals = 1 }) => approvals)),
    notStarter: asked.some(({ notStarter }) => notStarter),
    decisions: limited[0]?.filter((decision) => limited.every((list) => list.includes(decision))),
  };
}

export type Share = { ok: true; amount: number; group: unknown } | { ok: false; problem: string };

/** What a write adds to a total. One that could not be counted, or counted below 0, would let others past the limit. */
export function shareOf({ sum, per }: Total, facts: Facts): Share {
  const [share, group] = [sum.evaluate(facts), per.evaluate(facts)];
  if (!share.ok) return share;
  if (!group.ok) return group;
  const amount = ['number', 'bigint'].includes(typeof share.value) ? Number(share.value) : Number.NaN;
  if (Number.isFinite(amount) && amount >= 0) return { ok: true, amount, group: group.value };
  return { ok: false, problem: 'its sum is not a number from 0 up' };
}
