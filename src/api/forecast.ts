// What would follow if a run were cancelled, undone or retried. Later releases may add fields and enum values.
import type { Failure } from '../errors/errors.ts';
import type { ActionRecord } from './resources.ts';

export const DEEDS = ['cancel', 'cancel_with_undo', 'undo', 'retry'] as const;
export type Deed = (typeof DEEDS)[number];

export interface ForecastQuery {
  /** Default `cancel`. */
  of?: Deed;
  /** For `undo`: only this write of the run. */
  action?: string;
}

/**
 * `undone_if_confirmed`: its undo goes to a person first. `reviewed_again`: it goes back to a reviewer. `asked_again`: it is
 * proposed anew. The last two are for a write in doubt.
 */
export const FATES = [
  ...(['withdrawn', 'undone', 'undone_if_confirmed', 'stands', 'reviewed_again', 'asked_again'] as const),
  ...(['stands_if_landed', 'undone_if_landed'] as const),
];
export type Fate = (typeof FATES)[number];

/** `fails`: its plan stops. `ends_retries`: it has failed, and could not be retried afterwards. */
export const PROSPECTS = ['is_cancelled', 'fails', 'goes_on', 'ends_retries', 'stays_closed'] as const;
export type Prospect = (typeof PROSPECTS)[number];

/** True of the run as it stands. It may have moved on by the time of the request. */
export interface Forecast {
  /** What becomes of the run. */
  prospect: Prospect;
  /** Oldest first. `error` says why one that is to be undone stands. */
  writes: { action: ActionRecord; fate: Fate; error?: Failure }[];
  /** How many open reviews close undecided. */
  closesReviews: number;
  /** Set if the request would be refused, or would change nothing. */
  error?: Failure;
}
