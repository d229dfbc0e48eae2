import { useLayoutEffect } from 'preact/hooks';
import { EVENT_TYPES, type QueueEvent, type QueueSummary } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { connection } from './api.ts';
import type { Freshness } from './freshness.ts';
import { readIdentity } from './identity.ts';
import { Store } from './store.ts';

const RETRY_MS = 2 * SECOND_MS;
/** The server ends each stream on time, so one that lasts longer has died without a word. */
const LONGEST_MS = limits.streamMs + 10 * SECOND_MS;

interface Listeners<Event> {
  types: readonly string[];
  onEvent: (event: Event) => void;
  /** After each connection and each break. */
  onGap?: () => void;
  /** For a stream that is the only source of what it shows. */
  freshness?: Freshness;
}

/** Follows a stream until the returned function is called. */
export function follow<Event>(path: string, { types, onEvent, onGap, freshness }: Listeners<Event>): () => void {
  let source: EventSource | undefined;
  let retry: ReturnType<typeof setTimeout> | undefined;

  function disconnect(): void {
    source?.close();
    clearTimeout(retry);
  }

  function connectIn(delayMs: number): void {
    clearTimeout(retry);
    retry = setTimeout(connect, delayMs);
  }

  function connect(): void {
    disconnect();
    // A browser opens six connections to a host at most, so a few idle tabs would block every request.
    if (document.hidden) return;
    freshness?.doubt();
    connectIn(LONGEST_MS);
    const opened = new EventSource(`/v1${path}`);
    source = opened;
    let isFlowing = false;
    for (const type of types) {
      opened.addEventListener(type, ({ data }) => {
        isFlowing = true;
        freshness?.confirm();
        onEvent(JSON.parse(data));
      });
    }
    opened.addEventListener('open', () => {
      connectIn(LONGEST_MS);
      onGap?.();
    });
    opened.addEventListener('error', () => {
      // It was current up to the break.
      if (isFlowing) freshness?.confirm();
      isFlowing = false;
      freshness?.doubt();
      onGap?.();
      // The browser connects again by itself, unless the server answered with an error.
      if (opened.readyState === EventSource.CLOSED) connectIn(RETRY_MS);
    });
  }

  freshness?.confirm();
  connect();
  document.addEventListener('visibilitychange', connect);
  return () => {
    document.removeEventListener('visibilitychange', connect);
    disconnect();
    freshness?.forget();
  };
}

/** Undefined: events may have been missed, so anything may have changed. */
const queueChange = new Store<QueueEvent | undefined>(undefined);

/** The top bar reloads it. */
export const queueSummary = new Store<QueueSummary | undefined>(undefined);

/** It only makes reads come sooner, so its loss leaves nothing stale. */
export function followQueue(): () => void {
  return follow<QueueEvent>('/reviews/events', {
    types: EVENT_TYPES,
    onEvent: (event) => queueChange.set(event),
    onGap() {
      // A stream does not say why it broke. This finds out, and sets the clock again.
      void readIdentity().then(() => connection.value === 'online' && queueChange.set(undefined));
    },
  });
}

/** With `runId`, changes to the reviews of other runs are ignored. */
export function useQueueChanges(onChange: () => void, runId?: string): void {
  useLayoutEffect(
    () =>
      queueChange.subscribe((event) => {
        if (!event || !runId || event.runId === runId) onChange();
      }),
    [onChange, runId],
  );
}
