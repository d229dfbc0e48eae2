// Reads a run's trace: its entries, its cost, and the stages that a fault reached.
import type { TraceEntry } from '../../src/api/resources.ts';
import type { Entry, EntryKind } from '../../src/record/entries.ts';

export type Traced<Kind extends EntryKind = EntryKind> = Entry<Kind> & { at: string };

/** The API's trace, with the journal's types. */
export function entriesOf(trace: readonly TraceEntry[]): Traced[];
export function entriesOf<Kind extends EntryKind>(trace: readonly TraceEntry[], kind: Kind): Traced<Kind>[];
export function entriesOf(trace: readonly TraceEntry[], kind?: EntryKind): Traced[] {
  return trace.filter((traced) => (kind ?? traced.kind) === traced.kind) as unknown as Traced[];
}

export interface Cost {
  /** Model requests, reads and attempts at writes. */
  calls: number;
  tokens: number;
}

export function costOf(trace: readonly TraceEntry[]): Cost {
  const entries = entriesOf(trace);
  const callsIn = (entry: Traced): number => {
    if (entry.kind === 'call-result') return entry.data.policy ? (entry.data.attempts ?? 1) : 0;
    return Number(
      entry.kind === 'model-reply' ||
        entry.kind === 'model-failure' ||
        (entry.kind === 'action' && entry.data.status === 'executing'),
    );
  };
  const tokens = entriesOf(trace, 'model-reply').map(({ data }) => data.tokens.input + data.tokens.output);
  return { calls: sum(entries.map(callsIn)), tokens: sum(tokens) };
}

/** From the first fault to the first step that went well after the last. */
export function recoveryMsOf(trace: readonly TraceEntry[]): number | undefined {
  const entries = entriesOf(trace);
  const [first] = entriesOf(trace, 'fault');
  const after = entries.slice(entries.findLastIndex(({ kind }) => kind === 'fault') + 1);
  const wentWell = (entry: Traced): boolean =>
    (entry.kind === 'call-result' && entry.data.ok) ||
    (entry.kind === 'action' && entry.data.status === 'applied') ||
    entry.kind === 'output' ||
    entry.kind === 'reply';
  const recovered = after.find(wentWell) ?? after.at(-1) ?? first;
  return first && recovered && Date.parse(recovered.at) - Date.parse(first.at);
}

interface Wait {
  from: number;
  until: number;
}

/**
 * How long the run has to wait: to ask a model again, or for a write to settle. That time need not have passed yet.
 * Settling may take days, so it counts for nothing once it comes to more than `mostSettlingMs`.
 */
export function dueWaitsMsOf(trace: readonly TraceEntry[], mostSettlingMs: number): number {
  const wait = (from: string, ...ends: (string | undefined)[]): Wait => ({
    from: Date.parse(from),
    until: Math.min(...ends.flatMap((end) => (end ? Date.parse(end) : []))),
  });
  const retries = entriesOf(trace, 'model-failure').flatMap(({ at, data }) =>
    data.retryAt ? wait(at, data.retryAt) : [],
  );
  const moves = entriesOf(trace, 'action');
  // A look-up that finds the write ends the wait early.
  const settling = moves.flatMap(({ at, data: { id, settlesAt } }, index) =>
    settlesAt ? wait(at, settlesAt, moves.slice(index + 1).find(({ data }) => data.id === id)?.at) : [],
  );
  return lengthOf(lengthOf(settling) > mostSettlingMs ? retries : [...retries, ...settling]);
}

/** Waits that overlap count once. */
function lengthOf(waits: readonly Wait[]): number {
  let [total, countedUntil] = [0, 0];
  for (const { from, until } of waits.toSorted((a, b) => a.from - b.from)) {
    total += Math.max(0, until - Math.max(from, countedUntil));
    countedUntil = Math.max(countedUntil, until);
  }
  return total;
}

/** The stages that a fault, or trouble after one, reached. */
export function stagesOf(trace: readonly TraceEntry[]): string[] {
  const entries = entriesOf(trace);
  const start = entries.findIndex(({ kind }) => kind === 'fault');
  const stages = start < 0 ? [] : entries.slice(start).flatMap((entry) => troubledStage(entry) ?? []);
  return [...new Set(stages)];
}

function troubledStage(entry: Traced): string | undefined {
  switch (entry.kind) {
    case 'fault':
      return entry.data.target;
    case 'model-switch':
      return 'fallback';
    case 'model-reply':
      return entry.data.problem && 'validation';
    case 'call-result':
      if (entry.data.ok || entry.data.actionId) return undefined;
      if (entry.data.error.class === 'environment') return 'tool_execution';
      return entry.data.error.code === 'model_output_invalid' ? 'validation' : 'gate';
    case 'message':
      return entry.data.feedbackBy && 'send_back';
    case 'action':
      return { denied: 'gate', unknown: 'unknown_outcome', refused: 'tool_execution' }[entry.data.status as string];
    case 'review-opened':
      return entry.data.kind === 'approval' || entry.data.kind === 'audit' ? undefined : 'person';
    default:
      return undefined;
  }
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
