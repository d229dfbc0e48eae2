import type { TraceEntry } from '../../../src/api/resources.ts';
import { branchName } from '../../../src/record/branches.ts';
import type { Entry } from '../../../src/record/entries.ts';

/** A stretch of the journal in which one step had its strand. */
export interface Visit {
  step: string;
  strand: string;
  hasModel: boolean;
  entries: TraceEntry[];
  /** The visits of its branches, under the id of the entry that they follow: an agent's call, or the opening message. */
  branches: Map<string, Visit[]>;
}

/** Those of the main strand, in the order of events. Each branch is kept together within the visit that opened it. */
export function visitsOf(entries: TraceEntry[]): Visit[] {
  const main: Visit[] = [];
  /** By the start of the names of its branches. */
  const latest = new Map<string, Visit>();
  const calls = new Map<string, string>();

  function begin({ strand, visit: number }: TraceEntry, earlier: Visit | undefined): Visit {
    const { step = '', hasModel = false } = earlier ?? {};
    const visit: Visit = { step, strand, hasModel, entries: [], branches: new Map() };
    latest.set(branchName(strand, number, ''), visit);
    const parent = latest.get(strand.slice(0, strand.lastIndexOf('.') + 1));
    const anchor = calls.get(strand) ?? parent?.entries[0]?.id ?? '';
    if (!parent) main.push(visit);
    else parent.branches.set(anchor, [...(parent.branches.get(anchor) ?? []), visit]);
    return visit;
  }

  for (const traced of entries) {
    // What happens to the run as a whole, such as a user's message, belongs to whichever step has it at the time.
    const known = traced.visit === 0 ? main.at(-1) : latest.get(branchName(traced.strand, traced.visit, ''));
    const visit = known && (traced.strand !== 'main' || known === main.at(-1)) ? known : begin(traced, known);
    const entry = traced as unknown as Entry;
    if (entry.kind === 'message') visit.step = entry.data.message.to;
    if (entry.kind === 'model-reply') visit.hasModel = true;
    if (entry.kind === 'agent-called') calls.set(entry.data.branch, entry.id);
    visit.entries.push(traced);
  }
  return main;
}

/** With those of its branches. */
export function entriesIn({ entries, branches }: Visit): TraceEntry[] {
  return [...entries, ...[...branches.values()].flat().flatMap(entriesIn)];
}

export interface Totals {
  tokens: { input: number; output: number; isEstimate: boolean };
  modelMs: number;
  /** Of the replies of models that have a price. */
  usd: number;
  /** Injected by a drill. */
  faults: number;
  failures: number;
}

export function totalsOf(entries: TraceEntry[]): Totals {
  const faults = entries.filter(({ kind }) => kind === 'fault').length;
  const totals = { tokens: { input: 0, output: 0, isEstimate: false }, modelMs: 0, usd: 0, faults, failures: 0 };
  for (const { kind, data } of entries as unknown as Entry[]) {
    if (kind === 'model-reply' || kind === 'model-failure') {
      totals.tokens.input += data.tokens?.input ?? 0;
      totals.tokens.output += data.tokens?.output ?? 0;
      totals.modelMs += data.durationMs;
      totals.usd += data.cost ?? 0;
    }
    if (kind === 'model-reply') totals.tokens.isEstimate ||= data.tokensEstimated === true;
    const hasFailed =
      kind === 'model-failure' ||
      (kind === 'call-result' && !data.ok && !data.actionId && data.error.class === 'environment') ||
      (kind === 'action' && (data.status === 'unknown' || data.status === 'refused'));
    if (hasFailed) totals.failures += 1;
  }
  return totals;
}
