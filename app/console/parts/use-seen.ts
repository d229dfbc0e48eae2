import { useLayoutEffect, useState } from 'preact/hooks';

/** Longer than a double tap, and shorter than it takes to read a title. */
const SEEN_MS = 500;

/** Whether the component has shown `what` for long enough that a key or a tap can be an answer to it. */
export function useSeen(what?: unknown): boolean {
  const [seen, setSeen] = useState<{ what: unknown }>();
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSeen({ what }), SEEN_MS);
    return () => {
      clearTimeout(timer);
      setSeen(undefined);
    };
  }, [what]);
  return seen !== undefined && seen.what === what;
}
