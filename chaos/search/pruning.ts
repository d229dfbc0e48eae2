// Which tries can be left out, since one that has been made answers for them.
import { areSideBySide } from '../../src/record/branches.ts';
import type { Judged } from '../drill/measured.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import type { FaultRule } from '../rules/rule.ts';
import type { Pin } from './faults.ts';
import type { Visit } from './path.ts';

/** These fail, delay or repeat a call. None hands the run a value. */
const WITHOUT_DATA = [
  'request_fault',
  'timing_fault',
  'action_fault',
  'delivery_fault',
  'worker_fault',
  'outage_fault',
];
/** These are what a person or a second run does. */
const OF_OTHERS = ['user_fault', 'reviewer_fault', 'race_fault'];

/** After what others do, a run has another right outcome than the baseline's, so its path is no recovery. */
export function canBeFirst({ fault }: FaultRule): boolean {
  return !OF_OTHERS.includes(fault.type) && !fault.hitsAll;
}

export function bringsData({ fault }: FaultRule): boolean {
  return !WITHOUT_DATA.includes(fault.type) && !(fault.type === 'tool_fault' && fault.name === 'error');
}

/** Branches that run side by side pass each other nothing, so a check in one has not seen a fault in another. */
export function mayHaveSeen(faulted: Visit, check: Visit): boolean {
  const strandOf = ({ place }: Visit): string => place.replace(/\/.*/, '');
  return !areSideBySide(strandOf(faulted), strandOf(check));
}

/**
 * Whether this run answers for the same fault at every visit of the same sort. It does if the run recovered and nothing
 * of the fault got past Belay's own checks, since then no value of the input had a say in it.
 */
export function answersForItsSort({ fault, visit }: Pin, { verdict, outcome }: Judged): boolean {
  // What becomes of a write depends on what the run has written before. A mutation changes another field each time.
  const { type, name } = fault.fault;
  if (verdict !== 'recovered' || visit.kind === 'write' || visit.isOfWrite || type === 'semantic_mutation')
    return false;
  // A run that went on without an event or an answer shows only that this input did not need it.
  if (name === 'event_lost') return false;
  if (visit.kind !== 'model' && ['error', 'hang'].includes(name))
    return (outcome.visits ?? []).filter(({ point }) => point === visit.point).length > 1;
  if (!bringsData(fault)) return true;
  const entries = entriesOf(outcome.trace);
  const fired = entriesOf(outcome.trace, 'fault').at(-1);
  if (!fired) return false;
  const inTurn = entries
    .slice(entries.indexOf(fired))
    .filter((entry) => entry.strand === fired.strand && entry.visit === fired.visit && entry.turn === fired.turn);
  return inTurn.some(isRefusal);
}

function isRefusal({ kind, data }: Traced): boolean {
  if (kind === 'model-reply') return data.problem !== undefined;
  if (kind === 'call-result') return !data.ok && ['model_output_invalid', 'result_invalid'].includes(data.error.code);
  return kind === 'model-failure';
}

/** Equal for two faults at a write that leave its target in one state, whatever Belay was told of that. Empty elsewhere. */
export function sentBy({ fault, visit }: Pin, { outcome }: Judged): string {
  if (!visit.isOfWrite) return '';
  const entries = entriesOf(outcome.trace);
  const fired = entries.findIndex(({ kind }) => kind === 'fault');
  const rest = entries.slice(fired);
  const doubt = rest.findIndex(({ kind, data }) => kind === 'action' && data.status === 'unknown');
  const receipts = entries.slice(0, fired + Math.max(0, doubt)).filter(({ kind }) => kind === 'witness').length;
  // What comes late may land at any moment of the recovery.
  return fault.fault.lingersMs ? fault.id : `${receipts} receipts`;
}
