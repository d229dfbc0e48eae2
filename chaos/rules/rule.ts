import type { Expression } from '../../policies/language/expression.ts';
import type { Fault, Target } from '../../src/define/fault.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { Json } from '../../src/values/json.ts';

/** A rule as a rule file has it. */
export interface RuleSource {
  id?: string;
  /** A group has one draw a run, at its lowest probability: all of its rules fire, or none does. */
  group_id?: string;
  target?: Target;
  /** The one point of a run that it acts on, as a search names it. Without its place, every point of that call. */
  at?: string;
  /** Its fault makes the random choices that it made in the run of this number, such as which field to change. */
  draws_of_run?: number;
  condition?: string | boolean;
  inject: { type: string; [parameter: string]: Json };
  probability?: number;
  /** Default `always`. `nth` is the first matching call that it can fire on, and `burst` how often it then does. */
  schedule?: 'always' | 'once' | { nth?: number; burst?: number };
  severity?: 'high' | 'medium' | 'low';
  description?: string;
}

export interface FaultRule {
  id: string;
  /** With its id and its target filled in. */
  source: RuleSource & { id: string; target: Target };
  target: Target;
  fault: Fault;
  params: unknown;
  condition?: Expression;
  group?: string;
  /** In a group, that of the group. */
  probability: number;
  /** It can fire from this matching call on, counted from 1, and that often in a run. */
  from: number;
  times: number;
  isSevere: boolean;
}

/** The key of `inject` that chooses among the faults of a type. */
export function selectorOf(type: string): string {
  return { semantic_mutation: 'mutation', context_poisoning: 'poison_type' }[type] ?? 'fault';
}

/** One file may serve a drill, the proxy and the interceptor, so each takes the rules that it has a place for. */
export function usableRules(
  rules: readonly FaultRule[],
  isUsable: (rule: FaultRule) => boolean,
  hint: string,
): { usable: FaultRule[]; unused: string[] } {
  const usable = rules.filter(isUsable);
  if (usable.length === 0)
    throw new BelayError('invalid_usage', `None of the rules can fire here. ${hint}`, { fix: 'Add such a rule.' });
  return { usable, unused: rules.filter((rule) => !usable.includes(rule)).map(({ id }) => id) };
}

/** A drill's rules: those that its user wrote, and those of the packs. */
export interface Compiled {
  own: FaultRule[];
  packed: FaultRule[];
}
