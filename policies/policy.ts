// A policy as the runtime uses it. language/compile.ts makes one from a file.

import type { DecisionName, Permission } from '../src/api/resources.ts';
import type { ToolClass } from '../src/define/tool.ts';
import type { Expression } from './language/expression.ts';

export interface Rule {
  id: string;
  on: readonly string[];
  when: Expression;
  deny?: string;
  /** True: it only records. False: it is enforced on watched agents too. Left out: as the agent is. */
  watch?: boolean;
  review?: ReviewHandling & {
    by: string;
    /** Names the one person to ask. `by` stands in if it gives nobody. */
    person?: Expression;
    withinMs: number;
    otherwise: 'approve' | 'reject';
    reason?: string;
  };
}

/** A running sum over writes, which rules read as `totals.<name>`. */
export interface Total {
  name: string;
  on: readonly string[];
  sum: Expression;
  per: Expression;
  windowMs?: number;
}

/** Holds what is stated with less confidence than `threshold`, and has a share of the rest audited. */
export interface ConfidenceGate {
  /** Of the review rule that does the holding. */
  ruleId: string;
  on: string;
  agent?: string;
  threshold: number;
  by: string;
  auditRate: number;
}

/** What runs for an actor with this role may use. */
export interface Grant {
  allow: readonly string[];
  classes: readonly ToolClass[];
}

/** Who sees what of one tool's results, or of one action's receipts and snapshots. What is left out is not filtered. */
export interface DataView {
  fields?: ReadonlyMap<string, readonly string[]>;
  rows?: ReadonlyMap<string, Expression>;
  /** The field that holds the list of rows. Default: the result is that list, or is one row. */
  rowsAt?: string;
  snapshotFields?: ReadonlyMap<string, readonly string[]>;
  keepSecrets: boolean;
}

export interface Policy {
  /** Changes with the content, but not with comments or layout. */
  version: string;
  allowed: ReadonlyMap<string, readonly string[]>;
  /** Rules and guards only record what they would have done to their calls. */
  watchedAgents: readonly string[];
  /** Undefined if the policy has no `roles`, so that roles restrict no tool. */
  roles?: ReadonlyMap<string, Grant>;
  data: ReadonlyMap<string, DataView>;
  rules: readonly Rule[];
  totals: readonly Total[];
  confidence: readonly ConfidenceGate[];
  /** Who gets the reviews that no rule asked for. */
  escalations: ReviewHandling & { by: string; withinMs: number; retryMs?: readonly number[] };
  /** By role, what its holders may do over the API. */
  access: ReadonlyMap<string, readonly Permission[]>;
}

/** What a policy can ask of a review besides its role and deadline. Times count from its opening. */
export interface ReviewHandling {
  remindMs?: readonly number[];
  escalate?: { to: string; afterMs: number };
  approvals?: number;
  /** Neither the run's starter nor its actor may approve. */
  notStarter?: boolean;
  decisions?: readonly DecisionName[];
}
