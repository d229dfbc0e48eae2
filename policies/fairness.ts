// Whose turn it is, when there is more work than room. docs/concepts/workers.md gives the whole picture.

/** A cancelled run only has to close, so nothing holds it up but other such runs. */
export const URGENCY = { batch: 0, awaited: 1, cancelled: 2 } as const;
export type Urgency = (typeof URGENCY)[keyof typeof URGENCY];

/** Work that shares one queue, and takes turns with other parties. */
export interface Party {
  tenant: string;
  flow: string;
  urgency: Urgency;
}

/** The turns that a person's party gets for each one of batch work. No party goes strictly first, so none starves. */
export const AWAITED_WEIGHT = 4;

export function weightOf({ urgency }: Party): number {
  return urgency === URGENCY.batch ? 1 : AWAITED_WEIGHT;
}

export function keyOf({ tenant, flow, urgency }: Party): string {
  return JSON.stringify([tenant, flow, urgency]);
}

/** How many runs may be on their way from Postgres to a worker. Whoever comes next waits in Temporal behind that many. */
export const WINDOW = { least: 12, most: 1000, lateMs: 300 };

/** Grows while workers keep up with a backlog, so that a large deployment is not held to the pace of a small one. */
export function nextWindow(window: number, pass: { admitted: number; hasBacklog: boolean; isLate: boolean }): number {
  if (pass.isLate || !pass.hasBacklog) return Math.max(WINDOW.least, Math.floor(window * 0.75));
  return pass.admitted > 0 ? Math.min(WINDOW.most, window + 1) : window;
}

/** A party may hold this many places for each one that is free. So one party stops at eight ninths, and two at 8/17 each. */
const HELD_PER_FREE = 8;
/** What a tenant holds in its other parties counts too, but not in full, so that one of its flows cannot shut out the next. */
const SIBLING_SHARE = 1 / 4;

/** Counts who holds the places of one worker. */
export class Shares {
  readonly #parties = new Map<string, number>();
  readonly #tenants = new Map<string, number>();

  add(party: Party, places: 1 | -1): void {
    tally(this.#parties, keyOf(party), places);
    tally(this.#tenants, party.tenant, places);
  }

  held(party: Party): number {
    return this.#parties.get(keyOf(party)) ?? 0;
  }

  /** The waiter that gets a place now, if any may. `waiters` are in the order of their arrival. */
  next<Waiter extends { party: Party }>(waiters: Iterable<Waiter>, free: number): Waiter | undefined {
    let best: { waiter: Waiter; rank: number } | undefined;
    for (const waiter of waiters) {
      const load = this.#loadOf(waiter.party);
      // Weight decides who is first, and not how many a party may hold. Thus a flood of conversations leaves room too.
      const rank = (load + 1) / weightOf(waiter.party);
      const mayEnter = this.held(waiter.party) === 0 ? free > 0 : leavesRoom(load, free);
      if (mayEnter && !(best && best.rank <= rank)) best = { waiter, rank };
    }
    return best?.waiter;
  }

  #loadOf(party: Party): number {
    const own = this.held(party);
    return own + ((this.#tenants.get(party.tenant) ?? 0) - own) * SIBLING_SHARE;
  }
}

/** Whether someone who holds `held` places may take another of those that are `free`. */
export function leavesRoom(held: number, free: number): boolean {
  return held < HELD_PER_FREE * free;
}

function tally(counts: Map<string, number>, key: string, change: number): void {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}
