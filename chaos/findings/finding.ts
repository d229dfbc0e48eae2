// What a report says of each cause of wrong and stuck runs. Later releases may add fields and codes.
import type { RuleSource } from '../rules/rule.ts';

export interface Finding {
  /** Made from the remedy, so one cause has one id in every drill. */
  id: string;
  verdict: 'silently_wrong' | 'stuck';
  /** What happened in the reproduction, in one sentence. */
  what: string;
  /** The change that would have stopped it. Left out if none is known. */
  remedy?: Remedy;
  /** Other changes that would have. */
  alternatives: Remedy[];
  /** The numbers of the runs that have this cause. */
  runs: number[];
  reproduction: Reproduction;
}

export interface Remedy {
  code:
    | 'pass_key'
    | 'look_up'
    | 'action'
    | 'business_key'
    | 'resource'
    | 'snapshot'
    | 'schema'
    | 'guard'
    | 'pinned'
    | 'verifier'
    | 'policy_rule'
    | 'time_out'
    | 'instructions'
    | 'limit';
  /** Of the tool, action, agent, step or flow to change. */
  name: string;
  /** The option to set there, such as `outputSchema` or `limits.turns`. */
  option: string;
  /** The field that was wrong, as a dotted path. */
  field?: string;
  /** The options of a `grounded` guard that was tried on the run, and objected. */
  grounded?: { ids?: string[]; amounts?: string[]; dates?: string[]; from: string[]; otherwise?: 'review' };
  /** The condition of a policy rule. */
  when?: string;
  /** The change, in words. */
  advice: string;
}

export interface Reproduction {
  /** The name of the drill's input. */
  input: string;
  /** The fewest faults that were found to be enough. */
  rules: RuleSource[];
  /** A run with just these rules went wrong in the same way. */
  confirmed: boolean;
  /** Runs it. */
  command?: string;
  /** Writes it as a case of the suite. */
  case_command?: string;
}

export const NO_REMEDY = 'No remedy is known. Read the trace of one of its runs.';
export const UNCONFIRMED =
  'No run has confirmed that these faults alone are enough. Timing or the model may play a part.';
