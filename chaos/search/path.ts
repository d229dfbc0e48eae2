// The points that a run has passed, and how a fault made that path differ from the baseline's.
import { placeKey } from '../../src/record/entries.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { type Point, readPoint } from '../inject/points.ts';

/** One time that a run passed a point: what its worker noted, and what the search needs to know of it. */
export interface Visit extends Point {
  point: string;
  /** The point without its place, such as "read getOrder". */
  call: string;
  /** Equal for visits that the same code handles in the same way, in any run. */
  sort: string;
  /** The ids of the faults that can act there. */
  fits: readonly string[];
  /** It sends a write, settles one, or lies between those steps. */
  isOfWrite: boolean;
}

export function pathOf({ visits: noted = [], trace }: Pick<Outcome, 'visits' | 'trace'>): Visit[] {
  const replies = new Map(entriesOf(trace, 'model-reply').map((reply) => [placeKey(reply), reply.data.parts]));
  const reviewed = new Set(entriesOf(trace, 'review-opened').map(placeKey));
  // A run passes these points each time that it wakes, but a review opens once and its decision arrives once.
  const distinct = noted.filter(
    ({ point }, index) =>
      !/^(decision|review) /.test(point) || noted.findIndex((first) => first.point === point) === index,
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
export function callsBeyond(path: readonly Visit[], others: readonly Visit[]): Visit[] {
  const made = new Set(path.map(({ call }) => call));
  return [...new Map(others.filter(({ call }) => !made.has(call)).map((visit) => [visit.call, visit])).values()];
}

export interface Detour {
  /** The visits that the baseline lacks: retries, look-ups, corrections, work that is done again. */
  added: Visit[];
  /**
   * The calls that handled what the fault brought, up to the one that objected to it. Empty if the run turned at once,
   * or never did.
   */
  checks: Visit[];
}

/** `faulted` is the baseline's visit at which the fault was to fire. */
export function detourOf(baseline: readonly Visit[], path: readonly Visit[], faulted: Visit): Detour {
  const isHere = ({ point }: Visit): boolean => point === faulted.point;
  const here = path.filter(isHere)[baseline.filter(isHere).indexOf(faulted)];
  if (!here) return { added: [], checks: [] };

  // The run has turned at the first visit that the baseline did not make in just that way.
  const unmade = new Bag(baseline.filter((visit) => visit !== faulted).map(exactly));
  const others = path.filter((visit) => visit !== here);
  const later = others.slice(path.indexOf(here));
  for (const visit of others.slice(0, path.indexOf(here))) unmade.take(exactly(visit));
  const turn = later.findIndex((visit) => !unmade.take(exactly(visit)));
  const checks = turn >= 0 ? later.slice(0, turn) : unmade.isEmpty ? [] : later;

  // From there on by sort, since after a spoilt reply every later turn of that agent has another number.
  const surplus = new Bag(others.map(({ sort }) => sort));
  for (const visit of baseline) if (visit !== faulted) surplus.take(visit.sort);
  const added = turn < 0 ? [] : later.slice(turn).filter(({ sort }) => surplus.take(sort));
  return { added, checks: checks.filter(({ kind }) => kind !== 'worker') };
}

const exactly = ({ point, sort }: Visit): string => `${point} ${sort}`;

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
