// Which input and which rules each run gets. The same seed and baselines give the same plan.

import type { Matches, Trial } from '../../src/api/drills.ts';
import { draw } from '../../src/values/draw.ts';
import { pick } from '../faults/replies.ts';
import { prerequisiteOf } from '../rules/packs.ts';
import type { FaultRule, RuleSource } from '../rules/rule.ts';

export interface Planned {
  /** From 1. */
  number: number;
  /** Into the drill's inputs. */
  input: number;
  rules: RuleSource[];
  /** It is there to fire one rule of a pack. */
  packRule?: FaultRule;
  points?: Trial['points'];
}

interface Planning {
  seed: number;
  runs?: number;
  own: FaultRule[];
  packed: FaultRule[];
  /** By input, what the rules matched in its baseline. */
  surveys: Matches[];
}

const USUAL_RUNS = 20;

/** `skipped`: the rules of packs that found nothing to act on in any baseline. */
export function planRuns({ seed, runs, own, packed, surveys }: Planning): { planned: Planned[]; skipped: string[] } {
  const firstToFire = (rule: FaultRule): FaultRule => {
    const prerequisite = prerequisiteOf(rule.id);
    return packed.find(({ id }) => id === prerequisite) ?? rule;
  };
  const inputsFor = ({ id, from }: FaultRule): number[] =>
    [...surveys.keys()].filter((input) => (surveys[input]?.[id]?.matched ?? 0) >= from);
  const prerequisites = packed.map(({ id }) => prerequisiteOf(id));
  const wanted = packed.filter(({ id }) => !prerequisites.includes(id));
  const able = interleaved(
    wanted.filter((rule) => inputsFor(firstToFire(rule)).length > 0),
    seed,
  );
  const together = own.length === 0 ? 0 : Math.max(USUAL_RUNS, surveys.length);
  const round = [
    ...Array.from({ length: able.length > 0 ? together : Math.min(together, 1) }, () => undefined),
    ...able,
  ];
  const count = round.length === 0 ? 0 : (runs ?? together + able.length);

  const planned = Array.from({ length: count }, (_, index): Planned => {
    const number = index + 1;
    const packRule = round[index % round.length];
    if (!packRule) return { number, input: index % surveys.length, rules: own.map(({ source }) => source) };
    const first = firstToFire(packRule);
    const input = pick(inputsFor(first), () => draw(seed, 'input', number)) ?? 0;
    const nth = 1 + Math.floor(draw(seed, 'call', number) * (surveys[input]?.[first.id]?.matched ?? 1));
    const rules = [startingAt(nth, first), ...(first === packRule ? [] : [packRule.source])];
    return { number, input, packRule, rules };
  });
  return { planned, skipped: wanted.filter((rule) => !able.includes(rule)).map(({ id }) => id) };
}

/** Shuffled, and taken from each pack in turn, so that fewer runs than rules are a sample of every pack. */
function interleaved(rules: FaultRule[], seed: number): FaultRule[] {
  const taken = new Map<string, number>();
  const ranked = rules
    .toSorted((a, b) => draw(seed, a.id) - draw(seed, b.id))
    .map((rule) => {
      const [pack = ''] = rule.id.split('/');
      const rank = taken.get(pack) ?? 0;
      taken.set(pack, rank + 1);
      return { rule, rank };
    });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ rule }) => rule);
}

function startingAt(nth: number, { source, times }: FaultRule): RuleSource {
  const { schedule } = source;
  const isPinned = schedule === undefined || (typeof schedule === 'object' && schedule.nth !== undefined);
  return isPinned ? source : { ...source, schedule: { nth, burst: times } };
}
