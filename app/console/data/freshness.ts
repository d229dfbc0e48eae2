// How often the console reads again, and whether what it shows has fallen behind.
import { MINUTE_MS, SECOND_MS } from '../../../src/time/duration.ts';
import { Store } from './store.ts';

const BUSY_PAUSE_MS = 2 * SECOND_MS;
const QUIET_PAUSE_MS = 10 * SECOND_MS;
/** A pause is at least this many times as long as the read before it, so that a slow server is asked less. */
const PAUSE_PER_READ = 10;
/** A read or a new connection that takes longer than this leaves the page stale. */
const PATIENCE_MS = 5 * SECOND_MS;

/** `unchanged`: how many reads in a row have brought nothing new. */
export function pauseAfter(read: { tookMs: number; unchanged: number }): number {
  const usualMs = Math.min(BUSY_PAUSE_MS * 2 ** read.unchanged, QUIET_PAUSE_MS);
  return Math.min(Math.max(usualMs, PAUSE_PER_READ * read.tookMs), MINUTE_MS);
}

/** When the oldest part of the page was last known to be right. Undefined while every part is current. */
export const staleSinceMs = new Store<number | undefined>(undefined);

const stale = new Map<Freshness, number>();

/** Each read and each stream has one, and the page is stale while any of them is. */
export class Freshness {
  #currentAtMs: number | undefined;
  #patience: ReturnType<typeof setTimeout> | undefined;

  confirm(): void {
    this.forget();
    this.#currentAtMs = Date.now();
  }

  /** It turns stale unless it is confirmed soon. */
  doubt(): void {
    this.#patience ??= setTimeout(() => this.fail(), PATIENCE_MS);
  }

  fail(): void {
    if (this.#currentAtMs !== undefined) stale.set(this, this.#currentAtMs);
    publish();
  }

  /** Nothing of it is shown, so nothing can be stale. */
  forget(): void {
    clearTimeout(this.#patience);
    this.#patience = undefined;
    this.#currentAtMs = undefined;
    if (stale.delete(this)) publish();
  }
}

function publish(): void {
  staleSinceMs.set(stale.size > 0 ? Math.min(...stale.values()) : undefined);
}
