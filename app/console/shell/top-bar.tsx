import { Download, Keyboard, LogOut } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { QueueSummary } from '../../../src/api/resources.ts';
import { announceSignOut, useMe } from '../data/identity.ts';

import { queueSummary, useQueueChanges } from '../data/streams.ts';
import { useLoad } from '../data/use-load.ts';
import icon from '../icon.svg';
import { useKeys } from '../parts/keys.ts';
import { Help } from './help.tsx';
import { SECTIONS, type Section } from './pages.ts';

export function TopBar({ current }: { current: Section | undefined }): VNode {
  const me = useMe();
  const { route } = useLocation();
  const [showsHelp, setShowsHelp] = useState(false);
  const summary = useLoad<QueueSummary>('/reviews/summary');
  useQueueChanges(summary.reload);
  const open = summary.data?.open ?? 0;
  useEffect(() => {
    document.title = `${open > 0 ? `(${open}) ` : ''}${current ? `${current.name} · ` : ''}Belay`;
    queueSummary.set(summary.data);
  }, [summary.data, current]);

  const sections = SECTIONS.filter(
    ({ needs, spansTenants, needsWatching }) =>
      (!needs || me.permissions.includes(needs)) && !(spansTenants && me.tenant) && (!needsWatching || me.watching),
  );
  const homeOf = ({ pages }: Section): string => Object.keys(pages)[0] ?? '/';
  useKeys({
    '?': () => setShowsHelp(true),
    ...Object.fromEntries(sections.map((section, index) => [index + 1, () => route(homeOf(section))])),
  });
  const roles = me.roles.includes('*') ? 'every role' : me.roles.join(', ') || 'no role';
  return (
    <header class="top-bar">
      <span class="brand">
        <img src={icon} alt="" /> <span class="wide-only">Belay</span>
      </span>
      <nav aria-label="Sections">
        {sections.map((section) => (
          <a key={section.name} href={homeOf(section)} aria-current={section === current ? 'page' : undefined}>
            <section.icon /> {section.name}
            {homeOf(section) === '/' && open > 0 && <span class="count">{open.toLocaleString('en')}</span>}
          </a>
        ))}
      </nav>
      <a class="button quiet" href="/v1/decisions?format=csv" download="decisions.csv" title="Who decided what, as CSV">
        <Download /> <span class="wide-only">Export decisions</span>
      </a>
      <button type="button" class="button quiet with-keyboard" onClick={() => setShowsHelp(true)}>
        <Keyboard /> Shortcuts
      </button>
      <span class="who wide-only" title={`${me.name}: ${roles}${me.tenant ? `, in ${me.tenant}` : ''}`}>
        <bdi>{me.name}</bdi>{' '}
        <span>
          {me.tenant && (
            <>
              <bdi>{me.tenant}</bdi> ·{' '}
            </>
          )}
          {roles}
        </span>
      </span>
      <form method="post" action="/sign-out" onSubmit={announceSignOut}>
        <button type="submit" class="button quiet" aria-label="Sign out" title="Sign out">
          <LogOut />
        </button>
      </form>
      {showsHelp && <Help sections={sections} onClose={() => setShowsHelp(false)} />}
    </header>
  );
}
