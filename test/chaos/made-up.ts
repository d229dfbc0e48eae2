// Reports from runs that are written out here, for what needs no server.
import { buildReport } from '../../chaos/drill/report.ts';

const START = Date.parse('2026-03-01T10:00:00Z');
const REPLY = { model: 'acme/large', parts: [], tokens: { input: 90, output: 10 } };

function outcome(entries: [kind: string, data: object][]) {
  const trace = entries.map(([kind, data], index) => ({
    ...{ kind, data, strand: 'main' },
    at: new Date(START + index * 100).toISOString(),
  }));
  return { trace, run: { id: 'run-1' }, matches: {}, durationMs: 1500 };
}

const replies = (count: number) => Array.from({ length: count }, () => ['model-reply', REPLY]);

/** The baseline of each makes 4 calls. */
export function madeUpReport(runs: object[], name = 'desk') {
  const baseline = outcome(replies(4));
  const judged = runs.map(({ fault = 'empty', target = 'llm_output', calls = 4, later = [], ...rest }, index) => ({
    ...{ number: index + 1, name: 'line 1', rules: [], verdict: 'recovered', baseline, ...rest },
    outcome: outcome([['fault', { rule: fault, fault, target, detail: 'acme/large' }], ...replies(calls), ...later]),
  }));
  const drill = { id: 'drill-1', name, flow: 'desk', seed: 7, createdAt: new Date(START).toISOString() };
  return buildReport(drill, [baseline], { judged, rules: [], skipped: [] });
}
