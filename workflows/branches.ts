// Moves the branches of a run side by side. Model calls and function steps take turns in a fan-out's lanes. A branch
// that is woken goes on at once, with no lane if none is free, and then does all but those.
import { condition } from '@temporalio/workflow';
import {
  type Act,
  BRANCHES_AT_ONCE,
  type Branch,
  lanesFor,
  type News,
  type Next,
  type Stop,
  type Wait,
} from '../src/protocol/activities.ts';

/** Of a run, beside those in lanes. Temporal allows a workflow 2,000 pending activities. */
const WITHOUT_LANE_AT_ONCE = 500;

export interface Host {
  think(strand: string, withoutLane?: true): Promise<Next>;
  act(write: Act): Promise<unknown>;
  /** `within`: what the names of the branches begin with. */
  look(within: string): Promise<News>;
  /** Whether a signal has come since the last look. */
  isSignalled(): boolean;
  /** A new history can begin only once nothing moves. `long`: no lane is given out. `full`: nothing is begun. */
  history(): 'short' | 'long' | 'full';
}

export class Branches {
  readonly #host: Host;
  /** At any depth. Each stays here until it next reads Postgres, so news cannot slip past one that is just parking. */
  readonly #woken = new Set<string>();
  #lookAtMs = Infinity;
  #changes = 0;
  #withoutLane = 0;
  #hasProgressed = false;
  #isOver = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Until each has ended or waits. Their parent does not think meanwhile, or it would take a write under way for lost. */
  async move(branch: Branch): Promise<void> {
    const moved = this.#fanOut(branch, BRANCHES_AT_ONCE).then(() => (this.#isOver = true));
    await Promise.all([moved, this.#watch(prefixOf(branch))]);
  }

  /** Asks Postgres who has been woken, after each signal and when the first of the branches' timers ends. */
  async #watch(within: string): Promise<void> {
    for (;;) {
      const dueAtMs = this.#lookAtMs;
      const isStirred = (): boolean => this.#isOver || this.#host.isSignalled() || this.#lookAtMs < dueAtMs;
      let isDue = false;
      if (dueAtMs === Infinity) await condition(isStirred);
      else isDue = !(await condition(isStirred, Math.max(1, dueAtMs - Date.now())));
      if (this.#isOver || this.#host.history() === 'full') return;
      if (!isDue && !this.#host.isSignalled()) continue;
      this.#lookAtMs = Infinity;
      this.#note(await this.#host.look(within));
    }
  }

  #note({ woken = [], ms = Infinity }: Partial<News>): void {
    for (const strand of woken) this.#woken.add(strand);
    this.#lookAtMs = Math.min(this.#lookAtMs, Date.now() + ms);
    this.#changes++;
  }

  /** `room`: how many lanes it may have, with those of its branches. None if its parent has none. */
  async #fanOut(branch: Branch, room: number): Promise<void> {
    const { lanes, roomOfEach } = lanesFor(branch.max, branch.withoutLanes ? 0 : room);
    const prefix = prefixOf(branch);
    const isOwn = (strand: string): boolean => strand.startsWith(prefix) && !strand.includes('.', prefix.length);
    // Those that have been woken get the next lanes.
    const [ahead, behind] = [new Set<string>(), new Set(branch.strands)];
    const moving = new Set<string>();
    const failures: unknown[] = [];
    let taken = 0;

    const hasFreeLane = (): boolean => taken < lanes && this.#givesLanes();
    const start = async (strand: string): Promise<void> => {
      const lane = Number(hasFreeLane());
      ahead.delete(strand);
      behind.delete(strand);
      moving.add(strand);
      taken += lane;
      const rest = await this.#advance(strand, lane * roomOfEach).catch((error: unknown) => void failures.push(error));
      taken -= lane;
      moving.delete(strand);
      if (rest?.do === 'wait' && rest.forLane) ahead.add(strand);
      this.#note(rest?.do === 'wait' ? rest : {});
    };

    this.#note(branch.news ?? {});
    while (failures.length === 0) {
      const changes = this.#changes;
      const woken = this.#host.history() === 'full' ? [] : [...this.#woken];
      for (const strand of woken) if (isOwn(strand) && !moving.has(strand)) void start(strand);
      while (hasFreeLane() && ahead.size + behind.size > 0) {
        const [first] = ahead.size > 0 ? ahead : behind;
        void start(first as string);
      }
      if (moving.size === 0) return;
      await condition(() => this.#changes !== changes);
    }
    throw failures[0];
  }

  /** A new history begins at the main strand. If the way down filled it each time, the deepest branches would never move. */
  #givesLanes(): boolean {
    return !this.#hasProgressed || this.#host.history() === 'short';
  }

  async #advance(strand: string, room: number): Promise<Wait | Stop> {
    while (!this.#hasProgressed || this.#host.history() !== 'full') {
      this.#woken.delete(strand);
      const hasLane = room > 0 && this.#givesLanes();
      const next = await this.#within(hasLane, () => this.#host.think(strand, hasLane ? undefined : true));
      if (next.do !== 'branch') this.#hasProgressed = true;
      if (next.do === 'act') await this.#within(hasLane, () => this.#host.act(next));
      else if (next.do === 'branch') await this.#fanOut(next, hasLane ? room : 0);
      else if (next.do !== 'again') return next;
    }
    return { do: 'wait' };
  }

  async #within<Result>(hasLane: boolean, activity: () => Promise<Result>): Promise<Result> {
    if (hasLane) return activity();
    const hasRoom = (): boolean => this.#withoutLane < WITHOUT_LANE_AT_ONCE;
    while (!hasRoom()) await condition(hasRoom);
    this.#withoutLane++;
    return activity().finally(() => this.#withoutLane--);
  }
}

/** That of one visit's branches. Those of an earlier visit, which a person took over, stay where they are. */
function prefixOf({ strands: [first = ''] }: Branch): string {
  return first.slice(0, first.lastIndexOf('.') + 1);
}
