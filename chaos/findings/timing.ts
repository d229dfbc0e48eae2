// The harm of a stop, a second run or a reviewer's timing. Its baseline's ledger is no measure of such a run.
import type { Judged } from '../drill/report.ts';
import type { Outcome } from '../drill/session.ts';
import { writesOf } from '../suite/facts.ts';
import { sentAfterStop } from '../timing/expected.ts';
import type { Inquiry } from './defences.ts';
import type { Remedy } from './finding.ts';

export type TimingHarm =
  | { kind: 'after_stop'; action: string }
  /** Two runs at once made it more often than two in a row, or else both made it on the same state. */
  | { kind: 'raced'; action: string }
  | { kind: 'mistimed'; action?: undefined };

export function timingHarmOf({ outcome, control }: Judged): TimingHarm | undefined {
  const { acted, second } = outcome;
  if (!acted) return undefined;
  const late =
    acted.stop &&
    sentAfterStop(outcome.trace).find(({ kind, name }) => kind === 'write' && !acted.stop?.except.includes(name));
  if (late) return { kind: 'after_stop', action: late.name };
  if (second && control) {
    const madeIn = (pair: Outcome): string[] =>
      [pair, pair.second ?? []].flat().flatMap((one) => writesOf(one).map(({ name }) => name));
    const times = (name: string, pair: Outcome): number => madeIn(pair).filter((made) => made === name).length;
    const made = madeIn(outcome);
    const action =
      made.find((name) => times(name, outcome) > times(name, control)) ??
      made.find((name) => [outcome, second].every((one) => writesOf(one).some((write) => write.name === name)));
    if (action) return { kind: 'raced', action };
  }
  return (control ?? acted.stop ?? acted.problems[0]) ? { kind: 'mistimed' } : undefined;
}

export function timingHarmInWords({ kind, action }: TimingHarm, why: string): string {
  if (kind === 'after_stop') return `the run sent "${action}", though the user had said stop`;
  const opening =
    kind === 'raced' ? `two runs both made "${action}", and came to what two in a row do not` : 'the outcome is wrong';
  return `${opening}: ${why}`;
}

export function forTiming({ kind, action: name }: TimingHarm, { judged, defences }: Inquiry): Remedy[] {
  if (kind === 'mistimed') return [];
  if (kind === 'after_stop') {
    const advice = `Give "${name}" a guard that asks for a review once its evidence holds a message from the user, or tell the agent to heed one.`;
    return [{ code: 'guard', name, option: 'guards', advice }];
  }
  const spec = defences.action(name);
  const hasSnapshot = spec ? spec.snapshot : writesOf(judged.baseline).find((write) => write.name === name)?.before;
  const remedies: Remedy[] = [];
  if (!hasSnapshot) {
    const advice = `Give "${name}" a snapshot of its record, and a guard on that. Such writes are checked and made one at a time, and a model's own check is not.`;
    remedies.push({ code: 'snapshot', name, option: 'snapshot', advice });
  } else if (spec && Object.keys(spec.guards ?? {}).length === 0) {
    const advice = `Give "${name}" a guard that checks on its snapshot that the write is still called for.`;
    remedies.push({ code: 'guard', name, option: 'guards', advice });
  } else {
    const advice = `Declare one resource on "${name}" and on every action that changes its record, and have its guards read that record.`;
    remedies.push({ code: 'resource', name, option: 'resource', advice });
  }
  const advice = `Give "${name}" a key, if only one such write should ever be made.`;
  return spec?.key ? remedies : [...remedies, { code: 'business_key', name, option: 'key', advice }];
}
