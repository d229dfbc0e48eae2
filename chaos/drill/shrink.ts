import type { RuleSource } from '../rules/rule.ts';
import type { Judged } from './report.ts';
import { entriesOf } from './trace.ts';

/**
 * Turns the faults that fired in a run into rules that always fire, and drops each one that is not needed to break it.
 * Undefined if those rules do not break the run again, as when real timing played a part.
 */
export async function shrink(
  { rules, outcome }: Judged,
  breaks: (rules: RuleSource[]) => Promise<boolean>,
): Promise<RuleSource[] | undefined> {
  let kept = entriesOf(outcome.trace, 'fault').map(({ data: { rule: id, call } }): RuleSource => {
    const {
      group_id: _group,
      probability: _chance,
      inject,
      ...rule
    } = rules.find((source) => source.id === id) as RuleSource;
    const { probability: _inner, ...fault } = inject;
    return { ...rule, id: `${id}@${call}`, inject: fault as RuleSource['inject'], schedule: { nth: call } };
  });
  if (!(await breaks(kept))) return undefined;

  // Drops halves, then quarters, down to single faults, until no single one can go.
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
