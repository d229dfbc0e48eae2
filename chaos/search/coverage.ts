// What a search has tried, pruned and left.

export const STAGES = ['singles', 'recovery', 'pairs'] as const;
export type Stage = (typeof STAGES)[number];

/** `possible` is the sum of the other four. */
export interface StageCoverage {
  possible: number;
  tried: number;
  /** One that was tried answers for them. */
  pruned: number;
  /** Runs take a path without their point. The report's `unjudged` lists those for which one was made. */
  not_reached: number;
  /** The search ended before them. */
  left: number;
}

export interface Coverage {
  /** Every stage was begun, and in none is a try left or not reached. */
  complete: boolean;
  /** Those that were begun. */
  stages: Partial<Record<Stage, StageCoverage>>;
  /** By kind of call, the points of the baselines, and those at which every fault was tried or pruned. */
  points: Record<string, { passed: number; covered: number }>;
  /** The calls that no baseline makes, and a run made after a fault. */
  recovery_only: string[];
  /** The calls that the flow defines and no run made. Absent if the flow's code was not at hand. */
  never_called?: string[];
  /** Runs that repeated a fault, to list the points after it. They are not among the drill's `runs`. */
  surveys: number;
  /** How many of the runs were taken from a checkpoint, and when that was begun. */
  resumed?: { runs: number; begun_at: string };
}
