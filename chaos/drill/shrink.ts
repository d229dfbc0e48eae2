import type { RuleSource } from '../rules/rule.ts';
import type { Judged } from './measured.ts';
import { entriesOf } from './trace.ts';

/**
 * Turns the faults that fired in a run into rules that always fire, and drops each one that is not needed to break it.
 * Undefined if those rules do not break the run again, as when real timing played a part.
 */
export async function shrink(
  { rules, outcome }: Judged,
  breaks: (rules: RuleSource[]) => Promise<boolean>,
): Promise<RuleSource[] | undefined> {
  const all = entriesOf(outcome.trace, 'fault').map(({ data: { rule: id, call } }): RuleSource => {
    return { ...certain(rules, id), id: `${id}@${call}`, schedule: { nth: call } };
  });
  return (await breaks(all)) ? fewest(all, breaks) : undefined;
}

/** One rule for each point at which a fault fired in the run. A fault that has no point keeps its rule. */
export function pinnedRules({ rules, outcome }: Judged): RuleSource[] {
  const fired = entriesOf(outcome.trace, 'fault').map(({ data }) => data);
  const pinned = fired.flatMap(({ rule: id, point: at }, index): RuleSource[] => {
    const same = fired.filter(({ rule, point }) => rule === id && point === at);
    const source = rules.find((rule) => rule.id === id);
    if (same[0] !== fired[index] || !source) return [];
    if (!at) return [source];
    const { target, inject, draws_of_run: draws } = certain(rules, id);
    const schedule = same.length > 1 ? { burst: same.length } : 'once';
    return [{ id: `${index + 1}`, at, target, inject, schedule, ...(draws !== undefined && { draws_of_run: draws }) }];
  });
  return pinned.length > 0 ? pinned : rules;
}

/** The rule of that id, with nothing left to chance. */
function certain(rules: RuleSource[], id: string): RuleSource {
  const { group_id: _group, probability: _chance, inject, ...rule } = rules.find((one) => one.id === id) as RuleSource;
  const { probability: _inner, ...fault } = inject;
  return { ...rule, inject: fault as RuleSource['inject'] };
}

/** Drops halves, then quarters, down to single rules, until no single one can go. */
export async function fewest(
  rules: RuleSource[],
  breaks: (rules: RuleSource[]) => Promise<boolean>,
): Promise<RuleSource[]> {
  let kept = rules;
  for (let size = Math.ceil(kept.length / 2); kept.length > 1; size = Math.ceil(size / 2)) {
    const before = kept.length;
    for (let end = kept.length; end > 0; end -= size) {
      const without = kept.filter((_, index) => index < end - size || index >= end);
      if (without.length > 0 && (await breaks(without))) kept = without;
    }
    if (size === 1 && kept.length === before) break;
  }
  return kept;
}
