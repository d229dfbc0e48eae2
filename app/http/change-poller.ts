import { setMaxListeners } from 'node:events';
import type { Permitted } from '../../policies/access.ts';
import { type Repeating, repeat } from '../../runtime/background/repeat.ts';
import { Semaphore } from '../../runtime/invoke/semaphore.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { IS_NEGLECTED } from '../../runtime/store/runs/standstill.ts';
import { type RecentEvent, recentReviewEvents } from '../../runtime/store/webhooks/events.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';

export interface Subscription {
  runId?: string;
  /** Also notify as the reply that is being written grows. */
  withDraft?: boolean;
}

interface RunState {
  runId: string;
  state: string;
  draft: string | null;
}

/**
 * With `runId`, `notify` is called when that run changes. Without, it gets the review queue's events. The first batch
 * includes recent ones, so that a client that reconnects misses none.
 */
interface Watcher extends Subscription {
  caller: Permitted;
  notify(events: RecentEvent[]): void;
}

const EVERY_MS = 200;
/** Longer than a transaction may stay open. */
const LOOK_BACK_MS = 15 * SECOND_MS;

/** Polls Postgres on behalf of all the streams of a process, and only while there is one. */
export class ChangePoller {
  readonly stopping: AbortSignal;
  /** Streams take turns to read, which leaves most of the pool to requests. No turn waits for a reader. */
  readonly updates = new Semaphore(limits.streamUpdates);
  readonly #runtime: Runtime;
  readonly #watchers = new Set<Watcher>();
  readonly #caughtUp = new WeakSet<Watcher>();
  #polling: Repeating | undefined;
  #seenEvents = new Set<string>();
  #seenRuns = new Map<string, RunState>();

  constructor(runtime: Runtime, stopping: AbortSignal = new AbortController().signal) {
    this.#runtime = runtime;
    this.stopping = stopping;
    setMaxListeners(2 * limits.streams, stopping);
  }

  /** Returns the function that ends the watch. */
  watch(watcher: Watcher): () => void {
    if (this.#watchers.size >= limits.streams) {
      throw new BelayError('unavailable', `This server has its limit of ${limits.streams} open streams.`);
    }
    const { name, tenant, can } = watcher.caller;
    const most = can.includes('impersonate') ? limits.streamsPerBackend : limits.streamsPerCaller;
    if ([...this.#watchers].filter(({ caller }) => caller.name === name && caller.tenant === tenant).length >= most) {
      throw new BelayError('unavailable', `You have your limit of ${most} open streams on this server.`, {
        fix: 'Close some, and try again.',
      });
    }
    this.#watchers.add(watcher);
    this.#polling ??= repeat({ name: 'event stream', everyMs: EVERY_MS, log: this.#runtime.log }, () => this.#poll());
    return () => {
      this.#watchers.delete(watcher);
      if (this.#watchers.size > 0) return;
      void this.#polling?.stop();
      this.#polling = undefined;
    };
  }

  async #poll(): Promise<void> {
    const watchers = [...this.#watchers];
    const runIds = [...new Set(watchers.flatMap(({ runId }) => runId ?? []))];
    const ofQueue = watchers.filter(({ runId }) => runId === undefined);
    await Promise.all([ofQueue.length > 0 && this.#pollQueue(ofQueue), runIds.length > 0 && this.#pollRuns(runIds)]);
  }

  async #pollQueue(watchers: Watcher[]): Promise<void> {
    const recent = await recentReviewEvents(this.#runtime.db, LOOK_BACK_MS);
    const unseen = recent.filter(({ seq }) => !this.#seenEvents.has(seq));
    this.#seenEvents = new Set(recent.map(({ seq }) => seq));
    for (const watcher of watchers) {
      const events = this.#caughtUp.has(watcher) ? unseen : recent;
      this.#caughtUp.add(watcher);
      if (events.length > 0) watcher.notify(events);
    }
  }

  async #pollRuns(runIds: string[]): Promise<void> {
    const drafted = [...this.#watchers].flatMap(({ runId, withDraft }) => (withDraft ? [runId] : []));
    const states = await this.#runtime.db.rows<RunState>(
      `SELECT run_id, concat(state, waiting_for, ${IS_NEGLECTED}, (SELECT count(*) FROM belay.journal WHERE run_id = s.run_id)) AS state,
         CASE WHEN run_id = ANY($2) THEN concat_ws(' ', epoch, requesting, (
           SELECT max(piece) FROM belay.drafts WHERE run_id = s.run_id AND epoch = s.epoch AND request = s.requesting
         )) END AS draft
       FROM belay.strands s WHERE run_id = ANY($1) AND name = 'main'`,
      [runIds, drafted],
    );
    const before = this.#seenRuns;
    this.#seenRuns = new Map(states.map((state) => [state.runId, state]));
    for (const watcher of this.#watchers) {
      const [was, is] = [before, this.#seenRuns].map((seen) => seen.get(watcher.runId ?? ''));
      if (is && (is.state !== was?.state || (watcher.withDraft && is.draft !== was.draft))) watcher.notify([]);
    }
  }
}
