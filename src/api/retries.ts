// A retry of every failed run that matches a filter. Later releases may add fields.
import type { Failure } from '../errors/errors.ts';

/** It takes at least one of `ids`, `flow`, `code`, `subject`, `since` and `until`. */
export interface RetryQuery {
  /** Only these runs, up to 200. Each is in the report. */
  ids?: string[];
  flow?: string;
  /** Of the run's error. */
  code?: string;
  subject?: string;
  /** With a `subject` and no `tenant`, the runs that have no tenant. */
  tenant?: string;
  /** When the run failed, as an ISO date or time. `until` itself is left out. */
  since?: string;
  until?: string;
  /** Only say what would be done. */
  dryRun?: boolean;
  /** How many runs to look at. Default and at most 200. */
  limit?: number;
  /** The `next` of the report before. */
  after?: string;
}

/** Oldest first. */
export interface RetryReport {
  dryRun: boolean;
  /** Going on, or in a dry run, able to. `code` is that of the error that each had failed with. */
  retried: { runId: string; flow: string; code: string }[];
  /** Left as they are. `error` says why. One of `ids` that is no failed run has no `flow` and no `code`. */
  skipped: { runId: string; flow?: string; code?: string; error: Failure }[];
  /** Set if more runs match. */
  next?: string;
}
