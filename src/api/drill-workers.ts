// What a deployment tells a drill about its workers and its reviews.

/** `unknown`: it runs a release that does not say. */
export const ALLOWANCES = ['nothing', 'faults', 'kills', 'unknown'] as const;
export type Allowance = (typeof ALLOWANCES)[number];

export interface DrillWorker {
  /** Its process id and host, as Temporal shows them. */
  name: string;
  allows: Allowance;
}

/** A worker's share in one run. */
export interface Served extends DrillWorker {
  /** Temporal's activities. One takes a run as far as its next write or wait, or makes one write. */
  steps: number;
  /** Why it could not use the run's rules. */
  problem?: string;
}

/** A review that the policy or an action can open. */
export interface PossibleReview {
  /** The id of the policy's rule that opens it. */
  rule?: string;
  /** What a scripted decision may call it in `on`, besides that id. */
  names: string[];
  /** The role that decides it. A confirmation has none. */
  by?: string;
}

export interface DrillSetting {
  /** Those that are at work now. */
  workers: DrillWorker[];
  reviews: PossibleReview[];
}
