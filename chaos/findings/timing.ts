// The harm of a stop, a second run or a reviewer's timing. Its baseline's ledger is no measure of such a run.
import type { Review } from '../../src/api/resources.ts';
import { lacking } from '../drill/judge.ts';
import type { Judged } from '../drill/measured.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { writesOf } from '../suite/facts.ts';
import { sentAfterStop } from '../timing/expected.ts';
import { stepAt } from './changes.ts';
import type { Inquiry } from './defences.ts';
import type { Remedy } from './finding.ts';
import { hiddenWrite, type OutsideLedger, writeAfterStop } from './outside-ledger.ts';

export type TimingHarm =
  | { kind: 'after_stop'; action: string }
  /** Its review ended with no approval, and the run went on as if the write had been made. */
  | { kind: 'unapproved'; action: string }
  /** Two runs at once made it more often than two in a row, or else both made it on the same state. */
  | { kind: 'raced'; action: string }
  /** Nothing in the flow explains it, as when the API has taken two decisions. */
  | { kind: 'mistimed'; action?: undefined };

export function timingHarmOf({ outcome, control }: Judged): TimingHarm | OutsideLedger | undefined {
  const { acted, second } = outcome;
  if (!acted) return undefined;
  const late =
    acted.stop &&
    sentAfterStop(outcome.trace).find(({ kind, name }) => kind === 'write' && !acted.stop?.except.includes(name));
  if (late) return { kind: 'after_stop', action: late.name };
  const atStop = !second && acted.stop?.effects;
  if (atStop && lacking(outcome.observed.effects, atStop).length > 0) return writeAfterStop(outcome);
  if (second && control) {
    const madeIn = (pair: Outcome): string[] =>
      [pair, pair.second ?? []].flat().flatMap((one) => writesOf(one).map(({ name }) => name));
    const times = (name: string, pair: Outcome): number => madeIn(pair).filter((made) => made === name).length;
    const made = madeIn(outcome);
    const action =
      made.find((name) => times(name, outcome) > times(name, control)) ??
      made.find((name) => [outcome, second].every((one) => writesOf(one).some((write) => write.name === name)));
    if (action) return { kind: 'raced', action };
    const hidden = hiddenWrite(outcome, control);
    if (hidden) return hidden;
  }
  const action = Object.keys(acted.rulings).length > 0 && acted.problems.length === 0 && unapprovedIn(outcome)?.action;
  if (action) return { kind: 'unapproved', action };
  return (control ?? acted.stop ?? acted.problems[0]) ? { kind: 'mistimed' } : undefined;
}

/** The first review of a write that was then not made. */
function unapprovedIn(outcome: Outcome): Review | undefined {
  return outcome.reviews.find(({ action }) => action && !writesOf(outcome).some(({ name }) => name === action));
}

export function timingHarmInWords({ kind, action }: TimingHarm, why: string): string {
  switch (kind) {
    case 'after_stop':
      return `the run sent "${action}", though the user had said stop`;
    case 'unapproved':
      return `"${action}" was not approved, and the run went on as if it had been made: ${why}`;
    case 'raced':
      return `two runs both made "${action}", and came to what two in a row do not: ${why}`;
    default:
      return `the outcome is wrong: ${why}`;
  }
}

export function forTiming({ kind, action: name }: TimingHarm, inquiry: Inquiry): Remedy[] {
  if (kind === 'mistimed') return [];
  if (kind === 'unapproved') return forUnapproved(name, inquiry);
  if (kind === 'after_stop') {
    const advice = `Give "${name}" a guard that asks for a review once its evidence holds a message from the user, or tell the agent to heed one.`;
    return [{ code: 'guard', name, option: 'guards', advice }];
  }
  return forRace(name, inquiry);
}

function forUnapproved(action: string, { judged: { outcome }, defences }: Inquiry): Remedy[] {
  const { trace } = outcome;
  const reviewId = unapprovedIn(outcome)?.id;
  const closed = entriesOf(trace).findIndex(({ kind, data }) => kind === 'review-closed' && data.id === reviewId);
  const later = entriesOf(trace.slice(closed), 'action').filter(({ data }) => data.status === 'applied');
  const remedies = later.map(({ data: { name } }): Remedy => {
    const advice = `Give "${name}" a guard that checks in its evidence that "${action}" was made.`;
    return { code: 'guard', name, option: 'guards', advice };
  });
  const call = entriesOf(trace, 'call-result').find(({ data }) => data.name === action);
  if (!call) return remedies;
  const name = defences.nameOf(stepAt(trace, call));
  const advice = `Tell "${name}" in its instructions what to do when "${action}" is rejected, or its review expires.`;
  return [...remedies, { code: 'instructions', name, option: 'instructions', advice }];
}

function forRace(name: string, { judged, defences }: Inquiry): Remedy[] {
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
