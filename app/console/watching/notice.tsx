import { Eye } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Identity } from '../../../src/api/resources.ts';
import { notEnforced } from '../../../src/api/watching.ts';
import { get } from '../data/api.ts';
import { identity, useMe } from '../data/identity.ts';
import { useLoad } from '../data/use-load.ts';

/** Stands above every page, and cannot be dismissed. A deploy may switch it on while a page is open. */
export function WatchNotice(): VNode | null {
  const me = useMe();
  const { data: latest } = useLoad<Pick<Identity, 'watching'>>('/me', async (path) => ({
    watching: (await get<Identity>(path)).watching,
  }));
  useLayoutEffect(() => {
    if (latest && JSON.stringify(latest.watching) !== JSON.stringify(me.watching)) identity.set({ ...me, ...latest });
  }, [latest]);
  if (!me.watching) return null;
  return (
    <aside class="watch-notice" aria-label="Watch mode">
      <Eye />
      <p>
        <strong>Watch mode is on.</strong> {notEnforced(me.watching)} <a href="/watching">See what would be stopped</a>
      </p>
    </aside>
  );
}
