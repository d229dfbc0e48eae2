// A drill keeps its books in Postgres, from inside the run's own calls. While Postgres is away, that must not fail a call
// which would have gone well without the drill.
import type { Runtime } from '../../runtime/runtime.ts';
import { isUnavailable } from '../../runtime/store/database/database.ts';
import { despiteOutage } from '../../runtime/writes/send.ts';
import type { Host } from './injection.ts';

async function unlessAway<T>(work: Promise<T> | undefined, otherwise: T): Promise<T> {
  try {
    return (await work) ?? otherwise;
  } catch (error) {
    if (isUnavailable(error)) return otherwise;
    throw error;
  }
}

/** No fault fires and no point is listed meanwhile. A run that is held for the outage goes on into it. */
export function quietInOutages(host: Host): Host {
  const { points } = host;
  return {
    ...host,
    recordMatches: (choose) => unlessAway(host.recordMatches(choose), []),
    hasOpenCue: (rule) => unlessAway(host.hasOpenCue?.(rule), false),
    points: points && {
      ...points,
      async note(visit) {
        const addFits = await unlessAway(points.note(visit), undefined);
        return (fits) => unlessAway(addFits?.(fits), undefined);
      },
    },
  };
}

/** Stores it now, or else in the background once Postgres is back. */
export async function noteInTime(runtime: Runtime, store: () => Promise<void>): Promise<void> {
  await store().catch((error: unknown) => {
    if (!isUnavailable(error)) throw error;
    despiteOutage({ runtime }, store).catch(() => {});
  });
}
