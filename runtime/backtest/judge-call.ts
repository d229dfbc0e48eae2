import { deniedByAllowList, deniedByReadOnly, deniedByRoles } from '../../policies/permissions.ts';
import { judge } from '../../policies/verdict.ts';
import type { Failure } from '../../src/errors/errors.ts';
import type { Deployment } from '../runtime.ts';
import { KnownFacts } from './known-facts.ts';
import type { Outcome, PastCall, Ruling } from './past-call.ts';
import type { RunningTotals } from './running-totals.ts';

const BY_SEVERITY: Outcome[] = ['denied', 'unjudged', 'held', 'passed'];

/** A call that one rule holds may yet be denied by another that could not be judged, but it is stopped either way. */
export function worstOf(outcomes: Outcome[]): Outcome {
  const worst = BY_SEVERITY.find((outcome) => outcomes.includes(outcome)) ?? 'passed';
  return worst === 'unjudged' && outcomes.includes('held') ? 'held' : worst;
}

/** Asks in the order of the gate, and adds the call to the totals if it would have counted there. */
export function judgeCall(deployment: Deployment, totals: RunningTotals, call: PastCall): Ruling[] {
  const { recorded } = call;
  const known = new KnownFacts(call);
  if (recorded?.isBackground) {
    if (!recorded.leftNoEffect) totals.measure(call, known).count();
    return [];
  }
  // Roles and rules meet what the called agent then does and says, and not the call.
  if (call.kind === 'tool' && deployment.catalog.find(call.run.flow ?? '', 'agent', call.name)) {
    const denial = deniedByAllowList(deployment.policy, call.agent, call);
    return [{ source: 'allow-list', id: call.agent, outcome: denial ? 'denied' : 'passed', reason: denial?.message }];
  }
  const rulings = call.kind === 'agent' ? [] : admit(deployment, call);
  if (rulings.some(({ outcome }) => outcome === 'denied')) return rulings;

  const { broken, count } = totals.measure(call, known);
  if (broken) return [...rulings, { source: 'total', id: broken.name, outcome: 'denied', reason: broken.problem }];

  rulings.push(...(call.traced ?? []));
  const { policy } = deployment;
  for (const rule of policy.rules.filter(({ on }) => on.includes(call.name))) {
    const needs = known.lacks(rule.when);
    if (needs.length > 0) {
      rulings.push({ source: 'rule', id: rule.id, outcome: 'unjudged', needs });
      continue;
    }
    const { denial, concerns } = judge({ ...policy, rules: [rule] }, call.name, known.facts);
    const outcome = denial ? 'denied' : concerns.length > 0 ? 'held' : 'passed';
    rulings.push({ source: 'rule', id: rule.id, outcome, reason: denial?.message ?? concerns[0]?.reason.message });
  }
  // The gate denies a write whose total it cannot evaluate, even if no rule reads that total.
  for (const { name, sum, per } of policy.totals.filter(({ on }) => on.includes(call.name))) {
    const needs = [...known.lacks(sum), ...known.lacks(per)];
    if (needs.length > 0) rulings.push({ source: 'total', id: name, outcome: 'unjudged', needs });
  }
  const isDenied = [recorded?.apartFromPolicy, ...rulings.map(({ outcome }) => outcome)].includes('denied');
  if (!isDenied && !recorded?.leftNoEffect) count();
  return rulings;
}

/** The checks that come before the rules, up to the first that denies. */
function admit({ policy, catalog }: Deployment, { run, agent, name, kind, malformed }: PastCall): Ruling[] {
  const definition = catalog.find(run.flow ?? '', kind === 'action' ? 'action' : 'tool', name);
  const use = definition ?? { name, spec: { class: 'read' as const } };
  const id = run.actor?.id ?? '';
  const roles = run.actor && 'roles' in run.actor ? run.actor.roles : undefined;
  const rulings: Ruling[] = [];
  const passes = (source: Ruling['source'], denial: Failure | undefined): boolean => {
    const ruling = { source, id: source === 'allow-list' ? agent : undefined };
    if (denial && source === 'roles' && !roles) {
      rulings.push({ ...ruling, outcome: 'unjudged', needs: ['actor.roles'] });
      return true;
    }
    rulings.push({ ...ruling, outcome: denial ? 'denied' : 'passed', reason: denial?.message });
    return !denial;
  };
  const isAllowed =
    passes('allow-list', deniedByAllowList(policy, agent, use)) &&
    (!policy.roles || passes('roles', deniedByRoles(policy, { id, roles: roles ?? [] }, use))) &&
    (!run.readOnly || passes('read-only', deniedByReadOnly(use)));
  if (isAllowed && malformed) rulings.push({ source: 'schema', outcome: 'denied', reason: malformed });
  return rulings;
}
