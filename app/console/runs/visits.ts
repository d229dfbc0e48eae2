import type { TraceEntry } from '../../../src/api/resources.ts';
import type { Entry } from '../../../src/record/entries.ts';

/** A stretch of the journal in which one step had the run. */
export interface Visit {
  key: string;
  step: string;
  strand: string;
  hasModel: boolean;
  entries: TraceEntry[];
}

/** In the order of events, but each branch is kept together, since branches interleave. */
export function visitsOf(entries: TraceEntry[]): Visit[] {
  const visits: Visit[] = [];
  const latest = new Map<string, Visit>();
  for (const traced of entries) {
    const { strand } = traced;
    const key = `${strand}/${traced.visit}`;
    let visit = latest.get(key);
    if (!visit || (strand === 'main' && visit !== visits.at(-1))) {
      visit = { key, strand, step: visit?.step ?? '', hasModel: visit?.hasModel ?? false, entries: [] };
      visits.push(visit);
      latest.set(key, visit);
    }
    const entry = traced as unknown as Entry;
    if (entry.kind === 'message') visit.step = entry.data.message.to;
    if (entry.kind === 'model-reply') visit.hasModel = true;
    visit.entries.push(traced);
  }
  return visits;
}

export interface Totals {
  tokens: { input: number; output: number; isEstimate: boolean };
  modelMs: number;
  /** Injected by a drill. */
  faults: number;
  failures: number;
}

export function totalsOf(entries: TraceEntry[]): Totals {
  const faults = entries.filter(({ kind }) => kind === 'fault').length;
  const totals = { tokens: { input: 0, output: 0, isEstimate: false }, modelMs: 0, faults, failures: 0 };
  for (const { kind, data } of entries as unknown as Entry[]) {
    if (kind === 'model-reply' || kind === 'model-failure') {
      totals.tokens.input += data.tokens?.input ?? 0;
      totals.tokens.output += data.tokens?.output ?? 0;
      totals.modelMs += data.durationMs;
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
