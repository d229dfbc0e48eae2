import { CircleAlert, LogIn, SearchX } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import { connection, withQuery } from '../data/api.ts';
import { identity, readIdentity } from '../data/identity.ts';
import { useStore } from '../data/store.ts';
import { followQueue } from '../data/streams.ts';
import { KeysPaused } from '../parts/keys-paused.tsx';
import { Blank, Pending } from '../parts/states.tsx';
import { WatchNotice } from '../watching/notice.tsx';
import { SECTIONS, type Section } from './pages.ts';
import { StaleNotice } from './stale.tsx';
import { TopBar } from './top-bar.tsx';

const RETRY_MS = 3000;

export function Shell(): VNode {
  const { url, path } = useLocation();
  const me = useStore(identity);
  const state = useStore(connection);
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    main.current?.scrollTo(0, 0);
  }, [path]);
  const isSignedOut = state === 'signed-out';
  useEffect(() => (isSignedOut ? undefined : followQueue()), [isSignedOut]);
  useEffect(() => {
    void readIdentity();
    const timer = setInterval(() => {
      if (document.hidden) return;
      if (connection.value === 'offline' || (connection.value === 'online' && !identity.value)) void readIdentity();
    }, RETRY_MS);
    return () => clearInterval(timer);
  }, []);

  if (isSignedOut) {
    return (
      <main class="alone">
        <h1 class="unseen">Belay</h1>
        <Blank icon={LogIn} heading="You have been signed out">
          <p>Sign in again to carry on from here.</p>
          {/* The target keeps the router from taking the link for one of its own. */}
          <a class="button primary" target="_top" href={withQuery('/sign-in', { next: url })}>
            Sign in
          </a>
        </Blank>
      </main>
    );
  }
  const match = matchOf(path);
  return (
    <>
      {me && <TopBar current={match?.section} />}
      {me && <WatchNotice />}
      <StaleNotice />
      <KeysPaused />
      <main ref={main}>{me ? <Page match={match} /> : <Pending of={{ reload() {} }} noun="console" />}</main>
    </>
  );
}

interface Match {
  section: Section;
  page: Section['pages'][string];
  id: string;
}

function matchOf(path: string): Match | undefined {
  for (const section of SECTIONS) {
    for (const [pattern, page] of Object.entries(section.pages)) {
      const found = new RegExp(`^${pattern.replace(':id', '([^/]+)')}$`).exec(path);
      // This decodes a broken escape too, where decodeURIComponent would throw.
      const id = new URLSearchParams(`id=${found?.[1]?.replace(/[+&]/g, encodeURIComponent) ?? ''}`).get('id') ?? '';
      if (found) return { section, page, id };
    }
  }
  return undefined;
}

function Page({ match }: { match: Match | undefined }): VNode {
  const { path } = useLocation();
  const [error, reset] = useErrorBoundary((thrown) => console.error(thrown));
  useEffect(() => {
    if (error) reset();
  }, [path]);
  if (match && !error) return <match.page id={match.id} />;
  return (
    <>
      <h1 class="unseen">Belay</h1>
      <Blank
        icon={error ? CircleAlert : SearchX}
        heading={error ? 'This page could not be shown' : 'There is no such page'}
      >
        <a class="button" target="_top" href="/">
          Go to the queue
        </a>
      </Blank>
    </>
  );
}
