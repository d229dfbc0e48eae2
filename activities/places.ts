// Shares out a worker's room for strands. Temporal hands over tasks without regard to who holds the worker's slots, so the
// worker takes more than it has places for, and lets them in by party.
import { keyOf, leavesRoom, type Party, Shares, URGENCY } from '../policies/fairness.ts';
import { SECOND_MS } from '../src/time/duration.ts';

/** How many strands may wait for a place, holding a slot of Temporal's. One party gets half of these at most. */
export const WAITING_ROOM = 400;
/** Then another worker may have more room. */
const PATIENCE_MS = 30 * SECOND_MS;
/** Those of a party that find the waiting room full come back one by one, this far apart. */
const RETURN = { apartMs: 50, soonestMs: SECOND_MS, latestMs: 60 * SECOND_MS };
const NO_PARTY: Party = { tenant: '', flow: '', urgency: URGENCY.batch };

export type Entrance = { release: () => void } | { comeBackMs: number };

interface Holder {
  runId: string;
  /** Unknown until the worker is crowded, so that a worker with room makes no statement for it. */
  party?: Party;
}

interface Waiter {
  party: Party;
  enter(): void;
}

export class Places {
  readonly #size: number;
  readonly #partiesOf: (runIds: string[]) => Promise<Map<string, Party>>;
  readonly #holders = new Set<Holder>();
  readonly #shares = new Shares();
  /** By party, each in the order of arrival. */
  readonly #lines = new Map<string, Waiter[]>();
  readonly #lastReturns = new Map<string, number>();

  constructor(size: number, partiesOf: (runIds: string[]) => Promise<Map<string, Party>>) {
    this.#size = size;
    this.#partiesOf = partiesOf;
  }

  /** Undefined if the worker is so full that it matters whose run this is. */
  takeAtOnce(runId: string): Entrance | undefined {
    return this.#lines.size === 0 && leavesRoom(this.#holders.size, this.#free) ? this.#hold({ runId }) : undefined;
  }

  /** Waits for the party's turn, unless one of the signals aborts. */
  async take(runId: string, signals: AbortSignal[]): Promise<Entrance> {
    const party = await this.#learnParties(runId);
    if (party.urgency === URGENCY.cancelled) return { release() {} };
    if (signals.some(({ aborted }) => aborted)) return { comeBackMs: 0 };
    const key = keyOf(party);
    const line = this.#lines.get(key) ?? [];
    return new Promise((resolve) => {
      const settle = (entrance: Entrance): void => {
        clearTimeout(timer);
        for (const signal of signals) signal.removeEventListener('abort', leave);
        line.splice(line.indexOf(waiter), 1);
        if (line.length === 0) this.#lines.delete(key);
        resolve(entrance);
      };
      const leave = (): void => settle({ comeBackMs: 0 });
      const timer = setTimeout(leave, PATIENCE_MS);
      for (const signal of signals) signal.addEventListener('abort', leave);
      const waiter: Waiter = { party, enter: () => settle(this.#hold({ runId, party })) };
      line.push(waiter);
      this.#lines.set(key, line);
      this.#letIn();
      const waiting = [...this.#lines.values()].reduce((sum, { length }) => sum + length, 0);
      if (line.includes(waiter) && line.length > WAITING_ROOM - waiting) settle({ comeBackMs: this.#returnOf(key) });
    });
  }

  get #free(): number {
    return this.#size - this.#holders.size;
  }

  #hold(holder: Holder): Entrance {
    this.#holders.add(holder);
    if (holder.party) this.#shares.add(holder.party, 1);
    return {
      release: () => {
        this.#holders.delete(holder);
        if (holder.party) this.#shares.add(holder.party, -1);
        this.#letIn();
      },
    };
  }

  #letIn(): void {
    for (;;) {
      const heads = [...this.#lines.values()].flatMap((line) => line.slice(0, 1));
      const next = this.#shares.next(heads, this.#free);
      if (!next) return;
      // Its party goes to the back, so that equals take turns.
      const key = keyOf(next.party);
      const line = this.#lines.get(key) ?? [];
      this.#lines.delete(key);
      this.#lines.set(key, line);
      next.enter();
    }
  }

  /** The party of this run, learnt together with those of the holders that came while there was room. */
  async #learnParties(runId: string): Promise<Party> {
    const unknown = [...this.#holders].filter(({ party }) => !party);
    const parties = await this.#partiesOf([runId, ...unknown.map((holder) => holder.runId)]);
    for (const holder of unknown) {
      if (holder.party || !this.#holders.has(holder)) continue;
      holder.party = parties.get(holder.runId) ?? NO_PARTY;
      this.#shares.add(holder.party, 1);
    }
    return parties.get(runId) ?? NO_PARTY;
  }

  #returnOf(key: string): number {
    const now = performance.now();
    for (const [other, at] of this.#lastReturns) if (at < now) this.#lastReturns.delete(other);
    const nextMs = (this.#lastReturns.get(key) ?? now) - now + RETURN.apartMs;
    const inMs = Math.min(Math.max(nextMs, RETURN.soonestMs), RETURN.latestMs);
    this.#lastReturns.set(key, now + inMs);
    return Math.round(inMs);
  }
}
