// Finds the write behind a wrong effect, by holding the run's ledger against its baseline's. What a drill observes is
// in its author's own terms, and names no action.
import type { ActionRecord } from '../../src/api/resources.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import { lacking } from '../drill/judge.ts';
import type { Judged } from '../drill/measured.ts';
import { generalize } from '../drill/scenario.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { writesOf } from '../suite/facts.ts';
import { type Difference, differences, isProse } from './differences.ts';
import { hiddenWrite, type OutsideLedger } from './outside-ledger.ts';
import { type TimingHarm, timingHarmOf } from './timing.ts';

/** A row of the ledger, as far as its target is concerned. */
export interface Sent {
  action: string;
  isUndo: boolean;
}

export type Harm =
  /** One row of the ledger reached the target more than once. */
  | ({ kind: 'sent_twice' } & Sent)
  /** The ledger has it as applied, and the target never answered. */
  | ({ kind: 'never_landed' } & Sent)
  /** Two rows have the same input. */
  | { kind: 'made_twice'; action: string; write: ActionRecord }
  | ({ kind: 'wrong_value'; action: string; write: ActionRecord } & Difference)
  | { kind: 'unasked'; action: string; write: ActionRecord }
  | { kind: 'left_out'; action: string }
  | TimingHarm
  | OutsideLedger
  | { kind: 'stuck' | 'unexplained'; action?: undefined };

export function harmOf(judged: Judged): Harm {
  const { verdict, outcome, baseline } = judged;
  if (verdict === 'stuck') return { kind: 'stuck' };
  const timed = timingHarmOf(judged);
  if (timed) return timed;
  const extraEffects = lacking(outcome.observed.effects, baseline.observed.effects);
  const sends = sendsOf(outcome);
  const [resent] = sends.filter(({ attempts }) => attempts > 1).sort((a, b) => b.receipts - a.receipts);
  const sentTwice: Harm | undefined = resent && { kind: 'sent_twice', action: resent.action, isUndo: resent.isUndo };
  const effects = outcome.observed.effects.map(fingerprint);
  const isDoubled = extraEffects
    .map(fingerprint)
    .some((effect) => effects.indexOf(effect) < effects.lastIndexOf(effect));
  if (sentTwice && isDoubled) return sentTwice;

  const answered = sendsOf(baseline).filter(({ receipts }) => receipts > 0);
  const lost = sends.find(
    ({ action, isApplied, receipts }) =>
      isApplied && receipts === 0 && answered.some((usual) => usual.action === action),
  );
  if (lost) return { kind: 'never_landed', action: lost.action, isUndo: lost.isUndo };

  const didWrong = extraEffects.length + outcome.observed.broken.length > 0;
  // A write that went to another record shows only as an effect that is missing.
  const explainsLack = (harm: Harm): boolean =>
    harm.kind === 'left_out' || (harm.kind === 'wrong_value' && !isProse(harm));
  const found = inLedger(outcome, baseline).filter((harm) => didWrong || explainsLack(harm));
  const seen = JSON.stringify(extraEffects);
  // Wording follows from what was done, and may differ with no harm. So it is blamed last, and sooner if it was seen.
  const rank = (harm: Harm): number => {
    if (harm.kind !== 'wrong_value') return harm.kind === 'left_out' ? 1 : 0;
    const isSeen = [...leavesOf(harm.value)].some(([leaf]) => seen.includes(JSON.stringify(asText(leaf)).slice(1, -1)));
    return (isProse(harm) ? 2 : 0) + (isSeen ? 0 : 1.5);
  };
  const [likeliest] = found.toSorted((a, b) => rank(a) - rank(b));
  return likeliest ?? sentTwice ?? hiddenWrite(outcome, baseline) ?? { kind: 'unexplained' };
}

function sendsOf({ trace, run }: Outcome): (Sent & { attempts: number; receipts: number; isApplied: boolean })[] {
  const latest = new Map(entriesOf(trace, 'action').map(({ data }) => [data.id, data]));
  return [...latest.values()].map(({ id, name, kind, attempt, status }) => {
    const keys = run.actions.find((row) => row.id === id)?.idempotencyKeys ?? [id];
    const receipts = entriesOf(trace, 'witness').filter(({ data }) => keys.includes(data.id)).length;
    const attempts = Math.max(attempt, receipts);
    return { action: name, isUndo: kind !== 'write', attempts, receipts, isApplied: status === 'applied' };
  });
}

/** In the order of the run's writes, and then those that it left out. */
function inLedger(outcome: Outcome, baseline: Outcome): Harm[] {
  const inputOf = ({ input }: ActionRecord, { values }: Outcome): Json => generalize(input, values);
  const usual = writesOf(baseline).map((write) => ({ action: write.name, input: inputOf(write, baseline) }));
  const made = writesOf(outcome).map((write) => ({ action: write.name, input: inputOf(write, outcome) }));
  const missing = lacking(usual, made);
  const harms = lacking(made, usual).flatMap((extra): Harm[] => {
    const { action, input } = extra;
    const write = writesOf(outcome)[made.indexOf(extra)] as ActionRecord;
    if (made.some((other) => other !== extra && fingerprint(other) === fingerprint(extra)))
      return [{ kind: 'made_twice', action, write }];
    const [nearest] = missing
      .filter((meant) => meant.action === action)
      .sort((a, b) => differences(input, a.input).length - differences(input, b.input).length);
    if (!nearest) return [{ kind: 'unasked', action, write }];
    missing.splice(missing.indexOf(nearest), 1);
    return differences(input, nearest.input).map((wrong) => ({ kind: 'wrong_value', action, write, ...wrong }));
  });
  return [...harms, ...missing.map(({ action }): Harm => ({ kind: 'left_out', action }))];
}
