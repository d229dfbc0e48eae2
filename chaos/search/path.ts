// The points that a run has passed, and how a fault made that path differ from the baseline's.
import { placeKey } from '../../src/record/entries.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { type Point, readPoint } from '../inject/points.ts';

/** One visit to a point. */
export interface Stop extends Point {
  point: string;
  /** The point without its place, such as "read getOrder". */
  call: string;
  /** Equal for stops that the same code handles in the same way, in any run. */
  sort: string;
  /** The ids of the faults that can act there. */
  fits: readonly string[];
  /** It sends a write, settles one, or lies between those steps. */
  isOfWrite: boolean;
}

export function pathOf({ visits = [], trace }: Pick<Outcome, 'visits' | 'trace'>): Stop[] {
  const replies = new Map(entriesOf(trace, 'model-reply').map((reply) => [placeKey(reply), reply.data.parts]));
  const reviewed = new Set(entriesOf(trace, 'review-opened').map(placeKey));
  // A run passes these points each time that it wakes, but a review opens once and its decision arrives once.
  const distinct = visits.filter(
    ({ point }, index) =>
      !/^(decision|review) /.test(point) || visits.findIndex((first) => first.point === point) === index,
  );
  return distinct.map(({ point, fits }) => {
    const { kind, name, place } = readPoint(point);
    const parts = place.split('/');
    const [where, part] = [parts.slice(0, 4).join('/'), parts[4]];
    const isOfWrite = ['write', 'undo', 'finalize'].includes(part ?? '') && kind !== 'snapshot';
    const call = `${kind} ${name}`;
    const calls =
      kind === 'model'
        ? replies.get(where)?.flatMap((made) => (made.type === 'tool-call' ? made.name : []))
        : undefined;
    const sort = [call, part, calls, isOfWrite && reviewed.has(where) && 'reviewed'].filter(Boolean).join(' ');
    return { kind, name, place, point, call, sort, fits, isOfWrite };
  });
}

/** One of `others` for each call that `path` does not make. */
export function callsBeyond(path: readonly Stop[], others: readonly Stop[]): Stop[] {
  const made = new Set(path.map(({ call }) => call));
  return [...new Map(others.filter(({ call }) => !made.has(call)).map((stop) => [stop.call, stop])).values()];
}

export interface Detour {
  /** The stops that the baseline lacks: retries, look-ups, corrections, work that is done again. */
  added: Stop[];
  /**
   * The calls that handled what the fault brought, up to the one that objected to it. Empty if the run turned at once,
   * or never did.
   */
  checks: Stop[];
}

/** `faulted` is the baseline's stop at which the fault was to fire. */
export function detourOf(baseline: readonly Stop[], path: readonly Stop[], faulted: Stop): Detour {
  const isHere = ({ point }: Stop): boolean => point === faulted.point;
  const here = path.filter(isHere)[baseline.filter(isHere).indexOf(faulted)];
  if (!here) return { added: [], checks: [] };

  // The run has turned at the first stop that the baseline did not make in just that way.
  const unmade = new Bag(baseline.filter((stop) => stop !== faulted).map(exactly));
  const others = path.filter((stop) => stop !== here);
  const later = others.slice(path.indexOf(here));
  for (const stop of others.slice(0, path.indexOf(here))) unmade.take(exactly(stop));
  const turn = later.findIndex((stop) => !unmade.take(exactly(stop)));
  const checks = turn >= 0 ? later.slice(0, turn) : unmade.isEmpty ? [] : later;

  // From there on by sort, since after a spoilt reply every later turn of that agent has another number.
  const surplus = new Bag(others.map(({ sort }) => sort));
  for (const stop of baseline) if (stop !== faulted) surplus.take(stop.sort);
  const added = turn < 0 ? [] : later.slice(turn).filter(({ sort }) => surplus.take(sort));
  return { added, checks: checks.filter(({ kind }) => kind !== 'worker') };
}

const exactly = ({ point, sort }: Stop): string => `${point} ${sort}`;

/** A set that counts repeats. Calls that run side by side come in any order, so paths cannot be compared as lists. */
class Bag {
  readonly #items: string[];

  constructor(items: string[]) {
    this.#items = items;
  }

  get isEmpty(): boolean {
    return this.#items.length === 0;
  }

  /** False if there is none left. */
  take(item: string): boolean {
    const at = this.#items.indexOf(item);
    if (at >= 0) this.#items.splice(at, 1);
    return at >= 0;
  }
}
