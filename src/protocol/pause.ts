import type { WaitingFor } from '../api/resources.ts';

/**
 * Every wait of a run: for a review, a message, a hold, another write, a throttle or a retry. It holds no worker, and
 * ends when the run is woken or at `until`. The run then reads Postgres to see what has changed.
 */
export interface Pause {
  do: 'pause';
  /** Without it nobody is waited for, and the run still counts as running. Only a branch waits for `budget` or a `lane`. */
  waitingFor?: WaitingFor | 'budget' | 'lane';
  until?: Date;
  /** The model whose circuit breaker is open, if that is why. */
  breaker?: string;
}

export const FOR_LANE: Pause = { do: 'pause', waitingFor: 'lane' };

/** One pause for several: it ends with the first of them. */
export function earliest(pauses: Pause[]): Pause {
  const times = pauses.flatMap(({ until }) => (until ? [until.getTime()] : []));
  const waits = pauses.map(({ waitingFor }) => waitingFor);
  return {
    do: 'pause',
    waitingFor: waits.includes('review') ? 'review' : waits.includes(undefined) ? undefined : waits[0],
    until: times.length > 0 ? new Date(Math.min(...times)) : undefined,
  };
}
