// A branch is a strand that another has opened. Its name says where: `main.<visit>.<part>`, and so on for its own branches.
import type { Place } from './entries.ts';

/** `part` is an item's number in an `each`, a member's key in a `parallel`, or the `callPart` of an agent's call. */
export function branchName(strand: string, visit: number, part: number | string): string {
  return `${strand}.${visit}.${part}`;
}

export function callPart({ turn, call }: { turn: number; call: number }, agent: string): string {
  return `${turn}-${call}-${agent}`;
}

const CALL_PART = /^(\d+)-(\d+)-/;
const ITEM_PART = /^\d+$/;

/** The strand is that one, or has come from it. */
export function isWithin(strand: string, ancestor: string): boolean {
  return `${strand}.`.startsWith(`${ancestor}.`);
}

/** They work for different items of one `each`, or members of one `parallel`, and so see nothing of each other. */
export function areSideBySide(strand: string, other: string): boolean {
  const [[, visit, part], [, otherVisit, otherPart]] = [strand.split('.'), other.split('.')];
  return part !== undefined && !CALL_PART.test(part) && visit === otherVisit && part !== otherPart;
}

/** The strand and those above it, from the main one down. */
export function lineageOf(strand: string): string[] {
  const parts = strand.split('.');
  return parts.flatMap((_, index) => (index % 2 === 0 ? parts.slice(0, index + 1).join('.') : []));
}

/** The item of an `each` that the strand is or works for. `prefix` is what its name and those of the other items begin with. */
export function itemOf(strand: string): { name: string; visit: number; prefix: string } | undefined {
  const [main = '', visit, part = ''] = strand.split('.');
  if (!ITEM_PART.test(part)) return undefined;
  const prefix = branchName(main, Number(visit), '');
  return { name: prefix + part, visit: Number(visit), prefix };
}

/** Such as `item 3` and `billing`, for an agent that was called for an item of a list. Empty for the main strand. */
export function branchLabels(strand: string): string[] {
  const parts = strand.split('.').filter((_, index) => index > 0 && index % 2 === 0);
  return parts.map((part) => (ITEM_PART.test(part) ? `item ${part}` : part.replace(CALL_PART, '')));
}

/** The numbers that put a branch in order among the places of the strands above it. */
export function branchOrder(strand: string): number[] {
  const [, ...parts] = strand.split('.');
  return parts.flatMap((part) => CALL_PART.exec(part)?.slice(1).map(Number) ?? (Number(part) || 0));
}

/** Whether it was reached in a later turn or visit, and so with the other's outcome known. Siblings know nothing of each other. */
export function comesAfter(place: Place, other: Place): boolean {
  const [own = [], others = []] = [place, other].map(wayTo);
  const fork = own.findIndex((stop, depth) => stop.join() !== others[depth]?.join());
  const [[visit, turn] = [0, 0], [otherVisit, otherTurn] = [0, 0]] = [own[fork], others[fork]];
  return (visit - otherVisit || turn - otherTurn) > 0;
}

/** In each strand from the main one down, where the way to the place leaves it. */
function wayTo({ strand, visit, turn }: Place): [visit: number, turn: number, branch?: string][] {
  const forks = Array.from(strand.matchAll(/\.(\d+)\.([^.]+)/g), ([, at, part = '']): [number, number, string] => [
    Number(at),
    Number(CALL_PART.exec(part)?.[1] ?? 0),
    part,
  ]);
  return [...forks, [visit, turn]];
}
