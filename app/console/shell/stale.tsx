import { CloudOff } from 'lucide-preact';
import type { VNode } from 'preact';
import { connection } from '../data/api.ts';
import { staleSinceMs } from '../data/freshness.ts';
import { useStore } from '../data/store.ts';
import { moment } from '../text/time.ts';

/** Speaks for every page, so that none can fall behind in silence. */
export function StaleNotice(): VNode | null {
  const isOffline = useStore(connection) === 'offline';
  const sinceMs = useStore(staleSinceMs);
  if (!isOffline && sinceMs === undefined) return null;
  return (
    <aside class="offline" aria-label="Connection">
      <p role="alert">
        <CloudOff /> {sinceMs !== undefined && `Stale since ${moment(sinceMs, Date.now())}. `}
        {isOffline && 'Belay cannot be reached. '}Trying again…
      </p>
    </aside>
  );
}
