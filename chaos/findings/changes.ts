// Follows a fault through a run: each value that was handed on after it, and that is not as in the baseline.
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import type { Judged } from '../drill/measured.ts';
import { generalize } from '../drill/scenario.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { type Difference, differences } from './differences.ts';

interface Handed {
  /**
   * `result`: of a tool. `answer`: of an agent to the one that called it. `output` and `plan`: what a step ended with.
   * `message`: what a step was given, which may be an event.
   */
  kind: 'result' | 'answer' | 'output' | 'plan' | 'message';
  /** Of the tool, agent or step. */
  name: string;
  value: Json;
  /** It is the same value in another run if this is the same. */
  key: string;
  entry: Traced;
}

export interface Change extends Handed {
  usual: Json;
  differences: Difference[];
}

/** In the order in which they happened. */
export function changesIn({ outcome, baseline }: Judged): Change[] {
  const first = outcome.trace.findIndex(({ kind }) => kind === 'fault');
  const before = new Set(outcome.trace.slice(0, Math.max(first, 0)).map(({ id }) => id));
  const [all, usuals] = [handedIn(outcome), handedIn(baseline)];
  return all.flatMap((handed, index): Change[] => {
    const same = usuals.filter(({ key }) => key === handed.key).map(({ value }) => value);
    const usual = same.at(-1);
    // A model keeps every result in view, but work that was done again is dropped.
    const isDropped =
      ['output', 'plan'].includes(handed.kind) && all.findLastIndex(({ key }) => key === handed.key) > index;
    if (usual === undefined || isDropped || before.has(handed.entry.id)) return [];
    const isUsual = same.some((value) => fingerprint(value) === fingerprint(handed.value));
    return isUsual ? [] : [{ ...handed, usual, differences: differences(handed.value, usual) }];
  });
}

function handedIn({ trace, values }: Outcome): Handed[] {
  return entriesOf(trace).flatMap((entry) => {
    const handed = (kind: Handed['kind'], name: string, value: unknown, asked?: Json): Handed => {
      const key = fingerprint([kind, name, generalize(asked, values)]);
      return { kind, name, key, entry, value: generalize(value as Json, values) };
    };
    if (entry.kind === 'message') {
      const { to, from, kind, payload } = entry.data.message;
      // Receipts hold ids and times of their own, and the built-in steps only pass on what they are given.
      return kind === 'done' || to.startsWith('$') ? [] : [handed('message', to, payload, from)];
    }
    if (entry.kind === 'output') {
      const step = stepAt(trace, entry);
      const plan = entry.data.plan.map(({ action, input }) => ({ [action]: input }));
      return step.startsWith('$') ? [] : [handed('output', step, entry.data.output), handed('plan', step, plan)];
    }
    if (entry.kind !== 'call-result' || !entry.data.ok) return [];
    const { name, input, output, branch, policy } = entry.data;
    if (branch) return [handed('answer', name, output)];
    return policy && !entry.data.actionId ? [handed('result', name, output, input)] : [];
  });
}

/** The step that was at work. After dots come a member of a `parallel`, or an agent that was called. */
export function stepAt(trace: Outcome['trace'], { strand, visit }: Pick<Traced, 'strand' | 'visit'>): string {
  const opening = entriesOf(trace, 'message').find((entry) => entry.strand === strand && entry.visit === visit);
  return opening?.data.message.to ?? '';
}

export function actionsIn(plan: Json): string[] {
  return Array.isArray(plan) ? plan.filter(isRecord).flatMap((step) => Object.keys(step as object)) : [];
}
