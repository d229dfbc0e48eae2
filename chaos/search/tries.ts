// Lists the tries of each stage of a search, and puts them in order.
import { draw } from '../../src/values/draw.ts';
import type { FaultRule } from '../rules/rule.ts';
import type { Stage } from './coverage.ts';
import { type Pin, pinAt, secondId } from './faults.ts';
import type { Visit } from './path.ts';

/** One run that a search may make. */
export interface Try {
  input: number;
  /** The fault that makes the run reach the visit of `pin`, or that `pin` is to let through. */
  first?: Pin;
  pin: Pin;
  /** Tries with one likeness put the same fault at visits of the same sort. */
  likeness: string;
}

/** Tries that are made together. Their results may prune those of later waves. */
export interface Wave {
  stage: Stage;
  tries: Try[];
}

interface Listing {
  input: number;
  path: readonly Visit[];
  faults: readonly FaultRule[];
  first?: Pin;
}

/** Every fault that fits, at each of `visits`. */
export function triesAt(visits: readonly Visit[], { input, path, faults, first }: Listing): Try[] {
  return visits.flatMap((visit) =>
    faults
      .filter(({ id }) => visit.fits.includes(id))
      .map((fault) => {
        // A write that is in doubt already is in another state than one that is not, though the same code handles it.
        const history = first && visit.isOfWrite ? `${first.visit.sort} ${first.rule.id}` : '';
        const pin = pinAt(path, visit, fault, first ? secondId(fault) : fault.id);
        return { input, first, pin, likeness: JSON.stringify([visit.sort, fault.id, history]) };
      }),
  );
}

/** The fewer checks stand between a call and the world, the earlier it comes. */
const NEAREST_FIRST: Visit['kind'][] = [
  ...(['write', 'look_up', 'message', 'event', 'sub_agent', 'step', 'model', 'read', 'recall'] as const),
  ...(['snapshot', 'guard', 'route', 'review', 'decision', 'worker'] as const),
];

/**
 * Broad before deep: every sort of visit meets one fault of each type before any meets a second. `leading` has one try
 * of each likeness, whose result may prune the `rest`.
 */
export function inOrder(tries: readonly Try[], seed: number): { leading: Try[]; rest: Try[] } {
  // Shuffled first, so that the leading tries spread over the inputs.
  const ranked = rankedBy(shuffled(tries, seed), ({ likeness }) => likeness);
  const [leading, rest] = [ranked.filter(({ rank }) => rank === 0), ranked.filter(({ rank }) => rank > 0)];
  const spread = (some: { one: Try }[]): Try[] =>
    rankedBy(
      some.map(({ one }) => one),
      ({ pin }) => `${pin.visit.sort} ${pin.fault.fault.type}`,
    )
      .sort((a, b) => a.rank - b.rank || nearness(a.one) - nearness(b.one))
      .map(({ one }) => one);
  return { leading: spread(leading), rest: spread(rest) };
}

/** Large enough that lanes seldom stand idle at the end of a wave. */
const TRIES_PER_TURN = 500;

/** Cuts the waves up and deals them out, so that a search that ends early has spent as many runs on each. */
export function takingTurns(waves: readonly Wave[]): Wave[] {
  const turns = Math.ceil(Math.max(0, ...waves.map(({ tries }) => tries.length)) / TRIES_PER_TURN);
  return Array.from({ length: turns }, (_, turn) => turn * TRIES_PER_TURN).flatMap((from) =>
    waves.map(({ stage, tries }) => ({ stage, tries: tries.slice(from, from + TRIES_PER_TURN) })),
  );
}

export function shuffled(tries: readonly Try[], seed: number): Try[] {
  const rulesOf = ({ first, pin }: Try): string => JSON.stringify(first ? [first.rule, pin.rule] : pin.rule);
  return tries
    .map((one) => ({ one, drawn: draw(seed, one.input, one.pin.visit.point, rulesOf(one)) }))
    .sort((a, b) => a.drawn - b.drawn)
    .map(({ one }) => one);
}

function nearness({ pin }: Try): number {
  return NEAREST_FIRST.indexOf(pin.visit.kind);
}

/** `rank`: how many with its key come before it. */
function rankedBy(tries: readonly Try[], keyOf: (one: Try) => string): { one: Try; rank: number }[] {
  const taken = new Map<string, number>();
  return tries.map((one) => {
    const rank = taken.get(keyOf(one)) ?? 0;
    taken.set(keyOf(one), rank + 1);
    return { one, rank };
  });
}
