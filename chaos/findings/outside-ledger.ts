// Finds a write that is hidden in a tool or a function step. Belay takes those for reads, so it calls them again freely
// and keeps no row of them. Such a write shows only as an effect that the ledger does not explain.
import { leavesOf } from '../../src/values/field-path.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import { lacking } from '../drill/judge.ts';
import { generalize } from '../drill/scenario.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { readPoint } from '../inject/points.ts';
import { isStop } from '../timing/cues.ts';
import { stepAt } from './changes.ts';
import { show } from './differences.ts';
import type { Remedy } from './finding.ts';

export interface OutsideLedger {
  kind: 'outside_ledger';
  action?: undefined;
  /** What gives them away. `input_of_missing`: an effect is missing, as when a write went to another record. */
  sign: 'after_stop' | 'ran_again' | 'input_of_extra' | 'input_of_missing';
  /** The calls that may have written, the likeliest first. */
  suspects: Call[];
}

/** Of a tool or a function step. */
interface Call {
  name: string;
  isTool: boolean;
  input: Json;
  wasRetried: boolean;
}

/** For a run whose effects changed after the user had said stop. Whatever ran since may have done it. */
export function writeAfterStop(outcome: Outcome): OutsideLedger {
  const suspects = callsIn(outcome, outcome.trace.findIndex(isStop));
  return { kind: 'outside_ledger', sign: 'after_stop', suspects };
}

/** For a run that has the same ledger as `usual`. Undefined if no call fits the effects in which they differ. */
export function hiddenWrite(outcome: Outcome, usual: Outcome): OutsideLedger | undefined {
  const [calls, usualCalls] = [callsInBoth(outcome), callsInBoth(usual)];
  const [effects, usualEffects] = [outcome.observed.effects, usual.observed.effects];
  const extra = lacking(effects, usualEffects);
  const isDoubled = extra.some(
    (effect) => effects.filter((one) => fingerprint(one) === fingerprint(effect)).length > 1,
  );
  const ranAgain = (call: Call): boolean =>
    call.wasRetried || timesIn(calls, call) > Math.max(1, timesIn(usualCalls, call));
  const again = isDoubled ? calls.filter(ranAgain) : [];

  const changed = extra.length > 0 ? beyondAnswer(extra, outcome) : beyondAnswer(lacking(usualEffects, effects), usual);
  const seen = new Set(textsIn(changed));
  const shared = ({ input }: Call): number => textsIn(input).filter((text) => seen.has(text)).length;
  const unusual = calls.filter((call) => timesIn(calls, call) > timesIn(usualCalls, call) && shared(call) > 0);
  // A value passes through several calls on its way, and the last of them is nearest to the effect.
  const suspects = (again.length > 0 ? again : unusual).toReversed().sort((a, b) => shared(b) - shared(a));
  if (suspects.length === 0) return undefined;
  const sign = again.length > 0 ? 'ran_again' : extra.length > 0 ? 'input_of_extra' : 'input_of_missing';
  return { kind: 'outside_ledger', sign, suspects };
}

/** A drill may also observe the run's answer, or a part of it, and that needs no write to change. */
function beyondAnswer(effects: readonly Json[], { run, values }: Outcome): Json[] {
  const answer = textsIn(generalize(run.output ?? null, values));
  return effects.filter((effect) => textsIn(effect).some((text) => !answer.includes(text)));
}

function callsInBoth(outcome: Outcome): Call[] {
  return [...callsIn(outcome), ...(outcome.second ? callsIn({ ...outcome, trace: outcome.second.trace }) : [])];
}

/** From that place in its trace on. */
function callsIn({ trace, values }: Outcome, from = 0): Call[] {
  const entries = entriesOf(trace);
  return entries.slice(from).flatMap((entry): Call | [] => {
    if (entry.kind === 'call-result') {
      const { name, input, policy, actionId, branch, readAt, attempts = 1 } = entry.data;
      // Any other failure is a refusal, by the rules or by the tool itself.
      const mayHaveRun = entry.data.ok || entry.data.error.class === 'environment';
      if (!policy || actionId || branch || readAt || !mayHaveRun) return [];
      return { name, isTool: true, input: generalize(input, values), wasRetried: attempts > 1 };
    }
    // Of all steps, only a function's is timed.
    if (entry.kind !== 'output' || entry.data.durationMs === undefined) return [];
    const name = stepAt(trace, entry);
    const visit = entries.filter(({ strand, visit: at }) => strand === entry.strand && at === entry.visit);
    const given = visit.find((one) => one.kind === 'message')?.data.message.payload ?? null;
    // The journal does not count a step's attempts.
    return { name, isTool: false, input: generalize(given, values), wasRetried: visit.some(isFaultAtStep) };
  });
}

function isFaultAtStep(entry: Traced): boolean {
  return entry.kind === 'fault' && ['step', 'worker'].includes(readPoint(entry.data.point ?? '').kind);
}

function timesIn(calls: readonly Call[], { name, input }: Call): number {
  return calls.filter((call) => call.name === name && fingerprint(call.input) === fingerprint(input)).length;
}

function textsIn(value: Json): string[] {
  return [...leavesOf(value)].map(([leaf]) => asText(leaf));
}

export function outsideLedgerInWords({ sign, suspects: [first] }: OutsideLedger, why: string): string {
  if (sign === 'after_stop' || !first) return 'code that is no action made a write, though the user had said stop';
  const did = sign === 'ran_again' ? 'ran again' : `ran with ${show(first.input)}`;
  return `the ledger has the usual writes, but "${first.name}", which is no action, ${did}: ${why}`;
}

const ONLY_AN_ACTION: Record<OutsideLedger['sign'], string> = {
  after_stop: "waits for the user's last word",
  ran_again: 'is kept from being made twice',
  input_of_extra: 'is gated as a write',
  input_of_missing: 'is gated as a write',
};

export function forOutsideLedger({ sign, suspects }: OutsideLedger): Remedy[] {
  return suspects.map(({ name, isTool }) => {
    const advice = `If "${name}" writes, move that write into an action. Only an action ${ONLY_AN_ACTION[sign]}.`;
    return { code: 'action', name, option: isTool ? 'execute' : 'steps', advice };
  });
}
