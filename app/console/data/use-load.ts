import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { asProblem, connection, get, type Problem } from './api.ts';
import { Freshness, pauseAfter } from './freshness.ts';

/** However busy the queue is, one view reads no more often than this. */
const SHORTEST_PAUSE_MS = 300;
/** What the server no longer shows to this person must leave the screen. */
const WITHHELD = ['forbidden', 'not_found'];

type Read<T> = (path: string, previous: T | undefined) => Promise<T>;

export interface Loaded<T> {
  /** It stays when a later read fails, and the page then says that it is stale. */
  data?: T;
  problem?: Problem;
  reload: () => void;
  /** Shows a value that is newer than any read under way. */
  set: (data: T) => void;
}

class Loader<T> implements Loaded<T> {
  data?: T;
  problem?: Problem;
  readonly #read: (previous: T | undefined) => Promise<T>;
  readonly #freshness = new Freshness();
  #onChange: (() => void) | undefined;
  #nextRead: ReturnType<typeof setTimeout> | undefined;
  #isReading = false;
  #isWanted = false;
  #unchanged = 0;

  constructor(read: (previous: T | undefined) => Promise<T>) {
    this.#read = read;
  }

  /** Keeps `data` current until the returned function is called. */
  start(onChange: () => void): () => void {
    this.#onChange = onChange;
    this.reload();
    document.addEventListener('visibilitychange', this.#reloadIfSeen);
    const unsubscribe = connection.subscribe((state) => {
      if (state === 'online' && ['unavailable', 'unauthenticated'].includes(this.problem?.code ?? '')) this.reload();
    });
    return () => {
      this.#onChange = undefined;
      document.removeEventListener('visibilitychange', this.#reloadIfSeen);
      unsubscribe();
      clearTimeout(this.#nextRead);
      this.#freshness.forget();
    };
  }

  reload = (): void => {
    this.#isWanted = true;
    if (!this.#isReading) void this.#readWhileWanted();
  };

  set = (data: T): void => {
    this.data = data;
    this.problem = undefined;
    this.#onChange?.();
  };

  readonly #reloadIfSeen = (): void => {
    if (!document.hidden) this.reload();
  };

  async #readWhileWanted(): Promise<void> {
    this.#isReading = true;
    while (this.#isWanted && this.#onChange) {
      this.#isWanted = false;
      clearTimeout(this.#nextRead);
      const startedMs = performance.now();
      await this.#readOnce();
      const tookMs = performance.now() - startedMs;
      this.#nextRead = setTimeout(this.#reloadIfSeen, pauseAfter({ tookMs, unchanged: this.#unchanged }));
      await new Promise((resolve) => setTimeout(resolve, SHORTEST_PAUSE_MS));
    }
    this.#isReading = false;
  }

  async #readOnce(): Promise<void> {
    const previous = this.data;
    this.#freshness.doubt();
    try {
      const data = await this.#read(previous);
      if (this.#onChange) this.#freshness.confirm();
      const isSame = !this.problem && JSON.stringify(data) === JSON.stringify(previous);
      this.#unchanged = isSame ? this.#unchanged + 1 : 0;
      if (this.data !== previous) this.#isWanted = true;
      else if (!isSame) this.set(data);
    } catch (error) {
      this.problem = asProblem(error);
      this.#unchanged += 1;
      if (WITHHELD.includes(this.problem.code)) this.data = undefined;
      if (this.data === undefined) this.#freshness.forget();
      else this.#freshness.fail();
      this.#onChange?.();
    }
  }
}

/**
 * Reads a path of the API, and reads it again every few seconds while the tab is seen. What it returns is always of this
 * path, never of the one before.
 */
export function useLoad<T>(path: string, read: Read<T> = get): Loaded<T> {
  const [, setChanges] = useState(0);
  const loader = useMemo(() => new Loader<T>((previous) => read(path, previous)), [path]);
  useLayoutEffect(() => loader.start(() => setChanges((count) => count + 1)), [loader]);
  return loader;
}
